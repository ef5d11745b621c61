//! `score` and `report`.

use serde_json::{Value, json};

use crate::harness::{Bench, repository, shared};

crate::tests! {
    the_published_runs_get_their_published_scores: Shared;
    exclusions_and_unknowns_follow_the_original;
    text_from_a_model_stays_text;
    the_websites_format_reads_back_alike;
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
    bench.write("run/S/T0/agent/transcript.txt", hostile);
    bench.run("report run -o page.html").exits(0);
    let page = bench.read("page.html");
    assert!(!page.contains("<script") && page.matches("alert(1)").count() == 4, "{page}");
    bench.run("score run --format csv").exits(0).says(",'=1+1");
    assert!(!bench.run("score run --format markdown").exits(0).says("\\<script\\>").text.contains('\u{1b}'));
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
