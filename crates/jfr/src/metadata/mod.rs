//! The types that a chunk declares.

mod element;
mod unit;

use foldhash::HashMap;

use crate::wire::Input;
use crate::{Error, Result};
use element::Element;
pub use unit::Unit;

/// The super type of every event type.
pub(crate) const EVENT: &str = "jdk.jfr.Event";
pub(crate) const STRING: &str = "java.lang.String";

/// A declared type: a primitive, a struct, an event or an annotation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Type {
    /// Its id, which holds within one chunk.
    pub id: u64,
    /// Its full name, such as `jdk.DataLoss`.
    pub name: String,
    /// `jdk.jfr.Event` for an event.
    pub super_type: Option<String>,
    /// Whether it stands for the value of its only field.
    pub simple: bool,
    /// Its fields, in the order of their values.
    pub fields: Vec<Field>,
    /// Its label, category and so on.
    pub annotations: Vec<Annotation>,
    pub(crate) encoding: Encoding,
    /// How many varints a value is, if it is nothing else.
    pub(crate) varints: Option<usize>,
    pub(crate) index: usize,
}

impl Type {
    /// Whether its events have a duration.
    #[inline]
    pub fn is_timed(&self) -> bool {
        self.fields.get(1).is_some_and(|field| field.name == "duration")
    }

    /// Whether it is a type of event.
    pub fn is_event(&self) -> bool {
        self.super_type.as_deref() == Some(EVENT)
    }
}

/// One field of a type.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Where [`Metadata::types`] has its type.
    pub type_index: usize,
    /// Whether the value is a key into its type's constant pool.
    pub pooled: bool,
    /// Whether it holds any number of values.
    pub array: bool,
    /// Its label, unit and so on.
    pub annotations: Vec<Annotation>,
    pub(crate) reading: Reading,
}

/// What follows from a field's declaration, worked out once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    pub unit: Unit,
    pub is_unsigned: bool,
    pub is_varint: bool,
    /// A `long` that is not a time.
    pub is_plain_long: bool,
}

impl Field {
    /// What its number measures.
    pub fn unit(&self) -> Unit {
        self.reading.unit
    }
}

/// A note on a type or a field.
#[derive(Clone, Debug, PartialEq)]
pub struct Annotation {
    /// Where [`Metadata::types`] has its type.
    pub type_index: usize,
    /// Its attributes. The items of an array are `value-0`, `value-1` and so on.
    pub values: Vec<(String, String)>,
}

/// How a type's values stand in the file. Primitives are known by name alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Encoding {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    String,
    #[default]
    Struct,
}

impl Encoding {
    fn is_varint(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long)
    }

    pub const PRIMITIVES: [(&str, Self); 9] = [
        ("boolean", Self::Boolean),
        ("byte", Self::Byte),
        ("char", Self::Char),
        ("short", Self::Short),
        ("int", Self::Int),
        ("long", Self::Long),
        ("float", Self::Float),
        ("double", Self::Double),
        (STRING, Self::String),
    ];

    pub fn of(name: &str) -> Self {
        Self::PRIMITIVES.iter().find(|primitive| primitive.0 == name).map_or(Self::Struct, |primitive| primitive.1)
    }
}

/// All the types of one chunk.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub(crate) types: Vec<Type>,
    index_by_id: HashMap<u64, usize>,
    /// The same for the small ids that nearly all writers use.
    index_by_small_id: Vec<Option<u32>>,
    index_by_name: HashMap<String, usize>,
    /// How far ahead of UTC the recording machine's clocks were, in seconds.
    pub utc_offset: i32,
}

