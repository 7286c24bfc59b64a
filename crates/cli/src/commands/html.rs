use std::path::PathBuf;

use super::Outcome;
use super::reading::{Filters, open, show_progress, write_output};

/// Write one page for a browser, with findings, a timeline, flame graphs, the report and the events
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone html server-4242.jfr -o server.html")]
pub struct Html {
    /// Recordings, read as one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The page, which is replaced, or - for standard output [default: NAME.html beside the recording]
    #[arg(short, long, value_name = "PAGE")]
    output: Option<PathBuf>,
    /// The process that the verdict and the report are about [default: the main program]
    #[arg(long)]
    pid: Option<u32>,
    #[command(flatten)]
    filters: Filters,
}

impl Html {
    pub fn execute(self) -> Outcome {
        let mut part = self.filters.apply(open(&self.files)?)?;
        show_progress(&mut part.recording);
        let beside =
            || if self.files[0] == *"-" { "recording.html".into() } else { self.files[0].with_extension("html") };
        let page = self.output.clone().unwrap_or_else(beside);
        write_output(&page, &self.files, |out| tailcone_view::write_page(&part, self.pid, out))?;
        if self.output.is_none() {
            println!("{}", page.display());
        }
        Ok(0)
    }
}
