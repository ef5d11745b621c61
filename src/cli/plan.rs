//! `run --dry-run`. It needs no key and no toolchain, and says which of them a real run would miss.

use std::path::PathBuf;

use anyhow::Result;

use super::common::{ToolArgs, print};
use crate::agent::{self, Credentials};
use crate::report::document::Document;
use crate::report::estimate::Plan;
use crate::report::forecast::{self, Basis};
use crate::run::Request;
use crate::run::settings::{PlannedTask, limit};
use crate::run::spend::Spend;
use crate::support::files::parent;
use crate::support::json_name;
use crate::toolchain::{self, Choice};

pub(super) fn show(request: &Request, tools: &ToolArgs, estimate_from: &[PathBuf]) -> Result<u8> {
    let Request { mode, suite, jobs, attempts, .. } = request;
    let agent = request.validated_agent()?;
    let tasks = request.preview()?;
    let mut out = Document::new(false);
    out.fact("Tasks", format!("{} of {mode} from {suite}, {jobs} at a time, {attempts} attempts each", tasks.len()));
    let name = format!("{} {}", agent.backend, agent.model().unwrap_or_default());
    out.fact("Agent", or_problem(Credentials::check(&agent).map(|()| name)));
    if let Some(prompt) = &agent.experiment.prompt {
        out.fact("Prompt", format!("{}, {}", prompt.name, prompt.digest()));
    }
    if agent.model().is_some() {
        let basis = match estimate_from {
            [] => Basis::nearest(parent(&request.folder()), &agent, *mode),
            paths => Basis::given(paths)?,
        };
        forecast::write(&to_estimate(request, &agent, &tasks), &basis, agent.max_cost, &mut out);
    }
    write_toolchain(&tools.choice(), &mut out);
    out.fact("Isolation", or_problem(tools.isolation().map(|isolation| json_name(&isolation))));
    out.fact("Results", request.folder().to_string_lossy());
    print(out.finish() + "\n" + &tasks.into_iter().map(|task| task.id + "\n").collect::<String>())
}

fn to_estimate(request: &Request, agent: &agent::Options, tasks: &[PlannedTask]) -> Plan {
    Plan {
        steps: tasks.iter().map(|task| task.reference_proof_steps).collect(),
        attempts: request.attempts,
        jobs: request.jobs,
        price: Credentials::price_for(agent),
        budget: Spend { time_secs: limit(request.timeout_secs).map(|time| time.as_secs_f64()), ..request.budget },
    }
}

fn write_toolchain(choice: &Choice, out: &mut Document) {
    let identity = match toolchain::find(choice) {
        Ok(Some(toolchain)) => toolchain.identity,
        other => return out.fact("Toolchain", or_problem(other.map(|_| "would be fetched".into()))),
    };
    out.fact("Toolchain", format!("{} ({})", identity.digest, identity.prover_names()));
    let missing: Vec<String> = identity.missing_provers().map(|prover| prover.to_string()).collect();
    if !missing.is_empty() {
        out.fact("Missing provers", format!("{}; a proof that needs one will not pass", missing.join(", ")));
    }
}

fn or_problem(result: Result<String>) -> String {
    result.unwrap_or_else(|error| format!("PROBLEM: {error:#}"))
}
