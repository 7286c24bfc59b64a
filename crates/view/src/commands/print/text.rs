use tailcone_jfr::metadata::{Field, Unit};
use tailcone_jfr::{Event, Object, Result, Slot, Value};

use super::contexts::is_contextual;
use super::{Layout, MAX_DEPTH, Printer};
use crate::commands::names::{self, text_of, type_of};
use crate::commands::notation;
use crate::commands::notation::Lines;

fn line_suffix(frame: Object) -> Result<String> {
    let line = frame.get("lineNumber")?.as_i64().filter(|&line| line >= 0);
    Ok(line.map_or(String::new(), |line| format!(" line: {line}")))
}

/// The JDK's types that take one line.
fn one_line(object: Object) -> Result<Option<String>> {
    let value = &Value::Object(object);
    Ok(Some(match names::kind(&object) {
        "Thread" => {
            let (name, kind, id) = names::thread(value)?;
            let is_virtual = object.get("virtual")?.as_bool() == Some(true);
            format!("\"{name}\" ({kind} = {id}{})", if is_virtual { ", virtual" } else { "" })
        }
        "Class" => {
            let loader = object.get("classLoader")?;
            let loader = loader.get("name")?.into_str().map_or_else(|| type_of(&loader), |name| Ok(name.into()))?;
            format!("{} (classLoader = {loader})", names::class(value, "")?)
        }
        "ClassLoader" if object.get("type")?.is_missing() => "null".into(),
        "ClassLoader" => format!("{} (id = {})", type_of(value)?, object.key().unwrap_or(0) as i64),
        "Method" => names::method(value)?,
        "StackFrame" => names::method(&object.get("method")?)? + &line_suffix(object)?,
        _ => return Ok(None),
    }))
}

impl<'a> Printer<'a> {
    fn recorded(&mut self, text: &str) {
        _ = std::fmt::Write::write_fmt(&mut self.out, format_args!("{}", Lines(text)));
    }

    fn text_scalar(&self, field: &Field, value: Value<'a>) -> String {
        let is_exact = self.layout == Layout::Exact;
        let amount = |whole, exact| notation::amount(field.unit(), whole, exact, is_exact);
        let special = match value {
            _ if value.is_missing() => Some("N/A".into()),
            Value::Str(ref text) => Some(format!("\"{text}\"")),
            Value::Span(Value::FOREVER) => Some("Forever".into()),
            Value::Span(nanos) if is_exact => Some(notation::fixed(nanos as f64 / 1e9, 9) + " s"),
            Value::Span(nanos) => Some(notation::span(nanos)),
            Value::Time(nanos) => {
                Some(notation::civil(nanos, self.chunk.metadata().utc_offset).map_or("N/A".into(), |time| {
                    format!("{:.*} ({})", if is_exact { 9 } else { 3 }, time.time(), time.date())
                }))
            }
            Value::Int(int) => amount(int, int as f64),
            Value::Unsigned(int) => amount(int as i64, int as f64),
            Value::Float(float) => amount(float as i64, float),
            _ => None,
        };
        special.unwrap_or_else(|| {
            self.scalar(field, value).into_owned() + if field.unit() == Unit::Hertz { " Hz" } else { "" }
        })
    }

    fn text_block(&mut self, [open, close]: [&str; 2], write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.put(&[open, "\n"]);
        self.indented(write)?;
        self.begin_line(&[close]);
        Ok(())
    }

    fn text_value(&mut self, field: &Field, value: Value<'a>) -> Result<()> {
        match self.without_cycle(value) {
            Value::Object(object) => self.structure(object, |this| match one_line(object)? {
                Some(line) => Ok(line).map(|line| this.recorded(&line)),
                None => {
                    this.text_block(["{", "}"], |this| object.slots().try_for_each(|slot| this.text_field("", slot?)))
                }
            }),
            Value::Array(mut items) => self.text_block(["[", "]"], |this| {
                while let Some(item) = items.next() {
                    this.begin_line(&[]);
                    this.text_value(field, item?)?;
                    this.put(&[if items.len() > 0 { ", \n" } else { "\n" }]);
                }
                Ok(())
            }),
            plain => Ok(self.text_scalar(field, plain)).map(|text| self.recorded(&text)),
        }
    }

    fn text_name(&mut self, prefix: &str, field: &Field) {
        self.begin_line(&[]);
        [prefix, &field.name, " = "].into_iter().for_each(|part| self.recorded(part));
    }

    fn text_field(&mut self, prefix: &str, slot: Slot<'a>) -> Result<()> {
        self.text_name(prefix, slot.field());
        self.text_value(slot.field(), slot.measured()?)?;
        self.put(&["\n"]);
        Ok(())
    }

