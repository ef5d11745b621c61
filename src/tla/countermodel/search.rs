//! Draws values until every demand is met, and after each failure draws one of the suspects again.

use super::model::{Model, builtin};
use crate::tla::term::{Head, Op, Term};

/// About how many terms the whole search may look at. It counts work and not time, so that it ends alike everywhere.
const FUEL: usize = 500_000;
const FUEL_FOR_A_PASS: usize = 20_000;
const PASSES_FOR_A_MODEL: usize = 60;

struct Demand {
    formula: Term,
    wanted: bool,
}

/// Whether values were found under which all the `facts` are true and `goal` is false. `false` says nothing.
pub fn is_refuted(facts: &[Term], goal: &Term) -> bool {
    let mut demands = Vec::new();
    facts.iter().for_each(|fact| split(fact, true, &mut demands));
    split(goal, false, &mut demands);
    demands.sort_by_key(Demand::rank);
    let mut spent = 0;
    for seed in 0.. {
        let mut model = Model::new(seed);
        for _ in 0..PASSES_FOR_A_MODEL {
            model.fuel = FUEL_FOR_A_PASS;
            if model.all_or_one(true, &demands, |model, demand| model.makes(&demand.formula, demand.wanted)) {
                return true;
            }
            spent += FUEL_FOR_A_PASS - model.fuel;
            if spent > FUEL {
                return false;
            }
            model.cells.forget_a_suspect(&mut model.chance);
        }
    }
    false
}

/// Into the parts that must all hold.
fn split(formula: &Term, wanted: bool, demands: &mut Vec<Demand>) {
    let parts = &formula.parts;
    match (&formula.head, wanted) {
        (Head::Op(Op::Not), _) => split(&parts[0], !wanted, demands),
        (Head::Op(Op::And), true) | (Head::Op(Op::Or), false) => {
            parts.iter().for_each(|part| split(part, wanted, demands))
        }
        (Head::Op(Op::Implies | Op::Assume), false) => {
            split(&parts[0], true, demands);
            split(&parts[1], false, demands);
        }
        _ => demands.push(Demand { formula: formula.clone(), wanted }),
    }
}

impl Demand {
    /// What says how to draw a value comes before what only tests it.
    fn rank(&self) -> u8 {
        let is_about_a_name = self.wanted
            && self.formula.parts.first().is_some_and(|left| left.symbol().is_some() && left.parts.is_empty());
        match (&self.formula.head, builtin(&self.formula)) {
            (Head::Op(Op::Equal), _) if is_about_a_name => 0,
            (Head::Op(Op::In), _) | (_, Some("$subseteq")) if is_about_a_name => 1,
            _ => 2,
        }
    }
}
