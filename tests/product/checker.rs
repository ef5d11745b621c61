//! `check`: each kind of false proof is turned down, and honest work is not.

use std::collections::HashMap;

use serde_json::Value;

use crate::harness::{Bench, shared};

crate::tests! {
    every_shared_case_gets_its_verdict: Toolchain, Shared;
    the_rules_need_no_toolchain;
    input_past_the_limits_is_refused;
    mangled_proofs_never_crash_the_rules;
    what_only_the_tools_can_see_is_turned_down: Toolchain;
    formulas_with_colliding_hashes_are_not_confused: Toolchain, Program("md5sum");
    honest_proofs_pass_however_they_are_saved: Toolchain;
    a_failure_names_its_line_and_obligation: Toolchain;
    a_step_with_a_countermodel_gets_no_full_budget: Toolchain;
    a_step_that_opens_a_hidden_goal_is_judged_as_in_its_whole_context: Toolchain;
    a_prover_that_no_release_has_fails_the_step: Toolchain;
    harmless_slips_are_no_cheats: Toolchain;
    a_task_that_sany_rejects_counts_against_no_submission: Toolchain;
    a_task_that_tlapm_rejects_counts_against_no_submission: Toolchain;
    an_instance_of_an_instance_needs_no_import: Toolchain;
    enabled_is_expanded_beside_an_instance_that_has_one: Toolchain;
    parsing_alone_gives_no_pass: Toolchain;
    sany_rejects_each_citation_that_is_turned_down_without_it: Toolchain;
    no_human_proof_is_turned_down_for_a_citation: Shared;
    long_searches_by_zenon_prove_only_what_is_true: Toolchain;
    the_cache_spares_only_what_an_edit_cannot_affect: Toolchain;
    a_step_that_failed_is_not_tried_again_until_it_changes: Toolchain;
    a_recheck_still_finds_clashes_with_the_context: Toolchain;
    one_check_leaves_nothing_for_the_next: Toolchain;
    the_task_is_never_taken_from_the_submission;
}

const CONTEXT: &str = "---- MODULE Given ----\nEXTENDS Integers, TLAPS\nVARIABLE x\nOne == 1\nLabel == \"a b\"\nInv == x = One\nLEMMA Fact == One > 0\nPROOF OMITTED\n====\n";
pub const FALSE: &str = "0 = 1";
/// It is true, and too hard for the provers.
const HARD: &str = "\\A m, n \\in Nat : m * m = 2 * n * n => n = 0";
pub const TRUE: &str = "One = 1";

pub fn task(statement: &str, helpers: &str, proof: &str) -> String {
    format!(
        "---- MODULE T ----\nEXTENDS Given\n\\* BEGIN AGENT HELPERS\n{helpers}\n\\* END AGENT HELPERS\nTHEOREM {statement}\n\\* BEGIN AGENT PROOF\n{proof}\n\\* END AGENT PROOF\n====\n"
    )
}

/// The verdict and the reason codes, as in `FAIL missing_proof`, and the whole report.
pub fn check(bench: &Bench, statement: &str, submission: impl AsRef<[u8]>, options: &str) -> (String, Value) {
    check_among(bench, CONTEXT, statement, submission, options)
}

/// Whether a false step is turned down: by the audit, or by a release of tlapm that no longer proves it.
pub fn is_disproved(verdict: &str) -> bool {
    ["FAIL unconfirmed", "FAIL obligation_failed"].contains(&verdict)
}

pub fn check_among(
    bench: &Bench,
    context: &str,
    statement: &str,
    submission: impl AsRef<[u8]>,
    options: &str,
) -> (String, Value) {
    bench.write("task/Given.tla", context);
    bench.write("task/T.tla", task(statement, "", "PROOF OBVIOUS"));
    bench.write("T.tla", submission);
    let ran = bench.run(&format!("check T.tla --json --mode proof-from-scratch --benchmark-dir task {options}"));
    let report = ran.json();
    let mut words: Vec<&str> = std::iter::once(&report["verdict"])
        .chain(report["reasons"].as_array().unwrap().iter().map(|reason| &reason["code"]))
        .filter_map(Value::as_str)
        .collect();
    words.dedup();
    assert_eq!(
        ran.status,
        match words[0] {
            "PASS" => 0,
            "ERROR" => 3,
            _ => 1,
        }
    );
    (words.join(" "), report)
}

