//! Records in the box that say what a thread is in the middle of, and that are used again afterwards.

use core::num::NonZeroU32;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tailcone_box::layout::{BlockKind, open};
use tailcone_box::record::Head;
use tailcone_box::write::{Cursor, Word, fill};

use crate::clock;
use crate::private::List;
use crate::recorder::{ARENA, RECORDER, Recorder};
use crate::thread::Thread;

/// All the records of one kind.
pub struct Pool {
    free: List,
    newest: AtomicU32,
}

impl Pool {
    pub const fn new() -> Self {
        Self { free: List::new(), newest: AtomicU32::new(0) }
    }
}

/// One such record, in use. All zeros is a valid one that is in no box.
#[derive(Clone, Copy)]
pub struct Open<const WORDS: usize> {
    words: Option<&'static [Word; WORDS]>,
    /// Three words in the arena: a link for the free list, the record's position, and the node made before it.
    node: u32,
    epoch: u32,
}

impl<const WORDS: usize> Open<WORDS> {
    pub const NONE: Self = Self { words: None, node: 0, epoch: 0 };

    /// Takes a record from `pool` or makes one, and shows it to readers once `describe` has filled its body.
    pub fn take(kind: u16, pool: &Pool, describe: impl FnOnce(&mut Cursor)) -> Option<Self> {
        let recorder = Recorder::open()?;
        let node = pool.free.pop(&ARENA).or_else(|| {
            let record = recorder.live_rows.add(&recorder.region, BlockKind::Live, Head::new(kind, WORDS, 0), [])?;
            let node = ARENA.allocate(3)?;
            let link = |older: u32| {
                fill(ARENA.words(node)?, 1, [recorder.region.position_of(record) as u64, older.into()]);
                Some(node.get())
            };
            pool.newest.fetch_update(Release, Relaxed, link).ok().map(|_| node)
        })?;
        let words = Self::words_of(node)?;
        let now = clock::ticks();
        let mut cursor = Cursor(words.get(open::THREAD..)?);
        cursor.words(Thread::current().lane.identify(recorder, now).to_words());
        describe(&mut cursor);
        words.get(open::SINCE)?.store(now, Release);
        Some(Self { words: Some(words), node: node.get(), epoch: recorder.epoch() })
    }

    fn words_of(node: NonZeroU32) -> Option<&'static [Word; WORDS]> {
        // SAFETY: a pool is wiped with the box, so its nodes name records of its size in this box.
        unsafe { RECORDER.region.words(ARENA.words(node)?.get(1)?.load(Relaxed) as usize, WORDS) }?.first_chunk()
    }

    /// The records in use that the calling thread took, newest record first.
    pub fn of_this_thread(pool: &Pool) -> impl Iterator<Item = &'static [Word; WORDS]> {
        let older = |node: &NonZeroU32| NonZeroU32::new(ARENA.words(*node)?.get(2)?.load(Relaxed) as u32);
        let all = core::iter::successors(NonZeroU32::new(pool.newest.load(Acquire)), older).filter_map(Self::words_of);
        let id = crate::thread::own_id();
        let field = |words: &[Word], index: usize| words.get(index).map_or(0, |word| word.load(Acquire));
        all.filter(move |words| {
            field(&words[..], open::SINCE) != 0 && Head(field(&words[..], open::THREAD)).detail() == id
        })
    }

    /// Its words, unless they were left behind in the process that this one was forked from.
    #[inline(always)]
    pub fn words(&self) -> Option<&'static [Word; WORDS]> {
        self.words.filter(|_| self.epoch == RECORDER.epoch())
    }

    pub fn give_back(self, pool: &Pool) {
        if let Some((words, node)) = self.words().zip(NonZeroU32::new(self.node)) {
            fill(words, open::SINCE, [0]);
            pool.free.push(&ARENA, node);
        }
    }
}
