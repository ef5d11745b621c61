//! Steps that are already decided, so that a check after an edit redoes only what the edit can affect.
//!
//! A step is known by the digest of all that is in scope for it. tlapm's own fingerprints are never
//! used. One cache serves one task on one toolchain, and the grader has none.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;

use super::verdict::{Obligation, RULES_VERSION, Reason, Route, Status};
use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::files::{cache_dir, read_json, write_file};
use crate::tla::proof::Leaf;
use crate::toolchain::Toolchain;

/// Past this, a task's cache starts afresh.
const MAX_STEPS: usize = 50_000;
/// The text of no step.
const CONTEXT: &str = "context";

/// An obligation, and why it failed if it did.
pub(super) type Finding = (Obligation, Option<Reason>);

/// Each step's findings, with lines counted from the step's own. The default keeps nothing.
#[derive(Default)]
pub struct StepCache(Option<Mutex<HashMap<Digest, Vec<Finding>>>>);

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

    pub(super) fn recall(&self, leaf: &Leaf) -> Vec<Finding> {
        let stored =
            self.0.as_ref().and_then(|steps| steps.lock().unwrap().get(&leaf.scope).cloned()).unwrap_or_default();
        stored.iter().map(|finding| moved(finding, finding.0.line + leaf.span.start().0)).collect()
    }

    /// `leaves` are in source order, and `findings` are all that tlapm found for them.
    pub(super) fn learn(&self, leaves: &[Leaf], findings: &[Finding]) {
        let Some(steps) = &self.0 else { return };
        let mut owned: Vec<Vec<Finding>> = vec![Vec::new(); leaves.len()];
        for finding @ (obligation, _) in findings {
            let place = (obligation.line, obligation.column);
            let index = leaves.partition_point(|leaf| *leaf.span.end() <= place);
            match leaves.get(index).filter(|leaf| leaf.span.contains(&place)) {
                Some(leaf) => owned[index].push(moved(finding, obligation.line - leaf.span.start().0)),
                // It could belong to any step.
                None if obligation.status != Status::Proved => return,
                None => {}
            }
        }
        let mut steps = steps.lock().unwrap();
        if steps.len() > MAX_STEPS {
            steps.clear();
        }
        let is_decided =
            |own: &[Finding]| !own.is_empty() && own.iter().all(|(one, _)| one.status != Status::Undecided);
        steps.extend(leaves.iter().map(|leaf| leaf.scope).zip(owned).filter(|(_, own)| is_decided(own)));
    }
}

fn moved((obligation, reason): &Finding, line: usize) -> Finding {
    let reason = reason.clone().map(|reason| Reason { line: Some(line), ..reason });
    (Obligation { line, path: Route::Cached, ..obligation.clone() }, reason)
}
