//! Reaching a few fields of many events, with the names looked up only once.

use super::value::read_field;
use super::{Chunk, Object, Value};
use crate::Result;
use crate::metadata::{Field, Type};
use crate::wire::Input;

/// A field of one event or struct, not yet decoded.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub(super) chunk: &'a Chunk<'a>,
    pub(super) field: &'a Field,
    pub(super) input: Input<'a>,
}

impl<'a> Slot<'a> {
    /// Its declaration.
    pub fn field(&self) -> &'a Field {
        self.field
    }

    /// Its value as it is stored.
    #[inline]
    pub fn value(&self) -> Result<Value<'a>> {
        read_field(self.chunk, self.field, self.input, 0)
    }

    /// Its value by its unit: a time, a length of time, a character or an unsigned number where it is one.
    #[inline]
    pub fn measured(&self) -> Result<Value<'a>> {
        Ok(self.value()?.measured(self.field, self.chunk))
    }

    /// Its integer by its unit, if it holds a plain one. This is quicker than [`measured`](Self::measured).
    #[inline(always)]
    #[doc(hidden)]
    pub fn plain_long(&self) -> Option<i64> {
        self.field
            .reading
            .is_plain_long
            .then(|| { self.input }.varint().ok())?
            .map(|bits| bits as i64)
            .filter(|&int| int >= 0)
    }

    /// Its integer or its key in a pool, undecoded. Within a chunk and a field, equal bits mean equal values.
    #[inline(always)]
    pub fn bits(&self) -> Option<u64> {
        self.field.reading.is_varint.then(|| { self.input }.varint().ok())?
    }
}

/// Some fields of one type.
pub struct Selection<'a> {
    /// Each field up to the last that is wanted, and whether it is one varint.
    steps: Vec<(&'a Field, bool)>,
    /// For each name, the position of its field.
    positions: Vec<Option<usize>>,
    /// Where each field of the latest object starts.
    starts: Vec<Input<'a>>,
    chunk: &'a Chunk<'a>,
}

impl<'a> Selection<'a> {
    /// The fields that have these names, in one of the chunk's types.
    pub fn new<'n>(chunk: &'a Chunk<'a>, declared: &'a Type, names: impl IntoIterator<Item = &'n str>) -> Self {
        let position = |name| declared.fields.iter().position(|field| field.name == name);
        let positions: Vec<_> = names.into_iter().map(position).collect();
        let count = positions.iter().flatten().max().map_or(0, |last| last + 1);
        let steps = declared.fields[..count].iter().map(|field| (field, field.reading.is_varint)).collect();
        Self { steps, positions, starts: vec![Input(&[]); count], chunk }
    }

    /// Finds the fields in an object of that type.
    #[inline(always)]
    pub fn locate(&mut self, object: &Object<'a>) -> Result<()> {
        let (mut input, Some((last, earlier))) = (object.input, self.starts.split_last_mut()) else { return Ok(()) };
        for (start, &(field, is_varint)) in earlier.iter_mut().zip(&self.steps) {
            *start = input;
            if is_varint { input.skip_varint()? } else { input = self.chunk.after_field(field, input)? }
        }
        *last = input;
        Ok(())
    }

    /// The field for the name at `index`, if the type has it, in the latest object.
    #[inline(always)]
    pub fn slot(&self, index: usize) -> Option<Slot<'a>> {
        let position = (*self.positions.get(index)?)?;
        Some(Slot { chunk: self.chunk, field: self.steps[position].0, input: self.starts[position] })
    }
}
