//! Which definitions, facts and prover to try on a goal.

use super::formula::{Formula, Names, PRIMED, SECOND_ORDER, Shape, TEMPORAL};
use super::goal::Goal;
use super::proof::{PATIENT_SMT, Tactic};
use super::scope::{Assumption, Lemma, Scope};

/// More facts than this slow a prover down more often than they help it.
const MAX_LEMMAS: usize = 6;
const MAX_SIDE_INVARIANTS: usize = 4;
const COUNTING_THEOREMS: [&str; 7] = [
    "FS_EmptySet",
    "FS_Singleton",
    "FS_AddElement",
    "FS_RemoveElement",
    "FS_Subset",
    "FS_Interval",
    "FS_CardinalityType",
];

pub(crate) struct Tactics<'a> {
    scope: &'a Scope<'a>,
    goal: &'a Goal,
    /// All that the goal mentions, directly or through definitions.
    reached: Names,
}

impl<'a> Tactics<'a> {
    pub(crate) fn new(scope: &'a Scope<'a>, goal: &'a Goal) -> Self {
        Self { scope, goal, reached: scope.reach(&goal.mentions()) }
    }

    /// Cites the lemmas that conclude what the goal claims, and expands only what groups the hypotheses.
    pub(crate) fn citing(&self) -> Option<Tactic> {
        let lemmas = self.concluding_lemmas();
        let is_grouping = |name: &str| {
            let conjuncts = self.scope.definitions.get(name).map(|found| found.body.conjuncts()).unwrap_or_default();
            !conjuncts.is_empty() && conjuncts.iter().all(|one| matches!(one.shape(), Shape::Call(..)))
        };
        let facts: Vec<String> = lemmas.iter().map(|lemma| lemma.name.clone()).collect();
        (!facts.is_empty()).then(|| self.tactic("SMT", facts, &self.goal.mentions(), is_grouping))
    }

    /// What the lemmas of [`Self::citing`] speak of.
    pub(crate) fn cited_names(&self) -> Names {
        self.concluding_lemmas().iter().flat_map(|lemma| lemma.statement.mentions()).collect()
    }

    /// Expands everything, unless much of it is beside the point.
    pub(crate) fn first(&self) -> Tactic {
        let aside = self.side_invariants();
        let expands = |name: &str| aside.len() <= MAX_SIDE_INVARIANTS || !aside.contains(name);
        self.tactic("SMT", Vec::new(), &self.goal.mentions(), expands)
    }

    /// For a goal that [`Self::first`] did not prove and that cannot be split, likeliest first.
    pub(crate) fn last_resorts(&self) -> Vec<Tactic> {
        let lemmas = self.relevant_lemmas();
        let facts: Vec<String> =
            lemmas.iter().map(|lemma| lemma.name.clone()).chain(self.counting_theorems()).collect();
        let own = self.goal.mentions();
        let with_lemmas = lemmas.iter().flat_map(|lemma| lemma.statement.mentions()).chain(own.clone()).collect();
        let assumptions = self.scope.assumptions.iter().map(|assumption| &assumption.statement);
        let conclusions = lemmas.iter().map(|lemma| &lemma.statement.claim).chain(assumptions);
        let concluded: Names = conclusions.flat_map(|conclusion| conclusion.mentions.clone()).collect();
        // A fact about an operator is there so that its definition need not be.
        let is_summarised = |name: &str| {
            let definition = self.scope.definitions.get(name);
            concluded.contains(name) && definition.is_some_and(|found| !found.parameters.is_empty())
        };
        let aside = self.side_invariants();
        let is_near = |name: &str| !aside.contains(name);
        // The sets that types are made of, and values picked by CHOOSE, seldom matter and feed Z3's triggers.
        let untyped = self.scope.reach_through(&own, |name| is_near(name) && !is_about_types(name));
        let is_essential = |name: &str| {
            let is_picked =
                self.scope.definitions.get(name).is_some_and(|found| found.body.mentions.contains("CHOOSE"));
            untyped.contains(name) && is_near(name) && !is_picked
        };
        let mut tactics = vec![
            self.tactic("SMT", Vec::new(), &own, is_near),
            self.tactic("SMT", Vec::new(), &own, is_essential),
            self.tactic("SMT", Vec::new(), &own, |_| true),
            self.tactic("SMT", facts.clone(), &with_lemmas, |name| !is_summarised(name)),
            self.tactic("Zenon", Vec::new(), &own, is_near),
            self.tactic("SMT", facts, &with_lemmas, is_near),
            self.tactic("SMT", self.counting_theorems(), &own, is_near),
        ];
        if self.reached.contains(PRIMED) {
            tactics.push(self.tactic(PATIENT_SMT, Vec::new(), &own, |_| true));
        }
        tactics
    }

    /// Adds the assumptions that bear on `roots`, and expands all that `expands` lets it reach.
    fn tactic(
        &self,
        prover: &'static str,
        mut facts: Vec<String>,
        roots: &Names,
        expands: impl Fn(&str) -> bool,
    ) -> Tactic {
        let mut reached = self.scope.reach_through(roots, &expands);
        let is_own =
            |name: &&String| self.scope.constants.contains(*name) || self.scope.definitions.contains_key(*name);
        let mut unused: Vec<_> = self.scope.assumptions.iter().collect();
        while let Some(index) = unused.iter().position(|Assumption { statement, .. }| {
            let names = self.scope.reach(&statement.mentions);
            !names.contains(TEMPORAL) && names.iter().filter(is_own).any(|name| reached.contains(name))
        }) {
            let Assumption { citation, statement } = unused.remove(index);
            facts.push(citation.clone());
            reached.extend(self.scope.reach_through(&statement.mentions, &expands));
        }
        reached.retain(|name| self.scope.definitions.get(name).is_some_and(|found| !found.is_opaque) && expands(name));
        Tactic { prover: self.scope.names_provers.then_some(prover), facts, definitions: reached }
    }

