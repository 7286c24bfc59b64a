//! The course of one process's resident memory, in the little room that its box has for it.

use std::time::{Duration, Instant};

use tailcone_box::layout::header;
use tailcone_box::read::BoxFile;
use tailcone_core::clock;
use tailcone_decode::ProcessKey;

use crate::procfs::{self, Stat};

const ROOM: usize = (header::FIELDS - header::RESIDENT) / 2;
/// A size that has changed by less than one part in this many is noted only now and then.
const NOTABLE_CHANGE: u64 = 50;
const QUIET_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Resident {
    /// Ticks and bytes.
    samples: Vec<[u64; 2]>,
    looked: Option<Instant>,
    noted: Option<Instant>,
    /// A process in another PID namespace has another id here.
    is_visible: Option<bool>,
}

impl Resident {
    pub fn looked(&self) -> Option<Instant> {
        self.looked
    }

    pub fn sample(&mut self, process: ProcessKey, file: &BoxFile) {
        self.looked = Some(Instant::now());
        let is_visible = *self.is_visible.get_or_insert_with(|| Stat::of_process(process).is_some());
        let Some(bytes) = is_visible.then(|| procfs::resident_bytes(process.pid)).flatten() else { return };
        let is_notable = self.samples.last().is_none_or(|&[_, last]| bytes.abs_diff(last) > last / NOTABLE_CHANGE);
        if is_notable || self.noted.is_none_or(|noted| noted.elapsed() > QUIET_PAUSE) {
            self.add([clock::ticks(), bytes]);
            self.noted = self.looked;
            _ = file.write_resident(&self.samples);
        }
    }

    /// When there is no room, the sample that is most crowded for its age goes. The first and the highest stay.
    fn add(&mut self, sample: [u64; 2]) {
        self.samples.push(sample);
        if self.samples.len() > ROOM {
            let peak = self.samples.iter().map(|&[_, bytes]| bytes).max();
            let crowding = |index: usize| {
                let [before, after] = [index - 1, index + 1].map(|neighbour| self.samples[neighbour][0] as f64);
                (after - before) / (sample[0] as f64 - before)
            };
            let candidates = (1..ROOM).filter(|&index| Some(self.samples[index][1]) != peak);
            let dropped = candidates.min_by(|&left, &right| crowding(left).total_cmp(&crowding(right))).unwrap_or(1);
            self.samples.remove(dropped);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_life_keeps_its_start_its_peak_and_its_last_moments() {
        let mut resident = Resident::default();
        (1..=100_000).for_each(|time| resident.add([time, if time == 777 { 9 } else { time % 2 }]));
        let times: Vec<_> = resident.samples.iter().map(|&[time, _]| time).collect();
        assert!(
            times.len() == ROOM && times[0] == 1 && times.contains(&777) && times.ends_with(&[99_998, 99_999, 100_000]),
            "{times:?}"
        );
        assert!(times.iter().any(|time| (30_000..70_000).contains(time)), "{times:?}");
    }
}
