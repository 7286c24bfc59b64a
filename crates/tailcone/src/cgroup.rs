//! The memory cgroup of this process, which a program that it starts inherits.

use std::path::{Path, PathBuf};

/// Version 1 says "no limit" with a number near 2^63.
const NO_LIMIT: u64 = 1 << 62;

pub struct Cgroup {
    pub name: String,
    pub oom_counter: PathBuf,
    /// The tightest of its own and its ancestors'.
    pub limit: Option<u64>,
}

/// The count of OOM kills in a cgroup's file.
pub fn oom_kills(counter: &Path) -> Option<u64> {
    let text = std::fs::read_to_string(Some(counter).filter(|counter| counter.starts_with("/sys/fs/cgroup"))?).ok()?;
    text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

impl Cgroup {
    pub fn own() -> Option<Self> {
        std::fs::read_to_string("/proc/self/cgroup").ok()?.lines().find_map(|line| {
            let (controllers, name) = line.split_once(':')?.1.split_once(':')?;
            let (mount, counter, limit) = match controllers {
                "" => ("/sys/fs/cgroup", "memory.events", "memory.max"),
                _ if controllers.split(',').any(|controller| controller == "memory") => {
                    ("/sys/fs/cgroup/memory", "memory.oom_control", "memory.limit_in_bytes")
                }
                _ => return None,
            };
            // A container may have its own group mounted as the root.
            let folder = [PathBuf::from(format!("{mount}{name}")), mount.into()]
                .into_iter()
                .find(|folder| folder.join(counter).exists())?;
            let limits = folder
                .ancestors()
                .take_while(|folder| folder.starts_with(mount))
                .filter_map(|folder| std::fs::read_to_string(folder.join(limit)).ok()?.trim().parse().ok());
            Some(Self {
                name: name.into(),
                limit: limits.min().filter(|&limit| limit < NO_LIMIT),
                oom_counter: folder.join(counter),
            })
        })
    }
}
