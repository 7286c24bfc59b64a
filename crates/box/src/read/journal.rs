//! The keeper's own lane, for what it reads from outside a program.

use crate::built_in::BuiltIn;
use crate::layout::{BlockKind, segment};
use crate::record::{ClockPair, Head, ThreadName, kind};

/// Gathers records into segments for the spool.
#[derive(Default)]
pub struct Journal {
    records: Vec<u64>,
    words_before: u64,
}

impl Journal {
    /// Says whose events follow.
    pub fn thread(&mut self, thread: ThreadName) {
        self.records.extend(thread.to_words());
    }

    /// Adds an event with no duration. `fields` may end in frames.
    pub fn event(&mut self, event_type: BuiltIn, ticks: u64, fields: &[u64]) {
        self.records.extend([Head::new(kind::EVENT, 2 + fields.len(), event_type.number()).0, ticks]);
        self.records.extend(fields);
    }

    /// The block that holds all that has been added since the last one, if anything has.
    pub fn take_segment(&mut self, now: ClockPair) -> Option<Vec<u64>> {
        let records = Some(std::mem::take(&mut self.records)).filter(|records| !records.is_empty())?;
        let mut block = vec![0; segment::RECORDS];
        block[0] = BlockKind::Segment.head(segment::RECORDS + records.len());
        (block[segment::USED], block[segment::LANE]) = (records.len() as u64, segment::KEEPER_LANE);
        block[segment::WORDS_BEFORE] = self.words_before;
        block[segment::CLOCK..][..3].copy_from_slice(&now.to_words());
        self.words_before += records.len() as u64;
        Some([block, records].concat())
    }
}
