//! One file for each subcommand.

mod completions;
mod config;
mod diff;
mod dump;
mod export;
mod html;
mod logs;
mod man;
mod metadata;
mod print;
mod ps;
mod reading;
mod recover;
mod report;
mod run;
mod scrub;
mod set;
mod summary;
mod symbolize;
mod tail;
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
    Html(html::Html),
    Ps(ps::Ps),
    Dump(dump::Dump),
    Logs(logs::Logs),
    Tail(tail::Tail),
    Set(set::Set),
    Summary(summary::Summary),
    View(view::View),
    Print(print::Print),
    Metadata(metadata::Metadata),
    Scrub(scrub::Scrub),
    Diff(diff::Diff),
    Export(export::Export),
    Recover(recover::Recover),
    Symbolize(symbolize::Symbolize),
    Config(config::Config),
    Completions(completions::Completions),
    Man(man::Man),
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

fn span(text: &str) -> Result<std::time::Duration, &'static str> {
    tailcone::settings::parse_span(text).ok_or("expected a length of time such as 30s, 5m or 2h")
}

fn pid(text: &str) -> Result<u32, &'static str> {
    text.parse().map_err(
        |_| "expected the id of a running process, as `tailcone ps` lists them; `report` and `view` read recordings",
    )
}

/// The status to exit with.
pub type Outcome = Result<i32, Failure>;

impl Command {
    pub fn execute(self) -> Outcome {
        match self {
            Self::Run(command) => command.execute(),
            Self::Report(command) => command.execute(),
            Self::Html(command) => command.execute(),
            Self::Diff(command) => command.execute(),
            Self::Export(command) => command.execute(),
            Self::Ps(command) => command.execute(),
            Self::Dump(command) => command.execute(),
            Self::Logs(command) => command.execute(),
            Self::Tail(command) => command.execute(),
            Self::Set(command) => command.execute(),
            Self::Summary(command) => command.execute(),

            Self::View(command) => command.execute(),
            Self::Print(command) => command.execute(),
            Self::Metadata(command) => command.execute(),
            Self::Scrub(command) => command.execute(),
            Self::Completions(command) => command.execute(),
            Self::Man(command) => command.execute(),
            Self::Config(command) => command.execute(),
            Self::Symbolize(command) => command.execute(),
            Self::Recover(command) => command.execute(),
        }
    }
}
