//! `generate`, `validate` and module tasks, through the real binary.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::Bench;

crate::tests! {
    a_completion_task_gives_what_precedes_its_theorem_and_no_proof;
    a_completion_task_is_not_given_its_own_theorem;
    a_task_from_scratch_gives_only_what_states_its_theorem;
    a_namesake_in_another_module_gives_no_invariant_away;
    the_bytes_depend_on_neither_place_nor_jobs_nor_line_ends;
    only_files_that_generate_wrote_are_replaced_or_removed;
    a_partial_run_keeps_the_other_tasks;
    what_cannot_be_done_is_refused_with_its_cause;
    the_gates_drop_what_is_trivial_or_invalid: Toolchain;
    a_new_specification_goes_through_generate_validate_and_run: Toolchain;
    validate_names_all_that_is_wrong: Toolchain;
    a_false_lemma_costs_exactly_the_theorems_that_depend_on_it: Toolchain;
    the_official_sources_give_the_official_tasks: Shared;
}

pub const COMPLETION: &str = "proof-completion";
pub const SCRATCH: &str = "proof-from-scratch";

const CLOCK: &str = r"A secret above the module.
---- MODULE Clock ----
EXTENDS Naturals, TLAPS
VARIABLE hour
Init == hour = 0
Next == hour' = IF hour = 11 THEN 0 ELSE hour + 1 \* a secret beside a définition
Spec == Init /\ [][Next]_hour
(* A secret: the hour stays on the dial. *)
OnDial == hour \in 0..11
LOCAL Early == hour < 24
USE DEF Init

LEMMA Step == OnDial /\ [Next]_hour => OnDial'  BY DEF OnDial, Next

THEOREM Safe == Spec => []Early
<1>1. Init => OnDial BY DEF OnDial
<1>2. OnDial => Early BY DEF OnDial, Early
<1> QED BY <1>1, <1>2, Step, PTL DEF Spec

Later == 1
THEOREM Open == Spec => []<>(hour = Later)
====
A secret below it.
";

pub struct Project(Bench);

impl std::ops::Deref for Project {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.0
    }
}

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(Bench::new());
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        assert!(self.read(path).contains(from), "{path} lacks {from}");
        self.write(path, self.read(path).replace(from, to));
    }

    /// Both streams of a command that must end with `status`.
    #[track_caller]
    pub fn run(&self, status: i32, arguments: &str) -> String {
        self.0.run(arguments).exits(status).text
    }

    fn manifest(&self, mode: &str) -> BTreeMap<String, Value> {
        serde_json::from_str(&self.read(&format!("benchmark/{mode}/manifest.json"))).unwrap()
    }

    pub fn ids(&self, mode: &str) -> Vec<String> {
        self.manifest(mode).into_keys().collect()
    }

    /// All that an agent gets to read.
    pub fn shown(&self, mode: &str, id: &str) -> String {
        let context: Vec<String> = serde_json::from_value(self.manifest(mode)[id]["context"].clone()).unwrap();
        context
            .iter()
            .map(String::as_str)
            .chain([id])
            .map(|path| self.read(&format!("benchmark/{mode}/{path}")))
            .collect()
    }

    fn tree(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let root = self.path(folder);
        let paths = tlaps_bench::support::files::files_under(&root).unwrap();
        paths.into_iter().map(|path| (path.clone(), fs::read(root.join(path)).unwrap())).collect()
    }
}

pub fn module(name: &str, body: &str) -> String {
    format!("---- MODULE {name} ----\n{body}\n====\n")
}

#[track_caller]
pub fn assert_shows(text: &str, present: &[&str], absent: &[&str]) {
    present.iter().for_each(|part| assert!(text.contains(part), "{part:?} is missing from:\n{text}"));
    absent.iter().for_each(|part| assert!(!text.contains(part), "{part:?} is in:\n{text}"));
}

#[track_caller]
pub fn assert_row(table: &str, cells: &[&str]) {
    assert!(table.lines().any(|row| cells.iter().all(|cell| row.contains(cell))), "no row has {cells:?}:\n{table}");
}

fn a_completion_task_gives_what_precedes_its_theorem_and_no_proof() {
    let project = Project::with(&[("source/Time/Clock.tla", CLOCK)]);
    assert_row(&project.run(0, "generate --skip-gates"), &["Time/Clock_Open.tla", "no proof"]);
    assert_eq!(project.ids(COMPLETION), ["Time/Clock_Safe.tla", "Time/Clock_Step.tla"]);
    assert_eq!(
        project.manifest(COMPLETION)["Time/Clock_Safe.tla"],
        json!({"spec_id": "Time/Clock.tla", "context": ["Time/Clock_SafeScaffold.tla"], "reference_proof_steps": 3})
    );
    assert_shows(
        &project.shown(COMPLETION, "Time/Clock_Safe.tla"),
        &["=> OnDial'\nPROOF OMITTED", "USE DEF Init\nTHEOREM Safe == Spec => []Early\n\\* BEGIN AGENT PROOF\n"],
        &["BY", "<1>", "secret", "Later", "LOCAL"],
    );
    project.run(0, "generate --skip-gates --allow-no-proof");
    assert_eq!(project.manifest(COMPLETION)["Time/Clock_Open.tla"]["reference_proof_steps"], Value::Null);
}

