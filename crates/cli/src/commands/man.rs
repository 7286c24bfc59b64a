use std::path::PathBuf;

use clap::CommandFactory;

use super::Outcome;
use super::reading::failure;

/// Write manual pages for this command and each subcommand
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tailcone man ~/.local/share/man/man1")]
pub struct Man {
    /// The folder for them
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Man {
    pub fn execute(self) -> Outcome {
        let written = std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(crate::Arguments::command(), &self.folder));
        written.map(|()| 0).map_err(|error| failure(format!("cannot write to {}: {error}", self.folder.display())))
    }
}
