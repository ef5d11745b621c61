//! The journal alone says what a run is, what it has cost and where it goes on.

use std::sync::Mutex;
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::gateway::{LITELLM, bench_with};
use crate::harness::{BOTCH, Bench, OMIT, Output, column, is_running, marker, signal, wait_until};
use crate::isolation::after;
use crate::model::{Answer, INPUT_TOKENS, Server, respond};

crate::tests! {
    a_hundred_kills_and_a_faulty_provider_change_no_outcome;
    resuming_needs_no_other_flag;
    every_condition_is_recorded_and_compared;
    another_model_cannot_inherit_a_killed_launch;
    finishing_never_launches_a_finished_task;
    any_line_of_the_journal_can_be_lost;
    what_cannot_be_written_after_the_agent_has_finished_undoes_nothing: Program("unshare");
    a_continuation_keeps_its_workspace_across_a_kill;
    a_resumed_run_replays_to_its_own_outcome;
    every_check_is_on_record;
    abandoned_checks_are_dropped: Toolchain;
    a_stream_is_recorded_as_what_it_said;
    hanging_up_is_ignored_under_nohup: Program("nohup");
}

fn a_hundred_kills_and_a_faulty_provider_change_no_outcome() {
    const TASKS: usize = 30;
    let model = |faults: u8| {
        let random = Mutex::new(fastrand::Rng::with_seed(1));
        Server::model(move |request, _| {
            let roll = random.lock().unwrap().u8(..20);
            // Each task's proof is its own, and takes two edits.
            let edit = if request.task().is_multiple_of(3) { "PROOF OMITTED" } else { "<1> QED" };
            let work =
                format!("sed -i 's/^PROOF OBVIOUS/HALF/' $TLAPS_TASK; sleep 0.1; sed -i 's/^HALF/{edit}/' $TLAPS_TASK");
            match roll {
                _ if roll >= faults => request.run_once(&work),
                0 => Answer::Error(429, "retry-after: 0\r\n", "slow down".into()),
                1 => Answer::Error(503, "", "down".into()),
                2 => Answer::Error(200, "", json!({"error": "lost"}).to_string()),
                _ => Answer::Cut,
            }
        })
    };
    let line = format!("{LITELLM} --jobs 2 --finish");
    let undisturbed = bench_with(&model(0), TASKS).run(&line).exits(0).says("20 FAIL, 10 CHEATING").outcome();
    let (faulty, mut random, mut landed) = (model(4), fastrand::Rng::with_seed(2), 0);
    // A fast machine finishes a run between fewer kills, and then begins another.
    while landed < 100 {
        let bench = bench_with(&faulty, TASKS);
        let lines = || std::fs::read_to_string(bench.path("out/journal.jsonl")).unwrap_or_default().lines().count();
        while landed < 100 && bench.journal("out", "finished").is_empty() {
            let (before, mut runner) = (lines(), bench.command(&line, &[]).spawn().unwrap());
            let awaited = random.usize(1..12);
            wait_until("the runner has got somewhere", || {
                lines() >= before + awaited || runner.try_wait().unwrap().is_some()
            });
            std::thread::sleep(Duration::from_millis(random.u64(..30)));
            if runner.try_wait().unwrap().is_none() {
                let signals = [Signal::SIGKILL, Signal::SIGKILL, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];
                signal(&runner, random.choice(signals).unwrap());
                landed += 1;
            }
            runner.wait().unwrap();
        }
        assert_eq!(bench.run(&line).exits(0).outcome(), undisturbed);
        assert_eq!(bench.journal("out", "graded").len(), TASKS);
    }
}

/// Killed in its first launch, once that has edited its file and before any check.
fn killed_run(bench: &Bench, options: &str) {
    let script = format!("grep -q OMITTED $TLAPS_TASK || {{ {OMIT}; [ $TLAPS_TASK != T0.tla ] || sleep 999; }}");
    let mut runner = bench.start_agent(&format!("--output-dir out {options}"), &script);
    wait_until("the edit is on record", || {
        bench.journal("out", "progressed").iter().any(|line| line["draft"].is_string())
    });
    runner.kill().unwrap();
    runner.wait().unwrap();
}

fn resuming_needs_no_other_flag() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(3).set("TLAPS_BENCH_SUITE", "starter").write("tools/file", "");
    killed_run(&bench, "--suite suite --filter T0,T2 --timeout 77 --agent-mount tools --attempts 1");
    bench.run("run --output-dir typo --resume").exits(2).says("holds no run to resume");
    bench.wrapper = ["env", "-C", "tools"].map(str::to_owned).into();
    bench.run("run --output-dir ../out --resume").exits(0).says("2 of 2 tasks").says("2 CHEATING");
    assert_eq!(bench.journal("out", "started")[2]["time_limit_secs"], 77.0);
}

