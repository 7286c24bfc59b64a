//! What a report needs, gathered from a recording.

mod latest;
mod outcome;
mod process;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;
use std::ops::Range;

pub(crate) use latest::Entry;
use latest::Latest;
pub(crate) use process::{Crash, Details, Doing, Failures, Module, Panic, Process, Thread};
use tailcone_jfr::{Chunk, Event, Recording, Result, Value};

use crate::profile::{Profile, Weight};
use crate::stacks::Stacks;
use crate::{sources, threads};

/// A JVM's events that stand for the logs in its own crash file. A recording of tailcone's has the logs themselves.
const JVM_LOGS: [(&str, &str); 8] = [
    ("jdk.Compilation", "Compilation events"),
    ("jdk.GarbageCollection", "GC Heap History"),
    ("jdk.Deoptimization", "Deoptimization events"),
    ("jdk.JavaExceptionThrow", "Internal exceptions"),
    ("jdk.JavaErrorThrow", "Internal exceptions"),
    ("jdk.ClassUnload", "Classes unloaded"),
    ("jdk.ClassRedefinition", "Classes redefined"),
    ("jdk.ExecuteVMOperation", "VM Operations"),
];

/// What to report on.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The process, if not the main program.
    pub pid: Option<u32>,
    /// How many entries of each log, and how many last events, to keep.
    pub entries: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { pid: None, entries: 20 }
    }
}

/// Several recordings may be read as one, and each numbers its thread groups from the start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProcessId {
    /// The time that the recording counts from.
    origin: i64,
    /// `None` for an event that is about the whole run.
    group: Option<u64>,
}

/// The processes, memory and gaps of one recording, and the details of one process in it: the subject.
#[derive(Default)]
pub struct Overview {
    pub(crate) stacks: Stacks,
    pub(crate) processes: BTreeMap<ProcessId, Process>,
    /// `None` if the recording is not tailcone's, or lacks the process that was asked for.
    subject: Option<ProcessId>,
    pub(crate) details: Details,
    pub(crate) logs: BTreeMap<String, Vec<Entry>>,
    pub(crate) last_events: Vec<Entry>,
    tlab_allocations: Profile,
    sampled_allocations: Profile,
    pub(crate) notices: Vec<String>,
    pub(crate) lost_bytes: u64,
    /// Why it was dumped.
    pub(crate) reason: Option<String>,
    jvm_pid: Option<i64>,
    pub(crate) start: i64,
    pub(crate) end: i64,
}

fn number(event: &Event, field: &str) -> Result<u64> {
    Ok(event.get(field)?.as_i64().unwrap_or(0) as u64)
}

fn text(value: Value) -> String {
    value.into_str().unwrap_or_default().into()
}

fn class_of(event: &Event) -> Option<String> {
    Some(event.get("objectClass").and_then(|class| class.get("name")).ok()?.into_str()?.replace('/', "."))
}

fn process_of(event: &Event) -> Result<ProcessId> {
    let group = event.get("eventThread")?.get("group")?.as_object().and_then(|group| group.key());
    Ok(ProcessId { origin: event.chunk().header().epoch_nanos(0), group })
}

impl Overview {
    /// Reads a recording.
    pub fn of(recording: &Recording, options: Options) -> Result<Self> {
        Self::read(recording, options, false)
    }

    /// The same, but quicker if it leaves out who allocated.
    pub(crate) fn read(recording: &Recording, options: Options, skips_allocations: bool) -> Result<Self> {
        let Range { start, end } = recording.span();
        let mut overview = Self { start, end, ..Self::default() };
        recording.each_chunk(|chunk| overview.add_chunk(chunk, options, skips_allocations))?;
        Ok(overview)
    }

    fn add_chunk(&mut self, chunk: &Chunk, options: Options, skips_allocations: bool) -> Result<()> {
        self.stacks.start_chunk();
        let mut events = chunk.events().peekable();
        // A recording of tailcone's starts with its processes.
        while let Some(event) = events.next_if(|event| {
            event.as_ref().is_ok_and(|event| {
                ["tailcone.Process", "tailcone.Exit", "tailcone.Notice"].contains(&event.declared().name.as_str())
            })
        }) {
            self.add(&event?)?;
        }
        let candidates = self.processes.iter().filter(|(id, process)| {
            options.pid.is_none_or(|pid| i64::from(pid) == process.pid) && self.is_of_subjects_run(id)
        });
        self.subject = candidates.min_by_key(|(_, process)| (!process.is_main, process.start)).map(|(&id, _)| id);

        let allocations = chunk.metadata().types().iter().map(|declared| sources::allocation(&declared.name));
        let (allocations, mut latest) = (Vec::from_iter(allocations), Latest::new(options.entries));
        for event in events {
            let event = event?;
            match allocations[event.type_index()] {
                Some(_) if skips_allocations => {}
                Some(source) => self.add_allocation(&event, source)?,
                None if self.add(&event)? => {}
                None => self.offer(event, &mut latest)?,
            }
        }
        latest.merge_into(&mut self.logs, &mut self.last_events)
    }

