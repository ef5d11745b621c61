//! Scores as JSON: an array with one object a run.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::cohort::{Cohort, Scored};
use super::comparison::Comparison;
use super::curve::{Budgets, Point};
use super::score::Score;
use crate::run::spend::Measure;

#[derive(Serialize)]
struct Object<'a> {
    #[serde(flatten)]
    score: &'a Score,
    /// From 1. Only runs of one group are compared.
    group: usize,
    curves: BTreeMap<Measure, CurveObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_against_this: Option<Comparison>,
    /// This run against each that comes after it.
    against: BTreeMap<&'a str, Comparison>,
}

#[derive(Serialize)]
struct CurveObject {
    limit: Option<f64>,
    from_totals: bool,
    points: Vec<Point>,
}

fn curves(one: &Scored, budgets: &Budgets) -> BTreeMap<Measure, CurveObject> {
    let objects = one.curves.iter().map(|curve| {
        (
            curve.measure,
            CurveObject { limit: curve.limit, from_totals: curve.is_from_totals, points: curve.points(budgets) },
        )
    });
    objects.collect()
}

pub fn write(cohorts: &[Cohort], budgets: &Budgets) -> Result<String> {
    let mut objects = Vec::new();
    for (group, cohort) in (1..).zip(cohorts) {
        for (index, one) in cohort.runs.iter().enumerate() {
            objects.push(Object {
                score: &one.score,
                group,
                curves: curves(one, budgets),
                first_against_this: (index > 0).then(|| cohort.runs[0].against(one)),
                against: cohort.runs[index + 1..].iter().map(|other| (&*other.run.name, one.against(other))).collect(),
            });
        }
    }
    Ok(serde_json::to_string_pretty(&objects)?)
}
