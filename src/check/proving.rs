//! Gets every leaf of a submission decided, on all the cores that the check may use.
//!
//! Leaves go to tlapm in pieces, each with only what it can reach and with short budgets, which prove most. A leaf that
//! is left, unless it is [refuted](super::refutation), is [tried again](super::retry) alone, with the whole context and
//! full budgets, as tlapm alone would have it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::attempt::Attempt;
use super::cache::StepCache;
use super::decision::Decision;
use super::options::Options;
use super::prover::Budget;
use super::refutation::refute;
use super::retry::retry;
use super::round::{Round, Tried, TriedLeaf};
use super::tools::{Cancellation, Tools};
use super::verdict::{Code, Reason};
use crate::tla::piece::{Cutter, Extent};
use crate::tla::steps::{LeafKind, Steps};
use crate::tla::syntax::Module;

/// Starting tlapm costs about as much as two leaves, and each leaf pays for what the others of its piece reach.
/// It is the same on every machine, so that a check's CPU time does not depend on the cores.
const LEAVES_PER_PIECE: usize = 16;

pub struct Proving<'a> {
    pub tools: &'a Tools<'a>,
    pub options: &'a Options,
    /// The submission, then all that it imports.
    pub modules: Vec<&'a Module>,
    pub steps: &'a Steps,
    pub cache: &'a StepCache,
}

/// What came of one piece.
#[derive(Default)]
struct Outcome {
    decisions: Vec<(usize, Decision)>,
    cut_short: Option<Reason>,
}

impl<'a> Proving<'a> {
    /// Whether the first failure is enough.
    fn stops_early(&self) -> bool {
        !self.options.keep_going && !self.options.short_only
    }

