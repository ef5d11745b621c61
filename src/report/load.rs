//! Reads results from wherever they are: our runs and bundles, the original's, or the website's.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::condition::Condition;
use crate::bundle;
use crate::run::Record;
use crate::run::folder::{RESULTS, RunFolder};
use crate::run::settings::{Settings, limit};
use crate::run::spend::Spend;
use crate::suite::{Mode, Suite, index, module_of};
use crate::support::digest::{Digest, Hasher};
use crate::support::files::{parent, read_prefix, read_text};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// Where a run's proofs and transcripts are.
pub enum Evidence {
    None,
    Folder(PathBuf),
    Bundle(PathBuf),
}

pub struct Run {
    /// The name of its file or folder, or else what tells it from the runs beside it.
    pub name: String,
    /// Stays the same when the run is moved, packed or resumed.
    pub id: String,
    /// As it was given or found.
    pub path: Option<PathBuf>,
    pub mode: Mode,
    pub conditions: Vec<Condition>,
    /// For each attempt, as far as it is on record.
    pub budget: Spend,
    pub records: Vec<Record>,
    /// The tasks that it was meant to have, and has no record for.
    pub unreached: Vec<Unreached>,
    pub outcome: Option<Digest>,
    pub date: Option<String>,
    pub publication: Publication,
    pub evidence: Evidence,
}

pub struct Unreached {
    pub id: String,
    pub spec: String,
}

/// What a website's file says of itself.
#[derive(Default)]
pub struct Publication {
    pub note: Option<String>,
    pub has_lower_bounds: bool,
}

impl Publication {
    fn of(meta: &Value) -> Self {
        let audit = &meta["usage_audit"];
        let mut counts =
            audit.as_object().into_iter().flatten().filter(|(name, _)| name.starts_with("usage_lower_bound"));
        Self {
            note: meta["note"].as_str().filter(|note| !note.trim().is_empty()).map(str::to_owned),
            has_lower_bounds: counts.any(|(_, count)| count.as_u64() > Some(0)),
        }
    }
}

fn short_id(identity: &impl serde::Serialize) -> String {
    Digest::of_json(identity).hex()[..8].to_owned()
}

#[derive(Deserialize)]
pub struct Published {
    #[serde(default)]
    meta: Value,
    pub results: Vec<Record>,
}

/// A results.json, or one of the website's files.
pub fn read_records(path: &Path) -> Result<Published> {
    let text = read_text(path)?;
    let parsed = if text.trim_start().starts_with('{') {
        serde_json::from_str(&text)
    } else {
        serde_json::from_str(&text).map(|results| Published { meta: Value::Null, results })
    };
    let Published { meta, results } = parsed.with_context(|| {
        format!("{} is not a results file; give a run's folder, its results.json or its bundle", path.display())
    })?;
    let mut seen = HashSet::new();
    if let Some(repeated) = results.iter().find(|record| !seen.insert((record.mode, &record.benchmark))) {
        bail!("{} has two results for {}; remove one", path.display(), repeated.benchmark);
    }
    Ok(Published { meta, results })
}

impl Run {
    pub fn of(name: &str, settings: &Settings, records: Vec<Record>) -> Self {
        let outcome = bundle::Outcome::of(settings, &records);
        let reached: HashSet<&str> = records.iter().map(|record| record.benchmark.as_str()).collect();
        let unreached = outcome.tasks.iter().filter(|task| !reached.contains(task.id.as_str()));
        let unreached = unreached.map(|task| Unreached { id: task.id.clone(), spec: task.spec.clone() }).collect();
        Self {
            name: name.to_owned(),
            id: short_id(&(settings.started, settings.backend, &settings.model)),
            path: None,
            mode: settings.mode,
            conditions: Condition::of_run(settings),
            budget: Spend { time_secs: limit(settings.timeout_secs).map(|time| time.as_secs_f64()), ..settings.budget },
            unreached,
            outcome: Some(outcome.id()),
            records,
            date: Some(settings.started.strftime("%Y-%m-%d %H:%M UTC").to_string()),
            publication: Publication::default(),
            evidence: Evidence::None,
        }
    }

    pub fn load(given: &Path) -> Result<Self> {
        let path = given.canonicalize().with_context(|| format!("cannot read {}", given.display()))?;
        let is_generic = path.ends_with(RESULTS) || path.ends_with(crate::run::folder::BUNDLE);
        let name = if is_generic { parent(&path) } else { &path }.file_name().unwrap_or_default().to_string_lossy();
        let run = Self::read(name.trim_end_matches(".json").trim_end_matches(".tar.zst"), &path)?;
        Ok(Self { path: Some(given.to_owned()), ..run })
    }

