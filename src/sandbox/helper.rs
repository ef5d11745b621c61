//! The helper's stages: enter the namespaces, become their init, start the command.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{ForkResult, Pid, fork, getegid, geteuid, sethostname, setsid};

use super::channel::Received;
use super::handover::Supervisor;
use super::protocol::{Plan, Report};
use super::spec::{Isolation, USER_ID, WORKSPACE};
use super::{channel, harden, monitor, mounts, remedy};

/// The hidden subcommand that runs [`helper_main`].
pub(crate) const HELPER_COMMAND: &str = "__sandbox";

/// Must run before any thread starts. Standard input is the socket to the runner.
pub(crate) fn helper_main() -> Result<()> {
    let control = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    if let Err(error) = run(&control) {
        // If this fails too, the runner is gone and there is nobody to tell.
        let _ = channel::send(&control, &Report::Failed(format!("{error:#}")), &[]);
    }
    Ok(())
}

fn run(control: &UnixStream) -> Result<()> {
    let signals: SigSet =
        [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT].into_iter().collect();
    signals.thread_block()?;
    // SAFETY: the default action runs no code of ours. An inherited "ignore" would hide our children's exits.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let Received { message: plan, fds: streams } = channel::receive::<Plan>(control)?;
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));
    // If the machine runs out of memory, the kernel must pick a sandbox and not the runner.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    if plan.isolation == Isolation::None {
        nix::sys::prctl::set_child_subreaper(true)?;
    } else {
        enter_namespaces(plan.isolation)?;
        // SAFETY: this process has one thread.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            drop(streams);
            nix::sys::wait::waitpid(child, None)?;
            return Ok(());
        }
        // From here on this is process 1 of the sandbox, with every capability in its namespaces.
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        sethostname("sandbox")?;
        if !plan.keep_terminal {
            setsid()?;
        }
    }
    let volume = match &plan.scratch {
        Some(root) => mounts::imitate(root, &plan.spec)?,
        None => mounts::build(&plan.spec, plan.gateway_port.is_some())?,
    };
    let mut handed = vec![OwnedFd::from(volume.try_clone()?)];
    if plan.isolation == Isolation::Namespaces {
        raise_loopback().context("cannot bring up the loopback interface")?;
        handed.extend(
            plan.gateway_port
                .map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)))
                .transpose()?
                .map(OwnedFd::from),
        );
    }
    // The command shares our user id. This keeps it out of our memory and descriptors.
    nix::sys::prctl::set_dumpable(false)?;
    let Running { command, supervisor } = start_command(&plan, streams)?;
    channel::send(control, &Report::Started, &handed.iter().map(AsRawFd::as_raw_fd).collect::<Vec<_>>())?;
    drop(handed);
    let exit = monitor::watch(command, &plan, control, &signals, &volume, supervisor)?;
    channel::send(control, &Report::Exited(exit), &[])
}

fn enter_namespaces(isolation: Isolation) -> Result<()> {
    let (uid, gid) = (geteuid(), getegid());
    let mut flags = CloneFlags::CLONE_NEWUSER
        | CloneFlags::CLONE_NEWNS
        | CloneFlags::CLONE_NEWPID
        | CloneFlags::CLONE_NEWIPC
        | CloneFlags::CLONE_NEWUTS
        | CloneFlags::CLONE_NEWCGROUP;
    flags.set(CloneFlags::CLONE_NEWNET, isolation == Isolation::Namespaces);
    unshare(flags).context(remedy::NO_NAMESPACES)?;
    let maps = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{USER_ID} {uid} 1")),
        ("gid_map", format!("{USER_ID} {gid} 1")),
    ];
    for (file, content) in maps {
        fs::write(Path::new("/proc/self").join(file), content).with_context(|| format!("cannot write {file}"))?;
    }
    Ok(())
}

fn raise_loopback() -> Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: all zeroes is a valid ifreq, and the ioctl reads only that one.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    nix::errno::Errno::result(status)?;
    Ok(())
}

struct Running {
    command: Pid,
    supervisor: Option<Supervisor>,
}

fn start_command(plan: &Plan, streams: Vec<OwnedFd>) -> Result<Running> {
    let [input, output, errors] =
        <[OwnedFd; 3]>::try_from(streams).map_err(|_| anyhow!("the runner sent no streams"))?;
    let program = plan.spec.argv.first().context("there is no command")?;
    let mut command = Command::new(program);
    command.args(&plan.spec.argv[1..]).env_clear().envs(plan.spec.env.iter().cloned());
    command.current_dir(mounts::under(plan.scratch.as_deref().unwrap_or(Path::new("/")), Path::new(WORKSPACE)));
    command.stdin(input).stdout(output).stderr(File::from(errors));
    let (ours, theirs) = UnixStream::pair()?;
    let (isolation, limits, is_agent) = (plan.isolation, plan.spec.limits, plan.gateway_port.is_some());
    let confine = move || {
        let notifications = harden::confine(isolation, limits, is_agent);
        let fds: Vec<_> = notifications.iter().flatten().map(AsRawFd::as_raw_fd).collect();
        let complaint = notifications.as_ref().err().map(|error| format!("{error:#}"));
        channel::send(&theirs, &complaint, &fds).map_err(std::io::Error::other)?;
        notifications.map(drop).map_err(std::io::Error::other)
    };
    // SAFETY: this process has one thread, so its child may allocate between fork and exec.
    let spawned = unsafe { command.pre_exec(confine) }.spawn();
    drop(command);
    let confined = channel::receive::<Option<String>>(&ours);
    if let Ok(Received { message: Some(complaint), .. }) = confined {
        return Err(anyhow!(complaint));
    }
    let child = spawned.with_context(|| format!("cannot run {program} in the sandbox"))?;
    let supervisor = confined?.fds.pop().map(|notifications| Supervisor::new(notifications, plan.gateway_port));
    Ok(Running { command: Pid::from_raw(child.id() as i32), supervisor })
}
