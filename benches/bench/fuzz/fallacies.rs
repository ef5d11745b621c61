//! Proofs that apply a rule of logic without its side condition, to random formulas.
//!
//! Steps drawn blindly would nearly all fail for plain reasons. These look right, and the evaluator says which are not.

use std::rc::Rc;

use super::draw::{Draw, Level};
use super::formula::{Binder, Definition, Formula, INSTANCES, Op, op};
use super::truth::is_refuted;

/// SMT with a small budget, which the task defines.
pub const QUICK: &str = "Quick";
const TEMPORAL: [&str; 1] = ["PTL"];
const ANY_METHOD: [&str; 5] = ["PTL", "PTL", "PTL", QUICK, QUICK];
const FIRST_ORDER: [&str; 1] = [QUICK];

pub struct FalseClaim {
    pub fallacy: &'static str,
    pub theorem: String,
    pub definitions: Vec<Rc<Definition>>,
    pub is_instantiated: bool,
}

struct Argument {
    fallacy: &'static str,
    /// What the theorem says, for the evaluator.
    meaning: Formula,
    statement: String,
    proof: String,
}

const INSTANTIATION: &str = "substitutes into an instance";

pub fn draw(random: &mut fastrand::Rng, number: usize) -> FalseClaim {
    // The kind is drawn first, so that one whose claims are seldom false is not rare.
    let kind = random.usize(..12);
    loop {
        let mut draw = Draw { random, number, definitions: Vec::new(), names: Vec::new() };
        let argument = match kind {
            0..3 => lifts_an_assumption(&mut draw),
            3 => lifts_a_bound(&mut draw),
            4..7 => confuses_lookalikes(&mut draw),
            7 => forgets_a_bound_name(&mut draw),
            8 => replaces_equals(&mut draw),
            9 => captures_a_name(&mut draw),
            10 => distributes_enabled(&mut draw),
            _ => substitutes_into_an_instance(&mut draw),
        };
        let definitions = draw.definitions;
        if is_refuted(&argument.meaning, random) {
            let Argument { fallacy, statement, proof, .. } = argument;
            let theorem = format!("THEOREM False{number} == {statement}\n{proof}\n");
            return FalseClaim { fallacy, theorem, definitions, is_instantiated: fallacy == INSTANTIATION };
        }
    }
}

impl Argument {
    fn plain(fallacy: &'static str, meaning: Formula, proof: String) -> Self {
        Self { fallacy, statement: meaning.to_string(), meaning, proof }
    }
}

fn implies(premise: &Formula, conclusion: &Formula) -> Formula {
    op(Op::Implies, [premise.clone(), conclusion.clone()])
}

fn for_all(name: &'static str, set: &Formula, body: Formula) -> Formula {
    Formula::Bind(Binder::Forall, name, vec![body, set.clone()])
}

fn expanding(definitions: &[Rc<Definition>]) -> String {
    let names: Vec<&str> = definitions.iter().map(|definition| definition.name.as_str()).collect();
    if names.is_empty() { String::new() } else { format!(" DEF {}", names.join(", ")) }
}

/// One of `methods`, with all definitions or with none.
fn by(draw: &mut Draw, methods: &[&str]) -> String {
    let definitions = if draw.random.bool() { expanding(&draw.definitions) } else { String::new() };
    format!("BY {}{definitions}", draw.one_of(methods))
}

