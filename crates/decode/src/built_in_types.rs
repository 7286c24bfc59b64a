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
    Short,
    Int,
    Long,
    Bytes,
    Address,
    Nanoseconds,
    /// A length of time in ticks.
    Ticks,
    /// The bits of an `f64`.
    Share,
    Text,
    /// Text: a class's name.
    Class,
    /// Text: a class loader's name.
    Loader,
    /// Texts: a function's source and its name.
    Method,
    /// The bytes of a heap that are committed.
    Space,
    /// Text: a constant of this type, or empty for none.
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
    const GC_ID: Field = ("gcId", "GC Identifier", Int);
    const COMPILE_ID: Field = ("compileId", "Compilation Identifier", Int);
    const COMPILER: Field = ("compiler", "Compiler", Word("jdk.types.CompilerType"));
    const METHOD: Field = ("method", "Method", Method);
    const LOADER: Field = ("definingClassLoader", "Defining Class Loader", Loader);
    const REDEFINITION: Field = ("redefinitionId", "Class Redefinition Id", Long);
    const GC: &str = "Language Runtime/GC";
    const JIT: &str = "Language Runtime/Compiler";
    const CLASSES: &str = "Language Runtime/Class Loading";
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
        B::AllocationRequiringGc => ("Allocation Requiring GC", GC, &[THREAD, STACK, GC_ID, ("size", "Allocation Size", Bytes)]),
        B::GarbageCollection => ("Garbage Collection", GC, &[
            DURATION, THREAD, GC_ID, ("name", "Name", Word("jdk.types.GCName")), ("cause", "Cause", Word("jdk.types.GCCause")),
            ("sumOfPauses", "Sum of Pauses", Ticks), ("longestPause", "Longest Pause", Ticks),
        ]),
        B::YoungGarbageCollection => ("Young Garbage Collection", GC, &[
            DURATION, GC_ID, ("tenuringThreshold", "Tenuring Threshold", Int),
        ]),
        B::OldGarbageCollection => ("Old Garbage Collection", GC, &[DURATION, GC_ID]),
        B::GcPhasePause => ("GC Phase Pause", GC, &[DURATION, THREAD, GC_ID, ("name", "Name", Text)]),
        B::GcHeapSummary => ("Heap Summary", GC, &[
            GC_ID, ("when", "When", Word("jdk.types.GCWhen")), ("heapSpace", "Heap Space", Space), ("heapUsed", "Heap Used", Bytes),
        ]),
        B::MetaspaceAllocationFailure => ("Metaspace Allocation Failure", GC, &[
            STACK, ("classLoader", "Class Loader", Loader), ("hiddenClassLoader", "Hidden Class Loader", Flag),
            ("size", "Size", Bytes), ("metadataType", "Metadata Type", Word("jdk.types.MetadataType")),
            ("metaspaceObjectType", "Metaspace Object Type", Word("jdk.types.MetaspaceObjectType")),
        ]),
        B::Compilation => ("Compilation", JIT, &[
            DURATION, THREAD, COMPILE_ID, COMPILER, METHOD, ("compileLevel", "Compilation Level", Short),
            ("succeded", "Succeeded", Flag), ("isOsr", "On Stack Replacement", Flag), ("codeSize", "Compiled Code Size", Bytes),
            ("inlinedBytes", "Inlined Code Size", Bytes), ("arenaBytes", "Arena Usage", Bytes),
        ]),
        B::CompilationFailure => ("Compilation Failure", JIT, &[THREAD, ("failureMessage", "Failure Message", Text), COMPILE_ID]),
        B::CodeCacheFull => ("Code Cache Full", JIT, &[
            THREAD, ("codeBlobType", "Code Heap", Word("jdk.types.CodeBlobType")), ("startAddress", "Start Address", Long),
            ("commitedTopAddress", "Committed Top", Long), ("reservedTopAddress", "Reserved Top", Long),
            ("entryCount", "Entries", Int), ("methodCount", "Methods", Int), ("adaptorCount", "Adaptors", Int),
            ("unallocatedCapacity", "Unallocated", Bytes), ("fullCount", "Full Count", Int),
            ("codeCacheMaxCapacity", "Code Cache Maximum Capacity", Bytes),
        ]),
        B::Deoptimization => ("Deoptimization", JIT, &[
            THREAD, STACK, COMPILE_ID, COMPILER, METHOD, ("lineNumber", "Line Number", Int), ("bci", "Bytecode Index", Int),
            ("instruction", "Instruction", Word("jdk.types.Bytecode")), ("reason", "Reason", Word("jdk.types.DeoptimizationReason")),
            ("action", "Action", Word("jdk.types.DeoptimizationAction")),
        ]),
        B::ExceptionThrow => ("Exception", "Language Runtime", &[
            THREAD, STACK, ("message", "Message", Text), ("thrownClass", "Class", Class),
        ]),
        B::ClassLoad => ("Class Load", CLASSES, &[
            DURATION, THREAD, STACK, ("loadedClass", "Loaded Class", Class), LOADER,
            ("initiatingClassLoader", "Initiating Class Loader", Loader),
        ]),
        B::ClassUnload => ("Class Unload", CLASSES, &[THREAD, ("unloadedClass", "Unloaded Class", Class), LOADER]),
        B::ClassRedefinition => ("Class Redefinition", CLASSES, &[
            ("redefinedClass", "Redefined Class", Class), ("classModificationCount", "Class Modification Count", Int), REDEFINITION,
        ]),
        B::RedefineClasses => ("Redefine Classes", CLASSES, &[
            DURATION, THREAD, STACK, ("classCount", "Class Count", Int), REDEFINITION,
        ]),
        B::VmOperation => ("VM Operation", "Language Runtime", &[
            DURATION, THREAD, ("operation", "Operation", Word("jdk.types.VMOperationType")), ("safepoint", "At Safepoint", Flag),
            ("blocking", "Caller Blocked", Flag), ("caller", "Caller", Thread), ("safepointId", "Safepoint Identifier", Long),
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
            Column::Short => plain("short"),
            Column::Int => plain("int"),
            Column::Long => plain("long"),
            Column::Bytes => plain("long").bytes(),
            Column::Address => plain("long").address(),
            Column::Nanoseconds | Column::Ticks => plain("long").nanoseconds(),
            Column::Share => plain("float").percentage(),
            Column::Text => FieldSpec::string(name),
            Column::Class => pooled("java.lang.Class"),
            Column::Loader => pooled("jdk.types.ClassLoader"),
            Column::Method => pooled("jdk.types.Method"),
            Column::Space => plain("jdk.types.VirtualSpace"),
            Column::Word(kind) => pooled(kind),
        };
        spec.field(field.label(label))
    })
}
