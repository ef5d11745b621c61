//! A task as a run's settings name it.

use serde::{Deserialize, Serialize};

use crate::suite::Entry;
use crate::support::digest::Digest;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlannedTask {
    pub id: String,
    pub spec_id: String,
    pub input: Digest,
    pub reference_proof_steps: Option<u64>,
}

impl PlannedTask {
    pub(super) fn of(entry: &Entry, input: Digest) -> Self {
        Self {
            id: entry.id.clone(),
            spec_id: entry.spec_id.clone(),
            input,
            reference_proof_steps: entry.reference_proof_steps,
        }
    }
}
