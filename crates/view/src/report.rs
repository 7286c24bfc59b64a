//! An overview as text: a few lines for the end of a run, or at length.

use std::cmp::Reverse;
use std::fmt::{Display, Formatter, Result};

use crate::Overview;
use crate::overview::Process;
use crate::profile::{Profile, Share};
use crate::stacks::{Site, StackId};
use crate::text::{Bytes, Count, Plain, Span};

const SUMMARY_SITES: usize = 3;
const SUMMARY_NOTICES: usize = 5;
const REPORT_SITES: usize = 10;
/// The sites that get their heaviest stack shown.
const SITES_WITH_STACKS: usize = 5;
const STACK_FRAMES: usize = 12;
const FAILURE_STACKS: usize = 5;
/// The processes whose memory is shown, and those that are listed.
const PROCESSES_WITH_MEMORY: usize = 3;
const LISTED_PROCESSES: usize = 20;

/// What happened, in a few lines.
pub struct Summary<'a>(pub &'a Overview);

/// What happened, at length.
pub struct Report<'a>(pub &'a Overview);

impl Process {
    fn held_bytes(&self) -> u64 {
        self.heap.total.bytes.saturating_add(self.mapped.total.bytes)
    }

    fn title(&self) -> String {
        format!("{} (pid {})", Plain(&self.name), self.pid)
    }

    fn ended_badly(&self) -> bool {
        self.exit.as_ref().is_some_and(|exit| matches!(exit.cause.as_str(), "crash" | "out of memory"))
    }

    fn fate(&self) -> String {
        match &self.exit {
            Some(exit) if exit.cause == "unknown" => format!("{} {}", self.title(), Plain(&exit.message)),
            Some(exit) => {
                let lifetime = Span(exit.time.saturating_sub(self.start.unwrap_or(exit.time)));
                format!("{} {} after {lifetime}", self.title(), Plain(&exit.message))
            }
            None => format!("{} was not seen to end", self.title()),
        }
    }
}

fn estimate(profile: &Profile) -> String {
    format!("about {} (an estimate from {})", Bytes(profile.total.bytes), Count(profile.total.samples, "sample"))
}

impl Overview {
    fn headline(&self) -> String {
        match self.subject() {
            Some(process) => process.fate(),
            None => format!("A recording of {}", Span(self.end.saturating_sub(self.start))),
        }
    }

    /// The processes that have live memory: the subject, then those that held the most.
    fn holders(&self) -> Vec<&Process> {
        let is_subject = |process: &Process| self.subject().is_some_and(|subject| std::ptr::eq(subject, process));
        let mut holders: Vec<_> = self.processes.values().filter(|process| process.has_live_memory).collect();
        holders.retain(|process| process.held_bytes() > 0 || is_subject(process));
        holders.sort_by_key(|process| Reverse(process.held_bytes()));
        holders
    }

    fn site_name(&self, site: Site) -> String {
        let brief = |place| self.stacks.place(place).brief();
        match (site.place, site.caller) {
            (Some(place), Some(caller)) => {
                format!("{} <- {}", Plain(&self.stacks.place(place).function), brief(caller))
            }
            (Some(place), None) => brief(place),
            (None, _) => "(no stack)".into(),
        }
    }

    fn share_line(&self, out: &mut Formatter, share: &Share, total: u64) -> Result {
        let percent = 100.0 * share.weight.bytes as f64 / total.max(1) as f64;
        write!(out, "{percent:6.1}% {:>9}  {}", Bytes(share.weight.bytes), self.site_name(share.site))?;
        share.class.map_or(Ok(()), |class| write!(out, "  [{}]", Plain(class)))?;
        writeln!(out)
    }

