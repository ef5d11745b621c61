//! `run` and `merge`: the files of a run, its refusals, resuming and shards.

use serde_json::json;

use crate::harness::{BOTCH, Bench, EASY, OMIT, SOLVE_NUMBERED, column, shared};

crate::tests! {
    the_starter_suite_passes_in_both_modes: Toolchain;
    the_layout_with_no_manifest_runs_in_both_modes: Toolchain, Shared;
    what_is_missing_stops_the_run_before_any_task;
    an_unusable_output_folder_stops_the_run;
    resuming_retries_failures_and_keeps_every_attempt: Toolchain;
    resuming_refuses_what_has_changed;
    attempts_give_pass_at_k: Toolchain;
    shards_merge_to_the_outcome_of_one_run;
    a_dry_run_needs_nothing_and_writes_nothing;
    a_slurm_script_holds_no_key;
}

fn the_starter_suite_passes_in_both_modes() {
    let bench = Bench::new();
    bench.run("run --backend reference --jobs 2 --output-dir out").exits(0).says("8 PASS");
    bench
        .run("run --backend reference --jobs 2 --mode proof-from-scratch")
        .exits(0)
        .says("4 PASS")
        .says("results/proof-from-scratch/reference/2");
    for file in [
        "result.json",
        "input/benchmark.tla",
        "input/prompt.txt",
        "input/Parity_EvenPlusOneScaffold.tla",
        "agent/solution.tla",
        "grading/check.result",
    ] {
        assert!(!bench.read(&format!("out/Arithmetic/Parity_EvenPlusOne/{file}")).is_empty());
    }
    let summary = bench.read("out/summary.md");
    assert!(
        summary.starts_with("# reference on proof-completion\n") && summary.contains(&format!("| {EASY} | PASS |")),
        "{summary}"
    );
}

fn the_layout_with_no_manifest_runs_in_both_modes() {
    let mut bench = Bench::new();
    bench.set("TLAPS_BENCH_SUITE", shared("dataset-706").display());
    let proof = "s/^PROOF OBVIOUS/BY DEF GCD/";
    bench
        .agent("--filter Euclid/GCD_GCD2 --output-dir a", &format!("sed -i '{proof}' $TLAPS_TASK"))
        .exits(0)
        .says("1 PASS");
    let helper = "s/^THEOREM GCD2/LOCAL INSTANCE TLAPS\\nLEMMA L == TRUE BY Zenon\\n&/";
    bench
        .agent(
            "--filter Euclid/GCD_GCD2 --output-dir b --mode proof-from-scratch",
            &format!("sed -i '{proof}; {helper}' $TLAPS_TASK"),
        )
        .exits(0)
        .says("1 PASS");
    bench
        .agent("--filter Euclid/GCD_GCD2 --output-dir c", &format!("sed -i '{proof}; {helper}' $TLAPS_TASK"))
        .exits(0)
        .says("outside_region");
}

fn what_is_missing_stops_the_run_before_any_task() {
    let mut bench = Bench::new();
    bench
        .run("run --backend reference --filter evenplus")
        .exits(2)
        .says("matches none")
        .says(&format!("did you mean {EASY}"));
    bench.run("run --backend reference --suite nowhere").exits(2).says("--suite takes official, official-706");
    bench.run("run --backend reference --toolchain nowhere").exits(1).says("--toolchain");
    bench.run("run --backend command").exits(2).says("--agent-command");
    bench.run("run --backend litellm_oneshot --max-continuations 1").exits(2).says("must be 0");
    bench.run("run --no-such-flag").exits(2);
    bench.run("run").exits(1).says("set OPENAI_API_KEY");
    bench.set("OPENAI_API_KEY", "made-up").set("PATH", "/nowhere");
    bench.run("run").exits(1).says("npm install").says("@openai/codex@");
    bench.run("run --model unheard-of").exits(1).says("--allow-unpriced-model");
    assert!(!bench.path("results").exists());
    bench.run("").exits(0).says("Usage");
}

fn an_unusable_output_folder_stops_the_run() {
    let bench = Bench::without_provers();
    bench.write("file", "");
    bench
        .run("run --backend reference --output-dir file/out")
        .exits(1)
        .says("cannot write in file/out; choose another --output-dir");
    bench.write("theirs/results.json", "[]");
    bench.run("run --backend reference --output-dir theirs").exits(2).says("would be overwritten");
}

