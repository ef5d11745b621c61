//! The text of a task: its own file, what its specification gives it, and the modules that those import.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};

use super::libraries;
use super::needs::{Needs, is_extends, merged};
use super::sources::{Parsed, Specification};
use super::targets::{Target, statement};
use crate::suite::Mode;
use crate::tla::SourceFile;
use crate::tla::outline::{Unit, UnitKind, without_local};
use crate::tla::rename::{Renaming, names};
use crate::tla::syntax::{Node, indented};
use crate::tla::template::{BEGIN_HELPERS, BEGIN_PROOF, END_HELPERS, END_PROOF, PLACEHOLDER};

/// The helper region may not import, so a task from scratch gets these beside TLAPS, each under its alias.
const LIBRARIES: [[&str; 2]; 3] = [
    ["NatInductionLib", "NaturalsInduction"],
    ["FiniteSetTheoremsLib", "FiniteSetTheorems"],
    ["WellFoundedInductionLib", "WellFoundedInduction"],
];

/// A unit without its proof.
struct Piece<'a> {
    unit: &'a Unit,
    text: String,
    /// The spelling of a theorem's statement.
    claim: Option<String>,
    is_inner_module: bool,
}

pub struct Layered {
    pub file: SourceFile,
    /// The module that `file` extends.
    pub given: SourceFile,
    pub imported: Vec<SourceFile>,
}

pub struct Layers<'a> {
    specification: &'a Specification,
    /// For each module, one for each unit.
    pieces: Vec<Vec<Piece<'a>>>,
    /// For each module, whether it stands in for a library.
    is_whole: Vec<bool>,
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
        let is_whole = (0..specification.modules.len()).map(|module| specification.stands_in(module)).collect();
        Self { specification, pieces: pieces.collect(), is_whole, needs }
    }

    /// The task `name` for the theorem at `index`.
    pub fn of(&self, name: &str, index: usize) -> Result<Layered> {
        let target = &self.pieces[0][index];
        let (suffix, preamble, mut kept) = match &self.needs {
            Some(needs) => {
                let preamble = format!("\n{}\n{BEGIN_HELPERS}\n{END_HELPERS}\n", self.libraries());
                ("Defs", preamble, self.stating(needs, &[index]))
            }
            None => {
                let preamble = self.directives(index).map(|piece| piece.text.as_str()).collect();
                ("Scaffold", preamble, self.without_restatements(index))
            }
        };
        // What follows the theorem is out of its scope, and could clash with the names that it binds.
        kept[0]
            .retain(|piece| piece.unit.range.start < target.unit.range.start && piece.unit.kind != UnitKind::UseOrHide);

        let given = render(&format!("{name}{suffix}"), &kept[0])?;
        let body =
            format!("EXTENDS {}\n{preamble}{}{BEGIN_PROOF}\n{PLACEHOLDER}\n{END_PROOF}\n", given.module, target.text);
        kept[0].push(target);
        Ok(Layered { file: module(name, &body), given, imported: self.imported(&kept)? })
    }

    /// `USE` and `HIDE` reach only the later proofs of their own module.
    fn directives(&self, index: usize) -> impl Iterator<Item = &Piece<'a>> {
        self.pieces[0][..index].iter().filter(|piece| piece.unit.kind == UnitKind::UseOrHide)
    }

    /// Without those that would rest on a module of the author's, of which their theorems need not hold.
    fn libraries(&self) -> String {
        let is_the_authors = |name: &String| name != "TLAPS" && self.specification.position(name) > Some(0);
        let is_untouched = |library: &str| !self.specification.reached_from(library).iter().any(is_the_authors);
        let usable = LIBRARIES.iter().filter(|[_, library]| is_untouched(library));
        let instances: String =
            usable.map(|[alias, library]| format!("LOCAL {alias} == INSTANCE {library}\n")).collect();
        format!("LOCAL INSTANCE TLAPS\n{instances}")
    }

    /// Like [`Self::of`], for the module task `name`, which has all of `targets`.
    pub fn of_all(&self, name: &str, targets: &[Target]) -> Result<Layered> {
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
        Ok(Layered { file: module(name, &body), given, imported: self.imported(&kept)? })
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

    /// The author's modules that the first of `kept` imports, directly or by way of others, libraries included.
    fn imported(&self, kept: &[Vec<&Piece>]) -> Result<Vec<SourceFile>> {
        let imports = |module: usize| kept[module].iter().flat_map(|piece| &piece.unit.imports).map(String::as_str);
        ensure!(
            !(0..kept.len())
                .flat_map(imports)
                .any(|name| self.specification.position(name) == Some(0) && !libraries::is_known(name)),
            "{} imports itself",
            self.specification.modules[0].file.module
        );
        let (mut imported, mut seen) = (BTreeMap::new(), HashSet::new());
        let mut pending: Vec<&str> = imports(0).collect();
        while let Some(name) = pending.pop() {
            match self.specification.position(name) {
                _ if !seen.insert(name) => {}
                Some(0) | None => pending.extend(libraries::imports(name).map(|name| -> &str { name })),
                Some(other) => {
                    imported.insert(name, render(name, &kept[other])?);
                    pending.extend(imports(other));
                }
            }
        }
        Ok(imported.into_values().collect())
    }

    /// The pieces that `is_kept` picks by their module and position, and all of each module that stands in for a library.
    fn keeping(&self, is_kept: impl Fn(usize, usize, &Piece<'a>) -> bool) -> Vec<Vec<&Piece<'a>>> {
        let modules = self.pieces.iter().enumerate().map(|(module, pieces)| {
            let kept = pieces
                .iter()
                .enumerate()
                .filter(|(index, piece)| self.is_whole[module] || is_kept(module, *index, piece));
            kept.map(|(_, piece)| piece).collect()
        });
        modules.collect()
    }

    /// What it takes to state the theorems at `indexes`.
    fn stating(&self, needs: &Needs, indexes: &[usize]) -> Vec<Vec<&Piece<'a>>> {
        let needed = needs.of(indexes);
        self.keeping(|module, index, piece| needed[module][index] && piece.claim.is_none())
    }

    /// All but the theorems that already say what the one at `index` says, unless its human proof cites them.
    fn without_restatements(&self, index: usize) -> Vec<Vec<&Piece<'a>>> {
        let same_scope = merged(self.specification, 0, is_extends);
        let restates =
            |piece: &Piece<'a>| piece.claim == self.pieces[0][index].claim && self.cited(index, piece).is_none();
        self.keeping(|module, _, piece| !(same_scope.contains(&module) && restates(piece)))
    }

    /// The name of a theorem that says the same as the one at `index`, and that its completion task would have to give.
    pub fn restatement(&self, index: usize) -> Option<&'a String> {
        let extended = merged(self.specification, 0, is_extends).into_iter().skip(1);
        let givens = extended.flat_map(|module| &self.pieces[module]).chain(&self.pieces[0][..index]);
        let mut same = givens.filter(|piece| self.needs.is_none() && piece.claim == self.pieces[0][index].claim);
        same.find_map(|piece| self.cited(index, piece))
    }

    /// The name by which the human proof of the theorem at `index` cites `piece`.
    fn cited(&self, index: usize, piece: &Piece<'a>) -> Option<&'a String> {
        piece.unit.names.iter().find(|name| {
            self.pieces[0][index].unit.proof_uses.contains(*name)
                || self.directives(index).any(|directive| directive.unit.uses.contains(*name))
        })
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
