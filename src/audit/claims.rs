//! The proof language: what each step has to show, from which facts, and where each fact is known to hold.

use std::cell::OnceCell;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use super::claim::{Claim, Fact, Source};
use super::context::{Context, Written};
use super::goal::{Quantified, exposed};
use crate::tla::builtin::Builtin;
use crate::tla::proof::{Position, proof_of, span_of};
use crate::tla::resolve::{Assumption, Binding, Bound, Defined, Reader, Sequent, head_symbol, operands, step_name};
use crate::tla::syntax::{Module, Node, child, children, line};
use crate::tla::term::{Binder, Op, Read, Symbol, Term, Unreadable, unreadable};

/// Which proofs are to be read.
pub struct Proofs<'a> {
    pub main: &'a Module,
    pub context: &'a [&'a Module],
    pub is_submitted: &'a dyn Fn(Node) -> bool,
    /// See [`Subject::helpers`](super::Subject::helpers).
    pub helpers: &'a [Range<usize>],
    /// Of a submitted theorem, by its position among the units.
    pub is_wanted: &'a dyn Fn(usize) -> bool,
    /// Of a step with no proof, which is otherwise an error.
    pub may_lack_a_proof: &'a dyn Fn(&RangeInclusive<Position>) -> bool,
}

pub struct Unread {
    pub line: usize,
    pub why: Unreadable,
}

struct Walk<'a> {
    reader: &'a Reader<'a>,
    proofs: &'a Proofs<'a>,
    main: &'a Module,
    /// The theorem or other unit that is being read, and what is stated before it.
    unit: Node<'a>,
    givens: OnceCell<Vec<Term>>,
    /// The submitted theorems so far.
    lemmas: Vec<Node<'a>>,
    claims: Vec<Claim>,
    line: usize,
}

/// In the order of the text.
pub fn of(proofs: &Proofs) -> Result<Vec<Claim>, Unread> {
    let reader = Reader::new(proofs.main, proofs.context, proofs.helpers);
    let (main, unit) = (proofs.main, proofs.main.root());
    let mut walk = Walk {
        reader: &reader,
        proofs,
        main,
        unit,
        givens: OnceCell::new(),
        lemmas: Vec::new(),
        claims: Vec::new(),
        line: 0,
    };
    let mut context = Context::empty(reader.main_scope());
    for (position, unit) in main.units().enumerate() {
        (walk.unit, walk.givens, walk.line) = (unit, OnceCell::new(), line(unit));
        let read = match unit.kind() {
            "theorem" if (proofs.is_submitted)(unit) => {
                let read = if (proofs.is_wanted)(position) { walk.theorem(unit, &context) } else { Ok(()) };
                walk.lemmas.push(unit);
                read
            }
            "use_or_hide" => walk.use_or_hide(unit, &mut context),
            _ => Ok(()),
        };
        read.map_err(|why| Unread { line: walk.line, why })?;
    }
    Ok(walk.claims)
}

impl<'a> Walk<'a> {
    fn theorem(&mut self, unit: Node<'a>, outer: &Context<'a>) -> Read<()> {
        let statement = unit.child_by_field_name("statement").expect("a theorem says something");
        let mut context = outer.clone();
        let assumed = context.enter(&self.reader.sequent(statement, &outer.scope)?);
        context.offer(None, assumed);
        self.proof(unit, context)
    }

    /// The proof that `owner` has for the context's goal.
    fn proof(&mut self, owner: Node<'a>, mut context: Context<'a>) -> Read<()> {
        let Some(proof) = proof_of(owner) else { return self.gap(owner) };
        if proof.kind() == "terminal_proof" {
            return self.leaf(proof, context);
        }
        let mut previous = None;
        for step in children(proof) {
            self.line = line(step);
            if step.kind() == "qed_step" {
                return self.proof(step, context);
            }
            previous = self.step(step, previous, &mut context)?;
        }
        unreadable("this proof has no QED")
    }

    /// A proof that is omitted or missing has already failed the check, or else does now.
    fn gap(&self, node: Node) -> Read<()> {
        if (self.proofs.may_lack_a_proof)(&span_of(node)) { Ok(()) } else { unreadable("this has no proof") }
    }

