//! What tailcone's own events say about a process.

use std::collections::BTreeMap;

use tailcone_jfr::{Event, Result};

use super::{number, text};
use crate::profile::{Profile, Weight};
use crate::stacks::{StackId, Stacks};
use crate::threads;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "commands", derive(serde::Serialize))]
pub struct Thread {
    pub id: i64,
    pub name: String,
}

impl Thread {
    pub fn of(event: &Event) -> Result<Option<Self>> {
        let thread = threads::of(event)?;
        let name = threads::name(&thread)?;
        Ok(thread.get("osThreadId")?.as_i64().map(|id| Self { id, name: name.unwrap_or_default().into() }))
    }
}

pub struct Exit {
    pub time: i64,
    pub cause: String,
    pub message: String,
    pub signal: Option<String>,
    pub status: Option<i64>,
    pub thread: Thread,
    pub stack: StackId,
}

/// The refusals that one stack got from one function.
pub struct Failures {
    pub count: u64,
    pub largest: u64,
    pub last_size: u64,
    pub last_time: i64,
    pub last_thread: Thread,
}

/// What is kept of every process.
#[derive(Default)]
pub struct Process {
    pub pid: i64,
    pub name: String,
    pub executable: String,
    /// That of the executable.
    pub build_id: Option<String>,
    pub is_main: bool,
    pub is_running: bool,
    pub start: Option<i64>,
    pub exit: Option<Exit>,
    pub has_live_memory: bool,
    pub heap: Profile,
    pub mapped: Profile,
    pub failures: BTreeMap<(StackId, String), Failures>,
}

fn optional(event: &Event, field: &str) -> Result<Option<String>> {
    Ok(event.get(field)?.into_str().map(Into::into))
}

fn present(event: &Event, field: &str) -> Result<Option<i64>> {
    Ok(event.get(field)?.as_i64().filter(|&number| number != i64::MIN))
}

