//! Amounts and times as people type them.

use tailcone_jfr::Recording;

const TIME_UNITS: [(&str, f64); 8] =
    [("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 6e10), ("min", 6e10), ("h", 3.6e12), ("d", 8.64e13)];
/// As in the tables, a kB has 1,024 bytes.
const OTHER_UNITS: [(&str, f64); 12] = [
    ("k", 1024.0),
    ("M", 1_048_576.0),
    ("g", 1_073_741_824.0),
    ("", 1.0),
    ("%", 0.01),
    ("b", 1.0),
    ("kb", 1024.0),
    ("kib", 1024.0),
    ("mb", 1_048_576.0),
    ("mib", 1_048_576.0),
    ("gb", 1_073_741_824.0),
    ("gib", 1_073_741_824.0),
];

fn parse(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let number = text.trim_end_matches(|character: char| character.is_alphabetic() || character == '%');
    let typed = &text[number.len()..];
    // Case matters only between minutes and megabytes.
    let is_meant =
        |unit: &str| if typed.eq_ignore_ascii_case("m") { unit == typed } else { unit.eq_ignore_ascii_case(typed) };
    let (_, scale) = units.iter().find(|(unit, _)| is_meant(unit))?;
    Some(number.trim().parse::<f64>().ok()? * scale)
}

/// In bytes, nanoseconds or shares of 1, and whether it is a length of time.
pub fn parse_amount(text: &str) -> Option<(f64, bool)> {
    parse(text, &OTHER_UNITS).map(|amount| (amount, false)).or_else(|| Some((parse(text, &TIME_UNITS)?, true)))
}

/// Nanoseconds since the Unix epoch, from a time, a span after the recording's start, or a negative one before its end.
pub fn parse_time(text: &str, recording: &Recording) -> Option<i64> {
    let Some(nanos) = parse(text, &TIME_UNITS) else {
        return text.parse::<jiff::Timestamp>().ok()?.as_nanosecond().try_into().ok();
    };
    let span = recording.span();
    Some(if text.starts_with('-') { span.end } else { span.start }.saturating_add(nanos as i64))
}
