//! A backend with all that it needs: its gateway, its checker, its skills and its program.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::credentials::Credentials;
use super::install::{Installed, Release};
use super::options::Options;
use super::prompt;
use super::provider::Route;
use super::workspace::Skills;
use crate::check::Checker;
use crate::gateway::Gateway;
use crate::suite::Task;

pub(crate) struct Agent {
    pub options: Options,
    pub gateway: Gateway,
    pub checker: Arc<Checker>,
    pub skills: Skills,
    /// Folders that must stay hidden even if a mount would show them.
    pub private: Vec<PathBuf>,
    pub(super) route: Option<Route>,
    pub(super) program: Option<Installed>,
}

impl Agent {
    pub(crate) fn new(
        options: Options,
        credentials: Credentials,
        checker: Arc<Checker>,
        mut private: Vec<PathBuf>,
    ) -> Result<Self> {
        private.extend(checker.toolchain.human_proofs());
        let Credentials { route, settings, program } = credentials;
        if let Some(Route { model, listing, .. }) = route.as_ref().filter(|route| route.listing.is_retired()) {
            tracing::warn!("{model} is listed as retired since {}", listing.retires.unwrap_or_default());
        }
        let skills = Skills::load(&options)?;
        Ok(Self { gateway: Gateway::new(settings)?, options, checker, skills, private, route, program })
    }

    /// Starts the backend's CLI once in a sandbox, to see that it runs there and to learn its version.
    pub(crate) fn release(&self) -> Result<Option<Release>> {
        self.program.as_ref().map(|program| program.release(&self.checker)).transpose()
    }

    pub(crate) fn prompt(&self, task: &Task, continues: bool) -> String {
        let default = prompt::prompt(task, self.options.backend, self.skills.folder(), continues);
        match &self.options.experiment.prompt {
            Some(template) => template.fill(task, &default, continues),
            None => default,
        }
    }
}
