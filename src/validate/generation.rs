//! Specifications → a suite, with only the tasks that pass the gates.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::gate::{Worth, gate};
use super::givens::restated;
use super::verdicts::Verdicts;
use crate::refuse;
use crate::suite::generate::{Dropped, Harvest, Options, Output, Source, Specification, Tasks};
use crate::suite::{Mode, Suite};
use crate::support::files::parent;
use crate::support::{excerpt, parallel};

/// Which specifications to read.
pub struct Sources<'a> {
    pub folder: &'a Path,
    /// If there are none, all in the folder.
    pub files: &'a [PathBuf],
    /// Comma-separated parts of paths.
    pub filter: Option<&'a str>,
    pub include: &'a [PathBuf],
}

pub struct Gates<'a> {
    /// Called only once there is a task to check, as it may have to fetch a toolchain.
    pub open: &'a dyn Fn() -> Result<Verdicts>,
    /// Hears how many tasks a round has, each time that one is done.
    pub tell: &'a (dyn Fn(usize) + Sync),
}

pub struct Generation<'a> {
    pub mode: Mode,
    pub sources: Sources<'a>,
    pub output: &'a Path,
    pub allow_no_proof: bool,
    /// The ids to pose, proved or not, in place of the mode's own choice.
    pub only: Option<BTreeSet<String>>,
    pub gates: Option<Gates<'a>>,
    pub jobs: usize,
}

/// Tasks that are not written yet.
pub struct Generated {
    mode: Mode,
    output: Output,
    tasks: Tasks,
    specifications: Vec<Specification>,
}

impl Sources<'_> {
    fn find(&self) -> Result<Vec<Source>> {
        if let Some(missing) = self.include.iter().find(|folder| !folder.is_dir()) {
            refuse!("-I {} is not a folder", missing.display());
        }
        let mut sources = match self.files {
            [] => Source::all_under(self.folder)?,
            files => files.iter().map(|file| Source::named(file, self.folder)).collect::<Result<_>>()?,
        };
        if sources.is_empty() {
            refuse!("{} has no .tla file; give --source-dir the folder of your specifications", self.folder.display());
        }
        if let Some(filter) = self.filter {
            let (parts, all) = (filter.split(',').map(str::trim).filter(|part| !part.is_empty()), sources.len());
            let example = sources.iter().map(|source| source.id.clone()).min().unwrap_or_default();
            sources.retain(|source| parts.clone().any(|part| source.id.contains(part)));
            if sources.is_empty() {
                refuse!(
                    "--filter {filter:?} matches none of the {all} specifications; it looks at paths such as {example}"
                );
            }
        }
        sources.sort();
        sources.dedup_by(|a, b| a.path.canonicalize().ok() == b.path.canonicalize().ok() && a.id == b.id);
        if let Some([a, b]) = sources.array_windows().find(|[a, b]| a.id == b.id) {
            refuse!(
                "{} and {} would both be {}; put them under one --source-dir",
                a.path.display(),
                b.path.display(),
                a.id
            );
        }
        sources.iter_mut().for_each(|source| source.include = self.include.to_vec());
        Ok(Source::originals_first(sources))
    }

    fn are_all(&self) -> bool {
        self.filter.is_none() && self.files.is_empty()
    }

    /// Only a warning, as another toolchain may have more libraries than we know of.
    fn warn_of_missing_modules(&self, specifications: &[Specification], tasks: &Tasks) {
        let posed: HashSet<&String> = tasks.posed.iter().map(|posed| &posed.entry.spec_id).collect();
        let incomplete = specifications.iter().filter(|one| !one.missing.is_empty() && posed.contains(&one.id));
        let everywhere = std::cell::LazyCell::new(|| Source::all_under(self.folder).unwrap_or_default());
        for specification in incomplete {
            for module in &specification.missing {
                let found = everywhere.iter().find(|other| other.path.ends_with(format!("{module}.tla")));
                let folder = found.map_or("DIR".into(), |other| parent(&other.path).to_string_lossy());
                tracing::warn!(
                    "{} imports {module}, which is neither beside it nor a library; give -I {folder}",
                    specification.id
                );
            }
        }
    }
}

