//! Something to prove.

use super::formula::{Formula, Names, Shape};
use crate::tla::syntax::{Module, Node, children};

#[derive(Debug, Clone)]
pub(crate) struct Goal {
    pub assumed: Vec<Formula>,
    /// The positions of the assumptions that a case has taken the place of.
    pub superseded: Vec<usize>,
    pub claim: Formula,
    /// The definitions that the claim was cut out of.
    pub origins: Names,
}

impl Goal {
    pub(crate) fn of(module: &Module, theorem: Node) -> Option<Self> {
        let statement = theorem.child_by_field_name("statement")?;
        let parts = if statement.kind() == "assume_prove" { children(statement).collect() } else { vec![statement] };
        let mut assumed: Vec<Formula> = parts.into_iter().map(|part| Formula::of(module, part, &|_| None)).collect();
        Some(Self { claim: assumed.pop()?, assumed, superseded: Vec::new(), origins: Names::new() })
    }

    pub(crate) fn claiming(&self, claim: Formula) -> Self {
        Self { claim, ..self.clone() }
    }

    pub(crate) fn assuming(mut self, more: impl IntoIterator<Item = Formula>) -> Self {
        self.assumed.extend(more);
        self
    }

    pub(crate) fn hypotheses(&self) -> impl Iterator<Item = &Formula> {
        self.assumed.iter().enumerate().filter(|(index, _)| !self.superseded.contains(index)).map(|(_, one)| one)
    }

    pub(crate) fn mentions(&self) -> Names {
        self.hypotheses().chain([&self.claim]).flat_map(|formula| formula.mentions.iter().cloned()).collect()
    }

    /// With the claim's leading `\A` and `=>` turned into assumptions.
    pub(crate) fn opened(&self) -> Self {
        match self.claim.shape() {
            Shape::Implies(premise, conclusion) => self.claiming(conclusion).assuming(premise.conjuncts()).opened(),
            Shape::ForAll(declared, body) => self.claiming(body).assuming(declared).opened(),
            _ => self.clone(),
        }
    }
}
