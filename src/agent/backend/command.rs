//! The user's own program.

use anyhow::Result;

use super::description::{Description, Kind};
use super::launcher::Launcher;
use crate::agent::provider::Route;

pub(crate) const AGENT: Description = Description { kind: Kind::Command, start, ..Description::USUAL };

fn start(launcher: &mut Launcher, route: &Route) -> Result<()> {
    let Launcher { gateway, token, .. } = *launcher;
    launcher.env([("TLAPS_MODEL", &route.model), ("OPENAI_BASE_URL", &launcher.api()), ("OPENAI_API_KEY", token)]);
    launcher.env([("ANTHROPIC_BASE_URL", gateway), ("ANTHROPIC_API_KEY", token)]);
    Ok(())
}