impl Generation<'_> {
    /// With `will_write`, a folder that cannot be written is refused before any time goes to the provers.
    pub fn run(&self, will_write: bool) -> Result<Generated> {
        let sources = self.sources.find()?;
        let mut output = Output::open(self.output, self.mode, self.sources.folder)?;
        if will_write {
            output.claim()?;
        }
        let chosen_before = self.theorems_beside(&output)?;
        let listed_before =
            chosen_before.as_ref().map(|suite| suite.entries.iter().map(|entry| entry.id.clone()).collect());
        let options = Options {
            mode: self.mode.min(Mode::ProofFromScratch),
            allow_no_proof: self.allow_no_proof,
            only: self.only.clone().or(listed_before),
        };
        let Harvest { mut tasks, specifications } = Tasks::read(&sources, &options, self.jobs)?;
        chosen_before.iter().for_each(|theorems| tasks.keep_those_of(theorems));
        self.only.iter().try_for_each(|listed| refuse_unknown(listed, &tasks))?;
        self.sources.warn_of_missing_modules(&specifications, &tasks);
        if !self.sources.are_all() {
            output.keep_others(&sources)?;
        }
        let verdicts =
            self.gates.as_ref().filter(|_| !tasks.posed.is_empty()).map(|gates| (gates.open)()).transpose()?;
        if chosen_before.is_none() {
            tasks.drop_repeats(&output.kept.posed);
            self.gate(&mut tasks, verdicts.as_ref())?;
        }
        if self.mode == Mode::ProofFromScratchModule {
            if let Some(verdicts) = &verdicts {
                // A module task may import more libraries, and one theorem that they state must not cost the others.
                let modules = tasks.as_modules(&specifications, &options).posed;
                let given = parallel::map(&modules, self.jobs, |module| restated(&verdicts.checker, &module.task));
                let given: Vec<_> = given.into_iter().flatten().collect();
                tasks.drop_where(|posed| given.iter().find(|one| one.id == posed.entry.id).map(ToString::to_string));
            }
            tasks = tasks.as_modules(&specifications, &options);
            self.gate(&mut tasks, verdicts.as_ref())?;
        }
        Ok(Generated { mode: self.mode, output, tasks, specifications })
    }

    /// The from-scratch tasks that choose the theorems of module tasks.
    fn theorems_beside(&self, output: &Output) -> Result<Option<Suite>> {
        let manifest = output.theorem_manifest().filter(|_| self.only.is_none());
        manifest.map(|path| Suite::open(parent(parent(&path)), Mode::ProofFromScratch)).transpose()
    }

    fn gate(&self, tasks: &mut Tasks, verdicts: Option<&Verdicts>) -> Result<()> {
        let Some((Gates { tell, .. }, verdicts)) = self.gates.as_ref().zip(verdicts) else { return Ok(()) };
        let objections = parallel::map(&tasks.posed, self.jobs, |posed| {
            let worth = gate(&posed.task, verdicts).worth;
            tell(tasks.posed.len());
            match worth {
                Worth::Open => Ok(None),
                Worth::FreePass(why) | Worth::Invalid(why) => Ok(Some(why)),
                Worth::Unknown(why) => {
                    bail!(
                        "cannot check {}, so nothing was written: {why}. `tlaps-bench doctor` may show why",
                        posed.entry.id
                    )
                }
            }
        });
        let mut objections = objections.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
        tasks.drop_where(|_| objections.next().flatten());
        Ok(())
    }
}

fn refuse_unknown(listed: &BTreeSet<String>, tasks: &Tasks) -> Result<()> {
    let posed = tasks.posed.iter().map(|posed| &posed.entry.id);
    let found: BTreeSet<&String> = posed.chain(tasks.dropped.iter().map(|dropped| &dropped.id)).collect();
    let unknown: Vec<&str> = listed.iter().filter(|id| !found.contains(id)).map(String::as_str).collect();
    if !unknown.is_empty() {
        refuse!("no theorem gives {}; correct --task-list, or --mode", excerpt(&unknown.join(", "), 2000));
    }
    Ok(())
}

impl Generated {
    pub fn made(&self) -> usize {
        self.tasks.posed.len()
    }

    /// With those of other specifications that stay.
    pub fn total(&self) -> usize {
        self.made() + self.output.kept.posed.len()
    }

    pub fn dropped(&self) -> &[Dropped] {
        &self.tasks.dropped
    }

    /// What `--suite` takes to find these tasks. `None` if their folder is not named after their mode.
    pub fn suite(&self) -> Option<&Path> {
        self.output.suite()
    }

    /// How what is there differs from these tasks, a line for each file.
    pub fn differences(&self) -> Result<Vec<String>> {
        self.output.differences(&self.tasks, &self.specifications)
    }

    pub fn write(self) -> Result<()> {
        let needed = if self.mode == Mode::ProofCompletion { "a theorem" } else { "a THEOREM" };
        ensure!(
            self.total() > 0,
            "no theorem became a task, so nothing was written; a task needs {needed} with a proof, or --allow-no-proof"
        );
        self.output.write(&self.tasks, &self.specifications)
    }
}
