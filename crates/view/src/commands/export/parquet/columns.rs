//! The columns that an event's fields become.

use foldhash::HashMap;
use tailcone_jfr::metadata::{Field, Metadata, Type, Unit};
use tailcone_jfr::{Result, Slot, Value};

use super::table::{Datum, Kind};
use crate::commands::query::Cell;
use crate::stacks::Stacks;

pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// Which of the event's fields, and the way into it if that is a plain struct.
    pub field: usize,
    steps: Vec<String>,
    is_stack: bool,
    /// By the key of a constant.
    known: HashMap<u64, Datum>,
}

fn kind_of(metadata: &Metadata, field: &Field) -> Kind {
    match (metadata.types()[field.type_index].name.as_str(), field.unit()) {
        ("boolean", _) => Kind::Flag,
        ("float" | "double", _) => Kind::Real,
        ("long", Unit::TimeInTicks | Unit::TimeInMillis) => Kind::Time,
        ("long", _) if metadata.annotation(&field.annotations, "Unsigned").is_some() => Kind::Unsigned,
        ("byte" | "short" | "int" | "long", _) => Kind::Whole,
        _ => Kind::Text,
    }
}

/// Arrays are left out. A name that is `taken`, whatever its case, gets an underscore.
pub fn of(metadata: &Metadata, declared: &Type, taken: &[&str]) -> Vec<Column> {
    let (mut columns, mut taken) =
        (Vec::new(), taken.iter().map(|name| name.to_lowercase()).collect::<foldhash::HashSet<_>>());
    for (index, field) in declared.fields.iter().enumerate().filter(|(_, field)| !field.array) {
        let inner = &metadata.types()[field.type_index];
        let mut add = |mut name: String, kind, steps| {
            while !taken.insert(name.to_lowercase()) {
                name.push('_');
            }
            let is_stack = inner.name.ends_with(".StackTrace");
            columns.push(Column {
                name,
                kind: if is_stack { Kind::Whole } else { kind },
                field: index,
                steps,
                is_stack,
                known: HashMap::default(),
            });
        };
        if field.pooled || inner.simple || inner.fields.is_empty() {
            add(field.name.clone(), kind_of(metadata, field), Vec::new());
        } else {
            for part in inner.fields.iter().filter(|part| !part.array) {
                add(format!("{}_{}", field.name, part.name), kind_of(metadata, part), vec![part.name.clone()]);
            }
        }
    }
    columns
}

impl Column {
    /// Lends `take` the column's value.
    #[inline]
    pub fn read(&mut self, slot: Option<Slot>, stacks: &mut Stacks, take: impl FnOnce(&Datum)) -> Result<()> {
        match slot {
            None => take(&Datum::Null),
            Some(slot) if let Some(plain) = slot.plain_long() => take(&Datum::Whole(plain.into())),
            Some(slot) if let Some(key) = slot.bits().filter(|_| slot.field().pooled) => match self.known.get(&key) {
                Some(known) => take(known),
                None => {
                    let datum = self.decode(slot, stacks)?;
                    take(self.known.entry(key).or_insert(datum));
                }
            },
            Some(slot) => take(&self.decode(slot, stacks)?),
        }
        Ok(())
    }

    fn decode(&self, slot: Slot, stacks: &mut Stacks) -> Result<Datum> {
        Ok(if self.is_stack {
            let stack = slot.value()?;
            if matches!(stack, Value::Null) { Datum::Null } else { Datum::Whole(stacks.add(&stack)? as i128) }
        } else {
            match Cell::at(slot, &self.steps)?.0 {
                Cell::Missing => Datum::Null,
                Cell::Whole(whole) => Datum::Whole(whole),
                Cell::Real(real) => Datum::Real(real.0),
                Cell::Text(text) if self.kind == Kind::Flag => Datum::Flag(text.0 == "true"),
                Cell::Text(text) => Datum::text(Some(&text.0)),
            }
        })
    }
}