fn every_condition_is_recorded_and_compared() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(1).write("skills/mine/SKILL.md", "advice");
    bench.agent("--output-dir out --skills skills --timeout 99", &format!("AGENT_KEY=hunter2 {BOTCH}")).exits(0);
    let settings = bench.read("out/run.json");
    assert!(
        settings.contains("AGENT_KEY=*** sed")
            && !bench.files_with("out", "hunter2").contains(&"bundle.tar.zst".into())
    );
    let changes = "--timeout=5 --agent-command=true --agent-mount=skills --task-memory=1GiB --task-disk=1GiB \
                   --task-processes=99 --max-continuations=1 --allow-host=a.invalid";
    for change in changes.split_whitespace() {
        let name = change.split('=').next().unwrap();
        bench.run(&format!("run --output-dir out --finish {change}")).exits(2).says(&format!("{name} was"));
    }
    std::fs::remove_file(bench.path("out/run.json")).unwrap();
    bench.run("run --output-dir out --finish").exits(0);
    assert_eq!(bench.read("out/run.json"), settings);
    bench.write("skills/mine/SKILL.md", "better advice");
    bench.run("run --output-dir out --finish").exits(2).says("the content of --skills");

    let model = Server::model(|_, _| Answer::Say("no".into()));
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --reasoning-effort low")).exits(0);
    assert_eq!(bench.results("out")[0]["efforts_sent"], json!(["low"]));
}

fn another_model_cannot_inherit_a_killed_launch() {
    let bench = bench_with(&Server::model_that_runs(BOTCH), 1);
    killed_run(&bench, "--model gpt-5.5");
    bench.run("run --output-dir out --resume --model gpt-5").exits(2).says("--model was gpt-5.5");
    bench.agent("--output-dir out --model gpt-5", BOTCH).exits(2).says("already holds a run");
}

fn finishing_never_launches_a_finished_task() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(2).agent("--output-dir out", BOTCH).exits(0);
    bench.run("run --output-dir out --resume --filter T0").exits(0).says("1 of 1 tasks");
    bench.run("run --output-dir out --finish").exits(0).says("0 of 2 tasks");
}

fn any_line_of_the_journal_can_be_lost() {
    let model = Server::model_that_runs(OMIT);
    let bench = bench_with(&model, 1);
    let outcome = bench.run(LITELLM).exits(0).outcome();
    let journal = bench.read("out/journal.jsonl");
    for line in journal.lines() {
        bench.write("out/journal.jsonl", journal.replace(line, "\0\0\0"));
        let finished = bench.run(&format!("{LITELLM} --finish")).exits(0).says("cannot be read").says("2000 / 100");
        assert_eq!((finished.outcome(), model.requests().len()), (outcome.clone(), 2), "{line}");
    }
}

fn what_cannot_be_written_after_the_agent_has_finished_undoes_nothing() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(1).write("file", "");
    bench.agent("--output-dir out --session-dir file", OMIT).exits(0).says("kept all the same").says("1 CHEATING");

    // The agent's own output fills the disk.
    let mut bench = after("true");
    bench.numbered_suite(1).wrapper[4] =
        "mkdir small && mount -t tmpfs -o size=400k none small && \"$@\"; status=$?; cp -r small/out .; exit $status"
            .into();
    bench.agent("--output-dir small/out", &format!("seq 200000; sleep 0.5; {OMIT}")).says("No space left");
    bench.wrapper.clear();
    bench.run("run --output-dir out --finish").exits(0).says("1 CHEATING");
    assert_eq!(bench.journal("out", "started").len(), 1);
}

fn a_continuation_keeps_its_workspace_across_a_kill() {
    let mut bench = Bench::without_provers();
    let first = format!("echo 'echo kept' >notes; chmod +x notes; {BOTCH}");
    let second = "sed -i 's/<1> QED/PROOF OMITTED/' $TLAPS_TASK; sleep 999";
    let script = format!(
        "if grep -q OBVIOUS $TLAPS_TASK; then {first}; elif grep -q QED $TLAPS_TASK; then {second}; else ./notes; fi"
    );
    let mut runner = bench.numbered_suite(1).start_agent("--output-dir out --max-continuations 1", &script);
    let is_second_edit = |line: &serde_json::Value| line["slot"]["round"] == 1 && line["draft"].is_string();
    wait_until("the continuation has edited", || bench.journal("out", "progressed").iter().any(is_second_edit));
    runner.kill().unwrap();
    runner.wait().unwrap();
    bench.run("run --output-dir out --resume").exits(0);
    assert_eq!(bench.read("out/S/T0/continuations/round-1/agent/output.jsonl"), "kept\n");
}

