//! The pass over the events.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use tailcone_jfr::metadata::{Type, Unit};
use tailcone_jfr::{Chunk, Event, Recording, Result, Selection};

use super::Query;
use super::cell::Cell;
use super::reader::{Check, Reader};
use super::tally::{Function, Tally};
use crate::commands::{Condition, Filter};

struct ColumnReader<'q> {
    index: usize,
    function: Function,
    value: Option<Reader<'q>>,
    check: Option<Check<'q>>,
    /// The place of a field that needs no more than its number.
    plain: Option<usize>,
}

/// How the query is applied to one type of event.
struct Plan<'a, 'q> {
    source: usize,
    fields: Selection<'a>,
    checks: Vec<Check<'q>>,
    groups: Vec<Reader<'q>>,
    columns: Vec<ColumnReader<'q>>,
    /// Groups by the undecoded value of the only field that decides them.
    known_groups: HashMap<u64, usize>,
}

impl<'a, 'q> Plan<'a, 'q> {
    /// `None` if no event of the type can count.
    fn new(chunk: &'a Chunk<'a>, declared: &'a Type, query: &'q Query, shown_keys: &[Option<usize>]) -> Option<Self> {
        let holds = |source: &Condition| source.holds_for(chunk.metadata(), declared) == Some(true);
        let (source, mut selected) =
            (query.sources.iter().position(holds).filter(|_| declared.is_event())?, Vec::new());
        let mut reader = |path| Reader::new(chunk, declared, path, &mut selected);
        let mut checks: Vec<_> = query.tests.iter().map(|test| Check::new(reader(&test.path), test)).collect();
        if checks.iter().any(|check| check.outcome() == Some(false)) {
            return None;
        }
        checks.retain(|check| check.outcome().is_none());
        let groups = query.groups.iter().map(&mut reader).collect();
        let columns = query.columns.iter().enumerate().filter_map(|(index, column)| {
            let (function, value) = (column.function.unwrap_or(Function::Last), column.path.as_ref().map(&mut reader));
            let check = column.test.as_ref().map(|test| Check::new(reader(&test.path), test));
            let is_idle = shown_keys[index].is_some()
                || value.as_ref().is_some_and(|value| value.slot.is_none() && value.constant == Cell::Missing)
                || check.as_ref().is_some_and(|check| check.outcome() == Some(false));
            let plain =
                value.as_ref().filter(|value| function.takes_wholes() && value.steps.is_empty() && !value.is_type_id);
            let (plain, check) = (plain.and_then(|value| value.slot), check.filter(|check| check.outcome().is_none()));
            (!is_idle).then_some(ColumnReader { index, function, value, check, plain })
        });
        let (columns, known_groups) = (columns.collect(), HashMap::default());
        Some(Self { source, checks, groups, columns, fields: Selection::new(chunk, declared, selected), known_groups })
    }

    #[inline(always)]
    fn group(&mut self, chunk: &Chunk, part: &mut Part) -> Result<usize> {
        let bits = match &self.groups[..] {
            [] | [Reader { slot: None, .. }] => Some(0),
            [Reader { slot: Some(index), .. }] => self.fields.slot(*index).and_then(|slot| slot.bits()),
            _ => None,
        };
        if let Some(&known) = bits.and_then(|bits| self.known_groups.get(&bits)) {
            return Ok(known);
        }
        let key = self.groups.iter_mut().map(|reader| reader.read(chunk, &self.fields)).collect::<Result<_>>()?;
        let group = part.group(key);
        self.known_groups.extend(bits.map(|bits| (bits, group)));
        Ok(group)
    }

    #[inline(always)]
    fn add(&mut self, chunk: &Chunk, query: &Query, event: &Event<'a>, part: &mut Part) -> Result<()> {
        self.fields.locate(event)?;
        for check in &mut self.checks {
            if !check.holds(chunk, &self.fields)? {
                return Ok(());
            }
        }
        if let Some(rows) = &mut part.rows {
            let mut row = vec![Cell::Missing; query.columns.len()];
            for ColumnReader { index, value, check, .. } in &mut self.columns {
                if let Some(reader) = value
                    && check.as_mut().map_or(Ok(true), |check| check.holds(chunk, &self.fields))?
                {
                    row[*index] = reader.read(chunk, &self.fields)?;
                }
            }
            rows.push(row);
            if query.limit.is_some_and(|limit| rows.len() > limit.saturating_mul(2).max(1000)) {
                query.keep_top(rows);
            }
            return Ok(());
        }
        let group = self.group(chunk, part)?;
        let (latest, tallies) = &mut part.groups[group];
        if query.only_latest {
            *latest = event.end_nanos()?.max(*latest);
        }
        for column in &mut self.columns {
            if let Some(check) = &mut column.check
                && !check.holds(chunk, &self.fields)?
            {
                continue;
            }
            let tally = &mut tallies[column.index];
            match (&mut column.value, column.plain.and_then(|index| self.fields.slot(index)?.plain_long())) {
                (None, _) => tally.add_whole(column.function, 1),
                (_, Some(long)) => tally.add_whole(column.function, long.into()),
                (Some(reader), _) => {
                    let is_by_time = matches!(column.function, Function::First | Function::Last);
                    let time = if is_by_time { event.end_nanos()? } else { 0 };
                    tally.add(column.function, reader.read(chunk, &self.fields)?, time);
                }
            }
        }
        Ok(())
    }
}

