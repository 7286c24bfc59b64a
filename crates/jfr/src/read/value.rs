use std::borrow::Cow;

use super::chunk::MAX_NESTING;
use super::{Chunk, Slot};
use crate::metadata::{Encoding, Field, Type, Unit};
use crate::wire::{Input, WireString};
use crate::{Error, Result};

/// A field's value, with pool keys resolved and one-field wrappers such as symbols unwrapped.
#[derive(Clone)]
pub enum Value<'a> {
    /// No value, or no such field.
    Null,
    /// A `boolean`.
    Bool(bool),
    /// A `byte`, `short`, `char`, `int` or `long`.
    Int(i64),
    /// A `float` or `double`.
    Float(f64),
    /// A length of time in nanoseconds, from [`Slot::measured`]. See [`Value::FOREVER`].
    Span(i128),
    /// Nanoseconds since the Unix epoch, from [`Slot::measured`].
    Time(i128),
    /// A number that is marked as unsigned, from [`Slot::measured`].
    Unsigned(u64),
    /// A UTF-16 code unit, from [`Slot::measured`].
    Char(u16),
    /// A string.
    Str(Cow<'a, str>),
    /// A struct, such as a thread or a stack trace.
    Object(Object<'a>),
    /// An array.
    Array(Array<'a>),
}

impl<'a> Value<'a> {
    /// The nanoseconds of a span or a time that is missing.
    const MISSING: i128 = i64::MIN as i128 * 1_000_000_000;
    /// The nanoseconds of a span that never ends.
    pub const FOREVER: i128 = i64::MAX as i128 * 1_000_000_000 + 999_999_999;

    #[inline]
    pub(super) fn measured(self, field: &Field, chunk: &Chunk) -> Self {
        let Self::Int(int) = self else { return self };
        let (encoding, is_unsigned) = (chunk.metadata().types[field.type_index].encoding, field.reading.is_unsigned);
        let int = match encoding {
            Encoding::Byte if is_unsigned => (int as u8).into(),
            Encoding::Short if is_unsigned => (int as u16).into(),
            Encoding::Int if is_unsigned => (int as u32).into(),
            _ => int,
        };
        match (field.unit(), int) {
            (Unit::Span(_) | Unit::SpanInTicks, i64::MIN) => Self::Span(Self::MISSING),
            (Unit::Span(_) | Unit::SpanInTicks, i64::MAX) => Self::Span(Self::FOREVER),
            (Unit::Span(nanos), _) => Self::Span(i128::from(int) * i128::from(nanos)),
            (Unit::SpanInTicks, _) => Self::Span(chunk.clock.nanos(int).into()),
            (Unit::TimeInTicks | Unit::TimeInMillis, i64::MIN) => Self::Time(Self::MISSING),
            (Unit::TimeInTicks, _) => Self::Time(chunk.clock.epoch_nanos(int).into()),
            (Unit::TimeInMillis, _) => Self::Time(i128::from(int) * 1_000_000),
            _ if encoding == Encoding::Char => Self::Char(int as u16),
            _ if is_unsigned => Self::Unsigned(int as u64),
            _ => Self::Int(int),
        }
    }

    /// Whether it is null, or one of the numbers that stand for no value.
    pub fn is_missing(&self) -> bool {
        match *self {
            Self::Null | Self::Int(i64::MIN) | Self::Span(Self::MISSING) | Self::Time(Self::MISSING) => true,
            Self::Unsigned(int) => int == i64::MIN as u64,
            Self::Int(int) => int == i32::MIN.into(),
            Self::Float(float) => float.is_nan() || float == f64::NEG_INFINITY,
            _ => false,
        }
    }

    /// The integer, signed or not, unless it is missing.
    pub fn as_i128(&self) -> Option<i128> {
        match *self {
            _ if self.is_missing() => None,
            Self::Int(int) => Some(int.into()),
            Self::Unsigned(int) => Some(int.into()),
            _ => None,
        }
    }

    /// The integer, if it is one.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// The flag, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    /// The text, if it is a string.
    pub fn into_str(self) -> Option<Cow<'a, str>> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The struct, if it is one.
    pub fn as_object(&self) -> Option<Object<'a>> {
        if let Self::Object(object) = self { Some(*object) } else { None }
    }

    /// A field of this struct. Anything else has only null fields, so lookups chain.
    pub fn get(&self, name: &str) -> Result<Value<'a>> {
        self.as_object().map_or(Ok(Self::Null), |object| object.get(name))
    }
}

/// A struct whose fields are decoded on demand.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub(super) chunk: &'a Chunk<'a>,
    pub(super) declared: &'a Type,
    pub(super) input: Input<'a>,
    pub(super) key: Option<u64>,
}

