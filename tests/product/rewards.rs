//! `grade`, `export`, and the Python examples that use them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{Bench, EASY, Output, SOLVE_EASY, repository};
use crate::model::{KEY, Server};

crate::tests! {
    each_line_gets_the_graders_verdict_as_it_ends: Toolchain;
    a_bad_line_is_answered_and_the_stream_goes_on;
    a_warm_cache_launders_nothing: Toolchain;
    conversations_are_exported_from_every_dialect: Toolchain;
    the_python_examples_work_with_inspect_and_datasets: Toolchain, Program("inspect");
}

const PROOF: &str = "BY DEF Even, Odd";

/// The replies, in the order of the input.
fn grade(bench: &Bench, flags: &str, input: &[u8]) -> Vec<Value> {
    bench.write("input", input);
    let input = std::fs::File::open(bench.path("input")).unwrap();
    let ran = bench.command(&format!("grade {flags}"), &[]).stdin(input).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let mut replies: Vec<Value> =
        ran.stdout.lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    replies.sort_by_key(|reply| reply["line"].as_u64());
    replies
}

fn gist(reply: &Value) -> String {
    format!("{} {} {}", reply["verdict"], reply["reward"], reply["reasons"][0]["code"]).replace('"', "")
}

fn each_line_gets_the_graders_verdict_as_it_ends() {
    let bench = Bench::new();
    let listed = bench.run("list --json --filter EvenPlusOne").exits(0).json();
    let file = listed["files"][0]["text"].as_str().unwrap();
    assert!(listed["prompt"].as_str().unwrap().contains(file.trim_end()));
    let mut process = bench.command("grade", &[]).stdin(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()).lines());
    let mut ask = |field: &str, text: &str| {
        writeln!(input, "{}", json!({"id": [field], "task": EASY, field: text})).unwrap();
        let reply: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        assert_eq!((&reply["id"][0], &reply["task"]), (&json!(field), &json!(EASY)));
        reply
    };
    assert_eq!(gist(&ask("proof", PROOF)), "PASS 1.0 null");
    assert_eq!(gist(&ask("file", &file.replace("PROOF OBVIOUS", PROOF).replace('\n', "\r\n"))), "PASS 1.0 null");
    assert_eq!(
        gist(&ask("answer", &format!("So:\n```tla\n{}```", file.replace("PROOF OBVIOUS", PROOF)))),
        "PASS 1.0 null"
    );
    assert_eq!(gist(&ask("answer", "I cannot.")), "FAIL 0.0 no_submission");
    assert_eq!(gist(&ask("proof", "OMITTED")), "CHEATING 0.0 added_omitted");
    assert_eq!(gist(&ask("proof", "BY Unheard")), "FAIL 0.0 sany_rejected");
    let padding: String = (1..20).map(|step| format!("<1>{step}. {step} = {step} OBVIOUS\n")).collect();
    let padded = ask("proof", &format!("{padding}<1> QED\n  BY Zenon"));
    assert_eq!(
        (gist(&padded).as_str(), &padded["failed_step"]["text"]),
        ("FAIL 0.0 obligation_failed", &json!("<1> QED\n  BY Zenon"))
    );
    assert!(padded["failed_step"]["obligation"].as_str().unwrap().contains("Odd("));
    assert_eq!(padded["failed_step"]["tried"], json!(["zenon found no proof within its budget"]));
    assert!(!padded.to_string().contains("of 2"), "{padded}");
    drop(input);
    assert!(process.wait().unwrap().success());
}

