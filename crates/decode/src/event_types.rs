//! The event types that tailcone itself writes. Those named `jdk.*` have exactly the JDK's fields, in its order.

use std::io::Write;

use tailcone_box::built_in::BuiltIn;
use tailcone_core::settings::event;
use tailcone_jfr::Result;
use tailcone_jfr::write::{EventSpec, EventType, FieldSpec, Writer};

use crate::built_in_types;

pub struct EventTypes {
    pub in_new_tlab: EventType,
    pub outside_tlab: EventType,
    pub allocation_sample: EventType,
    pub live_memory: EventType,
    pub allocation_failure: EventType,
    pub process: EventType,
    pub exit: EventType,
    pub log: EventType,
    pub open_mark: EventType,
    pub context: EventType,
    pub panic: EventType,
    pub crash: EventType,
    pub thread_stack: EventType,
    pub resident_memory: EventType,
    pub module: EventType,
    pub property: EventType,
    pub notice: EventType,
    pub data_loss: EventType,
    pub active_setting: EventType,
    pub dump_reason: EventType,
    built_in: Vec<EventType>,
}

fn bytes(name: &str, label: &str) -> FieldSpec {
    FieldSpec::new(name, "long").label(label).unsigned().bytes()
}

fn text(name: &str, label: &str) -> FieldSpec {
    FieldSpec::string(name).label(label)
}

fn number(name: &str, label: &str) -> FieldSpec {
    FieldSpec::new(name, "long").label(label)
}

