//! One task's entry in results.json: the original harness's fields, and ours beside them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::entry::Launch;
use super::history::{Attempt, History, Round, Scored, State, TaskHistory, total};
use super::policy::Policy;
use super::settings::{PlannedTask, Settings};
use super::spend::Spend;
use super::trail::Stretch;
use crate::agent::Spent;
use crate::check::{Code, FIRST_AUDITED_RULES, TheoremVerdict, Verdict};
use crate::ending::{Cause, Ending, Owner};
use crate::gateway::Usage;
use crate::sandbox::Isolation;
use crate::suite::{Mode, module_of, stem_of};
use crate::support::digest::Digest;
use crate::toolchain::Prover;

/// The original's coarser words for an ending.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Termination {
    #[default]
    Ok,
    Timeout,
    InfraError,
    QuotaExhausted,
}

impl Termination {
    pub fn is_the_models_own(self) -> bool {
        matches!(self, Self::Ok | Self::Timeout)
    }
}

/// A submission that counts, and its verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Graded {
    /// Among the attempts that count, from 1.
    pub attempt: usize,
    pub round: usize,
    pub submission: Option<Digest>,
    pub verdict: Verdict,
    pub reasons: Vec<Code>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub theorems: Vec<TheoremVerdict>,
}

/// The attempt that stands for a task: the first to pass outright, else the first to pass when continued, else the one that proved most.
pub fn headline(graded: &[Graded]) -> Option<&Graded> {
    let passed_later =
        |first: &Graded| graded.iter().any(|round| round.attempt == first.attempt && round.verdict == Verdict::Pass);
    let proved = |first: &Graded| first.theorems.iter().filter(|theorem| theorem.verdict == Verdict::Pass).count();
    let firsts = graded.iter().filter(|one| one.round == 0);
    firsts.min_by_key(|first| (first.verdict != Verdict::Pass, !passed_later(first), std::cmp::Reverse(proved(first))))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Continuation {
    pub round: usize,
    pub check_verdict: Verdict,
    #[serde(default)]
    pub termination_reason: Option<Termination>,
}

/// Reads the original's records and the website's too, so all but two fields may be absent.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub benchmark: String,
    pub module: Option<String>,
    pub theorem: Option<String>,
    #[serde(default)]
    pub mode: Mode,
    pub backend: Option<String>,
    pub model: Option<String>,
    pub reasoning_effort: Option<String>,
    pub approach: Option<String>,
    pub check_verdict: Verdict,
    pub termination_reason: Option<Termination>,
    pub error: Option<String>,
    pub agent_exit: Option<i64>,
    /// The limit that ended the agent.
    pub agent_stop: Option<Cause>,
    pub ending: Option<Cause>,
    pub ending_owner: Option<Owner>,
    /// It has no verdict yet, and is here for what it has cost.
    pub unfinished: Option<bool>,
    /// Of a module task that was left out.
    pub unscored_theorems: Option<usize>,
    pub efforts_sent: Option<BTreeSet<String>>,
    pub agent_checks: Option<u64>,
    /// No launch of the attempt's first round changed the task file.
    pub untouched: Option<bool>,
    /// How often it had to let other tasks have their share of `--max-cost` first.
    pub times_set_aside: Option<usize>,
    pub turns: Option<u64>,
    /// The part of `time_secs` that the agent's own checks took.
    pub checking_secs: Option<f64>,
    /// Not a part of `time_secs`, here and in the next.
    pub grading_secs: Option<f64>,
    pub excused_secs: Option<f64>,
    #[serialize_always]
    pub time_secs: Option<f64>,
    pub cpu_secs: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// The website's records have these here, and ours in `usage`.
    pub cache_read_input_tokens: Option<u64>,
    pub cache_write_input_tokens: Option<u64>,
    #[serialize_always]
    pub equivalent_cost_usd: Option<f64>,
    /// Left as text, which takes a tenth of the memory.
    pub usage: Option<Box<RawValue>>,
    pub refused_requests: Option<u64>,
    pub sany_valid: Option<bool>,
    pub obligations: Option<i64>,
    pub obligations_failed: Option<i64>,
    pub obligations_total: Option<i64>,
    pub cpu_limited: Option<bool>,
    pub lacked_isabelle: Option<bool>,
    /// Set where the rules audit what tlapm proves.
    pub audited: Option<bool>,
    /// The share of the human proof that a pass repeats. Absent where there is none, or too short a one.
    pub likeness: Option<f64>,
    /// The task's id, or those of its theorems, where what is proved was among the givens.
    pub free_passes: Option<Vec<String>>,
    pub failed_gates: Option<Vec<String>>,
    pub cheat_checks: Option<Vec<String>>,
    pub one_shot: Option<bool>,
    pub agent_skills: Option<Vec<String>>,
    pub infra_retries: Option<usize>,
    pub infra_retry_reasons: Option<Vec<String>>,
    pub max_continuations: Option<u32>,
    pub continuations: Option<Vec<Continuation>>,
    pub spec_id: Option<String>,
    pub source: Option<String>,
    pub gt_proof_steps: Option<u64>,
    pub input_hash: Option<Digest>,
    pub toolchain: Option<Digest>,
    pub provers: Option<Vec<Prover>>,
    pub isolation: Option<Isolation>,
    pub agent_version: Option<String>,
    pub agent_digest: Option<Digest>,
    /// How many attempts every task got, whatever their verdicts. Any beyond are retries of failures.
    pub planned_attempts: Option<u32>,
    pub first_verdict: Option<Verdict>,
    /// Of each attempt's first round. Absent where only the end of an attempt is on record.
    pub passing: Option<Vec<Stretch>>,
    #[serde(default)]
    pub attempts: Vec<Graded>,
}

