//! What `run` and `merge` leave for people to read.

use std::path::Path;

use anyhow::Result;

use super::common::print;
use crate::bundle::{self, PackOptions};
use crate::report::document::Document;
use crate::report::{Run, Scoring, scorecard};
use crate::run::Record;
use crate::run::folder::{BUNDLE, RunFolder, SUMMARY};
use crate::run::settings::Settings;
use crate::support::files::write_atomic;

pub(super) fn write_summary(root: &Path, settings: &Settings, records: &[Record]) -> Result<()> {
    write_atomic(&root.join(SUMMARY), scorecard::summary(&Run::of("", settings, records.to_vec())))
}

/// Packs a finished run, and prints its scores and its outcome id.
pub(super) fn conclude(folder: &RunFolder) -> Result<u8> {
    let ids = bundle::pack(folder, &folder.root.join(BUNDLE), &PackOptions::default())?;
    let mut out = Document::new(false);
    Run::load(&folder.root)?.score(Scoring::default()).write_facts(&mut out);
    out.fact("Outcome", ids.outcome.to_string());
    out.fact("Results", folder.root.to_string_lossy());
    out.fact("Bundle", folder.root.join(BUNDLE).to_string_lossy());
    print(format!("\n{}", out.finish()))
}
