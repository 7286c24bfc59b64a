//! The one recorder of a process: its configuration, which a forked child inherits, and its box, which it does not.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{self, Errno};
use rustix::mm::{Advice, madvise};
use rustix::process::{Pid, getpid, getppid};
use rustix::rand::{GetRandomFlags, getrandom};
use tailcone_box::layout::{BlockKind, header};
use tailcone_box::record::{Head, encode_text, kind, text_words};
use tailcone_box::write::{Birth, Pool, Region, Table};

use crate::keeper_link::{self, Message};
use crate::lanes::Lanes;
use crate::private::{Arena, Once};
use crate::settings::Settings;
use crate::thread::Thread;
use crate::{alloc, clock, interrupt, open, stack, tuning};

/// Up to 32 MiB of it is events; the rest is for live memory.
const MAX_BOX_BYTES: u64 = 64 << 20;

/// What a process was told at its start.
pub struct Config {
    pub folder: &'static CStr,
    pub executable: &'static [u8],
    pub name: &'static [u8],
    pub is_own_run: bool,
    /// What its standard error was.
    pub error_file: Option<(u64, u64)>,
    pub properties: [(&'static str, &'static [u8]); 2],
    pub settings: Settings<'static>,
    pub other_rows: alloc::OtherRows,
}

pub static CONFIG: Once<Config> = Once::new();
/// Holds all of the recorder's private data that grows.
pub static ARENA: Arena = Arena::new();
/// How many boxes this process and those that it was forked from have had.
static BOXES_OPENED: AtomicU32 = AtomicU32::new(0);

const UNOPENED: u8 = 0;
/// Being opened, or not to be had.
const UNAVAILABLE: u8 = 1;
const OPEN: u8 = 2;

/// All that refers to the box. The kernel zeroes it in a forked child, however the fork was made, so the child never
/// writes to its parent's box and opens its own at its first event.
#[repr(C, align(4096))]
pub struct Recorder {
    state: AtomicU8,
    /// Tells this box from those of the processes that this one was forked from. 0 until there is a box.
    epoch: AtomicU32,
    /// The process that this memory belongs to, if known. A `vfork` child sees the memory but has another id.
    pid: AtomicU32,
    /// The thread that is recording the process's crash, or 0.
    pub crashing_thread: AtomicU32,
    /// Set while a thread updates the table of mappings.
    pub mappings_busy: AtomicBool,
    /// Set while a thread takes up new settings.
    pub mailbox_busy: AtomicBool,
    pub region: Region,
    facts: Table,
    /// Rows of live memory, open marks and contexts.
    pub live_rows: Table,
    pub marks: open::Pool,
    pub contexts: open::Pool,
    pub lanes: Lanes,
    pub pool: Pool,
    pub timers: interrupt::Timers,
}

pub static RECORDER: Recorder = Recorder {
    state: AtomicU8::new(UNOPENED),
    epoch: AtomicU32::new(0),
    pid: AtomicU32::new(0),
    crashing_thread: AtomicU32::new(0),
    mappings_busy: AtomicBool::new(false),
    mailbox_busy: AtomicBool::new(false),
    region: Region::new(),
    facts: Table::new(),
    live_rows: Table::new(),
    marks: open::Pool::new(),
    contexts: open::Pool::new(),
    lanes: Lanes::new(),
    pool: Pool::new(),
    timers: interrupt::Timers::new(),
};

