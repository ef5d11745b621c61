//! tlapm's problems for Z3, without what the rest of the piece has left in them.
//!
//! tlapm declares every hidden definition in scope. Z3's search is chaotic, so a declaration that nothing uses can
//! change its answer, and a step's result would depend on the steps that it was grouped with.

use std::collections::HashMap;

pub fn without_unused_declarations(problem: &str) -> String {
    let lines = || problem.lines().filter(|line| !line.starts_with(';') && !line.is_empty());
    let mut mentions: HashMap<&str, usize> = HashMap::new();
    for word in lines().flat_map(|line| line.split([' ', '(', ')'])).filter(|word| !word.is_empty()) {
        *mentions.entry(word).or_default() += 1;
    }
    let (mut kept, mut is_unused) = (String::with_capacity(problem.len()), false);
    let mut lines = lines().peekable();
    while let Some(line) = lines.next() {
        // A command starts in the first column, and a long one goes on further in.
        if !line.starts_with(' ') {
            let declared = line
                .strip_prefix("(declare-fun")
                .and_then(|rest| rest.split_whitespace().next().or_else(|| lines.peek()?.split_whitespace().next()));
            is_unused = declared.is_some_and(|name| mentions.get(name) == Some(&1));
        }
        if !is_unused {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

#[test]
fn only_comments_and_unused_declarations_go() {
    let problem = ";; g\n(declare-fun f (Idv) Idv)\n\n(declare-fun\n  g (Idv\n  Idv) Idv)\n; hidden fact\n\
                   (declare-fun c () Idv)\n(assert\n  (f c))\n";
    assert_eq!(
        without_unused_declarations(problem),
        "(declare-fun f (Idv) Idv)\n(declare-fun c () Idv)\n(assert\n  (f c))\n"
    );
}
