//! Tells a reader of the run's folder, on any machine, whether a runner is at work in it.
//!
//! A lock shows a killed runner at once, but many shared file systems keep locks to one machine. So the runner also
//! touches the file, and names its kernel in it.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

const FILE: &str = ".runner";
const BEAT: Duration = Duration::from_secs(10);
/// Allows for cached attributes, and for clocks that differ.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

pub(crate) struct Pulse {
    path: PathBuf,
    _stops_when_dropped: mpsc::Sender<()>,
}

fn this_kernel() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

impl Pulse {
    /// A run can do without it, so it is no error if there is none.
    pub(crate) fn start(folder: &Path) -> Option<Self> {
        let path = folder.join(FILE);
        let mut file = File::create(&path).ok()?;
        let (sender, stopped) = mpsc::channel();
        if file.lock().is_ok() {
            let _ = file.write_all(this_kernel().as_bytes());
        }
        let beat = move || {
            while stopped.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = file.set_modified(SystemTime::now());
            }
        };
        std::thread::Builder::new().spawn(beat).ok()?;
        Some(Self { path, _stops_when_dropped: sender })
    }

    pub(crate) fn is_in(folder: &Path) -> bool {
        let Ok(file) = File::open(folder.join(FILE)) else { return false };
        if std::io::read_to_string(&file).is_ok_and(|kernel| !kernel.is_empty() && kernel == this_kernel()) {
            return matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        }
        let touched = file.metadata().and_then(|metadata| metadata.modified());
        touched.is_ok_and(|at| at.elapsed().unwrap_or_default() < LONGEST_SILENCE)
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[test]
fn a_runner_on_another_machine_is_known_by_its_last_touch() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(FILE), "another kernel").unwrap();
    assert!(Pulse::is_in(folder.path()));
    File::open(folder.path().join(FILE)).unwrap().set_modified(SystemTime::now() - 2 * LONGEST_SILENCE).unwrap();
    assert!(!Pulse::is_in(folder.path()));
}