fn a_completion_task_is_not_given_its_own_theorem() {
    let base = module("Base", "A == TRUE\nTHEOREM Claimed == A\nTHEOREM Other == ~~A BY DEF A");
    let proofs = module("Proofs", "EXTENDS Base\nTHEOREM Proved == A BY DEF A");
    let project = Project::with(&[("source/G/Base.tla", &base), ("source/G/Proofs.tla", &proofs)]);
    project.run(0, "generate --skip-gates");
    assert_shows(&project.shown(COMPLETION, "G/Proofs_Proved.tla"), &["Other"], &["Claimed", "BY"]);
}

fn a_task_from_scratch_gives_only_what_states_its_theorem() {
    let project = Project::with(&[("source/Time/Clock.tla", CLOCK)]);
    project.run(0, "generate --skip-gates --layered --mode proof-from-scratch");
    assert_eq!(project.ids(SCRATCH), ["Time/Clock_Safe.tla"]);
    assert_shows(
        &project.shown(SCRATCH, "Time/Clock_Safe.tla"),
        &["Next ==", "Early ==", "\\* BEGIN AGENT HELPERS"],
        &["OnDial", "Step", "USE", "BY", "secret", "Later"],
    );
}

fn a_namesake_in_another_module_gives_no_invariant_away() {
    let upper = module("Upper", "CONSTANT n, m\nInv == n = m\nHint == \"upper hint\"\nLEMMA Help == Inv OBVIOUS");
    let lower = module(
        "Lower",
        "CONSTANT r\nInv == \"lower hint\"\nfield == \"field hint\"\nm == \"replaced hint\"\nn == r.field\n\
         U == INSTANCE Upper WITH m <- 1\nV == INSTANCE Unused\nTHEOREM r => []U!Inv BY V!X DEF Inv",
    );
    let unused = module("Unused", "X == 1\nASSUME \"unused hint\"");
    let project = Project::with(&[
        ("source/G/Upper.tla", &upper),
        ("source/G/Lower.tla", &lower),
        ("source/G/Unused.tla", &unused),
    ]);
    project.run(0, "generate --skip-gates --mode proof-from-scratch");
    assert_shows(&project.shown(SCRATCH, "G/Lower_U_Inv.tla"), &["Inv == n = m", "n == r.field"], &["hint", "Help"]);
}

fn the_bytes_depend_on_neither_place_nor_jobs_nor_line_ends() {
    let saved_on_windows = format!("\u{feff}{}", CLOCK.replace('\n', "\r\n"));
    let projects = [(CLOCK, 1), (saved_on_windows.as_str(), 4)].map(|(text, jobs)| {
        let project = Project::with(&[("specs/A/Clock.tla", text), ("specs/B/Clock.tla", text)]);
        for mode in [COMPLETION, SCRATCH, COMPLETION] {
            let said = project.run(0, &format!("generate --skip-gates --source-dir specs --mode {mode} --jobs {jobs}"));
            assert_row(&said, &["B/Clock_Safe.tla", "the same task as A/Clock_Safe.tla"]);
        }
        project
    });
    assert_eq!(projects[0].tree("benchmark"), projects[1].tree("benchmark"));
    assert_eq!(projects[0].read("benchmark/source/A/Clock.tla"), CLOCK);
}

fn only_files_that_generate_wrote_are_replaced_or_removed() {
    let folder = "benchmark/proof-completion";
    let (safe, step) = (format!("{folder}/Clock/Clock_Safe.tla"), format!("{folder}/Clock/Clock_Step.tla"));
    let project = Project::with(&[("source/Clock.tla", CLOCK), (&safe, "mine")]);
    let before = project.tree("");
    assert_shows(&project.run(2, "generate --skip-gates"), &["Clock_Safe.tla is in the way"], &[]);
    assert_eq!(project.tree(""), before);

    let notes = format!("{folder}/Clock/Notes.tla");
    fs::rename(project.path(&safe), project.path(&notes)).unwrap();
    project.run(0, "generate --skip-gates");
    project.write(&step, "edited");
    project.run(2, "generate --skip-gates");
    project.edit("source/Clock.tla", "Step", "Stride");
    project.run(0, "generate --skip-gates");
    assert_eq!([project.read(&notes), project.read(&step)], ["mine", "edited"]);
    assert!(!project.path(&format!("{folder}/Clock/Clock_StepScaffold.tla")).exists());
    assert_eq!(project.tree("source").len(), 1);
}

