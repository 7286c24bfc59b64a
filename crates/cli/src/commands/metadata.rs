use std::path::PathBuf;

use super::Outcome;
use super::reading::{TypeFilters, open};

/// Show a recording's types, with their fields, labels and units
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone metadata --events 'Thread*' recording.jfr")]
pub struct Metadata {
    /// Recordings, read as one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    filters: TypeFilters,
}

impl Metadata {
    pub fn execute(self) -> Outcome {
        let (recording, mut text) = (open(&self.files)?, Vec::new());
        tailcone_view::declare(&recording, &self.filters.filter(&recording), &mut text)?;
        std::io::Write::write_all(&mut std::io::stdout(), &text)?;
        Ok(0)
    }
}
