//! The report, in a real browser. Screenshots are left in target/tmp/page.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::harness::{BOTCH, Bench, Need, OMIT, SOLVE_NUMBERED, wait_until};

const BROWSER: Need = Need::Program("chromium");

crate::tests! {
    a_failure_shows_its_cause_its_line_its_checks_and_the_end_of_its_transcript: BROWSER;
    each_attempt_is_under_its_own_verdict: BROWSER, Toolchain;
    a_link_opens_its_own_task_after_a_rebuild_or_none: BROWSER;
    only_runs_on_the_same_tasks_are_ranked_together: BROWSER;
    every_run_is_in_every_figure_and_a_figure_can_be_saved: BROWSER;
    tasks_are_found_and_opened_by_keyboard_and_the_place_is_kept: BROWSER;
    it_fits_a_phone_and_prints_whole: BROWSER;
    each_theorem_of_a_module_has_its_row: BROWSER;
    hostile_text_stays_text: BROWSER;
    any_of_ten_thousand_tasks_can_be_reached: BROWSER;
}

/// A run in the website's format, on tasks numbered from 0.
fn write_run(bench: &Bench, name: &str, tasks: usize, passes: impl Fn(usize) -> bool, more: Value) {
    let record = |task: usize| {
        let mut record = json!({"benchmark": format!("S/T{task:05}.tla"), "spec_id": format!("S/Spec{}.tla", task / 2), "backend": name,
            "check_verdict": if passes(task) { "PASS" } else { "FAIL" }, "sany_valid": task.is_multiple_of(2), "audited": true,
            "gt_proof_steps": task % 70, "time_secs": 10 + task, "equivalent_cost_usd": 0.1 + task as f64 / 50.0});
        record.as_object_mut().unwrap().extend(more["each"].as_object().cloned().unwrap_or_default());
        record
    };
    let run = json!({"meta": more["meta"], "results": (0..tasks).map(record).collect::<Vec<_>>()});
    bench.write(&format!("{name}.json"), run.to_string());
}

fn three_runs(tasks: usize) -> Bench {
    let bench = Bench::without_provers();
    write_run(&bench, "strong", tasks, |task| task != 7, json!({}));
    write_run(&bench, "middling", tasks, |task| task % 2 == 1 || task < 4, json!({}));
    write_run(&bench, "free", tasks, |task| task < 3, json!({"each": {"equivalent_cost_usd": null}}));
    bench
}

fn open(bench: &Bench, runs: &str) -> Browser {
    bench.run(&format!("report {runs}")).exits(0);
    let mut browser = Browser::start();
    browser.open(&bench.path("report.html"), "");
    browser
}

#[track_caller]
fn assert_shows(browser: &mut Browser, selector: &str, wanted: &[&str]) {
    let shown = browser.texts(selector);
    let is_so = shown.len() == wanted.len() && shown.iter().zip(wanted).all(|(text, part)| text.contains(part));
    assert!(is_so, "{selector} shows {shown:?}, not {wanted:?}");
}

const FIRST_CELL: &str = "#grid tbody tr:not([hidden]) a";
const SHOWN_TASKS: &str = "#grid tbody td:first-child";

fn a_failure_shows_its_cause_its_line_its_checks_and_the_end_of_its_transcript() {
    let mut bench = Bench::without_provers();
    let check = "check_proof_bin $TLAPS_TASK";
    let script = format!(
        "echo the start; {OMIT}; {check}; seq 200000; sed -i 's/^PROOF OMITTED/<1> QED/' $TLAPS_TASK; {check}; echo the end"
    );
    bench.numbered_suite(1).agent("--output-dir out", &script).exits(0);
    let cause = bench.results("out")[0]["attempts"][0]["reasons"][0].as_str().unwrap().to_owned();
    for source in ["out", "out/bundle.tar.zst"] {
        let mut browser = open(&bench, source);
        browser.click(FIRST_CELL);
        assert_shows(&mut browser, "#detail > h2 + p + .cause", &[&cause]);
        assert_shows(&mut browser, ".proof .fault", &["<1> QED"]);
        let number = "{ const list = document.querySelector('.proof'); list.start + [...list.children].indexOf(list.querySelector('.fault')) }";
        assert_eq!(browser.value(number), 5);
        assert_shows(&mut browser, ".checks .verdict", &["CHEATING", "FAIL"]);
        browser.click(".transcript summary");
        let transcript = browser.texts(".transcript").concat();
        assert!(
            transcript.contains("the start")
                && transcript.contains("are left out here")
                && transcript.ends_with("the end")
        );
        assert_eq!(browser.complaints(), [&Value::Null; 0]);
    }
}

