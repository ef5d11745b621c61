//! What a sandbox is to hold, run and allow.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) const WORKSPACE: &str = "/workspace";
pub(crate) const HOME: &str = "/home/agent";
/// The user and group that the command runs as.
pub(super) const USER_ID: u32 = 1000;

/// From the strongest to the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    Namespaces,
    /// Every namespace but the network's. A seccomp supervisor makes the sandbox's connections for it.
    SupervisedNetwork,
    /// `--no-container`: limits and clean-up only.
    None,
}

/// A part of the sandbox's file system. All are read-only.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Mount {
    Bind {
        source: PathBuf,
        target: PathBuf,
    },
    /// A bind for a program that looks for its files relative to its real path.
    Program {
        source: PathBuf,
        target: PathBuf,
    },
    Symlink {
        target: PathBuf,
        link: PathBuf,
    },
    /// Covers a folder or a file that an earlier bind has brought in.
    Hide {
        target: PathBuf,
    },
}

impl Mount {
    pub fn bind(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self::Bind { source: source.into(), target: target.into() }
    }

    pub fn symlink(target: impl Into<PathBuf>, link: impl Into<PathBuf>) -> Self {
        Self::Symlink { target: target.into(), link: link.into() }
    }
}

/// A file that is there when the command starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Seed {
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub executable: bool,
    /// Keeps a file in a writable folder from being changed, moved or removed.
    pub locked: bool,
}

impl Seed {
    pub(crate) fn new(path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: content.into(), executable: false, locked: false }
    }

    pub(crate) fn script(path: impl Into<PathBuf>, body: &str) -> Self {
        Self { executable: true, ..Self::new(path, format!("#!/bin/sh\n{body}\n")) }
    }
}

/// Bounds on the whole process tree.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub wall: Option<Duration>,
    pub cpu: Option<Duration>,
    pub memory: u64,
    /// Threads count too, as they do for the kernel.
    pub processes: u64,
    pub disk: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { wall: None, cpu: None, memory: 16 << 30, processes: 2048, disk: 2 << 30 }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spec {
    /// Starts in [`WORKSPACE`].
    pub argv: Vec<String>,
    /// The whole environment.
    pub env: Vec<(String, String)>,
    pub mounts: Vec<Mount>,
    pub(crate) seeds: Vec<Seed>,
    pub(crate) limits: Limits,
}

impl Spec {
    pub(crate) fn set_env(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.to_owned(), value.to_string()));
    }
}
