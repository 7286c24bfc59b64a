//! Reading a stack without ever faulting, however wrong its unwind tables are.

use core::cell::Cell;

use crate::arch::{self, PAGE_BYTES, page_of};
use crate::recorder::own_pid;
use crate::thread::Thread;

/// A stack pointer further than this below the top of its thread's stack is taken to be on some other stack.
const MAX_STACK_BYTES: u64 = 64 << 20;

/// What a thread has learnt about the stack that it was born with, which stays mapped for as long as it lives.
pub struct OwnStack {
    /// The end of the page that holds the outermost frame. 0 until first needed.
    top: Cell<u64>,
    /// Everything from here to `top` is readable.
    low: Cell<u64>,
    /// A page at or above this was unreadable, so the stack does not reach down here.
    floor: Cell<u64>,
}

impl OwnStack {
    /// How far below the top an address is. It is the same on every thread that got there by the same calls.
    pub fn depth_of(&self, address: u64) -> u64 {
        self.top.get().wrapping_sub(address)
    }

    #[cold]
    fn extend_to(&self, sp: u64) {
        if self.top.get() == 0 {
            // glibc puts each new thread's control block at the top of its stack.
            let is_main = crate::thread::own_id() == own_pid();
            // SAFETY: reads the address of some bytes that the kernel put above the first frame.
            let top = if is_main { unsafe { libc::getauxval(libc::AT_RANDOM) } } else { arch::thread_pointer() as u64 };
            self.low.set(page_of(top));
            self.top.set(page_of(top) + PAGE_BYTES);
        }
        if sp < self.low.get() && sp >= self.floor.get().max(self.top.get().saturating_sub(MAX_STACK_BYTES)) {
            let mut pages = (page_of(sp)..self.low.get()).step_by(PAGE_BYTES as usize);
            match pages.find(|&page| !arch::is_readable(page)) {
                Some(hole) => self.floor.set(hole),
                None => self.low.set(page_of(sp)),
            }
        }
    }
}

/// Whether an address lies on the stack that the calling thread was born with.
pub fn is_on_own_stack(address: u64) -> bool {
    StackMemory::around(address).read_if_known(address).is_some()
}

/// A range of addresses that is known to be readable for the length of one walk.
#[derive(Clone, Copy)]
pub struct StackMemory {
    start: u64,
    /// How many addresses from `start` on begin a readable word.
    starts: u64,
}

impl StackMemory {
    /// The calling thread's own stack, which takes no system call once it has been this deep before.
    #[inline]
    pub fn around(sp: u64) -> Self {
        let stack = &Thread::current().stack;
        if !(stack.low.get()..stack.top.get()).contains(&sp) {
            stack.extend_to(sp);
        }
        Self::between(stack.low.get(), stack.top.get())
    }

    fn between(start: u64, end: u64) -> Self {
        Self { start, starts: end.saturating_sub(start).saturating_sub(7) }
    }

    #[inline(always)]
    pub fn read_if_known(self, address: u64) -> Option<u64> {
        self.read_last_word(address, 8)
    }

    /// The last word of the `bytes` from `base` on, if it is known to be readable.
    #[inline(always)]
    pub fn read_last_word(self, base: u64, bytes: u64) -> Option<u64> {
        let address = base.wrapping_add(bytes).wrapping_sub(8);
        // SAFETY: the word is readable.
        (address.wrapping_sub(self.start) < self.starts).then(|| unsafe { arch::load_last_word(base, bytes) })
    }

    #[inline]
    pub fn read(&mut self, address: u64) -> Option<u64> {
        self.read_if_known(address).or_else(|| {
            *self = Self::probe(address)?;
            self.read_if_known(address)
        })
    }

    /// Signal stacks and coroutine stacks come and go, so their pages are checked anew in each walk.
    #[cold]
    #[inline(never)]
    fn probe(address: u64) -> Option<Self> {
        let stack = &Thread::current().stack;
        if (stack.low.get()..stack.top.get().saturating_sub(7)).contains(&address) {
            return Some(Self::between(stack.low.get(), stack.top.get()));
        }
        arch::is_readable(address).then(|| Self::between(page_of(address), page_of(address + 7) + PAGE_BYTES))
    }
}
