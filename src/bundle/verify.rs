//! Reads a bundle, trusting nothing in it, and checks that its parts agree.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;

use super::allowance::Allowance;
use super::members::{Ids, MANIFEST, Manifest, OUTCOME, SIGNATURE, SUMS, TASKS, TaskModules, module_file, sums};
use super::outcome::Outcome;
use super::signature;
use crate::check::Verdict;
use crate::run::folder::{RESULTS, SETTINGS, parse_settings, submission_file};
use crate::run::settings::Settings;
use crate::run::{Graded, Record, headline};
use crate::suite::{index, input_hash};
use crate::support::archive::{Limits, Member, read_members};
use crate::support::digest::{Digest, Hasher, canonical_json};

const LIMITS: Limits = Limits { members: 2_000_000, bytes: 64 << 30, links: false };
/// For the members that are held in memory. 100,000 results take less.
const MAX_TABLE_BYTES: u64 = 512 << 20;
/// For any other member. Eight times what an agent may print.
const MAX_MEMBER_BYTES: u64 = 1 << 30;
/// Of memory, besides its name.
const BYTES_PER_MEMBER: u64 = 200;

pub(crate) struct Verified {
    pub ids: Ids,
    pub outcome: Outcome,
    pub settings: Settings,
    pub records: Vec<Record>,
    pub signer: Option<String>,
    pub has_proofs: bool,
    pub(super) tasks: TaskModules,
}

impl Verified {
    /// How many of the tasks are, file for file, in each pinned suite.
    pub(crate) fn official_tasks(&self) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        for suite in self
            .outcome
            .tasks
            .iter()
            .filter_map(|task| index::suite_with(self.outcome.mode, &task.id, &task.spec, task.input))
        {
            *counts.entry(suite).or_default() += 1;
        }
        counts
    }

    pub(crate) fn require_signer(&self, public_key: &Path) -> Result<()> {
        let wanted = signature::fingerprints(public_key)?;
        ensure!(
            self.signer.as_ref().is_some_and(|signer| wanted.contains(signer)),
            "the bundle is not signed by {}",
            wanted.join(" or ")
        );
        Ok(())
    }
}

struct Hashing<'a>(&'a mut dyn Read, Hasher);

impl Read for Hashing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.0.read(buffer)?;
        std::io::Write::write_all(&mut self.1, &buffer[..count]).map(|()| count)
    }
}

/// `visit` gets every member but the tables as it streams by, before anything has been verified.
pub(crate) fn verify(path: &Path, mut visit: impl FnMut(&str, &mut dyn Read) -> Result<()>) -> Result<Verified> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (mut found, mut tables, mut allowance) = (BTreeMap::new(), HashMap::new(), Allowance::default());
    let read = read_members(zstd::Decoder::new(file)?, LIMITS, |name, member| {
        allowance.claim(2 * name.as_os_str().len() as u64 + BYTES_PER_MEMBER, "its list of members")?;
        let Member::File { size, content, .. } = member else { return Ok(()) };
        let name = name.to_str().context("a member's name is not UTF-8")?;
        let is_table = [OUTCOME, MANIFEST, SUMS, SIGNATURE, TASKS, SETTINGS, RESULTS].contains(&name);
        let limit = if is_table { MAX_TABLE_BYTES } else { MAX_MEMBER_BYTES };
        ensure!(size <= limit, "member {name:?} is larger than the limit of {}", bytesize::ByteSize(limit));
        let mut content = Hashing(content, Hasher::default());
        if is_table {
            allowance.claim(size, name)?;
            let table = tables.entry(name.to_owned()).or_insert(Vec::with_capacity(size as usize));
            content.read_to_end(table)?;
            allowance.claim_for_parsing(table, name)?;
        } else {
            visit(name, &mut content)?;
            std::io::copy(&mut content, &mut std::io::sink())?;
        }
        found.insert(name.to_owned(), content.1.finish());
        Ok(())
    });
    read.and_then(|()| cross_check(found, &Tables(tables)))
        .with_context(|| format!("{} is not a valid bundle", path.display()))
}

struct Tables(HashMap<String, Vec<u8>>);

impl Tables {
    fn bytes(&self, name: &str) -> Result<&[u8]> {
        self.0.get(name).map(Vec::as_slice).with_context(|| format!("{name} is missing"))
    }

    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(self.bytes(name)?).with_context(|| format!("{name} is damaged, or from a newer release"))
    }
}

