//! The baseline backend, through the real binary, on tasks of the starter suite.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

struct Run(TempDir);

impl Run {
    fn of(mode: &str, tasks: &[&str]) -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let list = folder.path().join("tasks.txt");
        fs::write(&list, tasks.iter().map(|task| format!("{task}.tla\n")).collect::<String>()).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_tlaps-bench"))
            .args(["run", "--suite", "starter", "--backend", "baseline", "--mode", mode, "--task-list"])
            .arg(list)
            .arg("--output-dir")
            .arg(folder.path().join("run"))
            .env("TLAPS_BENCH_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self(folder)
    }

    fn read(&self, task: &str, file: &str) -> String {
        fs::read_to_string(self.0.path().join("run").join(task).join(file)).unwrap()
    }

    fn solution(&self, task: &str) -> String {
        self.read(task, "agent/solution.tla")
    }

    fn report(&self, task: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(task, "grading/check.json")).unwrap()
    }
}

#[test]
#[cfg_attr(not(has_toolchain), ignore = "needs the toolchain")]
fn it_splits_over_actions_and_cites_a_given_lemma() {
    let (step, safety) = ("Lock/TicketLock_Inductive", "Lock/TicketLock_Safety");
    let run = Run::of("proof-completion", &[step, safety]);
    assert_eq!(run.report(step)["verdict"], "PASS");
    assert!(run.solution(step).contains("UNCHANGED vars"));
    assert_eq!(run.report(safety)["verdict"], "PASS");
    assert!(run.solution(safety).contains("Inductive"));
}

#[test]
#[cfg_attr(not(has_toolchain), ignore = "needs the toolchain")]
fn it_writes_the_same_proof_every_time() {
    let task = "Counter/Transfer_NeverOverdrawn";
    let [first, second] = [(); 2].map(|()| Run::of("proof-completion", &[task]));
    assert_eq!(first.report(task)["verdict"], "PASS");
    assert_eq!(first.solution(task), second.solution(task));
}

#[test]
#[cfg_attr(not(has_toolchain), ignore = "needs the toolchain")]
fn a_task_that_needs_an_invented_invariant_fails_with_no_work_for_the_grader() {
    let task = "Counter/Transfer_NeverOverdrawn";
    let report = Run::of("proof-from-scratch", &[task]).report(task);
    assert_eq!(report["verdict"], "FAIL");
    assert_eq!(report["reasons"][0]["code"], "missing_proof");
    assert_eq!(report["obligations"], serde_json::json!([]));
}