impl Recorder {
    /// The recorder, with its box opened if need be. `None` while there is no box to be had.
    #[inline]
    pub fn open() -> Option<&'static Self> {
        Self::open_or_explain().ok()
    }

    #[inline]
    pub fn open_or_explain() -> io::Result<&'static Self> {
        if RECORDER.state.load(Acquire) == OPEN { Ok(&RECORDER) } else { RECORDER.open_once() }
    }

    /// The recorder, if it already has a box and that box is the calling process's own.
    pub fn owned() -> Option<&'static Self> {
        (RECORDER.state.load(Acquire) == OPEN && RECORDER.is_callers()).then_some(&RECORDER)
    }

    /// False in a `vfork` child, which has borrowed its parent's memory.
    pub fn is_callers(&self) -> bool {
        [0, own_pid()].contains(&self.pid.load(Relaxed))
    }

    #[inline]
    pub fn epoch(&self) -> u32 {
        self.epoch.load(SeqCst)
    }

    /// Has nothing more be recorded.
    pub fn close(&self) {
        self.state.store(UNAVAILABLE, SeqCst);
    }

    pub fn note_own_pid(&self) {
        self.pid.store(own_pid(), Relaxed);
    }

    #[cold]
    fn open_once(&'static self) -> io::Result<&'static Self> {
        let config =
            CONFIG.get().filter(|_| self.state.load(Relaxed) == UNOPENED && self.is_callers()).ok_or(Errno::BUSY)?;
        self.state.compare_exchange(UNOPENED, UNAVAILABLE, Acquire, Relaxed).map_err(|_| Errno::BUSY)?;
        self.note_own_pid();
        self.create_box(config).inspect_err(|&error| {
            keeper_link::send(Message::NoBox(error), None).unwrap_or_else(crate::run_folder::note_unrecorded)
        })?;
        self.state.store(OPEN, Release);
        Ok(self)
    }

    fn create_box(&'static self, config: &Config) -> io::Result<()> {
        // SAFETY: the range is this value's own whole pages, and all zeros is its starting state.
        unsafe { madvise(core::ptr::from_ref(self).cast_mut().cast(), size_of::<Self>(), Advice::LinuxWipeOnFork) }?;
        let mut id = Thread::current().random().to_ne_bytes();
        _ = getrandom(&mut id, GetRandomFlags::NONBLOCK);
        let birth = Birth {
            id: u64::from_ne_bytes(id),
            pid: own_pid(),
            parent: Pid::as_raw(getppid()) as u32,
            started: crate::describe::start_time().unwrap_or(0),
            image: image_id(),
            clock: clock::pair(),
        };
        self.region.create(open_folder(config.folder)?.as_fd(), birth, MAX_BOX_BYTES, || {
            self.epoch.store(BOXES_OPENED.fetch_add(1, Relaxed) + 1, SeqCst);
            self.lanes.reserve_rare(self);
            self.add_fact(kind::PROGRAM, 0, &[], &[config.executable, config.name, config.settings.0.as_bytes()]);
            config
                .properties
                .iter()
                .for_each(|(name, value)| self.add_fact(kind::PROPERTY, 0, &[], &[name.as_bytes(), value]));
            tuning::publish();
            interrupt::publish();
            crate::describe::limits();
            stack::publish_modules();
            alloc::publish_inherited();
            crate::registry::publish_all();
        })
    }

    /// Writes a record that stays for the life of the box. Before there is a box, it does nothing.
    pub fn add_fact(&self, kind: u16, detail: u32, numbers: &[u64], texts: &[&[u8]]) {
        let words = 1 + numbers.len() + texts.iter().map(|text| text_words(text.len())).sum::<usize>();
        let fields = numbers.iter().copied().chain(texts.iter().flat_map(|text| encode_text(text)));
        if words <= u16::MAX.into()
            && self.facts.add(&self.region, BlockKind::Facts, Head::new(kind, words, detail), fields).is_some()
        {
            self.region.count(header::FACTS, 1);
        }
    }
}

pub fn open_folder(folder: &CStr) -> io::Result<OwnedFd> {
    fs::openat(fs::CWD, folder, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
}

pub fn own_pid() -> u32 {
    getpid().as_raw_nonzero().get() as u32
}

/// Equal in all the copies of the recorder in a process and in its forked children, and new after `exec`.
fn image_id() -> u64 {
    // SAFETY: the kernel passes 16 random bytes. They seed libc's stack guard, so only a digest of them is given out.
    let [first, second] = unsafe { (libc::getauxval(libc::AT_RANDOM) as *const [u64; 2]).read_unaligned() };
    crate::thread::mix(first) ^ second
}

/// The room that a stack needs.
#[inline]
pub fn stack_words() -> usize {
    tuning::current().map_or(0, |tuning| tuning.stack_depth + 1)
}
