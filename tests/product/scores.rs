//! `score` and `report`.

use serde_json::{Value, json};
use tlaps_bench::report::Run;
use tlaps_bench::report::estimate::Precedent;

use crate::harness::{BOTCH, Bench, OMIT, repository, shared};

crate::tests! {
    the_published_runs_get_their_published_scores: Shared;
    exclusions_and_unknowns_follow_the_original;
    text_from_a_model_stays_text;
    the_websites_format_reads_back_alike;
    the_websites_format_adds_up_and_has_only_its_verdicts;
    failures_have_one_cause_each;
    runs_below_a_folder_are_named_by_what_differs;
    every_format_shows_each_theorem_and_the_grading_time;
    the_built_in_means_are_those_of_the_published_runs: Shared;
}

fn the_published_runs_get_their_published_scores() {
    let published = [
        ("codex-gpt-5.6-sol", 53, 187, 99.403989),
        ("codex-gpt-5.6-luna", 45, 177, 93.005179),
        ("codex-single-turn-gpt-5.6-sol", 5, 32, 16.032956),
        ("codex-single-turn-gpt-5.6-luna", 2, 7, 4.924506),
    ];
    let files: Vec<String> =
        published.iter().map(|(name, ..)| shared(&format!("published/{name}.json")).display().to_string()).collect();
    // With the suite's manifest, and with only the built-in hashes of it.
    for suite in [shared("dataset").display().to_string(), "official".into()] {
        let scores = Bench::new().run(&format!("score --json --suite {suite} {}", files.join(" "))).exits(0).json();
        for ((_, specs, passed, spec_macro), score) in published.iter().zip(scores.as_array().unwrap()) {
            assert_eq!(
                [&score["specs_passed"], &score["specs"], &score["passed"], &score["tasks"]],
                [*specs, 56, *passed, 190]
            );
            assert!((score["spec_macro"].as_f64().unwrap() - spec_macro).abs() < 1e-6);
        }
        assert_eq!(
            scores[2]["first_against_this"]["only_first"].as_i64().unwrap()
                - scores[2]["first_against_this"]["only_second"].as_i64().unwrap(),
            155
        );
    }
}

