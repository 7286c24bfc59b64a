//! The mappings that are being followed, as disjoint ranges. One thread at a time edits them.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use tailcone_box::record::Totals;
use tailcone_box::write::fill;

use crate::alloc::count_untracked;
use crate::alloc::rows::{self, Row};
use crate::private::Pages;

/// Start, end, row, and `number << 1 | accessible`.
type Slot = [AtomicU64; 4];

pub static RANGES: Ranges = Ranges {
    arrays: Pages::new(),
    level: AtomicUsize::new(0),
    len: AtomicUsize::new(0),
    editing: AtomicBool::new(false),
};

/// A run of pages that one call mapped and that have one protection.
pub struct Piece {
    pub range: Range<u64>,
    pub row: Row,
    /// How many mappings came before it.
    pub number: u64,
    pub accessible: bool,
}

impl Piece {
    fn load(slot: &Slot) -> Option<Self> {
        let [start, end, row, flags] = slot.each_ref().map(|word| word.load(Relaxed));
        Some(Self { range: start..end, row: Row::from_word(row)?, number: flags >> 1, accessible: flags & 1 != 0 })
    }

    fn store(&self, slot: &Slot) {
        fill(
            slot,
            0,
            [self.range.start, self.range.end, self.row.to_word(), self.number << 1 | u64::from(self.accessible)],
        );
    }

    fn share(&self) -> Totals {
        let held = Totals { samples: 1, bytes: self.range.end - self.range.start, blocks: Totals::BLOCK };
        if self.accessible { held } else { Totals::default() }
    }
}

/// An array sorted from high addresses to low, the order in which the kernel hands them out.
pub struct Ranges {
    /// When one array is full, the pieces move to the next, which is four times as long.
    arrays: Pages<Slot, 9, 7, 2>,
    level: AtomicUsize,
    len: AtomicUsize,
    editing: AtomicBool,
}

impl Ranges {
    /// Runs `edits`. If `fork` caught another thread in the middle of its own, the child starts afresh.
    pub fn edit(&self, edits: impl FnOnce()) {
        if self.editing.swap(true, SeqCst) {
            self.len.store(0, Relaxed);
            rows::forget_mappings();
            count_untracked();
        }
        edits();
        self.editing.store(false, SeqCst);
    }

    fn slots(&self) -> &'static [Slot] {
        self.arrays
            .get(self.level.load(Relaxed))
            .and_then(|array| array.get(..self.len.load(Relaxed)))
            .unwrap_or_default()
    }

    /// The index of the first piece that starts below `address`.
    fn first_below(&self, address: u64) -> usize {
        self.slots().partition_point(|slot| slot[0].load(Relaxed) >= address)
    }

    fn lengthen(&self) -> Option<()> {
        let (slots, level) = (self.slots(), self.level.load(Relaxed));
        if self.arrays.get_or_map(level)?.len() == slots.len() {
            slots.iter().zip(self.arrays.get_or_map(level + 1)?).for_each(copy);
            self.level.store(level + 1, Relaxed);
        }
        self.len.store(slots.len() + 1, Relaxed);
        Some(())
    }

    /// Adds a piece that overlaps no other.
    pub fn insert(&self, piece: Piece) {
        let index = self.first_below(piece.range.start);
        let Some(tail @ [slot, later @ ..]) = self.lengthen().and_then(|()| self.slots().get(index..)) else {
            piece.row.release();
            return count_untracked();
        };
        tail.iter().zip(later).rev().for_each(copy);
        piece.store(slot);
        piece.row.add(piece.share());
    }

    fn rewrite(slot: &Slot, piece: &mut Piece, change: impl FnOnce(&mut Piece)) {
        piece.row.add(piece.share().negated());
        change(piece);
        piece.row.add(piece.share());
        piece.store(slot);
    }

    /// Makes `address` a boundary, if it lies inside a piece that `affected` wants.
    fn split(&self, address: u64, affected: impl Fn(&Piece) -> bool) -> Option<()> {
        let slot = self.slots().get(self.first_below(address))?;
        let mut lower = Piece::load(slot).filter(|piece| piece.range.end > address && affected(piece))?;
        let upper = Piece { range: address..lower.range.end, row: lower.row.try_share()?, ..lower };
        Self::rewrite(slot, &mut lower, |lower| lower.range.end = address);
        self.insert(upper);
        Some(())
    }

    /// The indexes of the pieces that start in `range`, after splitting those that `affected` wants at its ends.
    fn isolate(&self, range: &Range<u64>, affected: impl Fn(&Piece) -> bool) -> Range<usize> {
        self.split(range.start, &affected);
        self.split(range.end, &affected);
        self.first_below(range.end)..self.first_below(range.start)
    }

    /// Passes the pieces at `indexes` through `keep`, with the piece kept before each, and closes the gaps.
    fn retain(&self, indexes: Range<usize>, mut keep: impl FnMut(&Slot, Piece, Option<&Slot>) -> bool) {
        let (slots, mut kept) = (self.slots(), indexes.start);
        for slot in slots.get(indexes.clone()).unwrap_or_default() {
            let previous = kept.checked_sub(1).and_then(|index| slots.get(index));
            if Piece::load(slot).is_some_and(|piece| keep(slot, piece, previous)) {
                slots.get(kept).into_iter().for_each(|target| copy((slot, target)));
                kept += 1;
            }
        }
        if kept < indexes.end {
            slots.iter().skip(indexes.end).zip(slots.iter().skip(kept)).for_each(copy);
            self.len.store(slots.len().saturating_sub(indexes.end - kept), Relaxed);
        }
    }

    /// Removes what lies in `range` of the first `count` mappings. If there was any, says whether it was accessible.
    pub fn remove(&self, range: Range<u64>, count: u64) -> Option<bool> {
        let mut accessible = None;
        self.retain(self.isolate(&range, |piece| piece.number < count), |_, piece, _| {
            let is_younger = piece.number >= count;
            if !is_younger {
                accessible = Some(piece.accessible);
                piece.row.add(piece.share().negated());
                piece.row.release();
            }
            is_younger
        });
        accessible
    }

    pub fn protect(&self, range: Range<u64>, accessible: bool) {
        let inside = self.isolate(&range, |piece| piece.accessible != accessible);
        // One more piece is visited, so that it can rejoin the last of them.
        self.retain(inside.start..(inside.end + 1).min(self.slots().len()), |slot, mut piece, previous| {
            if piece.accessible != accessible && range.contains(&piece.range.start) {
                Self::rewrite(slot, &mut piece, |piece| piece.accessible = accessible);
            }
            let continues = |upper: &Piece| {
                (upper.range.start, upper.number, upper.accessible) == (piece.range.end, piece.number, piece.accessible)
            };
            let Some((slot, mut upper)) = previous.and_then(|slot| Some((slot, Piece::load(slot).filter(continues)?)))
            else {
                return true;
            };
            piece.row.add(piece.share().negated());
            Self::rewrite(slot, &mut upper, |upper| upper.range.start = piece.range.start);
            piece.row.release();
            false
        });
    }
}

fn copy((from, to): (&Slot, &Slot)) {
    fill(to, 0, from.each_ref().map(|word| word.load(Relaxed)));
}
