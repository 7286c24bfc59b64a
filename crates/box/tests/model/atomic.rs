//! Loom's atomics, behind types that are `const` and all zeros when new, as the real code needs.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use loom::sync::atomic::AtomicU64 as Checked;
pub use loom::sync::atomic::fence;

thread_local! {
    /// Made before any thread starts, since loom takes making one for a write. Its threads all run on one real thread.
    static SPARE: RefCell<Vec<Checked>> = const { RefCell::new(Vec::new()) };
}

/// Call it first in each run of a model.
pub fn prepare() {
    SPARE.set((0..64).map(|_| Checked::new(0)).collect());
}

/// How a value is kept in a word.
pub trait Bits: Copy {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

impl Bits for usize {
    fn to_bits(self) -> u64 {
        self as u64
    }
    fn from_bits(bits: u64) -> Self {
        bits as Self
    }
}

impl Bits for u64 {
    fn to_bits(self) -> u64 {
        self
    }
    fn from_bits(bits: u64) -> Self {
        bits
    }
}

impl<T> Bits for *mut T {
    fn to_bits(self) -> u64 {
        self.expose_provenance() as u64
    }
    fn from_bits(bits: u64) -> Self {
        std::ptr::with_exposed_provenance_mut(bits as usize)
    }
}

/// It also knows what was last stored.
pub struct Atomic<T>(OnceLock<Checked>, PhantomData<fn() -> T>, std::sync::atomic::AtomicU64);
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;
pub type AtomicPtr<T> = Atomic<*mut T>;

impl<T: Bits> Atomic<T> {
    pub const fn new(_zero: T) -> Self {
        Self(OnceLock::new(), PhantomData, std::sync::atomic::AtomicU64::new(0))
    }

    fn checked(&self) -> &Checked {
        self.0.get_or_init(|| SPARE.with_borrow_mut(Vec::pop).unwrap())
    }

    pub fn load(&self, order: Ordering) -> T {
        T::from_bits(self.checked().load(order))
    }

    pub fn store(&self, value: T, order: Ordering) {
        self.2.store(value.to_bits(), Ordering::Relaxed);
        self.checked().store(value.to_bits(), order);
    }

    /// For a word that is only ever stored to. Storing the same again changes nothing, but would multiply the runs.
    pub fn change(&self, value: T) {
        if self.2.load(Ordering::Relaxed) != value.to_bits() {
            self.store(value, Ordering::Relaxed);
        }
    }

    pub fn fetch_add(&self, value: T, order: Ordering) -> T {
        T::from_bits(self.checked().fetch_add(value.to_bits(), order))
    }

    pub fn fetch_max(&self, value: T, order: Ordering) -> T {
        T::from_bits(self.checked().fetch_max(value.to_bits(), order))
    }

    pub fn compare_exchange(&self, old: T, new: T, success: Ordering, failure: Ordering) -> Result<T, T> {
        self.checked()
            .compare_exchange(old.to_bits(), new.to_bits(), success, failure)
            .map(T::from_bits)
            .map_err(T::from_bits)
    }

    pub fn fetch_update(&self, set: Ordering, fetch: Ordering, mut update: impl FnMut(T) -> Option<T>) -> Result<T, T> {
        self.checked()
            .fetch_update(set, fetch, |old| update(T::from_bits(old)).map(T::to_bits))
            .map(T::from_bits)
            .map_err(T::from_bits)
    }
}
