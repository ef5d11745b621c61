//! What a run, or all its shards, is doing now. `status` and a run's own terminal show the same.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::Serialize;

use super::document::Document;
use super::words::{dollars, duration, printable};
use super::{find, transcript};
use crate::check::Verdict;
use crate::run::Check;
use crate::run::folder::RunFolder;
use crate::run::live::{Follower, LiveTask, Phase, Standing};
use crate::support::{excerpt, json_name};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    /// It has work left, and no runner.
    Stopped,
    Finished,
}

#[derive(Serialize)]
pub struct Part {
    path: String,
    state: State,
    tasks: usize,
    done: usize,
}

#[derive(Serialize)]
pub struct Activity {
    #[serde(flatten)]
    live: LiveTask,
    last_action: Option<String>,
}

#[derive(Serialize)]
pub struct Status {
    pub state: State,
    /// With those of shards that have not begun.
    pub tasks: usize,
    pub done: usize,
    pub verdicts: BTreeMap<Verdict, usize>,
    /// So far, with the tasks that are under way.
    pub cost_usd: Option<f64>,
    pub live: Vec<Activity>,
    /// Each run or shard.
    pub parts: Vec<Part>,
}

/// The runs at or below some paths, as they come and grow.
pub struct Monitor {
    paths: Vec<PathBuf>,
    pub followers: Vec<Follower>,
}

/// A merged run stands for its shards only while none of them has gone on.
fn run_folders(root: &Path) -> Vec<PathBuf> {
    let with_shards = |folder: PathBuf| {
        let shards = Some(folder.join("shards")).filter(|shards| shards.is_dir()).map(|shards| find::below(&shards));
        let written =
            |folder: &PathBuf| RunFolder::new(folder).journal().metadata().and_then(|file| file.modified()).ok();
        shards.filter(|shards| shards.iter().any(|shard| written(shard) > written(&folder))).unwrap_or(vec![folder])
    };
    find::below(root).into_iter().filter(|path| path.is_dir()).flat_map(with_shards).collect()
}

impl Monitor {
    pub fn of(paths: Vec<PathBuf>) -> Self {
        Self { paths, followers: Vec::new() }
    }

    pub fn refresh(&mut self) -> Result<()> {
        let mut known = std::mem::take(&mut self.followers);
        for path in &self.paths {
            let before = self.followers.len();
            for root in if path.exists() { run_folders(path) } else { Vec::new() } {
                match known
                    .iter()
                    .position(|follower| follower.folder.root == root)
                    .map(|index| known.swap_remove(index))
                {
                    Some(mut follower) => follower.catch_up().map(|()| self.followers.push(follower))?,
                    None => self.followers.extend(Follower::open(RunFolder::new(root))?),
                }
            }
            if self.followers.len() == before {
                bail!(
                    "{} holds no run that has begun; give the --output-dir of one, or a folder above some",
                    path.display()
                );
            }
        }
        Ok(())
    }

    /// Each shard knows the whole selection, and so what the others have.
    fn tasks_of_absent_shards(&self) -> usize {
        let first = &self.followers[0].settings;
        let is_sibling = |other: &Follower| other.settings.shard.is_some() && other.settings.conflict(first).is_none();
        let present: usize = self.followers.iter().map(|follower| follower.tasks.len()).sum();
        let is_one_shard_alone = self.paths.contains(&self.followers[0].folder.root) && self.followers.len() == 1;
        if is_one_shard_alone || !self.followers.iter().all(is_sibling) {
            0
        } else {
            first.tasks.len().saturating_sub(present)
        }
    }

    /// Nothing more will happen unless someone starts a runner.
    pub fn is_at_rest(&self) -> bool {
        self.tasks_of_absent_shards() == 0 && self.followers.iter().all(|follower| !follower.has_runner)
    }

    pub fn status(&self) -> Status {
        let absent = self.tasks_of_absent_shards();
        let (mut verdicts, mut live) = (BTreeMap::new(), Vec::new());
        for follower in &self.followers {
            for task in follower.tasks.values() {
                match &task.standing {
                    Standing::Pending => {}
                    Standing::Live(task) => live.push(Activity::of(task, follower.has_runner)),
                    Standing::Done(verdict) => *verdicts.entry(*verdict).or_default() += 1,
                }
            }
        }
        live.sort_by_key(|activity| activity.live.state == Phase::Waiting);
        let parts: Vec<Part> = self.followers.iter().map(Part::of).collect();
        let costs = self.followers.iter().flat_map(|follower| follower.tasks.values()).filter_map(|task| task.cost_usd);
        let states = parts.iter().map(|part| part.state).chain((absent > 0).then_some(State::Stopped));
        Status {
            state: states.min().unwrap_or(State::Stopped),
            tasks: parts.iter().map(|part| part.tasks).sum::<usize>() + absent,
            done: parts.iter().map(|part| part.done).sum(),
            cost_usd: costs.reduce(|sum, more| sum + more),
            verdicts,
            live,
            parts,
        }
    }
}

