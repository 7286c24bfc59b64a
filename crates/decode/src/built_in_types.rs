//! The recording's types for the [`BuiltIn`] events, as one table. Those named `jdk.*` have exactly JDK 25's fields.

use tailcone_box::built_in::BuiltIn;
use tailcone_jfr::write::{EventSpec, FieldSpec};

/// What a field holds, and so how it is stored in a box.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Duration,
    /// The thread that recorded the event. Nothing is stored.
    OwnThread,
    /// The record's frames.
    Stack,
    /// A thread's id, or 0.
    Thread,
    Flag,
    Int,
    Long,
    Bytes,
    Address,
    Nanoseconds,
    /// The bits of an `f64`.
    Share,
    Text,
    /// Text: a class's name.
    Class,
    /// Text: a constant of this type.
    Word(&'static str),
}

/// Its name, its label and what it holds.
pub type Field = (&'static str, &'static str, Column);

pub struct Description {
    label: &'static str,
    category: &'static str,
    /// Those after `startTime`.
    pub fields: &'static [Field],
}

pub const THREAD_STATE: &str = "jdk.types.ThreadState";

#[rustfmt::skip]
pub fn describe(built_in: BuiltIn) -> Description {
    use {BuiltIn as B, Column::*};
    const DURATION: Field = ("duration", "Duration", Duration);
    const THREAD: Field = ("eventThread", "Event Thread", OwnThread);
    const STACK: Field = ("stackTrace", "Stack Trace", Stack);
    const PATH: Field = ("path", "Path", Text);
    const HOST: Field = ("host", "Remote Host", Text);
    const ADDRESS: Field = ("address", "Remote Address", Text);
    const PORT: Field = ("port", "Remote Port", Int);
    const READ: Field = ("bytesRead", "Bytes Read", Bytes);
    const WRITTEN: Field = ("bytesWritten", "Bytes Written", Bytes);
    const TIME: &str = "Native Program/Time";
    const PROCESS: &str = "Native Program/Process";
    const MEMORY: &str = "Native Program/Memory";
    const IO: &str = "Native Program/Input and Output";
    const PROCESSOR: &str = "Operating System/Processor";

    let (label, category, fields): (_, _, &[Field]) = match built_in {
        B::MonitorEnter => ("Lock Wait", TIME, &[
            DURATION, THREAD, STACK, ("monitorClass", "Lock Class", Class), ("previousOwner", "Previous Owner", Thread),
            ("address", "Lock Address", Address),
        ]),
        B::ExecutionSample => ("Execution Sample", TIME, &[
            ("sampledThread", "Thread", OwnThread), STACK, ("state", "Thread State", Word(THREAD_STATE)),
        ]),
        B::ThreadStart => ("Thread Start", PROCESS, &[
            THREAD, STACK, ("thread", "New Thread", OwnThread), ("parentThread", "Parent Thread", Thread),
        ]),
        B::ThreadEnd => ("Thread End", PROCESS, &[THREAD, ("thread", "Thread", OwnThread)]),
        B::FileRead => ("File Read", IO, &[DURATION, THREAD, STACK, PATH, READ, ("endOfFile", "End of File", Flag)]),
        B::FileWrite => ("File Write", IO, &[DURATION, THREAD, STACK, PATH, WRITTEN]),
        B::FileForce => ("File Force", IO, &[DURATION, THREAD, STACK, PATH, ("metaData", "Update Metadata", Flag)]),
        B::SocketRead => ("Socket Read", IO, &[
            DURATION, THREAD, STACK, HOST, ADDRESS, PORT, ("timeout", "Timeout Value", Nanoseconds), READ,
            ("endOfStream", "End of Stream", Flag),
        ]),
        B::SocketWrite => ("Socket Write", IO, &[DURATION, THREAD, STACK, HOST, ADDRESS, PORT, WRITTEN]),
        B::CpuLoad => ("CPU Load", PROCESSOR, &[
            ("jvmUser", "User", Share), ("jvmSystem", "System", Share), ("machineTotal", "Machine Total", Share),
        ]),
        B::ThreadCpuLoad => ("Thread CPU Load", PROCESSOR, &[
            THREAD, ("user", "User Mode CPU Load", Share), ("system", "System Mode CPU Load", Share),
        ]),
        B::ResidentSetSize => ("Resident Set Size", MEMORY, &[("size", "Size", Bytes), ("peak", "Peak", Bytes)]),
        B::ContainerMemoryUsage => ("Container Memory Usage", "Operating System/Memory", &[
            ("memoryFailCount", "Memory Fail Count", Long), ("memoryUsage", "Memory Usage", Bytes),
            ("swapMemoryUsage", "Memory and Swap Usage", Bytes),
        ]),
        B::ContainerCpuThrottling => ("CPU Throttling", PROCESSOR, &[
            ("cpuElapsedSlices", "CPU Elapsed Slices", Long), ("cpuThrottledSlices", "CPU Throttled Slices", Long),
            ("cpuThrottledTime", "CPU Throttled Time", Nanoseconds),
        ]),
        B::LiveMemorySnapshot => ("Live Memory Snapshot", MEMORY, &[
            THREAD, STACK, ("bytes", "Bytes", Bytes), ("samples", "Samples", Long), ("kind", "Kind", Text),
            ("objectClass", "Object Class", Class),
        ]),
    };
    Description { label, category, fields }
}

pub fn spec(built_in: BuiltIn) -> EventSpec {
    let Description { label, category, fields } = describe(built_in);
    let spec = EventSpec::new(built_in.name()).label(label).category(&category.split('/').collect::<Vec<_>>());
    fields.iter().fold(spec, |spec, &(name, label, column)| {
        let (plain, pooled) = (|kind| FieldSpec::new(name, kind), |kind| FieldSpec::pooled(name, kind));
        let field = match column {
            Column::Duration => return spec.duration(),
            Column::Stack => return spec.stack_trace(),
            Column::OwnThread | Column::Thread => pooled("java.lang.Thread"),
            Column::Flag => plain("boolean"),
            Column::Int => plain("int"),
            Column::Long => plain("long"),
            Column::Bytes => plain("long").bytes(),
            Column::Address => plain("long").address(),
            Column::Nanoseconds => plain("long").nanoseconds(),
            Column::Share => plain("float").percentage(),
            Column::Text => FieldSpec::string(name),
            Column::Class => pooled("java.lang.Class"),
            Column::Word(kind) => pooled(kind),
        };
        spec.field(field.label(label))
    })
}