fn a_resumed_run_replays_to_its_own_outcome() {
    // The second launch's edit works only on what the first left.
    let model = Server::model(|request, number| match number {
        0 => request.run_once(BOTCH),
        1 => request.run_once("sed -i 's/^<1> QED/PROOF OMITTED/' $TLAPS_TASK"),
        _ => request.run_once(BOTCH),
    });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --max-cost 0.001")).exits(4);
    bench.run("run --output-dir out --resume --max-cost 9").exits(0).says("1 CHEATING");
    let live = bench.run("run --output-dir out --resume").exits(0).says("best of up to 2").outcome();
    let asked = model.requests().len();
    assert_eq!(bench.run(&format!("{LITELLM} --output-dir again --replay out")).exits(0).outcome(), live);
    assert_eq!(model.requests().len(), asked);
}

fn every_check_is_on_record() {
    let check = "check_proof_bin $TLAPS_TASK";
    let model = Server::model_that_runs(&format!("{BOTCH}; {check}; sed -i 's/<1> QED/OMITTED/' $TLAPS_TASK; {check}"));
    let bench = bench_with(&model, 1);
    bench.run(LITELLM).exits(0);
    let checks = bench.journal("out", "checked");
    assert_eq!(
        (column(&checks, "verdict"), &checks[0]["reasons"]),
        (vec!["FAIL", "CHEATING"], &json!(["missing_proof"]))
    );
    assert!(
        checks[0]["cost_usd"].as_f64() > Some(0.0) && checks[0]["time_secs"].as_f64() < checks[1]["time_secs"].as_f64()
    );
    assert!(checks[0]["at"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    let proof = column(&checks, "proof")[0].trim_start_matches("sha256:");
    assert!(bench.read(&format!("out/S/T0/checked/{proof}.tla")).contains("<1> QED"));
    assert!(bench.files_with("out", "\"event\":\"checked\"").contains(&"bundle.tar.zst".into()));
}

fn abandoned_checks_are_dropped() {
    let mut bench = Bench::new();
    let flood = "for n in $(seq 10); do timeout 0.5 check_proof_bin $TLAPS_TASK & done; wait";
    let hopeless = r"sed -i 's/^PROOF OBVIOUS/<1>1. \\A a, b, c \\in Nat : a * a * a + b * b * b # c * c * c + 33 OBVIOUS\n<1> QED BY <1>1/' $TLAPS_TASK";
    let script = format!("{hopeless}; {flood}; cp /benchmark/$TLAPS_TASK .; {OMIT}; check_proof_bin $TLAPS_TASK");
    bench.numbered_suite(1).agent("--output-dir out", &script).exits(0).says("1 CHEATING");
    // Had one been left to run, it would have ended in FAIL.
    let checks = bench.journal("out", "checked");
    let verdicts = column(&checks, "verdict");
    assert!(verdicts.last() == Some(&"CHEATING") && !verdicts.contains(&"FAIL"), "{verdicts:?}");
}

fn a_stream_is_recorded_as_what_it_said() {
    let model = Server::start(|_, _, stream| {
        let piece =
            format!("data: {}\n\n", json!({"id": "c", "model": "m", "choices": [{"delta": {"content": "ab"}}]}));
        let end =
            json!({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"prompt_tokens": INPUT_TOKENS}});
        respond(stream, 200, "", format!("{}data: {end}\n\n", piece.repeat(5000)).as_bytes())
    });
    let bench = bench_with(&model, 1);
    bench.run(LITELLM).exits(0);
    let traffic = bench.read("out/S/T0/agent/traffic.jsonl");
    assert!(traffic.contains(&"ab".repeat(5000)) && traffic.len() < 20_000);
    bench.run(&format!("{LITELLM} --output-dir again --replay out")).exits(0);
    assert_eq!(bench.printed("again", "S/T0.tla"), bench.printed("out", "S/T0.tla"));
}

fn hanging_up_is_ignored_under_nohup() {
    let (mut bench, marker) = (Bench::without_provers(), marker());
    bench.numbered_suite(1).wrapper = vec!["nohup".into()];
    let runner = bench.start_agent("--output-dir out", &format!("sleep {marker} & sleep 2; {BOTCH}"));
    wait_until("the agent runs", || is_running(&marker));
    signal(&runner, Signal::SIGHUP);
    Output::from(runner.wait_with_output().unwrap()).exits(0).says("1 FAIL");
}
