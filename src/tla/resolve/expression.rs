//! Expressions and sequents.

use super::language::{operands, subscripted};
use super::reader::Reader;
use super::scope::{Meaning, Scope};
use crate::tla::respell::misread_parts;
use crate::tla::rewrite::call;
use crate::tla::syntax::{Node, child, children};
use crate::tla::term::{Binder, Head, Level, MAX_DEPTH, Op, Pattern, Read, Symbol, Term, unreadable};

/// Bounds the work that definitions inside expressions can cause.
const MAX_EXPANDED: u64 = 50_000_000;

/// `x \in S`, `<<x, y>> \in S`, or a bare `x`.
pub struct Binding {
    pub pattern: Pattern,
    pub set: Option<Term>,
}

/// What a quantifier or the like binds, and the scope that has it.
pub struct Bound<'a> {
    pub bindings: Vec<Binding>,
    pub scope: Scope<'a>,
}

#[derive(Clone)]
pub enum Assumption {
    New(Symbol, Option<Term>),
    Fact(Term),
}

/// A statement. A plain formula has no assumptions.
#[derive(Clone)]
pub struct Sequent<'a> {
    pub assumptions: Vec<Assumption>,
    pub goal: Term,
    /// With the symbols that it declares.
    pub scope: Scope<'a>,
}

impl Sequent<'_> {
    pub fn term(&self) -> Term {
        self.assumptions.iter().rfold(self.goal.clone(), |goal, assumption| match assumption {
            Assumption::Fact(fact) => Term::op(Op::Assume, [fact.clone(), goal]),
            Assumption::New(symbol, set) => {
                let bound = set.iter().map(|set| Term::op(Op::In, [Term::of(symbol), set.clone()]));
                let goal = bound.fold(goal, |goal, bound| Term::op(Op::Assume, [bound, goal]));
                Term::quantified(Binder::New, std::slice::from_ref(symbol), goal)
            }
        })
    }
}

fn field<'a>(node: Node<'a>, name: &str) -> Node<'a> {
    node.child_by_field_name(name).expect("the grammar requires this part")
}

fn bind(binder: Binder, bindings: Vec<Binding>, body: Term) -> Term {
    let parts = bindings.iter().filter_map(|binding| binding.set.clone()).chain([body]).collect();
    Term::new(Head::Bind(binder, bindings.into_iter().map(|binding| binding.pattern).collect()), parts)
}

impl Binding {
    /// One quantifier for each binding, which means the same as one for all.
    pub fn quantify(binder: Binder, bindings: &[Self], body: Term) -> Term {
        let alone = |binding: &Self| vec![Self { pattern: binding.pattern.clone(), set: binding.set.clone() }];
        bindings.iter().rfold(body, |body, binding| bind(binder, alone(binding), body))
    }
}

