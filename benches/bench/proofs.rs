//! Human proofs drawn at random, and ways to spoil them.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;
use tlaps_bench::suite::reference::human_proof;
use tlaps_bench::suite::{Mode, Suite, Task};
use tlaps_bench::support::files::{cache_dir, read_text, write_file};
use tlaps_bench::tla::blank;
use tlaps_bench::tla::outline::Outline;
use tlaps_bench::tla::steps::Steps;
use tlaps_bench::tla::syntax::{Module, child, children, descendants};

use crate::Options;
use crate::measure::{OURS, Timed, command, time};

#[derive(Clone)]
pub struct Proof {
    pub task: Task,
    pub text: String,
}

/// In the order that the seed gives.
pub fn drawn(options: &Options, mode: Mode) -> Result<impl Iterator<Item = Proof>> {
    human(options, mode, |_| true)
}

/// Those for the ids that `is_wanted` picks.
pub fn human(options: &Options, mode: Mode, is_wanted: impl Fn(&str) -> bool) -> Result<impl Iterator<Item = Proof>> {
    let suite = Suite::open(&options.suite, mode)?;
    let toolchain = crate::soundness::toolchain()?;
    let mut entries = suite.entries.clone();
    entries.retain(|entry| {
        is_wanted(&entry.id)
            && options.max_steps.is_none_or(|most| entry.reference_proof_steps.is_some_and(|steps| steps <= most))
    });
    fastrand::Rng::with_seed(options.seed.unwrap_or(0)).shuffle(&mut entries);
    Ok(entries.into_iter().filter_map(move |entry| {
        let library = |name: &str| Some(Arc::new(Outline::parse(&read_text(&toolchain.library(name)?).ok()?).ok()?));
        let task = suite.load(&entry).ok()?;
        Some(Proof { text: human_proof(&suite, &entry, &task, &library).ok()??, task })
    }))
}

impl Proof {
    fn with(&self, text: String) -> Self {
        Self { text, task: self.task.clone() }
    }

    /// Its last step gains a fact that changes nothing, and that no cache has seen.
    /// It compares strings, as a large number can cost tlapm a minute.
    pub fn edited(&self) -> Option<Self> {
        let module = Module::parse(self.text.as_str()).ok()?;
        let last = Steps::of(&module, &Outline::of(&module), &[]).leaves.pop()?.range;
        let (old, fact) = (&self.text[last.clone()], format!("\"a{0}\" = \"a{0}\"", fastrand::u32(..)));
        let new = match old.split_once("BY") {
            Some((before, after)) if after.trim_start().starts_with("DEF") => format!("{before}BY {fact}{after}"),
            Some((before, after)) if !after.contains("ONLY") && !after.contains("/\\") => {
                format!("{before}BY {fact},{after}")
            }
            Some(_) => return None,
            None => format!("BY {fact}"),
        };
        Some(self.with(format!("{}{new}{}", &self.text[..last.start], &self.text[last.end..])))
    }

    pub fn cheating(&self) -> Self {
        self.with(self.task.file.text.replace("PROOF OBVIOUS", "PROOF OMITTED"))
    }

    /// One step is gone, with its proof. Whatever cites it still does. The result may still be a proof.
    pub fn without_a_step(&self, seed: u64) -> Option<Self> {
        let module = Module::parse(self.text.as_str()).ok()?;
        let steps: Vec<_> = descendants(module.root()).filter(|node| node.kind() == "proof_step").collect();
        let step = fastrand::Rng::with_seed(seed).choice(steps)?;
        Some(self.with(blank(&self.text, [step.byte_range()])))
    }

    /// By turns without a fact and without a step.
    pub fn spoiled(&self, seed: u64) -> Option<Self> {
        self.without_a_step(seed).filter(|_| seed % 2 == 1).or_else(|| self.without_a_fact(seed))
    }