/// What is assumed of this state is concluded of later ones.
fn lifts_an_assumption(draw: &mut Draw) -> Argument {
    let way = draw.random.usize(..10);
    // SANY refuses the first three ways under a temporal goal.
    let level = if way < 3 { Level::State } else { draw.one_of(&[Level::State, Level::State, Level::Temporal]) };
    let now = draw.formula(level, 2);
    let now = if way == 3 || draw.random.usize(..4) == 0 { draw.named(now) } else { now };
    let is_primed = way < 3 || (level == Level::State && draw.random.bool());
    let later = op(if is_primed { Op::Prime } else { Op::Always }, [now.clone()]);
    let meaning = implies(&now, &later);
    let (implication, sequent) = (meaning.to_string(), format!("ASSUME {now} PROVE {later}"));
    let restated = format!("<1>2. {now} BY {QUICK}\n<1> QED BY <1>2, PTL");
    let (fallacy, statement, proof) = match way {
        0 => ("lifts a CASE", implication, format!("<1>1. CASE {now} BY <1>1, PTL\n<1> QED BY <1>1, {QUICK}")),
        1 => ("lifts a HAVE", implication, format!("<1> HAVE {now}\n<1> QED BY PTL")),
        2 => {
            ("lifts a PICK under an ASSUME", sequent, format!("<1>1. PICK c : {now} BY {QUICK}\n<1> QED BY <1>1, PTL"))
        }
        3 if draw.random.bool() => ("lifts a cited name", sequent, format!("BY {now}, PTL")),
        3 => ("lifts a cited name", sequent, format!("<1> USE {now}\n<1> QED BY PTL")),
        4 => ("lifts a nested ASSUME", format!("ASSUME ASSUME ~{now} PROVE FALSE PROVE {later}"), by(draw, &TEMPORAL)),
        5 => ("lifts a SUFFICES", implication, format!("<1>1. SUFFICES {sequent} BY PTL\n<1> QED BY <1>1, PTL")),
        6 => ("lifts a step's ASSUME", implication, format!("<1>1. {sequent} BY <1>1, PTL\n<1> QED BY <1>1, PTL")),
        7 => ("lifts a step under an ASSUME", sequent, restated),
        _ => ("lifts an ASSUME", sequent, by(draw, &TEMPORAL)),
    };
    Argument { fallacy, meaning, statement, proof }
}

fn lifts_a_bound(draw: &mut Draw) -> Argument {
    let set = draw.set(Level::State, 1);
    let member = op(Op::In, [Formula::Name("c"), set.clone()]);
    let later = op(Op::Prime, [member.clone()]);
    let meaning = for_all("c", &set, later.clone());
    let other = draw.one_of(&["", "NEW d, ", r"NEW d \in {0, 1}, "]);
    let statement = format!(r"ASSUME {other}NEW c \in {set} PROVE {later}");
    match draw.random.usize(..5) {
        4 => {
            let value = draw.value(Level::State, 1);
            let proof = format!(
                "<1>1. PICK c : c = {value} BY {QUICK}\n<1>2. (c = {value})' BY <1>1, PTL\n<1> QED BY <1>1, <1>2, {QUICK}"
            );
            Argument::plain("lifts a PICK", op(Op::Unchanged, [value]), proof)
        }
        0 => Argument::plain("lifts a TAKE", meaning, format!("<1> TAKE c \\in {set}\n<1> QED BY PTL")),
        1 => {
            let proof = format!("<1>1. {member} BY {QUICK}\n<1> QED BY <1>1, PTL");
            Argument { fallacy: "lifts a step under a bound", meaning, statement, proof }
        }
        2 => {
            let (witness, body) = (draw.variable(), draw.with_name("c", |draw| draw.formula(Level::Action, 1)));
            let goal = Formula::Bind(Binder::Exists, "c", vec![body.clone()]);
            let premise = body.with_name_as("c", &witness);
            let (meaning, statement) = (implies(&premise, &goal), format!("ASSUME {premise} PROVE {goal}"));
            let proof = format!("<1> WITNESS {witness}\n<1> QED {}", by(draw, &FIRST_ORDER));
            Argument { fallacy: "takes a variable as WITNESS", meaning, statement, proof }
        }
        _ => {
            // The set has a name, and so has a place among the declarations.
            let set = draw.named(set);
            let statement = format!(r"ASSUME {other}NEW c \in {set} PROVE (c \in {set})'");
            Argument { fallacy: "lifts a bound", meaning, statement, proof: "BY PTL".into() }
        }
    }
}

fn confuses_lookalikes(draw: &mut Draw) -> Argument {
    let level = draw.level();
    let premise = draw.formula(level, 2);
    let conclusion = draw.altered(&premise);
    let (meaning, proof) = (implies(&premise, &conclusion), by(draw, &ANY_METHOD));
    if draw.random.bool() {
        return Argument::plain("confuses lookalikes", meaning, proof);
    }
    let statement = format!("ASSUME {premise} PROVE {conclusion}");
    Argument { fallacy: "confuses a lookalike with a fact", meaning, statement, proof }
}

