//! The report's account of memory.

use super::frames::Frames;
use crate::profile::Profile;
use crate::stacks::StackId;
use crate::text::{Bytes, Count};
use crate::{MEMORY_LIMIT, Overview};

const SITES: usize = 8;
const STACK_FRAMES: usize = 8;
const FAILURE_STACKS: usize = 3;
const PROCESSES: usize = 3;

#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Site {
    pub name: String,
    pub class: Option<String>,
    pub bytes: u64,
    pub percent: f64,
    pub samples: u64,
    pub stack_count: usize,
    pub heaviest_bytes: u64,
    pub heaviest_stack: Option<Frames>,
}

/// The heaviest sites of a profile.
#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Sites {
    pub bytes: u64,
    pub samples: u64,
    pub is_estimate: bool,
    pub sites: Vec<Site>,
    pub other_sites: usize,
}

#[cfg_attr(feature = "commands", derive(serde::Serialize))]
pub struct Held {
    pub process: String,
    pub heap: Sites,
    pub mapped: Sites,
}

#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Failure {
    pub process: String,
    pub thread: String,
    pub function: String,
    pub largest_size: u64,
    pub count: u64,
    pub last_seconds: f64,
    pub stack: Frames,
}

#[cfg_attr(feature = "commands", derive(serde::Serialize), serde(rename_all = "camelCase"))]
pub struct Memory {
    /// Seconds and bytes.
    pub resident: Vec<(f64, u64)>,
    pub limit: Option<u64>,
    /// The subject's heap and mappings.
    pub accounted_bytes: Option<u64>,
    /// What its last resident size exceeds those by.
    pub unexplained_bytes: Option<i64>,
    pub failure_count: u64,
    pub failures: Vec<Failure>,
    pub held: Vec<Held>,
    pub allocated: Sites,
}

/// Of the library's frames above the program's own, only the one that the program called says much.
fn own_frames(overview: &Overview, stack: StackId) -> Frames {
    let first_own = overview.stacks.places(stack).position(|place| !place.is_runtime);
    Frames::of(&overview.stacks, stack, first_own.unwrap_or(0).saturating_sub(1), STACK_FRAMES)
}

impl Site {
    pub fn line(&self) -> String {
        format!(
            "{:6.1}% {:>9}  {}{}",
            self.percent,
            Bytes(self.bytes),
            self.name,
            self.class.as_ref().map_or(String::new(), |class| format!("  [{class}]"))
        )
    }
}

impl Sites {
    /// The first `count`, of which the first `with_stacks` have their heaviest stack.
    pub fn of(overview: &Overview, profile: &Profile, is_estimate: bool, count: usize, with_stacks: usize) -> Self {
        let shares = profile.sites(&overview.stacks);
        let sites = shares.iter().take(count).enumerate().map(|(rank, share)| Site {
            name: overview.stacks.site_name(share.site),
            class: share.class.map(Into::into),
            bytes: share.weight.bytes,
            percent: 100.0 * share.weight.bytes as f64 / profile.total.bytes.max(1) as f64,
            samples: share.weight.samples,
            stack_count: share.stack_count,
            heaviest_bytes: share.heaviest_bytes,
            heaviest_stack: (rank < with_stacks && share.site.place.is_some())
                .then(|| own_frames(overview, share.heaviest_stack)),
        });
        Self {
            bytes: profile.total.bytes,
            samples: profile.total.samples,
            is_estimate,
            sites: sites.collect(),
            other_sites: shares.len().saturating_sub(count),
        }
    }

    pub fn amount(&self) -> String {
        if self.is_estimate {
            format!("about {} (an estimate from {})", Bytes(self.bytes), Count(self.samples, "sample"))
        } else {
            Bytes(self.bytes).to_string()
        }
    }
}

impl Overview {
    pub(crate) fn memory_limit(&self) -> Option<u64> {
        self.details.properties.get(MEMORY_LIMIT)?.parse().ok()
    }
}

impl Memory {
    pub fn of(overview: &Overview) -> Self {
        // A crash that had nothing to do with memory needs the room for its threads.
        let stacks = if overview.details.crash.is_some() || overview.fatal_panic().is_some() { 2 } else { 4 };
        let held = overview.holders().into_iter().take(PROCESSES).enumerate().map(|(rank, process)| Held {
            process: process.title(),
            heap: Sites::of(overview, &process.heap, true, SITES, if rank == 0 { stacks } else { 1 }),
            mapped: Sites::of(overview, &process.mapped, false, SITES / 2, 1),
        });
        let all_failures = overview.failures();
        let failures = all_failures.iter().take(FAILURE_STACKS).map(|(process, (stack, function), failures)| Failure {
            process: process.title(),
            thread: failures.last_thread.name.clone(),
            function: function.clone(),
            largest_size: failures.largest,
            count: failures.count,
            last_seconds: overview.seconds(failures.last_time),
            stack: own_frames(overview, *stack),
        });
        let accounted_bytes =
            overview.subject().filter(|subject| subject.has_live_memory).map(|subject| subject.held_bytes());
        let last_resident = overview.details.resident.values().next_back();
        Self {
            resident: overview.details.resident.iter().map(|(&time, &bytes)| (overview.seconds(time), bytes)).collect(),
            limit: overview.memory_limit(),
            accounted_bytes,
            unexplained_bytes: last_resident
                .zip(accounted_bytes)
                .map(|(&resident, accounted)| resident.wrapping_sub(accounted) as i64),
            failure_count: all_failures.iter().map(|(.., failures)| failures.count).sum(),
            failures: failures.collect(),
            held: held.collect(),
            allocated: Sites::of(overview, overview.allocations(), true, SITES, stacks / 2),
        }
    }
}
