//! The records in a box and the small values in them, shared by the writer and the reader.

/// The first word of a record: `detail << 32 | words << 16 | kind`. The size includes this word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head(pub u64);

impl Head {
    /// Builds one. `words` is below 65,536.
    #[inline]
    pub const fn new(kind: u16, words: usize, detail: u32) -> Self {
        Self((detail as u64) << 32 | (words as u64) << 16 | kind as u64)
    }

    /// One of [`kind`].
    pub const fn kind(self) -> u16 {
        self.0 as u16
    }

    /// The record's size.
    pub const fn words(self) -> usize {
        (self.0 >> 16) as u16 as usize
    }

    /// A small field whose meaning depends on the kind.
    pub const fn detail(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// The kinds of record, each with its detail and then its words. Text is a byte count followed by the bytes.
pub mod kind {
    /// Space in a table that is claimed but not yet filled.
    pub const PENDING: u16 = 0;
    /// Whose events follow in this segment. Thread id; the ticks at its first event; 16 bytes of name.
    pub const THREAD: u16 = 1;
    /// Entry point; ticks; the size asked for; the bytes that it stands for; frames.
    pub const ALLOCATION: u16 = 2;
    /// Entry point; ticks; the size asked for; the alignment; frames.
    pub const ALLOCATION_FAILURE: u16 = 3;
    /// A fact. No detail; the executable's path; the name it was started by; its settings.
    pub const PROGRAM: u16 = 4;
    /// A fact. Module number; [`ModuleRole`](super::ModuleRole); start address; end address; identity; path.
    pub const MODULE: u16 = 5;
    /// See [`row`](crate::layout::row).
    pub const ROW: u16 = 6;
    /// An event of the program's own. Its type's number; ticks; its [fields](crate::schema); frames.
    pub const EVENT: u16 = 7;
    /// The same, with its duration in ticks before its fields.
    pub const TIMED_EVENT: u16 = 8;
    /// A fact. The type's number; 1 if its fields may vary; how many it has; texts: name, label, description, category, default settings.
    /// A [`FIELD`] for each of its fields comes before it.
    pub const EVENT_TYPE: u16 = 9;
    /// A fact. Its type's number; its index; its [`FieldType`](crate::schema::FieldType); texts: name, label, description.
    pub const FIELD: u16 = 10;
    /// A fact. The number of a context's label; its text.
    pub const LABEL: u16 = 11;
    /// See [`open`](crate::layout::open).
    pub const MARK: u16 = 12;
    /// See [`open`](crate::layout::open).
    pub const CONTEXT: u16 = 13;
    /// 1 if it was only seen being printed; ticks; texts: message, location, open marks, context; frames.
    pub const PANIC: u16 = 14;
    /// A fact. No detail; texts: a name and a value, which replaces any earlier one.
    pub const PROPERTY: u16 = 15;
    /// The signal; ticks; the words of a [`Fault`](super::Fault).
    pub const FAULT: u16 = 16;
    /// A [`StackRole`](super::StackRole); ticks; frames.
    pub const STACK: u16 = 17;
    /// A [`Topic`](super::Topic); ticks; text.
    pub const CRASH_NOTE: u16 = 18;
    /// No detail; ticks; the resident bytes.
    pub const RESIDENT: u16 = 19;
    /// A fact. No detail; ticks; text: the whole list of settings from then on.
    pub const SETTINGS: u16 = 20;
    /// Dates the [`THREAD`] before it, which has no event to do that. No detail; ticks.
    pub const RENAMED: u16 = 21;
}

/// The property that says why a process stopped recording.
pub const STOPPED: &str = "Recording stopped";

/// The words that a text of this many bytes takes.
pub const fn text_words(bytes: usize) -> usize {
    1 + bytes.div_ceil(8)
}

/// The words of a text.
#[inline]
pub fn encode_text(text: &[u8]) -> impl Iterator<Item = u64> {
    let pack = |chunk: &[u8]| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    core::iter::once(text.len() as u64).chain(text.chunks(8).map(pack))
}

/// Tells a whole text in the mailbox from one that is being written. It is never 0.
pub fn checksum(text: &[u8]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    core::hash::Hasher::write(&mut hasher, text);
    core::hash::Hasher::finish(&hasher) | 1
}

/// Set in the length of a text that was longer than its limit.
pub const TEXT_CUT: u64 = 1 << 63;

/// Text that is within its limit.
#[derive(Clone, Copy)]
pub struct Clipped<'a> {
    /// What is kept.
    pub bytes: &'a [u8],
    /// Whether there was more.
    pub is_cut: bool,
}

impl<'a> Clipped<'a> {
    /// At most `limit` bytes of `text`, ending between two characters if it is UTF-8.
    #[inline]
    pub fn new(text: &'a [u8], limit: usize) -> Self {
        if text.len() <= limit {
            return Self { bytes: text, is_cut: false };
        }
        core::hint::cold_path();
        let starts_character = |&end: &usize| text.get(end).is_some_and(|&byte| byte & 0xc0 != 0x80);
        let end = (limit.saturating_sub(3)..=limit).rev().find(starts_character).unwrap_or(limit);
        Self { bytes: text.get(..end).unwrap_or_default(), is_cut: true }
    }

