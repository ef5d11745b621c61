//! Terms as TLA+ text that can be read in one way only: every operand is in brackets, and every symbol has a name of its own.
//!
//! Bound symbols are named after their depth, so two terms print alike just if they are the same term.

use std::collections::HashMap;
use std::fmt::Write;

use super::term::{Binder, Head, Op, Pattern, Symbol, Term};

#[derive(Default)]
pub struct Printer {
    /// The free symbols that have been printed. Each is named `s` and its position here.
    pub free: Vec<Symbol>,
    positions: HashMap<u64, usize>,
    bound: Vec<u64>,
    /// Keeps the free symbols of one text apart from those of others.
    family: String,
    out: String,
}

impl Printer {
    pub fn of_family(number: usize) -> Self {
        Self { family: format!("f{number}"), ..Self::default() }
    }

    pub fn print(&mut self, term: &Term) -> String {
        self.term(term);
        std::mem::take(&mut self.out)
    }

    /// `s1`, or `s1(_, _)`.
    pub fn declaration(&mut self, symbol: &Symbol) -> String {
        self.declare(symbol);
        std::mem::take(&mut self.out)
    }

    /// Some definition of `symbol`, for one that takes operators and so cannot be declared.
    pub fn definition(&mut self, symbol: &Symbol) -> String {
        let parameter = |(position, arity): (usize, &usize)| match arity {
            0 => format!("p{position}"),
            _ => format!("p{position}({})", vec!["_"; *arity].join(", ")),
        };
        let parameters: Vec<String> = symbol.shape.iter().enumerate().map(parameter).collect();
        self.name(symbol);
        format!("{}({}) == TRUE", std::mem::take(&mut self.out), parameters.join(", "))
    }

    fn text(&mut self, text: &str) {
        self.out += text;
    }

    fn name(&mut self, symbol: &Symbol) {
        let _ = match self.bound.iter().rposition(|id| *id == symbol.id) {
            Some(depth) => write!(self.out, "b{depth}"),
            None => {
                let position = *self.positions.entry(symbol.id).or_insert_with(|| {
                    self.free.push(symbol.clone());
                    self.free.len() - 1
                });
                // With its shape, a name can be defined once for many terms.
                let shape: String = symbol.shape.iter().map(|arity| format!("_{arity}")).collect();
                write!(
                    self.out,
                    "{}s{position}{}",
                    self.family,
                    if symbol.shape.iter().any(|arity| *arity > 0) { &shape } else { "" }
                )
            }
        };
    }

    fn declare(&mut self, symbol: &Symbol) {
        self.name(symbol);
        if !symbol.shape.is_empty() {
            let _ = write!(self.out, "({})", vec!["_"; symbol.shape.len()].join(", "));
        }
    }

    fn list(&mut self, open: &str, parts: &[Term], between: &str, close: &str) {
        self.text(open);
        for (position, part) in parts.iter().enumerate() {
            self.text(if position == 0 { "" } else { between });
            self.term(part);
        }
        self.text(close);
    }

    /// `form` has a `_` for each part.
    fn fill(&mut self, form: &str, parts: &[Term]) {
        let mut parts = parts.iter();
        for piece in form.split('_') {
            self.text(piece);
            parts.next().into_iter().for_each(|part| self.term(part));
        }
    }

    fn arguments(&mut self, parts: &[Term]) {
        if !parts.is_empty() {
            self.list("(", parts, ", ", ")");
        }
    }

    fn term(&mut self, term: &Term) {
        match &term.head {
            Head::Op(Op::Assume) | Head::Bind(Binder::New, _) => self.sequent(term),
            Head::Op(op) => self.operation(op, &term.parts),
            Head::Apply(symbol) | Head::Next(symbol) => {
                self.name(symbol);
                self.text(if term.symbol().is_some() { "" } else { "'" });
                self.arguments(&term.parts);
            }
            Head::Bind(binder, patterns) => self.binding(*binder, patterns, term),
        }
    }

