//! The calls by which a process ends, becomes another program, learns how a child ended, or gives up rights.

use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;

use libc::{c_char, c_int, c_void, id_t, idtype_t, pid_t, pthread_attr_t, pthread_t, rusage, siginfo_t, uid_t};
use tailcone_core::{keeper_link, log, process, spawn, stack};

use crate::next;

pub type Strings = *const *const c_char;
pub use spawn::ThreadMain;

pub unsafe fn _exit(status: c_int) {
    process::exiting(status);
    // SAFETY: any status is valid.
    unsafe { next::_exit(status) }
}

pub use _exit as _Exit;

/// Each announces the `exec`, naming the program by the argument after `as`.
macro_rules! exec_hooks {
    ($(fn $name:ident($($argument:ident: $type:ty),*) as $path:expr;)*) => {$(
        pub unsafe fn $name($($argument: $type),*) -> c_int {
            // SAFETY: the caller's contract. A bad path is left for the kernel to refuse.
            unsafe { process::replacing(text($path).map_or(b"", CStr::to_bytes), || next::$name($($argument),*)) }
        }
    )*};
}

exec_hooks! {
    fn execve(path: *const c_char, arguments: Strings, environment: Strings) as path;
    fn execv(path: *const c_char, arguments: Strings) as path;
    fn execvp(path: *const c_char, arguments: Strings) as path;
    fn execvpe(path: *const c_char, arguments: Strings, environment: Strings) as path;
    fn fexecve(file: c_int, arguments: Strings, environment: Strings) as core::ptr::null();
    fn execveat(folder: c_int, path: *const c_char, arguments: Strings, environment: Strings, flags: c_int) as path;
}

/// # Safety
/// If its start is readable, the string is terminated.
unsafe fn text<'a>(string: *const c_char) -> Option<&'a CStr> {
    // SAFETY: see above.
    stack::is_readable(string.addr() as u64 & !7).then(|| unsafe { CStr::from_ptr(string) })
}

// libc's `execl` family calls `execve` directly, past its hook. The trampolines pass these their list as an array.

pub unsafe extern "C" fn execl(path: *const c_char, list: Strings) -> c_int {
    // SAFETY: the list ends with null.
    unsafe { execv(path, list) }
}

pub unsafe extern "C" fn execlp(path: *const c_char, list: Strings) -> c_int {
    // SAFETY: the list ends with null.
    unsafe { execvp(path, list) }
}

pub unsafe extern "C" fn execle(path: *const c_char, list: Strings) -> c_int {
    // SAFETY: the list has a null after its first item, and the environment follows that.
    unsafe {
        let end = (1..).find(|&index| (*list.add(index)).is_null()).unwrap_or(1);
        execve(path, list, (*list.add(end + 1)).cast())
    }
}

/// Each lends the call a place for the status if its caller wants none.
macro_rules! wait_hooks {
    ($(fn $name:ident($($argument:ident: $type:ty),*) into $status:ident;)*) => {$(
        pub unsafe fn $name($($argument: $type),*) -> pid_t {
            let mut spare = 0;
            let $status = if $status.is_null() { &raw mut spare } else { $status };
            // SAFETY: the caller's contract. The status is read only after the kernel has written it.
            unsafe {
                let child = next::$name($($argument),*);
                if child > 0 && (libc::WIFEXITED(*$status) || libc::WIFSIGNALED(*$status)) {
                    process::reaped(child as u32, *$status);
                }
                child
            }
        }
    )*};
}

wait_hooks! {
    fn wait(status: *mut c_int) into status;
    fn waitpid(pid: pid_t, status: *mut c_int, options: c_int) into status;
    fn wait3(status: *mut c_int, options: c_int, usage: *mut rusage) into status;
    fn wait4(pid: pid_t, status: *mut c_int, options: c_int, usage: *mut rusage) into status;
}

pub unsafe fn waitid(kind: idtype_t, id: id_t, info: *mut siginfo_t, options: c_int) -> c_int {
    const CORE_DUMPED: c_int = 0x80;
    // SAFETY: the caller's contract. Linux fills `info` on success, with a pid of 0 if no child was ready.
    unsafe {
        let result = next::waitid(kind, id, info, options);
        if let Some(info) = info.as_ref().filter(|info| result == 0 && info.si_pid() > 0) {
            match info.si_code {
                libc::CLD_EXITED => process::reaped(info.si_pid() as u32, libc::W_EXITCODE(info.si_status(), 0)),
                libc::CLD_KILLED => process::reaped(info.si_pid() as u32, info.si_status()),
                libc::CLD_DUMPED => process::reaped(info.si_pid() as u32, info.si_status() | CORE_DUMPED),
                _ => {}
            }
        }
        result
    }
}

/// After these a forked child could not make its box.
macro_rules! box_first_hooks {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub unsafe fn $name($($argument: $type),*) -> c_int {
            process::open_box();
            // SAFETY: the caller's contract.
            unsafe { next::$name($($argument),*) }
        }
    )*};
}

box_first_hooks! {
    fn setuid(user: uid_t);
    fn seteuid(user: uid_t);
    fn setreuid(real: uid_t, effective: uid_t);
    fn setresuid(real: uid_t, effective: uid_t, saved: uid_t);
    fn chroot(path: *const c_char);
}

pub unsafe fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    main: ThreadMain,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the arguments are the caller's, or a function that goes on to call the caller's.
    spawn::create_thread(main, argument, |main, argument| unsafe {
        next::pthread_create(thread, attributes, main, argument)
    })
}

pub unsafe fn pthread_setname_np(thread: pthread_t, name: *const c_char) -> c_int {
    // SAFETY: the caller's contract.
    let (result, own) = unsafe { (next::pthread_setname_np(thread, name), libc::pthread_self()) };
    if thread == own {
        process::thread_renamed();
    }
    result
}

/// Hands the keeper a library that is named by its path, since such files are often deleted or rebuilt as soon as they
/// are loaded. It gives the real `dlopen`, for the trampoline to jump to.
pub unsafe extern "C" fn before_dlopen(path: *const c_char) -> *mut c_void {
    crate::startup::start();
    // SAFETY: `dlopen` takes null or a terminated string.
    if let Some(path) = unsafe { text(path) } {
        // The hook cannot see the result, so what an earlier call loaded is found only now.
        _ = stack::survey_modules();
        log!(log::LIBRARIES_LOADED, "Opening {}", tailcone_core::text::Lossy(path.to_bytes()));
        if path.to_bytes().contains(&b'/') {
            keeper_link::send_file(path);
        }
    }
    next::TABLE.dlopen.load(Relaxed)
}

pub unsafe fn dlclose(library: *mut c_void) -> c_int {
    _ = stack::survey_modules();
    // SAFETY: the caller's contract.
    let result = unsafe { next::dlclose(library) };
    _ = stack::survey_modules();
    result
}
