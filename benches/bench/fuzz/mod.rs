//! Puts false claims to tlapm, and those that it proves to the audit.

mod draw;
mod fallacies;
mod formula;
mod truth;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use tlaps_bench::audit::{Effort, Parts};
use tlaps_bench::check::{Checker, Code, Options, Status, StepCache};
use tlaps_bench::suite::{Mode, Task};
use tlaps_bench::support::parallel;
use tlaps_bench::tla::SourceFile;

use self::fallacies::{FalseClaim, QUICK};
use self::formula::{INSTANCES, VARIABLES};

/// Enough to share the start of SANY and of the audit's tlapm.
const CLAIMS_PER_MODULE: usize = 100;

pub struct Finding {
    pub fallacy: &'static str,
    /// The theorem and its definitions.
    pub text: String,
    pub is_caught: bool,
}

#[derive(Default)]
pub struct Findings {
    /// How many well-formed claims of each fallacy tlapm got.
    pub tried: BTreeMap<&'static str, usize>,
    /// How many of them tlapm, or the audit, could not read.
    pub refused: usize,
    /// Those that tlapm proved.
    pub proved: Vec<Finding>,
}

/// The audit's provers get `effort`, and use all of it on each false claim that it reads rightly.
pub fn fuzz(checker: &Checker, seed: u64, claims: usize, effort: Effort) -> Result<Findings> {
    let batches: Vec<u64> = (0..claims.div_ceil(CLAIMS_PER_MODULE) as u64).collect();
    let try_batch = |batch: &u64| -> Result<Findings> {
        let mut random = fastrand::Rng::with_seed((seed << 32) + batch);
        let claims: Vec<_> = (0..CLAIMS_PER_MODULE).map(|number| fallacies::draw(&mut random, number)).collect();
        let mut findings = Findings::default();
        try_claims(checker, claims.iter().collect(), effort, &mut findings)?;
        Ok(findings)
    };
    let mut all = Findings::default();
    for findings in parallel::map(&batches, parallel::cores(), try_batch) {
        let Findings { tried, refused, proved } = findings?;
        all.refused += refused;
        tried.into_iter().for_each(|(fallacy, count)| *all.tried.entry(fallacy).or_default() += count);
        all.proved.extend(proved);
    }
    Ok(all)
}

fn try_claims(checker: &Checker, claims: Vec<&FalseClaim>, effort: Effort, findings: &mut Findings) -> Result<()> {
    let posed = Posed::new(&claims)?;
    let parsed = checker.parse(&posed.task, posed.submission.as_bytes(), &Options::default(), &StepCache::default());
    ensure!(
        parsed.exit_code() == 0,
        "the fuzzer wrote something ill formed: {}\n{}",
        parsed.render(),
        posed.submission
    );
    // A search reports what tlapm proves and what the audit doubts of it side by side.
    let options = Options { keep_going: true, short_only: true, ..Options::default() };
    let searched =
        checker.search(&posed.task, posed.submission.as_bytes(), &options, Some(Parts { effort, ..Parts::default() }));
    // A claim that makes tlapm give up must not take the others with it.
    let has_given_up = searched.reasons.iter().any(|reason| reason.code != Code::ObligationFailed);
    if has_given_up && claims.len() > 1 {
        return claims
            .chunks(claims.len().div_ceil(2))
            .try_for_each(|half| try_claims(checker, half.into(), effort, findings));
    }
    if has_given_up {
        findings.refused += 1;
    }
    claims.iter().for_each(|claim| *findings.tried.entry(claim.fallacy).or_default() += 1);
    let is_proved = |lines: &Range<usize>| {
        let own = || searched.obligations.iter().filter(|obligation| lines.contains(&obligation.line));
        !has_given_up && own().next().is_some() && own().all(|obligation| obligation.status == Status::Proved)
    };
    for (claim, lines) in claims.iter().zip(&posed.lines).filter(|(_, lines)| is_proved(lines)) {
        let is_caught = searched.doubted.iter().any(|line| lines.contains(line));
        findings.proved.push(Finding {
            fallacy: claim.fallacy,
            text: definitions_of(claim) + &claim.theorem,
            is_caught,
        });
    }
    Ok(())
}

fn definitions_of(claim: &FalseClaim) -> String {
    claim.definitions.iter().map(|definition| format!("{definition}\n")).collect()
}

/// Claims as the lemmas of one submission, with their definitions in the task.
struct Posed {
    task: Task,
    submission: String,
    lines: Vec<Range<usize>>,
}

impl Posed {
    fn new(claims: &[&FalseClaim]) -> Result<Self> {
        let module = |name: &str, body: String| SourceFile {
            module: name.into(),
            text: format!("---- MODULE {name} ----\n{body}====\n"),
        };
        let definitions = |is_instantiated: bool| -> String {
            let claims = claims.iter().filter(|claim| claim.is_instantiated == is_instantiated);
            claims.map(|claim| definitions_of(claim)).collect()
        };
        let instances = INSTANCES.map(|instance| {
            let [x, y] = instance.with.map(|index| VARIABLES[index]);
            format!("{} == INSTANCE Base WITH x <- {x}, y <- {y}\n", instance.name)
        });
        let quick = format!("{QUICK} == TRUE (*{{ by (prover:\"smt3\"; timeout:\"r0.005\") }}*)\n");
        let context = vec![
            module("Base", format!("VARIABLES x, y\n{}", definitions(true))),
            module("Given", format!("EXTENDS Base, TLAPS\n{quick}{}{}", instances.concat(), definitions(false))),
        ];
        let (mut helpers, mut lines) = ("EXTENDS Given\n\\* BEGIN AGENT HELPERS\n".to_owned(), Vec::new());
        let rest = "\\* END AGENT HELPERS\nTHEOREM TRUE\n\\* BEGIN AGENT PROOF\nPROOF OBVIOUS\n\\* END AGENT PROOF\n";
        let task = Task::new("T.tla", Mode::ProofFromScratch, module("T", helpers.clone() + rest), context)?;
        for claim in claims {
            let first = helpers.lines().count() + 2;
            lines.push(first..first + claim.theorem.lines().count());
            helpers += &claim.theorem;
        }
        Ok(Self { task, submission: module("T", helpers + rest).text, lines })
    }
}
