//! `INSTANCE`: a module's terms with other terms in the place of its constants and variables.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use crate::tla::enabled::Expansion;
use crate::tla::rewrite::{Expanded, Values, call, unfold};
use crate::tla::term::{Definition, Head, Level, Op, Read, Symbol, Term, unreadable};

pub struct Instance {
    pub(super) module: String,
    /// What the names of its definitions start with, such as `I!`.
    pub(super) prefix: String,
    /// Of `I(x) == INSTANCE M`.
    pub(super) parameters: Vec<Symbol>,
    pub(super) values: Values,
    pub(super) variables: Vec<Symbol>,
    /// Only then does `ENABLED` mean the same before and after the substitution.
    pub(super) renames_variables: bool,
    pub(super) keeps_constants: bool,
    /// Its own symbol for each definition that the substitution changes.
    pub(super) symbols: RefCell<HashMap<u64, Option<Symbol>>>,
    /// The other way round.
    pub(super) originals: RefCell<HashMap<u64, Symbol>>,
    pub(super) has_expanded_enabled: Cell<bool>,
}

impl Instance {
    /// `term` of the module as the instance has it.
    pub(super) fn import(&self, term: &Term) -> Read<Term> {
        if self.values.is_empty() {
            return Ok(term.clone());
        }
        if term.is_modal() && !self.keeps_constants {
            return unreadable("an instance puts a variable in the place of a constant that is primed");
        }
        if matches!(term.head, Head::Op(Op::Enabled | Op::Cdot)) && !self.renames_variables {
            // The primed variables in it are bound, and are not substituted for. tlapm forgets that under WF and SF.
            self.has_expanded_enabled.set(true);
            if !term.is_constant() {
                return Ok(self.import(&Expansion::default().of(term)?)?.doubted());
            }
        }
        if term.is_op(&Op::WhilePlus) && !self.renames_variables {
            return unreadable("an instance substitutes under -+->");
        }
        let changed = term.map_parts(|part| self.import(part))?;
        let Some(symbol) = term.symbol() else { return Ok(changed) };
        let imported = match (self.values.get(&symbol.id), self.own_symbol(symbol)) {
            (Some(value), _) => call(value, &changed.parts)?,
            (None, Some(own)) => {
                Term::apply(&own, self.parameters.iter().map(Term::of).chain(changed.parts.clone()).collect())
            }
            (None, None) => changed,
        };
        term.becomes(imported).bounded()
    }

    /// A term of the module that the instance, which has no parameters, turns into `term` with other definitions unfolded.
    pub(super) fn preimage(&self, term: &Term) -> Read<Term> {
        if term.is_constant() {
            return Ok(term.clone());
        }
        let has_it_as_value = |variable: &&Symbol| match self.values.get(&variable.id) {
            Some(value) => Expanded::default().alike(value, term),
            None => term.symbol() == Some(variable),
        };
        let original = term.symbol().and_then(|symbol| self.originals.borrow().get(&symbol.id).cloned());
        if let Some(original) = original {
            return Ok(Term::apply(&original, term.parts.iter().map(|part| self.preimage(part)).collect::<Read<_>>()?));
        }
        if let Some(variable) = self.variables.iter().find(has_it_as_value) {
            return Ok(Term::of(variable));
        }
        if term.symbol().is_none_or(|symbol| symbol.level == Level::Constant) {
            return term.map_parts(|part| self.preimage(part));
        }
        self.preimage(&unfold(term).unwrap_or_else(|| unreadable("the instance has no such variable"))?)
    }

    fn own_symbol(&self, symbol: &Symbol) -> Option<Symbol> {
        let original = symbol.definition()?;
        if let Some(known) = self.symbols.borrow().get(&symbol.id) {
            return known.clone();
        }
        let outer = self.has_expanded_enabled.replace(false);
        let body = original.body.clone().and_then(|body| self.import(&body));
        let takes_constants = self.has_expanded_enabled.replace(outer);
        let is_unchanged = matches!((&body, &original.body), (Ok(new), Ok(old)) if new.is(old));
        let own = (!is_unchanged).then(|| {
            let mut definition = Definition::new([&self.parameters[..], &original.parameters].concat(), body);
            definition.constant_parameters =
                if takes_constants { original.parameters.len() } else { original.constant_parameters };
            definition
                .is_modal
                .iter_mut()
                .rev()
                .take(definition.constant_parameters)
                .for_each(|is_modal| *is_modal = true);
            Symbol::defined(&format!("{}{}", self.prefix, symbol.name), definition)
        });
        self.symbols.borrow_mut().insert(symbol.id, own.clone());
        self.originals.borrow_mut().extend(own.iter().map(|own| (own.id, symbol.clone())));
        own
    }
}
