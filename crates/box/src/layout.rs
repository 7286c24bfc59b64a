//! Where things stand in a box. Everything is a little-endian 64-bit word, and positions count words.

/// The first word of every box.
pub const MAGIC: u64 = u64::from_le_bytes(*b"TAILCONE");
/// The version of the box, spool and manifest formats.
pub const VERSION: u64 = 1;
/// Blocks start on page boundaries.
pub const PAGE_WORDS: usize = 512;
/// How the name of a finished box ends.
pub const BOX_SUFFIX: &str = ".box";
/// Where a manifest has the main program's id.
pub const MANIFEST_PID: usize = 2;
/// The file in a run's folder that describes the run.
pub const MANIFEST_FILE: &str = "manifest";
/// A file in a run's folders that keeps them out of `git status`, and from `git clean`.
pub const IGNORE_FILE: &str = ".gitignore";
/// A link in a run's folder to the program that decodes for its processes.
pub const HELPER_LINK: &str = "helper";
/// The folder in the output folder that holds spools, and in a container the boxes too.
pub const WORK_FOLDER: &str = ".tailcone";
/// The file in a run's folder with the settings that were changed for the whole run.
pub const CHANGES_FILE: &str = "changes";
/// The file in a run's folder that each of its processes keeps locked, with or without a box.
pub const LEASE_FILE: &str = "lease";

/// The words of that file.
pub mod lease {
    /// 0, or one more than the number of seccomp filters that a process can have and still record.
    pub const FILTERS: usize = 0;
    /// How many processes could neither make a box nor tell the keeper.
    pub const UNRECORDED: usize = 1;
    /// Its length.
    pub const WORDS: usize = 2;
}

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
    /// The status passed to `exit`, or the signal of a crash.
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
    /// A random number that changes at `exec`. A program that links the crate and is also preloaded has two boxes with it.
    pub const IMAGE: usize = 27;
    /// 1 if allocations reach this box, so that having no rows means holding nothing.
    pub const SEES_HEAP: usize = 28;
    /// How many panics there have been.
    pub const PANICS: usize = 29;
    /// The [checksum](crate::record::checksum) of the [`MAILBOX`] while the program has yet to take that up, and else 0.
    pub const NEWS: usize = 30;
    /// 0 if threads cannot be asked for their stacks. Otherwise one more than the number of answers.
    pub const ANSWERS: usize = 31;
    /// `count << 32 | the latest's type number` of the slow events that call for a dump.
    pub const ALARMS: usize = 32;
    /// Events in segments that were reused before the keeper had saved them.
    pub const OVERWRITTEN: usize = 33;
    /// As [`ALARMS`], for failed allocations.
    pub const FAILURE_ALARMS: usize = 34;
    /// Text: the program named in the latest `exec`.
    pub const EXEC_TARGET: usize = 40;
    /// Pairs of ticks and resident bytes, which the keeper writes. Unused ones are 0.
    pub const RESIDENT: usize = 128;
    /// The end of the fields above.
    pub const FIELDS: usize = 256;
    /// A ring of `pid << 32 | wait status`, indexed by the count at [`REAPED`].
    pub const REAPED_RING: usize = 256;
    /// The entries in that ring.
    pub const REAPED_RING_LEN: usize = 192;
    /// Text, up to the end of the page: changes to the settings, written from outside.
    pub const MAILBOX: usize = 448;
    /// The longest such text.
    pub const MAILBOX_BYTES: usize = 8 * (super::PAGE_WORDS - MAILBOX - 1);
}

/// A block that holds a stretch of one lane's events.
pub mod segment {
    /// Unique to this use of the block, and 0 while the block is being reset.
    pub const SEQUENCE: usize = 1;
    /// `events << 32 | words` of the records that are whole. One store to it publishes a record.
    pub const USED: usize = 2;
    /// 1 once nothing more will be added.
    pub const SEALED: usize = 3;
    /// The sequence that the keeper has copied.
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
    /// The most in one box: 32 MiB of events.
    pub const MAX_COUNT: usize = 1024;
    /// The lane of the keeper's own readings, which are only in the spool.
    pub const KEEPER_LANE: u64 = u64::MAX;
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

/// A block that holds the latest entries of one named log.
pub mod log {
    /// How many entries have been begun.
    pub const COUNT: usize = 1;
    /// Text: the log's name.
    pub const NAME: usize = 2;
    /// The size of an entry. The fields above take the room of one.
    pub const ENTRY_WORDS: usize = 64;
    /// More than the 64 that are promised, since some may be half written.
    pub const ENTRIES: usize = 79;
    /// The size of the block.
    pub const WORDS: usize = ENTRY_WORDS * (1 + ENTRIES);
    /// The longest name, in bytes.
    pub const MAX_NAME_BYTES: usize = 8 * (ENTRY_WORDS - NAME - 1);
    /// The longest message: an entry also has `number << 1 | being written`, the ticks, a thread and the text's length.
    pub const MAX_MESSAGE_BYTES: usize = 8 * (ENTRY_WORDS - 3 - crate::record::ThreadName::WORDS);
}

/// Records in a [`BlockKind::Live`] block that say what a thread is in the middle of.
pub mod open {
    /// The ticks when it was taken into use, and 0 while it is free or being filled.
    pub const SINCE: usize = 1;
    /// A [`ThreadName`](crate::record::ThreadName).
    pub const THREAD: usize = 2;
    /// A mark has two texts here, its log's name and its message. A context has its depth, and then its levels.
    pub const BODY: usize = 6;
    /// The longest text of a mark, in bytes. It applies to the log's name too.
    pub const MAX_MARK_BYTES: usize = 200;
    /// The size of a mark.
    pub const MARK_WORDS: usize = BODY + 2 * (1 + MAX_MARK_BYTES / 8);
    /// Deeper levels of context are counted but not kept.
    pub const CONTEXT_LEVELS: usize = 16;
    /// A level is `numbers << 32 | label`, and two numbers.
    pub const LEVEL_WORDS: usize = 3;
    /// The size of a context.
    pub const CONTEXT_WORDS: usize = BODY + 1 + CONTEXT_LEVELS * LEVEL_WORDS;
}

/// What a block holds. A block's first word is `words << 8 | kind`; a page that starts with 0 is unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// Events.
    Segment = 1,
    /// Records that never change: the program and its modules.
    Facts = 2,
    /// Records that are reused: rows of live memory, open marks and contexts.
    Live = 3,
    /// A [`log`].
    Log = 4,
}

impl BlockKind {
    /// The first word of a block of this kind.
    pub const fn head(self, words: usize) -> u64 {
        (words as u64) << 8 | self as u64
    }

    /// The kind and size in a block's first word.
    pub fn parse(head: u64) -> Option<(Self, usize)> {
        let kind =
            [Self::Segment, Self::Facts, Self::Live, Self::Log].into_iter().find(|&kind| kind as u8 == head as u8)?;
        Some((kind, (head >> 8) as usize))
    }
}
