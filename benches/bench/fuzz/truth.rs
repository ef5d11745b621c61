//! Evaluates formulas on behaviours that end in a loop. It shares nothing with the checker.
//!
//! Values are only compared for equality, so one value that is not yet in use stands for all the others. That makes
//! unbounded quantifiers and `ENABLED` exact.

use std::rc::Rc;

use super::formula::{Binder, Formula, Op};

const BEHAVIOURS_TRIED: usize = 24;

type State = [u8; 2];

struct Behaviour {
    states: Vec<State>,
    loops_to: usize,
}

#[derive(Clone, PartialEq)]
enum Value {
    Truth(bool),
    Number(u8),
    Set(Vec<u8>),
}

/// An argument is passed as it is written, since the definition may prime it.
#[derive(Clone)]
enum Meaning<'a> {
    Number(u8),
    Argument(&'a Formula, Names<'a>),
}

type Names<'a> = Rc<Vec<(&'static str, Meaning<'a>)>>;

#[derive(Clone)]
struct Moment<'a, 'b> {
    behaviour: &'b Behaviour,
    at: usize,
    names: Names<'a>,
    /// No value from here up is in use.
    unused: u8,
}

/// Whether some behaviour refutes `claim`, which has no free name.
pub fn is_refuted(claim: &Formula, random: &mut fastrand::Rng) -> bool {
    (0..BEHAVIOURS_TRIED).any(|_| {
        let states: Vec<State> = (0..random.usize(1..=3)).map(|_| [random.u8(..2), random.u8(..2)]).collect();
        let behaviour = Behaviour { loops_to: random.usize(..states.len()), states };
        !Moment { behaviour: &behaviour, at: 0, names: Names::default(), unused: 2 }.holds(claim)
    })
}

