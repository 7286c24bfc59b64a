//! Datagrams from a recorded process to its keeper. They are sent without waiting and may be lost; the keeper also
//! polls, so they only make it quicker.
//!
//! Their main use is to hand over an open binary, which can then be read even if it is deleted a moment later.

use core::ffi::CStr;
use core::mem::MaybeUninit;

use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, IoSlice};
use rustix::net::{
    self, AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

use crate::recorder::CONFIG;

/// What a process tells its keeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    /// A binary of the process comes with this.
    Binary,
    /// The process could not make its box, and runs unrecorded.
    NoBox(Errno),
    /// The process cannot walk its stacks.
    NoStacks(Errno),
}

impl Message {
    fn to_bytes(self) -> [u8; 2] {
        match self {
            Self::Binary => [0, 0],
            Self::NoBox(error) => [1, error.raw_os_error() as u8],
            Self::NoStacks(error) => [2, error.raw_os_error() as u8],
        }
    }

    /// Reads a datagram.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        match *bytes {
            [0, _] => Some(Self::Binary),
            [1, error @ 1..=255] => Some(Self::NoBox(Errno::from_raw_os_error(error.into()))),
            [2, error @ 1..=255] => Some(Self::NoStacks(Errno::from_raw_os_error(error.into()))),
            _ => None,
        }
    }
}

/// Where the keeper of the run in `folder` listens: the folder's own name, in the abstract namespace. That needs no
/// space on any file system, and has no limit on the length of the folder's path.
pub fn address(folder: &[u8]) -> rustix::io::Result<SocketAddrUnix> {
    SocketAddrUnix::new_abstract_name(folder.rsplit(|&byte| byte == b'/').next().unwrap_or_default())
}

/// `None` if it did not arrive.
pub(crate) fn send(message: Message, file: Option<BorrowedFd>) -> Option<()> {
    let keeper = address(CONFIG.get()?.folder.to_bytes()).ok()?;
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, SocketFlags::CLOEXEC, None).ok()?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if file.is_some() {
        control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
    }
    let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
    net::sendmsg_addr(socket, &keeper, &[IoSlice::new(&message.to_bytes())], &mut control, flags).ok().map(drop)
}

/// Hands the binary at `path` to the keeper.
pub fn send_file(path: &CStr) {
    // O_PATH, because closing any other descriptor would drop the program's POSIX locks on that file.
    if let Some(file) = CONFIG.get().and_then(|_| fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()) {
        send(Message::Binary, Some(file.as_fd()));
    }
}
