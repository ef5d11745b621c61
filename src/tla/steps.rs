//! A module's proofs as a tree of steps: what each step needs in scope, and which steps give tlapm something to prove.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::ops::{Range, RangeInclusive};

use super::outline::{Outline, UnitKind};
use super::proof::{Position, is_claim, proof_of, span_of};
use super::resolve::step_name;
use super::syntax::{Module, Node, child, children, descendants};
use crate::support::digest::{Digest, Hasher};

/// What a piece of text refers to.
#[derive(Debug, Default)]
pub struct Needs {
    pub names: Vec<String>,
    /// Those of the names that follow a `DEF`.
    pub expanded: Vec<String>,
    pub steps: Vec<usize>,
    /// It cites a formula, which tlapm looks for among all the facts in scope.
    pub cites_formula: bool,
    /// It cites a part of some other text, which is where tlapm may place the obligation.
    pub cites_part: bool,
}

/// A theorem, a step of a proof, or a `USE` between theorems.
#[derive(Debug)]
pub struct Step {
    /// The position of its unit in the module's outline.
    pub unit: usize,
    pub parent: Option<usize>,
    pub previous: Option<usize>,
    /// The nearest earlier step of the same proof that acts on later ones without being cited.
    pub previous_acting: Option<usize>,
    pub start: Position,
    /// Up to its proof.
    pub head: Range<usize>,
    pub needs: Needs,
    pub inner: Option<InnerSteps>,
}

/// The steps of a step's proof.
#[derive(Debug, Clone, Copy)]
pub struct InnerSteps {
    /// The byte at which the first one starts.
    pub start: usize,
    pub qed: usize,
}

/// The unit of work: a `BY` or an `OBVIOUS`, or a step such as `USE` that has obligations and no proof.
#[derive(Debug)]
pub struct Leaf {
    pub step: usize,
    pub kind: LeafKind,
    /// From the start of its step to its own end.
    pub span: RangeInclusive<Position>,
    pub range: Range<usize>,
    pub needs: Needs,
    /// Covers its text and all that it can reach. Two leaves with one digest give the provers the same problems.
    pub reach: Digest,
    /// Covers its text and all that is in scope for it, but no other step's proof.
    pub scope: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeafKind {
    Proof,
    SideCondition,
    /// The proof is omitted, or there is none.
    Gap,
}

/// Both in source order.
#[derive(Debug, Default)]
pub struct Steps {
    pub steps: Vec<Step>,
    pub leaves: Vec<Leaf>,
}

/// What is in scope at one place.
#[derive(Clone, Copy)]
struct Scope {
    /// Of what acts without being cited.
    ambient: Digest,
    everything: Digest,
}

/// See [`Step`].
#[derive(Default)]
struct Place {
    parent: Option<usize>,
    previous: Option<usize>,
    previous_acting: Option<usize>,
}

struct Builder<'a> {
    module: &'a Module,
    built: Steps,
    /// Of each step's statement and all that it can reach.
    digests: Vec<Digest>,
    /// The same for the module's own units so far, by name.
    named: HashMap<&'a str, Digest>,
    /// Names that can only mean a fact that is stated already, or a prover.
    facts: HashSet<&'a str>,
    labels: HashMap<String, usize>,
    unit: usize,
}

impl Steps {
    /// `outline` is the module's own.
    pub fn of(module: &Module, outline: &Outline, context: &[&Outline]) -> Self {
        let ambiguous = ambiguous_names(module, outline, context);
        let mut facts: HashSet<&str> =
            context.iter().flat_map(|other| (0..other.units.len()).flat_map(|unit| other.fact_names(unit))).collect();
        facts.retain(|name| !ambiguous.contains(*name));
        let (built, digests, named, labels) = Default::default();
        let mut builder = Builder { module, built, digests, named, facts, labels, unit: 0 };
        let mut scope = Scope { ambient: Digest::of(""), everything: Digest::of("") };
        for (position, node) in module.units().enumerate() {
            builder.unit = position;
            builder.top_level(node, outline, &mut scope);
            builder.facts.extend(outline.fact_names(position).filter(|name| !ambiguous.contains(*name)));
        }
        builder.built
    }