impl<'a> Moment<'a, '_> {
    fn holds(&self, formula: &'a Formula) -> bool {
        let Value::Truth(truth) = self.value(formula) else { panic!("{formula} is no formula") };
        truth
    }

    fn number(&self, formula: &'a Formula) -> u8 {
        let Value::Number(number) = self.value(formula) else { panic!("{formula} is no number") };
        number
    }

    fn set(&self, formula: &'a Formula) -> Vec<u8> {
        let Value::Set(set) = self.value(formula) else { panic!("{formula} is no set") };
        set
    }

    fn next(&self) -> Self {
        let is_last = self.at + 1 == self.behaviour.states.len();
        Self { at: if is_last { self.behaviour.loops_to } else { self.at + 1 }, ..self.clone() }
    }

    fn from(&self, first: usize) -> impl Iterator<Item = Self> {
        (first..self.behaviour.states.len()).map(|at| Self { at, ..self.clone() })
    }

    fn future(&self) -> impl Iterator<Item = Self> {
        self.from(self.at.min(self.behaviour.loops_to))
    }

    fn recurring(&self) -> impl Iterator<Item = Self> {
        self.from(self.behaviour.loops_to)
    }

    fn with(&self, name: &'static str, meaning: Meaning<'a>) -> Self {
        let unused = if let Meaning::Number(number) = meaning { self.unused.max(number + 1) } else { self.unused };
        Self { names: Rc::new([&self.names[..], &[(name, meaning)]].concat()), unused, ..self.clone() }
    }

    fn among(&self, names: &Names<'a>) -> Self {
        Self { names: names.clone(), ..self.clone() }
    }

    fn meaning(&self, name: &str) -> &Meaning<'a> {
        &self.names.iter().rfind(|(own, _)| *own == name).expect("every name is bound").1
    }

    fn changes(&self, subscript: &'a Formula) -> bool {
        self.value(subscript) != self.next().value(subscript)
    }

    fn can_step(&self, is_wanted: impl Fn(&Moment<'a, '_>) -> bool) -> bool {
        let (now, unused) = (self.behaviour.states[self.at], self.unused + 2);
        (0..unused).flat_map(|x| (0..unused).map(move |y| [x, y])).any(|next| {
            let behaviour = Behaviour { states: vec![now, next], loops_to: 1 };
            is_wanted(&Moment { behaviour: &behaviour, at: 0, names: self.names.clone(), unused })
        })
    }

    fn value(&self, formula: &'a Formula) -> Value {
        let as_written = |argument: &'a Formula| Meaning::Argument(argument, self.names.clone());
        match formula {
            Formula::Number(number) => Value::Number(*number),
            Formula::Variable(index) => Value::Number(self.behaviour.states[self.at][*index]),
            Formula::Name(name) => match self.meaning(name) {
                Meaning::Number(number) => Value::Number(*number),
                Meaning::Argument(argument, names) => self.among(names).value(argument),
            },
            Formula::Op(op, parts) => self.operation(*op, parts),
            Formula::Bind(binder, name, parts) => {
                let range = parts.get(1).map_or_else(|| (0..=self.unused).collect(), |set| self.set(set));
                let holds = |number: &u8| self.with(name, Meaning::Number(*number)).holds(&parts[0]);
                match binder {
                    Binder::Forall => Value::Truth(range.iter().all(holds)),
                    Binder::Exists => Value::Truth(range.iter().any(holds)),
                    Binder::Filter => Value::Set(range.into_iter().filter(holds).collect()),
                    Binder::Lambda => panic!("a LAMBDA has no value"),
                }
            }
            Formula::Call(definition, arguments) => {
                let names = definition.parameters.iter().copied().zip(arguments.iter().map(as_written));
                self.among(&Rc::new(names.collect())).value(&definition.body)
            }
            Formula::Apply(name, arguments) => {
                let Meaning::Argument(Formula::Bind(_, parameter, body), names) = self.meaning(name) else {
                    panic!("{name} is no operator")
                };
                self.among(names).with(parameter, as_written(&arguments[0])).value(&body[0])
            }
            Formula::Through(instance, definition) => {
                let states = self.behaviour.states.iter().map(|state| instance.with.map(|index| state[index]));
                let behaviour = Behaviour { states: states.collect(), loops_to: self.behaviour.loops_to };
                Moment { behaviour: &behaviour, at: self.at, names: Names::default(), unused: self.unused }
                    .value(&definition.body)
            }
        }
    }

    fn operation(&self, op: Op, parts: &'a [Formula]) -> Value {
        let first = &parts[0];
        let is_taken = |moment: &Moment<'a, '_>| moment.holds(first) && moment.changes(&parts[1]);
        let is_ever_taken = || self.recurring().any(|moment| is_taken(&moment));
        Value::Truth(match op {
            Op::Set => return Value::Set(parts.iter().map(|part| self.number(part)).collect()),
            Op::If | Op::Case => return self.value(&parts[if self.holds(first) { 1 } else { 2 }]),
            Op::Prime => return self.next().value(first),
            Op::Not => !self.holds(first),
            Op::And => self.holds(first) && self.holds(&parts[1]),
            Op::Or => self.holds(first) || self.holds(&parts[1]),
            Op::Implies => !self.holds(first) || self.holds(&parts[1]),
            Op::Iff => self.holds(first) == self.holds(&parts[1]),
            Op::Equal => self.number(first) == self.number(&parts[1]),
            Op::Unequal => self.number(first) != self.number(&parts[1]),
            Op::In => self.set(&parts[1]).contains(&self.number(first)),
            Op::InProduct => parts[..2].iter().all(|part| self.set(&parts[2]).contains(&self.number(part))),
            Op::InNestedProduct => false,
            Op::Unchanged => !self.changes(first),
            Op::Enabled => self.can_step(|step| step.holds(first)),
            Op::Always => self.future().all(|later| later.holds(first)),
            Op::Eventually => self.future().any(|later| later.holds(first)),
            Op::LeadsTo => {
                self.future().all(|later| !later.holds(first) || later.future().any(|then| then.holds(&parts[1])))
            }
            Op::AlwaysStep => self.future().all(|later| later.holds(first) || !later.changes(&parts[1])),
            Op::EventuallyStep => self.future().any(|later| is_taken(&later)),
            Op::WeakFairness => is_ever_taken() || self.recurring().any(|moment| !moment.can_step(is_taken)),
            Op::StrongFairness => is_ever_taken() || self.recurring().all(|moment| !moment.can_step(is_taken)),
        })
    }
}
