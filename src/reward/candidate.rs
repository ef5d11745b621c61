//! One line of input, and the file that it stands for.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_with::{Bytes, serde_as};

use crate::agent::module_in;
use crate::check::{Code, Reason};
use crate::suite::Task;
use crate::tla::template::Hole;

/// Its fields are read one by one, so that a fault in one leaves the `id` to answer with.
pub struct Line(Result<BTreeMap<String, Box<RawValue>>, String>);

/// What a model wrote. A lone surrogate in it is the model's fault, and no fault of the line.
#[serde_as]
#[derive(Deserialize)]
struct Written(#[serde_as(as = "Bytes")] Vec<u8>);

impl Written {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

pub struct Candidate {
    pub task: String,
    form: Form,
}

enum Form {
    /// For a task with one theorem, its id is `None`.
    Regions {
        helpers: String,
        proofs: BTreeMap<Option<String>, String>,
    },
    File(Vec<u8>),
    /// A model's whole reply to the prompt of `list --json`.
    Answer(String),
}

impl Line {
    pub fn read(text: &[u8], limit: u64) -> Self {
        if text.len() as u64 > limit {
            return Self(Err(format!("the line is longer than the limit of {}", ByteSize(limit))));
        }
        let parsed = serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
        Self(parsed.map_err(|error| format!("the line is not one JSON object in UTF-8: {error}")))
    }

    pub fn raw(&self, field: &str) -> Option<Box<RawValue>> {
        self.0.as_ref().ok()?.get(field).filter(|value| value.get() != "null").cloned()
    }

    fn text(&self, field: &str) -> Result<Option<Written>> {
        let read =
            |value: Box<RawValue>| serde_json::from_str(value.get()).ok().filter(|_| value.get().starts_with('"'));
        self.raw(field).map(|value| read(value).with_context(|| format!("`{field}` must be a string"))).transpose()
    }

    /// In a module task, `proof` is an object with a proof for each theorem's id.
    fn proofs(&self) -> Result<Option<BTreeMap<Option<String>, String>>> {
        let Some(several) = self.raw("proof").filter(|value| value.get().starts_with('{')) else {
            return Ok(self.text("proof")?.map(|proof| [(None, proof.text())].into()));
        };
        let proofs: BTreeMap<String, Written> =
            serde_json::from_str(several.get()).context("each `proof` must be a string")?;
        Ok(Some(proofs.into_iter().map(|(id, proof)| (Some(id), proof.text())).collect()))
    }

    pub fn candidate(&self) -> Result<Candidate> {
        self.0.as_ref().map_err(|why| anyhow!("{why}"))?;
        let task = self.text("task")?.context("the line has no `task`; `tlaps-bench list` shows the ids")?.text();
        let form = match (self.proofs()?, self.text("helpers")?, self.text("file")?, self.text("answer")?) {
            (Some(proofs), helpers, None, None) => {
                Form::Regions { helpers: helpers.map(|text| text.text()).unwrap_or_default(), proofs }
            }
            (None, None, Some(file), None) => Form::File(file.0),
            (None, None, None, Some(answer)) => Form::Answer(answer.text()),
            _ => bail!("give exactly one of `proof`, with any `helpers`; `file`, the whole module's text; or `answer`"),
        };
        Ok(Candidate { task, form })
    }
}

impl Candidate {
    /// The outer error is the caller's, and the inner one the model's.
    pub fn file_for(self, task: &Task) -> Result<Result<Vec<u8>, Reason>> {
        let (helpers, mut proofs) = match self.form {
            Form::File(file) => return Ok(Ok(file)),
            Form::Answer(answer) => return Ok(module_in(task, &answer)),
            Form::Regions { helpers, proofs } => (helpers, proofs),
        };
        let holes = &task.template.holes;
        if let [_, Hole::Proof(only @ Some(_))] = &holes[..] {
            proofs.remove(&None).into_iter().for_each(|proof| _ = proofs.insert(only.clone(), proof));
        }
        let body = |hole: &Hole| match hole {
            Hole::Helpers => helpers.clone(),
            Hole::Proof(id) => proofs.remove(id).unwrap_or("PROOF OMITTED".into()),
        };
        let bodies: Vec<String> = holes.iter().map(body).collect();
        let ids: Vec<&String> =
            holes.iter().filter_map(|hole| if let Hole::Proof(id) = hole { id.as_ref() } else { None }).collect();
        let wanted = if ids.is_empty() { "a string".to_owned() } else { format!("an object with keys among {ids:?}") };
        ensure!(proofs.is_empty(), "for this task, `proof` must be {wanted}");
        if !helpers.trim().is_empty() && !holes.contains(&Hole::Helpers) {
            return Ok(Err(Reason::new(
                Code::OutsideRegion,
                None,
                "this task takes no helpers; use DEFINE and steps in the proof",
            )));
        }
        Ok(Ok(task.template.fill(&bodies).into_bytes()))
    }
}
