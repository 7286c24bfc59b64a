//! The keeper's end of [`tailcone_core::keeper_link`].

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::net::{self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketFlags, SocketType};
use rustix::process::geteuid;
use tailcone_core::keeper_link::{Message, address};

pub struct Link(OwnedFd);

pub struct Received {
    pub pid: u32,
    pub message: Message,
    pub file: Option<OwnedFd>,
}

impl Link {
    pub fn bind(run_folder: &Path) -> io::Result<Self> {
        let socket = net::socket_with(
            AddressFamily::UNIX,
            SocketType::DGRAM,
            SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
            None,
        )?;
        net::sockopt::set_socket_passcred(&socket, true)?;
        net::bind(&socket, &address(run_folder.as_os_str().as_encoded_bytes())?)?;
        Ok(Self(socket))
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// The next datagram that makes sense, if one is waiting.
    pub fn receive(&self) -> Option<Received> {
        let (mut bytes, mut space) =
            ([0; 8], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1), ScmCredentials(1))]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let len = net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)
            .ok()?
            .bytes;
        let (mut sender, mut file) = (None, None);
        for part in control.drain() {
            match part {
                RecvAncillaryMessage::ScmCredentials(credentials) => sender = Some(credentials),
                RecvAncillaryMessage::ScmRights(mut files) => file = files.next(),
                _ => {}
            }
        }
        // Anyone can send to the address. A program that has dropped its rights may say that it goes unrecorded, but
        // only this user may offer a file.
        let sender = sender?;
        let file = file.filter(|_| sender.uid == geteuid());
        Some(Received {
            pid: sender.pid.as_raw_nonzero().get() as u32,
            message: Message::parse(bytes.get(..len)?)?,
            file,
        })
    }
}
