//! Parsed modules, kept so that tasks which share a context or a library parse it once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::files::read_text;
use crate::tla::lexical::{Header, without_comments};
use crate::tla::outline::Outline;
use crate::tla::respell::{respelled, with_theorems_as_proved};
use crate::tla::syntax::Module;
use crate::tla::{BUILT_IN_MODULES, SourceFile};
use crate::toolchain::Toolchain;

/// Past this much text the memory starts afresh, which bounds it on any suite.
const MAX_REMEMBERED_BYTES: usize = 2 << 20;

/// A module as tlapm and the audit get it, with brackets where tlapm would misread it.
pub struct Parsed {
    pub module: Module,
    pub outline: Arc<Outline>,
}

#[derive(Default)]
pub struct ParsedModules(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    modules: HashMap<Digest, Arc<Parsed>>,
    bytes: usize,
}

impl ParsedModules {
    pub fn get(&self, toolchain: &Toolchain, file: &SourceFile) -> Result<Arc<Parsed>> {
        let (name, text) = (&file.module, file.text.as_str());
        let key = Digest::of(text);
        if let Some(known) = self.0.lock().unwrap().modules.get(&key) {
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
        if remembered.bytes > MAX_REMEMBERED_BYTES {
            *remembered = Default::default();
        }
        remembered.bytes += text.len();
        remembered.modules.insert(key, parsed.clone());
        Ok(parsed)
    }
}

/// `main`, then every module that it reaches, without comments. The task's context comes before the libraries.
pub fn closure(toolchain: &Toolchain, main: SourceFile, context: &[SourceFile]) -> Result<Vec<SourceFile>> {
    let mut modules = vec![main];
    let mut next = 0;
    while let Some(importer) = modules.get(next) {
        for name in Header::read(&importer.text).unwrap_or_default().imports {
            if modules.iter().any(|known| known.module == name) {
                continue;
            }
            let text = match (context.iter().find(|file| file.module == name), toolchain.library(&name)) {
                (Some(file), _) => without_comments(&file.text),
                (None, Some(path)) => without_comments(&read_text(&path)?),
                (None, None) if is_built_in(&name) => continue,
                (None, None) => anyhow::bail!("module {name} is in neither the task's context nor the libraries"),
            };
            modules.push(SourceFile::new(name, text));
        }
        next += 1;
    }
    Ok(modules)
}

pub fn reaches(toolchain: &Toolchain, task: &Task, module: &str) -> bool {
    let modules = closure(toolchain, task.file.clone(), &task.context);
    modules.is_ok_and(|modules| modules.iter().any(|file| file.module == module))
}

pub fn is_built_in(module: &str) -> bool {
    BUILT_IN_MODULES.contains(&module)
}
