//! Records in the box that say what a thread is in the middle of, and that are used again afterwards.

use core::num::NonZeroU32;
use core::sync::atomic::Ordering::{Relaxed, Release};

use tailcone_box::layout::{BlockKind, open};
use tailcone_box::record::Head;
use tailcone_box::write::{Cursor, Word, fill};

use crate::clock;
use crate::private::List;
use crate::recorder::{ARENA, RECORDER, Recorder};
use crate::thread::Thread;

/// One such record, in use. All zeros is a valid one that is in no box.
#[derive(Clone, Copy)]
pub struct Open<const WORDS: usize> {
    words: Option<&'static [Word; WORDS]>,
    /// Two words in the arena: a link for the free list, and the record's position.
    node: u32,
    epoch: u32,
}

impl<const WORDS: usize> Open<WORDS> {
    pub const NONE: Self = Self { words: None, node: 0, epoch: 0 };

    /// Takes a record from `free` or makes one, and shows it to readers once `describe` has filled its body.
    pub fn take(kind: u16, free: &List, describe: impl FnOnce(&mut Cursor)) -> Option<Self> {
        let recorder = Recorder::open()?;
        let node = free.pop(&ARENA).or_else(|| {
            let record = recorder.live_rows.add(&recorder.region, BlockKind::Live, Head::new(kind, WORDS, 0), [])?;
            ARENA.allocate(2).inspect(|&node| {
                fill(ARENA.words(node).unwrap_or_default(), 1, [recorder.region.position_of(record) as u64])
            })
        })?;
        // SAFETY: the list is wiped with the box, so its nodes name records of this size in this box.
        let words = unsafe { recorder.region.words(ARENA.words(node)?.get(1)?.load(Relaxed) as usize, WORDS) }?
            .first_chunk()?;
        let now = clock::ticks();
        let mut cursor = Cursor(words.get(open::THREAD..)?);
        cursor.words(Thread::current().lane.identify(recorder, now).to_words());
        describe(&mut cursor);
        words.get(open::SINCE)?.store(now, Release);
        Some(Self { words: Some(words), node: node.get(), epoch: recorder.epoch() })
    }

    /// Its words, unless they were left behind in the process that this one was forked from.
    #[inline(always)]
    pub fn words(&self) -> Option<&'static [Word; WORDS]> {
        self.words.filter(|_| self.epoch == RECORDER.epoch())
    }

    pub fn give_back(self, free: &List) {
        if let Some((words, node)) = self.words().zip(NonZeroU32::new(self.node)) {
            fill(words, open::SINCE, [0]);
            free.push(&ARENA, node);
        }
    }
}
