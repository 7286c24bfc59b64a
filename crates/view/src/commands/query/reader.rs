//! Reading one path, or one test, from the events of one type. What a constant leads to is worked out only once.

use foldhash::HashMap;
use tailcone_jfr::metadata::{Type, Unit};
use tailcone_jfr::{Chunk, Result, Selection};

use super::cell::Cell;
use super::{Path, Test};
use crate::commands::names;

/// How one path is read from one type of event.
pub struct Reader<'q> {
    /// Its field's place in the selection, if the type has that.
    pub slot: Option<usize>,
    pub steps: &'q [String],
    /// The value for a type that lacks the field.
    pub constant: Cell,
    by_key: HashMap<u64, Cell>,
    pub unit: Unit,
    /// Whether the field is the id of an event type, which is shown as that type's label.
    pub is_type_id: bool,
}

fn label_of(chunk: &Chunk, declared: &Type) -> Cell {
    Cell::text(chunk.metadata().label(&declared.annotations).unwrap_or(&declared.name))
}

impl<'q> Reader<'q> {
    pub(super) fn new(chunk: &Chunk, declared: &Type, path: &'q Path, selected: &mut Vec<&'q str>) -> Self {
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

    pub fn read(&mut self, chunk: &Chunk, fields: &Selection) -> Result<Cell> {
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

/// A test, with what it said of each constant.
pub struct Check<'q> {
    reader: Reader<'q>,
    test: &'q Test,
    by_key: HashMap<u64, bool>,
}

impl<'q> Check<'q> {
    pub(super) fn new(reader: Reader<'q>, test: &'q Test) -> Self {
        Self { reader, test, by_key: HashMap::default() }
    }

    /// `Some` if the event's type decides it.
    pub fn outcome(&self) -> Option<bool> {
        self.reader.slot.is_none().then(|| self.test.holds(&self.reader.constant))
    }

    pub fn holds(&mut self, chunk: &Chunk, fields: &Selection) -> Result<bool> {
        let slot = self.reader.slot.and_then(|index| fields.slot(index));
        let key = slot.filter(|slot| slot.field().pooled).and_then(|slot| slot.bits());
        if let Some(&known) = key.and_then(|key| self.by_key.get(&key)) {
            return Ok(known);
        }
        let holds = self.test.holds(&self.reader.read(chunk, fields)?);
        self.by_key.extend(key.map(|key| (key, holds)));
        Ok(holds)
    }
}
