use std::io::Write;
use std::path::PathBuf;

use tailcone_jfr::Recording;
use tailcone_view::Overview;

use super::{Failure, Outcome};

/// Show how a recorded program ended, who held its memory and who allocated it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone report server-4242.jfr")]
pub struct Report {
    /// The recording
    file: PathBuf,
}

impl Report {
    pub fn execute(self) -> Outcome {
        let overview = Recording::open(&self.file).and_then(|recording| Overview::of(&recording));
        let overview = overview
            .map_err(|error| Failure { message: format!("cannot read {}: {error}", self.file.display()), status: 1 })?;
        std::io::stdout().write_all(tailcone_view::Report(&overview).to_string().as_bytes())?;
        Ok(0)
    }
}
