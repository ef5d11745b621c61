//! The network of a sandbox on a kernel that allows no network namespace.
//!
//! The command's `connect`, `bind` and `listen` never run. Its init gets them as seccomp
//! notifications, borrows the socket, and makes the call itself with an address of its own
//! making, so changing an argument after it was checked gains nothing.

use std::fs;
use std::io::IoSliceMut;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{Backlog, SockaddrIn, bind, connect, getsockname, getsockopt, listen, sockopt};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::witness::Witness;

pub(crate) const SUPERVISED: [i64; 3] = [libc::SYS_connect, libc::SYS_bind, libc::SYS_listen];
const MAX_OWN_PORTS: usize = 256;

pub(crate) struct Supervisor {
    notifications: OwnedFd,
    gateway_port: Option<u16>,
    /// The sandbox's own servers, such as Isabelle's. Holding each socket keeps its port from passing to a stranger.
    own_ports: Vec<(u16, OwnedFd)>,
}

impl AsFd for Supervisor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.notifications.as_fd()
    }
}

impl Supervisor {
    pub(crate) fn new(notifications: OwnedFd, gateway_port: Option<u16>) -> Self {
        Self { notifications, gateway_port, own_ports: Vec::new() }
    }

    /// Answers one waiting call. A caller that has died meanwhile needs no answer.
    pub(crate) fn serve(&mut self, witness: &mut Witness) {
        // SAFETY: the kernel requires a zeroed seccomp_notif, and writes only that one.
        let request = unsafe {
            let mut request: libc::seccomp_notif = std::mem::zeroed();
            if libc::ioctl(self.notifications.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) != 0 {
                return;
            }
            request
        };
        let mut response = libc::seccomp_notif_resp { id: request.id, val: 0, error: 0, flags: 0 };
        if witness.see(&request.data) {
            response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        } else if let Err(errno) = self.perform(&request) {
            response.error = -(errno as i32);
        }
        // SAFETY: the kernel only reads `response`.
        unsafe { libc::ioctl(self.notifications.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }

    fn perform(&mut self, request: &libc::seccomp_notif) -> nix::Result<()> {
        let socket = borrow_descriptor(request.pid, request.data.args[0])?;
        let loopback = |port| SockaddrIn::from(SocketAddrV4::new(Ipv4Addr::LOCALHOST, port));
        let own_port = |socket: &OwnedFd| getsockname::<SockaddrIn>(socket.as_raw_fd()).map(|address| address.port());
        match i64::from(request.data.nr) {
            libc::SYS_connect => {
                let address = read_address(request)?;
                let is_listening = |(port, server): &(u16, OwnedFd)| {
                    *port == address.port() && getsockopt(server, sockopt::AcceptConn) == Ok(true)
                };
                let is_ours = self.gateway_port == Some(address.port()) || self.own_ports.iter().any(is_listening);
                if *address.ip() != Ipv4Addr::LOCALHOST || !is_ours {
                    return Err(Errno::ECONNREFUSED);
                }
                // A blocking connect to a full queue must not stall the limits, which this thread also enforces.
                nix::sys::socket::setsockopt(&socket, sockopt::SendTimeout, &nix::sys::time::TimeVal::new(1, 0))?;
                let connected = connect(socket.as_raw_fd(), &loopback(address.port()));
                nix::sys::socket::setsockopt(&socket, sockopt::SendTimeout, &nix::sys::time::TimeVal::new(0, 0))?;
                connected
            }
            libc::SYS_bind if read_address(request)?.port() == 0 && self.own_ports.len() < MAX_OWN_PORTS => {
                bind(socket.as_raw_fd(), &loopback(0))?;
                self.own_ports.push((own_port(&socket)?, socket));
                Ok(())
            }
            libc::SYS_listen if self.own_ports.iter().any(|(port, _)| own_port(&socket) == Ok(*port)) => {
                listen(&socket, Backlog::MAXCONN)
            }
            _ => Err(Errno::EACCES),
        }
    }
}

fn read_address(request: &libc::seccomp_notif) -> nix::Result<SocketAddrV4> {
    let mut raw = [0u8; 8];
    let remote = RemoteIoVec { base: request.data.args[1] as usize, len: raw.len() };
    process_vm_readv(Pid::from_raw(request.pid as i32), &mut [IoSliceMut::new(&mut raw)], &[remote])?;
    if i32::from(u16::from_ne_bytes([raw[0], raw[1]])) != libc::AF_INET {
        return Err(Errno::EACCES);
    }
    Ok(SocketAddrV4::new(Ipv4Addr::new(raw[4], raw[5], raw[6], raw[7]), u16::from_be_bytes([raw[2], raw[3]])))
}

/// A copy of descriptor `number` of the process that `thread` belongs to.
fn borrow_descriptor(thread: u32, number: u64) -> nix::Result<OwnedFd> {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).map_err(|_| Errno::ESRCH)?;
    let process: i32 =
        status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok()).ok_or(Errno::ESRCH)?;
    // SAFETY: both calls take only numbers, and each returns a new descriptor or an error.
    unsafe {
        let process = OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, process, 0))? as i32);
        Ok(OwnedFd::from_raw_fd(Errno::result(libc::syscall(
            libc::SYS_pidfd_getfd,
            process.as_raw_fd(),
            number as i32,
            0,
        ))? as i32))
    }
}