    fn leaf(&mut self, proof: Node<'a>, mut context: Context<'a>) -> Read<()> {
        let keywords: Vec<Node> = proof.children(&mut proof.walk()).filter(|part| !part.is_named()).collect();
        let Some(keyword) = keywords.iter().find(|keyword| matches!(keyword.kind(), "BY" | "OBVIOUS")) else {
            return self.gap(proof);
        };
        let before = context.used.len();
        if let Some(body) = child(proof, "use_body") {
            self.take_up(body, &mut context)?;
        }
        if keywords.iter().any(|keyword| keyword.kind() == "ONLY") {
            context.used.drain(..before);
        }
        let claim = context.claim(*span_of(proof).start()..=*span_of(*keyword).start(), context.goal.clone());
        self.claims.push(Claim { is_of_a_proof: true, ..claim });
        Ok(())
    }

    /// Hiding a fact is ignored, since more true facts can do no harm.
    fn use_or_hide(&mut self, node: Node<'a>, context: &mut Context<'a>) -> Read<()> {
        let body = child(node, "use_body").expect("USE and HIDE name something");
        if self.main.text_of(node).starts_with("USE") {
            return self.take_up(body, context);
        }
        for symbol in self.definitions(body, context)? {
            Rc::make_mut(&mut context.expanded).0.remove(&symbol.id);
        }
        Ok(())
    }

    fn definitions(&self, body: Node<'a>, context: &Context<'a>) -> Read<Vec<Symbol>> {
        let names = child(body, "use_body_def").into_iter().flat_map(children);
        let terms = names.map(|name| self.reader.expression(name, &context.scope)).collect::<Read<Vec<_>>>()?;
        Ok(terms.iter().filter_map(head_symbol).collect())
    }

    /// What follows `BY` or `USE`.
    fn take_up(&mut self, body: Node<'a>, context: &mut Context<'a>) -> Read<()> {
        for symbol in self.definitions(body, context)? {
            Rc::make_mut(&mut context.expanded).0.insert(symbol.id);
        }
        for cited in child(body, "use_body_expr").into_iter().flat_map(children) {
            let facts = self.cite(cited, context)?;
            context.used.extend(facts);
        }
        Ok(())
    }

    fn cite(&mut self, node: Node<'a>, context: &mut Context<'a>) -> Read<Vec<Rc<Fact>>> {
        let label = (node.kind() == "proof_step_ref").then(|| step_name(self.main.text_of(node)));
        if let Some(step) = context.labels.iter().rfind(|step| Some(&step.label) == label.as_ref()) {
            return Ok(step.facts.clone());
        }
        let value = self.reader.value(node, &context.scope)?;
        if self.reader.is_stated_before(&value, self.unit) {
            let is_lemma = self.lemmas.iter().any(|unit| value.is_stated_by(*unit));
            return Ok(vec![valid(value.term, if is_lemma { Source::Proved(0..0) } else { Source::Given })]);
        }
        let fact = self.establish(value.term, span_of(node), context);
        context.known.push(fact.clone());
        Ok(vec![fact])
    }

    /// `term` as a fact: one that is known already, or else a new claim.
    fn establish(&mut self, term: Term, place: RangeInclusive<Position>, context: &Context<'a>) -> Rc<Fact> {
        let is_it = |other: &Term| context.expanded.alike(other, &term);
        if is_it(&Term::op(Op::True, [])) {
            return valid(term, Source::Given);
        }
        let matching = context.known.iter().filter(|fact| is_it(&fact.term));
        if let Some(known) = matching.max_by_key(|fact| (fact.holds_always, fact.holds_for_any_step)) {
            return known.clone();
        }
        if self.givens.get_or_init(|| self.reader.facts_before(self.unit)).iter().any(is_it) {
            return valid(term, Source::Given);
        }
        self.claims.push(context.claim(place, term.clone()));
        context.fact(term, Source::Proved(self.claims.len() - 1..self.claims.len()))
    }

