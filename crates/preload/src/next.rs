//! The next definition of each interposed function: libc's, or that of a library preloaded after this one.
//!
//! Each pointer starts at a stub that runs the start-up and then calls again. So a hook needs no "am I ready?" test,
//! and works however early the loader or another library's constructor calls it.

use core::ffi::CStr;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{
    MAP_FAILED, c_char, c_int, c_long, c_void, clockid_t, id_t, idtype_t, off_t, pid_t, pthread_attr_t, pthread_t,
    rusage, siginfo_t, timespec, uid_t,
};

use crate::life::{Strings, ThreadMain};

/// The next definition of `name`.
pub fn look_up(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: a handle that is always valid.
    unsafe { tailcone_core::imports::look_up(libc::RTLD_NEXT, name) }
}

/// A function's name, for `dlsym`.
#[macro_export]
#[doc(hidden)]
macro_rules! c_name {
    ($name:ident) => {
        const {
            match ::core::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }
        }
    };
}

/// After `else` comes the result when there is no such function, or when the search for it calls it.
macro_rules! next_functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty, else $missing:expr)?;)*) => {
        pub struct Table {
            $(pub $name: AtomicPtr<c_void>,)*
        }

        pub static TABLE: Table = Table { $($name: AtomicPtr::new(stubs::$name as *mut c_void),)* };

        pub fn resolve() {
            $(if let Some(address) = look_up(crate::c_name!($name)) {
                TABLE.$name.store(address, Relaxed);
            })*
        }

        $(
            #[inline(always)]
            pub unsafe fn $name($($argument: $type),*) $(-> $result)? {
                type Function = unsafe extern "C" fn($($type),*) $(-> $result)?;
                // SAFETY: the pointer is the stub or the function of this name, whose contract the caller keeps.
                unsafe { core::mem::transmute::<*mut c_void, Function>(TABLE.$name.load(Relaxed))($($argument),*) }
            }
        )*

        mod stubs {
            use super::*;
            $(pub unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
                crate::startup::start();
                if TABLE.$name.load(Relaxed) == $name as *mut c_void {
                    // SAFETY: the calling thread's own `errno`.
                    unsafe { *libc::__errno_location() = libc::ENOSYS };
                    return $($missing)?;
                }
                // SAFETY: the caller keeps the function's contract.
                unsafe { super::$name($($argument),*) }
            })*
        }
    };
}

