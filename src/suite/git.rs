//! A suite at one commit of a git repository: `URL@COMMIT`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::refuse;
use crate::support::archive::{self, Limits};
use crate::support::files::{cache_dir, install_once};

pub struct Revision<'a> {
    url: &'a str,
    commit: String,
}

impl<'a> Revision<'a> {
    /// `None` if `suite` is not of that form.
    pub fn parse(suite: &'a str) -> Result<Option<Self>> {
        let is_hash = |commit: &str| commit.len() >= 7 && commit.bytes().all(|digit| digit.is_ascii_hexdigit());
        let is_url = suite.contains("://") || suite.starts_with("git@");
        let Some((url, commit)) =
            suite.rsplit_once('@').filter(|(_, commit)| is_hash(commit) && !Path::new(suite).is_dir())
        else {
            if is_url {
                refuse!("give a repository with its commit, as --suite URL@COMMIT, so that the tasks cannot change");
            }
            return Ok(None);
        };
        // The flag is kept with the run.
        if reqwest::Url::parse(url)
            .is_ok_and(|url| url.password().is_some() || (url.scheme() != "ssh" && !url.username().is_empty()))
        {
            refuse!(
                "the URL of --suite holds a credential, which would be stored with the run; let git's credential helper give it"
            );
        }
        if ![40, 64].contains(&commit.len()) {
            refuse!("{commit} is not a whole commit hash; give all 40 digits");
        }
        Ok(Some(Self { url, commit: commit.to_ascii_lowercase() }))
    }

    /// Git checks what it fetches against the commit's hash, so the folder is named after that alone.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(cache_dir()?.join("suites").join(format!("git-{}", self.commit)))
    }

    pub fn fetch(&self, limits: Limits) -> Result<PathBuf> {
        let (folder, Self { url, commit }) = (self.folder()?, self);
        let fetch = |draft: &Path| {
            tracing::info!("fetching the suite at {commit} from {url}");
            let repository = tempfile::tempdir_in(draft)?;
            git(repository.path(), &["init", "--quiet", "--bare"])?;
            git(repository.path(), &["fetch", "--quiet", "--depth=1", "--", url, commit])?;
            // The files as they were committed, whatever the repository's attributes and the user's settings say.
            std::fs::create_dir_all(repository.path().join("info"))?;
            std::fs::write(
                repository.path().join("info/attributes"),
                "* -text -filter -ident -export-ignore -export-subst\n",
            )?;
            let tarball = repository.path().join("tree.tar");
            git(repository.path(), &["archive", "--output", &tarball.to_string_lossy(), commit])?;
            archive::unpack(std::fs::File::open(tarball)?, draft, 0, limits)
        };
        install_once(&folder, fetch).with_context(|| {
            format!(
                "cannot get {commit} from {url}. Without a network, copy the suite here and give --suite its folder"
            )
        })?;
        Ok(folder)
    }
}

fn git(repository: &Path, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new("git");
    command.env("GIT_DIR", repository).env_remove("GIT_WORK_TREE").args(arguments).stdin(Stdio::null());
    let output = command.output().context("cannot start git; install it")?;
    ensure!(output.status.success(), "git {}: {}", arguments[0], String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
