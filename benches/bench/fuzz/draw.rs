//! Random formulas that are well formed: of the right level, and with no name bound twice.

use std::rc::Rc;

use super::formula::{Binder, Definition, Formula, OPERATOR_PARAMETER, Op, op};

/// So few that a definition's bound names often meet those of its caller.
const BOUND_NAMES: [&str; 7] = ["i", "j", "k", "l", "m", "n", "o"];

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    State,
    Action,
    Temporal,
}

pub struct Draw<'a> {
    pub random: &'a mut fastrand::Rng,
    /// Keeps the definitions of one claim apart from those of the others.
    pub number: usize,
    pub definitions: Vec<Rc<Definition>>,
    pub names: Vec<&'static str>,
}

impl Draw<'_> {
    pub fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn level(&mut self) -> Level {
        self.one_of(&[Level::State, Level::Action, Level::Temporal])
    }

    pub fn with_name<T>(&mut self, name: &'static str, draw: impl FnOnce(&mut Self) -> T) -> T {
        self.names.push(name);
        let drawn = draw(self);
        self.names.pop();
        drawn
    }

    fn unused_name(&self) -> &'static str {
        BOUND_NAMES.into_iter().find(|name| !self.names.contains(name)).expect("formulas are shallow")
    }

    pub fn definition(&mut self, parameters: &[&'static str], body: Formula) -> Rc<Definition> {
        let name = format!("D{}n{}", self.number, self.definitions.len());
        let definition = Rc::new(Definition { name, parameters: parameters.to_vec(), body });
        self.definitions.push(definition.clone());
        definition
    }

    /// A name for `formula`, which has no free name.
    pub fn named(&mut self, formula: Formula) -> Formula {
        Formula::Call(self.definition(&[], formula), Vec::new())
    }

    pub fn variable(&mut self) -> Formula {
        Formula::Variable(self.random.usize(..2))
    }

    pub fn value(&mut self, level: Level, depth: usize) -> Formula {
        match self.random.usize(..10) {
            0..4 if !self.names.is_empty() => Formula::Name(self.one_of(&self.names.clone())),
            4 if depth > 0 => {
                let chooser = self.one_of(&[Op::Case, Op::Case, Op::If]);
                op(chooser, [self.formula(level, 0), self.value(level, 0), self.value(level, 0)])
            }
            0 | 1 | 5 => Formula::Number(self.random.u8(..2)),
            6..9 if level == Level::Action => op(Op::Prime, [self.value(Level::State, 0)]),
            _ => self.variable(),
        }
    }

    pub fn bits() -> Formula {
        op(Op::Set, [Formula::Number(0), Formula::Number(1)])
    }

    pub fn set(&mut self, level: Level, depth: usize) -> Formula {
        if depth > 0 && self.random.bool() {
            let name = self.unused_name();
            let body = self.with_name(name, |draw| draw.formula(level, 0));
            return Formula::Bind(Binder::Filter, name, vec![body, Self::bits()]);
        }
        op(Op::Set, [self.value(level, 0), self.value(level, 0)])
    }

    pub fn formula(&mut self, level: Level, depth: usize) -> Formula {
        if depth == 0 {
            return self.atom(level, 0);
        }
        let depth = depth - 1;
        match self.random.usize(..12) {
            0 => op(Op::Not, [self.formula(level, depth)]),
            1 | 2 => {
                let connective = self.one_of(&[Op::And, Op::Or, Op::Implies, Op::Iff]);
                op(connective, [self.formula(level, depth), self.formula(level, depth)])
            }
            3 | 4 => self.quantified(level, depth),
            5 => self.call(level, depth),
            6 => self.higher_order_call(level, depth),
            7 => self.wrapped(level, depth),
            8 if level == Level::State => op(Op::Enabled, [self.atom(Level::Action, 0)]),
            8 if level == Level::Action => op(Op::Prime, [self.formula(Level::State, depth)]),
            8 | 9 if level == Level::Temporal => {
                op(self.one_of(&[Op::Always, Op::Eventually]), [self.formula(level, depth)])
            }
            _ => self.atom(level, 1),
        }
    }

    fn atom(&mut self, level: Level, depth: usize) -> Formula {
        if level == Level::Temporal {
            let on_steps = [Op::AlwaysStep, Op::EventuallyStep, Op::WeakFairness, Op::StrongFairness];
            return match self.random.usize(..6) {
                0..3 => op(self.one_of(&[Op::Always, Op::Always, Op::Eventually]), [self.atom(Level::State, depth)]),
                3 => op(Op::LeadsTo, [self.atom(Level::State, 0), self.atom(Level::State, 0)]),
                _ => op(self.one_of(&on_steps), [self.atom(Level::Action, depth), self.variable()]),
            };
        }
        match self.random.usize(..12) {
            0 | 1 => op(Op::In, [self.value(level, depth), self.set(level, depth)]),
            2 if depth > 0 => op(Op::InProduct, [self.value(level, 0), self.value(level, 0), self.set(level, 0)]),
            3 if level == Level::Action => op(Op::Unchanged, [self.variable()]),
            _ => {
                let relation = self.one_of(&[Op::Equal, Op::Equal, Op::Unequal]);
                op(relation, [self.value(level, depth), self.value(level, depth)])
            }
        }
    }

    fn quantified(&mut self, level: Level, depth: usize) -> Formula {
        let (name, binder) = (self.unused_name(), self.one_of(&[Binder::Forall, Binder::Exists]));
        let set = self.one_of(&[None, Some(Self::bits()), Some(Self::bits())]);
        let body = self.with_name(name, |draw| draw.formula(level, depth));
        Formula::Bind(binder, name, [body].into_iter().chain(set).collect())
    }

    /// An operator of one value.
    pub fn operator(&mut self, level: Level, depth: usize) -> Rc<Definition> {
        let outer = std::mem::replace(&mut self.names, vec!["p"]);
        let body = self.formula(level, depth);
        self.names = outer;
        self.definition(&["p"], body)
    }

    fn call(&mut self, level: Level, depth: usize) -> Formula {
        Formula::Call(self.operator(level, depth), vec![self.value(Level::State, 0)])
    }

    pub fn higher_order_call(&mut self, level: Level, depth: usize) -> Formula {
        let name = self.unused_name();
        let body = self.with_name(name, |draw| draw.formula(level, depth));
        let applied = Formula::Apply(OPERATOR_PARAMETER, vec![Formula::Name("p")]);
        let arguments = vec![Formula::Bind(Binder::Lambda, name, vec![body]), self.value(Level::State, 0)];
        Formula::Call(self.definition(&[OPERATOR_PARAMETER, "p"], applied), arguments)
    }

    /// An operator of one formula, applied.
    fn wrapped(&mut self, level: Level, depth: usize) -> Formula {
        let (whole, is_zero) = (Formula::Name("F"), op(Op::Equal, [self.variable(), Formula::Number(0)]));
        let body = self.one_of(&[op(Op::Not, [whole.clone()]), op(Op::Or, [whole.clone(), is_zero]), whole]);
        Formula::Call(self.definition(&["F"], body), vec![self.formula(level, depth)])
    }

    /// `formula` with one small change, which keeps it well formed.
    pub fn altered(&mut self, formula: &Formula) -> Formula {
        let mut places = 0;
        formula.rewritten(&mut |part| places += usize::from(counterpart(part).is_some()));
        let (chosen, mut seen) = (self.random.usize(..places.max(1)), 0);
        formula.rewritten(&mut |part| {
            if let Some(other) = counterpart(part) {
                if seen == chosen {
                    *part = other;
                }
                seen += 1;
            }
        })
    }
}

fn counterpart(formula: &Formula) -> Option<Formula> {
    const PAIRS: [[Op; 2]; 6] = [
        [Op::And, Op::Or],
        [Op::Equal, Op::Unequal],
        [Op::Always, Op::Eventually],
        [Op::AlwaysStep, Op::EventuallyStep],
        [Op::WeakFairness, Op::StrongFairness],
        [Op::InProduct, Op::InNestedProduct],
    ];
    Some(match formula {
        Formula::Number(number) => Formula::Number(1 - number),
        Formula::Variable(index) => Formula::Variable(1 - index),
        Formula::Name(_) => Formula::Number(0),
        Formula::Op(own, parts) => {
            let pair = PAIRS.iter().find(|pair| pair.contains(own))?;
            Formula::Op(pair[usize::from(pair[0] == *own)], parts.clone())
        }
        Formula::Bind(Binder::Forall, name, parts) => Formula::Bind(Binder::Exists, name, parts.clone()),
        Formula::Bind(Binder::Exists, name, parts) => Formula::Bind(Binder::Forall, name, parts.clone()),
        _ => return None,
    })
}
