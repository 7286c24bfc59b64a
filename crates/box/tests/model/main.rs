//! The real ring, pool and log, and the real reader, under every order and staleness that loom can make with a few
//! preemptions. `LOOM_MAX_PREEMPTIONS` raises that number.

#![expect(dead_code, reason = "the real modules have more than the models use")]

#[path = "../../src/read/copy.rs"]
mod copy;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use copy::Source;
use layout::{BlockKind, log, segment};
use loom::thread::spawn;
use tailcone_box::record::{self, Clipped, ClockPair, ThreadName};
use write::Region;
use write::ring::{Lane, Pool};

/// The real layout, with room for one event in a segment and two entries in a log.
mod layout {
    pub use tailcone_box::layout::{BlockKind, header};

    pub mod segment {
        pub use tailcone_box::layout::segment::*;
        pub const RECORDS: usize = EVENTS_BEFORE + 1;
        /// Out of the way, since every word multiplies the runs.
        pub const CLOCK: usize = WORDS;
        pub const WORDS: usize = RECORDS + 2;
        pub const MAX_COUNT: usize = 3;
    }

    pub mod log {
        pub use tailcone_box::layout::log::*;
        pub const ENTRY_WORDS: usize = 7;
        pub const ENTRIES: usize = 2;
        pub const WORDS: usize = ENTRY_WORDS * (1 + ENTRIES);
    }
}

fn check(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(preemptions));
    builder.max_branches = 10_000;
    builder.check(move || {
        write::atomic::prepare();
        model();
    });
}

/// Each event is its number and the complement of that. It gives how many found a segment.
fn emit(lane: &mut Lane, (pool, region): &(Pool, Region), numbers: std::ops::Range<u64>) -> u64 {
    let emit_one = |&number: &u64| {
        let room =
            lane.room(2).or_else(|| lane.advance(pool, region, ClockPair::default()).and_then(|()| lane.room(2)));
        room.map(|room| (write::fill(room, 0, [number, !number]), lane.publish_event(2))).is_some()
    };
    numbers.take_while(emit_one).count() as u64
}

fn unsaved(region: &Region) -> Vec<Vec<u64>> {
    let segments = region.unsaved_segments(&region.blocks(BlockKind::Segment, segment::WORDS)).unwrap();
    segments
        .into_iter()
        .filter_map(|(start, fields)| region.copy_segment(start, fields[segment::SEQUENCE]).unwrap())
        .collect()
}

/// Checks that each event is whole and in its place. It gives how many are there, and how many the lanes say there were.
fn account(segments: &[Vec<u64>]) -> (u64, u64) {
    let (mut events, mut lengths) = (BTreeMap::new(), BTreeMap::<_, u64>::new());
    for words in segments {
        let length = lengths.entry(words[segment::LANE]).or_default();
        *length = (*length).max(words[segment::EVENTS_BEFORE] + (words[segment::USED] >> 32));
        if let [number, check] = words[segment::RECORDS..] {
            assert_eq!((check, number % 100), (!number, words[segment::EVENTS_BEFORE]));
            assert_eq!(*events.entry(number).or_insert(words[segment::SEQUENCE]), words[segment::SEQUENCE]);
        }
    }
    (events.len() as u64, lengths.values().sum())
}

#[test]
fn a_keeper_gets_only_whole_events_and_can_count_what_it_missed() {
    check(2, || {
        let (shared, mut lane) = (Arc::new((Pool::new(), Region::new(2 * segment::WORDS))), Lane::new());
        emit(&mut lane, &shared, 0..2);
        let writer = spawn({
            let shared = shared.clone();
            move || emit(&mut lane, &shared, 2..3)
        });
        let (region, mut segments) = (&shared.1, Vec::new());
        let save = |words: &[u64]| {
            segments.push(words.to_vec());
            Ok(())
        };
        region.hand_over(&region.blocks(BlockKind::Segment, segment::WORDS)[..1], save).unwrap();
        writer.join().unwrap();
        segments.extend(unsaved(region));
        let (present, emitted) = account(&segments);
        assert!(emitted == 3 && present + *region.overwritten.lock().unwrap() >= 3);
    });
}

#[test]
fn a_dump_gets_only_whole_events_from_a_segment_that_is_being_reused() {
    check(2, || {
        let (shared, mut lane) = (Arc::new((Pool::new(), Region::new(segment::WORDS))), Lane::new());
        emit(&mut lane, &shared, 0..1);
        let writer = spawn({
            let shared = shared.clone();
            move || emit(&mut lane, &shared, 1..2)
        });
        account(&unsaved(&shared.1));
        writer.join().unwrap();
    });
}

#[test]
fn two_lanes_never_share_a_segment_and_the_pool_loses_none() {
    check(2, || {
        let shared = Arc::new((Pool::new(), Region::new(3 * segment::WORDS)));
        let writers = [0, 100].map(|first| {
            let shared = shared.clone();
            spawn(move || emit(&mut Lane::new(), &shared, first..first + 3))
        });
        let emitted: u64 = writers.map(|writer| writer.join().unwrap()).iter().sum();
        let (present, counted) = account(&unsaved(&shared.1));
        assert_eq!((present, counted), (3, emitted));
        // The one segment that neither lane holds can still be had.
        assert_eq!(emit(&mut Lane::new(), &shared, 200..201), 1);
    });
}

fn add_entry(block: &[write::Word], number: u64) {
    let thread = ThreadName { id: 1, first_ticks: number, name: [0; 2] };
    write::log::add(block, number, thread, Clipped::new(b"", 9));
}

fn entries(region: &Region, block: copy::Block) -> Vec<u64> {
    let copy = region.copy_log(block, true).unwrap();
    let entries = copy.chunks(log::ENTRY_WORDS).skip(1);
    entries.inspect(|entry| assert_eq!(entry[3], entry[1])).map(|entry| entry[1]).collect()
}

#[test]
fn a_log_shows_only_whole_entries_while_its_oldest_is_replaced() {
    check(2, || {
        let region = Region::new(log::WORDS);
        let (block, whole) = (write::log::create(&region, "").unwrap(), region.blocks(BlockKind::Log, log::WORDS)[0]);
        [1, 2].into_iter().for_each(|number| add_entry(block, number));
        let writer = spawn(move || add_entry(block, 3));
        assert!(entries(&region, whole).contains(&2));
        writer.join().unwrap();
    });
}

#[test]
fn writers_that_lap_each_other_in_a_log_leave_whole_entries() {
    check(3, || {
        let region = Region::new(log::WORDS);
        let block = write::log::create(&region, "").unwrap();
        let writers = [1..2, 2..5].map(|numbers| spawn(move || numbers.for_each(|number| add_entry(block, number))));
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        assert_eq!(entries(&region, region.blocks(BlockKind::Log, log::WORDS)[0]).len(), 2);
    });
}
