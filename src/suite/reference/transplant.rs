//! Moves a human proof into a task from scratch, with all that it uses and the task leaves out.
//!
//! The helper region may hold no `INSTANCE`. So what the proof takes from an instanced module is copied, with the
//! instance's substitutions written out: `I!Inv` becomes `I_Inv`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::names::{Names, Place};
use super::obstacle::Obstacle;
use crate::suite::generate::Specification;
use crate::suite::{PROOF_LIBRARIES, Task};
use crate::tla::outline::{Outline, Resolver, Unit, UnitId, UnitKind, without_local};
use crate::tla::proof::{has_gaps, proof_of};
use crate::tla::syntax::{Module, Node, child, children, column, descendants, indented, is_field, tokens};

#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// In the specification.
    pub theorem: Node<'a>,
    /// In the task.
    pub posed_as: Node<'a>,
}

pub struct Moved {
    pub helpers: String,
    /// One for each target.
    pub proofs: Vec<Written>,
    /// The names, as the author wrote them, of what was copied out of instances.
    pub copies: Vec<String>,
}

type Written = Result<String, Obstacle>;

pub fn into(
    task: &Task,
    posed: &Module,
    specification: &Specification,
    targets: &[Result<Target, Obstacle>],
    libraries: Resolver,
) -> Result<Moved> {
    let context = task.context.iter().map(|file| Ok(Arc::new(Outline::of(&file.parse()?))));
    let given: Vec<_> = std::iter::once(Ok(Arc::new(Outline::of(posed)))).chain(context).collect::<Result<_>>()?;
    let own: Vec<_> = specification.modules.iter().map(|parsed| Arc::new(parsed.outline.clone())).collect();
    let among = |modules: &[Arc<Outline>], name: &str| modules.iter().find(|module| module.name == name).cloned();
    let in_task = |name: &str| among(&given, name).or_else(|| libraries(name));
    let in_source = |name: &str| among(&own, name).or_else(|| libraries(name));
    let mut writer = Writer {
        task,
        posed: &given[0],
        posed_module: posed,
        specification,
        own: &own,
        in_task: Names::new(&in_task),
        in_source: Names::new(&in_source),
        lineage: own[0].lineage(&|name| among(&own, name)),
        helpers: Vec::new(),
        names: HashMap::new(),
        copies: Vec::new(),
    };
    let proofs = targets.iter().map(|target| writer.target(target.clone()?)).collect();
    let end = targets.iter().flatten().map(|target| target.theorem.start_byte()).max();
    writer.add_directives(end.unwrap_or(0));
    Ok(Moved { helpers: writer.helper_region(&given[0].lineage(&in_task)), proofs, copies: writer.copies })
}

/// Where a piece of text stands, and so what its names mean.
#[derive(Clone)]
struct Site {
    place: Place,
    /// The instances through which it is reached, outermost first.
    through: Vec<Place>,
    /// What the names that it binds are called in the task.
    bound: HashMap<String, String>,
    /// A helper comes before the task's theorems, and cannot cite them.
    is_helper: bool,
}

impl Site {
    fn at(&self, place: Place, through: &[Place]) -> Self {
        Self { place, through: through.to_vec(), bound: HashMap::new(), is_helper: self.is_helper }
    }

    /// `I`, `J` and `name` for `I!J!name`.
    fn path<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        self.through.iter().flat_map(|instance| &instance.unit().names).map(String::as_str).chain([name]).collect()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct SourceName {
    module: String,
    path: String,
}

/// What the task calls the first names of a path. The rest select parts of a formula.
struct Spelled {
    spelling: String,
    parts: usize,
}

struct Helper {
    /// Among the modules of the lineage. A copy takes its instance's.
    order: UnitId,
    text: String,
}

/// What a module's `USE` and `HIDE` have made usable.
#[derive(Default)]
struct Usable {
    facts: Vec<String>,
    definitions: Vec<String>,
}

struct Writer<'a> {
    task: &'a Task,
    posed: &'a Outline,
    posed_module: &'a Module,
    specification: &'a Specification,
    /// The specification's modules, its own first.
    own: &'a [Arc<Outline>],
    in_task: Names<'a>,
    in_source: Names<'a>,
    /// The modules that the specification extends.
    lineage: Vec<Arc<Outline>>,
    /// Each after those that it uses.
    helpers: Vec<Helper>,
    /// What each helper is called in the task.
    names: HashMap<SourceName, Written>,
    copies: Vec<String>,
}

