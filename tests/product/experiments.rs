//! Budgets, prompts, sampling, samples and plans, and the curves that come of them.

use serde_json::{Value, json};

use crate::browser::kept;
use crate::gateway::{LITELLM, bench_with};
use crate::harness::{BOTCH, Bench, OMIT, Output, column, repository, shared};
use crate::model::{Answer, KEY, Request, Server};

crate::tests! {
    the_manuals_study_goes_from_a_plan_to_a_table_and_a_figure: Toolchain;
    a_curves_points_are_the_scores_of_runs_with_those_budgets: Toolchain;
    a_budget_ends_in_grading_and_an_answer_beyond_it_is_not_used;
    a_budget_holds_across_continuations_and_not_against_broken_answers;
    a_budget_holds_or_stops_the_run_where_no_usage_is_reported;
    a_task_that_loops_leaves_the_others_their_share_of_the_cap;
    a_prompt_of_ones_own_is_filled_in_kept_and_checked;
    sampling_and_effort_reach_the_provider_in_every_format: Program("curl");
    codex_is_held_to_an_experiment: Program("codex");
    claude_code_is_held_to_an_experiment: Program("claude");
    copilot_is_held_to_an_experiment: Program("copilot");
    a_sample_is_seeded_nested_and_within_the_list_and_the_filter;
    a_plan_has_the_price_a_range_and_the_missing_provers;
    a_plan_for_the_core_holds_what_the_published_run_cost: Shared;
}

const CHECK: &str = "check_proof_bin $TLAPS_TASK";
/// Of one scripted answer from gpt-5.5.
const COST: f64 = 0.0047;

/// How many answers the conversation has had.
pub fn turn(request: &Request) -> usize {
    request.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").count()
}

fn write(proof: &str) -> String {
    format!("sed -i '5s/.*/{proof}/' $TLAPS_TASK")
}

/// Runs each of `commands` in a turn of its own, and then says that it is done.
fn in_turns(request: &Request, commands: &[String]) -> Answer {
    commands.get(turn(request)).map_or(Answer::Say("Done.".into()), |command| Answer::Run(command.clone()))
}

fn with_provers(model: &Server, tasks: usize) -> Bench {
    let mut bench = Bench::new();
    bench.numbered_suite(tasks).set("OPENAI_API_KEY", KEY).set("OPENAI_BASE_URL", model.url());
    bench
}

/// A model takes more turns the weaker it is and the later the task, and fewer if it is told to plan.
fn pupil(request: &Request) -> Answer {
    let weakness =
        ["gpt-5.5", "gpt-5.4", "gpt-5.4-mini"].iter().position(|name| request.body["model"] == *name).unwrap();
    let plans = request.body["messages"][0].to_string().contains("Plan the whole proof");
    let turns = request.task() * (1 + weakness) / if plans { 6 } else { 3 };
    let mut commands = vec![format!("{BOTCH}; {CHECK}")];
    commands.extend(std::iter::repeat_n("cat $TLAPS_TASK".to_owned(), turns.min(12)));
    commands.extend((turns < 12).then(|| format!("{}\n{CHECK}", write("BY DEF Value"))));
    let Answer::Run(command) = in_turns(request, &commands) else { return Answer::Say("Done.".into()) };
    let call = json!({"index": 0, "id": format!("call_{}", turn(request)), "function": {"name": "bash", "arguments": json!({"command": command}).to_string()}});
    let usage =
        json!({"prompt_tokens": 30_000 + 9000 * turn(request), "completion_tokens": 3000 + 100 * request.task()});
    Answer::Events(vec![
        json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}], "usage": usage}),
    ])
}

