//! Grades every submission of a run again, trusting none of its verdicts.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::members::{MODULES, module_file};
use super::outcome::Outcome;
use super::pack::{PackOptions, pack};
use super::verify::{Verified, verify};
use crate::check::{self, Checker, Code, MAX_SUBMISSION_BYTES, Report, StepCache, Verdict};
use crate::run::folder::{RunFolder, SUBMISSIONS, task_folder};
use crate::run::settings::Settings;
use crate::run::{Graded, Record};
use crate::suite::{Task, stem_of};
use crate::support::digest::Digest;
use crate::support::files::{parent, read_prefix, read_text};
use crate::support::parallel;
use crate::tla::SourceFile;
use crate::tla::lexical::Header;
use crate::tla::template::Template;

/// No module or submission that the runner accepts comes near this.
const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// A submission whose verdict or reasons are not what the run says.
pub(crate) struct Difference {
    pub task: String,
    pub claimed: Verdict,
    pub claimed_reasons: Vec<Code>,
    pub found: Report,
}

pub(crate) struct Reproduction {
    /// Absent for a run of the original harness, which has no outcome.
    pub outcome: Option<Digest>,
    pub graded: usize,
    pub differences: Vec<Difference>,
    pub agrees: bool,
}

/// A verified bundle, with its modules and submissions on disk.
pub(crate) struct Unpacked {
    pub bundle: Verified,
    sources: TempDir,
}

impl Unpacked {
    /// A run's folder is packed first, so that it is held to all that a bundle is.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Self::of_file(path);
        }
        let packed = tempfile::NamedTempFile::new()?;
        pack(&RunFolder::new(path), packed.path(), &PackOptions::default())?;
        Self::of_file(packed.path())
    }

    fn of_file(path: &Path) -> Result<Self> {
        let sources = tempfile::tempdir()?;
        let bundle = verify(path, |name, content| {
            if [MODULES, SUBMISSIONS].map(Path::new).contains(&parent(Path::new(name))) {
                let target = sources.path().join(name);
                std::fs::create_dir_all(parent(&target))?;
                ensure!(
                    std::io::copy(&mut content.take(MAX_SOURCE_BYTES), &mut File::create(target)?)? < MAX_SOURCE_BYTES,
                    "{name:?} is larger than the limit of 64 MiB"
                );
            }
            Ok(())
        })?;
        ensure!(
            bundle.has_proofs,
            "{} was packed with --no-proofs or --no-tasks, so it can be verified but not reproduced; ask its author for the whole bundle",
            path.display()
        );
        Ok(Self { bundle, sources })
    }

    fn task(&self, id: &str) -> Result<Task> {
        let read = |(module, digest): (&String, &Digest)| {
            Ok(SourceFile { module: module.clone(), text: read_text(&self.sources.path().join(module_file(*digest)))? })
        };
        let mut files = self.bundle.tasks[id].iter().map(read).collect::<Result<Vec<_>>>()?;
        // A variant's module is not named after its id.
        let imported: Vec<String> =
            files.iter().filter_map(|file| Header::read(&file.text)).flat_map(|header| header.imports).collect();
        let is_own = |file: &SourceFile| match self.bundle.settings.variant {
            Some(_) => !imported.contains(&file.module) && Template::parse(&file.text, false).is_ok(),
            None => file.module == stem_of(id),
        };
        let own = files.iter().position(is_own).context("its own module is missing")?;
        Task::new(id, self.bundle.settings.mode, files.remove(own), files)
    }

    pub(crate) fn reproduce(
        &self,
        checker: &Checker,
        jobs: usize,
        on_graded: &(dyn Fn() + Sync),
    ) -> Result<Reproduction> {
        let (options, stored) =
            (check::Options::within(self.bundle.settings.check_limits()), RunFolder::new(self.sources.path()));
        let regrade = |record: &Record| -> Result<(Record, Vec<Difference>)> {
            let task =
                self.task(&record.benchmark).with_context(|| format!("task {:?} is broken", record.benchmark))?;
            let (mut record, mut differences) = (record.clone(), Vec::new());
            for graded in &mut record.attempts {
                let Some(digest) = graded.submission else { continue };
                let found = checker.check(&task, &stored.submission(digest)?, &options, &StepCache::default());
                let again = Graded {
                    verdict: found.verdict,
                    reasons: found.codes(),
                    theorems: found.theorems.clone(),
                    ..graded.clone()
                };
                let claimed = std::mem::replace(graded, again);
                if claimed != *graded {
                    differences.push(Difference {
                        task: task.id.clone(),
                        claimed: claimed.verdict,
                        claimed_reasons: claimed.reasons,
                        found,
                    });
                }
            }
            on_graded();
            Ok((record, differences))
        };
        let (records, differences): (Vec<_>, Vec<_>) =
            parallel::map(&self.bundle.records, jobs, regrade).into_iter().collect::<Result<_>>()?;
        let here = Settings {
            rules: check::RULES_VERSION,
            toolchain: checker.toolchain.identity.clone(),
            ..self.bundle.settings.clone()
        };
        let graded =
            records.iter().flat_map(|record| &record.attempts).filter(|graded| graded.submission.is_some()).count();
        let outcome = Outcome::of(&here, &records).id();
        let mut differences: Vec<_> = differences.into_iter().flatten().collect();
        let is_same_judge = self.bundle.outcome.has_the_judge(checker);
        // Another judge may give other reasons for the same verdict.
        if !is_same_judge {
            differences.retain(|one| one.claimed != one.found.verdict || !one.found.theorems.is_empty());
        }
        let agrees = differences.is_empty() && (!is_same_judge || outcome == self.bundle.ids.outcome);
        Ok(Reproduction { outcome: Some(outcome), graded, differences, agrees })
    }
}

/// For a results folder of the original harness. It has no reason codes, so only verdicts are compared.
pub(crate) fn regrade_folder(
    folder: &RunFolder,
    records: &[Record],
    checker: &Checker,
    jobs: usize,
    on_graded: &(dyn Fn() + Sync),
) -> Result<Reproduction> {
    let options = check::Options::default();
    let scored: Vec<&Record> = records.iter().filter(|record| record.is_scored()).collect();
    let regrade = |record: &&Record| -> Result<Option<Difference>> {
        let task = folder
            .input(&record.benchmark, record.mode)
            .with_context(|| format!("cannot load the input of {}", record.benchmark))?;
        let solution = folder.root.join(task_folder(&task.id)).join("agent/solution.tla");
        let submission = if solution.is_file() { read_prefix(&solution, MAX_SUBMISSION_BYTES)? } else { Vec::new() };
        let found = checker.check(&task, &submission, &options, &StepCache::default());
        on_graded();
        Ok((found.verdict != record.check_verdict).then(|| Difference {
            task: task.id,
            claimed: record.check_verdict,
            claimed_reasons: Vec::new(),
            found,
        }))
    };
    let differences: Vec<_> =
        parallel::map(&scored, jobs, regrade).into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
    Ok(Reproduction { outcome: None, graded: scored.len(), agrees: differences.is_empty(), differences })
}
