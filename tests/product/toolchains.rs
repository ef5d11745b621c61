//! A toolchain that is whole works, Isabelle included, and any other is refused for its true cause.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::checker::{FALSE, TRUE, check, task};
use crate::harness::{BOTCH, Bench, TOOLCHAIN};

crate::tests! {
    isabelle_proves_what_is_true: Isabelle;
    a_looping_tactic_fails_its_step_alike_under_load: Isabelle;
    no_human_proof_of_a_release_is_in_sight: HostToolchain;
    zenon_collects_garbage_as_it_does_by_default: HostToolchain;
    a_toolchain_that_proves_a_canary_is_refused: HostToolchain;
    an_unusable_prover_is_never_merely_missing: HostToolchain;
    a_step_that_names_a_missing_isabelle_is_an_error: HostToolchain;
    a_missing_isabelle_is_blamed_only_where_it_would_have_been_tried: HostToolchain;
    a_layer_is_built_only_for_the_backend_that_needs_it;
}

fn isabelle_proves_what_is_true() {
    let bench = Bench::new();
    let (found, report) = check(&bench, TRUE, task(TRUE, "", "BY Isa DEF One"), "--no-cache");
    assert!(found == "PASS" && report["obligations"].to_string().contains("\"isabelle\""), "{report}");
    assert_eq!(check(&bench, FALSE, task(FALSE, "", "BY Isa"), "--no-cache").0, "FAIL obligation_failed");
}

fn a_looping_tactic_fails_its_step_alike_under_load() {
    let looping = "<1>1. ASSUME NEW P(_), NEW f(_), NEW g(_), \\A a : f(a) = g(f(g(a))) PROVE f(1) = CHOOSE k : P(k) BY IsaT(1), <1>1";
    let proof = task(TRUE, "", &format!("{looping}\n<1>2. One = 1 BY Isa DEF One\n<1> QED BY <1>2"));
    let findings = || {
        let (found, report) = check(&Bench::new(), TRUE, &proof, "--no-cache --keep-verifying");
        let obligations = report["obligations"].as_array().unwrap();
        let failed: Vec<_> = obligations.iter().filter(|one| one["status"] != "proved").collect();
        assert!(failed.len() == 1 && failed[0]["cpu_limited"] == true, "{report}");
        (found, report["reasons"].clone())
    };
    let idle = findings();
    assert_eq!((idle.0.as_str(), &idle.1[0]["line"]), ("FAIL obligation_failed", &8.into()));
    let loaded = tlaps_bench::support::parallel::map(&[(); 4], 4, |()| findings());
    assert!(loaded.iter().all(|found| *found == idle));
}

const PROGRAMS: &str = "altered/lib/tlapm/backends/bin";

/// Makes the toolchain `altered`, with only Z3 and Zenon.
fn with_two_provers() -> Bench {
    let mut bench = Bench::new();
    let real = TOOLCHAIN.as_ref().unwrap().parts().unwrap();
    fs::create_dir_all(bench.path(PROGRAMS)).unwrap();
    for name in ["z3", "zenon"] {
        fs::copy(real.backends().join("bin").join(name), bench.path(PROGRAMS).join(name)).unwrap();
    }
    fs::create_dir(bench.path("altered/lib/tlapm/stdlib")).unwrap();
    for module in fs::read_dir(&real.stdlib).unwrap().flatten().filter(|entry| entry.path().is_file()) {
        fs::copy(module.path(), bench.path("altered/lib/tlapm/stdlib").join(module.file_name())).unwrap();
    }
    symlink(real.tlapm.join("bin"), bench.path("altered/bin")).unwrap();
    symlink(real.sany.ancestors().nth(2).unwrap(), bench.path("sany")).unwrap();
    symlink(&real.community, bench.path("community")).unwrap();
    bench.with_own_cache().set("TLAPS_BENCH_TOOLCHAIN", "altered");
    bench
}

