//! `check_proof_bin`, the agent's checker.
//!
//! It only sends the file out. The runner checks it with the grader's own code, in the grader's own
//! kind of sandbox, so the agent sees the verdict that it will get and cannot touch what gives it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;

use super::mcp;
use crate::check::{Answer, Cancellation, MAX_SUBMISSION_BYTES, Reason};
use crate::gateway::CHECK_PATH;
use crate::support::download;
use crate::support::files::read_prefix;

/// The hidden subcommand that runs [`check_client_main`].
pub const CHECK_COMMAND: &str = "__check";
/// Has it serve as an MCP tool.
pub const MCP_FLAG: &str = "--mcp";
pub const GATEWAY_VARIABLE: &str = "TLAPS_GATEWAY";
pub const TOKEN_VARIABLE: &str = "TLAPS_GATEWAY_TOKEN";
pub const TASK_VARIABLE: &str = "TLAPS_TASK";

/// Checks the task file as the grader will. Exits with 0 for PASS, 1 for FAIL and 3 if it cannot check.
#[derive(Parser)]
#[command(name = "check_proof_bin")]
struct Arguments {
    file: PathBuf,
    /// Only parse and resolve names, which is faster
    #[arg(long)]
    sany_only: bool,
    /// Decide every obligation, instead of stopping at the first that fails. Each failure is named as it comes
    #[arg(long)]
    keep_verifying: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The task decides this
    #[arg(long, hide = true)]
    mode: Option<String>,
}

/// Gives the exit status.
pub fn check_client_main(arguments: &[String]) -> Result<u8> {
    if arguments == [MCP_FLAG] {
        let check = |mcp::Request { file, sany_only, keep_verifying, .. },
                     cancellation: std::sync::Arc<Cancellation>| {
            Arguments { file, sany_only, keep_verifying, json: true, mode: None }.ask(&cancellation)
        };
        return mcp::serve(check).map(|()| 0);
    }
    let arguments = Arguments::parse_from(std::iter::once(&"check_proof_bin".to_owned()).chain(arguments));
    let answer = arguments.ask(&Cancellation::default())?;
    println!(
        "{}",
        if arguments.json { serde_json::to_string(&answer)? } else { answer.render().trim_end().to_owned() }
    );
    Ok(answer.exit_code())
}

impl Arguments {
    fn ask(&self, cancellation: &Cancellation) -> Result<Answer> {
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
                answer = self.receive(request) => answer,
                () = cancelled => bail!("the check was cancelled"),
            }
        });
        answer.context("cannot reach the checker")
    }

    /// The reply has a line for each failure as it comes, and then one with the answer.
    async fn receive(&self, request: reqwest::RequestBuilder) -> Result<Answer> {
        let (mut reply, mut line) = (request.send().await?.error_for_status()?, Vec::new());
        while let Some(chunk) = reply.chunk().await? {
            for part in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend(part);
                if line.ends_with(b"\n") {
                    match serde_json::from_slice::<Reason>(&line) {
                        Ok(_) if self.json => {}
                        Ok(failure) => eprintln!("{}", failure.headline()),
                        Err(_) => return Ok(serde_json::from_slice(&line)?),
                    }
                    line.clear();
                }
            }
        }
        bail!("the check was interrupted")
    }
}
