//! Substitution, the unfolding of definitions, and the comparison of terms.

use std::collections::{HashMap, HashSet};

use super::term::{Head, Op, Pattern, Read, Symbol, Term, unreadable};

/// A term for each symbol's id. An operator gets a `LAMBDA`.
pub type Values = HashMap<u64, Term>;

pub fn values(symbols: &[Symbol], terms: &[Term]) -> Values {
    symbols.iter().map(|symbol| symbol.id).zip(terms.iter().cloned()).collect()
}

pub fn substitute(term: &Term, values: &Values) -> Read<Term> {
    if values.is_empty() { Ok(term.clone()) } else { replace(term, &mut values.clone()) }
}

/// `term` with symbols of its own for all that it binds, which a copy of it would share.
pub fn renewed(term: &Term) -> Read<Term> {
    replace(term, &mut Values::new())
}

/// Every binder on the way gets new symbols, so that it cannot capture anything in a value.
fn replace(term: &Term, values: &mut Values) -> Read<Term> {
    match &term.head {
        Head::Apply(symbol) => {
            let changed = term.map_parts(|part| replace(part, values))?;
            values.get(&symbol.id).map_or(Ok(changed.clone()), |value| Ok(term.becomes(call(value, &changed.parts)?)))
        }
        Head::Bind(binder, patterns) => {
            let sets = &term.parts[..term.parts.len() - 1];
            let mut parts = sets.iter().map(|set| replace(set, values)).collect::<Read<Vec<_>>>()?;
            let renew =
                |pattern: &Pattern| Pattern { symbols: pattern.symbols.iter().map(Symbol::twin).collect(), ..*pattern };
            let renewed: Vec<Pattern> = patterns.iter().map(renew).collect();
            let pairs = term.bound().zip(renewed.iter().flat_map(|pattern| &pattern.symbols));
            let shadowed: Vec<_> = pairs.map(|(old, new)| (old.id, values.insert(old.id, Term::of(new)))).collect();
            parts.push(replace(term.body(), values)?);
            for (id, earlier) in shadowed {
                values.remove(&id);
                values.extend(earlier.map(|value| (id, value)));
            }
            term.becomes(Term::new(Head::Bind(*binder, renewed), parts)).bounded()
        }
        Head::Op(_) | Head::Next(_) => term.map_parts(|part| replace(part, values)),
    }
}

/// `operator` applied to `arguments`. With none, it stays as it is.
pub fn call(operator: &Term, arguments: &[Term]) -> Read<Term> {
    if arguments.is_empty() {
        return Ok(operator.clone());
    }
    let parameters: Vec<Symbol> = operator.bound().cloned().collect();
    if !operator.is_lambda() || !fit(&parameters, arguments) {
        return unreadable("an operator is given arguments that do not fit it");
    }
    Ok(operator.becomes(substitute(operator.body(), &values(&parameters, arguments))?))
}

pub fn fit(parameters: &[Symbol], arguments: &[Term]) -> bool {
    let arity = |argument: &Term| if argument.is_lambda() { argument.bound().count() } else { 0 };
    parameters.iter().map(|parameter| parameter.shape.len()).eq(arguments.iter().map(arity))
}

/// The body of the definition that `term` applies, with its arguments in place.
pub fn unfold(term: &Term) -> Option<Read<Term>> {
    let definition = term.symbol()?.definition()?;
    if term.parts.iter().rev().take(definition.constant_parameters).any(|argument| !argument.is_constant()) {
        return Some(unreadable("an instance's ENABLED is applied to an argument that is not constant"));
    }
    let unfolded =
        definition.body.clone().and_then(|body| substitute(&body, &values(&definition.parameters, &term.parts)));
    Some(unfolded.map(|body| term.becomes(body)))
}

/// `UNCHANGED value` as equations, one for each part of a tuple.
pub fn unchanged(value: &Term) -> Term {
    fn equations(value: &Term) -> Vec<Term> {
        if value.is_op(&Op::Tuple) {
            return value.parts.iter().flat_map(equations).collect();
        }
        vec![Term::op(Op::Equal, [Term::op(Op::Prime, [value.clone()]), value.clone()])]
    }
    match &equations(value)[..] {
        [] => Term::op(Op::True, []),
        [only] => only.clone(),
        several => Term::op(Op::And, several),
    }
}

