//! Fairness in a proof that a specification refines an instance.
//!
//! To reach `I!Spec`, a proof has to speak of the `ENABLED` inside it, which TLA+ gives no way to write. tlapm lets it
//! write `WF_(I!v)(I!A)` and `ENABLED <<I!A>>_(I!v)`, which mean something else unless `I` only renames variables.
//! We read a submission's own steps as their author means them. That is sound, since the task keeps its true meaning,
//! and every step that has such a formula is decided again under this reading.

use std::rc::Rc;

use super::language::{moving_step, operands, subscripted};
use super::reader::Reader;
use super::scope::{Meaning, Scope};
use super::selector::bare;
use super::substitution::Instance;
use crate::tla::rewrite::call;
use crate::tla::syntax::{Node, child, children};
use crate::tla::term::{Op, Term};

struct Member {
    instance: Rc<Instance>,
    /// As its own module has it.
    term: Term,
}

impl<'a> Reader<'a> {
    /// `None` if `node` is no such formula.
    pub(super) fn fairness_of_instance(&self, node: Node<'a>, scope: &Scope<'a>) -> Option<Term> {
        let is_enabled = node.child_by_field_name("symbol").is_some_and(|symbol| symbol.kind() == "enabled");
        let (written, kind) = match is_enabled {
            true => (bare(node.child_by_field_name("rhs")?), "step_expr_no_stutter"),
            false => (node, "fairness"),
        };
        if written.kind() != kind || scope.module != 0 || !(self.is_submitted)(node) {
            return None;
        }
        let [first, second] = operands(written).try_into().ok()?;
        let (first, second) = (self.member_at(first, scope)?, self.member_at(second, scope)?);
        let instance = first.instance;
        if !Rc::ptr_eq(&instance, &second.instance) || instance.renames_variables {
            return None;
        }
        let inside = match is_enabled {
            true => Term::op(Op::Enabled, [moving_step(first.term, second.term)]),
            false => subscripted(written, self.text(written, scope), first.term, second.term),
        };
        instance.import(&inside).ok().map(|term| term.doubted())
    }

    /// For `I!A`, perhaps with arguments that the proof has declared.
    fn member_at(&self, node: Node<'a>, scope: &Scope<'a>) -> Option<Member> {
        let node = bare(node);
        let [prefix] = children(child(node, "subexpr_prefix")?).collect::<Vec<_>>().try_into().ok()?;
        let Meaning::Instance(chain) = self.lookup(self.text(prefix, scope), scope).ok()? else { return None };
        let [instance] = chain.try_into().ok()?;
        let member = children(node).last()?;
        let parts = if member.kind() == "bound_op" { operands(member) } else { vec![member] };
        let Meaning::Value(value) = self.exported(&instance.module, &self.name(parts[0], scope)).ok()?? else {
            return None;
        };
        let arguments = self.all(&parts[1..], scope).ok()?;
        let is_plain = instance.parameters.is_empty() && arguments.iter().all(Term::is_constant);
        Some(Member { term: call(&value.term, &arguments).ok().filter(|_| is_plain)?, instance })
    }
}
