//! Numbers and recorded text, as people read them.

use std::fmt::{self, Display, Formatter};
use std::hash::Hasher;
use std::time::{Duration, UNIX_EPOCH};

/// Recorded text that stays text in a terminal: control characters are shown, not obeyed.
pub struct Plain<'a>(pub &'a str);

impl Display for Plain<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let reorders_text = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        self.0.chars().try_for_each(|character| {
            if character.is_control() || reorders_text(character) {
                character.escape_default().fmt(out)
            } else {
                character.fmt(out)
            }
        })
    }
}

/// The start of a text, with a mark if there is more.
pub fn clipped(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// A size to three digits or so: `512 B`, `1.25 GiB`.
pub struct Bytes(pub u64);

impl Display for Bytes {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let power = self.0.max(1).ilog2() / 10;
        let value = self.0 as f64 / (1_u64 << (10 * power)) as f64;
        let decimals = if power == 0 || value >= 99.95 {
            0
        } else if value >= 9.995 {
            1
        } else {
            2
        };
        out.pad(&format!("{value:.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize]))
    }
}

/// A length of time in nanoseconds.
pub struct Span(pub i64);

impl Display for Span {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.0.max(0) / 1_000_000 {
            millis @ ..1_000 => write!(out, "{millis} ms"),
            millis @ ..120_000 => write!(out, "{:.1} s", millis as f64 / 1e3),
            millis @ ..7_200_000 => write!(out, "{} min {} s", millis / 60_000, millis / 1_000 % 60),
            millis => write!(out, "{} h {} min", millis / 3_600_000, millis / 60_000 % 60),
        }
    }
}

/// A length of time in nanoseconds, to three digits or so however short it is.
pub struct Precise(pub i64);

impl Display for Precise {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (scale, unit) = [(1e9, "s"), (1e6, "ms"), (1e3, "us")]
            .into_iter()
            .find(|&(scale, _)| self.0.unsigned_abs() as f64 >= scale)
            .unwrap_or((1.0, "ns"));
        let value = self.0 as f64 / scale;
        write!(
            out,
            "{value:.0$} {unit}",
            if scale == 1.0 || value >= 100.0 {
                0
            } else if value >= 10.0 {
                1
            } else {
                2
            }
        )
    }
}

/// Nanoseconds since the Unix epoch, as in `2027-01-01T09:30:00.250Z`.
pub fn timestamp(nanos: i128) -> String {
    match u64::try_from(nanos) {
        Ok(nanos) => humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_nanos(nanos)).to_string(),
        Err(_) => format!("{} s from 1970", nanos / 1_000_000_000),
    }
}

/// With commas between thousands.
pub fn grouped(number: i128) -> String {
    let digits = number.unsigned_abs().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if number < 0 { "-" } else { "" }, groups.join(","))
}

/// A number of things: `1 sample`, `2,048 samples`.
pub struct Count(pub u64, pub &'static str);

impl Display for Count {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let plural = if self.0 == 1 {
            ""
        } else if self.1.ends_with('s') {
            "es"
        } else {
            "s"
        };
        out.pad(&format!("{} {}{plural}", grouped(self.0.into()), self.1))
    }
}

/// The 64-bit FNV-1a hash, which is the same on every machine and in every release.
pub fn fnv(bytes: impl Iterator<Item = u8>) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    bytes.for_each(|byte| hasher.write_u8(byte));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_well() {
        assert_eq!(
            [0, 1023, 1536, 100 << 20, u64::MAX].map(|size| Bytes(size).to_string()),
            ["0 B", "1023 B", "1.50 KiB", "100 MiB", "16.0 EiB"]
        );
        assert_eq!(
            [Count(1, "sample"), Count(1_234_567, "process")].map(|count| count.to_string()),
            ["1 sample", "1,234,567 processes"]
        );
        assert_eq!(Plain("a\x1b[2Jé\n").to_string(), "a\\u{1b}[2Jé\\n");
    }
}
