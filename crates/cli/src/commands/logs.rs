use std::io::Write;

use tailcone::live::Live;
use tailcone_view::{Options, Overview, Report};

use super::Outcome;
use super::reading::failure;

/// Print a running process's logs, open marks and context
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone logs 4242 --log Jobs --max 5")]
pub struct Logs {
    /// The process
    #[arg(value_parser = super::pid)]
    pid: u32,
    /// Only this log
    #[arg(long, value_name = "NAME")]
    log: Option<String>,
    /// The most entries of each log [default: all that are kept]
    #[arg(long, value_name = "N")]
    max: Option<usize>,
}

impl Logs {
    pub fn execute(self) -> Outcome {
        let options = Options { pid: None, entries: self.max.unwrap_or(usize::MAX) };
        let report = Report::of(&Overview::of(&Live::find(self.pid)?.state()?, options)?);
        std::io::stdout().write_all(report.activity(self.log.as_deref()).map_err(failure)?.to_string().as_bytes())?;
        Ok(0)
    }
}