    fn text_stack(&mut self, stack: Object<'a>) -> Result<()> {
        let (mut shown, mut seen) = (0, 0);
        for frame in names::frames(&Value::Object(stack))? {
            let Some(frame) = frame?.as_object().filter(|_| shown < self.stack_depth) else { break };
            seen += 1;
            let Some(method) = frame.get("method")?.as_object() else { continue };
            if method.get("hidden")?.as_bool() != Some(true) {
                self.begin_line(&[]);
                self.structure(method, |this| names::method(&Value::Object(method)).map(|name| this.recorded(&name)))?;
                self.put(&[&line_suffix(frame)?, "\n"]);
                shown += 1;
            }
        }
        if seen == self.stack_depth || stack.get("truncated")?.as_bool() == Some(true) {
            self.begin_line(&["...\n"]);
        }
        Ok(())
    }

    /// An old object, and then each that refers to the one before.
    fn text_chain(&mut self, mut object: Value<'a>, mut length: Option<i64>) -> Result<()> {
        self.begin_line(&[]);
        for _ in 0..MAX_DEPTH {
            if !object.get("type")?.is_missing() {
                let length = length.filter(|&length| length > 0).map_or(String::new(), |length| length.to_string());
                let description =
                    object.get("description")?.into_str().map_or(String::new(), |text| format!(" {text}"));
                self.recorded(&(names::class(&object.get("type")?, &length)? + &description));
            }
            self.put(&["\n"]);
            let referrer = object.get("referrer")?;
            if referrer.is_missing() {
                break;
            }
            if referrer.get("skip")?.as_i64() > Some(0) {
                self.begin_line(&["...\n"]);
            }
            let (array, field) = (referrer.get("array")?, referrer.get("field")?);
            let index = array.get("index")?.as_i64().map_or(String::new(), |index| format!("[{index}]"));
            self.begin_line(&[]);
            self.recorded(&(if field.is_missing() { index } else { text_of(&field, "name")? } + " : "));
            (object, length) = (referrer.get("object")?, array.get("size")?.as_i64());
        }
        Ok(())
    }

    /// Writes one of an event's own fields. Most of their lines come again and again.
    fn text_line(&mut self, event: Event<'a>, slot: Slot<'a>) -> Result<()> {
        let (field, types) = (slot.field(), self.chunk.metadata().types());
        if types[field.type_index].name.ends_with(".OldObject") && slot.value()?.as_object().is_some() {
            self.text_name("", field);
            let (object, length) = (slot.value()?, event.get("arrayElements")?.as_i64());
            return self.text_block([" [", "]\n"], |this| this.text_chain(object, length));
        }
        let bits = match (field.unit(), self.layout) {
            (Unit::TimeInTicks, Layout::Text) => match slot.measured()? {
                Value::Time(nanos) => i64::try_from(nanos).ok().map(|nanos| nanos.div_euclid(1_000_000) as u64),
                _ => None,
            },
            (Unit::TimeInTicks | Unit::SpanInTicks, _) => slot.bits().filter(|&bits| bits == 0),
            _ => slot.bits(),
        };
        self.remember(bits.map(|bits| (std::ptr::from_ref(field).addr(), bits)), |this| {
            match (field.name.as_str(), slot.value()?) {
                ("duration", Value::Int(0)) | ("eventThread" | "stackTrace", Value::Null) => Ok(()),
                ("stackTrace", Value::Object(stack)) => {
                    this.begin_line(&["stackTrace = "]);
                    this.text_block(["[", "]\n"], |this| this.text_stack(stack))
                }
                _ => this.text_field("", slot),
            }
        })
    }

    fn text_fields(&mut self, event: Event<'a>) -> Result<()> {
        let (mut thread, mut stack) = (None, None);
        for slot in event.slots() {
            let slot = slot?;
            match slot.field().name.as_str() {
                "eventThread" => thread = Some(slot),
                "stackTrace" => stack = Some(slot),
                _ => self.text_line(event, slot)?,
            }
        }
        thread.into_iter().chain(stack).try_for_each(|slot| self.text_line(event, slot))
    }

    pub(super) fn text_event(&mut self, event: Event<'a>, contexts: &[Event<'a>]) -> Result<()> {
        self.recorded(&event.declared().name);
        self.text_block([" {", "}\n\n"], |this| {
            for context in contexts {
                let prefix = format!("Context: {}.", names::simple(&context.declared().name));
                for slot in context.slots() {
                    let slot = slot?;
                    if is_contextual(this.chunk.metadata(), slot.field()) {
                        this.text_field(&prefix, slot)?;
                    }
                }
            }
            this.text_fields(event)
        })
    }
}
