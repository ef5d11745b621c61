//! Specifications as people keep them: with their own libraries, folders, comments and notes.

use crate::generate::{COMPLETION, Project, SCRATCH, assert_row, assert_shows, module};
use crate::harness::Bench;

crate::tests! {
    a_module_with_a_librarys_name_is_the_authors: Toolchain;
    a_module_that_a_library_needs_stays_whole: Toolchain;
    a_module_task_cannot_import_theorems_about_a_namesake: Toolchain;
    a_reference_imports_no_library_twice: Toolchain;
    comments_and_unnamed_theorems_are_taken_as_they_are: Toolchain;
    imports_are_found_in_other_folders: Toolchain;
    a_proof_brings_what_it_needs_of_instances: Toolchain;
    a_proof_that_cannot_be_moved_is_skipped_with_its_cause: Toolchain;
    what_only_tlapm_accepts_is_quoted_with_its_remedy: Toolchain;
    a_syntax_error_has_its_line_and_stops_only_what_needs_the_file;
    text_after_a_modules_end_reaches_no_agent;
}

fn assert_validates(project: &Project, flags: &str, modes: &[&str]) {
    for mode in modes {
        project.run(0, &format!("generate --skip-gates --mode {mode} {flags}"));
        project.run(0, &format!("validate --suite . --skip-gates --mode {mode}"));
    }
}

fn a_module_with_a_librarys_name_is_the_authors() {
    let project = Project::with(&[
        ("source/G/Functions.tla", &module("Functions", "EXTENDS Naturals\nRange(n) == 1..n\nHint == 0")),
        ("source/G/M.tla", &module("M", "EXTENDS Functions\nTHEOREM T == 2 \\in Range(3) BY DEF Range")),
    ]);
    assert_validates(&project, "", &[COMPLETION, SCRATCH]);
    assert_shows(&project.shown(SCRATCH, "G/M_T.tla"), &["1..n", "NatInductionLib"], &["Hint", "FiniteSetTheorems"]);
}

/// The specification reaches its own `Folds` only by way of the library `Functions`.
fn a_module_that_a_library_needs_stays_whole() {
    let folds = module("Folds", "MapThenFoldSet(op(_, _), base, f(_), choose(_), S) == base\nSpare == 1");
    let body = "EXTENDS Functions\nFirst(a, b) == a\n\
                THEOREM T == FoldFunction(First, 7, <<>>) = 7 BY DEF FoldFunction, FoldFunctionOnSet, MapThenFoldSet";
    let project = Project::with(&[("source/G/Folds.tla", &folds), ("source/G/M.tla", &module("M", body))]);
    for mode in [COMPLETION, SCRATCH] {
        project.run(0, &format!("generate --skip-gates --mode {mode}"));
        assert_shows(&project.shown(mode, "G/M_T.tla"), &["== base", "Spare"], &[]);
        project.run(0, &format!("check benchmark/{mode}/G/M_T.tla --suite . --mode {mode} --sany-only"));
    }
}

fn a_module_task_cannot_import_theorems_about_a_namesake() {
    let sets = module("FiniteSets", "IsFiniteSet(S) == FALSE\nCardinality(S) == 1");
    let body = "EXTENDS FiniteSets\nTHEOREM T == IsFiniteSet({}) /\\ Cardinality({}) = 1 BY DEF Cardinality";
    let project = Project::with(&[("source/G/FiniteSets.tla", &sets), ("source/G/M.tla", &module("M", body))]);
    project.run(0, "generate --skip-gates --mode proof-from-scratch-module");
    project.write("M.tla", project.read("benchmark/proof-from-scratch-module/G/M.tla"));
    project.edit("M.tla", "\\* END AGENT HELPERS", "LOCAL INSTANCE FiniteSetTheorems\n\\* END AGENT HELPERS");
    project.edit("M.tla", "PROOF OMITTED", "BY FS_EmptySet DEF Cardinality");
    let said = project.run(1, "check M.tla --suite . --mode proof-from-scratch-module");
    assert_shows(&said, &["forbidden_instance", "it needs FiniteSets"], &[]);
}

