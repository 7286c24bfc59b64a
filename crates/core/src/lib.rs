//! The recording paths of tailcone: all that runs inside a recorded program.
//!
//! Unless an item says otherwise it is signal-safe and may be reached from `malloc`: it takes no lock, never waits,
//! allocates nothing from the heap, leaves `errno` alone and cannot panic. The crate has no `std`, which holds it to that.

#![no_std]

pub mod alloc;
mod arch;
pub mod clock;
pub mod keeper_link;
mod lanes;
mod private;
pub mod process;
mod recorder;
pub mod settings;
pub mod stack;
mod thread;
