//! Writes a run as one archive, the same bytes every time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::members::{
    EVIDENCE, Ids, MANIFEST, Manifest, OUTCOME, SIGNATURE, SUMS, TASKS, TaskModules, module_file, sums,
};
use super::outcome::Outcome;
use super::signature;
use crate::agent::Credentials;
use crate::gateway::{Fingerprints, Secrets};
use crate::run::Results;
use crate::run::folder::{DRAFTS, JOURNAL, RESULTS, RunFolder, SETTINGS, submission_file, task_folder};
use crate::support::archive::Writer;
use crate::support::digest::{Digest, canonical_json};
use crate::support::files::{files_under, home_dir, read_json, write_atomic_with, write_json};

const SPOOL_BYTES: usize = 16 << 20;
/// A longer file goes in as several members, cut between lines, so that each is one that `verify` takes.
const PART_BYTES: u64 = 512 << 20;

#[derive(Debug, Clone, Default)]
pub(crate) struct PackOptions {
    /// An SSH private key.
    pub sign: Option<PathBuf>,
    /// Withholds proofs and transcripts. Their hashes stay.
    pub no_proofs: bool,
    /// Withholds the tasks too, and all that quotes them.
    pub no_tasks: bool,
}

struct Packer<'a> {
    writer: Writer<&'a mut dyn Write>,
    manifest: Manifest,
    /// Prefixes of host paths, the longest first.
    private_paths: Vec<String>,
    keys: Keys,
}

/// Those that the run used, and those at hand now, as a run of an earlier release kept no digests.
struct Keys {
    used: Fingerprints,
    at_hand: Secrets,
}

impl Keys {
    fn refuse_any_in(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let holds_one = |text: &[u8]| self.at_hand.are_in(text) || self.used.are_in(text);
        let name_in_run = name.strip_prefix(EVIDENCE).map_or(name, |rest| rest.trim_start_matches('/'));
        ensure!(
            !holds_one(name.as_bytes()),
            "the name of a file in the run holds a key or login, so no bundle was made; rename it"
        );
        ensure!(
            !holds_one(bytes),
            "{name_in_run} holds a key or login, so no bundle was made; remove it from there, and revoke it if others \
             can read the run's folder"
        );
        Ok(())
    }
}

pub(crate) fn pack(folder: &RunFolder, output: &Path, options: &PackOptions) -> Result<Ids> {
    let Results { settings, mut records } = crate::run::read(folder)?.with_context(|| {
        format!("{} holds no run of this tool; give the --output-dir of one", folder.root.display())
    })?;
    // A proof is a task that has been filled in, and a reason may quote a line of it.
    let no_proofs = options.no_proofs || options.no_tasks;
    for record in records.iter_mut().filter(|_| options.no_tasks) {
        (record.error, record.infra_retry_reasons) = (None, None);
    }
    let key = options.sign.as_deref().map(signature::private_key).transpose()?;
    let outcome = Outcome::of(&settings, &records);
    let keys =
        Keys { used: Fingerprints::of_run(&folder.root)?, at_hand: Credentials::secrets_at_hand(settings.backend) };
    write_atomic_with(output, |out| {
        let manifest = Manifest {
            format: settings.format,
            outcome: outcome.id(),
            files: BTreeMap::new(),
            withheld: BTreeMap::new(),
        };
        let mut packer =
            Packer { writer: Writer::new(out)?, manifest, private_paths: remembered_private_paths(&folder.root), keys };
        packer.exact(OUTCOME, &canonical_json(&outcome), false)?;
        packer.scrubbed(SETTINGS, &serde_json::to_vec(&settings)?[..], false)?;
        packer.scrubbed(RESULTS, &serde_json::to_vec(&records)?[..], false)?;
        let mut tasks = TaskModules::new();
        for record in &records {
            let task = folder.input(&record.benchmark, settings.mode)?;
            ensure!(
                Some(task.input_hash()) == record.input_hash,
                "the input files of {} have been changed; `run --finish` writes them again",
                task.id
            );
            for file in task.files() {
                let digest = Digest::of(&file.text);
                tasks.entry(task.id.clone()).or_default().insert(file.module.clone(), digest);
                packer.exact(&module_file(digest), file.text.as_bytes(), options.no_tasks)?;
            }
        }
        packer.exact(TASKS, &canonical_json(&tasks), false)?;
        for digest in records
            .iter()
            .flat_map(|record| &record.attempts)
            .filter_map(|graded| graded.submission)
            .collect::<BTreeSet<_>>()
        {
            packer.exact(&submission_file(digest).to_string_lossy(), &folder.submission(digest)?, no_proofs)?;
        }
        for task in records.iter().map(|record| task_folder(&record.benchmark)) {
            for name in files_under(&folder.root.join(&task))?.into_iter().filter(|name| is_evidence(name)) {
                let file = File::open(folder.root.join(&task).join(&name))?;
                packer.scrubbed(
                    &Path::new(EVIDENCE).join(&task).join(&name).to_string_lossy(),
                    BufReader::new(file),
                    options.no_tasks || (no_proofs && !name.starts_with("input")),
                )?;
            }
        }
        if settings.format > 1 {
            let mut journal = tempfile::spooled_tempfile(SPOOL_BYTES);
            crate::run::publish_journal(folder, &mut journal)?;
            journal.rewind()?;
            packer.scrubbed(JOURNAL, BufReader::new(journal), no_proofs)?;
        }
        let Packer { mut writer, manifest, .. } = packer;
        let manifest_bytes = canonical_json(&manifest);
        let ids = Ids { outcome: manifest.outcome, evidence: Digest::of(&manifest_bytes) };
        let sums = sums(ids.evidence, &manifest.files);
        writer.bytes(Path::new(MANIFEST), &manifest_bytes)?;
        writer.bytes(Path::new(SUMS), sums.as_bytes())?;
        key.iter().try_for_each(|key| {
            writer.bytes(Path::new(SIGNATURE), signature::sign(key, sums.as_bytes())?.as_bytes())
        })?;
        writer.finish()?;
        Ok(ids)
    })
}

