//! What the command's process gives up just before it executes.

use std::collections::BTreeMap;
use std::os::fd::{FromRawFd, OwnedFd};

use anyhow::{Context, Result};
use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::spec::{Isolation, Limits};
use super::{handover, host, mounts, witness};

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// For each process of an agent.
const MAX_DESCRIPTORS: u64 = 4096;

/// Calls that reach kernel code no prover or agent needs, or that could undo the sandbox.
const DENIED: &[i64] = {
    use libc::*;
    &[
        SYS_acct,
        SYS_add_key,
        SYS_bpf,
        SYS_chroot,
        SYS_delete_module,
        SYS_finit_module,
        SYS_fsconfig,
        SYS_fsmount,
        SYS_fsopen,
        SYS_fspick,
        SYS_init_module,
        SYS_io_uring_enter,
        SYS_io_uring_register,
        SYS_io_uring_setup,
        SYS_kexec_load,
        SYS_keyctl,
        SYS_mount,
        SYS_mount_setattr,
        SYS_move_mount,
        SYS_open_by_handle_at,
        SYS_open_tree,
        SYS_perf_event_open,
        SYS_pidfd_getfd,
        SYS_pivot_root,
        SYS_process_vm_readv,
        SYS_process_vm_writev,
        SYS_ptrace,
        SYS_quotactl,
        SYS_reboot,
        SYS_request_key,
        SYS_setns,
        SYS_swapoff,
        SYS_swapon,
        SYS_syslog,
        SYS_umount2,
        SYS_unshare,
        SYS_userfaultfd,
    ]
};

/// Calls that make memory which stays when no process maps it, and so is in no process's size. Programs that find
/// them missing use files, which count toward the limit on disk space.
const UNCOUNTED_MEMORY: [i64; 6] = {
    use libc::*;
    [SYS_memfd_create, SYS_memfd_secret, SYS_shmget, SYS_msgget, SYS_semget, SYS_mq_open]
};

/// Gives the descriptor on which a supervised network's requests, and word of an agent's signals, arrive.
pub(crate) fn confine(isolation: Isolation, limits: Limits, is_agent: bool) -> Result<Option<OwnedFd>> {
    reset_process_state()?;
    if isolation == Isolation::None {
        return Ok(None);
    }
    // Before Linux 5.14 the count covers all of the user's processes, not just this namespace's.
    if host::kernel_is_at_least(5, 14) {
        let ceiling = getrlimit(Resource::RLIMIT_NPROC)?.1.min(limits.processes * 2);
        setrlimit(Resource::RLIMIT_NPROC, ceiling, ceiling)?;
    }
    if is_agent {
        // This also bounds the descriptors that are in transit in a socket, where nobody can count them.
        let (usual, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, usual.min(MAX_DESCRIPTORS), most.min(MAX_DESCRIPTORS))?;
    }
    caps::clear(None, caps::CapSet::Bounding).context("cannot drop capabilities")?;
    caps::clear(None, caps::CapSet::Permitted).context("cannot drop capabilities")?;
    nix::sys::prctl::set_no_new_privs()?;
    restrict_files().context("cannot apply Landlock")?;
    // Seccomp comes last, so that it need not allow the calls above.
    let mut denied = denied_calls()?;
    let supervised = isolation == Isolation::SupervisedNetwork;
    if supervised {
        denied.extend(unsupervisable_calls()?);
    }
    let mut program = outdated_interfaces();
    program.extend(compile(denied, SeccompAction::Errno(libc::EPERM as u32))?);
    seccompiler::apply_filter(&program).context("cannot load the seccomp filter")?;
    if is_agent {
        let missing = compile(uncounted_memory()?, SeccompAction::Errno(libc::ENOSYS as u32))?;
        seccompiler::apply_filter(&missing).context("cannot load the seccomp filter")?;
    }
    // Before Linux 5.5, a call cannot be let through once its notification has been seen.
    let mut watched = if is_agent && host::kernel_is_at_least(5, 5) { deadly_signals()? } else { Rules::new() };
    if supervised {
        watched.extend(handover::SUPERVISED.map(|call| (call, Vec::new())));
        return notify_supervisor(watched).map(Some);
    }
    // A container around us may hold the one listener that the kernel allows.
    Ok((!watched.is_empty()).then(|| notify_supervisor(watched).ok()).flatten())
}

fn uncounted_memory() -> Result<Rules> {
    let mut rules: Rules = UNCOUNTED_MEMORY.iter().map(|call| (*call, Vec::new())).collect();
    // All of such a mapping stays for as long as one page of it is mapped.
    rules.insert(libc::SYS_mmap, has_flag(3, libc::MAP_SHARED | libc::MAP_ANONYMOUS)?);
    // A page that is lent to a pipe stays after it is unmapped.
    rules.insert(libc::SYS_vmsplice, Vec::new());
    Ok(rules)
}

fn deadly_signals() -> Result<Rules> {
    let sends = |index: u8, signal: i32| Ok(SeccompRule::new(vec![argument(index, SeccompCmpOp::Eq, signal.into())?])?);
    let rules = |index: u8| witness::DEADLY.iter().map(|signal| sends(index, *signal)).collect::<Result<Vec<_>>>();
    witness::SENDERS.iter().map(|(call, index)| Ok((*call, rules(*index)?))).collect()
}

