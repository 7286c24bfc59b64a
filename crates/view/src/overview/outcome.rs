//! What became of the processes, in the terms that the summary, the report and the page share.

use std::cmp::Reverse;

use super::{Failures, Overview, Process};
use crate::stacks::StackId;
use crate::text::{Bytes, Span};
use crate::threads::process_title;

impl Process {
    pub(crate) fn title(&self) -> String {
        process_title(&self.name, self.pid)
    }

    pub(crate) fn ended_badly(&self) -> bool {
        self.exit.as_ref().is_some_and(|exit| matches!(exit.cause.as_str(), "crash" | "panic" | "out of memory"))
    }

    pub(crate) fn fate(&self) -> String {
        match &self.exit {
            Some(exit) if exit.cause == "unknown" => format!("{} {}", self.title(), exit.message),
            Some(exit) => format!(
                "{} {} after {}",
                self.title(),
                exit.message,
                Span(exit.time.saturating_sub(self.start.unwrap_or(exit.time)))
            ),
            None if self.is_running => format!("{} was still running when this was recorded", self.title()),
            None => format!("{} has no end in this recording", self.title()),
        }
    }
}

impl Overview {
    /// How the process that the recording is about ended.
    pub fn headline(&self) -> String {
        let plain = self
            .subject()
            .map_or_else(|| format!("A recording of {}", Span(self.end.saturating_sub(self.start))), Process::fate);
        self.reason.as_ref().map_or(plain.clone(), |reason| format!("{plain}. It was dumped because: {reason}"))
    }

    pub(crate) fn is_subject(&self, process: &Process) -> bool {
        self.subject().is_some_and(|subject| std::ptr::eq(subject, process))
    }

    /// The processes that held memory, the most first, but a subject that died before them all.
    pub(crate) fn holders(&self) -> Vec<&Process> {
        let mut holders: Vec<_> = self
            .processes
            .values()
            .filter(|process| process.has_live_memory && (process.held_bytes() > 0 || self.is_subject(process)))
            .collect();
        holders.sort_by_key(|process| {
            Reverse((self.is_subject(process) && self.has_unexplained_end(), process.held_bytes()))
        });
        holders
    }

    /// Every process's failures, each with its stack and function, the latest first.
    pub(crate) fn failures(&self) -> Vec<(&Process, &(StackId, String), &Failures)> {
        let mut all: Vec<_> = self
            .processes
            .values()
            .flat_map(|process| process.failures.iter().map(move |(key, failures)| (process, key, failures)))
            .collect();
        all.sort_by_key(|(.., failures)| Reverse(failures.last_time));
        all
    }

    pub(crate) fn gaps(&self) -> impl Iterator<Item = String> {
        let loss = (self.lost_bytes > 0 && self.notices.is_empty())
            .then(|| format!("{} of events were lost", Bytes(self.lost_bytes)));
        self.notices.iter().cloned().chain(loss)
    }
}
