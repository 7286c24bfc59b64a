//! Reading events into structs.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::time::{Duration, SystemTime};

use super::{Chunk, Frame, Selection, Slot, Value};
use crate::Result;

/// A struct that events of one type can be read into. [`event!`](crate::event) declares one.
pub trait FromEvent<'a>: Sized {
    /// The type's full name.
    const NAME: &'static str;
    /// The fields that it needs.
    const FIELDS: &'static [&'static str];

    /// Reads those.
    fn from_fields(fields: &Selection<'a>) -> Result<Self>;
}

/// A type that a field can be read into.
pub trait FromSlot<'a>: Sized {
    /// `None` if the field is missing, or holds something that this type cannot.
    fn from_slot(slot: Option<Slot<'a>>) -> Result<Option<Self>>;
}

/// Declares a struct that [`Chunk::read`] reads events into.
///
/// A field is an integer, `f64`, `bool`, `String`, `Cow<str>`, `Duration`, `SystemTime`, [`Value`] or [`Reference`]. It is
/// an `Option` of one if it may be missing or null.
///
/// ```
/// tailcone_jfr::event! {
///     struct Pause = "jdk.GCPhasePause" { length: std::time::Duration = "duration", name: String = "name" }
/// }
/// ```
#[macro_export]
macro_rules! event {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident $(<$life:lifetime>)? = $event:literal {
        $($field_visibility:vis $field:ident: $type:ty = $source:literal),* $(,)?
    }) => {
        $(#[$meta])*
        $visibility struct $name $(<$life>)? { $($field_visibility $field: $type),* }

        impl<'chunk $(: $life, $life)?> $crate::FromEvent<'chunk> for $name $(<$life>)? where $($type: $crate::FromSlot<'chunk>),* {
            const NAME: &'static str = $event;
            const FIELDS: &'static [&'static str] = &[$($source),*];

            #[inline(always)]
            fn from_fields(fields: &$crate::Selection<'chunk>) -> $crate::Result<Self> {
                let mut index = 0;
                let mut next = || (fields.slot(index), index += 1).0;
                Ok(Self { $($field: match $crate::FromSlot::from_slot(next())? {
                    Some(value) => value,
                    None => return Err($crate::Error::Field { event: $event, field: $source, wanted: stringify!($type) }),
                }),* })
            }
        }
    };
}

impl<'a> Chunk<'a> {
    /// Its events of one type, as structs.
    #[inline]
    pub fn read<T: FromEvent<'a>>(&'a self) -> impl Iterator<Item = Result<T>> {
        let declared = self.metadata().index_of(T::NAME).map(|index| &self.metadata().types()[index]);
        let mut fields = declared.map(|declared| Selection::new(self, declared, T::FIELDS.iter().copied()));
        let mut events = self.events_of(declared);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (fields, event) = (fields.as_mut()?, events.next()?);
                Some(event.and_then(|event| fields.locate(&event)).and_then(|()| T::from_fields(fields)))
            },
        )
    }
}

/// Hides a chunk's lazy index, for which clippy would warn every user who keys a map by [`Reference`].
trait Constants: Sync {
    fn value(&self, type_index: usize, key: u64) -> Result<Value<'_>>;
}

impl Constants for Chunk<'_> {
    fn value(&self, type_index: usize, key: u64) -> Result<Value<'_>> {
        super::value::read_constant(self, type_index, key, 0)
    }
}

/// A constant, such as a stack or a thread, that is not looked up until it is needed. It is cheap to group by, within
/// one chunk.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    chunk: &'a dyn Constants,
    type_index: usize,
    key: u64,
}

impl<'a> Reference<'a> {
    /// What it refers to.
    pub fn value(&self) -> Result<Value<'a>> {
        self.chunk.value(self.type_index, self.key)
    }

    /// The innermost frame, if it is a stack that has one.
    pub fn top_frame(&self) -> Result<Option<Frame<'a>>> {
        self.value()?.as_object().map_or(Ok(None), |stack| stack.frames()?.next().transpose())
    }

    /// That frame's method, which is much quicker to get than its names.
    pub fn top_method(&self) -> Result<Option<Self>> {
        let Value::Array(mut frames) = self.value()?.get("frames")? else { return Ok(None) };
        let frame = frames.next().transpose()?.and_then(|frame| frame.as_object());
        frame.map_or(Ok(None), |frame| Self::from_slot(frame.slot("method")?))
    }
}

impl PartialEq for Reference<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.type_index == other.type_index && std::ptr::addr_eq(self.chunk, other.chunk)
    }
}

impl Eq for Reference<'_> {}

impl Hash for Reference<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl<'a> FromSlot<'a> for Reference<'a> {
    #[inline(always)]
    fn from_slot(slot: Option<Slot<'a>>) -> Result<Option<Self>> {
        let Some(Slot { chunk, field, mut input }) = slot.filter(|slot| slot.field.pooled && !slot.field.array) else {
            return Ok(None);
        };
        Ok(Some(Self { chunk, type_index: field.type_index, key: input.varint()? }))
    }
}

impl<'a, T: FromSlot<'a>> FromSlot<'a> for Option<T> {
    #[inline]
    fn from_slot(slot: Option<Slot<'a>>) -> Result<Option<Self>> {
        match T::from_slot(slot)? {
            None if !Value::from_slot(slot)?.is_none_or(|value| value.is_missing()) => Ok(None),
            found => Ok(Some(found)),
        }
    }
}

impl<'a> FromSlot<'a> for Value<'a> {
    fn from_slot(slot: Option<Slot<'a>>) -> Result<Option<Self>> {
        slot.map(|slot| slot.measured()).transpose()
    }
}

macro_rules! from_value {
    ($($type:ty: $pattern:pat => $converted:expr;)*) => {$(
        impl<'a> FromSlot<'a> for $type {
            fn from_slot(slot: Option<Slot<'a>>) -> Result<Option<Self>> {
                Ok(if let Some($pattern) = Value::from_slot(slot)? { $converted } else { None })
            }
        }
    )*};
}

from_value! {
    bool: Value::Bool(flag) => Some(flag);
    f64: Value::Float(float) => Some(float);
    Cow<'a, str>: Value::Str(text) => Some(text);
    String: Value::Str(text) => Some(text.into());
    Duration: Value::Span(nanos) => u128::try_from(nanos).ok().map(Duration::from_nanos_u128);
    SystemTime: Value::Time(nanos) => u64::try_from(nanos).ok().map(|nanos| SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos));
}

macro_rules! from_integer {
    ($($type:ty)*) => {$(
        impl<'a> FromSlot<'a> for $type {
            #[inline(always)]
            fn from_slot(slot: Option<Slot<'a>>) -> Result<Option<Self>> {
                if let Some(long) = slot.and_then(|slot| slot.plain_long()) {
                    return Ok(i128::from(long).try_into().ok());
                }
                Ok(Value::from_slot(slot)?.and_then(|value| value.as_i128()?.try_into().ok()))
            }
        }
    )*};
}

from_integer!(i8 i16 i32 i64 u8 u16 u32 u64);