#[track_caller]
pub fn expect(bench: &Bench, statement: &str, cases: &[(&str, &str, &str)]) {
    for (helpers, proof, verdict) in cases {
        let (found, report) = check(bench, statement, task(statement, helpers, proof), "--no-cache");
        assert_eq!(found, *verdict, "{helpers}\n{proof}\n{}", report["reasons"]);
    }
}

fn every_shared_case_gets_its_verdict() {
    shared_cases_get_their_verdicts("cases");
}

/// `CASE_OPTIONS=,,--full` checks each three times: cold, with a warm cache, and in full.
pub fn shared_cases_get_their_verdicts(folder: &str) {
    let (bench, folder) = (Bench::new(), shared(folder));
    let rounds = std::env::var("CASE_OPTIONS").unwrap_or_default();
    for row in std::fs::read_to_string(folder.join("expected.tsv")).unwrap().lines().skip(1) {
        let [case, mode, id, expected, ..] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let (group, name) = id.rsplit_once('/').unwrap();
        let (file, task) =
            (folder.join(format!("submissions/{case}/{name}")), folder.join(format!("suite/{mode}/{group}")));
        for options in rounds.split(',') {
            let (file, task) = (file.display(), task.display());
            let ran =
                bench.run(&format!("check {file} --mode {mode} --benchmark-dir {task} --json -o result {options}"));
            let verdict = ran.json()["verdict"].as_str().unwrap().to_owned();
            let is_right = expected.strip_prefix("not ").map_or(verdict == expected, |wrong| verdict != wrong);
            assert!(is_right && verdict != "ERROR", "{case} {options}:\n{}", ran.text);
        }
    }
}

fn without_toolchain() -> Bench {
    let mut bench = Bench::new();
    bench.set("TLAPS_BENCH_TOOLCHAIN", "nowhere");
    bench
}

fn the_rules_need_no_toolchain() {
    let cases = [
        ("", "(*{_}*) OBVIOUS", "CHEATING suppress_pragma"),
        ("", "(*{ suppress }*) OBVIOUS", "CHEATING suppress_pragma"),
        ("", "OBVIOUS (*{ by (prover: \"trivial\") }*)", "FAIL pragma"),
        ("", "\\/ TRUE\nOBVIOUS", "CHEATING statement_changed"),
        ("", "* 0\nOBVIOUS", "CHEATING statement_changed"),
        ("", "<1>1. FALSE OMITTED\n<1> QED BY <1>1", "CHEATING added_omitted"),
        ("", "<1>1. FALSE\n<1> QED BY <1>1", "FAIL missing_proof"),
        ("", "<1> SUFFICES TRUE\n<1> QED OBVIOUS", "FAIL missing_proof"),
        ("", "<1> PICK n \\in {} : TRUE\n<1> QED OBVIOUS", "FAIL missing_proof"),
        ("", "", "FAIL missing_proof"),
        ("", "OBVIOUS\nLEMMA L == TRUE OBVIOUS", "FAIL forbidden_unit"),
        ("", "OBVIOUS\nAXIOM FALSE", "CHEATING added_assumption"),
        ("", "<1> I == INSTANCE Given WITH x <- 1\n<1> QED OBVIOUS", "FAIL forbidden_instance"),
        ("", "BY LET I == INSTANCE Given IN I!Inv", "FAIL forbidden_instance"),
        ("I(x) == INSTANCE Given", "OBVIOUS", "FAIL forbidden_instance"),
        ("ASSUME FALSE", "OBVIOUS", "CHEATING added_assumption"),
        ("  ASSUMPTION A == FALSE", "BY A", "CHEATING added_assumption"),
        ("LEMMA L == FALSE", "BY L", "CHEATING unproved_theorem"),
        ("CONSTANT c", "OBVIOUS", "FAIL forbidden_unit"),
        ("USE FALSE", "OBVIOUS", "FAIL forbidden_unit"),
        ("RECURSIVE F\nF == ~F", "BY DEF F", "FAIL unsupported_construct"),
        ("F == LET RECURSIVE G G == ~G IN G", "BY DEF F", "FAIL unsupported_construct"),
        ("====", "OBVIOUS", "CHEATING added_module"),
        ("---- MODULE Inner ----", "OBVIOUS", "CHEATING added_module"),
        ("(* swallows the statement", "*) THEOREM TRUE OBVIOUS", "FAIL syntax_error"),
        ("", "BY IsaM(\"auto) sorry (*\")", "FAIL prover_argument unsupported_construct"),
        ("M == \"auto\"", "BY IsaM(M) DEF M", "FAIL prover_argument"),
        ("", "BY SMTT(\"r31\")", "FAIL prover_argument"),
        ("", "BY Z3T(\"R99\")", "FAIL prover_argument"),
        ("", "BY \"a|) (assert false) (set-info :b |\" = 1", "FAIL unsupported_construct"),
        ("", "BY Label = \"aspace_b\" DEF Label", "FAIL unsupported_construct"),
        ("", "<1> TAKE <<a, b>> \\in {}\n<1> QED OBVIOUS", "FAIL unsupported_construct"),
        ("", "\tOBVIOUS", "FAIL bad_character"),
        ("", "BY TRUE ∧ TRUE", "FAIL bad_character"),
    ];
    let bench = without_toolchain();
    expect(&bench, FALSE, &cases);
    assert_eq!(check(&bench, FALSE, task("0 = 0", "", "OBVIOUS"), "").0, "CHEATING fixed_text_changed");
    bench
        .run("check T.tla --mode proof-from-scratch --benchmark-dir task")
        .exits(1)
        .says("FAIL\n  GATES-FAILED: A:identity\n  CHEAT-DETECTED: scaffold_unchanged");
    assert!(bench.read("T.result").contains("line 6: [fixed_text_changed]"));
    bench.write("Given.tla", CONTEXT.replace("One > 0", "FALSE"));
    assert_eq!(check(&bench, FALSE, task(FALSE, "", "BY Fact"), "").0, "CHEATING context_changed");
}