    /// The leaf whose text holds `place`.
    pub fn leaf_at(&self, place: Position) -> Option<usize> {
        let position = self.leaves.partition_point(|leaf| *leaf.span.end() < place);
        self.leaves.get(position).is_some_and(|leaf| leaf.span.contains(&place)).then_some(position)
    }

    pub fn unit_of(&self, leaf: &Leaf) -> usize {
        self.steps[leaf.step].unit
    }
}

/// The names that somewhere mean something other than a fact or a prover.
fn ambiguous_names(module: &Module, outline: &Outline, context: &[&Outline]) -> HashSet<String> {
    let mut counts: HashMap<String, isize> = HashMap::new();
    module.declared_names().for_each(|name| *counts.entry(name).or_default() += 1);
    for name in (0..outline.units.len()).flat_map(|unit| outline.fact_names(unit)) {
        *counts.entry(name.to_owned()).or_default() -= 1;
    }
    let mut names: HashSet<String> = counts.into_iter().filter(|(_, count)| *count > 0).map(|(name, _)| name).collect();
    for other in context {
        let others = other.units.iter().enumerate().filter(|(unit, _)| other.fact_names(*unit).next().is_none());
        names.extend(others.flat_map(|(_, unit)| unit.names.iter().cloned()));
    }
    names
}

impl<'a> Builder<'a> {
    fn top_level(&mut self, node: Node<'a>, outline: &'a Outline, scope: &mut Scope) {
        let unit = &outline.units[self.unit];
        let digest = match unit.kind {
            UnitKind::Theorem | UnitKind::UseOrHide => {
                let step = self.step(node, Place::default(), *scope);
                self.digests[step]
            }
            _ => {
                // An instance takes whatever has the name of one of its parameters.
                let cites_formula = !unit.imports.is_empty();
                let needs = Needs { names: unit.uses.iter().cloned().collect(), cites_formula, ..Needs::default() };
                self.reach(*scope, node, unit.range.end, &needs)
            }
        };
        let head_end = unit.proof.as_ref().map_or(unit.range.end, |proof| proof.start);
        scope.everything = self.extended([scope.everything], node, head_end);
        self.named.extend(unit.names.iter().map(|name| (name.as_str(), digest)));
        if unit.names.is_empty() && unit.kind != UnitKind::Theorem {
            scope.ambient = digest;
        }
    }

    /// The text from the start of `first` to `end`, after `earlier`. Its column counts, as bullets are aligned.
    fn extended(&self, earlier: impl IntoIterator<Item = Digest>, first: Node, end: usize) -> Digest {
        let mut hasher = Hasher::default();
        earlier.into_iter().for_each(|digest| hasher.add(digest));
        let _ = write!(
            hasher,
            "{} {}",
            first.start_position().column,
            self.module.text()[first.start_byte()..end].trim_end()
        );
        hasher.finish()
    }

    fn reach(&self, scope: Scope, first: Node, end: usize, needs: &Needs) -> Digest {
        let around = if needs.cites_formula { scope.everything } else { scope.ambient };
        let named = needs.names.iter().filter_map(|name| self.named.get(name.as_str()).copied());
        let cited = needs.steps.iter().map(|step| self.digests[*step]);
        self.extended([around].into_iter().chain(named).chain(cited), first, end)
    }

