//! The text of a task: its own file, what its specification gives it, and the modules that those import.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::Specification;
use super::needs::{Needs, is_extends, merged};
use super::sources::Parsed;
use super::targets::{Target, statement};
use crate::suite::reference::indented;
use crate::suite::{Mode, SourceFile};
use crate::tla::outline::{Unit, UnitKind, without_local};
use crate::tla::rename::{Renaming, names};
use crate::tla::syntax::Node;
use crate::tla::template::{BEGIN_HELPERS, BEGIN_PROOF, END_HELPERS, END_PROOF, PLACEHOLDER};

/// The helper region may not import, so every task from scratch gets these.
const LIBRARIES: &str = "LOCAL INSTANCE TLAPS
LOCAL NatInductionLib == INSTANCE NaturalsInduction
LOCAL FiniteSetTheoremsLib == INSTANCE FiniteSetTheorems
LOCAL WellFoundedInductionLib == INSTANCE WellFoundedInduction
";

/// A unit without its proof.
struct Piece<'a> {
    unit: &'a Unit,
    text: String,
    /// The spelling of a theorem's statement.
    claim: Option<String>,
    is_inner_module: bool,
}

pub struct Layers<'a> {
    specification: &'a Specification,
    /// For each module, one for each unit.
    pieces: Vec<Vec<Piece<'a>>>,
    /// Only from scratch.
    needs: Option<Needs>,
}

impl<'a> Layers<'a> {
    pub fn new(specification: &'a Specification, mode: Mode) -> Self {
        let pieces = specification.modules.iter().enumerate().map(|(module, parsed)| {
            let units = parsed.outline.units.iter().zip(parsed.module.units());
            units.map(|(unit, node)| Piece::new(parsed, unit, node, module == 0)).collect()
        });
        let needs = (mode != Mode::ProofCompletion).then(|| Needs::new(specification));
        Self { specification, pieces: pieces.collect(), needs }
    }

    /// The task `name` for the theorem at `index`, the module that it extends, and all others that it needs.
    pub fn of(&self, name: &str, index: usize) -> Result<(SourceFile, SourceFile, Vec<SourceFile>)> {
        let (before, target) = (&self.pieces[0][..index], &self.pieces[0][index]);
        // USE and HIDE reach only the proofs of their own module.
        let directives: Vec<&Piece> = before.iter().filter(|piece| piece.unit.kind == UnitKind::UseOrHide).collect();
        let (suffix, preamble, mut kept) = match &self.needs {
            Some(needs) => {
                ("Defs", format!("\n{LIBRARIES}\n{BEGIN_HELPERS}\n{END_HELPERS}\n"), self.stating(needs, &[index]))
            }
            None => {
                let preamble = directives.iter().map(|piece| piece.text.as_str()).collect();
                ("Scaffold", preamble, self.without_restatements(target, &directives))
            }
        };
        // What follows the theorem is out of its scope, and could clash with the names that it binds.
        kept[0]
            .retain(|piece| piece.unit.range.start < target.unit.range.start && piece.unit.kind != UnitKind::UseOrHide);

        let given = render(&format!("{name}{suffix}"), &kept[0])?;
        let body =
            format!("EXTENDS {}\n{preamble}{}{BEGIN_PROOF}\n{PLACEHOLDER}\n{END_PROOF}\n", given.module, target.text);
        kept[0].push(target);
        Ok((module(name, &body), given, self.imported(&kept)?))
    }

    /// The same for the module task `name`, which has all of `targets`.
    pub fn of_all(&self, name: &str, targets: &[Target]) -> Result<(SourceFile, SourceFile, Vec<SourceFile>)> {
        let needs = self.needs.as_ref().expect("a module task is from scratch");
        let mut kept = self.stating(needs, &targets.iter().map(|target| target.index).collect::<Vec<_>>());
        kept[0].retain(|piece| piece.unit.kind != UnitKind::UseOrHide);
        let given = render(&format!("{name}Defs"), &kept[0])?;
        let mut body = format!("EXTENDS {}\n\n{BEGIN_HELPERS}\n{END_HELPERS}\n", given.module);
        for target @ Target { id, .. } in targets {
            let statement = self.uncaptured(target, &kept[0]);
            body += &format!("\n{statement}{BEGIN_PROOF} {id}\nPROOF OMITTED\n{END_PROOF} {id}\n");
        }
        kept[0].extend(targets.iter().map(|target| &self.pieces[0][target.index]));
        Ok((module(name, &body), given, self.imported(&kept)?))
    }

