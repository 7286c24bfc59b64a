//! Live memory by stack.
//!
//! The true rows are private, and each has a mirror in the box that is updated with it. A forked child inherits the
//! true rows along with the heap that they describe, and mirrors them into its own box. A row is counted by reference
//! and reused once nothing refers to it, so the table is as large as the most stacks that held memory at one time.

use core::num::NonZeroU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU64, fence};

use tailcone_box::layout::{BlockKind, header, row};
use tailcone_box::record::{EntryPoint, Head, RowShape, Totals, kind};
use tailcone_box::write::{Word, fill};

use crate::private::{List, Map};
use crate::recorder::{ARENA, CONFIG, RECORDER};
use crate::thread::mix;

// A row's words in the arena, after the one that links it into a free list.
const REFERENCES: usize = 1;
/// The row that was made before this one, so that all can be visited.
const OLDER: usize = 2;
const HASH: usize = 3;
const SHAPE: usize = 4;
/// `epoch << 32 | position` of the mirror's totals.
const MIRROR: usize = 5;
const TOTALS: usize = 6;
const FRAMES: usize = 9;

/// Rows have room for 8, 16, ... 4,096 frames.
const SIZE_CLASSES: usize = 10;

static FREE: [List; SIZE_CLASSES] = [const { List::new() }; SIZE_CLASSES];
static NEWEST: AtomicU64 = AtomicU64::new(0);
/// From a stack's hash to rows that may hold it.
static INDEX: Map<1> = Map::new();

fn size_class(frames: usize) -> usize {
    (frames.saturating_sub(1) / 8).checked_ilog2().map_or(0, |log| log as usize + 1)
}

/// One counted reference to a row, given up by [`release`](Self::release).
pub struct Row {
    position: NonZeroU32,
    fields: &'static [AtomicU64; FRAMES],
    rest: &'static [AtomicU64],
}

impl Row {
    /// For keeping the reference in a table.
    pub fn to_word(&self) -> u64 {
        self.position.get().into()
    }

    pub fn from_word(word: u64) -> Option<Self> {
        let position = NonZeroU32::new(word as u32)?;
        let (fields, rest) = ARENA.words(position)?.split_first_chunk()?;
        Some(Self { position, fields, rest })
    }

    fn all() -> impl Iterator<Item = Self> {
        core::iter::successors(Self::from_word(NEWEST.load(Acquire)), |row| {
            Self::from_word(row.fields[OLDER].load(Relaxed))
        })
    }

    fn shape(&self) -> RowShape {
        RowShape(self.fields[SHAPE].load(Relaxed))
    }

    fn frames(&self) -> impl Iterator<Item = u64> {
        self.rest.iter().take(self.shape().frames()).map(|frame| frame.load(Relaxed))
    }

    /// The row of this stack, or `None` if there is no room for one.
    pub fn acquire(entry_point: EntryPoint, stack: &[Word]) -> Option<Self> {
        let frames = || stack.iter().map(|frame| frame.load(Relaxed));
        let hash =
            mix(frames().fold(entry_point as u64, |hash, frame| hash.rotate_left(7).wrapping_mul(9) ^ frame)).max(2);
        let found = INDEX.find(hash, |entry| {
            // The reference comes first: only then can the row not change under the comparison.
            let row = Self::from_word(entry.value[0])?.try_share()?;
            if row.shape().entry_point() == Some(entry_point) && row.frames().eq(frames()) {
                return Some(row);
            }
            row.release();
            None
        });
        if found.is_some() {
            return found;
        }
        let row = Self::unused(size_class(stack.len()))?;
        let generation = row.shape().generation().wrapping_add(1).max(1);
        row.fields[SHAPE].store(RowShape::new(generation, stack.len(), entry_point).0, Relaxed);
        row.fields[HASH].store(hash, Relaxed);
        fill(row.rest, 0, frames());
        if row.mirror_stack().is_none() {
            row.recycle();
            return None;
        }
        row.fields[REFERENCES].store(1, Release);
        // Two threads may each make a row for one stack. Readers add them up.
        INDEX.insert(hash, [row.to_word()]);
        Some(row)
    }

    fn unused(class: usize) -> Option<Self> {
        if let Some(position) = FREE.get(class)?.pop(&ARENA) {
            return Self::from_word(position.get().into());
        }
        let row = Self::from_word(ARENA.allocate(FRAMES + (8 << class))?.get().into())?;
        _ = NEWEST.fetch_update(Release, Relaxed, |older| {
            row.fields[OLDER].store(older, Relaxed);
            Some(row.to_word())
        });
        Some(row)
    }

    /// Another reference, unless the row has none and so is free.
    pub fn try_share(&self) -> Option<Self> {
        self.fields[REFERENCES].fetch_update(Acquire, Relaxed, |count| (count != 0).then(|| count + 1)).ok()?;
        Some(Self { ..*self })
    }

