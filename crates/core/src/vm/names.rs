//! Numbers for the names of managed functions and types, so that a frame stays one word.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::context::Label;
use crate::event::keep_text;
use crate::private::Map;
use crate::text::Text;
use crate::thread::mix;

/// Names are never forgotten, so those that come after this many bytes of them are not told apart.
const MAX_BYTES: usize = 4 << 20;

static BY_HASH: Map<1> = Map::new();
static BYTES: AtomicUsize = AtomicUsize::new(0);
static OVERFLOW: Label = Label::new("\t(one of too many names)");

/// The number of the label that is `parts`, joined.
pub fn number(parts: &[&[u8]]) -> u32 {
    let bytes = || parts.iter().flat_map(|part| part.iter().take(200));
    let hash = mix(bytes().fold(0, |hash: u64, &byte| hash.rotate_left(5).wrapping_mul(9) ^ u64::from(byte))).max(2);
    let mut whole = Text::<608>::new();
    parts.iter().for_each(|part| whole.push(part.get(..200).unwrap_or(part)));
    let repaired;
    let text = if let Ok(text) = str::from_utf8(whole.clipped().bytes) {
        text
    } else {
        repaired = Text::<608>::lossy(whole.clipped().bytes);
        repaired.as_str()
    };
    let known = BY_HASH.find(hash, |entry| {
        // SAFETY: each value is the address of a label in the arena, and no entry is ever removed.
        Some(unsafe { &*core::ptr::with_exposed_provenance::<Label>(entry.value[0] as usize) })
            .filter(|label| label.text() == text)
    });
    let new = || {
        BYTES
            .fetch_update(Relaxed, Relaxed, |used| {
                Some(used + text.len() + size_of::<Label>()).filter(|&used| used <= MAX_BYTES)
            })
            .ok()?;
        let label = Label::leak(keep_text(text.as_bytes()))?;
        BY_HASH.insert(hash, [core::ptr::from_ref(label).expose_provenance() as u64]);
        Some(label)
    };
    known.or_else(new).unwrap_or(&OVERFLOW).number()
}

/// The same for a function.
pub fn of_function(source: &[u8], name: &[u8]) -> u32 {
    number(&[source, b"\t", name])
}
