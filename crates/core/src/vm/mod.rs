//! The JDK's instruments, for the authors of language runtimes.
//!
//! Each call emits the JDK's event, so that its tools show it, and adds to the log that `hs_err` has for it. None takes a
//! lock or allocates, so they may be made with the world stopped or with no memory left. Before recording starts they do
//! nothing. Names are cut at a few hundred bytes.
//!
//! ```
//! use tailcone_core::vm::{self, Collection, Frames, Heap, Runtime};
//!
//! struct Interpreter(Vec<(&'static str, u32)>);
//!
//! impl Runtime for Interpreter {
//!     fn frames(&self, out: &mut Frames) {
//!         self.0.iter().rev().all(|&(function, line)| out.push("main.script", function, line));
//!     }
//! }
//!
//! let thread = Interpreter(vec![("main", 12), ("parse", 40)]);
//! let collection = Collection::begin("Mark and sweep", "Allocation Failure", Heap { used: 900, committed: 1024 });
//! vm::allocation_requiring_gc(&thread, collection.id(), 256);
//! collection.end(Heap { used: 300, committed: 1024 });
//! vm::outside_tlab(&thread, "Array", 256);
//! ```

mod allocation;
mod classes;
mod code;
mod compiler;
mod frames;
mod gc;
mod names;
mod operations;

pub use allocation::{
    Pass, allocation_failed, allocation_requiring_gc, free, may_be_sampled, new_tlab, new_tlab_of_about, outside_tlab,
    reallocate,
};
pub use classes::{Metadata, class_loaded, class_redefined, class_unloaded, metaspace_allocation_failure};
pub(crate) use code::name_if_compiled;
pub use code::{forget_code, name_code};
pub use compiler::{Compilation, Deoptimization, Method, code_cache_full, compilation, deoptimization};
pub use frames::{Frames, Native, Runtime, set_thread_runtime};
pub(crate) use frames::{Request, ThreadRuntime};
pub use gc::{Collection, Heap};
pub use operations::{Operation, exception};

use crate::event::{BuiltIn, EventType, Fields};
use crate::{clock, process};

/// What JFR's tools show as "N/A".
const MISSING: i64 = i64::MIN;

/// When something began.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Moment(u64);

impl Moment {
    /// Now.
    pub fn now() -> Self {
        Self(if process::is_attached() { clock::ticks() } else { 0 })
    }

    #[doc(hidden)]
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[doc(hidden)]
    pub fn to_bits(self) -> u64 {
        self.0
    }
}

/// Emits an event that has no stack, and that has lasted `since` if that is given.
#[inline(always)]
fn emit(event: BuiltIn, since: Option<Moment>, fields: &impl Fields) {
    let event_type = EventType::of(event);
    if let Some(stamp) = since.map_or_else(|| event_type.now(), |since| event_type.end(since.0)) {
        stamp.write(fields);
    }
}
