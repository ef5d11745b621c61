//! Givens that make a task a free pass: one that says what is to be proved, or several that contradict each other.

use std::collections::BTreeSet;
use std::fmt;

use super::verdicts::{Effort, Judged, Verdicts};
use crate::check::{Checker, Reading};
use crate::suite::{Mode, PROOF_LIBRARIES, Task};
use crate::tla::SourceFile;
use crate::tla::lexical::without_comments;
use crate::tla::outline::{Outline, Unit, UnitKind};
use crate::tla::resolve::{Meaning, head_symbol};
use crate::tla::rewrite::Expanded;
use crate::tla::syntax::{Node, children, indented};
use crate::tla::template::{BEGIN_PROOF, END_PROOF, Hole, PLACEHOLDER};
use crate::tla::term::{Binder, Head, Term};

/// A theorem of a task that the task also gives.
pub struct Restated {
    /// The task's id or, in a module task, the theorem's.
    pub id: String,
    /// The given's name, if it can be cited with no prefix.
    name: Option<String>,
}

impl fmt::Display for Restated {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let given = self.name.as_deref().unwrap_or("an unnamed fact, or a theorem of an instance or a library,");
        write!(out, "{given} is given, and already states {}", self.id)
    }
}

/// Statements are compared by their meaning, whatever their layout, brackets and bound names. Runs no tool.
pub fn restated(checker: &Checker, task: &Task) -> Vec<Restated> {
    let ids = task.template.holes.iter().filter_map(|hole| match hole {
        Hole::Proof(id) => Some(id.clone().unwrap_or_else(|| task.id.clone())),
        Hole::Helpers => None,
    });
    let found = checker.read(task, &with_every_import(checker, task), |reading| {
        let theorems = task.theorems(reading.main).ok()?;
        // The other theorems of a module task count only once they are proved.
        let first = *theorems.first()?;
        let givens = reading.reader.facts_before(first);
        let restates = |(id, theorem)| {
            let statement = Node::child_by_field_name(&theorem, "statement")?;
            let goal = reading.reader.sequent(statement, &reading.reader.main_scope()).ok()?.term();
            let is_goal = |given: &Term| Expanded::default().alike(given, &goal);
            givens.iter().any(is_goal).then(|| {
                let named = named_facts(reading, first, |_| true).into_iter().find(|fact| is_goal(&fact.term));
                Restated { id, name: named.map(|fact| fact.citation) }
            })
        };
        Some(ids.zip(theorems).filter_map(restates).collect())
    });
    found.flatten().unwrap_or_default()
}

/// The task's text, with the libraries of theorems that an answer could import.
fn with_every_import(checker: &Checker, task: &Task) -> String {
    if !task.may_import_libraries() {
        return task.file.text.clone();
    }
    let libraries = PROOF_LIBRARIES.iter().filter(|library| checker.toolchain.library(library).is_some());
    let imports: String = libraries.map(|library| format!("Every{library} == INSTANCE {library}\n")).collect();
    let body = |hole: &Hole| if *hole == Hole::Helpers { imports.as_str() } else { PLACEHOLDER };
    task.template.fill(&task.template.holes.iter().map(body).collect::<Vec<_>>())
}

struct Fact {
    citation: String,
    term: Term,
}

fn is_fact(unit: &Unit) -> bool {
    matches!(unit.kind, UnitKind::Theorem | UnitKind::Assumption)
}

/// The theorems and assumptions that `theorem` can cite by a bare name, of the modules that `is_wanted` picks.
fn named_facts(reading: &Reading, theorem: Node, is_wanted: impl Fn(&Outline) -> bool) -> Vec<Fact> {
    let units = reading.outlines.iter().filter(|outline| is_wanted(outline)).flat_map(|outline| &outline.units);
    let names: BTreeSet<&String> = units.filter(|unit| is_fact(unit)).flat_map(|unit| &unit.names).collect();
    let fact = |name: &String| match reading.reader.lookup(name, &reading.reader.main_scope()) {
        Ok(Meaning::Value(value)) if reading.reader.is_stated_before(&value, theorem) => {
            Some(Fact { citation: name.clone(), term: value.term })
        }
        _ => None,
    };
    names.into_iter().filter_map(fact).collect()
}

/// Tries to prove `FALSE` from the task's own assumptions and givens, with short budgets. A pass is a contradiction.
pub(super) fn attempts_at_false(task: &Task, verdicts: &Verdicts) -> Vec<Judged> {
    let probes = verdicts.checker.read(task, &task.file.text, |reading| Probes::of(task, reading)).flatten();
    let Some(Probes { task, proofs }) = probes else { return Vec::new() };
    proofs.iter().map(|proof| verdicts.check(&task, &task.template.fill(&[proof]), Effort::Short)).collect()
}

