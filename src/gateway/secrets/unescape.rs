//! Reads text as it would be once every escape in it were undone, however they are nested.

use std::ops::Range;

const ENTITIES: [(&str, u8); 8] = [
    ("amp", b'&'),
    ("quot", b'"'),
    ("apos", b'\''),
    ("lt", b'<'),
    ("gt", b'>'),
    ("sol", b'/'),
    ("plus", b'+'),
    ("equals", b'='),
];
const LONGEST_ESCAPE: usize = "&equals;".len();

/// Text without the escapes of JSON, C, URLs and HTML, and without the zero bytes of UTF-16.
pub(crate) struct Unescaped {
    pub bytes: Vec<u8>,
    /// Where the spelling of each byte ends in the original.
    ends: Vec<usize>,
}

impl Unescaped {
    pub(crate) fn of(original: &[u8]) -> Self {
        let mut text = Self { bytes: Vec::with_capacity(original.len()), ends: Vec::with_capacity(original.len()) };
        // Most bytes are far from the start of any escape, and need no second look.
        let mut quiet_from = 0;
        for (at, byte) in original.iter().enumerate().filter(|(_, byte)| **byte != 0) {
            text.bytes.push(*byte);
            text.ends.push(at + 1);
            if matches!(byte, b'\\' | b'%' | b'&') {
                quiet_from = text.bytes.len() + LONGEST_ESCAPE;
            }
            if text.bytes.len() < quiet_from {
                text.undo_last_escapes(at + 1);
            }
        }
        // Each layer of JSON doubles the backslashes, so none is kept.
        let mut bytes = text.bytes.iter();
        text.ends.retain(|_| bytes.next() != Some(&b'\\'));
        text.bytes.retain(|byte| *byte != b'\\');
        text
    }

    fn undo_last_escapes(&mut self, end: usize) {
        while let Some(Escape { length, meant }) = last_escape(&self.bytes) {
            let kept = self.bytes.len() - length;
            self.bytes.splice(kept.., [meant]);
            self.ends.splice(kept.., [end]);
        }
    }

    /// The part of the original that spells `range`, with whole escapes.
    pub(crate) fn spelling_of(&self, range: Range<usize>) -> Range<usize> {
        range.start.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[range.end - 1]
    }
}

struct Escape {
    length: usize,
    meant: u8,
}

/// The one that `text` ends in.
fn last_escape(text: &[u8]) -> Option<Escape> {
    let length = 1 + text.iter().rev().take(LONGEST_ESCAPE).position(|byte| matches!(byte, b'\\' | b'%' | b'&'))?;
    let number = |digits: &[u8], radix| {
        let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
        u8::from_str_radix(digits, radix).ok()
    };
    let meant = match &text[text.len() - length..] {
        [b'%', digits @ ..] | [b'\\', b'x', digits @ ..] if digits.len() == 2 => number(digits, 16),
        [b'\\', b'u', digits @ ..] if digits.len() == 4 => number(digits, 16),
        [b'&', b'#', b'x' | b'X', digits @ .., b';'] => number(digits, 16),
        [b'&', b'#', digits @ .., b';'] => number(digits, 10),
        [b'&', name @ .., b';'] => ENTITIES.iter().find(|(known, _)| known.as_bytes() == name).map(|(_, byte)| *byte),
        _ => None,
    };
    Some(Escape { length, meant: meant? })
}
