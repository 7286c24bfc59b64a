//! Event types that are described at run time, as from C. They live for ever.

use super::{EventType, FieldSchema, MAX_FIELDS, Schema};
use crate::recorder::ARENA;

/// The longest name, label or description, in bytes.
const MAX_TEXT_BYTES: usize = 1024;

/// A lasting copy of a name or description, up to its first byte that is not UTF-8.
pub fn keep_text(text: &[u8]) -> &'static str {
    let valid = |bytes: &'static [u8]| bytes.utf8_chunks().next().map(|chunk| chunk.valid());
    ARENA.keep(text.get(..MAX_TEXT_BYTES).unwrap_or(text)).and_then(valid).unwrap_or_default()
}

/// A new type with `fields` in place of the schema's, unless they are too many or there is no memory.
pub fn define(schema: Schema, fields: impl ExactSizeIterator<Item = FieldSchema>) -> Option<&'static EventType> {
    let fields = ARENA.leak(Some(fields).filter(|fields| fields.len() <= MAX_FIELDS)?)?;
    ARENA.leak(core::iter::once(EventType::new(Schema { fields, ..schema })))?.first()
}
