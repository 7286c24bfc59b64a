//! Any event as one line, with its units.

use tailcone_jfr::metadata::Unit;
use tailcone_jfr::{Event, Object, Result, Value};

use crate::text::{Bytes, Precise, clipped, timestamp};
use crate::threads;

/// Longer texts are cut, to keep a line to a screen's width or two.
const MAX_TEXT_CHARACTERS: usize = 120;

/// What people call a thread, a class or a method.
fn name(object: &Object) -> Result<Option<String>> {
    let Some(own) = object.get("name")?.into_str() else {
        return Ok(threads::name(&Value::Object(*object))?.map(Into::into));
    };
    let class = object.get("type")?.get("name")?.into_str();
    Ok(Some(class.map_or(own.to_string(), |class| format!("{class}.{own}")).replace('/', ".")))
}

/// `name=value` for each field that has a value, but not the time, the thread and the stack.
pub fn line(event: &Event) -> Result<String> {
    let mut parts = Vec::new();
    for slot in event.slots() {
        let slot = slot?;
        let (field, value) = (slot.field(), slot.measured()?);
        let value = match value {
            _ if value.is_missing()
                || ["startTime", "eventThread", "sampledThread", "stackTrace"].contains(&field.name.as_str()) =>
            {
                None
            }
            Value::Span(0) if field.name == "duration" => None,
            Value::Null | Value::Array(_) => None,
            Value::Bool(flag) => Some(flag.to_string()),
            Value::Char(unit) => Some(String::from_utf16_lossy(&[unit])),
            Value::Span(nanos) => {
                Some(i64::try_from(nanos).map_or("forever".into(), |nanos| Precise(nanos).to_string()))
            }
            Value::Time(nanos) => Some(timestamp(nanos)),
            Value::Int(_) | Value::Unsigned(_) => value.as_i128().map(|number| match field.unit() {
                Unit::Bytes if number >= 0 => Bytes(number as u64).to_string(),
                Unit::Address => format!("{:#x}", number as u64),
                _ => number.to_string(),
            }),
            Value::Float(share) if field.unit() == Unit::Percentage => Some(format!("{:.1}%", 100.0 * share)),
            Value::Float(value) => Some(value.to_string()),
            Value::Str(text) => Some(format!("\"{}\"", clipped(&text, MAX_TEXT_CHARACTERS))),
            Value::Object(object) => name(&object)?,
        };
        parts.extend(value.map(|value| format!("{}={value}", field.name)));
    }
    Ok(parts.join(" "))
}
