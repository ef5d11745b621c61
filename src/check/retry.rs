//! Gives a leaf that the short budgets did not prove its whole context and its full budgets.
//!
//! Its provers run side by side where cores are idle. The first in tlapm's order that finds a proof counts, and only
//! those up to it are charged, so neither the result nor its cost depends on the machine.

use std::time::Duration;

use super::prover::{Budget, Call, Seconds};
use super::round::{Progress, Round, Standing, Tried, TriedLeaf, tool_failed};
use super::toolbox::{Traced, Try};
use super::tools::Cancellation;
use super::verdict::{Reason, Route};
use crate::tla::piece::Extent;
use crate::toolchain::Prover;

/// Where Zenon was stopped mid-search, it often needs far less time than Z3 takes to give up before it.
const ZENON_GLIMPSE: Seconds = Seconds { smt: 0, zenon: 2, other: 0 };

/// Past this many bytes that a leaf does not reach, carrying them costs tlapm about as much as Z3's whole budget does.
const LARGE_CONTEXT: usize = 30_000;

/// One run of tlapm on the leaf.
#[derive(Clone, Copy, PartialEq)]
struct Lane {
    extent: Extent,
    budget: Budget,
}

impl Lane {
    fn whole(budget: Budget) -> Self {
        Self { extent: Extent::Whole, budget }
    }
}

/// Decides the open obligations of `leaf`, and gives the CPU time that took.
/// A lone open leaf is most likely a wrong step, so only one that `has_company` gets a glimpse by Zenon first.
pub fn retry(round: &Round, leaf: &mut TriedLeaf, has_company: bool) -> Result<Duration, Reason> {
    if leaf.obligations.iter().any(has_stopped_at_a_directive) {
        return begin_again(round, leaf, has_company);
    }
    let lanes = lanes(round, leaf, has_company);
    leaf.was_retried = true;
    let stops: Vec<Cancellation> = lanes.iter().map(|_| Cancellation::default()).collect();
    let ends_the_search = |ran: &Result<Tried, Reason>| {
        !ran.as_ref().is_ok_and(|tried| tried.cut_short.is_none() && !proves(tried, leaf))
    };
    let mut runs = round.tools.cores.map(&lanes, |position, lane| {
        if stops[position].is_cancelled() {
            return None;
        }
        let tools = round.tools.also_stopped_by(&stops[position]);
        let ran = Round { tools: &tools, ..*round }.run(&[leaf.leaf], lane.extent, lane.budget);
        if ends_the_search(&ran) {
            stops[position + 1..].iter().for_each(Cancellation::cancel);
        }
        Some(ran)
    });
    let needed = runs.iter().flatten().position(ends_the_search).map_or(runs.len(), |last| last + 1);
    round.tools.refund(runs.drain(needed..).flatten().flatten().map(|needless| needless.cpu).sum());
    let mut cpu = Duration::ZERO;
    for (ran, lane) in runs.into_iter().flatten().zip(&lanes) {
        let mut tried = ran?;
        tried.cut_short.take().map_or(Ok(()), Err)?;
        cpu += tried.cpu;
        match lane.extent {
            _ if has_the_same_obligations(&tried, leaf) => absorb(leaf, tried.leaves.remove(0), lane.budget),
            Extent::Reached => {}
            Extent::Whole => return Ok(cpu + begin_again(round, leaf, has_company)?),
        }
    }
    leaf.give_up();
    Ok(cpu)
}

/// Whether tlapm gave up in a piece before it came to the provers, so that their time limits are not known.
fn has_stopped_at_a_directive(progress: &Progress) -> bool {
    progress.standing == Standing::Open
        && progress.route != Route::Full
        && progress.traced.tries.iter().any(|one| one.seconds.is_none() && one.prover().is_none())
}

/// A piece can give other obligations than the whole context: `TAKE` and `WITNESS` look into a definition that has a stub.
fn begin_again(round: &Round, leaf: &mut TriedLeaf, has_company: bool) -> Result<Duration, Reason> {
    if leaf.obligations.iter().all(|progress| progress.route == Route::Full) {
        return Err(tool_failed("tlapm found other obligations on a second reading of the same step".into()));
    }
    let mut tried = round.run(&[leaf.leaf], Extent::Whole, Budget::Short)?;
    tried.cut_short.map_or(Ok(()), Err)?;
    *leaf = tried.leaves.remove(0);
    Ok(tried.cpu + retry(round, leaf, has_company)?)
}

