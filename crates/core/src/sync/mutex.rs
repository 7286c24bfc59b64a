use core::time::Duration;

use super::{LockResult, Owner, Owning, TryLockResult, WaitTimeoutResult, map, try_map, wrapper};

wrapper!(Mutex, MutexGuard);

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        let locked = self.owner.acquire("tailcone::sync::Mutex", self.inner.try_lock(), || self.inner.lock());
        map(locked, |inner| MutexGuard::new(&self.owner, inner))
    }

    /// Takes the lock if it is free.
    #[inline]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        try_map(self.inner.try_lock(), |inner| MutexGuard::new(&self.owner, inner))
    }
}

impl<'a, T> MutexGuard<'a, T> {
    /// For a wait, during which the thread is not the owner.
    fn disown(self) -> (&'a Owner, std::sync::MutexGuard<'a, T>) {
        (self._owning.0, self.inner)
    }
}

/// A [`std::sync::Condvar`] for this module's [`Mutex`]. Waiting on it is not contention.
#[derive(Debug, Default)]
pub struct Condvar(std::sync::Condvar);

type TimedWait<'a, T> = LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)>;

impl Condvar {
    /// One that nobody waits on.
    pub const fn new() -> Self {
        Self(std::sync::Condvar::new())
    }

    /// Releases the lock until it is notified, or wakes by chance.
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        let (owner, inner) = guard.disown();
        map(self.0.wait(inner), |inner| MutexGuard::new(owner, inner))
    }

    /// Waits for as long as `condition` holds.
    pub fn wait_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        condition: impl FnMut(&mut T) -> bool,
    ) -> LockResult<MutexGuard<'a, T>> {
        let (owner, inner) = guard.disown();
        map(self.0.wait_while(inner, condition), |inner| MutexGuard::new(owner, inner))
    }

    /// As [`wait`](Self::wait), for at most `limit`.
    pub fn wait_timeout<'a, T>(&self, guard: MutexGuard<'a, T>, limit: Duration) -> TimedWait<'a, T> {
        let (owner, inner) = guard.disown();
        map(self.0.wait_timeout(inner, limit), |(inner, outcome)| (MutexGuard::new(owner, inner), outcome))
    }

    /// As [`wait_while`](Self::wait_while), for at most `limit`.
    pub fn wait_timeout_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        limit: Duration,
        condition: impl FnMut(&mut T) -> bool,
    ) -> TimedWait<'a, T> {
        let (owner, inner) = guard.disown();
        map(self.0.wait_timeout_while(inner, limit, condition), |(inner, outcome)| {
            (MutexGuard::new(owner, inner), outcome)
        })
    }

    /// Wakes one waiting thread.
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    /// Wakes them all.
    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
