//! The provers that tlapm can call: where each is, how it answers, and what its time limit buys.

use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::isabelle::Isabelle;

/// Results record each under the name of its program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Prover {
    Z3,
    Zenon,
    Ls4,
    Isabelle,
    Cvc4,
    #[serde(rename = "veriT")]
    VeriT,
    Yices,
    Zipperposition,
    #[serde(rename = "SPASS")]
    Spass,
    Eprover,
}

impl Prover {
    pub(crate) const ALL: [Self; 10] = [
        Self::Z3,
        Self::Zenon,
        Self::Ls4,
        Self::Isabelle,
        Self::Cvc4,
        Self::VeriT,
        Self::Yices,
        Self::Zipperposition,
        Self::Spass,
        Self::Eprover,
    ];
    /// What tlapm tries for a step that names no prover.
    pub(crate) const DEFAULT_ORDER: [Self; 3] = [Self::Z3, Self::Zenon, Self::Isabelle];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|prover| prover.to_string() == name)
    }

    /// The prover behind a method, as tlapm's reports and pragmas spell it.
    pub(crate) fn of_method(method: &str) -> Option<Self> {
        Some(match method {
            "smt" | "smt3" | "smt2lib" | "z3" | "z33" | "smt2z3" => Self::Z3,
            "cvc3" | "cvc33" => Self::Cvc4,
            "verit" => Self::VeriT,
            "yices3" => Self::Yices,
            "zipper" => Self::Zipperposition,
            "spass" => Self::Spass,
            "tptp" => Self::Eprover,
            other => Self::named(other)?,
        })
    }

    /// How a pragma asks for it.
    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Z3 => "smt3",
            Self::Zenon => "zenon",
            Self::Ls4 => "ls4",
            Self::Isabelle => "isabelle",
            Self::Cvc4 => "cvc33",
            Self::VeriT => "verit",
            Self::Yices => "yices3",
            Self::Zipperposition => "zipper",
            Self::Spass => "spass",
            Self::Eprover => "tptp",
        }
    }

    /// Whether tlapm's releases have it. A toolchain that lacks one of these is incomplete.
    pub(crate) fn is_standard(self) -> bool {
        matches!(self, Self::Z3 | Self::Zenon | Self::Ls4 | Self::Isabelle)
    }

    /// What tlapm looks for in its output.
    pub(crate) fn success_line(self) -> &'static str {
        match self {
            Self::Z3 | Self::Cvc4 | Self::VeriT | Self::Yices => "unsat",
            Self::Zenon => "(* PROOF-FOUND *)",
            Self::Ls4 => "UNSAT",
            Self::Isabelle => "((TLAPS SUCCESS))",
            Self::Zipperposition | Self::Eprover => "SZS status Theorem",
            Self::Spass => "SPASS beiseite: Proof found",
        }
    }

    /// What one second of tlapm's time limit buys of the prover's own counter, if it has one.
    /// docs/grading.md gives the calibration.
    pub(crate) fn work_per_second(self) -> Option<u64> {
        match self {
            Self::Z3 => Some(6_000_000),
            Self::Zenon => Some(60_000),
            _ => None,
        }
    }

    /// How much of that counter a short try gets.
    pub(crate) fn short_work(self) -> Option<u64> {
        match self {
            Self::Z3 => Some(3_000_000),
            Self::Zenon => Some(2_000),
            _ => None,
        }
    }

    /// Its programs, relative to `backends`. None if it is absent, and an error if it is there but cannot run.
    pub(crate) fn programs(self, backends: &Path) -> Result<Vec<String>> {
        let mut programs = match self {
            Self::Isabelle => Isabelle::find(backends)?.into_iter().map(|isabelle| isabelle.poly).collect(),
            _ => vec![format!("bin/{self}")],
        };
        programs.retain(|program| backends.join(program).symlink_metadata().is_ok());
        if self == Self::Ls4 && !programs.is_empty() {
            programs.push("bin/ptl_to_trp".into());
        }
        for path in programs.iter().map(|program| backends.join(program)) {
            ensure!(
                path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0),
                "the toolchain's {self} cannot run: {} is not an executable file. Unpack the release again, with its modes",
                path.display()
            );
        }
        Ok(programs)
    }
}

impl fmt::Display for Prover {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&crate::support::json_name(self))
    }
}
