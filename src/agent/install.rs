//! Finds an agent CLI on the host, and brings it into a sandbox.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::backend::{Backend, Program, Source};
use super::environment::Environment;
use crate::check::Checker;
use crate::sandbox::{Mount, Sandbox, Spec};
use crate::support::digest::Digest;
use crate::support::excerpt;
use crate::support::files::{cache_dir, parent, read_json, read_prefix, write_json};

const AGENT: &str = "/opt/agent";
const NODE: &str = "/opt/node";

/// What results record about an agent CLI.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Release {
    pub version: String,
    pub digest: Digest,
}

pub(crate) struct Installed {
    name: &'static str,
    /// The file or folder that is mounted.
    root: PathBuf,
    program: PathBuf,
    /// For a program that is a Node.js script: Node's prefix.
    node: Option<PathBuf>,
}

/// `None` if the backend has no CLI, or if its layer is yet to be fetched and `may_fetch` is off.
pub(crate) fn find(backend: Backend, environment: &Environment, may_fetch: bool) -> Result<Option<Installed>> {
    let Some(Program { command: name, source }) = backend.description().program else { return Ok(None) };
    let package = if let Source::Npm { package, .. } = source { Some(package) } else { None };
    let own_prefix = cache_dir()?.join("agents");
    let mut given = environment.program_in("TLAPS_BENCH_AGENTS", name);
    if given.is_none()
        && let Some(layer) = layer_of(name, environment)
    {
        if !may_fetch {
            return Ok(None);
        }
        given = Some(build_layer(&layer)?.join("bin").join(name));
    }
    let found = given
        .or_else(|| own_prefix.join("node_modules/.bin").join(name).canonicalize().ok())
        .or_else(|| environment.program_in("PATH", name));
    let found = found.and_then(|path| path.canonicalize().ok()).with_context(|| {
        let command = match source {
            Source::Npm { package, version } => format!(
                "npm install --prefix {} {package}@{version}",
                shlex::try_quote(&own_prefix.to_string_lossy()).unwrap_or_default()
            ),
            Source::Installer(command) => command.into(),
        };
        format!("--backend {backend} needs `{name}`, which is not on PATH. Install it with:\n  {command}")
    })?;
    let package_folder = package
        .and_then(|package| found.ancestors().find(|folder| folder.ends_with(Path::new("node_modules").join(package))));
    if let Some(native) = package.zip(package_folder).and_then(|(package, folder)| native_build(name, package, folder))
    {
        return Ok(Some(native));
    }
    let first_line = String::from_utf8_lossy(&read_prefix(&found, 100)?).lines().next().unwrap_or_default().to_owned();
    let needs_node = first_line.starts_with("#!") && first_line.ends_with("node");
    let node = needs_node
        .then(|| {
            environment
                .program_in("PATH", "node")
                .with_context(|| format!("`{name}` needs Node.js, which is not on PATH; install it"))
        })
        .transpose()?;
    let node = node.map(|node| node.canonicalize()).transpose()?.map(|node| parent(parent(&node)).to_owned());
    let root = match package_folder {
        Some(folder) if folder.join("node_modules").exists() && !parent(parent(folder)).join(".bin").exists() => folder,
        // npm has put its dependencies beside it.
        Some(folder) => parent(parent(folder)),
        // A release or a layer has a folder to itself. Any other folder may hold what the agent must not see.
        None if package.is_none() && parent(&found).join("index.js").exists() => parent(&found),
        None => found.ancestors().skip(1).take(3).find(|folder| folder.join("codex-path").exists()).unwrap_or(&found),
    };
    Ok(Some(Installed { name, root: root.to_owned(), program: found.clone(), node }))
}

/// The flake output that holds the CLI `name`. `nix run .#bench` lists them, and builds none.
fn layer_of(name: &str, environment: &Environment) -> Option<String> {
    let outputs = environment.get("TLAPS_BENCH_LAYERS")?;
    outputs.split_whitespace().find(|output| output.ends_with(&format!("#agent-{name}"))).map(str::to_owned)
}

