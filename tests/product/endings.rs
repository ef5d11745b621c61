//! Every ending has one owner: the model is scored for its own, and for no other.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::gateway::{LITELLM, bench_with};
use crate::harness::{BOTCH, Bench, OMIT, Output, SOLVE_EASY, column, marker, process_with, signal, wait_until};
use crate::model::{Answer, Server};

crate::tests! {
    a_refusal_of_the_conversation_is_the_models_and_stops_no_other_task;
    an_error_that_cannot_be_placed_is_shown_and_never_scored;
    the_same_unknown_error_on_every_task_stops_the_run;
    an_agent_that_hangs_up_is_scored_at_once: Program("curl");
    the_providers_troubles_are_not_the_agents_time;
    an_answer_after_the_deadline_changes_nothing;
    a_suspended_runner_is_not_the_agents_time;
    an_agent_killed_from_outside_goes_on_but_not_one_that_kills_itself;
    a_command_that_cannot_start_stops_the_run_and_can_be_mended;
    a_low_process_limit_is_refused: Root, Program("prlimit");
    a_replaced_binary_is_never_a_verdict;
    a_lost_cache_is_never_a_verdict: Toolchain;
}

fn a_refusal_of_the_conversation_is_the_models_and_stops_no_other_task() {
    let refusals = [
        (500, "the request exceeds the available context size", "context_limit"),
        (500, "error parsing tool call: unexpected end of JSON", "malformed_call"),
        (403, "this input was flagged for 'billing' fraud", "moderation"),
        (200, "Your prompt is too long", "context_limit"),
    ];
    // The last task's very first prompt is refused, and each other's every later one.
    let answered: [AtomicBool; 5] = Default::default();
    let model = Server::model(move |request, _| {
        match (refusals.get(request.task()), answered[request.task()].swap(true, Relaxed)) {
            (None, _) => Answer::error(400, "an input of 9000 tokens exceeds what this server takes"),
            (Some((status, message, _)), true) => Answer::error(*status, message),
            (_, false) => request.run_once(OMIT),
        }
    });
    let bench = bench_with(&model, 5);
    bench.run(LITELLM).exits(0).says("pass rate:     0/5 (0.0%), 95%").says("4000 / 200");
    assert_eq!(
        column(&bench.results("out"), "ending"),
        [&refusals.map(|(.., cause)| cause)[..], &["context_limit"]].concat()
    );
    // The agent tries to mend all but moderation, and the gateway sends nothing twice.
    let asked = |task| model.requests().iter().filter(|request| request.task() == task).count();
    assert_eq!([0, 1, 2, 3, 4].map(asked), [4, 5, 2, 4, 1]);
}

fn an_error_that_cannot_be_placed_is_shown_and_never_scored() {
    let model = Server::model(|request, _| match (request.task(), request.run_once(OMIT)) {
        (0, Answer::Say(_)) => Answer::error(400, "the billing shard has moved"),
        (1, _) => Answer::Error(200, "", json!({"error": "wrong door"}).to_string()),
        (2, _) => Answer::Error(200, "content-type: text/event-stream\r\n", "data: [DONE]\n\n".into()),
        (_, honest) => honest,
    });
    let bench = bench_with(&model, 4);
    let ran = bench.run(&format!("{LITELLM} --infra-retries 1 --jobs 4")).exits(0).says("the billing shard has moved");
    ran.says("0/1 (0.0%) with 3 left out, or 0/4 (0.0%) if those failed").says("wrong door").says("4000 / 200");
    let results = bench.results("out");
    assert_eq!(column(&results, "ending_owner"), ["unknown", "unknown", "unknown", "model"]);
    assert_eq!(results[0]["infra_retries"], 1);
}

fn the_same_unknown_error_on_every_task_stops_the_run() {
    let bench = bench_with(&Server::model(|_, _| Answer::error(400, "no")), 20);
    bench.run(&format!("{LITELLM} --infra-retries 0")).exits(1).says("Check --model");
    assert_eq!(bench.results("out").len(), 5);
}

fn an_agent_that_hangs_up_is_scored_at_once() {
    let model = Server::start(|_, _, stream| drop(std::io::Read::read(stream, &mut [0])));
    let ask = r#"curl -s -m 0.3 -H "x-api-key: $OPENAI_API_KEY" $OPENAI_BASE_URL/responses -d '{"model":"gpt-5.5"}'"#;
    let mut bench = bench_with(&model, 1);
    bench.set("TLAPS_BENCH_STALL_SECONDS", 12);
    bench.agent("--model gpt-5.5 --output-dir out", &format!("{ask}; sleep 4; {BOTCH}")).exits(0).says("1 FAIL");
    assert_eq!((column(&bench.results("out"), "ending"), model.requests().len()), (vec!["hung_up"], 1));
}

fn the_providers_troubles_are_not_the_agents_time() {
    let model = Server::model(|request, number| match number {
        0 => Answer::Error(429, "retry-after: 5\r\n", String::new()),
        1 => Answer::Stall,
        // The agent backs off for 5.7 s in all.
        2..6 => Answer::Cut,
        _ => request.run_once(OMIT),
    });
    let mut bench = bench_with(&model, 1);
    bench.set("TLAPS_BENCH_STALL_SECONDS", 5).run(&format!("{LITELLM} --timeout 4")).exits(0).says("1 CHEATING");
    let record = &bench.results("out")[0];
    assert!(record["ending"] == "finished" && record["excused_secs"].as_f64().unwrap() >= 15.0, "{record}");
}