    /// Gives the right side of what the step asserts, for which `@` stands in the next.
    fn step(&mut self, step: Node<'a>, previous: Option<Term>, context: &mut Context<'a>) -> Read<Option<Term>> {
        let (id, node) =
            (children(step).next().expect("a step has a number"), children(step).last().expect("and a body"));
        let label = Some(step_name(self.main.text_of(id))).filter(|label| !label.ends_with('>'));
        let written = |node, scope| Written { label: label.clone(), node, scope };
        let label = label.as_deref();
        match node.kind() {
            "use_or_hide" => self.use_or_hide(node, context)?,
            "definition_proof_step" => {
                for definition in children(node) {
                    let Defined { scope, symbol } = self.reader.define(definition, &context.scope)?;
                    context.scope = scope;
                    Rc::make_mut(&mut context.expanded).0.extend(symbol.map(|symbol| symbol.id));
                }
            }
            "suffices_proof_step" => {
                let statement = operands(node)[0];
                let scope =
                    previous.map_or(context.scope.clone(), |value| context.scope.with_term("@", value.doubted()));
                let sequent = self.reader.sequent(statement, &scope)?;
                if self.main.text_of(node).starts_with("SUFFICES") && node.start_byte() < statement.start_byte() {
                    // For SANY, SUFFICES is an operator, and the statement its first part.
                    self.suffices(node, &sequent, &written(node, scope), context)?;
                } else {
                    self.assert(node, &sequent, &written(statement, scope), context)?;
                    return Ok(Some(&sequent.goal)
                        .filter(|goal| goal.parts.len() == 2)
                        .map(|goal| goal.parts[1].clone()));
                }
            }
            "case_proof_step" => {
                let case = Assumption::Fact(self.reader.expression(operands(node)[0], &context.scope)?);
                let sequent =
                    Sequent { assumptions: vec![case], goal: context.goal.clone(), scope: context.scope.clone() };
                self.assert(node, &sequent, &written(node, sequent.scope.clone()), context)?;
            }
            "pick_proof_step" => self.pick(node, label, context)?,
            "have_proof_step" => self.have(step, node, label, context)?,
            "take_proof_step" => self.take(step, node, label, context)?,
            "witness_proof_step" => self.witness(node, label, context)?,
            _ => return unreadable("this kind of step is not supported"),
        }
        Ok(None)
    }

    fn assert(
        &mut self,
        node: Node<'a>,
        sequent: &Sequent<'a>,
        written: &Written<'a>,
        context: &mut Context<'a>,
    ) -> Read<()> {
        let (mut inner, first) = (context.clone(), self.claims.len());
        let assumed = inner.enter(sequent);
        inner.offer_written(assumed, written);
        self.proof(node, inner)?;
        let fact = context.fact(sequent.term(), Source::Proved(first..self.claims.len()));
        context.known.push(fact.clone());
        context.offer_written(vec![fact], written);
        Ok(())
    }

    fn suffices(
        &mut self,
        node: Node<'a>,
        sequent: &Sequent<'a>,
        written: &Written<'a>,
        context: &mut Context<'a>,
    ) -> Read<()> {
        // The steps after it prove this under the same assumptions, so it holds wherever they do.
        let (mut inner, fact) = (context.clone(), context.fact(sequent.term(), Source::Assumed));
        inner.known.push(fact.clone());
        inner.used.push(fact.clone());
        if written.label.is_some() {
            inner.offer_written(vec![fact], written);
        }
        self.proof(node, inner)?;
        let assumed = context.enter(sequent);
        context.offer_written(assumed, written);
        Ok(())
    }

    fn pick(&mut self, node: Node<'a>, label: Option<&str>, context: &mut Context<'a>) -> Read<()> {
        let Bound { bindings, scope } = self.reader.bindings(node, &context.scope)?;
        let body = operands(node).into_iter().rfind(|part| Some(*part) != proof_of(node)).expect("PICK has a formula");
        let body = self.reader.expression(body, &scope)?;
        let mut inner = context.clone();
        inner.goal = Binding::quantify(Binder::Exists, &bindings, body.clone());
        label.iter().for_each(|label| inner.offer(Some(label), Vec::new()));
        self.proof(node, inner)?;
        let mut assumptions = bindings.iter().map(declaration).collect::<Read<Vec<_>>>()?;
        assumptions.push(Assumption::Fact(body));
        let assumed = context.enter(&Sequent { assumptions, goal: context.goal.clone(), scope });
        context.offer(label, assumed);
        Ok(())
    }

