//! Writing the plain subset of format 2.0 that every known reader takes.
//!
//! Times are nanoseconds since the origin given to [`Writer::new`], in every chunk, because the JDK converts all
//! chunks with the first one's clock.

mod pools;
mod spec;
mod standard;

use std::io::Write;

pub use pools::Constant;
pub use spec::{EventSpec, FieldSpec};
pub use standard::{Class, FrameKind, StackFrame};

use crate::header::HEADER_SIZE;
use crate::metadata::{Encoding, Field, Metadata, Type};
use crate::wire::{CHECKPOINT_EVENT, METADATA_EVENT, put_event, put_string, put_varint};
use crate::{ChunkHeader, Error, Result};
use pools::Pools;

/// A chunk is closed when its events reach this size. Readers hold one chunk at a time.
const CHUNK_EVENT_BYTES: usize = 8 << 20;

/// A value to write. It is checked against the field that it is written to.
#[derive(Clone, Copy, Debug)]
// With a whole word for the tag, a value is copied word by word as it was stored, and the processor does not stall.
#[repr(u64)]
pub enum Datum<'a> {
    /// No value, for a string or a pooled field.
    Null,
    /// For a `boolean`.
    Bool(bool),
    /// For any integer field, cut to the field's width.
    Int(i64),
    /// For a `float` or `double`.
    Float(f64),
    /// For a string.
    Str(&'a str),
    /// For a pooled field.
    Ref(Constant),
    /// The fields of a struct, or the items of an array.
    List(&'a [Datum<'a>]),
}

impl From<Option<Constant>> for Datum<'_> {
    #[inline]
    fn from(constant: Option<Constant>) -> Self {
        constant.map_or(Self::Null, Self::Ref)
    }
}

/// A declared event type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventType(usize);

/// Writes a recording, one chunk at a time.
pub struct Writer<W> {
    out: W,
    origin_nanos: i64,
    metadata: Metadata,
    pools: Pools,
    events: Vec<u8>,
    /// The earliest and latest time in the open chunk.
    span: Option<(i64, i64)>,
    previous_chunk_start: Option<i64>,
    earliest_start: i64,
}

impl<W: Write> Writer<W> {
    /// Starts a recording whose times count from `origin_nanos` after the Unix epoch.
    pub fn new(out: W, origin_nanos: i64) -> Self {
        let mut writer = Self {
            out,
            origin_nanos,
            metadata: standard::types(),
            pools: Pools::default(),
            events: Vec::new(),
            span: None,
            previous_chunk_start: None,
            earliest_start: i64::MIN,
        };
        writer.define_frame_kinds();
        writer
    }

    /// Declares an event type. A name can be declared once.
    pub fn declare_event(&mut self, spec: EventSpec) -> Result<EventType> {
        spec.declare_in(&mut self.metadata).map(EventType)
    }

    /// Declares an event type just as another recording does. The types that it uses must be the standard ones.
    #[doc(hidden)]
    pub fn declare_like(&mut self, declared: &Type, source: &Metadata) -> Result<EventType> {
        spec::copy_into(&mut self.metadata, declared, source).map(EventType)
    }

    /// Whether a type of this name has been declared.
    pub fn has_type(&self, name: &str) -> bool {
        self.metadata.index_of(name).is_some()
    }

    /// The id that `jdk.ActiveSetting` knows an event type by.
    pub fn type_id(&self, event_type: EventType) -> u64 {
        self.metadata.types[event_type.0].id
    }

    /// Writes one event at `time`. `values` are its fields after `startTime`, in declared order.
    pub fn event(&mut self, event_type: EventType, time: i64, values: &[Datum]) -> Result<()> {
        let declared = &self.metadata.types[event_type.0];
        put_event(&mut self.events, declared.id, |out| {
            put_varint(out, time as u64);
            let mut encoder = Encoder { metadata: &self.metadata, out, key_of: |used| self.pools.include(used) };
            encoder.fields(&declared.name, &declared.fields[1..], values)
        })?;
        self.cover(time);
        if self.events.len() >= CHUNK_EVENT_BYTES { self.close_chunk() } else { Ok(()) }
    }

