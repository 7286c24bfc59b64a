//! VM operations and exceptions.

use super::frames::{self, Keep};
use super::{Moment, Runtime, emit};
use crate::event::BuiltIn;
use crate::log::Log;
use crate::text::Text;
use crate::{Mark, log, mark, process};

static OPERATIONS: Log = Log::new("VM Operations");
static EXCEPTIONS: Log = Log::new("Internal exceptions");

/// Work that the runtime does for itself. It is an open mark until it is dropped, and then an event.
#[must_use = "the operation ends when this is dropped"]
pub struct Operation {
    since: Moment,
    name: Text<64>,
    stops_world: bool,
    _mark: Mark,
}

impl Operation {
    /// Begins one. `stops_world` says whether managed code stands still for it.
    pub fn begin(name: &str, stops_world: bool) -> Self {
        let mark = mark!(OPERATIONS, "Executing VM operation: {name}");
        Self { since: Moment::now(), name: Text::lossy(name.as_bytes()), stops_world, _mark: mark }
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        emit(
            BuiltIn::VmOperation,
            Some(self.since),
            &(self.name.as_str(), self.stops_world, true, process::thread_id(), 0),
        );
    }
}

/// An exception of `class` is being thrown.
pub fn exception(runtime: &impl Runtime, class: &str, message: &str) {
    log!(EXCEPTIONS, "{class}: {message}");
    frames::with(runtime, Keep::Managed, || emit(BuiltIn::ExceptionThrow, None, &(message, class)));
}
