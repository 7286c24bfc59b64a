//! Reading: a file is chunks, a chunk is events, and values are decoded only when asked for.

mod chunk;
#[cfg(feature = "containers")]
mod container;
mod frame;
mod layout;
mod recording;
mod select;
mod subset;
mod typed;
mod value;

pub use chunk::{Chunk, Event};
pub use frame::Frame;
pub use recording::Recording;
pub use select::{Selection, Slot};
pub use typed::{FromEvent, FromSlot, Reference};
pub use value::{Array, Object, Value};
