//! The events that a page lists: all of a rare type, and of a frequent one an even spread with the longest.

use std::collections::BTreeMap;

use tailcone_jfr::{Event, Result};

use crate::commands::profiles::Slices;
use crate::fields;
use crate::overview::Thread;
use crate::stacks::Place;

/// Of one type in a whole recording.
const MAX_ROWS: usize = 2000;
const MAX_BYTES: usize = 2_000_000;
const LONGEST: usize = 5;
const FRAMES: usize = 4;
const MAX_CHARACTERS: usize = 500;

/// Seconds from the start, seconds long, the thread, the fields and the top of the stack.
type Row = (f64, f64, String, String, String);

#[derive(Default, serde::Serialize)]
pub struct Listed {
    count: u64,
    rows: Vec<Row>,
}

/// By type.
pub type Listing = BTreeMap<String, Listed>;

/// Chooses among one chunk's events of one type, as they go by.
pub struct Chooser<'a> {
    quota: usize,
    count: u64,
    /// Every `stride`th event, and the number of each.
    spread: Vec<(u64, Event<'a>)>,
    stride: u64,
    /// Longest first.
    longest: Vec<(i64, u64, Event<'a>)>,
    is_timed: bool,
}

impl<'a> Chooser<'a> {
    pub fn new(is_timed: bool, chunks: usize) -> Self {
        Self {
            quota: (MAX_ROWS / chunks).max(20),
            count: 0,
            spread: Vec::new(),
            stride: 1,
            longest: Vec::new(),
            is_timed,
        }
    }

    #[inline(always)]
    pub fn offer(&mut self, event: Event<'a>) -> Result<()> {
        if self.count & (self.stride - 1) == 0 {
            self.spread.push((self.count, event));
            if self.spread.len() > self.quota {
                self.stride *= 2;
                self.spread.retain(|(number, _)| number.is_multiple_of(self.stride));
            }
        }
        if self.is_timed {
            let nanos = event.end_nanos()?.saturating_sub(event.start_nanos()?);
            if self.longest.get(LONGEST - 1).is_none_or(|shortest| nanos > shortest.0) {
                self.longest
                    .insert(self.longest.partition_point(|longer| longer.0 >= nanos), (nanos, self.count, event));
                self.longest.truncate(LONGEST);
            }
        }
        self.count += 1;
        Ok(())
    }

    /// `None` if it was offered nothing.
    pub fn finish(self, slices: &Slices) -> Result<Option<(String, Listed)>> {
        let Some((_, first)) = self.spread.first() else { return Ok(None) };
        let longest =
            self.longest.iter().filter(|(_, number, _)| !number.is_multiple_of(self.stride)).map(|(.., event)| event);
        let rows = self
            .spread
            .iter()
            .map(|(_, event)| event)
            .chain(longest)
            .map(|event| row(event, slices))
            .collect::<Result<_>>()?;
        Ok(Some((super::shown(&first.declared().name, MAX_CHARACTERS), Listed { count: self.count, rows })))
    }
}

fn row(event: &Event, slices: &Slices) -> Result<Row> {
    let frames = event.get("stackTrace")?.as_object().map(|stack| stack.frames()).transpose()?;
    let frames = frames
        .into_iter()
        .flatten()
        .take(FRAMES)
        .map(|frame| Ok(Place::of(frame?).brief()))
        .collect::<Result<Vec<_>>>()?;
    let texts = [Thread::of(event)?.unwrap_or_default().name, fields::line(event)?, frames.join(" <- ")];
    let [thread, fields, stack] = texts.map(|text| super::shown(&text, MAX_CHARACTERS));
    let start = event.start_nanos()?;
    Ok((
        (slices.seconds(start) * 1e6).round() / 1e6,
        event.end_nanos()?.saturating_sub(start) as f64 / 1e9,
        thread,
        fields,
        stack,
    ))
}

pub fn merge(listing: &mut Listing, more: Vec<(String, Listed)>) {
    for (name, listed) in more {
        let known = listing.entry(name).or_default();
        known.count += listed.count;
        known.rows.extend(listed.rows);
    }
}

/// Thins out the most frequent types until all fit.
pub fn fit(listing: &mut Listing) {
    let bytes =
        |listed: &Listed| listed.rows.iter().map(|row| 40 + row.2.len() + row.3.len() + row.4.len()).sum::<usize>();
    let mut quota = MAX_ROWS;
    listing.values_mut().for_each(|listed| listed.rows.sort_by(|one, other| one.0.total_cmp(&other.0)));
    loop {
        for Listed { rows, .. } in listing.values_mut().filter(|listed| listed.rows.len() > quota) {
            let mut durations: Vec<_> = rows.iter().map(|row| row.1).collect();
            durations.sort_unstable_by(|one, other| other.total_cmp(one));
            let (stride, long, mut numbers) =
                (rows.len().div_ceil(quota.max(1)), durations[LONGEST.min(quota)], 0_usize..);
            rows.retain(|row| {
                quota > 0 && numbers.next().is_some_and(|number| number.is_multiple_of(stride)) | (row.1 > long)
            });
        }
        if quota == 0 || listing.values().map(bytes).sum::<usize>() <= MAX_BYTES {
            return;
        }
        quota /= 2;
    }
}
