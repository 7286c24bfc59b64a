use std::ops::Deref;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::Object;
use crate::header::HEADER_SIZE;
use crate::metadata::{Encoding, Field, Metadata, Type};
use crate::wire::{CHECKPOINT_EVENT, Input, METADATA_EVENT};
use crate::{ChunkHeader, Error, Result};

/// How deeply structs may contain structs. It stops a type that contains itself.
pub(super) const MAX_NESTING: usize = 32;

/// For each type index, where in the chunk each key's value starts.
type Pools = Vec<HashMap<u64, usize>>;

/// A self-contained part of a recording, with its own types and constants.
pub struct Chunk<'a> {
    bytes: &'a [u8],
    header: ChunkHeader,
    pub(super) clock: ChunkHeader,
    metadata: Metadata,
    /// Indexed at the first lookup. `None` when the pools are damaged.
    pools: OnceLock<Option<Pools>>,
}

/// One event. Its fields are reached through [`Object`].
#[derive(Clone, Copy)]
pub struct Event<'a>(Object<'a>, usize);

impl<'a> Deref for Event<'a> {
    type Target = Object<'a>;

    fn deref(&self) -> &Object<'a> {
        &self.0
    }
}

impl Event<'_> {
    /// When it began, in nanoseconds since the Unix epoch.
    pub fn start_nanos(&self) -> Result<i64> {
        let mut input = self.0.input;
        Ok(self.0.chunk.clock.epoch_nanos(input.varint()? as i64))
    }

    /// When it ended, which for most events is when it began.
    #[inline]
    pub fn end_nanos(&self) -> Result<i64> {
        Ok(self.0.chunk.clock.epoch_nanos(self.end_ticks()?))
    }

    /// The same on its chunk's clock, which may be finer.
    #[inline]
    #[doc(hidden)]
    pub fn end_ticks(&self) -> Result<i64> {
        let mut input = self.0.input;
        let (start, duration) = (input.varint()?, if self.declared.is_timed() { input.varint()? } else { 0 });
        Ok(start.wrapping_add(duration) as i64)
    }

    /// The bytes that it takes in the file.
    pub fn size(&self) -> usize {
        self.1
    }
}

impl<'a> Chunk<'a> {
    pub(super) fn parse(bytes: &'a [u8], header: ChunkHeader, clock: ChunkHeader) -> Result<Self> {
        let metadata = Metadata::parse(event_at(bytes, header.metadata, METADATA_EVENT)?)?;
        Ok(Self { bytes, header, clock, metadata, pools: OnceLock::new() })
    }

