//! One file for each subcommand.

mod config;
mod metadata;
mod print;
mod reading;
mod recover;
mod report;
mod run;
mod scrub;
mod summary;
mod symbolize;
mod view;

const LIBRARIES: tailcone::launch::Libraries = tailcone::launch::Libraries {
    recorder: include_bytes!(concat!(env!("OUT_DIR"), "/libtailcone.so")),
    cxx_operators: include_bytes!(concat!(env!("OUT_DIR"), "/libtailcone_cxx.so")),
    header: tailcone_preload::HEADER,
};

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Run),
    Report(report::Report),
    Summary(summary::Summary),
    View(view::View),
    Print(print::Print),
    Metadata(metadata::Metadata),
    Scrub(scrub::Scrub),
    Recover(recover::Recover),
    Symbolize(symbolize::Symbolize),
    Config(config::Config),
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
            Self::Summary(command) => command.execute(),
            Self::View(command) => command.execute(),
            Self::Print(command) => command.execute(),
            Self::Metadata(command) => command.execute(),
            Self::Scrub(command) => command.execute(),
            Self::Config(command) => command.execute(),
            Self::Symbolize(command) => command.execute(),
            Self::Recover(command) => command.execute(),
        }
    }
}
