//! Anonymous mappings that the program makes for itself. All of them are followed, not a sample, since they can be
//! split, moved and partly unmapped. Pages count as held while they are accessible, so a reservation does not.
//!
//! Each function is called after its system call has succeeded. It queues the change, and whichever thread finds the
//! table free applies all that is queued; so nobody waits, even for a thread that a signal has suspended.

mod ranges;

use core::num::NonZeroU32;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU64, fence};

use tailcone_box::record::EntryPoint;
use tailcone_box::write::fill;

use super::rows::Row;
use super::{Config, count_untracked, record, throttle};
use crate::arch::PAGE_BYTES;
use crate::private::List;
use crate::recorder::{ARENA, RECORDER};
use crate::stack::{self, Floor};
use crate::thread::Thread;
use ranges::{Piece, RANGES};

/// The list link, then the fields of a [`Change`].
const NODE_WORDS: usize = 9;

static QUEUED: List = List::new();
static SPARE_NODES: List = List::new();
/// How many mappings have been followed so far.
static MAPPINGS_MADE: AtomicU64 = AtomicU64::new(0);
static ALLOCATOR_START: AtomicU64 = AtomicU64::new(0);

/// Leaves out the mappings of the module that holds `function`. They are the heap, which is counted block by block.
pub fn ignore_allocator(function: u64) {
    ALLOCATOR_START.store(stack::module_range(function).map_or(0, |range| range.start), Relaxed);
}

/// A moment before a system call. Once the call has freed an address, another thread may map it again and report that
/// first; a change leaves alone the mappings that are younger than its moment.
#[derive(Clone, Copy)]
pub struct Moment(u64);

impl Moment {
    /// The moment now.
    #[inline]
    pub fn now() -> Self {
        Self(MAPPINGS_MADE.load(SeqCst))
    }
}

/// The whole pages that a call with these arguments covers.
pub fn pages(start: usize, len: usize) -> Range<u64> {
    start as u64..(start as u64).saturating_add(len as u64).saturating_add(PAGE_BYTES - 1) & !(PAGE_BYTES - 1)
}

/// `size` bytes of anonymous memory were mapped at `start`, in place of whatever was there.
#[inline(never)]
pub fn mapped(start: usize, size: usize, accessible: bool) {
    let (range, before) = (pages(start, size), Moment::now());
    let row = Config::get().filter(|_| !is_called_by_allocator()).and_then(|config| {
        let weight = accessible.then(|| Thread::current().sampler.spend(size as u64)).flatten();
        Floor::here(|floor| {
            record(
                config,
                floor,
                EntryPoint::Mmap,
                size as u64,
                weight.and_then(|weight| throttle::admit(config, floor, weight)),
            )
        })
    });
    match row {
        Some(row) => {
            submit(Change { action: Action::Add { accessible }, old: 0..0, new: range, row: Some(row), before })
        }
        None => unmapped(range, before),
    }
}

/// Whether the code that called into the recorder is the allocator's.
#[inline(always)]
pub fn is_called_by_allocator() -> bool {
    super::is_muted() || stack::is_in_module(Floor::here(stack::caller), ALLOCATOR_START.load(Relaxed))
}

/// These pages no longer hold what they did.
pub fn unmapped(old: Range<u64>, before: Moment) {
    submit(Change { action: Action::Move, old, new: 0..0, row: None, before });
}

/// These pages were made accessible or inaccessible.
pub fn protected(old: Range<u64>, accessible: bool) {
    submit(Change { action: Action::Protect { accessible }, old, new: 0..0, row: None, before: Moment::now() });
}

/// The mapping at `old` now lies at `new`. As with `realloc`, it becomes the caller's.
#[inline(never)]
pub fn moved(old: Range<u64>, new: Range<u64>, before: Moment) {
    let config = Config::get().filter(|_| before.0 != 0 && !is_called_by_allocator());
    let row = config
        .and_then(|config| Floor::here(|floor| record(config, floor, EntryPoint::Mremap, new.end - new.start, None)));
    submit(Change { action: Action::Move, old, new, row, before });
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Add {
        accessible: bool,
    },
    Protect {
        accessible: bool,
    },
    /// With no new range, it only removes.
    Move,
}

const ACTIONS: [Action; 5] = [
    Action::Add { accessible: false },
    Action::Add { accessible: true },
    Action::Protect { accessible: false },
    Action::Protect { accessible: true },
    Action::Move,
];

struct Change {
    action: Action,
    old: Range<u64>,
    new: Range<u64>,
    row: Option<Row>,
    before: Moment,
}

impl Change {
    /// A change, and the number of the mapping that it makes.
    fn read(node: NonZeroU32) -> Option<(Self, u64)> {
        let words: &[AtomicU64; NODE_WORDS] = ARENA.words(node)?.first_chunk()?;
        let [_, action, old_start, old_end, new_start, new_end, row, before, number] =
            words.each_ref().map(|word| word.load(Relaxed));
        let action = *ACTIONS.get(action as usize)?;
        let (old, new) = (old_start..old_end, new_start..new_end);
        Some((Self { action, old, new, row: Row::from_word(row), before: Moment(before) }, number))
    }

    fn write(&self, node: NonZeroU32, number: u64) -> Option<()> {
        let action = ACTIONS.iter().position(|&action| action == self.action)? as u64;
        let row = self.row.as_ref().map_or(0, Row::to_word);
        fill(
            ARENA.words(node)?,
            1,
            [action, self.old.start, self.old.end, self.new.start, self.new.end, row, self.before.0, number],
        );
        Some(())
    }

    fn apply(self, number: u64) {
        let Self { action, old, new, row, before: Moment(before) } = self;
        let accessible = match action {
            Action::Add { accessible } => Some(accessible),
            Action::Protect { accessible } => return RANGES.protect(old, accessible),
            // Only a mapping that was being followed is known to be anonymous.
            Action::Move => RANGES.remove(old, before),
        };
        RANGES.remove(new.clone(), u64::MAX);
        match (row, accessible) {
            (Some(row), Some(accessible)) => RANGES.insert(Piece { range: new, row, number, accessible }),
            (Some(row), None) => row.release(),
            (None, _) => {}
        }
    }
}

fn submit(change: Change) {
    let number = match change.row {
        Some(_) => MAPPINGS_MADE.fetch_add(1, SeqCst),
        None if change.before.0 == 0 => return,
        None => 0,
    };
    match SPARE_NODES
        .pop(&ARENA)
        .or_else(|| ARENA.allocate(NODE_WORDS))
        .filter(|&node| change.write(node, number).is_some())
    {
        Some(node) => QUEUED.push(&ARENA, node),
        None => return count_untracked(),
    }
    // Looking again after letting go catches a change whose thread found the table busy.
    fence(SeqCst);
    while !QUEUED.is_empty() && !RECORDER.mappings_busy.swap(true, SeqCst) {
        let (newest_first, oldest_first) = (QUEUED.take(), List::new());
        while let Some(node) = newest_first.pop(&ARENA) {
            oldest_first.push(&ARENA, node);
        }
        RANGES.edit(|| {
            while let Some(node) = oldest_first.pop(&ARENA) {
                Change::read(node).into_iter().for_each(|(change, number)| change.apply(number));
                SPARE_NODES.push(&ARENA, node);
            }
        });
        RECORDER.mappings_busy.store(false, SeqCst);
        fence(SeqCst);
    }
}