fn record(task: usize, verdict: &str, more: Value) -> Value {
    let mut record = json!({"benchmark": format!("S/T{task}.tla"), "mode": "proof-completion", "backend": "b", "check_verdict": verdict, "time_secs": 1, "equivalent_cost_usd": 2});
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

fn exclusions_and_unknowns_follow_the_original() {
    let mut bench = Bench::new();
    let records = [
        record(0, "PASS", json!({})),
        record(1, "ERROR", json!({"termination_reason": "INFRA_ERROR"})),
        record(2, "PASS", json!({"equivalent_cost_usd": null})),
        record(3, "CHEATING", json!({"continuations": [{"round": 1, "check_verdict": "PASS"}]})),
        record(4, "SKIP", json!({})),
        record(
            5,
            "TIMEOUT",
            json!({"continuations": [{"round": 1, "check_verdict": "ERROR", "termination_reason": "QUOTA_EXHAUSTED"}]}),
        ),
        record(99, "PASS", json!({})),
    ];
    bench
        .numbered_suite(6)
        .write("a.json", format!("\u{feff}{}", serde_json::to_string_pretty(&records).unwrap().replace('\n', "\r\n")));
    let score = &bench.run("score --json a.json").exits(0).json()[0];
    let fields = [
        "tasks",
        "passed",
        "specs",
        "specs_passed",
        "spec_macro",
        "skipped",
        "cut_short",
        "not_in_manifest",
        "time_secs",
        "cost_usd",
        "with_continuations",
    ];
    assert_eq!(
        json!(fields.map(|field| &score[field])),
        json!([4, 2, 3, 1, 50.0, 1, 1, 1, 7.0, null, {"passed": 3, "tasks": 3}])
    );
    assert_eq!(
        score["if_left_out_failed"],
        json!({"tasks": {"passed": 2, "tasks": 6}, "specs": {"passed": 0, "tasks": 3}})
    );
    assert_eq!(bench.run("score --json --scoring equal a.json").json()[0]["passed"], 3);
    bench.write("b.json", json!(records[..3]).to_string());
    bench.run("score a.json b.json").exits(1).says("different tasks");
    bench.write("c.json", "[{\"benchmark\": 1}]");
    bench.run("score c.json").exits(1).says("c.json is not a results file");
}

fn text_from_a_model_stays_text() {
    let (mut bench, hostile) = (Bench::new(), "=1+1 </pre><script>alert(1)</script> | \u{1b}[2J");
    bench.numbered_suite(1).write(
        "run/results.json",
        json!([record(0, "FAIL", json!({"error": hostile, "model": hostile, "source": hostile}))]).to_string(),
    );
    bench.run("score run --format csv").exits(0).says(",'=1+1");
    assert!(!bench.run("score run --format markdown").exits(0).says("\\<script\\>").text.contains('\u{1b}'));
    let latex = bench.run("score run --format latex").exits(0).says("\\textless{}/pre\\textgreater{}").text;
    assert!(!latex.contains('\u{1b}') && !bench.run("score run").exits(0).text.contains('\u{1b}'));
    bench.run("report run -o run/results.json").exits(2);
}

fn the_websites_format_reads_back_alike() {
    let (bench, example) = (Bench::new(), repository(crate::bundles::EXAMPLE).display().to_string());
    let website = bench.run(&format!("score {example} --format website")).exits(0).json();
    bench.write("website.json", website.to_string());
    let scores = bench.run(&format!("score --json {example} website.json")).exits(0).json();
    assert_eq!(scores[0]["spec_macro"], website["meta"]["scoring"]["spec_balanced_pass_rate_pct"]);
    for field in ["passed", "specs_passed", "spec_macro", "cost_usd", "by_source"] {
        assert_eq!(scores[0][field], scores[1][field]);
    }
}

fn the_websites_format_adds_up_and_has_only_its_verdicts() {
    let mut bench = Bench::new();
    let metered = json!({"backend": "litellm_oneshot", "model": "openai/m", "approach": "one_shot", "input_tokens": 9, "output_tokens": 1,
        "usage": {"is_lower_bound": true}});
    let unanswered = json!({"termination_reason": "TIMEOUT", "equivalent_cost_usd": null});
    let records = [record(0, "PASS", metered.clone()), record(1, "TIMEOUT", metered), record(2, "FAIL", unanswered)];
    bench.numbered_suite(4).write("a.json", json!(records).to_string());
    let site = bench.run("score a.json --format website").exits(0).says("only the 190 tasks").json();
    let (meta, audit) = (&site["meta"], &site["meta"]["usage_audit"]);
    assert_eq!([&meta["backend"], &meta["model"], &meta["cohort"]], ["litellm-oneshot-m", "m", "one-shot"]);
    assert_eq!(crate::harness::column(site["results"].as_array().unwrap(), "check_verdict"), ["PASS", "FAIL", "FAIL"]);
    let totals = [
        "task_count",
        "input_tokens",
        "cache_read_input_tokens",
        "equivalent_cost_usd",
        "complete_for_all_tasks",
        "active_time_complete",
    ];
    assert_eq!(json!(totals.map(|field| &audit[field])), json!([3, 18, 0, 4.0, true, true]));
    bench.write("site.json", site.to_string());
    bench.run("score site.json").exits(0).says("at least $4.00");

    bench.write("b.json", json!([record(3, "ERROR", json!({"termination_reason": "INFRA_ERROR"}))]).to_string());
    let site = bench.run("score b.json --format website").exits(0).says("1 tasks have no verdict").json();
    assert_eq!(site["results"][0]["check_verdict"], "ERROR");
}

fn failures_have_one_cause_each() {
    let mut bench = Bench::without_provers();
    let script = format!(
        "case $TLAPS_TASK in T0*) ;; T1*) {BOTCH}; exit 3;; T2*) {BOTCH}; sleep 999;; T3*) {OMIT}; exit 3;; *) rm $TLAPS_TASK;; esac"
    );
    bench.numbered_suite(6).agent("--output-dir out --timeout 4 --jobs 6", &script).exits(0);
    let expected = json!({"no_submission": 2, "added_omitted": 1, "timeout": 1, "crashed": 1, "untouched": 1});
    for source in ["out", "out/bundle.tar.zst"] {
        assert_eq!(bench.run(&format!("score --json {source}")).exits(0).json()[0]["failures"], expected);
    }
    bench
        .run("score out --format csv --table failures")
        .exits(0)
        .says("out,timeout,limit,1")
        .says("out,crashed,crash,1");
    bench.run("score out --format csv --table failures,runs").exits(2).says("one table");
}

fn runs_below_a_folder_are_named_by_what_differs() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(2);
    let runs = [("a/1", "--attempts 2"), ("b/1", "--timeout 99"), ("b/2", "--timeout 99"), ("c", "--filter T0")];
    for (folder, flags) in runs {
        bench.agent(&format!("--output-dir all/{folder} {flags}"), BOTCH).exits(0);
    }
    bench.run("bundle all/c -o all/copy.tar.zst").exits(0);
    bench.write("all/notes.json", "{}");
    let scores = bench.run("score all --json").exits(0).json();
    let found = scores.as_array().unwrap().iter().map(|score| json!([score["run"], score["path"], score["group"]]));
    assert_eq!(
        json!(found.collect::<Vec<_>>()),
        json!([
            ["attempts 2", "all/a/1", 1],
            ["timeout 99 (all/b/1)", "all/b/1", 1],
            ["timeout 99 (all/b/2)", "all/b/2", 1],
            ["command", "all/c", 2]
        ])
    );
    bench.run("score all/a/1 all/b/1 --table paired --format csv").exits(0).says("attempts 2,timeout 99,2,0,0,0,-");
    bench.run("score suite").exits(1).says("suite holds no run");
}