    pub fn release(self) {
        if self.fields[REFERENCES].fetch_sub(1, AcqRel) == 1 {
            INDEX.find(self.fields[HASH].load(Relaxed), |entry| {
                (entry.value == [self.to_word()]).then(|| entry.remove())
            });
            self.recycle();
        }
    }

    fn recycle(self) {
        if let Some(free) = FREE.get(size_class(self.shape().frames())) {
            free.push(&ARENA, self.position);
        }
    }

    fn totals(&self) -> [u64; 3] {
        [TOTALS, TOTALS + 1, TOTALS + 2].map(|field| self.fields[field].load(SeqCst))
    }

    pub fn add(&self, change: Totals) {
        self.fields[TOTALS..]
            .iter()
            .zip(change.to_words())
            .for_each(|(total, change)| _ = total.fetch_add(change, SeqCst));
        self.mirror_totals();
    }

    /// Where this process's box has the row's totals.
    fn mirror_position(&self) -> Option<usize> {
        let mirror = self.fields[MIRROR].load(SeqCst);
        (mirror != 0 && (mirror >> 32) as u32 == RECORDER.epoch()).then_some(mirror as u32 as usize)
    }

    fn set_mirror_position(&self, position: usize) {
        self.fields[MIRROR].store(u64::from(RECORDER.epoch()) << 32 | position as u64, SeqCst);
    }

    /// Copies the totals until they hold still, so the last thread to change them leaves the mirror right.
    fn mirror_totals(&self) {
        // SAFETY: a position with this epoch is that of three words in this box.
        let Some(mirror) = self.mirror_position().and_then(|at| unsafe { RECORDER.region.words(at, 3) }) else {
            return;
        };
        loop {
            let totals = self.totals();
            fill(mirror, 0, totals);
            fence(SeqCst);
            if self.totals() == totals {
                return;
            }
        }
    }

    /// Writes the stack into the row's mirror, which is made if need be. Nobody else may be doing the same.
    fn mirror_stack(&self) -> Option<()> {
        let words = row::FRAMES + (8 << size_class(self.shape().frames()));
        let mirror = match self.mirror_position() {
            // SAFETY: the mirror was carved with this size, since a row keeps its size class.
            Some(position) => unsafe { RECORDER.region.words(position - row::TOTALS, words) },
            None => RECORDER.live_rows.add(&RECORDER.region, BlockKind::Live, Head::new(kind::ROW, words, 0), []),
        }?;
        // A reader that is copying the old stack must see the shape change before any frame does.
        mirror.get(row::SHAPE)?.store(0, Relaxed);
        fence(Release);
        fill(mirror, row::FRAMES, self.frames());
        mirror.get(row::SHAPE)?.store(self.shape().0, Release);
        self.set_mirror_position(RECORDER.region.position_of(mirror) + row::TOTALS);
        Some(())
    }
}

/// The rows for memory whose stack found no room. They are made in advance, and mirrored in the box's header.
pub struct OtherRows {
    heap: Row,
    mapped: Row,
}

impl OtherRows {
    pub fn new() -> Option<Self> {
        let permanent = || {
            Row::from_word(ARENA.allocate(FRAMES)?.get().into()).inspect(|row| row.fields[REFERENCES].store(1, Relaxed))
        };
        Some(Self { heap: permanent()?, mapped: permanent()? })
    }

    pub fn acquire(entry_point: EntryPoint) -> Option<Row> {
        let rows = &CONFIG.get()?.other_rows;
        if entry_point.is_mapping() { &rows.mapped } else { &rows.heap }.try_share()
    }
}

/// Mirrors every row into a new box. No thread can make a row meanwhile, since the box is not open yet.
pub fn publish_inherited() {
    super::publish_sees_heap();
    let Some(other) = CONFIG.get().map(|config| &config.other_rows) else { return };
    for (row, position) in [(&other.heap, header::OTHER_HEAP), (&other.mapped, header::OTHER_MAPPED)] {
        row.set_mirror_position(position);
        row.mirror_totals();
    }
    for row in Row::all().filter(|row| row.fields[REFERENCES].load(Acquire) != 0) {
        match row.mirror_stack() {
            Some(()) => row.mirror_totals(),
            None => super::count_untracked(),
        }
    }
}

/// Zeroes the rows of mappings, whose table has been lost.
pub fn forget_mappings() {
    let other = CONFIG.get().map(|config| Row { ..config.other_rows.mapped });
    for row in Row::all().filter(|row| row.shape().entry_point().is_some_and(EntryPoint::is_mapping)).chain(other) {
        let [samples, bytes, blocks] = row.totals();
        row.add(Totals { samples, bytes, blocks }.negated());
    }
}
