use std::borrow::Cow;

use super::Chunk;
use super::chunk::MAX_NESTING;
use crate::metadata::{Encoding, Field, Type};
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
    /// A string.
    Str(Cow<'a, str>),
    /// A struct, such as a thread or a stack trace.
    Object(Object<'a>),
    /// An array.
    Array(Array<'a>),
}

impl<'a> Value<'a> {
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

    /// The field of this name, or null if the type has none.
    pub fn get(&self, name: &str) -> Result<Value<'a>> {
        let fields = &self.declared.fields;
        let Some(position) = fields.iter().position(|field| field.name == name) else { return Ok(Value::Null) };
        let mut input = self.input;
        for earlier in &fields[..position] {
            self.chunk.skip_field(earlier, &mut input, 0)?;
        }
        read_field(self.chunk, &fields[position], input, 0)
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

impl<'a> Iterator for Array<'a> {
    type Item = Result<Value<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let item = self.input;
        let skipped = self.chunk.skip_item(self.field, &mut self.input, 0).inspect_err(|_| self.left = 0);
        Some(skipped.and_then(|()| read_item(self.chunk, self.field, item, 0)))
    }
}

fn read_field<'a>(chunk: &'a Chunk, field: &'a Field, mut input: Input<'a>, depth: usize) -> Result<Value<'a>> {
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

fn read_constant<'a>(chunk: &'a Chunk, type_index: usize, key: u64, depth: usize) -> Result<Value<'a>> {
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
