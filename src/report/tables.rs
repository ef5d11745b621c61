//! A cohort's analysis as tables for people. The terminal, Markdown, LaTeX and the page all show these.

use std::collections::{BTreeMap, BTreeSet};

use super::cohort::{Cohort, Scored};
use super::curve::{Budgets, Curve, Point, amount, round_budgets};
use super::document::{Document, Style};
use super::failure::Failure;
use super::item::Tally;
use super::score;
use super::score::Score;
use super::table::Table;
use super::words::{dollars, duration, interval};
use crate::run::spend::Measure;
use crate::support::json_name;

/// With more runs than this, only the first is set against each of the others.
const MAX_RUNS_FOR_ALL_PAIRS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Runs,
    Paired,
    Curve(Measure),
    Failures,
    Sources,
    Lengths,
    Modules,
    Specifications,
    Theorems,
    Tasks,
}

impl Topic {
    pub const NAMED: [(&str, Self); 13] = [
        ("runs", Self::Runs),
        ("paired", Self::Paired),
        ("cost", Self::Curve(Measure::Cost)),
        ("tokens", Self::Curve(Measure::Tokens)),
        ("turns", Self::Curve(Measure::Turns)),
        ("time", Self::Curve(Measure::Time)),
        ("failures", Self::Failures),
        ("sources", Self::Sources),
        ("lengths", Self::Lengths),
        ("modules", Self::Modules),
        ("specifications", Self::Specifications),
        ("theorems", Self::Theorems),
        ("tasks", Self::Tasks),
    ];
}

/// What `score` is asked to show.
pub struct Request {
    /// Empty for the usual ones.
    pub topics: Vec<Topic>,
    pub by_specification: bool,
    pub budgets: Budgets,
}

impl Request {
    fn is_usual(&self, topic: Topic, is_alone: bool, style: Style) -> bool {
        match topic {
            // One run has a scorecard instead.
            Topic::Runs => !is_alone || style == Style::Latex,
            Topic::Modules => is_alone && style != Style::Latex,
            Topic::Specifications => self.by_specification,
            Topic::Tasks => false,
            _ => true,
        }
    }
}

pub fn document(cohorts: &[Cohort], request: &Request, style: Style) -> String {
    let mut out = Document::in_style(style);
    for cohort in cohorts {
        let mut topics = request.topics.clone();
        if topics.is_empty() {
            introduce(cohort, cohorts.len() > 1, &mut out);
            let all = Topic::NAMED.map(|(_, topic)| topic).into_iter();
            topics.extend(all.filter(|topic| request.is_usual(*topic, cohort.runs.len() == 1, style)));
        }
        for mut table in topics.into_iter().filter_map(|topic| table(cohort, topic, &request.budgets)) {
            if cohorts.len() > 1 {
                table.title += &format!(", on {}", cohort.tasks());
            }
            out.add(&table);
        }
    }
    out.finish()
}

fn introduce(cohort: &Cohort, is_one_of_several: bool, out: &mut Document) {
    let tasks = if is_one_of_several { format!(" on {}", cohort.tasks()) } else { String::new() };
    match &cohort.runs[..] {
        [only] => {
            out.heading(1, &format!("Scorecard: {} on {}", only.run.description(), only.score.mode));
            if is_one_of_several {
                out.fact("Run", format!("{}{tasks}", only.run.name));
            }
            only.score.write_facts(out);
        }
        runs => out.heading(1, &format!("Comparison of {} runs{tasks}", runs.len())),
    }
}

/// `None` where the runs have nothing to say on it.
pub fn table(cohort: &Cohort, topic: Topic, budgets: &Budgets) -> Option<Table> {
    let scores = cohort.scores();
    let table = match topic {
        Topic::Runs => runs(cohort),
        Topic::Paired => paired(cohort),
        Topic::Curve(measure) => curves(cohort, measure, budgets)?,
        Topic::Failures => failures(&scores),
        Topic::Sources => breakdown(&scores, "By source", "Source", |score| &score.by_source),
        Topic::Lengths if !score::knows_lengths(&scores) => return None,
        Topic::Lengths => breakdown(&scores, "By length of the human proof", "Steps", |score| &score.by_length),
        Topic::Modules => breakdown(&scores, "By module", "Module", |score| &score.by_module),
        Topic::Specifications => {
            breakdown(&scores, "By specification", "Specification", |score| &score.by_specification)
        }
        Topic::Theorems => theorems(&scores)?,
        Topic::Tasks => tasks(cohort),
    };
    Some(table).filter(|table| !table.rows.is_empty())
}

