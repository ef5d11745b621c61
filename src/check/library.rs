//! Parsed modules, kept so that tasks which share a context or a library parse it once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::suite::{SourceFile, Task};
use crate::support::digest::Digest;
use crate::support::files::read_text;
use crate::tla::BUILT_IN_MODULES;
use crate::tla::lexical::{Header, without_comments};
use crate::tla::outline::Outline;
use crate::tla::respell::{respelled, with_theorems_as_proved};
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
    pub fn get(&self, toolchain: &Toolchain, name: &str, text: &str) -> Result<Arc<Parsed>> {
        let key = Digest::of(text);
        if let Some(known) = self.0.lock().unwrap().0.get(&key) {
            return Ok(known.clone());
        }
        let mut module = Module::parse(text).with_context(|| format!("cannot read module {name}"))?;
        // By its name, as some tasks bring their own copy of a library.
        if toolchain.library(name).is_some() {
            module = with_theorems_as_proved(module)
                .with_context(|| format!("SANY and tlapm read a theorem of {name} differently; give it brackets"))?;
        }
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