    pub(super) fn metadata_payload(&self) -> Result<Input<'a>> {
        event_at(self.bytes, self.header.metadata, METADATA_EVENT)
    }

    /// Its size and clock.
    pub fn header(&self) -> &ChunkHeader {
        &self.header
    }

    /// Its types.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// Each type id, payload and size. An error is the last item.
    #[inline(always)]
    fn records(&self) -> impl Iterator<Item = Result<(u64, Input<'a>, usize)>> + use<'a> {
        let mut input = Input(&self.bytes[HEADER_SIZE..]);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let left = Some(input.0.len()).filter(|&left| left > 0)?;
                let record = input.event().inspect_err(|_| input = Input(&[]));
                Some(record.map(|(id, payload)| (id, payload, left - input.0.len())))
            },
        )
    }

    /// The type id and the size of all that is in it, with id 0 for metadata and 1 for constants.
    #[inline]
    #[doc(hidden)]
    pub fn sizes(&self) -> impl Iterator<Item = Result<(u64, usize)>> {
        self.records().map(|record| record.map(|(id, _, size)| (id, size)))
    }

    #[inline(always)]
    fn events_where<'c>(
        &'c self,
        type_of: impl Fn(u64) -> Option<&'c Type>,
    ) -> impl Iterator<Item = Result<Event<'c>>> {
        let mut records = self.records();
        std::iter::from_fn(
            #[inline(always)]
            move || loop {
                match records.next()? {
                    Ok((id, input, size)) => {
                        if let Some(declared) = type_of(id).filter(|_| id > CHECKPOINT_EVENT) {
                            return Some(Ok(Event(Object { chunk: self, declared, input, key: None }, size)));
                        }
                    }
                    Err(error) => return Some(Err(error)),
                }
            },
        )
    }

    /// Its events in file order, which is not time order. An error is the last item.
    #[inline]
    pub fn events(&self) -> impl Iterator<Item = Result<Event<'_>>> {
        self.events_where(|id| Some(&self.metadata.types[self.metadata.index_of_id(id)?]))
    }

    #[inline]
    pub(super) fn events_of<'c>(&'c self, wanted: Option<&'c Type>) -> impl Iterator<Item = Result<Event<'c>>> {
        self.events_where(move |id| wanted.filter(|wanted| wanted.id == id))
    }

    /// Those of its events whose type has this full name.
    pub fn events_named(&self, name: &str) -> impl Iterator<Item = Result<Event<'_>>> + use<'_> {
        self.events_of(self.metadata.index_of(name).map(|index| &self.metadata.types[index]))
    }

    pub(super) fn constant(&self, type_index: usize, key: u64) -> Result<Option<Input<'a>>> {
        match self.pools.get_or_init(|| self.index_pools().ok()) {
            Some(pools) => Ok(pools[type_index].get(&key).map(|&offset| Input(&self.bytes[offset..]))),
            None => Err(Error::Damaged("its constant pools cannot be read")),
        }
    }

    /// Walks the checkpoints from last to first, so that the earliest value of a key wins, as in the JDK.
    fn index_pools(&self) -> Result<Pools> {
        let mut pools = vec![HashMap::default(); self.metadata.types.len()];
        let mut offset = self.header.last_checkpoint;
        while offset != 0 {
            let mut input = event_at(self.bytes, offset, CHECKPOINT_EVENT)?;
            let (_start, _duration, delta, _mask) = (input.varint()?, input.varint()?, input.varint()?, input.byte()?);
            for _ in 0..input.count()? {
                let index = self.metadata.index_of_id(input.varint()?).ok_or(Error::Damaged("a pool has no type"))?;
                let count = input.count()?;
                pools[index].reserve(count);
                for _ in 0..count {
                    pools[index].insert(input.varint()?, input.0.as_ptr().addr() - self.bytes.as_ptr().addr());
                    self.skip_value(&self.metadata.types[index], &mut input, 0)?;
                }
            }
            offset = match delta as i64 {
                0 => 0,
                ..0 => offset.wrapping_add(delta),
                1.. => return Err(Error::Damaged("the checkpoints form a loop")),
            };
        }
        Ok(pools)
    }

    #[inline]
    pub(super) fn skip_field(&self, field: &Field, input: &mut Input, depth: usize) -> Result<()> {
        if field.reading.is_varint {
            return input.skip_varint();
        }
        let count = if field.array { input.count()? } else { 1 };
        match self.metadata.types[field.type_index].varints {
            _ if field.pooled => input.skip_varints(count),
            Some(varints) => input.skip_varints(count.saturating_mul(varints)),
            None => (0..count).try_for_each(|_| self.skip_item(field, input, depth)),
        }
    }

    #[inline(never)]
    pub(super) fn after_field<'i>(&self, field: &Field, mut input: Input<'i>) -> Result<Input<'i>> {
        self.skip_field(field, &mut input, 0).map(|()| input)
    }

    #[inline]
    pub(super) fn skip_item(&self, field: &Field, input: &mut Input, depth: usize) -> Result<()> {
        if field.pooled {
            return input.varint().map(drop);
        }
        self.skip_value(&self.metadata.types[field.type_index], input, depth)
    }

    pub(super) fn skip_value(&self, declared: &Type, input: &mut Input, depth: usize) -> Result<()> {
        match declared.encoding {
            Encoding::Boolean | Encoding::Byte => input.byte().map(drop),
            Encoding::Char | Encoding::Short | Encoding::Int | Encoding::Long => input.varint().map(drop),
            Encoding::Float => input.array::<4>().map(drop),
            Encoding::Double => input.array::<8>().map(drop),
            Encoding::String => input.skip_string(),
            // Values that take no bytes would let a small file demand any amount of work.
            Encoding::Struct if depth > MAX_NESTING || (depth > 0 && declared.fields.is_empty()) => {
                Err(Error::Damaged("a type contains itself or nothing"))
            }
            Encoding::Struct => declared.fields.iter().try_for_each(|field| self.skip_field(field, input, depth + 1)),
        }
    }
}

fn event_at(chunk: &[u8], offset: u64, wanted_id: u64) -> Result<Input<'_>> {
    let bytes = chunk.get(offset as usize..).filter(|_| offset >= HEADER_SIZE as u64);
    match bytes.map(|bytes| Input(bytes).event()).transpose()? {
        Some((id, payload)) if id == wanted_id => Ok(payload),
        _ => Err(Error::Damaged("a chunk's metadata or constants are not where its header says")),
    }
}
