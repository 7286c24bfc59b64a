use super::{LockResult, Owner, Owning, RwLockReadGuard, TryLockResult, map, try_map, wrapper};

const CLASS: &str = "tailcone::sync::RwLock";

wrapper!(RwLock, RwLockWriteGuard);

impl<T: ?Sized> RwLock<T> {
    /// Waits for shared access.
    #[inline]
    pub fn read(&self) -> LockResult<RwLockReadGuard<'_, T>> {
        self.owner.acquire(CLASS, self.inner.try_read(), || self.inner.read())
    }

    /// Takes shared access if that needs no wait.
    #[inline]
    pub fn try_read(&self) -> TryLockResult<RwLockReadGuard<'_, T>> {
        self.inner.try_read()
    }

    /// Waits for sole access.
    #[inline]
    pub fn write(&self) -> LockResult<RwLockWriteGuard<'_, T>> {
        let locked = self.owner.acquire(CLASS, self.inner.try_write(), || self.inner.write());
        map(locked, |inner| RwLockWriteGuard::new(&self.owner, inner))
    }

    /// Takes sole access if that needs no wait.
    #[inline]
    pub fn try_write(&self) -> TryLockResult<RwLockWriteGuard<'_, T>> {
        try_map(self.inner.try_write(), |inner| RwLockWriteGuard::new(&self.owner, inner))
    }
}

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    /// Turns sole access into shared access, with no writer in between.
    pub fn downgrade(guard: Self) -> RwLockReadGuard<'a, T> {
        drop(guard._owning);
        std::sync::RwLockWriteGuard::downgrade(guard.inner)
    }
}