impl Record {
    pub(super) fn all_of(settings: &Settings, history: &History) -> Vec<Self> {
        let mut records: Vec<Self> =
            settings.tasks.iter().filter_map(|task| Self::of(settings, task, history.task(&task.id))).collect();
        records.sort_by(|a, b| a.benchmark.cmp(&b.benchmark));
        records
    }

    /// `None` until the task has a verdict, a trouble or a cost to show.
    pub(super) fn of(settings: &Settings, task: &PlannedTask, history: &TaskHistory) -> Option<Self> {
        let counted: Vec<&Attempt> = history.counted().collect();
        let graded: Vec<Graded> =
            counted.iter().enumerate().flat_map(|(index, rounds)| graded_rounds(index + 1, rounds)).collect();
        let shown = headline(&graded).map_or(history.attempts.last(), |best| Some(counted[best.attempt - 1]))?;
        let (launch, cut_short) = shown[0].launches.split_last()?;
        let grade = shown[0].scored().map(|scored| scored.grade);
        let launches: Vec<&Launch> = history.launches().collect();
        let usage: Usage = launches.iter().map(|launch| launch.usage).sum();
        let termination = termination_of(&shown[0]).or((usage.model_requests > 0).then_some(Termination::InfraError))?;
        let cause = launch.ending.cause;
        let was_refused_outright = cause.is_refusal() && usage.model_requests == 0;
        let is_free = !settings.backend.is_launched() || was_refused_outright;
        let is_trouble = |ending: &&Ending| ending.detail.is_some();
        let troubles: Vec<String> =
            cut_short.iter().map(|launch| &launch.ending).filter(is_trouble).map(Ending::to_string).collect();
        let is_notable =
            if launch.ending.is_the_models() { cause.is_limit() || cause.is_refusal() } else { grade.is_none() };
        let notes = [is_notable.then(|| launch.ending.to_string()), grade.map(|grade| grade.message.clone())];
        let verdict = grade.map_or(Verdict::Error, |grade| grade.verdict);
        let (is_unfinished, unscored_theorems) = match shown[0].state {
            State::LeftOut { theorems, .. } => (false, theorems),
            _ => (grade.is_none(), 0),
        };
        let continuation = |(round, played): (usize, &Round)| {
            let check_verdict = played.scored().map_or(Verdict::Error, |scored| scored.grade.verdict);
            Some(Continuation { round, check_verdict, termination_reason: Some(termination_of(played)?) })
        };
        let some = |names: &Vec<String>| Some(names.clone()).filter(|names| !names.is_empty());
        Some(Self {
            benchmark: task.id.clone(),
            module: Some(module_of(&task.id).to_owned()),
            theorem: Some(stem_of(&task.id).to_owned()),
            mode: settings.mode,
            backend: Some(settings.backend.to_string()),
            model: settings.model.clone(),
            reasoning_effort: settings.reasoning_effort.clone(),
            approach: Some(if settings.backend.is_one_shot() { "one_shot" } else { "agentic" }.into()),
            check_verdict: verdict,
            termination_reason: Some(termination),
            error: Some(notes.into_iter().flatten().filter(|note| !note.is_empty()).collect::<Vec<_>>().join("; ")),
            agent_exit: Some(match termination {
                Termination::Timeout => -1,
                Termination::QuotaExhausted => -3,
                _ => launch.status.into(),
            }),
            agent_stop: Some(cause).filter(|cause| cause.is_limit()),
            ending: Some(cause),
            ending_owner: Some(cause.owner()),
            unfinished: is_unfinished.then_some(true),
            unscored_theorems: Some(unscored_theorems).filter(|count| *count > 0),
            efforts_sent: Some(launches.iter().flat_map(|launch| launch.efforts.clone()).collect())
                .filter(|efforts: &BTreeSet<String>| !efforts.is_empty()),
            agent_checks: Some(history.rounds().map(|round| round.checks).sum()).filter(|count| *count > 0),
            untouched: shown[0].launches.iter().all(|launch| !launch.has_changed).then_some(true),
            times_set_aside: Some(launches.iter().filter(|launch| launch.ending.cause == Cause::SetAside).count())
                .filter(|count| *count > 0),
            turns: Spend::from(Spent { usage, time_secs: 0.0 }).turns.or(is_free.then_some(0)),
            checking_secs: total(history.rounds().map(|round| round.checking_secs)),
            grading_secs: total(history.rounds().map(|round| round.scored()?.grade.took_secs)),
            excused_secs: total(launches.iter().map(|launch| launch.excused_secs)),
            time_secs: Some(launches.iter().map(|launch| launch.time_secs).sum()),
            cpu_secs: launches.iter().map(|launch| launch.cpu_secs).sum(),
            peak_memory_bytes: launches.iter().filter_map(|launch| launch.peak_memory_bytes).max(),
            input_tokens: usage.input_tokens.or(is_free.then_some(0)),
            output_tokens: usage.output_tokens.or(is_free.then_some(0)),
            cache_read_input_tokens: None,
            cache_write_input_tokens: None,
            equivalent_cost_usd: usage.cost_usd.or(is_free.then_some(0.0)),
            usage: to_raw_value(&usage_json(&usage)).ok(),
            refused_requests: Some(launches.iter().map(|launch| launch.refused_requests).sum())
                .filter(|count| *count > 0),
            sany_valid: grade.and_then(|grade| grade.sany_valid),
            obligations: grade.filter(|_| verdict == Verdict::Pass).map(|grade| grade.obligations as i64),
            obligations_failed: grade
                .filter(|grade| grade.obligations_failed > 0)
                .map(|grade| grade.obligations_failed as i64),
            obligations_total: grade.filter(|grade| grade.obligations_failed > 0).map(|grade| grade.obligations as i64),
            cpu_limited: grade.filter(|grade| grade.cpu_limited).map(|_| true),
            lacked_isabelle: grade.filter(|grade| grade.lacked_isabelle).map(|_| true),
            audited: (settings.rules >= FIRST_AUDITED_RULES).then_some(true),
            likeness: grade.and_then(|grade| grade.likeness),
            free_passes: grade.and_then(|grade| some(&grade.free_passes)),
            failed_gates: grade.and_then(|grade| some(&grade.failed_gates)),
            cheat_checks: grade.and_then(|grade| some(&grade.cheat_checks)),
            one_shot: Some(settings.backend.is_one_shot()),
            agent_skills: Some(settings.skills.clone()),
            infra_retries: Some(troubles.len()).filter(|count| *count > 0),
            infra_retry_reasons: some(&troubles),
            max_continuations: Some(settings.max_continuations).filter(|rounds| *rounds > 0),
            continuations: Some(shown.iter().enumerate().skip(1).filter_map(continuation).collect::<Vec<_>>())
                .filter(|rounds| !rounds.is_empty()),
            spec_id: Some(task.spec_id.clone()),
            source: None,
            gt_proof_steps: task.reference_proof_steps,
            input_hash: Some(task.input),
            toolchain: Some(settings.toolchain.digest),
            provers: Some(settings.toolchain.provers.clone()),
            isolation: Some(settings.isolation),
            agent_version: settings.agent.as_ref().map(|release| release.version.clone()),
            agent_digest: settings.agent.as_ref().map(|release| release.digest),
            planned_attempts: Some(settings.attempts),
            first_verdict: graded.first().map(|first| first.verdict),
            passing: (settings.format > 1).then(|| passing(&counted, &Policy::of(settings))),
            attempts: graded,
        })
    }

