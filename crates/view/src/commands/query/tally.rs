//! What is kept of the values in one column of one group.

use foldhash::HashSet;

use super::cell::{Cell, Real};

/// What a column makes of its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Count,
    /// Each group's part of the count, or of the sum, of all groups.
    Share,
    Sum,
    Mean,
    Min,
    Max,
    Percentile(f64),
    Unique,
    First,
    Last,
    /// From the smallest to the largest.
    Range,
}

impl Function {
    pub const NAMES: &str = "count, sum, share, avg, min, max, range, median, p90 and so on, unique, first or last";

    pub fn takes_wholes(self) -> bool {
        matches!(self, Self::Count | Self::Share | Self::Sum | Self::Mean | Self::Min | Self::Max)
    }

    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "count" => Self::Count,
            "share" => Self::Share,
            "sum" => Self::Sum,
            "avg" => Self::Mean,
            "min" => Self::Min,
            "max" => Self::Max,
            "range" => Self::Range,
            "median" => Self::Percentile(0.5),
            "unique" => Self::Unique,
            "first" => Self::First,
            "last" => Self::Last,
            _ => Self::Percentile(
                name.strip_prefix('p')?
                    .parse()
                    .ok()
                    .filter(|percent| (0.0..=100.0).contains(percent))
                    .map(|percent: f64| percent / 100.0)?,
            ),
        })
    }
}

#[derive(Clone, Default)]
pub struct Tally {
    count: u64,
    whole_sum: i128,
    real_sum: Option<f64>,
    /// The value that is winning, after its time if that decides.
    best: Option<(i64, Cell)>,
    least: Option<Cell>,
    all: Vec<f64>,
    distinct: Option<Box<HashSet<Cell>>>,
}

impl Tally {
    /// The same as [`add`](Self::add), and quicker, for a function that [takes wholes](Function::takes_wholes).
    #[inline(always)]
    pub fn add_whole(&mut self, function: Function, whole: i128) {
        match (function, &self.best) {
            (Function::Min, Some((_, Cell::Whole(best)))) if whole >= *best => {}
            (Function::Max, Some((_, Cell::Whole(best)))) if whole <= *best => {}
            (Function::Min | Function::Max, _) => self.add(function, Cell::Whole(whole), 0),
            _ => (self.count, self.whole_sum) = (self.count + 1, self.whole_sum.saturating_add(whole)),
        }
    }

    /// `time` is needed only for the first and the last.
    pub fn add(&mut self, function: Function, cell: Cell, time: i64) {
        match (function, cell) {
            (Function::Count, _) => self.count += 1,
            (_, Cell::Missing) => {}
            (Function::Sum | Function::Share | Function::Mean, Cell::Whole(whole)) => {
                self.add_whole(Function::Sum, whole)
            }
            (Function::Sum | Function::Share | Function::Mean, Cell::Real(Real(real))) => {
                (self.count, self.real_sum) = (self.count + 1, Some(self.real_sum.unwrap_or(0.0) + real))
            }
            (Function::Sum | Function::Share | Function::Mean, _) => {}
            (Function::Percentile(_), cell) => self.all.extend(cell.as_f64()),
            (Function::Unique, cell) => _ = self.distinct.get_or_insert_default().insert(cell),
            (_, cell) => {
                if function == Function::Range && self.least.as_ref().is_none_or(|least| cell < *least) {
                    self.least = Some(cell.clone());
                }
                let wins = |(best_time, best): &(i64, Cell)| match function {
                    Function::First => time < *best_time,
                    Function::Last => time >= *best_time,
                    Function::Min => cell < *best,
                    _ => cell > *best,
                };
                if self.best.as_ref().is_none_or(wins) {
                    self.best = Some((time, cell));
                }
            }
        }
    }

    pub fn merge(&mut self, function: Function, other: Self) {
        (self.count, self.whole_sum) = (self.count + other.count, self.whole_sum.saturating_add(other.whole_sum));
        self.real_sum = [self.real_sum, other.real_sum].into_iter().flatten().reduce(|one, other| one + other);
        self.all.extend(other.all);
        let rest =
            other.least.into_iter().chain(other.distinct.into_iter().flat_map(|cells| *cells)).map(|cell| (0, cell));
        other.best.into_iter().chain(rest).for_each(|(time, cell)| self.add(function, cell, time));
    }

    /// A share is still a sum here.
    pub fn finish(mut self, function: Function) -> Cell {
        let real = |real| Cell::Real(Real(real));
        let sum = self.whole_sum as f64 + self.real_sum.unwrap_or(0.0);
        match function {
            Function::Count => Cell::Whole(self.count.into()),
            Function::Unique => Cell::Whole(self.distinct.map_or(0, |cells| cells.len() as i128)),
            Function::Sum | Function::Share | Function::Mean if self.count == 0 => Cell::Missing,
            Function::Sum | Function::Share => self.real_sum.map_or(Cell::Whole(self.whole_sum), |_| real(sum)),
            Function::Mean => real(sum / self.count as f64),
            Function::Percentile(_) if self.all.is_empty() => Cell::Missing,
            Function::Percentile(share) => {
                // As the JDK does: between the values on each side of rank (n + 1) p.
                self.all.sort_unstable_by(f64::total_cmp);
                let rank = ((self.all.len() + 1) as f64 * share - 1.0).clamp(0.0, (self.all.len() - 1) as f64);
                let (below, above) = (self.all[rank as usize], self.all[rank.ceil() as usize]);
                real(below + rank.fract() * (above - below))
            }
            Function::Range => match (self.least, self.best) {
                (Some(Cell::Whole(least)), Some((_, Cell::Whole(most)))) => Cell::Whole(most - least),
                (Some(Cell::Real(least)), Some((_, Cell::Real(most)))) => real(most.0 - least.0),
                _ => Cell::Missing,
            },
            _ => self.best.unwrap_or_default().1,
        }
    }
}