fn an_answer_after_the_deadline_changes_nothing() {
    let model = Server::model(|request, _| {
        std::thread::sleep(std::time::Duration::from_secs(4));
        request.run_once(OMIT)
    });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --timeout 2")).exits(0);
    assert_eq!(column(&bench.results("out"), "termination_reason"), ["TIMEOUT"]);
    assert!(bench.read("out/S/T0/agent/solution.tla").contains("PROOF OBVIOUS"));
}

fn a_suspended_runner_is_not_the_agents_time() {
    let (mut bench, marker) = (Bench::without_provers(), marker());
    let script = format!("check_proof_bin $TLAPS_TASK; sleep {marker}; check_proof_bin $TLAPS_TASK; {OMIT}");
    let runner = bench.numbered_suite(1).start_agent("--output-dir out --timeout 4", &script);
    wait_until("the agent runs", || process_with(&marker).is_some());
    signal(&runner, Signal::SIGSTOP);
    kill(process_with(&marker).unwrap(), Signal::SIGUSR1).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(5));
    signal(&runner, Signal::SIGCONT);
    Output::from(runner.wait_with_output().unwrap()).exits(0).says("1 CHEATING");
    assert_eq!(column(&bench.results("out"), "ending"), ["finished"]);
}

fn parent_of(process: Pid) -> Pid {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    Pid::from_raw(status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap())
}

fn an_agent_killed_from_outside_goes_on_but_not_one_that_kills_itself() {
    // The agent, and then the sandbox's init.
    for victim in [|agent| agent, parent_of] {
        let (mut bench, marker) = (Bench::without_provers(), marker());
        let script = format!("grep -q OMITTED $TLAPS_TASK && kill -9 $$; {OMIT}; exec sleep {marker}");
        let runner = bench.numbered_suite(1).start_agent("--output-dir out", &script);
        wait_until("the agent runs", || process_with(&marker).is_some());
        kill(victim(process_with(&marker).unwrap()), Signal::SIGKILL).unwrap();
        Output::from(runner.wait_with_output().unwrap()).exits(0).says("killed from outside").says("1 CHEATING");
        let causes: Vec<Value> =
            bench.journal("out", "ended").iter().map(|end| end["ending"]["cause"].clone()).collect();
        assert_eq!(causes, ["agent_killed", "crashed"]);
    }
}

fn a_command_that_cannot_start_stops_the_run_and_can_be_mended() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(2).agent("--output-dir out", "my-agnet").exits(1).says("my-agnet: not found");
    assert!(bench.results("out").is_empty());
    let lacks_its_script = bench.agent("--output-dir out --resume --infra-retries 0", "cat /agent.py").exits(0);
    lacks_its_script.says("0/0 (0.0%) with 2 left out");
    bench.agent("--output-dir out --resume", BOTCH).exits(0).says("2 FAIL");
}

fn a_low_process_limit_is_refused() {
    let mut bench = Bench::without_provers().for_ordinary_user();
    bench.numbered_suite(1).wrapper = ["prlimit", "--nproc=100:100"].map(str::to_owned).into();
    bench.agent("--output-dir out", BOTCH).exits(1).says("`ulimit -u`");
    assert!(!bench.path("out").exists());
}

/// Does `harm` while the agent waits between its edit and its check, and gives what the runner said.
fn harmed(bench: &Bench, edit: &str, harm: impl Fn()) -> Output {
    let marker = marker();
    let script = format!("grep -q OBVIOUS $TLAPS_TASK || exit 0; {edit}; sleep {marker}; check_proof_bin $TLAPS_TASK");
    let runner = bench.start_agent("--output-dir out --filter EvenPlusOne", &script);
    wait_until("the agent has edited its file", || process_with(&marker).is_some());
    harm();
    kill(process_with(&marker).unwrap(), Signal::SIGUSR1).unwrap();
    let ran = Output::from(runner.wait_with_output().unwrap()).exits(1).says("--resume");
    assert!(bench.journal("out", "graded").is_empty());
    ran
}

fn a_replaced_binary_is_never_a_verdict() {
    let bench = Bench::without_provers().with_own_program();
    let (program, whole) = (bench.path("tlaps-bench"), bench.path("whole"));
    let half_copy = || {
        std::fs::rename(&program, &whole).unwrap();
        bench.write("tlaps-bench", "\x7fELF");
    };
    harmed(&bench, OMIT, half_copy).says("removed or replaced");
    std::fs::rename(&whole, &program).unwrap();
    bench.run("run --output-dir out --resume").exits(0).says("1 CHEATING");
}

fn a_lost_cache_is_never_a_verdict() {
    let mut bench = Bench::new();
    // A runner that has just filled the cache would have a SANY left running.
    bench.with_own_cache().run("run --backend reference --filter EvenPlusOne").exits(0);
    harmed(&bench, SOLVE_EASY, || std::fs::remove_dir_all(bench.path("cache")).unwrap()).says("stopped working");
    bench.run("run --output-dir out --resume").exits(0).says("1 PASS");
    assert_eq!(bench.journal("out", "started").len(), 1);
}
