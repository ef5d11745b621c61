//! Runs tlapm and SANY, each in a sandbox of its own with no network and limited CPU time.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::cores::Share;
use super::limits::{self, out_of_time};
use super::prover::{Budget, CALL_PREFIX, CLAUSES_FLAG, Call, ORDERS_VARIABLE, Orders, PROVER_COMMAND};
use super::toolbox::{STRETCH, Trace};
use super::verdict::Reason;
use crate::sandbox::{
    Captured, Exit, Isolation, Limits, Merged, Mount, Sandbox, Seed, Spec, Stop, Stopper, Streams, WORKSPACE,
};
use crate::tla::SourceFile;
use crate::toolchain::{BACKENDS, JAVA, Prover, SANY, STDLIB, Toolchain, isabelle};

/// tlapm looks for its provers relative to itself, so this copy finds our stand-ins first.
const GRADER: &str = "/opt/grader";
const CLASS_ARCHIVE: &str = "/opt/grader/sany.jsa";
/// Apart from the check's own limit, as SANY's time depends on how warm it is. The largest specification takes seconds.
const SANY_CPU: Duration = Duration::from_secs(120);
/// A tool that uses no CPU is stuck. Real starvation is far milder than this.
const WALL_PER_CPU: u32 = 100;

/// The first is the one to check.
pub type Modules = [SourceFile];

/// Stops the sandboxes that have been registered with it, and any that come later.
#[derive(Default)]
pub struct Cancellation(Mutex<Registered>);

#[derive(Default)]
struct Registered {
    is_cancelled: bool,
    stoppers: Vec<Stopper>,
}

impl Cancellation {
    pub fn cancel(&self) {
        let mut state = self.0.lock().unwrap();
        state.is_cancelled = true;
        state.stoppers.drain(..).for_each(|stopper| stopper.stop());
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.lock().unwrap().is_cancelled
    }

    pub fn register(&self, stopper: Stopper) {
        let mut state = self.0.lock().unwrap();
        if state.is_cancelled {
            stopper.stop();
        }
        state.stoppers.retain(|stopper| !stopper.has_ended());
        state.stoppers.push(stopper);
    }
}

/// A tool that is ready to be started.
pub struct Prepared {
    pub sandbox: Sandbox,
    pub spec: Spec,
}

/// A tool that has run.
pub struct Ended<T> {
    pub printed: T,
    pub exit: Exit,
}

/// The tools for one check.
#[derive(Clone)]
pub struct Tools<'a> {
    pub toolchain: &'a Toolchain,
    pub isolation: Isolation,
    pub class_archive: Option<&'a Path>,
    pub cancellations: Vec<&'a Cancellation>,
    pub cores: &'a Share<'a>,
    pub limits: limits::Limits,
    /// By all runs of tlapm and the provers together.
    pub spent: Arc<Mutex<Duration>>,
}

