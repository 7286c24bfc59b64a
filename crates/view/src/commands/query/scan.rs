//! The pass over the events. What a constant leads to is worked out once for each chunk.

use foldhash::HashMap;
use tailcone_jfr::metadata::{Type, Unit};
use tailcone_jfr::{Chunk, Event, Recording, Result, Selection};

use super::cell::Cell;
use super::tally::{Function, Tally};
use super::{Path, Query, Test};
use crate::commands::{Filter, names};

/// How one path is read from one type of event.
struct Reader<'q> {
    /// Its field's place in the selection, if the type has that.
    slot: Option<usize>,
    steps: &'q [String],
    /// The value for a type that lacks the field.
    constant: Cell,
    by_key: HashMap<u64, Cell>,
    unit: Unit,
    /// Whether the field is the id of an event type, which is shown as that type's label.
    is_type_id: bool,
}

fn label_of(chunk: &Chunk, declared: &Type) -> Cell {
    Cell::text(chunk.metadata().label(&declared.annotations).unwrap_or(&declared.name))
}

impl<'q> Reader<'q> {
    fn new(chunk: &Chunk, declared: &Type, path: &'q Path, selected: &mut Vec<&'q str>) -> Self {
        let field = |name: &'q String| Some((name, declared.fields.iter().find(|field| field.name == *name)?.unit()));
        let (name, unit) = path.fields.iter().find_map(field).unzip();
        selected.extend(name.map(String::as_str));
        let constant = match (path.fields[0].as_str(), path.steps.first().map(String::as_str)) {
            ("eventType", Some("label")) => label_of(chunk, declared),
            ("eventType", Some("name")) => Cell::text(&declared.name),
            ("eventType", _) => Cell::text(names::simple(&declared.name)),
            _ => Cell::Missing,
        };
        Self {
            slot: name.map(|_| selected.len() - 1),
            steps: &path.steps,
            constant,
            by_key: HashMap::default(),
            unit: unit.unwrap_or_default(),
            is_type_id: names::simple(&declared.name) == "ActiveSetting" && path.fields[0] == "id",
        }
    }

    fn read(&mut self, chunk: &Chunk, fields: &Selection) -> Result<Cell> {
        let Some(slot) = self.slot.and_then(|index| fields.slot(index)) else { return Ok(self.constant.clone()) };
        if self.is_type_id {
            let index = slot.bits().and_then(|id| chunk.metadata().index_of_id(id));
            return Ok(index.map_or(Cell::Missing, |index| label_of(chunk, &chunk.metadata().types()[index])));
        }
        let key = slot.bits().filter(|_| slot.field().pooled);
        if let Some(known) = key.and_then(|key| self.by_key.get(&key)) {
            return Ok(known.clone());
        }
        let (cell, unit) = Cell::at(slot, self.steps)?;
        if unit != Unit::None {
            self.unit = unit;
        }
        self.by_key.extend(key.map(|key| (key, cell.clone())));
        Ok(cell)
    }
}

struct ColumnReader<'q> {
    function: Function,
    value: Option<Reader<'q>>,
    test: Option<(Reader<'q>, &'q Test)>,
    /// The place of a field that only has to be added up.
    summed: Option<usize>,
}

/// How the query is applied to one type of event.
struct Plan<'a, 'q> {
    source: usize,
    fields: Selection<'a>,
    tests: Vec<(Reader<'q>, &'q Test)>,
    groups: Vec<Reader<'q>>,
    columns: Vec<ColumnReader<'q>>,
    /// Groups by the undecoded value of the only field that decides them.
    known_groups: HashMap<u64, usize>,
}

impl<'a, 'q> Plan<'a, 'q> {
    fn new(chunk: &'a Chunk<'a>, declared: &'a Type, query: &'q Query) -> Option<Self> {
        let source =
            query.sources.iter().position(|source| source.holds_for(chunk.metadata(), declared) == Some(true))?;
        let mut selected = Vec::new();
        let mut reader = |path| Reader::new(chunk, declared, path, &mut selected);
        let tests = query.tests.iter().map(|test| (reader(&test.path), test)).collect();
        let groups = query.groups.iter().map(&mut reader).collect();
        let columns = query.columns.iter().map(|column| {
            let (function, value) = (column.function.unwrap_or(Function::Last), column.path.as_ref().map(&mut reader));
            let is_summed = matches!(function, Function::Sum | Function::Share | Function::Mean);
            let summed =
                value.as_ref().filter(|value| is_summed && value.steps.is_empty()).and_then(|value| value.slot);
            ColumnReader { function, value, summed, test: column.test.as_ref().map(|test| (reader(&test.path), test)) }
        });
        let columns = columns.collect();
        Some(Self {
            source,
            tests,
            groups,
            columns,
            fields: Selection::new(chunk, declared, selected),
            known_groups: HashMap::default(),
        })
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
        let group = part.group(key, self.columns.len());
        self.known_groups.extend(bits.map(|bits| (bits, group)));
        Ok(group)
    }

