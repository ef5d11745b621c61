//! SANY processes that stay up between checks, since starting Java costs ten times what SANY's own work does.
//!
//! SANY takes many files on one command line and starts afresh for each. With `-d` it waits at a prompt
//! after a file that it accepts, which is when the next check's modules are put in place. It exits at
//! the first file that it rejects, so whatever a broken submission leaves behind ends with the process.

use std::fs;
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};

use super::sany::is_acceptance;
use super::tools::{Modules, Tools};
use crate::sandbox::{Process, Streams};

/// The command line is fixed, so it names a module that extends the one to check.
const ENTRY: &str = "TlapsBenchEntry";
const PROMPT: &str = "*** TLA+ semantic graph exploration tool";
/// SANY never forgets a name, so this bounds its memory.
const CHECKS_PER_PROCESS: usize = 200;

#[derive(Default)]
pub struct Residents {
    idle: Mutex<Vec<Resident>>,
    has_been_asked: AtomicBool,
}

impl Residents {
    /// Whether one of them accepts `modules`. `None` for the first check, which may be the only one.
    pub fn accept(&self, tools: &Tools, modules: &Modules) -> Option<bool> {
        if !self.has_been_asked.swap(true, Ordering::Relaxed) {
            return None;
        }
        let idle = self.idle.lock().unwrap().pop();
        let asked = match idle {
            Some(resident) => resident.resume(modules),
            None => Resident::start(tools, modules),
        };
        let accepted = asked.and_then(|resident| resident.accept(modules));
        let resident = accepted.inspect_err(|error| tracing::debug!("resident SANY: {error:#}"));
        let is_accepted = resident.is_ok();
        self.idle.lock().unwrap().extend(resident.ok().filter(|resident| resident.checks < CHECKS_PER_PROCESS));
        Some(is_accepted)
    }
}

struct Resident {
    process: Process,
    input: PipeWriter,
    output: BufReader<PipeReader>,
    checks: usize,
}

impl Resident {
    fn start(tools: &Tools, modules: &Modules) -> Result<Self> {
        let (sandbox, mut spec) = tools.sany_command(&with_entry(modules), false)?;
        spec.argv.push("-d".into());
        spec.argv.extend(std::iter::repeat_n(format!("{ENTRY}.tla"), CHECKS_PER_PROCESS));
        spec.limits.wall = None;
        let (streams, input, output) = Streams::merged()?;
        Ok(Self { process: sandbox.spawn(spec, streams)?, input, output: BufReader::new(output), checks: 0 })
    }

    fn resume(mut self, modules: &Modules) -> Result<Self> {
        let workspace = self.process.workspace();
        for entry in fs::read_dir(&workspace)? {
            fs::remove_file(entry?.path())?;
        }
        for (name, text) in with_entry(modules) {
            fs::write(workspace.join(format!("{name}.tla")), text)?;
        }
        self.input.write_all(b"quit\n")?;
        Ok(self)
    }

    fn accept(mut self, modules: &Modules) -> Result<Self> {
        let mut output = String::new();
        loop {
            let start = output.len();
            if self.output.read_line(&mut output)? == 0 {
                bail!("it has ended");
            }
            if output[start..].starts_with(PROMPT) {
                break;
            }
        }
        if !is_acceptance(&output, modules) {
            bail!("it has objected");
        }
        self.checks += 1;
        Ok(self)
    }
}

fn with_entry(modules: &Modules) -> Vec<(String, String)> {
    let entry = format!("---- MODULE {ENTRY} ----\nEXTENDS {}\n====\n", modules[0].0);
    [modules, &[(ENTRY.to_owned(), entry)]].concat()
}
