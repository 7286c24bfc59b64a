//! The cgroups of this process, which a program that it starts inherits.

use std::path::{Path, PathBuf};

use crate::procfs::number;

const MOUNT: &str = "/sys/fs/cgroup";
/// Version 1 says "no limit" with a number near 2^63.
const NO_LIMIT: u64 = 1 << 62;

/// The count of OOM kills in a cgroup's file.
pub fn oom_kills(counter: &Path) -> Option<u64> {
    number(Some(counter).filter(|counter| counter.starts_with(MOUNT))?, "oom_kill")
}

/// The group of one controller.
pub struct Cgroup {
    pub name: String,
    folder: PathBuf,
    is_version_2: bool,
}

impl Cgroup {
    /// `has_controller` are a file that shows it under version 1, and one under version 2.
    fn own(controller: &str, has_controller: [&str; 2]) -> Option<Self> {
        std::fs::read_to_string("/proc/self/cgroup").ok()?.lines().find_map(|line| {
            let (controllers, name) = line.split_once(':')?.1.split_once(':')?;
            let is_version_2 = controllers.is_empty();
            let mount = (is_version_2 || controllers.split(',').any(|listed| listed == controller))
                .then(|| Path::new(MOUNT).join(controllers))?;
            // A container may have its own group mounted as the root.
            let mut folders = [mount.join(name.trim_start_matches('/')), mount].into_iter();
            let folder = folders.find(|folder| folder.join(has_controller[usize::from(is_version_2)]).exists())?;
            Some(Self { name: name.into(), folder, is_version_2 })
        })
    }

    pub fn of_memory() -> Option<Self> {
        Self::own("memory", ["memory.oom_control", "memory.events"])
    }

    pub fn of_cpu() -> Option<Self> {
        Self::own("cpu", ["cpu.cfs_quota_us", "cpu.max"])
    }

    fn either<T>(&self, version_1: T, version_2: T) -> T {
        if self.is_version_2 { version_2 } else { version_1 }
    }

    fn read(&self, file: &str, key: &str) -> Option<u64> {
        number(&self.folder.join(file), key)
    }

    pub fn oom_counter(&self) -> PathBuf {
        self.folder.join(self.either("memory.oom_control", "memory.events"))
    }

    /// The group with the tightest memory limit among this one and its ancestors, and that limit.
    pub fn tightest(&self) -> Option<(Self, u64)> {
        let folders = self.folder.ancestors().take_while(|folder| folder.starts_with(MOUNT));
        let limits = folders.filter_map(|folder| {
            Some((folder, number(&folder.join(self.either("memory.limit_in_bytes", "memory.max")), "")?))
        });
        let (folder, limit) = limits.filter(|&(_, limit)| limit < NO_LIMIT).min_by_key(|&(_, limit)| limit)?;
        Some((Self { name: self.name.clone(), folder: folder.into(), is_version_2: self.is_version_2 }, limit))
    }

    fn usage(&self) -> Option<u64> {
        self.read(self.either("memory.usage_in_bytes", "memory.current"), "")
    }

    /// The bytes in use that the kernel cannot simply drop: all but the cache of files.
    pub fn unreclaimable(&self) -> Option<u64> {
        let cached = self.either(["total_active_file", "total_inactive_file"], ["active_file", "inactive_file"]);
        cached.iter().try_fold(self.usage()?, |usage, key| Some(usage.saturating_sub(self.read("memory.stat", key)?)))
    }

    /// How often it has met its limit, the bytes in use, and those with swap.
    pub fn memory(&self) -> Option<[u64; 3]> {
        let usage = self.usage()?;
        let (failures, with_swap) = match self.is_version_2 {
            true => (self.read("memory.events", "max"), self.read("memory.swap.current", "").map(|swap| swap + usage)),
            false => (self.read("memory.failcnt", ""), self.read("memory.memsw.usage_in_bytes", "")),
        };
        Some([failures?, usage, with_swap.unwrap_or(i64::MIN as u64)])
    }

    /// The periods of its CPU quota, those in which it was throttled, and the nanoseconds of that. `None` with no quota.
    pub fn throttling(&self) -> Option<[u64; 3]> {
        let (key, nanos) = self.either(("throttled_time", 1), ("throttled_usec", 1000));
        let periods = self.read("cpu.stat", "nr_periods").filter(|&periods| periods > 0)?;
        Some([periods, self.read("cpu.stat", "nr_throttled")?, self.read("cpu.stat", key)? * nanos])
    }
}
