//! Fills a task with the human proof from its specification.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Entry, Mode, SourceFile, Suite, Task, unlisted};
use crate::tla::outline::{Outline, Resolver, Unit, UnitKind};
use crate::tla::proof::{has_proof, is_claim, proof_of};
use crate::tla::slice::reachable;
use crate::tla::syntax::{Module, Node, child, descendants};
use crate::tla::template::Hole;

/// The filled-in task, or `None` if the suite has no complete human proof for it.
pub fn human_proof(suite: &Suite, entry: &Entry, task: &Task, libraries: Resolver) -> Result<Option<String>> {
    let Some(variant) = &suite.variant else { return filled(suite, entry, task, libraries) };
    let plain = suite.load_plain(entry)?;
    filled(suite, entry, &plain, libraries)?.map(|proof| variant.translated(&plain, &proof)).transpose()
}

fn filled(suite: &Suite, entry: &Entry, task: &Task, libraries: Resolver) -> Result<Option<String>> {
    let Some(path) = suite.sources().map(|folder| folder.join(&entry.spec_id)).filter(|path| path.is_file()) else {
        return Ok(None);
    };
    let source = parse(&SourceFile::read(&path)?)?;
    let posed = parse(&task.file)?;
    let holes = task.template.locate(&task.file.text).expect("a task matches its own template");
    let mut targets = Vec::new();
    for (hole, range) in task.template.holes.iter().zip(holes) {
        if *hole != Hole::Helpers {
            let theorem = posed
                .units()
                .find(|unit| unit.byte_range().contains(&range.start))
                .context("a proof region has no theorem")?;
            targets.push(counterpart(&posed, theorem, &source).filter(|found| is_complete(&source, *found)));
        }
    }
    if targets.iter().all(Option::is_none) {
        return Ok(None);
    }
    if task.mode == Mode::ProofCompletion {
        let proofs = targets.iter().flatten().filter_map(|theorem| proof_of(*theorem));
        let bodies: Vec<_> = proofs.map(|proof| indented(source.text(), proof.byte_range())).collect();
        return Ok(Some(task.template.fill(&bodies)));
    }
    let siblings = unlisted::imported_files(&path, &[])?
        .iter()
        .map(|path| parse(&SourceFile::read(path)?))
        .collect::<Result<Vec<_>>>()?;
    let scope = Scope::of(task, &posed, libraries)?;
    Ok(Some(task.template.fill(&from_scratch(&source, &siblings, &targets, &scope))))
}

fn parse(file: &SourceFile) -> Result<Module> {
    Module::parse(file.text.as_str()).with_context(|| format!("cannot read {}", file.name()))
}

/// The theorem of `source` with the same name or, for one with no name, the same statement.
fn counterpart<'a>(posed: &Module, theorem: Node, source: &'a Module) -> Option<Node<'a>> {
    let part =
        |module: &Module, theorem: Node, field| theorem.child_by_field_name(field).map(|node| module.spelling(node));
    let field = if theorem.child_by_field_name("name").is_some() { "name" } else { "statement" };
    let namesakes = source
        .units()
        .filter(|unit| unit.kind() == "theorem" && part(source, *unit, field) == part(posed, theorem, field));
    namesakes.min_by_key(|found| !is_complete(source, *found))
}

/// Whether `theorem` has a proof, and every claim in it one other than `OMITTED`.
fn is_complete(module: &Module, theorem: Node) -> bool {
    has_proof(theorem)
        && descendants(theorem)
            .all(|node| if is_claim(node) { proof_of(node).is_some() } else { module.text_of(node) != "OMITTED" })
}

/// The text of `range`, with its first line at its original column.
pub(super) fn indented(text: &str, range: Range<usize>) -> String {
    let column = text[..range.start].rsplit('\n').next().map_or(0, |line| line.chars().count());
    format!("{}{}\n", " ".repeat(column), text[range].trim_end())
}

/// The names that a from-scratch task can see.
struct Scope {
    defined: HashSet<String>,
    /// Library names that it reaches only as `Alias!Name`, with their aliases.
    aliased: HashMap<String, String>,
    /// Whether the helper region may import proof libraries itself.
    imports_libraries: bool,
}

