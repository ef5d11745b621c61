//! The append-only file that is a run's only state. Every result file is derived from it.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::history::History;
use crate::support::files::{append_whole, parent};

#[derive(Serialize, Deserialize)]
pub(crate) struct Line {
    /// Absent in format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(flatten)]
    pub entry: Entry,
}

impl Line {
    pub(crate) fn now(entry: Entry) -> Self {
        Self { at: Some(Timestamp::now()), entry }
    }

    pub(crate) fn text(&self) -> Result<String> {
        Ok(serde_json::to_string(self)? + "\n")
    }
}

pub(crate) struct Scan {
    /// Of the whole lines. A torn last one is no entry.
    pub length: u64,
    /// The numbers of the lines that cannot be read.
    pub damaged: Vec<usize>,
}

/// Gives each line that can be read to `visit`.
pub(crate) fn scan(path: &Path, visit: impl FnMut(Line) -> Result<()>) -> Result<Scan> {
    scan_from(path, 0, visit)
}

/// Lengths and numbers count from `offset`, where a line begins.
pub(crate) fn scan_from(path: &Path, offset: u64, visit: impl FnMut(Line) -> Result<()>) -> Result<Scan> {
    let file = File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| file));
    scan_lines(BufReader::new(file.with_context(|| format!("cannot read {}", path.display()))?), visit)
}

pub(crate) fn scan_lines(mut reader: impl BufRead, mut visit: impl FnMut(Line) -> Result<()>) -> Result<Scan> {
    let (mut found, mut bytes) = (Scan { length: 0, damaged: Vec::new() }, Vec::new());
    for number in 1.. {
        bytes.clear();
        reader.read_until(b'\n', &mut bytes).context("cannot read the journal")?;
        if !bytes.ends_with(b"\n") {
            break;
        }
        found.length += bytes.len() as u64;
        match serde_json::from_slice(&bytes) {
            Ok(line) => visit(line)?,
            Err(_) if bytes.trim_ascii().is_empty() => {}
            Err(_) => found.damaged.push(number),
        }
    }
    Ok(found)
}

pub(crate) struct Contents {
    pub history: History,
    pub scan: Scan,
}

pub(crate) fn read(path: &Path) -> Result<Contents> {
    let mut history = History::default();
    let found = scan(path, |line| {
        history.apply(line.entry);
        Ok(())
    })?;
    Ok(Contents { history, scan: found })
}

/// Open for writing, by one runner at a time.
pub(crate) struct Journal {
    file: File,
    length: Mutex<u64>,
    history: Mutex<History>,
    pub damaged: Vec<usize>,
}

impl Journal {
    pub(crate) fn open(path: &Path, warn: &dyn Fn(&str)) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .with_context(|| format!("cannot write {}; choose another --output-dir", path.display()))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "another runner is working in {}; wait for it, or choose another --output-dir",
                parent(path).display()
            ),
            Err(TryLockError::Error(error)) => {
                warn(&format!("this file system has no locks ({error}), so start only one runner in this folder"))
            }
        }
        let Contents { history, scan: Scan { length, damaged } } = read(path)?;
        file.set_len(length)?;
        Ok(Self { file, length: Mutex::new(length), history: Mutex::new(history), damaged })
    }

    /// Returns once the entry is on disk.
    pub(crate) fn append(&self, entry: Entry) -> Result<()> {
        self.jot(entry).and_then(|()| self.sync())
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.file.sync_data().context("cannot write the journal")
    }

    /// The entry outlives the runner, but perhaps not the machine.
    pub(crate) fn jot(&self, entry: Entry) -> Result<()> {
        let line = Line::now(entry);
        let (text, mut length) = (line.text()?, self.length.lock().unwrap());
        // Where there are no locks, this is how a second runner is noticed before it does harm.
        if self.file.metadata()?.len() != *length {
            bail!("another runner has written to the journal; let only one work in a folder");
        }
        append_whole(&self.file, text.as_bytes()).context("cannot write the journal")?;
        *length += text.len() as u64;
        self.history().apply(line.entry);
        Ok(())
    }

    pub(crate) fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap()
    }
}
