//! The steps that a countermodel may settle. That can only fail a step, so no PASS rests on it.

use std::ops::RangeInclusive;

use super::claim::Claim;
use super::claims::{self, Proofs};
use crate::tla::countermodel::is_refuted;
use crate::tla::proof::Position;
use crate::tla::syntax::Module;
use crate::tla::term::{Symbol, Term};
use crate::toolchain::Prover;

/// What a `BY` or an `OBVIOUS` gives the provers.
pub struct Refutable(Claim);

impl Refutable {
    /// Those of the theorem that is unit number `unit` of `modules[0]`. None if it cannot be read.
    pub fn all_of(modules: &[&Module], unit: usize) -> Vec<Self> {
        let proofs = Proofs {
            main: modules[0],
            context: &modules[1..],
            is_submitted: &|_| true,
            helpers: &[],
            is_wanted: &|other| other == unit,
            // A gap in one step does not keep the others from being read.
            may_lack_a_proof: &|_| true,
        };
        claims::of(&proofs).into_iter().flatten().filter(|claim| claim.is_of_a_proof).map(Self).collect()
    }

    pub fn place(&self) -> &RangeInclusive<Position> {
        &self.0.place
    }

    /// `false` says nothing, and is the answer wherever the provers may get more than our reading has.
    /// `tlapm_shows` says whether a name is in tlapm's own text of the obligation.
    pub fn is_refuted(&self, tlapm_shows: impl Fn(&str) -> bool) -> bool {
        let Claim { goal, facts, expanded, .. } = &self.0;
        let stated = || facts.iter().map(|fact| &fact.term).chain([goal]);
        if stated().any(|term| term.mentions(&looks_further)) {
            return false;
        }
        let Ok(terms) = stated().map(|term| expanded.apply(term)).collect::<Result<Vec<Term>, _>>() else {
            return false;
        };
        let is_expanded_by_tlapm =
            |symbol: &Symbol| symbol.definition().is_some() && !symbol.name.split('!').all(&tlapm_shows);
        let is_read_alike = |term: &Term| !term.is_doubted && !term.mentions(&is_expanded_by_tlapm);
        terms.iter().all(is_read_alike) && terms.split_last().is_some_and(|(goal, facts)| is_refuted(facts, goal))
    }
}

