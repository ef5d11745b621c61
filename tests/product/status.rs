//! `status`, and a run's own terminal.

use std::io::Read;
use std::process::Child;

use serde_json::{Value, json};

use crate::experiments::turn;
use crate::gateway::{LITELLM, bench_with};
use crate::harness::{BOTCH, Bench, Output, wait_until};
use crate::model::{Answer, Server};

crate::tests! {
    a_live_task_shows_its_turns_cost_check_and_action_and_a_killed_run_shows_as_stopped;
    shards_are_added_up_and_watched_to_their_end;
    a_transcript_is_followed_as_it_grows;
    a_runs_own_terminal_shows_its_live_tasks: Program("script");
}

/// Its agents check a wrong proof, and then wait until there is a file `gate/open`.
fn gated(tasks: usize) -> (Bench, String) {
    let model = Server::model(|request, _| match turn(request) {
        0 => Answer::Run(format!("{BOTCH}; check_proof_bin $TLAPS_TASK")),
        1 => {
            let gate = request.body["metadata"]["gate"].as_str().unwrap();
            Answer::Run(format!(": waiting \u{1b}[2J\nuntil [ -e {gate}/open ]; do sleep 0.05; done"))
        }
        _ => Answer::Say("I give up.".into()),
    });
    let bench = bench_with(&model, tasks);
    bench.write("gate/closed", "");
    let gate = bench.path("gate").display().to_string();
    let line = format!("{LITELLM} --agent-mount {gate} --request-extra '{}'", json!({"metadata": {"gate": gate}}));
    (bench, line)
}

/// Ends its process if a test fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Running {
    fn start(bench: &Bench, line: &str) -> Self {
        Self(bench.command(line, &[]).spawn().unwrap())
    }

    /// Gives all that it has printed since the last call.
    fn read_until(&mut self, words: &str) -> String {
        let (mut text, mut chunk) = (Vec::new(), [0; 4096]);
        while !String::from_utf8_lossy(&text).contains(words) {
            let count = self.0.stdout.as_mut().unwrap().read(&mut chunk).unwrap();
            assert!(count > 0, "{words:?} is not in:\n{}", String::from_utf8_lossy(&text));
            text.extend(&chunk[..count]);
        }
        String::from_utf8_lossy(&text).into_owned()
    }

    fn succeeds(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

fn when_waiting(bench: &Bench, path: &str, tasks: usize) -> Value {
    let status = || bench.run(&format!("status {path} --json"));
    let is_waiting = |task: &&Value| {
        task["turns"] == 2 && task["last_action"].as_str().is_some_and(|action| action.contains("waiting"))
    };
    let count = |status: Output| {
        (status.status == 0).then(|| status.json()["live"].as_array().unwrap().iter().filter(is_waiting).count())
    };
    wait_until("the agents wait", || count(status()) == Some(tasks));
    status().json()
}

fn a_live_task_shows_its_turns_cost_check_and_action_and_a_killed_run_shows_as_stopped() {
    let (bench, line) = gated(3);
    bench.run("status out").exits(1).says("holds no run");
    let runner = Running::start(&bench, &format!("{line} --jobs 2"));
    let status = when_waiting(&bench, "out", 2);
    let task = &status["live"][0];
    assert_eq!(
        json!([status["state"], status["tasks"], status["done"], status["cost_usd"]]),
        json!(["running", 3, 0, 0.0188])
    );
    assert_eq!(
        json!([task["state"], task["cost_usd"], task["last_check"]["verdict"]]),
        json!(["working", 0.0094, "FAIL"])
    );
    assert!(task["time_secs"].as_f64() > task["last_check"]["took_secs"].as_f64());
    let text = bench.run("status out").exits(0).says("2 working · $0.0188").says("bash command: : waiting").text;
    assert!(!text.contains('\u{1b}'));

    drop(runner);
    wait_until("the run is seen to have stopped", || {
        bench.run("status out").text.contains("stopped: 0 of 3 tasks done · 2 stopped")
    });
    bench.write("gate/open", "");
    bench.run("run --output-dir out --resume").exits(0);
    bench.run("status out --watch").exits(0).says("finished: 3 of 3 tasks done · 3 FAIL");
}

fn shards_are_added_up_and_watched_to_their_end() {
    let (bench, line) = gated(3);
    let shard =
        |index: usize| Running::start(&bench, &format!("{line} --shard {index}/3 --output-dir out/shards/{index}"));
    let begun = [shard(1), shard(2)];
    let status = when_waiting(&bench, "out", 2);
    assert_eq!((&status["tasks"], status["parts"].as_array().unwrap().len()), (&json!(3), 2));
    let mut watcher = Running::start(&bench, "status out --watch");
    bench.write("gate/open", "");
    begun.into_iter().for_each(Running::succeeds);
    watcher.read_until("2 of 3 tasks done");
    shard(3).succeeds();
    watcher.read_until("finished: 3 of 3");
    watcher.succeeds();
    bench.run("merge out/shards/1 out/shards/2 out/shards/3 -o out").exits(0);
    assert_eq!(
        bench.run("status out --json").json()["parts"],
        json!([{"path": "out", "state": "finished", "tasks": 3, "done": 3}])
    );
}

fn a_transcript_is_followed_as_it_grows() {
    let (bench, line) = gated(2);
    let runner = Running::start(&bench, &line);
    when_waiting(&bench, "out", 1);
    bench.run("status out --follow T").exits(2).says("fits 2 tasks");
    let mut follower = Running::start(&bench, "status out --follow T0");
    let so_far = follower.read_until("done\n\n");
    assert!(
        so_far.contains("[tool call]\nbash\ncommand: sed")
            && so_far.contains("GATES-FAILED")
            && !so_far.contains('\u{1b}')
    );
    bench.write("gate/open", "");
    let rest = follower.read_until("== S/T0.tla: FAIL");
    assert!(rest.contains("I give up.") && !rest.contains("[tool call]"), "{rest}");
    [follower, runner].into_iter().for_each(Running::succeeds);
}

fn a_runs_own_terminal_shows_its_live_tasks() {
    let (mut bench, line) = gated(1);
    bench.write("run.sh", format!("stty cols 150 rows 30; exec \"$PROGRAM\" {line}"));
    bench.set("TERM", "xterm").wrapper =
        ["sh", "-c", "PROGRAM=$1 exec script -qec 'sh run.sh' /dev/null", "sh"].map(str::to_owned).into();
    let mut runner = Running::start(&bench, "");
    let screen = runner.read_until("bash command: : waiting");
    assert!(screen.contains("1 working · $0.0094") && screen.contains("Last check"), "{screen}");
    bench.write("gate/open", "");
    runner.read_until("Outcome");
    runner.succeeds();
}
