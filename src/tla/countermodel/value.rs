//! Finite values, and the built-in operators on them.
//!
//! TLA+ does not say whether values of different kinds are equal, so a model may hold that they never are.

use std::collections::{BTreeMap, BTreeSet};

const LARGEST_VALUE: usize = 1_000;
const LONGEST_RANGE: i64 = 64;
/// Of a set whose subsets are listed.
const LARGEST_BASE: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Truth(bool),
    Number(i64),
    /// Never empty, as that would be the empty tuple.
    Text(String),
    Set(BTreeSet<Value>),
    /// Also a tuple or a record.
    Function(BTreeMap<Value, Value>),
}

impl Value {
    pub fn set(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Set(elements.into_iter().collect())
    }

    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Function((1..).map(Self::Number).zip(items).collect())
    }

    pub fn record(fields: &[String], values: Vec<Self>) -> Self {
        Self::Function(fields.iter().cloned().map(Self::Text).zip(values).collect())
    }

    /// `None` if it is too large to work with.
    pub fn size(&self) -> Option<usize> {
        let size = match self {
            Self::Truth(_) | Self::Number(_) => 1,
            Self::Text(text) => 1 + text.len() / 32,
            Self::Set(elements) => 1 + elements.iter().map(Self::size).sum::<Option<usize>>()?,
            Self::Function(pairs) => 1 + pairs.keys().chain(pairs.values()).map(Self::size).sum::<Option<usize>>()?,
        };
        (size <= LARGEST_VALUE).then_some(size)
    }

    /// `None` unless it is a record with just these fields.
    pub fn fields(&self, names: &[String]) -> Option<Vec<Self>> {
        let Self::Function(pairs) = self else { return None };
        let values = names.iter().map(|name| pairs.get(&Self::Text(name.clone())).cloned());
        values.collect::<Option<_>>().filter(|_| pairs.len() == names.len())
    }

    pub fn into_elements(self) -> Option<BTreeSet<Self>> {
        if let Self::Set(elements) = self { Some(elements) } else { None }
    }

    /// `None` unless it is a tuple.
    pub fn items(&self) -> Option<Vec<Self>> {
        let Self::Function(pairs) = self else { return None };
        (1..).zip(pairs).map(|(index, (key, item))| (*key == Self::Number(index)).then(|| item.clone())).collect()
    }

    /// `None` where TLA+ leaves the result open, or where we do not know it.
    pub fn of_builtin(name: &str, arguments: &[Self]) -> Option<Self> {
        use Value::*;
        Some(match (name, arguments) {
            ("BOOLEAN", []) => Self::set([Truth(false), Truth(true)]),
            ("$negative", [Number(number)]) => Number(number.checked_neg()?),
            (_, [Number(left), Number(right)]) => arithmetic(name, *left, *right)?,
            ("$cup", [Set(left), Set(right)]) => Set(left | right),
            ("$cap", [Set(left), Set(right)]) => Set(left & right),
            ("$setminus", [Set(left), Set(right)]) => Set(left - right),
            ("$union", [Set(sets)]) => {
                let sets: Option<Vec<_>> = sets.iter().cloned().map(Self::into_elements).collect();
                Self::set(sets?.into_iter().flatten())
            }
            ("$powerset", [Set(elements)]) if elements.len() <= LARGEST_BASE => {
                let subset = |bits: usize| {
                    let picked = elements.iter().enumerate().filter(|(position, _)| bits >> position & 1 == 1);
                    Self::set(picked.map(|(_, element)| element.clone()))
                };
                Self::set((0..1 << elements.len()).map(subset))
            }
            ("$domain", [Function(pairs)]) => Self::set(pairs.keys().cloned()),
            ("Len", [sequence]) => Number(sequence.items()?.len() as i64),
            ("Head", [sequence]) => sequence.items()?.first()?.clone(),
            ("Tail", [sequence]) => Self::tuple(sequence.items()?.get(1..)?.to_vec()),
            ("Append", [sequence, last]) => Self::tuple(sequence.items()?.into_iter().chain([last.clone()])),
            ("$circ", [front, back]) => Self::tuple([front.items()?, back.items()?].concat()),
            ("SubSeq", [sequence, Number(first), Number(last)]) => {
                let items = sequence.items()?;
                let item = |index: i64| items.get(usize::try_from(index).ok()?.checked_sub(1)?).cloned();
                Self::tuple((*first..=*last).map(item).collect::<Option<Vec<_>>>()?)
            }
            _ => return None,
        })
    }
}

fn arithmetic(name: &str, left: i64, right: i64) -> Option<Value> {
    use Value::*;
    Some(match name {
        "$plus" => Number(left.checked_add(right)?),
        "$minus" => Number(left.checked_sub(right)?),
        "$mul" => Number(left.checked_mul(right)?),
        "$div" if right > 0 => Number(left.div_euclid(right)),
        "$mod" if right > 0 => Number(left.rem_euclid(right)),
        "$pow" if right > 0 => Number(left.checked_pow(right.try_into().ok()?)?),
        "$lt" => Truth(left < right),
        "$gt" => Truth(left > right),
        "$leq" => Truth(left <= right),
        "$geq" => Truth(left >= right),
        "$dots_2" if right.checked_sub(left)? < LONGEST_RANGE => Value::set((left..=right).map(Number)),
        _ => return None,
    })
}
