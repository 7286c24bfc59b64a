//! The descriptors that the launcher has inherited, which are the program's.

use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_getfd};

use crate::procfs;

fn null_device() -> Option<OwnedFd> {
    rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).ok()
}

/// Keeps the launcher's own files off descriptors 0 to 2 if those are closed. The program still finds them closed.
pub fn occupy_standard() {
    while let Some(null) = null_device().filter(|null| null.as_raw_fd() <= 2) {
        _ = null.into_raw_fd();
    }
}

/// Lets go of every inherited descriptor but perhaps standard error, so that a pipe ends when the program closes it.
pub fn release_inherited(keep_stderr: bool) {
    let Some(null) = null_device() else { return };
    for number in
        procfs::ids_in("/proc/self/fd").map(|number| number as RawFd).filter(|&number| number != 2 || !keep_stderr)
    {
        // SAFETY: the launcher opens all its own files close-on-exec, so nothing in it owns one that is not. The number
        // stays taken, by the null device.
        unsafe {
            if fcntl_getfd(BorrowedFd::borrow_raw(number)).is_ok_and(|flags| !flags.contains(FdFlags::CLOEXEC)) {
                libc::dup3(null.as_raw_fd(), number, libc::O_CLOEXEC);
            }
        }
    }
}