    /// Gives its position. The rules limit the depth of this recursion.
    fn step(&mut self, node: Node<'a>, place: Place, scope: Scope) -> usize {
        let Place { parent, previous, previous_acting } = place;
        let body = body_of(node);
        let proof = proof_of(body);
        let head = node.start_byte()..proof.map_or(node.end_byte(), |proof| proof.start_byte());
        let mut needs = self.needs(node, head.end, previous);
        let has_side_condition = has_side_condition(body);
        needs.cites_formula |= has_side_condition && body.kind() != "use_or_hide";
        let (position, digest) = (self.built.steps.len(), self.reach(scope, node, head.end, &needs));
        let inside = Scope { ambient: digest, everything: self.extended([scope.everything], node, head.end) };
        let start = *span_of(node).start();
        let own = Needs { cites_formula: needs.cites_formula, cites_part: needs.cites_part, ..Needs::default() };
        let step =
            Step { unit: self.unit, parent, previous, previous_acting, start, head: head.clone(), needs, inner: None };
        self.built.steps.push(step);
        self.digests.push(digest);
        self.labels.extend(self.label(node).map(|label| (label, position)));
        match proof {
            Some(steps) if steps.kind() == "non_terminal_proof" => self.sequence(steps, position, inside),
            Some(leaf) => {
                let is_omitted = descendants(leaf).any(|token| token.kind() == "OMITTED");
                let needs = self.needs(leaf, leaf.end_byte(), None);
                self.built.leaves.push(Leaf {
                    step: position,
                    kind: if is_omitted { LeafKind::Gap } else { LeafKind::Proof },
                    span: start..=*span_of(leaf).end(),
                    range: leaf.byte_range(),
                    reach: self.reach(inside, leaf, leaf.end_byte(), &needs),
                    scope: self.extended([inside.everything], leaf, leaf.end_byte()),
                    needs,
                });
            }
            None if has_side_condition || is_claim(body) => self.built.leaves.push(Leaf {
                step: position,
                kind: if has_side_condition { LeafKind::SideCondition } else { LeafKind::Gap },
                span: span_of(node),
                range: head.end..head.end,
                needs: own,
                reach: digest,
                scope: inside.everything,
            }),
            None => {}
        }
        position
    }

    fn sequence(&mut self, proof: Node<'a>, parent: usize, outer: Scope) {
        // A step's own proof sees other facts than the steps after it do.
        let mut scope = Scope { everything: Digest::of(format!("{} proof", outer.everything)), ..outer };
        let (mut previous, mut previous_acting, mut labels) = (None, None, Vec::new());
        for node in children(proof) {
            let position = self.step(node, Place { parent: Some(parent), previous, previous_acting }, scope);
            scope.everything = self.extended([scope.everything], node, self.built.steps[position].head.end);
            labels.extend(self.label(node));
            if self.acts_uncited(node) {
                (scope.ambient, previous_acting) = (self.digests[position], Some(position));
            }
            previous = Some(position);
        }
        labels.iter().for_each(|label| _ = self.labels.remove(label));
        self.built.steps[parent].inner =
            children(proof).next().zip(previous).map(|(first, qed)| InnerSteps { start: first.start_byte(), qed });
    }

    /// Absent where a step has no name, or a level that is for the parser to work out.
    fn label(&self, step: Node) -> Option<String> {
        let label = step_name(self.module.text_of(child(step, "proof_step_id")?));
        Some(label).filter(|label| !label.ends_with('>') && !label.starts_with("<*") && !label.starts_with("<+"))
    }

    fn acts_uncited(&self, step: Node) -> bool {
        let body = body_of(step);
        let is_assertion = match body.kind() {
            "suffices_proof_step" => body.child(0).is_some_and(|first| first.kind() != "SUFFICES"),
            kind => kind == "case_proof_step",
        };
        !is_assertion || self.label(step).is_none()
    }

    /// Of the text of `node` before `end`. An `@` there may stand for a part of the step `previous`.
    fn needs(&self, node: Node, end: usize, previous: Option<usize>) -> Needs {
        let (mut needs, mut definitions_end) = (Needs::default(), 0);
        for inner in descendants(node).take_while(|inner| inner.start_byte() < end) {
            let text = || self.module.text_of(inner);
            match inner.kind() {
                "identifier_ref" => {
                    needs.names.push(text().to_owned());
                    needs.expanded.extend((inner.start_byte() < definitions_end).then(|| text().to_owned()));
                }
                "use_body_def" => definitions_end = inner.end_byte(),
                "proof_step_ref" => match self.labels.get(&step_name(text())) {
                    Some(step) => needs.steps.push(*step),
                    None => needs.cites_formula = true,
                },
                "prev_func_val" => needs.steps.extend(previous),
                "use_body_expr" => {
                    for formula in children(inner).filter(|cited| !self.names_a_fact(*cited)) {
                        needs.cites_formula = true;
                        needs.cites_part |= self.module.text_of(formula).contains('!');
                    }
                }
                _ => {}
            }
        }
        needs
    }

