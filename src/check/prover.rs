//! Stands between tlapm and each prover, inside the grader's sandbox.
//!
//! tlapm's own limits are on wall-clock time, so they are stretched out of reach and replaced here
//! by the prover's own counter, or by CPU time where it has none. tlapm also takes certain words
//! anywhere in a prover's output for success, so only a clean answer is passed on.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{isabelle, smt};
use crate::audit;
use crate::sandbox::limit_own_cpu;
use crate::support::excerpt;
use crate::toolchain::Prover;
use crate::toolchain::isabelle::Isabelle;

/// The hidden subcommand that runs [`prover_main`].
pub const PROVER_COMMAND: &str = "__prover";
pub const ORDERS_VARIABLE: &str = "TLAPS_BENCH_PROVER_ORDERS";
/// Has LS4 decide the files that follow, which are the audit's own.
pub const CLAUSES_FLAG: &str = "--clauses";
/// Opens the line on which a [`Call`] reaches the checker, through tlapm's output.
pub const CALL_PREFIX: &str = "@!!bench:";

/// The unit of `SMTT("rN")`.
pub const Z3_RESOURCE_UNIT: u64 = 3_000_000;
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

impl Seconds {
    pub fn of(&mut self, prover: Option<Prover>) -> &mut u32 {
        match prover {
            Some(Prover::Z3) => &mut self.smt,
            Some(Prover::Zenon) => &mut self.zenon,
            _ => &mut self.other,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Budget {
    /// Enough for most obligations, so that one prover's dead end does not hold up the next.
    Short,
    Full(Seconds),
    /// The others find no proof, at once.
    Only(Prover, Seconds),
}

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub budget: Budget,
    /// The real provers' folder.
    pub backends: PathBuf,
    pub installed: Vec<Prover>,
    pub isabelle: Option<Isabelle>,
}

/// One call of a prover.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Call {
    pub proved: bool,
    pub work: Option<u64>,
    pub cpu_limited: bool,
    /// The toolchain has no such prover.
    #[serde(default)]
    pub is_missing: bool,
    /// It could not start, or something outside killed it. That says nothing about the proof.
    pub fault: Option<String>,
    /// See [`audit::atoms`].
    pub atoms: Vec<String>,
}

pub fn prover_main(name: &str, arguments: &[String]) -> Result<()> {
    let orders: Orders = serde_json::from_str(&std::env::var(ORDERS_VARIABLE)?)?;
    let prover = Prover::named(name).context("there is no such prover")?;
    match arguments.split_first() {
        Some((first, files)) if first == CLAUSES_FLAG => {
            let session = Session { prover, orders: &orders, arguments, input: "" };
            files.iter().try_for_each(|file| report(prover, |call| session.refute(file, call)))
        }
        _ => report(prover, |call| answer(prover, &orders, arguments, call)),
    }
}

fn report(prover: Prover, work: impl FnOnce(&mut Call) -> Result<bool>) -> Result<()> {
    let mut call = Call::default();
    match work(&mut call) {
        Ok(proved) => call.proved = proved,
        Err(error) => call.fault = Some(format!("{prover}: {error:#}")),
    }
    if call.proved {
        println!("{}", prover.success_line());
    }
    Ok(std::io::stderr().write_all(format!("\n{CALL_PREFIX}{}\n", serde_json::to_string(&call)?).as_bytes())?)
}

fn answer(prover: Prover, orders: &Orders, arguments: &[String], call: &mut Call) -> Result<bool> {
    let input = match prover {
        Prover::Ls4 => std::io::read_to_string(std::io::stdin())?,
        Prover::Isabelle => fs::read_to_string(format!("{}.thy", isabelle::theory(arguments)?))?,
        _ => fs::read_to_string(arguments.last().context("tlapm named no file")?)?,
    };
    call.atoms = audit::atoms(prover, &input);
    call.is_missing = !orders.installed.contains(&prover);
    let session = Session { prover, orders, arguments, input: &input };
    match prover {
        _ if call.is_missing || matches!(orders.budget, Budget::Only(chosen, _) if chosen != prover) => Ok(false),
        Prover::Z3 => session.z3(call),
        Prover::Zenon => session.zenon(call),
        Prover::Ls4 => session.ls4(call),
        Prover::Isabelle => session.isabelle(call),
        _ => session.other(call),
    }
}

struct Session<'a> {
    prover: Prover,
    orders: &'a Orders,
    arguments: &'a [String],
    input: &'a str,
}

