//! Leaves that are already decided, so that a check after an edit redoes only what the edit can affect.
//!
//! tlapm's own fingerprints are never used. One cache serves one task on one toolchain, and the grader starts with none.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use super::decision::Decision;
use super::turns::Turns;
use super::verdict::RULES_VERSION;
use crate::support::digest::Digest;
use crate::support::files::{append_whole, cache_dir};
use crate::tla::steps::Leaf;
use crate::toolchain::Toolchain;

/// Past this, a cache starts afresh. A proof of 40,000 obligations takes a tenth of it.
const MAX_BYTES: usize = 200 << 20;

/// With `None`, the key says that SANY has accepted something.
type Entry = (Digest, Option<Decision>);

/// The default keeps nothing.
#[derive(Default)]
pub struct StepCache {
    entries: Option<Mutex<HashMap<Digest, Option<Decision>>>>,
    /// Each entry is a line that is written as soon as it is known, so a check that is killed keeps its work.
    log: Option<File>,
    bytes: AtomicUsize,
    pub(super) turns: Turns,
}

impl StepCache {
    pub fn in_memory() -> Self {
        Self { entries: Some(Mutex::default()), ..Self::default() }
    }

    /// The one on disk for the task with the hash `input`.
    pub fn open(input: Digest, toolchain: &Toolchain) -> Result<Self> {
        let folder = cache_dir()?.join("steps");
        let path = folder.join(Digest::of_json(&(RULES_VERSION, toolchain.identity.digest, input)).short());
        std::fs::create_dir_all(&folder)?;
        let log = File::options().append(true).create(true).open(&path)?;
        if log.metadata()?.len() > MAX_BYTES as u64 {
            log.set_len(0)?;
        }
        let text = std::fs::read(&path)?;
        // A torn line only fails to load.
        let entries =
            text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok()).collect();
        Ok(Self { entries: Some(Mutex::new(entries)), log: Some(log), bytes: text.len().into(), ..Self::default() })
    }

    /// About as many as it takes up.
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub(super) fn is_kept(&self) -> bool {
        self.entries.is_some()
    }

    fn add(&self, new: impl IntoIterator<Item = Entry>) {
        let Some(entries) = &self.entries else { return };
        let new: Vec<Entry> = new.into_iter().collect();
        let lines: String = new.iter().flat_map(serde_json::to_string).map(|line| line + "\n").collect();
        let mut entries = entries.lock().unwrap();
        if let Some(log) = &self.log {
            _ = append_whole(log, lines.as_bytes()).inspect_err(|error| tracing::debug!("the step cache: {error}"));
        }
        if self.bytes.fetch_add(lines.len(), Ordering::Relaxed) > MAX_BYTES {
            *entries = HashMap::new();
            self.bytes.store(lines.len(), Ordering::Relaxed);
        }
        entries.extend(new);
    }

    fn acceptance(of: Digest) -> Digest {
        Digest::of(format!("SANY {of}"))
    }

    /// Whether SANY has accepted the text with the digest `text`.
    pub(super) fn is_accepted(&self, text: Digest) -> bool {
        self.entries.as_ref().is_some_and(|entries| entries.lock().unwrap().contains_key(&Self::acceptance(text)))
    }

    pub(super) fn learn_accepted(&self, texts: impl IntoIterator<Item = Digest>) {
        self.add(texts.into_iter().map(|text| (Self::acceptance(text), None)));
    }

    pub(super) fn recall(&self, leaf: &Leaf) -> Option<Decision> {
        let entries = self.entries.as_ref()?.lock().unwrap();
        let stored = entries.get(&leaf.scope).or(entries.get(&leaf.reach))?.clone()?;
        Some(stored.recalled_at(leaf.span.start().line))
    }

    pub(super) fn learn<'a>(&self, decided: impl IntoIterator<Item = (&'a Leaf, &'a Decision)>) {
        let entry = |(leaf, decision): (&Leaf, &Decision)| {
            // What took the whole context, or failed in it, may go otherwise in another.
            let key = if decision.needed_whole_context { leaf.scope } else { leaf.reach };
            (key, Some(decision.clone()))
        };
        self.add(decided.into_iter().filter(|(_, decision)| decision.is_final()).map(entry));
    }
}
