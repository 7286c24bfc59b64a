use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;

use tailcone::Error;
use tailcone::launch::{DEFAULT_SPOOL_BYTES, Launch};

use super::{Failure, LIBRARIES, Outcome, span};

const MIN_SPOOL_BYTES: u64 = 1_000_000;

/// Record a program and its children into DIR/PROGRAM-PID.jfr
///
/// The program needs no rebuild. Its input, output, signals and exit status are its own. If it crashes or is killed,
/// it also gets DIR/PROGRAM-PID.crash.txt.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone run -o recordings -- ./server --port 8080")]
pub struct Run {
    /// The folder for the recording and any crash reports
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    /// The settings to start from
    #[arg(long = "settings", value_name = "default|profile|FILE.jfc")]
    preset: Option<PathBuf>,
    /// Change a setting, such as 'tailcone#stackDepth=256'; may be repeated
    #[arg(long = "set", value_name = "EVENT#SETTING=VALUE")]
    settings: Vec<String>,
    /// How much history to keep on disk while the program runs; the oldest is dropped first [default: 250MB]
    #[arg(long, value_name = "SIZE", value_parser = spool_size)]
    max_size: Option<u64>,
    /// Drop history once it is this old, such as 30m or 2h
    #[arg(long, value_name = "TIME", value_parser = span)]
    max_age: Option<std::time::Duration>,
    /// Write a recording when this comes true: 'memory>90%', 'mark>30s', 'EVENT>500ms' or allocation-failure; may be repeated
    #[arg(long = "dump-when", value_name = "CONDITION")]
    triggers: Vec<String>,
    /// Become the program, keeping its process id; there is no keeper, and a clean exit leaves no recording
    #[arg(long, conflicts_with_all = ["max_size", "max_age", "triggers"])]
    exec: bool,
    /// Print no summary at the end
    #[arg(short, long)]
    quiet: bool,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn spool_size(text: &str) -> Result<u64, &'static str> {
    tailcone::settings::parse_bytes(text)
        .filter(|&bytes| bytes >= MIN_SPOOL_BYTES)
        .ok_or("expected a size of 1MB or more, such as 250MB or 2GiB")
}

impl Run {
    pub fn execute(self) -> Outcome {
        let Self { output, preset, settings, max_size, max_age, triggers, exec, quiet, command } = self;
        let launch = Launch {
            command,
            output,
            preset,
            settings,
            spool_bytes: max_size.unwrap_or(DEFAULT_SPOOL_BYTES),
            max_age,
            triggers,
            quiet,
            exec,
            libraries: LIBRARIES,
        };
        // The statuses that shells, `env` and `timeout` use, which a program's own are unlikely to be.
        launch.run().map_err(|error| Failure {
            message: error.to_string(),
            status: match error {
                Error::NoProgram(_) => 127,
                Error::Start { source, .. } if source.kind() == ErrorKind::NotFound => 127,
                Error::Start { .. } => 126,
                _ => 125,
            },
        })
    }
}
