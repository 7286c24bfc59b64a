//! What the keeper reads from outside the program, each at its own period.

mod load;
mod snapshots;

use std::io;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tailcone_box::built_in::BuiltIn;
use tailcone_box::read::Journal;
use tailcone_box::read::spool::{SpoolWriter, WHOLE_RUN};
use tailcone_core::clock;
use tailcone_core::settings::Settings;
use tailcone_decode::ProcessKey;

use super::Watched;
use crate::cgroup::Cgroup;
use crate::procfs::{self, Stat};
use load::{RunLoad, ThreadLoads};
use snapshots::Snapshots;

/// A reading that is slow, as of thousands of threads, comes more seldom: it takes one part in this many of the time.
const TIME_SHARE: u32 = 500;

/// When one reading is next due.
#[derive(Default)]
struct Pace {
    last: Option<(Instant, Duration)>,
}

impl Pace {
    /// Has `read` run if it is due. The first is due at once if `needs_baseline`, and else after a period.
    fn run(&mut self, period: Option<u64>, needs_baseline: bool, read: impl FnOnce()) {
        let start = Instant::now();
        let is_due = |period| {
            self.last.map_or(needs_baseline, |(last, took)| {
                start - last >= Duration::from_nanos(period).max(took * TIME_SHARE)
            })
        };
        if period.is_some_and(is_due) {
            let used = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
            read();
            let took = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime) - used;
            self.last = Some((start, took.try_into().unwrap_or_default()));
        }
        self.last.get_or_insert((start, Duration::ZERO));
    }
}

#[derive(Default)]
struct ProcessGauges {
    threads: ThreadLoads,
    snapshots: Snapshots,
}

#[derive(Default)]
pub struct Gauges {
    paces: [Pace; 6],
    load: RunLoad,
    /// Of memory and of CPU, found when first needed.
    cgroups: Option<[Option<Cgroup>; 2]>,
    processes: HashMap<ProcessKey, ProcessGauges>,
    /// By the id of a box, or [`WHOLE_RUN`].
    journals: HashMap<u64, Journal>,
}

impl Gauges {
    /// Takes the readings that are due of the boxes that are `running`, oldest first. The first one's settings set the pace.
    pub fn read(&mut self, running: &[&Watched]) {
        let Some(settings) = running.first().map(|first| Settings(&first.settings)) else { return };
        let mut by_process = HashMap::<_, Vec<_>>::default();
        running.iter().for_each(|&watched| by_process.entry(watched.process()).or_default().push(watched));
        self.processes.retain(|process, _| by_process.contains_key(process));
        self.journals.retain(|&id, _| id == WHOLE_RUN || running.iter().any(|watched| watched.header.id == id));
        let (now, [load, resident, memory, throttling, threads, snapshots]) = (clock::ticks(), &mut self.paces);
        let stats = || by_process.keys().filter_map(|&process| Some((process.pid, Stat::of_process(process)?)));

        let run = self.journals.entry(WHOLE_RUN).or_default();
        let mut gauge = |pace: &mut Pace, event, read: &mut dyn FnMut() -> Option<Vec<u64>>| {
            pace.run(settings.period(event), event == BuiltIn::CpuLoad, || {
                read().into_iter().for_each(|fields| run.event(event, now, &fields))
            });
        };
        gauge(load, BuiltIn::CpuLoad, &mut || self.load.read(stats().map(|(_, stat)| stat)).map(Into::into));
        gauge(resident, BuiltIn::ResidentSetSize, &mut || {
            let (size, pid) = stats().filter_map(|(pid, _)| Some((procfs::resident_bytes(pid)?, pid))).max()?;
            let peak = procfs::number(&procfs::folder_of(pid).join("status"), "VmHWM:")?;
            Some(vec![size, size.max(peak << 10)])
        });
        let cgroups = || [Cgroup::of_memory(), Cgroup::of_cpu()];
        gauge(memory, BuiltIn::ContainerMemoryUsage, &mut || {
            self.cgroups.get_or_insert_with(cgroups)[0].as_ref()?.memory().map(Into::into)
        });
        gauge(throttling, BuiltIn::ContainerCpuThrottling, &mut || {
            self.cgroups.get_or_insert_with(cgroups)[1].as_ref()?.throttling().map(Into::into)
        });

        threads.run(settings.period(BuiltIn::ThreadCpuLoad), true, || {
            for (&process, boxes) in &by_process {
                let journal = self.journals.entry(boxes[0].header.id).or_default();
                self.processes.entry(process).or_default().threads.read(process, journal, now);
            }
        });
        snapshots.run(settings.period(BuiltIn::LiveMemorySnapshot), false, || {
            for (&process, boxes) in &by_process {
                self.processes.entry(process).or_default().snapshots.read(boxes, &mut self.journals, now);
            }
        });
    }

    pub fn save(&mut self, spool: &mut SpoolWriter) -> io::Result<()> {
        let now = clock::pair();
        // All are taken first, so that a full disk does not make them pile up.
        let segments: Vec<_> =
            self.journals.iter_mut().filter_map(|(&id, journal)| Some((id, journal.take_segment(now)?))).collect();
        segments.iter().try_for_each(|(id, segment)| spool.segment(*id, segment))
    }
}
