//! What TLA+ text means, with every name resolved.
//!
//! A symbol is known by its identity and never by its name, so nothing can be captured. Notation that
//! has a definition in simpler terms, such as `LET`, `WF` or `[A]_v`, is gone by the time a term exists.

use std::collections::HashSet;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::builtin::Builtin;

/// Far above any proof that tlapm can get through. They bound the time and the stack that a walk over a term takes.
const MAX_SIZE: u64 = 2_000_000;
pub const MAX_DEPTH: u32 = 10_000;

/// Why a piece of text, or a term, cannot be given a meaning here.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

pub type Read<T> = Result<T, Unreadable>;

pub fn unreadable<T>(why: impl Into<String>) -> Read<T> {
    Err(Unreadable(why.into()))
}

/// How much of a behaviour a value may depend on. Never lower than the truth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Constant,
    State,
    Action,
    Temporal,
}

#[derive(Clone)]
pub struct Symbol(Rc<SymbolData>);

pub struct SymbolData {
    pub id: u64,
    pub name: String,
    /// For each parameter, how many arguments it takes itself.
    pub shape: Vec<usize>,
    /// Its level when all its arguments are constant.
    pub level: Level,
    pub kind: Kind,
}

pub enum Kind {
    Variable,
    /// A constant, a bound variable, a parameter, or an operator that is declared with `NEW`.
    Declared,
    Defined(Definition),
}

pub struct Definition {
    pub parameters: Vec<Symbol>,
    pub body: Read<Term>,
    /// For each parameter, whether it stands under a prime or another modal operator.
    pub is_modal: Vec<bool>,
    /// For each parameter, whether the body applies it to constants alone, whatever the other arguments are.
    pub gets_constants: Vec<bool>,
    /// How many of the last parameters the body is right for only if their arguments are constant.
    pub constant_parameters: usize,
    /// The methods that its pragma asks tlapm for.
    pub methods: Vec<String>,
}

impl Definition {
    pub fn new(parameters: Vec<Symbol>, body: Read<Term>) -> Self {
        let modal = body.as_ref().map(Term::under_modal_operators);
        let is_modal =
            parameters.iter().map(|parameter| modal.as_ref().map_or(true, |ids| ids.contains(&parameter.id))).collect();
        let gets_constants = |parameter: &Symbol| {
            parameter.shape.is_empty()
                || body.as_ref().is_ok_and(|body| applies_to_constants(body, parameter, &mut parameters.clone()))
        };
        let gets_constants = parameters.iter().map(gets_constants).collect();
        Self { parameters, body, is_modal, gets_constants, constant_parameters: 0, methods: Vec::new() }
    }
}

/// Whether `operator` gets only constants in `term`, where `open` are the parameters that may stand for anything.
fn applies_to_constants(term: &Term, operator: &Symbol, open: &mut Vec<Symbol>) -> bool {
    if term.symbol() == Some(operator) {
        return term.parts.iter().all(|part| part.is_constant() && !part.mentions(&|symbol| open.contains(symbol)));
    }
    let definition = term.symbol().and_then(Symbol::definition);
    term.parts.iter().enumerate().all(|(position, part)| {
        let outer = open.len();
        if part.is_lambda() && !definition.is_some_and(|own| own.gets_constants[position]) {
            open.extend(part.bound().cloned());
        }
        let holds = applies_to_constants(part, operator, open);
        open.truncate(outer);
        holds
    })
}

