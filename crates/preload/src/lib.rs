//! The libc functions that tailcone interposes in a recorded program, and its C API.
//!
//! This crate defines no symbol of libc's itself, so linking it changes nothing. The command's build script compiles
//! two small shared libraries whose only lines are [`export_libc!`] and [`export_cxx_operators!`].
//!
//! Every hook has the contract of the function that it replaces, calls the next definition of that function, and
//! tells [`tailcone_core`] what happened. None changes a result or `errno`.

#![no_std]
#![expect(missing_docs, clippy::missing_safety_doc, reason = "each hook is the libc function of its name")]

#[cfg(feature = "c-api")]
pub mod api;
pub mod arch;
mod boehm;
#[cfg(feature = "c-api")]
mod control;
pub mod cxx;
pub mod heap;
#[cfg(feature = "c-api")]
mod held;
pub mod io;
mod jemalloc;
pub mod life;
pub mod locks;
pub mod mappings;
#[doc(hidden)]
pub mod next;
pub mod signals;
pub mod startup;
#[cfg(feature = "c-api")]
pub mod vm_api;

pub use libc;

/// The C API's header.
pub const HEADER: &str = include_str!("../tailcone.h");

/// Defines the panic handler that a library without `std` needs. No hook is written to panic.
#[macro_export]
macro_rules! abort_on_panic {
    () => {
        #[panic_handler]
        fn panic(_: &::core::panic::PanicInfo) -> ! {
            unsafe { $crate::libc::abort() }
        }
    };
}

/// Exports each hook under its own name.
#[macro_export]
macro_rules! export {
    ($($module:ident { $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)* })*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            unsafe { $crate::$module::$name($($argument),*) }
        }
    )*)*};
}

