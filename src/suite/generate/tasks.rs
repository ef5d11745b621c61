//! The tasks that specifications give, and the theorems that give none.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::layers::{Layered, Layers};
use super::sources::{Source, Specification};
use super::targets::{self, Options, Target};
use crate::suite::{Entry, Mode, Task, stem_of};
use crate::support::parallel;
use crate::tla::proof::{has_proof, proof_of, step_count};

pub struct Posed {
    pub entry: Entry,
    pub task: Task,
}

/// A theorem that did not become a task.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dropped {
    pub id: String,
    pub spec_id: String,
    pub reason: String,
}

#[derive(Default)]
pub struct Tasks {
    pub posed: Vec<Posed>,
    pub dropped: Vec<Dropped>,
}

/// What the sources give.
pub struct Harvest {
    pub tasks: Tasks,
    pub specifications: Vec<Specification>,
}

impl Tasks {
    pub fn read(sources: &[Source], options: &Options, jobs: usize) -> Result<Harvest> {
        let read = parallel::map(sources, jobs, |source| match source.read() {
            Ok(specification) => Some(Ok((Self::of(&specification, options), specification))),
            Err(error) if source.has_a_theorem().is_ok_and(|has_one| !has_one) => {
                tracing::warn!("{} has no theorem, and is passed over: {error:#}", source.id);
                None
            }
            Err(error) => Some(Err(error)),
        });
        let (tasks, specifications): (Vec<_>, Vec<_>) = read.into_iter().flatten().collect::<Result<_>>()?;
        Ok(Harvest { tasks: Self::from_iter(tasks), specifications })
    }

    fn of(specification: &Specification, options: &Options) -> Self {
        let mut tasks = Self::default();
        let layers = Layers::new(specification, options.mode);
        for mut target in targets::choose(specification, options) {
            let free_pass = options.only.is_none().then(|| layers.restatement(target.index)).flatten();
            target.objection =
                target.objection.or(free_pass.map(|name| format!("its proof cites {name}, which already states it")));
            match pose(specification, &layers, &target, options.mode) {
                Ok(posed) => tasks.posed.push(posed),
                Err(why) => tasks.dropped.push(Dropped {
                    id: target.id,
                    spec_id: specification.id.clone(),
                    reason: format!("{why:#}"),
                }),
            }
        }
        tasks
    }

    /// Drops each task that `objection` gives a reason against. Tasks are offered in order.
    pub fn drop_where(&mut self, mut objection: impl FnMut(&Posed) -> Option<String>) {
        self.posed.retain(|posed| {
            let Some(reason) = objection(posed) else { return true };
            self.dropped.push(Dropped { id: posed.entry.id.clone(), spec_id: posed.entry.spec_id.clone(), reason });
            false
        });
    }

    /// Drops each task that is a copy of an earlier one, or that needs one of its file names. `kept` come first.
    pub fn drop_repeats(&mut self, kept: &[Posed]) {
        let (mut contents, mut paths) = (HashMap::new(), HashMap::new());
        let mut claim = |Posed { entry, task }: &Posed| {
            let content = task.input_hash();
            if let Some(first) = contents.get(&content) {
                return Some(format!("it is the same task as {first}"));
            }
            if let Some((path, owner)) = entry.paths().find_map(|path| paths.get_key_value(path)) {
                return Some(format!("{path} already comes from {owner}; rename the theorem or its module"));
            }
            contents.insert(content, entry.id.clone());
            paths.extend(entry.paths().map(|path| (path.clone(), entry.spec_id.clone())));
            None
        };
        kept.iter().for_each(|posed| drop(claim(posed)));
        self.drop_where(claim);
    }
}

impl FromIterator<Tasks> for Tasks {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let (posed, dropped): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.posed, part.dropped)).unzip();
        Self { posed: posed.into_iter().flatten().collect(), dropped: dropped.concat() }
    }
}

fn pose(specification: &Specification, layers: &Layers, target: &Target, mode: Mode) -> Result<Posed> {
    if let Some(objection) = &target.objection {
        anyhow::bail!("{objection}");
    }
    let Layered { file, given, imported } = layers.of(stem_of(&target.id), target.index)?;
    if let Some(namesake) = imported.iter().find(|other| other.module == file.module || other.module == given.module) {
        anyhow::bail!("it needs the name of the module {}; rename the theorem", namesake.module);
    }
    // What is left of an imported module depends on the theorem, so each task has its own copies.
    let own_folder = target.id.trim_end_matches(".tla");
    let context = std::iter::once(format!("{}/{}", specification.group(), given.name()))
        .chain(imported.iter().map(|file| format!("{own_folder}/{}", file.name())))
        .collect();
    let entry = Entry {
        id: target.id.clone(),
        spec_id: specification.id.clone(),
        context,
        reference_proof_steps: proof_of(target.theorem)
            .filter(|_| has_proof(target.theorem))
            .map(|proof| step_count(proof) as u64),
    };
    Ok(Posed { entry, task: Task::new(&target.id, mode, file, std::iter::once(given).chain(imported).collect())? })
}

impl Entry {
    /// The task file, then its context.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.id).chain(&self.context)
    }
}
