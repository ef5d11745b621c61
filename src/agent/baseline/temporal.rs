//! Reduces `Spec => []Invariant` and `Spec => OtherSpec` to goals about one state or one step, and joins them by PTL.

use super::formula::{Formula, Names, PRIMED, Shape, TEMPORAL};
use super::goal::Goal;
use super::proof::{Proof, Step, Tactic};
use super::scope::{Scope, Unfolded};
use super::solver::Solver;
use super::tactics::is_about_types;

const MAX_CANDIDATES: usize = 3;

/// The conjuncts of a temporal formula, by kind.
#[derive(Default)]
struct Behaviour {
    initial: Vec<Formula>,
    /// Each is an `[A]_v`.
    steps: Vec<Formula>,
    invariants: Vec<Formula>,
    liveness: Vec<Formula>,
    unfolded: Names,
}

impl Behaviour {
    fn of<'a>(scope: &Scope, formulas: impl IntoIterator<Item = &'a Formula>) -> Self {
        let mut behaviour = Self::default();
        formulas.into_iter().for_each(|formula| behaviour.add(scope, formula.clone()));
        behaviour
    }

    fn add(&mut self, scope: &Scope, formula: Formula) {
        if !scope.involves(&formula, TEMPORAL) {
            return self.initial.push(formula);
        }
        match formula.shape() {
            Shape::And(conjuncts) => conjuncts.into_iter().for_each(|conjunct| self.add(scope, conjunct)),
            Shape::Always(step) if matches!(step.shape(), Shape::ActionOrStutter { .. }) => self.steps.push(step),
            Shape::Always(invariant) if !scope.involves(&invariant, TEMPORAL) => self.invariants.push(invariant),
            _ => match scope.unfold(&formula) {
                Some(Unfolded { name, body }) => {
                    self.unfolded.insert(name);
                    self.add(scope, body);
                }
                None => self.liveness.push(formula),
            },
        }
    }

    fn implies(&self, other: &Self) -> bool {
        let has_all = |own: &[Formula], wanted: &[Formula]| wanted.iter().all(|one| own.contains(one));
        has_all(&self.initial, &other.initial)
            && has_all(&self.steps, &other.steps)
            && has_all(&self.invariants, &other.invariants)
            && has_all(&self.liveness, &other.liveness)
    }
}

struct Argument<'s, 'a> {
    solver: &'s mut Solver<'a>,
    theorem: &'s Goal,
    /// Its invariants grow as they are proved.
    spec: Behaviour,
    steps: Vec<Step>,
}

pub(crate) fn prove(solver: &mut Solver, theorem: &Goal) -> Option<Proof> {
    if !solver.scope.names_provers {
        return None;
    }
    from_lemmas_alone(solver, theorem).or_else(|| by_induction(solver, theorem))
}

fn from_lemmas_alone(solver: &mut Solver, theorem: &Goal) -> Option<Proof> {
    let scope = solver.scope;
    let is_temporal = |name: &String| scope.definitions.contains_key(name) && scope.reach([name]).contains(TEMPORAL);
    let lemmas = scope.lemmas.iter().filter(|lemma| scope.involves(&lemma.statement.claim, TEMPORAL));
    let facts: Vec<String> = lemmas.map(|lemma| lemma.name.clone()).collect();
    let definitions = scope.reach(&theorem.mentions()).into_iter().filter(is_temporal).collect();
    let tactic = Tactic { prover: Some("PTL"), facts, definitions };
    (!tactic.facts.is_empty() && solver.prober.proves(theorem, &tactic)).then_some(Proof::By(tactic))
}

fn by_induction(solver: &mut Solver, theorem: &Goal) -> Option<Proof> {
    let scope = solver.scope;
    let (mut claim, mut definitions) = (theorem.claim.clone(), Names::new());
    while let Some(Unfolded { name, body }) = scope.unfold(&claim) {
        claim = definitions.insert(name).then_some(body)?;
    }
    let Shape::Implies(spec, property) = claim.shape() else { return None };
    let (mut spec, wanted) = (Behaviour::of(scope, [&spec]), Behaviour::of(scope, [&property]));
    if spec.initial.is_empty() || spec.steps.is_empty() || !wanted.liveness.is_empty() {
        return None;
    }
    let mut facts = Vec::new();
    for lemma in &scope.lemmas {
        let given = Behaviour::of(scope, [&lemma.statement.claim]);
        if given.invariants.is_empty() {
            continue;
        }
        let premise = Behaviour::of(scope, &lemma.statement.assumed);
        if spec.implies(&premise) {
            facts.push(lemma.name.clone());
            spec.invariants.extend(given.invariants);
            definitions.extend(premise.unfolded.into_iter().chain(given.unfolded));
        }
    }
    definitions.extend(spec.unfolded.iter().cloned().chain(wanted.unfolded));
    let mut argument = Argument { solver, theorem, spec, steps: Vec::new() };
    for initial in &wanted.initial {
        let step = argument.step(argument.initially(initial), Solver::prove)?;
        argument.steps.push(step);
    }
    for invariant in wanted.invariants {
        argument.establish(&invariant)?;
        argument.spec.invariants.push(invariant);
    }
    for action in &wanted.steps {
        let step = argument.step(argument.on_each_step(&[], action), Solver::prove)?;
        argument.steps.push(step);
    }
    Some(Proof::Steps(argument.steps, Tactic { prover: Some("PTL"), facts, definitions }))
}

