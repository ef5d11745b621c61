//! Gets rid of the quantifiers of an expanded `ENABLED` where the action says what the next values are.
//!
//! `\E v : v = e /\ P(v)` is `P(e)`. A prover would have to guess `e`, and whether Z3 does is a matter of luck.

use super::rewrite::{renewed, substitute, values};
use super::term::{Binder, Head, Op, Read, Symbol, Term};

/// An action has a case for each of its disjuncts, branches and `\E`s. Past this many, the quantifiers stay.
const MAX_CASES: usize = 200;

/// A formula that is equivalent to `\E symbols : body`.
pub fn exists(symbols: &[Symbol], body: Term) -> Read<Term> {
    conjunction(symbols, vec![body], &mut { MAX_CASES })?.bounded()
}

/// The same for a `term` that is such a formula already. Any other stays as it is.
pub fn put_in(term: Term) -> Read<Term> {
    let (Head::Bind(Binder::Exists, patterns), [body]) = (&term.head, &term.parts[..]) else { return Ok(term) };
    let symbols: Vec<Symbol> = term.bound().cloned().collect();
    // Under a prime, a name keeps its value, and the formula that it equals need not.
    let primed = body.under_modal_operators();
    if symbols.iter().any(|symbol| primed.contains(&symbol.id)) || patterns.iter().any(|pattern| pattern.is_tuple) {
        return Ok(term);
    }
    exists(&symbols, body.clone())
}

fn conjunction(symbols: &[Symbol], mut pending: Vec<Term>, cases_left: &mut usize) -> Read<Term> {
    let mut conjuncts = Vec::new();
    while let Some(term) = pending.pop() {
        if term.is_op(&Op::And) { pending.extend(term.parts.iter().rev().cloned()) } else { conjuncts.push(term) }
    }
    let is_bound = |symbol: &Symbol| symbols.contains(symbol);
    let equation = conjuncts.iter().enumerate().find_map(|(position, term)| Some((position, solved(term, symbols)?)));
    if let Some((position, Solved { symbol, value })) = equation {
        conjuncts.remove(position);
        let values = values(std::slice::from_ref(&symbol), &[value]);
        let rest = conjuncts.iter().rev().map(|term| substitute(term, &values)).collect::<Read<_>>()?;
        return conjunction(
            &Vec::from_iter(symbols.iter().filter(|other| **other != symbol).cloned()),
            rest,
            cases_left,
        );
    }
    let splits =
        |term: &Term| is_choice(term, &is_bound) && term.mentions(&is_bound) && term.parts.len() <= *cases_left;
    let Some(position) = conjuncts.iter().position(splits) else {
        conjuncts.push(Term::op(Op::True, []));
        return Ok(Term::quantified(Binder::Exists, symbols, Term::op(Op::And, conjuncts)));
    };
    let choice = conjuncts.remove(position);
    *cases_left -= choice.parts.len();
    let mut with =
        |added: &[Term]| conjunction(symbols, conjuncts.iter().chain(added).rev().cloned().collect(), cases_left);
    match (&choice.head, &choice.parts[..]) {
        (Head::Op(Op::If), [guard, yes, no]) => {
            let otherwise = Term::op(Op::Not, [guard.clone()]);
            Ok(Term::op(Op::Or, [with(&[guard.clone(), yes.clone()])?, with(&[otherwise, no.clone()])?]))
        }
        (Head::Op(_), cases) => Ok(Term::op(Op::Or, cases.chunks(1).map(with).collect::<Read<Vec<_>>>()?)),
        _ => {
            let own = renewed(&choice)?;
            own.map_parts(|part| if part.is(own.body()) { with(std::slice::from_ref(part)) } else { Ok(part.clone()) })
        }
    }
}

/// An `\E` is one if its sets can be moved out of the quantifier around it.
fn is_choice(term: &Term, is_bound: &impl Fn(&Symbol) -> bool) -> bool {
    match term.head {
        Head::Op(Op::Or | Op::If) => true,
        Head::Bind(Binder::Exists, _) => !term.parts.iter().rev().skip(1).any(|set| set.mentions(is_bound)),
        _ => false,
    }
}

struct Solved {
    symbol: Symbol,
    /// It does not mention the symbol.
    value: Term,
}

