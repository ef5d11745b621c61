//! Finds and blanks the secrets that this process holds, in any usual spelling, whole or in part.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, RwLock};

use base64::prelude::*;
use bstr::ByteSlice;

use super::unescape::Unescaped;

/// Text is matched by its overlapping pieces of this length, so that a secret which was cut short is found too.
const PIECE: usize = 8;
/// So much of a secret is blanked even without the rest. Less could be a prefix that all keys share.
const TELLING_LENGTH: usize = 24;
/// So much of a secret's start may pass before a stream is held back for what follows.
const HINT: usize = 4;
/// More than a telling part takes in its longest spelling.
const REACH: usize = 1024;
const BLOCK: usize = 1 << 16;

/// Values that are blanked out of all that a provider sends, and all that we store.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Index>>);

#[derive(Default)]
struct Index {
    values: Vec<String>,
    /// For each piece, in lower case: how long a run of pieces must be to give a secret away.
    pieces: HashMap<[u8; PIECE], usize>,
    hints: HashSet<[u8; HINT]>,
    /// Every such run holds a piece that starts at a multiple of this.
    stride: Option<usize>,
}

/// Placeholders such as `EMPTY` or `anything` are words, and blanking them would damage proofs.
fn is_placeholder(value: &str) -> bool {
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    value.len() < if is_mixed { PIECE } else { 12 }
}

/// Base64 spells a text in three ways, by how much comes before it. The letters at its ends depend on its neighbours.
fn in_base64(secret: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..3).flat_map(move |skipped| {
        let rest = secret.get(skipped..).unwrap_or_default();
        [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD]
            .map(|alphabet| alphabet.encode(rest).as_bytes()[..rest.len() * 4 / 3].to_vec())
    })
}

fn lower<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    Some(bytes.first_chunk::<N>()?.map(|byte| byte.to_ascii_lowercase()))
}

impl Index {
    fn add(&mut self, secret: &str) {
        // What only looks like an escape in the secret itself may be undone in a text, or not.
        let readings = [secret.into(), secret.replace('\\', "").into_bytes(), Unescaped::of(secret.as_bytes()).bytes];
        for plain in HashSet::from(readings) {
            let forms = in_base64(&plain).chain([hex::encode(&plain).into_bytes(), plain.clone()]);
            forms.filter(|form| form.len() >= PIECE).for_each(|form| self.add_form(&form));
        }
        self.values.push(secret.to_owned());
    }

    fn add_form(&mut self, form: &[u8]) {
        let telling = form.len().min(TELLING_LENGTH);
        for piece in form.windows(PIECE).filter_map(lower) {
            self.pieces.entry(piece).and_modify(|length| *length = telling.min(*length)).or_insert(telling);
        }
        self.hints.extend(form.windows(HINT).filter_map(lower::<HINT>));
        self.stride = Some(self.stride.unwrap_or(usize::MAX).min(telling - PIECE + 1));
    }

    fn runs_in(&self, text: &[u8], stride: usize) -> Vec<Range<usize>> {
        let telling_at = |at: usize| self.pieces.get(&lower(&text[at..])?).copied();
        let (mut runs, mut at) = (Vec::new(), 0);
        while at + PIECE <= text.len() {
            if let Some(telling) = telling_at(at) {
                let first = (0..at).rev().take_while(|at| telling_at(*at).is_some()).last().unwrap_or(at);
                at = (at..).take_while(|at| telling_at(*at).is_some()).last().unwrap_or(at);
                let run = first..at + PIECE;
                // A key that is padded with zeros must not blank every row of zeros.
                let is_varied = HashSet::<&u8>::from_iter(&text[run.clone()]).len() > 3;
                runs.extend((run.len() >= telling && is_varied).then_some(run));
            }
            at += stride;
        }
        runs
    }

    fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let Some(stride) = self.stride else { return Vec::new() };
        let mut found = self.runs_in(text, stride);
        for start in (0..text.len()).step_by(BLOCK) {
            let block = &text[start..text.len().min(start + BLOCK + REACH)];
            if block.find_byteset(b"\\%&\0").is_some() {
                let plain = Unescaped::of(block);
                let spellings = self.runs_in(&plain.bytes, stride).into_iter().map(|run| plain.spelling_of(run));
                found.extend(spellings.map(|range| start + range.start..start + range.end));
            }
        }
        found
    }
}

impl Secrets {
    pub(crate) fn add(&self, secret: &str) {
        let mut index = self.0.write().unwrap();
        if !is_placeholder(secret) && !index.values.iter().any(|known| known == secret) {
            index.add(secret);
        }
    }

    pub(super) fn values(&self) -> Vec<String> {
        self.0.read().unwrap().values.clone()
    }

    pub(crate) fn are_in(&self, text: &[u8]) -> bool {
        !self.0.read().unwrap().find(text).is_empty()
    }

