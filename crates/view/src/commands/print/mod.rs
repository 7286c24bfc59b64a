//! Every field of every event, in the layouts of `jfr print`.

mod contexts;
mod json;
mod line;
mod text;
mod xml;

use std::io::Write;

use foldhash::HashMap;
use tailcone_jfr::metadata::Field;
use tailcone_jfr::{Chunk, Error, Event, Object, Recording, Result, Value};

use crate::commands::{Filter, names, notation};
use contexts::Contexts;

/// A chain of references to an old object is the deepest real value, at up to 400.
const MAX_DEPTH: usize = 1000;
/// Constants can refer to each other so that a small file would print without end.
const MAX_EVENT_BYTES: usize = 256 << 20;
const MAX_REMEMBERED_BYTES: usize = 32 << 20;
const BATCH_BYTES: usize = 64 << 10;

/// How events are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// For people.
    Text,
    /// The same, with numbers and times in full.
    Exact,
    /// For people, with one line for each event.
    Lines,
    /// One JSON document.
    Json,
    /// One JSON object on each line.
    JsonLines,
    /// One XML document.
    Xml,
}

/// Writes the events of one chunk.
struct Printer<'a> {
    chunk: &'a Chunk<'a>,
    layout: Layout,
    stack_depth: usize,
    out: String,
    indent: usize,
    /// The structs that are being written, outermost first.
    open: Vec<(usize, Option<u64>)>,
    /// How many cycles have been broken. Text in which one was depends on where it stands.
    cycles: u64,
    /// Text by its type or field, its bits and its indent.
    remembered: HashMap<(usize, u64, usize), Box<str>>,
    remembered_bytes: usize,
}

impl<'a> Printer<'a> {
    fn put(&mut self, parts: &[&str]) {
        parts.iter().for_each(|part| self.out.push_str(part));
    }

    fn begin_line(&mut self, parts: &[&str]) {
        self.out.extend(std::iter::repeat_n("  ", self.indent));
        self.put(parts);
    }

    fn indented(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.indent += 1;
        write(self).inspect(|()| self.indent -= 1)
    }

    /// Null in place of a constant that is being written already.
    fn without_cycle(&mut self, value: Value<'a>) -> Value<'a> {
        let is_open =
            |object: Object| object.key().is_some() && self.open.contains(&(object.type_index(), object.key()));
        if value.as_object().is_some_and(is_open) {
            self.cycles += 1;
            return Value::Null;
        }
        value
    }

    /// Writes a struct with `write`, unless its text is known.
    fn structure(&mut self, object: Object<'a>, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.open.len() > MAX_DEPTH || self.out.len() > MAX_EVENT_BYTES {
            return Err(Error::Damaged("an event nests deeper than 1,000 levels, or prints as more than 256 MiB"));
        }
        self.remember(object.key().map(|key| (std::ptr::from_ref(object.declared()).addr(), key)), |this| {
            this.open.push((object.type_index(), object.key()));
            write(this).inspect(|()| _ = this.open.pop())
        })
    }

    /// Has `write` write the value of a type or a field, given as its address and its bits, unless that text is known.
    #[inline]
    fn remember(&mut self, value: Option<(usize, u64)>, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let key = value.map(|(owner, bits)| (owner, bits, self.indent));
        if let Some(text) = key.and_then(|key| self.remembered.get(&key)) {
            self.out.push_str(text);
            return Ok(());
        }
        let (start, cycles) = (self.out.len(), self.cycles);
        write(self)?;
        if let Some(key) = key.filter(|_| self.cycles == cycles) {
            self.remembered_bytes += self.out.len() - start + size_of_val(&key) * 2;
            if self.remembered_bytes > MAX_REMEMBERED_BYTES {
                (self.remembered, self.remembered_bytes) = Default::default();
            }
            self.remembered.insert(key, self.out[start..].into());
        }
        Ok(())
    }

    /// How many of an array's items are written.
    fn shown_items(&self, field: &Field) -> usize {
        if names::simple(&self.chunk.metadata().types()[field.type_index].name) == "StackFrame" {
            self.stack_depth
        } else {
            usize::MAX
        }
    }

    /// A value that is no struct or array, as Java would write it.
    fn scalar(&self, field: &Field, value: Value<'a>) -> std::borrow::Cow<'a, str> {
        match value {
            Value::Str(text) => return text,
            Value::Null | Value::Object(_) | Value::Array(_) => return "null".into(),
            Value::Bool(flag) => return if flag { "true" } else { "false" }.into(),
            Value::Int(int) => int.to_string(),
            Value::Unsigned(int) => int.to_string(),
            Value::Char(unit) => String::from_utf16_lossy(&[unit]),
            Value::Float(float) => {
                notation::float(float, self.chunk.metadata().types()[field.type_index].name == "float")
            }
            Value::Span(nanos) => notation::iso_span(nanos),
            Value::Time(nanos) => notation::iso_time(nanos, self.chunk.metadata().utc_offset),
        }
        .into()
    }
}

/// Writes the events that pass, those of each chunk in the order in which they ended.
pub fn print(
    recording: &Recording,
    filter: &Filter,
    layout: Layout,
    stack_depth: usize,
    out: &mut impl Write,
) -> Result<()> {
    let (opening, closing) = match layout {
        Layout::Json => (json::OPENING, json::CLOSING),
        Layout::Xml => (xml::OPENING, xml::CLOSING),
        _ => ("", ""),
    };
    out.write_all(opening.as_bytes())?;
    let mut is_first = true;
    recording.each_chunk(|chunk| {
        let (mut sieve, mut contexts, mut events) =
            (filter.within(chunk), Contexts::new(chunk), Vec::<(i64, Event)>::new());
        for event in chunk.events() {
            let event = event?;
            contexts.offer(event)?;
            if sieve.passes(&event)? {
                events.push((event.end_ticks()?, event));
            }
        }
        events.sort_by_key(|&(end, _)| end);
        contexts.sort();
        let indent = if opening.is_empty() { 0 } else { 2 };
        let (open, remembered) = Default::default();
        let mut printer = Printer {
            chunk,
            layout,
            stack_depth,
            out: String::new(),
            indent,
            open,
            cycles: 0,
            remembered,
            remembered_bytes: 0,
        };
        for (_, event) in events {
            match layout {
                Layout::Text | Layout::Exact => printer.text_event(event, contexts.around(&event)?)?,
                Layout::Json | Layout::JsonLines => printer.json_event(event, std::mem::take(&mut is_first))?,
                Layout::Xml => printer.xml_event(event)?,
                Layout::Lines => printer.line(event)?,
            }
            if printer.out.len() > BATCH_BYTES {
                out.write_all(printer.out.as_bytes())?;
                printer.out.clear();
            }
        }
        Ok(out.write_all(printer.out.as_bytes())?)
    })?;
    Ok(out.write_all(closing.as_bytes())?)
}
