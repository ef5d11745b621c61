//! `doctor`: tries each thing that a run needs.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

use super::common::{ToolArgs, print};
use super::exit::FAILED;
use crate::agent::{self, Backend, Credentials};
use crate::check::{Checker, TRUTHS, Verdict};
use crate::sandbox::{Isolation, host};
use crate::support::files::cache_dir;
use crate::support::parallel;
use crate::toolchain;

#[derive(clap::Args)]
pub(super) struct DoctorArgs {
    #[command(flatten)]
    tools: ToolArgs,
}

/// Prints how `name` went. Only what no run can do without counts as a failure.
fn finding<T>(name: &str, essential: bool, result: Result<T>, describe: impl Fn(&T) -> String) -> Result<Option<T>> {
    match &result {
        Ok(found) => print(format!("ok       {name}: {}", describe(found)))?,
        Err(error) => print(format!("{} {name}: {error:#}", if essential { "FAILED  " } else { "missing " }))?,
    };
    Ok(result.ok())
}

pub(super) fn doctor(DoctorArgs { tools }: DoctorArgs) -> Result<u8> {
    print(format!("ok       machine: {} cores, {} of memory", parallel::cores(), ByteSize(host::usable_memory())))?;
    finding("cache", true, cache_dir(), |folder| folder.display().to_string())?;
    let isolation = finding("sandbox", true, tools.isolation(), |isolation| match isolation {
        Isolation::Namespaces => "user, mount, PID, network, IPC, UTS and cgroup namespaces, with seccomp".into(),
        Isolation::SupervisedNetwork => {
            "no network namespace is allowed here, so seccomp supervises the network".into()
        }
        Isolation::None => "none, as asked".into(),
    })?;
    let found = toolchain::find(&tools.choice()).and_then(|found| {
        let found =
            found.context("there is none; `tlaps-bench toolchain fetch` downloads one, as the first run would")?;
        found.parts()?;
        Ok(found)
    });
    let toolchain = finding("toolchain", true, found, |toolchain| {
        let place = toolchain.parts.as_ref().map(|parts| parts.tlapm.clone()).unwrap_or_default();
        format!("{} at {}", toolchain.identity.digest, place.display())
    })?;
    let checker = match toolchain.zip(isolation) {
        Some((toolchain, isolation)) => {
            finding("tlapm and SANY", true, Checker::new(toolchain, isolation), |_| "reject every false canary".into())?
        }
        None => None,
    };
    let is_ready = match &checker {
        Some(checker) => try_provers(checker)?,
        None => false,
    };
    for backend in Backend::ALL.into_iter().filter(|backend| backend.default_model().is_some()) {
        let options = agent::Options { backend, allow_unpriced_model: true, ..Default::default() };
        finding(&format!("backend {backend}"), false, Credentials::check(&options), |()| {
            "has its program and credentials".into()
        })?;
    }
    Ok(if is_ready { 0 } else { FAILED })
}

/// Whether each prover that the toolchain has proves something.
fn try_provers(checker: &Checker) -> Result<bool> {
    let mut all_work = true;
    for (prover, statement, proof) in &TRUTHS {
        let is_installed = checker.toolchain.has_prover(*prover);
        let proved = checker.try_theorem(statement, proof, false).and_then(|report| {
            ensure!(is_installed, "not in this toolchain; a proof that asks for it gets ERROR");
            ensure!(report.verdict == Verdict::Pass, "cannot prove {statement}:\n{}", report.render());
            Ok(())
        });
        let works = finding(&prover.to_string(), is_installed, proved, |()| format!("proves {statement}"))?.is_some();
        all_work &= works || !is_installed;
    }
    Ok(all_work)
}
