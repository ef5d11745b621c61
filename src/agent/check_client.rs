//! `check_proof_bin`, the agent's checker.
//!
//! It only sends the file out. The runner checks it with the grader's own code, in the grader's own
//! kind of sandbox, so the agent sees the verdict that it will get and cannot touch what gives it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::check::{Answer, MAX_SUBMISSION_BYTES};
use crate::gateway::CHECK_PATH;
use crate::support::download;
use crate::support::files::read_prefix;

/// The hidden subcommand that runs [`check_client_main`].
pub const CHECK_COMMAND: &str = "__check";
pub const GATEWAY_VARIABLE: &str = "TLAPS_GATEWAY";
pub const TOKEN_VARIABLE: &str = "TLAPS_GATEWAY_TOKEN";

/// Checks the task file as the grader will. Exits with 0 for PASS, 1 for FAIL and 3 if it cannot check.
#[derive(Parser)]
#[command(name = "check_proof_bin")]
struct Arguments {
    file: PathBuf,
    /// Only parse and resolve names, which is faster
    #[arg(long)]
    sany_only: bool,
    /// Decide every obligation, instead of stopping at the first that fails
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
    let Arguments { file, sany_only, keep_verifying, json, mode: _ } =
        Arguments::parse_from(std::iter::once(&"check_proof_bin".to_owned()).chain(arguments));
    let variable = |name: &str| std::env::var(name).with_context(|| format!("{name} is not set"));
    let task = variable("TLAPS_TASK")?;
    ensure!(
        file.file_name() == Path::new(&task).file_name(),
        "only the task, {task}, can be checked; run tlapm on other files"
    );
    let query = [(sany_only, "sany-only"), (keep_verifying, "keep-verifying")]
        .map(|(chosen, word)| if chosen { word } else { "" })
        .join("&");
    let url = format!("{}{CHECK_PATH}?{query}", variable(GATEWAY_VARIABLE)?);
    let request = download::client(&url)
        .build()?
        .post(&url)
        .bearer_auth(variable(TOKEN_VARIABLE)?)
        .body(read_prefix(&file, MAX_SUBMISSION_BYTES)?);
    let report: Answer = download::block_on(async { Ok(request.send().await?.error_for_status()?.json().await?) })
        .context("cannot reach the checker")?;
    println!("{}", if json { serde_json::to_string(&report)? } else { report.render().trim_end().to_owned() });
    Ok(report.exit_code())
}
