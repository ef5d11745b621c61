//! Hashes of the official tasks, so that a result can be placed and recognised with no download.
//!
//! Each line of an index has the hashes of a task's mode and id, of its `spec_id`, and of its input.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::entry::Entry;
use super::mode::Mode;
use crate::support::digest::Digest;

type Index = HashMap<&'static str, (&'static str, &'static str)>;

static INDEXES: LazyLock<[(&str, Index); 2]> = LazyLock::new(|| {
    let parse = |text: &'static str| {
        text.lines()
            .filter_map(|line| line.split_once(' '))
            .filter_map(|(task, rest)| Some((task, rest.split_once(' ')?)))
            .collect()
    };
    [
        ("official", parse(include_str!("../../benchmarks/official.index"))),
        ("official-706", parse(include_str!("../../benchmarks/official-706.index"))),
    ]
});

/// The lines of the official index whose task has its theorem among its givens.
const FREE_PASSES: &str = include_str!("../../benchmarks/official-free-passes.index");

fn name_hash(name: &str) -> String {
    Digest::of(name).hex()[..12].to_owned()
}

fn task_hash(mode: Mode, id: &str) -> String {
    name_hash(&format!("{mode}/{id}"))
}

pub fn line(mode: Mode, entry: &Entry, input: Digest) -> String {
    format!("{} {} {}\n", task_hash(mode, &entry.id), name_hash(&entry.spec_id), input.hex())
}

/// The pinned suite that has this very task, in this specification.
pub fn suite_with(mode: Mode, id: &str, spec_id: &str, input: Digest) -> Option<&'static str> {
    let (task, spec, input) = (task_hash(mode, id), name_hash(spec_id), input.hex());
    INDEXES
        .iter()
        .find(|(_, index)| index.get(task.as_str()) == Some(&(spec.as_str(), input.as_str())))
        .map(|(name, _)| *name)
}

/// Whether this is an official task that gives its own theorem. With no `input`, the id decides.
pub fn is_free_pass(mode: Mode, id: &str, input: Option<Digest>) -> bool {
    let task = task_hash(mode, id);
    FREE_PASSES.lines().any(|line| line.starts_with(&task) && input.is_none_or(|input| line.ends_with(&input.hex())))
}

/// A label that the tasks of one specification of the official suite share.
pub fn specification_label(mode: Mode, id: &str) -> Option<String> {
    let (spec, _) = INDEXES[0].1.get(task_hash(mode, id).as_str())?;
    Some(format!("{}/#{spec}", super::module_of(id)))
}
