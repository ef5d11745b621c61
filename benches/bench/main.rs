//! Measures the binary, beside the original harness wherever that does the same work.
//! docs/performance.md has the method and the figures.

mod checker;
mod commands;
mod frontier;
mod fuzz;
mod mcp;
mod measure;
mod page;
mod proofs;
mod reward;
mod robustness;
mod runner;
mod runtime;
mod soundness;
mod suites;
mod tree;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Part {
    Checker,
    Cold,
    Mcp,
    Long,
    Large,
    Lemmas,
    Libraries,
    Grade,
    GradeOriginal,
    GradeMemory,
    Likeness,
    Agreement,
    Load,
    Mutation,
    Fuzz,
    Net,
    Variants,
    Countermodels,
    Tree,
    Outcomes,
    Kills,
    Commands,
    Generate,
    Validate,
    Scale,
    Reproduce,
    Run,
    Startup,
    Gateway,
    Page,
}

#[derive(Parser)]
pub struct Options {
    /// [default: checker run reproduce generate validate commands startup gateway]
    parts: Vec<Part>,
    /// The official suite
    #[arg(long, default_value = "../shared/dataset")]
    suite: PathBuf,
    /// The original's `tlaps-bench` command. Without it, only ours is measured
    #[arg(long, env = "TLAPS_BENCH_ORIGINAL")]
    original: Option<PathBuf>,
    /// An earlier release of this program, for `long`
    #[arg(long)]
    previous: Option<PathBuf>,
    /// The original's results, for `likeness`
    #[arg(long)]
    results: Option<PathBuf>,
    /// How many tasks or claims to draw [default: each part's own]
    #[arg(long)]
    tasks: Option<usize>,
    /// Draw only tasks whose human proof has at most this many steps
    #[arg(long)]
    max_steps: Option<u64>,
    /// [default: a fresh one, which is printed]
    #[arg(long)]
    seed: Option<u64>,
    /// In `fuzz`, give the audit's provers their short budgets, and not just what tlapm's had
    #[arg(long)]
    thorough: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<std::process::ExitCode> {
    // The library starts sandboxes by running the current program again.
    if let Some(status) = tlaps_bench::cli::internal() {
        return Ok(status);
    }
    measure::adopt_orphans()?;
    let mut options = Options::parse();
    options.suite = std::path::absolute(&options.suite)?;
    println!(
        "seed {}, {} cores",
        options.seed.get_or_insert_with(|| fastrand::u64(..1_000_000)),
        tlaps_bench::support::parallel::cores()
    );
    let usual = [
        Part::Checker,
        Part::Run,
        Part::Reproduce,
        Part::Generate,
        Part::Validate,
        Part::Commands,
        Part::Startup,
        Part::Gateway,
    ];
    for part in if options.parts.is_empty() { &usual[..] } else { &options.parts } {
        println!("\n## {part:?}");
        match part {
            Part::Checker => checker::speed(&options),
            Part::Cold => checker::cold(&options),
            Part::Mcp => mcp::recheck(&options),
            Part::Long => frontier::long(&options),
            Part::Large => frontier::large(&options),
            Part::Lemmas => frontier::lemmas(&options),
            Part::Libraries => frontier::libraries(),
            Part::Grade => reward::against_check(&options),
            Part::GradeOriginal => reward::against_the_original(&options),
            Part::GradeMemory => reward::memory(&options),
            Part::Likeness => reward::calibration(&options),
            Part::Agreement => checker::agreement(&options),
            Part::Load => checker::load(&options),
            Part::Mutation => checker::mutation(&options),
            Part::Fuzz => soundness::fuzz(&options),
            Part::Net => soundness::net(&options),
            Part::Variants => soundness::variants(&options),
            Part::Countermodels => soundness::countermodels(&options),
            Part::Tree => tree::compare(&options),
            Part::Outcomes => robustness::outcomes(&options),
            Part::Kills => robustness::kills(&options),
            Part::Commands => commands::commands(&options),
            Part::Generate => suites::generate(&options),
            Part::Validate => suites::validate(&options),
            Part::Scale => suites::scale(&options),
            Part::Reproduce => robustness::reproduce(&options),
            Part::Run => runner::run(&options),
            Part::Startup => runtime::startup(&options),
            Part::Gateway => runtime::gateway(),
            Part::Page => page::page(&options),
        }?;
    }
    Ok(std::process::ExitCode::SUCCESS)
}
