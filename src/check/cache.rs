//! Steps that are already proved, so that a check after an edit redoes only what the edit can affect.
//!
//! A step is known by the digest of all that is in scope for it. tlapm's own fingerprints are never
//! used. One cache serves one task on one toolchain, and the grader has none.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;

use super::verdict::{Obligation, RULES_VERSION, Route, Status};
use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::files::{cache_dir, read_json, write_file};
use crate::tla::proof::Leaf;
use crate::toolchain::Toolchain;

/// Past this, a task's cache starts afresh.
const MAX_STEPS: usize = 50_000;
/// The text of no step.
const CONTEXT: &str = "context";

/// Each step's obligations, with lines counted from the step's own. The default keeps nothing.
#[derive(Default)]
pub struct StepCache(Option<Mutex<HashMap<Digest, Vec<Obligation>>>>);

impl StepCache {
    pub fn in_memory() -> Self {
        Self(Some(Mutex::default()))
    }

    fn file(task: &Task, toolchain: &Toolchain) -> Result<PathBuf> {
        let key = Digest::of_json(&(RULES_VERSION, toolchain.identity.digest, task.input_hash()));
        Ok(cache_dir()?.join("steps").join(key.short()))
    }

    pub fn load(task: &Task, toolchain: &Toolchain) -> Result<Self> {
        Ok(Self(Some(Mutex::new(read_json(&Self::file(task, toolchain)?).unwrap_or_default()))))
    }

    /// A torn file only fails to load.
    pub fn save(&self, task: &Task, toolchain: &Toolchain) -> Result<()> {
        self.0.iter().try_for_each(|steps| {
            write_file(&Self::file(task, toolchain)?, serde_json::to_vec(&*steps.lock().unwrap())?)
        })
    }

    pub(super) fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    fn has(&self, key: Digest) -> bool {
        self.0.as_ref().is_some_and(|steps| steps.lock().unwrap().contains_key(&key))
    }

    pub(super) fn knows(&self, leaf: &Leaf) -> bool {
        self.has(leaf.scope)
    }

    /// Whether SANY has accepted the task's whole context before.
    pub(super) fn knows_context(&self) -> bool {
        self.has(Digest::of(CONTEXT))
    }

    pub(super) fn learn_context(&self) {
        if let Some(steps) = &self.0 {
            steps.lock().unwrap().insert(Digest::of(CONTEXT), Vec::new());
        }
    }

    pub(super) fn obligations(&self, leaf: &Leaf) -> Vec<Obligation> {
        let stored =
            self.0.as_ref().and_then(|steps| steps.lock().unwrap().get(&leaf.scope).cloned()).unwrap_or_default();
        stored
            .into_iter()
            .map(|one| Obligation { line: one.line + leaf.span.start().0, path: Route::Cached, ..one })
            .collect()
    }

    /// `leaves` are in source order, and `obligations` are all that tlapm found for them.
    pub(super) fn learn(&self, leaves: &[Leaf], obligations: &[Obligation]) {
        let Some(steps) = &self.0 else { return };
        let mut owned: Vec<Vec<&Obligation>> = vec![Vec::new(); leaves.len()];
        for obligation in obligations {
            let place = (obligation.line, obligation.column);
            let index = leaves.partition_point(|leaf| *leaf.span.end() <= place);
            match leaves.get(index).filter(|leaf| leaf.span.contains(&place)) {
                Some(_) => owned[index].push(obligation),
                // It could belong to any step.
                None if obligation.status != Status::Proved => return,
                None => {}
            }
        }
        let mut steps = steps.lock().unwrap();
        if steps.len() > MAX_STEPS {
            steps.clear();
        }
        for (leaf, own) in leaves
            .iter()
            .zip(owned)
            .filter(|(_, own)| !own.is_empty() && own.iter().all(|one| one.status == Status::Proved))
        {
            steps.insert(
                leaf.scope,
                own.into_iter().map(|one| Obligation { line: one.line - leaf.span.start().0, ..one.clone() }).collect(),
            );
        }
    }
}