/// The modules and the record are in the bundle already.
fn is_evidence(name: &Path) -> bool {
    let is_module =
        name.parent() == Some(Path::new("input")) && name.extension().is_some_and(|extension| extension == "tla");
    !is_module
        && !name.starts_with(DRAFTS)
        && name != Path::new("result.json")
        && !name.to_string_lossy().contains(['\n', '\\'])
}

/// Those of the first packing are kept in the run's folder, so that packing from elsewhere leaves none of them in.
fn remembered_private_paths(run: &Path) -> Vec<String> {
    let (file, mut paths) = (run.join(".host-paths.json"), private_paths(run));
    match read_json::<Vec<String>>(&file) {
        Ok(earlier) => paths.extend(earlier),
        // A folder that is not ours to write in can still be packed.
        Err(_) => drop(write_json(&file, &paths)),
    }
    paths.sort_by_key(|path| std::cmp::Reverse(path.len()));
    paths
}

/// A sandbox shows no host path, but `--no-container`, `--agent-mount` and error messages can.
fn private_paths(run: &Path) -> Vec<String> {
    let folders =
        [run.canonicalize().ok(), std::env::current_dir().ok(), crate::support::files::cache_dir().ok(), home_dir()];
    let is_telling = |folder: &PathBuf| {
        folder.components().count() > 2
            || Some(folder) == home_dir().as_ref() && folder != Path::new("/") && folder != Path::new("/tmp")
    };
    folders.into_iter().flatten().filter(is_telling).map(|folder| format!("{}/", folder.display())).collect()
}

impl Packer<'_> {
    /// Lists a member, and says whether its content is still to be written.
    fn list(&mut self, name: &str, digest: Digest, withhold: bool) -> bool {
        let list = if withhold { &mut self.manifest.withheld } else { &mut self.manifest.files };
        list.insert(name.to_owned(), digest).is_none() && !withhold
    }

    fn exact(&mut self, name: &str, bytes: &[u8], withhold: bool) -> Result<()> {
        self.keys.refuse_any_in(name, if withhold { &[] } else { bytes })?;
        if self.list(name, Digest::of(bytes), withhold) { self.writer.bytes(Path::new(name), bytes) } else { Ok(()) }
    }

    fn scrubbed(&mut self, name: &str, mut text: impl BufRead, withhold: bool) -> Result<()> {
        self.part(name, &mut text, withhold)?;
        for number in 2.. {
            if text.fill_buf()?.is_empty() {
                break;
            }
            self.part(&format!("{name}.part-{number}"), &mut text, withhold)?;
        }
        Ok(())
    }

    /// A tar header needs the size first, so the text passes through a spool.
    fn part(&mut self, name: &str, mut text: impl BufRead, withhold: bool) -> Result<()> {
        let (mut spool, mut lines) = (tempfile::spooled_tempfile(SPOOL_BYTES), Vec::new());
        // Whole lines at a time, so that no path is cut in two.
        while spool.stream_position()? < PART_BYTES
            && text.by_ref().take(1 << 20).read_to_end(&mut lines)? + text.read_until(b'\n', &mut lines)? > 0
        {
            self.keys.refuse_any_in(name, if withhold { &[] } else { &lines })?;
            for path in &self.private_paths {
                lines = lines.replace(path, "[host]/");
            }
            spool.write_all(&std::mem::take(&mut lines))?;
        }
        let size = spool.stream_position()?;
        spool.rewind()?;
        if self.list(name, Digest::of_reader(&mut spool)?, withhold) {
            spool.rewind()?;
            self.writer.stream(Path::new(name), size, spool)?;
        }
        Ok(())
    }
}
