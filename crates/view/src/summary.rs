//! What happened, in a few lines for the end of a run.

use std::cmp::Reverse;
use std::fmt::{Display, Formatter, Result};

use crate::Overview;
use crate::overview::{Failures, Process};
use crate::profile::Profile;
use crate::report::{Sites, verdict};
use crate::stacks::StackId;
use crate::text::{Bytes, Count, Plain, Span};

const SITES: usize = 3;
const NOTICES: usize = 5;

/// What happened, in a few lines.
pub struct Summary<'a>(pub &'a Overview);

impl Process {
    pub(crate) fn title(&self) -> String {
        format!("{} (pid {})", self.name, self.pid)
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
            None => format!("{} was still running when this was recorded", self.title()),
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

impl Summary<'_> {
    fn top_sites(&self, out: &mut Formatter, what: &str, profile: &Profile, is_estimate: bool) -> Result {
        let sites = Sites::of(self.0, profile, is_estimate, SITES, 0);
        writeln!(out, "tailcone: {} {}, most by", Plain(what), sites.amount())?;
        sites.sites.iter().try_for_each(|site| writeln!(out, "{}", Plain(&site.line())))
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let overview = self.0;
        let processes = (overview.processes.len() > 1)
            .then(|| format!("; {} recorded", Count(overview.processes.len() as u64, "process")));
        writeln!(out, "tailcone: {}{}", Plain(&overview.headline()), processes.unwrap_or_default())?;
        if let Some(verdict) = verdict::of(overview).filter(|_| overview.subject().is_some_and(Process::ended_badly)) {
            writeln!(out, "tailcone: {}", Plain(&verdict.text))?;
        }
        let failures = overview.failures();
        if let Some((_, (stack, _), _)) = failures.first() {
            let count = Count(failures.iter().map(|(.., failures)| failures.count).sum(), "allocation");
            let site = overview.stacks.site_name(overview.stacks.site(*stack));
            writeln!(
                out,
                "tailcone: {}{count} failed, the last in {}",
                if overview.lost_bytes > 0 { "at least " } else { "" },
                Plain(&site)
            )?;
        }
        if overview.allocations().total.samples > 0 {
            let kept = overview.details.properties.get(crate::EVENTS_KEPT);
            self.top_sites(
                out,
                &kept.map_or("allocated".into(), |kept| format!("in {kept}, allocated")),
                overview.allocations(),
                true,
            )?;
        }
        if let Some(process) = overview.holders().first() {
            let who = if overview.is_subject(process) {
                process.title()
            } else {
                format!("the largest process, {},", process.title())
            };
            match process.heap.total.samples {
                0 => writeln!(out, "tailcone: no sampled heap block was still held at the end")?,
                _ => self.top_sites(out, &format!("{who} still held"), &process.heap, true)?,
            }
            if process.mapped.total.samples > 0 {
                self.top_sites(out, &format!("{who} still had mappings of"), &process.mapped, false)?;
            }
        }
        overview.gaps().take(NOTICES).try_for_each(|gap| writeln!(out, "tailcone: note: {}", Plain(&gap)))?;
        match overview.gaps().skip(NOTICES).count() {
            0 => Ok(()),
            more => writeln!(out, "tailcone: the report has {}", Count(more as u64, "more note")),
        }
    }
}
