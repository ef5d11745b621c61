//! Listing and choosing tasks, from files as people save them.

use crate::harness::{Bench, EASY, shared};

crate::tests! {
    the_official_suites_have_their_known_sizes: Shared;
    the_indexes_match_the_official_suites: Shared;
    a_task_list_is_read_however_it_was_saved;
    a_filter_sees_only_the_id;
    a_broken_manifest_is_refused_by_name;
    a_broken_task_is_refused_by_name: Toolchain;
}

fn the_official_suites_have_their_known_sizes() {
    let sizes = [
        ("dataset", "", 706),
        ("dataset", "--task-list core", 190),
        ("dataset", "--mode proof-from-scratch", 245),
        ("dataset-706", "", 473),
        ("dataset-706", "--mode proof-from-scratch", 233),
    ];
    for (suite, options, count) in sizes {
        assert_eq!(
            Bench::new()
                .run(&format!("list --suite {} {options}", shared(suite).display()))
                .exits(0)
                .text
                .lines()
                .count(),
            count
        );
    }
}

/// Set `UPDATE_INDEXES` to write them afresh after a pin has moved.
fn the_indexes_match_the_official_suites() {
    use tlaps_bench::suite::{Mode, Suite, index};
    for (name, folder) in [("official", "dataset"), ("official-706", "dataset-706")] {
        let mut lines = String::new();
        for mode in [Mode::ProofCompletion, Mode::ProofFromScratch] {
            let suite = Suite::open(&shared(folder), mode).unwrap();
            let inputs = suite.inspect(&suite.entries.iter().collect::<Vec<_>>(), &|_| true).unwrap();
            lines.extend(suite.entries.iter().zip(inputs).map(|(entry, input)| index::line(mode, entry, input)));
        }
        let path = crate::harness::repository(&format!("benchmarks/{name}.index"));
        if std::env::var_os("UPDATE_INDEXES").is_some() {
            std::fs::write(&path, &lines).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == lines, "benchmarks/{name}.index is out of date");
    }
}

fn a_task_list_is_read_however_it_was_saved() {
    let (bench, other) = (Bench::new(), "Lock/TicketLock_Safety.tla");
    let utf16: Vec<u8> = format!("\u{feff}{other}\r\n{EASY}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{other} \r\n\r\n  {EASY}").into_bytes(), utf16] {
        bench.write("list", saved);
        assert_eq!(bench.run("list --task-list list").exits(0).text, format!("{other}\n{EASY}\n"));
    }
    for (list, complaint) in
        [("\n", "lists no tasks"), (&format!("{EASY}\n{EASY}"), "line 2"), (&EASY.to_lowercase(), "did you mean")]
    {
        bench.write("list", list);
        bench.run("list --task-list list").exits(2).says(complaint);
    }
}

fn a_filter_sees_only_the_id() {
    let mut bench = Bench::new();
    assert_eq!(bench.numbered_suite(3).run("list --filter ' T2 ,T0,'").exits(0).text, "S/T0.tla\nS/T2.tla\n");
    bench.run("list --filter suite").exits(2);
}

fn a_broken_manifest_is_refused_by_name() {
    let entry = |context: &str| format!(r#"{{"spec_id": "S.tla", "context": [{context}]}}"#);
    let manifests = [
        (format!(r#"{{"A.tla": {0}, "A.tla": {0}}}"#, entry("")), "listed twice"),
        (format!(r#"{{"A.tla": {}}}"#, entry(r#""../B.tla""#)), "relative path"),
        (format!(r#"{{"/A.tla": {}}}"#, entry("")), "relative path"),
        (format!(r#"{{"A.tla": {}}}"#, entry(r#""x/B.tla", "y/B.tla""#)), "two files named B.tla"),
        (format!(r#"{{"A.tla": {}, "B.tla": {}}}"#, entry(r#""B.tla""#), entry("")), "also context"),
        ("{\n\"A.tla\": 3}".into(), "line 2"),
    ];
    for (manifest, complaint) in manifests {
        let bench = Bench::new();
        bench.write("suite/proof-completion/manifest.json", manifest);
        bench.run("list --suite suite").exits(2).says("manifest.json").says(complaint);
    }
}

fn a_broken_task_is_refused_by_name() {
    for (context, complaint) in [
        ("---- MODULE Other ----\n====", "a module named Other"),
        ("---- MODULE Given ----\nEXTENDS Absent\n====", "imports Absent"),
    ] {
        let mut bench = Bench::new();
        bench.numbered_suite(1).write("suite/proof-completion/S/Given.tla", context);
        bench.run("run --backend reference").exits(2).says("S/T0.tla").says(complaint);
    }
}