    /// The words that it takes.
    #[inline]
    pub fn words(self) -> usize {
        text_words(self.bytes.len())
    }
}

/// Which thread wrote something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadName {
    /// The kernel's id.
    pub id: u32,
    /// The ticks at its first event, which tell apart threads that had the same id.
    pub first_ticks: u64,
    /// Its name, padded with zeros.
    pub name: [u64; 2],
}

impl ThreadName {
    /// The size of its stored form.
    pub const WORDS: usize = 4;

    /// Its stored form, which is a [`kind::THREAD`] record.
    #[inline]
    pub fn to_words(self) -> [u64; Self::WORDS] {
        [Head::new(kind::THREAD, Self::WORDS, self.id).0, self.first_ticks, self.name[0], self.name[1]]
    }
}

/// The function through which memory was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[expect(missing_docs, reason = "each is the function of that name")]
pub enum EntryPoint {
    Malloc,
    Calloc,
    Realloc,
    Reallocarray,
    PosixMemalign,
    AlignedAlloc,
    Memalign,
    Valloc,
    Pvalloc,
    Mmap,
    Mremap,
    Alloc,
    AllocZeroed,
    /// A language runtime's own heap.
    Managed,
    Mallocx,
    Rallocx,
}

impl EntryPoint {
    const ALL: [(Self, &str); 16] = [
        (Self::Malloc, "malloc"),
        (Self::Calloc, "calloc"),
        (Self::Realloc, "realloc"),
        (Self::Reallocarray, "reallocarray"),
        (Self::PosixMemalign, "posix_memalign"),
        (Self::AlignedAlloc, "aligned_alloc"),
        (Self::Memalign, "memalign"),
        (Self::Valloc, "valloc"),
        (Self::Pvalloc, "pvalloc"),
        (Self::Mmap, "mmap"),
        (Self::Mremap, "mremap"),
        (Self::Alloc, "alloc"),
        (Self::AllocZeroed, "alloc_zeroed"),
        (Self::Managed, "managed allocation"),
        (Self::Mallocx, "mallocx"),
        (Self::Rallocx, "rallocx"),
    ];

    /// The entry point with this number.
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.get(usize::from(code)).map(|entry| entry.0)
    }

    /// The function's name.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether it gives pages from the kernel rather than a block from the heap.
    pub fn is_mapping(self) -> bool {
        matches!(self, Self::Mmap | Self::Mremap)
    }
}

/// One frame of a stack: `module << 48 | address`.
///
/// The address lies inside the instruction that was running, so a caller's is its return address less one. It is the
/// address in the module's file, which stays true after the module is unloaded. Module 0 means none: the address is
/// then the one in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame(pub u64);

