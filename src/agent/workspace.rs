//! The files that an agent starts with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::Options;
use crate::refuse;
use crate::sandbox::{Seed, WORKSPACE};
use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::files::{decode_text, files_under, read_prefix};

/// An untouched copy of the task and its context.
pub(crate) const PRISTINE: &str = "/benchmark";
const MAX_SKILL_BYTES: u64 = 16 << 20;

pub(crate) struct SkillFile {
    /// Below the skills folder.
    pub path: PathBuf,
    pub content: Vec<u8>,
}

pub(crate) struct Skills {
    pub files: Vec<SkillFile>,
    folder: &'static str,
}

impl Skills {
    pub(super) fn load(options: &Options) -> Result<Self> {
        let folder = options.backend.description().skills_folder;
        let mut files = Vec::new();
        match &options.skills {
            _ if options.backend.is_one_shot() || !options.backend.is_launched() => {}
            None => {
                let content = include_bytes!("skills/tlaps-proofs/SKILL.md").to_vec();
                files.push(SkillFile { path: "tlaps-proofs/SKILL.md".into(), content });
            }
            Some(own) => {
                let mut total = 0;
                for name in files_under(own)?.into_iter().filter(|name| !name.starts_with(".git")) {
                    let content = read_prefix(&own.join(&name), MAX_SKILL_BYTES)?;
                    total += content.len() as u64;
                    if total > MAX_SKILL_BYTES {
                        refuse!(
                            "{} holds more than the limit of 16 MiB of skills; use --agent-mount for large files",
                            own.display()
                        );
                    }
                    // Agents overlook a skill whose front matter is not the very first thing in UTF-8.
                    let is_skill = name.ends_with("SKILL.md");
                    let content = if is_skill { decode_text(&content).trim_start().into() } else { content };
                    files.push(SkillFile { path: name, content });
                }
                if !files.is_empty()
                    && !files.iter().any(|file| file.path.ends_with("SKILL.md") && file.path.iter().count() == 2)
                {
                    refuse!("{} holds no skill; each is a folder in it, with a file named SKILL.md", own.display());
                }
            }
        }
        Ok(Self { files, folder })
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let skills =
            self.files.iter().filter(|file| file.path.ends_with("SKILL.md")).filter_map(|file| file.path.iter().next());
        skills.map(|name| name.to_string_lossy().into_owned()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn digest(&self) -> Digest {
        let files = self.files.iter().map(|file| (file.path.to_string_lossy(), Digest::of(&file.content)));
        Digest::of_json(&files.collect::<Vec<_>>())
    }

    pub(crate) fn folder(&self) -> Option<&str> {
        Some(self.folder).filter(|_| !self.files.is_empty())
    }
}

pub(crate) fn task_path(task: &Task) -> PathBuf {
    Path::new(WORKSPACE).join(task.file.name())
}

/// The task file as a launch finds it.
pub(crate) fn starting_text<'a>(task: &'a Task, carried: &'a [Seed]) -> &'a [u8] {
    let own_file = task_path(task);
    carried.iter().find(|seed| seed.path == own_file).map_or(task.file.shown().as_bytes(), |seed| &seed.content)
}

/// `carried` replaces the task file and adds the agent's own files, but never touches the context.
pub(crate) fn seeds(task: &Task, skills: &Skills, carried: Vec<Seed>) -> Vec<Seed> {
    let workspace = Path::new(WORKSPACE);
    let context =
        task.context.iter().map(|file| Seed { locked: true, ..Seed::new(workspace.join(file.name()), file.shown()) });
    let guides = skills.files.iter().map(|SkillFile { path, content }| Seed {
        executable: content.starts_with(b"#!"),
        ..Seed::new(workspace.join(skills.folder).join(path), content.clone())
    });
    let mut seeds: Vec<Seed> = context.chain(guides).collect();
    let own_file = task_path(task);
    let clashes = |seed: &Seed, other: &Path| seed.path.starts_with(other) || other.starts_with(&seed.path);
    let carried: Vec<Seed> = carried
        .into_iter()
        .filter(|seed| {
            seed.path == own_file
                || (!clashes(seed, &own_file) && !seeds.iter().any(|fixed| clashes(seed, &fixed.path)))
        })
        .collect();
    if !carried.iter().any(|seed| seed.path == own_file) {
        seeds.push(Seed::new(own_file, task.file.shown()));
    }
    seeds.extend(carried);
    seeds.extend(task.files().map(|file| Seed::new(Path::new(PRISTINE).join(file.name()), file.shown())));
    seeds
}
