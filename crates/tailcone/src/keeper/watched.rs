//! What the keeper knows of one box.

use std::time::Instant;

use tailcone_box::read::{BoxFile, Header, Program};
use tailcone_core::settings::Settings;
use tailcone_decode::ProcessKey;

use super::triggers::DumpSettings;
use super::{Binaries, Deaths, Resident};

pub struct Watched {
    pub file: BoxFile,
    /// As of the last poll.
    pub header: Header,
    pub program: Program,
    /// Those in force, with any changes that the program has yet to take up.
    pub settings: String,
    pub(super) dump_settings: DumpSettings,
    /// How many sealings have been dealt with.
    pub(super) saved: u64,
    /// The count of facts and the news, when they were last read.
    read_at: (u64, u64),
    /// An entry may be counted before it is written, so each is read in two polls.
    reaped_before_last_poll: u64,
    pub(super) dead_since: Option<Instant>,
    pub(super) resident: Resident,
}

impl Watched {
    pub(super) fn new(header: Header, file: BoxFile) -> Self {
        Self {
            file,
            header: Header { reaped: 0, ..header },
            program: Program::default(),
            saved: 0,
            read_at: (0, 0),
            settings: String::new(),
            dump_settings: DumpSettings::default(),
            reaped_before_last_poll: 0,
            dead_since: None,
            resident: Resident::default(),
        }
    }

    pub fn process(&self) -> ProcessKey {
        (&self.header).into()
    }

    /// As of the last observation.
    pub(super) fn is_running(&self) -> bool {
        self.dead_since.is_none()
    }

    /// Adds changes to those in the mailbox, during a turn.
    pub fn post(&self, changes: &str) -> std::io::Result<()> {
        self.file.write_mailbox(&Settings(&self.file.mailbox()?).changed(changes).collect::<String>())
    }

    pub(super) fn unreadable(&self, error: &tailcone_box::read::Error) -> String {
        format!("process {} is missing, because its box could not be read: {error}", self.header.pid)
    }

    pub(super) fn read_facts(&mut self, binaries: &mut Binaries) {
        let now = (self.header.facts, self.header.news);
        if self.read_at != now {
            // The mailbox is read first: a change leaves it only once it is among the facts.
            let (Ok(waiting), Ok(facts)) = (self.file.mailbox(), self.file.facts()) else { return };
            self.read_at = now;
            facts.modules().for_each(|module| binaries.hold_module(&module));
            self.program = facts.program().unwrap_or_default();
            self.settings = Settings(self.program.current_settings()).changed(&waiting).collect();
            self.dump_settings = DumpSettings::of(Settings(&self.settings));
        }
    }

    pub(super) fn observe(&mut self, binaries: &mut Binaries, deaths: &mut Deaths) {
        if !self.is_running() {
            return;
        }
        // Liveness is asked first, so that the header of a dead box is its last.
        let (is_alive, reaped_before) = (self.file.is_alive(), self.header.reaped);
        if let Ok(header) = self.file.header() {
            self.header = header;
        }
        self.read_facts(binaries);
        let unread = std::mem::replace(&mut self.reaped_before_last_poll, reaped_before);
        if unread != self.header.reaped {
            for (pid, status) in self.file.reaped(unread, self.header.reaped).unwrap_or_default() {
                deaths.reaped(Some(self.header.pid), pid, status);
            }
        }
        if !is_alive {
            self.dead_since = Some(Instant::now());
            deaths.box_died(&self.header, &self.program.name);
        }
    }
}
