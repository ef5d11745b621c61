//! How long a report on many tasks takes to make, and to open in a browser.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;
use tlaps_bench::support::files::write_file;

use crate::Options;
use crate::measure::{OURS, command, median, time};

#[allow(dead_code)]
#[path = "../../tests/product/browser.rs"]
mod browser;

/// Each task has a proof, a grading and a transcript that is longer than the page has room for.
fn write_run(root: &Path, tasks: usize, random: &mut fastrand::Rng) -> Result<()> {
    let proof: String =
        (1..=40).map(|step| format!("<1>{step}. TypeOK /\\ Next => TypeOK' BY DEF TypeOK, Next\n")).collect();
    let turn = "[tool call]\nbash {\"command\":\"check_proof_bin T.tla\"}\n\n[tool result]\nline 9: [obligation_failed] \\A x : P(x) => Q(x)\n\n";
    let mut records = Vec::new();
    for task in 0..tasks {
        let (verdict, turns) = (if random.bool() { "PASS" } else { "FAIL" }, random.u64(1..300));
        let reasons = Vec::from_iter(
            (verdict == "FAIL")
                .then(|| json!({"code": "obligation_failed", "line": 9, "message": "no prover could prove it"})),
        );
        let folder = root.join(format!("S/T{task}"));
        write_file(&folder.join("agent/solution.tla"), &proof)?;
        write_file(&folder.join("agent/transcript.txt"), turn.repeat(40))?;
        write_file(&folder.join("grading/check.json"), json!({"verdict": verdict, "reasons": reasons}).to_string())?;
        records.push(json!({"benchmark": format!("S/T{task}.tla"), "spec_id": format!("S/Spec{}.tla", task / 7), "check_verdict": verdict,
            "gt_proof_steps": task % 120, "turns": turns, "input_tokens": turns * 9000, "output_tokens": turns * 100,
            "time_secs": turns as f64 * (5.0 + random.f64()), "equivalent_cost_usd": turns as f64 * random.f64() / 50.0}));
    }
    write_file(&root.join("results.json"), json!(records).to_string())
}

pub fn page(options: &Options) -> Result<()> {
    let (folder, tasks) = (tempfile::tempdir()?, options.tasks.unwrap_or(10_000));
    write_run(&folder.path().join("run"), tasks, &mut fastrand::Rng::with_seed(options.seed.unwrap_or(0)))?;
    for line in ["score run", "score run --json", "report run"] {
        let timed = time(command(OURS, line, folder.path()))?;
        ensure!(timed.status == 0, "`{line}` failed:\n{}", timed.output);
        println!("{line}, {tasks} tasks: {:.2} s", timed.wall);
    }
    let (page, mut browser) = (folder.path().join("report.html"), browser::Browser::start());
    // By the page's own clock, which starts when the browser is asked for it.
    let openings = [(); 5].map(|()| {
        browser.open(&page, "");
        browser.value("performance.now()").as_f64().unwrap_or(f64::NAN) / 1000.0
    });
    println!(
        "the page, {:.0} MB: loaded and drawn in {:.2} s (median of {openings:.2?})",
        page.metadata()?.len() as f64 / 1e6,
        median(openings)
    );
    let mut seconds = |action: &mut dyn FnMut(&mut browser::Browser)| {
        let began = Instant::now();
        action(&mut browser);
        began.elapsed().as_secs_f64()
    };
    println!("a search: {:.2} s", seconds(&mut |browser| browser.fill("search", &format!("T{}", tasks - 1))));
    println!("opening a task: {:.2} s", seconds(&mut |browser| browser.click("#grid tbody tr:not([hidden]) a")));
    ensure!(browser.texts(".proof").len() == 1, "the last task does not open");
    Ok(())
}
