//! The thread and the process that an event belongs to.

use std::borrow::Cow;

use tailcone_jfr::{Event, Result, Slot, Value};

/// The fields that may name it. A sample belongs to the thread that it was taken of.
pub const FIELDS: [&str; 2] = ["eventThread", "sampledThread"];

pub fn slot<'a>(event: &Event<'a>) -> Result<Option<Slot<'a>>> {
    FIELDS.iter().find_map(|field| event.slot(field).transpose()).transpose()
}

pub fn of<'a>(event: &Event<'a>) -> Result<Value<'a>> {
    slot(event)?.map_or(Ok(Value::Null), |slot| slot.value())
}

pub fn name<'a>(thread: &Value<'a>) -> Result<Option<Cow<'a, str>>> {
    Ok(thread.get("javaName")?.into_str().or(thread.get("osName")?.into_str()))
}

/// A process as it is shown, and as tailcone names the group of its threads.
pub fn process_title(name: &str, pid: i64) -> String {
    format!("{name} (pid {pid})")
}

/// The name and id of a thread's process, if its group is one of those.
pub fn process(thread: &Value) -> Result<Option<(String, i64)>> {
    let group = thread.get("group")?.get("name")?.into_str().unwrap_or_default();
    let parts = group.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (pid "));
    Ok(parts.and_then(|(name, pid)| Some((name.into(), pid.parse().ok()?))))
}
