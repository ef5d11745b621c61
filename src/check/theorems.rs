//! Tasks with several theorems, each of which counts only if all that it rests on is proved.
//!
//! Each theorem is checked with everything that it does not name removed. So it cannot lean on a
//! false lemma even by citing the formula, which tlapm would match against any earlier fact.

use std::ops::Range;

use super::rules::Examined;
use super::verdict::{Obligation, Reason, Report, TheoremVerdict, Verdict};
use crate::tla::outline::{Outline, UnitKind};
use crate::tla::slice::{acts_unnamed, reachable};
use crate::tla::syntax::Module;
use crate::tla::template::Hole;
use crate::tla::{blank, line_of};

/// `prove` judges a module whose every theorem must hold.
pub fn judge_each(examined: &Examined, prove: impl Fn(&Module) -> (Vec<Reason>, Vec<Obligation>)) -> Report {
    let outline = Outline::of(&examined.module);
    let text = &outline.text;
    let (mut reasons, mut obligations, mut theorems) = (examined.reasons.clone(), Vec::new(), Vec::new());
    for (id, region) in named_regions(examined) {
        let target = outline.units.iter().rfind(|unit| unit.range.start < region.start).map(|unit| unit.range.start);
        let is_root = |_, unit: &crate::tla::outline::Unit| {
            Some(unit.range.start) == target
                || (unit.kind != UnitKind::Theorem && acts_unnamed(unit) && Some(unit.range.start) < target)
        };
        let needed = reachable(&[&outline], is_root, |_, _| true).remove(0);
        let units = || outline.units.iter().zip(&needed);
        let is_needed_line = |line: usize| {
            units().any(|(unit, needed)| {
                *needed && (line_of(text, unit.range.start)..=line_of(text, unit.range.end)).contains(&line)
            })
        };
        let mut own: Vec<Reason> =
            examined.reasons.iter().filter(|reason| reason.line.is_none_or(is_needed_line)).cloned().collect();
        if own.is_empty() {
            let unneeded = units()
                .filter(|(unit, needed)| !**needed && unit.kind != UnitKind::Other)
                .map(|(unit, _)| unit.extent.clone());
            match Module::parse(blank(text, unneeded)) {
                Ok(alone) => {
                    let (found, checked) = prove(&alone);
                    own = found;
                    obligations.extend(checked);
                }
                Err(error) => own.push(Reason::new(super::Code::SyntaxError, error.line, error.to_string())),
            }
        }
        theorems.push(TheoremVerdict { id, verdict: Report::new(own.clone(), Vec::new()).verdict });
        own.retain(|reason| !reasons.contains(reason));
        reasons.extend(own);
    }
    obligations.sort_by_key(|obligation| (obligation.line, obligation.column));
    obligations.dedup_by_key(|obligation| (obligation.line, obligation.column, obligation.status));
    if theorems.iter().all(|theorem| theorem.verdict == Verdict::Pass) {
        // What is left concerns helpers that no theorem uses.
        reasons.clear();
    }
    Report { theorems, ..Report::new(reasons, obligations) }
}

fn named_regions(examined: &Examined) -> impl Iterator<Item = (String, &Range<usize>)> {
    examined.regions.iter().filter_map(|(hole, range)| match hole {
        Hole::Proof(id) => Some((id.clone().unwrap_or_default(), range)),
        Hole::Helpers => None,
    })
}
