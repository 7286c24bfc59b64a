//! Turns what a run left behind, its boxes and its spool, into a JFR recording with symbols resolved.
//!
//! It trusts nothing that it reads: a record that makes no sense is passed over, and a binary is used only if it is the
//! very build that ran. This crate is a part of tailcone with no stable API.

mod built_in_types;
mod custom_types;
mod decoder;
mod event_types;
mod exit;
mod frames;
mod lanes;
mod processes;
mod resymbolize;
mod signals;
mod spelling;
mod stacks;
mod symbols;
mod threads;
mod timeline;

use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use foldhash::HashMap;

pub use exit::Cause;
pub use resymbolize::{check_builds, resymbolize};
pub use spelling::{near_miss, nearest};
pub use symbols::program;
use tailcone_box::read::spool::{Death, Spool};
use tailcone_box::read::{Header, Image, Manifest};
use tailcone_box::record::ClockPair;

/// Why a recording could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The spool could not be read.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A file that was given for its symbols is not of a build in the recording.
    #[error("{0}")]
    WrongBuild(String),
    /// The recording could not be written.
    #[error(transparent)]
    Jfr(#[from] tailcone_jfr::Error),
}

type Result<T> = std::result::Result<T, Error>;

/// A process, across `exec` and despite the reuse of ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProcessKey {
    /// Its id.
    pub pid: u32,
    /// Its start time in `/proc/PID/stat`.
    pub started: u64,
}

impl From<&Header> for ProcessKey {
    fn from(&Header { pid, started, .. }: &Header) -> Self {
        Self { pid, started }
    }
}

impl From<&Manifest> for ProcessKey {
    fn from(&Manifest { pid, started, .. }: &Manifest) -> Self {
        Self { pid, started }
    }
}

impl From<&Death> for ProcessKey {
    fn from(&Death { pid, started, .. }: &Death) -> Self {
        Self { pid, started }
    }
}

/// A box that is not in the spool.
pub struct OpenBox {
    /// What it held.
    pub image: Image,
    /// Whether its program was still running.
    pub is_alive: bool,
}

/// Everything that is known about a run.
#[derive(Default)]
pub struct Evidence {
    /// What was run.
    pub manifest: Manifest,
    /// The boxes. They must be read before the spool is opened, or a segment could move from one to the other unseen.
    pub boxes: Vec<OpenBox>,
    /// What the keeper has saved.
    pub spool: Spool,
    /// Deaths that are not in the spool.
    pub deaths: Vec<Death>,
    /// Notices that are not in the spool, each with the id of the process that it is about, or 0.
    pub notices: Vec<(u32, String)>,
    /// Where else binaries may be found, such as the keeper's descriptors of files that have been deleted.
    pub held_binaries: Vec<PathBuf>,
    /// The clocks now, unless the machine may have restarted since the run.
    pub now: Option<ClockPair>,
    /// The one process to decode, or all.
    pub only: Option<ProcessKey>,
    /// Events that ended before this are left out. Logs and the state of each process are not.
    pub since: Option<SystemTime>,
    /// The ticks at which threads were asked for their stacks.
    pub asked_at: Option<u64>,
    /// Why a recording is made of a process that runs on.
    pub reason: Option<String>,
    /// Whether only events and log entries are wanted, and nothing that describes a process.
    pub is_news: bool,
}

/// Writes the recording.
pub fn decode(evidence: &Evidence, out: &mut dyn Write) -> Result<()> {
    follow(&evidence.held_binaries, |follower| follower.decode(evidence, out))
}

/// Decodes one run again and again. It loads symbols once, and gives each event once.
pub struct Follower<'s> {
    symbolizer: symbols::Symbolizer<'s>,
    seen: HashMap<u64, lanes::Lanes>,
    logged: HashMap<(u64, String), u64>,
    thread_names: threads::Names,
}

/// Lends `work` a follower that also looks for binaries at `held_binaries`.
pub fn follow<T>(held_binaries: &[PathBuf], work: impl FnOnce(&mut Follower) -> T) -> T {
    let storage = symbols::Storage::default();
    let symbolizer = symbols::Symbolizer::new(&storage, held_binaries);
    work(&mut Follower {
        symbolizer,
        seen: HashMap::default(),
        logged: HashMap::default(),
        thread_names: HashMap::default(),
    })
}

impl Follower<'_> {
    /// Writes a recording of what no earlier call has.
    pub fn decode(&mut self, evidence: &Evidence, out: &mut dyn Write) -> Result<()> {
        let survey = processes::Survey::of(evidence)?;
        decoder::Decoder::new(evidence, &survey, self, out)?.run()
    }
}
