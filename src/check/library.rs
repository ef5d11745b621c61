//! Parsed modules, kept so that tasks which share a context or a library parse it once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::prover::Budget;
use super::round::run_tlapm;
use super::{Checker, Options, StepCache};
use crate::audit::on_a_deep_stack;
use crate::suite::{SourceFile, Task};
use crate::support::digest::Digest;
use crate::support::files::read_text;
use crate::tla::BUILT_IN_MODULES;
use crate::tla::lexical::{Header, without_comments};
use crate::tla::outline::Outline;
use crate::tla::resolve::Reader;
use crate::tla::respell::respelled;
use crate::tla::syntax::Module;
use crate::toolchain::Toolchain;

/// Past this much text the memory starts afresh, which bounds it on any suite.
const MAX_REMEMBERED_BYTES: usize = 2 << 20;

/// A module as tlapm and the audit get it, with brackets where tlapm would misread it.
pub struct Parsed {
    pub module: Module,
    pub outline: Arc<Outline>,
}

#[derive(Default)]
pub struct ParsedModules(Mutex<(HashMap<Digest, Arc<Parsed>>, usize)>);

impl ParsedModules {
    pub fn get(&self, name: &str, text: &str) -> Result<Arc<Parsed>> {
        let key = Digest::of(text);
        if let Some(known) = self.0.lock().unwrap().0.get(&key) {
            return Ok(known.clone());
        }
        let module = Module::parse(text).with_context(|| format!("cannot read module {name}"))?;
        let module = respelled(&module).unwrap_or(module);
        let parsed = Arc::new(Parsed { outline: Arc::new(Outline::of(&module)), module });
        let mut remembered = self.0.lock().unwrap();
        if remembered.1 > MAX_REMEMBERED_BYTES {
            *remembered = Default::default();
        }
        remembered.1 += text.len();
        remembered.0.insert(key, parsed.clone());
        Ok(parsed)
    }
}

/// What a task's text means.
pub struct Reading<'a> {
    pub main: &'a Module,
    /// The main one, then all that it reaches.
    pub modules: Vec<&'a Module>,
    /// One for each module.
    pub outlines: Vec<Arc<Outline>>,
    pub reader: Reader<'a>,
}

impl Checker {
    /// Whether the rules, SANY and tlapm all read the untouched task. No prover runs.
    pub fn tools_read(&self, task: &Task, options: &Options) -> bool {
        let text = without_comments(&task.file.text);
        let after_the_end = text.lines().count() + 1;
        let tlapm_reads = |modules: Vec<_>| {
            let ran = self.with_tools(options, |tools| run_tlapm(tools, &modules, Budget::Short, after_the_end));
            ran.is_ok_and(|ran| ran.cut_short.is_none())
        };
        self.parse(task, task.file.text.as_bytes(), options, &StepCache::default()).report().is_none()
            && closure(&self.toolchain, (task.file.module.clone(), text), &task.context).is_ok_and(tlapm_reads)
    }

    /// Does `work` on `text`, in the context of `task`. Runs no tool, and gives `None` for what cannot be read.
    pub fn read<T: Send>(&self, task: &Task, text: &str, work: impl FnOnce(&Reading) -> T + Send) -> Option<T> {
        let texts = closure(&self.toolchain, (task.file.module.clone(), text.to_owned()), &task.context).ok()?;
        let context = texts[1..].iter().map(|(name, text)| self.parsed.get(name, text).ok());
        let (main, context): (_, Vec<_>) = (Module::parse(text).ok()?, context.collect::<Option<_>>()?);
        let read = || {
            let modules: Vec<&Module> = std::iter::once(&main).chain(context.iter().map(|one| &one.module)).collect();
            let outlines =
                std::iter::once(Arc::new(Outline::of(&main))).chain(context.iter().map(|one| one.outline.clone()));
            let reader = Reader::new(&main, &modules[1..], &|_| false);
            work(&Reading { main: &main, modules, outlines: outlines.collect(), reader })
        };
        on_a_deep_stack(read).ok()?.ok()
    }
}

/// `main`, then every module that it reaches, without comments. The task's context comes before the libraries.
pub fn closure(toolchain: &Toolchain, main: (String, String), context: &[SourceFile]) -> Result<Vec<(String, String)>> {
    let mut modules = vec![main];
    let mut next = 0;
    while let Some((_, text)) = modules.get(next) {
        for name in Header::read(text).unwrap_or_default().imports {
            if modules.iter().any(|(known, _)| *known == name) {
                continue;
            }
            let text = match (context.iter().find(|file| file.module == name), toolchain.library(&name)) {
                (Some(file), _) => without_comments(&file.text),
                (None, Some(path)) => without_comments(&read_text(&path)?),
                (None, None) if is_built_in(&name) => continue,
                (None, None) => anyhow::bail!("module {name} is in neither the task's context nor the libraries"),
            };
            modules.push((name, text));
        }
        next += 1;
    }
    Ok(modules)
}

pub fn reaches(toolchain: &Toolchain, task: &Task, module: &str) -> bool {
    let modules = closure(toolchain, (task.file.module.clone(), task.file.text.clone()), &task.context);
    modules.is_ok_and(|modules| modules.iter().any(|(name, _)| name == module))
}

pub fn is_built_in(module: &str) -> bool {
    BUILT_IN_MODULES.contains(&module)
}
