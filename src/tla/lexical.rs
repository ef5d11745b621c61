//! The level below syntax: comments, strings and nesting, by tlapm's own rules.
//!
//! tree-sitter, SANY and tlapm disagree about some comments. Submitted text loses its comments
//! here, so that none of them gets the chance.

use std::ops::Range;

use super::text::{blank, line_of};

pub const MAX_LINE_BYTES: usize = 20_000;
pub const MAX_BRACKET_DEPTH: usize = 200;
/// With [`MAX_PROOF_DEPTH`], keeps the parser's scanner inside its fixed 1 KiB of state.
pub const MAX_LIST_DEPTH: usize = 200;
pub const MAX_PROOF_DEPTH: usize = 64;

/// tree-sitter reads one of these as a name where the keyword would not fit. The judges do not.
const RESERVED: &str = "ASSUME ASSUMPTION AXIOM BY CONSTANT CONSTANTS COROLLARY DEF DEFINE DEFS EXTENDS HAVE HIDE INSTANCE LEMMA LOCAL MODULE \
                        OBVIOUS OMITTED ONLY PICK PROOF PROPOSITION PROVE QED RECURSIVE SUFFICES TAKE THEOREM USE VARIABLE VARIABLES WITH WITNESS";

const OTHER_KEYWORDS: &str = "ACTION BOOLEAN CASE CHOOSE DOMAIN ELSE ENABLED EXCEPT FALSE IF IN LAMBDA LET NEW OTHER STATE STRING SUBSET \
                              TEMPORAL THEN TRUE UNCHANGED UNION";

pub fn is_reserved(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase()) && RESERVED.split_whitespace().any(|word| word == name)
}

/// Whether `word` cannot be a name.
pub fn is_keyword(word: &str) -> bool {
    is_reserved(word)
        || OTHER_KEYWORDS.split_whitespace().any(|keyword| keyword == word)
        || word.starts_with("WF_")
        || word.starts_with("SF_")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Code,
    Comment,
    String,
    /// A comment or a string that the text ends in, or a string that its line ends in.
    Unclosed,
}

struct Piece {
    kind: Kind,
    range: Range<usize>,
}

/// The piece that a text starts with.
struct Opening {
    kind: Kind,
    length: usize,
}

fn pieces(text: &str) -> impl Iterator<Item = Piece> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at;
        let rest = &bytes[at..];
        let Opening { kind, length } = match rest {
            [] => return None,
            [b'\\', b'*', ..] => Opening { kind: Kind::Comment, length: line_length(rest) },
            [b'(', b'*', ..] => block_comment(rest),
            [b'"', ..] => string(rest),
            _ => Opening { kind: Kind::Code, length: code_length(rest) },
        };
        at += length;
        Some(Piece { kind, range: start..at })
    })
}

fn line_length(rest: &[u8]) -> usize {
    rest.iter().position(|byte| *byte == b'\n').unwrap_or(rest.len())
}

