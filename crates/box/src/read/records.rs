use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::record::{ClockPair, Fault, Head, TEXT_CUT, ThreadName, Totals, text_words};

/// One record, whole.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Its kind and detail.
    pub head: Head,
    /// What follows the head.
    pub fields: Fields<'a>,
}

impl<'a> Record<'a> {
    /// The records laid end to end in `words`, up to the first that is unused or does not fit.
    pub(super) fn all(mut words: &'a [u64]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let head = Head(*words.first()?);
            let (record, rest) = words.split_at_checked(head.words())?;
            words = rest;
            Some(Self { head, fields: Fields(record.get(1..)?) })
        })
    }
}

/// The unread words of a record. Each method gives `None` if too few are left.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u64]);

impl<'a> Fields<'a> {
    /// The next `N` words.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u64; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    /// The next word.
    #[inline]
    pub fn word(&mut self) -> Option<u64> {
        self.array().map(|[word]| word)
    }

    /// The next text, as it was stored.
    #[inline]
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = (*self.0.first()? & !TEXT_CUT) as usize;
        let bytes = bytemuck::cast_slice(&self.0[1..]).get(..len)?;
        self.0 = &self.0[text_words(len)..];
        Some(bytes)
    }

    /// The next text, if it is UTF-8 and was not cut. Otherwise it stays unread.
    #[inline(always)]
    pub fn whole_str(&mut self) -> Option<&'a str> {
        let mut rest = Some(*self).filter(|_| self.0.first().is_some_and(|len| len & TEXT_CUT == 0))?;
        str::from_utf8(rest.bytes()?).ok().inspect(|_| *self = rest)
    }

    /// The next text, ending in an ellipsis if it was cut.
    #[inline]
    pub fn str(&mut self) -> Option<Cow<'a, str>> {
        let is_cut = self.0.first()? & TEXT_CUT != 0;
        let bytes = self.bytes()?;
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        Some(if is_cut { text + "…" } else { text })
    }

    /// The same, owned.
    pub fn text(&mut self) -> Option<String> {
        self.str().map(Into::into)
    }

    /// The next thread.
    pub fn thread(&mut self) -> Option<ThreadName> {
        self.array().map(|[head, first_ticks, name @ ..]: [u64; ThreadName::WORDS]| ThreadName {
            id: Head(head).detail(),
            first_ticks,
            name,
        })
    }

    /// The next text, as a path.
    pub fn path(&mut self) -> Option<PathBuf> {
        self.bytes().map(|bytes| OsStr::from_bytes(bytes).into())
    }

    /// The next clock pair.
    pub fn clock(&mut self) -> Option<ClockPair> {
        self.array().map(|[ticks, monotonic, wall]| ClockPair { ticks, monotonic, wall })
    }

    /// The next fault.
    pub fn fault(&mut self) -> Option<Fault> {
        let [code, value, is_stack_overflow, registers @ ..] = self.array::<{ Fault::WORDS }>()?;
        Some(Fault { code: code as i32, value, is_stack_overflow: is_stack_overflow != 0, registers })
    }

    /// The next totals.
    pub fn totals(&mut self) -> Option<Totals> {
        self.array().map(|[samples, bytes, blocks]| Totals { samples, bytes, blocks })
    }
}