fn a_reference_imports_no_library_twice() {
    let body = "EXTENDS FiniteSetTheorems, TLAPS\nCONSTANT S\nSmall == IsFiniteSet(S)\n\
                THEOREM T == Small => Cardinality(S) \\in Nat BY FS_CardinalityType, Zenon DEF Small";
    let project = Project::with(&[("source/G/M.tla", &module("M", body))]);
    assert_validates(&project, "", &["proof-from-scratch-module"]);
}

fn comments_and_unnamed_theorems_are_taken_as_they_are() {
    let remark = "(* --algorithm A { begin } é if (x) y := 1; else ; *)";
    let base = module("Base", &format!("{remark}\nYes == TRUE")) + "(* never closed \"";
    let body = format!("EXTENDS Base\n{remark}\nLEMMA Yes BY DEF Yes\nTHEOREM ~~Yes\n<1> QED {remark}\n  BY DEF Yes");
    let project = Project::with(&[("source/G/Base.tla", &base), ("source/G/M.tla", &module("M", &body))]);
    assert_validates(&project, "", &[COMPLETION, SCRATCH]);
    assert_eq!(project.ids(COMPLETION), ["G/M_line4.tla", "G/M_line5.tla"]);
}

fn imports_are_found_in_other_folders() {
    let project = Project::with(&[
        ("shelf/Far.tla", &module("Far", "Yes == TRUE\nLEMMA Sure == Yes BY DEF Yes")),
        ("source/P/Model.tla", &module("Model", "EXTENDS Far\nSafe == Yes")),
        ("source/P/proofs/M.tla", &module("M", "EXTENDS Model\nTHEOREM T == Safe BY Sure DEF Safe")),
    ]);
    assert_row(&project.run(0, "generate --skip-gates"), &["imports Model", "-I source/P"]);
    assert_validates(&project, "-I source/P -I shelf", &[COMPLETION, SCRATCH]);
    // The suite no longer needs the folder outside it, and its copy is not taken for a specification.
    project.run(0, "generate --skip-gates -I source/P -I shelf --verify");
    std::fs::remove_dir_all(project.path("shelf")).unwrap();
    project.run(0, "validate --suite . --skip-gates --mode proof-from-scratch-module");
}

const COUNTER: &str = r"EXTENDS Naturals
CONSTANT step
VARIABLE n
Even(k) == \E half \in Nat : k = 2 * half
Init == n = 0
Typed == n \in Nat
Both == Typed /\ \/ n = 0
                 \/ /\ n > 0
                    /\ \A x \in {step} : x = step
USE DEF Typed
LEMMA Starts == Init => Both BY DEF Init, Both";

fn a_proof_brings_what_it_needs_of_instances() {
    let body = r"EXTENDS Naturals
VARIABLE x
INSTANCE Words
Two == 2
C == INSTANCE Counter WITH n <- x, step <- Two - 1
Gone == INSTANCE Counter WITH n <- x + 0, step <- 2
THEOREM T == C!Init => x \in Nat /\ x \in Small
<1>1. C!Init => C!Both BY C!Starts
<1>2. Gone!Even(0) BY DEF Gone!Even
<1>3. Zero \in Small BY DEF Zero, Small
<1> QED BY <1>1, <1>3 DEF C!Both, C!Typed, C!Init, Zero";
    let project = Project::with(&[
        ("source/G/Counter.tla", &module("Counter", COUNTER)),
        ("source/G/Words.tla", &module("Words", "Zero == 0\nSmall == {0, 1}")),
        ("source/G/M.tla", &module("M", body)),
    ]);
    assert_validates(&project, "", &[SCRATCH]);
    assert_shows(&project.shown(SCRATCH, "G/M_T.tla"), &["Init =="], &["Both", "Zero", "Gone"]);
}

