//! The calls that read and write files and sockets.

use libc::{c_int, c_void, off_t};
use tailcone_core::io::Call;
use tailcone_core::panic;

use crate::next;

macro_rules! io_hooks {
    ($(fn $name:ident($file:ident: c_int $(, $argument:ident: $type:ty)*) -> $result:ty as $call:expr;)*) => {$(
        #[inline(always)]
        pub unsafe fn $name($file: c_int $(, $argument: $type)*) -> $result {
            // SAFETY: the arguments are the caller's.
            $call.timed($file, || unsafe { next::$name($file $(, $argument)*) } as isize) as $result
        }
    )*};
}

io_hooks! {
    fn read(file: c_int, bytes: *mut c_void, len: usize) -> isize as Call::Read;
    fn __read_chk(file: c_int, bytes: *mut c_void, len: usize, room: usize) -> isize as Call::Read;
    fn pread(file: c_int, bytes: *mut c_void, len: usize, at: off_t) -> isize as Call::Read;
    fn pread64(file: c_int, bytes: *mut c_void, len: usize, at: off_t) -> isize as Call::Read;
    fn readv(file: c_int, parts: *const c_void, count: c_int) -> isize as Call::Read;
    fn recv(file: c_int, bytes: *mut c_void, len: usize, flags: c_int) -> isize as Call::Read;
    fn recvfrom(file: c_int, bytes: *mut c_void, len: usize, flags: c_int, peer: *mut c_void, peer_len: *mut c_void) -> isize as Call::Read;
    fn recvmsg(file: c_int, message: *mut c_void, flags: c_int) -> isize as Call::Read;
    fn pwrite(file: c_int, bytes: *const c_void, len: usize, at: off_t) -> isize as Call::Write;
    fn pwrite64(file: c_int, bytes: *const c_void, len: usize, at: off_t) -> isize as Call::Write;
    fn writev(file: c_int, parts: *const c_void, count: c_int) -> isize as Call::Write;
    fn send(file: c_int, bytes: *const c_void, len: usize, flags: c_int) -> isize as Call::Write;
    fn sendto(file: c_int, bytes: *const c_void, len: usize, flags: c_int, peer: *const c_void, peer_len: u32) -> isize as Call::Write;
    fn sendmsg(file: c_int, message: *const c_void, flags: c_int) -> isize as Call::Write;
    fn fsync(file: c_int) -> c_int as Call::Force { with_metadata: true };
    fn fdatasync(file: c_int) -> c_int as Call::Force { with_metadata: false };
}

/// An unmodified Rust program has no other sign of a panic that unwinds than the message that it writes.
#[inline(always)]
pub unsafe fn write(file: c_int, bytes: *const c_void, len: usize) -> isize {
    // SAFETY: the arguments are the caller's, and the kernel has just read as many bytes as it wrote.
    unsafe {
        let written = Call::Write.timed(file, || next::write(file, bytes, len));
        if file == libc::STDERR_FILENO && written > 0 && !bytes.is_null() {
            panic::record_if_printed(core::slice::from_raw_parts(bytes.cast(), written as usize));
        }
        written
    }
}
