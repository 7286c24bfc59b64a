//! Waits for locks.

use crate::alloc;
use crate::event::{BuiltIn, EventType};

/// Runs `wait`, which blocks until the lock at `address` is had, and records it if it takes long. `owner` is the thread
/// that holds the lock now, or 0.
///
/// An empty `class` stands for a bare futex. Its stack will tell the decoder whether it was a lock at all.
#[inline(always)]
pub fn contended<T>(class: &str, address: usize, owner: u32, wait: impl FnOnce() -> T) -> T {
    let event_type = EventType::of(BuiltIn::MonitorEnter);
    let start = if alloc::is_muted() { 0 } else { event_type.begin() };
    let outcome = wait();
    if let Some(stamp) = event_type.end(start) {
        stamp.write(&(class, owner, address));
    }
    outcome
}
