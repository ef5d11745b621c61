//! Packing, verifying and reproducing.

use std::io::Read;
use std::path::Path;

use serde_json::Value;
use tlaps_bench::check::RULES_VERSION;
use tlaps_bench::support::digest::{Digest, canonical_json};

use crate::harness::{BOTCH, Bench, OMIT, repository};

crate::tests! {
    every_released_format_opens_whole;
    an_unfinished_run_in_format_1_can_be_finished;
    passes_under_earlier_rules_are_flagged_and_graded_again;
    a_change_to_any_member_is_named;
    hostile_archives_are_refused;
    a_table_that_would_not_fit_in_memory_is_refused: Program("prlimit");
    a_forged_pass_does_not_reproduce;
    one_run_always_packs_to_the_same_bytes: Program("tar"), Program("sha256sum"), Program("zstd");
    proofs_can_be_left_out;
    a_signature_is_one_that_ssh_keygen_accepts: Program("ssh-keygen");
    a_folder_of_the_original_harness_is_graded_again;
}

pub const EXAMPLE: &str = "benchmarks/example.tar.zst";

type Members = Vec<(String, Vec<u8>)>;

fn members(bundle: &Path) -> Members {
    let mut archive = tar::Archive::new(zstd::Decoder::new(std::fs::File::open(bundle).unwrap()).unwrap());
    let read = |entry: std::io::Result<tar::Entry<_>>| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    archive.entries().unwrap().map(read).collect()
}

fn pack(bench: &Bench, name: &str, members: &Members) {
    let mut writer =
        tlaps_bench::support::archive::Writer::new(std::fs::File::create(bench.path(name)).unwrap()).unwrap();
    members.iter().for_each(|(name, bytes)| writer.bytes(Path::new(name), bytes).unwrap());
    writer.finish().unwrap();
}

fn unpack_fixture(bench: &Bench, name: &str) {
    members(&repository(&format!("tests/fixtures/{name}.tar.zst")))
        .iter()
        .filter(|(name, _)| !name.ends_with('/'))
        .for_each(|(name, bytes)| bench.write(&format!("run/{name}"), bytes));
}

/// tests/fixtures holds one run folder, as a tar, and one bundle for each format that has been released.
fn every_released_format_opens_whole() {
    for (format, tasks_passes_and_tokens) in [(1, [8, 5, 16_000]), (2, [2, 1, 5000]), (3, [2, 1, 4000])] {
        let (bench, name) = (Bench::new(), format!("tests/fixtures/format-{format}"));
        let outcome = std::fs::read_to_string(repository(&format!("{name}.outcome"))).unwrap();
        unpack_fixture(&bench, &format!("format-{format}-run"));
        std::fs::copy(repository(&format!("{name}.tar.zst")), bench.path("bundle")).unwrap();
        assert_eq!(bench.run("verify bundle").exits(0).outcome(), outcome.trim());
        assert_eq!(bench.run("bundle run -o again").exits(0).outcome(), outcome.trim());
        for score in bench.run("score --json bundle run run/results.json").exits(0).json().as_array().unwrap() {
            assert_eq!([&score["tasks"], &score["passed"], &score["input_tokens"]], tasks_passes_and_tokens);
        }
        assert_eq!(bench.run("score run").exits(0).text.contains("5 passed unaudited"), format == 1);
        bench.run("report bundle -o page.html").exits(0);
        assert!(
            bench.read("page.html").contains("BY DEF Even, Odd") && bench.read("page.html").contains("tool result")
        );
    }
}

/// Its first task is graded. Its second had one answer, and had checked a cheat, when the runner was killed.
fn an_unfinished_run_in_format_1_can_be_finished() {
    let model = crate::model::Server::model_that_runs("true");
    let mut bench = Bench::without_provers();
    unpack_fixture(&bench, "format-1-killed");
    bench
        .set("OPENAI_BASE_URL", model.url())
        .run("run --output-dir run --resume --model gpt-5")
        .exits(2)
        .says("--model was");
    bench
        .run("run --output-dir run --resume")
        .exits(0)
        .says("1 of 2 tasks")
        .says("1 FAIL, 1 CHEATING")
        .says("5000 / 3100");
    bench.run("reproduce run/bundle.tar.zst").exits(0);
    let settings: Value = serde_json::from_str(&bench.read("run/run.json")).unwrap();
    assert!(settings["format"] == 3 && settings["setup"]["is_partial"] == true);
}

