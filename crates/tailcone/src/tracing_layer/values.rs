//! The values of one event or span.

use std::fmt::{self, Debug, Write};

use tailcone_box::schema::MAX_TEXT_BYTES;
use tailcone_core::event::{Fields, Kind, MAX_FIELDS, Sink};
use tracing_core::Level;
use tracing_core::field::{Field, Visit};
use tracing_core::span::Record;

use super::sites::Shape;

#[derive(Default)]
pub struct Values {
    shape: Vec<(u8, Kind)>,
    /// A number's low and high words, or where a text starts and ends.
    words: Vec<[u64; 2]>,
    texts: String,
}

/// Stops a `Debug` that has written more than can be kept.
struct Bounded<'a> {
    text: &'a mut String,
    end: usize,
}

impl Write for Bounded<'_> {
    #[inline]
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let room = self.end.saturating_sub(self.text.len());
        self.text.push_str(&piece[..piece.ceil_char_boundary(room)]);
        if piece.len() <= room { Ok(()) } else { Err(fmt::Error) }
    }
}

impl Values {
    #[inline]
    pub fn clear(&mut self) {
        self.shape.clear();
        self.words.clear();
        self.texts.clear();
    }

    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    #[inline]
    pub fn at_level(&self, level: &Level) -> impl Fields {
        AtLevel(level.as_str(), self)
    }

    /// Takes a span's later values in place of its earlier ones.
    pub fn update(&mut self, record: &Record) {
        let earlier = std::mem::take(self);
        record.record(self);
        for (&(index, kind), &words) in earlier.shape.iter().zip(&earlier.words) {
            if self.shape.iter().all(|&(newer, _)| newer != index) {
                match kind {
                    Kind::Text => self.push_text(index.into(), |out| out.write_str(earlier.text(words))),
                    _ => self.push(index.into(), kind, words),
                }
            }
        }
    }

    #[inline]
    fn text(&self, [start, end]: [u64; 2]) -> &str {
        self.texts.get(start as usize..end as usize).unwrap_or_default()
    }

    /// The level takes one of an event's fields.
    #[inline]
    fn push(&mut self, index: usize, kind: Kind, words: [u64; 2]) {
        if index < MAX_FIELDS - 1 {
            self.shape.push((index as u8, kind));
            self.words.push(words);
        }
    }

    /// One byte more than fits is kept, so that the text is marked as cut.
    #[inline]
    fn push_text(&mut self, index: usize, write: impl FnOnce(&mut Bounded) -> fmt::Result) {
        let start = self.texts.len();
        _ = write(&mut Bounded { text: &mut self.texts, end: start + MAX_TEXT_BYTES + 1 });
        self.push(index, Kind::Text, [start as u64, self.texts.len() as u64]);
    }
}

macro_rules! numbers {
    ($($method:ident($value:ident: $type:ty) => $kind:ident, $words:expr;)*) => {$(
        #[inline]
        fn $method(&mut self, field: &Field, $value: $type) {
            self.push(field.index(), Kind::$kind, $words);
        }
    )*};
}

impl Visit for Values {
    numbers! {
        record_bool(value: bool) => Bool, [value.into(), 0];
        record_i64(value: i64) => I64, [value as u64, 0];
        record_u64(value: u64) => U64, [value, 0];
        record_f64(value: f64) => F64, [value.to_bits(), 0];
        record_i128(value: i128) => I128, [value as u64, (value >> 64) as u64];
        record_u128(value: u128) => U128, [value as u64, (value >> 64) as u64];
    }

    #[inline]
    fn record_str(&mut self, field: &Field, value: &str) {
        self.push_text(field.index(), |out| out.write_str(value));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.push_text(field.index(), |out| write!(out, "{value:?}"));
    }
}

struct AtLevel<'a>(&'static str, &'a Values);

impl Fields for AtLevel<'_> {
    #[inline]
    fn fields(&self, sink: &mut impl Sink) {
        sink.text(self.0.as_bytes());
        for (&(_, kind), &words) in self.1.shape.iter().zip(&self.1.words) {
            match kind {
                Kind::Text => sink.text(self.1.text(words).as_bytes()),
                Kind::I128 | Kind::U128 => words.into_iter().for_each(|word| sink.word(word)),
                _ => sink.word(words[0]),
            }
        }
    }
}
