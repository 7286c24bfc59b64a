//! The calls in which threads wait for locks.
//!
//! A pthread lock that looks free is passed straight on, so a wait is missed only if another thread takes the lock in
//! the next few nanoseconds. The offsets are those of glibc's `struct_mutex.h` and `struct_rwlock.h`.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use libc::{c_int, c_long, c_void, clockid_t, timespec};
use tailcone_core::{interrupt, locks, process, sandbox};

use crate::next;

/// How to tell from a lock's words that a call would have to wait.
struct Shape {
    class: &'static str,
    /// The bits of the first word that are in the way.
    blocking: u32,
    /// The word that names the thread which has the lock to itself.
    owner: usize,
}

const MUTEX: Shape = Shape { class: "pthread_mutex_t", blocking: !0, owner: 2 };
/// The lowest bit is a phase that outlasts the writer, the next is the writer, and the rest are readers.
const READING: Shape = Shape { class: "pthread_rwlock_t", blocking: 2, owner: 6 };
const WRITING: Shape = Shape { blocking: !1, ..READING };

/// # Safety
/// `lock` is a lock that has this word.
#[inline(always)]
unsafe fn word(lock: *mut c_void, index: usize) -> u32 {
    // SAFETY: as the caller promises.
    unsafe { AtomicU32::from_ptr(lock.cast::<u32>().add(index)) }.load(Relaxed)
}

macro_rules! lock_hooks {
    ($(fn $name:ident($lock:ident $(, $argument:ident: $type:ty)*) as $shape:ident;)*) => {$(
        #[inline(always)]
        pub unsafe fn $name($lock: *mut c_void $(, $argument: $type)*) -> c_int {
            #[cold]
            #[inline(never)]
            unsafe extern "C" fn held($lock: *mut c_void $(, $argument: $type)*) -> c_int {
                // SAFETY: the arguments are the caller's.
                let (owner, wait) = unsafe { (word($lock, $shape.owner), || next::$name($lock $(, $argument)*)) };
                if process::is_own_thread(owner) { wait() } else { locks::contended($shape.class, $lock.addr(), owner, wait) }
            }
            // SAFETY: the same.
            unsafe {
                if word($lock, 0) & $shape.blocking == 0 { next::$name($lock $(, $argument)*) } else { held($lock $(, $argument)*) }
            }
        }
    )*};
}

lock_hooks! {
    fn pthread_mutex_lock(lock) as MUTEX;
    fn pthread_mutex_timedlock(lock, until: *const timespec) as MUTEX;
    fn pthread_mutex_clocklock(lock, clock: clockid_t, until: *const timespec) as MUTEX;
    fn pthread_rwlock_rdlock(lock) as READING;
    fn pthread_rwlock_timedrdlock(lock, until: *const timespec) as READING;
    fn pthread_rwlock_clockrdlock(lock, clock: clockid_t, until: *const timespec) as READING;
    fn pthread_rwlock_wrlock(lock) as WRITING;
    fn pthread_rwlock_timedwrlock(lock, until: *const timespec) as WRITING;
    fn pthread_rwlock_clockwrlock(lock, clock: clockid_t, until: *const timespec) as WRITING;
}

/// Whether a futex call has the form that Rust's locks or parking_lot's wait with. Rust parks with all ones, and its
/// locks have no deadline.
fn may_await_lock(operation: c_int, expected: u32, deadline: usize) -> bool {
    match operation & !libc::FUTEX_PRIVATE_FLAG {
        libc::FUTEX_WAIT_BITSET => deadline == 0 && expected != u32::MAX,
        libc::FUTEX_WAIT => expected == 1,
        _ => false,
    }
}

/// `syscall`, for the few numbers that the trampoline does not pass straight on.
pub unsafe extern "C" fn watched_syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: the arguments are the caller's.
    let call = || unsafe { next::syscall(number, a, b, c, d, e, f) };
    match number {
        libc::SYS_futex if may_await_lock(b as c_int, c as u32, d) => return locks::contended("", a, 0, call),
        libc::SYS_rt_sigaction if a as c_int == interrupt::SIGNAL && b != 0 => interrupt::uninstall(),
        // SAFETY: the caller's contract.
        _ => _ = unsafe { sandbox::before_call(number, [a, b, c]) },
    }
    call()
}
