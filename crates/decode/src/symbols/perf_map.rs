//! `/tmp/perf-PID.map`, in which a runtime names the code that it has compiled.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use tailcone_box::read::Header;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Larger entries are passed over.
const MAX_CODE_BYTES: u64 = 16 << 20;

/// By start: each end and name, in the order of the file.
#[derive(Default)]
pub struct PerfMap {
    entries: BTreeMap<u64, Vec<(u64, String)>>,
    longest: u64,
}

impl PerfMap {
    /// The process's, if the file is this user's and has been written since the process began.
    pub fn of(process: &Header) -> Option<Self> {
        let path = format!("/tmp/perf-{}.map", process.pid);
        let file =
            std::fs::File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
        // SAFETY: it takes nothing and cannot fail.
        let (user, metadata) = (unsafe { libc::geteuid() }, file.metadata().ok()?);
        (metadata.is_file()
            && metadata.uid() == user
            && metadata.mtime() >= (process.birth.wall / 1_000_000_000) as i64 - 1)
            .then_some(())?;
        let mut map = Self::default();
        BufReader::new(file.take(MAX_FILE_BYTES))
            .split(b'\n')
            .map_while(Result::ok)
            .for_each(|line| _ = map.add(&String::from_utf8_lossy(&line)));
        Some(map)
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let mut words = line.trim_end().splitn(3, ' ');
        let mut number = || u64::from_str_radix(words.next()?.trim_start_matches("0x"), 16).ok();
        let (start, size) = (number()?, number().filter(|&size| size <= MAX_CODE_BYTES)?);
        self.entries.entry(start).or_default().push((start.checked_add(size)?, words.next()?.into()));
        self.longest = self.longest.max(size);
        Some(())
    }

    /// The file has no times, so an address that has been used for more than one function is said to be so.
    pub fn name_at(&self, address: u64) -> Option<String> {
        let near = self.entries.range(address.saturating_sub(self.longest)..=address).flat_map(|(_, entries)| entries);
        let mut names = near.filter(|(end, _)| address < *end).map(|(_, name)| name);
        let last = names.next_back()?;
        Some(if names.all(|name| name == last) {
            last.clone()
        } else {
            format!("{last} (or other code at that address)")
        })
    }
}
