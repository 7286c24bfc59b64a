//! The report as text.

use std::fmt::{Display, Formatter, Result};

use super::frames::{Frames, Item};
use super::memory::{Memory, Sites};
use super::{Line, Report, Threads};
use crate::MEMORY_LIMIT;
use crate::text::{Bytes, Count, Plain};

const NAMED_THREADS: usize = 8;
const RESIDENT_POINTS: usize = 8;
const LISTED_PROCESSES: usize = 15;
const LISTED_MODULES: usize = 60;

/// Writes one line. Whatever was recorded in it stays text.
macro_rules! line {
    ($out:expr, $($format:tt)*) => {
        writeln!($out, "{}", Plain(&format!($($format)*)))
    };
}

fn section(out: &mut Formatter, title: &str) -> Result {
    writeln!(out, "\n--- {title} ---")
}

fn frames(out: &mut Formatter, indent: usize, stack: &Frames) -> Result {
    for item in &stack.frames {
        match *item {
            Item::Frame(ref place) => line!(out, "{:indent$}at {place}", ""),
            Item::Fold { cycle: 1, repeats } => {
                line!(out, "{:indent$}... that frame {}", "", Count(repeats as u64, "more time"))
            }
            Item::Fold { cycle, repeats } => {
                line!(out, "{:indent$}... those {cycle} frames {}", "", Count(repeats as u64, "more time"))
            }
            Item::Omitted { omitted } => line!(out, "{:indent$}... {}", "", Count(omitted as u64, "more frame")),
        }?;
    }
    if stack.cut { line!(out, "{:indent$}... the stack is cut here", "") } else { Ok(()) }
}

fn threads(out: &mut Formatter, group: &Threads) -> Result {
    let mut names: Vec<_> = group
        .threads
        .iter()
        .take(NAMED_THREADS)
        .map(|work| format!("{} ({})", work.thread.name, work.thread.id))
        .collect();
    names.extend((group.threads.len() > NAMED_THREADS).then(|| "...".into()));
    match group.threads.len() {
        1 => line!(out, "Thread {}", names[0])?,
        count => line!(out, "{count} threads: {}", names.join(", "))?,
    }
    for work in &group.threads {
        let whose = if group.threads.len() > 1 {
            format!(" of {} ({})", work.thread.name, work.thread.id)
        } else {
            String::new()
        };
        work.marks.iter().try_for_each(|mark| line!(out, "  Open mark{whose}: {mark}"))?;
        if !work.context.is_empty() {
            line!(out, "  Context{whose}: {}", work.context.join(" > "))?;
        }
    }
    group.stack.iter().try_for_each(|stack| frames(out, 2, stack))
}

fn log(out: &mut Formatter, name: &str, entries: &[Line]) -> Result {
    writeln!(out)?;
    line!(out, "{name} ({} events):", entries.len())?;
    entries.iter().try_for_each(|entry| {
        line!(
            out,
            "Event: {:.3} {} {}",
            entry.seconds,
            entry.thread.as_ref().map_or("-", |thread| &thread.name),
            entry.text
        )
    })
}

fn sites(out: &mut Formatter, title: &str, profile: &Sites) -> Result {
    writeln!(out)?;
    if profile.samples == 0 {
        return line!(out, "{title}: no sampled block");
    }
    line!(out, "{title}: {}", profile.amount())?;
    for site in &profile.sites {
        line!(out, "{}", site.line())?;
        if let Some(stack) = &site.heaviest_stack {
            let samples = Count(site.samples, if profile.is_estimate { "sample" } else { "mapping" });
            match site.stack_count {
                1 => line!(out, "{:19}{samples}:", "")?,
                count => line!(
                    out,
                    "{:19}{samples} in {count} stacks; the heaviest has {}:",
                    "",
                    Bytes(site.heaviest_bytes)
                )?,
            }
            frames(out, 21, stack)?;
        }
    }
    let rest = profile.sites.iter().fold(profile.bytes, |rest, site| rest.saturating_sub(site.bytes));
    if profile.other_sites == 0 {
        Ok(())
    } else {
        line!(out, "{:7} {:>9}  at {}", "", Bytes(rest), Count(profile.other_sites as u64, "other site"))
    }
}