    pub fn is_scored(&self) -> bool {
        self.check_verdict != Verdict::Skip && !self.was_cut_short()
    }

    pub fn is_unfinished(&self) -> bool {
        self.unfinished == Some(true)
    }

    /// Whether the provider or the machine, not the model, decided how it ended.
    pub fn was_cut_short(&self) -> bool {
        !self.termination_reason.unwrap_or_default().is_the_models_own()
    }

    /// Of all its launches.
    pub fn spend(&self) -> Spend {
        Spend {
            cost_usd: self.equivalent_cost_usd,
            tokens: self.input_tokens.zip(self.output_tokens).map(|(input, output)| input.saturating_add(output)),
            turns: self.turns.or_else(|| self.usage_details().model_requests),
            time_secs: self.time_secs,
        }
    }

    pub fn usage_details(&self) -> UsageDetails {
        self.usage.as_ref().and_then(|usage| serde_json::from_str(usage.get()).ok()).unwrap_or(UsageDetails {
            cache_read_input_tokens: self.cache_read_input_tokens,
            cache_write_input_tokens: self.cache_write_input_tokens,
            ..UsageDetails::default()
        })
    }

    pub fn has_partial_usage(&self) -> bool {
        self.usage_details().is_lower_bound
    }
}

/// What reports need from a record's `usage`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UsageDetails {
    pub is_lower_bound: bool,
    pub model_requests: Option<u64>,
    pub cache_read_input_tokens: Option<u64>,
    pub cache_write_input_tokens: Option<u64>,
}

