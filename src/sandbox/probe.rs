//! Finds by trial which isolation the kernel allows.

use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::host::{kernel_is_at_least, own_program};
use super::launch::Sandbox;
use super::remedy::{ask_for, remedy};
use super::spec::{Isolation, Spec};

/// The hidden subcommand that does nothing, to see whether a sandbox starts.
pub(crate) const PROBE_COMMAND: &str = "__probe";

/// The strongest isolation that works here. Never [`Isolation::None`]: that is the user's to ask for.
pub(crate) fn best_isolation() -> Result<Isolation> {
    let Err(error) = probe(Isolation::Namespaces) else { return Ok(Isolation::Namespaces) };
    if probe(Isolation::SupervisedNetwork).is_ok() {
        if !kernel_is_at_least(5, 6) {
            bail!(
                "this machine allows no network namespace, and supervising the network instead needs Linux 5.6. {}",
                ask_for("user.max_net_namespaces=15000")
            );
        }
        return Ok(Isolation::SupervisedNetwork);
    }
    let failure = format!("{error:#}");
    Err(anyhow!("cannot create a sandbox: {failure}. {}", remedy(&failure, Path::new("/proc"), &own_program()?.path)))
}

fn probe(isolation: Isolation) -> Result<()> {
    let sandbox = Sandbox::new(isolation)?;
    let mut spec = Spec::default();
    spec.argv = sandbox.bring_own_program(&mut spec)?;
    spec.argv.push(PROBE_COMMAND.into());
    let probed = sandbox.capture(spec, drop)?;
    anyhow::ensure!(
        probed.exit.succeeded(),
        "its first command failed with status {}: {}",
        probed.exit.status,
        probed.output.trim()
    );
    Ok(())
}
