//! The report: first as data, which is also its JSON, and then as text.

mod frames;
mod memory;
mod text;
pub(crate) mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use frames::Frames;
use memory::Memory;
pub(crate) use memory::Sites;

use crate::Overview;
use crate::overview::{Crash, Doing, Entry, Module, Thread};
use crate::stacks::StackId;

const CRASHING_FRAMES: usize = 48;
const OTHER_FRAMES: usize = 20;

/// Everything that a recording says about one process, and a little about the rest. Times are seconds since its start.
#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Report {
    headline: String,
    verdict: Option<String>,
    signature: Option<String>,
    process: Option<ProcessLine>,
    notes: Vec<String>,
    crash: Option<Crash>,
    crashing_thread: Option<Threads>,
    other_threads: Vec<Threads>,
    logs: Vec<Log>,
    last_events: Vec<Line>,
    memory: Memory,
    properties: BTreeMap<String, String>,
    modules: Vec<Module>,
    other_processes: Vec<ProcessLine>,
}

#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
#[cfg_attr(not(feature = "commands"), expect(dead_code, reason = "the text gives only the fate"))]
struct ProcessLine {
    pid: i64,
    name: String,
    fate: String,
    cause: Option<String>,
    signal: Option<String>,
    status: Option<i64>,
    ended_badly: bool,
    started: Option<String>,
    uptime_seconds: Option<f64>,
}

/// Threads with one stack.
#[cfg_attr(feature = "commands", derive(serde::Serialize))]
struct Threads {
    threads: Vec<Work>,
    stack: Option<Frames>,
}

#[cfg_attr(feature = "commands", derive(serde::Serialize))]
struct Work {
    #[cfg_attr(feature = "commands", serde(flatten))]
    thread: Thread,
    marks: Vec<String>,
    context: Vec<String>,
}

#[cfg_attr(feature = "commands", derive(serde::Serialize))]
struct Log {
    name: String,
    entries: Vec<Line>,
}

#[cfg_attr(feature = "commands", derive(serde::Serialize))]
struct Line {
    seconds: f64,
    thread: Option<Thread>,
    text: String,
}

impl Overview {
    fn seconds(&self, time: i64) -> f64 {
        time.saturating_sub(self.subject().and_then(|subject| subject.start).unwrap_or(self.start)) as f64 / 1e9
    }

    fn work(&self, thread: &Thread, doing: Option<&Doing>) -> Work {
        let mut marks: Vec<_> = doing.iter().flat_map(|doing| &doing.marks).collect();
        marks.sort();
        let marks =
            marks.into_iter().map(|(time, text)| format!("{text} (since {:.3})", self.seconds(*time))).collect();
        Work { thread: thread.clone(), marks, context: doing.map_or(Vec::new(), |doing| doing.context.clone()) }
    }

    fn crashing_thread(&self) -> Option<Threads> {
        let exit =
            self.subject()?.exit.as_ref().filter(|exit| exit.cause == "panic" || self.details.crash.is_some())?;
        let work = match self.fatal_panic().filter(|_| exit.cause == "panic") {
            // Unwinding has closed them since.
            Some(panic) => {
                Work { thread: exit.thread.clone(), marks: panic.marks.clone(), context: panic.context.clone() }
            }
            None => self.work(&exit.thread, self.details.threads.get(&exit.thread)),
        };
        Some(Threads { threads: vec![work], stack: Some(Frames::of(&self.stacks, exit.stack, 0, CRASHING_FRAMES)) })
    }

    /// The rarest stacks come first, since a crowd of threads in one place is usually a pool at rest.
    fn other_threads(&self, crashing: Option<&Thread>) -> Vec<Threads> {
        let mut by_stack = BTreeMap::<Option<StackId>, Vec<_>>::new();
        for (thread, doing) in self.details.threads.iter().filter(|(thread, _)| Some(*thread) != crashing) {
            by_stack.entry(doing.stack).or_default().push(self.work(thread, Some(doing)));
        }
        let mut groups: Vec<_> = by_stack
            .into_iter()
            .map(|(stack, threads)| Threads {
                threads,
                stack: stack.map(|stack| Frames::of(&self.stacks, stack, 0, OTHER_FRAMES)),
            })
            .collect();
        groups.sort_by_key(|group| (group.threads.len(), group.threads[0].thread.id));
        groups
    }
}

impl Report {
    /// Puts it together.
    pub fn of(overview: &Overview) -> Self {
        let line = |process: &crate::overview::Process| ProcessLine {
            pid: process.pid,
            name: process.name.clone(),
            fate: process.fate(),
            cause: process.exit.as_ref().map(|exit| exit.cause.clone()),
            signal: process.exit.as_ref().and_then(|exit| exit.signal.clone()),
            status: process.exit.as_ref().and_then(|exit| exit.status),
            ended_badly: process.ended_badly(),
            started: process.start.map(|start| crate::text::timestamp(start.into())),
            uptime_seconds: process.start.map(|start| {
                process.exit.as_ref().map_or(overview.end, |exit| exit.time).saturating_sub(start) as f64 / 1e9
            }),
        };
        let lines = |entries: &[Entry]| {
            entries
                .iter()
                .map(|entry| Line {
                    seconds: overview.seconds(entry.time),
                    thread: entry.thread.clone(),
                    text: entry.text.clone(),
                })
                .collect()
        };
        let mut others: Vec<_> = overview.processes.values().filter(|process| !overview.is_subject(process)).collect();
        others.sort_by_key(|process| {
            (!process.is_main, !process.ended_badly(), Reverse(process.held_bytes()), process.start)
        });
        let (verdict, crashing_thread) = (verdict::of(overview), overview.crashing_thread());
        Self {
            headline: overview.headline(),
            signature: verdict.as_ref().map(verdict::Verdict::signature),
            verdict: verdict.map(|verdict| verdict.text),
            process: overview.subject().map(line),
            notes: overview.gaps().collect(),
            crash: overview.details.crash.clone(),
            other_threads: overview.other_threads(crashing_thread.as_ref().map(|group| &group.threads[0].thread)),
            crashing_thread,
            logs: overview
                .logs
                .iter()
                .map(|(name, entries)| Log { name: name.clone(), entries: lines(entries) })
                .collect(),
            last_events: lines(&overview.last_events),
            memory: Memory::of(overview),
            properties: overview.details.properties.clone(),
            modules: overview.details.modules.clone(),
            other_processes: others.into_iter().map(line).collect(),
        }
    }

    /// The same, for programs.
    #[cfg(feature = "commands")]
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string")
    }
}
