//! Plumbing that every other module may use. Knows nothing of TLA+, tasks or models.

pub mod archive;
pub mod digest;
pub(crate) mod download;
pub mod files;
pub mod parallel;

/// A fault in what the user asked for, as opposed to one in the machine. Exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsageError(pub String);

/// Returns early with a [`UsageError`].
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::support::UsageError(format!($($message)*)).into())
    };
}

/// The value of an environment variable, with unset and blank treated alike.
pub(crate) fn env_var(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The start of `text`, cut at a character boundary and marked if anything is missing.
pub(crate) fn excerpt(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
}

/// The name that a unit enum has in JSON, so that files and messages agree.
pub(crate) fn json_name(value: &impl serde::Serialize) -> String {
    let name = serde_json::to_value(value).unwrap_or_default();
    name.as_str().unwrap_or_default().to_owned()
}
