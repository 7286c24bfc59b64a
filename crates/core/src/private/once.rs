use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Release};

const EMPTY: u8 = 0;
const FILLING: u8 = 1;
const FULL: u8 = 2;

/// A value that is set once. Nobody waits for it: until it is whole, it is absent.
pub struct Once<T> {
    state: AtomicU8,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: one thread writes the value before FULL is published, and after that it is only read.
unsafe impl<T: Send + Sync> Sync for Once<T> {}

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self { state: AtomicU8::new(EMPTY), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: FULL is stored only after the value.
        (self.state.load(Acquire) == FULL).then(|| unsafe { (*self.value.get()).assume_init_ref() })
    }

    /// Whether it can no longer be set.
    pub fn is_spent(&self) -> bool {
        self.state.load(Acquire) != EMPTY
    }

    /// Makes it absent for good. References to it stay valid.
    pub fn withdraw(&self) {
        self.state.store(FILLING, Release);
    }

    /// Stores the value, unless another call came first.
    pub fn set(&self, value: T) -> Option<&T> {
        self.state.compare_exchange(EMPTY, FILLING, Acquire, Acquire).ok()?;
        // SAFETY: only the winner of the exchange gets here, and readers keep out until FULL.
        unsafe { (*self.value.get()).write(value) };
        self.state.store(FULL, Release);
        self.get()
    }
}