fn resident(out: &mut Formatter, memory: &Memory) -> Result {
    let limit = memory.limit.map_or(String::new(), |limit| format!(", of the cgroup's limit of {}", Bytes(limit)));
    let Some(&(seconds, last)) = memory.resident.last() else {
        return memory.limit.map_or(Ok(()), |limit| {
            line!(out, "The cgroup's limit is {}. Resident memory was not measured.", Bytes(limit))
        });
    };
    let peak = memory.resident.iter().map(|&(_, bytes)| bytes).max().unwrap_or(last);
    line!(out, "Resident at {seconds:.3}: {} (peak {}){limit}", Bytes(last), Bytes(peak))?;
    if let Some((accounted, unexplained)) = memory.accounted_bytes.zip(memory.unexplained_bytes) {
        line!(out, "  heap and mappings, below: about {}", Bytes(accounted))?;
        match unexplained {
            0.. => line!(
                out,
                "  unexplained: about {} (code, stacks, the allocator's overhead and free lists)",
                Bytes(unexplained as u64)
            )?,
            _ => line!(
                out,
                "  unexplained: none; about {} is untouched, swapped out or newer than that reading",
                Bytes(unexplained.unsigned_abs())
            )?,
        }
    }
    let count = memory.resident.len();
    let points = (0..RESIDENT_POINTS.min(count))
        .map(|point| memory.resident[point * (count - 1) / (RESIDENT_POINTS.min(count) - 1).max(1)]);
    let course: Vec<_> = points.map(|(seconds, bytes)| format!("{} at {seconds:.1}", Bytes(bytes))).collect();
    if count < 2 { Ok(()) } else { line!(out, "  course: {}", course.join(", ")) }
}

impl Report {
    fn opening(&self, out: &mut Formatter) -> Result {
        line!(out, "{}.", self.headline)?;
        if let Some((verdict, signature)) = self.verdict.as_ref().zip(self.signature.as_ref()) {
            writeln!(out)?;
            line!(out, "Verdict:   {verdict}.")?;
            line!(out, "Signature: {signature}")?;
        }
        let mut casualties = self.other_processes.iter().filter(|process| process.ended_badly).take(3);
        casualties.try_for_each(|process| {
            line!(out, "Also: {}; see `tailcone report FILE --pid {}`.", process.fate, process.pid)
        })?;
        self.notes.iter().try_for_each(|note| line!(out, "Note: {note}."))
    }

    fn crashing_thread(&self, out: &mut Formatter) -> Result {
        let Some(thread) = &self.crashing_thread else { return Ok(()) };
        section(out, "Crashing thread")?;
        threads(out, thread)?;
        let Some(crash) = &self.crash else { return Ok(()) };
        writeln!(out)?;
        line!(out, "Signal: {}, {}", crash.signal, crash.code)?;
        if let Some((address, access)) = crash.address.as_ref().zip(crash.access.as_ref()) {
            line!(
                out,
                "Address: {address} ({access}){}",
                crash.mapping.as_ref().map_or(String::new(), |place| format!(", {place}"))
            )?;
        }
        crash.message.iter().try_for_each(|message| line!(out, "Message: {message}"))?;
        crash.exception.iter().try_for_each(|name| line!(out, "Exception in flight: {name}"))?;
        line!(out, "Registers:")?;
        crash.registers.chunks(4).try_for_each(|row| {
            line!(out, "{}", row.iter().map(|(name, value)| format!(" {name:>6}={value}")).collect::<String>())
        })
    }

    fn memory(&self, out: &mut Formatter) -> Result {
        let memory = &self.memory;
        if memory.held.is_empty()
            && memory.allocated.samples == 0
            && memory.resident.is_empty()
            && memory.failures.is_empty()
        {
            return Ok(());
        }
        section(out, "Memory")?;
        resident(out, memory)?;
        if memory.failure_count > 0 {
            writeln!(out, "\nFailed allocations: {}, the latest first", memory.failure_count)?;
        }
        for failure in &memory.failures {
            let (function, size, place) = (
                &failure.function,
                Bytes(failure.largest_size),
                format!("{:.3}, on thread {} of {}", failure.last_seconds, failure.thread, failure.process),
            );
            match failure.count {
                1 => line!(out, "  {function} of {size} at {place}")?,
                count => line!(out, "  {function} of up to {size}, {}, last at {place}", Count(count, "time"))?,
            }
            frames(out, 4, &failure.stack)?;
        }
        for held in &memory.held {
            sites(out, &format!("Heap still held by {}", held.process), &held.heap)?;
            if held.mapped.samples > 0 {
                sites(out, &format!("Anonymous mappings of {}, resident or not", held.process), &held.mapped)?;
            }
        }
        if memory.allocated.samples == 0 { Ok(()) } else { sites(out, "Allocated in all", &memory.allocated) }
    }