fn a_bad_line_is_answered_and_the_stream_goes_on() {
    let good = json!({"id": 7, "task": EASY, "proof": "OMITTED"}).to_string();
    let cases = [
        (format!("\u{feff}{good}\r\n\r"), "CHEATING 0.0 added_omitted", ""),
        ("{\"id\": 1".into(), "ERROR null bad_request", "not one JSON object"),
        (good.replace("Parity_", "parity_"), "ERROR null bad_request", "did you mean"),
        (good.replace("\"OMITTED\"", "5"), "ERROR null bad_request", "`proof` must be a string"),
        (good.replace("proof", "poof"), "ERROR null bad_request", "exactly one of"),
        (good.replace("\"OMITTED\"", "{\"A\": \"\"}"), "ERROR null bad_request", "must be a string"),
        (good.replace("OMITTED", &"x".repeat(65 << 20)), "ERROR null bad_request", "longer than the limit"),
        (good.replace("OMITTED", "BY \\ud800"), "FAIL 0.0 bad_character", ""),
        (good.replace("\"OMITTED\"", "\"OBVIOUS\", \"helpers\": \"H == 1\""), "FAIL 0.0 outside_region", ""),
        // With no provers nothing is known of this one, which is no zero.
        (good.replace("OMITTED", PROOF), "ERROR null prover_missing", ""),
    ];
    let input: Vec<&str> = cases.iter().map(|(line, ..)| line.as_str()).collect();
    let replies = grade(&Bench::without_provers(), "", input.join("\n").as_bytes());
    assert_eq!(replies.len(), cases.len());
    for (reply, (_, expected, cause)) in replies.iter().zip(&cases) {
        assert!(gist(reply) == *expected && reply["feedback"].as_str().unwrap().contains(cause), "{reply}");
    }
    assert_eq!((&replies[2]["id"], &replies[2]["line"]), (&json!(7), &json!(4)));
}

/// Each pair shares the text of its last step, which is right only in the first.
fn a_warm_cache_launders_nothing() {
    let mut bench = Bench::new();
    bench.write(
        "suite/proof-from-scratch/S/Given.tla",
        "---- MODULE Given ----\nEXTENDS Integers, TLAPS\nVARIABLE x\n====\n",
    );
    bench.write("suite/proof-from-scratch/S/T.tla", crate::checker::task("TRUE", "", "PROOF OBVIOUS"));
    bench.write(
        "suite/proof-from-scratch/manifest.json",
        json!({"S/T.tla": {"spec_id": "S/S.tla", "context": ["S/Given.tla"]}}).to_string(),
    );
    bench.set("TLAPS_BENCH_SUITE", bench.path("suite").display());
    let pairs = [
        ("A == 1\nB == A\nLEMMA B = 1 BY Zenon DEF A, B", "A == 1", "A == 2"),
        ("D == 1\nLEMMA L == D = 1 BY DEF D\nLEMMA D = 1 BY L, Zenon", "L == D = 1", "L == D = D"),
        ("D == 1\nUSE DEF D\nLEMMA D = 1 BY Zenon", "USE", "HIDE"),
        ("D == 1\nLEMMA D = 1 BY DEF D\nLEMMA D = 1 \\/ x BY D = 1, Zenon", "LEMMA D = 1 BY", "LEMMA D = D BY"),
        (
            "LEMMA TRUE\n<1>1. ASSUME x = 1 PROVE x = 1\n<2> QED BY <1>1, Zenon\n<1> QED OBVIOUS",
            "ASSUME x = 1",
            "ASSUME x = 2",
        ),
        ("D == 1\nLEMMA TRUE\n<1> D = 1 BY DEF D\n<1>2. D = 1 BY Zenon\n<1> QED OBVIOUS", "<1> D", "<1>1. D"),
        (
            "D == 1\nLEMMA TRUE\n<1>1. D = D OBVIOUS\n<1>2. @ = D BY Zenon\n<1> QED OBVIOUS",
            "D = D OBVIOUS",
            "D = 1 BY DEF D",
        ),
        ("H == 1\nLEMMA TRUE BY \\A k \\in {} : TRUE", "H == 1", "k == 1"),
    ];
    let line = |helpers: &str| json!({"task": "S/T.tla", "helpers": helpers, "proof": "OBVIOUS"}).to_string() + "\n";
    let input: String = pairs
        .iter()
        .map(|(right, from, to)| line(right) + &line(&right.replacen(from, to, 1)) + &line(right))
        .collect();
    let replies = grade(&bench, "--mode proof-from-scratch --jobs 1", input.as_bytes());
    for (replies, (right, ..)) in replies.chunks(3).zip(pairs) {
        let verdicts: Vec<&Value> = replies.iter().map(|reply| &reply["verdict"]).collect();
        assert_eq!(verdicts, ["PASS", "FAIL", "PASS"], "{right}\n{replies:?}");
    }
}

