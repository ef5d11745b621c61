//! The rules of docs/architecture.md that the compiler does not keep.

use std::path::{Path, PathBuf};

struct Source {
    path: PathBuf,
    /// The top-level module that it belongs to.
    module: String,
    /// Without its comment lines.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |path: PathBuf| {
        let top = path.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
        let text = std::fs::read_to_string(&path).unwrap();
        let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        Source { module: top.trim_end_matches(".rs").to_owned(), code: code.join("\n"), path }
    };
    let paths = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).map(read).collect()
}

/// As `lib.rs` lists them.
fn modules_in_order() -> Vec<&'static str> {
    let declarations = include_str!("../src/lib.rs").lines().filter_map(|line| line.strip_suffix(';'));
    declarations.filter_map(|line| Some(line.split_once("mod ")?.1)).collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The name after each `crate::`, or after it in braces.
fn modules_named_in(code: &str) -> Vec<&str> {
    let mut named = Vec::new();
    for path in code.split("crate::").skip(1) {
        let group = path.strip_prefix('{').and_then(|rest| rest.split(';').next());
        let members = group.map_or(vec![path], |group| group.split(',').collect());
        named.extend(members.into_iter().filter_map(|member| words(member).next()));
    }
    named
}

#[test]
fn imports_are_found_alone_and_in_groups() {
    let code = "use crate::run::{Halt, spend};\nuse crate::{check, tla::Term};\nfn f() { crate::cli::main() }";
    assert_eq!(modules_named_in(code), ["run", "check", "tla", "cli"]);
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let order = modules_in_order();
    assert_eq!((order.first(), order.last()), (Some(&"support"), Some(&"cli")));
    for source in sources() {
        let below: Vec<&str> = order.iter().copied().skip_while(|module| *module != source.module).skip(1).collect();
        for module in modules_named_in(&source.code) {
            assert!(!below.contains(&module), "{} imports from {module}, which is below it", source.path.display());
        }
    }
}

#[test]
fn only_the_command_line_knows_clap() {
    let knows_clap = |source: &Source| words(&source.code).any(|word| word == "clap" || word.starts_with("clap_"));
    let mut modules: Vec<String> = sources().into_iter().filter(knows_clap).map(|source| source.module).collect();
    modules.dedup();
    assert_eq!(modules, ["cli"]);
}