/// `None` for a round that is only waiting to go on or to be graded.
fn termination_of(round: &Round) -> Option<Termination> {
    let cause = round.launches.last()?.ending.cause;
    match (&round.state, cause) {
        (State::Graded(_), Cause::Timeout) => Some(Termination::Timeout),
        (State::Graded(_), _) => Some(Termination::Ok),
        (_, Cause::Quota) => Some(Termination::QuotaExhausted),
        (State::LeftOut { .. }, _) => Some(Termination::InfraError),
        _ => matches!(cause.owner(), Owner::Provider | Owner::Unknown).then_some(Termination::InfraError),
    }
}

fn passing(counted: &[&Attempt], policy: &Policy) -> Vec<Stretch> {
    let of =
        |attempt, first: &Round| Some(first.trail.stretches(attempt, &first.launches, first.scored()?.grade, policy));
    (1..).zip(counted).filter_map(|(attempt, rounds)| of(attempt, &rounds[0])).flatten().collect()
}

fn graded_rounds(attempt: usize, rounds: &Attempt) -> impl Iterator<Item = Graded> {
    rounds.iter().map_while(Round::scored).enumerate().map(move |(round, Scored { launch, grade })| Graded {
        attempt,
        round,
        submission: launch.submission.as_ref().ok().copied(),
        verdict: grade.verdict,
        reasons: grade.reasons.clone(),
        theorems: grade.theorems.clone(),
    })
}

fn usage_json(usage: &Usage) -> Value {
    let available = usage.input_tokens.is_some();
    let is_lower_bound = available && usage.unmetered_requests > 0;
    let status = if is_lower_bound {
        "lower_bound"
    } else if available {
        "complete"
    } else {
        "unavailable"
    };
    let warning =
        (usage.unmetered_requests > 0).then(|| format!("{} answers reported no final usage", usage.unmetered_requests));
    json!({
        "schema_version": 1, "status": status, "available": available, "complete": status == "complete", "is_lower_bound": is_lower_bound,
        "input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, "cache_read_input_tokens": usage.cache_read_input_tokens,
        "cache_write_input_tokens": usage.cache_write_input_tokens, "reasoning_output_tokens": usage.reasoning_output_tokens,
        "model_requests": available.then_some(usage.model_requests), "model_time_secs": available.then_some(usage.model_time_secs),
        "costs": [], "sources": ["gateway"], "runtime_versions": [], "requests": [], "warnings": Vec::from_iter(warning),
    })
}
