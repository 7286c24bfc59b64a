//! Weights by stack and by time, which flame graphs, comparisons and exports are all made from.

use std::ops::{AddAssign, Range};

use foldhash::HashMap;
use tailcone_jfr::metadata::{Type, Unit};
use tailcone_jfr::{Chunk, Recording, Result, Selection, Slot, Value};

use super::names;
use crate::sources::{self, Allocation, EXACT_WEIGHT};
use crate::stacks::{StackId, Stacks};
use crate::{Filter, QueryError};

/// What a profile measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProfileKind {
    /// Bytes allocated.
    Alloc,
    /// Bytes held at the end.
    Live,
    /// Samples of running threads.
    Cpu,
    /// Nanoseconds of waiting for locks.
    Lock,
}
use ProfileKind::*;

impl ProfileKind {
    /// In the order of preference.
    pub const ALL: [Self; 4] = [Alloc, Live, Cpu, Lock];

    /// As it is typed.
    pub fn name(self) -> &'static str {
        ["alloc", "live", "cpu", "lock"][self as usize]
    }

    pub(super) fn title(self) -> &'static str {
        ["Allocation", "Live memory", "CPU", "Contention"][self as usize]
    }

    pub(super) fn unit(self) -> Unit {
        [Unit::Bytes, Unit::Bytes, Unit::None, Unit::Span(1)][self as usize]
    }

    pub(super) fn unit_name(self) -> &'static str {
        ["bytes", "bytes", "samples", "nanoseconds"][self as usize]
    }
}

/// A type of event that adds to a profile.
#[derive(Clone, Copy)]
pub(super) struct Source {
    kind: ProfileKind,
    /// With no such field, each event weighs 1.
    weight: &'static str,
    /// Whether it counts only where the profile's other source has no events.
    is_older_form: bool,
}

const WAIT_QUANTUM_NANOS: f64 = 1e7;

impl Source {
    pub fn of(event: &str) -> Option<Self> {
        if let Some(&Allocation { weight, is_older_form, .. }) = sources::allocation(event) {
            return Some(Self { kind: Alloc, weight, is_older_form });
        }
        let (kind, weight) = match names::simple(event) {
            _ if event == "tailcone.LiveMemory" => (Live, "bytes"),
            "ExecutionSample" => (Cpu, ""),
            "JavaMonitorEnter" => (Lock, "duration"),
            _ => return None,
        };
        Some(Self { kind, weight, is_older_form: false })
    }

    /// Whether its events say little one by one.
    pub fn is_sample(self) -> bool {
        self.kind != Lock
    }

    #[inline(always)]
    fn amount(&self, fields: &Selection) -> Result<Amount> {
        #[inline(never)]
        fn by_unit(slot: Slot) -> Result<u64> {
            Ok(match slot.measured()? {
                Value::Span(nanos) => nanos.try_into().unwrap_or(0),
                other => other.as_i128().and_then(|number| number.try_into().ok()).unwrap_or(0),
            })
        }
        #[inline(always)]
        fn number(fields: &Selection, index: usize) -> Result<u64> {
            let Some(slot) = fields.slot(index) else { return Ok(1) };
            slot.plain_long().map_or_else(|| by_unit(slot), |plain| Ok(plain as u64))
        }
        let (weight, samples) = (number(fields, 1)?, if self.kind == Live { number(fields, 2)? } else { 1 });
        // A row of live memory in which each sample is one block is no estimate.
        let is_exact = self.weight == EXACT_WEIGHT || self.kind == Live && number(fields, 3)? == samples;
        // Waits are measured, but differ from run to run. They count as if they had been sampled as CPU time is.
        let each = match self.kind {
            Lock => WAIT_QUANTUM_NANOS,
            Live => weight as f64 / samples.max(1) as f64,
            Alloc | Cpu => weight as f64,
        };
        Ok(Amount { weight, samples, variance: if is_exact { 0.0 } else { weight as f64 * each } })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub weight: u64,
    pub samples: u64,
    /// Of the weight, as far as it comes from chance.
    pub variance: f64,
}

impl AddAssign for Amount {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            weight: self.weight.saturating_add(other.weight),
            samples: self.samples.saturating_add(other.samples),
            variance: self.variance + other.variance,
        };
    }
}

/// A recording's time, cut into equal slices.
#[derive(Clone)]
pub(super) struct Slices {
    /// Nanoseconds since the Unix epoch.
    pub span: Range<i64>,
    pub count: usize,
}

impl Slices {
    pub fn of(Range { start, end }: Range<i64>, count: usize) -> Self {
        Self { span: start..end.max(start.saturating_add(1)), count }
    }

    pub fn seconds(&self, time: i64) -> f64 {
        time.saturating_sub(self.span.start) as f64 / 1e9
    }