fn the_manuals_study_goes_from_a_plan_to_a_table_and_a_figure() {
    let model = Server::model(|request, _| pupil(request));
    let mut bench = with_provers(&model, 24);
    bench.write("suite/proof-completion/core.txt", (0..22).map(|task| format!("S/T{task}.tla\n")).collect::<String>());
    let manual = std::fs::read_to_string(repository("docs/experiments.md")).unwrap();
    let commands = manual.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let script = format!("program=$1; tlaps-bench() {{ \"$program\" \"$@\"; }}; {commands}");
    bench.wrapper = ["bash", "-ec", &script, "bash"].map(str::to_owned).into();
    let ran =
        bench.run("").exits(0).says("Likely cost").says("finished: 120 of 120 tasks done").says("Comparison of 6 runs");
    bench.wrapper.clear();

    let (tables, figure) = (bench.read("tables.tex"), bench.read("figures/cost.svg"));
    let scores = bench.run("score study --json --at-cost 2").exits(0).json();
    for model in ["gpt-5.4-mini", "gpt-5.4", "gpt-5.5"] {
        let [plain, planning] = ["plain", "planning"].map(|prompt| {
            let name = format!("{model}, prompt {prompt}");
            let score = scores.as_array().unwrap().iter().find(|score| score["run"] == name).unwrap();
            let passed = column(&bench.results(&format!("study/{model}-{prompt}")), "check_verdict")
                .iter()
                .filter(|verdict| **verdict == "PASS")
                .count();
            assert!(
                tables.contains(&format!("\n{name} & "))
                    && tables.contains(&format!("& {passed}/20 ("))
                    && figure.contains(&name)
            );
            assert_eq!(score["curves"]["cost"]["points"][0]["passed"], passed);
            passed
        });
        assert!(plain < planning, "{model}: {plain} and {planning}\n{}", ran.text);
    }
    assert!(scores.as_array().unwrap().iter().any(|score| score["failures"]["cost_limit"].as_u64() > Some(0)));
    assert!(bench.read("curves.csv").starts_with("run,measure,budget,passed,tasks,rate,low,high\n"));
    for (name, content) in [("study.html", bench.read("study.html")), ("tables.tex", tables), ("study.txt", ran.text)] {
        tlaps_bench::support::files::write_file(&kept(name), content).unwrap();
    }
}

fn a_curves_points_are_the_scores_of_runs_with_those_budgets() {
    let (right, wrong, check) = (write("BY DEF Value"), write("<1> QED"), CHECK.to_owned());
    let ways = [
        vec![format!("{right}; {check}")],
        // Checks a turn after it has written.
        vec![wrong.clone(), right.clone(), check.clone()],
        // Spoils its proof.
        vec![wrong.clone(), format!("{right}; {check}"), check.clone(), format!("{wrong}; {check}")],
        // Never checks.
        vec![wrong.clone(), "ls".into(), "ls".into(), "ls".into(), right],
        vec![wrong; 99],
    ];
    let bench = with_provers(&Server::model(move |request, _| in_turns(request, &ways[request.task()])), 5);
    let score_with = |flags: &str, folder: &str| {
        bench.run(&format!("{LITELLM} --jobs 2 {flags} --output-dir {folder}")).exits(0);
        bench.run(&format!("score --json {folder}")).json()[0].take()
    };
    let whole = score_with("--task-turns 7", "whole");
    let steps = whole["curves"]["turns"]["points"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| json!([point["budget"], point["passed"]]));
    assert_eq!(json!(steps.collect::<Vec<_>>()), json!([[0.0, 0], [1.0, 1], [2.0, 3], [4.0, 2], [5.0, 3], [7.0, 3]]));
    let budgets = [
        ("turns", "1"),
        ("turns", "4"),
        ("cost", "0.0093"),
        ("cost", "0.0094"),
        ("cost", "0.0235"),
        ("tokens", "4199"),
        ("tokens", "4200"),
    ];
    for (measure, budget) in budgets {
        let score = score_with(&format!("--task-{measure} {budget}"), &format!("{measure}-{budget}"));
        for source in ["whole", "whole/bundle.tar.zst"] {
            let point = bench.run(&format!("score --json {source} --at-{measure} {budget}")).json()[0]["curves"]
                [measure]["points"][0]
                .take();
            assert_eq!(
                [&point["passed"], &point["interval"]],
                [&score["passed"], &score["task_micro_interval"]],
                "{measure} {budget}"
            );
        }
    }
    assert_eq!(bench.run("score --json whole --at-turns 8").json()[0]["curves"]["turns"]["points"], json!([]));
}

