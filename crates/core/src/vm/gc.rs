//! The GC tracer.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Moment, emit};
use crate::event::BuiltIn;
use crate::log;
use crate::log::Log;
use crate::text::Text;

static HISTORY: Log = Log::new("GC Heap History");
static LAST_ID: AtomicU32 = AtomicU32::new(0);

/// The size of a managed heap, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Heap {
    /// What its objects take.
    pub used: u64,
    /// What it has taken from the system.
    pub committed: u64,
}

/// A garbage collection that is under way. One that is dropped without [`end`](Self::end) was abandoned.
#[must_use = "call `end`"]
pub struct Collection {
    id: u32,
    is_young: bool,
    since: Moment,
    /// Their sum and the longest, in ticks.
    pauses: [u64; 2],
    name: Text<48>,
    cause: Text<48>,
}

impl Collection {
    /// Begins a collection of the whole heap by the collector `name`.
    pub fn begin(name: &str, cause: &str, heap: Heap) -> Self {
        Self::since(Moment::now(), name, cause, heap)
    }

    /// The same for one that is learnt of only after it has begun. `heap` is as it was then.
    pub fn since(since: Moment, name: &str, cause: &str, heap: Heap) -> Self {
        let [name, cause] = [name, cause].map(|text| Text::lossy(text.as_bytes()));
        let collection = Self {
            id: LAST_ID.fetch_add(1, Relaxed).wrapping_add(1),
            is_young: false,
            since,
            pauses: [0; 2],
            name,
            cause,
        };
        collection.summarize("Before GC", heap);
        collection
    }

    /// Says that it collects only the young generation.
    pub fn young(self) -> Self {
        Self { is_young: true, ..self }
    }

    /// Its number among the process's collections, from 1.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The program was paused for it from `since` until now.
    pub fn paused(&mut self, since: Moment, phase: &str) {
        let ticks = Moment::now().0.saturating_sub(since.0) * u64::from(since.0 != 0);
        self.pauses = [self.pauses[0].saturating_add(ticks), self.pauses[1].max(ticks)];
        emit(BuiltIn::GcPhasePause, Some(since), &(self.id, phase));
    }

    /// Ends it.
    pub fn end(self, heap: Heap) {
        self.summarize("After GC", heap);
        let ([sum, longest], since) = (self.pauses, Some(self.since));
        emit(BuiltIn::GarbageCollection, since, &(self.id, self.name.as_str(), self.cause.as_str(), sum, longest));
        match self.is_young {
            true => emit(BuiltIn::YoungGarbageCollection, since, &(self.id, i32::MIN)),
            false => emit(BuiltIn::OldGarbageCollection, since, &(self.id,)),
        }
    }

    fn summarize(&self, when: &str, Heap { used, committed }: Heap) {
        let (id, name, cause) = (self.id, self.name.as_str(), self.cause.as_str());
        log!(HISTORY, "{when} {id} ({name}, {cause}): used {}K of {}K", used >> 10, committed >> 10);
        emit(BuiltIn::GcHeapSummary, None, &(id, when, committed, used));
    }
}