    /// The theorem's text. A name that it binds gets another spelling if one of `given`, which now come before it, has it.
    fn uncaptured(&self, target: &Target, given: &[&Piece]) -> String {
        let (module, end) = (&self.specification.modules[0].module, statement(target.theorem).end_byte());
        let later = given.iter().filter(|piece| piece.unit.range.start > end).flat_map(|piece| &piece.unit.names);
        let captured: Vec<&String> =
            later.filter(|name| names(statement(target.theorem)).any(|own| module.text_of(own) == *name)).collect();
        if captured.is_empty() {
            return self.pieces[0][target.index].text.clone();
        }
        let modules = self.specification.modules.iter().map(|parsed| &parsed.module);
        let mut renaming = Renaming::avoiding(modules.flat_map(|module| module.declared_names()).collect());
        captured.iter().for_each(|name| renaming.add(name, 0));
        let text = renaming.apply(module, 0..end);
        without_blank_lines(&indented(&text, target.theorem.start_byte()..end))
    }

    /// The modules that the first of `kept` imports, directly or not.
    fn imported(&self, kept: &[Vec<&Piece>]) -> Result<Vec<SourceFile>> {
        let mut imported = BTreeMap::new();
        let mut pending: Vec<&Piece> = kept[0].clone();
        while let Some(piece) = pending.pop() {
            for name in &piece.unit.imports {
                if let Some(other) = self.specification.position(name).filter(|_| !imported.contains_key(name)) {
                    ensure!(other != 0, "{name} imports itself");
                    imported.insert(name, render(name, &kept[other])?);
                    pending.extend(&kept[other]);
                }
            }
        }
        Ok(imported.into_values().collect())
    }

    /// What it takes to state the theorems at `indexes`.
    fn stating(&self, needs: &Needs, indexes: &[usize]) -> Vec<Vec<&Piece<'a>>> {
        let modules = self.pieces.iter().zip(needs.of(indexes)).map(|(pieces, needed)| {
            let pieces = pieces.iter().zip(needed).filter(|(piece, needed)| *needed && piece.claim.is_none());
            pieces.map(|(piece, _)| piece).collect()
        });
        modules.collect()
    }

    /// All but the theorems that already say what `target` says, unless its human proof cites them.
    fn without_restatements(&self, target: &Piece, directives: &[&Piece]) -> Vec<Vec<&Piece<'a>>> {
        let same_scope = merged(self.specification, 0, is_extends);
        let is_cited = |name: &String| {
            target.unit.proof_uses.contains(name) || directives.iter().any(|piece| piece.unit.uses.contains(name))
        };
        let restates = |piece: &Piece| piece.claim == target.claim && !piece.unit.names.iter().any(is_cited);
        let modules = self.pieces.iter().enumerate().map(|(module, pieces)| {
            pieces.iter().filter(|piece| !(same_scope.contains(&module) && restates(piece))).collect()
        });
        modules.collect()
    }
}

impl<'a> Piece<'a> {
    fn new(parsed: &Parsed, unit: &'a Unit, node: Node, is_own: bool) -> Self {
        let claim = (unit.kind == UnitKind::Theorem).then(|| statement(node));
        // The task is another module than its specification, and must still see what that keeps LOCAL.
        let exported = is_own && node.kind() == "local_definition";
        let start = if exported { without_local(node).start_byte() } else { unit.range.start };
        let end = match unit.kind {
            // With the pragma that may follow it.
            UnitKind::Definition => unit.extent.end,
            _ => claim.unwrap_or(node).end_byte(),
        };
        let text = indented(parsed.module.text(), start..end);
        Self {
            unit,
            text: without_blank_lines(&text),
            claim: claim.map(|claim| parsed.module.spelling(claim)),
            is_inner_module: node.kind() == "module",
        }
    }
}

fn without_blank_lines(text: &str) -> String {
    text.lines().filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

fn render(name: &str, pieces: &[&Piece]) -> Result<SourceFile> {
    ensure!(
        !pieces.iter().any(|piece| piece.is_inner_module),
        "its context holds a module inside another; move that one to a file of its own"
    );
    let texts = pieces.iter().filter(|piece| piece.unit.kind != UnitKind::Other).map(|piece| match piece.claim {
        Some(_) => format!("{}PROOF OMITTED\n", piece.text),
        None => piece.text.clone(),
    });
    Ok(module(name, &texts.collect::<Vec<_>>().join("\n")))
}

fn module(name: &str, body: &str) -> SourceFile {
    SourceFile { module: name.to_owned(), text: format!("---- MODULE {name} ----\n{body}====\n") }
}