fn a_budget_ends_in_grading_and_an_answer_beyond_it_is_not_used() {
    let model =
        Server::model(|request, _| Answer::Run(write(if turn(request) == 0 { "<1> QED" } else { "PROOF OMITTED" })));
    let bench = bench_with(&model, 1);
    let cases = [
        ("turns 1", "turn_limit", "FAIL", 1),
        ("turns 2", "turn_limit", "CHEATING", 2),
        ("cost 0.009", "cost_limit", "FAIL", 2),
        ("cost 0.0094", "cost_limit", "CHEATING", 2),
        ("tokens 2099", "token_limit", "FAIL", 2),
    ];
    for (index, (budget, ending, verdict, requests)) in cases.into_iter().enumerate() {
        let before = model.requests().len();
        bench.run(&format!("{LITELLM} --task-{budget} --output-dir {index}")).exits(0);
        let result = &bench.results(&index.to_string())[0];
        assert_eq!([&result["ending"], &result["ending_owner"], &result["check_verdict"]], [ending, "model", verdict]);
        assert_eq!(
            [json!(model.requests().len() - before), result["input_tokens"].clone()],
            [requests, requests * 1000]
        );
    }
    bench.run("run --output-dir 0 --resume --task-turns 2").exits(2).says("--task-turns was 1 and is now 2");
    bench.run(&format!("{LITELLM} --task-cost 0")).exits(2).says("above zero");
    bench
        .run(&format!("{LITELLM} --task-cost 1 --model openai/unlisted --allow-unpriced-model"))
        .exits(1)
        .says("--price");
    bench.agent("--task-turns 1", "true").exits(2).says("need a model");
}

fn a_budget_holds_across_continuations_and_not_against_broken_answers() {
    let model = Server::model(|request, number| if number == 1 { Answer::Cut } else { request.run_once(BOTCH) });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --task-turns 3 --max-continuations 5 --attempts 2")).exits(0);
    let ended = bench.journal("out", "ended");
    let endings: Vec<&Value> = ended.iter().map(|launch| &launch["ending"]["cause"]).collect();
    assert_eq!(endings, ["finished", "turn_limit", "finished", "turn_limit"]);
    assert_eq!((model.requests().len(), &bench.results("out")[0]["turns"]), (7, &json!(6)));
}

fn a_budget_holds_or_stops_the_run_where_no_usage_is_reported() {
    let model = Server::model(|_, _| {
        let call = json!({"index": 0, "id": "call_1", "function": {"name": "bash", "arguments": json!({"command": BOTCH}).to_string()}});
        Answer::Events(vec![json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]})])
    });
    let bench = bench_with(&model, 1);
    bench.run(&format!("{LITELLM} --task-cost 0.05")).exits(0).says("cost_limit");
    bench.run(&format!("{LITELLM} --task-tokens 9000 --output-dir tokens")).exits(1).says("reports no usage");
}

fn a_task_that_loops_leaves_the_others_their_share_of_the_cap() {
    let model = Server::model(|request, _| match request.task() {
        0 => Answer::Run(BOTCH.into()),
        // It needs more than its share, and less than what is left at the end.
        1 if !request.body.to_string().contains("earlier work") => Answer::Run(BOTCH.into()),
        _ => request.run_once(&write("PROOF OMITTED")),
    });
    for jobs in [1, 3] {
        let (bench, cap) = (bench_with(&model, 5), 25.0 * COST);
        bench.run(&format!("{LITELLM} --max-cost {cap} --jobs {jobs}")).exits(4).says("has had its share");
        let results = bench.results("out");
        assert_eq!(column(&results, "check_verdict"), ["ERROR", "CHEATING", "CHEATING", "CHEATING", "CHEATING"]);
        let score = bench.run("score out").exits(0).says("1 not run yet").says("2 interrupted at their share");
        let spent: f64 = results.iter().map(|result| result["equivalent_cost_usd"].as_f64().unwrap()).sum();
        assert!(results[0]["unfinished"] == true && (cap - 1e-9..cap + 1.5 * COST).contains(&spent), "{}", score.text);
    }
}

