//! SANY processes that stay up between checks, since starting Java costs ten times what SANY's own work does.
//!
//! SANY takes many files on one command line and starts afresh for each. With `-d` it waits at a prompt
//! after a file that it accepts, which is when the next check's modules are put in place. It exits at
//! the first file that it rejects, so whatever a broken submission leaves behind ends with the process.

use std::fs;
use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use nix::poll::{PollFd, PollFlags, poll};

use super::sany::is_acceptance;
use super::tools::{Modules, Prepared, Tools};
use crate::sandbox::{Merged, Process, Streams};
use crate::tla::SourceFile;

/// The command line is fixed, so it names a module that extends the one to check.
const ENTRY: &str = "TlapsBenchEntry";
const PROMPT: &str = "*** TLA+ semantic graph exploration tool";
/// SANY never forgets a name, so this bounds its memory.
const CHECKS_PER_PROCESS: usize = 200;
/// After this a new SANY decides, so no verdict depends on it.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL_MILLISECONDS: u16 = 100;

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
        let accepted = asked.and_then(|resident| resident.accept(tools, modules));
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
        let Prepared { sandbox, mut spec } = tools.sany_command(&with_entry(modules), false)?;
        spec.argv.push("-d".into());
        spec.argv.extend(std::iter::repeat_n(format!("{ENTRY}.tla"), CHECKS_PER_PROCESS));
        spec.limits.wall = None;
        let Merged { streams, input, output } = Streams::merged()?;
        Ok(Self { process: sandbox.spawn(spec, streams)?, input, output: BufReader::new(output), checks: 0 })
    }

    fn resume(mut self, modules: &Modules) -> Result<Self> {
        let workspace = self.process.workspace();
        for entry in fs::read_dir(&workspace)? {
            fs::remove_file(entry?.path())?;
        }
        for file in with_entry(modules) {
            fs::write(workspace.join(file.name()), file.text)?;
        }
        self.input.write_all(b"quit\n")?;
        Ok(self)
    }

    fn accept(mut self, tools: &Tools, modules: &Modules) -> Result<Self> {
        let is_cancelled = || tools.cancellations.iter().any(|cancellation| cancellation.is_cancelled());
        let output = read_to_prompt(&mut self.output, is_cancelled)?;
        if !is_acceptance(&output, modules) {
            bail!("it has objected");
        }
        self.checks += 1;
        Ok(self)
    }
}

/// It polls, since a resident outlives the check and so must not be left registered with its cancellations.
fn read_to_prompt(pipe: &mut BufReader<PipeReader>, is_cancelled: impl Fn() -> bool) -> Result<String> {
    let (started, mut output) = (Instant::now(), Vec::new());
    loop {
        ensure!(!is_cancelled(), "the check was cancelled");
        ensure!(started.elapsed() < PATIENCE, "it is stuck");
        let readable = PollFd::new(pipe.get_ref().as_fd(), PollFlags::POLLIN);
        if pipe.buffer().is_empty() && poll(&mut [readable], POLL_MILLISECONDS).unwrap_or(0) == 0 {
            continue;
        }
        let available = pipe.fill_buf()?;
        ensure!(!available.is_empty(), "it has ended");
        let taken = available.find_byte(b'\n').map_or(available.len(), |end| end + 1);
        output.extend_from_slice(&available[..taken]);
        pipe.consume(taken);
        let last_line = output.lines_with_terminator().next_back().unwrap_or_default();
        if last_line.starts_with_str(PROMPT) && last_line.ends_with(b"\n") {
            return Ok(String::from_utf8_lossy(&output).into_owned());
        }
    }
}

fn with_entry(modules: &Modules) -> Vec<SourceFile> {
    let entry = format!("---- MODULE {ENTRY} ----\nEXTENDS {}\n====\n", modules[0].module);
    [modules, &[SourceFile::new(ENTRY, entry)]].concat()
}

#[test]
fn the_wait_for_a_silent_sany_can_be_cancelled() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let (mut pipe, asked) = (BufReader::new(reader), std::cell::Cell::new(0));
    write!(writer, "parsed\n{PROMPT}\nhalf a li").unwrap();
    assert_eq!(read_to_prompt(&mut pipe, || false).unwrap(), format!("parsed\n{PROMPT}\n"));
    let cancelled = read_to_prompt(&mut pipe, || asked.replace(asked.get() + 1) == 3);
    assert_eq!(cancelled.unwrap_err().to_string(), "the check was cancelled");
}
