//! The text that tlapm gets for a few leaves of a proof: those leaves, and only what they can reach.
//!
//! tlapm carries the whole context, hidden definitions and earlier steps included, through every pass over every
//! obligation. All that stays keeps its line and its column.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use super::file::SourceFile;
use super::outline::{Outline, Unit, UnitId, UnitKind};
use super::proof::Position;
use super::slice::acts_unnamed;
use super::steps::{LeafKind, Needs, Steps};
use super::stub::Stubs;

/// tlapm's directives that look into hidden definitions.
const DIRECTIVES: [&str; 5] = ["Expand", "ENABLED", "AutoUSE", "Lambdify", "LevelComparison"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What the leaves can reach.
    Reached,
    /// All that is in scope for them, as tlapm alone would have it.
    Whole,
}

pub struct Piece {
    /// The main one comes first.
    pub modules: Vec<SourceFile>,
    /// The lines of the claims that have lost their proofs.
    pub unproved: Vec<RangeInclusive<usize>>,
}

pub struct Cutter<'a> {
    /// The main module comes first.
    modules: Vec<&'a Outline>,
    steps: &'a Steps,
    stubs: Stubs,
    definers: HashMap<&'a str, Vec<UnitId>>,
    unnamed: Vec<UnitId>,
}

/// What a piece keeps of the proofs.
#[derive(Default)]
struct KeptSteps<'a> {
    steps: BTreeSet<usize>,
    needs: Vec<&'a Needs>,
}

struct KeptUnits {
    units: BTreeSet<UnitId>,
    /// Those whose bodies are not needed.
    stubbed: HashSet<UnitId>,
}

impl<'a> Cutter<'a> {
    pub fn new(modules: Vec<&'a Outline>, steps: &'a Steps, stubs: Stubs) -> Self {
        let (mut definers, mut unnamed) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (module, outline) in modules.iter().enumerate() {
            for (position, unit) in outline.units.iter().enumerate() {
                unit.names
                    .iter()
                    .for_each(|name| definers.entry(name.as_str()).or_default().push(UnitId { module, position }));
                unnamed.extend(acts_unnamed(unit).then_some(UnitId { module, position }));
            }
        }
        Self { modules, steps, stubs, definers, unnamed }
    }