fn resuming_retries_failures_and_keeps_every_attempt() {
    let mut bench = Bench::new();
    let script =
        format!("if [ -e {}/$TLAPS_TASK ]; then {SOLVE_NUMBERED}; else {BOTCH}; fi", bench.path("hints").display());
    bench.numbered_suite(3).write("hints/T0.tla", "");
    bench.agent("--output-dir out --resume --agent-mount hints", &script).exits(0);
    bench.write("hints/T1.tla", "");
    bench.agent("--output-dir out", &script).exits(2).says("--resume");
    bench.run("run --output-dir out --finish").exits(0).says("0 of 3 tasks");
    bench
        .run("run --output-dir out --resume --filter T0,T1")
        .exits(0)
        .says("1 of 2 tasks")
        .says("best of up to 2 attempts; 1 passed at the first");
    let results = bench.results("out");
    assert_eq!(
        (column(&results, "check_verdict"), column(&results, "first_verdict")),
        (vec!["PASS", "PASS", "FAIL"], vec!["PASS", "FAIL", "FAIL"])
    );
    assert!(
        bench.read("out/S/T1/agent/solution.tla").contains("QED")
            && bench.read("out/S/T1/attempts/attempt-2/agent/solution.tla").contains("DEF Value")
    );
}

fn resuming_refuses_what_has_changed() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(2).set("OPENAI_API_KEY", "made-up").write("list", "S/T0.tla\n");
    bench.agent("--output-dir out --model gpt-5.5", BOTCH).exits(0);
    bench.agent("--output-dir out --resume --model gpt-5", BOTCH).exits(2).says("--model was gpt-5.5 and is now gpt-5");
    bench.agent("--output-dir out --resume --model gpt-5.5 --price 1,2", BOTCH).exits(2).says("--price is not");
    bench.agent("--output-dir priced --model own --price 1,2", BOTCH).exits(0);
    bench.agent("--output-dir priced --resume --model own", BOTCH).exits(0);
    bench.agent("--output-dir out --resume --model gpt-5.5 --task-list list", BOTCH).exits(2).says("task list");
    bench.write("suite/proof-completion/S/Given.tla", "---- MODULE Given ----\nEXTENDS Integers\nValue == 2\n====\n");
    bench.agent("--output-dir out --resume --model gpt-5.5", BOTCH).exits(2).says("the suite has changed");
}

fn attempts_give_pass_at_k() {
    let model = crate::model::Server::model(|request, number| {
        request.run_once(if number == 2 { SOLVE_NUMBERED } else { BOTCH })
    });
    let mut bench = Bench::new();
    bench.numbered_suite(1).set("OPENAI_BASE_URL", model.url());
    bench.run("run --backend litellm --model gpt-5.5 --attempts 4 --output-dir out").exits(0);
    let score = &bench.run("score --json out").json()[0];
    assert_eq!(
        (&score["first_attempt_passed"], &score["pass_at_k"]),
        (&json!(0), &json!({"1": 25.0, "2": 50.0, "3": 75.0, "4": 100.0}))
    );
}

fn shards_merge_to_the_outcome_of_one_run() {
    let mut bench = Bench::without_provers();
    let script = format!("case $TLAPS_TASK in T[14]*) {OMIT};; *) {BOTCH};; esac");
    let whole = bench.numbered_suite(7).agent("--output-dir whole --jobs 4", &script).exits(0).outcome();
    for index in 1..=3 {
        bench.agent(&format!("--output-dir {index} --shard {index}/3"), &script).exits(0);
    }
    bench.agent("--output-dir other --shard 3/3 --check-timeout 99", &script).exits(0);
    bench.run("merge 1 2 -o out").exits(1).says("2 tasks have no result").says("S/T2.tla");
    bench.run("merge 1 2 other -o out").exits(1).says("not shards of one run");
    bench.run("merge 1 2 3 3 -o out").exits(1).says("give each shard once");
    bench.run("merge 1 2 3 -o whole").exits(1).says("already holds other results");
    assert_eq!(bench.run("merge 3 1 2 -o out").exits(0).outcome(), whole);
    bench.run("reproduce out/bundle.tar.zst").exits(0);
    let journal = bench.read("3/journal.jsonl");
    bench.write("3/journal.jsonl", format!("{}\n", journal.trim_end().rsplit_once('\n').unwrap().0));
    bench.run("merge 1 2 3 -o early").exits(1).says("3 was cut short");
}

fn a_dry_run_needs_nothing_and_writes_nothing() {
    let bench = Bench::new();
    bench.run("run --dry-run --filter Parity --output-dir out").exits(0).says(EASY).says("set OPENAI_API_KEY");
    assert!(!bench.path("out").exists());
}

fn a_slurm_script_holds_no_key() {
    let mut bench = Bench::new();
    let ran = bench
        .set("OPENAI_API_KEY", crate::model::KEY)
        .run("submit --dry-run --shards 5 --jobs 3 --max-cost 10 --filter '$(a b)' --sbatch=--time=5 --output-dir out");
    let script = ran.exits(0).says("--array=1-5").says("run --jobs 3 '--max-cost=2' --filter '$(a b)' --shard").text;
    assert!(!script.contains(crate::model::KEY) && !bench.path("out").exists());
}