    #[inline(always)]
    fn add(
        &mut self,
        chunk: &Chunk,
        query: &Query,
        shown_keys: &[Option<usize>],
        event: &Event<'a>,
        part: &mut Part,
    ) -> Result<()> {
        self.fields.locate(event)?;
        for (reader, test) in &mut self.tests {
            if !test.holds(&reader.read(chunk, &self.fields)?) {
                return Ok(());
            }
        }
        if let Some(rows) = &mut part.rows {
            let readers = self.columns.iter_mut().flat_map(|column| &mut column.value);
            rows.push(readers.map(|reader| reader.read(chunk, &self.fields)).collect::<Result<_>>()?);
            return Ok(());
        }
        let group = self.group(chunk, part)?;
        let (latest, tallies) = &mut part.groups[group];
        if query.only_latest {
            *latest = event.end_nanos()?.max(*latest);
        }
        for ((column, tally), _) in
            self.columns.iter_mut().zip(tallies).zip(shown_keys).filter(|(_, key)| key.is_none())
        {
            if let Some((reader, test)) = &mut column.test
                && !test.holds(&reader.read(chunk, &self.fields)?)
            {
                continue;
            }
            match (&mut column.value, column.summed.and_then(|index| self.fields.slot(index)?.plain_long())) {
                (None, _) => tally.add_whole(1),
                (_, Some(long)) => tally.add_whole(long.into()),
                (Some(Reader { slot: None, constant: Cell::Missing, .. }), _) => {}
                (Some(reader), _) => {
                    let is_by_time = matches!(column.function, Function::First | Function::Last);
                    tally.add(
                        column.function,
                        reader.read(chunk, &self.fields)?,
                        if is_by_time { event.end_nanos()? } else { 0 },
                    );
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
    fn group(&mut self, key: Vec<Cell>, columns: usize) -> usize {
        *self.keys.entry(key).or_insert_with(|| {
            self.groups.push((i64::MIN, vec![Tally::default(); columns]));
            self.groups.len() - 1
        })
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
            let (group, (latest, tallies)) =
                (self.group(key, query.columns.len()), std::mem::take(&mut other.groups[index]));
            let known = &mut self.groups[group];
            known.0 = known.0.max(latest);
            for ((known, tally), column) in known.1.iter_mut().zip(tallies).zip(&query.columns) {
                known.merge(column.function.unwrap_or(Function::Last), tally);
            }
        }
    }
}

fn scan_chunk(
    chunk: &Chunk,
    filter: &Filter,
    query: &Query,
    shown_keys: &[Option<usize>],
    mut parts: Vec<Part>,
) -> Result<Vec<Part>> {
    let plan = |declared| Some(Box::new(Plan::new(chunk, declared, query)?));
    let types = chunk.metadata().types().iter();
    let mut plans: Vec<_> =
        types.map(|declared| Some(declared).filter(|declared| declared.is_event()).and_then(plan)).collect();
    let mut sieve = filter.within(chunk);
    for event in chunk.events() {
        let event = event?;
        if let Some(plan) = &mut plans[event.type_index()]
            && sieve.passes(&event)?
        {
            plan.add(chunk, query, shown_keys, &event, &mut parts[plan.source])?;
        }
    }
    for plan in plans.iter().flatten() {
        let unit = |(column, key): (&ColumnReader, &Option<usize>)| {
            key.map(|key| &plan.groups[key]).or(column.value.as_ref()).map_or(Unit::None, |reader| reader.unit)
        };
        parts[plan.source].note_units(plan.columns.iter().zip(shown_keys).map(unit));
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
    let (mut totals, mut utc_offset) = (empty.clone(), 0);
    recording.map_chunks(
        |chunk| Ok((scan_chunk(chunk, filter, query, &shown_keys, empty.clone())?, chunk.metadata().utc_offset)),
        |(parts, offset)| {
            totals.iter_mut().zip(parts).for_each(|(total, part)| total.merge(query, part));
            utc_offset = offset;
        },
    )?;
    let has_events = |part: &Part| !part.groups.is_empty() || part.rows.as_ref().is_some_and(|rows| !rows.is_empty());
    let mut total = totals.swap_remove(totals.iter().position(has_events).unwrap_or(0));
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
