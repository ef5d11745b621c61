//! `score` and `report`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::common::{SuiteArg, print};
use crate::report::{Comparison, Run, Score, Scoring, export, html, scorecard};
use crate::support::files::write_atomic_with;

#[derive(clap::Args)]
struct Inputs {
    /// Run folders, bundles, results.json files, or the website's files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    suite: SuiteArg,
}

impl Inputs {
    fn load(&self) -> Result<Vec<Run>> {
        let mut runs = self.paths.iter().map(|path| Run::load(path)).collect::<Result<Vec<_>>>()?;
        if runs.iter().flat_map(|run| &run.records).any(|record| record.spec_id.is_none()) {
            let suite = self.suite.folder_if_here().map_err(|error| anyhow!("{error:#}"))?;
            runs.iter_mut().try_for_each(|run| run.place(suite.as_deref()))?;
        }
        Ok(runs)
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    /// An array with one object a run
    Json,
    /// One row a task
    Csv,
    /// The format of the benchmark's website
    Website,
}

#[derive(clap::Args)]
pub struct ScoreArgs {
    #[command(flatten)]
    inputs: Inputs,
    /// Which tasks count
    #[arg(long, default_value = "specification-equal")]
    scoring: Scoring,
    /// What to print
    #[arg(long, default_value = "text")]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Add a table with every specification
    #[arg(long)]
    by_specification: bool,
}

pub fn score(arguments: ScoreArgs) -> Result<u8> {
    let (runs, scoring) = (arguments.inputs.load()?, arguments.scoring);
    if scoring == Scoring::SpecificationEqual {
        Run::require_same_tasks(&runs)?;
    }
    let scores: Vec<Score> = runs.iter().map(|run| run.score(scoring)).collect();
    let paired: Vec<Comparison> = runs[1..].iter().map(|other| Comparison::of(&runs[0], other, scoring)).collect();
    print(match if arguments.json { Format::Json } else { arguments.format } {
        Format::Json => {
            let mut objects = scores.iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
            objects[1..]
                .iter_mut()
                .zip(&paired)
                .for_each(|(object, pair)| object["first_against_this"] = serde_json::json!(pair));
            serde_json::to_string_pretty(&objects)?
        }
        Format::Csv => export::csv(&runs)?,
        Format::Website => {
            ensure!(runs.len() == 1, "the website's format holds one run; give one");
            serde_json::to_string_pretty(&export::website(&runs[0], &scores[0])?)?
        }
        format if runs.len() == 1 => {
            scorecard::scorecard(&scores[0], arguments.by_specification, format == Format::Markdown)
        }
        format => scorecard::comparison(&scores, &paired, format == Format::Markdown),
    })
}

#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    inputs: Inputs,
    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
}

pub fn report(arguments: ReportArgs) -> Result<u8> {
    let runs = arguments.inputs.load()?;
    super::bundle::keep_inputs(&arguments.inputs.paths, &arguments.output)?;
    write_atomic_with(&arguments.output, |out| html::write(&runs, out))?;
    print(format!("wrote {}", arguments.output.display()))
}