fn code_length(rest: &[u8]) -> usize {
    let mut at = 0;
    loop {
        match &rest[at..] {
            [] | [b'"', ..] | [b'\\' | b'(', b'*', ..] => return at,
            // The backslash of a conjunction does not open a comment.
            [b'/', b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}

fn block_comment(rest: &[u8]) -> Opening {
    let (mut depth, mut at) = (0, 0);
    loop {
        match &rest[at..] {
            [] => return Opening { kind: Kind::Unclosed, length: at },
            [b'(', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b')', ..] if depth == 1 => return Opening { kind: Kind::Comment, length: at + 2 },
            [b'*', b')', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}

fn string(rest: &[u8]) -> Opening {
    let mut at = 1;
    loop {
        match &rest[at..] {
            [] | [b'\n', ..] => return Opening { kind: Kind::Unclosed, length: at },
            [b'"', ..] => return Opening { kind: Kind::String, length: at + 1 },
            [b'\\', b'"' | b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}

fn push_spaces(out: &mut String, text: &str) {
    out.extend(text.chars().map(|c| if c == '\n' { c } else { ' ' }));
}

/// Why a piece of submitted text is not handed to a parser.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Flaw {
    /// Holds the whole comment.
    Pragma(String),
    Unclosed,
    Character(char),
    ModuleBoundary,
    LineTooLong,
    TooDeep,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Flawed {
    pub flaw: Flaw,
    pub line: usize,
}

/// `region` with its comments turned into spaces, or its first flaw.
pub fn plain_code(region: &str) -> Result<String, Flawed> {
    let mut code = String::with_capacity(region.len());
    let mut outside_strings = String::with_capacity(region.len());
    for Piece { kind, range } in pieces(region) {
        let text = &region[range.clone()];
        let flaw_at = |flaw, offset: usize| Err(Flawed { flaw, line: line_of(region, range.start + offset) });
        if text.starts_with("(*{") {
            return flaw_at(Flaw::Pragma(text.to_owned()), 0);
        }
        match kind {
            Kind::Unclosed => return flaw_at(Flaw::Unclosed, 0),
            Kind::Comment => {
                push_spaces(&mut code, text);
                push_spaces(&mut outside_strings, text);
            }
            Kind::String => {
                code.push_str(text);
                push_spaces(&mut outside_strings, text);
            }
            Kind::Code => {
                code.push_str(text);
                outside_strings.push_str(text);
            }
        }
    }
    let code: String = code.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
    let mut nesting = Nesting::default();
    for (index, (line, bare)) in code.lines().zip(outside_strings.lines()).enumerate() {
        let flaw = if let Some(odd) = line.chars().find(|c| !matches!(c, ' '..='~')) {
            Flaw::Character(odd)
        } else if line.len() > MAX_LINE_BYTES {
            Flaw::LineTooLong
        } else if bare.contains("====") {
            Flaw::ModuleBoundary
        } else if !nesting.admits(bare) {
            Flaw::TooDeep
        } else {
            continue;
        };
        return Err(Flawed { flaw, line: index + 1 });
    }
    match module_start(&outside_strings) {
        Some(at) => Err(Flawed { flaw: Flaw::ModuleBoundary, line: line_of(&outside_strings, at) }),
        None => Ok(code),
    }
}

/// Upper bounds on the depths that a parser would reach.
#[derive(Default)]
struct Nesting {
    brackets: usize,
    bullet_columns: Vec<usize>,
    /// Every level number seen, and one entry for each relative level still open.
    levels: Vec<Option<u64>>,
    after_proof_keyword: bool,
}

impl Nesting {
    fn admits(&mut self, line: &str) -> bool {
        let Some(indent) = line.find(|c| c != ' ') else { return true };
        self.bullet_columns.retain(|column| *column < indent);
        for at in indent..line.len() {
            match &line.as_bytes()[at..] {
                [b'(' | b'[' | b'{', ..] => self.brackets += 1,
                [b')' | b']' | b'}', ..] => self.brackets = self.brackets.saturating_sub(1),
                [b'/', b'\\', ..] | [b'\\', b'/', ..] => self.bullet_columns.push(at),
                [b'P', b'R', b'O', b'O', b'F', ..] => self.after_proof_keyword = true,
                [b'<', ..] => self.step(&line[at + 1..]),
                [b'Q', b'E', b'D', ..] if is_whole_word(line, at..at + 3) => self.close_relative_level(),
                _ => {}
            }
            if self.brackets > MAX_BRACKET_DEPTH
                || self.bullet_columns.len() > MAX_LIST_DEPTH
                || self.levels.len() > MAX_PROOF_DEPTH
            {
                return false;
            }
        }
        true
    }

    fn step(&mut self, rest: &str) {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        if digits > 0 && rest[digits..].starts_with('>') && !rest[digits..].starts_with(">>") {
            let level = Some(rest[..digits].parse().unwrap_or(u64::MAX));
            if !self.levels.contains(&level) {
                self.levels.push(level);
            }
            self.after_proof_keyword = false;
        } else if rest.starts_with("+>") || (rest.starts_with("*>") && std::mem::take(&mut self.after_proof_keyword)) {
            self.levels.push(None);
        }
    }

    fn close_relative_level(&mut self) {
        if self.levels.last() == Some(&None) {
            self.levels.pop();
        }
    }
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_whole_word(text: &str, range: Range<usize>) -> bool {
    !text[..range.start].ends_with(is_word_character) && !text[range.end..].starts_with(is_word_character)
}

fn word_positions<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    text.match_indices(word).map(|(at, _)| at).filter(|at| is_whole_word(text, *at..at + word.len()))
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c| !is_word_character(c)).next().unwrap_or_default()
}

/// Where the keyword of the first `---- MODULE` is.
fn module_start(text: &str) -> Option<usize> {
    module_starts(text).next()
}

fn module_starts(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices("MODULE").map(|(at, _)| at).filter(|at| text[..*at].trim_end().ends_with("----"))
}

/// A module's name and imports. Found without parsing, so a whole suite can be read at start-up.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Header {
    pub name: String,
    pub imports: Vec<String>,
}

impl Header {
    pub fn read(text: &str) -> Option<Self> {
        let body = &text[module_start(text)? + "MODULE".len()..];
        let mut code: String = pieces(body)
            .flat_map(|Piece { kind, range }| [if kind == Kind::Code { &body[range] } else { "" }, " "])
            .collect();
        let mut inner_modules = Vec::new();
        let mut from = 0;
        while let Some(end) = code[from..].find("====").map(|at| from + at) {
            let Some(inner) = module_start(&code[from..end]) else {
                code.truncate(end);
                break;
            };
            inner_modules.push(first_word(&code[from + inner + "MODULE".len()..]).to_owned());
            from = end + code[end..].bytes().take_while(|byte| *byte == b'=').count();
        }
        let mut imports = Vec::new();
        for at in word_positions(&code, "EXTENDS") {
            for item in code[at + "EXTENDS".len()..].split(',') {
                imports.push(first_word(item).to_owned());
                if item.trim() != first_word(item) {
                    break;
                }
            }
        }
        imports
            .extend(word_positions(&code, "INSTANCE").map(|at| first_word(&code[at + "INSTANCE".len()..]).to_owned()));
        imports.retain(|name| !inner_modules.contains(name));
        Some(Self { name: first_word(&code).to_owned(), imports })
    }
}

/// Where the line starts that opens the first module of `text`.
fn first_line_start(text: &str) -> usize {
    module_start(text).map_or(0, |at| text[..at].rfind('\n').map_or(0, |end| end + 1))
}

/// Just after the `====` that closes the first module of `text`.
fn module_end(text: &str) -> Option<usize> {
    let start = module_start(text)?;
    let mut open_modules = 0;
    for Piece { range, .. } in pieces(&text[start..]).filter(|piece| piece.kind == Kind::Code) {
        let (mut at, end) = (start + range.start, start + range.end);
        while let Some(length) = text[at..end].find("====") {
            open_modules += module_starts(&text[at..at + length]).count();
            at = end - text[at + length..end].trim_start_matches('=').len();
            if open_modules == 0 {
                return Some(at);
            }
            open_modules -= 1;
        }
        open_modules += module_starts(&text[at..end]).count();
    }
    None
}

/// `text` without what follows its module. No tool reads that, so people keep notes and old proofs there.
pub fn up_to_module_end(text: &str) -> &str {
    match module_end(text) {
        Some(end) if !text[end..].trim().is_empty() => &text[..end + usize::from(text[end..].starts_with('\n'))],
        _ => text,
    }
}

/// What stands before and after the module of `text`, and the comments in it that `is_picked`.
fn ignored(text: &str, is_picked: fn(&str) -> bool) -> impl Iterator<Item = Range<usize>> {
    let (start, end) = (first_line_start(text), module_end(text).unwrap_or(text.len()));
    let comments = pieces(&text[start..end]).filter(|piece| piece.kind == Kind::Comment);
    let comments = comments.map(move |Piece { range, .. }| start + range.start..start + range.end);
    comments.filter(move |range| is_picked(&text[range.clone()])).chain([0..start, end..text.len()])
}

/// `module` with its comments, and the text around it, turned into spaces. Pragmas stay.
pub fn without_comments(module: &str) -> String {
    blank(module, ignored(module, |comment| !comment.starts_with("(*{")))
}

/// What the parser reads in place of `text`, byte for byte. It would look for PlusCal in the comments, and SANY does not.
pub(super) fn code_bytes(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for range in ignored(text, |_| true) {
        bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    bytes
}

/// The string literals of `text`, without their quotes.
pub fn strings(text: &str) -> impl Iterator<Item = &str> {
    pieces(text)
        .filter(|piece| piece.kind == Kind::String)
        .map(|Piece { range, .. }| &text[range.start + 1..range.end - 1])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn comments_become_spaces_and_keep_columns() {
        assert_eq!(
            plain_code("a (* é (* b *) OMITTED *) c \\* d\t\n\"(*\"").unwrap(),
            format!("a{}c\n\"(*\"\n", " ".repeat(25))
        );
    }

    #[test]
    fn flaws_name_their_line() {
        let cases = [
            ("x\n(*{_}*) BY y", Flaw::Pragma("(*{_}*)".into())),
            ("x\n(* (* *)", Flaw::Unclosed),
            ("x\n\"open\nshut\"", Flaw::Unclosed),
            ("x\n\ty", Flaw::Character('\t')),
            ("x\na ∧ b", Flaw::Character('∧')),
            ("x\ny ====", Flaw::ModuleBoundary),
            ("----(* *)\nMODULE M ----", Flaw::ModuleBoundary),
            (&format!("x\n{}", "(".repeat(201)), Flaw::TooDeep),
            (&format!("x\n{}", "/\\ ".repeat(201)), Flaw::TooDeep),
            (&format!("x\n{}", "<+> a ".repeat(65)), Flaw::TooDeep),
        ];
        for (text, flaw) in cases {
            assert_eq!(plain_code(text), Err(Flawed { flaw, line: 2 }), "{text}");
        }
    }

    #[test]
    fn a_header_ignores_comments_inner_modules_and_trailing_text() {
        let text = "EXTENDS No\n-- ---- MODULE M ----\nEXTENDS A,\n B (* , C *)\nx == {1, y}\n\
                    ---- MODULE Inner ----\n====\nI == INSTANCE Inner\nINSTANCE D\n====\nINSTANCE E";
        assert_eq!(
            Header::read(text),
            Some(Header { name: "M".into(), imports: vec!["A".into(), "B".into(), "D".into()] })
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_module_ends_at_its_own_closing_line(
            body in r#"(x == 1\n|\(\* ==== \*\)|\\\* ====\n|"===="|\n---- MODULE In ----\n====\n)*"#,
            after in r#"(\(\*\{|"|====| |\n|é|---- MODULE Old ----)*BY x"#,
        ) {
            let module = format!("---- MODULE M ----\n{body}\n======\n");
            let text = format!("{module}{after}");
            prop_assert_eq!(up_to_module_end(&text), &module);
            prop_assert!(without_comments(&text).trim_end() == without_comments(&module).trim_end());
        }

        #[test]
        fn plain_code_is_ascii_keeps_lines_and_is_a_fixed_point(text in r#"(\(\*|\*\)|\\\*|/\\|["\\{}a<1>= \n\té])*"#) {
            let _ = Header::read(&format!("---- MODULE M ----{text}"));
            if let Ok(code) = plain_code(&text) {
                prop_assert!(code.is_ascii());
                prop_assert_eq!(code.lines().count(), text.lines().count());
                prop_assert_eq!(plain_code(&code), Ok(code));
            }
        }
    }
}
