use std::path::PathBuf;
use std::time::Duration;

use tailcone::live::Live;

use super::{Outcome, span};

/// Write a recording of a running process, without pausing it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone dump 4242 --last 30s -o spike.jfr")]
pub struct Dump {
    /// The process; the main program of a run stands for its children too
    #[arg(value_parser = super::pid)]
    pid: u32,
    /// The file, which is replaced [default: a new NAME-PID.dump.jfr]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only events of the last so long, such as 30s or 5m
    #[arg(long, value_name = "TIME", value_parser = span)]
    last: Option<Duration>,
}

impl Dump {
    pub fn execute(self) -> Outcome {
        let live = Live::find(self.pid)?;
        let path =
            self.output.unwrap_or_else(|| tailcone::output::unused_path("".as_ref(), &format!("{}.dump", live.stem())));
        if !live.dump(self.last, &path)? {
            eprintln!(
                "tailcone: process {} has ended meanwhile; the recording is whole, and stops before that",
                live.pid()
            );
        }
        println!("{}", path.display());
        Ok(0)
    }
}
