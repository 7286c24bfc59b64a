//! The types of the fields of a program's own events.
//!
//! An event's fields follow each other in declared order. An optional one starts with a word that is 0 if it is absent,
//! and then has nothing more. Text is stored as everywhere, a 128-bit integer as two words with the low one first, a float
//! as its bits, and anything else as one word, sign-extended.

/// The longest text in an event, in bytes.
pub const MAX_TEXT_BYTES: usize = 4096;
/// The most fields that an event can have.
pub const MAX_FIELDS: usize = 64;

/// The longest that each of an event's texts can be, so that they fit a segment together with the deepest stack.
pub const fn text_limit(texts: usize) -> usize {
    if texts <= 3 { MAX_TEXT_BYTES } else { 3 * MAX_TEXT_BYTES / texts }
}

macro_rules! coded {
    ($(#[$doc:meta])* $name:ident: $($variant:ident)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[expect(missing_docs, reason = "each is what its name says")]
        pub enum $name { $($variant),* }

        impl $name {
            /// The one with this number.
            pub fn from_code(code: u8) -> Option<Self> {
                [$(Self::$variant),*].get(usize::from(code)).copied()
            }
        }
    };
}

coded! {
    /// What a field holds. A duration and a time are in nanoseconds, the time since the Unix epoch.
    Kind: Bool I8 I16 I32 I64 I128 U8 U16 U32 U64 U128 F32 F64 Char Text Duration Time
}

coded! {
    /// What a number measures. A percentage of 1.0 is 100%, and a frequency is in hertz.
    Unit: None Bytes Percentage Address Frequency
}

/// All that a reader needs to know of a field: `optional << 16 | unit << 8 | kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType {
    /// What it holds.
    pub kind: Kind,
    /// What that measures.
    pub unit: Unit,
    /// Whether it may be absent.
    pub is_optional: bool,
}

impl FieldType {
    /// Its stored form.
    pub fn to_word(self) -> u64 {
        u64::from(self.is_optional) << 16 | (self.unit as u64) << 8 | self.kind as u64
    }

    /// From its stored form.
    pub fn from_word(word: u64) -> Option<Self> {
        Some(Self {
            kind: Kind::from_code(word as u8)?,
            unit: Unit::from_code((word >> 8) as u8)?,
            is_optional: word >> 16 & 1 != 0,
        })
    }
}

impl Unit {
    /// Whether a field of this kind can have the unit.
    pub const fn suits(self, kind: Kind) -> bool {
        use Kind::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
        let (is_integer, is_float) =
            (matches!(kind, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64), matches!(kind, F32 | F64));
        match self {
            Self::None => true,
            Self::Bytes | Self::Frequency => is_integer || is_float,
            Self::Percentage => is_float,
            Self::Address => is_integer,
        }
    }
}
