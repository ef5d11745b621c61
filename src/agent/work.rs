//! Does one job: by a launch or, for a backend with no model, in this process.

use std::time::Instant;

use anyhow::{Context, Result};

use super::backend::Kind;
use super::baseline;
use super::job::{Job, Spent, Work};
use super::ready::Agent;
use crate::check::{Code, MAX_SUBMISSION_BYTES, Reason};
use crate::ending::Cause;
use crate::gateway::{Tally, Usage};
use crate::suite::reference::human_proof;
use crate::support::files::read_prefix;

impl Agent {
    pub(crate) fn work(&self, job: &Job) -> Result<Work> {
        if self.options.backend.is_launched() {
            return self.launch(job);
        }
        let started = Instant::now();
        let kind = self.options.backend.description().kind;
        let submission = match kind {
            Kind::Search => Ok(baseline::search(&self.checker, job.task, job.cancellation)?.into_bytes()),
            _ => self.reference(job)?.ok_or_else(|| {
                let absent = if self.options.solutions.is_some() {
                    format!("--solutions has no {}", job.task.id)
                } else {
                    "the suite has no complete proof of it".into()
                };
                Reason::new(Code::NoReference, None, absent)
            }),
        };
        // A search takes a broken prover for one that finds nothing.
        if kind == Kind::Search {
            job.grader.confirm_the_machine()?;
        }
        Ok(Work {
            submission,
            ending: if job.cancellation.is_cancelled() { Cause::Interrupted } else { Cause::Finished }.into(),
            has_changed: true,
            spent: Spent { time_secs: started.elapsed().as_secs_f64(), usage: Usage::default() },
            exit: None,
            tally: Tally::default(),
            last_check: None,
            mishaps: Vec::new(),
            volume: None,
        })
    }

    fn reference(&self, job: &Job) -> Result<Option<Vec<u8>>> {
        let entry = job.suite.entry(&job.task.id).context("the task is not in its suite")?;
        if let Some(path) = self.options.solutions.as_ref().map(|folder| folder.join(&entry.id)) {
            return path
                .is_file()
                .then(|| job.suite.translated(entry, read_prefix(&path, MAX_SUBMISSION_BYTES)?))
                .transpose();
        }
        Ok(human_proof(job.suite, entry, job.task, &|name| self.checker.library(name))?.map(String::into_bytes))
    }
}
