//! What `/proc` says about another process.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tailcone_box::record::encode_text;
use tailcone_core::describe::{self, STAT_START_TIME, STAT_STATE, stat_field};
use tailcone_decode::ProcessKey;

const STAT_PARENT: usize = 4;
const STAT_USER_TIME: usize = 14;
const STAT_THREADS: usize = 20;
const STAT_EXIT_CODE: usize = 52;

/// `/proc/PID/stat` at one moment.
pub struct Stat(Vec<u8>);

/// The numbers that name the entries of a folder: processes in `/proc`, or threads in `/proc/PID/task`.
pub fn ids_in(folder: impl AsRef<Path>) -> impl Iterator<Item = u32> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The number after `key` on a line of a file. An empty key is for a file that holds only a number.
pub fn number(file: &Path, key: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (key.is_empty() || words.next()? == key).then(|| words.next()?.parse().ok())?
    })
}

/// The folder that shows a process's memory and executable. Once its main thread has ended, only another thread's does.
pub fn folder_of(pid: u32) -> PathBuf {
    let main = PathBuf::from(format!("/proc/{pid}"));
    let has_ended =
        |folder: &Path| folder.join("exe").read_link().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    if !has_ended(&main) {
        return main;
    }
    let threads = main.join("task");
    ids_in(&threads).map(|id| threads.join(id.to_string())).find(|folder| !has_ended(folder)).unwrap_or(main)
}

/// `None` for a process that is ending, and has no memory any more.
pub fn resident_bytes(pid: u32) -> Option<u64> {
    describe::resident_bytes(&std::fs::read(folder_of(pid).join("statm")).ok()?).filter(|&bytes| bytes > 0)
}

/// The files that a process has mapped, each with whether that is as code.
pub fn mapped_files(pid: u32) -> io::Result<impl Iterator<Item = (PathBuf, bool)>> {
    let lines = BufReader::new(File::open(folder_of(pid).join("maps"))?).split(b'\n').map_while(Result::ok);
    Ok(lines.filter_map(|line| {
        let is_code = line.split(|&byte| byte == b' ').nth(1)?.contains(&b'x');
        Some((OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..]).into(), is_code))
    }))
}

/// Those that it has mapped as code.
pub fn code_files(pid: u32) -> impl Iterator<Item = PathBuf> {
    mapped_files(pid).into_iter().flatten().filter_map(|(path, is_code)| is_code.then_some(path))
}

impl Stat {
    /// `None` if the process is gone, or is in another PID namespace and so has another id here.
    pub fn of_process(process: ProcessKey) -> Option<Self> {
        Self::of(process.pid).filter(|stat| stat.started() == process.started)
    }

    /// `process` is an id, `self` or `PID/task/ID`.
    pub fn of(process: impl std::fmt::Display) -> Option<Self> {
        std::fs::read(format!("/proc/{process}/stat")).ok().map(Self)
    }

    fn number<T: std::str::FromStr>(&self, field: usize) -> Option<T> {
        stat_field(&self.0, field)?.parse().ok()
    }

    pub fn started(&self) -> u64 {
        self.number(STAT_START_TIME).unwrap_or(0)
    }

    pub fn parent(&self) -> u32 {
        self.number(STAT_PARENT).unwrap_or(0)
    }

    /// Its name, padded with zeros.
    pub fn name(&self) -> [u64; 2] {
        let (start, end) =
            (self.0.iter().position(|&byte| byte == b'('), self.0.iter().rposition(|&byte| byte == b')'));
        let name = start.zip(end).and_then(|(start, end)| self.0.get(start + 1..end)).unwrap_or_default();
        let mut words = encode_text(name).skip(1);
        [(); 2].map(|()| words.next().unwrap_or(0))
    }

    /// Its user and system time, and then those of the children that it has waited for, in the kernel's clock ticks.
    pub fn times(&self) -> [u64; 4] {
        [0, 1, 2, 3].map(|offset| self.number(STAT_USER_TIME + offset).unwrap_or(0))
    }

    pub fn is_stopped(&self) -> bool {
        stat_field(&self.0, STAT_STATE) == Some("T")
    }

    /// The wait status of a process that was killed and that its parent has not collected yet. Those who may not see
    /// the status are shown 0, so a 0 says nothing.
    pub fn killed_status(&self) -> Option<i32> {
        self.number(STAT_EXIT_CODE).filter(|&status| self.has_ended() && status != 0)
    }

    pub fn is_zombie(&self) -> bool {
        stat_field(&self.0, STAT_STATE) == Some("Z")
    }

    pub fn has_ended(&self) -> bool {
        self.is_zombie() && self.number(STAT_THREADS) == Some(1)
    }
}