    pub fn slice(&self, time: i64) -> usize {
        ((self.seconds(time) / self.seconds(self.span.end) * self.count as f64) as usize).min(self.count - 1)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub stack: StackId,
    pub slice: usize,
    pub amount: Amount,
}

/// Some of a recording's profiles.
#[derive(Default)]
pub struct Profiles {
    pub(super) stacks: Stacks,
    /// By kind, and by whether they are of the older form. A stack and a slice may come more than once.
    entries: HashMap<(ProfileKind, bool), Vec<Entry>>,
    /// Nanoseconds since the Unix epoch, less what the filter leaves out.
    pub(super) span: Range<i64>,
    /// Whether the CPU samples are of elapsed time, as async-profiler can take them.
    pub has_sleepers: bool,
}

impl Profiles {
    pub(super) fn of_chunk<'a>(
        chunk: &'a Chunk<'a>,
        filter: &Filter,
        kinds: &[ProfileKind],
        slices: &Slices,
    ) -> Result<Self> {
        // A stack is decoded only at the end, when it is known to be wanted.
        type Tallies<'a> = HashMap<(u64, u64), (Amount, Option<Slot<'a>>)>;
        let plan = |declared: &'a Type| {
            let source = Source::of(&declared.name).filter(|source| kinds.contains(&source.kind))?;
            let counts = ["samples", "blocks"].into_iter().filter(|_| source.kind == Live);
            let fields = Selection::new(chunk, declared, ["stackTrace", source.weight].into_iter().chain(counts));
            Some(Box::new((source, fields, Tallies::default())))
        };
        let (mut plans, mut sieve): (Vec<_>, _) =
            (chunk.metadata().types().iter().map(plan).collect(), filter.within(chunk));
        let (mut profiles, mut states, mut has_newer) = (Self::default(), foldhash::HashSet::default(), false);
        for event in chunk.events() {
            let event = event?;
            if let Some((source, fields, tallies)) = plans[event.type_index()].as_deref_mut()
                && !(has_newer && source.is_older_form)
                && sieve.passes(&event)?
            {
                has_newer |= source.kind == Alloc && !source.is_older_form;
                fields.locate(&event)?;
                if source.kind == Cpu
                    && let Some(state) = event.slot("state")?.filter(|state| states.insert(state.bits()))
                {
                    profiles.has_sleepers |= state.value()?.into_str().is_some_and(|state| state == "STATE_SLEEPING");
                }
                let slice =
                    if slices.count > 1 && source.kind != Live { slices.slice(event.start_nanos()?) } else { 0 };
                let stack = fields.slot(0);
                let (key, amount) =
                    ((stack.and_then(|stack| stack.bits()).unwrap_or(0), slice as u64), source.amount(fields)?);
                match tallies.get_mut(&key) {
                    Some((known, _)) => *known += amount,
                    None => _ = tallies.insert(key, (amount, stack)),
                }
            }
        }
        for (source, _, tallies) in
            plans.into_iter().flatten().map(|plan| *plan).filter(|plan| !(has_newer && plan.0.is_older_form))
        {
            let mut tallies: Vec<_> = tallies.into_iter().filter(|(_, (amount, _))| amount.samples > 0).collect();
            tallies.sort_unstable_by_key(|&(key, _)| key);
            let entries = profiles.entries.entry((source.kind, source.is_older_form)).or_default();
            for ((_, slice), (amount, stack)) in tallies {
                let stack = profiles.stacks.add(&stack.map_or(Ok(Value::Null), |stack| stack.value())?)?;
                entries.push(Entry { stack, slice: slice as usize, amount });
            }
        }
        Ok(profiles)
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.has_sleepers |= other.has_sleepers;
        let numbers = self.stacks.absorb(other.stacks);
        for (key, entries) in other.entries {
            self.entries
                .entry(key)
                .or_default()
                .extend(entries.into_iter().map(|entry| Entry { stack: numbers[entry.stack], ..entry }));
        }
    }

    fn read(recording: &Recording, filter: &Filter, kinds: &[ProfileKind]) -> Result<Self> {
        let slices = Slices::of(recording.span(), 1);
        let mut all = Self { span: filter.narrow(slices.span.clone()), ..Self::default() };
        recording.map_chunks(|chunk| Self::of_chunk(chunk, filter, kinds, &slices), |part| all.merge(part))?;
        Ok(all)
    }

    /// Reads one profile, even if it is empty.
    pub(super) fn one(recording: &Recording, filter: &Filter, kind: ProfileKind) -> Result<Self> {
        Self::read(recording, filter, &[kind])
    }

    /// Reads the profile that is wanted, or else the first that the recording has.
    pub fn choose(
        recording: &Recording,
        filter: &Filter,
        wanted: Option<ProfileKind>,
    ) -> std::result::Result<(Self, ProfileKind), QueryError> {
        let first = wanted.unwrap_or(Alloc);
        let profiles = Self::one(recording, filter, first)?;
        if !profiles.entries(first).is_empty() {
            return Ok((profiles, first));
        }
        let all = Self::read(recording, filter, &ProfileKind::ALL)?;
        let present: Vec<_> = all.kinds().map(ProfileKind::name).collect();
        let lack = if filter.0.is_empty() { "the recording has" } else { "the filters leave" };
        match (wanted, all.kinds().next()) {
            (None, Some(kind)) => Ok((all, kind)),
            (_, None) => {
                Err(QueryError::Invalid(format!("{lack} no samples of allocation, live memory, CPU or locks")))
            }
            (Some(_), _) => {
                Err(QueryError::Invalid(format!("{lack} no {} profile, only {}", first.name(), present.join(" and "))))
            }
        }
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = ProfileKind> + use<> {
        ProfileKind::ALL.map(|kind| (!self.entries(kind).is_empty()).then_some(kind)).into_iter().flatten()
    }

    pub(super) fn entries(&self, kind: ProfileKind) -> &[Entry] {
        [false, true]
            .into_iter()
            .find_map(|is_older| self.entries.get(&(kind, is_older)).filter(|entries| !entries.is_empty()))
            .map_or(&[], Vec::as_slice)
    }
}

/// Each stack once, in the order of their numbers.
pub(super) fn by_stack(entries: &[Entry]) -> Vec<(StackId, Amount)> {
    let mut amounts = vec![Amount::default(); entries.iter().map(|entry| entry.stack + 1).max().unwrap_or(0)];
    entries.iter().for_each(|entry| amounts[entry.stack] += entry.amount);
    amounts.into_iter().enumerate().filter(|(_, amount)| amount.samples > 0).collect()
}
