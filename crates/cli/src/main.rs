//! The `tailcone` command.

// Rust's own start-up ignores SIGPIPE and reopens closed standard descriptors. `run` must pass both on as they were,
// and the other subcommands should end quietly when their reader goes away.
#![no_main]

mod commands;

use std::ffi::{c_char, c_int};

use clap::Parser;
use tailcone::launch::{WITNESS_NAME, witness_main};
use tailcone_view::Plain;

/// A flight recorder for native programs: however a program dies, learn what it was doing and who held the memory
#[derive(Parser)]
#[command(name = "tailcone", version, override_usage = "tailcone <COMMAND>\n       tailcone run -- PROGRAM [ARG]...")]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

#[unsafe(no_mangle)]
extern "C" fn main(_count: c_int, _arguments: *const *const c_char) -> c_int {
    let arguments: Vec<_> = std::env::args_os().collect();
    tailcone::helper::serve_if_asked(&arguments);
    if let [name, program] = &arguments[..]
        && name == WITNESS_NAME
    {
        return witness_main(&program.to_string_lossy()).is_err().into();
    }
    let command = Arguments::parse().command;
    command.execute().unwrap_or_else(|failure| {
        eprintln!("tailcone: {}", Plain(&failure.message));
        failure.status
    })
}
