//! Choosing events by type, time, thread and process.

use std::ops::Range;

use foldhash::HashMap;
use tailcone_jfr::metadata::{Metadata, Type};
use tailcone_jfr::{Chunk, Event, Recording, Result, Value};
use wildmatch::WildMatch;

use crate::commands::names;
use crate::threads;

/// A comma-separated list of names, in which `*` and `?` are wildcards.
#[derive(Clone, Debug)]
pub struct Patterns(Vec<WildMatch>);

impl Patterns {
    /// Any text is a list.
    pub fn new(list: &str) -> Self {
        Self(list.split(',').map(str::trim).filter(|item| !item.is_empty()).map(WildMatch::new).collect())
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(text))
    }
}

/// One condition on an event.
#[derive(Clone, Debug)]
pub enum Condition {
    /// Its type's full or simple name.
    Events(Patterns),
    /// One of its type's categories, or the capitals of that.
    Categories(Patterns),
    /// Its thread's name.
    Threads(Patterns),
    /// Its process's name or id.
    Processes(Patterns),
    /// It ends no earlier than this, in nanoseconds since the Unix epoch.
    From(i64),
    /// It begins no later than this.
    To(i64),
}

impl Condition {
    /// Whether it holds for any of a recording's types of event.
    pub fn matches_a_type(&self, recording: &Recording) -> bool {
        recording.chunks().flatten().any(|chunk| {
            let mut types = chunk.metadata().types().iter();
            types.any(|known| known.is_event() && self.holds_for(chunk.metadata(), known) == Some(true))
        })
    }

    /// `None` if the type does not decide it.
    pub(crate) fn holds_for(&self, metadata: &Metadata, declared: &Type) -> Option<bool> {
        let capitals = |words: &str| -> String {
            words.split_whitespace().filter_map(|word| word.chars().next()).filter(char::is_ascii_uppercase).collect()
        };
        Some(match self {
            Self::Events(wanted) => wanted.matches(&declared.name) || wanted.matches(names::simple(&declared.name)),
            Self::Categories(wanted) => metadata
                .annotation(&declared.annotations, "Category")
                .unwrap_or_default()
                .iter()
                .any(|(_, category)| {
                    wanted.matches(category)
                        || category.contains(' ') && wanted.0.iter().any(|item| item.pattern() == capitals(category))
                }),
            _ => return None,
        })
    }

    fn holds_on(&self, thread: &Value) -> Result<Option<bool>> {
        Ok(Some(match self {
            Self::Threads(wanted) => threads::name(thread)?.is_some_and(|name| wanted.matches(&name)),
            Self::Processes(wanted) => threads::process(thread)?
                .is_some_and(|(name, pid)| wanted.matches(&name) || wanted.matches(&pid.to_string())),
            _ => return Ok(None),
        }))
    }
}

/// Conditions, each with whether it must hold or must not.
#[derive(Clone, Debug, Default)]
pub struct Filter(pub Vec<(Condition, bool)>);

impl Filter {
    pub(crate) fn allows(&self, metadata: &Metadata, declared: &Type) -> bool {
        self.0
            .iter()
            .all(|(condition, wanted)| condition.holds_for(metadata, declared).is_none_or(|holds| holds == *wanted))
    }

    /// The part of a span of time that it lets through.
    pub(crate) fn narrow(&self, span: Range<i64>) -> Range<i64> {
        self.0.iter().fold(span, |span, (condition, _)| match *condition {
            Condition::From(time) => span.start.max(time)..span.end,
            Condition::To(time) => span.start..span.end.min(time),
            _ => span,
        })
    }

    pub(crate) fn within<'a>(&'a self, chunk: &Chunk) -> Sieve<'a> {
        let metadata = chunk.metadata();
        let is_by_type = |condition: &Condition| matches!(condition, Condition::Events(_) | Condition::Categories(_));
        Sieve {
            types: metadata.types().iter().map(|declared| self.allows(metadata, declared)).collect(),
            rest: self.0.iter().filter(|(condition, _)| !is_by_type(condition)).collect(),
            threads: HashMap::default(),
        }
    }
}

/// A filter, made ready for one chunk.
pub(crate) struct Sieve<'a> {
    types: Vec<bool>,
    rest: Vec<&'a (Condition, bool)>,
    threads: HashMap<Option<u64>, bool>,
}

impl Sieve<'_> {
    #[inline(always)]
    pub fn passes(&mut self, event: &Event) -> Result<bool> {
        Ok(self.types[event.type_index()] && (self.rest.is_empty() || self.passes_rest(event)?))
    }

    fn passes_rest(&mut self, event: &Event) -> Result<bool> {
        let mut asks_thread = false;
        for (condition, _) in &self.rest {
            match *condition {
                Condition::From(time) if event.end_nanos()? < time => return Ok(false),
                Condition::To(time) if event.start_nanos()? > time => return Ok(false),
                Condition::Threads(_) | Condition::Processes(_) => asks_thread = true,
                _ => {}
            }
        }
        if !asks_thread {
            return Ok(true);
        }
        let slot = threads::slot(event)?;
        let key = slot.and_then(|slot| slot.bits());
        if let Some(&known) = self.threads.get(&key).filter(|_| key.is_some()) {
            return Ok(known);
        }
        let (thread, mut passes) = (slot.map_or(Ok(Value::Null), |slot| slot.value())?, true);
        for (condition, wanted) in &self.rest {
            passes &= condition.holds_on(&thread)?.is_none_or(|holds| holds == *wanted);
        }
        self.threads.insert(key, passes);
        Ok(passes)
    }
}