fn put_script(bench: &Bench, path: &str, script: &str) {
    bench.write(path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(bench.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

/// `script` stands for `prover`, and finds the real one in `$real`.
fn with_altered_prover(prover: &str, script: &str) -> Bench {
    let (bench, path) = (with_two_provers(), format!("{PROGRAMS}/{prover}"));
    fs::rename(bench.path(&path), bench.path(&format!("{path}.real"))).unwrap();
    put_script(&bench, &path, &format!("real=$0.real\n{script}"));
    bench
}

fn no_human_proof_of_a_release_is_in_sight() {
    let bench = with_two_provers();
    let places = [
        "examples/A.tla",
        "lib/tlapm/examples/A.tla",
        "lib/tlapm/stdlib/examples/A.tla",
        "lib/tlapm/stdlib/A_proofs.tla",
    ];
    places.iter().for_each(|place| bench.write(&format!("altered/{place}"), "BY HumanProof\n"));
    bench.write("altered/lib/tlapm/stdlib/Shown.tla", "BY HumanProof\n");
    let seen = bench.run("shell EvenPlusOne -- grep -rlI HumanProof /opt/tlapm").exits(0).text;
    assert_eq!(
        seen.lines().filter(|line| line.starts_with('/')).collect::<Vec<_>>(),
        ["/opt/tlapm/lib/tlapm/stdlib/Shown.tla"]
    );
}

/// With another setting it meets its memory limit sooner than under tlapm alone, but only after half a minute.
fn zenon_collects_garbage_as_it_does_by_default() {
    let bench = with_altered_prover("zenon", "[ $1 = -v -o -z \"$OCAMLRUNPARAM\" ] && exec $real \"$@\"");
    assert_eq!(check(&bench, TRUE, task(TRUE, "", "BY Zenon DEF One, Inv"), "").0, "PASS");
}

const RUN: &str = "run --backend reference";

fn a_toolchain_that_proves_a_canary_is_refused() {
    with_altered_prover("z3", "echo unsat").run(RUN).exits(1).says("does not reject the false theorem 0 = 1");
}

fn an_unusable_prover_is_never_merely_missing() {
    let too_new = "echo \"$0: /lib/libc.so.6: version \\`GLIBC_2.99' not found (required by $0)\" >&2; exit 1";
    with_altered_prover("z3", too_new)
        .run(RUN)
        .exits(1)
        .says("z3 does not start: it needs GLIBC_2.99")
        .says("toolchain import");
    with_altered_prover("z3", "echo unknown").run(RUN).exits(1).says("tlapm and z3 do not prove");

    let bench = with_two_provers();
    bench.write(&format!("{PROGRAMS}/ls4"), "");
    bench.run(RUN).exits(1).says("ls4 is not an executable file");
    fs::remove_file(bench.path(PROGRAMS).join("ls4")).unwrap();
    let isabelle = "altered/lib/tlapm/backends/Isabelle-install";
    put_script(&bench, &format!("{isabelle}/poly/poly"), "echo 'File is not a saved state'; exit 1");
    bench.run(RUN).exits(1).says("heaps/Pure is missing");
    ["Pure", "TLA+", "Options"].iter().for_each(|heap| bench.write(&format!("{isabelle}/heaps/{heap}"), ""));
    bench.run(RUN).exits(1).says("isabelle: cannot load its heaps: File is not a saved state");
}

/// It has no proof, and no countermodel is found for it.
const UNSETTLED: &str = "(CHOOSE k : TRUE) = 1";

fn a_step_that_names_a_missing_isabelle_is_an_error() {
    let bench = with_two_provers();
    assert_eq!(check(&bench, TRUE, task(TRUE, "", "BY Isa DEF One"), "").0, "ERROR prover_missing");
    let (found, report) =
        check(&bench, TRUE, task(TRUE, "", &format!("<1>1. {UNSETTLED} OBVIOUS\n<1> QED BY DEF One")), "");
    assert!(found == "FAIL obligation_failed" && report.to_string().contains("isabelle is not installed"), "{report}");
}

fn a_missing_isabelle_is_blamed_only_where_it_would_have_been_tried() {
    let script = format!(
        "case $TLAPS_TASK in T0*) proof=OBVIOUS;; T1*) proof='BY 1 = 2, Zenon';; T2*) proof='BY {UNSETTLED} DEF Value';; *) exit;; esac; \
         sed -i \"s/^PROOF OBVIOUS/$proof/\" $TLAPS_TASK"
    );
    let mut bench = with_two_provers();
    bench.numbered_suite(4).write(
        "suite/proof-completion/S/Given.tla",
        "---- MODULE Given ----\nEXTENDS Integers, TLAPS\nValue == 1\n====\n",
    );
    bench.agent("--jobs 4", &script).exits(0).says("4 FAIL").says("1 not proved by a toolchain that lacks Isabelle");
}

/// A script takes the place of Nix, as only what it is asked for is under test.
fn a_layer_is_built_only_for_the_backend_that_needs_it() {
    let mut bench = Bench::without_provers();
    let (asked, layer) = (bench.path("asked").display().to_string(), bench.path("layer").display().to_string());
    put_script(&bench, "bin/nix", &format!("echo \"$*\" >>{asked}; echo {layer}"));
    put_script(&bench, "layer/bin/cursor-agent", &format!("[ $1 = --version ] && exec echo 1.0\n{BOTCH}"));
    let path = format!("{}:{}", bench.path("bin").display(), std::env::var("PATH").unwrap());
    bench.set("PATH", path).set("CURSOR_API_KEY", "made-up");
    bench.set("TLAPS_BENCH_LAYERS", "path:/flake#agent-codex path:/flake#agent-cursor-agent");
    bench.agent("--filter EvenPlusOne", BOTCH).exits(0);
    bench.run("run --backend cursor --dry-run").exits(0);
    assert!(!bench.path("asked").exists());
    bench.run("run --backend cursor --filter EvenPlusOne").exits(0).says("1 FAIL");
    assert!(
        bench.read("asked").ends_with(" path:/flake#agent-cursor-agent\n") && bench.read("asked").lines().count() == 1
    );
}
