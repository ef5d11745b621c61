//! Model traffic on disk, one exchange a line.
//!
//! Every request repeats the conversation so far. Each message is therefore stored once, as a
//! numbered piece, and a request lists runs of piece numbers.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::format::Stop;
use super::secrets::Secrets;
use super::usage::Usage;
use crate::support::digest::Digest;
use crate::support::files::append_whole;

pub(crate) const FILE: &str = "traffic.jsonl";

#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub path: String,
    /// Zero for a request that was cut off before the provider had sent any.
    pub status: u16,
    pub content_type: String,
    /// In a stream, the pieces of each text are joined.
    pub body: String,
    /// False if the stream broke off.
    pub whole: bool,
    #[serde(default)]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Field {
    Piece(usize),
    /// An array, as the first and last number of each run of consecutive pieces.
    Runs(Vec<[usize; 2]>),
}

#[derive(Serialize)]
struct Line<'a> {
    /// Those not seen before. Numbers go on from the previous line's.
    pieces: Vec<&'a Value>,
    request: BTreeMap<&'a str, Field>,
    #[serde(flatten)]
    answer: &'a Answer,
}

pub(crate) struct Recorder {
    path: PathBuf,
    numbers: HashMap<Digest, usize>,
}

impl Recorder {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, numbers: HashMap::new() }
    }

    pub(crate) fn record<'a>(&mut self, request: &'a Value, answer: &'a Answer, secrets: &Secrets) -> Result<()> {
        let (mut pieces, known) = (Vec::new(), self.numbers.len());
        let mut number = |piece: &'a Value| {
            let next = self.numbers.len();
            *self.numbers.entry(Digest::of(piece.to_string())).or_insert_with(|| {
                pieces.push(piece);
                next
            })
        };
        let mut fields = BTreeMap::new();
        for (name, value) in request.as_object().into_iter().flatten() {
            let field = match value.as_array() {
                Some(items) => {
                    let numbers: Vec<usize> = items.iter().map(&mut number).collect();
                    Field::Runs(numbers.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[run.len() - 1]]).collect())
                }
                None => Field::Piece(number(value)),
            };
            fields.insert(name.as_str(), field);
        }
        let mut line = serde_json::to_vec(&Line { pieces, request: fields, answer })?;
        line.push(b'\n');
        secrets.scrub(&mut line);
        let written =
            File::options().create(true).append(true).open(&self.path).and_then(|file| append_whole(&file, &line));
        // Later lines must not refer to pieces that never reached the disk.
        Ok(written.inspect_err(|_| self.numbers.retain(|_, number| *number < known))?)
    }
}

/// Requests differ from run to run in ids and times, so answers are given back by order.
pub(crate) struct Replay(Option<Lines<BufReader<File>>>);

impl Replay {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        // An agent that was never answered leaves a folder with no such file.
        if folder.is_dir() && !path.exists() {
            return Ok(Self(None));
        }
        let file = File::open(&path).with_context(|| format!("there is no recording at {}", path.display()))?;
        Ok(Self(Some(BufReader::new(file).lines())))
    }

    fn answers(&mut self) -> impl Iterator<Item = Answer> {
        self.0.iter_mut().flatten().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok())
    }

    pub(crate) fn next(&mut self, path: &str) -> Option<Answer> {
        self.answers().find(|answer| answer.whole && answer.path == path)
    }
}

#[derive(Deserialize)]
struct StoredLine {
    pieces: Vec<Value>,
    request: BTreeMap<String, Field>,
    #[serde(flatten)]
    answer: Answer,
}

/// A request as it was sent.
pub(crate) struct Recorded<'a> {
    pieces: &'a [Value],
    fields: BTreeMap<String, Field>,
}

impl Recorded<'_> {
    /// The elements of a field that is an array, or the field itself.
    pub(crate) fn field(&self, name: &str) -> Vec<&Value> {
        match self.fields.get(name) {
            Some(Field::Piece(number)) => self.pieces.get(*number).into_iter().collect(),
            Some(Field::Runs(runs)) => {
                runs.iter().filter_map(|[first, last]| self.pieces.get(*first..=*last)).flatten().collect()
            }
            None => Vec::new(),
        }
    }
}

/// Visits each exchange in `folder`, and tells it whether it is the last.
pub(crate) fn read(folder: &Path, mut visit: impl FnMut(Recorded, Answer, bool)) -> Result<()> {
    let Replay(lines) = Replay::open(folder)?;
    // After a line that cannot be read, the numbers of the pieces are lost.
    let lines = lines.into_iter().flatten().map_while(|line| serde_json::from_str::<StoredLine>(&line.ok()?).ok());
    let (mut lines, mut pieces) = (lines.peekable(), Vec::new());
    while let Some(line) = lines.next() {
        pieces.extend(line.pieces);
        visit(Recorded { pieces: &pieces, fields: line.request }, line.answer, lines.peek().is_none());
    }
    Ok(())
}

/// What the exchanges that are recorded in `folder` used.
pub(crate) fn recorded_usage(folder: &Path) -> Usage {
    Replay::open(folder).map(|mut recording| recording.answers().map(|answer| answer.usage).sum()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_grows_with_the_conversation_and_replays_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let mut recorder = Recorder::new(folder.path().join(FILE));
        let mut messages = Vec::new();
        for turn in 0..100 {
            messages.push(format!("{turn}{}", "x".repeat(1000)));
            let answer = Answer {
                path: "messages".into(),
                status: 200,
                content_type: String::new(),
                body: turn.to_string(),
                whole: turn != 1,
                usage: Usage::default(),
                stop: None,
            };
            recorder
                .record(&serde_json::json!({"model": "m", "messages": messages}), &answer, &Secrets::default())
                .unwrap();
        }
        assert!(folder.path().join(FILE).metadata().unwrap().len() < 100 * 1500);
        let mut replay = Replay::open(folder.path()).unwrap();
        assert_eq!([(); 2].map(|()| replay.next("messages").unwrap().body), ["0", "2"]);
    }
}
