//! Chooses the runs that an estimate goes by, and words it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::curve::amount;
use super::document::Document;
use super::estimate::{Plan, Precedent, Range};
use super::find;
use super::load::Run;
use super::words::{dollars, duration};
use crate::agent::Options;
use crate::run::folder::{SETTINGS, parse_settings};
use crate::run::spend::Measure;
use crate::suite::Mode;

/// The newest of the user's runs that an estimate reads.
const MAX_PRECEDENTS: usize = 5;

pub struct Basis {
    precedents: Vec<Precedent>,
    remark: &'static str,
}

impl Basis {
    pub fn given(paths: &[PathBuf]) -> Result<Self> {
        let precedents: Vec<Precedent> = find::runs_at(paths)?.runs.iter().filter_map(Precedent::of).collect();
        ensure!(!precedents.is_empty(), "no run of --estimate-from has a scored task; give one that has");
        Ok(Self { precedents, remark: "" })
    }

    /// The runs of the same agent directly in `folder`, or else the published ones of its kind.
    pub fn nearest(folder: &Path, agent: &Options, mode: Mode) -> Self {
        let alike = |run: PathBuf| {
            let settings = parse_settings(&std::fs::read(run.join(SETTINGS)).ok()?).ok()?;
            let theirs =
                (settings.mode, settings.backend, settings.model.as_deref(), settings.reasoning_effort.as_deref());
            (theirs == (mode, agent.backend, agent.model(), agent.effort())).then_some((settings.started, run))
        };
        let mut own: Vec<_> =
            folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| alike(entry.path())).collect();
        own.sort();
        let newest_first = own.iter().rev().filter_map(|(_, run)| Precedent::of(&Run::load(run).ok()?));
        let mut precedents: Vec<Precedent> = newest_first.take(MAX_PRECEDENTS).collect();
        if !precedents.is_empty() {
            return Self { precedents, remark: " (yours)" };
        }
        precedents
            .extend(Precedent::published().into_iter().filter(|run| run.is_one_shot == agent.backend.is_one_shot()));
        let remark = match mode {
            Mode::ProofCompletion => " (published, on the core)",
            _ => " (published, on proof completion; these tasks may take far more)",
        };
        Self { precedents, remark }
    }
}

pub fn write(plan: &Plan, basis: &Basis, max_cost: Option<f64>, out: &mut Document) {
    let rates = plan.price.as_ref().map(|price| price.standard.rates);
    let price = rates.map(|rates| {
        format!("${} in, ${} cached, ${} out, for a million tokens", rates.input, rates.cache_read, rates.output)
    });
    out.fact("Price", price.unwrap_or("unknown".into()));
    let budgets = Measure::ALL.into_iter().filter_map(|measure| {
        let unit =
            if matches!(measure, Measure::Tokens | Measure::Turns) { format!(" {measure}") } else { String::new() };
        Some(amount(measure, plan.budget.get(measure)?) + &unit)
    });
    out.fact(
        "Budget for an attempt",
        Some(budgets.collect::<Vec<_>>().join(", ")).filter(|all| !all.is_empty()).unwrap_or("none".into()),
    );
    let worded =
        |Range { low, high }, word: fn(Option<f64>) -> String| format!("{} to {}", word(Some(low)), word(Some(high)));
    if let Some(cost) = plan.cost(&basis.precedents) {
        let cap = max_cost
            .filter(|cap| *cap < cost.high)
            .map(|cap| format!("; --max-cost stops it at {}", dollars(Some(cap))));
        out.fact("Likely cost", worded(cost, dollars) + &cap.unwrap_or_default());
    }
    if let Some(seconds) = plan.seconds(&basis.precedents) {
        out.fact("Likely time", worded(seconds, duration));
    }
    let names: Vec<&str> = basis.precedents.iter().map(|run| run.name.as_str()).collect();
    out.fact("Going by", names.join("; ") + basis.remark);
}