    fn process(&self, out: &mut Formatter) -> Result {
        if self.process.is_some() || !self.properties.is_empty() {
            section(out, "Process")?;
        }
        if let Some((started, uptime)) =
            self.process.as_ref().and_then(|process| process.started.as_ref().zip(process.uptime_seconds))
        {
            line!(out, "Started: {started}, and up for {uptime:.3} s")?;
        }
        let mut properties: Vec<_> = self.properties.iter().collect();
        properties.sort_by_key(|(name, _)| *name != "Command");
        for (name, value) in properties {
            line!(
                out,
                "{name}: {}",
                value
                    .parse()
                    .ok()
                    .filter(|_| name == MEMORY_LIMIT)
                    .map_or(value.clone(), |limit| Bytes(limit).to_string())
            )?;
        }
        if !self.modules.is_empty() {
            writeln!(out, "\nModules, with their build ids:")?;
        }
        for module in self.modules.iter().take(LISTED_MODULES) {
            line!(out, "  {} {:<40} {}", module.start, module.build_id.as_deref().unwrap_or("(none)"), module.path)?;
        }
        more(out, self.modules.len(), LISTED_MODULES)?;
        if !self.other_processes.is_empty() {
            writeln!(out, "\nOther processes:")?;
        }
        self.other_processes.iter().take(LISTED_PROCESSES).try_for_each(|process| line!(out, "  {}", process.fate))?;
        more(out, self.other_processes.len(), LISTED_PROCESSES)
    }
}

fn more(out: &mut Formatter, count: usize, listed: usize) -> Result {
    if count > listed { writeln!(out, "  and {} more, which --json lists", count - listed) } else { Ok(()) }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> Result {
        self.opening(out)?;
        self.crashing_thread(out)?;
        if !self.other_threads.is_empty() {
            section(out, if self.crashing_thread.is_some() { "Other threads" } else { "Threads" })?;
            self.other_threads.iter().try_for_each(|group| threads(out, group))?;
        }
        if !self.logs.is_empty() || !self.last_events.is_empty() {
            write!(out, "\n--- Logs, in seconds since the start ---")?;
        }
        self.logs.iter().try_for_each(|named| log(out, &named.name, &named.entries))?;
        if !self.last_events.is_empty() {
            log(out, "Last events", &self.last_events)?;
        }
        self.memory(out)?;
        self.process(out)
    }
}

/// The part of a report that says what a program is doing.
struct Activity<'a> {
    report: &'a Report,
    only_log: Option<&'a str>,
}

impl Report {
    /// Its logs, open marks and contexts, or one log alone. Otherwise, why not.
    pub fn activity<'a>(&'a self, only_log: Option<&'a str>) -> std::result::Result<impl Display + 'a, String> {
        let names: Vec<_> = self.logs.iter().map(|log| log.name.as_str()).collect();
        match only_log.filter(|wanted| !names.iter().any(|name| name.eq_ignore_ascii_case(wanted))) {
            Some(wanted) if names.is_empty() => Err(format!("there is no log {wanted}, nor any other with entries")),
            Some(wanted) => Err(format!("there is no log {wanted}; those with entries are {}", names.join(", "))),
            None => Ok(Activity { report: self, only_log }),
        }
    }
}

impl Display for Activity<'_> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let Report { process, logs, other_threads, .. } = self.report;
        if let Some(process) = process {
            line!(
                out,
                "{} (pid {}), up for {:.3} s. Times are seconds since its start.",
                process.name,
                process.pid,
                process.uptime_seconds.unwrap_or(0.0)
            )?;
        }
        let mut shown =
            logs.iter().filter(|named| self.only_log.is_none_or(|wanted| named.name.eq_ignore_ascii_case(wanted)));
        shown.try_for_each(|named| log(out, &named.name, &named.entries))?;
        if logs.is_empty() && other_threads.is_empty() {
            writeln!(out, "It has no log entry, open mark or context.")?;
        }
        other_threads.iter().filter(|_| self.only_log.is_none()).try_for_each(|group| {
            writeln!(out)?;
            threads(out, group)
        })
    }
}
