//! Reads a task, and proves nothing.

use std::sync::Arc;

use super::cache::StepCache;
use super::checker::Checker;
use super::library::closure;
use super::options::Options;
use super::prover::Budget;
use super::round::{Ran, run_tlapm};
use crate::audit::{Refutable, on_a_deep_stack};
use crate::suite::Task;
use crate::tla::SourceFile;
use crate::tla::lexical::without_comments;
use crate::tla::outline::{Outline, Unit};
use crate::tla::resolve::Reader;
use crate::tla::syntax::Module;

/// What a task's text means.
pub(crate) struct Reading<'a> {
    pub main: &'a Module,
    /// The main one, then all that it reaches.
    pub modules: Vec<&'a Module>,
    /// One for each module.
    pub outlines: Vec<Arc<Outline>>,
    pub reader: Reader<'a>,
}

impl Checker {
    /// Whether the rules, SANY and tlapm all read the untouched task. No prover runs.
    pub(crate) fn tools_read(&self, task: &Task, options: &Options) -> bool {
        self.parse(task, task.file.text.as_bytes(), options, &StepCache::default()).report().is_none()
            && self.tlapm_reads(task, options).is_some_and(|ran| ran.cut_short.is_none())
    }

    /// What tlapm makes of the untouched task, spelled as a check spells it, if it can be asked. No prover runs.
    pub(super) fn tlapm_reads(&self, task: &Task, options: &Options) -> Option<Ran> {
        let text = without_comments(&task.file.text);
        let after_the_end = text.lines().count() + 1;
        let mut modules = closure(&self.toolchain, SourceFile::new(&task.file.module, text), &task.context).ok()?;
        for file in &mut modules {
            file.text = self.parsed(file).ok()?.module.text().to_owned();
        }
        self.with_tools(options, |tools| run_tlapm(tools, &modules, Budget::Short, after_the_end)).ok()
    }

    /// The lines of the submitted steps of `text` that have a countermodel. Runs no tool.
    pub fn refuted_lines(&self, task: &Task, text: &str) -> Vec<usize> {
        let regions = task.template.locate(text).unwrap_or_default();
        let is_submitted =
            |unit: &Unit| regions.iter().any(|own| own.start < unit.range.end && unit.range.start < own.end);
        let refuted = self.read(task, text, |reading| {
            let submitted = reading.outlines[0].units.iter().enumerate().filter(|(_, unit)| is_submitted(unit));
            let steps = submitted.flat_map(|(position, _)| Refutable::all_of(&reading.modules, position));
            steps.filter(|step| step.is_refuted(|_| true)).map(|step| step.place().start().line).collect()
        });
        refuted.unwrap_or_default()
    }

    /// Does `work` on `text`, in the context of `task`. Runs no tool, and gives `None` for what cannot be read.
    pub(crate) fn read<T: Send>(&self, task: &Task, text: &str, work: impl FnOnce(&Reading) -> T + Send) -> Option<T> {
        let texts = closure(&self.toolchain, SourceFile::new(&task.file.module, text), &task.context).ok()?;
        let (main, context) = (Module::parse(text).ok()?, self.context_of(&texts).ok()?);
        let read = || {
            let modules: Vec<&Module> = std::iter::once(&main).chain(context.iter().map(|one| &one.module)).collect();
            let outlines =
                std::iter::once(Arc::new(Outline::of(&main))).chain(context.iter().map(|one| one.outline.clone()));
            let reader = Reader::new(&main, &modules[1..], &[]);
            work(&Reading { main: &main, modules, outlines: outlines.collect(), reader })
        };
        on_a_deep_stack(read).ok()?.ok()
    }
}
