//! The types that an event's fields can have.

use core::time::Duration;

use tailcone_box::record::Clipped;
use tailcone_box::schema::{Kind, text_limit};
use tailcone_box::write::Cursor;

use super::FieldSchema;

/// A type that a field of an [`Event`](super::Event) can have.
///
/// It is implemented for the integer and float types, `bool`, `char`, strings, `Duration`, `SystemTime`, references to
/// these and options of them. `#[derive(Field)]` implements it for an enum without fields, which is recorded by name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of an event",
    label = "not a number, bool, char, string, Duration, SystemTime or Option of one",
    note = "for an enum without fields, add `#[derive(tailcone::Field)]`"
)]
pub trait Field {
    #[doc(hidden)]
    const KIND: Kind;
    #[doc(hidden)]
    const IS_OPTIONAL: bool = false;

    #[doc(hidden)]
    fn give(&self, sink: &mut impl Sink);
}

/// Where the values of an event go.
pub trait Sink {
    /// Takes a word.
    fn word(&mut self, value: u64);
    /// Takes a text.
    fn text(&mut self, text: &[u8]);
}

/// The longest that a text among these fields can be.
pub const fn text_limit_for(mut fields: &[FieldSchema]) -> usize {
    let mut texts = 0;
    while let [first, rest @ ..] = fields {
        texts += matches!(first.field_type.kind, Kind::Text) as usize;
        fields = rest;
    }
    text_limit(texts)
}

/// Measures values.
pub struct Size {
    words: usize,
    text_limit: usize,
}

impl Size {
    #[inline(always)]
    pub(super) fn new(text_limit: usize) -> Self {
        Self { words: 0, text_limit }
    }

    #[inline(always)]
    pub(super) fn words(&self) -> usize {
        self.words
    }
}

impl Sink for Size {
    #[inline(always)]
    fn word(&mut self, _: u64) {
        self.words += 1;
    }

    #[inline(always)]
    fn text(&mut self, text: &[u8]) {
        self.words += Clipped::new(text, self.text_limit).words();
    }
}

/// Writes values.
pub struct Writer<'a> {
    cursor: Cursor<'a>,
    text_limit: usize,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub(super) fn new(cursor: Cursor<'a>, text_limit: usize) -> Self {
        Self { cursor, text_limit }
    }
}

impl Sink for Writer<'_> {
    #[inline(always)]
    fn word(&mut self, value: u64) {
        self.cursor.word(value);
    }

    #[inline(always)]
    fn text(&mut self, text: &[u8]) {
        self.cursor.text(Clipped::new(text, self.text_limit));
    }
}

macro_rules! fields {
    ($($(#[$only:meta])* $type:ty => $kind:ident, |$value:ident, $sink:ident| $give:expr;)*) => {$(
        $(#[$only])*
        impl Field for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn give(&self, $sink: &mut impl Sink) {
                let $value = self;
                $give
            }
        }
    )*};
    (words $($type:ty => $kind:ident)*) => {
        fields! { $($type => $kind, |value, sink| sink.word(*value as u64);)* }
    };
}

fields!(words bool => Bool char => Char i8 => I8 i16 => I16 i32 => I32 i64 => I64 isize => I64 u8 => U8 u16 => U16 u32 => U32 u64 => U64 usize => U64);

fields! {
    i128 => I128, |value, sink| (*value as u128).give(sink);
    u128 => U128, |value, sink| [*value as u64, (*value >> 64) as u64].into_iter().for_each(|word| sink.word(word));
    f32 => F32, |value, sink| sink.word(value.to_bits().into());
    f64 => F64, |value, sink| sink.word(value.to_bits());
    str => Text, |value, sink| sink.text(value.as_bytes());
    crate::text::Lossy<'_> => Text, |value, sink| sink.text(value.0);
    Duration => Duration, |value, sink| sink.word(nanos(*value) as u64);
    #[cfg(feature = "std")]
    std::string::String => Text, |value, sink| sink.text(value.as_bytes());
    #[cfg(feature = "std")]
    std::time::SystemTime => Time, |value, sink| {
        sink.word(value.duration_since(std::time::UNIX_EPOCH).map_or_else(|before| -nanos(before.duration()), nanos) as u64)
    };
}

#[inline(always)]
fn nanos(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

macro_rules! pointers {
    ($($(#[$only:meta])* <$($bound:path)?> $type:ty;)*) => {$(
        $(#[$only])*
        impl<T: Field + ?Sized $(+ $bound)?> Field for $type {
            const KIND: Kind = T::KIND;
            const IS_OPTIONAL: bool = T::IS_OPTIONAL;

            #[inline(always)]
            fn give(&self, sink: &mut impl Sink) {
                T::give(self, sink);
            }
        }
    )*};
}

pointers! {
    <> &T;
    #[cfg(feature = "std")] <> std::boxed::Box<T>;
    #[cfg(feature = "std")] <> std::sync::Arc<T>;
    #[cfg(feature = "std")] <> std::rc::Rc<T>;
    #[cfg(feature = "std")] <std::borrow::ToOwned> std::borrow::Cow<'_, T>;
}

impl<T: Field> Field for Option<T> {
    const KIND: Kind = T::KIND;
    const IS_OPTIONAL: bool = true;

    #[inline(always)]
    fn give(&self, sink: &mut impl Sink) {
        match self {
            None => sink.word(0),
            Some(value) => {
                // An option in an option says for itself whether it is there.
                if !T::IS_OPTIONAL {
                    sink.word(1);
                }
                value.give(sink);
            }
        }
    }
}