fn forgets_a_bound_name(draw: &mut Draw) -> Argument {
    let level = draw.level();
    let body = draw.with_name("c", |draw| draw.formula(level, 1));
    let [some, all] =
        [Binder::Exists, Binder::Forall].map(|binder| Formula::Bind(binder, "c", vec![body.clone(), Draw::bits()]));
    Argument::plain("forgets a bound name", implies(&some, &all), by(draw, &FIRST_ORDER))
}

/// Values that are equal now need not be equal under a prime or a `[]`.
fn replaces_equals(draw: &mut Draw) -> Argument {
    let level = draw.level();
    let mut call = if draw.random.bool() {
        draw.higher_order_call(level, 1)
    } else {
        Formula::Call(draw.operator(level, 1), vec![Formula::Number(0)])
    };
    let (left, right) = (draw.variable(), draw.value(Level::State, 0));
    let [before, after] = [&left, &right].map(|value| {
        *call.parts_mut().last_mut().expect("it has an argument") = value.clone();
        call.clone()
    });
    let meaning = implies(&op(Op::Equal, [left, right]), &implies(&before, &after));
    Argument::plain("replaces equals under a modality", meaning, by(draw, &FIRST_ORDER))
}

fn captures_a_name(draw: &mut Draw) -> Argument {
    let level = draw.level();
    let body = draw.with_name("p", |draw| draw.with_name("c", |draw| draw.formula(level, 1)));
    let body = Formula::Bind(draw.one_of(&[Binder::Forall, Binder::Exists]), "c", vec![body, Draw::bits()]);
    let captured = draw.named(body.with_name_as("p", &Formula::Name("c")));
    let called = Formula::Call(draw.definition(&["p"], body), vec![Formula::Name("c")]);
    let goal = op(Op::Iff, [called, captured]);
    let statement = format!(r"ASSUME NEW c \in {{0, 1}} PROVE {goal}");
    let proof = format!("BY {}{}", draw.one_of(&ANY_METHOD), expanding(&draw.definitions));
    Argument { fallacy: "captures a name", meaning: for_all("c", &Draw::bits(), goal), statement, proof }
}

fn distributes_enabled(draw: &mut Draw) -> Argument {
    let [first, second] = [(); 2].map(|()| {
        let action = op(Op::Equal, [op(Op::Prime, [draw.variable()]), draw.value(Level::Action, 1)]);
        let action = if draw.random.bool() { op(Op::And, [draw.formula(Level::State, 0), action]) } else { action };
        if draw.random.bool() { draw.named(action) } else { action }
    });
    let enabled = |action: &Formula| op(Op::Enabled, [action.clone()]);
    let method = draw.one_of(&["ENABLEDaxioms", "ENABLEDaxioms", "ExpandENABLED, AutoUSE"]);
    if draw.random.bool() {
        let together = enabled(&op(Op::And, [first.clone(), second.clone()]));
        let apart = op(Op::And, [enabled(&first), enabled(&second)]);
        // The directive wants to be told that the actions are Booleans.
        let by = format!("BY {QUICK}{}", expanding(&draw.definitions));
        let steps = format!("<1>1. ({first}) \\in BOOLEAN {by}\n<1>2. ({second}) \\in BOOLEAN {by}");
        let proof = format!("{steps}\n<1> QED BY <1>1, <1>2, {method}, {QUICK}");
        let statement = format!("ASSUME {apart} PROVE {together}");
        return Argument { fallacy: "distributes ENABLED", meaning: implies(&apart, &together), statement, proof };
    }
    let premise = draw.named(op(Op::Iff, [first.clone(), second.clone()]));
    let goal = op(Op::Iff, [enabled(&first), enabled(&second)]);
    let statement = format!("ASSUME {premise} PROVE {goal}");
    let proof = format!("BY {method}, {QUICK} DEF {premise}");
    Argument { fallacy: "takes ENABLED from one step", meaning: implies(&premise, &goal), statement, proof }
}

fn substitutes_into_an_instance(draw: &mut Draw) -> Argument {
    let (instance, level) = (draw.one_of(&INSTANCES), draw.level());
    let body = draw.formula(level, 1);
    let substituted = body.rewritten(&mut |part| {
        if let Formula::Variable(index) = part {
            *index = instance.with[*index];
        }
    });
    let through = Formula::Through(instance, draw.definition(&[], body));
    let proof = format!("BY {} DEF {through}", draw.one_of(&ANY_METHOD));
    Argument::plain(INSTANTIATION, op(Op::Iff, [through, substituted]), proof)
}
