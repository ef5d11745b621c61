//! A cohort's figures, each a whole SVG file with its title and its key. Every run is in every one.

use std::collections::BTreeSet;

use askama::Template;

use super::cohort::{Cohort, Scored};
use super::curve::{Point, amount, extent, round_amounts};
use super::score::knows_lengths;
use super::tables::curve_title;
use super::words::{dollars, interval, printable};
use crate::run::spend::Measure;

/// The plot's edges, in a picture 500 wide.
const LEFT: f64 = 50.0;
const RIGHT: f64 = 450.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 260.0;
const KEY_TOP: f64 = 322.0;
const LINE_HEIGHT: f64 = 18.0;
const KEY_COLUMNS: usize = 54;
/// Dark enough to carry a white number. A run also has a dash and a number, for readers who cannot tell them apart.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#008060", "#b0518b", "#9a6a00", "#6a4fb3", "#444444"];
const DASHES: [&str; 4] = ["none", "7 3", "2 3", "9 3 2 3"];

/// How a run looks wherever it is shown.
#[derive(Clone, Copy)]
pub struct Look {
    /// From 1.
    pub number: usize,
}

impl Look {
    pub fn colour(self) -> &'static str {
        COLOURS[(self.number - 1) % COLOURS.len()]
    }

    fn dash(self) -> &'static str {
        DASHES[(self.number - 1) % DASHES.len()]
    }
}

#[derive(Clone, Copy, Default)]
struct Spot {
    x: f64,
    y: f64,
}

impl Spot {
    fn new(x: f64, percent: f64) -> Self {
        Self { x, y: BOTTOM - (BOTTOM - TOP) * percent / 100.0 }
    }
}

struct Dot {
    spot: Spot,
    tip: String,
}

struct Tick {
    x: f64,
    name: String,
}

/// What one run has in a plot.
#[derive(Default)]
struct Drawing {
    line: Vec<Spot>,
    /// The outline of its interval.
    band: Vec<Spot>,
    dots: Vec<Dot>,
    /// What its number points at.
    anchor: Spot,
    remark: Option<String>,
}

struct Series {
    look: Look,
    drawing: Drawing,
    tag: Spot,
    key_top: f64,
    key: Vec<String>,
}

impl Series {
    fn leader(&self) -> String {
        points(&[self.drawing.anchor, self.tag])
    }
}

#[derive(Template)]
#[template(path = "figure.svg")]
pub struct Figure {
    /// For its file.
    pub name: String,
    pub title: String,
    axis: String,
    ticks: Vec<Tick>,
    series: Vec<Series>,
    height: f64,
}

fn points(spots: &[Spot]) -> String {
    spots.iter().map(|spot| format!("{:.1},{:.1}", spot.x, spot.y)).collect::<Vec<_>>().join(" ")
}

/// XML has no way to write these two, nor most control characters.
fn writable(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], " ")
}

/// Costs span orders of magnitude, so the axis is logarithmic.
struct LogAxis {
    measure: Measure,
    left: f64,
    marks: Vec<f64>,
}

impl LogAxis {
    fn over(measure: Measure, amounts: impl Iterator<Item = f64> + Clone, left: f64) -> Self {
        let (low, high) = extent(amounts).unwrap_or(1.0..=1.0).into_inner();
        Self { measure, left, marks: round_amounts(measure, low / 1.1, high * 1.1) }
    }

    fn place(&self, amount: f64) -> f64 {
        let (low, high) = (self.marks[0], self.marks[self.marks.len() - 1]);
        let fraction = (amount.max(low) / low).ln() / (high / low).ln();
        self.left + (RIGHT - self.left) * fraction.min(1.0)
    }

    fn ticks(&self) -> Vec<Tick> {
        let measure = self.measure;
        let is_possible = |mark: &&f64| mark.fract() == 0.0 || matches!(measure, Measure::Cost | Measure::Time);
        self.marks
            .iter()
            .filter(is_possible)
            .map(|mark| Tick { x: self.place(*mark), name: amount(measure, *mark) })
            .collect()
    }
}

struct Plot {
    name: String,
    title: String,
    axis: String,
    ticks: Vec<Tick>,
    drawings: Vec<Drawing>,
}

/// `first_number` is that of the cohort's first run.
pub fn of(cohort: &Cohort, first_number: usize) -> Vec<Figure> {
    let curves = Measure::ALL.into_iter().map(|measure| against_budget(cohort, measure));
    let plots = curves.chain([against_mean_cost(cohort), against_length(cohort)]).flatten();
    plots.map(|plot| plot.labelled(cohort, first_number)).collect()
}

impl Plot {
    fn labelled(self, cohort: &Cohort, first_number: usize) -> Figure {
        let (mut series, mut key_top) = (Vec::<Series>::new(), KEY_TOP);
        for ((number, one), drawing) in (first_number..).zip(&cohort.runs).zip(self.drawings) {
            let remark = drawing.remark.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default();
            let words = writable(&format!("{}{remark}", one.run.name));
            let key: Vec<String> = textwrap::wrap(&words, KEY_COLUMNS).into_iter().map(String::from).collect();
            let (tag, height) = (free_spot(drawing.anchor, &series), key.len() as f64 * LINE_HEIGHT + 2.0);
            series.push(Series { look: Look { number }, drawing, tag, key_top, key });
            key_top += height;
        }
        Figure { name: self.name, title: self.title, axis: self.axis, ticks: self.ticks, series, height: key_top }
    }
}