impl Symbol {
    fn new(name: &str, shape: Vec<usize>, level: Level, kind: Kind) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(Rc::new(SymbolData { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), name: name.into(), shape, level, kind }))
    }

    pub fn variable(name: &str) -> Self {
        Self::new(name, Vec::new(), Level::State, Kind::Variable)
    }

    pub fn declared(name: &str, shape: Vec<usize>, level: Level) -> Self {
        Self::new(name, shape, level, Kind::Declared)
    }

    pub fn constant(name: &str) -> Self {
        Self::declared(name, Vec::new(), Level::Constant)
    }

    pub fn defined(name: &str, definition: Definition) -> Self {
        let shape = definition.parameters.iter().map(|parameter| parameter.shape.len()).collect();
        Self::new(
            name,
            shape,
            definition.body.as_ref().map_or(Level::Temporal, |body| body.level),
            Kind::Defined(definition),
        )
    }

    /// Another declared symbol of the same sort.
    pub fn twin(&self) -> Self {
        let kind = if self.is_variable() { Kind::Variable } else { Kind::Declared };
        Self::new(&self.name, self.shape.clone(), self.level, kind)
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.kind, Kind::Variable)
    }

    pub fn definition(&self) -> Option<&Definition> {
        if let Kind::Defined(definition) = &self.kind { Some(definition) } else { None }
    }

    /// Whether equal values for this parameter could give different results.
    fn is_modal_in(&self, position: usize) -> bool {
        self.definition().map_or(self.level > Level::Constant, |definition| definition.is_modal[position])
    }

    /// The highest level that it could give to an argument.
    fn reach(&self) -> Level {
        match self.definition() {
            _ if !(0..self.shape.len()).any(|position| self.is_modal_in(position)) => Level::Constant,
            Some(definition) => definition.body.as_ref().map_or(Level::Temporal, |body| body.reach.max(Level::State)),
            None => self.level,
        }
    }
}

impl Deref for Symbol {
    type Target = SymbolData;

