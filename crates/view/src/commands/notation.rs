//! Numbers and times in the notation of the JDK's `jfr` tool, so that scripts written for that keep working.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use tailcone_jfr::metadata::Unit;

use crate::Plain;

const SECOND: u128 = 1_000_000_000;

/// With so many decimals. Java rounds the shortest decimal form, and halves upwards.
pub fn fixed(value: f64, decimals: usize) -> String {
    let shortest = value.to_string();
    let is_half = shortest.split_once('.').is_some_and(|(_, fraction)| fraction.get(decimals..) == Some("5"));
    let nudged = if !is_half {
        value
    } else if value < 0.0 {
        value.next_down()
    } else {
        value.next_up()
    };
    format!("{nudged:.decimals$}")
}

/// The shortest decimal that reads back as `value`. Of two that are equally near, Java takes the even one.
fn shortest_single(value: f32) -> f64 {
    let shortest = format!("{value:e}");
    let decimals = shortest.split_once('.').and_then(|(_, rest)| rest.find('e')).unwrap_or(0);
    let nearest = Some(format!("{value:.decimals$e}")).filter(|nearest| nearest.parse() == Ok(value));
    nearest.unwrap_or(shortest).parse().unwrap_or(value.into())
}

/// As Java writes a `double`, or a `float` if `is_single`.
pub fn float(value: f64, is_single: bool) -> String {
    if !value.is_finite() {
        return value.to_string().replace("inf", "Infinity");
    }
    let value = if is_single { shortest_single(value as f32) } else { value };
    let mut text =
        if value == 0.0 || (1e-3..1e7).contains(&value.abs()) { value.to_string() } else { format!("{value:E}") };
    if !text.contains('.') {
        text.insert_str(text.find('E').unwrap_or(text.len()), ".0");
    }
    text
}

/// To three digits, or in two units from a minute on.
pub fn span(nanos: i128) -> String {
    let (sign, nanos) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
    let step = match (nanos, nanos / SECOND) {
        (0, _) => return "0 s".into(),
        (..1_000, _) => 1,
        (_, ..60) => 10_u128.pow(nanos.ilog10() - 2),
        (_, ..3_600) => SECOND,
        (_, ..86_400) => 60 * SECOND,
        _ => 3_600 * SECOND,
    };
    let rounded = (nanos + step / 2) / step * step;
    let seconds = rounded / SECOND;
    match seconds {
        0 => format!("{sign}{:.*} ms", 8 - rounded.ilog10().max(2) as usize, rounded as f64 / 1e6),
        1..60 => format!("{sign}{:.*} s", 2 - seconds.ilog10() as usize, rounded as f64 / 1e9),
        60..3_600 => format!("{sign}{} m {} s", seconds / 60, seconds % 60),
        3_600..86_400 => format!("{sign}{} h {} m", seconds / 3_600, seconds / 60 % 60),
        _ => format!("{sign}{} d {} h", seconds / 86_400, seconds / 3_600 % 24),
    }
}

/// As `PT1M2.5S`.
pub fn iso_span(nanos: i128) -> String {
    let (sign, nanos) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
    let larger = [(nanos / SECOND / 3_600, 'H'), (nanos / SECOND / 60 % 60, 'M')].into_iter().filter(|part| part.0 > 0);
    let mut text: String = larger.map(|(count, unit)| format!("{sign}{count}{unit}")).collect();
    if nanos % (60 * SECOND) > 0 || text.is_empty() {
        let seconds = format!("{}.{:09}", nanos / SECOND % 60, nanos % SECOND);
        text += &format!("{sign}{}S", seconds.trim_end_matches('0').trim_end_matches('.'));
    }
    format!("PT{text}")
}

fn zone(utc_offset: i32) -> Offset {
    Offset::from_seconds(utc_offset).unwrap_or(Offset::UTC)
}

/// `None` for a time that is missing, or more than 8,000 years away.
pub fn civil(nanos: i128, utc_offset: i32) -> Option<DateTime> {
    let seconds = i64::try_from(nanos.div_euclid(SECOND as i128)).ok()?;
    Some(zone(utc_offset).to_datetime(Timestamp::new(seconds, nanos.rem_euclid(SECOND as i128) as i32).ok()?))
}

/// As `2027-01-01T09:30:00.250+01:00`, with as few groups of digits as it needs.
pub fn iso_time(nanos: i128, utc_offset: i32) -> String {
    let Some(time) = civil(nanos, utc_offset) else { return "-999999999-01-01T00:00+18:00".into() };
    let mut text = format!("{time:.9}");
    while text.ends_with("000") {
        text.truncate(text.len() - 3);
    }
    let text = text.strip_suffix(":00.").or(text.strip_suffix('.')).unwrap_or(&text);
    match zone(utc_offset).seconds() / 60 {
        0 => format!("{text}Z"),
        minutes => {
            format!("{text}{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
        }
    }
}

/// A number with its unit, if that has a notation of its own.
pub fn amount(unit: Unit, whole: i64, exact: f64, is_exact: bool) -> Option<String> {
    let (noun, small, large, rate) = match unit {
        Unit::Percentage => return Some(fixed(100.0 * exact, if is_exact { 9 } else { 2 }) + "%"),
        Unit::Address => return Some(format!("0x{whole:08X}")),
        Unit::Bytes => ("byte", if whole.unsigned_abs() == 1 { "byte" } else { "bytes" }, "B", ""),
        Unit::Bits => ("bit", if whole.unsigned_abs() == 1 { "bit" } else { "bits" }, "bit", ""),
        Unit::BytesPerSecond => ("byte", "byte/s", "B/s", "/s"),
        Unit::BitsPerSecond => ("bit", "bps", "bps", "/s"),
        _ => return None,
    };
    Some(match whole.unsigned_abs().max(1).ilog2() as usize / 10 {
        _ if is_exact => format!("{whole} {noun}{}{rate}", if whole > 1 { "s" } else { "" }),
        0 => format!("{whole} {small}"),
        _ if whole == i64::MIN => "N/A".into(),
        power => format!(
            "{} {}{large}",
            fixed(whole as f64 / (1_u64 << (10 * power)) as f64, 1),
            &"kMGTPE"[power - 1..power]
        ),
    })
}

/// Recorded text that keeps its lines and tabs, and is otherwise [`Plain`].
pub struct Lines<'a>(pub &'a str);

impl std::fmt::Display for Lines<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.0.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return out.write_str(self.0);
        }
        self.0.split_inclusive(['\n', '\t']).try_for_each(|piece| {
            let text = piece.strip_suffix("\r\n").or(piece.strip_suffix(['\n', '\t'])).unwrap_or(piece);
            write!(out, "{}{}", Plain(text), &piece[text.len()..])
        })
    }
}
