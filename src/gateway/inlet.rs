//! The one way in for what a provider sends. No header and no byte leaves here with a secret in it.
//!
//! A body is given out in whole lines or frames, so no border between chunks can hide a secret.

use aws_smithy_eventstream::frame::read_message_from;
use bstr::ByteSlice;
use bytes::Bytes;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::format::condense::{for_each_text, is_piece};
use super::secrets::Secrets;

const MAX_ANSWER_BYTES: usize = 256 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Framing {
    Lines,
    /// Bedrock's binary events. They are given out as the lines of an event stream.
    AwsEvents,
    /// The Connect protocol's stream: a byte of flags, four of length, and a message.
    Envelopes,
    /// One binary message.
    Whole,
}

pub(crate) struct Inlet {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Gone once it has ended.
    response: Option<reqwest::Response>,
    cleaner: Cleaner,
    received: usize,
}

impl Inlet {
    /// `framing` is what a successful answer is expected to have.
    pub(crate) fn new(response: reqwest::Response, framing: Framing, secrets: &Secrets) -> Self {
        let (status, mut headers) = (response.status(), response.headers().clone());
        for value in headers.values_mut() {
            let clean = secrets.scrub_text(&value.as_bytes().to_str_lossy());
            *value = HeaderValue::from_str(&clean).unwrap_or(HeaderValue::from_static(""));
        }
        let mut cleaner = Cleaner::new(if status.is_success() { framing } else { Framing::Lines }, secrets);
        if headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().contains_str("amazon.eventstream")) {
            cleaner.framing = Framing::AwsEvents;
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        }
        // We ask for none, as nothing can be blanked in it.
        let is_compressed = headers.remove(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity");
        if is_compressed {
            cleaner.framing = Framing::Lines;
            cleaner.pending = b"a compressed body, which was not asked for and is withheld".to_vec();
        }
        Self { status, headers, response: (!is_compressed).then_some(response), cleaner, received: 0 }
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// `None` once the body has ended or broken off. Nothing is lost if the wait is cancelled.
    pub(crate) async fn next(&mut self) -> Option<Bytes> {
        while let Some(response) = &mut self.response {
            match response.chunk().await {
                Ok(Some(chunk)) if self.received < MAX_ANSWER_BYTES => {
                    self.received += chunk.len();
                    let ready = self.cleaner.feed(&chunk);
                    if !ready.is_empty() {
                        return Some(ready.into());
                    }
                }
                _ => self.response = None,
            }
        }
        Some(Bytes::from(self.cleaner.finish())).filter(|rest| !rest.is_empty())
    }

    /// The body of an error.
    pub(crate) async fn text(&mut self) -> String {
        let mut body = Vec::new();
        while let Some(part) = self.next().await.filter(|_| body.len() < MAX_ERROR_BYTES) {
            body.extend_from_slice(&part);
        }
        body.to_str_lossy().into_owned()
    }
}

struct Cleaner {
    framing: Framing,
    secrets: Secrets,
    /// Less than a line or a frame.
    pending: Vec<u8>,
    lines: Lines,
}

impl Cleaner {
    fn new(framing: Framing, secrets: &Secrets) -> Self {
        Self { framing, secrets: secrets.clone(), pending: Vec::new(), lines: Lines::default() }
    }

    fn feed(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(chunk);
        let (mut ready, mut rest) = (Vec::new(), &pending[..]);
        let may_end_a_unit = self.framing != Framing::Lines || chunk.contains(&b'\n');
        while may_end_a_unit
            && let Some((unit, after)) = self.length_of_first(rest).and_then(|at| rest.split_at_checked(at))
        {
            ready.extend(self.clean(unit));
            rest = after;
        }
        pending.drain(..pending.len() - rest.len());
        self.pending = pending;
        ready
    }

    fn length_of_first(&self, bytes: &[u8]) -> Option<usize> {
        let number_at = |at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
        match self.framing {
            Framing::Lines => Some(bytes.find_byte(b'\n')? + 1),
            Framing::AwsEvents => number_at(0).filter(|length| *length > 0),
            Framing::Envelopes => Some(number_at(1)? + 5),
            Framing::Whole => None,
        }
    }

    fn finish(&mut self) -> Vec<u8> {
        let rest = std::mem::take(&mut self.pending);
        let is_readable = matches!(self.framing, Framing::Lines | Framing::Whole);
        let last = if is_readable { self.clean(&rest) } else { Vec::new() };
        [last, self.lines.release(&self.secrets)].concat()
    }

