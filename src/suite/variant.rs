//! The same tasks under other names and with no comments, so that a proof that was learnt by heart does not fit.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::libraries::PROOF_LIBRARIES;
use super::task::Task;
use crate::tla::SourceFile;
use crate::tla::builtin::Builtin;
use crate::tla::outline::{Outline, UnitKind};
use crate::tla::rename::{Renaming, names};
use crate::tla::syntax::Module;
use crate::tla::template::without_remarks;

/// Finds a library by name.
pub type Libraries = Arc<dyn Fn(&str) -> Option<Arc<Outline>> + Send + Sync>;

#[derive(Clone)]
pub struct Variant {
    pub seed: u64,
    pub libraries: Libraries,
}

impl std::fmt::Debug for Variant {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "variant {}", self.seed)
    }
}

struct Plan {
    renaming: Renaming,
    /// Each file of the task, unless it stands in for a library and so stays as it is.
    modules: Vec<Option<Module>>,
}

impl Variant {
    pub fn of(&self, task: &Task) -> Result<Task> {
        let Plan { renaming, modules } = self.plan(task)?;
        let mut files = task.files().zip(modules).map(|(file, module)| match module {
            Some(module) => {
                SourceFile { module: renaming.of(&file.module).to_owned(), text: respelled(&module, &renaming) }
            }
            None => file.clone(),
        });
        let file = files.next().expect("a task has its own file");
        let mut context: Vec<SourceFile> = files.collect();
        context.sort_by(|a, b| a.module.cmp(&b.module));
        Task::new(&task.id, task.mode, file, context)
    }

    /// `answer` to the plain `task`, as an answer to its variant. Text that cannot be parsed stays as it is.
    pub fn translated(&self, task: &Task, answer: &str) -> Result<String> {
        let mut renaming = self.plan(task)?.renaming;
        let parsed = Module::parse(without_remarks(answer)).ok();
        let is_plain = |module: &Module| module.declared_names().next().is_some_and(|name| name == task.file.module);
        let Some(module) = parsed.filter(is_plain) else { return Ok(answer.to_owned()) };
        let own: BTreeSet<String> = module.declared_names().filter(|name| !renaming.has(name)).collect();
        let (clashing, free): (Vec<_>, Vec<_>) = own.iter().partition(|name| renaming.gives(name));
        free.iter().for_each(|name| renaming.keep(name));
        clashing.iter().for_each(|name| renaming.add(name, self.seed));
        Ok(respelled(&module, &renaming))
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        let is_library = |name: &str| name != task.file.module && (self.libraries)(name).is_some();
        let (mut modules, mut outlines) = (Vec::new(), Vec::new());
        for file in task.files() {
            let module =
                Module::parse(without_remarks(&file.text)).with_context(|| format!("cannot read {}", file.name()))?;
            outlines.push(Arc::new(Outline::of(&module)));
            modules.push(Some(module).filter(|_| !is_library(&file.module)));
        }
        let find =
            |name: &str| outlines.iter().find(|own| own.name == name).cloned().or_else(|| (self.libraries)(name));
        let mut staying: HashSet<String> = Builtin::names().map(str::to_owned).collect();
        let reached = outlines.iter().flat_map(|outline| outline.dependencies(&find));
        for library in reached.filter(|outline| is_library(&outline.name)) {
            staying.extend(library.names().chain([&library.name]).cloned());
        }
        // The prompt names the aliases of libraries.
        let instances = outlines[0].units.iter().filter(|unit| unit.kind == UnitKind::Instance);
        staying.extend(
            instances
                .filter(|unit| unit.imports.iter().all(|name| is_library(name)))
                .flat_map(|unit| unit.names.clone()),
        );

        let declared: BTreeSet<String> = modules.iter().flatten().flat_map(Module::declared_names).collect();
        let mut taken = staying.clone();
        for module in modules.iter().flatten() {
            taken.extend(
                names(module.root())
                    .map(|name| module.text_of(name).to_owned())
                    .filter(|name| !declared.contains(name)),
            );
        }
        // An answer may import these.
        taken.extend(
            PROOF_LIBRARIES
                .iter()
                .filter_map(|name| (self.libraries)(name))
                .flat_map(|library| Vec::from_iter(library.names().cloned())),
        );
        let mut renaming = Renaming::avoiding(taken);
        declared.iter().filter(|name| !staying.contains(*name)).for_each(|name| renaming.add(name, self.seed));
        Ok(Plan { renaming, modules })
    }
}

/// Without what follows the module's end, or the blank lines that its comments have left.
fn respelled(module: &Module, renaming: &Renaming) -> String {
    let text = renaming.apply(module, 0..module.root().end_byte());
    let mut lines: Vec<&str> = text.lines().map(str::trim_end).skip_while(|line| line.is_empty()).collect();
    lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
    lines.into_iter().flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn comments_and_names_go_and_fields_markers_and_libraries_stay() {
    let body = "EXTENDS Naturals (* A queue. *)\nVARIABLE size\nGrown == [size |-> size + 1].size \\in Nat \\* Why.\nTHEOREM Grown";
    let text = format!(
        "Queue\n---- MODULE Queue ----\n{body}\n\\* BEGIN AGENT PROOF\nPROOF OBVIOUS\n\\* END AGENT PROOF\n====\nQueue"
    );
    let task =
        Task::new("Q.tla", super::mode::Mode::ProofCompletion, SourceFile { module: "Queue".into(), text }, Vec::new())
            .unwrap();
    let variant = Variant { seed: 1, libraries: Arc::new(|_| None) };
    let respelled = variant.of(&task).unwrap();
    let counts =
        ["ueue", "Why", "Grown", "size", "Nat", "AGENT PROOF"].map(|word| respelled.file.text.matches(word).count());
    assert_eq!(counts, [0, 0, 0, 2, 2, 2], "{}", respelled.file.text);
    let answer = variant.translated(&task, &task.template.fill(&["BY DEF Grown"])).unwrap();
    assert!(respelled.template.locate(&answer).is_ok() && !answer.contains("Grown"), "{answer}");
}
