//! Real programs under the real command. Tests that need more than Rust and a C compiler are ignored unless
//! `./scripts/test` runs them.

mod allocation;
mod bad_input;
mod c_api;
mod crash_promises;
mod crashes;
mod endings;
mod events;
mod harmless;
mod like_the_jdk;
mod linked;
mod live;
mod live_memory;
mod logs;
mod lua;
mod other_readers;
mod processes;
mod reading;
mod reports;
mod runtimes;
mod settings;
mod spool;
mod stacks;
mod support;
mod symbols;
mod time;
mod transparency;
mod triggers;
mod vm;