    fn stack_lines(&self, out: &mut Formatter, stack: StackId) -> Result {
        let stack = self.stacks.stack(stack);
        let places: Vec<_> = stack.places.iter().map(|&place| self.stacks.place(place)).collect();
        // Of the library's frames above the program's own, only the one that the program called says much.
        let skipped = places.iter().position(|place| !place.is_runtime).unwrap_or(0).saturating_sub(1);
        for place in places.iter().skip(skipped).take(STACK_FRAMES) {
            writeln!(out, "{:21}at {place}", "")?;
        }
        match (places.len().saturating_sub(skipped + STACK_FRAMES), stack.is_cut) {
            (0, false) => Ok(()),
            (0, true) => writeln!(out, "{:21}... the stack is cut here", ""),
            (more, is_cut) => writeln!(
                out,
                "{:21}... {}{}",
                "",
                Count(more as u64, "more frame"),
                if is_cut { ", then cut" } else { "" }
            ),
        }
    }

    fn top_sites(&self, out: &mut Formatter, profile: &Profile) -> Result {
        profile
            .sites(&self.stacks)
            .iter()
            .take(SUMMARY_SITES)
            .try_for_each(|share| self.share_line(out, share, profile.total.bytes))
    }

    fn sites_with_stacks(&self, out: &mut Formatter, profile: &Profile, unit: &'static str) -> Result {
        let sites = profile.sites(&self.stacks);
        for (rank, share) in sites.iter().take(REPORT_SITES).enumerate() {
            self.share_line(out, share, profile.total.bytes)?;
            if rank < SITES_WITH_STACKS && share.site.place.is_some() {
                write!(out, "{:19}{}", "", Count(share.weight.samples, unit))?;
                match share.stack_count {
                    1 => writeln!(out, ":")?,
                    count => writeln!(
                        out,
                        " in {}; the heaviest has {}:",
                        Count(count as u64, "stack"),
                        Bytes(share.heaviest_bytes)
                    )?,
                }
                self.stack_lines(out, share.heaviest_stack)?;
            }
        }
        match sites.get(REPORT_SITES..).filter(|rest| !rest.is_empty()) {
            Some(rest) => {
                let bytes = rest.iter().map(|share| share.weight.bytes).fold(0, u64::saturating_add);
                writeln!(out, "{:7} {:>9}  at {}", "", Bytes(bytes), Count(rest.len() as u64, "other site"))
            }
            None => Ok(()),
        }
    }

    fn failure_count(&self) -> u64 {
        self.failures.values().map(|failures| failures.count).sum()
    }

    fn gaps(&self) -> impl Iterator<Item = String> {
        let loss = (self.lost_bytes > 0 && self.notices.is_empty())
            .then(|| format!("{} of events were lost", Bytes(self.lost_bytes)));
        self.notices.iter().map(|notice| Plain(notice).to_string()).chain(loss)
    }
}

impl Display for Summary<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let overview = self.0;
        write!(out, "tailcone: {}", overview.headline())?;
        match overview.processes.len() {
            ..2 => writeln!(out)?,
            count => writeln!(out, "; {} recorded", Count(count as u64, "process"))?,
        }
        if let Some((&(stack, _), _)) = overview.failures.iter().max_by_key(|(_, failures)| failures.last_time) {
            let site = overview.site_name(overview.stacks.site(stack));
            writeln!(out, "tailcone: {} failed, the last in {site}", Count(overview.failure_count(), "allocation"))?;
        }
        if overview.allocations().total.samples > 0 {
            writeln!(out, "tailcone: allocated {}, most by", estimate(overview.allocations()))?;
            overview.top_sites(out, overview.allocations())?;
        }
        if let Some(process) = overview.holders().first() {
            if process.heap.total.samples == 0 {
                writeln!(out, "tailcone: no sampled heap block was still held at the end")?;
            } else {
                writeln!(out, "tailcone: {} still held {}, most by", process.title(), estimate(&process.heap))?;
                overview.top_sites(out, &process.heap)?;
            }
            if process.mapped.total.samples > 0 {
                writeln!(
                    out,
                    "tailcone: {} still had {} mapped, most by",
                    process.title(),
                    Bytes(process.mapped.total.bytes)
                )?;
                overview.top_sites(out, &process.mapped)?;
            }
        }
        overview.gaps().take(SUMMARY_NOTICES).try_for_each(|gap| writeln!(out, "tailcone: note: {gap}"))?;
        match overview.gaps().skip(SUMMARY_NOTICES).count() {
            0 => Ok(()),
            more => writeln!(out, "tailcone: the report has {}", Count(more as u64, "more note")),
        }
    }
}