fn runs(cohort: &Cohort) -> Table {
    let row = |Scored { score, .. }: &Scored| {
        [
            score.run.clone(),
            score.spec_headline(),
            score.task_headline(),
            interval(score.task_micro_interval),
            format!("{:.1}%", score.spec_macro),
            score.cost(),
            score.cost_per_pass(),
            duration(score.time_secs),
            duration(score.grading_secs),
        ]
    };
    let in_common = |words: &String| cohort.runs.iter().all(|one| one.run.circumstances().contains(words));
    let shared: Vec<String> = cohort.runs[0].run.circumstances().into_iter().filter(in_common).collect();
    let note = |Scored { run, score, .. }: &Scored| {
        let own = run.circumstances().into_iter().filter(|words| !shared.contains(words));
        let parts: Vec<String> = own.chain([score.notes()]).filter(|part| !part.is_empty()).collect();
        (!parts.is_empty()).then(|| format!("{}: {}", run.name, parts.join("; ")))
    };
    let header =
        ["Run", "Specifications", "Tasks", "95% interval", "Spec-macro", "Cost", "For each pass", "Time", "Grading"];
    let mut table = Table::new("Pass rates and costs", header, cohort.runs.iter().map(row));
    table.notes.extend((!shared.is_empty()).then(|| format!("All runs: {}", shared.join(", "))));
    table.notes.extend(cohort.runs.iter().filter_map(note));
    if cohort.runs.iter().all(|one| one.score.grading_secs.is_none()) {
        table.rows.iter_mut().chain([&mut table.header]).for_each(|row| drop(row.pop()));
    }
    table
}

fn paired(cohort: &Cohort) -> Table {
    let row = |(first, second): (&Scored, &Scored)| {
        let pair = first.against(second);
        [
            first.run.name.clone(),
            second.run.name.clone(),
            pair.tasks.to_string(),
            pair.only_first.to_string(),
            pair.only_second.to_string(),
            format!("{:+.1}", pair.difference),
            interval(pair.interval),
        ]
    };
    let shown = if cohort.runs.len() > MAX_RUNS_FOR_ALL_PAIRS { cohort.runs.len() - 1 } else { usize::MAX };
    let header =
        ["Run", "Against", "Shared tasks", "Only the first", "Only the other", "Difference (points)", "95% interval"];
    Table { labels: 2, ..Table::new("Paired differences, task by task", header, cohort.pairs().take(shown).map(row)) }
}

pub fn curve_title(measure: Measure) -> String {
    format!("Pass rate against a budget of {measure}")
}

fn curves(cohort: &Cohort, measure: Measure, asked: &Budgets) -> Option<Table> {
    let known: Vec<&Curve> = cohort.runs.iter().filter_map(|one| one.curve(measure)).collect();
    let budgets = asked.get(&measure).cloned().unwrap_or_else(|| round_budgets(measure, &known));
    known.first().and(budgets.first())?;
    let cell = |Point { rate, interval: [low, high], .. }: Point| format!("{rate:.1} ({low:.0}-{high:.0})");
    let row = |one: &Scored| {
        let points = one.curve(measure).map(|curve| curve.at(&budgets)).unwrap_or_default();
        let mut row: Vec<String> = [one.run.name.clone()].into_iter().chain(points.into_iter().map(cell)).collect();
        row.resize(budgets.len() + 1, "unknown".into());
        row
    };
    let header = ["Run".into()].into_iter().chain(budgets.iter().map(|budget| amount(measure, *budget)));
    let from_totals = cohort.runs.iter().filter(|one| one.curve(measure).is_some_and(|curve| curve.is_from_totals));
    let from_totals: Vec<&str> = from_totals.map(|one| one.run.name.as_str()).collect();
    let mut table = Table::new(curve_title(measure), header, cohort.runs.iter().map(row));
    table.notes.push("Percent of tasks passed within each budget for a task, with the 95% interval.".into());
    if !from_totals.is_empty() {
        let who = if from_totals.len() == cohort.runs.len() { "These results".into() } else { from_totals.join("; ") };
        table.notes.push(format!("{who}: no checks are on record, so a pass counts only from its task's total."));
    }
    Some(table)
}

