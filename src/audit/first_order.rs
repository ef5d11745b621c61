//! A claim as a theorem about constants alone, which leaves tlapm nothing to do but to hand it to a prover.
//!
//! Primes are pushed down to the names, and a primed name is a new one. Each modal part becomes a new operator, applied
//! to the largest constant parts inside it, so that bound variables survive and instances still match. This is the
//! coalescing of Doligez, Kriener, Lamport, Libal and Merz (2014).

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::claim::{Claim, Fact};
use super::plain::is_open_power;
use crate::tla::builtin::Builtin;
use crate::tla::enabled::Expansion;
use crate::tla::print::Printer;
use crate::tla::rewrite::{Expanded, substitute, unchanged, values};
use crate::tla::term::{Binder, Head, Level, Op, Read, Symbol, Term, unreadable};
use crate::tla::witness;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Statement {
    /// Of operators that take operators, which cannot be declared. They are never expanded.
    pub definitions: Vec<String>,
    /// What follows `THEOREM`, on one line.
    pub text: String,
}

/// What is made of `ENABLED`. Each way is sound, and each proves things that the others do not.
#[derive(Clone, Copy, PartialEq)]
enum Enabled {
    Opaque,
    /// A quantifier over the primed variables.
    Expanded,
    /// The same, with the values that the action gives them put in.
    Witnessed,
    /// A quantifier over the next state as a whole, on which hidden actions depend too.
    OverStates,
}

/// A proof of any of these proves the claim. The likeliest comes first.
pub fn statements(claim: &Claim) -> Read<Vec<Statement>> {
    let mut statements = Vec::new();
    for way in ways(claim) {
        let mut lowering = Lowering::new(way);
        statements.push(lowering.statement(&claim.facts, &claim.goal, &claim.expanded)?);
        // What had to be unfolded under a prime may be needed outside it too.
        if !lowering.expansion.unfolded.is_empty() {
            let more = Expanded(claim.expanded.0.iter().copied().chain(lowering.expansion.unfolded).collect());
            statements.extend(Lowering::new(way).statement(&claim.facts, &claim.goal, &more));
        }
    }
    // tlapm sometimes gets a true step from an assumption that the proof has forgotten to cite.
    let uncited = claim.assumptions.iter().filter(|assumed| !claim.facts.iter().any(|fact| Rc::ptr_eq(fact, assumed)));
    statements.extend(statement(claim, &claim.facts.iter().chain(uncited).cloned().collect::<Vec<_>>(), &claim.goal));
    let mut seen = HashSet::new();
    statements.retain(|statement| seen.insert(statement.clone()));
    Ok(statements)
}

/// That `goal` follows from `facts`, read as `claim` would first be.
pub fn statement(claim: &Claim, facts: &[Rc<Fact>], goal: &Term) -> Read<Statement> {
    Lowering::new(ways(claim)[0]).statement(facts, goal, &claim.expanded)
}

/// That at least one of `sets` of facts refutes itself. They share no symbol, so they cannot refute each other.
pub fn any_refutation<'a>(sets: impl Iterator<Item = (&'a Claim, &'a [Rc<Fact>])>) -> Read<Statement> {
    let (mut definitions, mut assumptions) = (Vec::new(), vec!["TRUE".to_owned()]);
    for (number, (claim, facts)) in sets.enumerate() {
        let mut lowering = Lowering { family: Some(number), ..Lowering::new(ways(claim)[0]) };
        let own = lowering.statement(facts, &Term::op(Op::False, []), &claim.expanded)?;
        definitions.extend(own.definitions);
        assumptions.extend(
            own.text.strip_prefix("ASSUME ").and_then(|text| text.strip_suffix(" PROVE FALSE")).map(str::to_owned),
        );
    }
    Ok(Statement { definitions, text: format!("ASSUME {} PROVE FALSE", assumptions.join(", ")) })
}

fn ways(claim: &Claim) -> Vec<Enabled> {
    let asks = |prefix: &str| claim.methods().any(|method| method.starts_with(prefix));
    if asks("expand") {
        vec![Enabled::Expanded, Enabled::Witnessed, Enabled::Opaque]
    } else if asks("enabled") {
        vec![Enabled::OverStates, Enabled::Expanded, Enabled::Witnessed]
    } else {
        vec![Enabled::Opaque]
    }
}