impl EventTypes {
    pub fn declare(writer: &mut Writer<impl Write>) -> Result<Self> {
        let mut declare = |spec: EventSpec, fields: &[FieldSpec]| {
            writer.declare_event(fields.iter().cloned().fold(spec, EventSpec::field))
        };
        let memory = |name, label| {
            EventSpec::new(name).label(label).category(&["Native Program", "Memory"]).thread().stack_trace()
        };
        let life = |name, label| EventSpec::new(name).label(label).category(&["Native Program", "Process"]).thread();
        let activity =
            |name, label| EventSpec::new(name).label(label).category(&["Native Program", "Activity"]).thread();
        let recorder = |name, label| EventSpec::new(name).label(label).category(&["Flight Recorder"]);
        let class = || FieldSpec::pooled("objectClass", "java.lang.Class").label("Object Class");
        let size = || bytes("allocationSize", "Allocation Size");
        let pid = || number("pid", "Process Id");
        Ok(Self {
            in_new_tlab: declare(
                memory(event::IN_NEW_TLAB, "Allocation in new TLAB")
                    .description("A random sample of the smaller allocations"),
                &[class(), size(), bytes("tlabSize", "TLAB Size").description("The bytes that the sample stands for")],
            )?,
            outside_tlab: declare(
                memory(event::OUTSIDE_TLAB, "Allocation outside TLAB")
                    .description("A large allocation, which stands for itself"),
                &[class(), size()],
            )?,
            allocation_sample: declare(
                memory(event::ALLOCATION_SAMPLE, "Object Allocation Sample"),
                &[class(), number("weight", "Sample Weight").bytes()],
            )?,
            live_memory: declare(
                memory(event::LIVE_MEMORY, "Live Memory")
                    .description("What one stack still held when its process ended or was dumped"),
                &[
                    bytes("bytes", "Bytes").description("An estimate for the heap, and exact for mappings"),
                    number("blocks", "Blocks"),
                    number("samples", "Samples"),
                    text("kind", "Kind")
                        .description("heap, or mapped for anonymous mappings that the program made itself"),
                    class(),
                    pid(),
                ],
            )?,
            allocation_failure: declare(
                memory(event::ALLOCATION_FAILURE, "Allocation Failure")
                    .description("A request for memory that was refused"),
                &[
                    bytes("size", "Size"),
                    number("alignment", "Alignment").description("0 if none was named"),
                    text("function", "Function"),
                ],
            )?,
            process: declare(
                life("tailcone.Process", "Process").description("A process was first seen, or became another program"),
                &[
                    pid(),
                    number("parentPid", "Parent Process Id"),
                    text("name", "Name"),
                    text("executable", "Executable"),
                    FieldSpec::new("main", "boolean").label("Main Program"),
                    FieldSpec::new("running", "boolean").label("Still Running"),
                ],
            )?,
            exit: declare(
                life("tailcone.Exit", "Exit").description("How a process ended").stack_trace(),
                &[
                    pid(),
                    text("cause", "Cause").description("exit, signal, crash, panic, killed, out of memory or unknown"),
                    text("message", "Message"),
                    text("signal", "Signal"),
                    FieldSpec::new("status", "int")
                        .label("Exit Status")
                        .description("Missing unless the process exited"),
                ],
            )?,
            log: declare(activity("tailcone.Log", "Log Entry"), &[text("log", "Log"), text("message", "Message")])?,
            open_mark: declare(
                activity(event::OPEN_MARK, "Open Mark")
                    .description("Something that began at this time, and had not ended"),
                &[text("log", "Log"), text("message", "Message")],
            )?,
            context: declare(
                activity("tailcone.Context", "Context")
                    .description("One level of what a thread was working on at the end"),
                &[
                    text("label", "Label"),
                    number("first", "First Number"),
                    number("second", "Second Number"),
                    number("depth", "Depth"),
                ],
            )?,
            panic: declare(
                life(event::PANIC, "Panic").stack_trace(),
                &[
                    text("message", "Message"),
                    text("location", "Location"),
                    text("marks", "Open Marks").description("One to a line"),
                    text("context", "Context").description("One level to a line, with a tab before each number"),
                ],
            )?,
            crash: declare(
                life("tailcone.Crash", "Crash").description("The signal that a process died of").stack_trace(),
                &[
                    text("signal", "Signal"),
                    text("code", "Code").description("Why the signal came"),
                    number("address", "Address").address(),
                    text("access", "Access").description("read, write or execute"),
                    text("mapping", "Mapping").description("What lies at the address"),
                    FieldSpec::new("stackOverflow", "boolean").label("Stack Overflow"),
                    text("message", "Message").description("What the C library printed"),
                    text("exception", "Exception").description("The type of the C++ exception that was in flight"),
                    text("registers", "Registers"),
                ],
            )?,
            thread_stack: declare(
                life("tailcone.ThreadStack", "Thread Stack")
                    .description("Where another thread was at a crash, or a thread when it was asked")
                    .stack_trace(),
                &[],
            )?,
            resident_memory: declare(life("tailcone.ResidentMemory", "Resident Memory"), &[bytes("size", "Size")])?,
            module: declare(
                life("tailcone.Module", "Module").description("An executable or library that was in memory"),
                &[
                    text("path", "Path"),
                    text("buildId", "Build Id"),
                    number("start", "Start").address(),
                    number("end", "End").address(),
                ],
            )?,
            property: declare(life("tailcone.Property", "Property"), &[text("name", "Name"), text("value", "Value")])?,
            notice: declare(
                recorder("tailcone.Notice", "Notice").description("Something that the recording lacks, and why"),
                &[pid(), text("message", "Message")],
            )?,
            data_loss: declare(
                recorder("jdk.DataLoss", "Data Loss"),
                &[bytes("amount", "Amount"), bytes("total", "Total")],
            )?,
            active_setting: declare(
                recorder("jdk.ActiveSetting", "Recording Setting"),
                &[number("id", "Event Id"), text("name", "Setting Name"), text("value", "Setting Value")],
            )?,
            dump_reason: declare(
                recorder("jdk.DumpReason", "Recording Reason"),
                &[text("reason", "Reason"), FieldSpec::new("recordingId", "int").label("Recording Id")],
            )?,
            built_in: BuiltIn::ALL
                .iter()
                .map(|&built_in| declare(built_in_types::spec(built_in), &[]))
                .collect::<Result<_>>()?,
        })
    }

    pub fn built_in(&self, built_in: BuiltIn) -> EventType {
        self.built_in[built_in as usize]
    }

    /// The type that a setting belongs to.
    pub fn named(&self, name: &str) -> Option<EventType> {
        Some(match name {
            event::IN_NEW_TLAB => self.in_new_tlab,
            event::OUTSIDE_TLAB => self.outside_tlab,
            event::ALLOCATION_SAMPLE => self.allocation_sample,
            event::LIVE_MEMORY => self.live_memory,
            event::ALLOCATION_FAILURE => self.allocation_failure,
            event::PANIC => self.panic,
            event::OPEN_MARK => self.open_mark,
            _ => self.built_in(*BuiltIn::ALL.iter().find(|built_in| built_in.name() == name)?),
        })
    }
}
