//! Declarations of types and fields, by name.

use crate::metadata::{Annotation, EVENT, Field, Metadata, STRING, Type};
use crate::{Error, Result};

/// Ids 0 and 1 are the metadata and checkpoint events.
const FIRST_TYPE_ID: u64 = 2;

/// An annotation's type, and its attributes.
pub(super) type AnnotationSpec = (&'static str, Vec<(String, String)>);

pub(super) fn valued(annotation: &'static str, value: &str) -> AnnotationSpec {
    (annotation, vec![("value".into(), value.into())])
}

/// The declaration of a field.
#[derive(Clone, Debug)]
pub struct FieldSpec {
    name: String,
    type_name: &'static str,
    pooled: bool,
    array: bool,
    annotations: Vec<AnnotationSpec>,
}

impl FieldSpec {
    /// A field that holds its value: `boolean`, `byte`, `char`, `short`, `int`, `long`, `float` or `double`.
    pub fn new(name: &str, type_name: &'static str) -> Self {
        Self { name: name.into(), type_name, pooled: false, array: false, annotations: Vec::new() }
    }

    /// A field that holds a string.
    pub fn string(name: &str) -> Self {
        Self::new(name, STRING)
    }

    /// A field that refers to a constant, such as a `java.lang.Class`.
    pub fn pooled(name: &str, type_name: &'static str) -> Self {
        Self { pooled: true, ..Self::new(name, type_name) }
    }

    /// Makes it hold any number of values.
    pub fn array(self) -> Self {
        Self { array: true, ..self }
    }

    /// Gives it a name for people.
    pub fn label(self, label: &str) -> Self {
        self.annotated(valued("jdk.jfr.Label", label))
    }

    /// Says what it means.
    pub fn description(self, description: &str) -> Self {
        self.annotated(valued("jdk.jfr.Description", description))
    }

    /// Marks it as an amount of bytes.
    pub fn bytes(self) -> Self {
        self.annotated(valued("jdk.jfr.DataAmount", "BYTES"))
    }

    /// Marks it as having no sign.
    pub fn unsigned(self) -> Self {
        self.annotated(("jdk.jfr.Unsigned", Vec::new()))
    }

    /// Marks it as a memory address.
    pub fn address(self) -> Self {
        self.unsigned().annotated(("jdk.jfr.MemoryAddress", Vec::new()))
    }

    /// Marks it as a share, with 1.0 for 100%.
    pub fn percentage(self) -> Self {
        self.annotated(("jdk.jfr.Percentage", Vec::new()))
    }

    /// Marks it as being in hertz.
    pub fn frequency(self) -> Self {
        self.annotated(("jdk.jfr.Frequency", Vec::new()))
    }

    /// Marks it as a length of time in nanoseconds.
    pub fn nanoseconds(self) -> Self {
        self.annotated(valued("jdk.jfr.Timespan", "NANOSECONDS"))
    }

    /// Marks it as an instant, in milliseconds since the Unix epoch.
    pub fn epoch_milliseconds(self) -> Self {
        self.annotated(valued("jdk.jfr.Timestamp", "MILLISECONDS_SINCE_EPOCH"))
    }

    fn annotated(mut self, annotation: AnnotationSpec) -> Self {
        self.annotations.push(annotation);
        self
    }
}

/// The declaration of an event type. Its first field is always `startTime`.
#[derive(Clone, Debug)]
pub struct EventSpec(TypeSpec);

impl EventSpec {
    /// An event type with a full name such as `shop.Order`.
    pub fn new(name: &str) -> Self {
        let start = FieldSpec::new("startTime", "long").label("Start Time");
        let start = start.annotated(valued("jdk.jfr.Timestamp", "TICKS"));
        Self(TypeSpec { super_type: Some(EVENT), ..TypeSpec::new(name, vec![start]) })
    }

    /// Gives it a name for people.
    pub fn label(mut self, label: &str) -> Self {
        self.0.annotations.push(valued("jdk.jfr.Label", label));
        self
    }

    /// Says what it means.
    pub fn description(mut self, description: &str) -> Self {
        self.0.annotations.push(valued("jdk.jfr.Description", description));
        self
    }

    /// Places it in the tree of event types, outermost category first.
    pub fn category(mut self, path: &[&str]) -> Self {
        let values = path.iter().enumerate().map(|(index, &name)| (format!("value-{index}"), name.into()));
        self.0.annotations.push(("jdk.jfr.Category", values.collect()));
        self
    }

    /// Adds the standard `duration` field, in nanoseconds. It must be the first field to be added.
    pub fn duration(self) -> Self {
        self.field(FieldSpec::new("duration", "long").label("Duration").annotated(valued("jdk.jfr.Timespan", "TICKS")))
    }

    /// Adds the standard `eventThread` field.
    pub fn thread(self) -> Self {
        self.field(FieldSpec::pooled("eventThread", "java.lang.Thread").label("Event Thread"))
    }

    /// Adds the standard `stackTrace` field.
    pub fn stack_trace(self) -> Self {
        self.field(FieldSpec::pooled("stackTrace", "jdk.types.StackTrace").label("Stack Trace"))
    }

    /// Adds a field.
    pub fn field(mut self, field: FieldSpec) -> Self {
        self.0.fields.push(field);
        self
    }

    pub(super) fn declare_in(self, metadata: &mut Metadata) -> Result<usize> {
        if metadata.index_of(&self.0.name).is_some() {
            return Err(Error::Mismatch(format!("a second type named {}", self.0.name)));
        }
        let declared = self.0.resolve(metadata.types.len(), |name| metadata.index_of(name))?;
        Ok(metadata.push(declared))
    }
}

#[derive(Clone, Debug)]
pub(super) struct TypeSpec {
    pub name: String,
    pub super_type: Option<&'static str>,
    pub simple: bool,
    pub fields: Vec<FieldSpec>,
    pub annotations: Vec<AnnotationSpec>,
}

impl TypeSpec {
    pub fn new(name: &str, fields: Vec<FieldSpec>) -> Self {
        Self { name: name.into(), super_type: None, simple: false, fields, annotations: Vec::new() }
    }

    /// The type as it will stand at `index`, with names turned into indexes.
    pub fn resolve(&self, index: usize, index_of: impl Fn(&str) -> Option<usize>) -> Result<Type> {
        let index_of = |name: &str| index_of(name).ok_or_else(|| Error::Mismatch(format!("the unknown type {name}")));
        let annotations = |specs: &[AnnotationSpec]| -> Result<Vec<_>> {
            specs
                .iter()
                .map(|(name, values)| Ok(Annotation { type_index: index_of(name)?, values: values.clone() }))
                .collect()
        };
        let field = |spec: &FieldSpec| {
            Ok(Field {
                reading: Default::default(),
                name: spec.name.clone(),
                type_index: index_of(spec.type_name)?,
                pooled: spec.pooled,
                array: spec.array,
                annotations: annotations(&spec.annotations)?,
            })
        };
        Ok(Type {
            id: FIRST_TYPE_ID + index as u64,
            name: self.name.clone(),
            super_type: self.super_type.map(Into::into),
            simple: self.simple,
            fields: self.fields.iter().map(field).collect::<Result<_>>()?,
            annotations: annotations(&self.annotations)?,
            ..Type::default()
        })
    }
}

/// Adds to `target` a type that `source` declares.
pub(super) fn copy_into(target: &mut Metadata, declared: &Type, source: &Metadata) -> Result<usize> {
    let mut copy = Type { id: FIRST_TYPE_ID + target.types.len() as u64, ..declared.clone() };
    let in_fields = copy.fields.iter_mut().flat_map(|field| {
        field.annotations.iter_mut().map(|annotation| &mut annotation.type_index).chain([&mut field.type_index])
    });
    for index in in_fields.chain(copy.annotations.iter_mut().map(|annotation| &mut annotation.type_index)) {
        let name = &source.types[*index].name;
        *index = target.index_of(name).ok_or_else(|| Error::Mismatch(format!("the unknown type {name}")))?;
    }
    if copy.fields.is_empty() || target.index_of(&copy.name).is_some() {
        return Err(Error::Mismatch(format!("the type {}, which has no time or is declared already", copy.name)));
    }
    Ok(target.push(copy))
}
