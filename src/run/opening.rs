//! Takes a run's folder: locks it, agrees it with the settings that are asked for, and begins a pass.

use anyhow::Result;

use super::entry::{Entry, Flags};
use super::folder::RunFolder;
use super::history::History;
use super::journal::Journal;
use super::pulse::Pulse;
use super::reserve::Reserve;
use super::settings::{PlannedTask, Settings};
use super::{former, next};
use crate::refuse;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resume {
    /// The folder must hold no run.
    No,
    /// Finishes a run that was cut short. A finished one stays as it is.
    Finish,
    /// Like `Finish`, but a finished run tries once more whatever has not passed.
    Retry,
}

impl Resume {
    pub(super) fn tries_again(self, history: &History, settings: &Settings) -> bool {
        self == Self::Retry && next::has_finished(history, settings)
    }
}

pub(crate) struct Opened {
    pub(super) folder: RunFolder,
    pub(super) settings: Settings,
    pub(super) flags: Flags,
    /// The tasks that were asked for this time. The settings also hold those of earlier times.
    pub(super) selected: Vec<PlannedTask>,
    pub(super) journal: Journal,
    pub(super) reserve: Reserve,
    pub(super) pulse: Option<Pulse>,
}

impl Opened {
    pub(crate) fn new(
        folder: RunFolder,
        wanted: Settings,
        flags: Flags,
        resume: Resume,
        warn: &dyn Fn(&str),
    ) -> Result<Self> {
        folder.claim(resume != Resume::No)?;
        let journal = Journal::open(&folder.journal(), warn)?;
        let earlier = folder.plan(&journal.history(), &journal.damaged)?.map(|plan| plan.settings);
        if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.format == 1) {
            former::salvage(&folder, &journal, earlier)?;
        }
        if resume == Resume::No && !journal.history().is_empty() {
            refuse!(
                "{} already holds a run; pass --resume to go on with it, or choose another --output-dir",
                folder.root.display()
            );
        }
        if let Some(first) = journal.damaged.first() {
            warn(&format!(
                "{} of the journal's lines cannot be read, from line {first} on; whatever the others do not show is done again",
                journal.damaged.len()
            ));
        }
        let selected: Vec<PlannedTask> = wanted.own_tasks().into_iter().cloned().collect();
        let Agreement { settings, begins_a_pass } = agree(&journal, earlier, wanted, resume)?;
        let reserve = Reserve::hold(&folder.root)?;
        let pulse = Pulse::start(&folder.root);
        let opened = Self { folder, settings, flags, selected, journal, reserve, pulse };
        record_plan(&opened.journal, &opened.folder, &opened.settings, &opened.flags)?;
        if begins_a_pass {
            let pass = opened.journal.history().pass + 1;
            let tasks = Some(opened.selected.iter().map(|task| task.id.clone()).collect());
            opened.journal.append(Entry::Began { pass, tasks })?;
        }
        Ok(opened)
    }
}

struct Agreement {
    /// Those to go on under.
    settings: Settings,
    begins_a_pass: bool,
}

fn agree(journal: &Journal, earlier: Option<Settings>, wanted: Settings, resume: Resume) -> Result<Agreement> {
    let history = journal.history();
    let Some(earlier) = earlier.filter(|_| !history.is_empty()) else {
        return Ok(Agreement { settings: wanted, begins_a_pass: false });
    };
    let tries_again = resume.tries_again(&history, &earlier);
    // A mistyped model or command can be put right, and the tasks that it cost are tried again.
    let is_a_false_start = !history.holds_work() && (tries_again || !next::has_finished(&history, &earlier));
    if is_a_false_start && earlier.conflict(&wanted).is_some() {
        return Ok(Agreement { settings: wanted, begins_a_pass: true });
    }
    Ok(Agreement { settings: earlier.extended(wanted)?, begins_a_pass: tries_again })
}

/// Puts the settings in the journal, unless it has them, and copies them to `run.json`.
pub(super) fn record_plan(journal: &Journal, folder: &RunFolder, settings: &Settings, flags: &Flags) -> Result<()> {
    let is_on_record =
        journal.history().plan.as_ref().is_some_and(|plan| plan.settings == *settings && plan.flags == *flags);
    if !is_on_record {
        journal.append(Entry::Planned { settings: Box::new(settings.clone()), flags: flags.clone() })?;
    }
    folder.save_settings(settings)
}
