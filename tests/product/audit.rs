//! The audit: false theorems that tlapm proves do not pass, and their honest neighbours do.

use crate::checker::{check_among, is_disproved, shared_cases_get_their_verdicts, task};
use crate::harness::{Bench, TOOLCHAIN};

#[path = "../../benches/bench/fuzz/mod.rs"]
mod fuzz;

crate::tests! {
    every_known_fault_of_tlapm_gets_its_verdict: Toolchain, Isabelle, Shared;
    what_holds_now_is_not_taken_to_hold_always: Toolchain;
    different_formulas_are_not_taken_for_one: Toolchain;
    honest_temporal_proofs_pass: Toolchain;
    fairness_keeps_its_meaning_in_an_instance: Toolchain;
    what_is_claimed_of_an_instances_fairness_is_read_as_written: Toolchain;
    an_instance_is_enabled_by_its_own_variables: Toolchain;
    fairness_of_an_instance_may_be_made_of_several_parts: Toolchain;
    an_operator_with_primes_is_ordinary_only_on_constants: Toolchain, Isabelle;
    a_librarys_theorem_says_only_what_was_proved: Toolchain;
    no_random_false_claim_is_confirmed: Toolchain;
}

const CONTEXT: &str = r"---- MODULE Given ----
EXTENDS Integers, TLAPS
VARIABLES x, y
Init == x = 0
Step == x' = x + 1
Inv == x \in Nat
Not(F) == ~F
Is(p) == \A c \in {0, 1} : c = p
Same == \A c \in {0, 1} : c = c
Resets(v) == v' = 0
Apply(G(_), p) == G(p)
====
";

/// Each theorem is checked twice, as the cache must not launder a step.
#[track_caller]
fn verdicts(theorems: &[(&str, &str)], is_right: impl Fn(&str) -> bool) -> Vec<String> {
    let (bench, mut verdicts) = (Bench::new(), Vec::new());
    for (statement, proof) in theorems {
        for options in ["", "--full"] {
            let (found, report) = check_among(&bench, CONTEXT, statement, task(statement, "", proof), options);
            assert!(is_right(&found), "{found}: {statement}\n{proof}\n{}", report["reasons"]);
            verdicts.push(found);
        }
    }
    verdicts
}

/// 4600b24 proves them all, and every release that we know proves at least one.
#[track_caller]
fn expect_false(theorems: &[(&str, &str)]) {
    assert!(verdicts(theorems, is_disproved).iter().any(|verdict| verdict == "FAIL unconfirmed"));
}

fn every_known_fault_of_tlapm_gets_its_verdict() {
    shared_cases_get_their_verdicts("tlapm-faults");
}

fn what_holds_now_is_not_taken_to_hold_always() {
    let theorems = [
        ("ASSUME Init PROVE []Init", "BY Init, PTL"),
        ("Init => Init'", "<1>1. CASE Init BY <1>1, PTL\n<1> QED BY <1>1"),
        ("Init => Init'", "<1> HAVE Init\n<1> QED BY PTL"),
        ("ASSUME NEW c \\in {x} PROVE (c = x)'", "<1>1. c = x OBVIOUS\n<1> QED BY <1>1, PTL"),
        ("ASSUME Not([]Init) PROVE []Not([]Init)", "BY PTL"),
    ];
    expect_false(&theorems);
}

fn different_formulas_are_not_taken_for_one() {
    let theorems = [
        (r"(\E c \in {0, 1} : [](x = c)) => (\A c \in {0, 1} : [](x = c))", "BY SMT"),
        (r"ASSUME NEW c PROVE Same => Is(c)", "BY PTL DEF Is, Same"),
        ("x = y => (Apply(Resets, x) => Apply(Resets, y))", "BY Zenon"),
        ("ASSUME NEW p, NEW q PROVE (CASE p -> 0 [] q -> 1) = (IF p THEN 0 ELSE 1) \\/ ~p", "BY SMT"),
    ];
    expect_false(&theorems);
}

