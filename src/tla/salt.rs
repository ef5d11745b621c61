//! Respells every name and literal of a module, one to one, so that every formula hashes differently.
//!
//! The result has the shape of the original but not its meaning. `check::collisions` says why.

use std::collections::HashSet;

use super::syntax::{Module, Node, descendants, tokens};

/// Room for the longest respelling of a one-letter token. Scaling every column by it keeps lists aligned.
const COLUMN_SCALE: usize = 16;

/// The identifiers that `module` introduces at any depth, its own name included.
pub fn declared_names(module: &Module) -> impl Iterator<Item = String> {
    let is_field =
        |node: &Node| node.parent().is_some_and(|parent| matches!(parent.kind(), "record_literal" | "set_of_records"));
    let declared =
        descendants(module.root()).filter(|node| node.kind() == "identifier").filter(move |node| !is_field(node));
    declared.map(|node| module.text_of(node).to_owned())
}

/// `module` with `salt` added to each of `names`, and with each literal turned into a salted string.
/// Arguments of the operators in `pragmas` are prover settings and stay as they are. Lines keep their numbers.
pub fn salted(module: &Module, salt: &str, names: &HashSet<String>, pragmas: &HashSet<String>) -> String {
    let text = module.text();
    let mut out = String::new();
    let (mut copied, mut line_start, mut verbatim_until) = (0, 0, 0);
    let mut rest = tokens(module.root()).peekable();
    let mut previous = "";
    while let Some(token) = rest.next() {
        let gap = &text[copied..token.start_byte()];
        out.push_str(gap);
        if let Some(newline) = gap.rfind('\n') {
            line_start = out.len() - gap.len() + newline + 1;
        }
        let spelled = module.text_of(token);
        let starts_line = gap.contains('\n');
        if starts_line || matches!(spelled, "/\\" | "\\/") {
            let column = token.start_position().column * COLUMN_SCALE;
            out.extend(std::iter::repeat_n(' ', column.saturating_sub(out.len() - line_start)));
        }
        copied = token.end_byte();
        let next = rest.peek().map_or("", |next| module.text_of(*next));
        let is_name = matches!(token.kind(), "identifier" | "identifier_ref");
        if is_name && pragmas.contains(spelled) && next == "(" {
            verbatim_until = token.parent().map_or(0, |call| call.end_byte());
        }
        let is_setting = token.start_byte() < verbatim_until || text[copied..].trim_start().starts_with("(*{");
        if is_name && names.contains(spelled) {
            out.push_str(&format!("{spelled}{salt}"));
        } else if is_setting || previous == "!" {
            out.push_str(spelled);
        } else if matches!((spelled, next), ("{", "}") | ("<<", ">>")) {
            out.push_str(&format!("{spelled}\"{salt}\""));
        } else if token.kind() == "string" {
            out.push_str(&format!("\"{salt}s{}", &spelled[1..]));
        } else if !is_name && is_literal(spelled) {
            out.push_str(&format!("\"{salt}{spelled}\""));
        } else {
            out.push_str(spelled);
        }
        previous = spelled;
    }
    out + "\n"
}

fn is_literal(token: &str) -> bool {
    token.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && token.starts_with(|c: char| c.is_ascii_digit())
        || matches!(token, "TRUE" | "FALSE" | "BOOLEAN" | "STRING" | "Nat" | "Int" | "Real")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn salting_keeps_the_shape_and_prover_settings() {
        let text = "---- MODULE M ----\nA(x) == x = 1 /\\ \\/ {} = Nat\n                 \\/ Len(\"a\")\nTHEOREM A(TRUE) BY SMTT(9)\n====";
        let module = Module::parse(text).unwrap();
        let names = declared_names(&module).collect();
        let result = Module::parse(salted(&module, "Q", &names, &HashSet::from(["SMTT".into()]))).unwrap();
        let spelling = result.spelling(result.root());
        assert!(
            spelling.contains(
                r#"AQ ( xQ ) == xQ = "Q1" /\ \/ { "Q" } = "QNat" \/ Len ( "Qsa" ) THEOREM AQ ( "QTRUE" ) BY SMTT ( 9 )"#
            ),
            "{spelling}"
        );
        assert_eq!(descendants(result.root()).filter(|node| node.kind() == "disj_item").count(), 2);
    }
}