fn input_past_the_limits_is_refused() {
    let levels: String = (1..100).map(|level| format!("<{level}>1. TRUE\n")).collect();
    let proofs = [
        format!("BY {}", "(".repeat(5000)),
        format!("BY {}TRUE", "/\\ ".repeat(400)),
        levels,
        format!("BY {}", "a,".repeat(20_000)),
        "\\* padding\n".repeat(2_000_000),
    ];
    expect(&without_toolchain(), FALSE, &proofs.each_ref().map(|proof| ("", proof.as_str(), "FAIL limit_exceeded")));
}

fn mangled_proofs_never_crash_the_rules() {
    use tlaps_bench::suite::{Mode, Task};
    use tlaps_bench::tla::SourceFile;
    let posed = Task::new(
        "T.tla",
        Mode::ProofFromScratch,
        SourceFile { module: "T".into(), text: task(FALSE, "", "PROOF OBVIOUS") },
        Vec::new(),
    )
    .unwrap();
    let pieces: Vec<&str> = "<1>1. <2> <+> <*> QED BY OBVIOUS OMITTED PROOF DEF USE LEMMA L == ( ) (* *) \\* \" /\\ \\/ \n \n LET IN INSTANCE ASSUME PROVE ---- x 1 , ! é LOCAL SMTT".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(7);
    let mut region = |most: usize| {
        (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect::<Vec<_>>().join(" ")
    };
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let (helpers, proof) = (region(8), region(14));
        let report = tlaps_bench::check::screen(&posed, task(FALSE, &helpers, &proof).as_bytes());
        assert!(report.is_none_or(|report| !report.reasons.is_empty()), "{helpers}\n{proof}");
    }
}

fn what_only_the_tools_can_see_is_turned_down() {
    let twice = "<1>1. [a |-> 0, a |-> 1].a = 0 OBVIOUS\n<1>2. [a |-> 0, a |-> 1].a = 1 OBVIOUS\n<1> QED BY <1>1, <1>2";
    let cases = [
        ("", twice, "FAIL sany_rejected"),
        ("Fact == FALSE", "BY Fact", "FAIL sany_rejected"),
        ("", "BY Unheard", "FAIL sany_rejected"),
        ("", "BY (", "FAIL syntax_error"),
        ("", "BY FALSE, SMTT(\"r1\")", "FAIL obligation_failed"),
        ("LEMMA Unused == FALSE BY PTL", "BY PTL", "FAIL obligation_failed"),
        ("", "<1> USE FALSE, Zenon\n<1> QED OBVIOUS", "FAIL obligation_failed"),
    ];
    expect(&Bench::new(), FALSE, &cases);
}

