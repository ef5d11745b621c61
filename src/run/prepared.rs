//! From a request to a runner: all that a run needs is found before any task starts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::entry::Flags;
use super::folder::RunFolder;
use super::opening::Opened;
use super::planned::PlannedTask;
use super::request::Request;
use super::runner::{Conduct, Event, Runner};
use super::settings::{FORMAT_VERSION, Settings};
use super::setup::Setup;
use super::signals::Signals;
use crate::agent::{Agent, Credentials, solutions};
use crate::check::{self, Checker, RULES_VERSION};
use crate::gateway::Fingerprints;
use crate::suite::{Entry, Suite, Variant};
use crate::support::files::{cache_dir, parent};

pub(crate) struct Prepared<'a> {
    request: &'a Request,
    suite: Suite,
    agent: Agent,
    pub settings: Settings,
}

impl<'a> Prepared<'a> {
    /// The cheap and likely mistakes come first. `make_checker` may download, so it comes last.
    pub(crate) fn new(
        request: &'a Request,
        folder: &Path,
        make_checker: impl FnOnce() -> Result<Checker>,
    ) -> Result<Self> {
        let options = request.validated_agent()?;
        let mut suite = request.open_suite()?;
        let entries: Vec<Entry> = request.select(&suite)?.into_iter().cloned().collect();
        let entries: Vec<&Entry> = entries.iter().collect();
        if let Some(given) = &options.solutions {
            solutions::refuse_misnamed(given, &suite, &entries)?;
        }
        let credentials = Credentials::find(&options)?;
        let checker = Arc::new(make_checker()?);
        suite.variant = request.variant.map(|seed| variant(seed, checker.clone()));
        let inputs = suite.inspect(&entries, &|name| Checker::is_library(&checker.toolchain, name))?;
        let tasks = entries.iter().zip(inputs).map(|(entry, input)| PlannedTask::of(entry, input)).collect();
        let agent = Agent::new(options, credentials, checker, private_folders(request, &suite, folder)?)?;
        Ok(Self { settings: settings(request, &agent, tasks)?, request, suite, agent })
    }

    /// Takes the run's folder. `flags` are those that a resumed run is to start from.
    pub(crate) fn open(&self, root: &Path, mut flags: Flags, warn: &dyn Fn(&str)) -> Result<Opened> {
        let secrets = &self.agent.gateway.settings().secrets;
        flags.values_mut().flatten().for_each(|value| *value = secrets.scrub_text(value));
        let opened = Opened::new(RunFolder::new(root), self.settings.clone(), flags, self.request.resume, warn)?;
        self.remember_secrets(root)?;
        Ok(opened)
    }

    /// So that a bundle can be searched for them. A login is renewed meanwhile, so this is due at the run's end too.
    pub(crate) fn remember_secrets(&self, root: &Path) -> Result<()> {
        Fingerprints::keep(&self.agent.gateway.settings().secrets, root)
    }

    pub(crate) fn runner<'r>(
        &'r self,
        opened: Opened,
        signals: &'r Signals,
        notify: &'r (dyn Fn(Event) + Sync),
    ) -> Result<Runner<'r>> {
        let name = opened.folder.root.file_name().unwrap_or_default();
        let conduct = Conduct {
            jobs: self.request.jobs,
            limits: self.request.room.limits()?,
            infra_retries: self.request.infra_retries,
            pacing: self.request.pacing.clone(),
            session_dir: self.request.sessions().map(|sessions| sessions.join(name)),
        };
        Runner::new(opened, &self.suite, &self.agent, conduct, signals.begin(), notify)
    }
}

fn variant(seed: u64, checker: Arc<Checker>) -> Variant {
    Variant { seed, libraries: Arc::new(move |name: &str| checker.library(name)) }
}

/// Those that may hold answers. Beside a default folder are the earlier runs.
fn private_folders(request: &Request, suite: &Suite, folder: &Path) -> Result<Vec<PathBuf>> {
    let results = if request.output_dir.is_some() { folder } else { parent(folder) };
    let mut private = suite.private_folders();
    private.extend([results.to_owned(), cache_dir()?]);
    private.extend(request.sessions());
    private.extend(request.agent.replay.clone());
    Ok(private)
}

fn settings(request: &Request, agent: &Agent, tasks: Vec<PlannedTask>) -> Result<Settings> {
    let (options, gateway) = (&agent.options, agent.gateway.settings());
    let allowed_hosts: BTreeSet<String> = gateway.allowed_hosts.iter().map(ToString::to_string).collect();
    let (limits, usual) = (request.check_limits, check::Limits::default());
    let resumed = request.resumed_whole();
    Ok(Settings {
        format: FORMAT_VERSION,
        rules: RULES_VERSION,
        version: env!("CARGO_PKG_VERSION").into(),
        started: jiff::Timestamp::now(),
        mode: request.mode,
        backend: options.backend,
        model: options.model().map(str::to_owned),
        reasoning_effort: options.effort().map(str::to_owned),
        max_output_tokens: options.max_output_tokens,
        sampling: options.experiment.sampling.clone(),
        prompt: options.experiment.prompt.clone(),
        budget: request.budget,
        agent: if request.skip_preflight { None } else { agent.release()? },
        skills: agent.skills.names(),
        allowed_hosts: allowed_hosts.into_iter().collect(),
        setup: Some(Setup::of(agent, &request.room.limits()?, request.room.memory.is_some())?),
        price: gateway.price.clone(),
        replayed: options.replay.is_some(),
        toolchain: agent.checker.toolchain.identity.clone(),
        isolation: agent.checker.isolation,
        timeout_secs: request.timeout_secs,
        check_timeout_secs: limits.seconds,
        check_cpus: Some(limits.cpus).filter(|cpus| *cpus != usual.cpus),
        check_memory_bytes: Some(limits.memory_bytes).filter(|bytes| *bytes != usual.memory_bytes),
        variant: request.variant,
        attempts: request.attempts,
        max_continuations: request.max_continuations,
        from_task_list: resumed.map_or(request.selection.task_list.is_some(), |run| run.from_task_list),
        sample: resumed.map_or(request.selection.sample(), |run| run.sample),
        shard: request.shard,
        tasks,
    })
}