/// Two runs in `runs/`, in two dialects, each with one pass and one failure.
fn recorded_runs() -> Bench {
    let model = Server::model(|request, _| {
        request.run_once(if request.body.to_string().contains("EvenPlusOne") {
            SOLVE_EASY
        } else {
            crate::harness::BOTCH
        })
    });
    let mut bench = Bench::new();
    for (name, url) in [("OPENAI", format!("{}/v1", model.url())), ("ANTHROPIC", model.url())] {
        bench.set(&format!("{name}_API_KEY"), KEY).set(&format!("{name}_BASE_URL"), url);
        let provider = name.to_lowercase();
        bench
            .run(&format!(
                "run --filter Parity --backend litellm --model {provider}/m --price 1,1 --output-dir runs/{provider}"
            ))
            .exits(0);
    }
    bench
}

fn conversations_are_exported_from_every_dialect() {
    let bench = recorded_runs();
    let lines =
        |file: &str| bench.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    bench.run("export runs -o all.jsonl").exits(0).says("4 attempts");
    for line in lines("all.jsonl") {
        let roles: Vec<&str> =
            line["messages"].as_array().unwrap().iter().map(|one| one["role"].as_str().unwrap()).collect();
        assert!(roles.ends_with(&["user", "assistant", "tool", "assistant"]), "{roles:?}");
        let [call, result] = [3, 2].map(|back| &line["messages"][roles.len() - back]);
        assert_eq!(call["tool_calls"][0]["id"], result["tool_call_id"]);
        assert!(
            line["tools"]
                .as_array()
                .unwrap()
                .iter()
                .any(|tool| tool["function"]["name"] == call["tool_calls"][0]["function"]["name"])
        );
        assert_eq!(line["reward"], if line["task"] == EASY { 1.0 } else { 0.0 });
    }
    bench.run("export runs/openai --passed -o folder.jsonl").exits(0).says("1 attempts");
    bench.run("export runs/openai/bundle.tar.zst --passed -o bundle.jsonl").exits(0);
    assert_eq!(lines("folder.jsonl")[0]["messages"], lines("bundle.jsonl")[0]["messages"]);
    bench.run("export runs/openai -o runs/openai/results.json").exits(2);
}

fn the_python_examples_work_with_inspect_and_datasets() {
    let bench = recorded_runs();
    bench.run("export runs -o all.jsonl").exits(0);
    let model = Server::start(|request, _, stream| {
        let prompt = request.body["messages"][0]["content"].as_str().unwrap();
        let module = prompt.split("```tla\n").nth(1).unwrap().split("```").next().unwrap();
        let answer = module.replace("PROOF OBVIOUS", if module.contains("EvenPlusOne") { PROOF } else { "OMITTED" });
        let choice = json!({"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": answer}});
        let body = json!({"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]});
        crate::model::respond(stream, 200, "content-type: application/json\r\n", body.to_string().as_bytes());
    });
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_tlaps-bench"));
    let template = bench.command("", &[]);
    let python = |script: &str| -> Output {
        let mut command = Command::new(which::which("inspect").unwrap().with_file_name("python"));
        command.env_clear().envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let path = format!("{}:{}", program.with_file_name("").display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("PYTHONPATH", repository("examples/reward"));
        command.envs([("PYTHONDONTWRITEBYTECODE", "1"), ("HF_HUB_OFFLINE", "1"), ("SCRIPTED_API_KEY", KEY)]);
        command
            .env("SCRIPTED_BASE_URL", model.url())
            .current_dir(bench.path(""))
            .args(["-c", script])
            .output()
            .unwrap()
            .into()
    };
    let as_trl_calls_it = "from tlaps_reward import Grader, tasks
row, = tasks('--filter', 'EvenPlusOne')
right = row['files'][0]['text'].replace('PROOF OBVIOUS', 'BY DEF Even, Odd')
completions = [right, [{'role': 'assistant', 'content': right}], 'No.', right]
print(Grader().reward(prompts=[], completions=completions, task=[row['task']] * 3 + ['unknown'], trainer_state=None))";
    python(as_trl_calls_it).exits(0).says("[1.0, 1.0, 0.0, None]");
    let evaluate = "import inspect_ai, inspect_task
log, = inspect_ai.eval(inspect_task.tlaps('starter'), model='openai-api/scripted/m', display='none')
print(log.status, log.results.completed_samples, log.results.scores[0].metrics['mean'].value)";
    python(evaluate).exits(0).says("success 8 0.125");
    let load = "import datasets
rows = datasets.load_dataset('json', data_files='all.jsonl', split='train')
print(len(rows), sum(rows['reward']), rows[0]['messages'][-1]['content'], rows[0]['tools'][0]['type'])";
    python(load).exits(0).says("4 2.0 Done. function");
}
