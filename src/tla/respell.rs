//! Brackets for the two kinds of text that tlapm parses otherwise than SANY.

use std::collections::HashMap;
use std::ops::Range;

use super::syntax::{Module, Node, children, descendants};

/// Operators that bind more weakly than `SUBSET`, `UNION` and `DOMAIN` for both parsers.
const WEAK: &str = "implies plus_arrow equiv iff leads_to land lor assign bnf_rule eq neq lt gt leq geq approx rs_ttile rd_ttile \
                    ls_ttile ld_ttile asymp cong doteq gg ll in notin prec succ preceq succeq propto sim simeq sqsubset sqsupset \
                    sqsubseteq sqsupseteq subset supset subseteq supseteq compose map_to map_from";

fn symbol_of(node: Node<'_>) -> &str {
    node.child_by_field_name("symbol").map_or("", |symbol| symbol.kind())
}

/// The parts of `node` that need brackets for tlapm to read it as SANY does.
pub fn misread_parts(node: Node<'_>) -> Vec<Node<'_>> {
    match node.kind() {
        // tlapm takes `{x \in S}` for the start of a filter.
        "finite_set_literal" => children(node).take(1).filter(|first| starts_with_membership(*first)).collect(),
        // For tlapm, `SUBSET S \ T` is `SUBSET (S \ T)`.
        "bound_infix_op" if !WEAK.split(' ').any(|weak| weak == symbol_of(node)) => {
            let is_on_sets = matches!(symbol_of(node), "setminus" | "cap" | "cup");
            let is_operator = |part: &Node| matches!(part.kind(), "bound_infix_op" | "bound_prefix_op");
            let right_edge = std::iter::successors(node.child_by_field_name("lhs").filter(is_operator), |part| {
                part.child_by_field_name("rhs").filter(is_operator)
            });
            let grabs = |part: &Node| {
                matches!(symbol_of(*part), "powerset" | "union") || (symbol_of(*part) == "domain" && !is_on_sets)
            };
            right_edge.filter(grabs).take(1).collect()
        }
        _ => Vec::new(),
    }
}

fn starts_with_membership(element: Node) -> bool {
    let left_edge = std::iter::successors(Some(element), |part| part.child_by_field_name("lhs"));
    left_edge.into_iter().any(|part| part.kind() == "bound_infix_op" && symbol_of(part) == "in")
}

/// `module` with those brackets, every line where it was. `None` if it needs none, or if they would shift a list's bullets.
pub fn respelled(module: &Module) -> Option<Module> {
    match with_ranges_grouped(module) {
        Some(grouped) => as_sany_reads(&grouped).or(Some(grouped)),
        None => as_sany_reads(module),
    }
}

/// A library's theorems were proved as tlapm reads them, and some are false as SANY does. So these get tlapm's brackets.
/// `None` if one of them cannot be given those.
pub fn with_theorems_as_proved(mut library: Module) -> Option<Module> {
    loop {
        let theorems = library.units().filter(|unit| unit.kind() == "theorem");
        let misread: Vec<Node> =
            theorems.flat_map(descendants).filter(|node| !misread_parts(*node).is_empty()).collect();
        if misread.is_empty() {
            return Some(library);
        }
        library = as_one_operand(&library, misread.into_iter())?;
    }
}

/// `SUBSET 0..n` is `SUBSET (0..n)` for tlapm and in the language's definition. SANY's `(SUBSET 0)..n` means nothing.
fn with_ranges_grouped(module: &Module) -> Option<Module> {
    as_one_operand(module, descendants(module.root()).filter(|node| symbol_of(*node) == "dots_2"))
}

/// Turns each of `operations` that is `SUBSET a op b` into `SUBSET (a op b)`.
fn as_one_operand<'a>(module: &'a Module, operations: impl Iterator<Item = Node<'a>>) -> Option<Module> {
    let bullets = descendants(module.root()).filter(|node| matches!(node.kind(), "conj_list" | "disj_list"));
    let last_bullets: HashMap<usize, usize> =
        bullets.map(|list| (list.start_position().row, list.start_byte())).collect();
    let operand = |whole: Node| {
        let subsets = whole.child_by_field_name("lhs").filter(|left| symbol_of(*left) == "powerset")?;
        let mut rows = whole.start_position().row..=whole.end_position().row;
        let shifts_bullets = rows.any(|row| last_bullets.get(&row).is_some_and(|bullet| *bullet > whole.start_byte()));
        (!shifts_bullets).then_some(subsets.child_by_field_name("rhs")?.start_byte()..whole.end_byte())
    };
    bracketed(module, operations.filter_map(operand))
}

