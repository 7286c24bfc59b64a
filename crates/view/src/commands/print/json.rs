use std::fmt::Write;

use tailcone_jfr::metadata::Field;
use tailcone_jfr::{Event, Object, Result, Value};

use super::{Layout, Printer};

pub const OPENING: &str = "{\n  \"recording\": {\n    \"events\": [";
pub const CLOSING: &str = "]\n  }\n}";

impl<'a> Printer<'a> {
    /// In ASCII, as the JDK writes it.
    fn json_string(&mut self, text: &str) {
        self.out.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' | '/' => self.out.extend(['\\', character]),
                ' '..='\x7f' => self.out.push(character),
                '\n' | '\r' | '\t' => self.out.extend(character.escape_default()),
                '\x08' => self.put(&["\\b"]),
                '\x0c' => self.put(&["\\f"]),
                _ => character.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(self.out, "\\u{unit:04x}")),
            }
        }
        self.out.push('"');
    }

    fn json_break(&mut self, before: &str) {
        self.put(&[before]);
        if self.layout == Layout::Json {
            self.put(&["\n"]);
            self.begin_line(&[]);
        }
    }

    fn json_braces(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.indented(|this| {
            this.json_break("{");
            write(this)
        })?;
        self.json_break("");
        self.put(&["}"]);
        Ok(())
    }

    fn json_fields(&mut self, object: Object<'a>) -> Result<()> {
        self.json_braces(|this| {
            object.slots().enumerate().try_for_each(|(index, slot)| {
                let slot = slot?;
                if index > 0 {
                    this.json_break(", ");
                }
                this.json_string(&slot.field().name);
                this.put(&[": "]);
                this.json_value(slot.field(), slot.measured()?)
            })
        })
    }

    fn json_value(&mut self, field: &Field, value: Value<'a>) -> Result<()> {
        match self.without_cycle(value) {
            Value::Object(object) => self.structure(object, |this| this.json_fields(object))?,
            Value::Array(items) => {
                self.put(&["["]);
                for (index, item) in items.take(self.shown_items(field)).enumerate() {
                    self.put(&[if index > 0 { ", " } else { "" }]);
                    self.json_value(field, item?)?;
                }
                self.put(&["]"]);
            }
            Value::Float(float) if !float.is_finite() => self.put(&["null"]),
            text @ (Value::Str(_) | Value::Char(_) | Value::Span(_) | Value::Time(_)) => {
                self.json_string(&self.scalar(field, text))
            }
            plain => self.put(&[&self.scalar(field, plain)]),
        }
        Ok(())
    }

    pub(super) fn json_event(&mut self, event: Event<'a>, is_first: bool) -> Result<()> {
        let is_document = self.layout == Layout::Json;
        self.put(&[if is_document && !is_first { ", " } else { "" }]);
        self.json_braces(|this| {
            this.put(&["\"type\": "]);
            this.json_string(&event.declared().name);
            this.json_break(", ");
            this.put(&["\"values\": "]);
            this.json_fields(*event)
        })?;
        self.put(&[if is_document { "" } else { "\n" }]);
        Ok(())
    }
}
