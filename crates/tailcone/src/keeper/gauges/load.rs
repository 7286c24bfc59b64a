//! CPU load. As in the JDK, 1.0 is all the processors that the program could run on when it started.

use std::time::Instant;

use foldhash::HashMap;
use tailcone_box::built_in::BuiltIn;
use tailcone_box::read::Journal;
use tailcone_box::record::ThreadName;
use tailcone_decode::ProcessKey;

use crate::procfs::{Stat, ids_in};

/// The time since the last reading.
#[derive(Default)]
struct Interval(Option<Instant>);

impl Interval {
    /// The kernel's clock ticks that all processors have had in it. It starts again.
    fn capacity(&mut self) -> Option<f64> {
        let processors = rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count());
        let seconds = self.0.replace(Instant::now())?.elapsed().as_secs_f64();
        Some(seconds * rustix::param::clock_ticks_per_second() as f64 * f64::from(processors))
    }
}

fn share(now: u64, before: u64, capacity: f64) -> u64 {
    (now.saturating_sub(before) as f64 / capacity).min(1.0).to_bits()
}

#[derive(Default)]
pub struct RunLoad {
    interval: Interval,
    /// The run's user and system time, and the machine's busy and whole time.
    before: [u64; 4],
}

impl RunLoad {
    /// The fields of `jdk.CPULoad`. A child that has ended is counted through the parent that waited for it.
    pub fn read(&mut self, processes: impl Iterator<Item = Stat>) -> Option<[u64; 3]> {
        let (user, system) = processes
            .map(|stat| stat.times())
            .fold((0, 0), |(user, system), times| (user + times[0] + times[2], system + times[1] + times[3]));
        let machine = std::fs::read_to_string("/proc/stat").ok()?;
        // The fourth and fifth are idle. Those after the eighth are counted in the first two as well.
        let times: Vec<u64> = machine.split_whitespace().skip(1).take(8).filter_map(|time| time.parse().ok()).collect();
        let whole: u64 = times.iter().sum();
        let busy = whole - times.get(3..5)?.iter().sum::<u64>();
        let (before, capacity) =
            (std::mem::replace(&mut self.before, [user, system, busy, whole]), self.interval.capacity()?);
        let passed = whole.saturating_sub(before[3]).max(1) as f64;
        Some([share(user, before[0], capacity), share(system, before[1], capacity), share(busy, before[2], passed)])
    }
}

#[derive(Default)]
pub struct ThreadLoads {
    interval: Interval,
    /// By id and start: the user and system time, and whether the last reading was above 0.
    before: HashMap<(u32, u64), ([u64; 2], bool)>,
}

impl ThreadLoads {
    /// A thread that rests is given once, and then left out.
    pub fn read(&mut self, process: ProcessKey, journal: &mut Journal, now: u64) {
        let (before, capacity) = (std::mem::take(&mut self.before), self.interval.capacity());
        for id in Stat::of_process(process).into_iter().flat_map(|_| ids_in(format!("/proc/{}/task", process.pid))) {
            let Some(stat) = Stat::of(format_args!("{}/task/{id}", process.pid)) else { continue };
            let [user, system, ..] = stat.times();
            let (earlier, was_busy) = before.get(&(id, stat.started())).copied().unwrap_or_default();
            let is_busy = capacity.is_some() && earlier != [user, system];
            self.before.insert((id, stat.started()), ([user, system], is_busy));
            if let Some(capacity) = capacity.filter(|_| is_busy || was_busy) {
                journal.thread(ThreadName { id, first_ticks: stat.started(), name: stat.name() });
                journal.event(
                    BuiltIn::ThreadCpuLoad,
                    now,
                    &[share(user, earlier[0], capacity), share(system, earlier[1], capacity)],
                );
            }
        }
    }
}
