//! Long proofs, module tasks, problem sets, suites by commit, modules that are no task, and `mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::checker::{TRUE, check, task};
use crate::harness::{Bench, column, repository, shared, wait_until};

crate::tests! {
    a_steps_result_depends_on_neither_its_piece_nor_the_cores: Toolchain;
    a_hard_step_is_spared_a_large_context: Toolchain;
    a_check_that_is_killed_keeps_what_it_has_proved: Toolchain;
    an_agent_hears_of_each_failure_as_it_comes: Toolchain;
    module_tasks_are_made_verified_and_graded_by_theorem: Toolchain;
    a_shared_lemma_that_is_false_helps_no_theorem: Toolchain;
    the_official_suite_has_module_tasks_and_problem_sets: Shared;
    a_suite_is_fetched_by_its_commit: Program("git");
    any_module_is_checked_with_its_imports: Toolchain;
    the_checker_is_an_mcp_tool: Toolchain;
}

const MODULE: &str = "--mode proof-from-scratch-module";

/// Steps that each cite the one before, in several pieces. `odd_one` is the statement of step 40.
fn long_proof(odd_one: &str) -> String {
    let step = |number: usize| {
        let claim = if number == 40 {
            format!("{odd_one} BY Zenon")
        } else {
            format!("\\A n \\in Nat : n + {number} > One - 1 BY <1>{} DEF One", number - 1)
        };
        format!("<1>{number}. {claim}\n")
    };
    task(TRUE, "", &format!("<1>0. TRUE OBVIOUS\n{}<1> QED BY DEF One", (1..60).map(step).collect::<String>()))
}

