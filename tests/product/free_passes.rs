//! Tasks that give their own theorem, or anything at all.

use std::path::Path;

use serde_json::{Value, json};
use tlaps_bench::check::{Checker, Options, StepCache, Verdict};
use tlaps_bench::sandbox::Isolation;
use tlaps_bench::suite::{Mode, Suite, Task, index};
use tlaps_bench::support::files::read_text;
use tlaps_bench::tla::syntax::Module;
use tlaps_bench::validate::restated;

use crate::generate::{COMPLETION, Project, assert_row, assert_shows, module};
use crate::harness::{Bench, TOOLCHAIN, repository, shared};

crate::tests! {
    a_given_target_is_dropped_called_trivial_and_counted: Toolchain;
    a_library_theorem_is_no_task: Toolchain;
    a_context_that_proves_false_is_trivial: Toolchain;
    results_that_do_not_say_are_looked_up;
    the_index_has_the_official_free_passes: Toolchain, Shared;
    most_placeholders_are_refuted_and_no_obvious_theorem_is: Toolchain, Shared;
}

fn a_given_target_is_dropped_called_trivial_and_counted() {
    let body = r"P(x) == x = x
LEMMA \A a : P(a) BY DEF P
LEMMA Renamed == \A b : (P(b)) BY DEF P
LEMMA Once == P(1) /\ P(2) BY DEF P
LEMMA Twice == P(1) /\ P(2) BY Once";
    let project = Project::with(&[("source/M.tla", &module("M", body))]);
    assert_row(&project.run(0, "generate"), &["M_Renamed", "unnamed fact", "already states"]);
    assert_eq!(project.ids(COMPLETION), ["M/M_Once.tla", "M/M_line3.tla"]);
    assert_row(&project.run(0, "generate --skip-gates"), &["M_Twice", "cites Once"]);

    project.write("ids", "M/M_Once.tla\nM/M_Twice.tla\n");
    project.run(0, "generate --skip-gates --task-list ids");
    assert_row(&project.run(1, "validate --suite ."), &["TRIVIAL", "M_Twice", "Once is given"]);
    project.run(0, "run --suite . --backend reference --output-dir out");
    assert_shows(&project.run(0, "score --suite . out"), &["2/2", "1 passed with the theorem among the givens"], &[]);
    assert_eq!(project.results("out")[1]["free_passes"], json!(["M/M_Twice.tla"]));
}

fn a_library_theorem_is_no_task() {
    let body = "EXTENDS TLAPS\nYes == TRUE\nTHEOREM Known == \\A U : \\E e : e \\notin U BY Isa\nTHEOREM Fair == Yes BY DEF Yes";
    let project = Project::with(&[("source/M.tla", &module("M", body))]);
    let said = project.run(0, "generate --mode proof-from-scratch-module");
    assert_row(&said, &["M_Known", "NoSetContainsEverything is given"]);
    assert_shows(&project.read("benchmark/proof-from-scratch-module/M.tla"), &["Fair"], &["Known"]);
}

fn a_context_that_proves_false_is_trivial() {
    let with = |name: &str, givens: &str| {
        module(
            name,
            &format!(
                "EXTENDS Naturals, TLAPS\nCONSTANT n\nBig == n > 5\n{givens}\nYes == TRUE\nTHEOREM T == Yes BY DEF Yes"
            ),
        )
    };
    let project = Project::with(&[
        ("source/Hidden.tla", &with("Hidden", "ASSUME n \\in 0..3\nASSUME Large == Big")),
        ("source/Lemma.tla", &with("Lemma", "LEMMA Wrong == \\A k \\in Nat : k > 0")),
        ("source/Sound.tla", &with("Sound", "ASSUME n \\in 0..9\nASSUME Large == Big")),
    ]);
    project.run(0, "generate --skip-gates");
    let report = project.run(1, "validate --suite .");
    assert_shows(&report, &["1 of 3"], &[]);
    ["Hidden_T", "Lemma_T"].iter().for_each(|task| assert_row(&report, &["TRIVIAL", task, "prove FALSE"]));
}

fn results_that_do_not_say_are_looked_up() {
    let record = |id: &str| json!({"benchmark": id, "mode": "proof-from-scratch", "check_verdict": "PASS"});
    let mut records = ["Cantor/Cantor10_NoSetContainsAllValues.tla", "Cantor/Cantor1_cantor.tla"].map(record);
    let bench = Bench::without_provers();
    let free_passes = |records: &[Value]| {
        bench.write("results.json", json!(records).to_string());
        bench.run("score --json --scoring equal results.json").exits(0).json()[0]["free_passes"].clone()
    };
    assert_eq!(free_passes(&records), 1);
    records[0]["input_hash"] = json!(tlaps_bench::support::digest::Digest::of("another task"));
    assert_eq!(free_passes(&records), 0);
}

/// Set `UPDATE_INDEXES` to write it afresh after a pin has moved.
fn the_index_has_the_official_free_passes() {
    let (checker, mut lines) = (checker(), String::new());
    for mode in [Mode::ProofCompletion, Mode::ProofFromScratch] {
        let suite = Suite::open(&shared("dataset"), mode).unwrap();
        for entry in &suite.entries {
            let task = suite.load(entry).unwrap();
            if !restated(&checker, &task).is_empty() {
                lines += &index::line(mode, entry, task.input_hash());
            }
        }
    }
    let path = repository("benchmarks/official-free-passes.index");
    if std::env::var_os("UPDATE_INDEXES").is_some() {
        std::fs::write(&path, &lines).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), lines);
}

fn checker() -> Checker {
    Checker::new(TOOLCHAIN.clone().unwrap(), Isolation::Namespaces).unwrap()
}

fn most_placeholders_are_refuted_and_no_obvious_theorem_is() {
    let (bench, checker) = (Bench::new(), checker());
    let sources = shared("dataset/source");
    bench.run(&format!("generate --skip-gates --allow-no-proof --source-dir {}", sources.display())).exits(0);
    let suite = Suite::open(&bench.path(""), Mode::ProofCompletion).unwrap();
    let (mut left, mut obvious) = (Vec::new(), 0);
    let mut entries = suite.entries.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut entries);
    entries.truncate(200);
    for entry in &entries {
        let task = suite.load(entry).unwrap();
        let is_refuted = !checker.refuted_lines(&task, &task.file.text).is_empty();
        if entry.reference_proof_steps.is_none() && is_obvious_to_its_author(&sources.join(&entry.spec_id), &task) {
            // Some authors write OBVIOUS in place of a proof.
            let options = Options { short_only: true, ..Options::default() };
            let report = checker.check(&task, task.file.text.as_bytes(), &options, &StepCache::default());
            obvious += usize::from(report.verdict == Verdict::Pass);
            assert!(!is_refuted || report.verdict != Verdict::Pass, "{}", entry.id);
        } else if !is_refuted {
            left.push(&entry.id);
        }
    }
    assert!(obvious > 0 && left.len() * 6 < entries.len(), "{obvious} are obvious; {left:?} are not refuted");
}

fn is_obvious_to_its_author(source: &Path, task: &Task) -> bool {
    let (source, posed) =
        (Module::parse(read_text(source).unwrap()).unwrap(), Module::parse(&*task.file.text).unwrap());
    let words = |module: &Module, theorem| module.spelling(theorem).replace("PROOF OBVIOUS", "OBVIOUS");
    let untouched = words(&posed, task.theorems(&posed).unwrap()[0]);
    source.units().any(|unit| words(&source, unit) == untouched)
}