    fn is_of_subjects_run(&self, id: &ProcessId) -> bool {
        self.subject.is_none_or(|subject| subject.origin == id.origin)
    }

    fn add_allocation(&mut self, event: &Event, source: &sources::Allocation) -> Result<()> {
        if source.is_older_form && self.sampled_allocations.total.samples > 0 {
            return Ok(());
        }
        let profile = if source.is_older_form { &mut self.tlab_allocations } else { &mut self.sampled_allocations };
        let weight = Weight { bytes: number(event, source.weight)?, samples: 1 };
        profile.add(self.stacks.add(&event.get("stackTrace")?)?, weight, || class_of(event));
        Ok(())
    }

    /// A JVM may write both kinds of allocation event for the same allocations.
    pub(crate) fn allocations(&self) -> &Profile {
        if self.sampled_allocations.total.samples > 0 { &self.sampled_allocations } else { &self.tlab_allocations }
    }

    pub(crate) fn subject(&self) -> Option<&Process> {
        self.processes.get(&self.subject?)
    }

    /// The name and id of the subject, or else of the virtual machine.
    #[cfg(feature = "commands")]
    pub(crate) fn main_process(&self) -> (&str, Option<i64>) {
        self.subject().map_or(("java", self.jvm_pid), |subject| (&subject.name, Some(subject.pid)))
    }

    fn cause(&self) -> Option<&str> {
        Some(&self.subject()?.exit.as_ref()?.cause)
    }

    /// Whether that process exited, and not because of a panic.
    pub fn has_exited(&self) -> bool {
        self.cause() == Some("exit")
    }

    /// Whether it ended in some other way than by exiting or being asked to.
    pub fn has_unexplained_end(&self) -> bool {
        self.cause().is_some_and(|cause| !matches!(cause, "exit" | "signal"))
    }

    /// Takes an event that has a place of its own in a report, and says whether it was one.
    fn add(&mut self, event: &Event) -> Result<bool> {
        match event.declared().name.as_str() {
            "jdk.DataLoss" => self.lost_bytes = self.lost_bytes.saturating_add(number(event, "amount")?),
            "jdk.ActiveSetting" => {}
            "jdk.DumpReason" => self.reason = Some(text(event.get("reason")?)),
            "jdk.JVMInformation" => {
                self.jvm_pid = event.get("pid")?.as_i64();
                _ = self.details.properties.insert("Virtual machine".into(), text(event.get("jvmVersion")?))
            }
            "jdk.InitialEnvironmentVariable" if text(event.get("key")?) == "HOSTNAME" => {
                _ = self.details.properties.insert(crate::HOST.into(), text(event.get("value")?))
            }
            "jdk.OSInformation" => {
                _ = self
                    .details
                    .properties
                    .insert("System".into(), text(event.get("osVersion")?).lines().next().unwrap_or_default().into())
            }
            "tailcone.Notice" => self.notices.push(text(event.get("message")?)),
            "tailcone.Log" => return Ok(false),
            name => {
                let Some(name) = name.strip_prefix("tailcone.") else { return Ok(false) };
                let id = process_of(event)?;
                if id.group.is_some() {
                    let process = match self.processes.entry(id) {
                        Slot::Occupied(known) => known.into_mut(),
                        // Its `tailcone.Process` may have been scrubbed.
                        Slot::Vacant(new) => {
                            let (name, pid) = threads::process(&threads::of(event)?)?.unwrap_or_default();
                            new.insert(Process { name, pid, ..Process::default() })
                        }
                    };
                    process.add(name, event, &mut self.stacks, || class_of(event))?;
                }
                if Some(id) == self.subject || id.group.is_none() && self.is_of_subjects_run(&id) {
                    self.details.add(name, event, &mut self.stacks)?;
                }
            }
        }
        Ok(true)
    }

    /// Keeps an event if it is among the latest of its log, or of the program's own.
    fn offer<'a>(&self, event: Event<'a>, latest: &mut Latest<'a>) -> Result<()> {
        let name = event.declared().name.as_str();
        let log = match JVM_LOGS.iter().find(|(event, _)| *event == name && self.processes.is_empty()) {
            Some(&(_, log)) => Some(log.into()),
            None if name == "jdk.JavaMonitorEnter" => Some("Lock waits".into()),
            None if name == "tailcone.Log" => event.get("log")?.into_str(),
            None if name.starts_with("jdk.") => return Ok(()),
            None => None,
        };
        latest.offer(log, event, || Ok(self.subject.is_none() || Some(process_of(&event)?) == self.subject))
    }
}