/// What `term` says that one of `symbols` is.
fn solved(term: &Term, symbols: &[Symbol]) -> Option<Solved> {
    let [left, right] = &term.parts[..] else { return None };
    let sides = [(left, right), (right, left)].into_iter().filter(|_| term.is_op(&Op::Equal));
    sides.into_iter().find_map(|(name, value)| {
        let symbol = name.symbol().filter(|symbol| symbols.contains(symbol))?;
        (!value.mentions(&|other| other == symbol)).then(|| Solved { symbol: symbol.clone(), value: value.clone() })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tla::term::Level;

    /// Over the values 0 to 2. Of the symbols, 0 is free, 1 and 2 are bound around it, and 3 also inside it.
    fn holds(term: &Term, values: &mut Vec<(Symbol, u8)>) -> bool {
        let value = |term: &Term, values: &[(Symbol, u8)]| match &term.head {
            Head::Op(Op::Number(digits)) => digits.parse::<u8>().unwrap(),
            _ => values.iter().rfind(|(symbol, _)| Some(symbol) == term.symbol()).unwrap().1,
        };
        match (&term.head, &term.parts[..]) {
            (Head::Op(Op::True), _) => true,
            (Head::Op(Op::Equal), [left, right]) => value(left, values) == value(right, values),
            (Head::Op(Op::Not), [part]) => !holds(part, values),
            (Head::Op(Op::And), parts) => parts.iter().all(|part| holds(part, values)),
            (Head::Op(Op::Or), parts) => parts.iter().any(|part| holds(part, values)),
            (Head::Op(Op::If), [guard, yes, no]) => holds(if holds(guard, values) { yes } else { no }, values),
            (_, parts) => (0..3).any(|candidate| {
                if let [set, _] = parts
                    && set.parts.iter().all(|element| value(element, values) != candidate)
                {
                    return false;
                }
                values.push((term.bound().next().unwrap().clone(), candidate));
                (holds(term.body(), values), values.pop()).0
            }),
        }
    }

    fn value(random: &mut fastrand::Rng, symbols: &[Symbol]) -> Term {
        let number = Term::op(Op::Number(random.u8(..3).to_string()), []);
        symbols.get(random.usize(..6)).map_or(number, Term::of)
    }

    fn formula(random: &mut fastrand::Rng, symbols: &[Symbol], depth: u8) -> Term {
        if depth == 0 {
            return Term::op(Op::Equal, [value(random, symbols), value(random, symbols)]);
        }
        let part = |random: &mut fastrand::Rng| {
            let depth = random.u8(..depth);
            formula(random, symbols, depth)
        };
        match [(Op::And, 3), (Op::And, 2), (Op::Or, 2), (Op::If, 3), (Op::Not, 1)].get(random.usize(..7)) {
            Some((op, parts)) => Term::op(op.clone(), Vec::from_iter((0..*parts).map(|_| part(random)))),
            None => {
                let set = Term::op(Op::Set, [value(random, symbols), value(random, symbols)]);
                Term::new(Head::Bind(Binder::Exists, vec![symbols[3].clone().into()]), vec![set, part(random)])
            }
        }
    }

    #[test]
    fn a_value_is_found_under_a_choice_of_process() {
        let [next, process] = ["v", "p"].map(Symbol::constant);
        let step = Term::op(Op::Equal, [Term::of(&next), Term::of(&process)]);
        let found = exists(std::slice::from_ref(&next), Term::quantified(Binder::Exists, &[process], step)).unwrap();
        assert!(!found.mentions(&|symbol| *symbol == next));
    }

    #[test]
    fn no_value_is_put_in_under_a_prime() {
        let (bound, variable) = (Symbol::constant("v"), Symbol::declared("x", Vec::new(), Level::State));
        let same = Term::op(Op::Equal, [Term::of(&bound), Term::of(&variable)]);
        let keeps_its_quantifier = |other: Term| {
            let body = Term::op(Op::And, [same.clone(), other]);
            let found = put_in(Term::quantified(Binder::Exists, std::slice::from_ref(&bound), body)).unwrap();
            found.mentions(&|symbol| *symbol == bound)
        };
        assert!(!keeps_its_quantifier(same.clone()));
        assert!(keeps_its_quantifier(Term::op(Op::Prime, [same.clone()])));
        assert!(keeps_its_quantifier(Term::op(Op::Always, [same.clone()])));
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn the_meaning_stays(seed: u64, free in 0..3u8) {
            let symbols = ["c", "u", "v", "w"].map(Symbol::constant);
            let body = formula(&mut fastrand::Rng::with_seed(seed), &symbols, 4);
            let values = &mut vec![(symbols[0].clone(), free), (symbols[3].clone(), 0)];
            let expected = holds(&Term::quantified(Binder::Exists, &symbols[1..3], body.clone()), values);
            prop_assert_eq!(holds(&exists(&symbols[1..3], body).unwrap(), values), expected);
        }
    }
}
