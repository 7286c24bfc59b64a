//! The box's file and mapping.
//!
//! The file is sparse and mapped whole but inaccessible; a block is backed with real pages when it is carved. So the
//! box grows with no descriptor and no path, which a program may have closed or lost to `chroot` and `setuid`, and a
//! full file system gives an error here and never SIGBUS later.

use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{self, AtFlags, FallocateFlags, FlockOperation, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::{Word, fill};
use crate::layout::{BOX_SUFFIX, BlockKind, MAGIC, PAGE_WORDS, VERSION, header, segment};
use crate::record::ClockPair;

/// Backed at creation: the header, a page of facts, and the segment that is kept for failures.
const FIRST_EXTENT_WORDS: usize = 2 * PAGE_WORDS + segment::WORDS;
/// Under `RLIMIT_AS`, the box takes at most one part in this many of the address space.
const ADDRESS_SPACE_SHARE: u64 = 64;

/// What a new box says about its process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Birth {
    /// A random number.
    pub id: u64,
    /// The process id.
    pub pid: u32,
    /// The parent's id.
    pub parent: u32,
    /// See [`header::STARTED`].
    pub started: u64,
    /// See [`header::IMAGE`].
    pub image: u64,
    /// The clocks now.
    pub clock: ClockPair,
}

/// A box's memory. It is never unmapped, and a forked child does not inherit it.
#[derive(Default)]
pub struct Region {
    base: AtomicPtr<Word>,
    /// `end of the mapping << 32 | end of the last block`, in words. They change together.
    extent: AtomicU64,
}

impl Region {
    /// A region with no box yet.
    pub const fn new() -> Self {
        Self { base: AtomicPtr::new(ptr::null_mut()), extent: AtomicU64::new(0) }
    }

    /// Makes a box of at most `max_bytes` in `folder`. It gets its final name only after `prepare` has run, so no
    /// reader meets a box that is unlocked or half made. Call it once.
    pub fn create(&self, folder: BorrowedFd, birth: Birth, max_bytes: u64, prepare: impl FnOnce()) -> Result<()> {
        // Growing a file past RLIMIT_FSIZE would kill the program with SIGXFSZ.
        let limit = |resource| getrlimit(resource).current.unwrap_or(u64::MAX);
        let bytes = max_bytes.min(limit(Resource::Fsize)).min(limit(Resource::As) / ADDRESS_SPACE_SHARE);
        let words = (bytes / 8) as usize / PAGE_WORDS * PAGE_WORDS;
        if words < FIRST_EXTENT_WORDS {
            return Err(if bytes == limit(Resource::Fsize) { Errno::FBIG } else { Errno::NOMEM });
        }
        let (draft, name) = (file_name(birth.id, ".new"), file_name(birth.id, BOX_SUFFIX));
        let [draft, name] = [&draft, &name].map(|name| CStr::from_bytes_until_nul(name).unwrap_or_default());
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(folder, draft, flags, Mode::RUSR | Mode::WUSR)?;
        let made = self.map(file.as_fd(), words, birth).and_then(|()| {
            prepare();
            fs::renameat(folder, draft, folder, name)
        });
        made.inspect_err(|_| _ = fs::unlinkat(folder, draft, AtFlags::empty()))
    }

