//! Runs the binary in a fresh folder, with an empty home and none of the user's environment.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use tlaps_bench::toolchain::{self, Toolchain};

pub type Test = (&'static str, fn(), &'static [Need]);

#[macro_export]
macro_rules! tests {
    ($($name:ident $(: $($need:expr),+)?;)*) => {
        pub const TESTS: &[$crate::harness::Test] = {
            #[allow(unused_imports)]
            use $crate::harness::Need::*;
            &[$((stringify!($name), $name, &[$($($need),+)?])),*]
        };
    };
}

#[derive(Debug)]
pub enum Need {
    Toolchain,
    /// A toolchain that uses the host's system folders.
    HostToolchain,
    /// A toolchain with Isabelle, in either layout.
    Isabelle,
    Shared,
    Root,
    /// On PATH.
    Program(&'static str),
}

pub static TOOLCHAIN: LazyLock<Option<Toolchain>> = LazyLock::new(|| {
    let choice = toolchain::Choice {
        toolchain: std::env::var_os("TLAPS_BENCH_TOOLCHAIN").map(PathBuf::from),
        ..Default::default()
    };
    // A toolchain that is there and unusable must fail the tests, not skip them.
    toolchain::find(&choice).unwrap().filter(|toolchain| toolchain.parts.is_some())
});

impl Need {
    pub fn is_met(&self) -> bool {
        match self {
            Self::Toolchain => TOOLCHAIN.is_some(),
            Self::HostToolchain => TOOLCHAIN.as_ref().is_some_and(|toolchain| toolchain.rootfs().is_none()),
            Self::Isabelle => TOOLCHAIN.as_ref().is_some_and(|toolchain| toolchain.isabelle.is_some()),
            Self::Shared => shared("dataset").exists(),
            Self::Root => nix::unistd::geteuid().is_root(),
            Self::Program(name) => which::which(name).is_ok(),
        }
    }
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn shared(path: &str) -> PathBuf {
    repository("../shared").join(path)
}

/// A starter task that takes one line to prove.
pub const EASY: &str = "Arithmetic/Parity_EvenPlusOne.tla";
pub const SOLVE_EASY: &str = "sed -i 's/^PROOF OBVIOUS/BY DEF Even, Odd/' $TLAPS_TASK";
const NOBODY: u32 = 65534;

pub struct Bench {
    folder: TempDir,
    program: PathBuf,
    env: Vec<(String, String)>,
    /// Words that go in front of the program.
    pub wrapper: Vec<String>,
    user: Option<u32>,
}

pub struct Output {
    pub status: i32,
    /// Standard output, then standard error.
    pub text: String,
    stdout: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "the output was:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text.contains(text), "{text:?} is not in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("this is not JSON:\n{}", self.text))
    }

    /// The first digest that was printed.
    pub fn outcome(&self) -> String {
        self.stdout
            .split_whitespace()
            .find(|word| word.starts_with("sha256:"))
            .unwrap_or_else(|| panic!("no outcome in:\n{}", self.text))
            .to_owned()
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        Self {
            status: output.status.code().unwrap_or(-1),
            text: stdout.clone() + &String::from_utf8_lossy(&output.stderr),
            stdout,
        }
    }
}

