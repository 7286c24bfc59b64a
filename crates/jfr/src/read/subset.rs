//! Copying some of a chunk's events, with only the constants that they use.

use std::collections::BTreeMap;
use std::io::Write;

use super::{Chunk, Event};
use crate::header::HEADER_SIZE;
use crate::metadata::{Encoding, Type};
use crate::wire::{CHECKPOINT_EVENT, Input, METADATA_EVENT, WireString, put_event, put_varint};
use crate::{ChunkHeader, Result};

impl<'a> Chunk<'a> {
    /// Adds the constants that a value refers to, as type indexes and keys. The value has been checked by skipping it.
    fn find_uses(&self, index: usize, input: &mut Input, uses: &mut Vec<(usize, u64)>) -> Result<()> {
        let declared: &Type = &self.metadata().types[index];
        match declared.encoding {
            Encoding::String => {
                if let WireString::Pooled(key) = input.string()? {
                    uses.push((index, key));
                }
            }
            Encoding::Struct => {
                for field in &declared.fields {
                    for _ in 0..if field.array { input.count()? } else { 1 } {
                        match field.pooled {
                            true => uses.push((field.type_index, input.varint()?)),
                            false => self.find_uses(field.type_index, input, uses)?,
                        }
                    }
                }
            }
            _ => self.skip_value(declared, input, 0)?,
        }
        Ok(())
    }

    /// The bytes of the value that `input` starts with.
    fn take_value(&self, index: usize, input: Input<'a>, uses: &mut Vec<(usize, u64)>) -> Result<&'a [u8]> {
        let mut after = input;
        self.skip_value(&self.metadata().types[index], &mut after, 0)?;
        self.find_uses(index, &mut { input }, uses)?;
        Ok(&input.0[..input.0.len() - after.0.len()])
    }

    /// Writes a finished chunk with the events that `keep` accepts. Nothing that only the others refer to is left in it.
    pub fn write_subset(
        &'a self,
        mut keep: impl FnMut(&Event<'a>) -> Result<bool>,
        out: &mut impl Write,
    ) -> Result<()> {
        let (mut body, mut uses) = (Vec::new(), Vec::new());
        let mut pools = BTreeMap::<usize, BTreeMap<u64, &[u8]>>::new();
        let append = |body: &mut Vec<u8>, id, payload: &[u8]| {
            put_event(body, id, |out| {
                out.extend_from_slice(payload);
                Ok(())
            })
        };
        for event in self.events() {
            let event = event?;
            if keep(&event)? {
                append(&mut body, event.declared.id, self.take_value(event.type_index(), event.input, &mut uses)?)?;
            }
            while let Some((index, key)) = uses.pop() {
                if !pools.get(&index).is_some_and(|pool| pool.contains_key(&key))
                    && let Some(input) = self.constant(index, key)?
                {
                    pools.entry(index).or_default().insert(key, self.take_value(index, input, &mut uses)?);
                }
            }
        }
        let last_checkpoint = (HEADER_SIZE + body.len()) as u64;
        put_event(&mut body, CHECKPOINT_EVENT, |out| {
            // No duration, no earlier checkpoint, no mask.
            [self.header().start_ticks as u64, 0, 0, 0, pools.len() as u64]
                .into_iter()
                .for_each(|word| put_varint(out, word));
            for (&index, pool) in &pools {
                put_varint(out, self.metadata().types[index].id);
                put_varint(out, pool.len() as u64);
                for (&key, bytes) in pool {
                    put_varint(out, key);
                    out.extend_from_slice(bytes);
                }
            }
            Ok(())
        })?;
        let metadata = (HEADER_SIZE + body.len()) as u64;
        append(&mut body, METADATA_EVENT, self.metadata_payload()?.0)?;
        let header =
            ChunkHeader { size: (HEADER_SIZE + body.len()) as u64, last_checkpoint, metadata, ..*self.header() };
        out.write_all(&header.to_bytes())?;
        Ok(out.write_all(&body)?)
    }
}
