//! Evidence of crashes. The handler only adds to the box; the process then dies just as it would have.

mod dispositions;
mod evidence;
mod handler;
mod signal_stack;
mod threads;

pub use dispositions::{Sight, disposition_changed, hidden_action, install, is_installed, signal_stack_changed};
pub use signal_stack::{disguise_signal_stack, released};
pub(crate) use {
    dispositions::uninstall,
    evidence::record_stack,
    signal_stack::{SignalStack, admit_bus_error, call_on_own},
};