// The allocator and what it calls come first, because a search that fails allocates its message.
next_functions! {
    fn malloc(size: usize) -> *mut c_void, else null_mut();
    fn free(block: *mut c_void);
    fn calloc(count: usize, size: usize) -> *mut c_void, else null_mut();
    fn realloc(block: *mut c_void, size: usize) -> *mut c_void, else null_mut();
    fn mmap(at: *mut c_void, len: usize, access: c_int, flags: c_int, file: c_int, offset: off_t) -> *mut c_void, else MAP_FAILED;
    fn mremap(old: *mut c_void, old_len: usize, len: usize, flags: c_int, at: *mut c_void) -> *mut c_void, else MAP_FAILED;
    fn munmap(start: *mut c_void, len: usize) -> c_int, else -1;
    fn mprotect(start: *mut c_void, len: usize, access: c_int) -> c_int, else -1;
    fn syscall(number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> c_long, else -1;
    fn pthread_mutex_lock(lock: *mut c_void) -> c_int, else 0;
    fn read(file: c_int, bytes: *mut c_void, len: usize) -> isize, else -1;
    fn mlockall(flags: c_int) -> c_int, else -1;
    fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int, else libc::ENOMEM;
    fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void, else null_mut();
    fn memalign(alignment: usize, size: usize) -> *mut c_void, else null_mut();
    fn _exit(status: c_int);
    fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int, else -1;
    fn execv(path: *const c_char, arguments: Strings) -> c_int, else -1;
    fn execvp(path: *const c_char, arguments: Strings) -> c_int, else -1;
    fn execvpe(path: *const c_char, arguments: Strings, environment: Strings) -> c_int, else -1;
    fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int, else -1;
    fn execveat(folder: c_int, path: *const c_char, arguments: Strings, environment: Strings, flags: c_int) -> c_int, else -1;
    fn wait(status: *mut c_int) -> pid_t, else -1;
    fn waitpid(pid: pid_t, status: *mut c_int, options: c_int) -> pid_t, else -1;
    fn wait3(status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t, else -1;
    fn wait4(pid: pid_t, status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t, else -1;
    fn waitid(kind: idtype_t, id: id_t, info: *mut siginfo_t, options: c_int) -> c_int, else -1;
    fn setuid(user: uid_t) -> c_int, else -1;
    fn seteuid(user: uid_t) -> c_int, else -1;
    fn setreuid(real: uid_t, effective: uid_t) -> c_int, else -1;
    fn setresuid(real: uid_t, effective: uid_t, saved: uid_t) -> c_int, else -1;
    fn chroot(path: *const c_char) -> c_int, else -1;
    fn pthread_create(thread: *mut pthread_t, attributes: *const pthread_attr_t, main: ThreadMain, argument: *mut c_void) -> c_int, else libc::EAGAIN;
    fn sigaction(signal: c_int, new: *const libc::sigaction, old: *mut libc::sigaction) -> c_int, else -1;
    fn signal(signal: c_int, handler: usize) -> usize, else libc::SIG_ERR;
    fn __sysv_signal(signal: c_int, handler: usize) -> usize, else libc::SIG_ERR;
    fn sigaltstack(new: *const libc::stack_t, old: *mut libc::stack_t) -> c_int, else -1;
    fn pthread_setname_np(thread: pthread_t, name: *const c_char) -> c_int, else libc::ENOSYS;
    fn pthread_cancel(thread: pthread_t) -> c_int, else libc::ENOSYS;
    fn prctl(what: c_int, how: usize, details: usize, d: usize, e: usize) -> c_int, else -1;
    fn write(file: c_int, bytes: *const c_void, len: usize) -> isize, else -1;
    fn pthread_mutex_timedlock(lock: *mut c_void, until: *const timespec) -> c_int, else libc::ENOSYS;
    fn pthread_mutex_clocklock(lock: *mut c_void, clock: clockid_t, until: *const timespec) -> c_int, else libc::ENOSYS;
    fn pthread_rwlock_rdlock(lock: *mut c_void) -> c_int, else libc::ENOSYS;
    fn pthread_rwlock_timedrdlock(lock: *mut c_void, until: *const timespec) -> c_int, else libc::ENOSYS;
    fn pthread_rwlock_clockrdlock(lock: *mut c_void, clock: clockid_t, until: *const timespec) -> c_int, else libc::ENOSYS;
    fn pthread_rwlock_wrlock(lock: *mut c_void) -> c_int, else libc::ENOSYS;
    fn pthread_rwlock_timedwrlock(lock: *mut c_void, until: *const timespec) -> c_int, else libc::ENOSYS;
    fn pthread_rwlock_clockwrlock(lock: *mut c_void, clock: clockid_t, until: *const timespec) -> c_int, else libc::ENOSYS;
    fn __read_chk(file: c_int, bytes: *mut c_void, len: usize, room: usize) -> isize, else -1;
    fn pread(file: c_int, bytes: *mut c_void, len: usize, at: off_t) -> isize, else -1;
    fn pread64(file: c_int, bytes: *mut c_void, len: usize, at: off_t) -> isize, else -1;
    fn readv(file: c_int, parts: *const c_void, count: c_int) -> isize, else -1;
    fn recv(file: c_int, bytes: *mut c_void, len: usize, flags: c_int) -> isize, else -1;
    fn recvfrom(file: c_int, bytes: *mut c_void, len: usize, flags: c_int, peer: *mut c_void, peer_len: *mut c_void) -> isize, else -1;
    fn recvmsg(file: c_int, message: *mut c_void, flags: c_int) -> isize, else -1;
    fn pwrite(file: c_int, bytes: *const c_void, len: usize, at: off_t) -> isize, else -1;
    fn pwrite64(file: c_int, bytes: *const c_void, len: usize, at: off_t) -> isize, else -1;
    fn writev(file: c_int, parts: *const c_void, count: c_int) -> isize, else -1;
    fn send(file: c_int, bytes: *const c_void, len: usize, flags: c_int) -> isize, else -1;
    fn sendto(file: c_int, bytes: *const c_void, len: usize, flags: c_int, peer: *const c_void, peer_len: u32) -> isize, else -1;
    fn sendmsg(file: c_int, message: *const c_void, flags: c_int) -> isize, else -1;
    fn fsync(file: c_int) -> c_int, else -1;
    fn fdatasync(file: c_int) -> c_int, else -1;
    fn dlclose(library: *mut c_void) -> c_int, else -1;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void, else null_mut();
}