/// A column for each run. With one run, it goes by `alone`.
fn by_run<K>(
    scores: &[&Score],
    title: &str,
    (labels, alone): (&[&str], &str),
    keys: impl IntoIterator<Item = (Vec<String>, K)>,
    cell: impl Fn(&Score, &K) -> String,
) -> Table {
    let names = scores.iter().map(|score| if scores.len() == 1 { alone } else { &score.run });
    let row = |(words, key): (Vec<String>, K)| [words, scores.iter().map(|score| cell(score, &key)).collect()].concat();
    Table { labels: labels.len(), ..Table::new(title, labels.iter().copied().chain(names), keys.into_iter().map(row)) }
}

/// The commonest first.
pub fn causes<'a>(scores: &[&'a Score]) -> Vec<&'a Failure> {
    let mut causes = Vec::from_iter(BTreeSet::from_iter(scores.iter().flat_map(|score| score.failures.keys())));
    let total = |cause: &Failure| scores.iter().filter_map(|score| score.failures.get(cause)).sum::<usize>();
    causes.sort_by_key(|cause| std::cmp::Reverse(total(cause)));
    causes
}

fn failures(scores: &[&Score]) -> Table {
    let keys = causes(scores).into_iter().map(|cause| (vec![cause.name.clone(), json_name(&cause.kind)], cause));
    let count = |score: &Score, cause: &&Failure| score.failures.get(cause).unwrap_or(&0).to_string();
    by_run(scores, "Failures by cause", (&["Cause", "Kind"], "Tasks"), keys, count)
}

fn breakdown<K: Ord + ToString>(
    scores: &[&Score],
    title: &str,
    by: &str,
    groups: fn(&Score) -> &BTreeMap<K, Tally>,
) -> Table {
    let keys = BTreeSet::from_iter(scores.iter().flat_map(|score| groups(score).keys()));
    let tally = |score: &Score, key: &&K| groups(score).get(key).map(Tally::to_string).unwrap_or_default();
    by_run(scores, title, (&[by], "Passed"), keys.into_iter().map(|key| (vec![key.to_string()], key)), tally)
}

pub fn theorems(scores: &[&Score]) -> Option<Table> {
    let modules = scores.iter().flat_map(|score| &score.theorems);
    let keys = BTreeSet::from_iter(modules.flat_map(|(task, own)| own.keys().map(move |theorem| (task, theorem))));
    keys.first()?;
    let verdict = |score: &Score, (task, theorem): &(&String, &String)| {
        score.theorems.get(*task).and_then(|own| own.get(*theorem)).map(ToString::to_string).unwrap_or_default()
    };
    let keys = keys.into_iter().map(|key| (vec![key.0.clone(), key.1.clone()], key));
    Some(by_run(scores, "By theorem", (&["Task", "Theorem"], "Verdict"), keys, verdict))
}

fn tasks(cohort: &Cohort) -> Table {
    let rows = cohort.runs.iter().flat_map(|one| {
        one.run.records.iter().map(|record| {
            [
                one.run.name.clone(),
                record.benchmark.clone(),
                record.check_verdict.to_string(),
                Failure::if_any(record).map(|failure| failure.name).unwrap_or_default(),
                dollars(record.equivalent_cost_usd),
                duration(record.time_secs),
                duration(record.grading_secs),
            ]
        })
    });
    Table { labels: 4, ..Table::new("Tasks", ["Run", "Task", "Verdict", "Cause", "Cost", "Time", "Grading"], rows) }
}