struct Lowering {
    way: Enabled,
    expansion: Expansion,
    /// The new symbols, by what each stands for.
    symbols: HashMap<String, Symbol>,
    keys: Printer,
    /// The operators that binders around the current term have bound.
    bound_operators: Vec<u64>,
    /// For [`Enabled::OverStates`].
    next_state: Option<Term>,
    /// See [`Printer::of_family`].
    family: Option<usize>,
}

impl Lowering {
    fn new(way: Enabled) -> Self {
        let next_state = (way == Enabled::OverStates).then(|| Term::of(&Symbol::constant("state")));
        let expansion = Expansion { finds_witnesses: way == Enabled::Witnessed, ..Expansion::default() };
        let (symbols, keys, bound_operators) = Default::default();
        Self { way, expansion, symbols, keys, bound_operators, next_state, family: None }
    }

    /// A fact that cannot be lowered is left out.
    fn statement(&mut self, facts: &[Rc<Fact>], goal: &Term, expanded: &Expanded) -> Read<Statement> {
        let mut lowered: Vec<Term> = facts.iter().filter_map(|fact| self.fact(fact, expanded).ok()).collect();
        lowered.retain(|fact| !fact.is_op(&Op::True));
        let goal = self.formula(goal, expanded)?;
        let whole = lowered.into_iter().rfold(goal, |goal, fact| Term::op(Op::Assume, [fact, goal])).bounded()?;
        let mut printer = self.family.map(Printer::of_family).unwrap_or_default();
        let text = printer.print(&whole);
        let (mut definitions, mut assumptions) = (Vec::new(), Vec::new());
        for symbol in printer.free.clone() {
            match symbol.shape.iter().any(|arity| *arity > 0) {
                true => definitions.push(printer.definition(&symbol)),
                false => assumptions.push(format!("NEW {}", printer.declaration(&symbol))),
            }
        }
        let text = match text.strip_prefix("ASSUME ") {
            _ if assumptions.is_empty() => text,
            Some(rest) => format!("ASSUME {}, {rest}", assumptions.join(", ")),
            None => format!("ASSUME {} PROVE {text}", assumptions.join(", ")),
        };
        Ok(Statement { definitions, text })
    }

    fn fact(&mut self, fact: &Fact, expanded: &Expanded) -> Read<Term> {
        if self.way != Enabled::OverStates || !fact.holds_for_any_step || fact.term.level != Level::Action {
            return self.formula(&fact.term, expanded);
        }
        self.for_a_state(Binder::New, |lowering| lowering.formula(&fact.term, expanded))
    }

    fn for_a_state(&mut self, binder: Binder, body: impl FnOnce(&mut Self) -> Read<Term>) -> Read<Term> {
        let state = Symbol::constant("state");
        let outer = self.next_state.replace(Term::of(&state));
        let body = body(self);
        self.next_state = outer;
        let body = body?;
        let binder = if binder == Binder::New && !is_sequent(&body) { Binder::Forall } else { binder };
        Ok(Term::quantified(binder, &[state], body))
    }

    fn formula(&mut self, formula: &Term, expanded: &Expanded) -> Read<Term> {
        let mut formula = with_constant_declarations(&expanded.apply(formula)?)?;
        if matches!(self.way, Enabled::Expanded | Enabled::Witnessed) {
            formula = self.without_enabled(&formula)?;
        }
        self.bound_operators.clear();
        self.lower(&primes_pushed(&formula, false)?, true)
    }

    fn without_enabled(&mut self, term: &Term) -> Read<Term> {
        let expanded = matches!(term.head, Head::Op(Op::Enabled | Op::Cdot)).then(|| self.expansion.of(term).ok());
        match expanded.flatten() {
            Some(expanded) => Ok(expanded),
            None if term.takes_modal_operator() => Ok(term.clone()),
            None => {
                let term = term.map_parts(|part| self.without_enabled(part))?;
                // An instance has already turned its `ENABLED` into quantifiers.
                if self.way == Enabled::Witnessed { witness::put_in(term) } else { Ok(term) }
            }
        }
    }