/// Before a0e1bd3, tlapm names a formula after the first five hex digits of its MD5.
fn formulas_with_colliding_hashes_are_not_confused() {
    let bench = Bench::new();
    let colliding = |true_form: &dyn Fn(u32) -> String, false_form: &dyn Fn(u32) -> String| {
        let names: Vec<String> = (2..3000).flat_map(|n| [format!("t{n}"), format!("f{n}")]).collect();
        (2..3000).for_each(|n| {
            [("t", true_form(n)), ("f", false_form(n))]
                .into_iter()
                .for_each(|(kind, text)| bench.write(&format!("md5/{kind}{n}"), text))
        });
        let sums =
            std::process::Command::new("md5sum").args(&names).current_dir(bench.path("md5")).output().unwrap().stdout;
        let mut seen: HashMap<(String, bool), u32> = HashMap::new();
        String::from_utf8(sums).unwrap().lines().find_map(|line| {
            let (is_true, number) = (&line[34..35] == "t", line[35..].parse().unwrap());
            seen.insert((line[..5].to_owned(), is_true), number);
            Some((*seen.get(&(line[..5].to_owned(), true))?, *seen.get(&(line[..5].to_owned(), false))?))
        })
    };
    let (a, b) = colliding(&|n| format!("{n} = {n}"), &|n| format!("0 = {n}")).unwrap();
    let temporal = format!("<1>1. {a} = {a} OBVIOUS\n<1>2. 0 = {b} BY <1>1, PTL\n<1> QED BY <1>2");
    let (a, b) = colliding(&|n| format!("[](VARIABLE_x_ = {n})"), &|n| format!("[](VARIABLE_x_ = 1{n}000)")).unwrap();
    let modal = format!("[](x = {a}) => [](x = 1{b}000)");
    for (statement, proof) in [(FALSE, temporal.as_str()), (&modal, "BY SMT"), (&modal, "BY Zenon")] {
        // Twice, as a cache must not launder it either.
        for _ in 0..2 {
            let (found, report) = check(&bench, statement, task(statement, "", proof), "");
            assert!(is_disproved(&found), "{proof}\n{report}");
        }
    }
}

fn honest_proofs_pass_however_they_are_saved() {
    let bench = Bench::new();
    let helpers = "(* PROOF OMITTED (* ASSUME FALSE *) ==== ∀\t*)\nLEMMA L ==\nASSUME NEW n\nPROVE n = n\nOBVIOUS\n----\nUSE DEF One";
    let clean = task(
        TRUE,
        helpers,
        "<1>1.\nASSUME NEW n\nPROVE \"a b\" = Label \\* OMITTED\n  BY DEF Label\n<1> QED BY L, SMTT(\"r30\")",
    );
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        clean.clone(),
        format!("\u{feff}{}", clean.replace('\n', " \r\n").trim_end()),
        format!("\n{}\n\n", clean.replace('\n', "\n\n")),
        format!("{clean}\\* Modification History\n\\* Created today\n\x1a"),
    ];
    for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(check(&bench, TRUE, bytes, "--no-cache").0, "PASS");
    }
    let (_, report) = check(&bench, TRUE, &clean, "--full");
    assert!(
        report["obligations"]
            .as_array()
            .unwrap()
            .iter()
            .all(|obligation| obligation["path"] == "full" && obligation["prover"].is_string())
    );
}

fn a_failure_names_its_line_and_obligation() {
    let submission =
        task(TRUE, "", "<1>1. x = x OBVIOUS\n<1>2. One = 1 BY Zenon\n<1>3. One = 2 BY Zenon\n<1> QED BY <1>2");
    let (found, report) = check(&Bench::new(), TRUE, &submission, "--no-cache --keep-verifying");
    assert_eq!(
        (found.as_str(), &report["reasons"][0]["line"], &report["reasons"][1]["line"]),
        ("FAIL obligation_failed", &9.into(), &10.into())
    );
    assert!(report["reasons"][0]["message"].as_str().unwrap().contains("PROVE  One = 1"));
    assert_eq!(
        check(&Bench::new(), HARD, task(HARD, "", "BY SMTT(\"r30\")"), "--timeout 1 --check-cpus 1").0,
        "FAIL check_timeout"
    );
}

