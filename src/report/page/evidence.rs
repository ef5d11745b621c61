//! Collects what the page shows of each round of each task, from a run's folder or its bundle.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::excerpt::{Ends, Listing};
use crate::bundle::{self, EVIDENCE};
use crate::check::{MAX_SUBMISSION_BYTES, Reason, TheoremVerdict, Verdict};
use crate::report::Run;
use crate::report::load::Evidence;
use crate::run::folder::{JOURNAL, task_folder};
use crate::run::{Check, Record, read_checks};
use crate::support::excerpt;
use crate::support::files::{decode_text, stays_inside};

const PROOF: &str = "agent/solution.tla";
const GRADING: &str = "grading/check.json";
/// All that the original harness keeps of its grading.
const GRADING_TEXT: &str = "grading/check.result";
const TRANSCRIPT: &str = "agent/transcript.txt";
const MAX_GRADING_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub attempt: usize,
    pub round: usize,
}

impl Place {
    /// Of a round's folder, below its task's.
    fn of(folder: &Path) -> Option<Self> {
        let mut place = Self { attempt: 1, round: 0 };
        for pair in folder.iter().map(|part| part.to_str()).collect::<Option<Vec<_>>>()?.chunks(2) {
            match pair {
                ["attempts", name] => place.attempt = name.strip_prefix("attempt-")?.parse().ok()?,
                ["continuations", name] => place.round = name.strip_prefix("round-")?.parse().ok()?,
                _ => return None,
            }
        }
        Some(place)
    }
}

#[derive(Deserialize)]
pub struct Grading {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    #[serde(default)]
    pub theorems: Vec<TheoremVerdict>,
}

#[derive(Default)]
pub struct Round {
    pub grading: Option<Grading>,
    pub grading_text: Option<Ends>,
    /// Whole, until the lines at fault are known.
    proof: Option<String>,
    pub listing: Option<Listing>,
    pub transcript: Option<Ends>,
    /// The first and the last, each with its number.
    pub checks: VecDeque<(usize, Check)>,
}

pub type Rounds = BTreeMap<Place, Round>;

impl Round {
    fn trim(&mut self, room: usize) {
        const SHORTEST_REASON: usize = 200;
        let reasons = self.grading.iter().flat_map(|grading| &grading.reasons);
        let faults: Vec<usize> = reasons.filter_map(|reason| reason.line).collect();
        if let Some(proof) = self.proof.take() {
            self.listing = Some(Listing::of(&proof, &faults, room / 3));
        }
        if let Some(Grading { reasons, .. }) = &mut self.grading {
            self.grading_text = None;
            reasons.truncate(room / 8 / SHORTEST_REASON + 1);
            let longest = (room / 8 / reasons.len().max(1)).max(SHORTEST_REASON);
            reasons.iter_mut().for_each(|reason| reason.message = excerpt(&reason.message, longest));
        }
    }

    fn add_check(&mut self, check: Check, room: usize) {
        const BYTES_OF_A_ROW: usize = 250;
        let most = (room / 8 / BYTES_OF_A_ROW).clamp(4, 200);
        let number = self.checks.back().map_or(1, |(last, _)| last + 1);
        self.checks.push_back((number, Check { message: excerpt(&check.message, 160), ..check }));
        if self.checks.len() > most {
            self.checks.remove(most / 4);
        }
    }
}

struct Gatherer<'a> {
    records: &'a [Record],
    room: usize,
    found: Vec<Rounds>,
    /// The task whose files are being read. They come together.
    open: Option<usize>,
}

/// For each record, in at most about `room` bytes.
pub fn gather(run: &Run, room: usize) -> Result<Vec<Rounds>> {
    let found = run.records.iter().map(|_| Rounds::new()).collect();
    let mut gatherer = Gatherer { records: &run.records, room, found, open: None };
    match &run.evidence {
        Evidence::None => {}
        Evidence::Folder(root) => gatherer.read_folder(root)?,
        Evidence::Bundle(path) => gatherer.read_bundle(path)?,
    }
    gatherer.close_task();
    Ok(gatherer.found)
}