/// The nearest place to the right of `anchor` where a number hides no other.
fn free_spot(anchor: Spot, earlier: &[Series]) -> Spot {
    const ROOM: f64 = 17.0;
    let shifts = (0..30).flat_map(|step| [step, -step]).map(|step| f64::from(step) * ROOM / 2.0);
    let column = |x: f64| shifts.clone().map(move |shift| Spot { x: anchor.x + x, y: anchor.y + shift });
    let is_apart = |spot: &Spot| earlier.iter().all(|other| (other.tag.x - spot.x).hypot(other.tag.y - spot.y) >= ROOM);
    let mut spots = column(20.0).chain(column(20.0 + ROOM)).filter(|spot| (TOP - ROOM..=BOTTOM).contains(&spot.y));
    spots.find(is_apart).unwrap_or(anchor)
}

fn against_budget(cohort: &Cohort, measure: Measure) -> Option<Plot> {
    let steps: Vec<Option<Vec<Point>>> = cohort.runs.iter().map(|one| Some(one.curve(measure)?.steps())).collect();
    let budgets = steps.iter().flatten().flatten().map(|point| point.budget);
    extent(budgets.clone())?;
    let axis = LogAxis::over(measure, budgets, LEFT);
    let draw = |(one, steps): (&Scored, &Option<Vec<Point>>)| {
        let Some((curve, steps)) = one.curve(measure).zip(steps.as_ref()) else {
            let remark = Some(format!("no {measure} on record"));
            return Drawing { anchor: Spot::new(RIGHT, one.score.task_micro), remark, ..Drawing::default() };
        };
        let end = curve.limit.map_or(RIGHT, |limit| axis.place(limit));
        let stairs = |percent: fn(&Point) -> f64| {
            let next_places = steps.iter().skip(1).map(|next| axis.place(next.budget)).chain([end]);
            let tread =
                |(point, next): (&Point, f64)| [axis.place(point.budget), next].map(|x| Spot::new(x, percent(point)));
            steps.iter().zip(next_places).flat_map(tread).collect::<Vec<_>>()
        };
        let line = stairs(|point| point.rate);
        Drawing {
            anchor: line.last().copied().unwrap_or_default(),
            band: stairs(|point| point.interval[1])
                .into_iter()
                .chain(stairs(|point| point.interval[0]).into_iter().rev())
                .collect(),
            line,
            dots: Vec::new(),
            remark: curve.is_from_totals.then(|| "from totals".into()),
        }
    };
    Some(Plot {
        name: measure.to_string(),
        title: curve_title(measure),
        axis: format!("budget of {measure} for a task; shaded: 95% interval"),
        ticks: axis.ticks(),
        drawings: cohort.runs.iter().zip(&steps).map(draw).collect(),
    })
}

fn against_mean_cost(cohort: &Cohort) -> Option<Plot> {
    let mean = |one: &Scored| one.score.cost_usd.map(|cost| cost / one.score.tasks.max(1) as f64);
    let priced = |one: &Scored| mean(one).filter(|cost| *cost > 0.0);
    extent(cohort.runs.iter().filter_map(priced))?;
    // What a logarithmic axis has no place for stands to its left.
    let aside =
        cohort.runs.iter().any(|one| priced(one).is_none()).then_some(Tick { x: LEFT + 20.0, name: "none".to_owned() });
    let axis = LogAxis::over(
        Measure::Cost,
        cohort.runs.iter().filter_map(priced),
        if aside.is_some() { LEFT + 80.0 } else { LEFT },
    );
    let draw = |one: &Scored| {
        let (x, score) = (priced(one).map_or(LEFT + 20.0, |cost| axis.place(cost)), &one.score);
        let anchor = Spot::new(x, score.task_micro);
        let tip = format!(
            "{}, 95% interval {}, at {} a task",
            score.task_tally(),
            interval(score.task_micro_interval),
            dollars(mean(one))
        );
        let remark = match mean(one) {
            None => Some("no cost on record"),
            Some(_) => score.cost_is_lower_bound.then_some("its cost is a lower bound"),
        };
        Drawing {
            line: score.task_micro_interval.map(|percent| Spot::new(x, percent)).into(),
            dots: vec![Dot { spot: anchor, tip }],
            anchor,
            remark: remark.map(str::to_owned),
            ..Drawing::default()
        }
    };
    Some(Plot {
        name: "mean-cost".into(),
        title: "Pass rate against the mean cost".into(),
        axis: "mean cost of a task; bars: 95% interval".into(),
        ticks: aside.into_iter().chain(axis.ticks()).collect(),
        drawings: cohort.runs.iter().map(draw).collect(),
    })
}

fn against_length(cohort: &Cohort) -> Option<Plot> {
    let scores = Some(cohort.scores()).filter(|scores| knows_lengths(scores))?;
    let bands = BTreeSet::from_iter(scores.iter().flat_map(|score| score.by_length.keys()));
    let places =
        || (0..).map(|index| LEFT + (RIGHT - LEFT) * (f64::from(index) + 0.5) / bands.len() as f64).zip(&bands);
    let draw = |one: &Scored| {
        let tallies = places().filter_map(|(x, band)| Some((x, one.score.by_length.get(band)?)));
        let dots: Vec<_> =
            tallies.map(|(x, tally)| Dot { spot: Spot::new(x, tally.percent()), tip: tally.to_string() }).collect();
        let line: Vec<Spot> = dots.iter().map(|dot| dot.spot).collect();
        Drawing { anchor: line.last().copied().unwrap_or(Spot::new(RIGHT, 0.0)), line, dots, ..Drawing::default() }
    };
    Some(Plot {
        name: "length".into(),
        title: "Pass rate against proof length".into(),
        axis: "steps in the human proof".into(),
        ticks: places().map(|(x, band)| Tick { x, name: band.to_string() }).collect(),
        drawings: cohort.runs.iter().map(draw).collect(),
    })
}
