//! `run` with agents that do next to nothing themselves.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use tlaps_bench::suite::Mode;
use tlaps_bench::support::files::write_file;
use tlaps_bench::support::parallel;

use crate::Options;
use crate::measure::{OURS, command, compare, own_usage, time, time_alone};
use crate::proofs::drawn;
use crate::runtime::provider;

/// The least that the original takes for a turn of Codex.
const EVENTS: &str = r#"{"type":"thread.started","thread_id":"t"}
{"type":"turn.started"}
{"type":"item.completed","item":{"id":"i","type":"agent_message","text":"done"}}
{"type":"turn.completed","usage":{"input_tokens":10,"cached_input_tokens":0,"output_tokens":10}}"#;

/// Against the original's, with an agent that only copies a submission into place.
pub fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (root, agent) = (folder.path(), folder.path().join("agent"));
    let mut ids = String::new();
    for proof in drawn(options, Mode::ProofCompletion)? {
        let answer = agent.join(proof.task.file.name());
        if !answer.exists() && ids.lines().count() < options.tasks.unwrap_or(40) {
            write_file(&answer, &proof.text)?;
            ids += &format!("{}\n", proof.task.id);
        }
    }
    write_file(&root.join("list"), ids)?;
    let script = agent.join("codex");
    let copy = format!(r#"for file in *.tla; do [ -f {0}/$file ] && cat {0}/$file > $file; done"#, agent.display());
    write_file(&script, format!("#!/bin/sh\ncat > /dev/null\n{copy}\necho '{EVENTS}'\n"))?;
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755))?;

    let run = |program: &Path, name: &str, flags: &str| {
        let line = format!("run --task-list list --jobs {} --output-dir {name} {flags}", parallel::cores());
        let mut runner = command(program, &line, root);
        if program != Path::new(OURS) {
            // No real key, login or Codex is in its reach.
            runner.env_clear().env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", agent.display()));
            runner.env("HOME", root).env("OPENAI_API_KEY", "made-up").env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
        }
        let timed = time_alone(runner)?;
        ensure!(timed.status == 0, "{}", timed.output);
        let records = tlaps_bench::report::read_records(&root.join(name).join("results.json"))?.results;
        let passed = records.iter().filter(|record| record.check_verdict == tlaps_bench::check::Verdict::Pass);
        let passed = passed.count();
        println!("{name}: {passed} of {} pass", records.len());
        ensure!(passed > 0, "{name} checks no proof, so its time says nothing; the original needs its `make build`");
        Ok(timed)
    };
    let (suite, mount, script) = (options.suite.display(), agent.display(), script.display());
    let ours = format!("--suite {suite} --backend command --agent-mount {mount} --agent-command {script}");
    let theirs = "--no-container --skip-preflight --quota-5h 0 --quota-7d 0 --allow-unpriced-model --infra-retries 0";
    let ours = run(Path::new(OURS), "ours", &ours)?;
    let theirs = options.original.as_ref().map(|original| run(original, "original", theirs)).transpose()?;
    compare("run", &[ours], theirs.as_slice());
    Ok(())
}

/// One task, whose agent keeps only its last two messages, as one that compacts its context would.
/// It then cheats, which gets a grade with no toolchain.
pub fn conversation(turns: usize) -> Result<()> {
    const REQUEST: &str = r#"url = %s/responses
header = "x-api-key: %s"
data = {"model":"m","stream":true,"input":["message-%d","message-%d"]}
"#;
    let folder = tempfile::tempdir()?;
    let agent = format!(
        "for turn in $(seq {turns}); do [ $turn = 1 ] || echo next; \
         printf '{REQUEST}' $OPENAI_BASE_URL $OPENAI_API_KEY $((turn - 1)) $turn; done | curl -sK - >/dev/null; \
         sed -i 's/^PROOF OBVIOUS/PROOF OMITTED/' $TLAPS_TASK"
    );
    let line = "run --suite starter --filter EvenPlusOne --toolchain none --backend command --model m --price 1,1 --output-dir out";
    let mut runner = command(OURS, line, folder.path());
    runner.args(["--agent-command", &agent]).env("OPENAI_BASE_URL", format!("http://{}", provider(1, 20)?));
    let (mut child, mut peak) = (runner.env("OPENAI_API_KEY", "made-up").stdout(Stdio::null()).spawn()?, 0.0);
    while child.try_wait()?.is_none() {
        peak = own_usage(child.id()).map_or(peak, |(megabytes, _)| megabytes);
        std::thread::sleep(Duration::from_millis(5));
    }
    let traffic = std::fs::read_to_string(folder.path().join("out/Arithmetic/Parity_EvenPlusOne/agent/traffic.jsonl"))?;
    ensure!(traffic.lines().count() == turns, "only {} turns were recorded", traffic.lines().count());
    let verified = time(command(OURS, "verify out", folder.path()))?;
    ensure!(verified.status == 0, "{}", verified.output);
    let exported = time(command(OURS, "export out -o train.jsonl", folder.path()))?;
    ensure!(exported.status == 0, "{}", exported.output);
    println!("export, {turns} turns: {:.3} s", exported.wall);
    let megabytes = traffic.len() as f64 / 1e6;
    println!(
        "{turns} turns: the runner holds {peak:.0} MB at the peak and records {megabytes:.0} MB; its bundle verifies"
    );
    Ok(())
}
