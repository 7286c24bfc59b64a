//! Renders JFR recordings for people. It reads nothing but recordings, so it works on a JVM's too.
//!
//! This crate is a part of tailcone with no stable API.

mod overview;
mod profile;
mod report;
mod stacks;
mod text;

pub use overview::Overview;
pub use report::{Report, Summary};
pub use text::Plain;
