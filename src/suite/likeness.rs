//! How much of the human proof a submission repeats. docs/contamination.md has the calibration.

use std::collections::HashSet;

use super::task::Task;
use crate::tla::syntax::{Module, Node, tokens};
use crate::tla::template::without_remarks;

/// From this likeness on, a proof counts as a near copy.
pub const NEAR_COPY: f64 = 0.8;
/// In words. Proofs that were written apart share many shorter runs.
const RUN: usize = 6;
/// A human proof with fewer runs of its own leaves too little room to differ.
const FEWEST_RUNS: usize = 40;

/// The share of the runs of words in `human` that `submission` has too, so that padding hides nothing.
/// `None` if that would say nothing.
pub fn likeness(task: &Task, submission: &str, human: &str) -> Option<f64> {
    let given: Vec<Vec<String>> = task.files().filter_map(|file| words(&file.text)).collect();
    let given: HashSet<&[String]> = given.iter().flat_map(|words| words.windows(RUN)).collect();
    let (submission, human) = (words(submission)?, words(human)?);
    // Whoever proves the task quotes it.
    let own: HashSet<&[String]> = human.windows(RUN).filter(|run| !given.contains(run)).collect();
    let shared: HashSet<&[String]> = submission.windows(RUN).filter(|run| own.contains(run)).collect();
    (own.len() >= FEWEST_RUNS).then(|| (1000.0 * shared.len() as f64 / own.len() as f64).round() / 1000.0)
}

/// The same whatever the layout, the comments, the names of steps and the choice among synonyms.
fn words(text: &str) -> Option<Vec<String>> {
    let module = Module::parse(without_remarks(text)).ok()?;
    let word = |token: Node| match token.kind() {
        "PROOF" => None,
        "proof_step_id" => Some("<step>".to_owned()),
        "proof_step_ref" => Some("<cited>".to_owned()),
        "DEFS" => Some("DEF".to_owned()),
        "THEOREM" | "LEMMA" | "PROPOSITION" | "COROLLARY" => Some("THEOREM".to_owned()),
        _ => Some(module.text_of(token).to_owned()),
    };
    let units = module.units().filter(|unit| !unit.kind().ends_with("_line"));
    Some(units.flat_map(tokens).filter_map(word).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::Mode;
    use crate::tla::SourceFile;

    fn of(submitted: &str, human: &str) -> Option<f64> {
        let module = |proof: &str| format!("---- MODULE T ----\nTHEOREM P\n{proof}\n====\n");
        let task = Task::new(
            "T.tla",
            Mode::ProofCompletion,
            SourceFile { module: "T".into(), text: module("PROOF OBVIOUS") },
            Vec::new(),
        );
        likeness(&task.unwrap(), &module(submitted), &module(human))
    }

    fn steps(numbers: std::ops::Range<usize>) -> String {
        numbers.map(|n| format!("<1>{n}. f[{n}] = g[{n}] BY <1>0, L{n} DEF f\n")).collect::<String>()
    }

    #[test]
    fn a_copy_is_known_in_any_layout_and_under_padding() {
        let human = steps(0..10) + "<1> QED OBVIOUS";
        let disguised = human.replace("<1>", "<7>x").replace(" BY", " (* so *)\n      PROOF BY").replace("DEF", "DEFS");
        assert_eq!(of(&disguised, &human), Some(1.0));
        assert!(of(&(steps(20..90) + &human), &human) > Some(NEAR_COPY));
        assert!(of(&(steps(20..30) + "<1> QED OBVIOUS"), &human) < Some(0.1));
        assert_eq!(of("BY DEF P", "BY DEF P"), None);
    }
}