fn each_attempt_is_under_its_own_verdict() {
    let mut bench = Bench::new();
    bench.numbered_suite(1).write("hints/none", "");
    let hints = bench.path("hints").display().to_string();
    let script = format!("if [ -e {hints}/go ]; then {SOLVE_NUMBERED}; else {BOTCH}; fi");
    bench.agent(&format!("--output-dir out --agent-mount {hints}"), &script).exits(0);
    bench.write("hints/go", "");
    bench.run("run --output-dir out --resume").exits(0).says("1 PASS");
    let mut browser = open(&bench, "out");
    assert_shows(&mut browser, ".notes", &["best of up to 2 attempts; 0 passed at the first"]);
    browser.click(FIRST_CELL);
    assert_shows(&mut browser, ".round > summary", &["Attempt 1: FAIL", "Attempt 2: PASS (this one is scored)"]);
    assert_shows(&mut browser, ".proof", &["BY DEF Value"]);
    browser.click(".round > summary");
    assert_shows(&mut browser, ".proof", &["<1> QED", "BY DEF Value"]);
    browser.keep("attempts.png");
}

fn a_link_opens_its_own_task_after_a_rebuild_or_none() {
    let bench = three_runs(8);
    let mut browser = open(&bench, "middling.json free.json");
    browser.click("#grid tbody tr:nth-child(5) a");
    let link = browser.value("location.hash").as_str().unwrap().to_owned();
    assert!(link.starts_with("#run=middling&") && link.ends_with("task=S/T00004.tla"), "{link}");
    write_run(&bench, "larger", 20, |_| true, json!({}));
    let mut follow = |runs: &str, wanted: [&str; 2]| {
        bench.run(&format!("report {runs}")).exits(0);
        browser.open(&bench.path("report.html"), &link);
        wanted.into_iter().for_each(|words| assert_shows(&mut browser, "#detail", &[words]));
    };
    follow("larger.json strong.json middling.json", ["S/T00004.tla", "FAIL in middling"]);
    write_run(&bench, "middling", 8, |_| true, json!({}));
    follow("strong.json middling.json", ["has no result for S/T00004.tla", "middling"]);
}

fn only_runs_on_the_same_tasks_are_ranked_together() {
    let bench = Bench::without_provers();
    let meta = json!({"note": "Two tasks were run twice.", "usage_audit": {"usage_lower_bound_continuation_tasks": 2}});
    let continued = json!({"continuations": [{"round": 1, "check_verdict": "PASS"}]});
    write_run(&bench, "six", 8, |task| task < 6, json!({"meta": meta, "each": continued}));
    write_run(&bench, "lucky", 1, |_| true, json!({}));
    write_run(&bench, "scratch", 8, |_| true, json!({"each": {"mode": "proof-from-scratch"}}));
    write_run(&bench, "begun", 8, |_| true, json!({}));
    let mut begun: Value = serde_json::from_str(&bench.read("begun.json")).unwrap();
    (1..8).for_each(|task| begun["results"][task]["termination_reason"] = "INFRA_ERROR".into());
    bench.write("begun.json", begun.to_string());
    let mut browser = open(&bench, "lucky.json begun.json six.json scratch.json");
    assert_shows(
        &mut browser,
        ".cohort > h2",
        &["8 proof-completion tasks", "8 proof-from-scratch tasks", "1 proof-completion task"],
    );
    assert_shows(&mut browser, ".leaderboard .name", &["six", "begun", "scratch", "lucky"]);
    for words in ["at least $", "8/8 (100.0%) with continuations", "Two tasks were run twice.", "with 7 left out"] {
        assert_shows(&mut browser, ".cohort:first-of-type .leaderboard", &[words]);
    }
    assert_shows(&mut browser, "[aria-label^=Paired] tbody tr", &["six\tbegun\t1\t0\t0\t+0.0"]);
}

