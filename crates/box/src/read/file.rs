//! Copying out of a box whose program may still be writing to it.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, OFlags, flock};
use rustix::mm::{Advice, madvise};

use super::copy::{Block, Source};
use super::{Error, Fields, Header, Image, LiveRow, Record, Result};
use crate::layout::{BOX_SUFFIX, BlockKind, PAGE_WORDS, header, segment};
use crate::record::{checksum, encode_text, kind};

/// No writer makes a larger block: 1 MiB.
const MAX_BLOCK_WORDS: usize = 1 << 17;
/// No writer makes a larger box: 1 GiB.
const MAX_BOX_WORDS: usize = 1 << 27;

/// Faulting in a full box's copy by small pages takes longer than decoding it.
fn prefer_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    // SAFETY: the range lies in the slice or is empty, and this advice changes no contents.
    _ = unsafe { madvise(start.wrapping_add(skipped).cast(), len, Advice::LinuxHugepage) };
}

/// An open box.
pub struct BoxFile {
    file: File,
}

impl Source for BoxFile {
    fn read(&self, start: usize, count: usize) -> io::Result<Vec<u64>> {
        let mut words = vec![0; count];
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut words), start as u64 * 8)?;
        Ok(words)
    }

    fn write(&self, position: usize, word: u64) -> io::Result<()> {
        self.file.write_all_at(&word.to_le_bytes(), position as u64 * 8)
    }
}

