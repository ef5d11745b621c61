//! How one check is to be made.

use std::sync::Arc;

use super::decision::Decision;
use super::limits::Limits;
use super::tools::Cancellation;
use super::verdict::Reason;

#[derive(Clone, Default)]
pub struct Options {
    pub limits: Limits,
    /// Turns slicing off.
    pub full: bool,
    /// Decides every obligation, where a verdict needs only one failure.
    pub keep_going: bool,
    /// How many of the cores that the limits allow it uses at once.
    pub shards: Option<usize>,
    /// Fails whatever the short budgets do not prove. For searching, never for grading.
    pub short_only: bool,
    /// Ends this check early. Its verdict is then ERROR.
    pub cancellation: Option<Arc<Cancellation>>,
    /// Hears of each step as it fails.
    pub listener: Option<Listener>,
}

pub type Listener = Arc<dyn Fn(&Reason) + Send + Sync>;

impl Options {
    pub fn within(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub(super) fn tell(&self, decision: &Decision) {
        self.listener.iter().for_each(|listener| decision.reasons().for_each(&**listener));
    }
}
