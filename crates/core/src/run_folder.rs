//! A process's hold on its run's folder, and the tidying that it does itself when there is no keeper.

use core::ffi::{CStr, c_void};
use core::mem::MaybeUninit;
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{self, AtFlags, FlockOperation, Mode, OFlags, RawDir};
use rustix::io::{self, Errno};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use tailcone_box::layout::{
    BOX_SUFFIX, CHANGES_FILE, HELPER_LINK, IGNORE_FILE, LEASE_FILE, MANIFEST_FILE, MANIFEST_PID, WORK_FOLDER, header,
    lease,
};
use tailcone_box::record::Ending;

use tailcone_box::write::Word;

use crate::arch::is_readable;
use crate::recorder::{Recorder, open_folder, own_pid};

/// The boxes of children that were killed wait for `recover`, but no more than these.
const MAX_DEAD_BOXES: usize = 32;

static LEASE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

fn open(folder: impl AsFd, name: impl rustix::path::Arg) -> io::Result<OwnedFd> {
    fs::openat(folder, name, OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty())
}

fn word(file: &OwnedFd, position: usize) -> Option<u64> {
    let mut bytes = [0; 8];
    io::pread(file, &mut bytes, 8 * position as u64).ok().map(|_| u64::from_le_bytes(bytes))
}

/// Shows that a process of this run lives. Forked children inherit the mapping, and with it the lock.
pub fn take_lease(folder: &CStr) -> io::Result<()> {
    let lease = fs::openat(open_folder(folder)?, LEASE_FILE, OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
    fs::flock(&lease, FlockOperation::NonBlockingLockShared)?;
    // SAFETY: a new mapping, at an address that the kernel chooses.
    LEASE.store(
        unsafe { mmap(null_mut(), 1, ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED, &lease, 0) }?,
        Relaxed,
    );
    Ok(())
}

/// It needs no descriptor and no path.
fn lease_word(position: usize) -> Option<&'static Word> {
    let word = NonNull::new(LEASE.load(Relaxed))?.cast::<Word>().as_ptr().wrapping_add(position);
    // SAFETY: the kernel has just read it, and it stays mapped until the process leaves the run.
    is_readable(word.addr() as u64).then(|| unsafe { &*word })
}

/// Counts this process among those that could neither record nor say so.
pub fn note_unrecorded() {
    lease_word(lease::UNRECORDED).map(|count| count.fetch_add(1, Relaxed));
}

/// Warns the programs that start from now on: with more seccomp filters than this, they may have one that forbids recording.
pub fn note_sandbox(harmless_filters: u64) {
    let lower = |known: u64| (known == 0 || known > harmless_filters).then_some(harmless_filters + 1);
    lease_word(lease::FILTERS).map(|word| word.fetch_update(Relaxed, Relaxed, lower));
}

/// What [`note_sandbox`] was told. It makes only calls that the loader has just made.
pub fn noted_sandbox(folder: &CStr) -> Option<u64> {
    word(&open(open_folder(folder).ok()?, LEASE_FILE).ok()?, lease::FILTERS)?.checked_sub(1)
}

/// Fails if this recorder has none.
pub fn give_up_lease() -> io::Result<()> {
    // SAFETY: nothing refers to the lease's page.
    unsafe { munmap(NonNull::new(LEASE.swap(null_mut(), Relaxed)).ok_or(Errno::NOENT)?.as_ptr(), 1) }
}

/// Deletes the boxes that nobody will want, and says whether any is left.
fn prune(folder: &OwnedFd) -> io::Result<bool> {
    let own_image = Recorder::owned().and_then(|own| Some(own.region.header()?[header::IMAGE].load(Relaxed)));
    let pid = Some(own_pid().into());
    // When the main program has ended well, so has whatever it killed on the way.
    let is_main = open(folder, MANIFEST_FILE).ok().and_then(|manifest| word(&manifest, MANIFEST_PID)) == pid;
    let (mut buffer, mut dead, mut is_any_left) = ([MaybeUninit::uninit(); 1024], 0, false);
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let Some(file) = entry
            .file_name()
            .to_bytes()
            .ends_with(BOX_SUFFIX.as_bytes())
            .then(|| open(folder, entry.file_name()).ok())
            .flatten()
        else {
            continue;
        };
        let is_dead = fs::flock(&file, FlockOperation::NonBlockingLockShared).is_ok();
        let is_evidence = !is_main && word(&file, header::ENDING) != Some(Ending::Exec as u64);
        dead += usize::from(is_dead && is_evidence);
        // The crate's recorder in this process does not hear of a crash.
        let is_own = own_image.is_some() && word(&file, header::IMAGE) == own_image && word(&file, header::PID) == pid;
        if is_own || is_dead && (!is_evidence || dead > MAX_DEAD_BOXES) {
            _ = fs::unlinkat(folder, entry.file_name(), AtFlags::empty());
        } else {
            is_any_left = true;
        }
    }
    Ok(is_any_left)
}

/// Deletes this process's box. The last process of a run that leaves no box behind deletes the run.
pub fn leave(path: &CStr) -> io::Result<()> {
    let folder = open(fs::CWD, path)?;
    Recorder::owned().map_or(Ok(()), |recorder| recorder.region.unlink(folder.as_fd()))?;
    give_up_lease()?;
    let lease = open(&folder, LEASE_FILE)?;
    let is_last = fs::flock(&lease, FlockOperation::NonBlockingLockExclusive).is_ok();
    if prune(&folder)? || !is_last {
        return Ok(());
    }
    let above_home = fs::openat(&folder, c"../..", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    [MANIFEST_FILE, CHANGES_FILE, HELPER_LINK, IGNORE_FILE, LEASE_FILE]
        .into_iter()
        .for_each(|name| _ = fs::unlinkat(&folder, name, AtFlags::empty()));
    fs::unlinkat(fs::CWD, path, AtFlags::REMOVEDIR)?;
    let is_in_work_folder = path.to_bytes().rsplit(|&byte| byte == b'/').nth(1) == Some(WORK_FOLDER.as_bytes());
    if is_in_work_folder { fs::unlinkat(above_home, WORK_FOLDER, AtFlags::REMOVEDIR) } else { Ok(()) }
}