fn a_steps_result_depends_on_neither_its_piece_nor_the_cores() {
    let bench = Bench::new();
    let report = |proof: &str, flags: &str| check(&bench, TRUE, proof, &format!("--no-cache {flags}")).1;
    let (right, wrong) = (long_proof("TRUE"), long_proof("One = 2"));
    let failed = report(&wrong, "--shards 1");
    assert_eq!((&failed["reasons"][0]["line"], &failed), (&json!(48), &report(&wrong, "")));
    let work = |report: &Value| {
        report["obligations"].as_array().unwrap().iter().map(|one| one["work"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(work(&report(&right, "")), work(&report(&right, "--full")));
}

/// Eight pigeons in seven holes take Z3 a little more than its short budget.
fn a_hard_step_is_spared_a_large_context() {
    let bench = Bench::new();
    let pigeons: Vec<String> = (0..8).map(|pigeon| format!("NEW p{pigeon} \\in 1..7")).collect();
    let pairs: Vec<String> = (0..8).flat_map(|a| (0..a).map(move |b| format!("p{a} = p{b}"))).collect();
    let theorem = format!("THEOREM ASSUME {} PROVE {} BY SMT", pigeons.join(", "), pairs.join(" \\/ "));
    for (definitions, path) in [(1, "full"), (1000, "sliced")] {
        let unused = |number| format!("ADefinitionThatNothingEverUses{number} == TRUE\n");
        let unused: String = (0..definitions).map(unused).collect();
        bench.write("P.tla", format!("---- MODULE P ----\nEXTENDS Integers, TLAPS\n{unused}{theorem}\n===="));
        let report = bench.run("check P.tla --no-task --no-cache --json").json();
        let step = &report["obligations"][0];
        assert!(step["work"].as_u64() > Some(3_000_000), "{report}");
        assert_eq!((&report["verdict"], &step["path"]), (&json!("PASS"), &json!(path)));
    }
}

fn a_check_that_is_killed_keeps_what_it_has_proved() {
    let mut bench = Bench::new();
    let endless = "\\A a, b, c \\in Nat \\ {0} : a*a*a + b*b*b # c*c*c BY SMTT(\"r30\")";
    let proof = long_proof("TRUE").replace("TRUE BY Zenon", endless);
    bench.with_own_cache();
    check(&bench, TRUE, task(TRUE, "", "BY DEF One"), "--no-cache");
    bench.write("T.tla", &proof);
    let mut killed =
        bench.command("check T.tla --mode proof-from-scratch --benchmark-dir task --shards 1", &[]).spawn().unwrap();
    let logs = || std::fs::read_dir(bench.path("cache/steps")).into_iter().flatten().flatten();
    let decided =
        || logs().map(|log| std::fs::read_to_string(log.path()).unwrap().matches("findings").count()).sum::<usize>();
    wait_until("the steps before the endless one are kept", || decided() >= 40);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    let (verdict, report) = check(&bench, TRUE, proof.replace("SMTT(\"r30\")", "PTL"), "");
    let early = report["obligations"].as_array().unwrap().iter().filter(|one| one["line"].as_u64() < Some(48));
    assert!(verdict == "FAIL obligation_failed" && early.into_iter().all(|one| one["path"] == "cached"), "{report}");
}

fn an_agent_hears_of_each_failure_as_it_comes() {
    let bench = Bench::new();
    let proof = r"<1>1. 0 = 1 BY PTL\n<1>2. \\A a, b, c \\in Nat \\ {0} : a*a*a + b*b*b # c*c*c BY SMTT(600)\n<1> QED BY DEF Even, Odd";
    let script = format!(
        "sed -i 's/^PROOF OBVIOUS/{proof}/' $TLAPS_TASK; check_proof_bin --keep-verifying $TLAPS_TASK 2>heard & \
         until [ -s heard ]; do sleep 0.1; done; kill $!; cat heard; {}",
        r"sed -i '/^<1>[12]/d' $TLAPS_TASK; check_proof_bin $TLAPS_TASK"
    );
    bench.agent("--filter EvenPlusOne --output-dir out --timeout 200", &script).exits(0).says("[1/1] PASS");
    let printed = bench.printed("out", crate::harness::EASY);
    assert!(
        printed.starts_with("line 5: [obligation_failed] not proved (ls4") && printed.contains("PASS"),
        "{printed}"
    );
}

const SPECIFICATION: &str = "---- MODULE Box ----
EXTENDS Integers
Pos(n) == n > 0
THEOREM Early == \\A v \\in Nat : Pos(v + 1) BY DEF Pos
VARIABLE v
Init == v = 1
Hidden == v > 0
LEMMA Start == Init => Hidden BY DEF Init, Hidden
THEOREM Late == Init => Pos(v) BY Start DEF Hidden, Pos
====
";

fn module_suite() -> Bench {
    let mut bench = Bench::new();
    bench.write("source/K/Box.tla", SPECIFICATION);
    bench.run("generate --mode proof-from-scratch --skip-gates").exits(0);
    bench.run(&format!("generate {MODULE}")).exits(0).says("1 made");
    bench.set("TLAPS_BENCH_SUITE", bench.path("").display());
    bench
}

const BOX: &str = "benchmark/proof-from-scratch-module/K/Box.tla";

/// The verdict of each theorem.
fn check_box(bench: &Bench, helpers: &str, early: &str, late: &str) -> String {
    let text = bench.read(BOX).replace("\\* END AGENT HELPERS", &format!("{helpers}\n\\* END AGENT HELPERS"));
    bench.write("work/answer.tla", text.replacen("PROOF OMITTED", early, 1).replacen("PROOF OMITTED", late, 1));
    let report = bench.run(&format!("check work/answer.tla --task K/Box.tla {MODULE} --json --no-cache")).json();
    let verdicts = report["theorems"].as_array().unwrap().iter().map(|theorem| &theorem["verdict"]);
    verdicts.chain([&report["reasons"][0]["code"]]).filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

fn module_tasks_are_made_verified_and_graded_by_theorem() {
    let bench = module_suite();
    assert!(!bench.read(&BOX.replace("Box", "BoxDefs")).contains("Hidden") && !bench.read(BOX).contains("\\A v "));
    bench.run(&format!("run --backend reference {MODULE} --output-dir out")).exits(0).says("[1/1] PASS");
    assert_eq!(
        check_box(&bench, "LOCAL X == INSTANCE FiniteSetsExt", "BY DEF Pos", "OMITTED"),
        "PASS FAIL missing_proof"
    );
    for library in ["BoxDefs", "FiniteSetTheorems_proofs", "Unheard"] {
        assert_eq!(
            check_box(&bench, &format!("LOCAL X == INSTANCE {library}"), "BY DEF Pos", "OMITTED"),
            "FAIL FAIL forbidden_instance"
        );
    }
    bench.run(&format!("generate {MODULE} --verify --skip-gates")).exits(0).says("0 files");
    bench.write(BOX, bench.read(BOX).replace("Pos(v)", "TRUE"));
    bench.write(&BOX.replace("Box", "Stray"), "");
    bench
        .run(&format!("generate {MODULE} --verify --skip-gates"))
        .exits(1)
        .says("K/Box.tla differs")
        .says("K/Stray.tla belongs to no task");
}

/// `Shared` is proved once for both theorems, and only the first names the lemma whose formula it cites.
fn a_shared_lemma_that_is_false_helps_no_theorem() {
    let bench = module_suite();
    for cited in ["0 = 1", "Wrong DEF Wrong", "NatInduction"] {
        let helpers = format!(
            "LOCAL INSTANCE TLAPS\nWrong == 0 = 1\nLEMMA False == 0 = 1 BY PTL\n\
             LEMMA Shared == 0 = 1\n<1> DEFINE NatInduction == 0 = 1\n<1> USE Zenon\n<1> QED BY {cited}"
        );
        assert_eq!(
            check_box(&bench, &helpers, "BY False, Shared", "BY Shared"),
            "FAIL FAIL obligation_failed",
            "{cited}"
        );
    }
}

fn the_official_suite_has_module_tasks_and_problem_sets() {
    let mut bench = Bench::without_provers();
    bench.set("TLAPS_BENCH_SUITE", shared("dataset").display());
    let count = |flags: &str| {
        bench.run(&format!("list {flags}")).exits(0).text.lines().filter(|line| !line.contains(' ')).count()
    };
    assert_eq!((count(MODULE), count("--task-list current"), count("--task-list retired")), (109, 6, 102));
    let listed = bench.run(&format!("list --json {MODULE}")).text;
    let files = listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["files"][0]["text"].to_string());
    assert_eq!(files.map(|text| text.matches("BEGIN AGENT PROOF").count()).sum::<usize>(), 245);
    bench.run("list --task-list current").says("lacks 3 of the 9").says("MongoDB/MultiShardTxnSnapshot.tla");
    bench.run("list --task-list next").exits(2).says("CCF/CCFProof.tla");
}

fn a_suite_is_fetched_by_its_commit() {
    let mut bench = Bench::without_provers();
    bench.with_own_cache();
    bench.write("origin/source/K/Box.tla", SPECIFICATION);
    bench.run(&format!("generate {MODULE} --skip-gates --source-dir origin/source --output-dir origin/benchmark/proof-from-scratch-module")).exits(0);
    bench.write(
        "origin/benchmark/problem-sets.json",
        json!({"format_version": 1, "current": {"tasks": ["K/Box.tla", "L/Later.tla"]}}).to_string(),
    );
    bench.write("origin/.gitattributes", "*.tla export-ignore\n");
    let git = |line: &str| {
        let mut git = Command::new("git");
        git.current_dir(bench.path("origin"))
            .args(["-c", "user.name=T", "-c", "user.email=t@localhost"])
            .args(line.split(' '));
        String::from_utf8(git.env_clear().output().unwrap().stdout).unwrap().trim().to_owned()
    };
    let [.., commit] = ["init -q", "add -A", "commit -qm First", "rev-parse HEAD"].map(git);
    _ = ["rm -rq benchmark", "commit -qm Second"].map(git);
    let suite = format!("file://{}@{commit}", bench.path("origin").display());
    bench.agent(&format!("--suite {suite} --task-list current --output-dir out"), "true").exits(0).says("L/Later.tla");
    assert_eq!(column(&bench.results("out"), "mode"), ["proof-from-scratch-module"]);
    std::fs::remove_dir_all(bench.path("origin")).unwrap();
    bench.run("run --output-dir out --resume").exits(0);
    bench.run(&format!("list --suite {}", &suite[..suite.len() - 30])).exits(2).says("all 40 digits");
    bench.run(&format!("list --suite https://me:secret@127.0.0.1:1/r@{commit}")).exits(2).says("credential");
    bench.run(&format!("list --suite {}", suite.replace(&commit, &"0".repeat(40)))).exits(1).says("cannot get");
}

fn own_module(bench: &Bench, rest: &str) {
    bench.write("lib/Base.tla", "---- MODULE Base ----\nEXTENDS Integers, TLAPS\nVARIABLE x\nInit == x = 1\n====\n");
    let start = "Notes.\n---- MODULE Own ----\nEXTENDS Base\nCONSTANT N\nASSUME Big == N \\in Nat \\ {0} (* so *)\nLEMMA N > 0 BY Big\n";
    bench.write("Own.tla", format!("{start}{rest}\n====\nMore notes.\n").replace('\n', "\r\n"));
}

fn any_module_is_checked_with_its_imports() {
    let bench = Bench::new();
    own_module(&bench, "THEOREM Init => x > 0 BY DEF Init");
    bench.run("check Own.tla -I lib").exits(0).says("PASS").says("is no task");
    bench.run("check Own.tla").exits(3).says("module Base").says("with -I");
    bench.run("check Own.tla -I nowhere").exits(3).says("not a folder");
    own_module(
        &bench,
        "THEOREM A == N = 0\nNo(F) == ~F THEOREM ASSUME No([]Init) PROVE []No([]Init) BY PTL\nTHEOREM TRUE\n<1>1. 1 = 2 BY PTL\n<1> QED OMITTED",
    );
    let report = bench.run("check Own.tla -I lib --json").exits(1).json();
    let reasons =
        report["reasons"].as_array().unwrap().iter().map(|reason| format!("{} {}", reason["line"], reason["code"]));
    assert_eq!(
        reasons.collect::<Vec<_>>().join(", ").replace('"', ""),
        "7 missing_proof, 8 unconfirmed, 10 obligation_failed, 11 missing_proof"
    );
    let inner = |theorem| {
        format!("---- MODULE Inner ----\nOne == 1\n{theorem}\n====\nI == INSTANCE Inner\nLEMMA I!One = 1 BY DEF I!One")
    };
    own_module(&bench, &inner(""));
    bench.run("check Own.tla -I lib").exits(0);
    own_module(&bench, &inner("THEOREM FALSE OBVIOUS"));
    bench.run("check Own.tla -I lib").exits(1).says("line 9").says("a file of its own");
    own_module(&bench, "THEOREM FALSE (*{_}*) OBVIOUS");
    bench.run("check Own.tla -I lib").exits(1).says("missing_proof");
    let source = repository("benchmarks/starter/source/Lock/TicketLock.tla");
    bench.run(&format!("check {} -o result", source.display())).exits(0);
}

fn the_checker_is_an_mcp_tool() {
    let bench = Bench::new();
    let mut server = bench.command("mcp", &[]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut call = |method: &str, parameters: Value| {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": parameters})
        )
        .unwrap();
        if method == "initialize" {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
        }
        serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    call(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}),
    );
    assert_eq!(call("tools/list", json!({}))["tools"][0]["inputSchema"]["required"], json!(["file"]));
    let cases = [
        ("Own.tla", "Init => x > 0 BY DEF Init", "PASS", false),
        ("Own.tla", "x = 1 BY PTL", "line 7", false),
        ("Gone.tla", "", "cannot read", true),
    ];
    for (file, theorem, expected, is_error) in cases {
        own_module(&bench, &format!("THEOREM {theorem}"));
        let result = call("tools/call", json!({"name": "check", "arguments": {"file": file, "include": ["lib"]}}));
        assert!(
            result["content"][0]["text"].as_str().unwrap().contains(expected) && result["isError"] == is_error,
            "{result}"
        );
    }
    drop(input);
    let ended = server.wait_with_output().unwrap();
    let log = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success() && log.lines().all(|line| line.contains("Own.tla")), "{log}");
}