/// Whether `symbol` is a directive that looks into definitions, under `ENABLED` or at later states.
fn looks_further(symbol: &Symbol) -> bool {
    let is_first_order = |method: &String| Prover::of_method(method).is_some_and(|prover| prover != Prover::Ls4);
    symbol.definition().is_some_and(|own| !own.methods.iter().all(is_first_order))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn refutes(directives: &str, statement: &str) -> bool {
        let module = Module::parse(format!(
            "---- MODULE M ----\nEXTENDS Integers, Sequences\nCONSTANTS S, T, a, b, P(_)\nVARIABLES x, y\nInv == x = 1\n\
             Next == x' = x\nSpec == Inv /\\ [][Next]_x\nASSUME Small == a \\in 0..1\n{directives}\nTHEOREM {statement}\nOBVIOUS\n===="
        ))
        .unwrap();
        let unit = Vec::from_iter(module.units()).iter().rposition(|unit| unit.kind() == "theorem").unwrap();
        Refutable::all_of(&[&module], unit).pop().unwrap().is_refuted(|name| name != "Expanded")
    }

    #[test]
    fn what_needs_a_definition_or_a_fact_is_refuted() {
        for statement in [
            "Spec => []Inv",
            "Inv /\\ [Next]_x => Inv'",
            "ASSUME NEW n \\in Nat, NEW s \\in Seq(S), n \\in 1..Len(s) PROVE P(s[n])",
            "\\A f \\in [S -> T], U \\in SUBSET S : \\A e \\in U : P(f[e])",
            "[]Inv /\\ WF_x(Next) => (Inv ~> P(x))",
            "a + 0 < 2",
            "ASSUME ASSUME NEW e \\in S PROVE P(e), a \\in T PROVE P(a)",
            "ASSUME \\A n \\in Nat : P(n), x \\in [S -> {\"a\", \"b\", \"c\"}], a \\in S, x[a] = \"c\" PROVE Inv",
            "(CASE a = 1 -> 2 [] OTHER -> 3) = 2",
        ] {
            assert!(refutes("", statement), "{statement}");
        }
    }

    #[test]
    fn what_is_valid_is_not() {
        for statement in [
            "\\A n \\in Nat : n + n >= n",
            "\\A U : \\E e : e \\notin U",
            "\\E n \\in Nat : n > 1000",
            "a = b => P(a) = P(b)",
            "x' = x /\\ P(x) => P(x)'",
            "[]Inv => Inv /\\ Inv' /\\ <>Inv",
            "\\A s \\in Seq(S) : Len(Append(s, a)) = Len(s) + 1 /\\ s \\o <<>> = s /\\ \\A i \\in DOMAIN s : s[i] \\in S",
            "<<a, b>> = [i \\in 1..2 |-> IF i = 1 THEN a ELSE b]",
            "\\A f \\in [S -> T], e \\in S, v \\in T : [f EXCEPT ![e] = v] \\in [S -> T]",
            "\\A r \\in [k : S, l : T] : r.k \\in S /\\ r = [l |-> r.l, k |-> r.k]",
            "S \\subseteq T /\\ T \\subseteq S => S = T",
            "(CHOOSE e \\in S : TRUE) \\in S \\/ S = {}",
            "ENABLED Next => ENABLED Next",
            "ASSUME \\A n \\in Nat : P(n), a \\in Nat PROVE P(a)",
            "ASSUME \\A e : e \\in {e} => P(e) PROVE P(a)",
            "ASSUME \\A e \\in S : \\E n : P(<<e, n>>), a \\in S PROVE \\E n : P(<<a, n>>)",
            "(CASE TRUE -> 1 [] TRUE -> 2) \\in {1, 2}",
            "(CHOOSE e \\in S : P(e)) = (CHOOSE e \\in {n \\in S : P(n)} : TRUE)",
            "[e \\in S, n \\in T |-> e] \\in [S \\X T -> S]",
            "\\A e \\in {n \\in Nat : n > 1} : e > 0",
            "ASSUME NEW Q(_), \\A e : Q(e) PROVE Q(a)",
        ] {
            assert!(!refutes("", statement), "{statement}");
        }
        assert!(!refutes("USE DEF Inv, Next", "Inv /\\ [Next]_x => Inv'"));
        assert!(!refutes("USE Small", "a + 0 < 2"));
    }

    #[test]
    fn nor_is_what_the_provers_may_know_more_of() {
        assert!(refutes("Hidden == TRUE\nZ3 == TRUE (*{ by (prover:\"z33\") }*)\nUSE Z3", "Hidden"));
        assert!(!refutes("Expanded == TRUE", "Expanded"));
        assert!(!refutes("Hidden == TRUE\nAuto == TRUE (*{ by (prover:\"autouse\") }*)\nUSE Auto", "Hidden"));
    }

    #[test]
    fn values_that_double_with_each_fact_end_the_search() {
        let facts: String = (0..90).map(|n| format!("NEW v{0}, v{0} = <<v{n}, v{n}>>,\n", n + 1)).collect();
        assert!(!refutes("", &format!("ASSUME NEW v0, {facts} TRUE PROVE v90 = v90")));
    }

    fn set() -> impl Strategy<Value = String> {
        "S|T|x|\\{a\\}|\\{\\}|Nat|\\(0\\.\\.a\\)".prop_recursive(2, 6, 2, |set| {
            (set.clone(), "\\\\(cup|cap|)", set).prop_map(|(left, sign, right)| format!("({left} {sign} {right})"))
        })
    }

    fn formula() -> impl Strategy<Value = String> {
        let atom = prop_oneof![
            "Inv|Next|P\\([abx]\\)|[abxy] (=|#|<|>=) [abx1]|x' = y|y\\[a\\] = b",
            ("[abx]", set()).prop_map(|(element, set)| format!("{element} \\in {set}")),
            (set(), "=|\\\\subseteq", set()).prop_map(|(left, sign, right)| format!("{left} {sign} {right}")),
            ("A|E", set()).prop_map(|(kind, set)| format!("(\\{kind} e \\in {set} : P(e))")),
        ];
        atom.prop_recursive(3, 8, 2, |part| {
            (part.clone(), "/\\\\|\\\\/|=>|<=>", part)
                .prop_map(|(left, sign, right)| format!("(({left}) {sign} ({right}))"))
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(6))]

        #[test]
        fn no_law_is_refuted(f in formula(), g in formula(), u in set(), v in set()) {
            for law in [
                format!("({f}) /\\ (({f}) => ({g})) => ({g})"),
                format!("a = b => (({f}) <=> ({}))", f.replace("(a)", "(b)")),
                format!("(a \\in {u} \\cup {v}) <=> (a \\in {u} \\/ a \\in {v})"),
                format!("({u} \\subseteq {v}) <=> (({u} \\ {v}) = {{}})"),
            ] {
                prop_assert!(!refutes("", &law), "{}", law);
            }
        }
    }
}
