//! A prompt of the user's own: text with `{{name}}` where something of the task goes.
//!
//! It is no template language, since TLA+ is full of what those take for their own syntax, such as `{{1}, {2}}`.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::refuse;
use crate::suite::{PROOF_LIBRARIES, Task};
use crate::support::UsageError;
use crate::support::digest::Digest;
use crate::support::files::{decode_text, read_prefix};
use crate::tla::SourceFile;

const MAX_BYTES: u64 = 1 << 20;
const NAMES: [&str; 8] = ["default", "task_file", "task_id", "mode", "task_text", "files", "libraries", "earlier_work"];
/// How the original harness's prompts name the task file.
const ORIGINAL_NAME: &str = "benchmark_basename";
const EARLIER_WORK: &str = "The task file already holds earlier work that does not pass yet.";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PromptTemplate {
    /// Of its file.
    pub name: String,
    text: String,
}

enum Piece<'a> {
    Text(&'a str),
    Name(&'a str),
}

fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let is_name = |word: &str| word.len() > 2 && word.chars().all(|c| c.is_ascii_alphabetic() || c == '_' || c == '-');
    let mut pieces = Vec::new();
    while let Some(start) = rest.find("{{") {
        let inside = rest[start + 2..].find(['{', '}']).map(|length| rest[start + 2..].split_at(length));
        match inside.and_then(|(name, after)| Some((name.trim(), after.strip_prefix("}}")?))) {
            Some((name, after)) if is_name(name) => {
                pieces.extend([Piece::Text(&rest[..start]), Piece::Name(name)]);
                rest = after;
            }
            _ => {
                pieces.push(Piece::Text(&rest[..=start]));
                rest = &rest[start + 1..];
            }
        }
    }
    pieces.push(Piece::Text(rest));
    pieces
}

impl PromptTemplate {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = read_prefix(path, MAX_BYTES).map_err(|error| UsageError(format!("{error:#}; check --prompt")))?;
        let text = decode_text(&bytes);
        if text.trim().is_empty() || text.contains('\0') || bytes.len() as u64 > MAX_BYTES {
            refuse!("{} is no prompt; --prompt takes a text file of at most 1 MiB that is not empty", path.display());
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let template = Self { name, text: text.trim().lines().flat_map(|line| [line.trim_end(), "\n"]).collect() };
        if let Some(mistake) = template.mistake() {
            refuse!(
                "{} has {mistake}, which would not be filled in; write one of {{{{{}}}}}",
                path.display(),
                NAMES.join("}}, {{")
            );
        }
        Ok(template)
    }

    fn mistake(&self) -> Option<String> {
        pieces(&self.text).into_iter().find_map(|piece| match piece {
            Piece::Name(name) => (!NAMES.contains(&name.to_lowercase().as_str())).then(|| format!("{{{{{name}}}}}")),
            Piece::Text(text) => {
                let telling = NAMES.into_iter().chain([ORIGINAL_NAME]).filter(|name| name.contains('_'));
                telling.map(|name| format!("{{{name}}}")).find(|single| text.contains(single))
            }
        })
    }

    fn uses(&self, names: &[&str]) -> bool {
        let is_wanted = |name: &str| names.iter().any(|wanted| name.eq_ignore_ascii_case(wanted));
        pieces(&self.text).iter().any(|piece| matches!(piece, Piece::Name(name) if is_wanted(name)))
    }

    /// A model with no tools sees nothing else of it.
    pub(crate) fn shows_the_task(&self) -> bool {
        self.uses(&["default", "task_text", "files"])
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of(&self.text)
    }

    /// An agent that `continues` is always told so.
    pub(crate) fn fill(&self, task: &Task, default: &str, continues: bool) -> String {
        let fenced = |file: &SourceFile| format!("{}:\n```tla\n{}\n```", file.name(), file.shown().trim_end());
        let value = |name: &str| match name {
            "default" => default.trim_end().to_owned(),
            "task_file" => task.file.name(),
            "task_id" => task.id.clone(),
            "mode" => task.mode.to_string(),
            "task_text" => task.file.shown().trim_end().to_owned(),
            "files" => task.files().map(fenced).collect::<Vec<_>>().join("\n\n"),
            "libraries" => PROOF_LIBRARIES.join(", "),
            "earlier_work" if continues => EARLIER_WORK.to_owned(),
            _ => String::new(),
        };
        let filled = pieces(&self.text).into_iter().map(|piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Name(name) => value(&name.to_lowercase()),
        });
        let is_untold = continues && !self.uses(&["default", "earlier_work"]);
        filled.chain(is_untold.then(|| format!("\n{EARLIER_WORK}\n"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::suite::Mode;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn sets_of_sets_stay_as_they_are_and_what_is_filled_in_is_not_read_again(before in "[{}x1, é%#]{0,12}", after in "[{}x1, é%#]{0,12}") {
            let text = "---- MODULE T ----\n\\* {{mode}}\nTHEOREM TRUE\nPROOF OBVIOUS\n====";
            let task = Task::new("T.tla", Mode::ProofCompletion, SourceFile { module: "T".into(), text: text.into() }, Vec::new()).unwrap();
            let template = PromptTemplate { name: String::new(), text: format!("{before}{{{{ Task_Text }}}}{after}") };
            prop_assume!(template.mistake().is_none());
            prop_assert_eq!(template.fill(&task, "", false), format!("{before}{text}{after}"));
        }
    }
}