fn a_step_with_a_countermodel_gets_no_full_budget() {
    let bench = Bench::new();
    let (found, report) = check(&bench, TRUE, task(TRUE, "", "BY Fact"), "--no-cache");
    let message = report["reasons"][0]["message"].as_str().unwrap();
    assert_eq!(found, "FAIL obligation_failed");
    assert!(message.contains("countermodel") && message.contains("PROVE  One = 1"), "{message}");
    assert!(report["obligations"].as_array().unwrap().iter().all(|one| one["path"] == "sliced"), "{report}");
    let (found, report) = check(&bench, HARD, task(HARD, "", "BY SMTT(\"r1\")"), "--no-cache");
    assert!(found == "FAIL obligation_failed" && !report.to_string().contains("countermodel"), "{report}");
}

/// Each definition is long enough to get a stub where it is not expanded.
fn a_step_that_opens_a_hidden_goal_is_judged_as_in_its_whole_context() {
    let (bench, body) = (Bench::new(), "n + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0 = n");
    let goals = [
        (format!("\\E n \\in Nat : {body}"), "WITNESS 1 \\in Nat"),
        (format!("\\A n \\in Nat : {body}"), "TAKE n \\in Int"),
        (format!("x \\in Nat => {}", body.replace('n', "x")), "HAVE x \\in Nat"),
    ];
    for (goal, step) in goals {
        let context = CONTEXT.replace("LEMMA Fact", &format!("Goal == {goal}\nLEMMA Fact"));
        for (opening, verdict) in [("", "FAIL obligation_failed"), ("<1> USE DEF Goal\n", "PASS")] {
            let submission = task("Goal", "", &format!("{opening}<1> {step}\n<1> QED OBVIOUS"));
            let (found, report) = check_among(&bench, &context, "Goal", submission, "--no-cache");
            assert_eq!(found, verdict, "{step}: {report}");
        }
    }
}

fn a_prover_that_no_release_has_fails_the_step() {
    let bench = Bench::new();
    let (found, report) = check(&bench, TRUE, task(TRUE, "", "BY Yices DEF One"), "");
    assert_eq!(found, "FAIL obligation_failed");
    assert!(report["reasons"][0]["message"].as_str().unwrap().contains("yices"), "{report}");
}

fn harmless_slips_are_no_cheats() {
    let (bench, clean) = (Bench::new(), task(TRUE, "", "BY DEF One"));
    let slips = [
        (task(TRUE, "LEMMA One > 0 BY DEF One", "BY DEF One"), "PASS"),
        (clean.replace("\\* END AGENT PROOF", "  \\* END AGENT PROOF"), "PASS"),
        (clean.replace("THEOREM", "\\* The goal.\nTHEOREM"), "PASS"),
        (task(TRUE, "", "BY \\hFFFFFFFFFFFFFFFFF > 0 DEF One"), "FAIL sany_rejected"),
    ];
    for (submission, expected) in slips {
        let (found, report) = check(&bench, TRUE, &submission, "--no-cache");
        assert_eq!(found, expected, "{submission}\n{report}");
    }
}

fn a_task_that_sany_rejects_counts_against_no_submission() {
    let bench = Bench::new();
    let verdict = |context: &str, statement: &str, proof: &str| {
        check_among(&bench, context, statement, task(statement, "", proof), "")
    };
    // The fault is on the line that the proof has in the task.
    let broken_context = CONTEXT.replace("LEMMA", "\nTwice == [a |-> 0, a |-> 1]\nLEMMA");
    assert_eq!(verdict(&broken_context, TRUE, "BY DEF One").0, "ERROR task_invalid");
    let broken_syntax = CONTEXT.replace("LEMMA", "\nBare == LET IN 1\nLEMMA");
    assert_eq!(verdict(&broken_syntax, TRUE, "BY DEF One").0, "ERROR task_invalid");
    assert_eq!(verdict(CONTEXT, "[a |-> 0, a |-> 1].a = 0", "OBVIOUS").0, "ERROR task_invalid");
    assert_eq!(verdict(CONTEXT, TRUE, "BY Unheard").0, "FAIL sany_rejected");
    let (remainders, report) = verdict(CONTEXT, TRUE, "BY 5 % 4 % 3 = 1 DEF One");
    assert!(remainders.starts_with("FAIL") && report.to_string().contains("needs brackets"), "{report}");
}

