//! Compares our reading of the official modules with SANY's: where each operation begins and ends, and each
//! definition's level.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use roxmltree::Node as Element;
use tlaps_bench::suite::{Mode, Suite};
use tlaps_bench::support::files::{files_under, read_text};
use tlaps_bench::tla::lexical::without_comments;
use tlaps_bench::tla::resolve::{Meaning, Reader};
use tlaps_bench::tla::respell::misread_parts;
use tlaps_bench::tla::syntax::{Module, descendants};

use crate::Options;

/// First line and column, then last.
type Span = [usize; 4];

#[derive(Default)]
struct Tally {
    modules: usize,
    operations: usize,
    definitions: usize,
    differences: usize,
}

pub fn compare(options: &Options) -> Result<()> {
    let (toolchain, sources) = (crate::soundness::toolchain()?, options.suite.join("source"));
    let (parts, mut tally) = (toolchain.parts()?, Tally::default());
    for file in files_under(&sources)?.iter().filter(|file| file.extension() == Some("tla".as_ref())) {
        let path = sources.join(file);
        let folder = path.parent().expect("a file is in a folder");
        let find = |name: &str| {
            Some(folder.join(format!("{name}.tla"))).filter(|own| own.exists()).or_else(|| toolchain.library(name))
        };
        let mut sany = Command::new("java");
        sany.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xss64m", "-cp"]).arg(&parts.sany);
        sany.args(["tla2sany.xml.XMLExporter", "-o", "-I"]).arg(folder);
        let libraries = ["TLAPS", "SequencesExt"].into_iter().filter_map(|name| toolchain.library(name));
        libraries.for_each(|library| _ = sany.arg("-I").arg(library.with_file_name("")));
        let exported = sany.arg(&path).output()?;
        let xml = String::from_utf8(exported.stdout)?;
        let outcome = roxmltree::Document::parse(&xml).map_err(|_| anyhow!("SANY does not export it"));
        if let Err(error) = outcome.and_then(|xml| compare_module(&path, xml.root(), &find, &mut tally)) {
            println!("{}: left out, as {error}", file.display());
        }
    }
    list_misread_tasks(options)?;
    let Tally { modules, operations, definitions, differences } = tally;
    println!("{modules} modules, {operations} operations, {definitions} definitions: {differences} differences");
    ensure!(differences == 0, "we read something otherwise than SANY");
    Ok(())
}

/// The tasks with text that tlapm may take otherwise than SANY.
fn list_misread_tasks(options: &Options) -> Result<()> {
    for mode in [Mode::ProofCompletion, Mode::ProofFromScratch] {
        let suite = Suite::open(&options.suite, mode)?;
        for entry in &suite.entries {
            let task = suite.load(entry)?;
            let modules: Vec<Module> =
                task.files().filter_map(|file| Module::parse(without_comments(&file.text)).ok()).collect();
            let nodes = || modules.iter().flat_map(|module| descendants(module.root()));
            if nodes().any(|node| !misread_parts(node).is_empty()) {
                println!("needs brackets: {mode:?} {}", entry.id);
            }
            if nodes().any(|node| node.kind() == "substitution") {
                println!("has an instance with WITH: {mode:?} {}", entry.id);
            }
        }
    }
    Ok(())
}

fn parse(path: &Path) -> Result<Module> {
    Module::parse(without_comments(&read_text(path)?)).map_err(|error| anyhow!("we do not parse it: {error:?}"))
}

fn child<'a>(element: Element<'a, 'a>, path: &str) -> Option<Element<'a, 'a>> {
    path.split('/').try_fold(element, |parent, tag| parent.children().find(|child| child.has_tag_name(tag)))
}

fn text<'a>(element: Element<'a, 'a>, path: &str) -> &'a str {
    child(element, path).and_then(|child| child.text()).unwrap_or_default()
}

fn span(element: Element) -> Span {
    ["line/begin", "column/begin", "line/end", "column/end"]
        .map(|edge| text(element, &format!("location/{edge}")).parse().unwrap_or(0))
}

fn compare_module(path: &Path, xml: Element, find: &dyn Fn(&str) -> Option<PathBuf>, tally: &mut Tally) -> Result<()> {
    let (main, name) = (parse(path)?, path.file_stem().unwrap_or_default().to_string_lossy());
    let imported = xml.descendants().filter(|element| element.has_tag_name("ModuleNode"));
    let imported = imported.map(|module| text(module, "uniquename")).filter(|other| *other != name);
    let others = imported.filter(|other| !["Naturals", "Integers", "Reals", "Sequences", "TLC"].contains(other));
    let others = others.filter_map(find).map(|path| parse(&path)).collect::<Result<Vec<_>>>()?;
    let reader = Reader::new(&main, &others.iter().collect::<Vec<_>>(), &[]);
    let edges = |node: tlaps_bench::tla::syntax::Node| {
        let (start, end) = (node.start_position(), node.end_position());
        let own = main.text_of(node).trim_end();
        let last_line = own.rsplit('\n').next().unwrap_or_default().len();
        let lines = own.matches('\n').count().min(end.row - start.row);
        [start.row + 1, start.column + 1, start.row + lines + 1, last_line + if lines == 0 { start.column } else { 0 }]
    };
    let ours: HashSet<Span> = descendants(main.root()).map(edges).collect();
    let is_made_up = |entry: &Element| ["$Pair", "$Seq", "$Witness"].contains(&text(*entry, "BuiltInKind/uniquename"));
    let made_up = xml.descendants().filter(is_made_up).map(|entry| text(entry, "UID")).collect();
    let mut differ = |what: String| {
        println!("{}: {what}", path.display());
        tally.differences += 1;
    };
    for element in xml.descendants().filter(|element| text(*element, "location/filename") == name) {
        if element.has_tag_name("OpApplNode") && is_written_out(element, &made_up) {
            tally.operations += 1;
            if !ours.contains(&span(element)) {
                differ(format!("we have no operation at {:?}", span(element)));
            }
        } else if element.has_tag_name("UserDefinedOpKind")
            && let Ok(Meaning::Value(value)) = reader.lookup(text(element, "uniquename"), &reader.main_scope())
            && main.units().any(|unit| edges(unit)[..2] == span(element)[..2] && value.is_stated_by(unit))
        {
            tally.definitions += 1;
            let term = if value.term.is_lambda() { value.term.body() } else { &value.term };
            // Ours is the level with constant arguments, which a prime leaves constant.
            let primes_a_parameter =
                term.symbol().and_then(|symbol| symbol.definition()).is_some_and(|own| own.is_modal.contains(&true));
            if !primes_a_parameter && text(element, "level").parse() != Ok(term.level as usize) {
                differ(format!("{} has the level {:?}", text(element, "uniquename"), term.level));
            }
        }
    }
    tally.modules += 1;
    Ok(())
}

/// Whether it has several operands, and is none of those that SANY makes up for steps, fields and parts of an `EXCEPT`.
fn is_written_out(operation: Element, made_up: &HashSet<&str>) -> bool {
    child(operation, "operands").is_some_and(|operands| operands.children().filter(Element::is_element).count() > 1)
        && !made_up.contains(text(operation, "operator/BuiltInKindRef/UID"))
}
