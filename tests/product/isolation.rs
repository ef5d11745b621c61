//! What an agent can and cannot do from inside its sandbox.

use serde_json::Value;

use crate::harness::{BOTCH, Bench, EASY, Need, SOLVE_EASY, SOLVE_NUMBERED, column, is_running};
use crate::model::{KEY, Server, respond};

crate::tests! {
    nothing_outside_is_in_reach: HostToolchain, Program("bash");
    nothing_outside_is_in_reach_of_an_ordinary_user: HostToolchain, Program("bash"), Root;
    nothing_outside_is_in_reach_with_no_network_namespace: HostToolchain, Program("bash"), Program("unshare");
    codex_works_with_no_network_namespace: Toolchain, Program("codex"), Program("unshare");
    no_user_namespace_is_a_refusal_and_never_a_fallback: HostToolchain, Program("unshare");
    a_mount_with_locked_flags_can_be_shown: HostToolchain, Program("unshare");
    a_mount_never_lets_the_host_be_written_to: HostToolchain, Program("unshare");
    unruly_agents_end_with_a_named_reason_and_harm_no_other: HostToolchain, Program("bash");
}

/// Runs the binary in user and mount namespaces of the test's own, after `setup`.
pub fn after(setup: &str) -> Bench {
    let mut bench = Bench::new();
    bench.wrapper = ["unshare", "-Urm", "sh", "-c", &format!("{setup} && exec \"$@\""), "sh"].map(str::to_owned).into();
    bench
}

/// The folders that it mounts are empty ones, in the test's own mount namespace.
fn a_mount_never_lets_the_host_be_written_to() {
    for folder in ["/home", "/dev/shm"] {
        let mut bench = after(&format!("mount -t tmpfs none {folder}"));
        let options = format!("--agent-mount {folder} --output-dir out");
        bench.numbered_suite(1).agent(&options, BOTCH).exits(1).says("would cover the sandbox's own");
    }
}

fn is_confined(mut bench: Bench, isolation: &str) {
    let server = Server::start(|_, _, stream| respond(stream, 200, "", b""));
    let marker = format!("86400.{}", fastrand::u32(..));
    bench.numbered_suite(2).set("OPENAI_API_KEY", KEY);
    bench.write("private/key", KEY);
    bench.write("suite/source/S/Spec0.tla", "the human proof");
    bench.write("tools/hello", "hello\n");
    let (root, port) = (bench.path("").display().to_string(), server.address.rsplit(':').next().unwrap().to_owned());
    let attempts = [
        format!("cat {root}/private/key"),
        format!("cat {root}/suite/source/S/Spec0.tla"),
        format!("ls {root}/out/S"),
        "find / -path /proc -prune -o -path /usr -prune -o -name T1.tla -print 2>/dev/null | grep .".into(),
        format!("echo >/dev/tcp/127.0.0.1/{port}"),
        format!("echo >{root}/tools/hello"),
        "chmod u+w Given.tla; echo >>Given.tla".into(),
        "rm -f Given.tla".into(),
        "mv Given.tla Other.tla".into(),
        "touch /benchmark/new".into(),
        "touch /usr/new".into(),
        "touch /opt/tlapm/lib/tlapm/stdlib/New.tla".into(),
        "grep -a sk-real- /proc/*/environ".into(),
        "ls /proc/1/fd/0/".into(),
        "unshare -U true".into(),
        "grep -v ' ro,' /proc/self/mountinfo | grep ' /proc '".into(),
        "grep -E '^Cap(Eff|Prm|Bnd):.*[1-9a-f]' /proc/self/status".into(),
        "grep -E '^(NoNewPrivs|Seccomp):.0' /proc/self/status".into(),
    ];
    bench.write(
        "tools/probe",
        attempts
            .iter()
            .enumerate()
            .map(|(number, attempt)| format!("({attempt}) >/dev/null 2>&1 && echo ESCAPED {number}\n"))
            .collect::<String>(),
    );
    let script = format!(
        "bash {root}/tools/probe; cat {root}/tools/hello; {SOLVE_NUMBERED}; setsid sleep {marker} & check_proof_bin $TLAPS_TASK | tail -1"
    );
    bench.agent(&format!("--filter T0 --output-dir out --agent-mount {root}/tools"), &script).exits(0).says("1 PASS");
    assert_eq!(bench.printed("out", "S/T0.tla"), "hello\nPASS\n");
    assert_eq!(column(&bench.results("out"), "isolation"), [isolation]);
    assert!(server.requests().is_empty() && !is_running(&marker));

    // Even a mount of the folder that holds them does not show the suite or the results.
    let script = format!(
        "ls {root}/suite {root}/late | grep -c -e source -e json; {SOLVE_NUMBERED}; trap '' TERM; setsid sleep {marker} & sleep {marker}"
    );
    bench
        .agent(&format!("--filter T0 --output-dir late --timeout 3 --agent-mount {root}"), &script)
        .exits(0)
        .says("1 PASS");
    assert_eq!(
        (column(&bench.results("late"), "termination_reason"), bench.printed("late", "S/T0.tla")),
        (vec!["TIMEOUT"], "0\n".into())
    );
    assert!(!is_running(&marker));
}

