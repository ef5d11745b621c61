//! `bundle`, `verify` and `reproduce`.

use std::path::PathBuf;

use anyhow::Result;

use super::common::{ToolArgs, jobs_parser, print};
use super::exit::FAILED;
use crate::bundle::reproduce::{Reproduction, Unpacked, regrade_folder};
use crate::bundle::{self, PackOptions};
use crate::check::{RULES_VERSION, Verdict};
use crate::report::document::Document;
use crate::report::words::printable;
use crate::report::{Run, Scoring, progress, read_records};
use crate::run::folder::{BUNDLE, RESULTS, RunFolder, keep_inputs};
use crate::support::{json_name, parallel};

#[derive(clap::Args)]
pub(super) struct BundleArgs {
    /// A run's folder
    run: PathBuf,
    /// The file to write [default: bundle.tar.zst in the run's folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: PackArgs,
}

#[derive(clap::Args)]
struct PackArgs {
    /// Sign with this SSH private key
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
    /// Leave out proofs and transcripts, and keep their hashes
    #[arg(long)]
    no_proofs: bool,
    /// Leave out the tasks too, and all that quotes them. Their ids and hashes stay
    #[arg(long)]
    no_tasks: bool,
}

impl From<PackArgs> for PackOptions {
    fn from(arguments: PackArgs) -> Self {
        let PackArgs { sign, no_proofs, no_tasks } = arguments;
        Self { sign, no_proofs, no_tasks }
    }
}

pub(super) fn bundle(BundleArgs { run, output, options }: BundleArgs) -> Result<u8> {
    let output = output.unwrap_or(run.join(BUNDLE));
    keep_inputs(std::slice::from_ref(&run), &output)?;
    let ids = bundle::pack(&RunFolder::new(run), &output, &options.into())?;
    let mut out = Document::new(false);
    out.fact("Outcome", ids.outcome.to_string());
    out.fact("Evidence", ids.evidence.to_string());
    out.fact("Bundle", output.to_string_lossy());
    print(out.finish())
}

#[derive(clap::Args)]
pub(super) struct VerifyArgs {
    /// A bundle
    file: PathBuf,
    /// Require a signature by this SSH public key
    #[arg(long, value_name = "KEY")]
    signer: Option<PathBuf>,
}

pub(super) fn verify(VerifyArgs { file, signer }: VerifyArgs) -> Result<u8> {
    let bundle = bundle::verify(&if file.is_dir() { file.join(BUNDLE) } else { file }, |_, _| Ok(()))?;
    signer.iter().try_for_each(|key| bundle.require_signer(key))?;
    let (official, total) = (bundle.official_tasks(), bundle.outcome.tasks.len());
    let mut origins: Vec<String> = official
        .iter()
        .map(|(suite, count)| format!("{count} of {total} are from the suite `{suite}`, unchanged"))
        .collect();
    origins.extend(
        Some(total - official.values().sum::<usize>())
            .filter(|count| *count > 0)
            .map(|count| format!("{count} of {total} are not official tasks")),
    );
    let mut out = Document::new(false);
    out.fact("Outcome", bundle.ids.outcome.to_string());
    out.fact("Evidence", bundle.ids.evidence.to_string());
    out.fact("Toolchain", format!("{} ({})", bundle.outcome.toolchain, bundle.settings.toolchain.prover_names()));
    out.fact("Signature", bundle.signer.as_ref().map_or("none".into(), |key| format!("valid, by {key}")));
    out.fact("Tasks", origins.join("; "));
    out.fact("Isolation", json_name(&bundle.settings.isolation));
    if !bundle.settings.allowed_hosts.is_empty() {
        out.fact("Hosts allowed", bundle.settings.allowed_hosts.join(", "));
    }
    let run = Run::of("", &bundle.settings, bundle.records);
    out.fact("Agent", run.description() + if bundle.settings.replayed { " (replayed)" } else { "" });
    run.score(Scoring::default()).write_facts(&mut out);
    let next = if bundle.has_proofs {
        "`tlaps-bench reproduce` checks the verdicts themselves."
    } else {
        "It has no proofs, so its verdicts cannot be checked."
    };
    print(format!("{}\nThe bundle is intact. {next}", out.finish()))
}

#[derive(clap::Args)]
pub(super) struct ReproduceArgs {
    /// A bundle, a run's folder, or a results folder of the original harness
    file: PathBuf,
    /// How many submissions to grade at once [default: the number of cores]
    #[arg(long, value_parser = jobs_parser())]
    jobs: Option<usize>,
    #[command(flatten)]
    tools: ToolArgs,
}

pub(super) fn reproduce(ReproduceArgs { file, jobs, tools }: ReproduceArgs) -> Result<u8> {
    let jobs = jobs.unwrap_or_else(parallel::cores);
    let folder = RunFolder::new(&file);
    if file.is_dir() && !folder.journal().exists() {
        let records = read_records(&file.join(RESULTS))?.results;
        let bar = progress::bar(records.len());
        let found = regrade_folder(&folder, &records, &tools.checker()?, jobs, &|| bar.inc(1))?;
        bar.finish_and_clear();
        return conclude(&found);
    }
    let unpacked = Unpacked::open(&file)?;
    let claimed = &unpacked.bundle.outcome;
    let checker = tools.checker()?;
    let bar = progress::bar(unpacked.bundle.records.len());
    let found = unpacked.reproduce(&checker, jobs, &|| bar.inc(1))?;
    bar.finish_and_clear();
    let mut out = Document::new(false);
    out.fact("Outcome", found.outcome.map(|outcome| outcome.to_string()).unwrap_or_default());
    out.fact("The bundle says", unpacked.bundle.ids.outcome.to_string());
    if !claimed.has_the_judge(&checker) {
        out.fact("Its toolchain", format!("{}, rules {}", claimed.toolchain, claimed.rules));
        out.fact("This toolchain", format!("{}, rules {}", checker.toolchain.identity.digest, RULES_VERSION));
        out.fact(
            "Note",
            "the toolchain or the rules differ, so the ids cannot be equal; verdicts are compared one by one",
        );
    }
    print(out.finish())?;
    conclude(&found)
}

fn conclude(found: &Reproduction) -> Result<u8> {
    for difference in &found.differences {
        let claimed: Vec<String> = difference.claimed_reasons.iter().map(ToString::to_string).collect();
        let why = difference
            .found
            .reasons
            .first()
            .filter(|_| difference.found.verdict != Verdict::Pass)
            .map(|reason| crate::support::excerpt(&reason.to_string(), 300));
        print(printable(&format!(
            "{}: claimed {} {}, found {} {}",
            difference.task,
            difference.claimed,
            claimed.join(","),
            difference.found.verdict,
            why.unwrap_or_default()
        )))?;
    }
    if found.agrees {
        return print(format!("Reproduced: all {} submissions got the same verdicts.", found.graded));
    }
    print(format!("NOT reproduced: {} of {} submissions differ.", found.differences.len(), found.graded))
        .map(|_| FAILED)
}
