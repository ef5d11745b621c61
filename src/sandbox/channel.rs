//! Messages with file descriptors attached, over a Unix stream socket.

use std::io::{IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use anyhow::{Result, ensure};
use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize, fds: &[RawFd]) -> Result<()> {
    let body = postcard::to_stdvec(message)?;
    let length = (body.len() as u64).to_ne_bytes();
    let rights = [ControlMessage::ScmRights(fds)];
    retry(|| sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&length)], &rights, MsgFlags::MSG_NOSIGNAL, None))?;
    Ok(socket.write_all(&body)?)
}

pub(crate) struct Received<T> {
    pub message: T,
    pub fds: Vec<OwnedFd>,
}

pub(crate) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> Result<Received<T>> {
    let mut length = [0; 8];
    let (count, fds) = retry(|| {
        let mut space = nix::cmsg_space!([RawFd; 3]);
        let mut buffers = [IoSliceMut::new(&mut length)];
        let received = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
        let mut fds = Vec::new();
        for message in received.cmsgs()? {
            if let ControlMessageOwned::ScmRights(raw) = message {
                // SAFETY: the kernel has just made these descriptors, and nothing else knows them.
                fds.extend(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
            }
        }
        Ok((received.bytes, fds))
    })?;
    ensure!(count == length.len(), "the sandbox's helper was killed");
    let mut body = vec![0; u64::from_ne_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    Ok(Received { message: postcard::from_bytes(&body)?, fds })
}

fn retry<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return result,
        }
    }
}
