use std::io::Write;
use std::path::PathBuf;

use tailcone_view::Options;

use super::Outcome;
use super::reading::{Filters, as_pid, open};

/// Show how a recorded program ended or where it stands, what it was doing and who held its memory
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tailcone report server-4242.jfr\n  tailcone report 4242")]
pub struct Report {
    /// Recordings, read as one; or the id of a running process, whose threads are then asked for their stacks
    #[arg(required = true, value_name = "FILE|PID")]
    files: Vec<PathBuf>,
    /// The process to report on [default: the main program]
    #[arg(long)]
    pid: Option<u32>,
    /// How many entries of each log, and how many last events, to show
    #[arg(long, value_name = "N", default_value_t = Options::default().entries)]
    max: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Report {
    pub fn execute(self) -> Outcome {
        let options = Options { pid: self.pid, entries: self.max };
        let recording = match &self.files[..] {
            [file] if let Some(pid) = as_pid(file) => tailcone::live::Live::find(pid)?.examine()?,
            files => open(files)?,
        };
        let overview = self.filters.apply(recording)?.overview(options)?;
        let report = tailcone_view::Report::of(&overview);
        std::io::stdout().write_all(if self.json { report.to_json() + "\n" } else { report.to_string() }.as_bytes())?;
        Ok(0)
    }
}