impl Metadata {
    /// Every declared type.
    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// Where [`types`](Self::types) has the type of this name.
    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.index_by_name.get(name).copied()
    }

    /// Where it has the type with this id.
    #[inline(always)]
    #[doc(hidden)]
    pub fn index_of_id(&self, id: u64) -> Option<usize> {
        match self.index_by_small_id.get(id as usize) {
            Some(index) => index.map(|index| index as usize),
            None => self.index_by_id.get(&id).copied(),
        }
    }

    pub(crate) fn push(&mut self, declared: Type) -> usize {
        let index = self.types.len();
        self.index_by_id.insert(declared.id, index);
        self.index_by_name.insert(declared.name.clone(), index);
        self.types.push(Type { encoding: Encoding::of(&declared.name), index, ..declared });
        index
    }

    /// Reads the payload of a metadata event.
    pub(crate) fn parse(mut input: Input) -> Result<Self> {
        for _start_duration_and_id in 0..3 {
            input.varint()?;
        }
        let root = Element::parse_tree(input)?;
        let classes = || root.children("metadata").flat_map(|metadata| metadata.children("class"));
        let mut metadata = Self::default();
        // Types may refer to later ones, so all get their index first.
        for class in classes() {
            metadata.push(Type {
                id: class.number("id")?,
                name: class.required("name")?.into(),
                super_type: class.attribute("superType").map(Into::into),
                simple: class.attribute("simpleType").is_some(),
                ..Type::default()
            });
        }
        for (index, class) in classes().enumerate() {
            let fields: Vec<_> =
                class.children("field").map(|field| metadata.parse_field(field)).collect::<Result<_>>()?;
            let is_only_varints = metadata.types[index].encoding == Encoding::Struct
                && fields.iter().all(|field| field.reading.is_varint);
            metadata.types[index].varints = Some(fields.len()).filter(|&count| is_only_varints && count > 0);
            let annotations = metadata.parse_annotations(class);
            metadata.types[index].fields = fields;
            metadata.types[index].annotations = annotations;
        }
        metadata.index_by_small_id = (0..4096).map(|id| metadata.index_of_id(id).map(|index| index as u32)).collect();
        let millis = |name| root.children("region").find_map(|region| region.attribute(name)?.parse::<i32>().ok());
        metadata.utc_offset = millis("gmtOffset").unwrap_or(0).saturating_add(millis("dst").unwrap_or(0)) / 1000;
        Ok(metadata)
    }

    fn parse_field(&self, field: &Element) -> Result<Field> {
        let mut field = Field {
            name: field.required("name")?.into(),
            type_index: self
                .index_of_id(field.number("class")?)
                .ok_or(Error::Damaged("a field has an undeclared type"))?,
            pooled: field.attribute("constantPool").is_some(),
            array: field.attribute("dimension").is_some_and(|dimension| dimension != "0"),
            annotations: self.parse_annotations(field),
            reading: Reading::default(),
        };
        let (encoding, unit) = (self.types[field.type_index].encoding, self.unit(&field.annotations));
        let is_time = matches!(unit, Unit::Span(_) | Unit::SpanInTicks | Unit::TimeInTicks | Unit::TimeInMillis);
        field.reading = Reading {
            unit,
            is_unsigned: self.annotation(&field.annotations, "Unsigned").is_some(),
            is_varint: !field.array && (field.pooled || encoding.is_varint()),
            is_plain_long: !field.array && !field.pooled && encoding == Encoding::Long && !is_time,
        };
        Ok(field)
    }

    /// Annotations of an undeclared type are left out: no value depends on them.
    fn parse_annotations(&self, owner: &Element) -> Vec<Annotation> {
        let parse = |annotation: &Element| {
            let type_index = self.index_of_id(annotation.number("class").ok()?)?;
            let values = annotation.attributes().filter(|(key, _)| *key != "class");
            Some(Annotation { type_index, values: values.map(|(key, value)| (key.into(), value.into())).collect() })
        };
        owner.children("annotation").filter_map(parse).collect()
    }

    /// Writes the element tree of a metadata event.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let of_class = |name, index: usize| Element::new(name).with("class", &self.types[index].id.to_string());
        let annotation = |annotation: &Annotation| {
            let element = of_class("annotation", annotation.type_index);
            annotation.values.iter().fold(element, |element, (key, value)| element.with(key, value))
        };
        let field = |field: &Field| {
            of_class("field", field.type_index)
                .with("name", &field.name)
                .with_optional("constantPool", field.pooled.then_some("true"))
                .with_optional("dimension", field.array.then_some("1"))
                .containing(field.annotations.iter().map(annotation))
        };
        let class = |declared: &Type| {
            Element::new("class")
                .with("name", &declared.name)
                .with("id", &declared.id.to_string())
                .with_optional("superType", declared.super_type.as_deref())
                .with_optional("simpleType", declared.simple.then_some("true"))
                .containing(declared.fields.iter().map(field))
                .containing(declared.annotations.iter().map(annotation))
        };
        let metadata = Element::new("metadata").containing(self.types.iter().map(class));
        let region = Element::new("region").with("locale", "en_US").with("gmtOffset", "0");
        Element::new("root").containing([metadata, region]).encode_tree(out);
    }
}
