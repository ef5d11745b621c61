//! Variants, likeness to the human proof, and bundles without their tasks.

use crate::harness::{Bench, EASY, column};

crate::tests! {
    a_variant_respells_every_name_and_keeps_every_verdict: Toolchain;
    a_copy_of_the_human_proof_is_counted: Toolchain;
    a_bundle_can_withhold_its_tasks;
}

fn a_variant_respells_every_name_and_keeps_every_verdict() {
    let bench = Bench::new();
    let run = |flags: &str| bench.run(&format!("run --backend reference --mode proof-from-scratch {flags}")).exits(0);
    let outcome = run("--variant 1 --output-dir one").outcome();
    assert_eq!(column(&bench.results("one"), "check_verdict"), ["PASS"; 4]);
    for name in ["TicketLock", "MutualExclusion", "Odd"] {
        let files = bench.files_with("one", name);
        assert!(
            !files.iter().any(|file| file.extension() == Some("tla".as_ref()) || file.ends_with("prompt.txt")),
            "{name}: {files:?}"
        );
    }
    let text = |run: &str| bench.read(&format!("{run}/Arithmetic/Parity_OddPlusOdd/input/benchmark.tla"));
    run("--variant 1 --filter Parity --output-dir again");
    run("--variant 2 --filter Parity --output-dir two");
    assert!(
        text("one") == text("again")
            && text("one") != text("two")
            && text("one").contains("INSTANCE NaturalsInduction")
    );
    assert_eq!(bench.run("reproduce one/bundle.tar.zst").exits(0).outcome(), outcome);
    run("--filter Parity --output-dir plain");
    assert_eq!(bench.run("score plain two --format json").exits(0).json()[1]["first_against_this"]["tasks"], 1);
    bench.run("run --output-dir two --resume --variant 3").exits(2).says("--variant was 2");
}

fn a_copy_of_the_human_proof_is_counted() {
    let bench = Bench::new();
    bench.run("run --backend reference --filter Inductive,EvenPlusOne --output-dir out").exits(0);
    let score = bench.run("score out --format json").exits(0).json();
    assert_eq!(score[0]["likeness"], serde_json::json!({"Lock/TicketLock_Inductive.tla": 1.0}));
    bench.run("score out").says("1 passed with a near copy of the human proof");
    bench.run("report out -o page.html").exits(0);
    assert!(bench.read("page.html").contains("Likeness to the human proof<dd>100%"));
}

fn a_bundle_can_withhold_its_tasks() {
    let bench = Bench::without_provers();
    let outcome = bench
        .agent("--filter EvenPlusOne --output-dir out", "cat *.tla; sed -i /THEOREM/d $TLAPS_TASK")
        .exits(0)
        .outcome();
    assert!(bench.results("out")[0]["error"].as_str().unwrap().contains("Odd("));
    bench.run("bundle out --no-tasks -o public/bundle.tar.zst").exits(0);
    assert!(bench.files_with("public", "Odd(").is_empty() && bench.files_with("public", "Even(").is_empty());
    assert_eq!(bench.files_with("public", EASY).len(), 1);
    assert_eq!(bench.run("verify public/bundle.tar.zst").exits(0).outcome(), outcome);
    bench.run("score public/bundle.tar.zst").exits(0);
    bench.run("reproduce public/bundle.tar.zst").exits(1).says("--no-tasks");
}
