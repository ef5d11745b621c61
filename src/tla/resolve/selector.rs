//! Names with a `!` in them: the members of instances, and the parts of definitions and steps.

use super::expression::{body_of, sides};
use super::language::operands;
use super::reader::Reader;
use super::scope::{Meaning, Origin, Role, Scope, Value};
use crate::tla::rewrite::{Values, call, fit, substitute, values};
use crate::tla::syntax::{Node, child, children, descendants};
use crate::tla::term::{Read, Symbol, Term, unreadable};

enum Selector<'a> {
    Name(String, Vec<Node<'a>>),
    /// From 1.
    Position(usize),
    /// Values for the symbols that a binder binds.
    Arguments(Vec<Node<'a>>),
    /// `!:`.
    Body,
}

/// A place in the text of a definition. What is put in from outside waits in `arguments` until the part has been read.
struct Cursor<'a> {
    node: Node<'a>,
    scope: Scope<'a>,
    arguments: Values,
}

impl<'a> Cursor<'a> {
    fn bind(&mut self, names: &[&str], arguments: Vec<Term>) -> Read<()> {
        if names.len() != arguments.len() {
            return unreadable("a reference to a part of a formula has the wrong number of arguments");
        }
        let symbols: Vec<Symbol> = names.iter().map(|name| Symbol::constant(name)).collect();
        self.scope = self.scope.with_symbols(&symbols);
        self.arguments.extend(values(&symbols, &arguments));
        Ok(())
    }
}

impl<'a> Reader<'a> {
    /// What a name stands for, with or without `!`. Any other expression is an operator's value.
    pub fn value(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Value<'a>> {
        match node.kind() {
            "identifier_ref" | "prefixed_op" => self.path(node, scope),
            _ => Ok(Value { term: self.expression(node, scope)?, role: Role::Operator, origin: None }),
        }
    }

    pub(super) fn path(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Value<'a>> {
        let components = match child(node, "subexpr_prefix") {
            Some(prefix) => children(prefix).chain(children(node).skip(1)).collect(),
            None => vec![node],
        };
        let mut selectors = components.into_iter().map(|component| self.selector(component, scope));
        let (mut chain, mut given) = (Vec::new(), Values::new());
        loop {
            let Some(Selector::Name(name, arguments)) = selectors.next().transpose()? else {
                return unreadable("an instance is used as a value");
            };
            let arguments = self.all(&arguments, scope)?;
            match if chain.is_empty() { self.lookup(&name, scope) } else { self.member(&chain, &name) }? {
                Meaning::Instance(longer) => {
                    let parameters = &longer.last().expect("a chain has an instance").parameters;
                    // `DEF I!Op` leaves the instance's arguments out.
                    if !arguments.is_empty() && !fit(parameters, &arguments) {
                        return unreadable(format!("the instance {name} is given arguments that do not fit it"));
                    }
                    given.extend(values(parameters, &arguments));
                    chain = longer;
                }
                Meaning::Value(value) => {
                    let rest = selectors.collect::<Read<Vec<_>>>()?;
                    if rest.is_empty() {
                        return Ok(Value { term: call(&substitute(&value.term, &given)?, &arguments)?, ..value });
                    }
                    let Some(origin) = value.origin.filter(|origin| fit(&origin.parameters, &arguments)) else {
                        return unreadable(format!("{name} has no such parts to refer to"));
                    };
                    given.extend(values(&origin.parameters, &arguments));
                    // Nothing checks that tlapm counts the parts as we do.
                    let term = self.part(origin, rest, given, scope)?.doubted();
                    return Ok(Value { term, role: Role::Operator, origin: None });
                }
            }
        }
    }

