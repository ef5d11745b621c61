//! A transcript's text as entries to show, with the arguments of tool calls unpacked.

use serde_json::Value;

const SPEAKERS: [&str; 8] = ["system", "user", "assistant", "thinking", "tool call", "tool result", "error", "stopped"];

pub struct Entry {
    /// Empty for what comes before the first.
    pub speaker: &'static str,
    pub text: String,
}

pub fn entries(transcript: &str) -> Vec<Entry> {
    let mut entries = vec![Entry { speaker: "", text: String::new() }];
    for line in transcript.split_inclusive('\n') {
        let heading = line.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let numbered = heading.filter(|heading| heading.starts_with("conversation "));
        match SPEAKERS.into_iter().find(|speaker| Some(*speaker) == heading) {
            _ if numbered.is_some() => {
                entries.push(Entry { speaker: "conversation", text: numbered.unwrap_or_default().into() })
            }
            Some(speaker) => entries.push(Entry { speaker, text: String::new() }),
            None => entries.last_mut().expect("it starts with one").text += line,
        }
    }
    for entry in &mut entries {
        let text = entry.text.trim_end();
        entry.text = unpacked(text).filter(|_| entry.speaker == "tool call").unwrap_or(text.to_owned());
    }
    entries.retain(|entry| !entry.text.is_empty());
    entries
}

/// A long call is cut off inside its text, perhaps in the middle of an escape.
fn mended(arguments: &str) -> Option<serde_json::Map<String, Value>> {
    const LONGEST_ESCAPE: usize = 12;
    let mut ends = arguments.trim_end_matches('…').char_indices().rev().take(LONGEST_ESCAPE);
    ends.find_map(|(end, _)| serde_json::from_str(&format!("{}…\"}}", &arguments[..end])).ok())
}

/// As JSON, a script or a proof is one line full of `\n` and doubled backslashes.
fn unpacked(call: &str) -> Option<String> {
    let (name, arguments) = call.split_at(call.find('{')?);
    let arguments: serde_json::Map<String, Value> =
        serde_json::from_str(arguments).ok().or_else(|| mended(arguments))?;
    let argument = |(name, value): (String, Value)| match value {
        Value::String(text) if text.contains('\n') => format!("\n{name}:\n{}", text.trim_end()),
        Value::String(text) => format!("\n{name}: {text}"),
        other => format!("\n{name}: {other}"),
    };
    Some(
        (name.trim_end().to_owned() + &arguments.into_iter().map(argument).collect::<String>()).trim_start().to_owned(),
    )
}

#[test]
fn a_call_that_was_cut_off_is_unpacked_as_far_as_it_goes() {
    let call = r#"write {"path":"T.tla","text":"a /\\ b\n\u00e9\n"}"#;
    for end in call.find("\\n").unwrap() + 3..call.len() {
        let text = &entries(&format!("[tool call]\n{}…\n", &call[..end]))[0].text;
        assert!(text.starts_with("write\npath: T.tla\ntext:\na /\\ b"), "{text}");
    }
}
