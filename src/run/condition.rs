//! One thing that could change a result.

use serde::{Serialize, Serializer};

#[derive(PartialEq)]
pub(crate) struct Condition {
    /// As the user knows it.
    pub name: &'static str,
    pub value: String,
}

impl Condition {
    pub(crate) fn new(name: &'static str, value: String) -> Self {
        Self { name, value }
    }
}

/// As a pair: journals hold the digest of that form.
impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.name, &self.value).serialize(out)
    }
}