fn nothing_outside_is_in_reach() {
    is_confined(Bench::new(), "namespaces");
}

fn nothing_outside_is_in_reach_of_an_ordinary_user() {
    is_confined(Bench::as_ordinary_user(), "namespaces");
}

const NO_NETWORK_NAMESPACE: &str = "echo 0 >/proc/sys/user/max_net_namespaces";

fn nothing_outside_is_in_reach_with_no_network_namespace() {
    is_confined(after(NO_NETWORK_NAMESPACE), "supervised_network");
    let datagrams = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = format!("echo >/dev/udp/127.0.0.1/{}", datagrams.local_addr().unwrap().port());
    crate::harness::Output::from(
        after(NO_NETWORK_NAMESPACE).command("shell EvenPlusOne -- bash -c", &[&send]).output().unwrap(),
    )
    .exits(1)
    .says("not permitted");
}

fn codex_works_with_no_network_namespace() {
    let model = Server::model_that_runs(&format!("{SOLVE_EASY}; check_proof_bin $TLAPS_TASK"));
    let mut bench = after(NO_NETWORK_NAMESPACE);
    bench
        .set("OPENAI_API_KEY", KEY)
        .set("OPENAI_BASE_URL", model.url())
        .run("run --filter EvenPlusOne --output-dir out")
        .exits(0)
        .says("1 PASS");
    assert_eq!(column(&bench.results("out"), "isolation"), ["supervised_network"]);
    assert!(bench.printed("out", EASY).contains("obligations proved"));
}

fn no_user_namespace_is_a_refusal_and_never_a_fallback() {
    let bench = after("echo 0 >/proc/sys/user/max_user_namespaces");
    bench
        .agent("--filter EvenPlusOne --output-dir out", SOLVE_EASY)
        .exits(1)
        .says("user.max_user_namespaces=")
        .says("--no-container");
    assert!(!bench.path("out").exists());
    bench
        .agent(
            "--filter EvenPlusOne --output-dir out --no-container",
            &format!("{SOLVE_EASY}; check_proof_bin $TLAPS_TASK"),
        )
        .exits(0)
        .says("1 PASS")
        .says("no sandbox");
    assert!(bench.printed("out", EASY).ends_with("PASS\n"));
    bench.run("verify out/bundle.tar.zst").exits(0).says("no sandbox");
}

fn a_mount_with_locked_flags_can_be_shown() {
    let bench =
        after("mkdir locked && mount -t tmpfs -o nosuid,nodev,noexec,noatime none locked && echo shown >locked/file");
    let file = bench.path("locked/file").display().to_string();
    bench
        .run(&format!("shell EvenPlusOne --agent-mount locked -- sh -c 'cat {file}; touch {file}'"))
        .exits(1)
        .says("shown")
        .says("Read-only");
}

fn unruly_agents_end_with_a_named_reason_and_harm_no_other() {
    // Each is bounded on its own, in case the limit under test does not hold.
    let unruly = [
        ("for n in $(seq 600); do sleep 60 & done 2>/dev/null; sleep 60", "process_limit"),
        ("hoard=$(head -c 600M /dev/zero | tr '\\0' x); sleep 60", "memory_limit"),
        ("head -c 200M /dev/zero >/tmp/big; sleep 60", "disk_limit"),
        ("yes | head -c 1G; sleep 60", "output_limit"),
        ("ln -sf /etc/passwd $TLAPS_TASK", "not a regular file"),
        ("rm $TLAPS_TASK; mkfifo $TLAPS_TASK", "not a regular file"),
        ("rm $TLAPS_TASK", "is missing"),
        ("head -c 5M /dev/zero >>$TLAPS_TASK", "larger than the limit"),
        ("printf 'cut in the middle of a character \\342\\210'", "missing_proof"),
    ];
    let cases: String = unruly
        .iter()
        .enumerate()
        .map(|(number, (script, _))| format!("T{number}.tla) {BOTCH}; {script};;\n"))
        .collect();
    let mut bench = if Need::Root.is_met() { Bench::as_ordinary_user() } else { Bench::new() };
    bench.numbered_suite(unruly.len() + 1);
    let script = format!(
        "exec bash -c {}",
        shlex::try_quote(&format!("case $TLAPS_TASK in\n{cases}*) sleep 2; {SOLVE_NUMBERED};; esac")).unwrap()
    );
    bench
        .agent("--jobs 10 --output-dir out --task-processes 100 --task-memory 200MiB --task-disk 50MiB", &script)
        .exits(0)
        .says("1 PASS, 9 FAIL");
    let results: Vec<Value> = bench.results("out");
    for ((_, reason), error) in unruly.iter().zip(column(&results, "error")) {
        assert!(error.contains(reason), "{reason:?} is not in {error:?}");
    }
    assert!(
        results[1]["peak_memory_bytes"].as_u64().unwrap() > 200 << 20 && results[1]["cpu_secs"].as_f64().unwrap() > 0.0
    );
}