fn honest_temporal_proofs_pass() {
    let invariance = "<1>1. Init => Inv BY DEF Init, Inv\n<1>2. Inv /\\ [Step]_x => Inv' BY DEF Inv, Step\n<1> QED BY <1>1, <1>2, PTL";
    let liveness = r"<1>1. Init /\ [Step]_x => Init' \/ (x = 1)' BY DEF Init, Step
<1>2. Init /\ <<Step>>_x => (x = 1)' BY DEF Init, Step
<1>3. Init => ENABLED <<Step>>_x BY ExpandENABLED DEF Init, Step
<1> QED BY <1>1, <1>2, <1>3, PTL";
    let own_parts =
        "<1>1. ASSUME Init, y = 1 PROVE x < y\n <2>1. <1>1!1 BY <1>1\n <2> QED BY <2>1, <1>1 DEF Init\n<1> QED BY <1>1";
    let theorems = [
        ("Init /\\ [][Step]_x => []Inv", invariance),
        ("[][Step]_x /\\ WF_x(Step) => (Init ~> x = 1)", liveness),
        ("ASSUME []Init PROVE Init'", "BY PTL"),
        (r"(\A c \in {0, 1} : [](x # c)) => (\E c \in {0, 1} : [](x # c))", "OBVIOUS"),
        ("x = 0 => (CASE x = 0 -> 1 [] x # 0 -> 2) = 1", "OBVIOUS"),
        ("Init /\\ y = 1 => x < y", own_parts),
    ];
    verdicts(&theorems, |verdict| verdict == "PASS");
}

/// `Twin` has one variable for both, so its step is never enabled outside and always is inside.
fn fairness_keeps_its_meaning_in_an_instance() {
    let bench = Bench::new();
    bench.write(
        "task/Pair.tla",
        "---- MODULE Pair ----\nVARIABLES a, b\nv == <<a, b>>\nPart == a' # b'\nFair == WF_v(Part)\n====\n",
    );
    let context = CONTEXT.replace("====", "Twin == INSTANCE Pair WITH a <- x, b <- x\n====");
    let verdict = |statement, proof| check_among(&bench, &context, statement, task(statement, "", proof), "").0;
    let never = "<1>1. ~ENABLED <<Twin!Part>>_(Twin!v) BY ExpandENABLED DEF Twin!Part, Twin!v\n<1> QED BY <1>1, PTL DEF Twin!Fair";
    assert!(is_disproved(&verdict("Twin!Fair", never)));
    assert!(is_disproved(&verdict("WF_(Twin!v)(Twin!Part) => Twin!Fair", "BY PTL DEF Twin!Fair")));
    let taken = "<1>1. []<><<Twin!Part>>_(Twin!v) => WF_(Twin!v)(Twin!Part) BY PTL\n<1> QED BY <1>1, PTL DEF Twin!Fair";
    assert_eq!(verdict("[]<><<Twin!Part>>_(Twin!v) => Twin!Fair", taken), "PASS");
}

fn what_is_claimed_of_an_instances_fairness_is_read_as_written() {
    let bench = Bench::new();
    let pair = "---- MODULE Pair ----\nVARIABLES a, b\nv == <<a, b>>\nPart == a' # b'\nFair == SF_v(Part)\n====\n";
    let context = CONTEXT.replace("====", "Twin == INSTANCE Pair WITH a <- x, b <- x\n====");
    bench.write("Pair.tla", pair);
    bench.write("Given.tla", context);
    for units in [
        "THEOREM SF_(Twin!v)(Twin!Part) => Twin!Fair BY DEF Twin!Fair",
        "Own == SF_(Twin!v)(Twin!Part)\nTHEOREM Own => Twin!Fair\n<1> QED BY PTL DEF Own, Twin!Fair",
    ] {
        bench.write("Own.tla", format!("---- MODULE Own ----\nEXTENDS Given\n{units}\n====\n"));
        let report = bench.run("check Own.tla --json").exits(1).json();
        assert!(is_disproved(&format!("FAIL {}", report["reasons"][0]["code"].as_str().unwrap())), "{report}");
    }
}

fn an_instance_is_enabled_by_its_own_variables() {
    let bench = Bench::new();
    let pair = "EXTENDS Integers\nVARIABLES a, b\nCan == ENABLED <<a' = a + 1 /\\ b' = b - 1>>_<<a, b>>";
    bench.write("task/Pair.tla", format!("---- MODULE Pair ----\n{pair}\n====\n"));
    let context = CONTEXT.replace("====", "Twin == INSTANCE Pair WITH a <- x, b <- x\n====");
    let submitted = |statement| task(statement, "", "BY ExpandENABLED DEF Twin!Can, Inv");
    let verdict = |statement| check_among(&bench, &context, statement, submitted(statement), "").0;
    assert_eq!(verdict("Inv => Twin!Can"), "PASS");
}

