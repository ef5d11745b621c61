//! Stands between tlapm and each prover, inside the grader's sandbox.
//!
//! tlapm's own limits are on wall-clock time, so they are stretched out of reach and replaced here
//! by the prover's own counter, or by CPU time where it has none. tlapm also takes certain words
//! anywhere in a prover's output for success, so only a clean answer is passed on.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::collisions;
use crate::sandbox::limit_own_cpu;

/// The hidden subcommand that runs [`prover_main`].
pub const PROVER_COMMAND: &str = "__prover";
pub const ORDERS_VARIABLE: &str = "TLAPS_BENCH_PROVER_ORDERS";
/// Opens the line on which a [`Call`] reaches the checker, through tlapm's output.
pub const CALL_PREFIX: &str = "@!!bench:";

/// What one second of tlapm's time limit buys. docs/grading.md gives the calibration.
const Z3_RESOURCES_PER_SECOND: f64 = 6_000_000.0;
const ZENON_STEPS_PER_SECOND: f64 = 60_000.0;
/// The unit of `SMTT("rN")`, and the whole of a short try.
const Z3_RESOURCE_UNIT: u64 = 3_000_000;
pub const ZENON_SHORT_STEPS: u64 = 2_000;
/// Counters miss some loops, so CPU time backs them up.
const CPU_SECONDS_PER_SECOND: f64 = 1.5;
const CPU_SECONDS_PER_Z3_UNIT: u64 = 10;
const SHORT_CPU_SECONDS: u64 = 2;

/// The time limits that tlapm would have used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seconds {
    pub smt: u32,
    pub zenon: u32,
    pub other: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Budget {
    /// Enough for most obligations, so that one prover's dead end does not hold up the next.
    Short,
    Full(Seconds),
    /// Runs no prover and gives this answer. Only the calls' atoms are of use.
    Pretend {
        proved: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub budget: Budget,
    pub rules: u32,
    /// The real provers' folder.
    pub backends: String,
}

/// One call of a prover.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Call {
    pub proved: bool,
    pub work: Option<u64>,
    pub cpu_limited: bool,
    /// It could not start, or something outside killed it. That says nothing about the proof.
    pub fault: Option<String>,
    pub atoms: Vec<String>,
}

pub fn prover_main(prover: &str, arguments: &[String]) -> Result<()> {
    let orders: Orders = serde_json::from_str(&std::env::var(ORDERS_VARIABLE)?)?;
    let last = arguments.last().map_or("", String::as_str);
    let mut input = String::new();
    match prover {
        "ls4" => std::io::stdin().read_to_string(&mut input).map(drop)?,
        "isabelle" => input = fs::read_to_string(theory_file(arguments).context("tlapm named no theory")?)?,
        _ => input = fs::read_to_string(last)?,
    }
    let mut call = Call { atoms: collisions::atoms(prover, &input), ..Call::default() };
    let session = Session { orders: &orders, arguments, input: &input };
    let outcome = match (orders.budget, prover) {
        (Budget::Pretend { proved }, _) => Ok(proved),
        (_, "z3") => session.z3(&mut call),
        (_, "zenon") => session.zenon(&mut call),
        (_, "ls4") => session.ls4(&mut call),
        (Budget::Short, _) => Ok(false),
        (_, _) => session.other(prover, &mut call),
    };
    match outcome {
        Ok(proved) => call.proved = proved,
        Err(error) => call.fault = Some(format!("{prover}: {error:#}")),
    }
    if call.proved {
        println!("{}", success_line(prover));
    }
    Ok(std::io::stderr().write_all(format!("\n{CALL_PREFIX}{}\n", serde_json::to_string(&call)?).as_bytes())?)
}

/// What tlapm looks for in a prover's output.
fn success_line(prover: &str) -> &'static str {
    match prover {
        "zenon" => "(* PROOF-FOUND *)",
        "ls4" => "UNSAT",
        "isabelle" => "((TLAPS SUCCESS))",
        "zipperposition" | "eprover" => "SZS status Theorem",
        "SPASS" => "SPASS beiseite: Proof found",
        _ => "unsat",
    }
}

fn theory_file(arguments: &[String]) -> Option<String> {
    let expression = arguments.iter().find_map(|argument| argument.split_once("use_thy \""))?.1;
    Some(format!("{}.thy", expression.split('"').next()?))
}

struct Session<'a> {
    orders: &'a Orders,
    arguments: &'a [String],
    input: &'a str,
}