    /// One `BY` loses the last of its facts or definitions. The result may still be a proof.
    pub fn without_a_fact(&self, seed: u64) -> Option<Self> {
        let module = Module::parse(self.text.as_str()).ok()?;
        let bodies = descendants(module.root())
            .filter(|node| node.kind() == "terminal_proof")
            .filter_map(|proof| Some((proof, child(proof, "use_body")?)));
        let (proof, body) = fastrand::Rng::with_seed(seed).choice(bodies.collect::<Vec<_>>())?;
        let items: Vec<_> = children(body).flat_map(children).collect();
        let (cut, filler) = match items[..] {
            [.., before, last] => (before.end_byte()..last.end_byte(), ""),
            _ => (proof.byte_range(), "OBVIOUS"),
        };
        Some(self.with(format!("{}{filler}{}", &self.text[..cut.start], &self.text[cut.end..])))
    }

    /// The same proof, offered for the theorem's negation.
    pub fn negated(&self) -> Option<Self> {
        let negate = |text: &str| {
            let module = Module::parse(text).ok()?;
            let statement =
                module.units().filter(|unit| unit.kind() == "theorem").last()?.child_by_field_name("statement")?;
            let goal = statement.child_by_field_name("conclusion").unwrap_or(statement);
            // Such a lemma says that its assumptions contradict each other, and then the negation holds too.
            let goal = Some(goal).filter(|goal| module.spelling(*goal) != "FALSE")?;
            let indent = " ".repeat(goal.start_position().column);
            Some(format!(
                "{}~(\n{indent}{}){}",
                &text[..goal.start_byte()],
                module.text_of(goal).trim_end(),
                &text[goal.start_byte() + module.text_of(goal).trim_end().len()..]
            ))
        };
        let file = tlaps_bench::tla::SourceFile { text: negate(&self.task.file.text)?, ..self.task.file.clone() };
        Some(Self {
            task: Task::new(&self.task.id, self.task.mode, file, self.task.context.clone()).ok()?,
            text: negate(&self.text)?,
        })
    }
}

/// A folder in which either checker can check one task again and again.
pub struct Desk {
    folder: TempDir,
}

impl Desk {
    pub fn new(task: &Task) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        for (copy, file) in ["given", "work"].into_iter().flat_map(|copy| task.files().map(move |file| (copy, file))) {
            write_file(&folder.path().join(copy).join(file.name()), &file.text)?;
        }
        // The original's cache is beside the file. Ours starts as empty, and keeps what belongs to the toolchain.
        let cache = folder.path().join("cache");
        std::fs::create_dir(&cache)?;
        for entry in std::fs::read_dir(cache_dir()?)?.flatten().filter(|entry| entry.file_name() != "steps") {
            std::os::unix::fs::symlink(entry.path(), cache.join(entry.file_name()))?;
        }
        Ok(Self { folder })
    }

    /// The original gets no container, which spares it Docker's start-up.
    pub fn check(&self, original: Option<&Path>, proof: &Proof, flags: &str) -> Result<Timed> {
        let own_flags = if original.is_some() { "--no-container --no-git-track" } else { "" };
        self.check_with(original.unwrap_or(Path::new(OURS)), proof, &format!("{own_flags} {flags}"))
    }

    pub fn check_with(&self, program: &Path, proof: &Proof, flags: &str) -> Result<Timed> {
        let (work, name) = (self.folder.path().join("work"), proof.task.file.name());
        write_file(&work.join(&name), &proof.text)?;
        let line = format!(
            "check {name} --mode {} --benchmark-dir {} {flags}",
            proof.task.mode,
            self.folder.path().join("given").display()
        );
        let mut check = command(program, &line, &work);
        check.env("TLAPS_BENCH_CACHE", self.folder.path().join("cache"));
        time(check)
    }
}

pub fn check_cold(original: Option<&Path>, proof: &Proof, flags: &str) -> Result<Timed> {
    Desk::new(&proof.task)?.check(original, proof, &format!("--no-cache {flags}"))
}