impl Tools<'_> {
    pub fn also_stopped_by<'t>(&'t self, cancellation: &'t Cancellation) -> Tools<'t> {
        let mut tools = self.clone();
        tools.cancellations.push(cancellation);
        tools
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancellations.iter().any(|cancellation| cancellation.is_cancelled())
    }

    fn prepare(&self, modules: &Modules, cpu: Option<Duration>) -> Result<Prepared> {
        let sandbox = Sandbox::new(self.isolation)?;
        let mut spec = self.toolchain.spec(&sandbox)?;
        spec.seeds
            .extend(modules.iter().map(|file| Seed::new(format!("{WORKSPACE}/{}", file.name()), file.text.as_str())));

        spec.limits = Limits {
            cpu,
            wall: cpu.map(|cpu| cpu.max(Duration::from_secs(60)) * WALL_PER_CPU),
            memory: self.limits.memory_bytes,
            ..Limits::default()
        };
        Ok(Prepared { sandbox, spec })
    }

    pub fn cpu_used(&self) -> Duration {
        *self.spent.lock().unwrap()
    }

    fn cpu_left(&self) -> Option<Duration> {
        self.limits.cpu_time().map(|limit| limit.saturating_sub(self.cpu_used()))
    }

    pub fn charge(&self, cpu: Duration) {
        *self.spent.lock().unwrap() += cpu;
    }

    pub fn refund(&self, cpu: Duration) {
        let mut spent = self.spent.lock().unwrap();
        *spent = spent.saturating_sub(cpu);
    }

    pub fn overrun(&self) -> Option<Reason> {
        (self.cpu_left() == Some(Duration::ZERO)).then(out_of_time)
    }

    fn register(&self, stopper: &Stopper) {
        self.cancellations.iter().for_each(|cancellation| cancellation.register(stopper.clone()));
    }

    /// Also catches a run that went over between two samples, or together with others.
    fn settle(&self, exit: &mut Exit) {
        self.charge(exit.cpu);
        exit.stop = exit.stop.or(self.overrun().map(|_| Stop::CpuTime));
    }

    /// What `program` of the toolchain prints when it is asked for its version.
    pub fn greeting(&self, program: &str) -> Result<String> {
        let Prepared { sandbox, mut spec } = self.prepare(&[], Some(SANY_CPU))?;
        spec.argv = vec![sandbox.path(program), "--version".into()];
        Ok(sandbox.capture(spec, drop)?.output)
    }

    /// SANY's command line, up to the names of the files.
    pub fn sany_command(&self, modules: &Modules, archive_classes: bool) -> Result<Prepared> {
        let Prepared { sandbox, mut spec } = self.prepare(modules, Some(SANY_CPU))?;
        // A run this short is best served by the quick compiler and the simplest collector.
        let flags = "-XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xss64m -Xms128m -Xmx2g -Xlog:disable";
        spec.argv =
            vec![sandbox.path(&format!("{JAVA}/bin/java")), format!("-Djava.io.tmpdir={}", sandbox.path("/tmp"))];
        spec.argv.extend(flags.split(' ').map(str::to_owned));
        if archive_classes {
            spec.argv.push("-XX:ArchiveClassesAtExit=sany.jsa".into());
        } else if let Some(archive) = self.class_archive {
            spec.mounts.push(Mount::bind(archive, CLASS_ARCHIVE));
            spec.argv.push(format!("-XX:SharedArchiveFile={}", sandbox.path(CLASS_ARCHIVE)));
        }
        spec.argv.extend(["-cp".into(), sandbox.path(SANY), "tla2sany.SANY".into(), "-error-codes".into()]);
        Ok(Prepared { sandbox, spec })
    }

    /// With `archive_classes`, leaves an archive that speeds up later starts in the workspace, as `sany.jsa`.
    pub fn sany(&self, modules: &Modules, archive_classes: bool) -> Result<Captured> {
        let Prepared { sandbox, mut spec } = self.sany_command(modules, archive_classes)?;
        spec.argv.push(modules[0].name());
        sandbox.capture(spec, |stopper| self.register(&stopper))
    }

    /// Obligations that start before `first_line` are left out.
    pub fn tlapm(&self, modules: &Modules, budget: Budget, first_line: usize) -> Result<Ended<Trace>> {
        let Prepared { sandbox, mut spec } = self.prepare(modules, self.cpu_left())?;
        self.add_stand_ins(&sandbox, &mut spec)?;
        self.give_orders(&sandbox, &mut spec, budget)?;
        // tlapm allocates fast and lives briefly, so it is better off collecting less often.
        spec.set_env("OCAMLRUNPARAM", "s=1M,o=400");
        // One prover at a time keeps each call next to tlapm's report of it.
        let flags = format!(
            "--strict --toolbox {first_line} 0 --threads 1 --nofp --stretch {STRETCH} --wait 100000 --cache-dir .tlacache"
        );
        spec.argv = vec![sandbox.path(&format!("{GRADER}/bin/tlapm"))];
        spec.argv.extend(flags.split(' ').map(str::to_owned).chain([modules[0].name()]));
        // tlapm spins once its input ends, so the pipe stays open.
        let Merged { streams, input: _input, output } = Streams::merged()?;
        let process = sandbox.spawn(spec, streams)?;
        self.register(&process.stopper());
        let (mut trace, started) = (Trace::default(), Instant::now());
        for line in BufReader::new(output).split(b'\n') {
            let finished = trace.feed(&String::from_utf8_lossy(&line.context("cannot read tlapm's output")?));
            if let Some(traced) = finished.map(|id| &trace.obligations[&id]) {
                tracing::trace!(
                    "{:.2?} {budget:?} line {}: {:?}",
                    started.elapsed(),
                    traced.place.line,
                    traced.tries.last()
                );
            }
        }
        let mut exit = process.wait()?;
        self.settle(&mut exit);
        Ok(Ended { printed: trace, exit })
    }

    /// One call for each of `problems`, unless the run was cut short.
    pub fn ls4(&self, problems: &[&str], budget: Budget) -> Result<Ended<Vec<Call>>> {
        let Prepared { sandbox, mut spec } = self.prepare(&[], self.cpu_left())?;
        self.give_orders(&sandbox, &mut spec, budget)?;
        spec.argv = sandbox.bring_own_program(&mut spec)?;
        spec.argv.extend([PROVER_COMMAND.into(), Prover::Ls4.to_string(), CLAUSES_FLAG.into()]);
        for (number, problem) in problems.iter().enumerate() {
            spec.seeds.push(Seed::new(format!("{WORKSPACE}/{number}"), *problem));
            spec.argv.push(number.to_string());
        }
        let Captured { mut exit, output, .. } = sandbox.capture(spec, |stopper| self.register(&stopper))?;
        self.settle(&mut exit);
        let calls = output.lines().filter_map(|line| serde_json::from_str(line.strip_prefix(CALL_PREFIX)?).ok());
        Ok(Ended { printed: calls.collect(), exit })
    }

    fn give_orders(&self, sandbox: &Sandbox, spec: &mut Spec, budget: Budget) -> Result<()> {
        let orders = Orders {
            budget,
            backends: sandbox.path(BACKENDS).into(),
            installed: self.toolchain.identity.provers.clone(),
            isabelle: self.toolchain.isabelle.clone(),
        };
        spec.set_env(ORDERS_VARIABLE, serde_json::to_string(&orders)?);
        Ok(())
    }

    fn add_stand_ins(&self, sandbox: &Sandbox, spec: &mut Spec) -> Result<()> {
        let own = shlex::try_join(sandbox.bring_own_program(spec)?.iter().map(String::as_str))?;
        let backends = format!("{GRADER}/lib/tlapm/backends");
        let folder = format!("{backends}/bin");
        spec.mounts.extend([
            Mount::Program {
                source: self.toolchain.parts()?.tlapm.join("bin/tlapm"),
                target: format!("{GRADER}/bin/tlapm").into(),
            },
            Mount::symlink(format!("{GRADER}/lib/tlapm/stdlib"), sandbox.path(STDLIB)),
        ]);
        // A missing prover has one too, so that nothing depends on how tlapm complains of it.
        for prover in Prover::ALL {
            // tlapm asks each prover for its version, and parses only Zenon's.
            let version = match prover {
                Prover::Zenon => {
                    format!("exec {} -v", shlex::try_quote(&sandbox.path(&format!("{BACKENDS}/bin/zenon")))?)
                }
                _ => format!("echo {prover}"),
            };
            let script = format!(
                "case $1 in -v|-version|--version|version) {version}; exit;; esac\nexec {own} {PROVER_COMMAND} {prover} \"$@\""
            );
            spec.seeds.push(Seed::script(format!("{folder}/{prover}"), &script));
            if prover == Prover::Isabelle {
                // Newer releases start Poly/ML by its path, and read the version from a file.
                spec.seeds.push(Seed::script(format!("{backends}/{}/poly/poly", isabelle::TRIMMED), &script));
                spec.seeds.push(Seed::script(format!("{folder}/cat"), &version));
            }
        }
        spec.seeds.push(Seed::script(
            format!("{folder}/ptl_to_trp"),
            "while IFS= read -r line || [ -n \"$line\" ]; do printf '%s\\n' \"$line\"; done <\"$2\"",
        ));
        // tlapm lists processes only to kill a prover on its own timeout, which never comes.
        spec.seeds.push(Seed::script(format!("{folder}/ps"), "echo ' PID PPID PID'"));
        // A prover that happens to be on the host is no part of the toolchain's digest.
        spec.set_env("PATH", sandbox.path(&folder));
        Ok(())
    }
}