impl<'a> Object<'a> {
    /// Its type.
    pub fn declared(&self) -> &'a Type {
        self.declared
    }

    /// The chunk that it is in.
    pub fn chunk(&self) -> &'a Chunk<'a> {
        self.chunk
    }

    /// Its key, if it came from a constant pool. Within a chunk and a type, equal keys mean equal values.
    pub fn key(&self) -> Option<u64> {
        self.key
    }

    /// Where its chunk's [`types`](crate::metadata::Metadata::types) have its type.
    #[inline]
    pub fn type_index(&self) -> usize {
        self.declared.index
    }

    /// Its fields in order. An error is the last item.
    pub fn slots(&self) -> impl Iterator<Item = Result<Slot<'a>>> + use<'a> {
        let (chunk, mut next) = (self.chunk, Some(self.input));
        self.declared.fields.iter().map_while(move |field| {
            let input = next.take()?;
            Some(chunk.after_field(field, input).map(|after| (Slot { chunk, field, input }, next = Some(after)).0))
        })
    }

    /// The field of this name, if the type has one.
    pub fn slot(&self, name: &str) -> Result<Option<Slot<'a>>> {
        let (fields, mut input) = (&self.declared.fields, self.input);
        let Some(position) = fields.iter().position(|field| field.name == name) else { return Ok(None) };
        for earlier in &fields[..position] {
            self.chunk.skip_field(earlier, &mut input, 0)?;
        }
        Ok(Some(Slot { chunk: self.chunk, field: &fields[position], input }))
    }

    /// The value of the field of this name as it is stored, or null if the type has none.
    pub fn get(&self, name: &str) -> Result<Value<'a>> {
        self.slot(name)?.map_or(Ok(Value::Null), |slot| slot.value())
    }
}

/// The items of an array field.
#[derive(Clone)]
pub struct Array<'a> {
    chunk: &'a Chunk<'a>,
    field: &'a Field,
    input: Input<'a>,
    left: usize,
}

impl<'a> Array<'a> {
    /// The next item's bytes, and a way to decode it. Within a chunk and a field, equal bytes mean equal values.
    #[inline]
    #[doc(hidden)]
    #[expect(clippy::type_complexity, reason = "a closure has no name")]
    pub fn next_encoded(&mut self) -> Option<Result<(&'a [u8], impl FnOnce() -> Result<Value<'a>> + use<'a>)>> {
        self.left = self.left.checked_sub(1)?;
        let (chunk, field, item) = (self.chunk, self.field, self.input);
        let skipped = match chunk.metadata().types[field.type_index].varints.filter(|_| !field.pooled) {
            Some(count) => self.input.skip_varints(count),
            None => chunk.skip_item(field, &mut self.input, 0),
        };
        let bytes = &item.0[..item.0.len() - self.input.0.len()];
        Some(skipped.inspect_err(|_| self.left = 0).map(|()| (bytes, move || read_item(chunk, field, item, 0))))
    }
}

impl ExactSizeIterator for Array<'_> {}

impl<'a> Iterator for Array<'a> {
    type Item = Result<Value<'a>>;

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_encoded()?.and_then(|(_, decode)| decode()))
    }
}

pub(super) fn read_field<'a>(
    chunk: &'a Chunk,
    field: &'a Field,
    mut input: Input<'a>,
    depth: usize,
) -> Result<Value<'a>> {
    if !field.array {
        return read_item(chunk, field, input, depth);
    }
    let left = input.count()?;
    Ok(Value::Array(Array { chunk, field, input, left }))
}

fn read_item<'a>(chunk: &'a Chunk, field: &Field, mut input: Input<'a>, depth: usize) -> Result<Value<'a>> {
    if field.pooled {
        read_constant(chunk, field.type_index, input.varint()?, depth)
    } else {
        read_value(chunk, field.type_index, input, None, depth)
    }
}

pub(super) fn read_constant<'a>(chunk: &'a Chunk, type_index: usize, key: u64, depth: usize) -> Result<Value<'a>> {
    match chunk.constant(type_index, key)? {
        Some(input) => read_value(chunk, type_index, input, Some(key), depth + 1),
        None => Ok(Value::Null),
    }
}

fn read_value<'a>(
    chunk: &'a Chunk,
    type_index: usize,
    mut input: Input<'a>,
    key: Option<u64>,
    depth: usize,
) -> Result<Value<'a>> {
    if depth > MAX_NESTING {
        return Err(Error::Damaged("a value refers to itself"));
    }
    let declared = &chunk.metadata().types[type_index];
    Ok(match declared.encoding {
        Encoding::Boolean => Value::Bool(input.byte()? != 0),
        Encoding::Byte => Value::Int((input.byte()? as i8).into()),
        Encoding::Char => Value::Int((input.varint()? as u16).into()),
        Encoding::Short => Value::Int((input.varint()? as i16).into()),
        Encoding::Int => Value::Int((input.varint()? as i32).into()),
        Encoding::Long => Value::Int(input.varint()? as i64),
        Encoding::Float => Value::Float(f32::from_be_bytes(input.array()?).into()),
        Encoding::Double => Value::Float(f64::from_be_bytes(input.array()?)),
        Encoding::String => match input.string()? {
            WireString::Null => Value::Null,
            WireString::Text(text) => Value::Str(text),
            WireString::Pooled(key) => read_constant(chunk, type_index, key, depth)?,
        },
        Encoding::Struct => match &declared.fields[..] {
            [only] if declared.simple => read_field(chunk, only, input, depth + 1)?,
            _ => Value::Object(Object { chunk, declared, input, key }),
        },
    })
}