/// Makes the calling `cdylib` the preloaded recorder.
#[macro_export]
macro_rules! export_libc {
    () => {
        use $crate::libc::{c_char, c_int, c_void, clockid_t, id_t, idtype_t, off_t, pid_t, pthread_attr_t, pthread_t, rusage, siginfo_t, timespec, uid_t};
        use $crate::life::{Strings, ThreadMain};

        $crate::abort_on_panic!();
        $crate::export_trampolines!();
        $crate::export! {
            heap {
                fn malloc(size: usize) -> *mut c_void;
                fn calloc(count: usize, size: usize) -> *mut c_void;
                fn realloc(block: *mut c_void, size: usize) -> *mut c_void;
                fn reallocarray(block: *mut c_void, count: usize, size: usize) -> *mut c_void;
                fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int;
                fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void;
                fn memalign(alignment: usize, size: usize) -> *mut c_void;
                fn valloc(size: usize) -> *mut c_void;
                fn pvalloc(size: usize) -> *mut c_void;
                fn free(block: *mut c_void);
            }
            mappings {
                fn mmap(at: *mut c_void, len: usize, access: c_int, flags: c_int, file: c_int, offset: off_t) -> *mut c_void;
                fn mmap64(at: *mut c_void, len: usize, access: c_int, flags: c_int, file: c_int, offset: off_t) -> *mut c_void;
                fn mremap(old: *mut c_void, old_len: usize, len: usize, flags: c_int, at: *mut c_void) -> *mut c_void;
                fn mlockall(flags: c_int) -> c_int;
                fn munmap(start: *mut c_void, len: usize) -> c_int;
                fn mprotect(start: *mut c_void, len: usize, access: c_int) -> c_int;
            }
            life {
                fn _exit(status: c_int);
                fn _Exit(status: c_int);
                fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int;
                fn execv(path: *const c_char, arguments: Strings) -> c_int;
                fn execvp(path: *const c_char, arguments: Strings) -> c_int;
                fn execvpe(path: *const c_char, arguments: Strings, environment: Strings) -> c_int;
                fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int;
                fn execveat(folder: c_int, path: *const c_char, arguments: Strings, environment: Strings, flags: c_int) -> c_int;
                fn wait(status: *mut c_int) -> pid_t;
                fn waitpid(pid: pid_t, status: *mut c_int, options: c_int) -> pid_t;
                fn wait3(status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t;
                fn wait4(pid: pid_t, status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t;
                fn waitid(kind: idtype_t, id: id_t, info: *mut siginfo_t, options: c_int) -> c_int;
                fn setuid(user: uid_t) -> c_int;
                fn seteuid(user: uid_t) -> c_int;
                fn setreuid(real: uid_t, effective: uid_t) -> c_int;
                fn setresuid(real: uid_t, effective: uid_t, saved: uid_t) -> c_int;
                fn pthread_setname_np(thread: pthread_t, name: *const c_char) -> c_int;
                fn dlclose(library: *mut c_void) -> c_int;
                fn chroot(path: *const c_char) -> c_int;
                fn pthread_create(thread: *mut pthread_t, attributes: *const pthread_attr_t, main: ThreadMain, argument: *mut c_void) -> c_int;
            }
            signals {
                fn sigaction(signal: c_int, new: *const $crate::libc::sigaction, old: *mut $crate::libc::sigaction) -> c_int;
                fn signal(signal: c_int, handler: usize) -> usize;
                fn bsd_signal(signal: c_int, handler: usize) -> usize;
                fn sysv_signal(signal: c_int, handler: usize) -> usize;
                fn __sysv_signal(signal: c_int, handler: usize) -> usize;
                fn pthread_cancel(thread: pthread_t) -> c_int;
                fn prctl(what: c_int, how: usize, details: usize, d: usize, e: usize) -> c_int;
                fn sigaltstack(new: *const $crate::libc::stack_t, old: *mut $crate::libc::stack_t) -> c_int;
            }
            locks {
                fn pthread_mutex_lock(lock: *mut c_void) -> c_int;
                fn pthread_mutex_timedlock(lock: *mut c_void, until: *const timespec) -> c_int;
                fn pthread_mutex_clocklock(lock: *mut c_void, clock: clockid_t, until: *const timespec) -> c_int;
                fn pthread_rwlock_rdlock(lock: *mut c_void) -> c_int;
                fn pthread_rwlock_timedrdlock(lock: *mut c_void, until: *const timespec) -> c_int;
                fn pthread_rwlock_clockrdlock(lock: *mut c_void, clock: clockid_t, until: *const timespec) -> c_int;
                fn pthread_rwlock_wrlock(lock: *mut c_void) -> c_int;
                fn pthread_rwlock_timedwrlock(lock: *mut c_void, until: *const timespec) -> c_int;
                fn pthread_rwlock_clockwrlock(lock: *mut c_void, clock: clockid_t, until: *const timespec) -> c_int;
            }
            io {
                fn read(file: c_int, bytes: *mut c_void, len: usize) -> isize;
                fn __read_chk(file: c_int, bytes: *mut c_void, len: usize, room: usize) -> isize;
                fn pread(file: c_int, bytes: *mut c_void, len: usize, at: off_t) -> isize;
                fn pread64(file: c_int, bytes: *mut c_void, len: usize, at: off_t) -> isize;
                fn readv(file: c_int, parts: *const c_void, count: c_int) -> isize;
                fn recv(file: c_int, bytes: *mut c_void, len: usize, flags: c_int) -> isize;
                fn recvfrom(file: c_int, bytes: *mut c_void, len: usize, flags: c_int, peer: *mut c_void, peer_len: *mut c_void) -> isize;
                fn recvmsg(file: c_int, message: *mut c_void, flags: c_int) -> isize;
                fn pwrite(file: c_int, bytes: *const c_void, len: usize, at: off_t) -> isize;
                fn pwrite64(file: c_int, bytes: *const c_void, len: usize, at: off_t) -> isize;
                fn writev(file: c_int, parts: *const c_void, count: c_int) -> isize;
                fn send(file: c_int, bytes: *const c_void, len: usize, flags: c_int) -> isize;
                fn sendto(file: c_int, bytes: *const c_void, len: usize, flags: c_int, peer: *const c_void, peer_len: u32) -> isize;
                fn sendmsg(file: c_int, message: *const c_void, flags: c_int) -> isize;
                fn write(file: c_int, bytes: *const c_void, len: usize) -> isize;
                fn fsync(file: c_int) -> c_int;
                fn fdatasync(file: c_int) -> c_int;
            }
            startup {
                fn __asan_default_options() -> *const c_char;
            }
        }

        #[used]
        #[unsafe(link_section = ".init_array")]
        static CONSTRUCTOR: extern "C" fn() = $crate::startup::constructor;
    };
}
