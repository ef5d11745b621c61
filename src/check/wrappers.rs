//! Gets tlapm past an instance that stands where the module `TLAPS` is not in scope.
//!
//! To instantiate `ENABLED` or `\cdot`, and since 4744c0f fairness too, tlapm wraps it in an operator that only the module
//! `TLAPS` defines. It looks that name up when the result is instantiated again, or is in the context of a step
//! with `ExpandENABLED`, and gives up if the instance does not see it.

use super::toolbox::Trace;
use super::tools::Modules;
use crate::tla::SourceFile;
use crate::tla::outline::{Outline, UnitKind};

/// Not `TLAPS` itself, whose other names a specification may have taken.
const MODULE: &str = "TlapsBenchWrappers";
const NAMES: [&str; 2] = ["EnabledWrapper", "CdotWrapper"];
/// All that tlapm says of a name that it misses while it expands a step's `ENABLED`. SANY leaves it no other to miss.
const MISSED_IN_A_STEP: &str = "Expr.Anon: 4";

pub fn are_missed(trace: &Trace) -> bool {
    let mut tries = trace.obligations.values().flat_map(|traced| &traced.tries);
    NAMES.iter().any(|name| trace.complaint().contains(&format!("Operator \"{name}\" not found")))
        || tries.any(|one| one.complaint == MISSED_IN_A_STEP)
}

/// `modules`, with the wrappers in scope for every instance. All text keeps its line and its column.
pub fn added_to(modules: &Modules) -> Vec<SourceFile> {
    let definitions: String = NAMES.iter().map(|name| format!("{name}(Op(_)) == FALSE\n")).collect();
    let wrappers = SourceFile::new(MODULE, format!("---- MODULE {MODULE} ----\n{definitions}====\n"));
    modules.iter().map(|file| extending_them(file).unwrap_or_else(|| file.clone())).chain([wrappers]).collect()
}

fn extending_them(file: &SourceFile) -> Option<SourceFile> {
    let Outline { text, units, .. } = Outline::parse(&file.text).ok()?;
    units.iter().find(|unit| unit.kind != UnitKind::Extends && !unit.imports.is_empty())?;
    let (lead, end) = match units[0].kind {
        UnitKind::Extends => (",", units[0].range.end),
        _ => (" EXTENDS", units[0].range.start),
    };
    let (before, after) = text.split_at(text[..end].trim_end().len());
    let ends_its_line = after.lines().next()?.trim().is_empty();
    ends_its_line.then(|| SourceFile::new(&file.module, format!("{before}{lead} {MODULE}{after}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_module_with_an_instance_gets_them_and_nothing_moves() {
        let extended = |body: &str| {
            let file = extending_them(&SourceFile::new("M", format!("---- MODULE M ----\n{body}\n====")))?;
            Some(file.text.replace(MODULE, "W"))
        };
        assert_eq!(extended("I == INSTANCE A").unwrap(), "---- MODULE M ---- EXTENDS W\nI == INSTANCE A\n====");
        assert_eq!(
            extended("EXTENDS B,\n C\nINSTANCE A").unwrap(),
            "---- MODULE M ----\nEXTENDS B,\n C, W\nINSTANCE A\n===="
        );
        assert_eq!(extended("EXTENDS B\nD == 1"), None);
        assert_eq!(extended("EXTENDS B INSTANCE A"), None);
    }
}