impl<'a> Writer<'a> {
    fn module(&self, place: &Place) -> Option<&'a Module> {
        let position = self.own.iter().position(|own| Arc::ptr_eq(own, &place.module))?;
        Some(&self.specification.modules[position].module)
    }

    fn syntax(&self, place: &Place) -> (&'a Module, Node<'a>) {
        let module = self.module(place).expect("nothing is copied out of a library");
        (module, module.units().nth(place.position).expect("an outline has its module's units"))
    }

    fn is_main(&self, place: &Place) -> bool {
        Arc::ptr_eq(&self.own[0], &place.module)
    }

    fn task_has(&self, path: &[&str]) -> bool {
        self.in_task.has(&self.posed.name, path)
    }

    fn site_in_main(&self, position: usize, is_helper: bool) -> Site {
        let place = Place { module: self.own[0].clone(), position };
        Site { place, through: Vec::new(), bound: HashMap::new(), is_helper }
    }

    fn target(&mut self, Target { theorem, posed_as }: Target) -> Written {
        let position = self.own[0].units.iter().position(|unit| unit.range.start == theorem.start_byte());
        let mut site = self.site_in_main(position.expect("a target is a unit of its specification"), false);
        let (module, theorem) = self.syntax(&site.place);
        self.bind_names(&mut site, proof_of(theorem).expect("a target has a proof"));
        // A module task may have respelled the names that the statement binds.
        let bound_by = |module, theorem: Node| {
            theorem.child_by_field_name("statement").map(|statement| declared(module, statement)).unwrap_or_default()
        };
        site.bound.extend(bound_by(module, theorem).into_iter().zip(bound_by(self.posed_module, posed_as)));
        self.proof(&site, theorem)
    }

    /// Gives each name that `node` binds a spelling that is free in the task.
    fn bind_names(&self, site: &mut Site, node: Node) {
        let names = declared(self.syntax(&site.place).0, node);
        let is_foreign = !site.through.is_empty();
        for name in &names {
            let mut spelling = name.clone();
            while self.task_has(&[&spelling])
                || (is_foreign && self.in_source.has(&self.own[0].name, &[&spelling]))
                || (spelling != *name && names.contains(&spelling))
            {
                spelling.push('_');
            }
            site.bound.insert(name.clone(), spelling);
        }
    }

    /// The helper region allows `USE DEF` and `HIDE DEF`. The facts of a `USE` go [into each proof](Self::proof).
    fn add_directives(&mut self, end: usize) {
        let main = self.own[0].clone();
        for (position, unit) in main.units.iter().enumerate().take_while(|(_, unit)| unit.range.start < end) {
            if unit.kind == UnitKind::UseOrHide {
                let site = self.site_in_main(position, true);
                let definitions = self.listed(&site, "use_body_def");
                if !definitions.is_empty() {
                    let keyword = if is_use(&site.place) { "USE" } else { "HIDE" };
                    let text = format!("{keyword} DEF {}\n", definitions.join(", "));
                    self.helpers.push(Helper { order: self.order(&site.place), text });
                }
            }
        }
    }

    /// The items of one list of the directive at `site`. One that cannot be had may well not be needed.
    fn listed(&mut self, site: &Site, list: &str) -> Vec<String> {
        let body = child(self.syntax(&site.place).1, "use_body");
        let items = body.and_then(|body| child(body, list)).into_iter().flat_map(children);
        items.filter_map(|item| self.inline(site, item).ok()).collect()
    }

    fn usable_at(&mut self, site: &Site) -> Usable {
        let mut usable = Usable::default();
        let module = &site.place.module;
        for position in (0..site.place.position).filter(|earlier| module.units[*earlier].kind == UnitKind::UseOrHide) {
            let directive = site.at(Place { module: module.clone(), position }, &site.through);
            let apply = |known: &mut Vec<String>, listed: Vec<String>| {
                known.retain(|item| !listed.contains(item));
                known.extend(listed.into_iter().filter(|_| is_use(&directive.place)));
            };
            apply(&mut usable.facts, self.listed(&directive, "use_body_expr"));
            if !self.is_main(&site.place) {
                apply(&mut usable.definitions, self.listed(&directive, "use_body_def"));
            }
        }
        usable
    }

    fn proof(&mut self, site: &Site, theorem: Node) -> Written {
        let proof = proof_of(theorem).expect("it has no gaps");
        let Usable { facts, definitions } = self.usable_at(site);
        let usable = match (facts.join(", "), definitions.join(", ")) {
            (facts, definitions) if definitions.is_empty() => facts,
            (facts, definitions) => format!("{facts} DEF {definitions}"),
        };
        if usable.is_empty() {
            return self.rewritten(site, proof, proof.byte_range());
        }
        Ok(match descendants(proof).find(|node| node.kind() == "proof_step_id") {
            Some(first) => {
                let level = self.syntax(&site.place).0.text_of(first).split_inclusive('>').next().unwrap_or_default();
                format!("{level} USE {usable}\n{}", self.rewritten(site, proof, first.start_byte()..proof.end_byte())?)
            }
            None => format!("<1> USE {usable}\n<1> QED\n{}", self.rewritten(site, proof, proof.byte_range())?),
        })
    }

    /// `node` for use inside another line.
    fn inline(&mut self, site: &Site, node: Node) -> Written {
        let text = self.rewritten(site, node, node.byte_range())?;
        Ok(if text.trim().contains('\n') { format!("\n{}", text.trim_end()) } else { text.trim().to_owned() })
    }

    /// The part `range` of `node`, at its own column, with each name as the task spells it.
    fn rewritten(&mut self, site: &Site, node: Node, range: Range<usize>) -> Written {
        let module = self.syntax(&site.place).0;
        let words: Vec<Node> = tokens(node).filter(|token| range.contains(&token.start_byte())).collect();
        let mut text = " ".repeat(column(module.text(), range.start));
        let mut copied = range.start;
        for (position, word) in words.iter().enumerate() {
            if !is_name(*word) || module.is_selector(*word) || (word.kind() == "identifier" && is_field(*word)) {
                continue;
            }
            let selections = words[position + 1..].chunks_exact(2);
            let members = selections.take_while(|pair| pair[0].kind() == "!" && is_name(pair[1])).map(|pair| pair[1]);
            let path: Vec<Node> = std::iter::once(*word).chain(members).collect();
            let spelled: Vec<&str> = path.iter().map(|name| module.text_of(*name)).collect();
            let Spelled { spelling, parts } = self.spelling(site, &spelled)?;
            let replaced = word.start_byte()..path[parts - 1].end_byte();
            if spelling != module.text()[replaced.clone()] {
                text += &module.text()[copied..replaced.start];
                push_in_place_of(&mut text, &spelling, module.text(), replaced.end);
                copied = replaced.end;
            }
        }
        text += &module.text()[copied..range.end];
        Ok(indented(&text, 0..text.len()))
    }

    fn spelling(&mut self, site: &Site, path: &[&str]) -> Result<Spelled, Obstacle> {
        if let Some(bound) = site.bound.get(path[0]) {
            return Ok(Spelled { spelling: bound.clone(), parts: 1 });
        }
        let (mut module, mut through) = (site.place.module.name.clone(), site.through.clone());
        for (parts, name) in (1..).zip(path) {
            // A name of the language or of a built-in module is the same through every instance.
            let Some(origin) = self.in_source.find(&module, name) else {
                return Ok(Spelled { spelling: name.to_string(), parts });
            };
            through.extend(origin.through);
            if origin.place.unit().kind != UnitKind::Instance || parts == path.len() {
                return Ok(Spelled { spelling: self.name_for(site.at(origin.place, &through), name)?, parts });
            }
            module = origin.place.unit().imports[0].clone();
            through.push(origin.place);
        }
        unreachable!("a path has a last name")
    }

    /// What the task calls `name`, which `site` introduces.
    fn name_for(&mut self, site: Site, name: &str) -> Written {
        let (unit, module) = (site.place.unit(), &site.place.module.name);
        if unit.kind == UnitKind::Declaration {
            return self.substituted(&site, name);
        }
        let path = site.path(name);
        if self.module(&site.place).is_none() || PROOF_LIBRARIES.contains(&module.as_str()) {
            return self.library_name(&path, module);
        }
        let is_hidden = site.place.is_local() && !self.is_main(&site.place);
        let is_posed = |unit: &Unit| unit.proof.is_some() && unit.names == path;
        let comes_later = site.is_helper && self.task.template.marked && self.posed.units.iter().any(is_posed);
        if self.task_has(&path) && !is_hidden && !comes_later {
            return Ok(path.join("!"));
        }
        let key = SourceName { module: module.clone(), path: path.join("!") };
        if let Some(known) = self.names.get(&key) {
            return known.clone();
        }
        let spelling = self.free_name(&path, is_hidden);
        self.names.insert(key.clone(), Ok(spelling.clone()));
        let written = self.add_helper(site, name, &spelling).map(|()| spelling);
        self.names.insert(key, written.clone());
        written
    }

    fn free_name(&self, path: &[&str], is_hidden: bool) -> String {
        let mut spelling = path.join("_");
        let is_its_own = |spelling: &str| !is_hidden && path == [spelling];
        while self.task_has(&[&spelling])
            || self.names.values().flatten().any(|taken| *taken == spelling)
            || (!is_its_own(&spelling) && self.in_source.has(&self.own[0].name, &[&spelling]))
        {
            spelling.push('_');
        }
        spelling
    }

    /// What stands for a constant or a variable under the instances of `site`.
    fn substituted(&mut self, site: &Site, name: &str) -> Written {
        let Some((instance, outer)) = site.through.split_last() else { return Ok(name.to_owned()) };
        if self.module(instance).is_none() {
            return Ok(name.to_owned());
        }
        let mut outer = site.at(instance.clone(), outer);
        let (module, unit) = self.syntax(instance);
        let mut substitutions = descendants(unit).filter(|node| node.kind() == "substitution");
        let replaces = |node: &Node| children(*node).next().is_some_and(|left| module.text_of(left) == name);
        let Some(value) = substitutions.find(replaces).and_then(|found| children(found).last()) else {
            return Ok(self.spelling(&outer, &[name])?.spelling);
        };
        self.bind_names(&mut outer, value);
        let text = self.inline(&outer, value)?;
        let is_one_name = text.chars().all(|c| c.is_ascii_alphanumeric() || "_!".contains(c));
        Ok(if is_one_name { text } else { format!("({text})") })
    }

    fn library_name(&self, path: &[&str], library: &str) -> Written {
        let name = path[path.len() - 1];
        let aliases =
            self.posed.units.iter().filter(|unit| unit.kind == UnitKind::Instance).flat_map(|unit| &unit.names);
        // tlapm knows a prover only by its bare name.
        let as_written = (library != "TLAPS").then(|| path.to_vec());
        let mut ways =
            as_written.into_iter().chain([vec![name]]).chain(aliases.map(|alias| vec![alias.as_str(), name]));
        match ways.find(|way| self.task_has(way)) {
            Some(way) => Ok(way.join("!")),
            None if self.task.may_import_libraries() => Ok(name.to_owned()),
            None => Err(Obstacle::Library { name: name.to_owned(), module: library.to_owned() }),
        }
    }

    fn add_helper(&mut self, mut site: Site, name: &str, spelling: &str) -> Result<(), Obstacle> {
        let unit = without_local(self.syntax(&site.place).1);
        let as_written = site.path(name).join("!");
        if let Some(obstacle) = self.obstacle_to_copying(&site, as_written.clone()) {
            return Err(obstacle);
        }
        site.is_helper = true;
        self.bind_names(&mut site, unit);
        site.bound.insert(name.to_owned(), spelling.to_owned());
        let text = match proof_of(unit) {
            Some(proof) => {
                self.rewritten(&site, unit, unit.start_byte()..proof.start_byte())? + &self.proof(&site, unit)?
            }
            None => self.rewritten(&site, unit, unit.byte_range())?,
        };
        self.helpers.push(Helper { order: self.order(site.through.first().unwrap_or(&site.place)), text });
        self.copies.extend((!site.through.is_empty()).then_some(as_written));
        Ok(())
    }

    fn obstacle_to_copying(&self, site: &Site, name: String) -> Option<Obstacle> {
        let (module, unit) = self.syntax(&site.place);
        let home = site.place.module.name.clone();
        let has_assumptions = |instance: &Place| {
            let own = |name: &str| self.own.iter().find(|own| own.name == name).cloned();
            let instanced = own(&instance.unit().imports[0]);
            let modules = instanced.iter().flat_map(|module| module.lineage(&own)).chain(instanced.clone());
            modules.into_iter().any(|module| module.units.iter().any(|unit| unit.kind == UnitKind::Assumption))
        };
        match site.place.unit().kind {
            UnitKind::Instance => Some(Obstacle::Instance(name)),
            UnitKind::Theorem if has_gaps(module, unit) => Some(Obstacle::UnprovedLemma { name, module: home }),
            UnitKind::Theorem if !site.through.iter().any(has_assumptions) => None,
            UnitKind::Theorem | UnitKind::Assumption => Some(Obstacle::Conditional { name, module: home }),
            _ => None,
        }
    }

    fn order(&self, place: &Place) -> UnitId {
        let module = self.lineage.iter().position(|module| Arc::ptr_eq(module, &place.module));
        UnitId { module: module.unwrap_or(self.lineage.len()), position: place.position }
    }

    /// No library is imported that the task has `extended`: tlapm would take each of its names for two.
    fn helper_region(&mut self, extended: &[Arc<Outline>]) -> String {
        let modules = || self.lineage.iter().chain(&self.own[..1]);
        let is_imported = |library: &str| {
            modules().flat_map(|module| &module.units).any(|unit| unit.imports.iter().any(|name| name == library))
        };
        let is_missing =
            |library: &&&str| is_imported(library) && extended.iter().all(|module| module.name != **library);
        let libraries = PROOF_LIBRARIES.iter().filter(|_| self.task.may_import_libraries()).filter(is_missing);
        let imports: String = libraries.map(|library| format!("LOCAL INSTANCE {library}\n")).collect();
        self.helpers.sort_by_key(|helper| helper.order);
        self.helpers.iter().fold(imports, |region, helper| region + &helper.text)
    }
}

fn is_name(token: Node) -> bool {
    matches!(token.kind(), "identifier" | "identifier_ref")
}

fn is_use(directive: &Place) -> bool {
    directive.module.text[directive.unit().range.clone()].starts_with("USE")
}

/// The names that `node` binds or defines, in order and each once.
fn declared(module: &Module, node: Node) -> Vec<String> {
    let mut seen = HashSet::new();
    let names = descendants(node).filter(|name| name.kind() == "identifier" && !is_field(*name));
    names.map(|name| module.text_of(name).to_owned()).filter(|name| seen.insert(name.clone())).collect()
}

/// Adds `spelling` for the word of `source` that ends at `end`. The bullets that follow it keep their columns.
fn push_in_place_of(text: &mut String, spelling: &str, source: &str, end: usize) {
    let new_line = format!("\n{}", " ".repeat(column(source, end)));
    text.push_str(&spelling.replace('\n', &new_line));
    let rest_of_line = source[end..].lines().next().unwrap_or_default();
    if ["/\\", "\\/", "\\land", "\\lor"].iter().any(|bullet| rest_of_line.contains(bullet)) {
        text.push_str(&new_line);
    }
}