    fn unit(&self, id: UnitId) -> &'a Unit {
        &self.modules[id.module].units[id.position]
    }

    /// `leaves` are in source order, and at least one.
    pub fn piece(&self, leaves: &[usize], extent: Extent) -> Piece {
        let last_unit = leaves.last().map_or(0, |leaf| self.steps.unit_of(&self.steps.leaves[*leaf]));
        self.cut(leaves, extent, last_unit)
    }

    /// How much of what is in scope for `leaf` it cannot reach, blanks aside.
    pub fn unreached_bytes(&self, leaf: usize) -> usize {
        let bytes = |extent| -> usize {
            let modules = self.piece(&[leaf], extent).modules;
            modules.iter().flat_map(|file| file.text.split_ascii_whitespace()).map(str::len).sum()
        };
        bytes(Extent::Whole).saturating_sub(bytes(Extent::Reached))
    }

    /// With every unit of every module, but only the proofs that lead to `leaves`.
    pub fn with_all_units(&self, leaves: &[usize]) -> Piece {
        self.cut(leaves, Extent::Whole, usize::MAX)
    }

    fn cut(&self, leaves: &[usize], extent: Extent, last_unit: usize) -> Piece {
        let kept = self.kept_steps(leaves, extent);
        let KeptUnits { mut units, stubbed } = match extent {
            Extent::Reached => self.reached_units(&kept, last_unit),
            Extent::Whole => KeptUnits { units: self.all_units().collect(), stubbed: HashSet::new() },
        };
        let closing_line = self.modules[0].units.len() - 1;
        units.retain(|id| id.module > 0 || id.position <= last_unit || id.position == closing_line);
        let mut piece = Piece { modules: Vec::new(), unproved: Vec::new() };
        let (mut imported, mut pending) = (HashSet::from([self.modules[0].name.as_str()]), vec![0]);
        while let Some(module) = pending.pop() {
            let outline = self.modules[module];
            let mut text = Sparse::default();
            text.put(Position { line: 1, column: 1 }, &outline.text[..outline.units[0].range.start]);
            let mut steps = kept.steps.iter().copied().filter(|_| module == 0).peekable();
            for id in units.range(UnitId { module, position: 0 }..UnitId { module: module + 1, position: 0 }) {
                let unit = self.unit(*id);
                let own: Vec<usize> =
                    std::iter::from_fn(|| steps.next_if(|step| self.steps.steps[*step].unit == id.position)).collect();
                if !own.is_empty() {
                    self.put_steps(&own, leaves, &mut text, &mut piece.unproved);
                } else if stubbed.contains(id) {
                    text.put(unit.start, &self.stubs[id]);
                } else {
                    let end = unit.proof.as_ref().map_or(unit.extent.end, |proof| proof.start);
                    text.put(unit.start, &outline.text[unit.range.start..end]);
                    piece.unproved.extend((module == 0).then_some(unit.start.line..=text.line));
                }
                for name in unit.imports.iter().filter(|name| imported.insert(name)) {
                    pending.extend(self.modules.iter().position(|other| other.name == *name));
                }
            }
            piece.modules.push(SourceFile::new(&outline.name, text.text + "\n"));
        }
        piece
    }

    fn all_units(&self) -> impl Iterator<Item = UnitId> {
        let units_of = |(module, outline): (usize, &&Outline)| {
            (0..outline.units.len()).map(move |position| UnitId { module, position })
        };
        self.modules.iter().enumerate().flat_map(units_of)
    }

    fn kept_steps(&self, leaves: &[usize], extent: Extent) -> KeptSteps<'a> {
        let mut kept = KeptSteps::default();
        // Each with whether all the steps in its scope stay too.
        let mut pending: Vec<(usize, bool)> = Vec::new();
        for leaf in leaves.iter().map(|leaf| &self.steps.leaves[*leaf]) {
            pending.push((leaf.step, extent == Extent::Whole || leaf.needs.cites_formula));
            pending.extend(leaf.needs.steps.iter().map(|step| (*step, false)));
            kept.needs.push(&leaf.needs);
        }
        let mut with_scope = HashSet::new();
        while let Some((position, sees_all)) = pending.pop() {
            let step = &self.steps.steps[position];
            if (sees_all || step.needs.cites_formula) && with_scope.insert(position) {
                pending.extend(step.previous.or(step.parent).map(|earlier| (earlier, true)));
            }
            if kept.steps.insert(position) {
                let needed = step.parent.iter().chain(&step.previous_acting).chain(&step.needs.steps);
                pending.extend(needed.map(|other| (*other, false)));
                kept.needs.push(&step.needs);
            }
        }
        kept
    }

    fn reached_units(&self, kept: &KeptSteps, last_unit: usize) -> KeptUnits {
        let names = || kept.needs.iter().flat_map(|needs| &needs.names);
        let sees_inside = names().any(|name| DIRECTIVES.iter().any(|directive| name.starts_with(directive)));
        let expanded: HashSet<&String> = kept.needs.iter().flat_map(|needs| &needs.expanded).collect();
        let cites_formula = kept.needs.iter().any(|needs| needs.cites_formula);
        let is_earlier = |id: &UnitId| id.module > 0 || id.position <= last_unit;

        // A theorem with no name can be cited only by its formula.
        let acting = self.unnamed.iter().filter(|id| cites_formula || self.unit(**id).kind != UnitKind::Theorem);
        let mut pending: Vec<UnitId> = acting.copied().collect();
        pending.extend(kept.steps.iter().map(|step| UnitId { module: 0, position: self.steps.steps[*step].unit }));
        let mut followed = HashSet::new();
        let mut follow = |name: &str, pending: &mut Vec<UnitId>| {
            if let Some((name, definers)) = self.definers.get_key_value(name)
                && followed.insert(*name)
            {
                pending.extend(definers.iter().filter(|id| is_earlier(id)));
            }
        };
        names().for_each(|name| follow(name, &mut pending));
        let (mut units, mut stubbed) = (BTreeSet::new(), HashSet::new());
        while let Some(id) = pending.pop() {
            let unit = self.unit(id);
            if !units.insert(id) || !is_earlier(&id) {
                continue;
            }
            if !sees_inside && self.stubs.contains_key(&id) && !unit.names.iter().any(|name| expanded.contains(name)) {
                stubbed.insert(id);
                continue;
            }
            // A unit's own names count too: an instance may substitute a namesake for a declaration.
            unit.uses.iter().chain(&unit.names).for_each(|name| follow(name, &mut pending));
        }
        KeptUnits { units, stubbed }
    }

    /// `kept` are those of one unit. A proof that is cut short still ends in its `QED`.
    fn put_steps(
        &self,
        kept: &[usize],
        leaves: &[usize],
        text: &mut Sparse,
        unproved: &mut Vec<RangeInclusive<usize>>,
    ) {
        let (source, steps) = (&self.modules[0].text, &self.steps.steps);
        let opened: HashSet<usize> = kept.iter().filter_map(|step| steps[*step].parent).collect();
        let closing = opened.iter().filter_map(|step| Some(steps[*step].inner?.qed));
        for position in kept.iter().copied().chain(closing).collect::<BTreeSet<_>>() {
            let step = &steps[position];
            let leaf = leaves.binary_search_by_key(&position, |leaf| self.steps.leaves[*leaf].step).ok();
            let leaf = leaf.map(|found| &self.steps.leaves[leaves[found]]).filter(|leaf| leaf.kind == LeafKind::Proof);
            let with_proof = step.inner.filter(|_| opened.contains(&position)).map(|inner| inner.start);
            let with_proof = with_proof.or(leaf.map(|leaf| leaf.range.end));
            text.put(step.start, &source[step.head.start..with_proof.unwrap_or(step.head.end)]);
            unproved.extend(with_proof.is_none().then_some(step.start.line..=text.line));
        }
    }
}

