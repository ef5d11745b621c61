//! `INSTANCE`: a module's terms with other terms in the place of its constants and variables.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::super::enabled::Expansion;
use super::super::outline::without_local;
use super::super::rewrite::{Values, call};
use super::super::syntax::{Node, child, children};
use super::super::term::{Definition, Head, Op, Read, Symbol, Term, unreadable};
use super::{Found, Meaning, Reader, Role, Scope, Value, head_symbol, operands};

pub struct Instance {
    pub(super) module: String,
    /// What the names of its definitions start with, such as `I!`.
    prefix: String,
    /// Of `I(x) == INSTANCE M`.
    pub(super) parameters: Vec<Symbol>,
    values: Values,
    /// Only then does `ENABLED` mean the same before and after the substitution.
    pub(super) renames_variables: bool,
    keeps_constants: bool,
    /// Its own symbol for each definition that the substitution changes.
    symbols: RefCell<HashMap<u64, Option<Symbol>>>,
    has_expanded_enabled: Cell<bool>,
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
        own
    }
}

impl<'a> Reader<'a> {
    pub(super) fn instance(
        &self,
        node: Node<'a>,
        prefix: &str,
        parameters: Vec<Symbol>,
        scope: &Scope<'a>,
    ) -> Read<Rc<Instance>> {
        let module = self.instantiated(node, scope);
        let substitutions: Vec<Vec<Node>> =
            children(node).filter(|part| part.kind() == "substitution").map(operands).collect();
        let (mut values, mut variables, mut keeps_constants) = (Values::new(), Vec::new(), true);
        for symbol in self.parameters_of(module)? {
            let value = match substitutions.iter().find(|sides| self.name(sides[0], scope) == symbol.name) {
                Some(sides) => self.expression(sides[1], scope)?,
                None => match self.lookup(&symbol.name, scope)? {
                    Meaning::Value(namesake) => namesake.term,
                    Meaning::Instance(_) => return unreadable(format!("{} is an instance", symbol.name)),
                },
            };
            if symbol.is_variable() {
                variables.push(value.symbol().filter(|other| other.is_variable()).map(|other| other.id));
            } else {
                keeps_constants &= value.is_constant();
            }
            if head_symbol(&value).as_ref() != Some(&symbol) || value.is_lambda() {
                values.insert(symbol.id, value);
            }
        }
        let is_first = |(position, id): (usize, &Option<u64>)| id.is_some() && !variables[..position].contains(id);
        let renames_variables = variables.iter().enumerate().all(is_first);
        let (symbols, has_expanded_enabled) = Default::default();
        let (module, prefix) = (module.to_owned(), prefix.to_owned());
        Ok(Rc::new(Instance {
            module,
            prefix,
            parameters,
            values,
            renames_variables,
            keeps_constants,
            symbols,
            has_expanded_enabled,
        }))
    }

    fn instantiated(&self, instance: Node, scope: &Scope) -> &'a str {
        child(instance, "identifier_ref").map_or("", |name| self.text(name, scope))
    }

    fn parameters_of(&self, module: &str) -> Read<Vec<Symbol>> {
        let mut parameters = Vec::new();
        for (module, unit) in self.module_named(module).into_iter().flat_map(|module| self.all_units(module)) {
            for declaration in
                children(unit).filter(|_| matches!(unit.kind(), "constant_declaration" | "variable_declaration"))
            {
                if let Meaning::Value(value) = self.declared(module, unit, declaration)? {
                    parameters.extend(head_symbol(&value.term));
                }
            }
        }
        Ok(parameters)
    }

    /// What `name` means through the nameless instance `unit` of `module`.
    pub(super) fn through_unnamed(&self, module: usize, unit: Node<'a>, name: &str) -> Found<'a> {
        let (node, scope) = (without_local(unit), Scope { module, innermost: None });
        let is_definition = |meaning: &Meaning| match meaning {
            Meaning::Value(value) => value.origin.is_some() || head_symbol(&value.term).is_none(),
            Meaning::Instance(_) => true,
        };
        // Its constants and variables are not passed on, and reading the instance looks their namesakes up.
        let Some(inner) = self.exported(self.instantiated(node, &scope), name)?.filter(is_definition) else {
            return Ok(None);
        };
        let Meaning::Instance(chain) = self.declared(module, unit, node)? else { unreachable!("it is an INSTANCE") };
        self.imported(inner, &chain).map(Some)
    }

    /// What `name` means in the last instance of `chain`.
    pub(super) fn member(&self, chain: &[Rc<Instance>], name: &str) -> Read<Meaning<'a>> {
        let module = &chain.last().expect("a chain has an instance").module;
        let inner = self.exported(module, name)?.map_or_else(|| unreadable(format!("{module} has no {name}")), Ok)?;
        self.imported(inner, chain)
    }

    fn imported(&self, meaning: Meaning<'a>, chain: &[Rc<Instance>]) -> Read<Meaning<'a>> {
        match meaning {
            Meaning::Instance(inner) => Ok(Meaning::Instance([chain, &inner].concat())),
            Meaning::Value(value) => {
                chain.iter().try_rfold(value, |value, own| self.imported_value(value, own)).map(Meaning::Value)
            }
        }
    }

    /// An instance's assumptions are not known to hold, and its theorems hold only if they do.
    fn imported_value(&self, mut value: Value<'a>, instance: &Rc<Instance>) -> Read<Value<'a>> {
        if value.role == Role::Theorem {
            let assumptions = self.assumptions_behind(&value, &instance.module)?;
            value.term =
                assumptions.into_iter().rfold(value.term, |goal, given| Term::op(Op::Assume, [given, goal]).doubted());
        } else {
            value.role = Role::Operator;
        }
        value.term = instance.import(&value.term)?;
        value.origin.iter_mut().for_each(|origin| origin.through.insert(0, instance.clone()));
        Ok(value)
    }

    fn assumptions_behind(&self, theorem: &Value, module: &str) -> Read<Vec<Term>> {
        let is_own = |(module, unit): &(usize, Node)| {
            theorem.origin.as_ref().is_some_and(|origin| {
                origin.through.is_empty()
                    && origin.scope.module == *module
                    && unit.byte_range().contains(&origin.body.start_byte())
            })
        };
        let earlier = self
            .module_named(module)
            .into_iter()
            .flat_map(|module| self.all_units(module))
            .take_while(|unit| !is_own(unit));
        let mut assumptions = Vec::new();
        for (module, unit) in earlier.filter(|(_, unit)| unit.kind() == "assumption") {
            if let Meaning::Value(assumption) = self.declared(module, unit, unit)? {
                assumptions.push(assumption.term);
            }
        }
        Ok(assumptions)
    }

    pub(super) fn theorems_through(&self, instance: &Rc<Instance>) -> Vec<Value<'a>> {
        let module = self.module_named(&instance.module).filter(|_| instance.parameters.is_empty());
        let facts = module
            .into_iter()
            .flat_map(|module| self.all_units(module))
            .flat_map(|(module, unit)| self.facts_of(module, unit));
        let theorems = facts.filter(|fact| fact.role == Role::Theorem);
        theorems.filter_map(|theorem| self.imported_value(theorem, instance).ok()).collect()
    }
}