fn a_prompt_of_ones_own_is_filled_in_kept_and_checked() {
    let mut bench = Bench::without_provers();
    let text = "Prove {{task_file}} in {{1}, {2}} {%\n\n{{ FILES }}";
    bench.numbered_suite(1).write("mine.txt", format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', " \r\n")));
    bench.agent("--prompt mine.txt --max-continuations 1 --output-dir out", &format!("cat; {BOTCH}")).exits(0);
    let prompt = bench.printed("out", "S/T0.tla");
    assert!(
        prompt.starts_with("Prove T0.tla in {{1}, {2}} {%\n\nT0.tla:\n```tla\n---- MODULE T0")
            && prompt.contains("Value == 1")
    );
    assert_eq!(prompt, bench.read("out/S/T0/input/prompt.txt"));
    assert!(bench.read("out/S/T0/continuations/round-1/agent/output.jsonl").contains("earlier work"));

    bench.write("mine.txt", "Something else.");
    bench.run("run --output-dir out --resume --prompt mine.txt").exits(2).says("the content of --prompt");
    bench.run("run --output-dir out --resume").exits(0);
    assert_eq!(bench.read("out/S/T0/attempts/attempt-2/agent/output.jsonl"), prompt);
    bench.write("clean.txt", text);
    bench.run("run --output-dir out --finish --prompt clean.txt").exits(0);

    bench.run("run --backend litellm_oneshot --prompt mine.txt").exits(2).says("sees only its prompt");
    for (content, complaint) in [
        ("{{task}}", "write one of {{default}}"),
        ("{benchmark_basename}", "would not be filled in"),
        (" \n", "not empty"),
    ] {
        bench.write("bad.txt", content);
        bench.agent("--prompt bad.txt", "true").exits(2).says(complaint);
    }
    bench.agent("--prompt absent.txt", "true").exits(2).says("check --prompt");
}

fn sampling_and_effort_reach_the_provider_in_every_format() {
    let model = Server::model(|request, _| request.run_once(OMIT));
    let bench = bench_with(&model, 1);
    let flags = r#"--temperature 0.25 --top-p 0.5 --reasoning-effort high --request-extra '{"seed": 7, "user": null, "metadata": {"a": 1}}'"#;
    let own = r#"{"model":"gpt-5.5","stream":true,"temperature":1,"user":"me","metadata":{"b":2},"reasoning":{"summary":"auto"},"thinking":{"type":"enabled","budget_tokens":9}}"#;
    let script = format!(
        r#"for path in chat/completions responses messages converse; do curl -s -H "x-api-key: $OPENAI_API_KEY" $OPENAI_BASE_URL/$path -d '{own}'; done; {BOTCH}"#
    );
    bench.agent(&format!("--model gpt-5.5 --output-dir own {flags}"), &script).exits(0);
    bench.run(&format!("{LITELLM} {flags}")).exits(0);
    let places = [
        ["/temperature", "/top_p", "/reasoning_effort"],
        ["/temperature", "/top_p", "/reasoning/effort"],
        ["/temperature", "/top_p", "/output_config/effort"],
        ["/inferenceConfig/temperature", "/inferenceConfig/topP", "/additionalModelRequestFields/output_config/effort"],
    ];
    let requests = model.requests();
    assert_eq!(requests.len(), 6);
    for (request, places) in requests.iter().zip(places.iter().chain([&places[0]; 2])) {
        assert_eq!(
            json!(places.map(|place| request.body.pointer(place))),
            json!([0.25, 0.5, "high"]),
            "{}",
            request.path
        );
        assert!(request.body["seed"] == 7 && request.body.get("user").is_none());
    }
    assert_eq!(
        [&requests[1].body["metadata"], &requests[2].body["thinking"]],
        [&json!({"a": 1, "b": 2}), &json!({"type": "adaptive"})]
    );
    let settings: Value = serde_json::from_str(&bench.read("out/run.json")).unwrap();
    assert_eq!(
        settings["sampling"],
        json!({"temperature": 0.25, "top_p": 0.5, "request_extra": {"seed": 7, "user": null, "metadata": {"a": 1}}})
    );
    bench.run("run --output-dir out --finish").exits(0);
    bench.run("run --output-dir out --finish --temperature 0.3").exits(2).says("--temperature was 0.25");
    for (extra, complaint) in [
        (r#"{"Model":"x"}"#, "the agent's to set"),
        (r#"{"web_search_options":{}}"#, "not allowed"),
        ("[1]", "a JSON object"),
    ] {
        Output::from(bench.command(LITELLM, &["--request-extra", extra]).output().unwrap()).exits(2).says(complaint);
    }
    bench.run(&format!("{LITELLM} --top-p nan")).exits(2).says("from 0 to 1");
}

/// The model would go on for ever.
fn is_held_to_an_experiment(backend: &str, effort: &str) {
    let model = Server::model(|request, _| match request.body.to_string().contains("My own words") {
        true => Answer::Run(BOTCH.into()),
        false => Answer::error(400, "the prompt is missing"),
    });
    let mut bench = bench_with(&model, 1);
    bench.set("ANTHROPIC_API_KEY", KEY).set("ANTHROPIC_BASE_URL", model.url());
    bench.set("COPILOT_PROVIDER_BASE_URL", model.url()).write("prompt.txt", "My own words on {{task_file}}.");
    let flags =
        r#"--prompt prompt.txt --task-turns 2 --temperature 1 --reasoning-effort low --request-extra '{"seed": 7}'"#;
    bench
        .run(&format!("run --backend {backend} --output-dir out {flags}"))
        .exits(0)
        .says("turn_limit; line 5: [missing_proof]");
    let sent =
        |request: &Request| json!([request.body["temperature"], request.body["seed"], request.body.pointer(effort)]);
    assert_eq!(Vec::from_iter(model.requests().iter().map(sent)), [json!([1.0, 7, "low"]), json!([1.0, 7, "low"])]);
}

fn codex_is_held_to_an_experiment() {
    is_held_to_an_experiment("codex --model unlisted --price 1,1", "/reasoning/effort");
}

fn claude_code_is_held_to_an_experiment() {
    is_held_to_an_experiment("claude_code", "/output_config/effort");
}

fn copilot_is_held_to_an_experiment() {
    is_held_to_an_experiment("copilot --model gpt-5.5", "/reasoning_effort");
}

fn a_sample_is_seeded_nested_and_within_the_list_and_the_filter() {
    let mut bench = Bench::without_provers();
    bench
        .numbered_suite(40)
        .write("list.txt", (0..20).rev().map(|task| format!("S/T{task}.tla\r\n")).collect::<String>());
    let list =
        |flags: &str| Vec::from_iter(bench.run(&format!("list {flags}")).exits(0).text.lines().map(str::to_owned));
    let (all, five) = (list("--task-list list.txt --filter T1"), list("--task-list list.txt --filter T1 --sample 5"));
    assert!(
        all.len() == 11
            && all[0] == "S/T19.tla"
            && five.len() == 5
            && all.iter().filter(|id| five.contains(id)).eq(&five)
    );
    assert!(list("--sample 5").iter().all(|id| list("--sample 9 --seed 0").contains(id)));
    assert_ne!(list("--sample 5"), list("--sample 5 --seed 1"));
    bench.run("list --sample 41").exits(2).says("more than the 40 tasks");
    bench.run("list --task-list list.txt --filter T30").exits(2).says("none of the 20");

    bench.agent("--sample 3 --seed 4 --output-dir out", BOTCH).exits(0);
    bench.run("run --output-dir out --finish").exits(0).says("0 of 3 tasks");
    bench.run("run --output-dir out --finish --sample 3").exits(2).says("the sample");
    assert_eq!(column(&bench.results("out"), "benchmark"), list("--sample 3 --seed 4"));
}

fn likely_cost(plan: &Output) -> [f64; 2] {
    let line = plan.text.lines().find(|line| line.starts_with("Likely cost")).unwrap();
    [1, 2].map(|place| line.split('$').nth(place).unwrap().split([' ', ';']).next().unwrap().parse().unwrap())
}

fn a_plan_has_the_price_a_range_and_the_missing_provers() {
    let bench = bench_with(&Server::model_that_runs(BOTCH), 20);
    let plan = |flags: &str| bench.run(&format!("{LITELLM} --output-dir runs/next --dry-run {flags}")).exits(0);
    let published =
        plan("").says("$5 in, $0.5 cached, $30 out").says("(published").says("z3, zenon, ls4, isabelle; a proof");
    assert!(likely_cost(&published)[1] > 10.0 && likely_cost(&plan("--task-cost 0.5"))[1] <= 10.0);
    plan("--max-cost 1").says("--max-cost stops it at $1.00").says("Likely time");
    bench.run(&format!("{LITELLM} --sample 6 --output-dir runs/pilot")).exits(0);
    assert_eq!(likely_cost(&plan("").says("pilot (yours)")), [0.188; 2]);
    assert_eq!(likely_cost(&plan("--model gpt-5.4 --estimate-from runs/pilot --attempts 3")), [0.282; 2]);
    plan("--model gpt-5.4").says("(published");
    assert_eq!(likely_cost(&plan("--task-turns 1")), [0.094; 2]);
    bench.run("run --output-dir runs/pilot --resume --dry-run").exits(0).says("6 of proof-completion");
    bench.run("run --output-dir runs/pilot --finish --dry-run").exits(0).says("0 of proof-completion");
    assert!(!bench.path("runs/next").exists());
}

fn a_plan_for_the_core_holds_what_the_published_run_cost() {
    let flags = format!("--suite {} --task-list core --model gpt-5.6-sol --dry-run", shared("dataset").display());
    for (backend, cost) in [("codex", 469.64), ("codex_single_turn", 29.48)] {
        let [low, high] =
            likely_cost(&Bench::without_provers().run(&format!("run --backend {backend} {flags}")).exits(0));
        assert!(low < cost && cost < high, "{backend}: {low} to {high}");
    }
}
