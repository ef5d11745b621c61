//! Tasks by their ids, before any file is read.

/// A task as a suite lists it. Paths are relative to the mode's folder.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: String,
    pub spec_id: String,
    pub context: Vec<String>,
    pub reference_proof_steps: Option<u64>,
}

/// The group that a task id belongs to in tables: its first folder.
pub fn module_of(id: &str) -> &str {
    id.split_once('/').map_or("", |(folder, _)| folder)
}

/// A task's file name, without `.tla`.
pub fn stem_of(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id).trim_end_matches(".tla")
}