/// What one source's events came to.
#[derive(Clone)]
struct Part {
    /// For a query that only lists events.
    rows: Option<Vec<Vec<Cell>>>,
    keys: HashMap<Vec<Cell>, usize>,
    /// Each with the time of its latest event.
    groups: Vec<(i64, Vec<Tally>)>,
    units: Vec<Unit>,
}

impl Part {
    fn group(&mut self, key: Vec<Cell>) -> usize {
        *self.keys.entry(key).or_insert_with(|| {
            self.groups.push((i64::MIN, vec![Tally::default(); self.units.len()]));
            self.groups.len() - 1
        })
    }

    fn has_events(&self) -> bool {
        !self.groups.is_empty() || self.rows.as_ref().is_some_and(|rows| !rows.is_empty())
    }

    fn note_units(&mut self, units: impl IntoIterator<Item = Unit>) {
        self.units
            .iter_mut()
            .zip(units)
            .filter(|(_, unit)| *unit != Unit::None)
            .for_each(|(known, unit)| *known = unit);
    }

    fn merge(&mut self, query: &Query, mut other: Self) {
        self.note_units(other.units);
        if let Some(rows) = &mut self.rows {
            rows.extend(other.rows.into_iter().flatten());
            query.limit.inspect(|_| query.keep_top(rows));
        }
        for (key, index) in other.keys {
            let (group, (latest, tallies)) = (self.group(key), std::mem::take(&mut other.groups[index]));
            let known = &mut self.groups[group];
            known.0 = known.0.max(latest);
            for ((known, tally), column) in known.1.iter_mut().zip(tallies).zip(&query.columns) {
                known.merge(column.function.unwrap_or(Function::Last), tally);
            }
        }
    }
}

/// `best_source` is the first that is known to have an event, which makes the later ones needless.
fn scan_chunk(
    chunk: &Chunk,
    filter: &Filter,
    (query, shown_keys): (&Query, &[Option<usize>]),
    best_source: &AtomicUsize,
    mut parts: Vec<Part>,
) -> Result<Vec<Part>> {
    let plan = |declared| Plan::new(chunk, declared, query, shown_keys).map(Box::new);
    let (mut plans, mut sieve): (Vec<_>, _) =
        (chunk.metadata().types().iter().map(plan).collect(), filter.within(chunk));
    let mut best = best_source.load(Relaxed);
    for event in chunk.events() {
        let event = event?;
        if let Some(plan) = &mut plans[event.type_index()]
            && plan.source <= best
            && sieve.passes(&event)?
        {
            plan.add(chunk, query, &event, &mut parts[plan.source])?;
            if plan.source < best && parts[plan.source].has_events() {
                best = best_source.fetch_min(plan.source, Relaxed).min(plan.source);
            }
        }
    }
    for plan in plans.iter().flatten() {
        let unit = |(index, key): (usize, &Option<usize>)| {
            let value = || plan.columns.iter().find(|column| column.index == index)?.value.as_ref();
            key.map(|key| &plan.groups[key]).or_else(value).map_or(Unit::None, |reader| reader.unit)
        };
        parts[plan.source].note_units(shown_keys.iter().enumerate().map(unit));
    }
    Ok(parts)
}

/// The rows, the units of their columns, and how far ahead of UTC the recording machine was.
pub(super) fn scan(recording: &Recording, filter: &Filter, query: &Query) -> Result<(Vec<Vec<Cell>>, Vec<Unit>, i32)> {
    // A column that shows what its group is keyed by needs no work for each event.
    let shown_key = |column: &super::Column| {
        let path = column.path.as_ref().filter(|_| column.function.is_none() && column.test.is_none())?;
        query.groups.iter().position(|key| key.fields == path.fields && key.steps == path.steps)
    };
    let shown_keys: Vec<_> = query.columns.iter().map(shown_key).collect();
    let (rows, units) = (query.is_listing().then(Vec::new), vec![Unit::None; query.columns.len()]);
    let empty = vec![Part { rows, keys: HashMap::default(), groups: Vec::new(), units }; query.sources.len()];
    let (mut totals, mut utc_offset, best_source) = (empty.clone(), 0, AtomicUsize::new(usize::MAX));
    recording.map_chunks(
        |chunk| {
            Ok((
                scan_chunk(chunk, filter, (query, &shown_keys), &best_source, empty.clone())?,
                chunk.metadata().utc_offset,
            ))
        },
        |(parts, offset)| {
            totals.iter_mut().zip(parts).for_each(|(total, part)| total.merge(query, part));
            utc_offset = offset;
        },
    )?;
    let mut total = totals.swap_remove(totals.iter().position(Part::has_events).unwrap_or(0));
    let (last, mut rows) = (total.groups.iter().map(|&(latest, _)| latest).max(), total.rows.unwrap_or_default());
    for (key, index) in total.keys {
        let (latest, tallies) = std::mem::take(&mut total.groups[index]);
        let cells =
            tallies.into_iter().zip(&query.columns).zip(&shown_keys).map(|((tally, column), shown)| match shown {
                Some(index) => key[*index].clone(),
                None => tally.finish(column.function.unwrap_or(Function::Last)),
            });
        rows.extend((Some(latest) == last).then(|| cells.collect()));
    }
    Ok((rows, total.units, utc_offset))
}
