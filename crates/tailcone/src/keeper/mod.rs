//! The keeper: it watches a run's boxes from outside, copies full segments to the spool, holds binaries open and
//! learns how each process ended. It never decodes, so it stays small.

mod binaries;
mod deaths;
mod gauges;
mod link;
mod oom;
mod resident;
mod triggers;
mod watched;

use std::io;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use tailcone_box::read::spool::{Death, Spool, SpoolWriter};
use tailcone_box::read::{BoxFile, Error as ReadError, Manifest};
use tailcone_box::record::Ending;
use tailcone_core::clock;
use tailcone_core::keeper_link::Message;
use tailcone_decode::{Evidence, OpenBox, ProcessKey};
use tailcone_view::{EVENTS_KEPT, Span};

use crate::error::{Context, Result};
use crate::folder::RunFolder;
use crate::retention;
use binaries::Binaries;
use deaths::Deaths;
use gauges::Gauges;
pub use link::Link;
use oom::OomWatch;
use resident::Resident;
pub use triggers::Trigger;
use triggers::Triggers;
pub use watched::Watched;

/// The spool's size unless the user chooses one.
pub const DEFAULT_SPOOL_BYTES: u64 = 250_000_000;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
/// The pause shortens when one box fills this many segments in it, a sixteenth of its pool.
const BUSY_SEGMENTS: u64 = 64;
/// Dead boxes stay as they are for a while, so that a short run needs no spool.
const DEAD_BOX_TIME: Duration = Duration::from_secs(1);
const MAX_DEAD_BOXES: usize = 32;
/// With more processes than this, they take turns.
const RESIDENT_SAMPLES_A_POLL: usize = 8;
/// Beyond this many, processes that went unrecorded are only counted.
const MAX_NOTICES: usize = 20;

/// A process whose end calls for a crash report.
pub struct Casualty {
    pub process: ProcessKey,
    pub name: String,
}

pub struct Keeper {
    pub folder: RunFolder,
    pub manifest: Manifest,
    pub casualties: Vec<Casualty>,
    /// The dumps that are called for.
    pub fired: Vec<Trigger>,
    /// The most that the spool and those dumps may take together.
    max_bytes: u64,
    gauges: Gauges,
    triggers: Triggers,
    link: Option<Link>,
    spool: SpoolWriter,
    boxes: HashMap<PathBuf, Watched>,
    /// Why the other boxes could not be opened. Each observation tries them again.
    unreadable: HashMap<PathBuf, String>,
    binaries: Binaries,
    deaths: Deaths,
    /// What is not in the spool yet.
    new_deaths: Vec<Death>,
    new_notices: Vec<(u32, String)>,
    notice_count: usize,
    has_spool_failed: bool,
    has_retired_boxes: bool,
    pause: Duration,
}

impl Keeper {
    /// `link` must have been bound before the program started. Only a launcher has one.
    pub fn new(folder: RunFolder, manifest: Manifest, spool_bytes: u64, link: Option<Link>) -> Self {
        let mut deaths = Deaths::new(OomWatch::new(&manifest));
        deaths.expect((&manifest).into(), &manifest.name);
        Self {
            spool: SpoolWriter::new(manifest.spool.clone(), spool_bytes, manifest.max_age),
            max_bytes: spool_bytes,
            fired: Vec::new(),
            gauges: Gauges::default(),
            triggers: Triggers::default(),
            folder,
            manifest,
            casualties: Vec::new(),
            link,
            boxes: HashMap::default(),
            unreadable: HashMap::default(),
            binaries: Binaries::new(),
            deaths,
            new_deaths: Vec::new(),
            new_notices: Vec::new(),
            notice_count: 0,
            has_spool_failed: false,
            has_retired_boxes: false,
            pause: LONGEST_PAUSE,
        }
    }

    /// How long to wait before the next [`poll`](Self::poll).
    pub fn pause(&self) -> Duration {
        self.pause
    }

