//! Fills a task with the human proof from its specification.

mod names;
mod obstacle;
mod transplant;

use anyhow::Result;

pub(crate) use self::obstacle::Obstacle;
use self::transplant::Target;
use super::generate::{Parsed, Source};
use super::{Entry, Mode, Suite, Task};
use crate::tla::outline::Resolver;
use crate::tla::proof::{has_gaps, has_proof, proof_of};
use crate::tla::syntax::{Module, Node, indented};
use crate::tla::template::Hole;

pub(crate) struct Reference {
    /// The filled-in task. Absent unless it has the proof of at least one theorem.
    pub text: Option<String>,
    /// Of the first theorem that is left unproved.
    pub obstacle: Option<Obstacle>,
    /// What was copied out of instanced modules, and so is no longer quite what its author checked.
    pub copies: Vec<String>,
}

impl From<Obstacle> for Reference {
    fn from(obstacle: Obstacle) -> Self {
        Self { text: None, obstacle: Some(obstacle), copies: Vec::new() }
    }
}

/// The filled-in task, or `None` if the suite has no complete human proof that fits it.
pub fn human_proof(suite: &Suite, entry: &Entry, task: &Task, libraries: Resolver) -> Result<Option<String>> {
    let Some(variant) = &suite.variant else { return Ok(Reference::of(suite, entry, task, libraries)?.text) };
    let plain = suite.load_plain(entry)?;
    Reference::of(suite, entry, &plain, libraries)?.text.map(|proof| variant.translated(&plain, &proof)).transpose()
}

impl Reference {
    /// `task` is in its own names.
    pub fn of(suite: &Suite, entry: &Entry, task: &Task, libraries: Resolver) -> Result<Self> {
        let Some(sources) = suite.sources() else { return Ok(Obstacle::NoSources(suite.mode).into()) };
        let path = sources.join(&entry.spec_id);
        if !path.is_file() {
            return Ok(Obstacle::NoSpecification(entry.spec_id.clone()).into());
        }
        let (posed, no_proof) = (task.file.parse()?, Obstacle::NoProof(entry.spec_id.clone()));
        let theorems = task.theorems(&posed)?;
        if task.mode == Mode::ProofCompletion {
            let source = Parsed::read(&path)?.module;
            let proofs = theorems.iter().map(|theorem| proof_of(counterpart(&posed, *theorem, &source)?));
            let bodies = proofs.map(|proof| Some(indented(source.text(), proof?.byte_range())));
            return Ok(match bodies.collect::<Option<Vec<_>>>() {
                Some(bodies) => Self { text: Some(task.template.fill(&bodies)), obstacle: None, copies: Vec::new() },
                None => no_proof.into(),
            });
        }
        let specification = Source::in_suite(suite, &sources, &entry.spec_id)?.read()?;
        let source = &specification.modules[0].module;
        let target = |posed_as| Some(Target { posed_as, theorem: counterpart(&posed, posed_as, source)? });
        let targets: Vec<_> = theorems.into_iter().map(|theorem| target(theorem).ok_or(no_proof.clone())).collect();
        let moved = transplant::into(task, &posed, &specification, &targets, libraries)?;
        let proofs = moved.proofs.iter().map(|proof| proof.as_deref().unwrap_or("PROOF OMITTED"));
        let helpers = task.template.holes.contains(&Hole::Helpers).then_some(moved.helpers.as_str());
        let bodies: Vec<&str> = helpers.into_iter().chain(proofs).collect();
        Ok(Self {
            text: moved.proofs.iter().any(Result::is_ok).then(|| task.template.fill(&bodies)),
            obstacle: moved.proofs.iter().find_map(|proof| proof.clone().err()),
            copies: moved.copies,
        })
    }
}

/// The theorem of `source` with a complete proof and the same name or, for one with no name, the same statement.
fn counterpart<'a>(posed: &Module, theorem: Node, source: &'a Module) -> Option<Node<'a>> {
    let part =
        |module: &Module, theorem: Node, field| theorem.child_by_field_name(field).map(|node| module.spelling(node));
    let field = if theorem.child_by_field_name("name").is_some() { "name" } else { "statement" };
    let mut namesakes = source
        .units()
        .filter(|unit| unit.kind() == "theorem" && part(source, *unit, field) == part(posed, theorem, field));
    namesakes.find(|found| has_proof(*found) && !has_gaps(source, *found))
}