    fn map(&self, file: BorrowedFd, words: usize, birth: Birth) -> Result<()> {
        // The mapping keeps the lock after the descriptor is closed, until the process dies or execs.
        fs::flock(file, FlockOperation::NonBlockingLockExclusive)?;
        // The program's umask must not keep the keeper out.
        fs::fchmod(file, Mode::RUSR | Mode::WUSR)?;
        fs::ftruncate(file, words as u64 * 8)?;
        // This names the cause when space is short. File systems that lack it are covered by `back`.
        match fs::fallocate(file, FallocateFlags::empty(), 0, FIRST_EXTENT_WORDS as u64 * 8) {
            Ok(()) | Err(Errno::OPNOTSUPP) => {}
            Err(error) => return Err(error),
        }
        // SAFETY: a new mapping at an address of the kernel's choice, which nothing else refers to.
        let base = unsafe {
            let base = mm::mmap(ptr::null_mut(), words * 8, ProtFlags::empty(), MapFlags::SHARED, file, 0)?;
            mm::madvise(base, words * 8, Advice::LinuxDontFork)
                .and_then(|()| back(base.cast(), FIRST_EXTENT_WORDS))
                .inspect_err(|_| _ = mm::munmap(base, words * 8))?;
            base
        };
        self.extent.store((words << 32 | PAGE_WORDS) as u64, Relaxed);
        self.base.store(base.cast(), Release);
        if let Some(page) = self.header() {
            fill(page, header::MAGIC, [MAGIC, VERSION, birth.id, birth.pid.into(), birth.parent.into(), birth.started]);
            fill(page, header::BIRTH, birth.clock.to_words());
            fill(page, header::IMAGE, [birth.image]);
        }
        Ok(())
    }

    /// Deletes the box's file. The process goes on writing to it, for nobody.
    pub fn unlink(&self, folder: BorrowedFd) -> Result<()> {
        let name = file_name(self.header().ok_or(Errno::NOENT)?[header::ID].load(Relaxed), BOX_SUFFIX);
        fs::unlinkat(folder, CStr::from_bytes_until_nul(&name).unwrap_or_default(), AtFlags::empty())
    }

