//! `run --dry-run`. It needs no key and no toolchain, and says which of them a real run would miss.

use anyhow::Result;

use super::RunArgs;
use crate::agent::{self, Credentials};
use crate::cli::common::print;
use crate::cli::list::selected;
use crate::report::estimate::Plan;
use crate::report::forecast::{self, Basis};
use crate::report::table::Document;
use crate::run::settings::{PlannedTask, limit};
use crate::run::spend::Spend;
use crate::support::files::parent;
use crate::support::json_name;
use crate::toolchain::{self, Prover};

fn or_problem(result: Result<String>) -> String {
    result.unwrap_or_else(|error| format!("PROBLEM: {error:#}"))
}

impl RunArgs {
    pub(super) fn show_plan(&self) -> Result<u8> {
        let agent = self.validated_agent()?;
        let tasks: Vec<PlannedTask> = match self.resumed_whole() {
            Some(run) => run.own_tasks().into_iter().cloned().collect(),
            None => selected(&self.tasks, self.shard)?,
        };
        let (mode, suite, mut out) = (self.tasks.mode, &self.tasks.suite.suite, Document::new(false));
        let (jobs, attempts) = (self.jobs, self.attempts);
        out.fact(
            "Tasks",
            format!("{} of {mode} from {suite}, {jobs} at a time, {attempts} attempts each", tasks.len()),
        );
        let name = format!("{} {}", agent.backend, agent.model().unwrap_or_default());
        out.fact("Agent", or_problem(Credentials::check(&agent).map(|()| name)));
        if let Some(prompt) = &agent.experiment.prompt {
            out.fact("Prompt", format!("{}, {}", prompt.name, prompt.digest()));
        }
        if agent.model().is_some() {
            self.write_forecast(&agent, &tasks, &mut out)?;
        }
        self.write_toolchain(&mut out);
        out.fact("Isolation", or_problem(self.tools.isolation().map(|isolation| json_name(&isolation))));
        out.fact("Results", self.folder().to_string_lossy());
        print(out.finish() + "\n" + &tasks.into_iter().map(|task| task.id + "\n").collect::<String>())
    }

    fn write_forecast(&self, agent: &agent::Options, tasks: &[PlannedTask], out: &mut Document) -> Result<()> {
        let plan = Plan {
            steps: tasks.iter().map(|task| task.reference_proof_steps).collect(),
            attempts: self.attempts,
            jobs: self.jobs,
            price: Credentials::price_for(agent),
            budget: Spend {
                time_secs: limit(self.limits.timeout).map(|time| time.as_secs_f64()),
                ..self.experiment.budget()
            },
        };
        let basis = match &self.estimate_from[..] {
            [] => Basis::nearest(parent(&self.folder()), agent, self.tasks.mode),
            paths => Basis::given(paths)?,
        };
        forecast::write(&plan, &basis, agent.max_cost, out);
        Ok(())
    }

    fn write_toolchain(&self, out: &mut Document) {
        match toolchain::find(&self.tools.choice) {
            Ok(Some(toolchain)) => {
                out.fact("Toolchain", format!("{} ({})", toolchain.identity.digest, toolchain.identity.prover_names()));
                let is_missing = |prover: &Prover| prover.is_standard() && !toolchain.identity.provers.contains(prover);
                let missing: Vec<String> =
                    Prover::ALL.into_iter().filter(is_missing).map(|one| one.to_string()).collect();
                if !missing.is_empty() {
                    out.fact(
                        "Missing provers",
                        format!("{}; a proof that needs one will not pass", missing.join(", ")),
                    );
                }
            }
            other => out.fact("Toolchain", or_problem(other.map(|_| "would be fetched".into()))),
        }
    }
}