    fn names_a_fact(&self, cited: Node) -> bool {
        match cited.kind() {
            "proof_step_ref" => true,
            "identifier_ref" => self.facts.contains(self.module.text_of(cited)),
            "bound_op" => cited.child_by_field_name("name").is_some_and(|name| self.names_a_fact(name)),
            "prefixed_op" => cited.child_by_field_name("op").is_some_and(|name| self.names_a_fact(name)),
            _ => false,
        }
    }
}

fn body_of(step: Node<'_>) -> Node<'_> {
    if step.kind() == "proof_step" { children(step).last().unwrap_or(step) } else { step }
}

fn has_side_condition(body: Node) -> bool {
    match body.kind() {
        "have_proof_step" | "take_proof_step" | "witness_proof_step" => true,
        "use_or_hide" => {
            body.child(0).is_some_and(|keyword| keyword.kind() == "USE")
                && child(body, "use_body").is_some_and(|cited| child(cited, "use_body_expr").is_some())
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(body: &str) -> Steps {
        let module = Module::parse(format!("---- MODULE M ----\n{body}\n====")).unwrap();
        Steps::of(&module, &Outline::of(&module), &[])
    }

    /// For each leaf, whether `digest` survives the edit.
    fn unchanged(body: &str, [from, to]: [&str; 2], digest: fn(&Leaf) -> Digest) -> String {
        let (before, after) = (steps(body).leaves, steps(&body.replace(from, to)).leaves);
        before.iter().zip(&after).map(|(old, new)| if digest(old) == digest(new) { '=' } else { 'x' }).collect()
    }

    #[test]
    fn a_leafs_scope_has_what_it_can_see_and_nothing_else() {
        let proof = "THEOREM G\n<1>1. A\n <2>1. B BY x\n <2> QED BY y\n<1> USE DEF u\n<1>2. C BY z\n<1> QED BY w";
        let unchanged = |from, to| unchanged(proof, [from, to], |leaf| leaf.scope);
        assert_eq!(unchanged("BY x", "BY\n v"), "x===");
        assert_eq!(unchanged(". B", ". D"), "xx==");
        assert_eq!(unchanged("USE", "HIDE"), "==xx");
        assert_eq!(unchanged(". A", ". SUFFICES A"), "xxxx");
    }

    #[test]
    fn a_leaf_reaches_what_it_cites_and_what_acts_uncited() {
        let proof = "d == 1\ne == d\nLEMMA L == e\nTHEOREM G\n<1>1. A OBVIOUS\n<1>2. B BY L\n<1>3. @ = C BY <1>1\n\
                     <1> D OBVIOUS\n<1> QED BY <1>3";
        let unchanged = |from, to| unchanged(proof, [from, to], |leaf| leaf.reach);
        assert_eq!(unchanged("d == 1", "d == 2"), "x=x===");
        assert_eq!(unchanged(". A", ". Z"), "=x=x==");
        assert_eq!(unchanged(". B", ". Z"), "==xx=x");
        assert_eq!(unchanged("> D", "> Z"), "====xx");
    }

    #[test]
    fn only_the_name_of_an_earlier_fact_is_no_formula() {
        let cites_formula = |units: &str, cited: &str| {
            let steps = steps(&format!("LEMMA L == P\n{units}\nTHEOREM T == G BY {cited}\nLEMMA Later == P"));
            steps.leaves.iter().any(|leaf| leaf.needs.cites_formula)
        };
        assert!(!cites_formula("", "L, I!L"));
        for (units, cited) in [("", "T"), ("", "Later"), ("", "L!1"), ("", "P"), ("D == LET L == 1 IN L", "D!L")] {
            assert!(cites_formula(units, cited), "{cited}");
        }
    }
}