impl Gatherer<'_> {
    fn task_folders(&self) -> Vec<(PathBuf, usize)> {
        let folders = self.records.iter().map(|record| task_folder(&record.benchmark)).zip(0..);
        folders.filter(|(folder, _)| stays_inside(folder)).collect()
    }

    fn read_folder(&mut self, root: &Path) -> Result<()> {
        for (folder, position) in self.task_folders() {
            let folder = root.join(folder);
            let may_hold_any = |entry: &walkdir::DirEntry| {
                entry.depth() != 1 || !["input", "checked"].iter().any(|name| entry.file_name() == *name)
            };
            let entries = walkdir::WalkDir::new(&folder).into_iter().filter_entry(may_hold_any).flatten();
            for entry in entries.filter(|entry| entry.file_type().is_file()) {
                if let Some(shown) = classify(entry.path().strip_prefix(&folder)?) {
                    self.read_file(position, shown, &mut File::open(entry.path())?)?;
                }
            }
        }
        File::open(root.join(JOURNAL)).map_or(Ok(()), |mut journal| self.read_journal(&mut journal))
    }

    fn read_bundle(&mut self, path: &Path) -> Result<()> {
        let folders = self.task_folders().into_iter();
        let tasks: HashMap<PathBuf, usize> =
            folders.map(|(folder, position)| (Path::new(EVIDENCE).join(folder), position)).collect();
        let visit = |name: &str, content: &mut dyn Read| {
            if name == JOURNAL {
                return self.read_journal(content);
            }
            let task = Path::new(name).ancestors().find_map(|folder| Some((folder, *tasks.get(folder)?)));
            match task
                .and_then(|(folder, position)| Some((position, classify(Path::new(name).strip_prefix(folder).ok()?)?)))
            {
                Some((position, shown)) => self.read_file(position, shown, content),
                None => Ok(()),
            }
        };
        bundle::verify(path, visit).map(drop)
    }

    fn read_journal(&mut self, journal: &mut dyn Read) -> Result<()> {
        let positions: HashMap<&str, usize> =
            self.records.iter().map(|record| record.benchmark.as_str()).zip(0..).collect();
        read_checks(BufReader::new(journal), |check| {
            let Some(&position) = positions.get(check.slot.task.as_str()) else { return };
            let (place, room) =
                (Place { attempt: check.slot.attempt, round: check.slot.round }, self.room_of(position));
            if let Some(round) = self.round(position, place) {
                round.add_check(check, room);
            }
        })
    }

    fn expected_rounds(&self, position: usize) -> usize {
        let record = &self.records[position];
        record.attempts.len().max(1 + record.continuations.as_ref().map_or(0, Vec::len))
    }

    fn room_of(&self, position: usize) -> usize {
        (self.room / self.expected_rounds(position)).max(1 << 10)
    }

    /// `None` past what a task can have with those that were left out: a bundle may hold anything.
    fn round(&mut self, position: usize, place: Place) -> Option<&mut Round> {
        let most = 2 * self.expected_rounds(position) + 8;
        let rounds = &mut self.found[position];
        (rounds.len() < most || rounds.contains_key(&place)).then(|| rounds.entry(place).or_default())
    }

    fn read_file(&mut self, position: usize, Shown { place, kind }: Shown, content: &mut dyn Read) -> Result<()> {
        if self.open != Some(position) {
            self.close_task();
            self.open = Some(position);
        }
        let room = self.room_of(position);
        let Some(round) = self.round(position, place) else { return Ok(()) };
        match kind {
            PROOF => {
                let mut bytes = Vec::new();
                content.take(MAX_SUBMISSION_BYTES).read_to_end(&mut bytes)?;
                round.proof = Some(decode_text(&bytes));
            }
            GRADING => round.grading = serde_json::from_reader(BufReader::new(content.take(MAX_GRADING_BYTES))).ok(),
            GRADING_TEXT => round.grading_text = Some(Ends::read(content, room / 8)?),
            _ => round.transcript = Some(Ends::read(content, room / 2)?).filter(|text| !text.start.is_empty()),
        }
        Ok(())
    }

    fn close_task(&mut self) {
        if let Some(position) = self.open.take() {
            let room = self.room_of(position);
            self.found[position].values_mut().for_each(|round| round.trim(room));
        }
    }
}

/// One of the files that a page shows.
struct Shown {
    place: Place,
    /// Its path in a round's folder.
    kind: &'static str,
}

/// `name` is below a task's folder. The original harness keeps a continuation's files with no folders around them.
fn classify(name: &Path) -> Option<Shown> {
    let kind = [PROOF, GRADING, GRADING_TEXT, TRANSCRIPT]
        .into_iter()
        .find(|kind| Path::new(kind).file_name() == name.file_name())?;
    let folder = name.ancestors().nth(if name.ends_with(kind) { 2 } else { 1 })?;
    Some(Shown { place: Place::of(folder)?, kind })
}