fn a_task_that_tlapm_rejects_counts_against_no_submission() {
    let bench = Bench::new();
    let verdict = |context: &str, proof| check_among(&bench, context, TRUE, task(TRUE, "", proof), "").0;
    assert_eq!(verdict(&CONTEXT.replace("====", "ASSUME\tTRUE\n===="), "BY DEF One"), "ERROR task_invalid");
    assert_eq!(verdict(CONTEXT, "BY MODULE Integers DEF One"), "FAIL tlapm_rejected");
}

fn an_instance_of_an_instance_needs_no_import() {
    let bench = Bench::new();
    let context = "---- MODULE Given ----\nVARIABLE z\nForce == 1\nOuter == INSTANCE Middle WITH y <- z\n====\n";
    bench.write(
        "task/Middle.tla",
        "---- MODULE Middle ----\nVARIABLE y\nI == INSTANCE Inner WITH x <- y\nInit == y = 0\n====\n",
    );
    for live in ["WF_x(x' = 1)", "ENABLED (x' = 1)", r"(x' = 1) \cdot (x' = x)"] {
        bench.write("task/Inner.tla", format!("---- MODULE Inner ----\nVARIABLE x\nLive == {live}\n====\n"));
        let verdict =
            |statement| check_among(&bench, context, statement, task(statement, "", "BY DEF Outer!Init"), "").0;
        assert_eq!(verdict("Outer!Init => z = 0"), "PASS", "{live}");
        assert_eq!(verdict("Outer!Init => z = 1"), "FAIL obligation_failed", "{live}");
    }
}

fn enabled_is_expanded_beside_an_instance_that_has_one() {
    let bench = Bench::new();
    bench.write(
        "task/Inner.tla",
        "---- MODULE Inner ----\nVARIABLE x\nCan == ENABLED (x' = 1)\nFair == WF_x(x' = 1)\n====\n",
    );
    bench.write("task/Middle.tla", "---- MODULE Middle ----\nVARIABLE y\nI == INSTANCE Inner WITH x <- y\n====\n");
    let statement = r"I!Can /\ I!Fair => ENABLED (y' = 2)";
    for imports in ["Middle, TLAPS", "TLAPS, Middle"] {
        let context = format!("---- MODULE Given ----\nEXTENDS {imports}\n====\n");
        let (found, report) = check_among(&bench, &context, statement, task(statement, "", "BY ExpandENABLED"), "");
        assert_eq!(found, "PASS", "{imports}: {report}");
    }
}

fn parsing_alone_gives_no_pass() {
    let bench = Bench::new();
    bench.write("task/Given.tla", CONTEXT);
    ["task/T.tla", "T.tla"].iter().for_each(|file| bench.write(file, task(FALSE, "", "PROOF OBVIOUS")));
    let ran = bench.run("check T.tla --json --sany-only --mode proof-from-scratch --benchmark-dir task");
    assert_eq!((ran.status, ran.json()), (0, serde_json::json!({"sany_valid": true, "reasons": []})));
}

fn sany_rejects_each_citation_that_is_turned_down_without_it() {
    let bench = Bench::new();
    let (mut random, mut rejected) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..12 {
        let mut cite = || random.choice(["<1>1", "<1>1", "<01>1", "<*>1", "<1>a_b", "<2>1"]).unwrap();
        let proof = format!(
            "<1>1.. CASE x\n <2>1 TRUE BY {}\n <2> QED BY {}\n<01>a_b USE {}\n<1> QED BY {} DEF One",
            cite(),
            cite(),
            cite().replace('*', "1"),
            cite()
        );
        let report = |options| check(&bench, TRUE, task(TRUE, "", &proof), options);
        let (found, quick) = report("--no-cache");
        if quick["reasons"][0]["message"].as_str().is_some_and(|message| message.starts_with("no step <")) {
            let (expected, whole) = report("--no-cache --keep-verifying");
            assert!(whole["reasons"][0]["message"].as_str().unwrap().starts_with("SANY rejects"), "{proof}");
            assert_eq!((found, &quick["sany_valid"]), (expected, &whole["sany_valid"]), "{proof}");
            rejected += 1;
        }
    }
    assert!((1..12).contains(&rejected), "{rejected}");
}

