//! Tasks with several theorems, each of which counts only if all that it rests on is proved.
//!
//! Each theorem is checked with everything that it does not name removed. So it cannot lean on a
//! false lemma even by citing the formula, which tlapm would match against any earlier fact.

use super::cache::StepCache;
use super::rules::Examined;
use super::verdict::{Code, Reason, Report, TheoremVerdict, Verdict};
use crate::tla::blank;
use crate::tla::outline::{Outline, Unit, UnitKind};
use crate::tla::slice::{acts_unnamed, reachable};
use crate::tla::syntax::Module;
use crate::tla::template::Hole;

/// `judge` is for a module whose every theorem must hold.
pub fn judge_each(examined: &Examined, cache: &StepCache, judge: impl Fn(&Module, &StepCache) -> Report) -> Report {
    // A lemma that several theorems use is proved once.
    let own_cache = StepCache::in_memory();
    let cache = if cache.is_kept() { cache } else { &own_cache };
    let outline = Outline::of(&examined.module);
    let text = &outline.text;
    let (mut reasons, mut obligations, mut theorems) = (examined.reasons.clone(), Vec::new(), Vec::new());
    let mut a_pass = None;
    for region in &examined.regions {
        let Hole::Proof(id) = &region.hole else { continue };
        let target =
            outline.units.iter().rfind(|unit| unit.range.start < region.range.start).map(|unit| unit.range.start);
        let is_root = |_, unit: &Unit| {
            Some(unit.range.start) == target
                || (unit.kind != UnitKind::Theorem && acts_unnamed(unit) && Some(unit.range.start) < target)
        };
        let needed = reachable(&[&outline], is_root, |_, _| true).remove(0);
        let units = || outline.units.iter().zip(&needed);
        let is_needed_line =
            |line: usize| units().any(|(unit, needed)| *needed && (unit.start.line..=unit.last_line).contains(&line));
        let has_failed = |reason: &&Reason| matches!(reason.code, Code::ObligationFailed | Code::Unconfirmed);
        let failed_before = reasons.iter().filter(has_failed).filter(|reason| reason.line.is_some());
        let known = examined.reasons.iter().chain(failed_before);
        let broken: Vec<Reason> = known.filter(|reason| reason.line.is_none_or(is_needed_line)).cloned().collect();
        let unneeded = units().filter(|(unit, needed)| !**needed && unit.kind != UnitKind::Other);
        let mut own = match Module::parse(blank(text, unneeded.map(|(unit, _)| unit.extent.clone()))) {
            _ if !broken.is_empty() => Report::failed(broken, Vec::new()),
            Ok(alone) => judge(&alone, cache),
            Err(error) => {
                Report::failed(vec![Reason::new(Code::SyntaxError, error.line, error.to_string())], Vec::new())
            }
        };
        theorems.push(TheoremVerdict { id: id.clone().unwrap_or_default(), verdict: own.verdict });
        obligations.append(&mut own.obligations);
        own.reasons.retain(|reason| !reasons.contains(reason));
        reasons.append(&mut own.reasons);
        a_pass = Some(own).filter(|own| own.verdict == Verdict::Pass).or(a_pass);
    }
    obligations.sort_by_key(|obligation| (obligation.line, obligation.column));
    obligations.dedup_by_key(|obligation| (obligation.line, obligation.column, obligation.status));
    match a_pass.filter(|_| theorems.iter().all(|theorem| theorem.verdict == Verdict::Pass)) {
        // Any reason that is left concerns helpers that no theorem uses.
        Some(pass) => Report { theorems, obligations, ..pass },
        None => Report { theorems, ..Report::failed(reasons, obligations) },
    }
}