fn a_partial_run_keeps_the_other_tasks() {
    let small = |name| module(name, "A == TRUE\nTHEOREM T == A BY DEF A");
    let project = Project::with(&[("source/G/One.tla", &small("One")), ("source/G/Two.tla", &small("Two"))]);
    project.write("elsewhere/Three.tla", small("Three"));
    project.run(0, "generate --skip-gates");
    project.edit("source/G/One.tla", "THEOREM T", "THEOREM U");
    project.edit("source/G/Two.tla", "THEOREM T", "THEOREM U");
    project.run(0, "generate --skip-gates --filter One");
    project.run(0, "generate --skip-gates elsewhere/Three.tla");
    assert_eq!(project.ids(COMPLETION), ["G/One_U.tla", "G/Two_T.tla", "Three/Three_T.tla"]);
    assert_eq!(project.read("source/Three/Three.tla"), small("Three"));
}

fn what_cannot_be_done_is_refused_with_its_cause() {
    let project = Project::with(&[("source/Clock.tla", CLOCK), ("ids", "Clock/Clock_Nothing.tla\n")]);
    project.write("bad/Bad.tla", module("Bad", "A == (1 +"));
    project.write("bare/Bare.tla", module("Bare", "A == 1"));
    for (status, arguments, cause) in [
        (2, "--legacy", "read but not written"),
        (2, "--shared-model", "read but not written"),
        (2, "--source-dir nowhere", "no folder nowhere"),
        (2, "-I nowhere", "not a folder"),
        (2, "--filter Watch", "matches none"),
        (2, "--task-list ids", "Clock_Nothing"),
        (2, "--output-dir ids", "not a folder"),
        (2, "ids", "not a .tla file"),
        (1, "--source-dir bad", "bad/Bad.tla"),
        (1, "--source-dir bare", "no theorem became a task"),
    ] {
        assert_shows(&project.run(status, &format!("generate --skip-gates {arguments}")), &[cause], &[]);
    }
    assert!(!project.path("benchmark").exists());
}

fn the_gates_drop_what_is_trivial_or_invalid() {
    let body = "A == TRUE\nTHEOREM Fair == A BY DEF A\nTHEOREM Easy == TRUE BY TRUE\nTHEOREM Wrong == Unknown BY TRUE";
    let project = Project::with(&[("source/M.tla", &module("M", body))]);
    let said = project.run(0, "generate");
    assert_row(&said, &["M/M_Easy.tla", "PROOF OBVIOUS already proves it"]);
    assert_row(&said, &["M/M_Wrong.tla", "SANY rejects", "Unknown"]);
    assert_eq!(project.ids(COMPLETION), ["M/M_Fair.tla"]);
    assert_shows(&project.read("benchmark/proof-completion/dropped.json"), &["M_Easy", "M_Wrong"], &[]);
}

fn a_new_specification_goes_through_generate_validate_and_run() {
    let project = Project::with(&[("specs/Clock.tla", CLOCK)]);
    for (mode, tasks) in [(COMPLETION, 2), (SCRATCH, 1)] {
        project.run(0, &format!("generate --source-dir specs --mode {mode}"));
        project.run(0, &format!("validate --suite . --mode {mode}"));
        let again = project.run(0, &format!("validate --suite . --mode {mode}"));
        assert_shows(&again, &[&format!("{tasks} of {tasks}"), "checked afresh: 0"], &[]);
        project.run(0, &format!("run --suite . --mode {mode} --backend reference --output-dir {mode}-run"));
        let scores: Value =
            serde_json::from_str(&project.run(0, &format!("score --json --suite . {mode}-run"))).unwrap();
        assert_eq!(scores[0]["passed"], tasks);
    }
}

