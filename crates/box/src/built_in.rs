//! The events whose types need no description in a box. They are stored like a program's own, with their fields in the
//! order of the recording's, and `docs/box-format.md` gives the exceptions.

/// Type numbers from here on are built in.
const FIRST_NUMBER: u32 = 1 << 31;

macro_rules! built_in {
    ($($variant:ident $name:literal)*) => {
        /// A built-in type of event. Its place in this list is a part of the format.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum BuiltIn {
            $(#[doc = $name] $variant),*
        }

        impl BuiltIn {
            /// In order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in recordings and settings.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }
        }
    };
}

built_in! {
    MonitorEnter "jdk.JavaMonitorEnter"
    ExecutionSample "jdk.ExecutionSample"
    ThreadStart "jdk.ThreadStart"
    ThreadEnd "jdk.ThreadEnd"
    FileRead "jdk.FileRead"
    FileWrite "jdk.FileWrite"
    FileForce "jdk.FileForce"
    SocketRead "jdk.SocketRead"
    SocketWrite "jdk.SocketWrite"
    CpuLoad "jdk.CPULoad"
    ThreadCpuLoad "jdk.ThreadCPULoad"
    ResidentSetSize "jdk.ResidentSetSize"
    ContainerMemoryUsage "jdk.ContainerMemoryUsage"
    ContainerCpuThrottling "jdk.ContainerCPUThrottling"
    LiveMemorySnapshot "tailcone.LiveMemorySnapshot"
    AllocationRequiringGc "jdk.AllocationRequiringGC"
    GarbageCollection "jdk.GarbageCollection"
    YoungGarbageCollection "jdk.YoungGarbageCollection"
    OldGarbageCollection "jdk.OldGarbageCollection"
    GcPhasePause "jdk.GCPhasePause"
    GcHeapSummary "jdk.GCHeapSummary"
    MetaspaceAllocationFailure "jdk.MetaspaceAllocationFailure"
    Compilation "jdk.Compilation"
    CompilationFailure "jdk.CompilationFailure"
    CodeCacheFull "jdk.CodeCacheFull"
    Deoptimization "jdk.Deoptimization"
    ExceptionThrow "jdk.JavaExceptionThrow"
    ClassLoad "jdk.ClassLoad"
    ClassUnload "jdk.ClassUnload"
    ClassRedefinition "jdk.ClassRedefinition"
    RedefineClasses "jdk.RedefineClasses"
    VmOperation "jdk.ExecuteVMOperation"
}

impl BuiltIn {
    /// The detail of its records.
    pub const fn number(self) -> u32 {
        FIRST_NUMBER + self as u32
    }

    /// The one with this number.
    #[inline]
    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.get(number.checked_sub(FIRST_NUMBER)? as usize).copied()
    }
}
