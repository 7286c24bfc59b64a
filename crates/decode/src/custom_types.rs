//! The JFR types for a run's own events.
//!
//! All the boxes of a run share one type for each name. Declarations that may vary, such as `tracing`'s, are merged
//! into a type with every field that any of them has. Any other clash is reported, and the later type gets another name.

use std::collections::BTreeSet;
use std::io::Write;

use foldhash::HashMap;
use tailcone_box::read::{EventField, EventType as Declared};
use tailcone_box::schema::{FieldType, Kind, Unit};
use tailcone_core::settings::{EVENT_DEFAULTS, Setting, applies_to, defaults};
use tailcone_jfr::Result;
use tailcone_jfr::write::{EventSpec, EventType, FieldSpec, Writer};

use crate::near_miss;
use crate::processes::Survey;

const STANDARD_FIELDS: [&str; 4] = ["startTime", "duration", "eventThread", "stackTrace"];

/// How to write the events of one declaration.
pub struct Layout {
    pub event_type: EventType,
    /// What each of the JFR type's own fields holds.
    pub columns: Vec<FieldType>,
    /// Each stored field, with its column.
    pub stored: Vec<(FieldType, usize)>,
}

struct Merged<'a> {
    first: &'a Declared,

    columns: Vec<EventField>,
}

pub struct CustomTypes<'a> {
    types: Vec<(Merged<'a>, EventType)>,
    by_name: HashMap<&'a str, Vec<usize>>,
    pub notices: BTreeSet<String>,
}

/// The column that a declaration's field goes to. Fields with one name go to columns with that name, in turn.
fn column_of(columns: &[EventField], fields: &[EventField], index: usize) -> Option<usize> {
    let namesakes_before = fields[..index].iter().filter(|earlier| earlier.name == fields[index].name).count();
    (0..columns.len()).filter(|&column| columns[column].name == fields[index].name).nth(namesakes_before)
}

impl Merged<'_> {
    fn accepts(&self, other: &Declared) -> bool {
        let shape = |field: &EventField| (field.name.clone(), field.field_type);
        self.first.may_vary && other.may_vary || self.first.fields.iter().map(shape).eq(other.fields.iter().map(shape))
    }

    fn widen(&mut self, other: &Declared) {
        for column in
            self.columns.iter_mut().filter(|column| other.fields.iter().all(|field| field.name != column.name))
        {
            column.field_type.is_optional = true;
        }
        for (index, field) in other.fields.iter().enumerate() {
            match column_of(&self.columns, &other.fields, index).map(|column| &mut self.columns[column].field_type) {
                Some(known) if known.kind != field.field_type.kind => {
                    (known.kind, known.unit) = (Kind::Text, Unit::None)
                }
                Some(_) => {}
                None => self.columns.push(EventField {
                    field_type: FieldType { is_optional: true, ..field.field_type },
                    ..field.clone()
                }),
            }
        }
    }

    fn spec(&self, name: &str) -> EventSpec {
        let Declared { label, description, category, .. } = self.first;
        let mut spec = EventSpec::new(name).duration().thread().stack_trace();
        for (text, add) in [(label, EventSpec::label as fn(_, &str) -> _), (description, EventSpec::description)] {
            spec = if text.is_empty() { spec } else { add(spec, text) };
        }
        if !category.is_empty() {
            spec = spec.category(&category.split('/').map(str::trim).collect::<Vec<_>>());
        }
        let mut taken: Vec<String> = STANDARD_FIELDS.map(Into::into).into();
        self.columns.iter().fold(spec, |spec, column| {
            taken.push(unused_name(identifier(&column.name), |name| taken.iter().any(|taken| taken == name)));
            spec.field(field_spec(&taken[taken.len() - 1], column))
        })
    }
}