fn passes_under_earlier_rules_are_flagged_and_graded_again() {
    let bench = small_run();
    let journal = bench.read("out/journal.jsonl").replace(&format!("\"rules\":{RULES_VERSION}"), "\"rules\":2");
    bench.write("out/journal.jsonl", journal.replace("\"CHEATING\"", "\"PASS\"").replace("\"added_omitted\"", ""));
    bench.run("bundle out -o earlier").exits(0);
    for command in ["score out", "verify earlier"] {
        bench.run(command).exits(0).says("1 passed unaudited");
    }
    bench.run("report earlier -o page.html").exits(0);
    assert!(bench.read("page.html").contains("1 passed unaudited"));
    bench.run("reproduce earlier").exits(1).says("S/T0.tla: claimed PASS").says("found CHEATING");
    let finished = bench.run("run --output-dir out --finish").exits(0).says("was PASS under rules 2, and is CHEATING");
    assert_eq!(bench.run("reproduce out/bundle.tar.zst").exits(0).outcome(), finished.outcome());
    assert_eq!(bench.journal("out", "started").len(), 2);
}

fn a_change_to_any_member_is_named() {
    let (bench, original) = (Bench::new(), members(&repository(EXAMPLE)));
    for index in 0..original.len() {
        let mut changed = original.clone();
        changed[index].1.push(b' ');
        pack(&bench, "changed", &changed);
        bench.run("verify changed").exits(1).says(&original[index].0);
    }
    for (changed, complaint) in [
        (original[1..].to_vec(), "outcome.json is missing"),
        ([&original[..], &[("extra".into(), vec![])]].concat(), "extra has been added"),
    ] {
        pack(&bench, "changed", &changed);
        bench.run("verify changed").exits(1).says(complaint);
    }
}

fn hostile_archives_are_refused() {
    let (bench, original) = (Bench::new(), members(&repository(EXAMPLE)));
    pack(&bench, "twice", &[&original[..], &original[..1]].concat());
    let raw = |name: &str, kind: tar::EntryType, size: u64| {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name("/etc/passwd").unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(0o644);
        header.set_cksum();
        zstd::encode_all(header.as_bytes().chain(std::io::repeat(b'a').take(size.min(1 << 20))), 1).unwrap()
    };
    bench.write("escape", raw("../x", tar::EntryType::Regular, 0));
    bench.write("link", raw("x", tar::EntryType::Symlink, 0));
    bench.write("bomb", raw("x", tar::EntryType::Regular, 1 << 32));
    bench.write("name", raw("././@LongLink", tar::EntryType::GNULongName, 1 << 32));
    bench.write("text", "not a bundle");
    for (file, complaint) in [
        ("twice", "appears twice"),
        ("escape", "outside"),
        ("link", "is a link"),
        ("bomb", "than the limit"),
        ("name", "too long"),
        ("text", "not a valid bundle"),
    ] {
        for command in ["verify", "reproduce"] {
            bench.run(&format!("{command} {file}")).exits(1).says(complaint);
        }
    }
}

fn a_table_that_would_not_fit_in_memory_is_refused() {
    let mut bench = Bench::new();
    let record = r#"{"benchmark":"","check_verdict":"PASS"},"#;
    pack(&bench, "fat", &vec![("results.json".into(), format!("[{}0]", record.repeat(400_000)).into_bytes())]);
    bench.wrapper = ["prlimit", "--data=300000000"].map(str::to_owned).into();
    bench.run("verify fat").exits(1).says("reading results.json could take");
}

/// One cheat and one failure, in `out`.
fn small_run() -> Bench {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(2);
    let script =
        format!("echo {}/notes; case $TLAPS_TASK in T0*) {OMIT};; *) {BOTCH};; esac", bench.path("home").display());
    bench.agent("--output-dir out", &script).exits(0);
    bench
}