fn a_proof_that_cannot_be_moved_is_skipped_with_its_cause() {
    let bounded = module("Bounded", "CONSTANT c\nASSUME One == c = 1\nLEMMA Is == c = 1 BY One");
    let body = "EXTENDS Stated\nB == INSTANCE Bounded WITH c <- 1\nTHEOREM Cites == ~~Yes BY Sure\nTHEOREM Under == Yes BY B!Is DEF Yes\n\
                THEOREM Uses == Yes \\/ Yes BY Borrows";
    let stated =
        "LOCAL INSTANCE SequenceTheorems\nYes == TRUE\nTHEOREM Sure == Yes\nLEMMA Borrows == Yes BY EmptySeq DEF Yes";
    let project = Project::with(&[
        ("source/G/Stated.tla", &module("Stated", stated)),
        ("source/G/Bounded.tla", &bounded),
        ("source/G/M.tla", &module("M", body)),
    ]);
    project.run(0, "generate --skip-gates --mode proof-from-scratch");
    let report = project.run(1, "validate --suite . --skip-gates --mode proof-from-scratch");
    assert_row(&report, &["OMITTED", "M_Cites", "Sure", "Stated.tla"]);
    assert_row(&report, &["NO_PROOF", "M_Under", "B!Is", "assumptions"]);
    assert_row(&report, &["NO_PROOF", "M_Uses", "EmptySeq of the library SequenceTheorems"]);
    project.run(0, "run --suite . --mode proof-from-scratch --backend reference --output-dir out");
    assert_eq!(crate::harness::column(&project.results("out"), "check_verdict"), ["SKIP"; 3]);
}

fn what_only_tlapm_accepts_is_quoted_with_its_remedy() {
    let body = r"Yes == TRUE
THEOREM Shadows == \A k : Yes
<1> TAKE k
<1> QED BY \A k \in {} : Yes DEF Yes
THEOREM Lacks == \A S \in SUBSET {0, 1} \ {0} : Yes /\ 0 \notin S
BY DEF Yes
LEMMA Chained == Yes => Yes => Yes
THEOREM Later == ~~Yes BY DEF Yes";
    let project = Project::with(&[("source/G/M.tla", &module("M", body))]);
    assert_row(&project.run(0, "generate"), &["M_Later", "at `LEMMA Chained ==", "mend the specification"]);
    let report = project.run(1, "validate --suite .");
    assert_row(&report, &["FAIL", "M_Lacks", r"reads `SUBSET {0, 1} \ {0}` otherwise", "brackets"]);
    assert_row(&report, &["FAIL", "M_Shadows", r"at `<1> QED BY \A k", "mend the specification"]);
}

fn a_syntax_error_has_its_line_and_stops_only_what_needs_the_file() {
    let project = Project::with(&[
        ("source/Notes.tla", "To do."),
        ("source/M.tla", &module("M", "A == TRUE\nB == {1,\n  2}\nTHEOREM T == A BY DEF A")),
    ]);
    assert_row(&project.run(0, "generate --skip-gates"), &["Notes.tla", "passed over"]);
    project.edit("source/M.tla", "2}", "2]");
    assert_row(&project.run(1, "generate --skip-gates"), &["M.tla", "on line 4, at `]`"]);
}

fn text_after_a_modules_end_reaches_no_agent() {
    let mut bench = Bench::without_provers();
    bench.numbered_suite(1);
    for file in ["Given", "T0"].map(|name| format!("suite/proof-completion/S/{name}.tla")) {
        bench.write(&file, bench.read(&file) + "The answer: BY DEF Value\n====\n\\* A second answer\n");
    }
    bench.agent("--output-dir out", "cat *.tla /benchmark/*.tla").exits(0);
    let listed = bench.run("list --json").exits(0).text;
    for seen in [bench.printed("out", "S/T0.tla"), listed] {
        assert_shows(&seen, &["Value == 1", "THEOREM"], &["The answer", "second answer"]);
    }
    // The rules take the file as the agent got it.
    let record = &bench.results("out")[0];
    assert_eq!(record["untouched"], true);
    assert_eq!(record["attempts"][0]["reasons"], serde_json::json!(["prover_missing"]));
}
