//! Renders JFR recordings for people. It reads nothing but recordings, so it works on a JVM's too.
//!
//! This crate is a part of tailcone with no stable API.

#[cfg(feature = "commands")]
mod commands;
mod fields;
mod overview;
mod profile;
mod report;
mod sources;
mod stacks;
mod summary;
mod text;
mod threads;

#[cfg(feature = "commands")]
pub use commands::*;
pub use overview::{Options, Overview};
pub use report::Report;
pub use summary::Summary;
pub use text::{Bytes, Plain, Precise, Span};

/// The property that holds the cgroup's memory limit, in bytes.
pub const MEMORY_LIMIT: &str = "Cgroup memory limit";
/// The property that says which events were asked for, if not all.
pub const EVENTS_KEPT: &str = "Events kept";
/// The property that starts with the machine's name, up to a comma.
pub const HOST: &str = "Host";