struct Probes {
    /// It states `FALSE` in place of the first theorem.
    task: Task,
    proofs: Vec<String>,
}

impl Probes {
    fn of(task: &Task, reading: &Reading) -> Option<Self> {
        let theorem = *task.theorems(reading.main).ok()?.first()?;
        let is_own = |outline: &Outline| task.files().any(|file| file.module == outline.name);
        // One fact about operators would keep Z3 from trying at all.
        let mut facts = named_facts(reading, theorem, is_own);
        facts.retain(|fact| !declares_an_operator(&fact.term));
        let unnamed = unnamed_facts(reading, theorem, is_own);
        let has_smt = reading.reader.lookup("SMT", &reading.reader.main_scope()).is_ok();
        let citing = |facts: &[Fact]| {
            let cited: Vec<&str> =
                facts.iter().map(|fact| &fact.citation).chain(&unnamed).map(String::as_str).collect();
            (!cited.is_empty()).then(|| format!("BY {}{}", if has_smt { "SMT, " } else { "" }, cited.join(",\n")))
        };
        let mut proofs = vec![citing(&facts)?];

        // What is about states is too large to expand.
        facts.retain(|fact| fact.term.is_constant());
        let mut definitions = BTreeSet::new();
        let constant_givens = reading.reader.facts_before(theorem).into_iter().filter(|given| given.is_constant());
        constant_givens.for_each(|given| add_definitions(&given, &mut definitions));
        let own_names: BTreeSet<&String> =
            reading.outlines.iter().filter(|outline| is_own(outline)).flat_map(|outline| outline.names()).collect();
        definitions.retain(|name| own_names.contains(name) && is_definition(reading, name));
        let definitions = Vec::from_iter(definitions).join(",\n");
        proofs.extend(citing(&facts).filter(|_| !definitions.is_empty()).map(|by| format!("{by}\nDEF {definitions}")));

        let before = without_comments(&reading.main.text()[..theorem.start_byte()]);
        let text = format!("{before}\nTHEOREM FALSE\n{BEGIN_PROOF}\n{PLACEHOLDER}\n{END_PROOF}\n====\n");
        let file = SourceFile { module: task.file.module.clone(), text };
        Some(Self { task: Task::new(&task.id, Mode::ProofCompletion, file, task.context.clone()).ok()?, proofs })
    }
}

/// The formulas by which `theorem` can cite the facts that have no name, of the modules that `is_wanted` picks.
fn unnamed_facts(reading: &Reading, theorem: Node, is_wanted: impl Fn(&Outline) -> bool) -> Vec<String> {
    let named = |name: &str| reading.outlines.iter().find(|outline| outline.name == name).cloned();
    let extended = reading.outlines[0].lineage(&named);
    let mut formulas = Vec::new();
    for (position, (outline, module)) in reading.outlines.iter().zip(&reading.modules).enumerate() {
        let is_in_scope = position == 0 || extended.iter().any(|other| other.name == outline.name);
        let units = outline.units.iter().zip(module.units()).filter(|_| is_in_scope && is_wanted(outline));
        let earlier = units.take_while(|(unit, _)| position > 0 || unit.range.start < theorem.start_byte());
        for (_, node) in earlier.filter(|(unit, _)| is_fact(unit) && unit.names.is_empty()) {
            let statement = node.child_by_field_name("statement").or(children(node).last());
            let formula = statement.filter(|statement| statement.kind() != "assume_prove");
            formulas.extend(formula.map(|formula| format!("(\n{})", indented(module.text(), formula.byte_range()))));
        }
    }
    formulas
}

fn declares_an_operator(term: &Term) -> bool {
    let is_operator = matches!(term.head, Head::Bind(Binder::New, _)) && term.bound().any(|new| !new.shape.is_empty());
    is_operator || term.parts.iter().any(declares_an_operator)
}

fn add_definitions(term: &Term, names: &mut BTreeSet<String>) {
    if let Some(symbol) = term.symbol()
        && let Some(Ok(body)) = symbol.definition().map(|definition| &definition.body)
        && names.insert(symbol.name.clone())
    {
        add_definitions(body, names);
    }
    term.parts.iter().for_each(|part| add_definitions(part, names));
}

fn is_definition(reading: &Reading, name: &str) -> bool {
    match reading.reader.lookup(name, &reading.reader.main_scope()) {
        Ok(Meaning::Value(value)) => head_symbol(&value.term).is_some_and(|symbol| symbol.definition().is_some()),
        _ => false,
    }
}
