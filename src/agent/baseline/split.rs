//! The ways to split a goal.

use super::formula::{Formula, Names, PRIMED, Shape};
use super::goal::Goal;
use super::scope::{Scope, Unfolded};

/// Goals that together give their parent, once `unfolded` is expanded. Each begins with the parent's assumptions.
pub(crate) struct Split {
    pub parts: Vec<Goal>,
    pub unfolded: Names,
}

impl Goal {
    /// One part for each action that a hypothesis allows. Definitions in `kept` stay whole below the top.
    pub(crate) fn by_cases(&self, scope: &Scope, kept: &Names) -> Option<Split> {
        let is_open = |index: &usize| !self.superseded.contains(index) && scope.involves(&self.assumed[*index], PRIMED);
        (0..self.assumed.len()).filter(is_open).find_map(|index| {
            let mut unfolded = Names::new();
            let mut hypothesis = self.assumed[index].clone();
            if let Some(Unfolded { name, body }) = scope.unfold(&hypothesis) {
                unfolded.insert(name);
                hypothesis = body;
            }
            let mut parent = self.clone();
            parent.superseded.push(index);
            let cases = cases(scope, &hypothesis, kept, &mut unfolded);
            let parts: Vec<Goal> = cases.into_iter().map(|case| parent.clone().assuming(case)).collect();
            (parts.len() > 1).then_some(Split { parts, unfolded })
        })
    }

    /// One part for each conjunct of the claim, looking through definitions, primes, `\A` and `=>`.
    pub(crate) fn by_conjuncts(&self, scope: &Scope) -> Option<Split> {
        let (mut goal, mut is_primed, mut unfolded) = (self.clone(), false, Names::new());
        loop {
            let now = |formula: Formula| if is_primed { formula.primed() } else { formula };
            let conjuncts = match goal.claim.shape() {
                Shape::And(conjuncts) => conjuncts,
                Shape::Equivalent(left, right) => vec![left.implies(&right), right.implies(&left)],
                Shape::Primed(inner) => {
                    (goal.claim, is_primed) = (inner, true);
                    continue;
                }
                Shape::Implies(premise, conclusion) => {
                    goal = goal.claiming(conclusion).assuming([now(premise)]);
                    continue;
                }
                Shape::ForAll(declared, body) => {
                    let declared = declared.into_iter().map(|one| match one.text.split_once(" \\in ") {
                        Some((name, set)) => Formula::new(format!("{name} \\in {}", now(Formula::new(set)))),
                        None => one,
                    });
                    goal = goal.claiming(body).assuming(declared);
                    continue;
                }
                _ => {
                    let Unfolded { name, body } = scope.unfold(&goal.claim)?;
                    goal.claim = unfolded.insert(name).then_some(body)?;
                    continue;
                }
            };
            goal.origins.extend(unfolded.iter().cloned());
            let parts = conjuncts.into_iter().map(|conjunct| goal.claiming(now(conjunct))).collect();
            return Some(Split { parts, unfolded });
        }
    }
}

/// What each way for `action` to hold lets a proof assume.
fn cases(scope: &Scope, action: &Formula, kept: &Names, unfolded: &mut Names) -> Vec<Vec<Formula>> {
    match action.shape() {
        Shape::Or(choices) => choices.iter().flat_map(|choice| cases(scope, choice, kept, unfolded)).collect(),
        Shape::ActionOrStutter { action, state } => {
            let stutter = vec![Formula::new(format!("UNCHANGED {}", state.enclosed()))];
            cases(scope, &action, kept, unfolded).into_iter().chain([stutter]).collect()
        }
        Shape::Exists(declared, body) => {
            cases(scope, &body, kept, unfolded).into_iter().map(|case| [declared.clone(), case].concat()).collect()
        }
        _ => {
            let definition = scope.unfold(action).filter(|call| !kept.contains(&call.name));
            let mut deeper = Names::new();
            let found = definition.map(|Unfolded { name, body }| (name, cases(scope, &body, kept, &mut deeper)));
            let Some((name, found)) = found.filter(|(_, found)| found.len() > 1) else {
                return vec![vec![action.clone()]];
            };
            unfolded.extend(deeper.into_iter().chain([name]));
            found
        }
    }
}
