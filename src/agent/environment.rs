//! The variables by which keys, endpoints, logins and programs are found. Tests make up their own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::files::home_dir;

#[derive(Clone, Default)]
pub(crate) struct Environment(BTreeMap<String, String>);

impl Environment {
    pub(crate) fn of_process() -> Self {
        // A user with no HOME may still have one in the password file.
        let home = home_dir().map(|home| ("HOME".into(), home.into()));
        let variables = std::env::vars_os().chain(home);
        variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
    }

    /// Unset and blank are alike.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    /// The folder that `variable` names, or else `usual` in the home folder.
    pub(crate) fn folder(&self, variable: &str, usual: &str) -> PathBuf {
        self.get(variable).map_or_else(|| Path::new(self.get("HOME").unwrap_or("/")).join(usual), PathBuf::from)
    }

    /// `name` in the folders that `variable` lists.
    pub(crate) fn program_in(&self, variable: &str, name: &str) -> Option<PathBuf> {
        which::which_in(name, Some(self.get(variable)?), std::env::current_dir().unwrap_or_default()).ok()
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0);
        command
    }
}

impl FromIterator<(String, String)> for Environment {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Self {
        Self(variables.into_iter().collect())
    }
}
