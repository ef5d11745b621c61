//! Runs that are shown side by side, each with its scores.

use std::collections::BTreeSet;

use super::comparison::Comparison;
use super::curve::Curve;
use super::item::{Item, Tally};
use super::load::Run;
use super::score::{Score, Scoring};
use crate::run::spend::Measure;

pub struct Scored<'a> {
    pub run: &'a Run,
    pub score: Score,
    pub items: Vec<Item<'a>>,
    /// Of each measure that it has on record.
    pub curves: Vec<Curve>,
}

impl<'a> Scored<'a> {
    fn of(run: &'a Run, scoring: Scoring) -> Self {
        let items = run.items(scoring);
        let curves = Measure::ALL.into_iter().filter_map(|measure| Curve::of(run, &items, measure)).collect();
        Self { run, score: run.score(scoring), items, curves }
    }

    pub fn curve(&self, measure: Measure) -> Option<&Curve> {
        self.curves.iter().find(|curve| curve.measure == measure)
    }

    pub fn against(&self, other: &Self) -> Comparison {
        Comparison::of(&self.items, &other.items)
    }

    /// A task that is left out earns nothing, or a run that has only begun would lead.
    fn merit(&self) -> [f64; 2] {
        let sure = self.score.if_left_out_failed.map(|worst| [worst.specs, worst.tasks]);
        sure.unwrap_or([self.score.spec_tally(), self.score.task_tally()]).each_ref().map(Tally::percent)
    }
}

pub struct Cohort<'a> {
    pub runs: Vec<Scored<'a>>,
}

impl<'a> Cohort<'a> {
    /// In the order given.
    pub fn of(runs: impl IntoIterator<Item = &'a Run>, scoring: Scoring) -> Self {
        Self { runs: runs.into_iter().map(|run| Scored::of(run, scoring)).collect() }
    }

    /// One for each set of tasks, the largest first, with its best run first. Of equals, the cheaper is the better.
    pub fn ranked(runs: &'a [Run], scoring: Scoring) -> Vec<Self> {
        let mut groups: Vec<(BTreeSet<_>, Vec<&Run>)> = Vec::new();
        for (tasks, run) in runs.iter().map(|run| (run.tasks(), run)) {
            match groups.iter_mut().find(|(theirs, _)| *theirs == tasks) {
                Some((_, members)) => members.push(run),
                None => groups.push((tasks, vec![run])),
            }
        }
        groups.sort_by_key(|(tasks, _)| std::cmp::Reverse(tasks.len()));
        let mut cohorts: Vec<Self> = groups.into_iter().map(|(_, members)| Self::of(members, scoring)).collect();
        let cost = |one: &Scored| one.score.cost_usd.unwrap_or(f64::INFINITY);
        for cohort in &mut cohorts {
            cohort.runs.sort_by(|a, b| {
                let ([specs, tasks], [other_specs, other_tasks]) = (a.merit(), b.merit());
                other_specs.total_cmp(&specs).then(other_tasks.total_cmp(&tasks)).then(cost(a).total_cmp(&cost(b)))
            });
        }
        cohorts
    }

    /// What its first run was given.
    pub fn tasks(&self) -> String {
        let tasks = self.runs[0].run.tasks();
        let modes = BTreeSet::from_iter(tasks.iter().map(|(mode, _)| mode.to_string()));
        let noun = if tasks.len() == 1 { "task" } else { "tasks" };
        format!("{} {} {noun}", tasks.len(), Vec::from_iter(modes).join(" and "))
    }

    pub fn scores(&self) -> Vec<&Score> {
        self.runs.iter().map(|one| &one.score).collect()
    }

    /// Each pair once, the earlier run first.
    pub fn pairs(&self) -> impl Iterator<Item = (&Scored<'a>, &Scored<'a>)> {
        let later = |(index, first)| self.runs.iter().skip(index + 1).map(move |second| (first, second));
        self.runs.iter().enumerate().flat_map(later)
    }
}
