//! The report: one page that needs no network and runs no script.
//!
//! Proofs and transcripts are written out as they are read, one file at a time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use askama::Template;

use super::chart::{self, Chart};
use super::load::{Evidence, source_of};
use super::scorecard::{dollars, duration, interval};
use super::{Run, Score, Scoring};
use crate::bundle::{self, EVIDENCE};
use crate::check::Verdict;
use crate::run::Record;
use crate::run::folder::task_folder;
use crate::suite::Mode;
use crate::support::files::{files_under, stays_inside};

/// Of each file. The run or its bundle has the rest.
const MAX_SHOWN_BYTES: u64 = 256 << 10;
const SHOWN: [(&str, &str); 3] =
    [("agent/solution.tla", "Proof"), ("grading/check.result", "Check"), ("agent/transcript.txt", "Transcript")];

struct Row<'a> {
    id: &'a str,
    source: usize,
    steps: Option<u64>,
    /// For each run, the record's position and the record.
    cells: Vec<Option<(usize, &'a Record)>>,
}

impl Row<'_> {
    fn agreement(&self) -> &'static str {
        let passes = || self.cells.iter().flatten().map(|(_, record)| record.check_verdict == Verdict::Pass);
        match (passes().any(|passed| passed), passes().all(|passed| passed)) {
            (_, true) => "all",
            (true, false) => "some",
            (false, _) => "none",
        }
    }
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    runs: &'a [&'a Run],
    scores: &'a [Score],
    charts: [Chart; 2],
    sources: Vec<&'a str>,
    rows: Vec<Row<'a>>,
}

#[derive(Template)]
#[template(path = "task.html")]
struct TaskHeading<'a> {
    anchor: String,
    run: &'a Run,
    record: &'a Record,
}

#[derive(Template)]
#[template(
    ext = "html",
    source = "<details{% if open %} open{% endif %}><summary>{{ title }}</summary><pre>{{ text }}</pre></details>\n"
)]
struct Excerpt<'a> {
    title: &'a str,
    text: &'a str,
    open: bool,
}

pub fn write(runs: &[Run], out: &mut dyn Write) -> Result<()> {
    let mut ranked: Vec<(&Run, Score)> = runs.iter().map(|run| (run, run.score(Scoring::Equal))).collect();
    ranked.sort_by(|(_, a), (_, b)| {
        b.spec_pass_rate.total_cmp(&a.spec_pass_rate).then(b.task_micro.total_cmp(&a.task_micro))
    });
    let (runs, scores): (Vec<&Run>, Vec<Score>) = ranked.into_iter().unzip();
    let sources: Vec<&str> =
        runs.iter().flat_map(|run| &run.records).map(source_of).collect::<BTreeSet<_>>().into_iter().collect();
    let mut rows: BTreeMap<(Mode, &str), Row> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate() {
        for (position, record) in run.records.iter().enumerate() {
            let source = sources.binary_search(&source_of(record)).unwrap_or_default();
            let row = rows.entry((record.mode, &record.benchmark)).or_insert_with(|| Row {
                id: &record.benchmark,
                source,
                steps: None,
                cells: vec![None; runs.len()],
            });
            (row.steps, row.cells[index]) = (row.steps.or(record.gt_proof_steps), Some((position, record)));
        }
    }
    let charts = [chart::against_cost(&scores), chart::against_length(&runs)];
    Page { runs: &runs, scores: &scores, charts, sources, rows: rows.into_values().collect() }.write_into(out)?;
    for (index, run) in runs.iter().enumerate() {
        Sections { out, run, index, open: None, written: vec![false; run.records.len()] }.write_all()?;
    }
    Ok(out.write_all(b"</body></html>\n")?)
}

/// One section for each task of a run. The page shows only the one that a link points at.
struct Sections<'a> {
    out: &'a mut dyn Write,
    run: &'a Run,
    index: usize,
    open: Option<usize>,
    written: Vec<bool>,
}

impl Sections<'_> {
    fn write_all(mut self) -> Result<()> {
        let run = self.run;
        let folders = run
            .records
            .iter()
            .enumerate()
            .map(|(position, record)| (task_folder(&record.benchmark), position))
            .filter(|(folder, _)| stays_inside(folder));
        match &run.evidence {
            Evidence::None => {}
            Evidence::Folder(root) => {
                for (folder, position) in folders.map(|(folder, position)| (root.join(folder), position)) {
                    for name in
                        files_under(&folder).unwrap_or_default().into_iter().filter(|name| title(name).is_some())
                    {
                        self.file(position, &name, &mut File::open(folder.join(&name))?)?;
                    }
                }
            }
            Evidence::Bundle(path) => {
                let tasks: HashMap<PathBuf, usize> =
                    folders.map(|(folder, position)| (Path::new(EVIDENCE).join(folder), position)).collect();
                bundle::verify(path, |name, content| {
                    match Path::new(name).ancestors().find_map(|folder| Some((folder, *tasks.get(folder)?))) {
                        Some((folder, position)) => self.file(position, Path::new(name).strip_prefix(folder)?, content),
                        None => Ok(()),
                    }
                })?;
            }
        }
        for position in 0..run.records.len() {
            if !self.written[position] {
                self.enter(position)?;
            }
        }
        self.leave()
    }

    fn leave(&mut self) -> Result<()> {
        Ok(self.open.take().map_or(Ok(()), |_| self.out.write_all(b"</section>\n"))?)
    }

    fn enter(&mut self, position: usize) -> Result<()> {
        if self.open != Some(position) {
            self.leave()?;
            (self.open, self.written[position]) = (Some(position), true);
            TaskHeading {
                anchor: format!("t{}-{position}", self.index),
                run: self.run,
                record: &self.run.records[position],
            }
            .write_into(self.out)?;
        }
        Ok(())
    }

    fn file(&mut self, position: usize, name: &Path, content: &mut dyn Read) -> Result<()> {
        let Some(title) = title(name) else { return Ok(()) };
        let mut bytes = Vec::new();
        content.take(MAX_SHOWN_BYTES).read_to_end(&mut bytes)?;
        if bytes.is_empty() {
            return Ok(());
        }
        let note = if bytes.len() as u64 == MAX_SHOWN_BYTES { "\n[the run has the rest]" } else { "" };
        self.enter(position)?;
        Ok(Excerpt {
            title: &title,
            text: &format!("{}{note}", String::from_utf8_lossy(&bytes)),
            open: !name.ends_with("transcript.txt"),
        }
        .write_into(self.out)?)
    }
}

/// With the attempt and the round, where it is not the first.
fn title(name: &Path) -> Option<String> {
    let (ending, title) = SHOWN.iter().find(|(ending, _)| name.ends_with(ending))?;
    Some(
        format!("{title} {}", name.to_string_lossy().trim_end_matches(ending).trim_end_matches('/'))
            .trim_end()
            .to_owned(),
    )
}