fn lanes(round: &Round, leaf: &TriedLeaf, has_company: bool) -> Vec<Lane> {
    let open = leaf.obligations.iter().filter(|progress| progress.standing == Standing::Open);
    let tries: Vec<&Try> = open.flat_map(|progress| &progress.traced.tries).collect();
    if tries.iter().all(|one| one.missing_prover().is_some()) {
        return Vec::new();
    }
    // A lane proves again what the short try has proved, and could not with its prover alone.
    let with_provers =
        leaf.obligations.iter().filter(|progress| progress.traced.tries.iter().any(|one| one.call.is_some()));
    let seconds = limits(with_provers.clone().map(|progress| &progress.traced));
    if with_provers.count() != 1 || tries.iter().any(|one| one.call.is_none()) {
        return vec![Lane::whole(Budget::Full(seconds))];
    }
    let was_searching = |one: &&Try| {
        one.prover() == Some(Prover::Zenon)
            && one.seconds >= Some(ZENON_GLIMPSE.zenon)
            && one.call.as_ref().is_some_and(|call| call.work > Prover::Zenon.short_work())
    };
    let has_glimpse = has_company && tries.iter().skip(1).any(was_searching);
    let mut lanes = Vec::from_iter(has_glimpse.then_some(Lane::whole(Budget::Only(Prover::Zenon, ZENON_GLIMPSE))));
    if tries.first().is_some_and(|one| z3_ran_out(one)) && round.cutter.unreached_bytes(leaf.leaf) > LARGE_CONTEXT {
        lanes.insert(0, Lane { extent: Extent::Reached, budget: Budget::Only(Prover::Z3, seconds) });
    }
    // One lane always runs, as the whole context may hold a fact that the step cites.
    let installed = tries.iter().filter(|one| one.missing_prover().is_none());
    for prover in installed
        .enumerate()
        .filter(|(place, one)| *place == 0 || !has_given_up(one))
        .filter_map(|(_, one)| one.prover())
    {
        let lane = Lane::whole(Budget::Only(prover, seconds));
        lanes.extend((!lanes.contains(&lane)).then_some(lane));
    }
    lanes
}

fn z3_ran_out(one: &Try) -> bool {
    let has_run_out = |call: &Call| call.cpu_limited || call.work >= Prover::Z3.short_work();
    one.prover() == Some(Prover::Z3) && one.call.as_ref().is_some_and(has_run_out)
}

/// Whether a prover ended by itself within its short budget, and would again. Z3 gets other input the second time.
fn has_given_up(one: &Try) -> bool {
    let is_within = |call: &Call| !call.cpu_limited && call.work <= one.prover().and_then(Prover::short_work);
    matches!(one.prover(), Some(Prover::Zenon | Prover::Isabelle)) && one.call.as_ref().is_some_and(is_within)
}

/// The longest time limit that tlapm has asked for each kind of prover.
fn limits<'a>(obligations: impl Iterator<Item = &'a Traced>) -> Seconds {
    let mut limits = Seconds::default();
    for one in obligations.flat_map(|traced| &traced.tries) {
        let limit = limits.of(one.prover());
        *limit = one.seconds.unwrap_or(0).max(*limit);
    }
    limits
}

fn has_the_same_obligations(tried: &Tried, leaf: &TriedLeaf) -> bool {
    let place = |progress: &Progress| progress.traced.place;
    leaf.obligations.iter().map(place).eq(tried.leaves[0].obligations.iter().map(place))
}

fn proves(tried: &Tried, leaf: &TriedLeaf) -> bool {
    let mut pairs = leaf.obligations.iter().zip(&tried.leaves[0].obligations);
    has_the_same_obligations(tried, leaf)
        && pairs.all(|(before, now)| before.standing == Standing::Proved || now.standing == Standing::Proved)
}

/// Takes from `lane` each proof that it found, and the account of each try that it made.
fn absorb(leaf: &mut TriedLeaf, lane: TriedLeaf, budget: Budget) {
    for (own, found) in leaf.obligations.iter_mut().zip(lane.obligations) {
        match budget {
            _ if own.standing == Standing::Proved => {}
            Budget::Only(prover, _) if found.standing != Standing::Proved => {
                let tries = own.traced.tries.iter_mut().zip(found.traced.tries);
                tries.filter(|(_, new)| new.prover() == Some(prover)).for_each(|(old, new)| *old = new);
                (own.traced.text, own.route) = (found.traced.text, found.route);
            }
            _ => *own = found,
        }
    }
}
