//! Finds the untouched task that a file is an answer to.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::catalogue::Suite;
use super::entry::stem_of;
use super::mode::Mode;
use super::task::Task;
use crate::support::files::{decode_text, parent};
use crate::tla::SourceFile;
use crate::tla::lexical::Header;

pub struct Finder<'a> {
    pub file: &'a Path,
    pub submission: &'a [u8],
    pub mode: Mode,
}

/// A check never reads the modules beside the file, but whoever edited one should hear of it.
pub fn changed_context<'a>(file: &Path, task: &'a Task) -> Option<&'a SourceFile> {
    let words =
        |text: &str| text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    task.context.iter().find(|given| {
        SourceFile::read(&parent(file).join(given.name()))
            .is_ok_and(|beside| words(beside.shown()) != words(given.shown()))
    })
}

impl Finder<'_> {
    fn stem(&self) -> String {
        self.file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A run keeps each submission as solution.tla, so the module's own name counts too.
    fn names(&self) -> Vec<String> {
        std::iter::once(self.stem())
            .chain(Header::read(&decode_text(self.submission)).map(|header| header.name))
            .collect()
    }

    pub fn in_folder(&self, folder: &Path) -> Result<Task> {
        self.task_in_folder(folder, &self.names())?.with_context(|| {
            format!(
                "{} has no untouched {}.tla; give --benchmark-dir the task's own folder",
                folder.display(),
                self.stem()
            )
        })
    }

    pub fn in_suite(&self, root: &Path) -> Result<Option<Task>> {
        let (names, submission) = (self.names(), self.submission);
        let fits = |task: &Task| task.template.locate(&decode_text(submission)).is_ok();
        let found = self.task_in_suite(root, self.mode, &names, submission)?;
        let is_its_mode =
            |mode: &Mode| matches!(self.task_in_suite(root, *mode, &names, submission), Ok(Some(task)) if fits(&task));
        if !found.as_ref().is_some_and(fits)
            && let Some(mode) = Mode::ALL.into_iter().filter(|mode| *mode != self.mode).find(is_its_mode)
        {
            bail!("{}.tla is a task of another mode; give --mode {mode}", self.stem());
        }
        Ok(found)
    }

    fn task_in_folder(&self, folder: &Path, names: &[String]) -> Result<Option<Task>> {
        let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
        // Inside a suite, the manifest knows context that is not beside the task.
        if let Some(root) = folder
            .ancestors()
            .take(4)
            .find(|folder| folder.join("manifest.json").exists() && folder.ends_with(self.mode.to_string()))
            .map(parent)
        {
            let suite = Suite::open(root, self.mode)?;
            if let Some(entry) = suite.entries.iter().find(|entry| {
                names.iter().any(|name| name == stem_of(&entry.id)) && suite.folder.join(&entry.id).starts_with(&folder)
            }) {
                return suite.load(entry).map(Some);
            }
        }
        let Some(path) = names.iter().map(|name| folder.join(format!("{name}.tla"))).find(|path| path.is_file()) else {
            return Ok(None);
        };
        let task = Task::with_siblings(&path, self.mode)?;
        // Compared with itself, a file would pass whatever had been done to its theorem.
        if path.canonicalize()? == self.file.canonicalize()? && !task.is_untouched() {
            bail!(
                "{} is the file that is being checked; give --benchmark-dir a folder with the untouched task",
                path.display()
            );
        }
        Ok(Some(task))
    }

    /// Several tasks may share a file name. The folder, and then the fixed text, tell them apart.
    fn task_in_suite(&self, root: &Path, mode: Mode, names: &[String], submission: &[u8]) -> Result<Option<Task>> {
        if !Suite::has_mode(root, mode) {
            return Ok(None);
        }
        let suite = Suite::open(root, mode)?;
        let path = std::path::absolute(self.file)?;
        let namesakes = suite.entries.iter().filter(|entry| names.iter().any(|name| name == stem_of(&entry.id)));
        let mut tasks = namesakes.map(|entry| suite.load(entry)).collect::<Result<Vec<_>>>()?;
        let narrowings: [&dyn Fn(&Task) -> bool; 3] = [
            &|task| path.ends_with(&task.id),
            &|task| task.template.locate(&decode_text(submission)).is_ok(),
            &|task| changed_context(self.file, task).is_none(),
        ];
        for fits in narrowings {
            if tasks.len() > 1 && tasks.iter().any(fits) {
                tasks.retain(fits);
            }
        }
        if let [first, second, ..] = &tasks[..] {
            bail!(
                "this file could be {} or {}; give --benchmark-dir the folder of the one that you mean",
                first.id,
                second.id
            );
        }
        Ok(tasks.pop())
    }

    /// An agent's workspace is a repository whose first commit is the task.
    pub fn in_git(&self) -> Option<Task> {
        let stem = &self.stem();
        let git = |arguments: &[&str]| {
            let output = Command::new("git").arg("-C").arg(parent(self.file)).args(arguments).output().ok()?;
            output.status.success().then(|| decode_text(&output.stdout))
        };
        let roots = git(&["rev-list", "--max-parents=0", "HEAD"])?;
        let first = roots.lines().last()?;
        let read = |module: &str| {
            Some(SourceFile { module: module.to_owned(), text: git(&["show", &format!("{first}:./{module}.tla")])? })
        };
        let listing = git(&["ls-tree", "--name-only", first])?;
        let context = listing
            .lines()
            .filter_map(|name| name.strip_suffix(".tla"))
            .filter(|module| *module != stem)
            .filter_map(read)
            .collect();
        Task::new(&format!("{stem}.tla"), self.mode, read(stem)?, context).ok()
    }
}