    fn read(name: &str, path: &Path) -> Result<Self> {
        if path.is_dir()
            && let Some(crate::run::Results { settings, records }) = crate::run::read(&RunFolder::new(path))?
        {
            return Ok(Self { evidence: Evidence::Folder(path.to_owned()), ..Self::of(name, &settings, records) });
        }
        let file = if path.is_dir() { path.join(RESULTS) } else { path.to_owned() };
        if read_prefix(&file, 4)?.starts_with(&ZSTD_MAGIC) {
            let bundle = bundle::verify(&file, |_, _| Ok(()))?;
            return Ok(Self { evidence: Evidence::Bundle(file), ..Self::of(name, &bundle.settings, bundle.records) });
        }
        Self::of_results(name, &file)
    }

    fn of_results(name: &str, file: &Path) -> Result<Self> {
        let Published { meta, results: mut records } = read_records(file)?;
        let effort = meta["reasoning_effort"].as_str().map(str::to_owned);
        records
            .iter_mut()
            .for_each(|record| record.reasoning_effort = record.reasoning_effort.take().or(effort.clone()));
        let mut times = Hasher::default();
        records.iter().try_for_each(|record| write!(times, "{:?}{}", record.time_secs, record.check_verdict))?;
        Ok(Self {
            name: name.to_owned(),
            id: short_id(&(name, times.finish())),
            path: None,
            mode: records.first().map(|record| record.mode).unwrap_or_default(),
            conditions: records.first().map(Condition::of_record).unwrap_or_default(),
            budget: Spend::default(),
            records,
            unreached: Vec::new(),
            outcome: None,
            date: meta["generated"].as_str().map(str::to_owned),
            publication: Publication::of(&meta),
            evidence: if file.ends_with(RESULTS) { Evidence::Folder(parent(file).to_owned()) } else { Evidence::None },
        })
    }

    /// All that it was meant to have.
    pub fn tasks(&self) -> BTreeSet<(Mode, &str)> {
        let reached = self.records.iter().map(|record| (record.mode, record.benchmark.as_str()));
        reached.chain(self.unreached.iter().map(|task| (self.mode, task.id.as_str()))).collect()
    }

    /// Gives a specification to each record that has none: from `suite`, or else from the official suite's hashes.
    pub fn place(&mut self, suite: Option<&Path>) -> Result<()> {
        let modes = Mode::ALL.into_iter().filter(|mode| self.records.iter().any(|record| record.mode == *mode));
        let present = modes.filter_map(|mode| Some((suite.filter(|root| Suite::has_mode(root, mode))?, mode)));
        let suites = present.map(|(root, mode)| Suite::open(root, mode)).collect::<Result<Vec<_>>>()?;
        for record in self.records.iter_mut().filter(|record| record.spec_id.is_none()) {
            match suites.iter().find(|suite| suite.mode == record.mode) {
                Some(suite) => {
                    let entry = suite.entry(&record.benchmark);
                    record.spec_id = entry.map(|entry| entry.spec_id.clone());
                    record.gt_proof_steps =
                        record.gt_proof_steps.or(entry.and_then(|entry| entry.reference_proof_steps));
                }
                None => record.spec_id = index::specification_label(record.mode, &record.benchmark),
            }
        }
        Ok(())
    }

    /// The backend, model and effort.
    pub fn agent(&self) -> String {
        self.agent_words().collect::<Vec<_>>().join(" ")
    }

    pub(super) fn agent_words(&self) -> impl Iterator<Item = &str> {
        let model = self.condition("model").filter(|_| !self.backend_names_model());
        [self.condition("backend"), model, self.condition("effort")].into_iter().flatten()
    }

    /// As the website's do.
    pub fn backend_names_model(&self) -> bool {
        let both = self.condition("backend").zip(self.condition("model"));
        both.is_some_and(|(backend, model)| backend.contains(&format!("-{model}")))
    }

    pub fn condition(&self, name: &str) -> Option<&str> {
        self.conditions.iter().find(|one| one.name == name).map(|one| one.value.as_str())
    }
}

/// The website's name for where a task comes from, or else its folder.
pub fn source_of(record: &Record) -> &str {
    const TLAPS_EXAMPLES: [&str; 14] = [
        "Allocator",
        "AtomicBakery",
        "Bakery",
        "BubbleSort",
        "Cantor",
        "Consensus",
        "Data",
        "EWD840",
        "Euclid",
        "Paxos",
        "Peterson",
        "Record",
        "SimpleMutex",
        "SumAndMax",
    ];
    record.source.as_deref().unwrap_or(match module_of(&record.benchmark) {
        folder if folder.starts_with("tlaplus_examples_") => "tlaplus/Examples",
        folder if folder.starts_with("apalache_examples_") => "apalache-examples (Konnov)",
        folder if TLAPS_EXAMPLES.contains(&folder) => "TLAPS distribution examples",
        folder => folder,
    })
}