fn cross_check(mut found: BTreeMap<String, Digest>, tables: &Tables) -> Result<Verified> {
    let manifest: Manifest = tables.json(MANIFEST)?;
    let evidence = Digest::of(tables.bytes(MANIFEST)?);
    ensure!(
        tables.bytes(SUMS)?.starts_with(sums(evidence, &BTreeMap::new()).as_bytes()),
        "{MANIFEST} does not have the hash that {SUMS} gives it; one of the two has been changed"
    );
    found.retain(|name, _| ![MANIFEST, SUMS, SIGNATURE].contains(&name.as_str()));
    if let Some(name) =
        manifest.files.keys().chain(found.keys()).find(|name| manifest.files.get(*name) != found.get(*name))
    {
        let what = if !found.contains_key(name) {
            "is missing"
        } else if manifest.files.contains_key(name) {
            "has been changed"
        } else {
            "has been added"
        };
        bail!("{} {what}", name.escape_debug());
    }
    ensure!(tables.bytes(SUMS)? == sums(evidence, &found).as_bytes(), "{SUMS} has been changed");
    let signer = tables
        .0
        .get(SIGNATURE)
        .map(|signed| {
            signature::verify(signed, tables.bytes(SUMS)?)
                .with_context(|| format!("{SIGNATURE} does not sign this bundle"))
        })
        .transpose()?;

    let settings = parse_settings(tables.bytes(SETTINGS)?).with_context(|| format!("{SETTINGS} is not valid"))?;
    let (records, tasks): (Vec<Record>, TaskModules) = (tables.json(RESULTS)?, tables.json(TASKS)?);
    let outcome = Outcome::of(&settings, &records);
    ensure!(
        tables.bytes(OUTCOME)? == canonical_json(&outcome) && manifest.outcome == outcome.id(),
        "{OUTCOME} does not agree with {RESULTS}, {SETTINGS} and {MANIFEST}"
    );
    let planned: HashMap<&str, _> = outcome.tasks.iter().map(|task| (task.id.as_str(), task)).collect();
    ensure!(planned.len() == outcome.tasks.len(), "{OUTCOME} lists a task twice");
    let mut seen = HashSet::new();
    for record in &records {
        let id = record.benchmark.escape_debug();
        let task = planned
            .get(record.benchmark.as_str())
            .filter(|task| seen.insert(&task.id))
            .with_context(|| format!("{RESULTS} has an extra record for {id}"))?;
        let is_placed = record.mode == outcome.mode
            && record.spec_id.as_ref() == Some(&task.spec)
            && record.planned_attempts == Some(settings.attempts);
        ensure!(
            is_placed && follows_from_its_attempts(record),
            "the scores that {RESULTS} gives for {id} do not follow from its verdicts"
        );
        let modules = tasks.get(&record.benchmark).with_context(|| format!("{TASKS} lacks {id}"))?;
        ensure!(
            input_hash(modules.iter().map(|(name, digest)| (name.as_str(), *digest))) == task.input,
            "{TASKS} does not give the input of {id}"
        );
        let submissions = record
            .attempts
            .iter()
            .filter_map(|graded| graded.submission)
            .map(|digest| (submission_file(digest).to_string_lossy().into_owned(), digest));
        for (name, digest) in modules.values().map(|digest| (module_file(*digest), *digest)).chain(submissions) {
            ensure!(
                manifest.files.get(&name).or(manifest.withheld.get(&name)) == Some(&digest),
                "{name}, which {id} needs, is missing or is not what its name says"
            );
        }
    }
    Ok(Verified {
        ids: Ids { outcome: manifest.outcome, evidence },
        has_proofs: manifest.withheld.is_empty(),
        outcome,
        settings,
        records,
        signer,
        tasks,
    })
}

/// Scores are computed from a record's summary fields, and the outcome from its attempts.
fn follows_from_its_attempts(record: &Record) -> bool {
    let best = headline(&record.attempts);
    let is_pass = |graded: &Graded| {
        graded.verdict == Verdict::Pass || graded.theorems.iter().any(|theorem| theorem.verdict == Verdict::Pass)
    };
    let continued_to_pass = record.attempts.iter().any(|graded| {
        Some(graded.attempt) == best.map(|best| best.attempt) && graded.round > 0 && graded.verdict == Verdict::Pass
    });
    record.check_verdict == best.map_or(Verdict::Error, |best| best.verdict)
        && record.was_cut_short() == best.is_none()
        && record.first_verdict == record.attempts.first().map(|first| first.verdict)
        && record.continuations.iter().flatten().any(|round| round.check_verdict == Verdict::Pass) == continued_to_pass
        && record.attempts.iter().all(|graded| graded.submission.is_some() || !is_pass(graded))
}
