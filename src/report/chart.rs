//! Where the marks of the report's two charts go. The template draws them.

use super::score::tally_by;
use super::{Run, Score, Scoring};

/// The plot's edges inside a 560 by 300 picture.
const LEFT: f64 = 48.0;
const RIGHT: f64 = 530.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 254.0;
/// The least number of steps in each band of proof lengths, and the band's name.
const LENGTHS: [(u64, &str); 6] = [(0, "0"), (1, "1–4"), (5, "5–12"), (13, "13–30"), (31, "31–50"), (51, "51+")];

pub struct Mark {
    pub x: i32,
    pub y: i32,
    pub title: String,
}

pub struct Series {
    /// The run's place on the leaderboard, from 0.
    pub run: usize,
    pub marks: Vec<Mark>,
}

pub struct Chart {
    pub title: &'static str,
    pub axis: &'static str,
    pub ticks: Vec<(i32, String)>,
    pub series: Vec<Series>,
}

pub fn height(percent: f64) -> i32 {
    (BOTTOM - (BOTTOM - TOP) * percent / 100.0).round() as i32
}

fn across(fraction: f64) -> i32 {
    (LEFT + (RIGHT - LEFT) * fraction).round() as i32
}

/// Costs span orders of magnitude, so the axis is logarithmic. Runs with no cost are left out.
pub fn against_cost(scores: &[Score]) -> Chart {
    let cost = |score: &Score| {
        score.cost_usd.filter(|cost| *cost > 0.0 && score.tasks > 0).map(|cost| cost / score.tasks as f64)
    };
    let exponents = || scores.iter().filter_map(cost).map(|cost| cost.log10().clamp(-9.0, 9.0).floor() as i32);
    let (low, high) = (exponents().min().unwrap_or(0), exponents().max().unwrap_or(0) + 1);
    let place = |exponent: f64| across((exponent - f64::from(low)) / f64::from(high - low));
    let series = scores.iter().enumerate().filter_map(|(run, score)| {
        let title = format!("{}: {} at ${:.4} a task", score.run, score.task_tally(), cost(score)?);
        Some(Series { run, marks: vec![Mark { x: place(cost(score)?.log10()), y: height(score.task_micro), title }] })
    });
    let ticks = (low..=high)
        .map(|exponent| (place(exponent.into()), format!("${:.*}", (-exponent).max(0) as usize, 10f64.powi(exponent))))
        .collect();
    Chart { title: "Pass rate against cost", axis: "mean cost of a task", ticks, series: series.collect() }
}

pub fn against_length(runs: &[&Run]) -> Chart {
    let place = |band: usize| across((band as f64 + 0.5) / LENGTHS.len() as f64);
    let series = runs.iter().enumerate().map(|(index, run)| {
        let bands = tally_by(&run.items(Scoring::Equal), |item| {
            item.record.gt_proof_steps.and_then(|steps| LENGTHS.iter().rposition(|(least, _)| steps >= *least))
        });
        let marks = bands.into_iter().filter_map(|(band, tally)| {
            Some(Mark { x: place(band?), y: height(tally.percent()), title: format!("{}: {tally}", run.name) })
        });
        Series { run: index, marks: marks.collect() }
    });
    let ticks = LENGTHS.iter().enumerate().map(|(band, (_, name))| (place(band), name.to_string())).collect();
    Chart {
        title: "Pass rate against proof length",
        axis: "steps in the human proof",
        ticks,
        series: series.filter(|series| !series.marks.is_empty()).collect(),
    }
}