    /// `cutter` is made only if there is anything to prove, for the leaves that it is given.
    pub fn prove<'c>(&self, submitted: &[usize], cutter: impl FnOnce(&[usize]) -> Cutter<'c>) -> Attempt<'a> {
        let mut decisions: BTreeMap<usize, Decision> =
            submitted.iter().filter_map(|leaf| Some((*leaf, self.known(*leaf)?))).collect();
        self.tools.charge(decisions.values().map(|decision| decision.cpu).sum());
        decisions.values().for_each(|decision| self.options.tell(decision));
        let failure = decisions.iter().find(|(_, decision)| self.stops_early() && decision.has_failed());
        let end = failure.map_or(usize::MAX, |(leaf, _)| *leaf);
        let fresh: Vec<usize> =
            submitted.iter().copied().filter(|leaf| *leaf < end && !decisions.contains_key(leaf)).collect();
        let mut cut_short = self.tools.overrun();
        if !fresh.is_empty() && cut_short.is_none() {
            for outcome in self.prove_pieces(&self.pieces(&fresh), &cutter(&fresh)) {
                decisions.extend(outcome.decisions);
                cut_short = cut_short.or(outcome.cut_short);
            }
        }
        for leaf in submitted {
            decisions.entry(*leaf).or_insert_with(|| Decision::open(&self.steps.leaves[*leaf]));
        }
        Attempt { steps: self.steps, decisions, cut_short }
    }

    fn known(&self, leaf: usize) -> Option<Decision> {
        let leaf = &self.steps.leaves[leaf];
        match leaf.kind {
            LeafKind::Gap => Some(Decision::refused(leaf, Code::MissingProof, "this has no proof")),
            _ => self.cache.recall(leaf),
        }
    }

    fn pieces<'l>(&self, leaves: &'l [usize]) -> Vec<&'l [usize]> {
        let may_share = |leaf: &usize| !self.steps.leaves[*leaf].needs.cites_part;
        let evenly = |run: &'l [usize]| run.chunks(run.len().div_ceil(run.len().div_ceil(LEAVES_PER_PIECE)));
        leaves.chunk_by(|first, second| may_share(first) && may_share(second)).flat_map(evenly).collect()
    }

    /// A piece that ends the check stops only those after it, so the result is the same however they were timed.
    fn prove_pieces(&self, pieces: &[&[usize]], cutter: &Cutter) -> Vec<Outcome> {
        let stops: Vec<Cancellation> = pieces.iter().map(|_| Cancellation::default()).collect();
        let ends_the_check = |outcome: &Outcome| {
            let has_failed = outcome.decisions.iter().any(|(_, decision)| decision.has_failed());
            outcome.cut_short.is_some() || (has_failed && self.stops_early())
        };
        let mut outcomes = self.tools.cores.map(pieces, |position, leaves| {
            if stops[position].is_cancelled() {
                return Outcome::default();
            }
            let outcome = self.prove_piece(&self.tools.also_stopped_by(&stops[position]), leaves, cutter);
            if ends_the_check(&outcome) {
                stops[position + 1..].iter().for_each(Cancellation::cancel);
            }
            outcome
        });
        outcomes.truncate(outcomes.iter().position(ends_the_check).map_or(usize::MAX, |last| last + 1));
        outcomes
    }

    fn prove_piece(&self, tools: &Tools, leaves: &[usize], cutter: &Cutter) -> Outcome {
        let round = Round { tools, steps: self.steps, cutter };
        let first = match self.first_round(&round, leaves) {
            Ok(first) => first,
            Err(reason) => return Outcome { decisions: Vec::new(), cut_short: Some(reason) },
        };
        let Tried { leaves: mut tried, cpu, mut cut_short } = first;
        let share = cpu / leaves.len() as u32;
        let decide = |tried: &TriedLeaf| {
            let decision = tried.decision(self.steps, share);
            self.options.tell(&decision);
            (tried.leaf, decision)
        };
        if self.options.short_only && cut_short.is_none() {
            tried.iter_mut().for_each(TriedLeaf::give_up);
        }
        let is_whole = |leaf: &&TriedLeaf| cut_short.is_none() || leaf.is_followed;
        let mut decisions: Vec<_> = tried.iter().filter(is_whole).map(decide).collect();
        self.cache.learn(decisions.iter().map(|(leaf, decision)| (&self.steps.leaves[*leaf], decision)));
        let open: Vec<usize> = (0..decisions.len()).filter(|position| !decisions[*position].1.is_final()).collect();
        for position in open.iter().copied() {
            let has_failed = decisions[..position].iter().any(|(_, decision)| decision.has_failed());
            if cut_short.is_some() || (has_failed && self.stops_early()) {
                break;
            }
            match self.settle(&round, &mut tried[position], share, open.len() > 1) {
                Ok(decision) => {
                    self.options.tell(&decision);
                    (decisions[position].1, cut_short) = (decision, tools.overrun());
                }
                Err(reason) => cut_short = Some(reason),
            }
        }
        Outcome { decisions, cut_short }
    }

    /// Decides a leaf that the short budgets left open at the cost of `spent`, unless another check does meanwhile.
    fn settle(
        &self,
        round: &Round,
        tried: &mut TriedLeaf,
        spent: Duration,
        has_company: bool,
    ) -> Result<Decision, Reason> {
        let (tools, leaf) = (round.tools, &self.steps.leaves[tried.leaf]);
        let _turn = self.cache.turns.take(leaf.scope, tools.cores, || tools.is_cancelled());
        if let Some(decided) = self.cache.recall(leaf) {
            tools.charge(decided.cpu.saturating_sub(spent));
            return Ok(decided);
        }
        refute(tried, &self.modules, self.steps);
        let is_open = tried.open_mut().next().is_some();
        let retried = if is_open { retry(round, tried, has_company)? } else { Duration::ZERO };
        let decision = tried.decision(self.steps, spent + retried);
        self.cache.learn([(leaf, &decision)]);
        Ok(decision)
    }

    /// What tlapm rejects in a piece, or finds no obligation for, is for the whole context to decide.
    fn first_round(&self, round: &Round, leaves: &[usize]) -> Result<Tried, Reason> {
        if !self.options.full {
            let tried = round.run(leaves, Extent::Reached, Budget::Short)?;
            if !tried
                .cut_short
                .as_ref()
                .is_some_and(|reason| matches!(reason.code, Code::TlapmRejected | Code::MissingProof))
            {
                return Ok(tried);
            }
            tracing::debug!("a piece needs the whole context: {:?}", tried.cut_short);
        }
        round.run(leaves, Extent::Whole, Budget::Short)
    }
}