    /// The symbol that stands for `meaning`, applied. What depends on the next state may get it as one more argument.
    fn applied(&mut self, meaning: String, mut arguments: Vec<Term>, level: Level) -> Term {
        arguments.extend(self.next_state.clone().filter(|_| level >= Level::Action));
        let shape =
            arguments.iter().map(|argument| if argument.is_lambda() { argument.bound().count() } else { 0 }).collect();
        let key = format!("{meaning} {shape:?}");
        Term::apply(
            self.symbols.entry(key).or_insert_with(|| Symbol::declared("new", shape, Level::Constant)),
            arguments,
        )
    }

    /// A sequent can stand only where `is_statement`.
    fn lower(&mut self, term: &Term, is_statement: bool) -> Read<Term> {
        if term.is_op(&Op::Enabled) && self.way == Enabled::OverStates {
            return self.for_a_state(Binder::Exists, |lowering| lowering.lower(&term.parts[0], false));
        }
        if term.is_opaque() {
            return self.coalesce(term);
        }
        self.bound_operators.extend(term.bound().filter(|symbol| !symbol.shape.is_empty()).map(|symbol| symbol.id));
        let lowered = term.map_parts(|part| self.lower(part, is_statement && is_sequent(term)))?;
        let parts = lowered.parts.clone();
        match &term.head {
            Head::Next(symbol) => Ok(self.applied(format!("next {}", symbol.id), parts, Level::Action)),
            Head::Apply(symbol) => match symbol.level {
                Level::Constant | Level::State => Ok(lowered),
                level => Ok(self.applied(format!("now {}", symbol.id), parts, level)),
            },
            Head::Op(Op::Case) => self.case(&parts).bounded(),
            _ if is_open_power(term) => {
                let naturals = Term::op(Op::Builtin(Builtin::of("Naturals", "Nat").expect("Naturals has it")), []);
                let is_known = Term::op(Op::In, [parts[1].clone(), naturals]);
                Term::op(Op::If, [is_known, lowered, self.applied("power".into(), parts, Level::Constant)]).bounded()
            }
            Head::Op(Op::Assume) if !is_statement => Ok(Term::op(Op::Implies, parts)),
            Head::Bind(Binder::New, patterns) if !is_statement => {
                match term.bound().all(|symbol| symbol.shape.is_empty()) {
                    true => Ok(Term::new(Head::Bind(Binder::Forall, patterns.clone()), parts)),
                    false => unreadable("a theorem about operators is used as a formula"),
                }
            }
            _ => Ok(lowered),
        }
    }

    /// An arm is taken if its guard holds, and either no later one does or the choice falls on it.
    fn case(&mut self, parts: &[Term]) -> Term {
        let arms: Vec<&[Term]> = parts.chunks_exact(2).collect();
        let mut result = match parts.chunks_exact(2).remainder() {
            [other] => other.clone(),
            _ => self.applied("no arm".into(), parts.to_vec(), Level::Constant),
        };
        for (position, arm) in arms.iter().enumerate().rev() {
            let later: Vec<Term> = arms[position + 1..].iter().map(|arm| arm[0].clone()).collect();
            let mut is_taken = arm[0].clone();
            if !later.is_empty() {
                let is_chosen = self.applied(format!("arm {position}"), parts.to_vec(), Level::Constant);
                is_taken = Term::op(Op::And, [is_taken, Term::op(Op::Implies, [Term::op(Op::Or, later), is_chosen])]);
            }
            result = Term::op(Op::If, [is_taken, arm[1].clone(), result]);
        }
        result
    }

    fn coalesce(&mut self, term: &Term) -> Read<Term> {
        let mut holes = Holes {
            mark: self.applied("hole".into(), Vec::new(), Level::Constant),
            inside: Vec::new(),
            contents: Vec::new(),
        };
        let form = holes.cut_parts(term)?;
        if form.mentions(&|symbol| self.bound_operators.contains(&symbol.id)) {
            return unreadable("a declared operator is applied inside a temporal formula or ENABLED");
        }
        let arguments = holes.contents.iter().map(|content| self.lower(content, false)).collect::<Read<_>>()?;
        let meaning = self.keys.print(&form);
        Ok(self.applied(meaning, arguments, term.level))
    }
}

/// The largest constant parts of a modal term.
struct Holes {
    mark: Term,
    /// The symbols that are bound within the term, and that no such part may mention.
    inside: Vec<u64>,
    contents: Vec<Term>,
}

