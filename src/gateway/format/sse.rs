//! The JSON values in a provider's answer, whether it is an event stream or one document.

use serde_json::Value;

#[derive(Default)]
pub(crate) struct Decoder {
    /// Everything so far. A value is parsed only once its line is whole, so no character is cut in two.
    bytes: Vec<u8>,
    parsed: usize,
    searched: usize,
    pub saw_done: bool,
}

impl Decoder {
    /// The events that `chunk` completes.
    pub(crate) fn feed(&mut self, chunk: &[u8]) -> Vec<Value> {
        self.bytes.extend_from_slice(chunk);
        let mut events = Vec::new();
        while let Some(length) = self.bytes[self.searched..].iter().position(|byte| *byte == b'\n') {
            self.searched += length + 1;
            if let Some(data) = self.bytes[self.parsed..self.searched].strip_prefix(b"data:") {
                self.saw_done |= data.trim_ascii() == b"[DONE]";
                events.extend(serde_json::from_slice(data).ok());
            }
            self.parsed = self.searched;
        }
        self.searched = self.bytes.len();
        events
    }

    /// The answer, if it was one JSON document.
    pub(crate) fn document(&self) -> Option<Value> {
        serde_json::from_slice(&self.bytes).ok()
    }

    /// The events of a whole stream, or the one document.
    pub(crate) fn all_in(body: &[u8]) -> Vec<Value> {
        let mut decoder = Self::default();
        let events = decoder.feed(body);
        decoder.document().map_or(events, |document| vec![document])
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn chunking_does_not_matter(size in 1..40usize) {
            let stream = "event: a\r\ndata: {\"t\":\"é∀\"}\r\n\r\n: ping\n\ndata:[1]\n\ndata: [DONE]\n\n";
            let mut decoder = Decoder::default();
            let events: Vec<Value> = stream.as_bytes().chunks(size).flat_map(|chunk| decoder.feed(chunk)).collect();
            prop_assert_eq!(events, [serde_json::json!({"t": "é∀"}), serde_json::json!([1])]);
            prop_assert!(decoder.saw_done);
        }
    }
}
