//! What each thread keeps for itself. It is small, because every thread of the program pays for it, and it works at
//! every stage of a thread's life, because it has no constructor and no destructor.

use core::cell::Cell;

use crate::alloc::Sampler;
use crate::arch;
use crate::lanes::ThreadLane;
use crate::stack::{OwnStack, Trail};

/// All zeros is the starting state.
#[repr(C)]
pub struct Thread {
    /// First, where [`arch::spend_budget`] expects its budget.
    pub sampler: Sampler,
    pub lane: ThreadLane,
    pub stack: OwnStack,
    pub trail: Trail,
    random: Cell<u64>,
}

impl Thread {
    /// The calling thread's state. It cannot be sent to another thread, which might outlive it.
    #[inline(always)]
    pub fn current() -> &'static Self {
        // SAFETY: the memory is this thread's own, zeros are valid for every field, and `Thread` is not `Sync`.
        unsafe { &*arch::thread_state() }
    }

    /// The next number of a SplitMix64 sequence.
    pub fn random(&self) -> u64 {
        let state = match self.random.get() {
            0 => mix(arch::cycles() ^ (arch::thread_pointer() as u64).rotate_left(32)),
            state => state.wrapping_add(0x9e37_79b9_7f4a_7c15),
        };
        self.random.set(state);
        mix(state)
    }

    /// Keeps a forked child from sampling exactly the allocations that its siblings do.
    pub fn reseed(&self) {
        self.random.set(0);
        self.sampler.reset();
    }
}

/// Spreads each bit of `value` over the whole word.
#[inline]
pub fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