/// The definitions that a step expands, by their ids.
#[derive(Clone, Default)]
pub struct Expanded(pub HashSet<u64>);

impl Expanded {
    /// tlapm always expands the names of its provers.
    fn covers(&self, term: &Term) -> bool {
        let is_directive = |symbol: &Symbol| symbol.definition().is_some_and(|own| !own.methods.is_empty());
        term.symbol().is_some_and(|symbol| self.0.contains(&symbol.id) || is_directive(symbol))
    }

    /// `term` with these definitions unfolded, and with no `UNCHANGED`.
    pub fn apply(&self, term: &Term) -> Read<Term> {
        self.apply_remembering(term, &mut HashMap::new())
    }

    fn apply_remembering(&self, term: &Term, known: &mut Values) -> Read<Term> {
        let constant_name = term.symbol().filter(|_| term.parts.is_empty() && !term.is_doubted).map(|symbol| symbol.id);
        if let Some(result) = constant_name.and_then(|id| known.get(&id)) {
            return Ok(result.clone());
        }
        if let Some(body) = self.covers(term).then(|| unfold(term)).flatten() {
            let result = self.apply_remembering(&body?, known)?;
            known.extend(constant_name.map(|id| (id, result.clone())));
            return Ok(result);
        }
        let changed = term.map_parts(|part| self.apply_remembering(part, known))?;
        if changed.is_op(&Op::Unchanged) {
            changed.becomes(unchanged(&changed.parts[0])).bounded()
        } else {
            Ok(changed)
        }
    }

    /// Whether two terms are one, apart from these definitions and the names of bound variables.
    pub fn alike(&self, left: &Term, right: &Term) -> bool {
        self.compare(left, right, &mut Vec::new())
    }

    fn compare(&self, left: &Term, right: &Term, bound: &mut Vec<[u64; 2]>) -> bool {
        if bound.is_empty() && left.is(right) {
            return true;
        }
        let opened = |term: &Term| match self.covers(term).then(|| unfold(term)).flatten() {
            None if term.is_op(&Op::Unchanged) => Some(self.apply(term)),
            body => body,
        };
        let is_one_name = left.parts.is_empty() && left.symbol().is_some() && left.symbol() == right.symbol();
        match (opened(left).filter(|_| !is_one_name), right) {
            (Some(body), _) => return body.is_ok_and(|body| self.compare(&body, right, bound)),
            (None, _) if is_one_name => {}
            (None, _) => {
                if let Some(body) = opened(right) {
                    return body.is_ok_and(|body| self.compare(left, &body, bound));
                }
            }
        }
        let same_heads = match (&left.head, &right.head) {
            (Head::Op(ours), Head::Op(theirs)) => ours == theirs,
            (Head::Apply(ours), Head::Apply(theirs)) | (Head::Next(ours), Head::Next(theirs)) => {
                let binder = bound.iter().rfind(|pair| pair[0] == ours.id || pair[1] == theirs.id);
                binder.map_or(ours == theirs, |pair| *pair == [ours.id, theirs.id])
            }
            (Head::Bind(ours, patterns), Head::Bind(theirs, others)) => {
                let sort = |symbol: &Symbol| (symbol.shape.clone(), symbol.level, symbol.is_variable());
                let form = |pattern: &Pattern| (pattern.is_tuple, pattern.symbols.iter().map(sort).collect::<Vec<_>>());
                ours == theirs && patterns.iter().map(form).eq(others.iter().map(form))
            }
            _ => false,
        };
        if !same_heads || left.parts.len() != right.parts.len() {
            return false;
        }
        let outer = bound.len();
        let same_parts = left.parts.iter().zip(&right.parts).enumerate().all(|(position, (ours, theirs))| {
            if position + 1 == left.parts.len() {
                bound.extend(left.bound().zip(right.bound()).map(|(ours, theirs)| [ours.id, theirs.id]));
            }
            self.compare(ours, theirs, bound)
        });
        bound.truncate(outer);
        same_parts
    }
}
