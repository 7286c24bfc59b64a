//! The reader's half of the protocol: getting whole segments, rows and entries while the program writes.

use std::io;

use crate::layout::{BlockKind, log, segment};

#[derive(Clone, Copy)]
pub struct Block {
    pub kind: BlockKind,
    pub start: usize,
    pub words: usize,
}

/// A box's words. Each call is over before the next begins, but reads its own words in no promised order.
pub trait Source {
    fn read(&self, start: usize, count: usize) -> io::Result<Vec<u64>>;

    fn write(&self, position: usize, word: u64) -> io::Result<()>;

    fn word(&self, position: usize) -> io::Result<u64> {
        Ok(self.read(position, 1)?[0])
    }

    /// The segments that have not been saved, with their first fields, in the order in which they were started.
    fn unsaved_segments(&self, blocks: &[Block]) -> io::Result<Vec<(usize, Vec<u64>)>> {
        let mut unsaved = Vec::new();
        for block in blocks.iter().filter(|block| block.kind == BlockKind::Segment && block.words == segment::WORDS) {
            let fields = self.read(block.start, segment::SAVED + 1)?;
            if ![0, fields[segment::SAVED]].contains(&fields[segment::SEQUENCE]) {
                unsaved.push((block.start, fields));
            }
        }
        unsaved.sort_by_key(|(_, fields)| fields[segment::SEQUENCE]);
        Ok(unsaved)
    }

    /// A segment's whole records, or `None` if it has been given to another use since `sequence` was read.
    ///
    /// One read gives its bytes in no promised order. So the length is read before the records that it covers, and
    /// the sequence again after them.
    fn copy_segment(&self, start: usize, sequence: u64) -> io::Result<Option<Vec<u64>>> {
        let used = self.word(start + segment::USED)?;
        let words = (segment::RECORDS + used as u32 as usize).min(segment::WORDS);
        let mut copy = self.read(start, words)?;
        (copy[0], copy[segment::USED]) = (BlockKind::Segment.head(words), used);
        Ok((self.word(start + segment::SEQUENCE)? == sequence).then_some(copy))
    }

    /// Hands each sealed segment to `save`, oldest first, and then lets the program reuse it.
    fn hand_over(&self, blocks: &[Block], mut save: impl FnMut(&[u64]) -> io::Result<()>) -> io::Result<()> {
        for (start, fields) in self.unsaved_segments(blocks)? {
            let sequence = fields[segment::SEQUENCE];
            // Read again, so that it is known to be no older than the sequence.
            if self.word(start + segment::SEALED)? == 1
                && let Some(copy) = self.copy_segment(start, sequence)?
            {
                save(&copy)?;
                self.write(start + segment::SAVED, sequence)?;
            }
        }
        Ok(())
    }

    /// The parts of a block that did not change hands while they were read, after its first `fixed` words.
    ///
    /// `parts` gives the size of each part, and whether it is wanted. A part's first two words change when it changes hands.
    fn copy_parts(
        &self,
        block: Block,
        alive: bool,
        fixed: usize,
        parts: impl Fn(&[u64]) -> Vec<(usize, bool)>,
    ) -> io::Result<Vec<u64>> {
        let read = || self.read(block.start, block.words);
        let before = read()?;
        let later = if alive { Some((read()?, read()?)) } else { None };
        let (content, after) = later.as_ref().map_or((&before, &before), |(content, after)| (content, after));
        let (mut copy, mut start) = (content[..fixed].to_vec(), fixed);
        for (words, is_wanted) in parts(&before[fixed..]) {
            let identity = start..start + words.min(2);
            if is_wanted && before[identity.clone()] == after[identity] {
                copy.extend(&content[start..start + words]);
            }
            start += words;
        }
        copy[0] = block.kind.head(copy.len());
        Ok(copy)
    }

    fn copy_log(&self, block: Block, alive: bool) -> io::Result<Vec<u64>> {
        let is_whole = |entry: &[u64]| entry[0] != 0 && entry[0] & 1 == 0;
        self.copy_parts(block, alive, log::ENTRY_WORDS, |words| {
            words.chunks_exact(log::ENTRY_WORDS).map(|entry| (entry.len(), is_whole(entry))).collect()
        })
    }
}
