//! Allocation tracing: fair samples, live memory by stack, and failures.
//!
//! Each function here wraps one call to a real allocator. An allocation that is not sampled costs a subtraction and two
//! branches, and freeing it costs one load and a branch.

mod allocator;
mod blocks;
pub mod mappings;
mod rows;
mod sampler;
mod throttle;

pub(crate) use allocator::is_beside_preload;
pub use allocator::{Allocator, mute_preload_with, with_preload_muted};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use blocks::{may_be_sampled, watch_free};
pub(crate) use rows::{OtherRows, publish_inherited};
pub(crate) use sampler::Sampler;
use tailcone_box::layout::header;
pub use tailcone_box::record::EntryPoint;
use tailcone_box::record::kind;
use tailcone_box::write::fill;

use crate::recorder::{RECORDER, Recorder, stack_words};
use crate::settings::{Settings, event};
use crate::stack::Floor;
use crate::thread::Thread;
use crate::{arch, clock, log, stack, thread, tuning};
use rows::Row;

/// The size of a page.
pub const PAGE_BYTES: usize = arch::PAGE_BYTES as usize;

/// The head, the time and two numbers.
const FIELD_WORDS: usize = 4;

static SEES_HEAP: AtomicBool = AtomicBool::new(false);

/// How much of an event is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Off,
    NoStack,
    Full,
}

impl Detail {
    fn of(settings: Settings, event: &str) -> Self {
        match (settings.flag(event, "enabled"), settings.flag(event, "stackTrace")) {
            (false, _) => Self::Off,
            (true, false) => Self::NoStack,
            (true, true) => Self::Full,
        }
    }
}

pub(crate) struct Config {
    mean_gap: u64,
    samples_per_hour: u64,
    samples: Detail,
    large_blocks: Detail,
    failures: Detail,
    tracks_live_memory: bool,
    dumps_at_failure: bool,
}

impl Config {
    pub fn new(settings: Settings, at_start: Settings) -> Option<Self> {
        let newer_form = at_start.flag(event::ALLOCATION_SAMPLE, "enabled");
        let [small, large] =
            if newer_form { [event::ALLOCATION_SAMPLE; 2] } else { [event::IN_NEW_TLAB, event::OUTSIDE_TLAB] };
        Some(Self {
            mean_gap: settings.number(event::RECORDER, "sampleGap")?,
            samples_per_hour: settings.number(small, "throttle")?,
            samples: Detail::of(settings, small),
            large_blocks: Detail::of(settings, large),
            failures: Detail::of(settings, event::ALLOCATION_FAILURE),
            tracks_live_memory: at_start.flag(event::LIVE_MEMORY, "enabled"),
            dumps_at_failure: settings.flag(event::ALLOCATION_FAILURE, "dump"),
        })
    }

    fn get() -> Option<&'static Self> {
        tuning::current().map(|tuning| &tuning.allocation)
    }
}

/// What a caller asked for.
#[derive(Clone, Copy)]
pub struct Request {
    /// The function that it called.
    pub entry_point: EntryPoint,
    /// The bytes that it wants.
    pub size: usize,
    /// The alignment that it wants, or 0 if it named none.
    pub alignment: usize,
}

/// Runs `allocator`, which gives a new block or null.
#[inline(always)]
pub fn allocate(request: Request, allocator: impl FnOnce() -> *mut u8) -> *mut u8 {
    // Passed as numbers, a request stays in registers and the common path needs no frame for it.
    let Request { entry_point, size, alignment } = request;
    if !arch::spend_budget(size) {
        return allocate_over_budget(size, entry_point, alignment, allocator);
    }
    let block = allocator();
    if block.is_null() { failed(size, entry_point, alignment) } else { block }
}

#[cold]
#[inline(never)]
fn allocate_over_budget(
    size: usize,
    entry_point: EntryPoint,
    alignment: usize,
    allocator: impl FnOnce() -> *mut u8,
) -> *mut u8 {
    let sampler = &Thread::current().sampler;
    sampler.refund(size as u64);
    sees_heap();
    tuning::poll();
    thread::meet(0);
    let block = allocator();
    if block.is_null() {
        return Floor::here(|floor| record_failure(floor, size, entry_point, alignment));
    }
    if let Some(weight) = sampler.spend(size as u64) {
        Floor::here(|floor| sample_block(floor, block.addr() as u64, entry_point, size as u64, weight));
    }
    block
}

