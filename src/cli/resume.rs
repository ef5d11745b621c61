//! The flags that a run keeps, so that `--resume` needs none of them again.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

use crate::run::{Flags, Stored};
use crate::suite::source;

/// They say what to do this once, or `run.json` has what they came to.
const NOT_KEPT: [&str; 12] = [
    "output-dir",
    "resume",
    "finish",
    "dry-run",
    "estimate-from",
    "force-build",
    "filter",
    "task-list",
    "sample",
    "seed",
    "price",
    "prompt",
];

pub(super) struct CommandLine {
    command: Command,
    words: Vec<OsString>,
    pub matches: ArgMatches,
}

impl CommandLine {
    /// `words` are those after the subcommand's name.
    pub(super) fn parse(command: Command, words: Vec<OsString>) -> Result<Self> {
        let mut command = command.no_binary_name(true).args_override_self(true);
        Ok(Self { matches: command.try_get_matches_from_mut(&words)?, command, words })
    }

    fn source(&self, argument: &Arg) -> Option<ValueSource> {
        self.matches.value_source(argument.get_id().as_str())
    }

    /// Whether it says nothing of what to run.
    pub(super) fn is_bare(&self) -> bool {
        let mut given = self.command.get_arguments().filter(|one| self.source(one) == Some(ValueSource::CommandLine));
        given.all(|argument| matches!(argument.get_long(), Some("output-dir" | "resume" | "finish")))
    }

    /// With each flag of `run` that was not given now.
    pub(super) fn completed_from(self, run: &Stored) -> Result<Self> {
        let earlier = run.flags_to_resume();
        let mut words = Vec::new();
        for argument in self.command.get_arguments().filter(|one| self.source(one) != Some(ValueSource::CommandLine)) {
            match argument.get_long().and_then(|name| earlier.get_key_value(name)) {
                Some((name, values)) if values.is_empty() => words.push(format!("--{name}").into()),
                Some((name, values)) => words.extend(values.iter().map(|value| format!("--{name}={value}").into())),
                None => {}
            }
        }
        words.extend(self.words);
        Self::parse(self.command, words)
    }

    /// Those that were chosen, in a form that works from any folder.
    pub(super) fn flags(&self) -> Flags {
        let kept = |argument: &Arg| {
            let name = argument.get_long().filter(|name| !NOT_KEPT.contains(name))?;
            self.source(argument).filter(|source| *source != ValueSource::DefaultValue)?;
            let values =
                self.matches.get_raw(argument.get_id().as_str())?.filter(|_| argument.get_action().takes_values());
            let values = values.map(|value| Some(self.anchored(argument, value.to_str()?))).collect::<Option<_>>()?;
            Some((name.to_owned(), values))
        };
        self.command.get_arguments().filter_map(kept).collect()
    }

    fn anchored(&self, argument: &Arg, value: &str) -> String {
        let is_path = match argument.get_id().as_str() {
            "suite" => !source::is_named(value),
            "toolchain" => value != "none",
            id => self.matches.try_get_one::<PathBuf>(id).is_ok(),
        };
        let absolute = std::path::absolute(value).ok().filter(|_| is_path);
        absolute.map_or(value.to_owned(), |path| path.to_string_lossy().into_owned())
    }
}
