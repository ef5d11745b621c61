//! Our own agent, under the names that the original harness gave its LiteLLM backends.

use anyhow::Result;

use super::description::{Description, Kind};
use super::launcher::{ANSWER, Launcher};
use crate::agent::native::{AGENT_COMMAND, ORDERS_VARIABLE, Orders};
use crate::agent::provider::Route;

pub(crate) const AGENT: Description = Description {
    default_model: Some("claude-sonnet-4-6"),
    needs_cache_marks: true,
    takes_context_window: true,
    start,
    ..Description::USUAL
};

pub(crate) const ONE_SHOT: Description = Description { kind: Kind::OneShot, ..AGENT };

fn start(launcher: &mut Launcher, route: &Route) -> Result<()> {
    let orders = Orders {
        url: format!("{}/{}", launcher.api(), route.dialect.path()),
        token: launcher.token.to_owned(),
        dialect: route.dialect,
        model: route.model.clone(),
        effort: launcher.effort.map(str::to_owned),
        context_window: launcher.context_window,
        max_output: route.listing.max_output,
        answer_file: launcher.is_one_shot.then(|| launcher.sandbox.path(ANSWER)),
    };
    launcher.env([(ORDERS_VARIABLE, &serde_json::to_string(&orders)?)]);
    launcher.spec.argv = launcher.own_program.to_vec();
    launcher.args([AGENT_COMMAND]);
    Ok(())
}
