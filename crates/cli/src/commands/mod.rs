//! One file for each subcommand.

mod recover;
mod report;
mod run;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Run),
    Report(report::Report),
    Recover(recover::Recover),
}

/// Why a subcommand gave up, and the status to exit with.
pub struct Failure {
    pub message: String,
    pub status: i32,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { message: error.to_string(), status: 1 }
    }
}

/// The status to exit with.
pub type Outcome = Result<i32, Failure>;

impl Command {
    pub fn execute(self) -> Outcome {
        match self {
            Self::Run(command) => command.execute(),
            Self::Report(command) => command.execute(),
            Self::Recover(command) => command.execute(),
        }
    }
}
