//! The box: a shared file mapping that holds all that is needed to understand a process after it is gone.
//!
//! [`layout`] and [`record`] say what its words mean, [`mod@write`] runs inside the recorded program, and [`read`] runs
//! outside it and trusts nothing. This crate is a part of tailcone with no stable API; `docs/box-format.md` describes
//! the bytes, which are stable.

#![cfg_attr(not(feature = "read"), no_std)]

pub mod built_in;
pub mod layout;
#[cfg(feature = "read")]
pub mod read;
pub mod record;
pub mod schema;
pub mod write;