impl Session<'_> {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.orders.backends.join("bin").join(program));
        command.env("PATH", "/usr/bin:/bin").stdin(Stdio::null());
        // Zenon gives up at a heap of 1 GB, which tlapm's lazier collector would fill too soon.
        command.env_remove("OCAMLRUNPARAM");
        command
    }

    /// The limit that tlapm would have used. Absent on a short try.
    fn seconds(&self) -> Option<u32> {
        match self.orders.budget {
            Budget::Short => None,
            Budget::Full(mut seconds) | Budget::Only(_, mut seconds) => Some(*seconds.of(Some(self.prover))),
        }
    }

    /// The limit on the prover's own counter.
    fn work(&self) -> u64 {
        let full = self.seconds().zip(self.prover.work_per_second()).map(|(seconds, rate)| u64::from(seconds) * rate);
        full.or(self.prover.short_work()).unwrap_or(u64::MAX)
    }

    fn cpu_seconds(&self) -> u64 {
        // Isabelle has no counter to end its short try, and most of its proofs take a fraction of a second.
        let short = if self.prover == Prover::Isabelle { 1 } else { SHORT_CPU_SECONDS };
        self.seconds().map_or(short, |seconds| (f64::from(seconds) * CPU_SECONDS_PER_SECOND).ceil().max(1.0) as u64)
    }

    fn z3(&self, call: &mut Call) -> Result<bool> {
        const OWN_LIMIT: &str = "(set-option :rlimit ";
        let asked =
            self.input.lines().find_map(|line| line.strip_prefix(OWN_LIMIT)?.strip_suffix(')')?.parse::<u64>().ok());
        let (resources, cpu) = match asked.filter(|asked| self.seconds().is_some() || *asked < self.work()) {
            Some(asked) => (asked, asked.div_ceil(Z3_RESOURCE_UNIT) * CPU_SECONDS_PER_Z3_UNIT),
            None => (self.work(), self.cpu_seconds()),
        };
        let file = self.arguments.last().context("tlapm named no file")?;
        let problem = self.input.replace(&format!("\n{OWN_LIMIT}"), "\n; ");
        // With its full budget Z3 gets what tlapm alone would have given it.
        fs::write(file, if self.seconds().is_some() { problem } else { smt::without_unused_declarations(&problem) })?;
        // Z3 keeps the limit in 32 bits, and takes 0 for none.
        let limit = format!("rlimit={}", resources.clamp(1, u32::MAX.into()));
        let output = run(self.command("z3").args(["-st", &limit]).args(self.arguments), cpu, call)?;
        let text = String::from_utf8_lossy(&output.stdout);
        call.work = number_after(&text, ":rlimit-count");
        Ok(text.lines().filter(|line| matches!(*line, "sat" | "unsat" | "unknown")).eq([self.prover.success_line()]))
    }

    fn zenon(&self, call: &mut Call) -> Result<bool> {
        // Zenon's `-max-step` has no effect, so its progress reports are watched instead.
        let mut command = self.command("zenon");
        command.args(self.arguments).args(["-stats", "-p2"]).stdout(File::create("zenon.out")?).stderr(Stdio::piped());
        limit_own_cpu(&mut command, self.cpu_seconds());
        let mut child = command.spawn().context("cannot start")?;
        for line in BufReader::new(child.stderr.take().expect("it is piped")).lines().map_while(Result::ok) {
            call.work = number_after(&line, "  search ").or(number_after(&line, "nodes searched:")).or(call.work);
            // How far it overshoots between two reports depends on the machine, so a late proof does not count.
            if call.work.is_some_and(|work| work > self.work()) {
                child.kill()?;
                child.wait()?;
                return Ok(false);
            }
        }
        note_ending(child.wait()?, call)?;
        Ok(fs::read("zenon.out")?.starts_with(self.prover.success_line().as_bytes()))
    }

    /// tlapm pipes `ptl_to_trp` into `ls4`. The stand-in for the first only copies, and both run here.
    fn ls4(&self, call: &mut Call) -> Result<bool> {
        fs::write("formula.ptl", self.input)?;
        let translated = run(self.command("ptl_to_trp").args(["-i", "formula.ptl"]), self.cpu_seconds(), call)?;
        if !translated.status.success() {
            return Ok(false);
        }
        fs::write("formula.trp", translated.stdout)?;
        self.refute("formula.trp", call)
    }

    fn refute(&self, clauses: &str, call: &mut Call) -> Result<bool> {
        let output = run(self.command("ls4").stdin(File::open(clauses)?), self.cpu_seconds(), call)?;
        Ok(String::from_utf8_lossy(&output.stdout).lines().any(|line| line.starts_with(self.prover.success_line())))
    }

    fn isabelle(&self, call: &mut Call) -> Result<bool> {
        let installed = self.orders.isabelle.as_ref().context("it is not installed")?;
        let mut command = isabelle::command(installed, &self.orders.backends, isabelle::theory(self.arguments)?)?;
        let output = run(command.stdin(Stdio::null()), self.cpu_seconds(), call)?;
        let text = String::from_utf8_lossy(&output.stdout);
        let says = |expected: &str| text.lines().any(|line| line == expected);
        ensure!(says(isabelle::READY) || call.cpu_limited, "cannot load its heaps: {}", excerpt(text.trim(), 500));
        Ok(output.status.success() && says(self.prover.success_line()))
    }

    fn other(&self, call: &mut Call) -> Result<bool> {
        let output = run(self.command(&self.prover.to_string()).args(self.arguments), self.cpu_seconds(), call)?;
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(text.lines().any(|line| line.trim_start_matches(['%', '#', ' ']).starts_with(self.prover.success_line())))
    }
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
