//! What a field's number measures.

use super::{Annotation, Metadata};

/// What a field's annotations say that its number measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// Nothing in particular.
    #[default]
    None,
    /// A length of time, in ticks of the chunk's clock.
    SpanInTicks,
    /// A length of time, in steps of this many nanoseconds.
    Span(i64),
    /// A reading of the chunk's clock.
    TimeInTicks,
    /// Milliseconds since the Unix epoch.
    TimeInMillis,
    /// A size.
    Bytes,
    /// A size.
    Bits,
    /// A rate.
    BytesPerSecond,
    /// A rate.
    BitsPerSecond,
    /// A share, with 1.0 for 100%.
    Percentage,
    /// A memory address.
    Address,
    /// A frequency.
    Hertz,
}

impl Metadata {
    /// The values of the annotation `jdk.jfr.NAME`, if it is among `annotations`.
    pub fn annotation<'a>(&self, annotations: &'a [Annotation], name: &str) -> Option<&'a [(String, String)]> {
        let is_it = |found: &&Annotation| self.types[found.type_index].name.strip_prefix("jdk.jfr.") == Some(name);
        annotations.iter().find(is_it).map(|found| &found.values[..])
    }

    /// The name for people that is among `annotations`.
    pub fn label<'a>(&self, annotations: &'a [Annotation]) -> Option<&'a str> {
        Some(&self.annotation(annotations, "Label")?.first()?.1)
    }

    pub(super) fn unit(&self, annotations: &[Annotation]) -> Unit {
        let value = |name| Some(self.annotation(annotations, name)?.first().map_or("", |(_, value)| value.as_str()));
        let is_rate = value("Frequency").is_some();
        match (value("Timespan"), value("Timestamp"), value("DataAmount")) {
            (Some("TICKS"), ..) => Unit::SpanInTicks,
            (Some("SECONDS"), ..) => Unit::Span(1_000_000_000),
            (Some("MILLISECONDS"), ..) => Unit::Span(1_000_000),
            (Some("MICROSECONDS"), ..) => Unit::Span(1_000),
            (Some(_), ..) => Unit::Span(1),
            (_, Some("TICKS"), _) => Unit::TimeInTicks,
            (_, Some(_), _) => Unit::TimeInMillis,
            _ if value("Percentage").is_some() => Unit::Percentage,
            (.., Some("BITS")) if is_rate => Unit::BitsPerSecond,
            (.., Some("BITS")) => Unit::Bits,
            (.., Some(_)) if is_rate => Unit::BytesPerSecond,
            (.., Some(_)) => Unit::Bytes,
            _ if value("MemoryAddress").is_some() => Unit::Address,
            _ if is_rate => Unit::Hertz,
            _ => Unit::None,
        }
    }
}
