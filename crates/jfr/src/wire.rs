//! Varints, strings and event framing.

use std::borrow::Cow;

use crate::{Error, Result};

pub(crate) const METADATA_EVENT: u64 = 0;
pub(crate) const CHECKPOINT_EVENT: u64 = 1;

/// The bit of each byte that says that a varint goes on.
const MORE_BITS: u64 = 0x8080_8080_8080_8080;
const OVERRUN: Error = Error::Damaged("a value runs past the end of its event");

/// A string as it stands in the file.
pub(crate) enum WireString<'a> {
    Null,
    Text(Cow<'a, str>),
    Pooled(u64),
}

/// The unread rest of an event.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some((first, rest)) = self.0.split_first_chunk() else { return Err(OVERRUN) };
        self.0 = rest;
        Ok(*first)
    }

    /// Seven bits a byte, except that a ninth byte holds eight.
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Ok(value | u64::from(self.byte()?) << 56)
    }

    #[inline(always)]
    pub fn skip_varint(&mut self) -> Result<()> {
        let Some(word) = self.0.first_chunk() else { return self.varint().map(drop) };
        // With no end among eight bytes, this gives nine.
        let len = (!u64::from_le_bytes(*word) & MORE_BITS).trailing_zeros() as usize / 8 + 1;
        let Some(rest) = self.0.get(len..) else { return Err(OVERRUN) };
        self.0 = rest;
        Ok(())
    }

    /// Skips them eight bytes at a time.
    #[inline]
    pub fn skip_varints(&mut self, mut count: usize) -> Result<()> {
        while count >= 8
            && let Some(word) = self.0.first_chunk::<8>().filter(|_| self.0.len() > 8)
        {
            let ends = !u64::from_le_bytes(*word) & MORE_BITS;
            let found = ((ends >> 7).wrapping_mul(0x0101_0101_0101_0101) >> 56) as usize;
            let (len, skipped) = if ends == 0 { (9, 1) } else { (8 - ends.leading_zeros() as usize / 8, found) };
            (self.0, count) = (&self.0[len..], count - skipped);
        }
        (0..count).try_for_each(|_| self.skip_varint())
    }

    /// A count of things that take at least a byte each, so it is safe to allocate or loop by.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        let count = self.varint()?;
        if count <= self.0.len() as u64 { Ok(count as usize) } else { Err(OVERRUN) }
    }

    fn counted_bytes(&mut self) -> Result<&'a [u8]> {
        let count = self.count()?;
        let (bytes, rest) = self.0.split_at(count);
        self.0 = rest;
        Ok(bytes)
    }

    pub fn string(&mut self) -> Result<WireString<'a>> {
        Ok(WireString::Text(match self.byte()? {
            0 => return Ok(WireString::Null),
            1 => "".into(),
            2 => return self.varint().map(WireString::Pooled),
            3 => String::from_utf8_lossy(self.counted_bytes()?),
            4 => {
                let units = (0..self.count()?).map(|_| self.varint().map(|unit| unit as u16));
                String::from_utf16_lossy(&units.collect::<Result<Vec<_>>>()?).into()
            }
            5 => self.counted_bytes()?.iter().copied().map(char::from).collect(),
            _ => return Err(Error::Damaged("a string has an unknown encoding")),
        }))
    }

    pub fn skip_string(&mut self) -> Result<()> {
        match self.0 {
            [3 | 5, rest @ ..] => {
                self.0 = rest;
                self.counted_bytes().map(drop)
            }
            _ => self.string().map(drop),
        }
    }

    /// Splits off the next event, and gives its type id and payload.
    #[inline(always)]
    pub fn event(&mut self) -> Result<(u64, Input<'a>)> {
        let mut after_size = *self;
        let (size, size_len) = (after_size.varint()?, self.0.len() - after_size.0.len());
        let Some((event, rest)) = self.0.split_at_checked(size as usize) else {
            return Err(Error::Damaged("an event runs past the end of its chunk"));
        };
        self.0 = rest;
        let mut event = Input(event.get(size_len..).unwrap_or_default());
        Ok((event.varint()?, event))
    }
}

#[inline(always)]
pub(crate) fn put_varint(out: &mut Vec<u8>, value: u64) {
    if value < 0x80 {
        return out.push(value as u8);
    }
    // Spreads the low 56 bits over eight bytes, by halves.
    let spread = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let spread = spread & 0x0000_3fff_0000_3fff | (spread & 0x0fff_c000_0fff_c000) << 2;
    let spread = spread & 0x007f_007f_007f_007f | (spread & 0x3f80_3f80_3f80_3f80) << 1;
    let continued = (value.ilog2() / 7).min(8);
    let end = out.len() + continued as usize + 1;
    out.extend_from_slice(&(spread | MORE_BITS >> (64 - 8 * continued)).to_le_bytes());
    if continued == 8 { out.push((value >> 56) as u8) } else { out.truncate(end) }
}

/// Always UTF-8, even when empty: it is the one form that every reader takes everywhere.
#[inline]
pub(crate) fn put_string(out: &mut Vec<u8>, text: &str) {
    out.push(3);
    put_varint(out, text.len() as u64);
    out.extend_from_slice(text.as_bytes());
}

/// Appends an event whose payload `body` writes. A failed body leaves `out` as it was.
#[inline]
pub(crate) fn put_event(out: &mut Vec<u8>, type_id: u64, body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    let start = out.len();
    out.push(0);
    put_varint(out, type_id);
    body(out).inspect_err(|_| out.truncate(start))?;
    let size = (out.len() - start) as u64;
    if size < 0x80 {
        out[start] = size as u8;
    } else {
        // The size counts its own bytes, so it gets a fixed width; over-long varints are legal.
        let size = size + 4;
        let group = |index: u32| (size >> (7 * index)) as u8 & 0x7f | if index < 4 { 0x80 } else { 0 };
        out.splice(start..=start, (0..5).map(group));
    }
    Ok(())
}
