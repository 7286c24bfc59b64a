//! What a program has said that it is doing: its logs, open marks and contexts.

use std::borrow::Cow;

use super::{Fields, Image, Record};
use crate::layout::{BlockKind, log, open};
use crate::record::{ThreadName, kind};

/// One entry of a named log.
pub struct LogEntry<'a> {
    /// The log's name.
    pub log: Cow<'a, str>,
    /// Its place among all the entries that the log has had, from 1.
    pub number: u64,
    /// When it was written.
    pub ticks: u64,
    /// By whom.
    pub thread: ThreadName,
    /// What it says.
    pub message: Cow<'a, str>,
}

/// A mark that had begun and not ended.
pub struct Mark<'a> {
    /// When it began.
    pub ticks: u64,
    /// On which thread.
    pub thread: ThreadName,
    /// Its log's name.
    pub log: Cow<'a, str>,
    /// What it says.
    pub message: Cow<'a, str>,
}

/// One level of a thread's context.
pub struct Level<'a> {
    /// Its fixed text.
    pub label: Cow<'a, str>,
    /// Its numbers, as many as it has.
    pub numbers: &'a [u64],
}

/// What a thread was working on.
pub struct Context<'a> {
    /// The thread.
    pub thread: ThreadName,
    /// The outermost first.
    pub levels: Vec<Level<'a>>,
    /// How many deeper levels were not kept.
    pub deeper: u64,
}

impl Image {
    /// The entries of every log, each log's oldest first.
    pub fn log_entries(&self) -> Vec<LogEntry<'_>> {
        let entries = self.blocks(BlockKind::Log).filter_map(|block| {
            let (name, entries) =
                (Fields(block.get(log::NAME..log::ENTRY_WORDS)?).str()?, block.get(log::ENTRY_WORDS..)?);
            let parse =
                |mut fields: Fields<'_>| -> Option<_> { Some((fields.word()? >> 1, fields.word()?, fields.thread()?)) };
            let mut parsed: Vec<_> = entries
                .chunks_exact(log::ENTRY_WORDS)
                .filter_map(|entry| {
                    let ((number, ticks, thread), message) =
                        (parse(Fields(entry))?, Fields(&entry[2 + ThreadName::WORDS..]).str()?);
                    Some(LogEntry { log: name.clone(), number, ticks, thread, message })
                })
                .collect();
            parsed.sort_by_key(|entry| entry.number);
            Some(parsed)
        });
        entries.flatten().collect()
    }

    fn open_records(&self, wanted: u16) -> impl Iterator<Item = (u64, ThreadName, Fields<'_>)> {
        let of_kind = self.records(BlockKind::Live).filter(move |record| record.head.kind() == wanted);
        of_kind.filter_map(|Record { mut fields, .. }| {
            Some((fields.word().filter(|&since| since != 0)?, fields.thread()?, fields))
        })
    }

    /// The marks that are open.
    pub fn marks(&self) -> impl Iterator<Item = Mark<'_>> {
        self.open_records(kind::MARK).filter_map(|(ticks, thread, mut fields)| {
            Some(Mark { ticks, thread, log: fields.str()?, message: fields.str()? })
        })
    }

    /// The texts that contexts and managed frames refer to, by number.
    pub fn labels(&self) -> std::collections::HashMap<u32, Cow<'_, str>> {
        let labels = self.records(BlockKind::Facts).filter(|fact| fact.head.kind() == kind::LABEL);
        labels.filter_map(|mut fact| Some((fact.head.detail(), fact.fields.str()?))).collect()
    }

    /// The contexts of threads that have one.
    pub fn contexts(&self) -> Vec<Context<'_>> {
        let labels = self.labels();
        let contexts = self.open_records(kind::CONTEXT).filter_map(|(_, thread, mut fields)| {
            let depth = fields.word().filter(|&depth| depth > 0)?;
            let levels = fields.0.chunks_exact(open::LEVEL_WORDS).take(depth as usize).filter_map(|level| {
                Some(Level {
                    label: labels.get(&(level[0] as u32))?.clone(),
                    numbers: level[1..].get(..(level[0] >> 32) as usize)?,
                })
            });
            Some(Context {
                thread,
                levels: levels.collect(),
                deeper: depth.saturating_sub(open::CONTEXT_LEVELS as u64),
            })
        });
        contexts.collect()
    }
}
