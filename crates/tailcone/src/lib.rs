//! A flight recorder for Rust programs: always-on events, allocation samples, logs and crash reports, in standard `.jfr`
//! files.
//!
//! ```no_run
#![doc = include_str!("../examples/shop.rs")]
//! ```
//!
//! Everything is written to a mapped file that outlives the process. If the program is killed, its next start
//! or `tailcone recover` turns that into a recording. A clean exit leaves nothing behind.
//!
//! A library that only emits should depend on `tailcone-core`, which has the events, logs, marks and context.
//!
//! | Feature | Adds |
//! |---|---|
//! | `tracing` | A layer that records spans and events |
//! | `log` | A logger that keeps recent records at every level |

#![cfg_attr(not(feature = "command"), allow(dead_code, reason = "the launcher uses more of the keeper"))]

mod cgroup;
mod config;
mod error;
mod folder;
#[doc(hidden)]
pub mod helper;
mod hooks;
mod keeper;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod live;
#[cfg(feature = "log")]
mod log_bridge;
#[doc(hidden)]
pub mod output;
mod periodic;
mod procfs;
mod recorder;
#[doc(hidden)]
pub mod recover;
mod retention;
#[doc(hidden)]
pub mod settings;
#[cfg(feature = "command")]
#[doc(hidden)]
pub mod symbolize;
mod system;
#[cfg(feature = "tracing")]
mod tracing_layer;

pub use config::{Config, start};
pub use error::Error;
#[cfg(feature = "log")]
pub use log_bridge::LogBridge;
pub use recorder::Recorder;
#[doc(hidden)]
pub use tailcone_core::__private;
pub use tailcone_core::{
    Allocator, Context, Event, Field, Log, MESSAGES, Mark, Timer, context, emit, log, mark, sync, vm,
};
#[cfg(feature = "tracing")]
pub use tracing_layer::TracingLayer;

/// Writes one of tailcone's own lines to standard error, which may be closed.
macro_rules! say {
    ($($format:tt)*) => {
        _ = std::io::Write::write_all(&mut std::io::stderr(), format!("tailcone: {}\n", tailcone_view::Plain(&format!($($format)*))).as_bytes())
    };
}
pub(crate) use say;