/// Whether a request for `size` bytes in place of `old`, which may be null, needs no closer look. It is then counted.
#[inline(always)]
pub(crate) fn passes(old: *mut u8, size: usize) -> bool {
    !blocks::may_be_sampled(old.addr() as u64)
        && (arch::spend_budget(size) || {
            Thread::current().sampler.refund(size as u64);
            false
        })
}

/// Counts `bytes` that are never seen to be freed, and gives their weight if they are to be recorded.
#[inline]
pub(crate) fn spend(bytes: usize) -> Option<u64> {
    (!passes(core::ptr::null_mut(), bytes)).then_some(())?;
    tuning::poll();
    Thread::current().sampler.spend(bytes as u64)
}

/// Records such a sample, in which `size` bytes were asked for.
#[inline(never)]
pub(crate) fn sample_untracked(size: usize, weight: u64) {
    Floor::here(|floor| {
        let config = Config { tracks_live_memory: false, ..*Config::get()? };
        record(&config, floor, EntryPoint::Managed, size as u64, Some(throttle::admit(&config, floor, weight)?))
    });
}

/// Runs `deallocator`, which frees `block`.
#[inline(always)]
pub fn free(block: *mut u8, deallocator: impl FnOnce()) {
    if blocks::may_be_sampled(block.addr() as u64) { free_sampled(block, deallocator) } else { deallocator() }
}

#[cold]
#[inline(never)]
fn free_sampled(block: *mut u8, deallocator: impl FnOnce()) {
    crate::crash::released(block.addr(), 1);
    // Forgotten first: once it is freed, another thread may be given the address and sample it.
    if let Some(sample) = blocks::take(block.addr() as u64) {
        sample.release();
    }
    deallocator();
}

/// Runs `allocator`, which moves `block` to a new size or gives null and leaves it alone. It counts as freeing the
/// block and allocating the whole new size. Null for a size of 0 means that the block was freed.
#[inline(always)]
pub fn resize(block: *mut u8, request: Request, allocator: impl FnOnce() -> *mut u8) -> *mut u8 {
    let Request { entry_point, size, alignment } = request;
    if blocks::may_be_sampled(block.addr() as u64) {
        return resize_sampled(block, size, entry_point, alignment, allocator);
    }
    allocate(request, allocator)
}

#[cold]
#[inline(never)]
fn resize_sampled(
    block: *mut u8,
    size: usize,
    entry_point: EntryPoint,
    alignment: usize,
    allocator: impl FnOnce() -> *mut u8,
) -> *mut u8 {
    crate::crash::released(block.addr(), 1);
    // The old sample stays in its row while the allocator copies, since that is when an OOM kill would come.
    let old = blocks::take(block.addr() as u64);
    allocate(Request { entry_point, size, alignment }, || {
        let resized = allocator();
        match old {
            Some(sample) if resized.is_null() && size != 0 => blocks::put(block.addr() as u64, sample),
            Some(sample) => sample.release(),
            None => {}
        }
        resized
    })
}

/// Records that a request was refused, and gives null. It needs no memory.
#[cold]
#[inline(never)]
pub fn failed(size: usize, entry_point: EntryPoint, alignment: usize) -> *mut u8 {
    Floor::here(|floor| record_failure(floor, size, entry_point, alignment))
}