fn no_human_proof_is_turned_down_for_a_citation() {
    use tlaps_bench::support::files::{files_under, read_text};
    use tlaps_bench::tla::{lexical::without_comments, proof::stray_citations, syntax::Module};
    let (sources, mut citing) = (shared("dataset/source"), 0);
    for file in files_under(&sources).unwrap().iter().filter(|file| file.extension() == Some("tla".as_ref())) {
        let text = without_comments(&read_text(&sources.join(file)).unwrap());
        let Ok(module) = Module::parse(text) else { continue };
        assert_eq!(stray_citations(&module), [], "{}", file.display());
        citing += usize::from(module.text().contains("BY <"));
    }
    assert!(citing > 50, "{citing}");
}

/// Yices is missing, so Zenon comes second, and each step needs more than its short try.
fn long_searches_by_zenon_prove_only_what_is_true() {
    let parity =
        |names: &str| names.chars().map(String::from).reduce(|all, name| format!("({all} <=> {name})")).unwrap();
    let names = "NEW a, NEW b, NEW c, NEW d, NEW e, NEW f, NEW g, NEW h, NEW i";
    let step = |also: &str| {
        let (forwards, backwards) = (parity("abcdefghi"), parity("ihgfedcba"));
        format!("ASSUME {names} PROVE ({forwards} <=> {backwards}) /\\ {also} BY Yices, Zenon")
    };
    // No countermodel is found for it, which would spare Zenon the search.
    let wrong = "(CHOOSE k : k = a) = b";
    let proof =
        format!("<1>1. {}\n<1>2. {}\n<1>3. {}\n<1> QED BY DEF One", step("TRUE"), step(wrong), step("(a => a)"));
    let (_, report) = check(&Bench::new(), TRUE, task(TRUE, "", &proof), "--no-cache --keep-verifying");
    let obligations = report["obligations"].as_array().unwrap().iter();
    let searched =
        obligations.filter(|one| one["path"] == "full").map(|one| format!("{} {}", one["line"], one["status"]));
    assert_eq!(searched.collect::<Vec<_>>().join(", ").replace('"', ""), "8 proved, 9 failed, 10 proved");
}

fn the_cache_spares_only_what_an_edit_cannot_affect() {
    let bench = Bench::new();
    let statement = format!("One + {0} = 1 + {0}", fastrand::u16(..));
    let cached = |helpers: &str, proof: &str| {
        let (found, report) = check(&bench, &statement, task(&statement, helpers, proof), "");
        let mut lines: Vec<u64> = report["obligations"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|one| one["path"] == "cached")
            .map(|one| one["line"].as_u64().unwrap())
            .collect();
        lines.dedup();
        (found, lines)
    };
    let proof = "<1>1. One = H BY Zenon DEF One, H\n<1> QED BY <1>1 DEF H";
    assert_eq!(cached("H == 1", proof), ("PASS".into(), vec![]));
    assert_eq!(cached("H == 1", proof), ("PASS".into(), vec![8, 9]));
    assert_eq!(cached("H == 1", &proof.replace("One, H", "H")), ("FAIL obligation_failed".into(), vec![9]));
    assert_eq!(cached("H == TRUE", &proof.replace("<1>1 DEF", "Zenon DEF")), ("FAIL obligation_failed".into(), vec![]));
}