    fn deref(&self) -> &SymbolData {
        &self.0
    }
}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Op {
    Number(String),
    /// With its escapes, as it is written.
    Text(String),
    True,
    False,
    Not,
    /// Like `Or`, of any number of parts.
    And,
    Or,
    Implies,
    Equiv,
    Equal,
    In,
    If,
    /// Guards and values in turn, and then the value of `OTHER` if there is one.
    Case,
    Set,
    Tuple,
    Product,
    FunctionSet,
    /// `f[x]`.
    At,
    /// `[f EXCEPT ![x] = v]`.
    Except,
    Record(Vec<String>),
    RecordSet(Vec<String>),
    Builtin(&'static Builtin),
    /// `ASSUME` the first `PROVE` the second.
    Assume,
    Prime,
    Unchanged,
    Enabled,
    Cdot,
    Always,
    Eventually,
    /// `-+->`.
    WhilePlus,
}

impl Op {
    /// The level of its result, for one that looks at other states.
    pub fn modality(&self) -> Option<Level> {
        match self {
            Self::Enabled => Some(Level::State),
            Self::Prime | Self::Unchanged | Self::Cdot => Some(Level::Action),
            Self::Always | Self::Eventually | Self::WhilePlus => Some(Level::Temporal),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binder {
    Forall,
    Exists,
    Choose,
    /// `{x \in S : p}`.
    Filter,
    /// `{e : x \in S}`.
    Map,
    Function,
    /// Every operator that is passed as an argument is one of these.
    Lambda,
    /// The `NEW` of a sequent.
    New,
    TemporalForall,
    TemporalExists,
}

/// `x`, or `<<x, y>>`.
#[derive(Clone)]
pub struct Pattern {
    pub symbols: Vec<Symbol>,
    pub is_tuple: bool,
}

impl From<Symbol> for Pattern {
    fn from(symbol: Symbol) -> Self {
        Self { symbols: vec![symbol], is_tuple: false }
    }
}

#[derive(Clone)]
pub enum Head {
    Op(Op),
    Apply(Symbol),
    /// The symbol as it is in the next state. Its arguments are not primed by it.
    Next(Symbol),
    /// The parts are a set for each pattern, or none, and then the body.
    Bind(Binder, Vec<Pattern>),
}

#[derive(Clone)]
pub struct Term(Rc<Node>);

pub struct Node {
    pub head: Head,
    pub parts: Vec<Term>,
    pub level: Level,
    /// tlapm may take some of the text behind it to mean something else.
    pub is_doubted: bool,
    /// The highest level that the modal operators in it could give to what they are applied to.
    reach: Level,
    size: u64,
    depth: u32,
}

impl Deref for Term {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Term {
    pub fn new(head: Head, parts: Vec<Self>) -> Self {
        let is_doubted = parts.iter().any(|part| part.is_doubted);
        Self::make(head, parts, is_doubted)
    }

    fn make(head: Head, parts: Vec<Self>, is_doubted: bool) -> Self {
        let Levels { level, reach } = levels(&head, &parts);
        let size = parts.iter().fold(1u64, |size, part| size.saturating_add(part.size));
        let depth = parts.iter().map(|part| part.depth).max().unwrap_or(0) + 1;
        Self(Rc::new(Node { head, parts, level, is_doubted, reach, size, depth }))
    }

    pub fn op(op: Op, parts: impl Into<Vec<Self>>) -> Self {
        Self::new(Head::Op(op), parts.into())
    }

    pub fn apply(symbol: &Symbol, arguments: Vec<Self>) -> Self {
        Self::new(Head::Apply(symbol.clone()), arguments)
    }

    /// `body` under one binder for each of `symbols`, with no sets.
    pub fn quantified(binder: Binder, symbols: &[Symbol], body: Self) -> Self {
        symbols
            .iter()
            .rfold(body, |body, symbol| Self::new(Head::Bind(binder, vec![symbol.clone().into()]), vec![body]))
    }

    /// `body` itself if there are no parameters.
    pub fn lambda(parameters: &[Symbol], body: Self) -> Self {
        if parameters.is_empty() {
            return body;
        }
        Self::new(Head::Bind(Binder::Lambda, parameters.iter().cloned().map(Pattern::from).collect()), vec![body])
    }

    /// What the bare name of `symbol` stands for: its value, or a `LAMBDA` that applies it.
    pub fn of(symbol: &Symbol) -> Self {
        let parameters = parameters_for(&symbol.shape);
        Self::lambda(&parameters, Self::apply(symbol, parameters.iter().map(Self::of).collect()))
    }

    pub fn doubted(&self) -> Self {
        Self::make(self.head.clone(), self.parts.clone(), true)
    }

    /// `other`, which was made from this term and so inherits any doubt about it.
    pub fn becomes(&self, other: Self) -> Self {
        if self.is_doubted && !other.is_doubted { other.doubted() } else { other }
    }

    /// Shares this term if no part changes.
    pub fn map_parts(&self, mut change: impl FnMut(&Self) -> Read<Self>) -> Read<Self> {
        let parts = self.parts.iter().map(&mut change).collect::<Read<Vec<_>>>()?;
        if parts.iter().zip(&self.parts).all(|(new, old)| new.is(old)) {
            return Ok(self.clone());
        }
        self.becomes(Self::new(self.head.clone(), parts)).bounded()
    }

    pub fn bounded(self) -> Read<Self> {
        if self.size > MAX_SIZE || self.depth > MAX_DEPTH {
            return unreadable(format!(
                "a formula has over {MAX_SIZE} parts or {MAX_DEPTH} levels once it is expanded"
            ));
        }
        Ok(self)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn is_op(&self, op: &Op) -> bool {
        matches!(&self.head, Head::Op(own) if own == op)
    }

    pub fn is_lambda(&self) -> bool {
        matches!(self.head, Head::Bind(Binder::Lambda, _))
    }

    pub fn is_constant(&self) -> bool {
        self.level == Level::Constant
    }

    pub fn symbol(&self) -> Option<&Symbol> {
        if let Head::Apply(symbol) = &self.head { Some(symbol) } else { None }
    }

    /// The symbols that its own head binds.
    pub fn bound(&self) -> impl Iterator<Item = &Symbol> {
        let patterns = if let Head::Bind(_, patterns) = &self.head { &patterns[..] } else { &[] };
        patterns.iter().flat_map(|pattern| &pattern.symbols)
    }

    /// Of a binder.
    pub fn body(&self) -> &Self {
        self.parts.last().expect("a binder has a body")
    }

    pub fn mentions(&self, is_wanted: &impl Fn(&Symbol) -> bool) -> bool {
        matches!(&self.head, Head::Apply(symbol) | Head::Next(symbol) if is_wanted(symbol))
            || self.parts.iter().any(|part| part.mentions(is_wanted))
    }

    /// Whether its value may depend on other states in a way that its parts' values do not show.
    pub fn is_modal(&self) -> bool {
        match &self.head {
            Head::Op(op) => op.modality().is_some(),
            Head::Bind(binder, _) => matches!(binder, Binder::TemporalForall | Binder::TemporalExists),
            Head::Next(_) => false,
            Head::Apply(symbol) => {
                let is_misled = |(position, part): (usize, &Self)| !part.is_constant() && symbol.is_modal_in(position);
                self.parts.iter().enumerate().any(is_misled) || (!self.is_constant() && has_modal_lambda(&self.parts))
            }
        }
    }

    /// Whether an argument is an operator such as `LAMBDA a : a'`.
    pub fn takes_modal_operator(&self) -> bool {
        has_modal_lambda(&self.parts)
    }

    /// Whether it has to be taken as a whole. An operator such as `LAMBDA a : x' = a'` is an ordinary one on constants.
    pub fn is_opaque(&self) -> bool {
        let is_first_order = |own: &Definition| !own.is_modal.contains(&true) && !own.gets_constants.contains(&false);
        (self.is_modal() || self.takes_modal_operator())
            && !self.symbol().and_then(Symbol::definition).is_some_and(is_first_order)
    }

    /// The ids of the symbols that stand under a prime or another modal operator.
    pub fn under_modal_operators(&self) -> HashSet<u64> {
        fn collect(term: &Term, is_under: bool, ids: &mut HashSet<u64>) {
            if let (Head::Apply(symbol) | Head::Next(symbol), true) = (&term.head, is_under) {
                ids.insert(symbol.id);
            }
            if !is_under && term.reach == Level::Constant {
                return;
            }
            let covers_all = is_under || (term.symbol().is_none() && term.is_modal()) || has_modal_lambda(&term.parts);
            for (position, part) in term.parts.iter().enumerate() {
                collect(part, covers_all || term.symbol().is_some_and(|symbol| symbol.is_modal_in(position)), ids);
            }
        }
        let mut ids = HashSet::new();
        collect(self, false, &mut ids);
        ids
    }
}

pub fn parameters_for(shape: &[usize]) -> Vec<Symbol> {
    shape.iter().map(|arity| Symbol::declared("p", vec![0; *arity], Level::Constant)).collect()
}

/// Whether one of `arguments` is an operator such as `LAMBDA a : a'`, which makes whatever takes it modal.
fn has_modal_lambda(arguments: &[Term]) -> bool {
    arguments.iter().filter(|argument| argument.is_lambda() && argument.reach > Level::Constant).any(|lambda| {
        let ids = lambda.body().under_modal_operators();
        lambda.bound().any(|parameter| ids.contains(&parameter.id))
    })
}

/// See [`Node`].
struct Levels {
    level: Level,
    reach: Level,
}

fn levels(head: &Head, parts: &[Term]) -> Levels {
    let highest = |pick: fn(&Term) -> Level| parts.iter().map(pick).max().unwrap_or(Level::Constant);
    let (level, reach) = (highest(|part| part.level), highest(|part| part.reach));
    match head {
        Head::Op(Op::WhilePlus) | Head::Bind(Binder::TemporalForall | Binder::TemporalExists, _) => {
            Levels { level: Level::Temporal, reach: Level::Temporal }
        }
        Head::Op(op) => match op.modality() {
            Some(own) if level == Level::Constant => Levels { level, reach: own },
            Some(own) => Levels { level: own, reach: own },
            None => Levels { level, reach },
        },
        Head::Bind(..) => Levels { level, reach },
        Head::Next(_) => Levels { level: level.max(Level::Action), reach },
        Head::Apply(symbol) => {
            let (mut level, reach) = (level.max(symbol.level), reach.max(symbol.reach()));
            if parts.iter().enumerate().any(|(position, part)| !part.is_constant() && symbol.is_modal_in(position)) {
                level = level.max(symbol.reach());
            }
            if level > Level::Constant && has_modal_lambda(parts) {
                level = level.max(reach);
            }
            Levels { level, reach }
        }
    }
}