fn every_run_is_in_every_figure_and_a_figure_can_be_saved() {
    let bench = three_runs(40);
    let mut browser = open(&bench, "strong.json middling.json free.json --figures figures");
    assert_shows(&mut browser, "figure svg > text:first-of-type", &["of cost", "of time", "mean cost", "length"]);
    for figure in 1..=4 {
        assert_shows(
            &mut browser,
            &format!("figure:nth-child({figure}) .series > text:last-child"),
            &["strong", "middling", "free"],
        );
    }
    browser.click("figure button");
    wait_until("the figure is saved", || browser.download("cost.svg").exists());
    let words = |svg: String| {
        let picture = roxmltree::Document::parse(&svg).unwrap();
        assert_eq!(picture.root_element().tag_name().namespace(), Some("http://www.w3.org/2000/svg"));
        picture.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect::<String>()
    };
    let saved = words(std::fs::read_to_string(browser.download("cost.svg")).unwrap());
    assert!(saved.contains("free (no cost on record)") && saved == words(bench.read("figures/cost.svg")));
}

fn tasks_are_found_and_opened_by_keyboard_and_the_place_is_kept() {
    let mut browser = open(&three_runs(200), "strong.json middling.json free.json");
    for (choice, tasks) in [
        ("F0", &[][..]),
        ("P1", &["T00007"]),
        ("F2", &["T00003", "T00005", "T00009"]),
        ("all", &["T00000", "T00001", "T00002"]),
    ] {
        browser.fill("search", "t0000");
        browser.fill("show", choice);
        assert_shows(&mut browser, SHOWN_TASKS, tasks);
    }
    browser.fill("search", "");
    browser.fill("show", "any");
    browser.press(&["/", "1", "9", "9", " ", "s", "a", "n", "y"]);
    assert_shows(&mut browser, SHOWN_TASKS, &["T00199"]);
    browser.press(&["Tab", "Tab", "Tab", "Tab", "Tab", "Enter"]);
    assert_shows(&mut browser, "#detail > p", &["PASS in middling"]);
    browser.press(&["Escape"]);
    browser.fill("search", "");
    for closing in ["Escape", "Enter"] {
        browser.value("document.querySelector('#grid tbody tr:nth-child(150) a').focus()");
        let place = "[scrollY, document.activeElement.href, location.hash, document.querySelector('dialog').open]";
        let before = browser.value(place);
        browser.press(&["Enter"]);
        assert_shows(&mut browser, "#opened", &["T00149"]);
        browser.press(&[closing]);
        assert!(before[0].as_f64() > Some(2000.0) && browser.value(place) == before);
    }
    browser.press(&["Enter"]);
    browser.value("new Promise(done => { addEventListener('hashchange', () => done()); history.back() })");
    assert_shows(&mut browser, "#opened", &[]);
}