/// The factors of `A \X B \X C`, or the two sides of any other infix operator.
pub(super) fn sides(node: Node<'_>) -> Vec<Node<'_>> {
    let is_product = |part: &Node| part.kind() == "bound_infix_op" && field(*part, "symbol").kind() == "times";
    let (mut sides, mut rest) = (vec![field(node, "rhs")], field(node, "lhs"));
    while is_product(&node) && is_product(&rest) {
        sides.push(field(rest, "rhs"));
        rest = field(rest, "lhs");
    }
    sides.push(rest);
    sides.reverse();
    sides
}

impl<'a> Reader<'a> {
    /// An operator that is named without arguments gives a `LAMBDA`.
    pub fn expression(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Term> {
        if self.depth.get() >= MAX_DEPTH || self.expanded.get() > MAX_EXPANDED {
            return unreadable("its definitions are nested too deeply, or expand to too much");
        }
        self.depth.set(self.depth.get() + 1);
        let term = self.fairness_of_instance(node, scope).unwrap_or_else(|| self.form(node, scope));
        self.depth.set(self.depth.get() - 1);
        if misread_parts(node).is_empty() { term?.bounded() } else { term?.doubted().bounded() }
    }

    pub(super) fn all(&self, nodes: &[Node<'a>], scope: &Scope<'a>) -> Read<Vec<Term>> {
        nodes.iter().map(|node| self.expression(*node, scope)).collect()
    }

    fn form(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Term> {
        let read = |part: Node<'a>| self.expression(part, scope);
        let of_operands = |op: Op| Ok(Term::op(op, self.all(&operands(node), scope)?));
        let text = self.text(node, scope);
        match node.kind() {
            "nat_number" | "binary_number" | "octal_number" | "hex_number" => number(text),
            "real_number" => Ok(Term::op(Op::Number(text.into()), [])),
            "string" => Ok(Term::op(Op::Text(text[1..text.len() - 1].into()), [])),
            "boolean" => Ok(Term::op(if text == "TRUE" { Op::True } else { Op::False }, [])),
            "parentheses" | "conj_item" | "disj_item" => read(operands(node)[0]),
            "label" => read(field(node, "expression")),
            "prev_func_val" => self.call("@", &[], scope),
            "bound_infix_op" if field(node, "symbol").kind() == "times" => {
                Ok(Term::op(Op::Product, self.all(&sides(node), scope)?))
            }
            "bound_infix_op" => self.call(&self.name(field(node, "symbol"), scope), &sides(node), scope),
            "bound_prefix_op" => self.call(&self.name(field(node, "symbol"), scope), &[field(node, "rhs")], scope),
            "bound_postfix_op" => self.call(&self.name(field(node, "symbol"), scope), &[field(node, "lhs")], scope),
            "bound_op" | "bound_nonfix_op" => {
                let parts = operands(node);
                self.call(&self.name(parts[0], scope), &parts[1..], scope)
            }
            "prefixed_op" | "subexpression" => Ok(self.path(node, scope)?.term),
            "conj_list" => of_operands(Op::And),
            "disj_list" => of_operands(Op::Or),
            "if_then_else" => of_operands(Op::If),
            "finite_set_literal" => of_operands(Op::Set),
            "tuple_literal" => of_operands(Op::Tuple),
            "set_of_functions" => of_operands(Op::FunctionSet),
            "case" => Ok(Term::op(
                Op::Case,
                self.all(&operands(node).into_iter().flat_map(operands).collect::<Vec<_>>(), scope)?,
            )),
            "record_literal" => self.record(node, Op::Record, scope),
            "set_of_records" => self.record(node, Op::RecordSet, scope),
            "function_evaluation" | "record_value" => {
                let parts = operands(node);
                Ok(Term::op(Op::At, [read(parts[0])?, self.key(&parts[1..], node.kind() == "record_value", scope)?]))
            }
            "except" => self.except(node, scope),
            "step_expr_or_stutter" | "step_expr_no_stutter" | "fairness" => {
                let parts = operands(node);
                Ok(subscripted(node, text, read(parts[0])?, read(parts[1])?))
            }
            "let_in" => self.expression(field(node, "expression"), &self.with_let(node, scope)?),
            "assume_prove" | "inner_assume_prove" => Ok(self.sequent(node, scope)?.term()),
            "lambda"
            | "bounded_quantification"
            | "unbounded_quantification"
            | "choose"
            | "set_filter"
            | "set_map"
            | "function_literal" => self.binder(node, scope),
            _ => self.call(&self.name(node, scope), &[], scope),
        }
    }

    fn call(&self, name: &str, arguments: &[Node<'a>], scope: &Scope<'a>) -> Read<Term> {
        let Meaning::Value(value) = self.lookup(name, scope)? else {
            return unreadable(format!("the instance {name} is used as a value"));
        };
        self.expanded.set(self.expanded.get() + if arguments.is_empty() { 0 } else { value.term.size() });
        call(&value.term, &self.all(arguments, scope)?)
    }

    pub(super) fn with_let(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Scope<'a>> {
        let mut definitions = operands(node);
        definitions.pop();
        definitions.into_iter().try_fold(scope.clone(), |scope, definition| {
            if definition.kind() == "module_definition" {
                return unreadable("an INSTANCE stands inside a LET");
            }
            Ok(scope.with(&self.defined_name(definition, &scope), self.definition(definition, &scope, false)?))
        })
    }

    fn record(&self, node: Node<'a>, op: fn(Vec<String>) -> Op, scope: &Scope<'a>) -> Read<Term> {
        let parts = operands(node);
        let fields = parts.iter().step_by(2).map(|name| self.text(*name, scope).to_owned()).collect();
        Ok(Term::op(op(fields), self.all(&parts.into_iter().skip(1).step_by(2).collect::<Vec<_>>(), scope)?))
    }

    /// What stands after a dot, or between square brackets.
    fn key(&self, parts: &[Node<'a>], is_field: bool, scope: &Scope<'a>) -> Read<Term> {
        match parts {
            [name] if is_field => Ok(Term::op(Op::Text(self.text(*name, scope).into()), [])),
            [only] => self.expression(*only, scope),
            several => Ok(Term::op(Op::Tuple, self.all(several, scope)?)),
        }
    }

    fn except(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Term> {
        let parts = operands(node);
        parts[1..].iter().try_fold(self.expression(parts[0], scope)?, |function, update| {
            let (mut old, mut path) = (function, Vec::new());
            for step in child(*update, "except_update_specifier").into_iter().flat_map(children) {
                let key = self.key(&operands(step), step.kind() == "except_update_record_field", scope)?;
                path.push([old.clone(), key.clone()]);
                old = Term::op(Op::At, [old, key]);
            }
            let new = self.expression(field(*update, "new_val"), &scope.with_term("@", old))?;
            path.into_iter().rfold(new, |new, [function, key]| Term::op(Op::Except, [function, key, new])).bounded()
        })
    }

    pub fn bindings(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Bound<'a>> {
        let is_temporal = children(node).any(|part| matches!(part.kind(), "temporal_forall" | "temporal_exists"));
        let symbol = |name: Node| if is_temporal { Symbol::variable } else { Symbol::constant }(self.text(name, scope));
        let bounds = children(node).filter(|part| part.kind() == "quantifier_bound").collect::<Vec<_>>();
        let mut bindings = Vec::new();
        for bound in if bounds.is_empty() { vec![node] } else { bounds } {
            let set = bound.child_by_field_name("set").map(|set| self.expression(set, scope)).transpose()?;
            for name in children(bound) {
                let pattern = match name.kind() {
                    "identifier" => symbol(name).into(),
                    "tuple_of_identifiers" => {
                        Pattern { symbols: operands(name).into_iter().map(symbol).collect(), is_tuple: true }
                    }
                    _ => continue,
                };
                bindings.push(Binding { pattern, set: set.clone() });
            }
        }
        let scope = scope.with_symbols(bindings.iter().flat_map(|binding| &binding.pattern.symbols));
        Ok(Bound { bindings, scope })
    }

    fn binder(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Term> {
        let Bound { bindings, scope: inner } = self.bindings(node, scope)?;
        let body = self.expression(body_of(node), &inner)?;
        let kind = node.child_by_field_name("quantifier").unwrap_or(node).kind();
        Ok(match kind {
            "forall" => Binding::quantify(Binder::Forall, &bindings, body),
            "exists" => Binding::quantify(Binder::Exists, &bindings, body),
            "temporal_forall" => Binding::quantify(Binder::TemporalForall, &bindings, body),
            "temporal_exists" => Binding::quantify(Binder::TemporalExists, &bindings, body),
            "lambda" => bind(Binder::Lambda, bindings, body),
            "choose" => bind(Binder::Choose, bindings, body),
            "set_filter" => bind(Binder::Filter, bindings, body),
            "set_map" => bind(Binder::Map, bindings, body),
            _ => bind(Binder::Function, bindings, body),
        })
    }

    /// `f[x \in S] == e`, which is a choice if `e` mentions `f`.
    pub(super) fn function_definition(&self, node: Node<'a>, name: &str, scope: &Scope<'a>) -> Read<Term> {
        let own = Symbol::constant(name);
        let Bound { bindings, scope: inner } = self.bindings(node, &scope.with_symbols([&own]))?;
        let function = bind(Binder::Function, bindings, self.expression(field(node, "definition"), &inner)?);
        if !function.mentions(&|symbol| *symbol == own) {
            return Ok(function);
        }
        Ok(Term::quantified(
            Binder::Choose,
            std::slice::from_ref(&own),
            Term::op(Op::Equal, [Term::of(&own), function]),
        ))
    }

    pub fn sequent(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Sequent<'a>> {
        let node = if node.kind() == "inner_assume_prove" { child(node, "assume_prove").unwrap_or(node) } else { node };
        let mut parts = if node.kind() == "assume_prove" { operands(node) } else { vec![node] };
        let goal = parts.pop().expect("a sequent has a conclusion");
        let (mut assumptions, mut scope) = (Vec::new(), scope.clone());
        for part in parts {
            let assumption = if part.kind() == "new" {
                self.declaration(part, &scope)?
            } else {
                Assumption::Fact(self.expression(part, &scope)?)
            };
            if let Assumption::New(symbol, _) = &assumption {
                scope = scope.with_symbols([symbol]);
            }
            assumptions.push(assumption);
        }
        let sequent = Sequent { assumptions, goal: self.expression(goal, &scope)?, scope };
        sequent.term().bounded().map(|_| sequent)
    }

    fn declaration(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Assumption> {
        let mut parts = operands(node).into_iter().peekable();
        let level = parts.next_if(|part| part.kind() == "statement_level").map_or("", |level| self.text(level, scope));
        let name = parts.next().expect("NEW declares something");
        let symbol = match level {
            "VARIABLE" => Symbol::variable(self.text(name, scope)),
            "STATE" => self.declare(name, Level::State, scope),
            "ACTION" => self.declare(name, Level::Action, scope),
            "TEMPORAL" => self.declare(name, Level::Temporal, scope),
            _ => self.declare(name, Level::Constant, scope),
        };
        Ok(Assumption::New(symbol, parts.next().map(|set| self.expression(set, scope)).transpose()?))
    }
}

/// The part of a binder in which its symbols are bound.
pub(super) fn body_of(binder: Node<'_>) -> Node<'_> {
    binder.child_by_field_name("map").or(children(binder).last()).expect("a binder has a body")
}

fn number(text: &str) -> Read<Term> {
    let radix = match text.get(..2).map(str::to_lowercase).as_deref() {
        Some("\\b") => 2,
        Some("\\o") => 8,
        Some("\\h") => 16,
        _ if text.len() > 1 && text.starts_with('0') => 10,
        _ => return Ok(Term::op(Op::Number(text.into()), [])),
    };
    match u128::from_str_radix(if radix == 10 { text } else { &text[2..] }, radix) {
        // The provers get a numeral as text, in which `01` is not `1`.
        Ok(value) => Ok(Term::op(Op::Number(value.to_string()), []).doubted()),
        Err(_) => unreadable(format!("the numeral {text} is too large")),
    }
}