impl<'a> CustomTypes<'a> {
    pub fn declare(writer: &mut Writer<impl Write>, survey: &'a Survey) -> Result<Self> {
        let (mut merged, mut by_name) = (Vec::<Merged>::new(), HashMap::<_, Vec<usize>>::default());
        let boxes = || survey.processes.values().flat_map(|process| &process.boxes);
        for declared in boxes().flat_map(|facts| facts.event_types.values()) {
            let namesakes = by_name.entry(declared.name.as_str()).or_default();
            match namesakes.iter().find(|&&index| merged[index].accepts(declared)) {
                Some(&index) => merged[index].widen(declared),
                None => {
                    namesakes.push(merged.len());
                    merged.push(Merged { first: declared, columns: declared.fields.clone() });
                }
            }
        }
        let (mut types, mut notices) = (Vec::new(), BTreeSet::new());
        for merged in merged {
            let wanted = merged.first.name.replace("::", ".").split('.').map(identifier).collect::<Vec<_>>().join(".");
            let name = unused_name(wanted.clone(), |name| writer.has_type(name));
            if name != wanted {
                notices.insert(format!("two different event types are named {wanted}, so one is recorded as {name}; give it a name of its own"));
            }
            let event_type = writer.declare_event(merged.spec(&name))?;
            types.push((merged, event_type));
        }
        let lists: BTreeSet<_> = boxes().map(|facts| facts.program.current_settings()).collect();
        let names = || by_name.keys().copied().chain(defaults().map(|setting| setting.event));
        for Setting { event, .. } in lists.iter().flat_map(|list| list.split(',')).filter_map(Setting::parse) {
            if let Some(meant) = near_miss(event, names()).filter(|_| !names().any(|name| applies_to(event, name))) {
                notices.insert(format!(
                    "a setting for {event} had no effect, since no such event was used; did you mean {meant}?"
                ));
            }
        }
        Ok(Self { types, by_name, notices })
    }

    pub fn layout(&self, declared: &Declared) -> Option<Layout> {
        let mut namesakes = self.by_name.get(declared.name.as_str())?.iter().map(|&index| &self.types[index]);
        let (merged, event_type) = namesakes.find(|(merged, _)| merged.accepts(declared))?;
        let place = |(index, field): (usize, &EventField)| {
            Some((field.field_type, column_of(&merged.columns, &declared.fields, index)?))
        };
        Some(Layout {
            event_type: *event_type,
            columns: merged.columns.iter().map(|column| column.field_type).collect(),
            stored: declared.fields.iter().enumerate().map(place).collect::<Option<_>>()?,
        })
    }

    /// Each setting of each type: the type, its declaration and the setting's name.
    pub fn settings(&self) -> impl Iterator<Item = (EventType, &'a Declared, &'static str)> {
        self.types
            .iter()
            .flat_map(|(merged, event_type)| EVENT_DEFAULTS.map(|(name, _)| (*event_type, merged.first, name)))
    }
}

/// The JDK refuses a file in which a name is not a Java identifier.
fn identifier(name: &str) -> String {
    let letters: String = name
        .chars()
        .map(|letter| if letter.is_alphabetic() || letter.is_ascii_digit() { letter } else { '_' })
        .collect();
    if letters.starts_with(|first: char| !first.is_ascii_digit()) { letters } else { format!("_{letters}") }
}

fn unused_name(name: String, is_taken: impl Fn(&str) -> bool) -> String {
    std::iter::once(name.clone())
        .chain((2..).map(|number| format!("{name}_{number}")))
        .find(|name| !is_taken(name))
        .unwrap_or(name)
}

/// Whether a column is written as a string. JFR has no 128-bit integer, no missing `boolean`, and only half a `char`.
pub fn is_text(column: FieldType) -> bool {
    matches!(column.kind, Kind::Text | Kind::Char | Kind::I128 | Kind::U128)
        || column.kind == Kind::Bool && column.is_optional
}

fn field_spec(name: &str, field: &EventField) -> FieldSpec {
    let FieldType { kind, unit, is_optional } = field.field_type;
    let plain = |type_name| FieldSpec::new(name, type_name);
    // An unsigned integer gets the next wider type, since not every tool heeds the annotation. Any that may be missing
    // is a `long`, whose least value means so.
    let spec = match kind {
        _ if is_text(field.field_type) => FieldSpec::string(name),
        Kind::Bool => plain("boolean"),
        Kind::F32 => plain("float"),
        Kind::F64 => plain("double"),
        Kind::Duration => plain("long").nanoseconds(),
        Kind::Time => plain("long").epoch_milliseconds(),
        Kind::U64 if unit != Unit::Address => plain("long").unsigned(),
        Kind::I8 | Kind::U8 | Kind::I16 | Kind::U16 | Kind::I32 if !is_optional => plain("int"),
        _ => plain("long"),
    };
    let spec = match unit {
        Unit::None => spec,
        Unit::Bytes => spec.bytes(),
        Unit::Percentage => spec.percentage(),
        Unit::Address => spec.address(),
        Unit::Frequency => spec.frequency(),
    };
    let spec = if field.label.is_empty() { spec } else { spec.label(&field.label) };
    if field.description.is_empty() { spec } else { spec.description(&field.description) }
}
