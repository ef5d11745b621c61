//! `score` and `report`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::common::{SuiteArg, positive_number, print};
use crate::refuse;
use crate::report::document::Style;
use crate::report::find::{self, Found};
use crate::report::page::Page;
use crate::report::tables::{self, Request, Topic};
use crate::report::{Budgets, Cohort, Run, Scoring, csv, json, website};
use crate::run::folder::keep_inputs;
use crate::run::spend::Measure;
use crate::support::files::{write_atomic, write_atomic_with};

#[derive(clap::Args)]
struct Inputs {
    /// Run folders, folders with runs below them, bundles, results.json files, or the website's files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    suite: SuiteArg,
}

impl Inputs {
    fn load(&self) -> Result<Found> {
        let mut found = find::runs_at(&self.paths)?;
        if found.runs.iter().flat_map(|run| &run.records).any(|record| record.spec_id.is_none()) {
            let suite = self.suite.folder_if_here().map_err(|error| anyhow!("{error:#}"))?;
            found.runs.iter_mut().try_for_each(|run| run.place(suite.as_deref()))?;
        }
        Ok(found)
    }
}

fn one_of<T: Copy + Send + Sync>(named: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    let value_of = |given: String| named.iter().find(|(name, _)| *name == given).expect("the parser knows it").1;
    PossibleValuesParser::new(named.iter().map(|(name, _)| name)).map(value_of)
}

const SCORINGS: [(&str, Scoring); 2] =
    [("specification-equal", Scoring::SpecificationEqual), ("equal", Scoring::Equal)];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    /// Tables for a paper
    Latex,
    /// An array with one object a run
    Json,
    /// One table; by default, one row a task
    Csv,
    /// The format of the benchmark's website
    Website,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Budgets to read the curves at")]
struct BudgetArgs {
    /// Dollars for a task, such as 0.5,1,2
    #[arg(long, value_name = "USD", value_delimiter = ',', value_parser = positive_number)]
    at_cost: Vec<f64>,
    /// Tokens for a task
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = positive_number)]
    at_tokens: Vec<f64>,
    /// Answers of the model for a task
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = positive_number)]
    at_turns: Vec<f64>,
    /// Seconds for a task
    #[arg(long, value_name = "SECONDS", value_delimiter = ',', value_parser = positive_number)]
    at_time: Vec<f64>,
}

impl BudgetArgs {
    fn chosen(self) -> Budgets {
        let lists = [self.at_cost, self.at_tokens, self.at_turns, self.at_time];
        let mut budgets: Budgets = Measure::ALL.into_iter().zip(lists).filter(|(_, list)| !list.is_empty()).collect();
        for list in budgets.values_mut() {
            list.sort_by(f64::total_cmp);
            list.dedup();
        }
        budgets
    }
}

#[derive(clap::Args)]
pub(super) struct ScoreArgs {
    #[command(flatten)]
    inputs: Inputs,
    /// Which tasks count: only those of a known specification, or all
    #[arg(long, default_value = "specification-equal", value_parser = one_of(&SCORINGS))]
    scoring: Scoring,
    /// What to print
    #[arg(long, default_value = "text")]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Print only these tables
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = one_of(&Topic::NAMED))]
    table: Vec<Topic>,
    /// Add a table with every specification
    #[arg(long)]
    by_specification: bool,
    #[command(flatten)]
    budgets: BudgetArgs,
}

pub(super) fn score(arguments: ScoreArgs) -> Result<u8> {
    let (Found { runs, has_searched }, scoring) = (arguments.inputs.load()?, arguments.scoring);
    if scoring == Scoring::SpecificationEqual && !has_searched {
        Run::require_same_tasks(&runs)?;
    }
    let cohorts = if has_searched { Cohort::ranked(&runs, scoring) } else { vec![Cohort::of(&runs, scoring)] };
    let request = Request {
        topics: arguments.table,
        by_specification: arguments.by_specification,
        budgets: arguments.budgets.chosen(),
    };
    print(match (if arguments.json { Format::Json } else { arguments.format }, &request.topics[..]) {
        (Format::Text, _) => tables::document(&cohorts, &request, Style::Text),
        (Format::Markdown, _) => tables::document(&cohorts, &request, Style::Markdown),
        (Format::Latex, _) => tables::document(&cohorts, &request, Style::Latex),
        (Format::Csv, []) => csv::write(&cohorts, Topic::Tasks, &request.budgets)?,
        (Format::Csv, [topic]) => csv::write(&cohorts, *topic, &request.budgets)?,
        (Format::Csv, _) => refuse!("a CSV file holds one table; give --table one name"),
        (Format::Json | Format::Website, [_, ..]) => refuse!("this format holds everything; leave out --table"),
        (Format::Json, []) => json::write(&cohorts, &request.budgets)?,
        (Format::Website, []) => {
            ensure!(runs.len() == 1, "the website's format holds one run; give one");
            website::obstacles(&runs[0]).iter().for_each(|why| tracing::warn!("the website will refuse this: {why}"));
            website::write(&runs[0], &cohorts[0].runs[0].score)?
        }
    })
}

#[derive(clap::Args)]
pub(super) struct ReportArgs {
    #[command(flatten)]
    inputs: Inputs,
    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// Also write each figure into this folder, as SVG
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    /// The room that all tasks share for their proofs, checks and transcripts
    #[arg(long, value_name = "SIZE", default_value = "32MiB")]
    room: ByteSize,
}

pub(super) fn report(ReportArgs { inputs, output, figures, room }: ReportArgs) -> Result<u8> {
    let Found { runs, .. } = inputs.load()?;
    keep_inputs(&Vec::from_iter(runs.iter().filter_map(|run| run.path.clone())), &output)?;
    let cohorts = Cohort::ranked(&runs, Scoring::Equal);
    let page = Page::of(&cohorts);
    write_atomic_with(&output, |out| page.write(room.as_u64(), out))?;
    print(format!("wrote {}", output.display()))?;
    let Some(folder) = figures else { return Ok(0) };
    for (name, figure) in page.figures() {
        write_atomic(&folder.join(&name), figure.to_string())?;
        print(format!("wrote {}", folder.join(name).display()))?;
    }
    Ok(0)
}
