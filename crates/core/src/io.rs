//! Slow calls on files and sockets.

use core::ffi::c_int;
use core::net::SocketAddr;

use rustix::fd::BorrowedFd;
use rustix::fs::{self, FileType};
use rustix::net::sockopt::{Timeout, socket_timeout};

use crate::clock;
use crate::event::{BuiltIn, EventType};
use crate::text::{Lossy, Text};

/// What a call does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    /// It gives the bytes that it read.
    Read,
    /// It gives the bytes that it wrote.
    Write,
    /// It waits for the disk.
    Force {
        /// Whether it does for the file's metadata too.
        with_metadata: bool,
    },
}

impl Call {
    /// For a file and for a socket.
    #[inline(always)]
    fn event_types(self) -> [&'static EventType; 2] {
        match self {
            Self::Read => [BuiltIn::FileRead, BuiltIn::SocketRead],
            Self::Write => [BuiltIn::FileWrite, BuiltIn::SocketWrite],
            Self::Force { .. } => [BuiltIn::FileForce; 2],
        }
        .map(EventType::of)
    }

    /// Runs `make`, which makes the call on `file`, and records it if it takes long.
    #[inline(always)]
    pub fn timed(self, file: c_int, make: impl FnOnce() -> isize) -> isize {
        let [on_file, on_socket] = self.event_types();
        if !on_file.is_enabled() && !on_socket.is_enabled() {
            return make();
        }
        let (start, result) = (clock::ticks(), make());
        let duration = clock::ticks().saturating_sub(start);
        if file >= 0 && (on_file.may_end(duration) || on_socket.may_end(duration)) {
            // SAFETY: it is only asked about, which is harmless even if another thread has closed it.
            self.record(unsafe { BorrowedFd::borrow_raw(file) }, start, result);
        }
        result
    }

    /// Pipes and terminals are left out, since waiting on them is being idle.
    #[cold]
    #[inline(never)]
    fn record(self, file: BorrowedFd, start: u64, result: isize) -> Option<()> {
        let ([on_file, on_socket], bytes) = (self.event_types(), result.max(0));
        match FileType::from_raw_mode(fs::fstat(file).ok()?.st_mode) {
            FileType::RegularFile | FileType::BlockDevice | FileType::Directory => {
                let (stamp, mut link, mut path) = (on_file.end(start)?, Text::<40>::new(), [0; 512]);
                let link =
                    link.terminated(format_args!("/proc/thread-self/fd/{}", rustix::fd::AsRawFd::as_raw_fd(&file)))?;
                let len = fs::readlinkat_raw(fs::CWD, link, &mut path).unwrap_or(0);
                let path = Lossy(path.get(..len)?);
                match self {
                    Self::Read => stamp.write(&(path, bytes, result == 0)),
                    Self::Write => stamp.write(&(path, bytes)),
                    Self::Force { with_metadata } => stamp.write(&(path, with_metadata)),
                }
            }
            FileType::Socket if !matches!(self, Self::Force { .. }) => {
                let (stamp, mut text) = (on_socket.end(start)?, Text::<64>::new());
                let peer =
                    rustix::net::getpeername(file).ok().flatten().and_then(|peer| SocketAddr::try_from(peer).ok());
                peer.map(|peer| text.format(format_args!("{}", peer.ip())));
                let (address, port) = (Lossy(text.clipped().bytes), peer.map_or(0, |peer| peer.port()));
                if self == Self::Write {
                    stamp.write(&(&address, &address, port, bytes));
                } else {
                    let timeout = socket_timeout(file, Timeout::Recv).ok().flatten().unwrap_or_default();
                    stamp.write(&(&address, &address, port, timeout, bytes, result == 0));
                }
            }
            _ => {}
        }
        Some(())
    }
}
