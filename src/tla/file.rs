//! A module's text, under its name.

use super::lexical::up_to_module_end;

#[derive(Debug, Clone)]
pub struct SourceFile {
    pub module: String,
    pub text: String,
}

impl SourceFile {
    pub fn new(module: impl Into<String>, text: impl Into<String>) -> Self {
        Self { module: module.into(), text: text.into() }
    }

    /// What an agent gets. Answers may stand after the end of the module, and hashes cover the whole file.
    pub(crate) fn shown(&self) -> &str {
        up_to_module_end(&self.text)
    }

    pub fn name(&self) -> String {
        format!("{}.tla", self.module)
    }
}