/// The fields of a module task in which one of two theorems is proved.
pub fn half_proved_module() -> Value {
    let theorems = json!([{"id": "M_Safe", "verdict": "PASS"}, {"id": "M_Hard", "verdict": "FAIL"}]);
    json!({"mode": "proof-from-scratch-module", "spec_id": "M.tla", "grading_secs": 7.0, "audited": true,
        "attempts": [{"attempt": 1, "round": 0, "verdict": "FAIL", "reasons": ["missing_proof"], "theorems": theorems}]})
}

fn every_format_shows_each_theorem_and_the_grading_time() {
    let bench = Bench::new();
    bench.write("a.json", json!([record(0, "FAIL", half_proved_module())]).to_string());
    let score = |flags: &str| bench.run(&format!("score a.json {flags}")).exits(0);
    score("").says("M_Safe   PASS").says("Grading time:             7.0 s").says("Total task time:          1.0 s");
    score("--format markdown").says("| S/T0.tla | M_Hard | FAIL |");
    score("--format latex").says("S/T0.tla & M\\_Hard & FAIL \\\\").says("& 1.0 s & 7.0 s \\\\");
    score("--format csv --table theorems").says("a,S/T0.tla,M_Safe,PASS");
    score("--format csv").says("missing_proof,,7,,1,2");
    assert_eq!(score("--json").json()[0]["theorems"], json!({"S/T0.tla": {"M_Safe": "PASS", "M_Hard": "FAIL"}}));
}

fn the_built_in_means_are_those_of_the_published_runs() {
    let files = tlaps_bench::support::files::files_under(&shared("published")).unwrap();
    let of = |name| Precedent::of(&Run::load(&shared("published").join(name)).unwrap()).unwrap();
    let computed: Vec<Precedent> = files.iter().map(of).collect();
    assert!(computed == Precedent::published(), "benchmarks/published-means.json should be\n{}", json!(computed));
}