impl BoxFile {
    /// The boxes in a folder.
    pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
        let paths = folder.read_dir()?.filter_map(|entry| Some(entry.ok()?.path()));
        Ok(paths.filter(|path| path.as_os_str().as_encoded_bytes().ends_with(BOX_SUFFIX.as_bytes())).collect())
    }

    /// Opens a box, but not through a link, and not if it is something else.
    pub fn open(path: &Path) -> Result<Self> {
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
        let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(Error::Foreign);
        }
        let opened = Self { file };
        opened.header()?;
        Ok(opened)
    }

    /// Whether its program still runs: it has neither died nor called `exec`.
    pub fn is_alive(&self) -> bool {
        flock(&self.file, FlockOperation::NonBlockingLockShared).is_err()
    }

    /// The header as it is now.
    pub fn header(&self) -> Result<Header> {
        Header::parse(&self.read(0, header::FIELDS)?)
    }

    /// The pid and wait status of each child that the program has waited for, as far as they are still kept, from
    /// the `from`th up to the `to`th.
    pub fn reaped(&self, from: u64, to: u64) -> io::Result<Vec<(u32, i32)>> {
        let ring = self.read(header::REAPED_RING, header::REAPED_RING_LEN)?;
        let kept = from.max(to.saturating_sub(ring.len() as u64))..to;
        Ok(kept
            .map(|count| ring[count as usize % ring.len()])
            .map(|entry| ((entry >> 32) as u32, entry as i32))
            .collect())
    }

    /// Leaves samples of the process's resident memory in its box, where they outlive the keeper.
    pub fn write_resident(&self, samples: &[[u64; 2]]) -> io::Result<()> {
        let words =
            samples.as_flattened().iter().copied().chain(std::iter::repeat(0)).take(header::FIELDS - header::RESIDENT);
        self.file.write_all_at(bytemuck::cast_slice(&words.collect::<Vec<_>>()), header::RESIDENT as u64 * 8)
    }

    /// The changes to its settings that the program has yet to take up.
    pub fn mailbox(&self) -> io::Result<String> {
        let (words, news) = (self.read(header::MAILBOX, PAGE_WORDS - header::MAILBOX)?, self.word(header::NEWS)?);
        Ok(Fields(&words).text().filter(|text| checksum(text.as_bytes()) == news).unwrap_or_default())
    }

    /// Replaces those. Writers must take turns.
    pub fn write_mailbox(&self, changes: &str) -> io::Result<()> {
        if changes.len() > header::MAILBOX_BYTES {
            return Err(io::Error::other(format!("at most {} bytes of changes can wait", header::MAILBOX_BYTES)));
        }
        let words: Vec<_> = encode_text(changes.as_bytes()).collect();
        self.file.write_all_at(bytemuck::cast_slice(&words), header::MAILBOX as u64 * 8)?;
        self.write(header::NEWS, checksum(changes.as_bytes()))
    }

    fn blocks(&self) -> io::Result<Vec<Block>> {
        let top = (self.word(header::TOP)? as usize).min(self.file.metadata()?.len() as usize / 8).min(MAX_BOX_WORDS);
        let (mut blocks, mut start) = (Vec::new(), PAGE_WORDS);
        while start < top {
            let fits = |words: usize| {
                words > 0 && words.is_multiple_of(PAGE_WORDS) && words <= MAX_BLOCK_WORDS.min(top - start)
            };
            let block = BlockKind::parse(self.word(start)?).filter(|&(_, words)| fits(words));
            blocks.extend(block.map(|(kind, words)| Block { kind, start, words }));
            start += block.map_or(PAGE_WORDS, |(_, words)| words);
        }
        Ok(blocks)
    }

    /// Hands each sealed segment to `save`, oldest first, and then lets the program reuse it.
    pub fn save_sealed(&self, save: impl FnMut(&[u64]) -> io::Result<()>) -> io::Result<()> {
        self.hand_over(&self.blocks()?, save)
    }

    fn copy_table(&self, block: Block, alive: bool, keep: impl Fn(Record) -> bool) -> io::Result<Vec<u64>> {
        self.copy_parts(block, alive, 1, |words| {
            Record::all(words).map(|record| (record.head.words(), keep(record))).collect()
        })
    }

    fn append_facts(&self, mut words: Vec<u64>) -> Result<Image> {
        for block in self.blocks()?.into_iter().filter(|block| block.kind == BlockKind::Facts) {
            words.extend(self.copy_table(block, true, |_| true)?);
        }
        Image::from_words(words)
    }

    fn append_live(&self, words: &mut Vec<u64>, blocks: &[Block], alive: bool) -> io::Result<()> {
        let is_in_use = |record: Record| match record.head.kind() {
            kind::ROW => LiveRow::parse(record).is_some(),
            _ => record.fields.0.first().is_some_and(|&since| since != 0),
        };
        for &block in blocks.iter().filter(|block| block.kind == BlockKind::Live) {
            words.extend(self.copy_table(block, alive, is_in_use)?);
        }
        Ok(())
    }

    /// Only its live memory, open marks and contexts.
    pub fn live(&self) -> Result<Image> {
        let mut words = self.read(0, header::FIELDS)?;
        self.append_live(&mut words, &self.blocks()?, true)?;
        Image::from_words(words)
    }

    /// Only its program and modules.
    pub fn facts(&self) -> Result<Image> {
        self.append_facts(self.read(0, header::FIELDS)?)
    }

    /// Everything in it that has not been saved. The program is not paused.
    pub fn image(&self) -> Result<Image> {
        let alive = self.is_alive();
        let mut words = self.read(0, header::FIELDS)?;
        if words[header::TOP] > self.file.metadata()?.len() / 8 {
            return Err(io::Error::other("something has cut it short").into());
        }
        let blocks = self.blocks()?;
        let segments = self.unsaved_segments(&blocks)?;
        words.reserve(blocks.iter().map(|block| block.words).sum::<usize>().min((segments.len() + 8) * segment::WORDS));
        prefer_huge_pages(words.spare_capacity_mut());
        for (start, fields) in segments {
            words.extend(self.copy_segment(start, fields[segment::SEQUENCE])?.unwrap_or_default());
        }
        self.append_live(&mut words, &blocks, alive)?;
        for &block in blocks.iter().filter(|block| block.kind == BlockKind::Log) {
            words.extend(self.copy_log(block, alive)?);
        }
        // Facts come last, from a fresh list of blocks, so that they cover every module in the stacks above.
        self.append_facts(words)
    }
}
