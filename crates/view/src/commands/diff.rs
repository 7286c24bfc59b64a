//! What changed between two recordings by more than chance.

use std::collections::BTreeMap;

use tailcone_jfr::metadata::Unit;

use super::profiles::{Amount, Entry, ProfileKind, Profiles, by_stack};
use super::query::{Cell, Real, Table};
use crate::stacks::Stacks;
use crate::text::{Count, Precise};

/// A change counts if it is this many standard errors, which chance gives once in 16,000 times,
pub(super) const CERTAINTY: f64 = 4.0;
/// and this share of the larger total. At most a few hundred sites can be that large, so false alarms stay rare.
pub(super) const LEAST_SHARE: f64 = 0.01;

/// Two recordings' profiles of one kind.
pub struct Diff {
    pub(super) kind: ProfileKind,
    pub(super) stacks: Stacks,
    /// Slice 0 is before, and slice 1 after.
    pub(super) entries: Vec<Entry>,
    /// What each side's weights are divided by: its seconds, or 1.
    pub(super) divisors: [f64; 2],
    is_rate: bool,
    /// By functions, since lines move between builds. Largest growth first.
    sites: Vec<(String, [Amount; 2])>,
    total: [Amount; 2],
}

impl Diff {
    /// Compares rates, unless `as_totals` is set or the profile is of live memory.
    pub fn new(kind: ProfileKind, sides: [Profiles; 2], as_totals: bool) -> Self {
        let is_rate = !as_totals && kind != ProfileKind::Live;
        let divisors = sides
            .each_ref()
            .map(|side| if is_rate { side.span.end.saturating_sub(side.span.start).max(1) as f64 / 1e9 } else { 1.0 });
        let (mut stacks, mut entries) = (Stacks::default(), Vec::new());
        for (slice, side) in sides.into_iter().enumerate() {
            let (amounts, numbers) = (by_stack(side.entries(kind)), stacks.absorb(side.stacks));
            entries.extend(amounts.into_iter().map(|(stack, amount)| Entry { stack: numbers[stack], slice, amount }));
        }
        let (mut sites, mut total) = (BTreeMap::<_, [Amount; 2]>::new(), [Amount::default(); 2]);
        for entry in &entries {
            sites.entry(stacks.site_functions(stacks.site(entry.stack))).or_default()[entry.slice] += entry.amount;
            total[entry.slice] += entry.amount;
        }
        let mut sites = Vec::from_iter(sites);
        let diff = Self { kind, stacks, entries, divisors, is_rate, sites: Vec::new(), total };
        sites.retain(|(_, amounts)| diff.change(amounts).is_some());
        sites.sort_by_key(|(_, amounts)| std::cmp::Reverse(diff.change(amounts).map(Real)));
        Self { sites, ..diff }
    }

    fn values(&self, amounts: &[Amount; 2]) -> [f64; 2] {
        [0, 1].map(|side| amounts[side].weight as f64 / self.divisors[side])
    }

    /// What both sides' variances together are multiplied by to give that of their difference, if nothing has changed.
    /// Pooling them keeps a short recording with no samples from looking certain.
    pub(super) fn variance_factor(&self) -> f64 {
        1.0 / (self.divisors[0] * self.divisors[1])
    }

    /// `None` if it is too small, or could be chance.
    fn change(&self, amounts: &[Amount; 2]) -> Option<f64> {
        let ([before, after], [all_before, all_after]) = (self.values(amounts), self.values(&self.total));
        let noise = CERTAINTY * (self.variance_factor() * (amounts[0].variance + amounts[1].variance)).sqrt();
        Some(after - before).filter(|change| change.abs() > noise.max(LEAST_SHARE * all_before.max(all_after)))
    }

    /// The largest growth of a site or of the total, as a share of the total before. It is 0 if nothing grew.
    pub fn worst_growth(&self) -> f64 {
        let growths = self
            .sites
            .iter()
            .map(|(_, amounts)| amounts)
            .chain([&self.total])
            .filter_map(|amounts| self.change(amounts));
        growths.filter(|&growth| growth > 0.0).map(|growth| growth / self.values(&self.total)[0]).fold(0.0, f64::max)
    }

    pub(super) fn title(&self) -> String {
        format!("{}{}, before and after", self.kind.title(), if self.is_rate { " each second" } else { "" })
    }

    /// The total, and then the sites that changed.
    pub fn table(&self) -> Table {
        let row = |name: &str, amounts: &[Amount; 2]| {
            let ([before, after], change) = (self.values(amounts), self.change(amounts));
            let share = change.map(|change| change / self.values(&self.total)[0]).filter(|share| share.is_finite());
            let reals = [Some(before), Some(after), change, share]
                .map(|real| real.map_or(Cell::Missing, |real| Cell::Real(Real(real))));
            [Cell::text(name)]
                .into_iter()
                .chain(reals)
                .chain(amounts.map(|amount| Cell::Whole(amount.samples.into())))
                .collect()
        };
        let unit = self.kind.unit();
        Table {
            title: self.title(),
            labels: ["Site", "Before", "After", "Change", "Of Total Before", "Samples Before", "Samples After"]
                .map(Into::into)
                .into(),
            units: vec![Unit::None, unit, unit, unit, Unit::Percentage, Unit::None, Unit::None],
            rows: std::iter::once(row("(all)", &self.total))
                .chain(self.sites.iter().map(|(name, amounts)| row(name, amounts)))
                .collect(),
            is_form: false,
            utc_offset: 0,
        }
    }

    /// How to read the table.
    pub fn remark(&self) -> String {
        let [before, after] = self.divisors.map(|seconds| Precise((seconds * 1e9) as i64));
        let durations =
            if self.is_rate { format!(" The recordings last {before} and {after}.") } else { String::new() };
        let sites =
            if self.sites.is_empty() { "No site".into() } else { Count(self.sites.len() as u64, "site").to_string() };
        format!(
            "{sites} changed by more than chance and by at least 1% of the total. N/A is no clear change, and the figures are estimates from samples.{durations}"
        )
    }
}