fn a_forged_pass_does_not_reproduce() {
    let bench = small_run();
    let honest = bench.run("reproduce out/bundle.tar.zst").exits(0).outcome();
    let mut forged = members(&bench.path("out/bundle.tar.zst"));
    forged.retain(|(name, _)| name != "SHA256SUMS");
    let mut manifest: Value = serde_json::from_slice(&forged.pop().unwrap().1).unwrap();
    for (name, bytes) in &mut forged {
        *bytes = String::from_utf8_lossy(bytes)
            .replace("\"FAIL\"", "\"PASS\"")
            .replace("[\"missing_proof\"]", "[]")
            .into_bytes();
        manifest["files"][name.as_str()] = Digest::of(bytes).to_string().into();
    }
    manifest["outcome"] = manifest["files"]["outcome.json"].clone();
    forged.sort();
    forged.insert(0, ("manifest.json".into(), canonical_json(&manifest)));
    let sums: String = forged.iter().map(|(name, bytes)| format!("{}  {name}\n", Digest::of(bytes).hex())).collect();
    forged.push(("SHA256SUMS".into(), sums.into_bytes()));
    pack(&bench, "forged", &forged);
    bench.run("verify forged").exits(0).says("1 PASS").says("2 of 2 are not official tasks");
    assert_eq!(
        bench.run("reproduce forged").exits(1).says("S/T1.tla: claimed PASS").says("missing_proof").outcome(),
        honest
    );
}

fn one_run_always_packs_to_the_same_bytes() {
    let mut bench = small_run();
    bench.set("TZ", "Asia/Tokyo").set("LC_ALL", "tr_TR.UTF-8").wrapper =
        ["sh", "-c", "umask 077; cp -r out copy; exec \"$@\"", "sh"].map(str::to_owned).into();
    bench.run("bundle copy -o again").exits(0);
    assert!(std::fs::read(bench.path("again")).unwrap() == std::fs::read(bench.path("out/bundle.tar.zst")).unwrap());
    assert!(
        members(&bench.path("again"))
            .iter()
            .all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains(bench.path("").to_str().unwrap()))
    );
    let plain = std::process::Command::new("sh")
        .args(["-c", "mkdir plain; cd plain; tar -xf ../again && sha256sum -c SHA256SUMS"])
        .current_dir(bench.path(""))
        .output()
        .unwrap();
    crate::harness::Output::from(plain).exits(0).says("outcome.json: OK");
    bench.run("bundle out -o out/journal.jsonl").exits(2);
}

fn proofs_can_be_left_out() {
    let bench = small_run();
    assert!(!bench.files_with("out/submissions", "OMITTED\n\\* END").is_empty());
    assert_eq!(bench.run("bundle out --no-proofs -o bare").exits(0).outcome(), bench.run("verify out").outcome());
    assert!(
        members(&bench.path("bare"))
            .iter()
            .all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains("OMITTED\n\\* END"))
    );
    bench.run("verify bare").exits(0).says("has no proofs");
    bench.run("reproduce bare").exits(1).says("--no-proofs");
}

fn a_signature_is_one_that_ssh_keygen_accepts() {
    let bench = small_run();
    let shell = |script: &str| {
        crate::harness::Output::from(
            std::process::Command::new("sh").args(["-c", script]).current_dir(bench.path("")).output().unwrap(),
        )
        .exits(0)
    };
    shell("ssh-keygen -qt ed25519 -N '' -f ours && ssh-keygen -qt ed25519 -N '' -f theirs");
    bench.run("bundle out --sign ours -o signed").exits(0);
    bench.run("verify signed --signer ours.pub").exits(0).says("valid, by SHA256:");
    bench.run("verify signed --signer theirs.pub").exits(1).says("not signed by");
    bench.run("verify out --signer ours.pub").exits(1);
    let mut signed = members(&bench.path("signed"));
    signed.iter().for_each(|(name, bytes)| bench.write(&format!("plain/{name}"), bytes));
    shell(
        "echo me $(cat ours.pub) >allowed; ssh-keygen -Y verify -f allowed -I me -n tlaps-bench -s plain/SHA256SUMS.sig <plain/SHA256SUMS",
    );
    signed.last_mut().unwrap().1[260] ^= 1;
    pack(&bench, "broken", &signed);
    bench.run("verify broken").exits(1).says("SHA256SUMS.sig");
}

fn a_folder_of_the_original_harness_is_graded_again() {
    let bench = small_run();
    std::fs::remove_file(bench.path("out/journal.jsonl")).unwrap();
    let record = |id: &str| serde_json::json!({"benchmark": id, "mode": "proof-completion", "check_verdict": "PASS"});
    bench.write("out/results.json", serde_json::json!([record("S/T0.tla"), record("S/T1.tla")]).to_string());
    bench.run("reproduce out").exits(1).says("S/T1.tla: claimed PASS").says("2 of 2 submissions differ");
}