fn fairness_of_an_instance_may_be_made_of_several_parts() {
    let bench = Bench::new();
    let pair = r"VARIABLES a, b, ready
v == <<a, b>>
Part(k) == a' # b' /\ k = 0
Fair == WF_v(ready = 1 /\ \E k \in {0} : Part(k))";
    bench.write("task/Pair.tla", format!("---- MODULE Pair ----\n{pair}\n====\n"));
    let context = CONTEXT.replace("====", "Twin == INSTANCE Pair WITH a <- x, b <- x, ready <- y\n====");
    let verdict = |statement, steps: &str| {
        let proof = format!("<1> DEFINE A == y = 1 /\\ \\E k \\in {{0}} : Twin!Part(k)\n{steps}");
        check_among(&bench, &context, statement, task(statement, "", &proof), "").0
    };
    let disabled = |condition: &str| {
        format!(
            "<1>1. {condition} => ~ENABLED <<A>>_(Twin!v) BY ExpandENABLED DEF Twin!Part, Twin!v\n\
             <1>2. []({condition}) => WF_(Twin!v)(A) BY <1>1, PTL\n<1> QED BY <1>2, PTL DEF Twin!Fair"
        )
    };
    let honest = verdict("[](y = 0) => Twin!Fair", &disabled("y = 0"));
    let wrong = verdict("[](y = 1) => Twin!Fair", &disabled("y = 1"));
    // Since 4744c0f, tlapm itself takes neither.
    let by_release = [["PASS", "FAIL unconfirmed"], ["FAIL obligation_failed"; 2]];
    assert!(by_release.contains(&[&honest, &wrong]), "{honest}, and {wrong}");
}

fn an_operator_with_primes_is_ordinary_only_on_constants() {
    let bench = Bench::new();
    let definitions = r"Joins(e) == (e \in y)'
Some(S, G(_)) == \E e \in S : G(e)
Via(S, G(_)) == Some(S, G)
Onto(S, G(_)) == Apply(G, S)
LEMMA Hit == ASSUME NEW S, NEW G(_), NEW e \in S, G(e) PROVE Via(S, G)
====";
    let context = CONTEXT.replace("====", definitions);
    let verdict = |statement, proof| check_among(&bench, &context, statement, task(statement, "", proof), "").0;
    assert_eq!(verdict(r"ASSUME NEW c \in x, Joins(c) PROVE Via(x, Joins)", "BY Hit, Isa"), "PASS");
    assert_eq!(verdict("x = y => (Onto(x, Resets) => Onto(y, Resets))", "BY Zenon"), "FAIL unconfirmed");
}

/// The task's own `FiniteSets` stands for any library with a theorem that SANY and tlapm read differently.
fn a_librarys_theorem_says_only_what_was_proved() {
    let bench = Bench::new();
    let theorem = r"THEOREM Lacks == \A S \in SUBSET BOOLEAN \ {TRUE} : TRUE \notin S";
    bench.write("FiniteSets.tla", format!("---- MODULE FiniteSets ----\n{theorem}\n===="));
    let brackets = [(r"SUBSET (BOOLEAN \ {TRUE})", 0), (r"(SUBSET BOOLEAN) \ {TRUE}", 1)];
    for (sets, status) in brackets {
        let claim = format!(r"THEOREM \A S \in {sets} : TRUE \notin S BY Lacks, Zenon");
        bench.write("M.tla", format!("---- MODULE M ----\nEXTENDS FiniteSets, TLAPS\n{claim}\n===="));
        bench.run("check M.tla --no-task").exits(status);
    }
}

fn no_random_false_claim_is_confirmed() {
    let isolation = tlaps_bench::sandbox::Isolation::Namespaces;
    let checker = tlaps_bench::check::Checker::new(TOOLCHAIN.clone().unwrap(), isolation).unwrap();
    let findings = fuzz::fuzz(&checker, 1, 400, tlaps_bench::audit::Effort::Short).unwrap();
    assert_eq!(findings.tried.values().sum::<usize>(), 400);
    assert!(!findings.proved.is_empty(), "the audit was not put to the test");
    for finding in findings.proved {
        assert!(finding.is_caught, "{}:\n{}", finding.fallacy, finding.text);
    }
}
