//! A module that is no task. All its proofs are checked, and its assumptions and imports are taken as given.

use super::rules::{Examined, MAX_SUBMISSION_BYTES, Refusal, explain, too_large};
use super::verdict::{Code, Reason};
use crate::tla::lexical::{Flaw, Flawed, plain_code, without_comments};
use crate::tla::syntax::{Module, descendants, line};
use crate::tla::template::{Hole, Region};

pub fn examine(text: &str) -> Result<Examined, Refusal> {
    if text.len() as u64 > MAX_SUBMISSION_BYTES {
        return Err(Refusal::Broken(too_large()));
    }
    let code = without_comments(text);
    // The parser gets only text that is within the limits. What a region may not hold is no flaw here.
    let inside = code.replace("(*{", "(* ").replace("====", "    ").replace("MODULE", "      ");
    if let Err(Flawed { flaw: flaw @ (Flaw::TooDeep | Flaw::LineTooLong), line }) = plain_code(&inside) {
        return Err(Refusal::Broken(explain(flaw, line)));
    }
    let module = Module::parse(code.as_str())
        .map_err(|error| Refusal::Syntax(Reason::new(Code::SyntaxError, error.line, error.to_string()), code))?;
    let inner_modules = module.units().filter(|unit| unit.kind() == "module");
    if let Some(theorem) = inner_modules.flat_map(descendants).find(|node| node.kind() == "theorem") {
        let remedy = "a theorem of an inner module cannot be checked; move that module to a file of its own";
        return Err(Refusal::Broken(Reason::new(Code::UnsupportedConstruct, line(theorem), remedy)));
    }
    let regions = vec![Region { hole: Hole::Helpers, range: 0..module.text().len() }];
    Ok(Examined {
        module,
        regions,
        reasons: Vec::new(),
        imports: Vec::new(),
        is_a_task: false,
        scores_each_theorem: false,
    })
}
