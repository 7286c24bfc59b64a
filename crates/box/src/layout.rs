//! Where things stand in a box. Everything is a little-endian 64-bit word, and positions count words.

/// The first word of every box.
pub const MAGIC: u64 = u64::from_le_bytes(*b"TAILCONE");
/// The version of the box, spool and manifest formats.
pub const VERSION: u64 = 1;
/// Blocks start on page boundaries.
pub const PAGE_WORDS: usize = 512;
/// How the name of a finished box ends.
pub const BOX_SUFFIX: &str = ".box";
/// The file in a run's folder that each of its processes keeps locked, with or without a box.
pub const LEASE_FILE: &str = "lease";

/// The first page.
pub mod header {
    /// [`MAGIC`](super::MAGIC).
    pub const MAGIC: usize = 0;
    /// [`VERSION`](super::VERSION).
    pub const VERSION: usize = 1;
    /// A random number that names the box.
    pub const ID: usize = 2;
    /// The process id.
    pub const PID: usize = 3;
    /// The parent's id when the box was made.
    pub const PARENT: usize = 4;
    /// The process's start time in `/proc/PID/stat`. With the pid, it names a process across `exec`.
    pub const STARTED: usize = 5;
    /// A [`ClockPair`](crate::record::ClockPair) read when the box was made.
    pub const BIRTH: usize = 6;
    /// Where the last block ends.
    pub const TOP: usize = 9;
    /// An [`Ending`](crate::record::Ending).
    pub const ENDING: usize = 10;
    /// The status passed to `exit`.
    pub const EXIT_STATUS: usize = 11;
    /// A clock pair read at the ending.
    pub const END: usize = 12;
    /// How many segments have been sealed. The keeper looks for work only when it changes.
    pub const SEALED: usize = 15;
    /// How many facts have been written.
    pub const FACTS: usize = 16;
    /// Events that found no segment.
    pub const DROPPED_EVENTS: usize = 17;
    /// Their size in bytes.
    pub const DROPPED_BYTES: usize = 18;
    /// Samples and mappings that live memory could not follow.
    pub const UNTRACKED: usize = 19;
    /// [`Totals`](crate::record::Totals) of heap blocks whose stack found no row.
    pub const OTHER_HEAP: usize = 20;
    /// The same for mappings.
    pub const OTHER_MAPPED: usize = 23;
    /// How many children the process has waited for.
    pub const REAPED: usize = 26;
    /// Text: the program named in the latest `exec`.
    pub const EXEC_TARGET: usize = 32;
    /// The end of the fields above.
    pub const FIELDS: usize = 128;
    /// A ring of `pid << 32 | wait status`, indexed by the count at [`REAPED`].
    pub const REAPED_RING: usize = 256;
    /// The entries in that ring.
    pub const REAPED_RING_LEN: usize = 256;
}

/// A block that holds a stretch of one lane's events.
pub mod segment {
    /// Unique to this use of the block, and 0 while the block is being reset.
    pub const SEQUENCE: usize = 1;
    /// `events << 32 | words` of the records that are whole. One store to it publishes a record.
    pub const USED: usize = 2;
    /// 1 once nothing more will be added.
    pub const SEALED: usize = 3;
    /// The sequence that the keeper has copied. The only word that the program does not write.
    pub const SAVED: usize = 4;
    /// The lane that it continues.
    pub const LANE: usize = 5;
    /// The words in that lane's earlier segments. A reader finds loss by comparing this with what it has seen.
    pub const WORDS_BEFORE: usize = 6;
    /// The events in them.
    pub const EVENTS_BEFORE: usize = 7;
    /// A clock pair read when the segment was started.
    pub const CLOCK: usize = 8;
    /// Where the records start.
    pub const RECORDS: usize = 16;
    /// The size of the block.
    pub const WORDS: usize = 4096;
}

/// A record in a [`BlockKind::Live`] block: what one stack holds.
pub mod row {
    /// A [`RowShape`](crate::record::RowShape), and 0 while the row is being given to another stack.
    pub const SHAPE: usize = 1;
    /// Its [`Totals`](crate::record::Totals).
    pub const TOTALS: usize = 2;
    /// Where its frames start.
    pub const FRAMES: usize = 5;
}

/// What a block holds. A block's first word is `words << 8 | kind`; a page that starts with 0 is unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// Events.
    Segment = 1,
    /// Records that never change: the program and its modules.
    Facts = 2,
    /// Rows of live memory.
    Live = 3,
}

impl BlockKind {
    /// The first word of a block of this kind.
    pub const fn head(self, words: usize) -> u64 {
        (words as u64) << 8 | self as u64
    }

    /// The kind and size in a block's first word.
    pub fn parse(head: u64) -> Option<(Self, usize)> {
        let kind = [Self::Segment, Self::Facts, Self::Live].into_iter().find(|&kind| kind as u8 == head as u8)?;
        Some((kind, (head >> 8) as usize))
    }
}