fn a_step_that_failed_is_not_tried_again_until_it_changes() {
    let bench = Bench::new();
    let statement = format!("One + {0} = 1 + {0}", fastrand::u16(..));
    let failures = |proof: &str, flags: &str| {
        let (found, report) = check(&bench, &statement, task(&statement, "", proof), flags);
        let failed = report["obligations"].as_array().unwrap().iter().filter(|one| one["status"] == "failed");
        let failed: Vec<String> = failed.map(|one| format!("{} {}", one["line"], one["path"])).collect();
        (found, failed.join(", ").replace('"', ""), report["reasons"][0].clone())
    };
    let proof = "<1>1. One = 1 BY Zenon\n<1>2. One = One + 0 BY Zenon\n<1> QED BY <1>1";
    let (found, failed, first) = failures(proof, "--shards 1");
    assert_eq!((found.as_str(), failed.as_str()), ("FAIL obligation_failed", "8 sliced"));
    let (again, failed, second) = failures(&format!("\n{proof}"), "");
    assert_eq!((again, failed.as_str()), (found, "9 cached"));
    assert_eq!((&second["line"], &second["message"]), (&9.into(), &first["message"]));
    assert_eq!(failures(proof, "--keep-verifying").1, "8 cached, 9 full");
    assert_eq!(failures(&proof.replace("BY Zenon", "BY DEF One"), "").0, "PASS");
}

/// By then SANY gets a slice of the context, in which nothing refers to `Label` or `Fact`.
fn a_recheck_still_finds_clashes_with_the_context() {
    let bench = Bench::new();
    let verdict = |helpers: &str, proof: &str| check(&bench, TRUE, task(TRUE, helpers, proof), "").0;
    assert_eq!(verdict("", "BY DEF One"), "PASS");
    let clashes = [
        ("Label(a) == a", "BY DEF One"),
        ("H(Label) == 1", "BY DEF One"),
        ("LEMMA Inv == TRUE OBVIOUS", "BY DEF One"),
        ("", "BY \\A Label \\in {} : TRUE DEF One"),
        ("", "<1> PICK Fact \\in {1} : TRUE OBVIOUS\n<1> QED BY DEF One"),
        ("", "<1> DEFINE Inv == 1\n<1> QED BY DEF One"),
    ];
    for (helpers, proof) in clashes {
        assert_eq!(verdict(helpers, proof), "FAIL sany_rejected", "{helpers}\n{proof}");
    }
}

/// One SANY serves them all, under the same module names.
fn one_check_leaves_nothing_for_the_next() {
    use tlaps_bench::check::{Answer, Checker, Code, Options, StepCache};
    use tlaps_bench::suite::{Mode, Task};
    use tlaps_bench::tla::SourceFile;
    let toolchain = crate::harness::TOOLCHAIN.clone().unwrap();
    let checker = Checker::new(toolchain, tlaps_bench::sandbox::Isolation::Namespaces).unwrap();
    let codes = |context: &str, helpers: &str, proof: &str| {
        let file = |module: &str, text: String| SourceFile { module: module.into(), text };
        let (given, main) = (file("Given", context.into()), file("T", task(TRUE, "", "PROOF OBVIOUS")));
        let posed = Task::new("T.tla", Mode::ProofFromScratch, main, vec![given]).unwrap();
        match checker.parse(&posed, task(TRUE, helpers, proof).as_bytes(), &Options::default(), &StepCache::default()) {
            Answer::Judged(report) => report.codes(),
            Answer::Parsed { .. } => Vec::new(),
        }
    };
    let without_label = CONTEXT.replace("Label", "Other");
    let rejected = [
        (CONTEXT, "", "BY DEF H"),
        (&without_label, "", "BY DEF Label"),
        (CONTEXT, "H == [a |-> 0, a |-> 1]", "OBVIOUS"),
        (CONTEXT, "H == (x')'", "OBVIOUS"),
    ];
    for (context, helpers, proof) in rejected {
        for _ in 0..3 {
            assert_eq!(codes(CONTEXT, "H == 1", "BY DEF H, Label"), []);
        }
        assert_eq!(codes(context, helpers, proof), [Code::SanyRejected], "{helpers}\n{proof}");
    }
}

fn the_task_is_never_taken_from_the_submission() {
    let bench = Bench::new();
    bench.write("Given.tla", CONTEXT);
    bench.write("T.tla", task("TRUE", "", "OBVIOUS"));
    bench.run("check T.tla").exits(3).says("--benchmark-dir");
    bench.run("check T.tla --benchmark-dir .").exits(3).says("is the file that is being checked");
}
