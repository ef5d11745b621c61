//! The tools of our own agent.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::gateway::format::{Tool, ToolCall};
use crate::support::files::{read_prefix, write_file};

const COMMAND_LIMIT: Duration = Duration::from_secs(1800);
const MAX_FILE_BYTES: u64 = 64 << 20;
const CUT: &str = "\n[... cut ...]\n";

pub(crate) fn declarations() -> [Tool; 4] {
    let tool = |name: &str, description: &str, texts: &[&str], numbers: &[&str]| {
        let typed = texts.iter().map(|name| (name, "string")).chain(numbers.iter().map(|name| (name, "integer")));
        let properties: Value = typed.map(|(name, kind)| (*name, json!({"type": kind}))).collect();
        let parameters = json!({"type": "object", "properties": properties, "required": texts});
        Tool { name: name.into(), description: description.into(), parameters }
    };
    [
        tool("read_file", "Read a text file, or some of its lines.", &["path"], &["first_line", "line_count"]),
        tool("write_file", "Replace a whole file with the given content.", &["path", "content"], &[]),
        tool(
            "edit_file",
            "Replace old_text, which must occur once, with new_text.",
            &["path", "old_text", "new_text"],
            &[],
        ),
        tool(
            "bash",
            "Run a shell command in the task's folder, and get its output and exit status.",
            &["command"],
            &[],
        ),
    ]
}

/// Gives about `limit` bytes at most, and never a blank text. Whatever goes wrong is the model's to read and to mend.
pub(crate) fn run(call: &ToolCall, limit: usize) -> String {
    let result = try_run(call, limit).unwrap_or_else(|error| shortened(&format!("error: {error:#}"), limit));
    if result.trim().is_empty() { "[empty]".into() } else { result }
}

fn try_run(ToolCall { name, arguments, .. }: &ToolCall, limit: usize) -> Result<String> {
    let arguments: Value = serde_json::from_str(arguments)?;
    let text = |key: &str| arguments[key].as_str().with_context(|| format!("{name} needs the string argument `{key}`"));
    // Small models put numbers in quotes.
    let number = |key: &str| arguments[key].to_string().trim_matches('"').parse::<usize>().ok();
    match name.as_str() {
        "read_file" => read(
            text("path")?.as_ref(),
            number("first_line").unwrap_or(1),
            number("line_count").unwrap_or(usize::MAX),
            limit,
        ),
        "write_file" => write_file(text("path")?.as_ref(), text("content")?).map(|()| "written".into()),
        "edit_file" => edit(text("path")?.as_ref(), text("old_text")?, text("new_text")?),
        "bash" => shell(text("command")?, limit),
        _ => bail!("there is no tool named {name}; use {}", declarations().map(|tool| tool.name).join(", ")),
    }
}

/// Its start and its end, in `limit` bytes at most.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let Some(half) = limit.checked_sub(CUT.len()).map(|room| room / 2) else { return String::new() };
    [&text[..text.floor_char_boundary(half)], CUT, &text[text.ceil_char_boundary(text.len() - half)..]].concat()
}

/// To open a pipe would wait for ever.
fn ensure_regular(path: &Path) -> Result<()> {
    let found = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(found.is_file(), "{} is not a regular file", path.display());
    Ok(())
}

fn read(path: &Path, first_line: usize, line_count: usize, limit: usize) -> Result<String> {
    ensure_regular(path)?;
    let lines = (1..).zip(BufReader::new(File::open(path)?.take(MAX_FILE_BYTES)).split(b'\n'));
    let mut shown = String::new();
    for (number, line) in lines.skip(first_line.saturating_sub(1)).take(line_count) {
        let line = shortened(&line?.to_str_lossy(), limit);
        if !shown.is_empty() && shown.len() + line.len() > limit {
            return Ok(format!("{shown}[cut here; give first_line {number} to read on]"));
        }
        shown += &(line + "\n");
    }
    Ok(shown)
}

fn edit(path: &Path, old: &str, new: &str) -> Result<String> {
    ensure_regular(path)?;
    ensure!(!old.is_empty(), "old_text is empty; give the text to replace");
    let content = read_prefix(path, MAX_FILE_BYTES)?;
    ensure!(content.len() as u64 <= MAX_FILE_BYTES, "the file is too large to edit");
    let line_of = |at: usize| content[..at].find_iter("\n").count() + 1;
    let first = content.find(old).context("old_text is not in the file; it must match exactly, spaces included")?;
    if let Some(last) = content.rfind(old).filter(|last| *last != first) {
        bail!(
            "old_text occurs at line {} and again at line {}; give more of its surroundings",
            line_of(first),
            line_of(last)
        );
    }
    write_file(path, [&content[..first], new.as_bytes(), &content[first + old.len()..]].concat())?;
    Ok(format!("edited at line {}", line_of(first)))
}

/// Output goes to a file, so that a job left in the background cannot hold up the call.
fn shell(command: &str, limit: usize) -> Result<String> {
    let output = tempfile::tempfile()?;
    let program = which::which("bash").unwrap_or("/bin/sh".into());
    let mut child = Command::new(program)
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .process_group(0)
        .spawn()?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if started.elapsed() > COMMAND_LIMIT {
            let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
        }
        std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    };
    Ok(format!("{}\n[{status}]", shortened(&ends_of(&output, limit)?.to_str_lossy(), limit)))
}

/// At most `each` bytes of its start, and as many of its end. A verdict comes last.
fn ends_of(file: &File, each: usize) -> Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut bytes = vec![0; length.min(2 * each as u64) as usize];
    let half = bytes.len() / 2;
    let (start, end) = bytes.split_at_mut(half);
    file.read_exact_at(start, 0)?;
    file.read_exact_at(end, length - end.len() as u64)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn called(name: &str, arguments: Value) -> String {
        run(
            &ToolCall { id: String::new(), name: name.into(), arguments: arguments.to_string(), is_freeform: false },
            100,
        )
    }

    #[test]
    fn one_line_of_a_long_proof_is_edited_and_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (path, text) = (file.path(), (1..=30_000).map(|step| format!("<1>{step}. OBVIOUS\n")).collect::<String>());
        write_file(path, &text).unwrap();
        let edit =
            |old: &str| called("edit_file", json!({"path": path, "old_text": old, "new_text": "<1>20000. BY Z"}));
        assert!(edit("OBVIOUS").contains("line 1 and again at line 30000") && edit("PTL").contains("not in the file"));
        assert_eq!(edit("<1>20000. OBVIOUS"), "edited at line 20000");
        assert_eq!(std::fs::read_to_string(path).unwrap(), text.replace("20000. OBVIOUS", "20000. BY Z"));
        assert_eq!(
            called("read_file", json!({"path": path, "first_line": "20000", "line_count": 1})),
            "<1>20000. BY Z\n"
        );
        assert!(called("read_file", json!({"path": path})).ends_with("give first_line 8 to read on]"));
        assert_eq!(called("read_file", json!({"path": path, "first_line": 40_000})), "[empty]");
    }

    #[test]
    fn long_output_keeps_its_end() {
        let result = called("bash", json!({"command": "seq 100000; exit 3"}));
        assert!(result.len() < 130 && result.starts_with("1\n") && result.ends_with("100000\n\n[exit status: 3]"));
    }
}