impl Frame {
    /// Ends a stack whose outer frames are missing.
    pub const CUT: Self = Self(u64::MAX);

    /// Builds one.
    pub const fn new(module: u16, address: u64) -> Self {
        Self((module as u64) << 48 | address & ((1 << 48) - 1))
    }

    /// One that stands for a label, and no address. Lines past a million are left out.
    pub const fn named(role: NameRole, label: u32, line: u32) -> Self {
        Self::new(role as u16, (label as u64) << LINE_BITS | if line >> LINE_BITS == 0 { line as u64 } else { 0 })
    }

    /// The role, the label and the line of such a one.
    pub fn name(self) -> Option<(NameRole, u32, u32)> {
        use NameRole::*;
        let role = [Class, Interpreter, Later, Interpreted, Compiled]
            .into_iter()
            .find(|&role| role as u16 == self.module())?;
        Some((role, (self.address() >> LINE_BITS) as u32, self.address() as u32 & ((1 << LINE_BITS) - 1)))
    }

    /// The module's number.
    pub const fn module(self) -> u16 {
        (self.0 >> 48) as u16
    }

    /// The address.
    pub const fn address(self) -> u64 {
        self.0 & ((1 << 48) - 1)
    }
}

const LINE_BITS: u32 = 20;

/// What a frame that holds `label << 20 | line` is. These are its module number. A function's label is its source, a tab
/// and its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum NameRole {
    /// No frame, but the type of what is being allocated.
    Class = 0xfff0,
    /// Ends the native frames. It lists how the names of the interpreter's functions start, with commas between.
    Interpreter,
    /// The managed frames that follow were taken later than their event.
    Later,
    /// A function that was being interpreted.
    Interpreted,
    /// One that had been compiled at run time.
    Compiled,
}

/// What a module is to its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleRole {
    /// A shared library.
    Library = 0,
    /// The program itself.
    Executable = 1,
    /// The preloaded recorder, whose frames are never shown.
    Recorder = 2,
}

/// What tells one build of a module from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    bytes: [u8; 32],
    len: u8,
}

impl Identity {
    /// No linker makes build ids of this length, so it marks a fingerprint.
    const FINGERPRINT_LEN: usize = 7;
    /// How far a fingerprint reaches to each side of the unwind index.
    const FINGERPRINT_REACH: usize = 2048;

    /// From a build id, or from [`as_bytes`](Self::as_bytes). Bytes past the 32nd are ignored.
    pub fn new(id: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.iter_mut().zip(id).for_each(|(slot, byte)| *slot = *byte);
        Self { bytes, len: id.len().min(32) as u8 }
    }

    /// For a module with no build id: a hash of its program headers, which give the size of every segment, and of the
    /// bytes around its `.eh_frame_hdr`, which give the places and frames of functions. That starts at `index` in `segment`.
    pub fn fingerprint(program_headers: &[u8], segment: &[u8], index: usize) -> Self {
        let around = index.saturating_sub(Self::FINGERPRINT_REACH)
            ..segment.len().min(index.saturating_add(Self::FINGERPRINT_REACH));
        let words = [program_headers, segment.get(around).unwrap_or_default()]
            .into_iter()
            .flat_map(|bytes| bytes.as_chunks().0);
        let hash = words.fold(0_u64, |hash, &word| {
            (hash.rotate_left(26) ^ u64::from_le_bytes(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
        Self::new(&hash.to_be_bytes()[..Self::FINGERPRINT_LEN])
    }

    /// Its stored form.
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.get(..self.len.into()).unwrap_or_default()
    }

    /// The build id, unless this is a fingerprint.
    pub fn build_id(&self) -> Option<&[u8]> {
        Some(self.as_bytes()).filter(|id| id.len() != Self::FINGERPRINT_LEN)
    }
}

/// Three clocks read together, from which a reader turns ticks into time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClockPair {
    /// The counter that stamps events.
    pub ticks: u64,
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub monotonic: u64,
    /// `CLOCK_REALTIME`, in nanoseconds.
    pub wall: u64,
}

impl ClockPair {
    /// Its stored form.
    pub fn to_words(self) -> [u64; 3] {
        [self.ticks, self.monotonic, self.wall]
    }
}

/// How a program said that it was ending. A signal leaves it [`Unannounced`](Self::Unannounced).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It is running, or it was killed.
    Unannounced = 0,
    /// It called `exit` or `_exit`.
    Exit = 1,
    /// It called `exec`.
    Exec = 2,
    /// It got a signal that it was sure to die of.
    Crash = 3,
}

/// What a thread knew when it got a fatal signal.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fault {
    /// `si_code`.
    pub code: i32,
    /// `si_addr` for a fault, the sender's id for a signal that was sent, and the call's number for SIGSYS.
    pub value: u64,
    /// Whether the address lies just past the end of the stack.
    pub is_stack_overflow: bool,
    /// In the order of [`REGISTER_NAMES`](Self::REGISTER_NAMES).
    pub registers: [u64; 22],
}