impl Process {
    /// `name` is the event's, without `tailcone.`.
    pub(super) fn add(
        &mut self,
        name: &str,
        event: &Event,
        stacks: &mut Stacks,
        class: impl FnOnce() -> Option<String>,
    ) -> Result<()> {
        let mut stack = || stacks.add(&event.get("stackTrace")?);
        let (time, thread) =
            (event.start_nanos()?, || Ok::<_, tailcone_jfr::Error>(Thread::of(event)?.unwrap_or_default()));
        match name {
            "Process" => {
                self.start = self.start.or(Some(time));
                (self.pid, self.name) = (number(event, "pid")? as i64, text(event.get("name")?));
                self.executable = text(event.get("executable")?);
                self.is_running = event.get("running")?.as_bool() == Some(true);
                self.is_main = event.get("main")?.as_bool() == Some(true);
            }
            "Exit" => {
                let (cause, message, signal) =
                    (text(event.get("cause")?), text(event.get("message")?), optional(event, "signal")?);
                let status = present(event, "status")?.filter(|&status| status >= 0);
                self.exit = Some(Exit { time, cause, message, signal, status, thread: thread()?, stack: stack()? });
            }
            "Module" if text(event.get("path")?) == self.executable => self.build_id = optional(event, "buildId")?,
            "LiveMemory" => {
                self.has_live_memory = true;
                let profile = if text(event.get("kind")?) == "mapped" { &mut self.mapped } else { &mut self.heap };
                profile.add(
                    stack()?,
                    Weight { bytes: number(event, "bytes")?, samples: number(event, "samples")? },
                    class,
                );
            }
            "AllocationFailure" => {
                let none = Failures {
                    count: 0,
                    largest: 0,
                    last_size: 0,
                    last_time: i64::MIN,
                    last_thread: Thread::default(),
                };
                let (failures, size) = (
                    self.failures.entry((stack()?, text(event.get("function")?))).or_insert(none),
                    number(event, "size")?,
                );
                (failures.count, failures.largest) = (failures.count + 1, failures.largest.max(size));
                if time >= failures.last_time {
                    (failures.last_time, failures.last_size, failures.last_thread) = (time, size, thread()?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn held_bytes(&self) -> u64 {
        self.heap.total.bytes.saturating_add(self.mapped.total.bytes)
    }
}

/// The signal that a process died of.
#[derive(Clone)]
#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Crash {
    pub signal: String,
    pub code: String,
    pub address: Option<String>,
    pub access: Option<String>,
    pub mapping: Option<String>,
    pub stack_overflow: bool,
    pub message: Option<String>,
    pub exception: Option<String>,
    pub registers: Vec<(String, String)>,
}

pub struct Panic {
    pub thread: Thread,
    pub stack: StackId,
    pub message: String,
    pub location: String,
    pub marks: Vec<String>,
    pub context: Vec<String>,
}

#[derive(Clone)]
#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Module {
    pub path: String,
    pub build_id: Option<String>,
    pub start: String,
}

/// What one thread was doing at the end.
#[derive(Default)]
pub struct Doing {
    pub stack: Option<StackId>,
    /// Each with when it began.
    pub marks: Vec<(i64, String)>,
    pub context: Vec<String>,
}

/// What is kept only of the process that a report is about.
#[derive(Default)]
pub struct Details {
    pub crash: Option<Crash>,
    pub panics: BTreeMap<i64, Panic>,
    pub threads: BTreeMap<Thread, Doing>,
    /// Bytes by time.
    pub resident: BTreeMap<i64, u64>,
    pub modules: Vec<Module>,
    pub properties: BTreeMap<String, String>,
}

/// A number that may well be an address is shown as one too.
fn level(label: &str, numbers: impl Iterator<Item = i64>) -> String {
    numbers.fold(label.into(), |text, number| {
        if number >= 1 << 24 { format!("{text} {number} ({number:#x})") } else { format!("{text} {number}") }
    })
}

impl Details {
    pub(super) fn add(&mut self, name: &str, event: &Event, stacks: &mut Stacks) -> Result<()> {
        let (time, field) = (event.start_nanos()?, |name| event.get(name).map(text));
        let thread = || Ok::<_, tailcone_jfr::Error>(Thread::of(event)?.unwrap_or_default());
        match name {
            "Crash" => {
                let registers = field("registers")?;
                self.crash = Some(Crash {
                    signal: field("signal")?,
                    code: field("code")?,
                    address: present(event, "address")?.map(|address| format!("{address:#x}")),
                    access: optional(event, "access")?,
                    mapping: optional(event, "mapping")?,
                    stack_overflow: event.get("stackOverflow")?.as_bool() == Some(true),
                    message: optional(event, "message")?,
                    exception: optional(event, "exception")?,
                    registers: registers
                        .split(' ')
                        .filter_map(|pair| pair.split_once('='))
                        .map(|(name, value)| (name.into(), value.into()))
                        .collect(),
                });
            }
            "Panic" => {
                let parse = |line: &str| {
                    level(
                        line.split('\t').next().unwrap_or_default(),
                        line.split('\t').skip(1).filter_map(|number| number.parse().ok()),
                    )
                };
                let (marks, context) =
                    (field("marks")?.lines().map(Into::into).collect(), field("context")?.lines().map(parse).collect());
                let stack = stacks.add(&event.get("stackTrace")?)?;
                self.panics.insert(
                    time,
                    Panic {
                        thread: thread()?,
                        stack,
                        message: field("message")?,
                        location: field("location")?,
                        marks,
                        context,
                    },
                );
            }
            "ThreadStack" => {
                self.threads.entry(thread()?).or_default().stack = Some(stacks.add(&event.get("stackTrace")?)?)
            }
            "OpenMark" => self
                .threads
                .entry(thread()?)
                .or_default()
                .marks
                .push((time, format!("{}: {}", field("log")?, field("message")?))),
            "Context" => {
                let numbers = [present(event, "first")?, present(event, "second")?];
                self.threads
                    .entry(thread()?)
                    .or_default()
                    .context
                    .push(level(&field("label")?, numbers.into_iter().flatten()));
            }
            "ResidentMemory" => _ = self.resident.insert(time, number(event, "size")?),
            "Module" => self.modules.push(Module {
                path: field("path")?,
                build_id: optional(event, "buildId")?,
                start: format!("{:#014x}", number(event, "start")?),
            }),
            "Property" => _ = self.properties.insert(field("name")?, field("value")?),
            _ => {}
        }
        Ok(())
    }
}
