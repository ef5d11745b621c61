//! The shapes of goals that `HAVE`, `TAKE` and `WITNESS` take apart.

use crate::tla::rewrite::{substitute, unfold, values};
use crate::tla::term::{Binder, Head, Op, Read, Symbol, Term, unreadable};

/// `term` with the definitions and the prime at its top out of the way.
pub fn exposed(term: &Term) -> Read<Term> {
    if let Some(body) = unfold(term) {
        return exposed(&body?);
    }
    if !term.is_op(&Op::Prime) {
        return Ok(term.clone());
    }
    let inner = term.becomes(exposed(&term.parts[0])?);
    match inner.head {
        Head::Op(Op::Implies | Op::In) | Head::Bind(Binder::Forall | Binder::Exists, _) => {
            inner.map_parts(|part| Ok(Term::op(Op::Prime, [part.clone()])))
        }
        _ => Ok(term.clone()),
    }
}

/// A goal that starts with a quantifier.
pub struct Quantified {
    pub symbol: Symbol,
    pub set: Option<Term>,
    pub body: Term,
}

impl Quantified {
    pub fn of(goal: &Term, wanted: Binder) -> Read<Self> {
        let goal = exposed(goal)?;
        match &goal.head {
            Head::Bind(binder, patterns) if *binder == wanted && !patterns[0].is_tuple => Ok(Self {
                symbol: patterns[0].symbols[0].clone(),
                set: goal.parts.first().filter(|_| goal.parts.len() > 1).cloned(),
                body: goal.becomes(goal.body().clone()),
            }),
            _ => unreadable("the goal does not start with the quantifier that this step needs"),
        }
    }

    pub fn at(&self, value: Term) -> Read<Term> {
        substitute(&self.body, &values(std::slice::from_ref(&self.symbol), &[value]))
    }
}
