//! What snapshots of live memory say when they are read as a series: the peak, and what keeps growing.

use std::collections::BTreeMap;

use tailcone_jfr::metadata::Unit;

use super::Table;
use super::cell::Cell;

/// The parts of a recording in which growth is looked for.
const QUARTERS: i128 = 4;
/// Growth that is this many standard errors of the estimates is not chance.
const CERTAINTY: f64 = 3.0;

/// What is made of rows of process, kind, site, time, bytes and samples.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fold {
    Peak,
    Growth,
}

/// Bytes and samples, by time.
type Series = BTreeMap<i128, (i128, i128)>;

/// One process's snapshots.
#[derive(Default)]
struct Course {
    totals: BTreeMap<i128, i128>,
    /// By kind and site.
    sites: BTreeMap<[Cell; 2], Series>,
}

impl Course {
    fn peak(&self) -> Vec<Vec<Cell>> {
        let Some((&time, _)) = self.totals.iter().max_by_key(|(_, total)| **total) else { return Vec::new() };
        let held =
            self.sites.iter().filter_map(|(site, series)| Some((site, *series.get(&time).filter(|held| held.1 > 0)?)));
        held.map(|(site, (bytes, samples))| [&site[..], &[bytes, samples, time].map(Cell::Whole)].concat()).collect()
    }

    /// The sites that rose in every quarter, or in three of them including the last and by more than chance.
    fn growth(&self) -> Vec<Vec<Cell>> {
        let Some((&first, &last)) = self.totals.keys().next().zip(self.totals.keys().next_back()) else {
            return Vec::new();
        };
        let snapshot_at = |quarter| {
            self.totals
                .range(..=first + (last - first) * quarter / QUARTERS)
                .next_back()
                .map_or(first, |(&time, _)| time)
        };
        let times: Vec<_> = (0..=QUARTERS).map(snapshot_at).collect();
        let growing = self.sites.iter().filter_map(|(site, series)| {
            let held: Vec<_> = times.iter().map(|time| series.get(time).copied().unwrap_or_default()).collect();
            let rises: Vec<_> = held.windows(2).map(|pair| pair[1].0 > pair[0].0).collect();
            let (start, end) = (held[0], held[held.len() - 1]);
            let variance = |(bytes, samples): (i128, i128)| (bytes as f64).powi(2) / samples.max(1) as f64;
            let is_certain = (end.0 - start.0) as f64 > CERTAINTY * (variance(start) + variance(end)).sqrt();
            let pauses = rises.iter().filter(|&&rose| !rose).count();
            let an_hour = (end.0 - start.0) * 3_600_000_000_000 / (last - first).max(1);
            (pauses == 0 || pauses == 1 && rises[rises.len() - 1] && is_certain)
                .then(|| [&site[..], &[end.0 - start.0, an_hour, end.0, end.1].map(Cell::Whole)].concat())
        });
        growing.collect()
    }
}

impl Fold {
    /// The new rows keep the process, the kind and the site. Bytes come next.
    pub(super) fn apply(self, table: &mut Table) {
        let mut processes = BTreeMap::<Cell, Course>::new();
        for row in std::mem::take(&mut table.rows) {
            if let Ok([process, kind, site, Cell::Whole(time), Cell::Whole(bytes), Cell::Whole(samples)]) =
                <[Cell; 6]>::try_from(row)
            {
                let course = processes.entry(process).or_default();
                *course.totals.entry(time).or_default() += bytes;
                course.sites.entry([kind, site]).or_default().insert(time, (bytes, samples));
            }
        }
        let (fold, columns): (fn(&Course) -> _, &[_]) = match self {
            Self::Peak => {
                (Course::peak, &[("Bytes", Unit::Bytes), ("Samples", Unit::None), ("Time", Unit::TimeInTicks)])
            }
            Self::Growth => (
                Course::growth,
                &[
                    ("Growth", Unit::Bytes),
                    ("An Hour", Unit::Bytes),
                    ("Held Last", Unit::Bytes),
                    ("Samples", Unit::None),
                ],
            ),
        };
        for (process, course) in &processes {
            table.rows.extend(fold(course).into_iter().map(|row| [vec![process.clone()], row].concat()));
        }
        table.labels.splice(3.., columns.iter().map(|column| column.0.into()));
        table.units.splice(3.., columns.iter().map(|column| column.1));
    }
}
