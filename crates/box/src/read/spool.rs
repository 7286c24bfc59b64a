//! The spool: what the keeper has taken out of boxes, in numbered files of which the oldest are dropped.
//!
//! A file is the magic word, the version, the number of images in all earlier files, and then entries. An entry is
//! `words << 8 | kind`, a key, and that many words. An entry cut short ends its file.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::trust::{check_home, check_own_folder};
use super::{Error, Fields, Image, Result, check_signature};
use crate::layout::{IGNORE_FILE, MAGIC, VERSION, WORK_FOLDER};
use crate::record::{ClockPair, encode_text};

/// The spool is dropped a file at a time, so it always holds at least 15/16 of its size.
const FILES: u64 = 16;
const SUFFIX: &str = "spool";
const PREFACE_BYTES: u64 = 24;

/// The key of the keeper's readings that are of no one process.
pub const WHOLE_RUN: u64 = 0;

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A [`Segment`](super::Segment). The key is its box's id, or [`WHOLE_RUN`].
    Segment = 1,
    /// The [`Image`] of a dead box. The key is its id.
    Image = 2,
    /// A [`Death`].
    Death = 3,
    /// Text: something that could not be recorded. The key is a process id, or 0.
    Notice = 4,
    /// Nothing. The images, deaths and notices before it are already in a recording.
    Recorded = 5,
}

/// How a process ended, as seen from outside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Death {
    /// Its id.
    pub pid: u32,
    /// Its start time in `/proc/PID/stat`.
    pub started: u64,
    /// What `wait` gave.
    pub wait_status: i32,
    /// Whether its cgroup's count of OOM kills rose when it died of SIGKILL.
    pub out_of_memory: bool,
    /// When the keeper noticed.
    pub noticed: ClockPair,
}

impl Death {
    fn to_words(self) -> Vec<u64> {
        let facts = [self.pid.into(), self.started, u64::from(self.wait_status as u32), self.out_of_memory.into()];
        facts.into_iter().chain(self.noticed.to_words()).collect()
    }

    /// From an entry's words.
    pub fn parse(mut fields: Fields) -> Option<Self> {
        let [pid, started, status, out_of_memory] = fields.array()?;
        Some(Self {
            pid: pid as u32,
            started,
            wait_status: status as i32,
            out_of_memory: out_of_memory != 0,
            noticed: fields.clock()?,
        })
    }
}

struct SpoolFile {
    number: u64,
    bytes: u64,
    started: Instant,
}

/// Appends to a spool. Its folder is made at the first entry.
pub struct SpoolWriter {
    folder: PathBuf,
    /// The most that it may hold.
    pub max_bytes: u64,
    max_age: Option<Duration>,
    /// Oldest first.
    files: VecDeque<SpoolFile>,
    newest: Option<File>,
    images: u64,
}

impl SpoolWriter {
    /// Continues the spool in `folder`, which is to stay within these bounds.
    pub fn new(folder: PathBuf, max_bytes: u64, max_age: Option<Duration>) -> Self {
        let file = |(number, path): (u64, PathBuf)| SpoolFile {
            number,
            bytes: path.metadata().map_or(0, |metadata| metadata.len()),
            started: Instant::now(),
        };
        let files = numbered_files(&folder).into_iter().map(file).collect();
        Self { folder, max_bytes, max_age, files, newest: None, images: 0 }
    }

    /// Adds a segment of the box `id`.
    pub fn segment(&mut self, id: u64, words: &[u64]) -> io::Result<()> {
        self.append(EntryKind::Segment, id, words)
    }

    /// Adds what was left in a dead box.
    pub fn image(&mut self, image: &Image) -> io::Result<()> {
        self.append(EntryKind::Image, image.header().id, image.words())?;
        self.images += 1;
        Ok(())
    }

    /// Adds how a process ended.
    pub fn death(&mut self, death: Death) -> io::Result<()> {
        self.append(EntryKind::Death, 0, &death.to_words())
    }

    /// Adds something that the user should know about the process `pid`.
    pub fn notice(&mut self, pid: u32, text: &str) -> io::Result<()> {
        self.append(EntryKind::Notice, pid.into(), &encode_text(text.as_bytes()).collect::<Vec<_>>())
    }

    /// Marks the dead so far as having their recording.
    pub fn recorded(&mut self) -> io::Result<()> {
        self.append(EntryKind::Recorded, 0, &[])
    }