fn reset_process_state() -> Result<()> {
    // `nohup` and schedulers leave signals ignored, and tlapm stops its provers with SIGHUP.
    for signal in 1..libc::SIGRTMIN() {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    SigSet::empty().thread_set_mask()?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    // A stack overflow must not depend on the user's `ulimit -s`.
    let most = getrlimit(Resource::RLIMIT_STACK)?.1;
    setrlimit(Resource::RLIMIT_STACK, most.min(8 << 20), most)?;
    // Descriptors that the runner's own parent leaked must not lead out.
    for entry in std::fs::read_dir("/proc/self/fd")? {
        if let Ok(fd @ 3..) = entry?.file_name().to_string_lossy().parse::<i32>() {
            // SAFETY: setting a flag on a descriptor touches no memory.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}

/// A second wall behind the read-only mounts. Kernels without Landlock skip it.
fn restrict_files() -> Result<()> {
    let abi = ABI::V3;
    Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .scope(Scope::AbstractUnixSocket | Scope::Signal)?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(mounts::WRITABLE.iter().chain(&["/dev"]), AccessFs::from_all(abi)))?
        .restrict_self()?;
    Ok(())
}

fn argument(index: u8, test: SeccompCmpOp, value: i64) -> Result<SeccompCondition> {
    Ok(SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)?)
}

fn has_flag(index: u8, flag: i32) -> Result<Vec<SeccompRule>> {
    Ok(vec![SeccompRule::new(vec![argument(index, SeccompCmpOp::MaskedEq(flag as u64), flag.into())?])?])
}

fn is_none_of(index: u8, values: &[i32]) -> Result<SeccompRule> {
    Ok(SeccompRule::new(
        values.iter().map(|value| argument(index, SeccompCmpOp::Ne, (*value).into())).collect::<Result<_>>()?,
    )?)
}

fn denied_calls() -> Result<Rules> {
    let mut rules: Rules = DENIED.iter().map(|call| (*call, Vec::new())).collect();
    rules.insert(libc::SYS_clone, has_flag(0, libc::CLONE_NEWUSER)?);
    let typing_into_the_terminal = [libc::TIOCSTI, libc::TIOCLINUX]
        .map(|request| Ok(SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, request as i64)?])?));
    rules.insert(libc::SYS_ioctl, typing_into_the_terminal.into_iter().collect::<Result<_>>()?);
    // Other families, such as AF_VSOCK, ignore network namespaces.
    rules.insert(
        libc::SYS_socket,
        vec![is_none_of(0, &[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK])?],
    );
    Ok(rules)
}

/// On the host's network, whatever can name an address without `connect` or `bind` is denied outright.
fn unsupervisable_calls() -> Result<Rules> {
    let kind_is = |kind: i32| Ok(SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind.into())?])?);
    let connectionless =
        || [libc::SOCK_DGRAM, libc::SOCK_RAW, libc::SOCK_RDM].into_iter().map(kind_is).collect::<Result<Vec<_>>>();
    let mut sockets = connectionless()?;
    sockets.extend([
        is_none_of(0, &[libc::AF_UNIX, libc::AF_INET])?,
        is_none_of(2, &[0, libc::IPPROTO_TCP])?,
        kind_is(libc::SOCK_SEQPACKET)?,
    ]);
    let mut pairs = connectionless()?;
    pairs.push(is_none_of(0, &[libc::AF_UNIX])?);
    Ok(Rules::from([
        (libc::SYS_socket, sockets),
        (libc::SYS_socketpair, pairs),
        (libc::SYS_sendto, has_flag(3, libc::MSG_FASTOPEN)?),
        (libc::SYS_sendmsg, has_flag(2, libc::MSG_FASTOPEN)?),
        (libc::SYS_sendmmsg, has_flag(3, libc::MSG_FASTOPEN)?),
    ]))
}

fn compile(rules: Rules, action: SeccompAction) -> Result<BpfProgram> {
    let architecture = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, action, architecture)?.try_into()?)
}

/// Answers ENOSYS to x32 calls, whose numbers the rules would miss, and to `clone3`, whose flags
/// a filter cannot read. The C library then falls back on `clone`.
fn outdated_interfaces() -> BpfProgram {
    const X32_BIT: u32 = 0x4000_0000;
    let instruction = |code: u32, jt, jf, k| sock_filter { code: code as u16, jt, jf, k };
    vec![
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 0, X32_BIT),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 0, 1, libc::SYS_clone3 as u32),
        instruction(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}

fn notify_supervisor(calls: Rules) -> Result<OwnedFd> {
    // seccompiler has no action for notifications, so another is compiled and then swapped.
    let mut program = compile(calls, SeccompAction::Trace(0))?;
    let returns = program.iter_mut().filter(|step| u32::from(step.code) == libc::BPF_RET | libc::BPF_K);
    returns.filter(|step| step.k == libc::SECCOMP_RET_TRACE).for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
    let header = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr().cast() };
    // SAFETY: `header` describes `program`, which outlives the call and is laid out as the kernel's sock_filter.
    let fd = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER, &header)
    };
    let fd = Errno::result(fd).context("cannot supervise the network with seccomp")?;
    // SAFETY: the call has just made this descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}