impl Part {
    fn of(follower: &Follower) -> Self {
        let done = follower.tasks.values().filter(|task| matches!(task.standing, Standing::Done(_))).count();
        let state = match follower.has_runner {
            true => State::Running,
            false if done == follower.tasks.len() => State::Finished,
            false => State::Stopped,
        };
        Self { path: follower.folder.root.to_string_lossy().into_owned(), state, tasks: follower.tasks.len(), done }
    }
}

impl Activity {
    fn of(task: &LiveTask, has_runner: bool) -> Self {
        /// The journal hears of a working agent's time at least this often, unless its clock stands still.
        const LONGEST_QUIET: f64 = 60.0;
        let mut live = task.clone();
        if !has_runner {
            live.state = Phase::Stopped;
        }
        if let (Phase::Working, Some(heard), Some(time)) = (live.state, live.heard, &mut live.spend.time_secs) {
            *time += Timestamp::now().duration_since(heard).as_secs_f64().clamp(0.0, LONGEST_QUIET);
        }
        Self { last_action: last_action(&live.agent_folder), live }
    }

    fn row(&self) -> [String; 7] {
        let LiveTask { task, state, attempt, round, spend, last_check, trouble, .. } = &self.live;
        let place =
            [(*attempt > 1).then(|| format!(" attempt {attempt}")), (*round > 0).then(|| format!(" round {round}"))];
        let action = trouble.as_deref().or(self.last_action.as_deref()).unwrap_or_default();
        [
            task.trim_end_matches(".tla").to_owned(),
            json_name(state) + &place.into_iter().flatten().collect::<String>(),
            duration(spend.time_secs),
            spend.turns.unwrap_or(0).to_string(),
            spend.cost_usd.map_or("-".into(), |_| dollars(spend.cost_usd)),
            last_check.as_ref().map_or("-".into(), brief),
            excerpt(action, 80),
        ]
    }
}

/// On one line.
fn last_action(agent_folder: &Path) -> Option<String> {
    let entry = transcript::entries(&crate::agent::transcript::latest(agent_folder)?).pop()?;
    Some(excerpt(&entry.text.split_whitespace().collect::<Vec<_>>().join(" "), 400))
}

fn brief(check: &Check) -> String {
    let proved = check.theorems.iter().filter(|theorem| theorem.verdict == Verdict::Pass).count();
    match (check.verdict, check.reasons.first()) {
        (None, _) => "parses".into(),
        (Some(verdict), _) if !check.theorems.is_empty() => format!("{verdict} {proved}/{}", check.theorems.len()),
        (Some(verdict), Some(code)) => format!("{verdict} {code}"),
        (Some(verdict), None) => verdict.to_string(),
    }
}

impl Status {
    /// What is under way, done and paid.
    pub fn counts(&self) -> String {
        let verdicts = self.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}"));
        let phases = [Phase::Working, Phase::Grading, Phase::Waiting, Phase::Stopped].into_iter().filter_map(|phase| {
            let count = self.live.iter().filter(|activity| activity.live.state == phase).count();
            (count > 0).then(|| format!("{count} {}", json_name(&phase)))
        });
        let cost = self.cost_usd.map(|_| dollars(self.cost_usd));
        verdicts.chain(phases).chain(cost).collect::<Vec<_>>().join(" · ")
    }

    /// Empty if no task is under way.
    pub fn table(&self) -> String {
        let mut out = Document::new(false);
        if !self.live.is_empty() {
            out.table(
                ["Task", "State", "Time", "Turns", "Cost", "Last check", "Last action"],
                self.live.iter().map(Activity::row),
            );
        }
        out.finish()
    }

    pub fn text(&self) -> String {
        let headline =
            format!("{}: {} of {} tasks done · {}", json_name(&self.state), self.done, self.tasks, self.counts());
        let part = |part: &Part| {
            printable(&format!("{}: {}, {} of {}", part.path, json_name(&part.state), part.done, part.tasks))
        };
        let parts = self.parts.iter().filter(|_| self.parts.len() > 1).map(part);
        let lines: Vec<String> = [headline.trim_end_matches([' ', '·']).to_owned()].into_iter().chain(parts).collect();
        format!("{}\n\n{}", lines.join("\n"), self.table()).trim_end().to_owned()
    }
}

/// As much of `text` as a terminal of this size can show without wrapping or scrolling.
pub fn fitted(text: &str, columns: usize, rows: usize) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let shown = if lines.len() > rows { rows.saturating_sub(1) } else { lines.len() };
    let cut = lines[..shown].iter().map(|line| console::truncate_str(line, columns, "…").into_owned());
    cut.chain((shown < lines.len()).then(|| format!("and {} more", lines.len() - shown))).collect::<Vec<_>>().join("\n")
}
