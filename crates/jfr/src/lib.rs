//! Reads and writes JDK Flight Recorder (`.jfr`) files, format 1.0 to 2.1, with no JVM.
//!
//! This sums a field by top frame, on all processors:
//!
//! ```no_run
#![doc = include_str!("../examples/top_frames.rs")]
//! ```
//!
//! This writes an event, and reads it by name:
//!
//! ```
//! use tailcone_jfr::write::{Datum, EventSpec, FieldSpec, Writer};
//! use tailcone_jfr::Recording;
//!
//! let mut writer = Writer::new(Vec::new(), 1_700_000_000_000_000_000);
//! let order = writer.declare_event(EventSpec::new("shop.Order").field(FieldSpec::new("size", "long").bytes()))?;
//! writer.event(order, 1_000, &[Datum::Int(512)])?;
//!
//! let recording = Recording::from_bytes(writer.finish()?)?;
//! let mut total = 0;
//! for chunk in recording.chunks() {
//!     for event in chunk?.events() {
//!         total += event?.get("size")?.as_i64().unwrap_or(0);
//!     }
//! }
//! assert_eq!(total, 512);
//! # Ok::<(), tailcone_jfr::Error>(())
//! ```

mod error;
mod header;
pub mod metadata;
mod read;
mod wire;
pub mod write;

pub use error::{Error, Result};
pub use header::ChunkHeader;
pub use read::{Array, Chunk, Event, Frame, FromEvent, FromSlot, Object, Recording, Reference, Selection, Slot, Value};
