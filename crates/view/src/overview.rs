//! What a report needs, gathered in one pass over a recording.

use std::collections::BTreeMap;

use tailcone_jfr::{Event, Recording, Result, Value};

use crate::profile::{Profile, Weight};
use crate::stacks::{StackId, Stacks};

pub(crate) struct Exit {
    pub time: i64,
    pub cause: String,
    pub message: String,
}

#[derive(Default)]
pub(crate) struct Process {
    pub pid: i64,
    pub name: String,
    pub is_main: bool,
    pub start: Option<i64>,
    pub exit: Option<Exit>,
    pub has_live_memory: bool,
    pub heap: Profile,
    pub mapped: Profile,
}

/// The refusals that one stack got from one function.
pub(crate) struct Failures {
    pub count: u64,
    pub largest: u64,
    pub last_time: i64,
    pub last_thread: String,
}

/// The processes, memory and gaps of one recording.
#[derive(Default)]
pub struct Overview {
    pub(crate) stacks: Stacks,
    /// By the key of their thread group.
    pub(crate) processes: BTreeMap<Option<u64>, Process>,
    tlab_allocations: Profile,
    sampled_allocations: Profile,
    pub(crate) failures: BTreeMap<(StackId, String), Failures>,
    pub(crate) notices: Vec<String>,
    pub(crate) lost_bytes: u64,
    pub(crate) start: i64,
    pub(crate) end: i64,
}

fn number(event: &Event, field: &str) -> Result<u64> {
    Ok(event.get(field)?.as_i64().unwrap_or(0) as u64)
}

fn text(value: Value) -> String {
    value.into_str().unwrap_or_default().into()
}

impl Overview {
    /// Reads a recording.
    pub fn of(recording: &Recording) -> Result<Self> {
        let mut overview = Self { start: i64::MAX, end: i64::MIN, ..Self::default() };
        for chunk in recording.chunks() {
            let chunk = chunk?;
            let header = chunk.header();
            overview.start = overview.start.min(header.start_nanos);
            overview.end = overview.end.max(header.start_nanos.saturating_add(header.duration_nanos));
            overview.stacks.start_chunk();
            chunk.events().try_for_each(|event| overview.add(&event?))?;
        }
        Ok(overview)
    }

    /// A JVM may write both kinds of allocation event for the same allocations.
    pub(crate) fn allocations(&self) -> &Profile {
        if self.tlab_allocations.total.samples > 0 { &self.tlab_allocations } else { &self.sampled_allocations }
    }

    /// The process that the recording is about: the main program, or else the first.
    pub(crate) fn subject(&self) -> Option<&Process> {
        self.processes.values().min_by_key(|process| (!process.is_main, process.start))
    }

    /// Whether the program that the recording is about ended in some other way than by exiting or being asked to.
    pub fn has_unexplained_end(&self) -> bool {
        let exit = self.subject().and_then(|process| process.exit.as_ref());
        exit.is_some_and(|exit| !matches!(exit.cause.as_str(), "exit" | "signal"))
    }

    fn add(&mut self, event: &Event) -> Result<()> {
        let class = || event.get("objectClass").and_then(|class| class.get("name")).ok()?.into_str().map(Into::into);
        let mut sample = |profile: &mut Profile, bytes: &str| -> Result<()> {
            profile.add(
                self.stacks.add(&event.get("stackTrace")?)?,
                Weight { bytes: number(event, bytes)?, samples: 1 },
                class,
            );
            Ok(())
        };
        match event.declared().name.as_str() {
            "jdk.ObjectAllocationInNewTLAB" => sample(&mut self.tlab_allocations, "tlabSize")?,
            "jdk.ObjectAllocationOutsideTLAB" => sample(&mut self.tlab_allocations, "allocationSize")?,
            "jdk.ObjectAllocationSample" => sample(&mut self.sampled_allocations, "weight")?,
            "tailcone.LiveMemory" => {
                let stack = self.stacks.add(&event.get("stackTrace")?)?;
                let process = self.process(event)?;
                process.has_live_memory = true;
                let profile =
                    if text(event.get("kind")?) == "mapped" { &mut process.mapped } else { &mut process.heap };
                profile.add(
                    stack,
                    Weight { bytes: number(event, "bytes")?, samples: number(event, "samples")? },
                    class,
                );
            }
            "tailcone.Process" => {
                let process = self.process(event)?;
                process.start = process.start.or(Some(event.start_nanos()?));
                process.pid = number(event, "pid")? as i64;
                process.name = text(event.get("name")?);
                process.is_main = event.get("main")?.as_bool() == Some(true);
            }
            "tailcone.Exit" => {
                let exit = Exit {
                    time: event.start_nanos()?,
                    cause: text(event.get("cause")?),
                    message: text(event.get("message")?),
                };
                self.process(event)?.exit = Some(exit);
            }
            "tailcone.AllocationFailure" => self.add_failure(event)?,
            "tailcone.Notice" => self.notices.push(text(event.get("message")?)),
            "jdk.DataLoss" => self.lost_bytes = self.lost_bytes.saturating_add(number(event, "amount")?),
            _ => {}
        }
        Ok(())
    }

    fn process(&mut self, event: &Event) -> Result<&mut Process> {
        let group = event.get("eventThread")?.get("group")?.as_object();
        Ok(self.processes.entry(group.and_then(|group| group.key())).or_default())
    }

    fn add_failure(&mut self, event: &Event) -> Result<()> {
        let key = (self.stacks.add(&event.get("stackTrace")?)?, text(event.get("function")?));
        let none = Failures { count: 0, largest: 0, last_time: i64::MIN, last_thread: String::new() };
        let (failures, time) = (self.failures.entry(key).or_insert(none), event.start_nanos()?);
        failures.count += 1;
        failures.largest = failures.largest.max(number(event, "size")?);
        if time >= failures.last_time {
            let thread = event.get("eventThread")?;
            failures.last_time = time;
            failures.last_thread =
                format!("{} of {}", text(thread.get("osName")?), text(thread.get("group")?.get("name")?));
        }
        Ok(())
    }
}
