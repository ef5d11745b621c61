//! The report: one page that needs no network.
//!
//! All markup comes from the templates, which escape what is put in. Each task's details follow the page as an inert
//! block that the browser does not parse until it is opened, so a page of many tasks opens at once.

mod detail;
mod evidence;
mod excerpt;
mod grid;

use std::io::Write;

use anyhow::Result;
use askama::Template;
use base64::Engine;
use sha2::{Digest, Sha256};

use self::detail::Detail;
use self::grid::{Column, Grid};
use super::cohort::Cohort;
use super::failure::Failure;
use super::figure::{self, Figure, Look};
use super::table::Table;
use super::tables::{self, Topic};
use super::words::{duration, interval};
use super::{Budgets, Score};
use crate::run::spend::Measure;

const SCRIPT: &str = include_str!("../../../templates/page/script.js");
const STYLE: &str = include_str!("../../../templates/page/style.css");
/// Of text for one task of one run.
const LEAST_ROOM: u64 = 2 << 10;
const MOST_ROOM: u64 = 1 << 20;

struct Section<'a> {
    cohort: &'a Cohort<'a>,
    looks: Vec<Look>,
    figures: Vec<Figure>,
    tables: Vec<Table>,
    /// Folded away.
    more_tables: Vec<Table>,
}

impl<'a> Section<'a> {
    fn of(cohort: &'a Cohort<'a>, first_number: usize) -> Self {
        let tables = |topics: &[Topic]| {
            topics.iter().filter_map(|topic| tables::table(cohort, *topic, &Budgets::new())).collect::<Vec<_>>()
        };
        Self {
            cohort,
            looks: (first_number..).take(cohort.runs.len()).map(|number| Look { number }).collect(),
            figures: figure::of(cohort, first_number),
            tables: tables(&[Topic::Paired, Topic::Failures]),
            more_tables: tables(&[&Measure::ALL.map(Topic::Curve)[..], &[Topic::Sources, Topic::Lengths]].concat()),
        }
    }
}

#[derive(Template)]
#[template(path = "page/page.html")]
pub struct Page<'a> {
    sections: Vec<Section<'a>>,
    causes: Vec<&'a Failure>,
    grid: Grid<'a>,
    script_hash: String,
}

impl<'a> Page<'a> {
    pub fn of(cohorts: &'a [Cohort<'a>]) -> Self {
        let (mut sections, mut columns) = (Vec::new(), Vec::new());
        for cohort in cohorts {
            let section = Section::of(cohort, columns.len() + 1);
            for (one, look) in cohort.runs.iter().zip(&section.looks) {
                columns.push(Column::beside(&columns, one.run, *look));
            }
            sections.push(section);
        }
        let scores: Vec<&Score> = cohorts.iter().flat_map(Cohort::scores).collect();
        let script_hash = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT));
        Self { sections, causes: tables::causes(&scores), grid: Grid::of(columns), script_hash }
    }

    /// Each with the name of its file.
    pub fn figures(&self) -> impl Iterator<Item = (String, &Figure)> {
        self.sections
            .iter()
            .enumerate()
            .flat_map(|(index, section)| section.figures.iter().map(move |figure| (file_name(figure, &index), figure)))
    }

    /// All tasks share `room` bytes for their proofs, checks and transcripts.
    pub fn write(&self, room: u64, out: &mut dyn Write) -> Result<()> {
        self.write_into(out)?;
        let records: usize = self.grid.columns.iter().map(|column| column.run.records.len()).sum();
        let room = (room / records.max(1) as u64).clamp(LEAST_ROOM, MOST_ROOM) as usize;
        for column in &self.grid.columns {
            let found = evidence::gather(column.run, room)?;
            for (record, rounds) in column.run.records.iter().zip(found) {
                Detail::of(column, record, rounds).write_into(out)?;
            }
        }
        Ok(out.write_all(b"\n</body></html>\n")?)
    }
}

fn file_name(figure: &Figure, section: &usize) -> String {
    let suffix = if *section == 0 { String::new() } else { format!("-{}", section + 1) };
    format!("{}{suffix}.svg", figure.name)
}
