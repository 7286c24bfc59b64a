//! Matching dead boxes with wait statuses. Either may be seen first, and a status may never come.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use tailcone_box::read::Header;
use tailcone_box::read::spool::Death;
use tailcone_box::record::{ClockPair, Ending};
use tailcone_core::clock;
use tailcone_core::process::PANIC_STATUS;
use tailcone_decode::{Cause, ProcessKey};

use super::OomWatch;
use crate::procfs::Stat;

/// How long either half waits for the other once the process is gone. Ids are not reused so soon.
const PATIENCE: Duration = Duration::from_secs(2);

/// A process whose status is wanted.
struct Awaited {
    name: String,
    /// `None` for the main program, which is waited for as long as it takes.
    parent: Option<u32>,
    newest_box: u64,
    has_exited: bool,
    /// The status that its box foretells, if that calls for a report. Nobody may ever collect the real one.
    foretold: Option<i32>,
    last_seen: Instant,
}

struct Status {
    wait_status: i32,
    noticed: ClockPair,
    since: Instant,
}

pub struct Deaths {
    awaited: HashMap<ProcessKey, Awaited>,
    /// By who collected it, `None` being the keeper, and whose it is.
    statuses: HashMap<(Option<u32>, u32), Status>,
    /// So that a process's second box is not taken for another death.
    settled: HashMap<ProcessKey, Instant>,
    oom: Option<OomWatch>,
}

impl Deaths {
    pub fn new(oom: Option<OomWatch>) -> Self {
        Self { awaited: HashMap::default(), statuses: HashMap::default(), settled: HashMap::default(), oom }
    }

    /// The main program may never have a box.
    pub fn expect(&mut self, main: ProcessKey, name: &str) {
        self.awaited.insert(
            main,
            Awaited {
                name: name.into(),
                parent: None,
                newest_box: u64::MAX,
                has_exited: false,
                foretold: None,
                last_seen: Instant::now(),
            },
        );
    }

    pub fn reaped(&mut self, by: Option<u32>, pid: u32, wait_status: i32) {
        self.statuses.entry((by, pid)).or_insert_with(|| Status {
            wait_status,
            noticed: clock::pair(),
            since: Instant::now(),
        });
    }

    pub fn box_died(&mut self, header: &Header, name: &str) {
        let process = ProcessKey::from(header);
        let new = || Awaited {
            name: name.into(),
            parent: Some(header.parent),
            newest_box: 0,
            has_exited: false,
            foretold: None,
            last_seen: Instant::now(),
        };
        if self.settled.contains_key(&process) {
            return;
        }
        let awaited = self.awaited.entry(process).or_insert_with(new);
        if awaited.newest_box < header.birth.monotonic {
            (awaited.name, awaited.newest_box, awaited.last_seen) =
                (name.into(), header.birth.monotonic, Instant::now());
        }
        let status = i32::from(header.exit_status);
        awaited.has_exited |= header.ending == Ending::Exit;
        match header.ending {
            Ending::Crash => awaited.foretold = Some(status),
            Ending::Exit if status == PANIC_STATUS && header.panics > 0 => {
                awaited.foretold = Some(libc::W_EXITCODE(status, 0))
            }
            _ => {}
        }
    }

    /// Whether a process that is not of the run was ended by the OOM killer. No other death is then put down to that kill.
    pub fn claim_oom_kill(&mut self, wait_status: i32) -> bool {
        is_oom_kill(&mut self.oom, wait_status)
    }

    /// The kills in the cgroup that were not of the main program.
    pub fn other_oom_kills(&self) -> Option<u64> {
        self.oom.as_ref().map(OomWatch::explained)
    }

    /// The deaths that have become known, each with its program's name if it calls for a report. `running` have a live box.
    pub fn settle(&mut self, running: &HashSet<ProcessKey>) -> Vec<(Death, Option<String>)> {
        let mut settled = Vec::new();
        self.awaited.retain(|&process, awaited| {
            if running.contains(&process) && awaited.parent.is_some() {
                awaited.last_seen = Instant::now();
                return true;
            }
            let mut collected = |by| self.statuses.remove(&(by, process.pid));
            let status = collected(None).or_else(|| collected(awaited.parent)).or_else(|| awaited.peek(process));
            let Some(Status { wait_status, noticed, .. }) = status else {
                return awaited.parent.is_none() || awaited.last_seen.elapsed() < PATIENCE;
            };
            let out_of_memory = is_oom_kill(&mut self.oom, wait_status);
            let death = Death { pid: process.pid, started: process.started, wait_status, out_of_memory, noticed };
            let needs_report = Cause::of(&death).needs_report(false) || awaited.foretold.is_some();
            self.settled.insert(process, Instant::now());
            settled.push((death, needs_report.then(|| std::mem::take(&mut awaited.name))));
            false
        });
        settled
    }

    /// Forgets the statuses that no box has claimed, and gives the processes among them that the OOM killer ended.
    pub fn unknown_oom_kills(&mut self) -> Vec<u32> {
        let unclaimed = self.statuses.extract_if(|_, status| status.since.elapsed() >= PATIENCE);
        let killed = unclaimed
            .filter(|(_, status)| is_oom_kill(&mut self.oom, status.wait_status))
            .map(|((_, pid), _)| pid)
            .collect();
        self.settled.retain(|_, since| since.elapsed() < PATIENCE);
        self.oom.iter_mut().for_each(OomWatch::forget_old_kills);
        killed
    }
}

fn is_oom_kill(oom: &mut Option<OomWatch>, wait_status: i32) -> bool {
    libc::WIFSIGNALED(wait_status)
        && libc::WTERMSIG(wait_status) == libc::SIGKILL
        && oom.as_mut().is_some_and(OomWatch::claim_kill)
}

impl Awaited {
    /// Looks at a process that may linger: as a zombie, or as a program that is not recorded.
    fn peek(&mut self, process: ProcessKey) -> Option<Status> {
        self.parent?;
        if self.has_exited || self.foretold.is_some() {
            return self.foretold.map(|wait_status| Status {
                wait_status,
                noticed: clock::pair(),
                since: self.last_seen,
            });
        }
        let stat = Stat::of_process(process)?;
        self.last_seen = Instant::now();
        stat.killed_status().map(|wait_status| Status { wait_status, noticed: clock::pair(), since: self.last_seen })
    }
}
