//! `generate` and `validate` against the original's, on samples of the official suite.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tlaps_bench::suite::{Mode, Suite};
use tlaps_bench::support::files::{files_under, write_file};
use tlaps_bench::support::parallel;

use crate::Options;
use crate::measure::{OURS, command, compare, time_alone};
use crate::proofs::drawn;

/// Whole folders of specifications, as a module may import its neighbours.
fn copy_some_sources(options: &Options, target: &Path) -> Result<BTreeSet<String>> {
    let suite = Suite::open(&options.suite, Mode::ProofCompletion)?;
    let sources = suite.sources().context("the suite has no sources")?;
    let folder_of = |spec: &str| spec.split('/').next().unwrap_or_default().to_owned();
    let mut folders: Vec<String> = suite.entries.iter().map(|entry| folder_of(&entry.spec_id)).collect();
    let (all, wanted) = (folders.clone(), options.tasks.unwrap_or(40));
    folders.sort();
    folders.dedup();
    fastrand::Rng::with_seed(options.seed.unwrap_or(0)).shuffle(&mut folders);
    let (mut chosen, mut tasks) = (BTreeSet::new(), 0);
    for folder in folders {
        let more = all.iter().filter(|other| **other == folder).count();
        if tasks + more <= wanted {
            tasks += more;
            for file in files_under(&sources.join(&folder))? {
                write_file(&target.join(&folder).join(&file), std::fs::read(sources.join(&folder).join(&file))?)?;
            }
            chosen.insert(folder);
        }
    }
    Ok(chosen)
}

pub fn generate(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    println!("sources: {:?}", copy_some_sources(options, &folder.path().join("source"))?);
    for (round, flags) in ["--skip-gates", ""].into_iter().enumerate() {
        let run = |program: &Path, name: &str, own_flags: &str| {
            let output = format!("{name}{round}/proof-completion");
            let line = format!("generate --source-dir source --output-dir {output} {flags} {own_flags}");
            let timed = time_alone(command(program, &line, folder.path()))?;
            ensure!(timed.status == 0, "{}", timed.output);
            let tasks = Suite::open(&folder.path().join(format!("{name}{round}")), Mode::ProofCompletion)?.entries;
            println!("{name}: {} tasks", tasks.len());
            Ok(timed)
        };
        let ours = run(Path::new(OURS), "ours", "--no-cache")?;
        let theirs = options.original.as_ref().map(|original| run(original, "original", "")).transpose()?;
        if theirs.is_some() {
            print_tasks_of_ours_alone(folder.path(), round)?;
        }
        compare(format!("generate {flags}").trim(), &[ours], theirs.as_slice());
    }
    Ok(())
}

/// A free pass that only our gates had let through would be among these. So are the theorems that have no name.
fn print_tasks_of_ours_alone(folder: &Path, round: usize) -> Result<()> {
    let open = |name: &str| Suite::open(&folder.join(format!("{name}{round}")), Mode::ProofCompletion);
    let (ours, theirs) = (open("ours")?, open("original")?);
    let ids = ours.entries.iter().map(|entry| &entry.id);
    println!("ours alone: {:?}", ids.filter(|id| theirs.entry(id).is_none()).collect::<Vec<_>>());
    Ok(())
}

/// The provers get easy theorems, so that any cost that grows with the suite shows.
pub fn scale(options: &Options) -> Result<()> {
    for tasks in [200, options.tasks.unwrap_or(10_000)] {
        let folder = tempfile::tempdir()?;
        for spec in 0..tasks / 10 {
            let theorem = |number| format!("THEOREM T{number} == Value + {number} >= {spec}\nBY DEF Value\n");
            let theorems: String = (0..10).map(theorem).collect();
            let text = format!("---- MODULE S{spec} ----\nEXTENDS Integers\nValue == {spec}\n{theorems}====\n");
            write_file(&folder.path().join(format!("source/G{spec}/S{spec}.tla")), text)?;
        }
        let validate = format!("validate --suite . --skip-gates --jobs {}", parallel::cores());
        let steps = [
            ("generate --skip-gates", "generate --skip-gates".to_owned()),
            ("validate --skip-gates", format!("{validate} --no-cache")),
            ("validate --skip-gates, again", validate),
            (
                "check --sany-only",
                "check benchmark/proof-completion/G1/S1_T1.tla --suite . --no-cache --sany-only".to_owned(),
            ),
        ];
        for (name, line) in steps {
            let timed = time_alone(command(OURS, &line, folder.path()))?;
            ensure!(timed.status == 0, "{}", timed.output);
            println!("{name}, {tasks} tasks: {:.3} s, CPU {:.3} s", timed.wall, timed.cpu);
        }
    }
    Ok(())
}

/// The original runs tlapm alone, and only on the human proofs. `--skip-gates` is the nearest that ours comes to that.
pub fn validate(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let proofs = drawn(options, Mode::ProofCompletion)?.take(options.tasks.unwrap_or(40));
    let ids: Vec<String> = proofs.map(|proof| proof.task.id).collect();
    let line = |rest: &str| format!("validate --filter {} --jobs {} {rest}", ids.join(","), parallel::cores());
    let own = format!("--suite {} --skip-gates --no-cache", options.suite.display());
    let ours = time_alone(command(OURS, &line(&own), folder.path()))?;
    println!("ours: {}", ours.output.lines().find(|line| line.starts_with("Valid tasks")).unwrap_or_default());
    let theirs =
        options.original.as_ref().map(|original| time_alone(command(original, &line("--no-container"), folder.path())));
    compare("validate", &[ours], theirs.transpose()?.as_slice());
    Ok(())
}
