//! The runner's side: starts the helper, and waits for what it reports.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::channel::Received;
use super::exit::Exit;
use super::helper::HELPER_COMMAND;
use super::protocol::{Plan, Report};
use super::spec::{HOME, Isolation, Mount, Seed, Spec, USER_ID, WORKSPACE};
use super::volume::Volume;
use super::{channel, host, mounts};

/// Any port will do in a namespace of our own. A fixed one keeps the agent's environment the same.
const GATEWAY_PORT: u16 = 8642;
const OWN_FOLDER: &str = "/opt/bench/lib";

/// A sandbox that has not started yet. Knows the paths and the port that its command must use.
pub struct Sandbox {
    isolation: Isolation,
    scratch: Option<TempDir>,
    gateway_port: Option<u16>,
    host_listener: Option<TcpListener>,
}

/// The command's standard input, output and error.
pub(crate) struct Streams {
    fds: [OwnedFd; 3],
    keep_terminal: bool,
}

impl Streams {
    pub(crate) fn new(input: impl Into<OwnedFd>, output: impl Into<OwnedFd>, errors: impl Into<OwnedFd>) -> Self {
        Self { fds: [input.into(), output.into(), errors.into()], keep_terminal: false }
    }

    /// The runner's own streams, with its terminal.
    pub(crate) fn inherited() -> io::Result<Self> {
        let fds = [
            io::stdin().as_fd().try_clone_to_owned()?,
            io::stdout().as_fd().try_clone_to_owned()?,
            io::stderr().as_fd().try_clone_to_owned()?,
        ];
        Ok(Self { fds, keep_terminal: true })
    }

    pub(crate) fn merged() -> io::Result<Merged> {
        let (input, keep_open) = io::pipe()?;
        let (reader, output) = io::pipe()?;
        Ok(Merged { streams: Self::new(input, output.try_clone()?, output), input: keep_open, output: reader })
    }
}

/// A command's streams, with the runner's ends of them.
pub(crate) struct Merged {
    pub streams: Streams,
    /// The command's input stays open while this lives.
    pub input: PipeWriter,
    /// Has both of its outputs.
    pub output: PipeReader,
}

/// A finished command, with both of its outputs as one text.
pub struct Captured {
    pub(crate) exit: Exit,
    pub output: String,
    pub(crate) volume: Volume,
}

impl Sandbox {
    pub fn new(isolation: Isolation) -> Result<Self> {
        let scratch = (isolation == Isolation::None).then(|| TempDir::with_prefix("tlaps-bench-")).transpose()?;
        Ok(Self { isolation, scratch, gateway_port: None, host_listener: None })
    }

    pub(crate) fn is_isolated(&self) -> bool {
        self.isolation != Isolation::None
    }

    /// The path by which the command reaches `inside`. They differ only when nothing is mounted.
    pub fn path(&self, inside: &str) -> String {
        self.scratch.as_ref().map_or_else(|| inside.to_owned(), |root| format!("{}{inside}", root.path().display()))
    }

    /// Opens the sandbox's one way out, and gives its loopback port. [`Process::listener`] accepts on it.
    pub(crate) fn open_gateway(&mut self) -> Result<u16> {
        let mut port = GATEWAY_PORT;
        if self.isolation != Isolation::Namespaces {
            let listener =
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on the loopback interface")?;
            port = listener.local_addr()?.port();
            self.host_listener = Some(listener);
        }
        Ok(*self.gateway_port.insert(port))
    }

    /// Adds this program to `spec`, with its own libraries, and gives the words that start it.
    pub(crate) fn bring_own_program(&self, spec: &mut Spec) -> Result<Vec<String>> {
        let own = host::own_program()?;
        let inside = |name: &std::ffi::OsStr| format!("{OWN_FOLDER}/{}", name.to_string_lossy());
        let program = inside("tlaps-bench".as_ref());
        spec.mounts.push(Mount::bind(&own.path, &program));
        spec.mounts
            .extend(own.libraries.iter().map(|path| Mount::bind(path, inside(path.file_name().unwrap_or_default()))));
        let mut words = Vec::new();
        if let Some(loader) = &own.loader {
            words = vec![self.path(&inside(loader)), "--library-path".into(), self.path(OWN_FOLDER)];
        }
        words.push(self.path(&program));
        Ok(words)
    }

