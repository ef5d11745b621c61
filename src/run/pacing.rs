//! Waits before a launch: for a subscription's quota, and for free memory.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::StopSignal;
use crate::agent::Backend;
use crate::sandbox::host::free_memory;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Pacing")]
pub struct Pacing {
    /// A script that prints {"five_hour": {"utilization", "resets_at"}, "seven_day": {...}}
    #[arg(long, value_name = "FILE")]
    pub usage_script: Option<PathBuf>,
    /// Wait while the script reports more of the 5-hour quota used than this; 0 = never [default: 95, for claude_code 80]
    #[arg(long, value_name = "PERCENT")]
    pub quota_5h: Option<f64>,
    /// The same for the 7-day quota
    #[arg(long, value_name = "PERCENT", default_value_t = 95.0)]
    pub quota_7d: f64,
    /// How often a task may wait for a quota before the run stops
    #[arg(long, value_name = "N", default_value_t = 6)]
    pub quota_max_waits: u32,
    /// Launch no agent while less memory than this is free
    #[arg(long, value_name = "GB", default_value_t = 0.0)]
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
            let Some(wait) = self.time_to_renewal(backend) else { break };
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

    /// A script that fails never holds up a run.
    fn time_to_renewal(&self, backend: Backend) -> Option<Duration> {
        let output = Command::new("timeout")
            .args(["30", "bash"])
            .arg(self.usage_script.as_ref()?)
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let usage: Value = serde_json::from_slice(&output.stdout).ok()?;
        let five_hour = self.quota_5h.unwrap_or(if backend == Backend::ClaudeCode { 80.0 } else { 95.0 });
        let windows = [(&usage["five_hour"], five_hour), (&usage["seven_day"], self.quota_7d)];
        let full = windows
            .into_iter()
            .filter(|(window, limit)| *limit > 0.0 && window["utilization"].as_f64().is_some_and(|used| used > *limit));
        let seconds = |window: &Value| {
            Some(
                window["resets_at"].as_str()?.parse::<jiff::Timestamp>().ok()?.as_second()
                    - jiff::Timestamp::now().as_second(),
            )
        };
        full.map(|(window, _)| Duration::from_secs((seconds(window).unwrap_or(480) + 120).clamp(60, 3600) as u64)).max()
    }
}
