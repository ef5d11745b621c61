//! A small part of TLA+, over two variables, and how it is written.

use std::fmt::{Display, Formatter, Result};
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq)]
pub enum Op {
    Not,
    And,
    Or,
    Implies,
    Iff,
    Equal,
    Unequal,
    In,
    Set,
    If,
    /// Two arms that exclude each other, so that its value is specified.
    Case,
    /// That three values are in a product of three sets.
    InProduct,
    /// The same with brackets that make it a set of pairs.
    InNestedProduct,
    Prime,
    Unchanged,
    Enabled,
    Always,
    Eventually,
    LeadsTo,
    AlwaysStep,
    EventuallyStep,
    WeakFairness,
    StrongFairness,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binder {
    Forall,
    Exists,
    Filter,
    Lambda,
}

#[derive(Clone)]
pub enum Formula {
    Number(u8),
    Variable(usize),
    Name(&'static str),
    Op(Op, Vec<Formula>),
    /// The body, then the set if there is one.
    Bind(Binder, &'static str, Vec<Formula>),
    Call(Rc<Definition>, Vec<Formula>),
    /// Of an operator that is a parameter.
    Apply(&'static str, Vec<Formula>),
    Through(Instance, Rc<Definition>),
}

pub struct Definition {
    pub name: String,
    pub parameters: Vec<&'static str>,
    pub body: Formula,
}

#[derive(Clone, Copy)]
pub struct Instance {
    pub name: &'static str,
    /// The variable that stands for each of [`VARIABLES`].
    pub with: [usize; 2],
}

pub const VARIABLES: [&str; 2] = ["x", "y"];
pub const INSTANCES: [Instance; 2] =
    [Instance { name: "Merged", with: [0, 0] }, Instance { name: "Swapped", with: [1, 0] }];
/// The one parameter that takes an argument itself.
pub const OPERATOR_PARAMETER: &str = "G";

pub fn op<const N: usize>(op: Op, parts: [Formula; N]) -> Formula {
    Formula::Op(op, parts.into())
}

impl Formula {
    pub fn parts_mut(&mut self) -> &mut [Formula] {
        match self {
            Self::Op(_, parts) | Self::Bind(_, _, parts) | Self::Call(_, parts) | Self::Apply(_, parts) => parts,
            _ => &mut [],
        }
    }

    /// Calls `change` on every part, innermost first, and not inside definitions.
    pub fn rewritten(&self, change: &mut impl FnMut(&mut Formula)) -> Self {
        let mut copy = self.clone();
        copy.parts_mut().iter_mut().for_each(|part| *part = part.rewritten(change));
        change(&mut copy);
        copy
    }

    /// As text would be replaced, with no care for binders.
    pub fn with_name_as(&self, name: &str, value: &Formula) -> Self {
        self.rewritten(&mut |part| {
            if matches!(part, Self::Name(own) if *own == name) {
                *part = value.clone();
            }
        })
    }
}

fn listed(parts: &[impl ToString]) -> String {
    parts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

impl Op {
    /// With a capital letter after `$` for each operand.
    fn pattern(self) -> &'static str {
        match self {
            Self::Not => "(~$A)",
            Self::And => r"($A /\ $B)",
            Self::Or => r"($A \/ $B)",
            Self::Implies => "($A => $B)",
            Self::Iff => "($A <=> $B)",
            Self::Equal => "($A = $B)",
            Self::Unequal => "($A # $B)",
            Self::In => r"($A \in $B)",
            Self::Set => "{$A, $B}",
            Self::If => "(IF $A THEN $B ELSE $C)",
            Self::Case => "(CASE $A -> $B [] ~$A -> $C)",
            Self::InProduct => r"(<<$A, $B, $A>> \in $C \X $C \X $C)",
            Self::InNestedProduct => r"(<<$A, $B, $A>> \in $C \X ($C \X $C))",
            Self::Prime => "($A')",
            Self::Unchanged => "(UNCHANGED $A)",
            Self::Enabled => "(ENABLED $A)",
            Self::Always => "([]$A)",
            Self::Eventually => "(<>$A)",
            Self::LeadsTo => "($A ~> $B)",
            Self::AlwaysStep => "([][$A]_$B)",
            Self::EventuallyStep => "(<><<$A>>_$B)",
            Self::WeakFairness => "(WF_$B($A))",
            Self::StrongFairness => "(SF_$B($A))",
        }
    }
}

impl Display for Formula {
    fn fmt(&self, out: &mut Formatter) -> Result {
        match self {
            Self::Number(number) => write!(out, "{number}"),
            Self::Variable(index) => out.write_str(VARIABLES[*index]),
            Self::Name(name) => out.write_str(name),
            Self::Op(op, parts) => {
                let mut pieces = op.pattern().split('$');
                out.write_str(pieces.next().unwrap_or_default())?;
                pieces.try_for_each(|piece| {
                    write!(out, "{}{}", parts[usize::from(piece.as_bytes()[0] - b'A')], &piece[1..])
                })
            }
            Self::Bind(binder, name, parts) => {
                let (body, bound) = (&parts[0], parts.get(1).map(|set| format!(r" \in {set}")).unwrap_or_default());
                match binder {
                    Binder::Forall => write!(out, r"(\A {name}{bound} : {body})"),
                    Binder::Exists => write!(out, r"(\E {name}{bound} : {body})"),
                    Binder::Filter => write!(out, "{{{name}{bound} : {body}}}"),
                    Binder::Lambda => write!(out, "LAMBDA {name} : {body}"),
                }
            }
            Self::Call(definition, arguments) if arguments.is_empty() => out.write_str(&definition.name),
            Self::Call(definition, arguments) => write!(out, "{}({})", definition.name, listed(arguments)),
            Self::Apply(name, arguments) => write!(out, "{name}({})", listed(arguments)),
            Self::Through(instance, definition) => write!(out, "{}!{}", instance.name, definition.name),
        }
    }
}

impl Display for Definition {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let parameters = listed(&self.parameters).replace(OPERATOR_PARAMETER, &format!("{OPERATOR_PARAMETER}(_)"));
        let parameters = if parameters.is_empty() { parameters } else { format!("({parameters})") };
        write!(out, "{}{parameters} == {}", self.name, self.body)
    }
}