impl Scope {
    fn of(task: &Task, posed: &Module, libraries: Resolver) -> Result<Self> {
        let context: Vec<Arc<Outline>> =
            task.context.iter().map(|file| Ok(Arc::new(Outline::of(&parse(file)?)))).collect::<Result<_>>()?;
        let resolve =
            |name: &str| context.iter().find(|outline| outline.name == name).cloned().or_else(|| libraries(name));
        let outline = Outline::of(posed);
        let mut aliased = HashMap::new();
        for unit in outline.units.iter().filter(|unit| unit.kind == UnitKind::Instance) {
            if let (Some(alias), Some(library)) =
                (unit.names.first(), unit.imports.first().and_then(|name| libraries(name)))
            {
                for name in visible_names(&library, &resolve) {
                    aliased.entry(name).or_insert_with(|| alias.clone());
                }
            }
        }
        Ok(Self { defined: visible_names(&outline, &resolve), aliased, imports_libraries: task.may_import_libraries() })
    }
}

/// The names that `outline` defines, or gets from `EXTENDS` and unnamed instances.
fn visible_names(outline: &Outline, resolve: Resolver) -> HashSet<String> {
    let merged = outline.units.iter().filter(|unit| unit.names.is_empty()).flat_map(|unit| &unit.imports);
    let inherited = merged.filter_map(|name| resolve(name)).flat_map(|imported| visible_names(&imported, resolve));
    outline.names().cloned().chain(inherited).collect()
}

/// The helper region, then one proof for each target.
fn from_scratch(source: &Module, siblings: &[Module], targets: &[Option<Node>], scope: &Scope) -> Vec<String> {
    let own = Arc::new(Outline::of(source));
    let others: Vec<Arc<Outline>> = siblings.iter().map(|module| Arc::new(Outline::of(module))).collect();
    let mut outlines = extended(&own, &others);
    outlines.push(own);
    let last = outlines.len() - 1;
    let starts: Vec<usize> = targets.iter().flatten().map(|theorem| theorem.start_byte()).collect();
    let end = starts.iter().max().copied().unwrap_or(0);
    let is_target = |module: usize, unit: &Unit| module == last && starts.contains(&unit.range.start);
    let is_directive =
        |module: usize, unit: &Unit| module == last && unit.kind == UnitKind::UseOrHide && unit.range.start < end;
    let borrowed: Vec<&Outline> = outlines.iter().map(Arc::as_ref).collect();
    let needed =
        reachable(&borrowed, |module, unit| is_target(module, unit) || is_directive(module, unit), |_, _| true);

    let mut writer = Writer { scope, defined: HashSet::new(), facts: Vec::new() };
    let mut helpers = String::new();
    let mut proofs = HashMap::new();
    for (index, outline) in outlines.iter().enumerate() {
        let module = siblings.iter().find(|module| module.text() == outline.text).unwrap_or(source);
        for ((unit, node), _) in
            outline.units.iter().zip(module.units()).zip(&needed[index]).filter(|(_, needed)| **needed)
        {
            let is_new = unit.names.iter().all(|name| !scope.defined.contains(name) && !writer.defined.contains(name));
            match unit.kind {
                UnitKind::Theorem if is_target(index, unit) => {
                    drop(proofs.insert(node.start_byte(), writer.proof(module, node)))
                }
                UnitKind::Theorem | UnitKind::Definition if is_new && (index < last || unit.range.start < end) => {
                    writer.defined.extend(unit.names.iter().cloned());
                    helpers += &writer.unit(module, node);
                }
                UnitKind::UseOrHide => helpers += &writer.directive(module, node),
                _ => {}
            }
        }
    }
    if scope.imports_libraries {
        let imports = outlines.iter().flat_map(|outline| &outline.units).flat_map(|unit| &unit.imports);
        let libraries = super::PROOF_LIBRARIES.iter().filter(|library| imports.clone().any(|name| name == *library));
        helpers.insert_str(0, &libraries.map(|library| format!("LOCAL INSTANCE {library}\n")).collect::<String>());
    }
    let proof = |target: &Option<Node>| {
        target.and_then(|theorem| proofs.remove(&theorem.start_byte())).unwrap_or("PROOF OMITTED".into())
    };
    std::iter::once(helpers).chain(targets.iter().map(proof)).collect()
}