impl Report<'_> {
    fn failures(&self, out: &mut Formatter) -> Result {
        let overview = self.0;
        let mut failures: Vec<_> = overview.failures.iter().collect();
        failures.sort_by_key(|(_, failures)| Reverse(failures.last_time));
        if !failures.is_empty() {
            writeln!(out, "\nFailed allocations: {}, the latest first", overview.failure_count())?;
        }
        for ((stack, function), failures) in failures.iter().take(FAILURE_STACKS) {
            let (function, size, thread) = (Plain(function), Bytes(failures.largest), Plain(&failures.last_thread));
            let time = Span(failures.last_time.saturating_sub(overview.start));
            match failures.count {
                1 => writeln!(out, "  {function} of {size} at {time}, on thread {thread}")?,
                count => writeln!(
                    out,
                    "  {function} of up to {size}, {}, last at {time} on thread {thread}",
                    Count(count, "time")
                )?,
            }
            overview.stack_lines(out, *stack)?;
        }
        match failures.len().saturating_sub(FAILURE_STACKS) {
            0 => Ok(()),
            more => writeln!(out, "  and at {}", Count(more as u64, "other stack")),
        }
    }

    fn held_memory(&self, out: &mut Formatter, process: &Process) -> Result {
        let moment = if process.exit.is_some() { "at its end" } else { "when the recording was made" };
        if process.heap.total.samples == 0 {
            writeln!(out, "\nHeap held by {} {moment}: no sampled block", process.title())?;
        } else {
            writeln!(out, "\nHeap held by {} {moment}: {}", process.title(), estimate(&process.heap))?;
            self.0.sites_with_stacks(out, &process.heap, "sample")?;
        }
        if process.mapped.total.samples > 0 {
            let size = Bytes(process.mapped.total.bytes);
            writeln!(
                out,
                "\nAnonymous mappings of {} {moment}: {size}, which need not all be resident",
                process.title()
            )?;
            self.0.sites_with_stacks(out, &process.mapped, "mapping")?;
        }
        Ok(())
    }

    fn processes(&self, out: &mut Formatter) -> Result {
        let mut processes: Vec<_> = self.0.processes.values().collect();
        if processes.len() < 2 {
            return Ok(());
        }
        processes.sort_by_key(|process| {
            (!process.is_main, !process.ended_badly(), Reverse(process.held_bytes()), process.start)
        });
        writeln!(out, "\nProcesses: {}", processes.len())?;
        processes.iter().take(LISTED_PROCESSES).try_for_each(|process| writeln!(out, "  {}", process.fate()))?;
        match processes.len().saturating_sub(LISTED_PROCESSES) {
            0 => Ok(()),
            more => writeln!(out, "  and {}", Count(more as u64, "other")),
        }
    }
}

impl Display for Report<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let overview = self.0;
        writeln!(out, "{}.", overview.headline())?;
        overview.gaps().try_for_each(|gap| writeln!(out, "Note: {gap}."))?;
        self.failures(out)?;
        overview
            .holders()
            .into_iter()
            .take(PROCESSES_WITH_MEMORY)
            .try_for_each(|process| self.held_memory(out, process))?;
        if overview.allocations().total.samples > 0 {
            writeln!(out, "\nAllocated in all: {}", estimate(overview.allocations()))?;
            overview.sites_with_stacks(out, overview.allocations(), "sample")?;
        }
        self.processes(out)
    }
}
