//! The table of tasks against runs, and the links into it.

use std::collections::{BTreeMap, BTreeSet};

use crate::check::Verdict;
use crate::report::Run;
use crate::report::failure::Failure;
use crate::report::figure::Look;
use crate::report::item::Item;
use crate::report::load::source_of;
use crate::run::{Record, headline};
use crate::suite::Mode;

/// The script shows as many again on request.
pub const ROWS_AT_FIRST: usize = 250;

pub struct Column<'a> {
    pub run: &'a Run,
    pub look: Look,
    /// Links go by this, since a run's name and place change with the runs beside it.
    id: String,
}

impl<'a> Column<'a> {
    /// A run's bundle and its folder have one id, but may have been resumed apart.
    pub fn beside(earlier: &[Self], run: &'a Run, look: Look) -> Self {
        let is_taken = earlier.iter().any(|other| other.id == run.id && other.run.outcome != run.outcome);
        let suffix = run.outcome.filter(|_| is_taken).map(|outcome| format!("-{}", &outcome.hex()[..6]));
        Self { run, look, id: run.id.clone() + &suffix.unwrap_or_default() }
    }

    /// One file of the original's can hold two modes, whose ids overlap.
    pub fn id_for(&self, record: &Record) -> String {
        if record.mode == self.run.mode { self.id.clone() } else { format!("{}-{}", self.id, record.mode) }
    }
}

pub struct Cell<'a> {
    pub record: &'a Record,
    pub verdict: Verdict,
    /// The cause of a failure, or how many theorems passed.
    pub remark: String,
}

impl Cell<'_> {
    pub fn word(&self) -> String {
        if self.record.was_cut_short() { "left out".into() } else { self.verdict.to_string() }
    }
}

pub struct Row<'a> {
    pub task: &'a str,
    pub theorem: Option<&'a str>,
    pub mode: Mode,
    pub source: &'a str,
    pub steps: Option<u64>,
    pub cells: Vec<Option<Cell<'a>>>,
}

impl Row<'_> {
    /// For the script's filters, a letter for each run: passed, failed, or no score.
    pub fn outcomes(&self) -> String {
        let letter = |cell: &Option<Cell>| match cell.as_ref().filter(|cell| cell.record.is_scored()) {
            Some(cell) if cell.verdict == Verdict::Pass => 'P',
            Some(_) => 'F',
            None => '-',
        };
        self.cells.iter().map(letter).collect()
    }
}

pub struct Grid<'a> {
    pub columns: Vec<Column<'a>>,
    pub rows: Vec<Row<'a>>,
    pub sources: BTreeSet<&'a str>,
    pub has_several_modes: bool,
}

impl<'a> Grid<'a> {
    pub fn of(columns: Vec<Column<'a>>) -> Self {
        let mut rows: BTreeMap<_, Row> = BTreeMap::new();
        for (index, column) in columns.iter().enumerate() {
            for (theorem, cell) in column.run.records.iter().flat_map(cells_of) {
                let record = cell.record;
                let row = rows.entry((record.mode, &record.benchmark, theorem)).or_insert_with(|| Row {
                    task: &record.benchmark,
                    theorem,
                    mode: record.mode,
                    source: source_of(record),
                    steps: None,
                    cells: columns.iter().map(|_| None).collect(),
                });
                row.steps = row.steps.or(record.gt_proof_steps).filter(|_| theorem.is_none());
                row.cells[index] = Some(cell);
            }
        }
        let rows: Vec<Row> = rows.into_values().collect();
        let has_several_modes = rows.iter().any(|row| row.mode != rows[0].mode);
        Self { sources: rows.iter().map(|row| row.source).collect(), has_several_modes, columns, rows }
    }
}

/// The task's own, and one for each theorem of a module.
fn cells_of(record: &Record) -> impl Iterator<Item = (Option<&str>, Cell<'_>)> {
    let proved = Item::theorems_of(record).map(|tally| format!("{} of {}", tally.passed, tally.tasks));
    let is_continued = record.continuations.iter().flatten().any(|round| round.check_verdict == Verdict::Pass);
    let remarks = [
        proved,
        Failure::if_any(record).map(|failure| failure.name),
        is_continued.then(|| "passed when continued".into()),
    ];
    let remark = remarks.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let theorems = headline(&record.attempts).into_iter().flat_map(|best| &best.theorems);
    let theorems =
        theorems.map(move |one| (Some(one.id.as_str()), Cell { record, verdict: one.verdict, remark: String::new() }));
    [(None, Cell { record, verdict: record.check_verdict, remark })].into_iter().chain(theorems)
}