/// The modules among `others` that `outline` extends, directly or not, each after those that it extends.
fn extended(outline: &Outline, others: &[Arc<Outline>]) -> Vec<Arc<Outline>> {
    let only_extends = |outline: &Outline| Outline {
        units: outline.units.iter().filter(|unit| unit.kind == UnitKind::Extends).cloned().collect(),
        ..outline.clone()
    };
    let named = |name: &str| others.iter().find(|other| other.name == name);
    let order = only_extends(outline).dependencies(&|name| named(name).map(|other| Arc::new(only_extends(other))));
    order.iter().filter_map(|outline| named(&outline.name).cloned()).collect()
}

/// Rewrites units of a specification to fit the regions of a task.
struct Writer<'a> {
    scope: &'a Scope,
    defined: HashSet<String>,
    /// Facts that a module-level `USE` has made usable. The helper region allows only `USE DEF`.
    facts: Vec<String>,
}

impl Writer<'_> {
    fn unit(&self, module: &Module, node: Node) -> String {
        match proof_of(node) {
            Some(proof) => indented(module.text(), node.start_byte()..proof.start_byte()) + &self.proof(module, node),
            None => self.qualified(module, node, node.start_byte()),
        }
    }

    fn directive(&mut self, module: &Module, node: Node) -> String {
        let keyword = if module.text_of(node).starts_with("USE") { "USE" } else { "HIDE" };
        let part = |kind| child(node, "use_body").and_then(|body| child(body, kind));
        let facts = part("use_body_expr").into_iter().flat_map(crate::tla::syntax::children);
        for fact in
            facts.map(|fact| self.qualified(module, fact, fact.start_byte()).trim().to_owned()).collect::<Vec<_>>()
        {
            self.facts.retain(|known| *known != fact);
            self.facts.extend((keyword == "USE").then_some(fact));
        }
        part("use_body_def")
            .map_or_else(String::new, |definitions| format!("{keyword} {}\n", module.text_of(definitions)))
    }

    fn proof(&self, module: &Module, theorem: Node) -> String {
        let Some(proof) = proof_of(theorem) else { return String::new() };
        if self.facts.is_empty() {
            return self.qualified(module, proof, proof.start_byte());
        }
        let facts = self.facts.join(", ");
        match descendants(proof).find(|node| node.kind() == "proof_step_id") {
            Some(first) => {
                let level = module.text_of(first).split_inclusive('>').next().unwrap_or_default();
                format!("{level} USE {facts}\n{}", self.qualified(module, proof, first.start_byte()))
            }
            None => format!("<1> USE {facts}\n<1> QED\n{}", self.qualified(module, proof, proof.start_byte())),
        }
    }

    /// The text of `node` from `start` on, with library names written `Alias!Name`.
    fn qualified(&self, module: &Module, node: Node, start: usize) -> String {
        let local: HashSet<&str> =
            descendants(node).filter(|inner| inner.kind() == "identifier").map(|inner| module.text_of(inner)).collect();
        let mut text = module.text()[..start].to_owned();
        let mut copied = start;
        for name in descendants(node).filter(|inner| inner.kind() == "identifier_ref") {
            let word = module.text_of(name);
            let is_in_scope = local.contains(word) || self.defined.contains(word) || self.scope.defined.contains(word);
            let is_selector = module.is_selector(name);
            if let Some(alias) = self.scope.aliased.get(word).filter(|_| !is_in_scope && !is_selector) {
                text += &format!("{}{alias}!", &module.text()[copied..name.start_byte()]);
                copied = name.start_byte();
            }
        }
        text += &module.text()[copied..node.end_byte()];
        indented(&text, start..text.len())
    }
}
