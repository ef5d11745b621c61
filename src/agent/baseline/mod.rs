//! A search with no model: the floor that a model must beat.
//!
//! It reads only the task and the libraries' statements, and makes the same tries in the same order on any machine.

mod formula;
mod goal;
mod probe;
mod proof;
mod scope;
mod solver;
mod split;
mod tactics;
mod temporal;

use std::sync::Arc;

use anyhow::{Context, Result};

use self::formula::TEMPORAL;
use self::goal::Goal;
use self::probe::Prober;
use self::proof::Proof;
use self::scope::Scope;
use self::solver::Solver;
use crate::check::{Cancellation, Checker};
use crate::suite::Task;
use crate::tla::lexical::without_comments;
use crate::tla::proof::proof_of;
use crate::tla::syntax::{Module, line};
use crate::tla::template::{Hole, PLACEHOLDER};
use crate::tla::{blank, line_of};

/// The task file with the proofs that were found. The others are left empty, which the rules refute with no prover.
pub(crate) fn search(checker: &Checker, task: &Task, cancellation: &Arc<Cancellation>) -> Result<String> {
    let holes = &task.template.holes;
    let imports = if task.may_import_libraries() { "LOCAL INSTANCE TLAPS" } else { "" };
    let mut bodies: Vec<String> =
        holes.iter().map(|hole| if *hole == Hole::Helpers { imports } else { PLACEHOLDER }.to_owned()).collect();
    let text = task.template.fill(&bodies);
    let regions = task.template.locate(&text).ok().context("the task does not match its own template")?;
    let lines: Vec<_> = regions.iter().map(|region| line_of(&text, region.start)..line_of(&text, region.end)).collect();
    let module = Module::parse(without_comments(&text))?;
    let mut scope = Scope::new(task, &checker.toolchain);
    let mut placeholders = Vec::new();
    for unit in module.units() {
        let hole =
            proof_of(unit).and_then(|proof| Some((lines.iter().position(|own| own.contains(&line(proof)))?, proof)));
        if let Some((index, placeholder)) = hole {
            let preamble = blank(&module.text()[..unit.start_byte()], placeholders.clone());
            placeholders.push(placeholder.byte_range());
            let solver = Solver { scope: &scope, prober: Prober::new(checker, task, &preamble, cancellation) };
            let proof = Goal::of(&module, unit).and_then(|theorem| prove(solver, theorem));
            bodies[index] = proof.as_ref().map(Proof::text).unwrap_or_default();
            // A later theorem would get no credit for leaning on this one.
            if proof.is_none() {
                continue;
            }
        }
        scope.add(&module, unit)?;
    }
    Ok(task.template.fill(&bodies))
}

fn prove(mut solver: Solver, theorem: Goal) -> Option<Proof> {
    let scope = solver.scope;
    let assumed = theorem.assumed.iter().map(|formula| scope.with_fresh_names(formula)).collect();
    let theorem = Goal { assumed, claim: scope.with_fresh_names(&theorem.claim), ..theorem };
    if scope.involves(&theorem.claim, TEMPORAL) {
        temporal::prove(&mut solver, &theorem)
    } else {
        solver.prove(&theorem)
    }
}