fn build_layer(output: &str) -> Result<PathBuf> {
    let built = Command::new("nix")
        .args([
            "--extra-experimental-features",
            "nix-command flakes",
            "build",
            "--no-link",
            "--print-out-paths",
            output,
        ])
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run nix, to build {output}"))?;
    ensure!(built.status.success(), "nix cannot build {output}; put a CLI of your own in TLAPS_BENCH_AGENTS");
    Ok(String::from_utf8(built.stdout)?.trim().into())
}

/// npm's command is a launcher for a binary in a package of its own, which needs no Node.js.
fn native_build(name: &'static str, package: &str, folder: &Path) -> Option<Installed> {
    let platform = format!("{package}-linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" });
    let root = [folder.join("node_modules"), parent(parent(folder)).to_owned()]
        .iter()
        .find_map(|modules| modules.join(&platform).canonicalize().ok())?;
    let program = walkdir::WalkDir::new(&root)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .find(|entry| entry.file_name() == name && entry.file_type().is_file())?;
    Some(Installed { name, root, program: program.into_path(), node: None })
}

impl Installed {
    /// Adds the program to `spec`, and gives the words that start it.
    pub(crate) fn bring(&self, sandbox: &Sandbox, spec: &mut Spec) -> Vec<String> {
        let folder = format!("{AGENT}/{}", self.root.file_name().unwrap_or_default().to_string_lossy());
        spec.mounts.push(Mount::bind(&self.root, &folder));
        let program: PathBuf = Path::new(&folder)
            .join(self.program.strip_prefix(&self.root).unwrap_or(Path::new("")))
            .components()
            .collect();
        let mut words = Vec::new();
        if let Some(prefix) = &self.node {
            spec.mounts.push(Mount::bind(prefix.join("bin/node"), format!("{NODE}/bin/node")));
            // Some builds keep their libraries beside them. A prefix such as `~/.local` holds much else.
            let libraries = std::fs::read_dir(prefix.join("lib"))
                .into_iter()
                .flatten()
                .flatten()
                .filter(|_| !prefix.starts_with("/usr"));
            let libraries = libraries.map(|entry| entry.path()).filter(|path| {
                path.is_file()
                    && path.extension().is_some_and(|version| version.to_string_lossy().parse::<u32>().is_ok())
            });
            spec.mounts.extend(libraries.map(|path| {
                Mount::bind(&path, Path::new(NODE).join("lib").join(path.file_name().unwrap_or_default()))
            }));
            words.push(sandbox.path(&format!("{NODE}/bin/node")));
        }
        words.push(sandbox.path(&program.to_string_lossy()));
        words
    }

    pub(crate) fn release(&self, checker: &Checker) -> Result<Release> {
        let key = Digest::of_json(&(Digest::of_metadata(&self.program, 0)?, &self.node));
        let remembered = checker.toolchain.derived_folder()?.join(format!("agent-{}.json", key.short()));
        read_json(&remembered).or_else(|_| {
            let sandbox = Sandbox::new(checker.isolation)?;
            let mut spec = checker.toolchain.spec(&sandbox)?;
            spec.argv = self.bring(&sandbox, &mut spec);
            spec.argv.push("--version".into());
            spec.limits.wall = Some(std::time::Duration::from_secs(120));
            let unusable = || {
                format!(
                    "{} does not run in the sandbox. Install `{}` from npm, or as its maker's own build",
                    self.program.display(),
                    self.name
                )
            };
            let ran = sandbox.capture(spec, drop).with_context(unusable)?;
            ensure!(ran.exit.succeeded(), "{}: {}", unusable(), excerpt(ran.output.trim(), 1000));
            let has_number = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !line.starts_with("WARNING");
            let release = Release {
                version: excerpt(ran.output.lines().find(has_number).unwrap_or_default().trim(), 100),
                digest: Digest::of_tree(&self.root)?,
            };
            write_json(&remembered, &release)?;
            Ok(release)
        })
    }
}