    /// The first page, once the box exists.
    #[inline]
    pub fn header(&self) -> Option<&'static [Word; PAGE_WORDS]> {
        // SAFETY: `base` is published only after the first page is backed, and is never unmapped.
        unsafe { self.base.load(Acquire).cast::<[Word; PAGE_WORDS]>().as_ref() }
    }

    /// Where carved words stand in the box.
    pub fn position_of(&self, words: &[Word]) -> usize {
        words.as_ptr().addr().wrapping_sub(self.base.load(Relaxed).addr()) / 8
    }

    /// The words at a position, once the box exists.
    ///
    /// # Safety
    /// The range is empty, or lies in a block that this box has carved.
    pub unsafe fn words(&self, position: usize, count: usize) -> Option<&'static [Word]> {
        let base = ptr::NonNull::new(self.base.load(Acquire))?;
        // SAFETY: carved blocks are backed and never unmapped.
        Some(unsafe { core::slice::from_raw_parts(base.as_ptr().add(position), count) })
    }

    /// Adds to one of the header's counters.
    pub fn count(&self, field: usize, amount: u64) {
        if let Some(counter) = self.header().and_then(|page| page.get(field)) {
            counter.fetch_add(amount, Release);
        }
    }

    /// Gives up all but a little of the room that the box has to grow.
    pub fn shrink(&self) -> Option<()> {
        const KEPT_WORDS: u64 = 128 * PAGE_WORDS as u64;
        let new_end = |extent: u64| Some(u64::from(extent as u32) + KEPT_WORDS).filter(|&end| end < extent >> 32);
        let before = self
            .extent
            .fetch_update(Relaxed, Relaxed, |extent| Some(new_end(extent)? << 32 | u64::from(extent as u32)))
            .ok()?;
        let (start, end) = (new_end(before)? as usize, (before >> 32) as usize);
        // SAFETY: no block lies in the range, and none can be carved from it any more.
        unsafe { mm::munmap(self.base.load(Relaxed).add(start).cast(), (end - start) * 8) }.ok()
    }

    /// Whether somebody has cut the file short, so that a store to the box may fault.
    pub fn is_cut(&self, is_readable: impl Fn(u64) -> bool) -> bool {
        let is_there = |word: *const Word| is_readable(word.addr() as u64);
        // The newest block may not be backed yet, so the box is asked where the finished ones end.
        let last =
            |page: &[Word; PAGE_WORDS]| (page[header::TOP].load(Relaxed) as usize).clamp(1, self.carved_words()) - 1;
        self.header().is_some_and(|page| !(is_there(page.as_ptr()) && is_there(page.as_ptr().wrapping_add(last(page)))))
    }

    /// Puts private memory in the place of such a file. The process goes on writing to it, for nobody.
    pub fn abandon_file(&self) -> Result<()> {
        let (base, words) =
            (self.header().ok_or(Errno::NOENT)?.as_ptr().cast_mut(), self.carved_words().max(FIRST_EXTENT_WORDS));
        let (access, flags) =
            (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE);
        // SAFETY: the range is the box's own and stays writable, and no writer steers by what it holds.
        unsafe { mm::mmap_anonymous(base.cast(), 8 * words, access, flags) }.map(drop)
    }

    fn carved_words(&self) -> usize {
        (self.extent.load(Relaxed) as u32 as usize).max(PAGE_WORDS)
    }

    /// Whether an address lies in what has been carved.
    pub fn holds(&self, address: usize) -> bool {
        self.header().is_some_and(|page| address.wrapping_sub(page.as_ptr().addr()) / 8 < self.carved_words())
    }

    /// A new zeroed block of at least `words`, or `None` when the box or its file system is full.
    pub fn carve(&self, kind: BlockKind, words: usize) -> Option<&'static [Word]> {
        let (page, words) = (self.header()?, words.checked_next_multiple_of(PAGE_WORDS)?);
        let grow =
            |extent: u64| (words as u64 <= (extent >> 32) - u64::from(extent as u32)).then(|| extent + words as u64);
        let before = self.extent.fetch_update(Relaxed, Relaxed, grow).ok()?;
        let (start, end) = (before as u32 as usize, before as u32 as usize + words);
        // SAFETY: the range lies in the mapping and is this call's alone. It is backed before the slice is made.
        let block = unsafe {
            let first = self.base.load(Relaxed).add(start);
            if end > FIRST_EXTENT_WORDS && back(first, words).is_err() {
                // If another block was carved meanwhile, this one stays a hole, which readers step over.
                _ = self.extent.compare_exchange(before + words as u64, before, Relaxed, Relaxed);
                return None;
            }
            core::slice::from_raw_parts(first, words)
        };
        block.first()?.store(kind.head(words), Release);
        page[header::TOP].fetch_max(end as u64, Release);
        Some(block)
    }
}

/// Makes pages writable and present, so that no later store to them faults for lack of space.
///
/// # Safety
/// The range is whole pages of the box's mapping that are not in use yet.
unsafe fn back(first: *mut Word, words: usize) -> Result<()> {
    // SAFETY: the caller owns the range.
    unsafe {
        mm::mprotect(first.cast(), words * 8, MprotectFlags::READ | MprotectFlags::WRITE)?;
        match mm::madvise(first.cast(), words * 8, Advice::LinuxPopulateWrite) {
            // Before Linux 5.14. A write by the kernel also gives an error where the program's would give SIGBUS.
            Err(Errno::INVAL) => (0..words).step_by(PAGE_WORDS).try_for_each(|page| {
                let word = first.add(page);
                rustix::rand::getrandom(
                    core::slice::from_raw_parts_mut(word.cast::<u8>(), 8),
                    rustix::rand::GetRandomFlags::NONBLOCK,
                )?;
                word.write(Word::new(0));
                Ok(())
            }),
            populated => populated,
        }
    }
}

/// Sixteen hex digits, the suffix and a terminator.
fn file_name(id: u64, suffix: &str) -> [u8; 24] {
    let digits = (0..16).rev().map(|place| b"0123456789abcdef"[(id >> (4 * place)) as usize & 15]);
    let mut name = [0; 24];
    name.iter_mut().zip(digits.chain(suffix.bytes())).for_each(|(slot, byte)| *slot = byte);
    name
}
