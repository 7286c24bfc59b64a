//! The locks of `std::sync`, which also record long waits as `jdk.JavaMonitorEnter`, with the thread that was in the way.
//!
//! Change the `use` line and nothing else. Under `tailcone run` the standard ones are recorded too, but with no owner.
//!
//! ```
//! use tailcone_core::sync::Mutex;
//!
//! static QUEUE: Mutex<Vec<u32>> = Mutex::new(Vec::new());
//! QUEUE.lock().unwrap().push(7);
//! ```

mod mutex;
mod rwlock;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
pub use std::sync::{LockResult, PoisonError, RwLockReadGuard, TryLockError, TryLockResult, WaitTimeoutResult};

pub use mutex::{Condvar, Mutex, MutexGuard};
pub use rwlock::{RwLock, RwLockWriteGuard};

use crate::{alloc, locks, process};

/// The thread that has a lock to itself, or 0.
#[derive(Default)]
struct Owner(AtomicU32);

/// Names the calling thread as an owner until it is dropped.
struct Owning<'a>(&'a Owner);

impl Owner {
    #[inline]
    fn claim(&self) -> Owning<'_> {
        self.0.store(process::thread_id(), Relaxed);
        Owning(self)
    }

    /// Takes a lock by `attempt` or, if that would block, by `wait`.
    #[inline(always)]
    fn acquire<G>(
        &self,
        class: &str,
        attempt: TryLockResult<G>,
        wait: impl FnOnce() -> LockResult<G>,
    ) -> LockResult<G> {
        #[cold]
        #[inline(never)]
        fn contended<G>(owner: &Owner, class: &str, wait: impl FnOnce() -> G) -> G {
            locks::contended(class, core::ptr::from_ref(owner).addr(), owner.0.load(Relaxed), || {
                alloc::with_preload_muted(wait)
            })
        }
        match attempt {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Err(poisoned),
            Err(TryLockError::WouldBlock) => contended(self, class, wait),
        }
    }
}

impl Drop for Owning<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.0.store(0, Relaxed);
    }
}

#[inline]
fn map<A, B>(result: LockResult<A>, wrap: impl FnOnce(A) -> B) -> LockResult<B> {
    match result {
        Ok(guard) => Ok(wrap(guard)),
        Err(poisoned) => Err(PoisonError::new(wrap(poisoned.into_inner()))),
    }
}

#[inline]
fn try_map<A, B>(result: TryLockResult<A>, wrap: impl FnOnce(A) -> B) -> TryLockResult<B> {
    match result {
        Ok(guard) => Ok(wrap(guard)),
        Err(TryLockError::Poisoned(poisoned)) => Ok(map(Err(poisoned), wrap)?),
        Err(TryLockError::WouldBlock) => Err(TryLockError::WouldBlock),
    }
}

/// A lock around the standard one of its name, and the guard of a thread that has it to itself.
macro_rules! wrapper {
    ($lock:ident, $guard:ident) => {
        #[doc = concat!("A [`std::sync::", stringify!($lock), "`] whose long waits are recorded.")]
        #[derive(Default)]
        #[repr(C)]
        pub struct $lock<T: ?Sized> {
            /// First, so that its address is the lock's.
            owner: Owner,
            inner: std::sync::$lock<T>,
        }

        #[doc = concat!("As [`std::sync::", stringify!($guard), "`].")]
        #[must_use = "the lock is released when this is dropped"]
        pub struct $guard<'a, T: ?Sized> {
            /// First, so that it is dropped while the lock is still held.
            _owning: Owning<'a>,
            inner: std::sync::$guard<'a, T>,
        }

        impl<T> $lock<T> {
            /// An unlocked lock.
            pub const fn new(value: T) -> Self {
                Self { owner: Owner(core::sync::atomic::AtomicU32::new(0)), inner: std::sync::$lock::new(value) }
            }

            /// The value.
            pub fn into_inner(self) -> LockResult<T> {
                self.inner.into_inner()
            }
        }

        impl<T: ?Sized> $lock<T> {
            /// The value, which nobody else can be using.
            pub fn get_mut(&mut self) -> LockResult<&mut T> {
                self.inner.get_mut()
            }

            /// Whether a thread has panicked while it had the lock to itself.
            pub fn is_poisoned(&self) -> bool {
                self.inner.is_poisoned()
            }

            /// Forgets that.
            pub fn clear_poison(&self) {
                self.inner.clear_poison();
            }
        }

        impl<T> From<T> for $lock<T> {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + core::fmt::Debug> core::fmt::Debug for $lock<T> {
            fn fmt(&self, out: &mut core::fmt::Formatter) -> core::fmt::Result {
                self.inner.fmt(out)
            }
        }

        impl<T: ?Sized> core::ops::Deref for $guard<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.inner
            }
        }

        impl<T: ?Sized> core::ops::DerefMut for $guard<'_, T> {
            fn deref_mut(&mut self) -> &mut T {
                &mut self.inner
            }
        }

        impl<T: ?Sized + core::fmt::Debug> core::fmt::Debug for $guard<'_, T> {
            fn fmt(&self, out: &mut core::fmt::Formatter) -> core::fmt::Result {
                core::fmt::Debug::fmt(&self.inner, out)
            }
        }

        impl<T: ?Sized + core::fmt::Display> core::fmt::Display for $guard<'_, T> {
            fn fmt(&self, out: &mut core::fmt::Formatter) -> core::fmt::Result {
                core::fmt::Display::fmt(&self.inner, out)
            }
        }

        impl<'a, T: ?Sized> $guard<'a, T> {
            #[inline]
            fn new(owner: &'a Owner, inner: std::sync::$guard<'a, T>) -> Self {
                Self { _owning: owner.claim(), inner }
            }
        }
    };
}
use wrapper;