    fn selector(&self, component: Node<'a>, scope: &Scope<'a>) -> Read<Selector<'a>> {
        let is_wrapped = matches!(component.kind(), "subexpr_component" | "subexpr_tree_nav");
        let node = children(component).next().filter(|_| is_wrapped).unwrap_or(component);
        Ok(match node.kind() {
            "langle_bracket" => Selector::Position(1),
            "rangle_bracket" => Selector::Position(2),
            "child_id" => Selector::Position(self.text(node, scope).parse().unwrap_or(0)),
            "colon" => Selector::Body,
            "operator_args" => Selector::Arguments(operands(node)),
            "address" => return unreadable("`!@` is not supported"),
            "bound_op" | "bound_nonfix_op" => {
                Selector::Name(self.name(operands(node)[0], scope), operands(node).split_off(1))
            }
            _ => Selector::Name(self.name(node, scope), Vec::new()),
        })
    }

    fn part(
        &self,
        origin: Origin<'a>,
        selectors: Vec<Selector<'a>>,
        arguments: Values,
        outside: &Scope<'a>,
    ) -> Read<Term> {
        let mut cursor = Cursor { node: origin.body, scope: origin.scope, arguments };
        for selector in selectors {
            match selector {
                Selector::Body => {}
                Selector::Position(position) => self.enter_position(&mut cursor, position)?,
                Selector::Arguments(arguments) => self.enter_binder(&mut cursor, self.all(&arguments, outside)?)?,
                Selector::Name(name, arguments) => {
                    self.enter_name(&mut cursor, &name, self.all(&arguments, outside)?)?
                }
            }
        }
        let part = self.expression(cursor.node, &cursor.scope)?;
        substitute(&origin.through.iter().try_rfold(part, |part, instance| instance.import(&part))?, &cursor.arguments)
    }

    fn enter_position(&self, cursor: &mut Cursor<'a>, position: usize) -> Read<()> {
        let node = bare(cursor.node);
        let mut parts = operands(node);
        match node.kind() {
            "bound_infix_op" => parts = sides(node),
            "bound_op" | "bound_nonfix_op" | "bound_prefix_op" => _ = parts.remove(0),
            "record_literal" | "set_of_records" => parts = parts.into_iter().skip(1).step_by(2).collect(),
            "bounded_quantification" | "set_filter" | "set_map" | "function_literal" => {
                parts = parts
                    .into_iter()
                    .filter(|part| part.kind() == "quantifier_bound")
                    .filter_map(|bound| bound.child_by_field_name("set"))
                    .collect();
            }
            "case_proof_step" | "suffices_proof_step" => parts.truncate(1),
            "choose" => parts = node.child_by_field_name("set").into_iter().collect(),
            "let_in" => (cursor.scope, parts) = (self.with_let(node, &cursor.scope)?, vec![body_of(node)]),
            "assume_prove" if parts.iter().all(|part| part.kind() != "new") => {}
            "function_evaluation" if parts.len() == 2 => {}
            "conj_list"
            | "disj_list"
            | "if_then_else"
            | "finite_set_literal"
            | "tuple_literal"
            | "set_of_functions"
            | "fairness"
            | "step_expr_or_stutter"
            | "step_expr_no_stutter"
            | "bound_postfix_op"
            | "case"
            | "case_arm" => {}
            _ => parts.clear(),
        }
        match position.checked_sub(1).and_then(|index| parts.get(index)) {
            Some(part) => cursor.node = *part,
            None => return unreadable(format!("the part !{position} is not supported there")),
        }
        Ok(())
    }

    fn enter_binder(&self, cursor: &mut Cursor<'a>, arguments: Vec<Term>) -> Read<()> {
        let mut node = bare(cursor.node);
        while node.kind() == "let_in" {
            cursor.scope = self.with_let(node, &cursor.scope)?;
            node = bare(body_of(node));
        }
        let bindings = self.bindings(node, &cursor.scope)?.bindings;
        let names: Vec<&str> =
            bindings.iter().flat_map(|binding| &binding.pattern.symbols).map(|symbol| &*symbol.name).collect();
        cursor.bind(&names, arguments)?;
        cursor.node = body_of(node);
        Ok(())
    }

    /// A definition of the `LET` at the cursor, or a label below it.
    fn enter_name(&self, cursor: &mut Cursor<'a>, name: &str, arguments: Vec<Term>) -> Read<()> {
        let top = bare(cursor.node);
        if top.kind() == "let_in"
            && let Some(Meaning::Value(Value { origin: Some(origin), .. })) =
                self.with_let(top, &cursor.scope)?.local(name)
        {
            cursor.arguments.extend(values(&origin.parameters, &arguments));
            (cursor.node, cursor.scope) = (origin.body, origin.scope.clone());
            return Ok(());
        }
        let is_wanted = |node: &Node| {
            node.kind() == "label"
                && child(*node, "identifier").is_some_and(|own| self.text(own, &cursor.scope) == name)
        };
        let Some(label) = descendants(cursor.node).find(is_wanted) else {
            return unreadable(format!("there is no label {name}"));
        };
        let parameters = children(label).skip(1).take_while(|part| part.kind() != "label_as");
        cursor.bind(&parameters.map(|parameter| self.text(parameter, &cursor.scope)).collect::<Vec<_>>(), arguments)?;
        let mut node = cursor.node;
        while node != label {
            if node.kind() == "let_in" {
                cursor.scope = self.with_let(node, &cursor.scope)?;
            }
            node = node.child_with_descendant(label).unwrap_or(label);
        }
        cursor.node = body_of(label);
        Ok(())
    }
}

/// `node` without the brackets, labels and bullets around it, which are not counted.
pub(super) fn bare(mut node: Node<'_>) -> Node<'_> {
    while matches!(node.kind(), "parentheses" | "label" | "conj_item" | "disj_item") {
        node = body_of(node);
    }
    node
}
