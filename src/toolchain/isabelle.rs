//! Finds Isabelle in either layout that tlapm has been released in.
//!
//! Since its pull request 292, tlapm ships only Poly/ML and three heaps. Before, it shipped a whole
//! Isabelle, whose launcher starts three JVMs in order to start the same Poly/ML on two heaps.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub(crate) const TRIMMED: &str = "Isabelle-install";
pub(crate) const WHOLE: &str = "Isabelle";

/// Paths relative to the `backends` folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Isabelle {
    pub(crate) home: String,
    pub(crate) poly: String,
    /// Each rests on the one before.
    pub(crate) heaps: Vec<String>,
    /// The file of system options, unless the last heap holds them.
    pub(crate) options: Option<String>,
}

impl Isabelle {
    pub(crate) fn find(backends: &Path) -> Result<Option<Self>> {
        let mut folders: Vec<String> = names_in(backends).filter(|name| name.starts_with(WHOLE)).collect();
        folders.retain(|name| !backends.join(name).is_file());
        let found = match folders.iter().find(|name| *name == TRIMMED).or(folders.first()).map(String::as_str) {
            None => return Ok(None),
            Some(TRIMMED) => Ok(Self::trimmed()),
            Some(WHOLE) => Self::whole(backends),
            Some(other) => Err(anyhow::anyhow!("{other} is a layout that this program does not know")),
        };
        found.and_then(|isabelle| isabelle.checked(backends)).map(Some).with_context(|| {
            format!(
                "the Isabelle in {} is unusable. Install the release again, or use the pinned one (`tlaps-bench toolchain fetch`)",
                backends.display()
            )
        })
    }

    fn trimmed() -> Self {
        Self {
            home: TRIMMED.into(),
            poly: format!("{TRIMMED}/poly/poly"),
            heaps: ["Pure", "TLA+", "Options"].map(|heap| format!("{TRIMMED}/heaps/{heap}")).into(),
            options: None,
        }
    }

    /// It has a Poly/ML for each platform. The heaps' folder, such as `polyml-5.9.1_x86_64_32-linux`, names theirs.
    fn whole(backends: &Path) -> Result<Self> {
        let home = backends.join(WHOLE);
        let system = names_in(&home.join("heaps"))
            .find(|system| home.join("heaps").join(system).join("TLA+").exists())
            .context("no folder in Isabelle/heaps has the heap TLA+")?;
        let (version, platform) = system.split_once('_').unwrap_or_default();
        let poly = names_in(&home.join("contrib"))
            .filter(|component| component.starts_with(version))
            .map(|component| format!("{WHOLE}/contrib/{component}/{platform}/poly"))
            .find(|poly| backends.join(poly).exists())
            .with_context(|| format!("Isabelle/contrib has no Poly/ML for the heaps of {system}"))?;
        Ok(Self {
            home: WHOLE.into(),
            poly,
            heaps: ["Pure", "TLA+"].map(|heap| format!("{WHOLE}/heaps/{system}/{heap}")).into(),
            options: Some(format!("{WHOLE}/etc/options")),
        })
    }

    fn checked(self, backends: &Path) -> Result<Self> {
        for file in std::iter::once(&self.poly).chain(&self.heaps).chain(&self.options) {
            ensure!(backends.join(file).is_file(), "{file} is missing");
        }
        Ok(self)
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::files::write_file;

    fn find_among(files: &[&str]) -> Result<Option<Isabelle>> {
        let backends = tempfile::tempdir().unwrap();
        files.iter().for_each(|file| write_file(&backends.path().join(file), "").unwrap());
        Isabelle::find(backends.path())
    }

    #[test]
    fn the_heaps_choose_among_the_platforms() {
        let found = find_among(&[
            "Isabelle.exec-files",
            "Isabelle/etc/options",
            "Isabelle/contrib/polyml-5.9.1-1/x86_64-linux/poly",
            "Isabelle/contrib/polyml-5.9.1-1/x86_64_32-linux/poly",
            "Isabelle/heaps/polyml-5.9.1_x86_64_32-linux/Pure",
            "Isabelle/heaps/polyml-5.9.1_x86_64_32-linux/TLA+",
        ]);
        assert_eq!(found.unwrap().unwrap().poly, "Isabelle/contrib/polyml-5.9.1-1/x86_64_32-linux/poly");
    }

    #[test]
    fn a_damaged_or_unknown_isabelle_is_never_merely_missing() {
        assert_eq!(find_among(&["bin/z3", "Isabelle.exec-files"]).unwrap(), None);
        let damaged = [
            (&["Isabelle-install/poly/poly", "Isabelle-install/heaps/Pure"][..], "heaps/TLA+ is missing"),
            (&["Isabelle/bin/isabelle"], "has the heap TLA+"),
            (&["Isabelle/heaps/polyml-6_arm/TLA+"], "no Poly/ML for the heaps of polyml-6_arm"),
            (&["Isabelle-lite/poly"], "Isabelle-lite is a layout"),
        ];
        for (files, complaint) in damaged {
            let error = format!("{:#}", find_among(files).unwrap_err());
            assert!(error.contains(complaint), "{error}");
        }
    }
}
