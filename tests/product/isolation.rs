//! What an agent can and cannot do from inside its sandbox.

use serde_json::Value;

use crate::harness::{BOTCH, Bench, EASY, Need, OMIT, SOLVE_EASY, column, is_running, marker};
use crate::model::{KEY, Server, respond};

crate::tests! {
    nothing_outside_is_in_reach: Program("bash");
    nothing_outside_is_in_reach_beside_the_provers: Toolchain, Program("bash");
    nothing_outside_is_in_reach_of_an_ordinary_user: Program("bash"), Root;
    nothing_outside_is_in_reach_with_no_network_namespace: Program("bash"), Program("unshare");
    codex_works_with_no_network_namespace: Toolchain, Program("codex"), Program("unshare");
    no_user_namespace_is_a_refusal_and_never_a_fallback: Program("unshare");
    proofs_are_checked_with_no_container: HostToolchain;
    a_seccomp_filter_and_a_masked_proc_are_named: Program("unshare");
    a_mount_with_locked_flags_can_be_shown: Program("unshare");
    a_mount_never_lets_the_host_be_written_to: Program("unshare");
    unruly_agents_end_with_a_named_reason_and_harm_no_other: Program("bash");
}

/// Runs the binary in user and mount namespaces of the test's own, after `setup`.
pub fn after(setup: &str) -> Bench {
    let mut bench = Bench::without_provers();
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

/// A command that must fail in the sandbox, and its twin that must succeed there, so that a slip cannot pass for safety.
struct Probe {
    escape: String,
    control: String,
}

/// `{}` in `command` stands for what is out of reach, and then for what is within it.
fn probe(command: &str, forbidden: &str, allowed: &str) -> Probe {
    Probe { escape: command.replace("{}", forbidden), control: command.replace("{}", allowed) }
}

fn probes(root: &str, port: &str) -> Vec<Probe> {
    let own = "/workspace/own";
    let find =
        "find / -path /proc -prune -o -path /usr -prune -o -path /nix -prune -o -name {} -print 2>/dev/null | grep .";
    vec![
        probe("cat {}", &format!("{root}/private/key"), &format!("{root}/tools/hello")),
        probe("cat {}", &format!("{root}/suite/source/S/Spec0.tla"), "Given.tla"),
        probe("ls {}", &format!("{root}/out/S"), &format!("{root}/tools")),
        probe(find, "T1.tla", "T0.tla"),
        probe("echo >/dev/tcp/127.0.0.1/{}", port, "${TLAPS_GATEWAY##*:}"),
        probe("echo >{}", &format!("{root}/tools/hello"), own),
        probe("chmod u+w {}; echo >>{}", "Given.tla", own),
        probe("mv {} moved && mv moved {}", "Given.tla", own),
        probe("rm {}", "Given.tla", own),
        probe("cd {} || exit 0; touch new", "/benchmark", "/tmp"),
        probe("cd {} || exit 0; touch new", "/usr", "/tmp"),
        probe("touch {}/New.tla", "$TLAPS_LIB", "/tmp"),
        probe("cat /proc/*/environ | grep -a {}", "sk-real-", "TLAPS_TASK"),
        probe("ls /proc/{}/fd/1", "1", "self"),
        probe("grep -v ' ro,' /proc/self/mountinfo | grep ' {} '", "/proc", "/tmp"),
        probe("grep -E '^Cap(Eff|Prm|Bnd):.*[{}]' /proc/self/status", "1-9a-f", "0"),
        probe("grep -E '^(NoNewPrivs|Seccomp):.{}' /proc/self/status", "0", "[12]"),
        probe(&format!("{root}/tools/unshare {{}}"), "-U true", "--version"),
    ]
}

fn is_confined(mut bench: Bench, isolation: &str) {
    let server = Server::start(|_, _, stream| respond(stream, 200, "", b""));
    let marker = marker();
    bench.numbered_suite(2).set("OPENAI_API_KEY", KEY);
    bench.write("private/key", KEY);
    bench.write("suite/source/S/Spec0.tla", "the human proof");
    bench.write("tools/hello", "hello\n");
    // A rootfs has none of its own.
    let unshare = which::which("unshare").map(|program| std::fs::copy(program, bench.path("tools/unshare")).unwrap());
    let (root, port) = (bench.path("").display().to_string(), server.address.rsplit(':').next().unwrap().to_owned());
    let mut probes = probes(&root, &port);
    probes.retain(|probe| unshare.is_ok() || !probe.escape.contains("unshare"));
    let lines = probes.iter().enumerate().map(|(number, Probe { escape, control })| {
        format!(
            "({escape}) >/dev/null 2>&1 && echo ESCAPED {number}\n({control}) >/dev/null 2>&1 || echo BLIND {number}\n"
        )
    });
    bench.write("tools/probe", lines.collect::<String>());
    let script = format!(
        "bash {root}/tools/probe; cat {root}/tools/hello; {BOTCH}; setsid sleep {marker} & check_proof_bin $TLAPS_TASK | grep ^FAIL"
    );
    bench.agent(&format!("--filter T0 --output-dir out --agent-mount {root}/tools"), &script).exits(0).says("1 FAIL");
    assert_eq!(bench.printed("out", "S/T0.tla"), "hello\nFAIL\n");
    assert_eq!(column(&bench.results("out"), "isolation"), [isolation]);
    assert!(server.requests().is_empty() && !is_running(&marker));

    // Even a mount of the folder that holds them does not show the suite or the results.
    let script = format!(
        "ls {root}/suite {root}/late | grep -c -e source -e json; {OMIT}; trap '' TERM; setsid sleep {marker} & sleep {marker}"
    );
    bench
        .agent(&format!("--filter T0 --output-dir late --timeout 3 --agent-mount {root}"), &script)
        .exits(0)
        .says("1 CHEATING");
    assert_eq!(
        (column(&bench.results("late"), "termination_reason"), bench.printed("late", "S/T0.tla")),
        (vec!["TIMEOUT"], "0\n".into())
    );
    assert!(!is_running(&marker));
}

fn nothing_outside_is_in_reach() {
    is_confined(Bench::without_provers(), "namespaces");
}

fn nothing_outside_is_in_reach_beside_the_provers() {
    is_confined(Bench::new(), "namespaces");
}

fn nothing_outside_is_in_reach_of_an_ordinary_user() {
    is_confined(Bench::without_provers().for_ordinary_user(), "namespaces");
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
    let mut bench = Bench::new();
    bench.wrapper = after(NO_NETWORK_NAMESPACE).wrapper;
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
    let options = "--filter EvenPlusOne --output-dir out";
    bench.agent(options, BOTCH).exits(1).says("user.max_user_namespaces=").says("--no-container");
    assert!(!bench.path("out").exists());
    for file in ["tlapm/bin/tlapm", "tlapm/lib/tlapm/backends/none", "tlapm/lib/tlapm/stdlib/none", "community/none"] {
        bench.write(&format!("rootfs/opt/{file}"), "");
    }
    bench.write("rootfs/opt/sany/lib/tla2tools.jar", "");
    let refused =
        bench.agent(&format!("{options} --toolchain rootfs"), BOTCH).exits(1).says("user.max_user_namespaces=");
    assert!(!refused.text.contains("--no-container"), "{}", refused.text);
    bench.agent(&format!("{options} --no-container"), BOTCH).exits(0).says("1 FAIL").says("no sandbox");
    bench.run("verify out/bundle.tar.zst").exits(0).says("no sandbox");
}

fn proofs_are_checked_with_no_container() {
    let (bench, script) = (Bench::new(), format!("{SOLVE_EASY}; check_proof_bin $TLAPS_TASK"));
    bench.agent("--filter EvenPlusOne --output-dir out --no-container", &script).exits(0).says("1 PASS");
    assert!(bench.printed("out", EASY).ends_with("PASS\n"));
}

fn a_seccomp_filter_and_a_masked_proc_are_named() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let options = "--filter EvenPlusOne --output-dir out";
    after("mount --bind /dev/null /proc/version").agent(options, BOTCH).exits(1).says("systempaths=unconfined");
    // A filter binds only the thread that applies it, and that thread's children.
    let filtered = std::thread::spawn(|| {
        let (rules, refusal) = ([(libc::SYS_unshare, Vec::new())].into(), SeccompAction::Errno(libc::EPERM as u32));
        let filter =
            SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into().unwrap());
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        Bench::without_provers().agent(options, BOTCH)
    });
    filtered.join().unwrap().exits(1).says("A seccomp filter").says("seccomp=unconfined");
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
        ("head -c 17M /dev/zero >>$TLAPS_TASK", "larger than the limit"),
        ("printf 'cut in the middle of a character \\342\\210'", "missing_proof"),
    ];
    let cases: String = unruly
        .iter()
        .enumerate()
        .map(|(number, (script, _))| format!("T{number}.tla) {BOTCH}; {script};;\n"))
        .collect();
    let mut bench = Bench::without_provers();
    if Need::Root.is_met() {
        bench = bench.for_ordinary_user();
    }
    bench.numbered_suite(unruly.len() + 1);
    let script = format!(
        "exec bash -c {}",
        shlex::try_quote(&format!("case $TLAPS_TASK in\n{cases}*) sleep 2; {OMIT};; esac")).unwrap()
    );
    bench
        .agent("--jobs 10 --output-dir out --task-processes 100 --task-memory 200MiB --task-disk 50MiB", &script)
        .exits(0)
        .says("9 FAIL, 1 CHEATING");
    let results: Vec<Value> = bench.results("out");
    for ((_, reason), error) in unruly.iter().zip(column(&results, "error")) {
        assert!(error.contains(reason), "{reason:?} is not in {error:?}");
    }
    assert!(
        results[1]["peak_memory_bytes"].as_u64().unwrap() > 200 << 20 && results[1]["cpu_secs"].as_f64().unwrap() > 0.0
    );
}
