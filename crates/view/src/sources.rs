//! The events that say what was allocated.

/// A type of allocation event.
pub struct Allocation {
    /// Without its package, which differs between versions of the format.
    event: &'static str,
    /// The field with the bytes that an event stands for.
    pub weight: &'static str,
    /// A JVM may write both forms for the same allocations, and then only the newer counts.
    pub is_older_form: bool,
}

/// The field that is a block's own size, and so no estimate.
pub const EXACT_WEIGHT: &str = "allocationSize";

static ALLOCATIONS: [Allocation; 3] = [
    Allocation { event: "ObjectAllocationSample", weight: "weight", is_older_form: false },
    Allocation { event: "ObjectAllocationInNewTLAB", weight: "tlabSize", is_older_form: true },
    Allocation { event: "ObjectAllocationOutsideTLAB", weight: EXACT_WEIGHT, is_older_form: true },
];

pub fn allocation(event: &str) -> Option<&'static Allocation> {
    let name = event.strip_prefix("com.oracle.").unwrap_or(event).strip_prefix("jdk.")?;
    ALLOCATIONS.iter().find(|source| source.event == name)
}