    fn operation(&mut self, op: &Op, parts: &[Term]) {
        match op {
            Op::Number(digits) => self.text(digits),
            Op::Text(text) => _ = write!(self.out, "\"{text}\""),
            Op::True => self.text("TRUE"),
            Op::False => self.text("FALSE"),
            // The provers disagree on whether a list of one is a Boolean.
            Op::And | Op::Or if parts.len() == 1 => self.fill("(_ /\\ TRUE)", parts),
            Op::And => self.list("(", parts, " /\\ ", ")"),
            Op::Or => self.list("(", parts, " \\/ ", ")"),
            Op::Not => self.fill("(~ _)", parts),
            Op::Implies => self.fill("(_ => _)", parts),
            Op::Equiv => self.fill("(_ <=> _)", parts),
            Op::Equal => self.fill("(_ = _)", parts),
            Op::In => self.fill("(_ \\in _)", parts),
            Op::If => self.fill("(IF _ THEN _ ELSE _)", parts),
            Op::Case => {
                let other = if parts.len() % 2 == 1 { " [] OTHER -> _" } else { "" };
                self.fill(&format!("(CASE {}{other})", vec!["_ -> _"; parts.len() / 2].join(" [] ")), parts);
            }
            Op::Set => self.list("{", parts, ", ", "}"),
            Op::Tuple => self.list("<< ", parts, ", ", " >>"),
            Op::Product => self.list("(", parts, " \\X ", ")"),
            Op::FunctionSet => self.fill("[_ -> _]", parts),
            Op::At => self.fill("(_)[_]", parts),
            Op::Except => self.fill("[_ EXCEPT ![_] = _]", parts),
            Op::Record(fields) => self.record(fields, "|->", parts),
            Op::RecordSet(fields) => self.record(fields, ":", parts),
            Op::Builtin(builtin) if !builtin.is_symbol() => {
                self.text(builtin.spelling);
                self.arguments(parts);
            }
            Op::Builtin(builtin) if parts.len() == 1 => self.fill(&format!("({} _)", builtin.spelling), parts),
            Op::Builtin(builtin) => self.fill(&format!("(_ {} _)", builtin.spelling), parts),
            Op::Prime => self.fill("((_)')", parts),
            Op::Unchanged => self.fill("(UNCHANGED _)", parts),
            Op::Enabled => self.fill("(ENABLED _)", parts),
            Op::Cdot => self.fill("(_ \\cdot _)", parts),
            Op::Always => self.fill("([] _)", parts),
            Op::Eventually => self.fill("(<> _)", parts),
            Op::WhilePlus => self.fill("(_ -+-> _)", parts),
            Op::Assume => unreachable!("a sequent is printed as a whole"),
        }
    }

    fn record(&mut self, fields: &[String], sign: &str, parts: &[Term]) {
        for (position, (field, part)) in fields.iter().zip(parts).enumerate() {
            let _ = write!(self.out, "{}{field} {sign} ", if position == 0 { "[" } else { ", " });
            self.term(part);
        }
        self.text("]");
    }

    fn binding(&mut self, binder: Binder, patterns: &[Pattern], term: &Term) {
        if binder == Binder::Lambda
            && let Some(operator) = term.body().symbol()
            && term
                .body()
                .parts
                .iter()
                .map(|part| part.symbol().filter(|_| part.parts.is_empty()))
                .eq(term.bound().map(Some))
        {
            return self.name(operator);
        }
        // The sets are printed first, as the symbols are not bound in them.
        let before = std::mem::take(&mut self.out);
        let sets: Vec<String> = term.parts[..term.parts.len() - 1].iter().map(|set| self.print(set)).collect();
        let outer = self.bound.len();
        self.bound.extend(term.bound().map(|symbol| symbol.id));
        let mut heads = Vec::new();
        for (position, pattern) in patterns.iter().enumerate() {
            let names = pattern.symbols.iter().map(|symbol| self.declaration(symbol)).collect::<Vec<_>>().join(", ");
            let names = if pattern.is_tuple { format!("<<{names}>>") } else { names };
            heads.push(sets.get(position).map_or(names.clone(), |set| format!("{names} \\in {set}")));
        }
        let heads = heads.join(", ");
        let [open, close] = match binder {
            Binder::Forall | Binder::New => [format!("(\\A {heads} : "), ")".into()],
            Binder::Exists => [format!("(\\E {heads} : "), ")".into()],
            Binder::Choose => [format!("(CHOOSE {heads} : "), ")".into()],
            Binder::TemporalForall => [format!("(\\AA {heads} : "), ")".into()],
            Binder::TemporalExists => [format!("(\\EE {heads} : "), ")".into()],
            Binder::Filter => [format!("{{{heads} : "), "}".into()],
            Binder::Map => ["{".into(), format!(" : {heads}}}")],
            Binder::Function => [format!("[{heads} |-> "), "]".into()],
            Binder::Lambda => [format!("LAMBDA {heads} : "), String::new()],
        };
        self.out = before + &open;
        self.term(term.body());
        self.text(&close);
        self.bound.truncate(outer);
    }

    fn sequent(&mut self, mut term: &Term) {
        let (outer, mut separator) = (self.bound.len(), "ASSUME ");
        loop {
            match &term.head {
                Head::Op(Op::Assume) => {
                    self.text(separator);
                    self.term(&term.parts[0]);
                }
                Head::Bind(Binder::New, _) => {
                    let symbol = term.bound().next().expect("NEW declares one symbol");
                    self.bound.push(symbol.id);
                    let level = if symbol.is_variable() { "VARIABLE".into() } else { format!("{:?}", symbol.level) };
                    let _ = write!(self.out, "{separator}NEW {} ", level.to_uppercase());
                    self.declare(symbol);
                }
                _ => break,
            }
            (term, separator) = (term.body(), ", ");
        }
        self.text(" PROVE ");
        self.term(term);
        self.bound.truncate(outer);
    }
}