/// Text that is written in order, with blanks between the parts.
struct Sparse {
    text: String,
    line: usize,
    line_start: usize,
}

impl Default for Sparse {
    fn default() -> Self {
        Self { text: String::new(), line: 1, line_start: 0 }
    }
}

impl Sparse {
    fn put(&mut self, Position { line, column }: Position, part: &str) {
        if line > self.line {
            self.text.extend(std::iter::repeat_n('\n', line - self.line));
            (self.line, self.line_start) = (line, self.text.len());
        }
        self.text.extend(std::iter::repeat_n(' ', (self.line_start + column - 1).saturating_sub(self.text.len())));
        let (start, part) = (self.text.len(), part.trim_end());
        self.text += part;
        self.line += part.matches('\n').count();
        self.line_start = part.rfind('\n').map_or(self.line_start, |last| start + last + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tla::stub::stubs;
    use crate::tla::syntax::Module;

    const MODULE: &str = "---- MODULE M ----
VARIABLE x
Long(a) == x = a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a \\cup a
Dead == 1
LEMMA L == Long(1) OBVIOUS
THEOREM Long(2)
<1>1. A OBVIOUS
<1>2. B OBVIOUS
<1> SUFFICES C OBVIOUS
<1>3. D
  <2>1. E BY <1>1, L
  <2>2. F BY E DEF Long
  <2> QED OBVIOUS
<1> QED OBVIOUS
LEMMA Later == TRUE OBVIOUS
====";

    /// The lines that the piece for the leaf on `line` has, with their numbers.
    fn piece(line: usize, extent: Extent) -> Vec<String> {
        let module = Module::parse(MODULE).unwrap();
        let outline = Outline::of(&module);
        let steps = Steps::of(&module, &outline, &[]);
        let cutter = Cutter::new(vec![&outline], &steps, stubs(&[&module], &[&outline], |_| true));
        let text = cutter.piece(&[steps.leaf_at(Position { line, column: 9 }).unwrap()], extent).modules.remove(0).text;
        Module::parse(text.as_str()).unwrap();
        let lines = text.lines().zip(1..).filter(|(text, _)| !text.is_empty()).skip(2);
        lines.map(|(text, number)| format!("{number} {text}")).collect()
    }

    #[test]
    fn a_piece_has_what_its_leaf_reaches_and_every_part_keeps_its_place() {
        let expected = [
            "3 Long(a) == <<a, x>>",
            "5 LEMMA L == Long(1)",
            "6 THEOREM Long(2)",
            "7 <1>1. A",
            "9 <1> SUFFICES C",
            "10 <1>3. D",
            "11   <2>1. E BY <1>1, L",
            "13   <2> QED",
            "14 <1> QED",
            "16 ====",
        ];
        assert_eq!(piece(11, Extent::Reached), expected);
    }

    #[test]
    fn a_cited_formula_keeps_every_step_in_scope_and_an_expanded_definition_its_body() {
        let lines = piece(12, Extent::Reached).join("\n");
        assert!(
            lines.contains("8 <1>2. B\n") && lines.contains("11   <2>1. E\n") && lines.contains("x = a \\cup a"),
            "{lines}"
        );
        assert!(!lines.contains("Dead") && piece(12, Extent::Whole).contains(&"4 Dead == 1".into()));
    }
}