    /// Whether somebody has deleted the spool since this was last asked. It then starts again.
    pub fn take_deletion(&mut self) -> bool {
        self.newest.take_if(|file| file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)).is_some()
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}.{SUFFIX}"))
    }

    fn append(&mut self, kind: EntryKind, key: u64, words: &[u64]) -> io::Result<()> {
        let entry = [&[(words.len() as u64) << 8 | kind as u64, key], words].concat();
        let bytes = size_of_val(&entry[..]) as u64;
        if self.newest.is_none() || self.files.back().is_some_and(|file| file.bytes + bytes > self.max_bytes / FILES) {
            self.start_file()?;
        }
        self.make_room(bytes)?;
        self.write(&entry)
    }

    /// Drops what is too old, and as much more as it takes to fit `bytes`.
    pub fn make_room(&mut self, bytes: u64) -> io::Result<()> {
        let max_age = self.max_age.unwrap_or(Duration::MAX);
        if self
            .files
            .back()
            .is_some_and(|file| file.bytes > PREFACE_BYTES && file.started.elapsed() > max_age / FILES as u32)
        {
            self.start_file()?;
        }
        // All that is in a file is older than the next file.
        while let Some(next) = self.files.get(1)
            && (next.started.elapsed() > max_age
                || self.files.iter().map(|file| file.bytes).sum::<u64>() + bytes > self.max_bytes)
            && let Some(oldest) = self.files.pop_front()
        {
            _ = fs::remove_file(self.path(oldest.number));
        }
        Ok(())
    }

    fn start_file(&mut self) -> io::Result<()> {
        let number = self.files.back().map_or(0, |file| file.number + 1);
        create_folder(&self.folder)?;
        let path = self.path(number);
        self.newest = Some(OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?);
        self.files.push_back(SpoolFile { number, bytes: 0, started: Instant::now() });
        self.write(&[MAGIC, VERSION, self.images]).inspect_err(|_| {
            (self.newest, _) = (None, self.files.pop_back());
            _ = fs::remove_file(&path);
        })
    }

    /// Writes all of `words` or, as far as readers can tell, none.
    fn write(&mut self, words: &[u64]) -> io::Result<()> {
        let (file, SpoolFile { bytes: size, .. }) =
            self.newest.as_ref().zip(self.files.back_mut()).ok_or(io::ErrorKind::NotFound)?;
        file.write_all_at(bytemuck::cast_slice(words), *size).inspect_err(|_| _ = file.set_len(*size))?;
        *size += size_of_val(words) as u64;
        Ok(())
    }
}

/// Makes a private folder for a run or its spool, unless it is there.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    let (home, make) =
        (folder.parent().unwrap_or(folder), |path| DirBuilder::new().recursive(true).mode(0o700).create(path));
    make(home).and_then(|()| check_home(home))?;
    make(folder).and_then(|()| check_own_folder(folder))?;
    if home.ends_with(WORK_FOLDER) {
        _ = File::create_new(folder.join(IGNORE_FILE)).and_then(|file| file.write_all_at(b"*\n", 0));
    }
    Ok(())
}

/// Deletes the files of the spool in `folder`.
pub fn delete(folder: &Path) -> io::Result<()> {
    numbered_files(folder).into_iter().try_for_each(|(_, path)| fs::remove_file(path))
}

fn numbered_files(folder: &Path) -> Vec<(u64, PathBuf)> {
    let paths = check_own_folder(folder)
        .and_then(|()| folder.read_dir())
        .into_iter()
        .flatten()
        .filter_map(|entry| Some(entry.ok()?.path()));
    let spooled = paths.filter(|path| path.extension().is_some_and(|suffix| suffix == SUFFIX));
    let mut files: Vec<_> =
        spooled.filter_map(|path| Some((path.file_stem()?.to_str()?.parse().ok()?, path))).collect();
    files.sort();
    files
}

/// A spool as it was when opened, whatever its keeper adds or drops afterwards.
#[derive(Default)]
pub struct Spool {
    files: Vec<(File, u64)>,
    dropped_images: u64,
}

impl Spool {
    /// Opens the spool in `folder`, without the files that have nothing from `since` on. A missing folder is an empty spool.
    pub fn open(folder: &Path, since: Option<SystemTime>) -> Result<Self> {
        /// A file's time lags the clock.
        const MARGIN: Duration = Duration::from_secs(2);
        let mut spool = Self { files: Vec::new(), dropped_images: 0 };
        for (_, path) in numbered_files(folder) {
            let mut preface = [0; 3];
            let Ok(file) = File::open(path) else { continue };
            if file.read_exact_at(bytemuck::cast_slice_mut(&mut preface), 0).is_err() {
                continue;
            }
            match check_signature(&preface) {
                Err(Error::Foreign) => continue,
                checked => checked?,
            }
            let metadata = file.metadata()?;
            if since.is_some_and(|since| metadata.modified().is_ok_and(|written| written + MARGIN < since)) {
                continue;
            }
            if spool.files.is_empty() {
                spool.dropped_images = preface[2];
            }
            spool.files.push((file, metadata.len()));
        }
        Ok(spool)
    }

    /// How many dead boxes went with the files that were dropped.
    pub fn dropped_images(&self) -> u64 {
        self.dropped_images
    }

    /// Calls `visit` with the kind, key and words of each entry, oldest first. It gets as many of an entry's first
    /// words as `wanted` asks for, and is not called if that is `None`.
    pub fn scan<E: From<io::Error>>(
        &self,
        wanted: impl Fn(EntryKind, u64) -> Option<usize>,
        mut visit: impl FnMut(EntryKind, u64, &[u64]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        use EntryKind as K;
        let mut words = Vec::new();
        for (file, size) in &self.files {
            let mut reader = BufReader::with_capacity(1024, file);
            io::Seek::seek(&mut reader, io::SeekFrom::Start(PREFACE_BYTES))?;
            let mut left = (size / 8).saturating_sub(3);
            while left >= 2 {
                let mut head = [0_u64; 2];
                reader.read_exact(bytemuck::cast_slice_mut(&mut head))?;
                let (len, key) = (head[0] >> 8, head[1]);
                let kinds = [K::Segment, K::Image, K::Death, K::Notice, K::Recorded];
                let kind = kinds.into_iter().find(|&kind| kind as u8 == head[0] as u8);
                let Some((kind, rest)) = kind.zip((left - 2).checked_sub(len)) else { break };
                let wanted = wanted(kind, key);
                words.resize(wanted.unwrap_or(0).min(len as usize), 0);
                reader.read_exact(bytemuck::cast_slice_mut(&mut words))?;
                reader.seek_relative((len as i64 - words.len() as i64) * 8)?;
                if wanted.is_some() {
                    visit(kind, key, &words)?;
                }
                left = rest;
            }
        }
        Ok(())
    }
}
