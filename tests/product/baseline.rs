//! The baseline backend, through the real binary, on tasks of the starter suite.

use crate::harness::Bench;

crate::tests! {
    it_splits_over_actions_and_cites_a_given_lemma: Toolchain;
    it_writes_the_same_proof_every_time: Toolchain;
    a_task_that_needs_an_invented_invariant_fails_with_no_work_for_the_grader: Toolchain;
}

struct Run(Bench);

impl Run {
    fn of(mode: &str, tasks: &[&str]) -> Self {
        let bench = Bench::new();
        bench
            .run(&format!("run --backend baseline --mode {mode} --filter {} --output-dir run", tasks.join(",")))
            .exits(0);
        Self(bench)
    }

    fn read(&self, task: &str, file: &str) -> String {
        self.0.read(&format!("run/{task}/{file}"))
    }

    fn solution(&self, task: &str) -> String {
        self.read(task, "agent/solution.tla")
    }

    fn report(&self, task: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(task, "grading/check.json")).unwrap()
    }
}

fn it_splits_over_actions_and_cites_a_given_lemma() {
    let (step, safety) = ("Lock/TicketLock_Inductive", "Lock/TicketLock_Safety");
    let run = Run::of("proof-completion", &[step, safety]);
    assert_eq!(run.report(step)["verdict"], "PASS");
    assert!(run.solution(step).contains("UNCHANGED vars"));
    assert_eq!(run.report(safety)["verdict"], "PASS");
    assert!(run.solution(safety).contains("Inductive"));
}

fn it_writes_the_same_proof_every_time() {
    let task = "Counter/Transfer_NeverOverdrawn";
    let [first, second] = [(); 2].map(|()| Run::of("proof-completion", &[task]));
    assert_eq!(first.report(task)["verdict"], "PASS");
    assert_eq!(first.solution(task), second.solution(task));
}

fn a_task_that_needs_an_invented_invariant_fails_with_no_work_for_the_grader() {
    let task = "Counter/Transfer_NeverOverdrawn";
    let report = Run::of("proof-from-scratch", &[task]).report(task);
    assert_eq!(report["verdict"], "FAIL");
    assert_eq!(report["reasons"][0]["code"], "missing_proof");
    assert_eq!(report["obligations"], serde_json::json!([]));
}