fn bracketed(module: &Module, parts: impl Iterator<Item = Range<usize>>) -> Option<Module> {
    let mut brackets: Vec<(usize, char)> = parts.flat_map(|part| [(part.start, '('), (part.end, ')')]).collect();
    if brackets.is_empty() {
        return None;
    }
    brackets.sort_unstable();
    let (mut text, mut copied) = (String::new(), 0);
    for (place, bracket) in brackets {
        text += &module.text()[copied..place];
        text.push(bracket);
        copied = place;
    }
    Module::parse(text + &module.text()[copied..]).ok()
}

fn as_sany_reads(module: &Module) -> Option<Module> {
    let respelled =
        bracketed(module, descendants(module.root()).flat_map(misread_parts).map(|part| part.byte_range()))?;
    let outline = |module: &Module| {
        let nodes = descendants(module.root()).filter(|node| node.is_named() && node.kind() != "parentheses");
        nodes.map(|node| (node.kind_id(), node.named_child_count())).collect::<Vec<_>>()
    };
    (outline(module) == outline(&respelled)).then_some(respelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respell(body: &str) -> Option<String> {
        let module = Module::parse(format!("---- MODULE M ----\nA == {body}\n====")).unwrap();
        Some(respelled(&module)?.text().split_once("== ")?.1.strip_suffix("\n====")?.to_owned())
    }

    #[test]
    fn the_subsets_of_a_range_are_what_their_author_means() {
        assert_eq!(respell(r"S \in SUBSET (0)..n + 1").unwrap(), r"S \in SUBSET ((0)..n + 1)");
        assert_eq!(respell("S \\in SUBSET 0..n => /\\ a\n                          /\\ b"), None);
    }

    #[test]
    fn only_what_tlapm_would_misread_gets_brackets() {
        assert_eq!(respell("SUBSET S \\ {{}}").unwrap(), "(SUBSET S) \\ {{}}");
        assert_eq!(respell("a \\cup UNION S \\cup T").unwrap(), "a \\cup (UNION S) \\cup T");
        assert_eq!(respell("{x \\in S /\\ p, y}").unwrap(), "{(x \\in S /\\ p), y}");
        for clear in ["DOMAIN f \\cup S", "x \\in SUBSET S /\\ p", "{x \\in S : p}", "SUBSET (S \\ T)"] {
            assert_eq!(respell(clear), None);
        }
    }

    #[test]
    fn a_librarys_theorem_keeps_the_meaning_that_was_proved() {
        let as_proved = |unit: &str| {
            let library = with_theorems_as_proved(Module::parse(format!("---- MODULE M ----\n{unit}\n====")).unwrap())?;
            Some(library.text().lines().nth(1)?.to_owned())
        };
        assert_eq!(as_proved(r"LEMMA SUBSET a \cup b \cup c = d").unwrap(), r"LEMMA SUBSET ((a \cup b) \cup c) = d");
        assert_eq!(as_proved(r"D == SUBSET a \cup b").unwrap(), r"D == SUBSET a \cup b");
        assert_eq!(as_proved(r"LEMMA {a \in b} = c"), None);
    }

    #[test]
    fn a_list_that_brackets_would_shift_is_left_alone() {
        assert_eq!(respell("SUBSET S \\ T = {} /\\ \\/ a\n                          \\/ b"), None);
    }
}
