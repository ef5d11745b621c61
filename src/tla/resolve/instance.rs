//! Reads an `INSTANCE`, and the names that come through it.

use std::rc::Rc;

use super::language::{head_symbol, operands};
use super::reader::{Found, Reader};
use super::scope::{Meaning, Role, Scope, Value};
use super::substitution::Instance;
use crate::tla::outline::without_local;
use crate::tla::rewrite::Values;
use crate::tla::syntax::{Node, child, children};
use crate::tla::term::{Op, Read, Symbol, Term, unreadable};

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
        let (mut values, mut renamed, mut keeps_constants) = (Values::new(), Vec::new(), true);
        let declared = self.parameters_of(module)?;
        for symbol in &declared {
            let value = match substitutions.iter().find(|sides| self.name(sides[0], scope) == symbol.name) {
                Some(sides) => self.expression(sides[1], scope)?,
                None => match self.lookup(&symbol.name, scope)? {
                    Meaning::Value(namesake) => namesake.term,
                    Meaning::Instance(_) => return unreadable(format!("{} is an instance", symbol.name)),
                },
            };
            if symbol.is_variable() {
                renamed.push(value.symbol().filter(|other| other.is_variable()).map(|other| other.id));
            } else {
                keeps_constants &= value.is_constant();
            }
            if head_symbol(&value).as_ref() != Some(symbol) || value.is_lambda() {
                values.insert(symbol.id, value);
            }
        }
        let is_first = |(position, id): (usize, &Option<u64>)| id.is_some() && !renamed[..position].contains(id);
        let renames_variables = renamed.iter().enumerate().all(is_first);
        let (symbols, originals, has_expanded_enabled) = Default::default();
        let (module, prefix) = (module.to_owned(), prefix.to_owned());
        Ok(Rc::new(Instance {
            module,
            prefix,
            parameters,
            values,
            variables: declared.into_iter().filter(Symbol::is_variable).collect(),
            renames_variables,
            keeps_constants,
            symbols,
            originals,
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
