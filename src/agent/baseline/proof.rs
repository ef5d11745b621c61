//! A proof, and its text.

use super::formula::{Formula, Names};

/// What follows `BY`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Tactic {
    /// `None` leaves the choice to tlapm.
    pub prover: Option<&'static str>,
    pub facts: Vec<String>,
    pub definitions: Names,
}

pub(crate) enum Proof {
    By(Tactic),
    /// The tactic proves `QED`, and is also given every step.
    Steps(Vec<Step>, Tactic),
}

pub(crate) struct Step {
    pub assumed: Vec<Formula>,
    pub claim: Formula,
    pub proof: Proof,
}

/// Four times the short budget that any other prover gets during the search.
pub(crate) const PATIENT_SMT: &str = "SMTT(\"r4\")";
const WIDTH: usize = 100;

impl Tactic {
    fn text(&self, steps: &[String]) -> String {
        let facts: Vec<&str> = steps.iter().chain(&self.facts).map(String::as_str).chain(self.prover).collect();
        let definitions: Vec<&str> = self.definitions.iter().map(String::as_str).collect();
        match (facts.join(", "), definitions.join(", ")) {
            (facts, definitions) if facts.is_empty() && definitions.is_empty() => "OBVIOUS".into(),
            (facts, definitions) if definitions.is_empty() => format!("BY {facts}"),
            (facts, definitions) if facts.is_empty() => format!("BY DEF {definitions}"),
            (facts, definitions) => format!("BY {facts} DEF {definitions}"),
        }
    }
}

impl Proof {
    pub(crate) fn text(&self) -> String {
        self.text_at(1, &[])
    }

    /// `enclosing` names the steps whose assumptions hold here.
    fn text_at(&self, level: usize, enclosing: &[String]) -> String {
        match self {
            Self::By(tactic) => wrapped(level, &tactic.text(enclosing)),
            Self::Steps(steps, last) => {
                let (mut text, mut cited) = (String::new(), enclosing.to_vec());
                for (index, step) in steps.iter().enumerate() {
                    text += &step.text(level, index + 1, enclosing);
                    cited.push(format!("<{level}>{}", index + 1));
                }
                text + &wrapped(level, &format!("<{level}> QED {}", last.text(&cited)))
            }
        }
    }
}

impl Step {
    pub(crate) fn text(&self, level: usize, number: usize, enclosing: &[String]) -> String {
        let label = format!("<{level}>{number}");
        let mut enclosing = enclosing.to_vec();
        let statement = if self.assumed.is_empty() {
            self.claim.to_string()
        } else {
            enclosing.push(label.clone());
            let assumed: Vec<&str> = self.assumed.iter().map(|formula| formula.text.as_str()).collect();
            format!("ASSUME {} PROVE {}", assumed.join(", "), self.claim)
        };
        wrapped(level, &format!("{label}. {statement}")) + &self.proof.text_at(level + 1, &enclosing)
    }
}

/// Keeps lines within the checker's limits. None starts with a junction, which could be read as a bullet.
fn wrapped(level: usize, text: &str) -> String {
    let indent = "  ".repeat(level - 1);
    // A quoted assumption depends on its alignment.
    if text.contains('\n') {
        return format!("{indent}{text}\n");
    }
    let (mut lines, mut width, mut in_string) = (indent.clone(), 0, false);
    for word in text.split_inclusive(' ') {
        if width > WIDTH && !in_string && !word.starts_with(['/', '\\']) {
            lines = format!("{}\n{indent}    ", lines.trim_end());
            width = 0;
        }
        lines += word;
        width += word.len();
        in_string ^= word.matches('"').count() % 2 == 1;
    }
    lines + "\n"
}