impl Fault {
    /// The size of its stored form.
    pub const WORDS: usize = 25;
    /// In place of `si_code`: a fault that the program handled first, by raising a signal itself.
    pub const HANDLED: i32 = i32::MAX;
    /// As in Linux's `sigcontext` for x86-64.
    pub const REGISTER_NAMES: [&str; 22] = [
        "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp",
        "rip", "eflags", "segments", "error", "trap", "mask",
    ];

    /// Its stored form.
    pub fn to_words(&self) -> impl Iterator<Item = u64> {
        [self.code as u64, self.value, self.is_stack_overflow.into()].into_iter().chain(self.registers)
    }
}

/// Why a thread recorded its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackRole {
    /// Another thread had crashed.
    Bystander = 0,
    /// It had.
    Crashing = 1,
    /// It was asked from outside, and ran on.
    Asked = 2,
}

/// What a note that a crash leaves is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// What glibc printed before it aborted.
    AbortMessage = 0,
    /// The mangled type of the C++ exception that was being handled.
    Exception = 1,
    /// The permissions and name of the mapping at the fault's address, or nothing if there is none.
    Mapping = 2,
    /// Something that the handler could not get.
    Gap = 3,
}

/// The estimated memory that a set of samples stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// How many samples there are.
    pub samples: u64,
    /// The bytes that they stand for.
    pub bytes: u64,
    /// The blocks that they stand for, in units of 1/[`BLOCK`](Self::BLOCK).
    pub blocks: u64,
}

impl Totals {
    /// One whole block.
    pub const BLOCK: u64 = 256;

    /// Its stored form.
    pub fn to_words(self) -> [u64; 3] {
        [self.samples, self.bytes, self.blocks]
    }

    /// The sum, or as much of it as fits.
    pub fn plus(self, other: Self) -> Self {
        Self {
            samples: self.samples.saturating_add(other.samples),
            bytes: self.bytes.saturating_add(other.bytes),
            blocks: self.blocks.saturating_add(other.blocks),
        }
    }

    /// What undoes this when added with wrapping.
    pub fn negated(self) -> Self {
        Self {
            samples: self.samples.wrapping_neg(),
            bytes: self.bytes.wrapping_neg(),
            blocks: self.blocks.wrapping_neg(),
        }
    }
}

/// Which stack a row holds: `generation << 32 | frames << 8 | entry point`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowShape(pub u64);

impl RowShape {
    /// Builds one. `generation` is not 0, and differs each time that the row is reused.
    pub const fn new(generation: u32, frames: usize, entry_point: EntryPoint) -> Self {
        Self((generation as u64) << 32 | (frames as u64) << 8 | entry_point as u64)
    }

    /// How often the row has been used.
    pub const fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The stack's depth.
    pub const fn frames(self) -> usize {
        (self.0 as u32 >> 8) as usize
    }

    /// How the memory was asked for.
    pub fn entry_point(self) -> Option<EntryPoint> {
        EntryPoint::from_code(self.0 as u8)
    }
}
