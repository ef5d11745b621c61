//! The parts of the language that need no scope.

use crate::tla::builtin::Builtin;
use crate::tla::syntax::{Node, children};
use crate::tla::term::{Head, Op, Symbol, Term, parameters_for};

/// The children of `node` that are not punctuation.
pub fn operands(node: Node<'_>) -> Vec<Node<'_>> {
    const PUNCTUATION: [&str; 14] = [
        "def_eq",
        "set_in",
        "gets",
        "forall",
        "exists",
        "all_map_to",
        "maps_to",
        "langle_bracket",
        "rangle_bracket",
        "rangle_bracket_sub",
        "case_box",
        "case_arrow",
        "bullet_conj",
        "bullet_disj",
    ];
    children(node).filter(|part| !PUNCTUATION.contains(&part.kind())).collect()
}

/// The operators that need no module.
pub(super) fn of_the_language(name: &str) -> Option<Term> {
    let (op, shape): (Op, &[usize]) = match name {
        "$lnot" => (Op::Not, &[0]),
        "$land" => (Op::And, &[0, 0]),
        "$lor" => (Op::Or, &[0, 0]),
        "$implies" => (Op::Implies, &[0, 0]),
        "$iff" | "$equiv" => (Op::Equiv, &[0, 0]),
        "$eq" => (Op::Equal, &[0, 0]),
        "$in" => (Op::In, &[0, 0]),
        "$prime" => (Op::Prime, &[0]),
        "$unchanged" => (Op::Unchanged, &[0]),
        "$enabled" => (Op::Enabled, &[0]),
        "$cdot" => (Op::Cdot, &[0, 0]),
        "$always" => (Op::Always, &[0]),
        "$eventually" => (Op::Eventually, &[0]),
        "$plus_arrow" => (Op::WhilePlus, &[0, 0]),
        "$leads_to" => {
            let [cause, effect] = ["p", "q"].map(Symbol::constant);
            let follows = Term::op(Op::Implies, [Term::of(&cause), Term::op(Op::Eventually, [Term::of(&effect)])]);
            return Some(Term::lambda(&[cause, effect], Term::op(Op::Always, [follows])));
        }
        _ => Builtin::of("", name).map(|builtin| (Op::Builtin(builtin), builtin.shape))?,
    };
    Some(operator(op, shape))
}

/// `<<action>>_value`.
pub(super) fn moving_step(action: Term, value: Term) -> Term {
    Term::op(Op::And, [action, Term::op(Op::Not, [Term::op(Op::Unchanged, [value])])])
}

/// `[A]_v`, `<<A>>_v`, `WF_v(A)` or `SF_v(A)`, with its two parts in the order of `text`.
pub(super) fn subscripted(node: Node, text: &str, first: Term, second: Term) -> Term {
    match node.kind() {
        "step_expr_or_stutter" => Term::op(Op::Or, [first, Term::op(Op::Unchanged, [second])]),
        "step_expr_no_stutter" => moving_step(first, second),
        _ => {
            let step = moving_step(second, first);
            fairness(text, Term::op(Op::Enabled, [step.clone()]), step)
        }
    }
}

/// The `WF` or `SF` that `text` starts with.
pub(super) fn fairness(text: &str, enabled: Term, step: Term) -> Term {
    let under = |outer: Op, inner: Op, term: Term| Term::op(outer, [Term::op(inner, [term])]);
    let is_weak = text.starts_with('W');
    let offered =
        if is_weak { under(Op::Eventually, Op::Always, enabled) } else { under(Op::Always, Op::Eventually, enabled) };
    Term::op(Op::Implies, [offered, under(Op::Always, Op::Eventually, step)])
}

/// `op` as something to call.
pub(super) fn operator(op: Op, shape: &[usize]) -> Term {
    let parameters = parameters_for(shape);
    Term::lambda(&parameters, Term::new(Head::Op(op), parameters.iter().map(Term::of).collect()))
}

/// The symbol that a name stands for, with or without arguments.
pub fn head_symbol(term: &Term) -> Option<Symbol> {
    if term.is_lambda() { term.body() } else { term }.symbol().cloned()
}
