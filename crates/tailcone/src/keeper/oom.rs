//! The kernel's count of OOM kills in the keeper's cgroup, which the program inherits.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A kill that no death has claimed for this long was of some other process.
const CLAIM_TIME: Duration = Duration::from_secs(3);

pub struct OomWatch {
    counter: PathBuf,
    /// The kills that are accounted for.
    explained: u64,
    /// The count at the last look, which becomes explained at the next.
    seen: u64,
    looked: Instant,
}

fn read_count(counter: &Path) -> Option<u64> {
    std::fs::read_to_string(counter).ok()?.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

impl OomWatch {
    /// `None` where no cgroup keeps the count.
    pub fn new() -> Option<Self> {
        let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
        let mut counters = groups.lines().filter_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let (mount, file) = match controllers {
                "" => ("/sys/fs/cgroup", "memory.events"),
                _ if controllers.split(',').any(|controller| controller == "memory") => {
                    ("/sys/fs/cgroup/memory", "memory.oom_control")
                }
                _ => return None,
            };
            // A container may have its own group mounted as the root.
            Some([format!("{mount}{group}/{file}"), format!("{mount}/{file}")].map(PathBuf::from))
        });
        counters.find_map(|paths| {
            paths.into_iter().find_map(|counter| {
                read_count(&counter).map(|count| Self {
                    counter,
                    explained: count,
                    seen: count,
                    looked: Instant::now(),
                })
            })
        })
    }

    /// Whether there is a recent kill that no other death has been put down to.
    pub fn claim_kill(&mut self) -> bool {
        let is_unexplained = read_count(&self.counter).is_some_and(|count| count > self.explained);
        self.explained += u64::from(is_unexplained);
        is_unexplained
    }

    pub fn forget_old_kills(&mut self) {
        if self.looked.elapsed() > CLAIM_TIME {
            self.explained = self.explained.max(self.seen);
            (self.seen, self.looked) = (read_count(&self.counter).unwrap_or(self.seen), Instant::now());
        }
    }
}