#[inline(never)]
fn record_failure(floor: Floor, size: usize, entry_point: EntryPoint, alignment: usize) -> *mut u8 {
    tuning::poll();
    let config = Config::get().filter(|_| !is_muted());
    let detail = config.map_or(Detail::Off, |config| config.failures);
    // An allocator may answer a request for nothing with null.
    if size != 0
        && detail != Detail::Off
        && let Some(recorder) = Recorder::open()
        && let now = clock::ticks()
        && let Some(turn) = recorder.lanes.rare_turn(recorder, now, FIELD_WORDS + stack_words())
    {
        fill(turn.room, 1, [now, size as u64, alignment as u64]);
        let stack = turn.room.get(FIELD_WORDS..).filter(|_| detail == Detail::Full);
        let frames = stack.map_or(0, |stack| stack::capture_above(floor, stack));
        turn.publish(kind::ALLOCATION_FAILURE, entry_point as u32, FIELD_WORDS + frames);
        log!(log::FAILED_ALLOCATIONS, "{} of {size} bytes failed", entry_point.name());
        if config.is_some_and(|config| config.dumps_at_failure) {
            tuning::raise_alarm(0);
        }
    }
    // Callers return this as their own result, which keeps the call out of their common path.
    core::hint::black_box(core::ptr::null_mut())
}

/// Has the calling thread's allocations pass unrecorded, or recorded again, because another copy of the recorder is
/// recording them. Blocks that are freed are still seen.
#[inline]
pub fn mute(is_muted: bool) {
    Thread::current().sampler.mute(is_muted);
}

/// Runs an allocator whose blocks the caller counts itself, unseen by this recorder and by a preloaded one.
#[inline(always)]
pub(crate) fn unseen<T>(allocator: impl FnOnce() -> T) -> T {
    Thread::current().sampler.muted_during(|| with_preload_muted(allocator))
}

pub(crate) fn is_muted() -> bool {
    Thread::current().sampler.is_muted()
}

/// Notes that every allocation of the process is seen, so that having no sample means holding next to nothing.
pub fn sees_heap() {
    if !SEES_HEAP.load(Relaxed) {
        SEES_HEAP.store(true, Relaxed);
        publish_sees_heap();
    }
}

fn publish_sees_heap() {
    RECORDER.region.count(header::SEES_HEAP, SEES_HEAP.load(Relaxed).into());
}

#[inline(never)]
fn sample_block(floor: Floor, address: u64, entry_point: EntryPoint, size: u64, weight: u64) {
    let Some(config) = Config::get() else { return };
    let Some(weight) = throttle::admit(config, floor, weight) else { return };
    if let Some(row) = record(config, floor, entry_point, size, Some(weight)) {
        // An entry here is stale: its block was freed by a way that the recorder cannot see.
        if let Some(stale) = blocks::take(address) {
            stale.release();
        }
        blocks::put(address, blocks::Sample::hold(row, size, weight));
    }
}

/// Takes the stack once, for the event if there is a `weight`, and for the row that it gives if live memory is on.
#[inline(always)]
fn record(config: &Config, floor: Floor, entry_point: EntryPoint, size: u64, weight: Option<u64>) -> Option<Row> {
    let detail = weight.map_or(Detail::Off, |weight| if weight == size { config.large_blocks } else { config.samples });
    if detail == Detail::Off && !config.tracks_live_memory {
        return None;
    }
    let (recorder, now) = (Recorder::open()?, clock::ticks());
    let Some(turn) = recorder.lanes.turn(recorder, now, FIELD_WORDS + stack_words()) else {
        return OtherRows::acquire(entry_point).filter(|_| config.tracks_live_memory);
    };
    let stack = turn.room.get(FIELD_WORDS..)?;
    let frames = if detail == Detail::Full || config.tracks_live_memory {
        stack.get(..stack::capture_above(floor, stack))?
    } else {
        &[]
    };
    let row = config
        .tracks_live_memory
        .then(|| Row::acquire(entry_point, frames).or_else(|| OtherRows::acquire(entry_point)));
    if let Some(weight) = weight.filter(|_| detail != Detail::Off) {
        fill(turn.room, 1, [now, size, weight]);
        turn.publish(
            kind::ALLOCATION,
            entry_point as u32,
            FIELD_WORDS + if detail == Detail::Full { frames.len() } else { 0 },
        );
    }
    row?
}

/// Notes that live memory has lost sight of something, for lack of private memory or of room in the box.
fn count_untracked() {
    RECORDER.region.count(header::UNTRACKED, 1);
}