    pub(crate) fn spawn(self, mut spec: Spec, streams: Streams) -> Result<Process> {
        let defaults = [
            ("HOME", self.path(HOME)),
            ("TMPDIR", self.path("/tmp")),
            ("USER", "agent".into()),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
        ];
        spec.env.splice(0..0, defaults.map(|(name, value)| (name.to_owned(), value)));
        spec.seeds.extend([
            Seed::new(
                "/etc/passwd",
                format!("agent:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
            ),
            Seed::new("/etc/group", format!("agent:x:{USER_ID}:\nnogroup:x:65534:\n")),
            Seed::new("/etc/hosts", "127.0.0.1 localhost sandbox\n"),
        ]);
        let (control, far_end) = UnixStream::pair()?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("tlaps-bench").arg(HELPER_COMMAND).env_clear().stdin(OwnedFd::from(far_end)).stdout(Stdio::null());
        if !streams.keep_terminal {
            // Ctrl-C goes to the runner, which decides what to stop.
            command.process_group(0);
        }
        let helper =
            Helper { child: command.spawn().context("cannot start the sandbox's helper")?, control: Arc::new(control) };
        drop(command);
        let scratch = self.scratch.as_ref().map(|root| root.path().to_owned());
        let plan = Plan {
            spec,
            isolation: self.isolation,
            gateway_port: self.gateway_port,
            scratch,
            keep_terminal: streams.keep_terminal,
        };
        channel::send(&helper.control, &plan, &streams.fds.each_ref().map(AsRawFd::as_raw_fd))?;
        match channel::receive(&helper.control)? {
            Received { message: Report::Failed(why), .. } => bail!(why),
            Received { fds, .. } => {
                let mut fds = fds.into_iter();
                let volume = Volume::new(File::from(fds.next().context("the helper sent no volume")?), self.scratch);
                Ok(Process { listener: fds.next().map(TcpListener::from).or(self.host_listener), volume, helper })
            }
        }
    }

    /// Runs a trusted command to its end. `on_start` gets the means to stop it.
    pub fn capture(self, spec: Spec, on_start: impl FnOnce(Stopper)) -> Result<Captured> {
        let Merged { streams, input, output: mut reader } = Streams::merged()?;
        drop(input);
        let process = self.spawn(spec, streams)?;
        on_start(process.stopper());
        let mut output = Vec::new();
        reader.read_to_end(&mut output)?;
        let volume = process.volume();
        let exit = process.wait()?;
        Ok(Captured { exit, output: String::from_utf8_lossy(&output).into_owned(), volume })
    }

    /// Covers those of `paths` that `spec` would otherwise show.
    pub(crate) fn hide(spec: &mut Spec, paths: &[impl AsRef<Path>]) {
        let mut covers = Vec::new();
        for path in paths.iter().filter_map(|path| path.as_ref().canonicalize().ok()) {
            for mount in &spec.mounts {
                if let Mount::Bind { source, target } = mount
                    && let Ok(rest) = path.strip_prefix(source.canonicalize().as_ref().unwrap_or(source))
                    && rest != Path::new("")
                {
                    covers.push(Mount::Hide { target: target.join(rest) });
                }
            }
        }
        spec.mounts.extend(covers);
    }
}

/// Stops and reaps the helper on every path out.
struct Helper {
    child: Child,
    control: Arc<UnixStream>,
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.child.wait();
    }
}

pub(crate) struct Process {
    pub(crate) listener: Option<TcpListener>,
    helper: Helper,
    volume: Volume,
}

impl Process {
    pub(crate) fn stopper(&self) -> Stopper {
        Stopper(Arc::downgrade(&self.helper.control))
    }

    /// Outlives the sandbox, however that ends.
    pub(crate) fn volume(&self) -> Volume {
        self.volume.clone()
    }

    /// The way into the workspace while the command runs. Only for a trusted one, which leaves no links there.
    pub(crate) fn workspace(&self) -> PathBuf {
        mounts::under(&self.volume.path(), Path::new(WORKSPACE))
    }

    /// Returns once no process of the sandbox is left.
    pub(crate) fn wait(self) -> Result<Exit> {
        match channel::receive(&self.helper.control)?.message {
            Report::Exited(exit) => Ok(exit),
            Report::Failed(why) => bail!(why),
            Report::Started => bail!("the sandbox started twice"),
        }
    }
}

/// Kills a sandbox from any thread. Does nothing once it has ended.
#[derive(Clone)]
pub struct Stopper(std::sync::Weak<UnixStream>);

impl Stopper {
    pub(crate) fn stop(&self) {
        if let Some(control) = self.0.upgrade() {
            let _ = control.shutdown(Shutdown::Write);
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.strong_count() == 0
    }
}