fn it_fits_a_phone_and_prints_whole() {
    let bench = three_runs(300);
    let long = "a-model-with-a-name-that-goes-on-".repeat(4);
    write_run(&bench, &long, 300, |_| true, json!({}));
    let mut browser = open(&bench, &format!("strong.json middling.json free.json {long}.json"));
    browser.resize(360, 740);
    assert_eq!(browser.value("document.documentElement.scrollWidth"), 360);
    browser.keep("phone.png");
    browser.click(FIRST_CELL);
    assert_eq!(browser.value("document.querySelector('dialog').scrollWidth"), 360);
    browser.click("#close");
    assert_eq!(browser.texts(SHOWN_TASKS).len(), 250);
    let on_paper = "[document.querySelectorAll('#grid tbody tr:not([hidden])').length, document.querySelectorAll('details:not([open])').length]";
    browser.value(&format!("addEventListener('beforeprint', () => window.printed = {on_paper})"));
    browser.keep("print.pdf");
    assert_eq!((browser.value("printed"), browser.value(on_paper)), (json!([300, 0]), json!([250, 4])));
    browser.call("Emulation.setEmulatedMedia", json!({"media": "print"}));
    browser.resize(720, 1000);
    assert_eq!(
        (browser.value("document.documentElement.scrollWidth"), browser.texts("button, input").len()),
        (json!(720), 0)
    );
}

fn each_theorem_of_a_module_has_its_row() {
    let bench = Bench::without_provers();
    write_run(&bench, "modules", 1, |_| false, json!({"each": crate::scores::half_proved_module()}));
    let mut browser = open(&bench, "modules.json");
    assert_shows(&mut browser, ".leaderboard tbody tr", &["grading: 7.0 s"]);
    assert_shows(&mut browser, "#grid tbody tr", &["1 of 2, missing_proof", "M_Hard", "M_Safe"]);
    assert_shows(&mut browser, "#grid tbody a", &["FAIL", "FAIL", "PASS"]);
    browser.click("#grid tbody tr:last-child a");
    assert_shows(&mut browser, ".theorems tr", &["M_Safe\tPASS", "M_Hard\tFAIL"]);
}

fn hostile_text_stays_text() {
    let hostile =
        "</script></pre></svg><!--<script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp; \u{1b}\u{ffff}#%41+";
    let (bench, id) = (Bench::without_provers(), format!("S/{}.tla", hostile.replace('/', "")));
    let graded = json!({"verdict": "FAIL", "reasons": [{"code": "syntax_error", "line": 1, "message": hostile}], "theorems": [{"id": hostile, "verdict": "FAIL"}]});
    let record = json!({"benchmark": id, "check_verdict": "FAIL", "backend": hostile, "error": hostile, "source": hostile, "gt_proof_steps": 1});
    let call = format!("[tool call]\nbash {}\n", json!({"command": format!("a\\b\n{hostile}")}));
    bench.write("runs/a/results.json", json!({"meta": {"note": hostile}, "results": [record]}).to_string());
    for (name, content) in
        [("agent/solution.tla", hostile), ("agent/transcript.txt", &call), ("grading/check.json", &graded.to_string())]
    {
        bench.write(&format!("runs/a/{}/{name}", id.trim_end_matches(".tla")), content);
    }
    let mut browser = open(&bench, "runs --figures figures");
    browser.click(FIRST_CELL);
    browser.click(".transcript summary");
    for selector in [".name", ".notes", ".cause pre", ".proof", ".theorems", ".transcript pre"] {
        assert_shows(&mut browser, selector, &[&hostile[..50]]);
    }
    assert_shows(&mut browser, ".transcript pre", &["bash\ncommand:\na\\b\n<"]);
    assert_eq!(browser.value("[document.images.length, document.scripts.length]"), json!([0, 2]));
    assert_eq!(browser.complaints(), [&Value::Null; 0]);
    roxmltree::Document::parse(&bench.read("figures/length.svg")).unwrap();
}

/// The `page` benchmark times it.
fn any_of_ten_thousand_tasks_can_be_reached() {
    let bench = Bench::without_provers();
    let unmeasured = json!({"each": {"spec_id": "S/Spec.tla", "time_secs": null, "equivalent_cost_usd": null}});
    write_run(&bench, "large", 10_000, |task| task != 9998, unmeasured);
    let mut browser = open(&bench, "large.json");
    browser.click("#more");
    assert_shows(&mut browser, "#count", &["10000 of 10000 match, and the first 500 are shown"]);
    browser.fill("show", "failed");
    browser.click(FIRST_CELL);
    assert_shows(&mut browser, "#opened", &["T09998"]);
}
