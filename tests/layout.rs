//! The rules of docs/architecture.md that the compiler does not keep.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

struct Source {
    path: PathBuf,
    /// As in a `use`, after `crate::`.
    module: Vec<String>,
    /// Without its comment lines.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |path: PathBuf| {
        let stem = path.strip_prefix(&root).unwrap().with_extension("");
        let module = stem.iter().map(|name| name.display().to_string()).filter(|name| name != "mod").collect();
        let text = std::fs::read_to_string(&path).unwrap();
        let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        Source { module, code: code.join("\n"), path }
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

/// The whole paths of what `code`, which is in `module`, names from the crate.
fn imports(module: &[String], code: &str) -> Vec<Vec<String>> {
    let is_in_a_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut paths = Vec::new();
    for (start, _) in ["crate::", "super::", "self::"].iter().flat_map(|root| code.match_indices(root)) {
        if code[..start].ends_with(is_in_a_path) || code[..start].ends_with("pub(in ") {
            continue;
        }
        let after = code[start..].trim_start_matches(is_in_a_path);
        let stem = &code[start..code.len() - after.len()];
        let group = after.strip_prefix('{').and_then(|rest| rest.split('}').next()).unwrap_or("self");
        for member in group.split(',').filter(|member| !member.trim().is_empty()) {
            let mut path = module.to_vec();
            for word in words(stem).chain(words(member)) {
                match word {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.to_owned()),
                }
            }
            paths.push(path);
        }
    }
    paths
}

#[test]
fn imports_are_found_alone_and_in_groups() {
    let code = "use crate::{check, tla::Term};\nfn f() { crate::cli::main() }\nuse super::spend::{self, Spend,};";
    let found: Vec<String> =
        imports(&["run".into(), "purse".into()], code).iter().map(|path| path.join("::")).collect();
    assert_eq!(found, ["check", "tla::Term", "cli::main", "run::spend", "run::spend::Spend"]);
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let order = modules_in_order();
    assert_eq!((order.first(), order.last()), (Some(&"support"), Some(&"cli")));
    for source in sources() {
        let below: Vec<&str> = order.iter().copied().skip_while(|module| *module != source.module[0]).skip(1).collect();
        for module in imports(&source.module, &source.code).iter().filter_map(|path| path.first()) {
            assert!(
                !below.contains(&module.as_str()),
                "{} imports from {module}, which is below it",
                source.path.display()
            );
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = sources();
    let files: BTreeSet<&[String]> = sources.iter().map(|source| &source.module[..]).collect();
    let file_of = |path: Vec<String>| (1..=path.len()).rev().find_map(|length| files.get(&path[..length]).copied());
    let needs = |source: &Source| {
        let without_tests = source.code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        imports(&source.module, without_tests).into_iter().filter_map(file_of).collect::<BTreeSet<_>>()
    };
    let mut left: BTreeMap<&[String], _> = sources.iter().map(|source| (&source.module[..], needs(source))).collect();
    assert!(left.values().map(BTreeSet::len).sum::<usize>() > sources.len(), "the imports were not found");
    // What imports nothing that is left, or is imported by nothing, is in no circle.
    while let Some(free) = left.keys().copied().find(|file| {
        !left[file].iter().any(|needed| needed != file && left.contains_key(needed))
            || !left.values().any(|needs| needs.contains(file))
    }) {
        left.remove(free);
    }
    assert!(left.is_empty(), "{:?}", left.keys().map(|file| file.join("::")).collect::<Vec<_>>());
}

#[test]
fn only_the_command_line_knows_clap() {
    let knows_clap = |source: &Source| words(&source.code).any(|word| word == "clap" || word.starts_with("clap_"));
    let mut modules: Vec<String> =
        sources().into_iter().filter(knows_clap).map(|source| source.module[0].clone()).collect();
    modules.dedup();
    assert_eq!(modules, ["cli"]);
}
