//! What names stand for, at some place in a module.

use std::rc::Rc;

use super::substitution::Instance;
use crate::tla::syntax::Node;
use crate::tla::term::{Symbol, Term};

/// What a name stands for.
#[derive(Clone)]
pub enum Meaning<'a> {
    Value(Value<'a>),
    /// An instance, after those through which it was reached.
    Instance(Vec<Rc<Instance>>),
}

#[derive(Clone)]
pub struct Value<'a> {
    /// A `LAMBDA` if it takes arguments.
    pub term: Term,
    pub role: Role,
    /// For references to its parts.
    pub(super) origin: Option<Origin<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Operator,
    Assumption,
    Theorem,
}

impl Value<'_> {
    /// Whether it is what `unit` of the main module says.
    pub fn is_stated_by(&self, unit: Node) -> bool {
        self.origin
            .as_ref()
            .is_some_and(|origin| origin.scope.module == 0 && unit.byte_range().contains(&origin.body.start_byte()))
    }
}

/// The text behind a value.
#[derive(Clone)]
pub(super) struct Origin<'a> {
    pub(super) body: Node<'a>,
    pub(super) scope: Scope<'a>,
    pub(super) parameters: Vec<Symbol>,
    /// Outermost first.
    pub(super) through: Vec<Rc<Instance>>,
}

impl Meaning<'_> {
    pub(super) fn of(term: Term) -> Self {
        Self::Value(Value { term, role: Role::Operator, origin: None })
    }
}

/// A module's names, and those bound on the way to some place in it.
#[derive(Clone)]
pub struct Scope<'a> {
    pub(super) module: usize,
    pub(super) innermost: Option<Rc<Local<'a>>>,
}

pub(super) struct Local<'a> {
    name: String,
    meaning: Meaning<'a>,
    outer: Option<Rc<Local<'a>>>,
}

impl<'a> Scope<'a> {
    pub(super) fn with(&self, name: &str, meaning: Meaning<'a>) -> Self {
        let local = Local { name: name.to_owned(), meaning, outer: self.innermost.clone() };
        Self { module: self.module, innermost: Some(Rc::new(local)) }
    }

    pub fn with_term(&self, name: &str, term: Term) -> Self {
        self.with(name, Meaning::of(term))
    }

    pub(super) fn with_symbols<'s>(&self, symbols: impl IntoIterator<Item = &'s Symbol>) -> Self {
        symbols.into_iter().fold(self.clone(), |scope, symbol| scope.with_term(&symbol.name, Term::of(symbol)))
    }

    /// With `body`, in the scope `written_in`, as the text behind the step `name`.
    pub fn with_text(&self, name: &str, body: Node<'a>, written_in: &Self) -> Self {
        let Some(Meaning::Value(value)) = self.local(name) else { return self.clone() };
        let origin = Origin { body, scope: written_in.clone(), parameters: Vec::new(), through: Vec::new() };
        self.with(name, Meaning::Value(Value { origin: Some(origin), ..value.clone() }))
    }

    pub(super) fn local(&self, name: &str) -> Option<&Meaning<'a>> {
        let mut locals = std::iter::successors(self.innermost.as_deref(), |local| local.outer.as_deref());
        locals.find(|local| local.name == name).map(|local| &local.meaning)
    }
}
