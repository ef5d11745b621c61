//! The three tools of our own agent.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::support::files::{read_prefix, write_file};

const MAX_RESULT_BYTES: u64 = 200_000;
const COMMAND_LIMIT: Duration = Duration::from_secs(1800);

/// Each tool's name, description and JSON schema.
pub fn declarations() -> [(&'static str, &'static str, Value); 3] {
    let schema = |names: &[&str]| {
        let properties: serde_json::Map<_, _> =
            names.iter().map(|name| (name.to_string(), json!({"type": "string"}))).collect();
        json!({"type": "object", "properties": properties, "required": names})
    };
    [
        ("read_file", "Read a text file.", schema(&["path"])),
        ("write_file", "Replace a file with the given content.", schema(&["path", "content"])),
        ("bash", "Run a shell command in the task's folder, and get its output and exit status.", schema(&["command"])),
    ]
}

/// Whatever goes wrong is the model's to read and to mend.
pub fn run(name: &str, arguments: &Value) -> String {
    try_run(name, arguments).unwrap_or_else(|error| format!("error: {error:#}"))
}

fn try_run(name: &str, arguments: &Value) -> Result<String> {
    let argument = |key: &str| {
        arguments[key].as_str().with_context(|| format!("{name} needs the string argument `{key}`, in valid JSON"))
    };
    match name {
        "read_file" => Ok(shown(&read_prefix(argument("path")?.as_ref(), MAX_RESULT_BYTES)?)),
        "write_file" => write_file(argument("path")?.as_ref(), argument("content")?).map(|()| "written".into()),
        "bash" => shell(argument("command")?),
        _ => bail!("there is no tool named {name}"),
    }
}

fn shown(bytes: &[u8]) -> String {
    let note = if bytes.len() as u64 > MAX_RESULT_BYTES {
        "\n[cut here; use head, tail or sed to see the rest]"
    } else if bytes.is_empty() {
        "[empty]"
    } else {
        ""
    };
    format!("{}{note}", String::from_utf8_lossy(bytes))
}

/// Output goes to a file, so that a job left in the background cannot hold up the call.
fn shell(command: &str) -> Result<String> {
    let mut output = tempfile::tempfile()?;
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
        std::thread::sleep(Duration::from_millis(10));
    };
    let mut bytes = Vec::new();
    output.rewind()?;
    output.take(MAX_RESULT_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(format!("{}\n[{status}]", shown(&bytes)))
}
