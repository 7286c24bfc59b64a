//! Holding binaries open, so that they can be read for symbols after they have been deleted or replaced.

use std::collections::VecDeque;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::process::{Resource, getrlimit};
use tailcone_box::read::Module;
use tailcone_box::record::Identity;

use crate::procfs;

const MAX_FILES: u64 = 4096;
const MIN_SCAN_PAUSE: Duration = Duration::from_secs(2);
/// Scanning takes at most one part in this many of the keeper's time.
const SCAN_SHARE: u32 = 1000;

pub struct Binaries {
    /// Oldest first, each with its device and inode.
    files: VecDeque<(OwnedFd, (u64, u64))>,
    inodes: HashSet<(u64, u64)>,
    /// Modules that have been tried, so that each process's libc costs nothing.
    modules: HashSet<Identity>,
    next_scan: Instant,
}

impl Binaries {
    pub fn new() -> Self {
        Self {
            files: VecDeque::new(),
            inodes: HashSet::default(),
            modules: HashSet::default(),
            next_scan: Instant::now() + MIN_SCAN_PAUSE,
        }
    }

    pub fn hold(&mut self, file: OwnedFd) {
        let Ok(status) = rustix::fs::fstat(&file) else { return };
        let inode = (status.st_dev, status.st_ino);
        if FileType::from_raw_mode(status.st_mode).is_file() && self.inodes.insert(inode) {
            self.files.push_back((file, inode));
            // Half of the descriptors are left for boxes.
            let limit = getrlimit(Resource::Nofile).current.map_or(MAX_FILES, |limit| MAX_FILES.min(limit / 2));
            if let Some((_, oldest)) =
                self.files.len().checked_sub(limit as usize + 1).and_then(|_| self.files.pop_front())
            {
                self.inodes.remove(&oldest);
                self.modules.clear();
            }
        }
    }

    /// `O_PATH` pins a file without opening it, so a box cannot make the keeper open a device.
    fn hold_path(&mut self, path: &Path) {
        if let Ok(file) = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            self.hold(file);
        }
    }

    pub fn hold_module(&mut self, module: &Module) {
        if module.path.is_absolute() && self.modules.insert(module.identity) {
            self.hold_path(&module.path);
        }
    }

    /// From time to time, holds all the code that these processes have mapped. A box lists a library that was loaded
    /// late only once a stack passes through it, which may be long after an upgrade has replaced it.
    pub fn scan_maps(&mut self, pids: impl Iterator<Item = u32>) {
        let start = Instant::now();
        if start < self.next_scan {
            return;
        }
        let paths: HashSet<_> = pids.flat_map(procfs::code_files).collect();
        paths.iter().for_each(|path| self.hold_path(path));
        self.next_scan = start + MIN_SCAN_PAUSE.max(start.elapsed() * SCAN_SHARE);
    }

    /// Paths by which this process, or one forked from it, can open the files.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|(file, _)| format!("/proc/self/fd/{}", file.as_raw_fd()).into()).collect()
    }
}
