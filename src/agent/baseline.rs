//! A search with no model.

use std::sync::Arc;

use anyhow::Result;

use crate::check::{Cancellation, Checker};
use crate::suite::Task;

pub fn search(_checker: &Checker, _task: &Task, _cancellation: &Arc<Cancellation>) -> Result<String> {
    anyhow::bail!("the baseline backend is not available yet")
}