fn validate_names_all_that_is_wrong() {
    let body = "A == TRUE\nTHEOREM Good == A BY DEF A\nTHEOREM Easy == TRUE BY TRUE\nTHEOREM Open == A /\\ A OBVIOUS\n\
                THEOREM Lost == A \\/ A BY DEF A\nTHEOREM False == ~A BY DEF A";
    let project = Project::with(&[("source/M.tla", &module("M", body))]);
    project.run(0, "generate --skip-gates --allow-no-proof");
    let folder = "benchmark/proof-completion";
    fs::remove_file(project.path(&format!("{folder}/M/M_LostScaffold.tla"))).unwrap();
    project.write(&format!("{folder}/M/Stray.tla"), project.read(&format!("{folder}/M/M_Good.tla")));
    project.write(&format!("{folder}/core.txt"), "M/M_Gone.tla\n");
    project.run(1, "validate --suite . --rerun --output report.md");
    let report = project.read("report.md");
    assert_shows(&report, &["1 of 5"], &["M_Good"]);
    assert_row(&report, &["TRIVIAL", "M_Easy"]);
    assert_row(&report, &["FAIL", "M_False", "obligation_failed"]);
    assert_row(&report, &["BROKEN", "M_LostScaffold"]);
    assert_row(&report, &["NO_PROOF", "M_Open"]);
    assert_row(&report, &["BROKEN", "Stray"]);
    assert_row(&report, &["BROKEN", "core.txt", "M_Gone"]);

    project.run(0, "validate --suite . --filter Easy --skip-gates");

    // A verdict is kept by content, so it does not outlive the proof that earned it.
    project.run(0, "validate --suite . --filter Good");
    project.edit("source/M.tla", "Good == A BY DEF A", "Good == A BY TRUE");
    project.run(1, "validate --suite . --filter Good");
}

fn a_false_lemma_costs_exactly_the_theorems_that_depend_on_it() {
    let theorems = [
        ("Alone", "Yes", "BY DEF Yes", "PASS"),
        ("Direct", "No", "BY False", "FAIL"),
        ("Honest", "Yes \\/ No", "BY True", "PASS"),
        ("ByLemma", "Yes => No", "BY Derived", "FAIL"),
        ("ByTheorem", "~~No", "BY Direct", "FAIL"),
        ("ByFormula", "No \\/ No", "BY No", "FAIL"),
        ("ByHonest", "No \\/ Yes", "BY Honest", "PASS"),
    ];
    let text = |helpers: &str, is_solved: bool| {
        let theorems = theorems.map(|(name, statement, proof, _)| {
            let (id, proof) = (format!("G/M_{name}.tla"), if is_solved { proof } else { "PROOF OMITTED" });
            format!("THEOREM {name} == {statement}\n\\* BEGIN AGENT PROOF {id}\n{proof}\n\\* END AGENT PROOF {id}\n")
        });
        module(
            "M",
            &format!("EXTENDS MDefs\n\\* BEGIN AGENT HELPERS\n{helpers}\\* END AGENT HELPERS\n{}", theorems.concat()),
        )
    };
    let lemmas = "LEMMA True == Yes BY DEF Yes\nLEMMA False == No BY DEF No\nLEMMA Derived == Yes => No BY False\n";
    let manifest =
        json!({"format_version": 1, "module_tasks": [{"spec": {"task_id": "G/M.tla"}, "context": ["G/MDefs.tla"]}]});
    let project = Project::with(&[
        ("proof-from-scratch-module/manifest.json", &manifest.to_string()),
        ("proof-from-scratch-module/G/MDefs.tla", &module("MDefs", "Yes == TRUE\nNo == FALSE")),
        ("proof-from-scratch-module/G/M.tla", &text("", false)),
        ("answers/G/M.tla", &text(lemmas, true)),
    ]);
    project.run(
        0,
        "run --suite . --mode proof-from-scratch-module --backend reference --solutions answers --output-dir out",
    );
    let results: Value = serde_json::from_str(&project.read("out/results.json")).unwrap();
    let expected = theorems.map(|(name, _, _, verdict)| json!({"id": format!("G/M_{name}.tla"), "verdict": verdict}));
    assert_eq!(results[0]["attempts"][0]["theorems"], json!(expected), "{results:#}");
    let scores: Value = serde_json::from_str(&project.run(0, "score --json --suite . out")).unwrap();
    assert_eq!([&scores[0]["tasks"], &scores[0]["passed"], &scores[0]["specs_passed"]], [7, 3, 0]);
}

fn the_official_sources_give_the_official_tasks() {
    let dataset = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/dataset");
    let project = Project::with(&[]);
    std::os::unix::fs::symlink(dataset.canonicalize().unwrap(), project.path("official-copy")).unwrap();
    for mode in [COMPLETION, SCRATCH] {
        let ids = project.run(0, &format!("list --suite official-copy --mode {mode}"));
        project.write("ids", &ids);
        project
            .run(0, &format!("generate --skip-gates --source-dir official-copy/source --mode {mode} --task-list ids"));
        assert_eq!(BTreeSet::from_iter(project.ids(mode)), ids.lines().map(str::to_owned).collect());
        for id in ids.lines() {
            let [ours, official] =
                [".", "official-copy"].map(|root| project.read(&format!("{root}/benchmark/{mode}/{id}")));
            assert!(ours.split_whitespace().eq(official.split_whitespace()), "{ours}\n{official}");
        }
    }
}
