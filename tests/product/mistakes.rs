//! A file that is named, spelled or saved wrongly never changes a result in silence.

use crate::harness::{BOTCH, Bench, EASY, repository};

crate::tests! {
    a_misnamed_solution_is_refused;
    a_specification_spelled_in_two_ways_is_refused;
    a_pin_is_named_when_it_cannot_work;
    check_names_the_mode_and_the_encoding;
    text_after_the_modules_end_helps_no_proof: Toolchain;
    sany_reads_a_file_that_is_no_task: Toolchain;
    skills_reach_the_agent_however_they_are_saved;
    a_usage_script_works_or_says_why_not;
    any_listed_key_may_be_the_signer: Program("ssh-keygen");
    runs_of_one_second_get_their_own_folders;
}

fn starter(path: &str) -> String {
    std::fs::read_to_string(repository(&format!("benchmarks/starter/{path}"))).unwrap()
}

fn a_misnamed_solution_is_refused() {
    for name in ["Arithmetic/parity_evenplusone.TLA", "Parity_EvenPlusOne.tla", "Arithmetic/Parity_EvenPlusOne.tla.txt"]
    {
        let bench = Bench::new();
        bench.write(&format!("mine/{name}"), "");
        bench.run("run --backend reference --solutions mine").exits(2).says(&format!("rename it to {EASY}"));
    }
}

fn a_specification_spelled_in_two_ways_is_refused() {
    let manifest = starter("benchmark/proof-completion/manifest.json");
    for spelling in ["arithmetic/parity.tla", "Arithmetic\\\\Parity.tla"] {
        let bench = Bench::new();
        bench.write("s/proof-completion/manifest.json", manifest.replacen("Arithmetic/Parity.tla", spelling, 1));
        bench.run("list --suite s").exits(2).says("spell them alike");
    }
}

fn a_pin_is_named_when_it_cannot_work() {
    let mut bench = Bench::new();
    bench.with_own_cache().set("TLAPS_BENCH_PINS", "pins.json").write("some.jar", "");
    for (name, key, complaint) in [("SANY", "sha256", "the pins are"), ("sany", "SHA256", "64 hex digits")] {
        bench.write("pins.json", format!(r#"{{"{name}": {{"version": "1", "{key}": "{}"}}}}"#, "0".repeat(64)));
        bench.run("toolchain import some.jar").exits(2).says(complaint);
    }
}

fn check_names_the_mode_and_the_encoding() {
    let bench = Bench::new();
    bench.run("list").exits(0);
    bench.write("Parity_OddPlusOdd.tla", starter("benchmark/proof-from-scratch/Arithmetic/Parity_OddPlusOdd.tla"));
    bench.run("check Parity_OddPlusOdd.tla").exits(3).says("give --mode proof-from-scratch");
    let task = starter(&format!("benchmark/proof-completion/{EASY}"));
    bench.write("Parity_EvenPlusOne.tla", task.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    bench.run("check Parity_EvenPlusOne.tla").exits(1).says("save it as UTF-8");
    bench.write("Parity_EvenPlusOne.tla", task.replace("====", ""));
    bench.run("check Parity_EvenPlusOne.tla").exits(1).says("restore the task's line `====`");
}

fn text_after_the_modules_end_helps_no_proof() {
    let bench = Bench::new();
    bench.run("list").exits(0);
    let task = starter(&format!("benchmark/proof-completion/{EASY}"));
    bench.write("Parity_EvenPlusOne.tla", task + "ASSUME FALSE\nUSE FALSE\n");
    bench.run("check Parity_EvenPlusOne.tla").exits(1).says("[obligation_failed]");
}

fn sany_reads_a_file_that_is_no_task() {
    let (bench, source) = (Bench::new(), starter("source/Arithmetic/Parity.tla"));
    bench.write("Parity.tla", &source);
    bench.run("check Parity.tla --sany-only").exits(0);
    bench.write("Parity.tla", source.replace("\n====", "\nOdd2 == Unheard\n===="));
    bench.run("check Parity.tla --sany-only").exits(1).says("Unheard");
    bench.run("check Parity.tla").exits(1).says("is no task").says("Unheard");
}

fn skills_reach_the_agent_however_they_are_saved() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(1).write("flat/SKILL.md", "---\n");
    bench.agent("--skills flat", BOTCH).exits(2).says("holds no skill");
    let saved = "\u{feff}\r\n---\r\nname: mine\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    bench.write("skills/mine/SKILL.md", saved.collect::<Vec<_>>());
    bench.agent("--skills skills --output-dir out", &format!("cat .agents/skills/mine/SKILL.md; {BOTCH}")).exits(0);
    assert_eq!(bench.printed("out", "S/T0.tla").trim_end(), "---\nname: mine");
}

fn a_usage_script_works_or_says_why_not() {
    let mut bench = Bench::without_provers();
    let options = "--usage-script usage --quota-max-waits 0";
    bench.numbered_suite(1).agent(options, BOTCH).exits(2).says("check --usage-script");
    bench.write("usage", "#!/usr/bin/tail -n1\n{\"five_hour\": {\"utilization\": 99}}\n");
    bench.agent(options, BOTCH).exits(1).says("the quota is still used up");
    bench.write("usage", "echo '{\"five_hour\": {\"utilization\": \"99%\"}}'\n");
    bench.agent(options, BOTCH).exits(0).says("the quota is not watched").says("99%");
}

fn any_listed_key_may_be_the_signer() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(1).agent("--output-dir out", BOTCH).exits(0);
    let [other, signer] = ["other", "signer"].map(|name| {
        let mut keygen = std::process::Command::new("ssh-keygen");
        assert!(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(bench.path(name)).status().unwrap().success());
        bench.read(&format!("{name}.pub"))
    });
    bench.run("bundle out --sign signer.pub -o signed").exits(1).says("is a public key");
    bench.run("bundle out --sign signer -o signed").exits(0);
    bench.write("both", format!("# colleagues\n{other}me@example.org {}", signer.replace(' ', "\t ")));
    bench.run("verify signed --signer both").exits(0);
    bench.write("revoked", format!("{other}# {signer}"));
    bench.run("verify signed --signer revoked").exits(1).says("is not signed by");
}

fn runs_of_one_second_get_their_own_folders() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(1);
    for mut runner in [(); 3].map(|()| bench.start_agent("", BOTCH)) {
        assert!(runner.wait().unwrap().success());
    }
    assert_eq!(std::fs::read_dir(bench.path("results/proof-completion/command")).unwrap().count(), 3);
}
