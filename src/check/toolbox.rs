//! Reads what `tlapm --toolbox` prints.

use std::collections::{BTreeMap, HashSet};

use super::prover::{CALL_PREFIX, Call};
use crate::support::excerpt;
use crate::tla::proof::Position;
use crate::toolchain::Prover;

/// tlapm's time limits are multiplied by this, which leaves the budgets to decide.
pub const STRETCH: f64 = 100_000.0;
const MAX_FIELD_BYTES: usize = 6_000;

/// One prover's go at an obligation.
#[derive(Debug, Clone)]
pub struct Try {
    /// As tlapm names it: a prover's method, one of its own directives, or `tlapm` for a known fact.
    pub method: String,
    /// The limit before stretching. Absent for `SMTT("rN")`.
    pub seconds: Option<u32>,
    /// Isabelle's.
    pub tactic: Option<String>,
    pub proved: bool,
    /// Absent when tlapm called no prover.
    pub call: Option<Call>,
    pub complaint: String,
}

impl Try {
    pub fn prover(&self) -> Option<Prover> {
        Prover::of_method(&self.method)
    }

    pub fn missing_prover(&self) -> Option<Prover> {
        self.prover().filter(|_| self.call.as_ref().is_some_and(|call| call.is_missing))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Traced {
    pub place: Position,
    pub tries: Vec<Try>,
    /// A long one loses its middle.
    pub text: String,
    /// The words of the whole text, if a prover has failed on it.
    pub names: HashSet<String>,
}

impl Traced {
    /// tlapm's word counts only together with the prover's own, unless it needed none.
    pub fn proof(&self) -> Option<&Try> {
        self.tries
            .iter()
            .find(|one| one.proved && (one.method == "tlapm" || one.call.as_ref().is_some_and(|call| call.proved)))
    }
}

#[derive(Debug, Default)]
pub struct Trace {
    /// By tlapm's own numbers.
    pub obligations: BTreeMap<u64, Traced>,
    /// Of the main module and its inner ones together. Each numbers its own from 1, so a clash leaves too few above.
    pub announced: Option<usize>,
    /// The lines of the steps that tlapm found missing or omitted.
    pub incomplete: Vec<usize>,
    pub errors: Vec<String>,
    /// The start of whatever else was printed.
    pub other_output: String,
    message: Option<Vec<(String, String)>>,
    call: Option<Call>,
}

impl Trace {
    /// Takes one line. Gives the number of the obligation whose try that line completes.
    pub fn feed(&mut self, line: &str) -> Option<u64> {
        if let Some(call) = line.strip_prefix(CALL_PREFIX) {
            self.call = serde_json::from_str(call).ok();
        } else if line == "@!!BEGIN" || (self.message.is_none() && line.ends_with("@!!BEGIN")) {
            // Some of tlapm's complaints have no line end.
            self.message = Some(Vec::new());
        } else if line == "@!!END" {
            let fields = self.message.take()?.into_iter().collect();
            return self.finish(&fields);
        } else if let Some(fields) = &mut self.message {
            match (line.strip_prefix("@!!").and_then(|field| field.split_once(':')), fields.last_mut()) {
                (Some((name, value)), _) => fields.push((name.to_owned(), value.to_owned())),
                (None, Some((_, value))) if value.len() < MAX_FIELD_BYTES * 100 => value.extend(["\n", line]),
                _ => {}
            }
        } else if line.contains("Missing proof at") || line.contains("Omitted proof at") {
            self.incomplete.push(mentioned_line(line).unwrap_or(0));
        } else if !line.is_empty() && self.other_output.len() < MAX_FIELD_BYTES {
            self.other_output.extend([&excerpt(line, 500), "\n"]);
        }
        None
    }

    /// What tlapm has said is wrong.
    pub fn complaint(&self) -> String {
        excerpt(without_internals(self.errors.last().unwrap_or(&self.other_output)).trim(), 3000)
    }

    fn finish(&mut self, fields: &BTreeMap<String, String>) -> Option<u64> {
        let field = |name: &str| fields.get(name).map_or("", |value| value.trim());
        match field("type") {
            "obligationsnumber" => *self.announced.get_or_insert(0) += field("count").parse::<usize>().ok()?,
            "error" | "warning" => self.errors.push(excerpt(field("msg"), MAX_FIELD_BYTES)),
            "obligation" => {
                let id = field("id").parse().ok()?;
                let mut numbers = field("loc").split(':').map(|number| number.parse().unwrap_or(0));
                let place = Position { line: numbers.next()?, column: numbers.next()? };
                let obligation = self.obligations.entry(id).or_insert_with(|| Traced { place, ..Traced::default() });
                if !matches!(field("status"), "proved" | "trivial" | "failed" | "interrupted") {
                    return None;
                }
                let limit = field("meth")
                    .split_once("time-limit: ")
                    .and_then(|(_, rest)| rest.split(';').next()?.parse::<f64>().ok());
                obligation.tries.push(Try {
                    method: field("prover").to_owned(),
                    seconds: limit
                        .filter(|limit| limit.is_finite())
                        .map(|limit| (limit / STRETCH).round().max(1.0) as u32),
                    tactic: field("meth").split_once("; time-limit").map(|(tactic, _)| tactic.to_owned()),
                    proved: matches!(field("status"), "proved" | "trivial"),
                    call: self.call.take(),
                    complaint: excerpt(field("reason"), 500),
                });
                if !field("obl").is_empty() {
                    obligation.text = abridged(&without_internals(field("obl")));
                }
                if !field("obl").is_empty() && obligation.proof().is_none() {
                    let words = field("obl").split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                    obligation.names = HashSet::<&str>::from_iter(words).into_iter().map(str::to_owned).collect();
                }
                return Some(id);
            }
            _ => {}
        }
        None
    }
}

/// `text` without tlapm's banner, backtraces, configuration and temporary files, which help nobody with a proof.
fn without_internals(text: &str) -> String {
    const OPENINGS: [&str; 6] = ["Raised at ", "Raised by ", "Re-raised at ", "Called from ", "\\* ", "backtrace:"];
    let lines =
        text.lines().take_while(|line| !line.starts_with("version == ") && !line.contains("tlapm configuration"));
    let is_internal = |line: &str| {
        line.contains(".tlacache") || OPENINGS.iter().any(|opening| line.trim_start().starts_with(opening))
    };
    lines.filter(|line| !is_internal(line)).collect::<Vec<_>>().join("\n")
}

/// The goal comes last, so a long obligation loses its middle.
fn abridged(text: &str) -> String {
    if text.len() <= MAX_FIELD_BYTES {
        return text.to_owned();
    }
    format!(
        "{}\n{}",
        excerpt(text, MAX_FIELD_BYTES / 3),
        &text[text.ceil_char_boundary(text.len() - MAX_FIELD_BYTES * 2 / 3)..]
    )
}

/// The first `line N` in a message of tlapm or SANY.
pub fn mentioned_line(message: &str) -> Option<usize> {
    message.split("line ").skip(1).find_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn trace(output: &str) -> Trace {
        let mut trace = Trace::default();
        for line in output.lines() {
            trace.feed(line);
        }
        trace
    }

    const PROVED: &str = "@!!BEGIN\n@!!type:obligation\n@!!id:1\n@!!loc:3:5:3:7\n@!!status:proved\n@!!prover:smt\n@!!meth:time-limit: 5e+05; time-used: 0\n@!!END\n";
    const CALL: &str = "@!!bench:{\"proved\":true,\"cpu_limited\":false,\"atoms\":[]}\n";

    #[test]
    fn a_success_needs_the_provers_own_word() {
        assert!(trace(PROVED).obligations[&1].proof().is_none());
        let obligation = &trace(&format!("{CALL}{PROVED}")).obligations[&1];
        assert_eq!(
            (obligation.place.line, obligation.place.column, obligation.proof().unwrap().seconds),
            (3, 5, Some(5))
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn damaged_output_never_panics_or_turns_a_failure_into_a_proof(edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4usize, "[@!:0-9\né ]{0,4}"), 0..6)) {
            let mut output = format!("{CALL}{PROVED}").replace("true", "false").replace("status:proved", "status:failed").repeat(2);
            for (place, removed, inserted) in edits {
                let start = output.floor_char_boundary(place.index(output.len()));
                output.replace_range(start..output.floor_char_boundary(start + removed), &inserted);
            }
            prop_assert!(trace(&output).obligations.values().all(|obligation| obligation.proof().is_none()));
        }
    }
}
