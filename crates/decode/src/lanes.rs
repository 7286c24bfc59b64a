//! Which stretches of each lane have been seen, and so which were lost.

use std::collections::BTreeMap;

use tailcone_box::layout::segment::KEEPER_LANE;
use tailcone_box::read::Segment;

/// Events that were overwritten or dropped before they could be decoded.
#[derive(Debug, PartialEq, Eq)]
pub struct Gap {
    pub bytes: u64,
    pub events: u64,
    /// When the first segment after them was started.
    pub end_ticks: u64,
}

struct Stretch {
    words: u64,
    events_before: u64,
    events: u64,
    ticks: u64,
    /// Whether the gap before it has been given out.
    is_settled: bool,
}

/// The segments of one box, by lane and by their place in it.
#[derive(Default)]
pub struct Lanes(BTreeMap<(u64, u64), Stretch>);

impl Lanes {
    /// Notes a segment, and gives how many of its first words have been seen already in another copy of it.
    pub fn note(&mut self, segment: &Segment) -> usize {
        let empty = Stretch {
            words: 0,
            events_before: segment.events_before,
            events: 0,
            ticks: segment.clock.ticks,
            is_settled: segment.lane == KEEPER_LANE,
        };
        let stretch = self.0.entry((segment.lane, segment.words_before)).or_insert(empty);
        let seen = stretch.words as usize;
        if segment.words.len() > seen {
            (stretch.words, stretch.events) = (segment.words.len() as u64, segment.events);
        }
        seen.min(segment.words.len())
    }

    /// The gaps that end after `since` and have not been taken before.
    pub fn take_gaps(&mut self, since: u64) -> Vec<Gap> {
        let mut expected = (0, 0, 0);
        let gaps = self.0.iter_mut().filter_map(|(&(lane, words_before), stretch)| {
            let (words, events) = if expected.0 == lane { (expected.1, expected.2) } else { (0, 0) };
            expected = (
                lane,
                words_before.saturating_add(stretch.words),
                stretch.events_before.saturating_add(stretch.events),
            );
            let bytes = words_before.saturating_sub(words).saturating_mul(8);
            let is_new = !std::mem::replace(&mut stretch.is_settled, true) && stretch.ticks >= since;
            (bytes > 0 && is_new).then_some(Gap {
                bytes,
                events: stretch.events_before.saturating_sub(events),
                end_ticks: stretch.ticks,
            })
        });
        gaps.collect()
    }
}
