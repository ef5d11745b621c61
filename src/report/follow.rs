//! One task's transcript, as it grows.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::Result;

use super::status::Monitor;
use super::transcript::{self, Entry};
use super::words::printable;
use crate::agent::transcript::{OUTPUT, so_far};
use crate::gateway::RECORDING;
use crate::refuse;
use crate::run::live::{Follower, Standing};
use crate::support::digest::Digest;

pub struct Following {
    follower: Follower,
    task: String,
    launch: Option<Launch>,
    has_ended: bool,
}

/// How much of one launch has been shown.
struct Launch {
    number: usize,
    folder: PathBuf,
    bytes_read: u64,
    /// A subagent's entries go in the middle of a transcript, so its length does not tell what is new.
    shown: HashMap<Digest, usize>,
}

impl Launch {
    fn recorded(&mut self) -> Result<String> {
        let length = self.folder.join(RECORDING).metadata().map_or(0, |file| file.len());
        if std::mem::replace(&mut self.bytes_read, length) == length || length == 0 {
            return Ok(String::new());
        }
        let (mut news, mut seen) = (String::new(), HashMap::new());
        for Entry { speaker, text } in transcript::entries(&so_far(&self.folder)?) {
            let entry = format!("[{speaker}]\n{text}\n\n");
            let count = seen.entry(Digest::of(&entry)).or_insert(0);
            *count += 1;
            if self.shown.get(&Digest::of(&entry)).is_none_or(|shown| shown < count) {
                news += &entry;
            }
        }
        self.shown.extend(seen);
        Ok(news)
    }

    fn printed(&mut self) -> Result<String> {
        let (Ok(mut file), mut bytes) = (File::open(self.folder.join(OUTPUT)), Vec::new()) else {
            return Ok(String::new());
        };
        file.seek(SeekFrom::Start(self.bytes_read))?;
        self.bytes_read += file.read_to_end(&mut bytes)? as u64;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Following {
    /// `wanted` is a task's id, or a part of only one's.
    pub fn of(mut monitor: Monitor, wanted: &str) -> Result<Self> {
        let mut found = Vec::new();
        for (index, follower) in monitor.followers.iter().enumerate() {
            found.extend(follower.tasks.keys().filter(|id| id.contains(wanted)).map(|id| (index, id.clone())));
        }
        let is_whole_name = |id: &str| [id, id.trim_end_matches(".tla"), crate::suite::stem_of(id)].contains(&wanted);
        if found.iter().any(|(_, id)| is_whole_name(id)) {
            found.retain(|(_, id)| is_whole_name(id));
        }
        match &found[..] {
            [] => refuse!("no task here has {wanted:?} in its id; `tlaps-bench status` shows those that are under way"),
            [(index, task)] => Ok(Self {
                follower: monitor.followers.swap_remove(*index),
                task: task.clone(),
                launch: None,
                has_ended: false,
            }),
            [(_, first), (_, second), ..] => {
                refuse!(
                    "{wanted:?} fits {} tasks, such as {first} and {second}; give one run, and more of the id",
                    found.len()
                )
            }
        }
    }

    /// What has been added since the last call, safe for a terminal.
    pub fn news(&mut self) -> Result<String> {
        self.follower.catch_up()?;
        let Some(view) = self.follower.tasks.get(&self.task) else { refuse!("{} has left the run", self.task) };
        let settings = &self.follower.settings;
        let is_recorded = settings.model.is_some() && !settings.backend.is_opaque();
        let read = |launch: &mut Launch| if is_recorded { launch.recorded() } else { launch.printed() };
        let mut news = String::new();
        if let Some(folder) = view.agent_folder.clone()
            && self.launch.as_ref().is_none_or(|launch| launch.number != view.launches)
        {
            // A launch in the same folder has moved the earlier one's files away.
            if let Some(earlier) = self.launch.as_mut().filter(|earlier| earlier.folder != folder) {
                news += &read(earlier)?;
            }
            news += &format!("== {}, launch {}\n", self.task, view.launches);
            self.launch = Some(Launch { number: view.launches, folder, bytes_read: 0, shown: HashMap::new() });
        }
        news += &self.launch.as_mut().map(read).transpose()?.unwrap_or_default();
        let ending = match view.standing {
            Standing::Done(verdict) => Some(verdict.to_string()),
            _ => (!self.follower.has_runner).then(|| "its runner has stopped".to_owned()),
        };
        self.has_ended = ending.is_some();
        news.extend(ending.map(|ending| format!("== {}: {ending}\n", self.task)));
        Ok(news.split('\n').map(printable).collect::<Vec<_>>().join("\n"))
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }
}