    /// Readable when [`greet`](Self::greet) has something to do.
    pub fn link(&self) -> Option<BorrowedFd<'_>> {
        self.link.as_ref().map(Link::as_fd)
    }

    pub fn notice(&mut self, pid: u32, text: String) {
        self.notice_count += 1;
        if self.notice_count <= MAX_NOTICES {
            self.new_notices.push((pid, text));
        }
    }

    /// The keeper's own process has waited for `pid`.
    pub fn reaped(&mut self, pid: u32, wait_status: i32) {
        self.deaths.reaped(None, pid, wait_status);
    }

    /// The same for a decoder of the keeper's own.
    pub fn decoder_ended(&mut self, wait_status: i32, was_for_this_run: bool) {
        let how = if self.deaths.claim_oom_kill(wait_status) { " for lack of memory" } else { "" };
        if was_for_this_run && libc::WIFSIGNALED(wait_status) {
            self.notice(0, format!("a crash report or a dump is missing, because its decoder was killed{how}"));
        }
    }

    /// The main program.
    pub fn main(&self) -> ProcessKey {
        (&self.manifest).into()
    }

    /// Meets new processes, and gets hold of their binaries before they can be deleted.
    pub fn greet(&mut self) {
        while let Some(received) = self.link.as_ref().and_then(Link::receive) {
            let pid = received.pid;
            match received.message {
                Message::Binary => received.file.into_iter().for_each(|file| self.binaries.hold(file)),
                Message::NoBox(error) => self.notice(
                    pid,
                    format!(
                        "process {pid} ran unrecorded, because it could not make its box: {}",
                        io::Error::from(error)
                    ),
                ),
                Message::NoStacks(_) => {
                    self.notice(pid, format!("process {pid} has no stacks, which need glibc 2.35 or later"))
                }
            }
        }
        for path in BoxFile::list(self.folder.path()).unwrap_or_default() {
            if !self.boxes.contains_key(&path) && !self.unreadable.contains_key(&path) {
                self.watch(path);
            }
        }
    }

    fn watch(&mut self, path: PathBuf) {
        match BoxFile::open(&path).and_then(|file| Ok(Watched::new(file.header()?, file))) {
            Ok(mut watched) => {
                // A program starts with the settings in its environment, which `set` cannot reach.
                if self.link.is_some() && !self.folder.changes().is_empty() {
                    _ = self.folder.take_turn().and_then(|_turn| watched.post(&self.folder.changes()));
                }
                watched.read_facts(&mut self.binaries);
                self.boxes.insert(path, watched);
            }
            // One that has just been deleted is in the spool, or was not wanted.
            Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => _ = self.unreadable.insert(path, error.to_string()),
        }
    }

    /// Looks at every box, and works out what it can of the processes that have ended.
    pub fn observe(&mut self) {
        if self.spool.take_deletion() {
            self.notice(
                0,
                format!("older events and processes are missing: something deleted {}", self.manifest.spool.display()),
            );
        }
        self.unreadable.clear();
        self.greet();
        for watched in self.boxes.values_mut() {
            watched.observe(&mut self.binaries, &mut self.deaths);
        }
        let running = self.boxes.values().filter(|watched| watched.is_running());
        let running: foldhash::HashSet<_> = running.map(Watched::process).collect();
        self.binaries.scan_maps(running.iter().map(|process| process.pid));
        let deaths = self.deaths.settle(&running);
        for pid in self.deaths.unknown_oom_kills() {
            self.notice(
                pid,
                format!("process {pid} was killed for lack of memory before it had recorded anything of its own"),
            );
        }
        for (death, name) in deaths {
            let process = ProcessKey::from(&death);
            if let Some(name) = name.filter(|_| process.pid != self.manifest.pid) {
                self.casualties.push(Casualty { process, name });
            }
            self.new_deaths.push(death);
        }
    }

    /// Observes, and then saves all that is due.
    pub fn poll(&mut self) {
        self.observe();
        let mut running: Vec<_> = self.boxes.values_mut().filter(|watched| watched.is_running()).collect();
        running.sort_unstable_by_key(|watched| watched.resident.looked());
        running
            .into_iter()
            .take(RESIDENT_SAMPLES_A_POLL)
            .for_each(|watched| watched.resident.sample(watched.process(), &watched.file));
        let running = running_in(&self.boxes);
        self.gauges.read(&running);
        self.fired.extend(self.triggers.check(&running));
        if self.triggers.is_time_to_count_dumps() {
            self.count_dumps();
        }
        // If the keeper is killed with the program, `recover` tells an OOM kill by a count above this.
        if let Some(kills) = self
            .deaths
            .other_oom_kills()
            .filter(|&kills| kills != self.manifest.oom_kills && self.main_death().is_none())
        {
            self.manifest.oom_kills = kills;
            _ = self.folder.write_manifest(&self.manifest);
        }
        let most_filled = self.boxes.values().map(|watched| watched.header.sealed.wrapping_sub(watched.saved)).max();
        self.pause = if most_filled >= Some(BUSY_SEGMENTS) { self.pause / 4 } else { self.pause + self.pause / 8 };
        self.pause = self.pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        if let Err(error) = self.save()
            && !std::mem::replace(&mut self.has_spool_failed, true)
        {
            self.notice(0, format!("the spool could not be written, so older events may be missing: {error}"));
        }
    }

    /// Deletes old triggered dumps if they have outgrown their share, and leaves the spool what they do not take.
    fn count_dumps(&mut self) {
        let taken = retention::thin_out_dumps(&self.manifest.output, &self.manifest.name, self.max_bytes / 2);
        self.spool.max_bytes = self.max_bytes - taken.min(self.max_bytes / 2);
    }

    fn save(&mut self) -> io::Result<()> {
        self.gauges.save(&mut self.spool)?;
        self.spool.make_room(0)?;
        for watched in self.boxes.values_mut().filter(|watched| watched.saved != watched.header.sealed) {
            let mut spooled = Ok(());
            // A box that cannot be read must not hold up the others.
            _ = watched.file.save_sealed(|segment| {
                spooled = self.spool.segment(watched.header.id, segment);
                spooled.as_ref().map_err(|error| error.kind().into()).copied()
            });
            spooled?;
            watched.saved = watched.header.sealed;
        }
        let dead = || self.boxes.values().filter_map(|watched| watched.dead_since);
        if dead().count() > MAX_DEAD_BOXES || dead().any(|since| since.elapsed() > DEAD_BOX_TIME) {
            self.retire_dead(true)?;
            while let Some(&death) = self.new_deaths.last() {
                self.spool.death(death)?;
                self.new_deaths.pop();
            }
            while let Some((pid, text)) = self.new_notices.last() {
                self.spool.notice(*pid, text)?;
                self.new_notices.pop();
            }
        }
        Ok(())
    }

    /// Deletes the dead boxes, each after it has been copied to the spool if `keep` is set.
    fn retire_dead(&mut self, keep: bool) -> io::Result<()> {
        let dead = self.boxes.iter().filter(|(_, watched)| !watched.is_running());
        for path in dead.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            if keep {
                let watched = &self.boxes[&path];
                match watched.file.image() {
                    Ok(image) => self.spool.image(&image)?,
                    Err(error) => self.notice(watched.header.pid, watched.unreadable(&error)),
                }
            }
            self.has_retired_boxes |= keep;
            _ = std::fs::remove_file(&path);
            self.boxes.remove(&path);
        }
        Ok(())
    }

    /// For one who only looks on: lets go of the dead boxes that the run's keeper has deleted.
    pub fn forget_dead(&mut self) {
        self.boxes.retain(|path, watched| watched.is_running() || path.exists());
        self.new_deaths.clear();
        self.casualties.clear();
    }

    /// Forgets the processes that have ended, because they have their recording.
    pub fn mark_recorded(&mut self) -> io::Result<()> {
        self.spool.recorded()?;
        self.new_deaths.clear();
        self.new_notices.clear();
        (self.notice_count, self.has_retired_boxes) = (0, false);
        self.retire_dead(false)
    }

    /// Whether any process has been seen that has no recording yet.
    pub fn has_news(&self) -> bool {
        self.has_retired_boxes || !self.boxes.is_empty() || !self.unreadable.is_empty()
    }

    /// Whether the main program has a box, and that says nothing of its end.
    pub fn has_main_vanished(&self) -> bool {
        let boxes = || self.boxes.values().filter(|watched| watched.header.pid == self.manifest.pid);
        boxes()
            .max_by_key(|watched| watched.header.birth.monotonic)
            .is_some_and(|last| last.header.ending == Ending::Unannounced)
            && boxes().all(|watched| !matches!(watched.header.ending, Ending::Exit | Ending::Crash))
    }

    /// The boxes of living programs, oldest first.
    pub fn running(&self) -> Vec<&Watched> {
        running_in(&self.boxes)
    }

    /// Whether any process of the run lives.
    pub fn has_survivors(&self) -> bool {
        self.boxes.values().any(|watched| watched.is_running()) || self.folder.is_leased()
    }

    /// How the main program ended, if that is known and not in the spool.
    pub fn main_death(&self) -> Option<&Death> {
        self.new_deaths.iter().find(|&death| ProcessKey::from(death) == self.main())
    }

    /// All that is known of one process, or of the whole run, as of the last observation.
    pub fn evidence(&self, only: Option<ProcessKey>) -> Result<Evidence> {
        self.recent_evidence(only, None)
    }

    /// The same, with events only from the `last` so long.
    pub fn recent_evidence(&self, only: Option<ProcessKey>, last: Option<Duration>) -> Result<Evidence> {
        // A run that is recovered late would have nothing young enough.
        let max_age = self.manifest.max_age.filter(|_| self.link.is_some() || self.has_survivors());
        let (age, mut manifest) = (last.into_iter().chain(max_age).min(), self.manifest.clone());
        let since = age.and_then(|age| SystemTime::now().checked_sub(age));
        if let Some(age) = age.filter(|_| since > Some(UNIX_EPOCH + Duration::from_nanos(manifest.clock.wall))) {
            manifest.properties.push((EVENTS_KEPT.into(), format!("the last {}", Span(age.as_nanos() as i64))));
        }
        let (mut boxes, mut notices) = (Vec::new(), self.new_notices.clone());
        for watched in self.boxes.values().filter(|watched| only.is_none_or(|only| only == watched.process())) {
            match watched.file.image() {
                Ok(image) => boxes.push(OpenBox { image, is_alive: watched.is_running() }),
                Err(error) => notices.push((watched.header.pid, watched.unreadable(&error))),
            }
        }
        let missing = self
            .unreadable
            .values()
            .map(|error| format!("a process is missing, because its box could not be read: {error}"));
        notices.extend(missing.take(MAX_NOTICES).map(|text| (0, text)));
        if let count @ 1.. = self.folder.unrecorded() {
            notices.push((0, format!("{count} of the processes ran unrecorded, most likely for lack of a free descriptor or of room for a box")));
        }
        if let unsaid @ 1.. =
            self.notice_count.saturating_sub(MAX_NOTICES) + self.unreadable.len().saturating_sub(MAX_NOTICES)
        {
            notices.push((0, format!("{unsaid} more notes like these were left out")));
        }
        Ok(Evidence {
            manifest,
            boxes,
            spool: Spool::open(&self.manifest.spool, since)
                .to(format_args!("read the spool in {}", self.manifest.spool.display()))?,
            deaths: self.new_deaths.clone(),
            notices,
            held_binaries: self.binaries.paths(),
            now: self.link.is_some().then(clock::pair),
            only,
            since,
            asked_at: None,
            reason: None,
            is_news: false,
        })
    }
}

fn running_in(boxes: &HashMap<PathBuf, Watched>) -> Vec<&Watched> {
    let mut running: Vec<_> = boxes.values().filter(|watched| watched.is_running()).collect();
    running.sort_unstable_by_key(|watched| watched.header.birth.monotonic);
    running
}