    /// The named conjuncts of the hypotheses that are about neither the claim, nor types, nor the action.
    fn side_invariants(&self) -> Names {
        let claimed = self.scope.reach(&self.goal.claim.mentions);
        let is_needed = |name: &String| claimed.contains(name) || is_about_types(name);
        let mut aside = Names::new();
        let mut pending: Vec<Formula> = self.goal.hypotheses().cloned().collect();
        while let Some(hypothesis) = pending.pop() {
            match hypothesis.shape() {
                Shape::And(conjuncts) => pending.extend(conjuncts),
                Shape::Primed(inner) => pending.push(inner),
                Shape::Call(name, arguments) if arguments.is_empty() && !is_needed(&name) => {
                    let Some(body) = self.scope.definitions.get(&name).map(|found| &found.body) else { continue };
                    let inside = self.scope.reach(&body.mentions);
                    let holds_needed =
                        inside.iter().any(|name| is_about_types(name) || self.goal.origins.contains(name))
                            || body.conjuncts().iter().any(|one| claimed.contains(&one.text));
                    if holds_needed || self.goal.origins.contains(&name) {
                        pending.push(body.clone());
                    } else if !inside.contains(PRIMED) && claimed.contains(PRIMED) {
                        aside.insert(name);
                    }
                }
                _ => {}
            }
        }
        aside
    }

    fn defined(&self, names: &Names) -> Names {
        let is_defined = |name: &&String| {
            self.scope.definitions.contains_key(*name) || matches!(name.as_str(), "Cardinality" | "IsFiniteSet")
        };
        names.iter().filter(is_defined).cloned().collect()
    }

    /// Those that a first-order prover can read, and that assume nothing foreign to the goal. The latest come first.
    fn usable_lemmas(&self) -> impl Iterator<Item = &'a Lemma> {
        self.scope.lemmas.iter().rev().filter(|lemma| {
            let inside = self.scope.reach(&lemma.statement.mentions());

            !inside.contains(TEMPORAL)
                && !lemma.statement.mentions().contains(SECOND_ORDER)
                && (!inside.contains(PRIMED) || self.reached.contains(PRIMED))
                && lemma.statement.hypotheses().all(|premise| self.may_supply(premise))
        })
    }

    fn may_supply(&self, premise: &Formula) -> bool {
        match premise.shape() {
            Shape::Or(choices) => choices.iter().any(|choice| self.may_supply(choice)),
            Shape::Exists(_, body) => self.may_supply(&body),
            _ => {
                self.defined(&premise.mentions).iter().all(|name| self.reached.contains(name) || name == "IsFiniteSet")
            }
        }
    }

    fn concluding_lemmas(&self) -> Vec<&'a Lemma> {
        let claim = &self.goal.claim.mentions;
        let claimed = self.defined(claim);
        let concludes = |lemma: &&Lemma| {
            let conclusion = &lemma.statement.claim;
            let agrees = |part: &Formula| {
                self.defined(&part.mentions) == claimed && part.mentions.contains(PRIMED) == claim.contains(PRIMED)
            };
            agrees(conclusion) || conclusion.conjuncts().iter().any(agrees)
        };
        let names_its_claim = match self.goal.claim.shape() {
            Shape::Primed(inner) => matches!(inner.shape(), Shape::Call(..)),
            shape => matches!(shape, Shape::Call(..)),
        };
        self.usable_lemmas()
            .filter(|_| names_its_claim && !claimed.is_empty())
            .filter(concludes)
            .take(MAX_LEMMAS)
            .collect()
    }

    /// Ranked by how much of a lemma the goal also mentions, where a rare name counts for more.
    fn relevant_lemmas(&self) -> Vec<&'a Lemma> {
        let vocabularies: Vec<Names> = self.scope.lemmas.iter().map(|lemma| lemma.statement.mentions()).collect();
        let weight = |name: &String| 1000 / (1 + vocabularies.iter().filter(|names| names.contains(name)).count());
        let (own, claimed) = (self.goal.mentions(), self.scope.reach(&self.goal.claim.mentions));
        let closeness =
            |name: &String| [&own, &claimed, &self.reached].into_iter().filter(|names| names.contains(name)).count();
        let score = |lemma: &Lemma| {
            let names = self.defined(&lemma.statement.mentions());
            let shared: usize = names.iter().map(|name| weight(name) * closeness(name)).sum();
            let foreign: usize = names.iter().filter(|name| closeness(name) == 0).map(weight).sum();
            shared.saturating_sub(2 * foreign)
        };
        let mut scored: Vec<_> = self.usable_lemmas().map(|lemma| (score(lemma), lemma)).collect();
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        scored.into_iter().filter(|(score, _)| *score > 0).take(MAX_LEMMAS).map(|(_, lemma)| lemma).collect()
    }

    fn counting_theorems(&self) -> Vec<String> {
        let claimed = self.scope.reach(&self.goal.claim.mentions);
        let counts = self.reached.contains("Cardinality") || claimed.contains("IsFiniteSet");
        let in_scope =
            |wanted: &&str| self.scope.library_theorems.iter().find(|name| name.rsplit('!').next() == Some(wanted));
        COUNTING_THEOREMS.iter().filter(|_| counts).filter_map(in_scope).cloned().collect()
    }
}

/// By convention, as in `TypeOK` and `TypeInvariant`.
pub(crate) fn is_about_types(name: &str) -> bool {
    ["TypeOK", "TypeOk", "TypeInv", "TypeCorrect"].iter().any(|word| name.contains(word))
}