impl Session<'_> {
    fn command(&self, program: &str) -> Command {
        let folder = if program == "isabelle" { "Isabelle/bin" } else { "bin" };
        let mut command = Command::new(Path::new(&self.orders.backends).join(folder).join(program));
        command.env("PATH", "/usr/bin:/bin").stdin(Stdio::null());
        // Zenon gives up at a heap of 1 GB, which tlapm's lazier collector would fill too soon.
        if self.orders.rules >= 2 {
            command.env_remove("OCAMLRUNPARAM");
        }
        command
    }

    fn seconds(&self, pick: fn(Seconds) -> u32) -> Option<f64> {
        if let Budget::Full(seconds) = self.orders.budget { Some(pick(seconds).into()) } else { None }
    }

    fn z3(&self, call: &mut Call) -> Result<bool> {
        const OWN_LIMIT: &str = "(set-option :rlimit ";
        let asked =
            self.input.lines().find_map(|line| line.strip_prefix(OWN_LIMIT)?.strip_suffix(')')?.parse::<u64>().ok());
        let (resources, cpu) = match (self.seconds(|seconds| seconds.smt), asked) {
            (None, _) => (Z3_RESOURCE_UNIT, SHORT_CPU_SECONDS),
            (Some(_), Some(asked)) => (asked, asked.div_ceil(Z3_RESOURCE_UNIT) * CPU_SECONDS_PER_Z3_UNIT),
            (Some(seconds), None) => ((seconds * Z3_RESOURCES_PER_SECOND) as u64, cpu_seconds(Some(seconds))),
        };
        let file = self.arguments.last().context("tlapm named no file")?;
        fs::write(file, self.input.replace(&format!("\n{OWN_LIMIT}"), "\n; "))?;
        // Z3 keeps the limit in 32 bits, and takes 0 for none.
        let limit = format!("rlimit={}", resources.clamp(1, u32::MAX.into()));
        let output = run(self.command("z3").args(["-st", &limit]).args(self.arguments), cpu, call)?;
        let text = String::from_utf8_lossy(&output.stdout);
        call.work = number_after(&text, ":rlimit-count");
        Ok(text.lines().filter(|line| matches!(*line, "sat" | "unsat" | "unknown")).eq(["unsat"]))
    }

    fn zenon(&self, call: &mut Call) -> Result<bool> {
        let seconds = self.seconds(|seconds| seconds.zenon);
        let steps = seconds.map_or(ZENON_SHORT_STEPS, |seconds| (seconds * ZENON_STEPS_PER_SECOND) as u64);
        // Zenon's `-max-step` has no effect, so its progress reports are watched instead.
        let mut command = self.command("zenon");
        command.args(self.arguments).args(["-stats", "-p2"]).stdout(File::create("zenon.out")?).stderr(Stdio::piped());
        limit_own_cpu(&mut command, cpu_seconds(seconds));
        let mut child = command.spawn().context("cannot start")?;
        for line in BufReader::new(child.stderr.take().expect("it is piped")).lines().map_while(Result::ok) {
            call.work = number_after(&line, "  search ").or(number_after(&line, "nodes searched:")).or(call.work);
            // How far it overshoots between two reports depends on the machine, so a late proof does not count.
            if call.work.is_some_and(|work| work > steps) {
                child.kill()?;
                child.wait()?;
                return Ok(false);
            }
        }
        note_ending(child.wait()?, call)?;
        Ok(fs::read("zenon.out")?.starts_with(success_line("zenon").as_bytes()))
    }

    /// tlapm pipes `ptl_to_trp` into `ls4`. The stand-in for the first only copies, and both run here.
    fn ls4(&self, call: &mut Call) -> Result<bool> {
        let cpu = cpu_seconds(self.seconds(|seconds| seconds.other));
        fs::write("formula.ptl", self.input)?;
        let translated = run(self.command("ptl_to_trp").args(["-i", "formula.ptl"]), cpu, call)?;
        if !translated.status.success() {
            return Ok(false);
        }
        fs::write("formula.trp", translated.stdout)?;
        let output = run(self.command("ls4").stdin(File::open("formula.trp")?), cpu, call)?;
        Ok(String::from_utf8_lossy(&output.stdout).contains(success_line("ls4")))
    }

    fn other(&self, prover: &str, call: &mut Call) -> Result<bool> {
        // Isabelle works on several threads, so its CPU time runs ahead of the clock.
        let threads = if prover == "isabelle" { 2.0 } else { 1.0 };
        let cpu = cpu_seconds(self.seconds(|seconds| seconds.other).map(|seconds| seconds * threads));
        // Isabelle must see its TLA+ session under one path only, not through the grader's link as well.
        let real_path = |word: &String| {
            Some(Path::new(word))
                .filter(|path| path.is_absolute())
                .and_then(|path| path.canonicalize().ok())
                .unwrap_or(word.into())
        };
        let output = run(self.command(prover).args(self.arguments.iter().map(real_path)), cpu, call)?;
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(text.lines().any(|line| line.trim_start_matches(['%', '#', ' ']).starts_with(success_line(prover))))
    }
}

fn cpu_seconds(limit: Option<f64>) -> u64 {
    limit.map_or(SHORT_CPU_SECONDS, |seconds| (seconds * CPU_SECONDS_PER_SECOND).ceil().max(1.0) as u64)
}

fn run(command: &mut Command, cpu_seconds: u64, call: &mut Call) -> Result<Output> {
    limit_own_cpu(command, cpu_seconds);
    let output = command.output().context("cannot start")?;
    note_ending(output.status, call).with_context(|| String::from_utf8_lossy(&output.stderr).trim().to_owned())?;
    Ok(output)
}

fn note_ending(status: ExitStatus, call: &mut Call) -> Result<()> {
    // A launcher script reports the signal that ended its child in its own exit code.
    match status.signal().or(status.code().map(|code| code - 128)) {
        Some(libc::SIGXCPU) => call.cpu_limited = true,
        Some(signal @ (libc::SIGKILL | libc::SIGTERM)) => {
            anyhow::bail!("killed by signal {signal}, perhaps for lack of memory")
        }
        Some(-1) => anyhow::bail!("cannot start"),
        _ => {}
    }
    Ok(())
}

fn number_after(text: &str, label: &str) -> Option<u64> {
    text.split_once(label)?.1.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
