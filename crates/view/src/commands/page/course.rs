//! How memory, CPU and pauses went over time.

use std::collections::BTreeMap;

use tailcone_jfr::{Event, Result, Value};

use crate::Overview;
use crate::commands::names;
use crate::commands::profiles::Slices;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Series {
    /// Of the largest process.
    Resident,
    /// Of a runtime's heap.
    HeapUsed,
    HeapAfterCollection,
    HeapLimit,
    ContainerLimit,
    /// A share of 1.
    Cpu,
    /// In nanoseconds.
    Pause,
    /// The same from whole collections, for a recording that lacks their phases.
    CollectionPause,
}

/// The greatest value of each series in each slice.
#[derive(Default)]
pub struct Course {
    series: BTreeMap<Series, BTreeMap<usize, f64>>,
    /// By either of those two.
    paused_nanos: [f64; 2],
    pub has_snapshots: bool,
}

/// The events that [`Course::add`] wants.
pub fn is_reading(event: &str) -> bool {
    const SIMPLE_NAMES: [&str; 7] = [
        "ResidentSetSize",
        "GCHeapSummary",
        "GCHeapConfiguration",
        "ContainerConfiguration",
        "CPULoad",
        "GCPhasePause",
        "GarbageCollection",
    ];
    SIMPLE_NAMES.contains(&names::simple(event))
        || ["tailcone.ResidentMemory", "tailcone.LiveMemorySnapshot"].contains(&event)
}

impl Course {
    fn note(&mut self, series: Series, slice: usize, value: f64) {
        let greatest = self.series.entry(series).or_default().entry(slice).or_insert(value);
        *greatest = greatest.max(value);
    }

    pub fn add(&mut self, event: &Event, slices: &Slices) -> Result<()> {
        let number = |field| {
            event.get(field).map(|value| match value {
                Value::Int(int) if int > 0 => Some(int as f64),
                Value::Float(float) if float.is_finite() => Some(float),
                _ => None,
            })
        };
        let nanos = |field| {
            let span = event.slot(field)?.map(|slot| slot.measured()).transpose()?;
            Ok::<_, tailcone_jfr::Error>(if let Some(Value::Span(nanos @ 1..)) = span {
                Some(nanos as f64)
            } else {
                None
            })
        };
        let (start, name) = (event.start_nanos()?, names::simple(&event.declared().name));
        let (series, value) = match name {
            // These go back to the process's start, even where the recording does not.
            "ResidentMemory" if start < slices.span.start => return Ok(()),
            "ResidentSetSize" | "ResidentMemory" => (Series::Resident, number("size")?),
            "GCHeapSummary" => (Series::HeapUsed, number("heapUsed")?),
            "GCHeapConfiguration" => (Series::HeapLimit, number("maxSize")?),
            "ContainerConfiguration" => (Series::ContainerLimit, number("memoryLimit")?),
            "CPULoad" => {
                (Series::Cpu, number("jvmUser")?.zip(number("jvmSystem")?).map(|(user, system)| user + system))
            }
            "GCPhasePause" => (Series::Pause, Some(event.end_nanos()?.saturating_sub(start) as f64)),
            "GarbageCollection" => {
                self.paused_nanos[1] += nanos("sumOfPauses")?.unwrap_or(0.0);
                (Series::CollectionPause, nanos("longestPause")?)
            }
            _ => {
                self.has_snapshots = true;
                return Ok(());
            }
        };
        let Some(value) = value else { return Ok(()) };
        self.note(series, slices.slice(start), value);
        if series == Series::Pause {
            self.paused_nanos[0] += value;
        }
        // Only the latest counts.
        if series == Series::HeapUsed && event.get("when")?.into_str().is_some_and(|when| when == "After GC") {
            self.series.entry(Series::HeapAfterCollection).or_default().insert(slices.slice(start), value);
        }
        Ok(())
    }

    pub fn merge(&mut self, later: Self) {
        self.paused_nanos = [0, 1].map(|index| self.paused_nanos[index] + later.paused_nanos[index]);
        self.has_snapshots |= later.has_snapshots;
        for (series, values) in later.series {
            match series {
                Series::HeapAfterCollection => self.series.entry(series).or_default().extend(values),
                _ => values.into_iter().for_each(|(slice, value)| self.note(series, slice, value)),
            }
        }
    }

    /// The series that has the pauses, and their sum.
    pub fn pauses(&self) -> (Series, f64) {
        if self.series.contains_key(&Series::Pause) {
            (Series::Pause, self.paused_nanos[0])
        } else {
            (Series::CollectionPause, self.paused_nanos[1])
        }
    }

    /// Slices and values, in order.
    pub fn points(&self, series: Series) -> Vec<(usize, f64)> {
        self.series.get(&series).into_iter().flatten().map(|(&slice, &value)| (slice, value)).collect()
    }

    /// The cgroup's, as tailcone or a JVM has noted it.
    pub fn memory_limit(&self, overview: &Overview) -> Option<f64> {
        overview.memory_limit().map(|bytes| bytes as f64).or(self.peak(Series::ContainerLimit))
    }

    pub fn peak(&self, series: Series) -> Option<f64> {
        self.series.get(&series)?.values().copied().reduce(f64::max)
    }
}
