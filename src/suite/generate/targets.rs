//! Which theorems of a specification become tasks, and under which ids.

use std::collections::BTreeSet;
use std::collections::{HashMap, HashSet};

use super::sources::{Parsed, Specification};
use crate::suite::Mode;
use crate::tla::outline::{UnitKind, without_local};
use crate::tla::proof::has_proof;
use crate::tla::syntax::{Module, Node, children, line, tokens};

pub struct Options {
    /// Never that of module tasks, which are [made of others](super::Tasks::as_modules).
    pub mode: Mode,
    /// Also poses theorems that nobody has proved.
    pub allow_no_proof: bool,
    /// The ids to pose, proved or not, in place of the mode's own choice.
    pub only: Option<BTreeSet<String>>,
}

pub struct Target<'a> {
    pub id: String,
    pub theorem: Node<'a>,
    /// Its place among the module's units.
    pub index: usize,
    pub objection: Option<String>,
}

struct Candidate<'a> {
    theorem: Node<'a>,
    /// As in [`Target`].
    index: usize,
}

struct Operands<'a> {
    left: Node<'a>,
    right: Node<'a>,
}

pub fn choose<'a>(specification: &'a Specification, options: &Options) -> Vec<Target<'a>> {
    let main = &specification.modules[0];
    let module = &main.module;
    let id = |name: &str| format!("{}/{}_{name}.tla", specification.group(), main.file.module);
    let candidates =
        if options.mode == Mode::ProofCompletion { theorems(module).collect() } else { main_results(main) };
    let mut targets = Vec::new();
    let (mut ids, mut first_stated) = (HashSet::new(), HashMap::new());
    for Candidate { theorem, index } in candidates {
        let by_line = format!("line{}", line(theorem));
        let name = name_of(module, theorem).or_else(|| property(module, theorem)).unwrap_or_else(|| by_line.clone());
        let usual = if ids.contains(&id(&name)) { id(&format!("{name}_L{}", line(theorem))) } else { id(&name) };
        let statement = module.spelling(statement(theorem));
        let repeated = first_stated.get(&(name_of(module, theorem), statement.clone()));
        let objection = if !has_proof(theorem) && !options.allow_no_proof && options.only.is_none() {
            Some("it has no proof beyond OBVIOUS or OMITTED".to_owned())
        } else {
            repeated.map(|first| format!("it repeats the theorem on line {first}"))
        };
        if objection.is_none() {
            ids.insert(usual.clone());
            first_stated.insert((name_of(module, theorem), statement), line(theorem));
        }
        let chosen = match &options.only {
            None => Some(usual),
            // Older suites name every unnamed theorem by its line.
            Some(listed) => [usual, id(&by_line)].into_iter().find(|id| listed.contains(id)),
        };
        targets.extend(chosen.map(|id| Target { id, theorem, index, objection }));
    }
    targets
}

pub fn statement(theorem: Node<'_>) -> Node<'_> {
    theorem.child_by_field_name("statement").expect("a theorem states something")
}

fn name_of(module: &Module, unit: Node) -> Option<String> {
    unit.child_by_field_name("name").map(|name| module.text_of(name).to_owned())
}

fn theorems(module: &Module) -> impl Iterator<Item = Candidate<'_>> {
    let units = module.units().enumerate();
    units.filter(|(_, unit)| unit.kind() == "theorem").map(|(index, theorem)| Candidate { theorem, index })
}

/// Each `THEOREM` that no other cites, or that says what the module's specification implies. The rest are helpers.
fn main_results(main: &Parsed) -> Vec<Candidate<'_>> {
    let module = &main.module;
    let mut results: Vec<_> =
        theorems(module).filter(|one| module.text_of(one.theorem).starts_with("THEOREM")).collect();
    let cited: HashSet<&String> = results.iter().flat_map(|one| &main.outline.units[one.index].proof_uses).collect();
    let behaviours = behaviours(main);
    results.retain(|Candidate { theorem, .. }| {
        name_of(module, *theorem).is_none_or(|name| !cited.contains(&name))
            || operands(statement(*theorem), "implies")
                .is_some_and(|implication| behaviours.contains(module.text_of(implication.left)))
    });
    results
}

/// The names of the definitions like `Init /\ [][Next]_vars`, and of those that add conjuncts to one.
fn behaviours(main: &Parsed) -> HashSet<&str> {
    let mut found = HashSet::new();
    for (unit, node) in main.outline.units.iter().zip(main.module.units()) {
        let body = without_local(node).child_by_field_name("definition").filter(|_| unit.kind == UnitKind::Definition);
        let is_behaviour = |part: Node| {
            found.contains(main.module.text_of(part))
                || (symbol(part) == Some("always")
                    && operand(part).is_some_and(|step| step.kind() == "step_expr_or_stutter"))
        };
        if body.is_some_and(|body| conjuncts(body).into_iter().any(is_behaviour)) {
            found.extend(unit.names.iter().map(String::as_str));
        }
    }
    found
}

fn conjuncts(formula: Node<'_>) -> Vec<Node<'_>> {
    let (mut pending, mut found) = (vec![formula], Vec::new());
    while let Some(part) = pending.pop().map(bare) {
        match operands(part, "land") {
            Some(Operands { left, right }) => pending.extend([left, right]),
            None if part.kind() == "conj_list" => pending.extend(children(part).filter_map(operand)),
            None => found.push(part),
        }
    }
    found
}

/// `Safe` for `Spec => []Safe`, and `Abstract_Spec` for `Spec => Abstract!Spec`.
fn property(module: &Module, theorem: Node) -> Option<String> {
    let mut part = operands(statement(theorem), "implies")?.right;
    loop {
        part = match (part.kind(), symbol(part)) {
            (_, Some("always" | "eventually")) => operand(part)?,
            (_, Some("leads_to")) => operands(part, "leads_to")?.left,
            ("step_expr_or_stutter", _) => bare(children(part).next()?),
            ("step_expr_no_stutter", _) => bare(children(part).nth(1)?),
            _ => break,
        };
    }
    let is_name = tokens(part).all(|token| matches!(token.kind(), "identifier_ref" | "!"));
    is_name.then(|| module.spelling(part).replace(" ! ", "_"))
}

fn bare(mut formula: Node<'_>) -> Node<'_> {
    while let Some(inner) = children(formula).next().filter(|_| formula.kind() == "parentheses") {
        formula = inner;
    }
    formula
}

fn symbol(formula: Node<'_>) -> Option<&str> {
    formula.child_by_field_name("symbol").map(|symbol| symbol.kind())
}

/// What follows a prefix operator or a bullet.
fn operand(formula: Node<'_>) -> Option<Node<'_>> {
    children(formula).last().map(bare)
}

fn operands<'a>(formula: Node<'a>, operator: &str) -> Option<Operands<'a>> {
    let formula = Some(bare(formula)).filter(|formula| symbol(*formula) == Some(operator))?;
    Some(Operands { left: bare(formula.child_by_field_name("lhs")?), right: bare(formula.child_by_field_name("rhs")?) })
}
