//! What changed between two recordings by more than chance.

use std::collections::BTreeMap;
use std::fmt::Display;

use tailcone_jfr::Recording;
use tailcone_jfr::metadata::Unit;

use super::profiles::{Amount, Entry, ProfileKind, Profiles, by_stack};
use super::query::{Cell, Real, Table};
use crate::stacks::Stacks;
use crate::text::{Count, Precise};
use crate::{Condition, Filter, QueryError};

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

/// One of the two recordings.
pub struct Side<'a> {
    /// What the user calls it.
    pub name: String,
    /// Its events.
    pub recording: &'a Recording,
    /// Which of them count.
    pub filter: Filter,
}

impl Side<'_> {
    fn refusal(&self, problem: impl Display) -> QueryError {
        QueryError::Invalid(format!("cannot compare with {}: {problem}", self.name))
    }

    /// When the last gap in its events ended.
    fn last_loss(&self) -> tailcone_jfr::Result<Option<i64>> {
        let mut last = None;
        self.recording.map_chunks(
            |chunk| {
                chunk.events_named("jdk.DataLoss").try_fold(None, |last, loss| Ok(last.max(Some(loss?.start_nanos()?))))
            },
            |time| last = last.max(time),
        )?;
        Ok(last)
    }

    /// Its profile, unless that has been read, and what is to be said about it. A rate is true only over a time with no gaps.
    fn profile(
        &self,
        read: Option<Profiles>,
        kind: ProfileKind,
        is_rate: bool,
    ) -> Result<(Profiles, Option<String>), QueryError> {
        let one = |filter| Profiles::one(self.recording, filter, kind).map_err(|error| self.refusal(error));
        let whole = read.map_or_else(|| one(&self.filter), Ok)?;
        if whole.span.is_empty() {
            return Err(QueryError::Invalid(format!("the range of time leaves nothing of {}", self.name)));
        }
        if whole.entries(kind).is_empty() {
            let lack = format!(
                "has no {} profile; if it was not being recorded there, the comparison means nothing",
                kind.name()
            );
            return Ok((whole, Some(lack)));
        }
        // Live memory is a table, which lost events take nothing from.
        let loss =
            (kind != ProfileKind::Live).then(|| self.last_loss()).transpose().map_err(|error| self.refusal(error))?;
        let Some(loss) = loss.flatten().filter(|&loss| loss > whole.span.start) else {
            return Ok((whole, None));
        };
        let after = Filter([&self.filter.0[..], &[(Condition::From(loss), true)]].concat());
        Ok(match is_rate.then(|| one(&after)).transpose()? {
            Some(rest) if !rest.span.is_empty() && !rest.entries(kind).is_empty() => {
                (rest, Some("has lost events, so only what follows the last loss is compared".into()))
            }
            _ => (whole, Some("has lost events, so its figures may be too low".into())),
        })
    }
}

impl Diff {
    /// Compares the profile that is `wanted`, or else the first that either side has: by rates, unless `as_totals` is set or
    /// it is of live memory. Also gives what the user should know about the two.
    pub fn of(
        sides: &[Side; 2],
        wanted: Option<ProfileKind>,
        as_totals: bool,
    ) -> Result<(Self, Vec<String>), QueryError> {
        // One side may well have no samples, as when a lock has only now become contended.
        let choose = |side: usize| {
            Profiles::choose(sides[side].recording, &sides[side].filter, wanted).map(|chosen| (side, chosen))
        };
        let (side, (chosen, kind)) = choose(1).or_else(|error| choose(0).map_err(|_| sides[1].refusal(error)))?;
        let (is_rate, mut chosen, mut warnings) = (!as_totals && kind != ProfileKind::Live, Some(chosen), Vec::new());
        let [before, after] = [0, 1].map(|index| {
            let (profiles, warning) = sides[index].profile(chosen.take_if(|_| index == side), kind, is_rate)?;
            warnings.extend(warning.map(|warning| format!("{} {warning}", sides[index].name)));
            Ok::<_, QueryError>(profiles)
        });
        Ok((Self::new(kind, [before?, after?], is_rate), warnings))
    }

    fn new(kind: ProfileKind, sides: [Profiles; 2], is_rate: bool) -> Self {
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
            advice: None,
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