    /// Stretches the open chunk over a time at which nothing happened.
    #[inline]
    pub fn cover(&mut self, time: i64) {
        self.span = Some(self.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
    }

    /// Has the recording claim to cover no time before this, though a few of its events may be older.
    pub fn begin_at(&mut self, time: i64) {
        self.earliest_start = time;
    }

    /// Ends the recording, and gives back the output.
    pub fn finish(mut self) -> Result<W> {
        if self.span.is_some() || self.previous_chunk_start.is_none() {
            self.close_chunk()?;
        }
        self.out.flush()?;
        Ok(self.out)
    }

    fn close_chunk(&mut self) -> Result<()> {
        let (first, last) = self.span.take().unwrap_or_default();
        let first = first.max(self.earliest_start);
        // Readers take chunks with equal starts for copies of each other.
        let start = self.previous_chunk_start.map_or(first, |previous| first.max(previous + 1));
        self.previous_chunk_start = Some(start);
        self.include_frame_kinds();

        let mut body = std::mem::take(&mut self.events);
        let last_checkpoint = (HEADER_SIZE + body.len()) as u64;
        put_event(&mut body, CHECKPOINT_EVENT, |out| {
            put_varint(out, start as u64);
            out.extend([0, 0, 0]); // no duration, no earlier checkpoint, no mask
            self.pools.drain_included(&self.metadata, out);
            Ok(())
        })?;
        let metadata = (HEADER_SIZE + body.len()) as u64;
        put_event(&mut body, METADATA_EVENT, |out| {
            // The JDK rereads metadata only when its id changes. Types are only added, so their count will do.
            for value in [start as u64, 0, self.metadata.types.len() as u64] {
                put_varint(out, value);
            }
            self.metadata.encode(out);
            Ok(())
        })?;
        let header = ChunkHeader {
            version: (2, 0),
            size: (HEADER_SIZE + body.len()) as u64,
            last_checkpoint,
            metadata,
            start_nanos: self.origin_nanos.saturating_add(start),
            duration_nanos: last.saturating_sub(start).max(1),
            start_ticks: start,
            ticks_per_second: 1_000_000_000,
            is_finished: true,
        };
        self.out.write_all(&header.to_bytes())?;
        self.out.write_all(&body)?;
        body.clear();
        self.events = body;
        Ok(())
    }
}

/// Writes values as their declared types demand.
struct Encoder<'a, K> {
    metadata: &'a Metadata,
    out: &'a mut Vec<u8>,
    key_of: K,
}

impl<K: FnMut(Constant) -> u64> Encoder<'_, K> {
    #[inline]
    fn fields(&mut self, owner: &str, fields: &[Field], values: &[Datum]) -> Result<()> {
        if fields.len() != values.len() {
            return Err(Error::Mismatch(format!("{owner}: {} values for {} fields", values.len(), fields.len())));
        }
        for (field, value) in fields.iter().zip(values) {
            match value {
                Datum::List(items) if field.array => {
                    put_varint(self.out, items.len() as u64);
                    items.iter().try_for_each(|item| self.item(field, item))?;
                }
                _ if field.array => return Err(mismatch(field, value)),
                _ => self.item(field, value)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn item(&mut self, field: &Field, value: &Datum) -> Result<()> {
        let declared = &self.metadata.types[field.type_index];
        match (field.pooled, declared.encoding, *value) {
            (true, _, Datum::Ref(constant)) if constant.type_index() == field.type_index => {
                put_varint(self.out, (self.key_of)(constant));
            }
            (true, _, Datum::Null) | (false, Encoding::String, Datum::Null) => self.out.push(0),
            (false, Encoding::Boolean, Datum::Bool(flag)) => self.out.push(flag.into()),
            (false, Encoding::Byte, Datum::Int(int)) => self.out.push(int as u8),
            // Narrow integers are not sign-extended: some readers stop at five bytes.
            (false, Encoding::Char | Encoding::Short, Datum::Int(int)) => put_varint(self.out, (int as u16).into()),
            (false, Encoding::Int, Datum::Int(int)) => put_varint(self.out, (int as u32).into()),
            (false, Encoding::Long, Datum::Int(int)) => put_varint(self.out, int as u64),
            (false, Encoding::Float, Datum::Float(float)) => self.out.extend((float as f32).to_be_bytes()),
            (false, Encoding::Double, Datum::Float(float)) => self.out.extend(float.to_be_bytes()),
            (false, Encoding::String, Datum::Str(text)) => put_string(self.out, text),
            (false, Encoding::Struct, Datum::List(values)) => self.fields(&declared.name, &declared.fields, values)?,
            _ => return Err(mismatch(field, value)),
        }
        Ok(())
    }
}

#[cold]
fn mismatch(field: &Field, value: &Datum) -> Error {
    Error::Mismatch(format!("{value:?} to the field {}", field.name))
}
