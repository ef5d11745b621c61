//! What all the checks of a process share.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::cores::{Cores, Share};
use super::library::{Parsed, ParsedModules};
use super::options::Options;
use super::resident::Residents;
use super::tools::{Modules, Tools};
use crate::sandbox::Isolation;
use crate::tla::SourceFile;
use crate::toolchain::Toolchain;

pub struct Checker {
    pub toolchain: Toolchain,
    pub isolation: Isolation,
    pub(super) class_archive: Option<PathBuf>,
    pub(super) parsed: ParsedModules,
    pub(super) residents: Residents,
    /// Checks take turns at the cores, however many jobs there are.
    pub(super) cores: Cores,
}

impl Checker {
    pub(super) fn parsed(&self, file: &SourceFile) -> Result<Arc<Parsed>> {
        self.parsed.get(&self.toolchain, file)
    }

    /// Of all but the first of `modules`.
    pub(super) fn context_of(&self, modules: &Modules) -> Result<Vec<Arc<Parsed>>> {
        modules[1..].iter().map(|file| self.parsed(file)).collect()
    }

    pub(super) fn on_a_core<T>(&self, options: &Options, work: impl FnOnce(&Share) -> T) -> T {
        self.cores.hold(options.shards.unwrap_or(usize::MAX).min(options.limits.cpus as usize), work)
    }

    pub(super) fn tools<'a>(&'a self, options: &'a Options, cores: &'a Share<'a>) -> Tools<'a> {
        Tools {
            toolchain: &self.toolchain,
            isolation: self.isolation,
            class_archive: self.class_archive.as_deref(),
            cancellations: options.cancellation.as_deref().into_iter().collect(),
            cores,
            limits: options.limits,
            spent: Arc::default(),
        }
    }

    pub(super) fn with_tools<T>(&self, options: &Options, work: impl FnOnce(&Tools) -> T) -> T {
        self.on_a_core(options, |cores| work(&self.tools(options, cores)))
    }
}
