//! `check_proof_bin`, inside an agent's sandbox.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Parser;

use crate::agent::{MCP_FLAG, Question, mcp};
use crate::check::{Cancellation, Reason};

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

pub(super) fn check_proof_bin(words: &[String]) -> Result<u8> {
    if words == [MCP_FLAG] {
        return mcp::serve(|request: mcp::Request, cancellation: Arc<Cancellation>| {
            let mcp::Request { file, sany_only, keep_verifying, .. } = request;
            Question { file, sany_only, keep_verifying }.ask(&cancellation, drop)
        })
        .map(|()| 0);
    }
    let Arguments { file, sany_only, keep_verifying, json, .. } =
        Arguments::parse_from(std::iter::once(&"check_proof_bin".to_owned()).chain(words));
    let on_failure = |failure: Reason| {
        if !json {
            eprintln!("{}", failure.headline());
        }
    };
    let answer = Question { file, sany_only, keep_verifying }.ask(&Cancellation::default(), on_failure)?;
    println!("{}", if json { serde_json::to_string(&answer)? } else { answer.render().trim_end().to_owned() });
    Ok(answer.exit_code())
}
