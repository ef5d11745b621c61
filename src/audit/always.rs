//! Which formulas, once true, stay true in every later state.

use crate::tla::rewrite::unfold;
use crate::tla::term::{Binder, Head, Level, Op, Term};

/// Definitions can double a formula at each level. Past this many parts, the answer is no.
const MAX_PARTS: usize = 100_000;

pub fn stays_true(formula: &Term) -> bool {
    keeps(formula, true, &mut { MAX_PARTS })
}

/// Whether `formula`, once it has `value`, keeps it.
fn keeps(formula: &Term, value: bool, parts_left: &mut usize) -> bool {
    if formula.level < Level::Temporal || *parts_left == 0 {
        return formula.is_constant();
    }
    *parts_left -= 1;
    let mut all = |parts: &[Term], value: bool| parts.iter().all(|part| keeps(part, value, parts_left));
    let parts = &formula.parts[..];
    match &formula.head {
        Head::Op(Op::Always) => value || all(parts, value),
        Head::Op(Op::Eventually) => !value || all(parts, value),
        Head::Op(Op::Not) => all(parts, !value),
        Head::Op(Op::And | Op::Or) => all(parts, value),
        Head::Op(Op::Implies | Op::Assume) => all(&parts[..1], !value) && all(&parts[1..], value),
        Head::Op(Op::Equiv) => all(parts, true) && all(parts, false),
        Head::Op(Op::If) => parts[0].is_constant() && all(&parts[1..], value),
        Head::Bind(Binder::Forall | Binder::Exists | Binder::New, _) => {
            let (sets, body) = parts.split_at(parts.len() - 1);
            sets.iter().all(Term::is_constant) && all(body, value)
        }
        Head::Apply(_) => unfold(formula).is_some_and(|body| body.is_ok_and(|body| all(&[body], value))),
        _ => false,
    }
}
