//! What the ring and the log find around them: here a tiny box in loom's memory.

#[path = "atomic.rs"]
pub mod atomic;
#[path = "../../src/write/log.rs"]
pub mod log;
#[path = "../../src/write/ring.rs"]
pub mod ring;

use std::io;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::copy::{Block, Source};
use crate::layout::{BlockKind, header};
use crate::record::Clipped;

pub type Word = atomic::AtomicU64;

pub fn fill(words: &[Word], start: usize, values: impl IntoIterator<Item = u64>) {
    words[start..].iter().zip(values).for_each(|(word, value)| word.change(value));
}

/// The real one copies bytes, which loom cannot see.
pub struct Cursor<'a>(pub &'a [Word]);

impl Cursor<'_> {
    pub fn word(&mut self, value: u64) {
        self.words([value]);
    }

    pub fn words<const N: usize>(&mut self, values: [u64; N]) {
        fill(self.0, 0, values);
        self.0 = &self.0[N..];
    }

    pub fn text(&mut self, text: Clipped) {
        self.word(text.bytes.len() as u64);
    }
}

pub struct Region {
    words: Vec<Word>,
    carved: Mutex<usize>,
    pub overwritten: Mutex<u64>,
}

impl Region {
    pub fn new(words: usize) -> Self {
        Self { words: (0..words).map(|_| Word::new(0)).collect(), carved: Mutex::new(0), overwritten: Mutex::new(0) }
    }

    pub fn carve(&self, _: BlockKind, words: usize) -> Option<&'static [Word]> {
        let mut carved = self.carved.lock().unwrap();
        let block = self.words.get(*carved..*carved + words)?;
        *carved += words;
        // SAFETY: each model joins its threads before it drops the region.
        Some(unsafe { &*std::ptr::from_ref(block) })
    }

    pub fn count(&self, field: usize, amount: u64) {
        *self.overwritten.lock().unwrap() += if field == header::OVERWRITTEN { amount } else { 0 };
    }

    pub fn blocks(&self, kind: BlockKind, words: usize) -> Vec<Block> {
        (0..self.words.len() / words).map(|index| Block { kind, start: index * words, words }).collect()
    }
}

/// A system call is a barrier, but copies in any order.
impl Source for Region {
    fn read(&self, start: usize, count: usize) -> io::Result<Vec<u64>> {
        let words = self.words[start..start + count].iter().map(|word| word.load(Relaxed)).collect();
        atomic::fence(Acquire);
        Ok(words)
    }

    fn write(&self, position: usize, word: u64) -> io::Result<()> {
        self.words[position].store(word, Release);
        Ok(())
    }
}
