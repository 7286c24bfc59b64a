//! A program's own events.

use std::io::Write;

use tailcone_box::read::{Fields, Record};
use tailcone_box::record::kind;
use tailcone_box::schema::{FieldType, Kind};
use tailcone_jfr::write::{Constant, Datum};
use typed_arena::Arena;

use super::{BoxState, Decoder, MISSING_LONG};
use crate::Result;
use crate::custom_types::{Layout, is_text};

/// The duration, the thread and the stack.
const STANDARD_VALUES: usize = 3;

/// Room for the values of one segment's events.
pub struct Values<'a> {
    pub data: Vec<Datum<'a>>,
    /// For the few texts that are not in the segment as they stand.
    pub texts: &'a Arena<String>,
}

fn missing<'a>(column: FieldType) -> Datum<'a> {
    match column.kind {
        _ if is_text(column) => Datum::Null,
        Kind::F32 | Kind::F64 => Datum::Float(f64::NAN),
        _ => MISSING_LONG,
    }
}

impl<'a> Values<'a> {
    fn owned(&self, text: impl ToString) -> Datum<'a> {
        Datum::Str(self.texts.alloc(text.to_string()))
    }

    fn read_one(&self, fields: &mut Fields<'a>, kind: Kind, column: FieldType) -> Option<Datum<'a>> {
        let word = fields.word()?;
        let mut wide = || Some(u128::from(fields.word()?) << 64 | u128::from(word));
        Some(match (kind, is_text(column)) {
            (Kind::Bool, false) => Datum::Bool(word != 0),
            (Kind::F32, false) => Datum::Float(f32::from_bits(word as u32).into()),
            (Kind::F64, false) => Datum::Float(f64::from_bits(word)),
            (Kind::Time, false) => Datum::Int((word as i64).div_euclid(1_000_000)),
            (_, false) => Datum::Int(word as i64),
            (Kind::Bool, true) => Datum::Str(if word != 0 { "true" } else { "false" }),
            (Kind::Char, true) => self.owned(char::from_u32(word as u32).unwrap_or(char::REPLACEMENT_CHARACTER)),
            (Kind::I128, true) => self.owned(wide()? as i128),
            (Kind::U128, true) => self.owned(wide()?),
            (Kind::F64, true) => self.owned(f64::from_bits(word)),
            (Kind::U64, true) => self.owned(word),
            (_, true) => self.owned(word as i64),
        })
    }

    #[inline]
    fn read(&mut self, fields: &mut Fields<'a>, layout: &Layout) -> Option<()> {
        self.data.resize(STANDARD_VALUES + layout.columns.len(), Datum::Null);
        if layout.stored.len() < layout.columns.len() {
            self.data.splice(STANDARD_VALUES.., layout.columns.iter().copied().map(missing));
        }
        for &(stored, index) in &layout.stored {
            let (column, slot) = (layout.columns[index], STANDARD_VALUES + index);
            match stored.kind {
                _ if stored.is_optional && fields.word()? == 0 => self.data[slot] = missing(column),
                Kind::Text => match fields.whole_str() {
                    Some(text) => self.data[slot] = Datum::Str(text),
                    None => self.data[slot] = self.owned(fields.str()?),
                },
                Kind::I32 | Kind::I64 | Kind::U32 | Kind::U64 if !is_text(column) => {
                    self.data[slot] = Datum::Int(fields.word()? as i64)
                }
                kind => self.data[slot] = self.read_one(fields, kind, column)?,
            }
        }
        Some(())
    }
}

impl<W: Write> Decoder<'_, '_, W> {
    pub(super) fn write_custom<'a>(
        &mut self,
        state: &BoxState,
        thread: Option<Constant>,
        record: Record<'a>,
        values: &mut Values<'a>,
    ) -> Result<()> {
        let Record { head, mut fields } = record;
        let mut read = || {
            let (layout, ticks) = (state.layouts.get(&head.detail())?, fields.word()?);
            let duration = if head.kind() == kind::TIMED_EVENT { fields.word()? } else { 0 };
            values.read(&mut fields, layout).map(|()| (layout, ticks, duration))
        };
        let Some((layout, ticks, duration)) = read() else {
            self.unreadable_events += 1;
            return Ok(());
        };
        let (time, duration) = (self.time(ticks), self.survey.timeline.duration(duration));
        // One by one, since copying them together from where they have just been stored would stall the processor.
        values.data[0] = Datum::Int(duration);
        values.data[1] = thread.into();
        values.data[2] = Datum::Null;
        if let Some(stack) = self.stacks.event(&mut self.writer, &state.modules, fields.0)? {
            values.data[2] = Datum::Ref(stack);
        }
        self.writer.cover(time.saturating_add(duration));
        Ok(self.writer.event(layout.event_type, time, &values.data)?)
    }
}
