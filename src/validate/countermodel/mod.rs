//! Shows with no prover that `PROOF OBVIOUS` cannot prove a theorem, by finding values under which it is false.
//!
//! A definition that is not expanded is a mere name to the provers, and so may be given any value.

mod model;
mod value;

use self::model::Model;
use crate::check::{Checker, Reading};
use crate::suite::{Mode, Task};
use crate::tla::resolve::head_symbol;
use crate::tla::rewrite::Expanded;
use crate::tla::syntax::{Node, child, children};
use crate::tla::term::{Op, Term};

/// Most theorems are refuted at the first.
const TRIES: u64 = 1_000;

/// `false` says nothing.
pub fn placeholder_is_refuted(checker: &Checker, task: &Task) -> bool {
    let refute = |reading: &Reading| {
        let obligation = obligation(reading, *task.theorems(reading.main).ok()?.first()?)?;
        Some(is_refuted(&obligation))
    };
    let is_plain = task.mode != Mode::ProofFromScratchModule && task.is_untouched();
    is_plain && checker.read(task, &task.file.text, refute).flatten().unwrap_or(false)
}

fn is_refuted(formula: &Term) -> bool {
    (0..TRIES).any(|seed| Model::new(seed).makes(formula, false))
}

/// What `OBVIOUS` gives the provers for `theorem`. A `HIDE` is ignored, which can only make that harder to refute.
fn obligation<'a>(reading: &Reading<'a>, theorem: Node<'a>) -> Option<Term> {
    let (reader, scope) = (&reading.reader, reading.reader.main_scope());
    let mut goal = reader.sequent(theorem.child_by_field_name("statement")?, &scope).ok()?.term();
    let mut expanded = Expanded::default();
    let earlier = reading.main.units().take_while(|unit| unit.start_byte() < theorem.start_byte());
    for directive in earlier.filter(|unit| reading.main.text_of(*unit).starts_with("USE")) {
        let listed =
            |list| child(directive, "use_body").and_then(|body| child(body, list)).into_iter().flat_map(children);
        for name in listed("use_body_def") {
            expanded.0.extend(head_symbol(&reader.expression(name, &scope).ok()?).map(|symbol| symbol.id));
        }
        for cited in listed("use_body_expr") {
            let fact = reader.value(cited, &scope).ok()?.term;
            // Some of tlapm's directives look into definitions, or under ENABLED.
            if fact.mentions(&|symbol| symbol.definition().is_some_and(|own| !own.methods.is_empty())) {
                return None;
            }
            goal = Term::op(Op::Assume, [Term::op(Op::Always, [fact]), goal]);
        }
    }
    expanded.apply(&goal).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tla::resolve::Reader;
    use crate::tla::syntax::Module;

    fn refutes(directives: &str, statement: &str) -> bool {
        let module = Module::parse(format!(
            "---- MODULE M ----\nEXTENDS Integers, Sequences\nCONSTANTS S, T, a, b, P(_)\nVARIABLES x, y\nInv == x = 1\n\
             Next == x' = x\nSpec == Inv /\\ [][Next]_x\nASSUME Small == a \\in 0..1\n{directives}\nTHEOREM {statement}\n===="
        ))
        .unwrap();
        let reader = Reader::new(&module, &[], &|_| false);
        let reading = Reading { main: &module, modules: Vec::new(), outlines: Vec::new(), reader };
        let theorem = module.units().filter(|unit| unit.kind() == "theorem").last().unwrap();
        is_refuted(&obligation(&reading, theorem).unwrap())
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
            "ASSUME NEW Q(_), \\A e : Q(e) PROVE Q(a)",
        ] {
            assert!(!refutes("", statement), "{statement}");
        }
        assert!(!refutes("USE DEF Inv, Next", "Inv /\\ [Next]_x => Inv'"));
        assert!(!refutes("USE Small", "a + 0 < 2"));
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
        #![proptest_config(crate::seeded(16))]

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
