//! Starts Poly/ML on Isabelle's heaps, alike on every machine and in either layout.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::sandbox::limit_own_data;
use crate::toolchain::Prover;
use crate::toolchain::isabelle::Isabelle;

/// Printed once the heaps are loaded. Without it, a failure says nothing about the proof.
pub const READY: &str = "((HEAPS LOADED))";
/// Poly/ML would take a collector for each core and most of the host's memory. The smallest heap is Isabelle's own.
const RUNTIME_FLAGS: [&str; 7] = ["-q", "--gcthreads", "1", "--minheap", "500", "--maxheap", "3000"];
/// Stacks lie outside the heap. With them, this still leaves most of the check's memory to tlapm.
const MEMORY: u64 = 4 << 30;
const OPTIONS_FILE: &str = "isabelle.options";

/// The theory in tlapm's command for Isabelle, without `.thy`.
pub fn theory(arguments: &[String]) -> Result<&str> {
    let theory = arguments.iter().find_map(|argument| argument.split_once("use_thy \"")?.1.split('"').next());
    theory.with_context(|| format!("tlapm calls Isabelle in a way that this program does not know: {arguments:?}"))
}

pub fn command(isabelle: &Isabelle, backends: &Path, theory: &str) -> Result<Command> {
    let poly = backends.join(&isabelle.poly);
    let mut command = Command::new(&poly);
    command.env("ISABELLE_HOME", backends.join(&isabelle.home));
    command.env("ML_HOME", crate::support::files::parent(&poly));
    limit_own_data(&mut command, MEMORY);
    let heaps: Vec<String> =
        isabelle.heaps.iter().map(|heap| ml_string(&backends.join(heap).to_string_lossy())).collect();
    let mut setup = "Multithreading.max_threads_update 1".to_owned();
    if let Some(options) = &isabelle.options {
        fs::write(OPTIONS_FILE, encoded_options(&fs::read_to_string(backends.join(options))?))?;
        command.env("ISABELLE_PROCESS_OPTIONS", OPTIONS_FILE);
        setup = format!("Options.load_default (); Isabelle_Process.init_options (); {setup}");
    }
    let program = [
        format!("PolyML.SaveState.loadHierarchy [{}]", heaps.join(", ")),
        format!("({setup}; writeln \"{READY}\")"),
        format!("(use_thy {}; writeln \"{}\")", ml_string(theory), Prover::Isabelle.success_line()),
    ];
    command.args(RUNTIME_FLAGS).args(program.iter().flat_map(|step| ["--eval", step]));
    Ok(command)
}

/// Poly/ML takes only printable ASCII in a literal.
fn ml_string(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b' '..=b'~' if !b"\"\\".contains(&byte) => literal.push(byte.into()),
            _ => _ = write!(literal, "\\{byte:03}"),
        }
    }
    literal + "\""
}

/// The defaults in `etc/options`, in the YXML that Isabelle's launcher would hand to `Options.load_default`.
fn encoded_options(declarations: &str) -> String {
    let node = |body: &str| format!("\x05\x06:\x05{body}\x05\x06\x05");
    let pair = |first: &str, second: &str| node(first) + &node(second);
    let encode = |line: &str| {
        let (name, rest) = line.trim_start_matches("public ").strip_prefix("option ")?.split_once(':')?;
        let (kind, value) = rest.split_once('=')?;
        let value = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => value.split_whitespace().next()?,
        };
        let no_position = node("");
        Some(node(&pair(&no_position, &pair(name.trim(), &pair(kind.trim(), value)))))
    };
    declarations.lines().filter_map(encode).collect()
}