    /// Whether a secret may be under way at the end of `text`.
    pub(crate) fn may_go_on_after(&self, text: &[u8]) -> bool {
        let plain = Unescaped::of(&text[text.len().saturating_sub(4 * HINT)..]).bytes;
        let hint = lower(&plain[plain.len().saturating_sub(HINT)..]);
        hint.is_some_and(|hint| self.0.read().unwrap().hints.contains(&hint))
    }

    /// Keeps the length, and leaves JSON valid.
    pub(crate) fn scrub(&self, bytes: &mut [u8]) {
        let found = self.0.read().unwrap().find(bytes);
        found.into_iter().for_each(|range| bytes[range].fill(b'*'));
    }

    pub(crate) fn scrub_text(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.scrub(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// Blanks a stream whose lines may be of any length, in bounded memory.
#[derive(Default)]
pub(crate) struct Sieve {
    /// As they came: the last bytes that were given out, then those that wait.
    window: Vec<u8>,
    given: usize,
}

impl Sieve {
    /// What can be given out now. An empty `chunk` ends the stream.
    pub(crate) fn pass(&mut self, chunk: &[u8], secrets: &Secrets) -> Vec<u8> {
        self.window.extend_from_slice(chunk);
        let whole_lines = self.window.rfind_byte(b'\n').map_or(0, |at| at + 1);
        let held = if chunk.is_empty() { 0 } else { REACH };
        let ready = self.window.len().saturating_sub(held).max(whole_lines).max(self.given);
        let mut clean = self.window.clone();
        secrets.scrub(&mut clean);
        let passed = clean[self.given..ready].to_vec();
        self.given = ready.min(REACH);
        self.window.drain(..ready - self.given);
        passed
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn knowing(secret: &str) -> Secrets {
        let secrets = Secrets::default();
        secrets.add(secret);
        secrets
    }

    fn spelled(key: &str, way: usize) -> String {
        let each = |spell: fn(u8) -> String| key.bytes().map(spell).collect::<String>();
        let in_json = |text: &str| serde_json::to_string(text).unwrap().trim_matches('"').replace('/', "\\/");
        match way {
            0 => key.to_owned(),
            1 => in_json(key),
            2 => in_json(&in_json(key)),
            3 => each(|byte| format!("\\u{byte:04x}")),
            4 => each(|byte| format!("\\\\u{byte:04X}")),
            5 => each(|byte| format!("%{byte:02X}")),
            6 => each(|byte| format!("%25{byte:02x}")),
            7 => each(|byte| format!("&#{byte};")),
            8 => each(|byte| format!("\\u0026amp;#x{byte:x};")),
            9 => hex::encode_upper(key),
            10 => each(|byte| format!("{}\0", byte as char)),
            _ => in_json(&BASE64_STANDARD.encode(format!("{}{key}", &"user:"[..way - 11]))),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(600))]

        #[test]
        fn a_key_is_blanked_in_any_spelling_and_chunking(
            key in r#"k[a-zA-Z0-9]{6}[a-zA-Z0-9/+=_"\\%&-]{10,90}z"#, way in 0..15usize, lead in 0..3000usize, size in 1..700usize,
        ) {
            let (secrets, mut sieve, spelling) = (knowing(&key), Sieve::default(), spelled(&key, way));
            let text = format!("{}<{spelling}>", " ".repeat(lead));
            let chunks = text.as_bytes().chunks(size.max(lead / 20)).chain([&[][..]]);
            let passed: Vec<u8> = chunks.flat_map(|chunk| sieve.pass(chunk, &secrets)).collect();
            prop_assert_eq!(&passed[..=lead], &text.as_bytes()[..=lead]);
            prop_assert_eq!((passed.len(), passed.last()), (text.len(), Some(&b'>')));
            // In base64, what comes before the key and its padding stay.
            let left = passed[lead + 1..text.len() - 1].iter().filter(|byte| !b"*\0".contains(byte)).count();
            prop_assert!(left <= if way < 11 { 0 } else { 9 }, "{}", passed.trim_ascii().as_bstr());
        }

        #[test]
        fn other_text_is_left_alone(text in r"[ -~\\%&#;xu0-9]{0,300}") {
            prop_assert_eq!(knowing("sk-proj-Zq81mNw0Lr5Tt7Yx2Vb9Kd4H").scrub_text(&text), text);
        }
    }

    #[test]
    fn a_key_that_was_cut_short_or_lies_across_blocks_is_blanked() {
        let key = "sk-proj-Zq81mNw0Lr5Tt7Yx2Vb9Kd4H";
        assert_eq!(knowing(key).scrub_text(&format!("{}…", &key[..26])), "*".repeat(26) + "…");
        let long = " ".repeat(BLOCK - 50) + &spelled(key, 3);
        assert_eq!(knowing(key).scrub_text(&long).trim(), "*".repeat(6 * key.len()));
    }

    #[test]
    fn placeholders_are_no_secrets() {
        for (key, text) in [("anything", "anything"), ("sk-000000000000000000000000000", &"0".repeat(64))] {
            assert_eq!(knowing(key).scrub_text(text), text);
        }
        assert!(knowing("hunter22").are_in(b"it is hunter22."));
    }
}