    fn have(&mut self, step: Node<'a>, node: Node<'a>, label: Option<&str>, context: &mut Context<'a>) -> Read<()> {
        let (goal, had) = (exposed(&context.goal)?, self.reader.expression(operands(node)[0], &context.scope)?);
        if !goal.is_op(&Op::Implies) {
            return unreadable("HAVE needs a goal that is an implication");
        }
        if !context.expanded.alike(&goal.parts[0], &had) {
            self.side_condition(step, Term::op(Op::Implies, [goal.parts[0].clone(), had.clone()]), context);
        }
        let sequent = Sequent {
            assumptions: vec![Assumption::Fact(had)],
            goal: goal.parts[1].clone(),
            scope: context.scope.clone(),
        };
        let assumed = context.enter(&sequent);
        context.offer(label, assumed);
        Ok(())
    }

    fn take(&mut self, step: Node<'a>, node: Node<'a>, label: Option<&str>, context: &mut Context<'a>) -> Read<()> {
        let Bound { bindings, scope } = self.reader.bindings(node, &context.scope)?;
        let mut goal = context.goal.clone();
        for binding in &bindings {
            let quantified = Quantified::of(&goal, Binder::Forall)?;
            match (&quantified.set, &binding.set) {
                (Some(needed), Some(taken)) => self.require_subset(step, needed, taken, context),
                (None, None) => {}
                _ => return unreadable("TAKE must have a set just where the goal has one"),
            }
            goal = quantified.at(Term::of(&binding.pattern.symbols[0]))?;
        }
        let assumptions = bindings.iter().map(declaration).collect::<Read<_>>()?;
        let assumed = context.enter(&Sequent { assumptions, goal, scope });
        context.offer(label, assumed);
        Ok(())
    }

    fn witness(&mut self, node: Node<'a>, label: Option<&str>, context: &mut Context<'a>) -> Read<()> {
        for written in operands(node) {
            let quantified = Quantified::of(&context.goal, Binder::Exists)?;
            let mut witness = self.reader.expression(written, &context.scope)?;
            if let Some(needed) = &quantified.set {
                let membership = exposed(&witness)?;
                if !membership.is_op(&Op::In) {
                    return unreadable("WITNESS must have a set where the goal has one");
                }
                self.establish(witness, span_of(written), context);
                self.require_subset(written, &membership.parts[1], needed, context);
                witness = membership.parts[0].clone();
            }
            let goal = quantified.at(witness.clone())?;
            // Under a prime, a variable is no longer the value that it has now.
            if !witness.is_constant() && quantified.body.under_modal_operators().contains(&quantified.symbol.id) {
                self.side_condition(written, Term::op(Op::Implies, [goal.clone(), context.goal.clone()]), context);
            }
            context.goal = goal;
        }
        context.offer(label, Vec::new());
        Ok(())
    }

    fn require_subset(&mut self, node: Node, smaller: &Term, larger: &Term, context: &Context<'a>) {
        if !context.expanded.alike(smaller, larger) {
            let subset = Builtin::of("", "$subseteq").expect("it is a part of the language");
            self.side_condition(node, Term::op(Op::Builtin(subset), [smaller.clone(), larger.clone()]), context);
        }
    }

    /// tlapm's obligations for these steps are not ours, so its word does not count for them.
    fn side_condition(&mut self, node: Node, condition: Term, context: &Context<'a>) {
        self.establish(condition.doubted(), span_of(node), context);
    }
}

/// A theorem holds of every behaviour.
fn valid(term: Term, source: Source) -> Rc<Fact> {
    Rc::new(Fact { term, source, holds_always: true, holds_for_any_step: true })
}

fn declaration(binding: &Binding) -> Read<Assumption> {
    if binding.pattern.is_tuple {
        return unreadable("a tuple cannot be declared");
    }
    Ok(Assumption::New(binding.pattern.symbols[0].clone(), binding.set.clone()))
}