impl Holes {
    fn cut_parts(&mut self, term: &Term) -> Read<Term> {
        self.inside.extend(term.bound().map(|symbol| symbol.id));
        term.map_parts(|part| {
            if part.is_constant() && !part.is_lambda() && !mentions_freely(part, &self.inside) {
                self.contents.push(part.clone());
                return Ok(self.mark.clone());
            }
            self.cut_parts(part)
        })
    }
}

/// Two copies of one formula bind the same symbols, so being bound elsewhere says nothing.
fn mentions_freely(term: &Term, ids: &[u64]) -> bool {
    let own: Vec<u64> = ids.iter().copied().filter(|id| term.bound().all(|symbol| symbol.id != *id)).collect();
    let in_part = |(position, part): (usize, &Term)| {
        mentions_freely(part, if position + 1 == term.parts.len() { &own } else { ids })
    };
    !ids.is_empty()
        && (term.symbol().is_some_and(|symbol| ids.contains(&symbol.id)) || term.parts.iter().enumerate().any(in_part))
}

fn is_sequent(term: &Term) -> bool {
    matches!(term.head, Head::Op(Op::Assume) | Head::Bind(Binder::New, _))
}

/// A `NEW VARIABLE` or `NEW STATE` that is never primed ranges over the same values as a constant.
fn with_constant_declarations(term: &Term) -> Read<Term> {
    if term.is_constant() {
        return Ok(term.clone());
    }
    let flexible = term.bound().find(|symbol| is_sequent(term) && symbol.level > Level::Constant);
    let Some(flexible) = flexible else { return term.map_parts(with_constant_declarations) };
    let constant = Symbol::declared(&flexible.name, flexible.shape.clone(), Level::Constant);
    let is_applied = !flexible.shape.is_empty() && term.mentions(&|symbol| symbol == flexible);
    if is_applied || term.body().under_modal_operators().contains(&flexible.id) {
        return unreadable(format!("{} is declared with a level, and is primed or applied", flexible.name));
    }
    let body = substitute(term.body(), &values(std::slice::from_ref(flexible), &[Term::of(&constant)]))?;
    Ok(Term::quantified(Binder::New, &[constant], with_constant_declarations(&body)?))
}

/// `term`, primed if `is_primed`, with a prime only on what is modal and with `[]` and `<>` as far in as they go.
fn primes_pushed(term: &Term, is_primed: bool) -> Read<Term> {
    let is_primed = is_primed && !term.is_constant();
    // The parameters of a modal operator look constant, and are not.
    let inside = || term.map_parts(|part| if part.is_lambda() { Ok(part.clone()) } else { primes_pushed(part, false) });
    let modal = match &term.head {
        Head::Op(Op::Prime) if !is_primed => return primes_pushed(&term.parts[0], true),
        Head::Op(Op::Unchanged) => return primes_pushed(&unchanged(&term.parts[0]), is_primed),
        Head::Op(Op::Enabled | Op::Cdot) if term.is_constant() => {
            return Ok(Term::op(Op::And, inside()?.parts.clone()));
        }
        Head::Op(op @ (Op::Always | Op::Eventually)) => distributed(op, &inside()?.parts[0])?,
        _ if term.is_opaque() => inside()?,
        Head::Apply(symbol) if is_primed && symbol.level > Level::Constant => {
            let arguments = term.map_parts(|part| primes_pushed(part, true))?;
            return Ok(Term::new(Head::Next(symbol.clone()), arguments.parts.clone()));
        }
        _ => return term.map_parts(|part| primes_pushed(part, is_primed)),
    };
    Ok(if is_primed { Term::op(Op::Prime, [modal]) } else { modal })
}

/// `op`, which is `[]` or `<>`, applied to `formula`.
fn distributed(op: &Op, formula: &Term) -> Read<Term> {
    let (junction, quantifier) = if *op == Op::Always { (Op::And, Binder::Forall) } else { (Op::Or, Binder::Exists) };
    match &formula.head {
        _ if formula.is_constant() => Ok(Term::op(Op::And, [formula.clone()])),
        Head::Op(own) if *own == junction => formula.map_parts(|part| distributed(op, part)),
        Head::Bind(binder, _) if *binder == quantifier && formula.parts.iter().rev().skip(1).all(Term::is_constant) => {
            formula.map_parts(|part| if part.is(formula.body()) { distributed(op, part) } else { Ok(part.clone()) })
        }
        _ => Ok(Term::op(op.clone(), [formula.clone()])),
    }
}
