//! Exit statuses.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Error, Result};

use crate::support::UsageError;

pub(super) const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;
const CANNOT_CHECK: u8 = 3;
pub(super) const AT_MAX_COST: u8 = 4;

pub(super) fn of(result: Result<u8>) -> ExitCode {
    result.unwrap_or_else(|error| after(&error, if error.is::<UsageError>() { BAD_USAGE } else { FAILED })).into()
}

/// No error may look like a proof that failed.
pub(super) fn of_a_check(result: Result<u8>) -> ExitCode {
    result.unwrap_or_else(|error| after(&error, CANNOT_CHECK)).into()
}

fn after(error: &Error, status: u8) -> u8 {
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    status
}
