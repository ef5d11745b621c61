//! `check_proof_bin`, the agent's checker.
//!
//! It only sends the file out. The runner checks it with the grader's own code, in the grader's own
//! kind of sandbox, so the agent sees the verdict that it will get and cannot touch what gives it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::check::{Answer, Cancellation, MAX_SUBMISSION_BYTES, Reason};
use crate::gateway::CHECK_PATH;
use crate::support::download;
use crate::support::files::read_prefix;

/// The hidden subcommand that `check_proof_bin` starts.
pub(crate) const CHECK_COMMAND: &str = "__check";
/// Has it serve as an MCP tool.
pub(crate) const MCP_FLAG: &str = "--mcp";
pub(crate) const GATEWAY_VARIABLE: &str = "TLAPS_GATEWAY";
pub(crate) const TOKEN_VARIABLE: &str = "TLAPS_GATEWAY_TOKEN";
pub(crate) const TASK_VARIABLE: &str = "TLAPS_TASK";

/// What an agent asks about its task file.
pub(crate) struct Question {
    pub file: PathBuf,
    pub sany_only: bool,
    pub keep_verifying: bool,
}

impl Question {
    pub(crate) fn ask(&self, cancellation: &Cancellation, on_failure: impl Fn(Reason)) -> Result<Answer> {
        let variable = |name: &str| std::env::var(name).with_context(|| format!("{name} is not set"));
        let task = variable(TASK_VARIABLE)?;
        ensure!(
            self.file.file_name() == Path::new(&task).file_name(),
            "only the task, {task}, can be checked; run tlapm on other files"
        );
        let query = [(self.sany_only, "sany-only"), (self.keep_verifying, "keep-verifying")]
            .map(|(chosen, word)| if chosen { word } else { "" })
            .join("&");
        let url = format!("{}{CHECK_PATH}?{query}", variable(GATEWAY_VARIABLE)?);
        let request = download::client(&url).build()?.post(&url).bearer_auth(variable(TOKEN_VARIABLE)?);
        let request = request.body(read_prefix(&self.file, MAX_SUBMISSION_BYTES)?);
        let cancelled = async {
            while !cancellation.is_cancelled() {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        // To hang up ends the check.
        let answer = download::block_on(async {
            tokio::select! {
                answer = receive(request, on_failure) => answer,
                () = cancelled => bail!("the check was cancelled"),
            }
        });
        answer.context("cannot reach the checker")
    }
}

/// The reply has a line for each failure as it comes, and then one with the answer.
async fn receive(request: reqwest::RequestBuilder, on_failure: impl Fn(Reason)) -> Result<Answer> {
    let (mut reply, mut line) = (request.send().await?.error_for_status()?, Vec::new());
    while let Some(chunk) = reply.chunk().await? {
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend(part);
            if line.ends_with(b"\n") {
                match serde_json::from_slice::<Reason>(&line) {
                    Ok(failure) => on_failure(failure),
                    Err(_) => return Ok(serde_json::from_slice(&line)?),
                }
                line.clear();
            }
        }
    }
    bail!("the check was interrupted")
}
