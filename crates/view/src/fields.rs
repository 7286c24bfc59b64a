//! Any event as one line, with its units.

use tailcone_jfr::metadata::Field;
use tailcone_jfr::{Event, Object, Result, Value};

use crate::text::{Bytes, Precise};

/// Longer texts are cut, to keep a line to a screen's width or two.
const MAX_TEXT_CHARACTERS: usize = 120;

/// The `value` of one of a field's annotations: empty if it has none, and `None` if there is no such annotation.
fn annotation<'a>(owner: &Object<'a>, field: &'a Field, name: &str) -> Option<&'a str> {
    let types = owner.chunk().metadata().types();
    let found = field
        .annotations
        .iter()
        .find(|annotation| types[annotation.type_index].name.strip_prefix("jdk.jfr.") == Some(name))?;
    Some(found.values.first().map_or("", |(_, value)| value))
}

fn number(owner: &Object, field: &Field, number: i64) -> Option<String> {
    let has = |name| annotation(owner, field, name);
    let nanos = has("Timespan").map(|unit| match unit {
        "TICKS" => owner.chunk().header().nanos(number),
        "MICROSECONDS" => number.saturating_mul(1_000),
        "MILLISECONDS" => number.saturating_mul(1_000_000),
        "SECONDS" => number.saturating_mul(1_000_000_000),
        _ => number,
    });
    Some(match nanos {
        _ if number == i64::MIN || number == 0 && field.name == "duration" => return None,
        Some(nanos) => Precise(nanos).to_string(),
        None if has("DataAmount") == Some("BYTES") && number >= 0 => Bytes(number as u64).to_string(),
        None if has("MemoryAddress").is_some() => format!("{number:#x}"),
        None if has("Unsigned").is_some() => (number as u64).to_string(),
        None => number.to_string(),
    })
}

/// What people call a thread, a class or a method.
fn name(object: &Object) -> Result<Option<String>> {
    let own =
        object.get("name")?.into_str().or(object.get("javaName")?.into_str()).or(object.get("osName")?.into_str());
    let class = object.get("type")?.get("name")?.into_str();
    Ok(own.map(|own| class.map_or(own.to_string(), |class| format!("{class}.{own}")).replace('/', ".")))
}

/// `name=value` for each field that has a value, but not the time, the thread and the stack.
pub fn line(event: &Event) -> Result<String> {
    let mut parts = Vec::new();
    for field in event
        .declared()
        .fields
        .iter()
        .filter(|field| !["startTime", "eventThread", "stackTrace"].contains(&field.name.as_str()))
    {
        let value = match event.get(&field.name)? {
            Value::Null | Value::Array(_) => None,
            Value::Bool(flag) => Some(flag.to_string()),
            Value::Int(value) => number(event, field, value),
            Value::Float(value) if value.is_nan() => None,
            Value::Float(value) if annotation(event, field, "Percentage").is_some() => {
                Some(format!("{:.1}%", 100.0 * value))
            }
            Value::Float(value) => Some(value.to_string()),
            Value::Str(text) => Some(match text.char_indices().nth(MAX_TEXT_CHARACTERS) {
                Some((end, _)) => format!("\"{}…\"", &text[..end]),
                None => format!("\"{text}\""),
            }),
            Value::Object(object) => name(&object)?,
        };
        parts.extend(value.map(|value| format!("{}={value}", field.name)));
    }
    Ok(parts.join(" "))
}
