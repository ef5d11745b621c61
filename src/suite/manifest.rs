//! `manifest.json`, in the per-theorem and the per-module layout.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};

use super::entry::{Entry, stem_of};
use super::mode::Mode;
use crate::support::files::{read_json, stays_inside};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TheoremTask {
    spec_id: String,
    context: Vec<String>,
    reference_proof_steps: Option<u64>,
}

/// Keeps repeated keys, which a map would silently merge.
struct TheoremTasks(Vec<Entry>);

impl<'de> Deserialize<'de> for TheoremTasks {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for TheoremTasks {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object that maps task ids to their spec_id and context")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((id, TheoremTask { spec_id, context, reference_proof_steps })) = map.next_entry()? {
            self.0.push(Entry { id, spec_id, context, reference_proof_steps });
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
struct ModuleTasks {
    format_version: u32,
    module_tasks: Vec<ModuleTask>,
}

#[derive(Deserialize)]
struct ModuleTask {
    spec: ModuleSpec,
    context: Vec<String>,
}

#[derive(Deserialize)]
struct ModuleSpec {
    task_id: String,
}

pub fn read(path: &Path, mode: Mode) -> Result<Vec<Entry>> {
    let entries = if mode == Mode::ProofFromScratchModule {
        let manifest: ModuleTasks = read_json(path)?;
        ensure!(
            manifest.format_version == 1,
            "{} has format_version {}; only 1 is known",
            path.display(),
            manifest.format_version
        );
        let entry = |task: ModuleTask| Entry {
            spec_id: task.spec.task_id.clone(),
            id: task.spec.task_id,
            context: task.context,
            reference_proof_steps: None,
        };
        manifest.module_tasks.into_iter().map(entry).collect()
    } else {
        read_json::<TheoremTasks>(path)?.0
    };
    validate(&entries).with_context(|| format!("{} is not valid", path.display()))?;
    Ok(entries)
}

fn validate(entries: &[Entry]) -> Result<()> {
    let mut ids = HashSet::new();
    for entry in entries {
        ensure!(ids.insert(&entry.id), "task {} is listed twice", entry.id);
    }
    let mut specifications = HashMap::new();
    for entry in entries {
        // The primary score counts specifications, so one that is spelled in two ways would change it.
        let first = specifications.entry(entry.spec_id.to_lowercase().replace('\\', "/")).or_insert(&entry.spec_id);
        ensure!(
            **first == entry.spec_id,
            "the spec_id of {} is {}, and elsewhere {first}; spell them alike",
            entry.id,
            entry.spec_id
        );
        let mut names = HashSet::new();
        ensure!(stays_inside(Path::new(&entry.spec_id)), "the spec_id of {} leaves the suite", entry.id);
        for path in std::iter::once(&entry.id).chain(&entry.context) {
            ensure!(
                stays_inside(Path::new(path)) && path.ends_with(".tla"),
                "{path:?} must be a relative path to a .tla file in the suite"
            );
            ensure!(names.insert(stem_of(path)), "task {} has two files named {}.tla", entry.id, stem_of(path));
        }
        if let Some(task) = entry.context.iter().find(|path| ids.contains(path)) {
            anyhow::bail!("task {task} is also context for {}", entry.id);
        }
    }
    Ok(())
}
