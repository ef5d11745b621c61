//! Waits before a launch: for a subscription's quota, and for free memory.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::stop::StopSignal;
use crate::agent::Backend;
use crate::sandbox::host::free_memory;
use crate::support::excerpt;
use crate::support::files::{decode_text, read_text};

#[derive(Debug, Clone)]
pub(crate) struct Pacing {
    /// Prints how much of each quota is used.
    pub usage_script: Option<PathBuf>,
    /// In percent, here and in the next; zero means no limit. Absent for the backend's own.
    pub quota_5h: Option<f64>,
    pub quota_7d: f64,
    pub quota_max_waits: u32,
    pub min_free_gb: f64,
}

impl Pacing {
    /// Gives false if the quota is still used up after the last allowed wait.
    pub(super) fn wait_for_room(&self, backend: Backend, stop: &StopSignal, notice: impl Fn(&str)) -> bool {
        if self.min_free_gb > 0.0 && (free_memory() as f64) < self.min_free_gb * 1e9 {
            notice("waiting for free memory");
            while (free_memory() as f64) < self.min_free_gb * 1e9 && stop.sleep(Duration::from_secs(5)) {}
        }
        for waits in 0.. {
            // A script that fails never holds up a run.
            let complain = |error: &anyhow::Error| {
                notice(&format!("--usage-script failed, so the quota is not watched: {error:#}"))
            };
            let usage = self.usage_script.as_ref().and_then(|script| ask(script).inspect_err(complain).ok());
            let Some(wait) = usage.and_then(|usage| self.time_to_renewal(backend, usage)) else { break };
            if waits == self.quota_max_waits {
                return false;
            }
            notice(&format!("waiting {} s for the quota", wait.as_secs()));
            if !stop.sleep(wait) {
                break;
            }
        }
        true
    }

    fn time_to_renewal(&self, backend: Backend, usage: Usage) -> Option<Duration> {
        let five_hour = self.quota_5h.unwrap_or(backend.five_hour_quota());
        let windows = [(usage.five_hour, five_hour), (usage.seven_day, self.quota_7d)];
        let full = windows
            .into_iter()
            .filter_map(|(window, limit)| window.filter(|window| limit > 0.0 && window.utilization > limit));
        let seconds = |window: Window| {
            Some(window.resets_at.as_str()?.parse::<Timestamp>().ok()?.as_second() - Timestamp::now().as_second())
        };
        full.map(|window| Duration::from_secs((seconds(window).unwrap_or(480) + 120).clamp(60, 3600) as u64)).max()
    }
}

#[derive(Deserialize)]
struct Usage {
    five_hour: Option<Window>,
    seven_day: Option<Window>,
}

#[derive(Deserialize)]
struct Window {
    utilization: f64,
    #[serde(default)]
    resets_at: Value,
}

fn ask(script: &Path) -> Result<Usage> {
    let text = read_text(script)?;
    let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("bash");
    let mut command = Command::new("timeout");
    let output = command.arg("30").args(interpreter.split_whitespace()).arg(script).stdin(Stdio::null()).output()?;
    ensure!(
        output.status.success(),
        "{}: {}",
        output.status,
        excerpt(&decode_text(&output.stderr), 300).escape_debug()
    );
    let printed = decode_text(&output.stdout);
    let usage: Usage =
        serde_json::from_str(&printed).with_context(|| format!("it printed {:?}", excerpt(&printed, 300)))?;
    ensure!(usage.five_hour.is_some() || usage.seven_day.is_some(), "it printed neither five_hour nor seven_day");
    Ok(usage)
}
