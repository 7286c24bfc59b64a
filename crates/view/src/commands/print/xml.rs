use std::fmt::Write;

use tailcone_jfr::metadata::Field;
use tailcone_jfr::{Event, Object, Result, Value};

use super::Printer;

pub const OPENING: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>
<recording xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">
  <events>
";
pub const CLOSING: &str = "  </events>\n</recording>\n";

impl<'a> Printer<'a> {
    fn xml_text(&mut self, text: &str) {
        for character in text.chars() {
            match character {
                '"' => self.put(&["&quot;"]),
                '&' => self.put(&["&amp;"]),
                '\'' => self.put(&["&apos;"]),
                '<' => self.put(&["&lt;"]),
                '>' => self.put(&["&gt;"]),
                ' '..='\x7f' | '\n' | '\r' | '\t' => self.out.push(character),
                // XML has no way to write the other control characters.
                ..' ' => self.put(&["&#65533;"]),
                _ => _ = write!(self.out, "&#{};", u32::from(character)),
            }
        }
    }

    fn xml_open(&mut self, element: &str, (attribute, text): (&str, &str)) {
        self.begin_line(&["<", element, " ", attribute, "=\""]);
        self.xml_text(text);
        self.put(&["\""]);
    }

    fn xml_fields(&mut self, object: Object<'a>) -> Result<()> {
        self.put(&[">\n"]);
        self.indented(|this| {
            object.slots().try_for_each(|slot| {
                let slot = slot?;
                this.xml_value(slot.field(), ("name", &slot.field().name), slot.measured()?)
            })
        })
    }

    fn xml_value(&mut self, field: &Field, place: (&str, &str), value: Value<'a>) -> Result<()> {
        let declared = &self.chunk.metadata().types()[field.type_index];
        let element = match value {
            Value::Array(_) => "array",
            _ if !declared.fields.is_empty() && !declared.simple => "struct",
            _ => "value",
        };
        self.xml_open(element, place);
        match self.without_cycle(value) {
            Value::Null => {
                self.put(&[" xsi:nil=\"true\"/>\n"]);
                return Ok(());
            }
            Value::Object(object) => {
                self.structure(object, |this| this.xml_fields(object))?;
                self.begin_line(&[]);
            }
            Value::Array(items) => {
                self.put(&[" size=\"", &items.len().to_string(), "\">\n"]);
                let mut items = items.take(self.shown_items(field)).enumerate();
                self.indented(|this| {
                    items.try_for_each(|(index, item)| this.xml_value(field, ("index", &index.to_string()), item?))
                })?;
                self.begin_line(&[]);
            }
            plain => {
                self.put(&[">"]);
                self.xml_text(&self.scalar(field, plain));
            }
        }
        self.put(&["</", element, ">\n"]);
        Ok(())
    }

    pub(super) fn xml_event(&mut self, event: Event<'a>) -> Result<()> {
        self.xml_open("event", ("type", &event.declared().name));
        self.xml_fields(*event)?;
        self.begin_line(&["</event>\n\n"]);
        Ok(())
    }
}