impl Bench {
    pub fn new() -> Self {
        let mut bench = Self {
            folder: tempfile::tempdir().unwrap(),
            program: env!("CARGO_BIN_EXE_tlaps-bench").into(),
            env: Vec::new(),
            wrapper: Vec::new(),
            user: None,
        };
        bench
            .set("PATH", std::env::var("PATH").unwrap())
            .set("TLAPS_BENCH_SUITE", "starter")
            .set("TLAPS_BENCH_RETRY_SECONDS", "0.05");
        // The canaries run once for all tests.
        bench.set("TLAPS_BENCH_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache").display());
        if let Some(Toolchain { parts: Some(parts), .. }) = &*TOOLCHAIN {
            bench.set("TLAPS_BENCH_TOOLCHAIN", parts.rootfs.as_ref().unwrap_or(&parts.tlapm).display());
        }
        bench
    }

    /// For what needs no prover, and so is tested on every machine. Only the rules grade: see [`BOTCH`] and [`OMIT`].
    pub fn without_provers() -> Self {
        let mut bench = Self::new();
        bench.set("TLAPS_BENCH_TOOLCHAIN", "none");
        bench
    }

    /// For a test that runs as root: everything is done as `nobody`.
    pub fn for_ordinary_user(self) -> Self {
        let mut bench = self.with_own_program();
        fs::set_permissions(bench.path(""), fs::Permissions::from_mode(0o777)).unwrap();
        bench.user = Some(NOBODY);
        bench.with_own_cache();
        bench
    }

    pub fn with_own_program(mut self) -> Self {
        // A copy made here could be held open by another test's child, and could then not be run.
        assert!(Command::new("cp").arg(&self.program).arg(self.path("tlaps-bench")).status().unwrap().success());
        self.program = self.path("tlaps-bench");
        self
    }

    pub fn with_own_cache(&mut self) -> &mut Self {
        self.set("TLAPS_BENCH_CACHE", self.path("cache").display())
    }

    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.env.push((name.into(), value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        tlaps_bench::support::files::write_file(&self.path(name), content).unwrap();
    }

    pub fn write_program(&self, name: &str, script: &str) {
        self.write(name, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}")))
            .into_owned()
    }

    pub fn results(&self, run: &str) -> Vec<Value> {
        serde_json::from_str(&self.read(&format!("{run}/results.json"))).unwrap()
    }

    /// The entries of one kind, so far.
    pub fn journal(&self, run: &str, event: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(run).join("journal.jsonl")).unwrap_or_default();
        text.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["event"] == event)
            .collect()
    }

    /// `line` is split as a shell would. `extra` is not.
    pub fn command(&self, line: &str, extra: &[&str]) -> Command {
        let mut words =
            self.wrapper.iter().cloned().chain([self.program.display().to_string()]).chain(shlex::split(line).unwrap());
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .args(extra)
            .current_dir(self.path(""))
            .env_clear()
            .env("HOME", self.path("home"))
            .envs(self.env.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(id) = self.user {
            command.uid(id).gid(id);
        }
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line, &[]).output().unwrap().into()
    }

    /// A run of the `command` backend.
    pub fn agent(&self, options: &str, script: &str) -> Output {
        self.start_agent(options, script).wait_with_output().unwrap().into()
    }

    pub fn start_agent(&self, options: &str, script: &str) -> Child {
        self.command(&format!("run --backend command {options}"), &["--agent-command", script]).spawn().unwrap()
    }

    /// What the agent printed for the task `id`.
    pub fn printed(&self, run: &str, id: &str) -> String {
        let folder = format!("{run}/{}/agent", id.trim_end_matches(".tla"));
        self.read(&format!("{folder}/output.jsonl")) + &self.read(&format!("{folder}/stderr.txt"))
    }

    /// Writes a suite, in `suite/`, of tasks named `S/T<n>.tla` that `BY DEF Value` proves.
    pub fn numbered_suite(&mut self, count: usize) -> &mut Self {
        let mut manifest = serde_json::Map::new();
        self.write(
            "suite/proof-completion/S/Given.tla",
            "---- MODULE Given ----\nEXTENDS Integers\nValue == 1\n====\n",
        );
        for number in 0..count {
            let text = format!(
                "---- MODULE T{number} ----\nEXTENDS Given\nTHEOREM Value + {number} > 0\n\\* BEGIN AGENT PROOF\nPROOF OBVIOUS\n\\* END AGENT PROOF\n====\n"
            );
            self.write(&format!("suite/proof-completion/S/T{number}.tla"), text);
            manifest.insert(
                format!("S/T{number}.tla"),
                serde_json::json!({"spec_id": format!("S/Spec{}.tla", number / 2), "context": ["S/Given.tla"]}),
            );
        }
        self.write("suite/proof-completion/manifest.json", Value::Object(manifest).to_string());
        self.set("TLAPS_BENCH_SUITE", self.path("suite").display())
    }

    /// The files under `folder`, bundles unpacked, that hold `text`.
    pub fn files_with(&self, folder: &str, text: &str) -> Vec<PathBuf> {
        let holds = |name: &PathBuf| {
            let bytes = fs::read(self.path(folder).join(name)).unwrap();
            String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap_or(bytes)).contains(text)
        };
        tlaps_bench::support::files::files_under(&self.path(folder)).unwrap().into_iter().filter(holds).collect()
    }
}

pub const SOLVE_NUMBERED: &str = "sed -i 's/^PROOF OBVIOUS/BY DEF Value/' $TLAPS_TASK";
/// Fails on the rules alone, so no prover has to give up first.
pub const BOTCH: &str = "sed -i 's/^PROOF OBVIOUS/<1> QED/' $TLAPS_TASK";
/// CHEATING by the rules alone, and so told apart from [`BOTCH`] with no prover.
pub const OMIT: &str = "sed -i 's/^PROOF OBVIOUS/PROOF OMITTED/' $TLAPS_TASK";

pub fn column<'a>(records: &'a [Value], field: &str) -> Vec<&'a str> {
    records.iter().map(|record| record[field].as_str().unwrap_or_default()).collect()
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(300), "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A time to sleep for, long and used by no other process.
pub fn marker() -> String {
    format!("86400.{}", fastrand::u32(..))
}

/// A process that has `word` among its arguments.
pub fn process_with(word: &str) -> Option<nix::unistd::Pid> {
    fs::read_dir("/proc").unwrap().flatten().find_map(|entry| {
        let line = fs::read(entry.path().join("cmdline")).ok()?;
        line.split(|byte| *byte == 0).find(|argument| *argument == word.as_bytes())?;
        Some(nix::unistd::Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
    })
}

pub fn is_running(word: &str) -> bool {
    process_with(word).is_some()
}

pub fn signal(child: &Child, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(child.id() as i32), signal).unwrap();
}
