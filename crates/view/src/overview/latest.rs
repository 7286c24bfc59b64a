//! The latest entries of each log, and the last events. Only those that are kept are turned into text.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use tailcone_jfr::{Event, Result};

use super::{Thread, text};
use crate::fields;

#[derive(Clone)]
pub struct Entry {
    pub time: i64,
    pub thread: Option<Thread>,
    pub text: String,
}

/// One chunk's latest events by log, each list oldest first. `None` is for events in no log.
pub struct Latest<'a> {
    count: usize,
    kept: BTreeMap<Option<Cow<'a, str>>, VecDeque<(i64, Event<'a>)>>,
}

impl<'a> Latest<'a> {
    pub fn new(count: usize) -> Self {
        Self { count, kept: BTreeMap::new() }
    }

    /// Events mostly come in order, so each may displace the oldest; `is_wanted` is asked only then.
    pub fn offer(
        &mut self,
        log: Option<Cow<'a, str>>,
        event: Event<'a>,
        is_wanted: impl FnOnce() -> Result<bool>,
    ) -> Result<()> {
        let (kept, time) = (self.kept.entry(log).or_default(), event.start_nanos()?);
        if (kept.len() < self.count || kept.front().is_some_and(|&(oldest, _)| oldest <= time)) && is_wanted()? {
            kept.insert(kept.partition_point(|&(earlier, _)| earlier <= time), (time, event));
            kept.drain(..kept.len().saturating_sub(self.count));
        }
        Ok(())
    }

    pub fn merge_into(self, logs: &mut BTreeMap<String, Vec<Entry>>, last_events: &mut Vec<Entry>) -> Result<()> {
        for (log, events) in self.kept.into_iter().filter(|(_, events)| !events.is_empty()) {
            let entries = log.as_ref().map_or(&mut *last_events, |log| logs.entry(log.to_string()).or_default());
            for (time, event) in events {
                let text = match (&log, event.declared().name.as_str()) {
                    (_, "tailcone.Log") => text(event.get("message")?),
                    (Some(_), _) => fields::line(&event)?,
                    (None, name) => format!("{name} {}", fields::line(&event)?),
                };
                entries.push(Entry { time, thread: Thread::of(&event)?, text });
            }
            entries.sort_by_key(|entry| entry.time);
            entries.drain(..entries.len().saturating_sub(self.count));
        }
        Ok(())
    }
}
