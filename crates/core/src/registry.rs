//! The event types and context labels that the program has used.
//!
//! Each is a static that enrols at its first use, which may be long before recording starts. The list lets a start
//! switch them all on, and lets a forked child describe them all in its own box.

use core::ptr;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU32};

use crate::context::Label;
use crate::event::EventType;
use crate::recorder::CONFIG;

pub static EVENT_TYPES: Registry<EventType> = Registry::new();
pub static LABELS: Registry<Label> = Registry::new();

pub trait Member: Sized + Sync + 'static {
    fn link(&self) -> &Link<Self>;
    /// Describes it in the box, if there is one. A second description does no harm.
    fn publish(&self);
    /// Takes up its settings, which may let it be recorded.
    fn configure(&self);
}

/// A member's place in its registry.
pub struct Link<T> {
    older: AtomicPtr<T>,
    /// 0 until it enrols.
    number: AtomicU32,
}

impl<T> Link<T> {
    pub const fn new() -> Self {
        Self { older: AtomicPtr::new(ptr::null_mut()), number: AtomicU32::new(0) }
    }

    #[inline(always)]
    pub fn number(&self) -> u32 {
        self.number.load(Relaxed)
    }
}

pub struct Registry<T> {
    newest: AtomicPtr<T>,
    count: AtomicU32,
}

impl<T: Member> Registry<T> {
    const fn new() -> Self {
        Self { newest: AtomicPtr::new(ptr::null_mut()), count: AtomicU32::new(0) }
    }

    /// Enrols a member, and readies it if recording has started. Threads that race here each do the readying, so that
    /// none has to wait for another or lose its event.
    pub fn enrol(&self, member: &'static T) {
        let link = member.link();
        if link.number() == 0
            && link.number.compare_exchange(0, self.count.fetch_add(1, Relaxed) + 1, SeqCst, SeqCst).is_ok()
        {
            _ = self.newest.fetch_update(SeqCst, SeqCst, |older| {
                link.older.store(older, Relaxed);
                Some(ptr::from_ref(member).cast_mut())
            });
        }
        // Either this sees the start, or the start sees the member.
        core::sync::atomic::fence(SeqCst);
        if CONFIG.get().is_some() {
            member.publish();
            member.configure();
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &'static T> {
        // SAFETY: only `enrol` stores pointers, and they come from `&'static T`.
        let member = |pointer: &AtomicPtr<T>| unsafe { pointer.load(SeqCst).as_ref() };
        core::iter::successors(member(&self.newest), move |newer| member(&newer.link().older))
    }
}

/// Describes every member in a new box.
pub fn publish_all() {
    EVENT_TYPES.members().for_each(Member::publish);
    LABELS.members().for_each(Member::publish);
}

/// Switches on what was used before the start.
pub fn configure_all() {
    core::sync::atomic::fence(SeqCst);
    // Some may have enrolled while the box was being made.
    publish_all();
    configure_event_types();
    LABELS.members().for_each(Member::configure);
}

/// Gives every event type the settings that are in force.
pub fn configure_event_types() {
    EVENT_TYPES.members().for_each(Member::configure);
}
