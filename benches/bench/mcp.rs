//! The checker as an MCP tool.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tlaps_bench::suite::Mode;
use tlaps_bench::support::files::write_file;

use crate::Options;
use crate::measure::{OURS, Timed, command, compare_on};
use crate::proofs::drawn;

/// Times the call that follows a one-step edit.
pub fn recheck(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut server = command(OURS, &format!("mcp --suite {}", options.suite.display()), folder.path());
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = server.stdin.take().context("no input")?;
    let mut answers = BufReader::new(server.stdout.take().context("no output")?).lines();
    let mut call = |method: &str, parameters: Value| -> Result<Timed> {
        let started = Instant::now();
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": parameters})
        )?;
        let output = answers.next().context("the server has ended")??;
        if method == "initialize" {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        }
        Ok(Timed { output, wall: started.elapsed().as_secs_f64(), ..Timed::default() })
    };
    let client = json!({"name": "bench", "version": "1"});
    call("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}))?;
    let mut rechecks = Vec::new();
    for proof in drawn(options, Mode::ProofCompletion)?.take(options.tasks.unwrap_or(20)) {
        let Some(edited) = proof.edited() else { continue };
        let mut check = |text: &str| {
            write_file(&folder.path().join(proof.task.file.name()), text)?;
            call(
                "tools/call",
                json!({"name": "check", "arguments": {"file": proof.task.file.name(), "task": proof.task.id}}),
            )
        };
        if check(&proof.text)?.output.contains("PASS") {
            rechecks.push(check(&edited.text)?);
        }
    }
    compare_on("wall", "the MCP tool after a one-step edit", &rechecks, &[]);
    drop(input);
    Ok(server.wait().map(drop)?)
}
