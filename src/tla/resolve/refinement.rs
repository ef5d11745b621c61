//! Fairness in a proof that a specification refines an instance.
//!
//! To reach `I!Spec`, a proof has to speak of the `ENABLED` inside it, which TLA+ gives no way to write. tlapm lets it
//! write `WF_(I!v)(A)` and `ENABLED <<A>>_(I!v)`, with `A` made of `I`'s actions. These mean something else unless `I`
//! only renames variables. We read proofs and their helpers as their author means them. That is sound, since what is
//! claimed keeps its true meaning, and every step that has such a formula is decided again under this reading.

use std::rc::Rc;

use super::language::{fairness, moving_step, operands};
use super::reader::Reader;
use super::scope::{Meaning, Scope};
use super::selector::bare;
use super::substitution::Instance;
use crate::tla::syntax::{Node, child, children, line};
use crate::tla::term::{Level, Op, Read, Term};

impl<'a> Reader<'a> {
    /// `None` unless `node` is a proof's `WF`, `SF` or `ENABLED <<…>>` with the subscript of such an instance.
    pub(super) fn fairness_of_instance(&self, node: Node<'a>, scope: &Scope<'a>) -> Option<Read<Term>> {
        let is_enabled = node.child_by_field_name("symbol").is_some_and(|symbol| symbol.kind() == "enabled");
        let (written, kind) = match is_enabled {
            true => (bare(node.child_by_field_name("rhs")?), "step_expr_no_stutter"),
            false => (node, "fairness"),
        };
        if written.kind() != kind || scope.module != 0 || !self.only_serves_a_proof(node) {
            return None;
        }
        let [first, second] = operands(written).try_into().ok()?;
        let (action, subscript) = if is_enabled { (first, second) } else { (second, first) };
        let instance = self.instance_at(subscript, scope).filter(|own| !own.renames_variables)?;
        let is_a_member = self.instance_at(action, scope).is_some_and(|own| Rc::ptr_eq(&own, &instance));
        let read = || {
            let step = moving_step(self.expression(action, scope)?, self.expression(subscript, scope)?);
            let enabled =
                enabled_in(&instance, &step, is_a_member).unwrap_or_else(|| Term::op(Op::Enabled, [step.clone()]));
            Ok(if is_enabled { enabled } else { fairness(self.text(written, scope), enabled, step) })
        };
        Some(read())
    }

    fn only_serves_a_proof(&self, node: Node) -> bool {
        let is_a_proof = |outer: Node| matches!(outer.kind(), "terminal_proof" | "non_terminal_proof");
        self.helpers.iter().any(|lines| lines.contains(&line(node)))
            || std::iter::successors(node.parent(), Node::parent).any(is_a_proof)
    }

    /// The `I` of `I!A`.
    fn instance_at(&self, node: Node<'a>, scope: &Scope<'a>) -> Option<Rc<Instance>> {
        let [prefix] = children(child(bare(node), "subexpr_prefix")?).collect::<Vec<_>>().try_into().ok()?;
        let Meaning::Instance(chain) = self.lookup(self.text(prefix, scope), scope).ok()? else { return None };
        let [instance] = chain.try_into().ok()?;
        Some(instance).filter(|own| own.parameters.is_empty())
    }
}

/// That `step` is enabled among the instance's own variables. `None` if it has none of its actions, or other variables.
fn enabled_in(instance: &Instance, step: &Term, is_a_member: bool) -> Option<Term> {
    let inside = instance.preimage(step).ok()?;
    let is_the_instances = is_a_member || inside.mentions(&|symbol| symbol.level == Level::Action);
    is_the_instances.then(|| instance.import(&Term::op(Op::Enabled, [inside])).ok())?.map(|term| term.doubted())
}
