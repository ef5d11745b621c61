//! Module tasks: all of a specification's from-scratch tasks in one file, each with its own region.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::layers::{Layered, Layers};
use super::sources::Specification;
use super::targets;
use super::targets::Options;
use super::tasks::{Dropped, Posed, Tasks};
use crate::suite::{Entry, Mode, Suite, Task, stem_of};
use crate::support::digest::Digest;
use crate::tla::template::{BEGIN_PROOF, END_HELPERS, END_PROOF};

impl Tasks {
    /// Two specifications can give one id, and `theorems` says whose it is.
    pub fn keep_those_of(&mut self, theorems: &Suite) {
        let is_listed = |id: &str, spec_id: &str| theorems.entry(id).is_some_and(|listed| listed.spec_id == spec_id);
        self.posed.retain(|posed| is_listed(&posed.entry.id, &posed.entry.spec_id));
        self.dropped.retain(|dropped| is_listed(&dropped.id, &dropped.spec_id));
    }

    /// These from-scratch tasks, grouped by their `specifications`.
    pub fn as_modules(&self, specifications: &[Specification], options: &Options) -> Self {
        let mut ids: HashMap<&str, HashSet<&str>> = HashMap::new();
        for posed in &self.posed {
            ids.entry(&posed.entry.spec_id).or_default().insert(&posed.entry.id);
        }
        let mut modules = Self { posed: Vec::new(), dropped: self.dropped.clone() };
        for specification in specifications {
            let Some(ids) = ids.get(specification.id.as_str()) else { continue };
            match pose(specification, options, ids) {
                Ok(posed) => modules.posed.push(posed),
                Err(why) => {
                    let id = specification.id.clone();
                    modules.dropped.push(Dropped { spec_id: id.clone(), id, reason: format!("{why:#}") });
                }
            }
        }
        modules
    }
}

fn pose(specification: &Specification, options: &Options, ids: &HashSet<&str>) -> Result<Posed> {
    let mut targets = targets::choose(specification, options);
    targets.retain(|target| target.objection.is_none() && ids.contains(target.id.as_str()));
    let id = &specification.id;
    let Layered { file, given, imported } =
        Layers::new(specification, Mode::ProofFromScratchModule).of_all(stem_of(id), &targets)?;
    let beside = |name: String| Path::new(id).with_file_name(name).to_string_lossy().into_owned();
    let own = |name: String| format!("{}/{name}", id.trim_end_matches(".tla"));
    let context = std::iter::once(beside(given.name())).chain(imported.iter().map(|file| own(file.name()))).collect();
    let entry = Entry { id: id.clone(), spec_id: id.clone(), context, reference_proof_steps: None };
    let task = Task::new(id, Mode::ProofFromScratchModule, file, std::iter::once(given).chain(imported).collect())?;
    Ok(Posed { entry, task })
}

/// A module task in the original's manifest.
pub(super) fn record(Posed { entry, task }: &Posed, source: Digest) -> Value {
    let (mut units, mut statement) = (Vec::new(), String::new());
    for line in task.file.text.lines() {
        if let Some(id) = line.strip_prefix(BEGIN_PROOF) {
            units.push(json!({ "task_id": id.trim(), "statement_sha256": Digest::of(statement.trim()).hex() }));
        }
        statement.extend([line, "\n"]);
        if line.starts_with(END_PROOF) || line == END_HELPERS {
            statement.clear();
        }
    }
    let spec = json!({ "format_version": 1, "task_id": entry.id, "source_sha256": source.hex(), "proof_units": units });
    json!({ "spec": spec, "context": entry.context, "renamed_bindings": {} })
}