    fn clean(&mut self, unit: &[u8]) -> Vec<u8> {
        const COMPRESSED: u8 = 1;
        let mut unit = unit.to_vec();
        match self.framing {
            Framing::Lines => self.lines.pass(&unit, &self.secrets),
            Framing::AwsEvents => self.lines.pass(&aws_event(&unit), &self.secrets),
            Framing::Envelopes if unit[0] & COMPRESSED != 0 => Vec::new(),
            Framing::Envelopes | Framing::Whole => {
                self.secrets.scrub(&mut unit);
                unit
            }
        }
    }
}

/// As the AWS SDKs show it: `{"contentBlockDelta": {…}}`.
fn aws_event(frame: &[u8]) -> Vec<u8> {
    let error = |kind: &str, message: &Value| json!({"error": {"type": kind, "message": message}});
    let event = match read_message_from(frame) {
        Ok(message) => {
            let header = |name: &str| {
                let found = message.headers().iter().find(|header| header.name().as_str() == name)?;
                Some(found.value().as_string().ok()?.as_str())
            };
            let mut payload: Value = serde_json::from_slice(message.payload()).unwrap_or_default();
            // Padding, of a random length.
            payload.as_object_mut().map(|fields| fields.remove("p"));
            match (header(":event-type"), header(":exception-type")) {
                (Some(kind), _) => json!({kind: payload}),
                (None, Some(kind)) => error(kind, &payload["message"]),
                (None, None) => error(header(":error-code").unwrap_or_default(), &header(":error-message").into()),
            }
        }
        Err(damage) => error("server_error", &damage.to_string().into()),
    };
    format!("data: {event}\n\n").into_bytes()
}

/// Blanks lines of text. A client joins the texts of a stream's events, so a secret could also come a few letters at a time.
#[derive(Default)]
struct Lines {
    /// The end of the text that was given out, then the text of the lines that are held.
    text: Vec<u8>,
    given: usize,
    held: Vec<(String, Option<Value>)>,
}

impl Lines {
    /// Longer than any token takes at a letter an event.
    const MAX_HELD_LINES: usize = 20_000;
    const REMEMBERED_BYTES: usize = 128;

    fn pass(&mut self, line: &[u8], secrets: &Secrets) -> Vec<u8> {
        // Bytes that are no text could be a compressed body that does not say so.
        let line = line.to_str_lossy().into_owned();
        let data = line.strip_prefix("data:");
        let mut event: Option<Value> = data.and_then(|data| serde_json::from_str(data).ok());
        event.iter_mut().for_each(|event| for_each_text(event, &mut |text| self.text.extend(text.bytes())));
        let must_wait = match &event {
            Some(event) if is_piece(event) => secrets.may_go_on_after(&self.text),
            Some(event) => event["type"] == "ping" && !self.held.is_empty(),
            None => data.is_none() && !self.held.is_empty(),
        };
        self.held.push((line, event));
        if must_wait && self.held.len() < Self::MAX_HELD_LINES { Vec::new() } else { self.release(secrets) }
    }

    fn release(&mut self, secrets: &Secrets) -> Vec<u8> {
        let mut clean = self.text.clone();
        if self.text.len() > self.given {
            secrets.scrub(&mut clean);
        }
        let (mut lines, mut rest) = (String::new(), &clean[self.given..]);
        for (line, mut event) in self.held.drain(..) {
            let mut was_changed = false;
            let mut replace = |text: &mut String| {
                let own = rest.split_off(..text.len()).unwrap_or_default();
                was_changed |= own != text.as_bytes();
                *text = own.to_str_lossy().into_owned();
            };
            event.iter_mut().for_each(|event| for_each_text(event, &mut replace));
            lines += &match event.filter(|_| was_changed) {
                Some(event) => format!("data: {event}{}", &line[line.trim_end().len()..]),
                None => line,
            };
        }
        self.text.drain(..self.text.len().saturating_sub(Self::REMEMBERED_BYTES));
        self.given = self.text.len();
        secrets.scrub_text(&lines).into_bytes()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::gateway::format::sse::Decoder;
    use crate::gateway::format::{Dialect, Said};

    const KEY: &str = "sk-proj-Zq81mNw0/Lr5Tt7Yx2Vb9Kd4H";

    fn cleaned(framing: Framing, body: &[u8], size: usize) -> Vec<u8> {
        let secrets = Secrets::default();
        secrets.add(KEY);
        let mut cleaner = Cleaner::new(framing, &secrets);
        let fed: Vec<u8> = body.chunks(size).flat_map(|chunk| cleaner.feed(chunk)).collect();
        [fed, cleaner.finish()].concat()
    }

    fn stream(text: &str, letters: usize) -> String {
        let event = |piece: &[char]| json!({"choices": [{"delta": {"content": String::from_iter(piece)}}]});
        Vec::from_iter(text.chars())
            .chunks(letters)
            .map(|piece| format!("data: {}\n\n: ping\n", event(piece)))
            .collect()
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn a_key_that_comes_a_few_letters_an_event_is_blanked(lead in "[a-z ∀]{0,20}", letters in 1..30usize, size in 1..200usize) {
            let body = cleaned(Framing::Lines, stream(&format!("{lead} {KEY} end"), letters).as_bytes(), size);
            let text = Said::in_events(Dialect::Chat, &Decoder::default().feed(&body)).turn.text;
            prop_assert!(text.starts_with(&lead) && text.ends_with(&format!("{} end", "*".repeat(KEY.len() - 3))), "{text}");
        }

        #[test]
        fn a_stream_with_no_secret_is_not_changed(text in "(sk-proj|.){0,40}", letters in 1..9usize, size in 1..200usize) {
            let body = stream(&text, letters);
            prop_assert_eq!(cleaned(Framing::Lines, body.as_bytes(), size), body.as_bytes());
        }

        #[test]
        fn binary_frames_keep_their_length(size in 1..60usize) {
            let frame = |text: &str| [&[0, 0, 0, 0, text.len() as u8 + 1, 0xff], text.as_bytes()].concat();
            let body = cleaned(Framing::Envelopes, &[frame("a"), frame(KEY)].concat(), size);
            prop_assert_eq!(body, [frame("a"), frame(&"*".repeat(KEY.len()))].concat());
        }
    }
}
