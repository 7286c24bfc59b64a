//! The kernel's count of OOM kills in the keeper's cgroup, which the program inherits.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tailcone_box::read::Manifest;

use crate::cgroup::oom_kills;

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

impl OomWatch {
    /// `None` where no cgroup keeps the count.
    pub fn new(manifest: &Manifest) -> Option<Self> {
        let (counter, count) = (manifest.oom_counter.clone(), manifest.oom_kills);
        counter.is_absolute().then(|| Self { counter, explained: count, seen: count, looked: Instant::now() })
    }

    pub fn explained(&self) -> u64 {
        self.explained
    }

    /// Whether there is a recent kill that no other death has been put down to.
    pub fn claim_kill(&mut self) -> bool {
        let is_unexplained = oom_kills(&self.counter).is_some_and(|count| count > self.explained);
        self.explained += u64::from(is_unexplained);
        is_unexplained
    }

    pub fn forget_old_kills(&mut self) {
        if self.looked.elapsed() > CLAIM_TIME {
            self.explained = self.explained.max(self.seen);
            (self.seen, self.looked) = (oom_kills(&self.counter).unwrap_or(self.seen), Instant::now());
        }
    }
}