/// A property with no such name is seldom inductive by itself.
fn looks_inductive(invariant: &Formula) -> bool {
    invariant.text.contains("Inv") || is_about_types(&invariant.text)
}

impl<'a> Argument<'_, 'a> {
    fn step(&mut self, claim: Formula, prove: fn(&mut Solver<'a>, &Goal) -> Option<Proof>) -> Option<Step> {
        let proof = prove(self.solver, &self.theorem.claiming(claim.clone()))?;
        Some(Step { assumed: Vec::new(), claim, proof })
    }

    fn initially(&self, claim: &Formula) -> Formula {
        Formula::all(&self.spec.initial).implies(claim)
    }

    fn on_each_step(&self, before: &[Formula], claim: &Formula) -> Formula {
        let known = &self.spec.invariants;
        // A refinement may need any invariant in the next state, but an induction seldom needs more than types.
        let is_of_use = |known: &&Formula| before.is_empty() || is_about_types(&known.text);
        let after: Vec<Formula> = known.iter().filter(is_of_use).map(Formula::primed).collect();
        Formula::all(known.iter().chain(&after).chain(before).chain(&self.spec.steps)).implies(claim)
    }

    fn establish(&mut self, invariant: &Formula) -> Option<()> {
        let adds_to_types = self.spec.invariants.iter().any(|known| !is_about_types(&known.text));
        let corollary = adds_to_types.then(|| Formula::all(&self.spec.invariants).implies(invariant));
        let effort = if looks_inductive(invariant) { Solver::prove_at_once } else { Solver::prove };
        let steps = match corollary.and_then(|claim| self.step(claim, effort)) {
            Some(step) => vec![step],
            None => self.candidates(invariant).iter().find_map(|inductive| self.induct(inductive, invariant))?,
        };
        self.steps.extend(steps);
        Some(())
    }

    fn induct(&mut self, conjuncts: &[Formula], invariant: &Formula) -> Option<Vec<Step>> {
        let inductive = Formula::all(conjuncts);
        let mut steps = Vec::new();
        if !conjuncts.contains(invariant) {
            let sufficient = Formula::all(self.spec.invariants.iter().chain(conjuncts)).implies(invariant);
            steps.push(self.step(sufficient, Solver::prove)?);
        }
        steps.push(self.step(self.initially(&inductive), Solver::prove)?);
        let after = Formula::all(&conjuncts.iter().map(Formula::primed).collect::<Vec<_>>());
        steps.push(self.step(self.on_each_step(conjuncts, &after), Solver::prove)?);
        Some(steps)
    }

    /// Conjunctions that may be inductive and imply `invariant`, likeliest first.
    fn candidates(&self, invariant: &Formula) -> Vec<Vec<Formula>> {
        let scope = self.solver.scope;
        let known = scope.reach(self.spec.invariants.iter().flat_map(|known| &known.mentions));
        let is_new_predicate = |name: &&String| {
            let inside = scope.reach([*name]);
            scope.definitions[*name].parameters.is_empty()
                && !known.contains(*name)
                && !inside.is_disjoint(&scope.variables)
                && !inside.contains(PRIMED)
                && !inside.contains(TEMPORAL)
        };
        let predicates: Vec<Formula> =
            scope.own_definitions.iter().filter(is_new_predicate).map(Formula::new).collect();
        let is_typed = known.iter().any(|name| is_about_types(name));
        let types = predicates.iter().find(|predicate| !is_typed && is_about_types(&predicate.text));
        let typed = |predicate: &Formula| {
            let lacks_types = !scope.reach(&predicate.mentions).iter().any(|name| is_about_types(name));
            types.filter(|_| lacks_types).into_iter().chain([predicate]).cloned().collect::<Vec<_>>()
        };
        let is_preserved = |predicate: &&Formula| {
            let after = predicate.primed();
            scope.lemmas.iter().any(|lemma| lemma.statement.claim == after)
        };
        let preserved = predicates.iter().rev().filter(is_preserved).take(1).map(|predicate| vec![predicate.clone()]);
        let is_named_so = |predicate: &&Formula| predicate.text.contains("Inv") && !is_about_types(&predicate.text);
        let mut named: Vec<&Formula> = predicates.iter().filter(is_named_so).collect();
        named.sort_by_key(|predicate| std::cmp::Reverse(scope.reach(&predicate.mentions).len()));
        let (own, strongest) = (Some(typed(invariant)), named.first().map(|predicate| typed(predicate)));

        let ordered: Vec<Vec<Formula>> = if looks_inductive(invariant) {
            own.into_iter().chain(preserved).chain(strongest).collect()
        } else {
            preserved.chain(strongest).chain(own).collect()
        };
        let is_first = |(index, candidate): &(usize, &Vec<Formula>)| !ordered[..*index].contains(candidate);
        ordered
            .iter()
            .enumerate()
            .filter(is_first)
            .map(|(_, candidate)| candidate.clone())
            .take(MAX_CANDIDATES)
            .collect()
    }
}
