//! The recording paths of the tailcone flight recorder: all that a library needs to emit events, logs, marks and context.
//!
//! Until the application calls `tailcone::start()`, they do nothing and cost about a nanosecond, so a library can use
//! them freely.
//!
//! ```
//! use tailcone_core::{Event, Log, context, emit, mark};
//!
//! static COMPACTION: Log = Log::new("Compaction");
//!
//! /// Page written
//! #[derive(Event)]
//! #[event(name = "store.PageWritten", crate = tailcone_core)]
//! struct PageWritten {
//!     #[event(bytes)]
//!     size: u64,
//! }
//!
//! let _mark = mark!(COMPACTION, "compacting level {}", 2);
//! let _context = context!("writing page", 17);
//! emit!(PageWritten { size: 4096 });
//! ```
//!
//! Everything here is signal-safe and may be reached from `malloc`, unless it says otherwise: it takes no lock, never
//! waits, allocates nothing from the heap, leaves `errno` alone and cannot panic. The hidden modules serve tailcone's
//! other crates, and have no stable API.

#![no_std]

#[cfg(feature = "std")]
extern crate std;

#[doc(hidden)]
pub mod alloc;
mod arch;
#[doc(hidden)]
pub mod clock;
#[doc(hidden)]
pub mod context;
#[doc(hidden)]
pub mod counters;
#[doc(hidden)]
pub mod crash;
#[doc(hidden)]
pub mod describe;
#[doc(hidden)]
pub mod event;
#[doc(hidden)]
pub mod helper;
#[doc(hidden)]
pub mod imports;
#[doc(hidden)]
pub mod interrupt;
#[doc(hidden)]
pub mod io;
#[doc(hidden)]
pub mod keeper_link;
mod lanes;
#[doc(hidden)]
pub mod locks;
#[doc(hidden)]
pub mod log;
#[doc(hidden)]
pub mod mark;
mod open;
#[doc(hidden)]
pub mod panic;
mod private;
#[doc(hidden)]
pub mod process;
mod recorder;
mod redact;
mod registry;
mod run_folder;
#[doc(hidden)]
pub mod sandbox;
#[doc(hidden)]
pub mod settings;
mod signal;
#[doc(hidden)]
pub mod spawn;
#[doc(hidden)]
pub mod stack;
#[cfg(feature = "std")]
pub mod sync;
#[doc(hidden)]
pub mod text;
mod thread;
mod tuning;
pub mod vm;

#[cfg(feature = "std")]
pub use tailcone_derive::{Event, Field};
#[doc(inline)]
pub use {
    alloc::Allocator,
    context::Context,
    event::{Event, Field, Timer},
    log::{Log, MESSAGES},
    mark::Mark,
};

/// What the derive macros refer to.
#[doc(hidden)]
pub mod __private {
    pub use crate::{event, settings};
}
