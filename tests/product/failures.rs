//! Runs that are killed, interrupted, doubled or out of space lose nothing.

use nix::sys::signal::Signal;

use crate::harness::{BOTCH, Bench, OMIT, Output, column, is_running, marker, signal, wait_until};
use crate::isolation::after;

crate::tests! {
    a_killed_run_resumes_to_the_same_outcome;
    paid_work_in_flight_survives_a_kill;
    ctrl_c_stops_cleanly_and_scores_nothing_unfinished;
    an_unmetered_agent_goes_on_from_its_edits;
    a_second_runner_is_turned_away;
    a_runner_stops_when_another_writes_to_its_journal;
    a_full_disk_stops_the_run_with_its_results_intact: Program("unshare");
}

fn grades(bench: &Bench, run: &str) -> usize {
    bench.journal(run, "graded").len()
}

fn a_killed_run_resumes_to_the_same_outcome() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(8);
    let marker = marker();
    let script = format!("sleep {marker} & sleep 0.2; case $TLAPS_TASK in T[03]*) {OMIT};; *) {BOTCH};; esac");
    let undisturbed = bench.agent("--jobs 2 --output-dir whole", &script).exits(0).outcome();
    for finished in [1, 4, 6] {
        let mut runner = bench.start_agent("--jobs 2 --output-dir out --finish", &script);
        wait_until("more tasks are done", || grades(&bench, "out") >= finished);
        runner.kill().unwrap();
        runner.wait().unwrap();
        wait_until("no process is left", || !is_running(&marker));
    }
    bench.write("out/journal.jsonl", bench.read("out/journal.jsonl") + "{\"event\":\"torn");
    assert_eq!(bench.agent("--jobs 2 --output-dir out --finish", &script).exits(0).outcome(), undisturbed);
    assert_eq!(grades(&bench, "out"), 8);
}

fn paid_work_in_flight_survives_a_kill() {
    let marker = marker();
    let script = format!("grep -q OMITTED $TLAPS_TASK || {{ {OMIT}; check_proof_bin $TLAPS_TASK; sleep {marker}; }}");
    let (model, mut bench) = (crate::model::Server::model_that_runs(&script), Bench::without_provers());
    let line = "run --backend litellm --model gpt-5.5 --output-dir out --resume --timeout 200";
    let mut runner = bench.numbered_suite(1).set("OPENAI_BASE_URL", model.url()).command(line, &[]).spawn().unwrap();
    wait_until("the agent has checked its proof", || is_running(&marker));
    runner.kill().unwrap();
    runner.wait().unwrap();
    bench.run(line).exits(0).says("1 CHEATING").says("3000 / 150");
    assert_eq!(column(&bench.results("out"), "termination_reason"), ["OK"]);
}

/// Edits its file and waits for ever. Launched again on that file, it ends at once.
fn stuck_once(marker: &str) -> String {
    format!("grep -q OMITTED $TLAPS_TASK || {{ {OMIT}; sleep {marker}; }}")
}

/// A run whose second task waits for ever, once its first is graded.
fn stuck_run(bench: &mut Bench) -> (std::process::Child, String) {
    let marker = marker();
    let runner = bench.numbered_suite(3).start_agent(
        "--output-dir out",
        &format!("case $TLAPS_TASK in T0*) {BOTCH};; T1*) {};; *) {OMIT};; esac", stuck_once(&marker)),
    );
    wait_until("the second agent runs", || is_running(&marker));
    (runner, marker)
}

fn ctrl_c_stops_cleanly_and_scores_nothing_unfinished() {
    for (sent, status) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143), (Signal::SIGHUP, 129)] {
        let mut bench = Bench::without_provers();
        let (runner, marker) = stuck_run(&mut bench);
        signal(&runner, sent);
        Output::from(runner.wait_with_output().unwrap()).exits(status).says("--resume");
        assert!(!is_running(&marker));
        assert_eq!(column(&bench.results("out"), "benchmark"), ["S/T0.tla"]);
        bench.run("score out").exits(0).says("2 not run yet");
        bench.run("run --output-dir out --resume").exits(0);
        assert_eq!(column(&bench.results("out"), "first_verdict"), ["FAIL", "CHEATING", "CHEATING"]);
    }
}

fn an_unmetered_agent_goes_on_from_its_edits() {
    for sent in [Signal::SIGTERM, Signal::SIGKILL] {
        let (mut bench, marker) = (Bench::without_provers(), marker());
        let script = stuck_once(&marker);
        let mut runner = bench.numbered_suite(1).start_agent("--output-dir out", &script);
        wait_until("the edit is on record", || {
            bench.journal("out", "progressed").iter().any(|line| line["draft"].is_string())
        });
        signal(&runner, sent);
        runner.wait().unwrap();
        bench.run("run --output-dir out --resume").exits(0).says("1 CHEATING");
    }
}

fn a_runner_stops_when_another_writes_to_its_journal() {
    let mut bench = Bench::without_provers();
    let (runner, _) = stuck_run(&mut bench);
    let written = bench.read("out/journal.jsonl") + "\n";
    bench.write("out/journal.jsonl", &written);
    signal(&runner, Signal::SIGTERM);
    runner.wait_with_output().unwrap();
    assert_eq!(bench.read("out/journal.jsonl"), written);
}

fn a_second_runner_is_turned_away() {
    let mut bench = Bench::without_provers();
    let (mut runner, _) = stuck_run(&mut bench);
    let second = bench.agent("--output-dir out --resume", BOTCH);
    runner.kill().unwrap();
    runner.wait().unwrap();
    second.exits(1).says("another runner");
    assert_eq!(grades(&bench, "out"), 1);
}

fn a_full_disk_stops_the_run_with_its_results_intact() {
    let mut bench = after("true");
    bench.numbered_suite(12);
    bench.wrapper[4] =
        "mkdir small && mount -t tmpfs -o size=300k none small && \"$@\"; status=$?; cp -r small/out .; exit $status"
            .into();
    bench.agent("--output-dir small/out", BOTCH).exits(1).says("No space left").says("--resume");
    let before = grades(&bench, "out");
    assert!((1..12).contains(&before));
    bench.wrapper.clear();
    bench.agent("--output-dir out --resume", BOTCH).exits(0).says("12 FAIL");
    assert_eq!(grades(&bench, "out"), 12);
}
