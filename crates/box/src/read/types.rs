//! The event types that a program has declared.

use std::collections::{BTreeMap, HashMap};

use super::{Image, Record};
use crate::layout::BlockKind;
use crate::record::kind;
use crate::schema::FieldType;

/// One field of an event type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventField {
    /// Its name.
    pub name: String,
    /// Its name for people, or empty.
    pub label: String,
    /// What it means, or empty.
    pub description: String,
    /// What it holds.
    pub field_type: FieldType,
}

/// A type of event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventType {
    /// Its name.
    pub name: String,
    /// Its name for people, or empty.
    pub label: String,
    /// What it means, or empty.
    pub description: String,
    /// Its categories, outermost first, with `/` between them.
    pub category: String,
    /// Its own defaults, as `SETTING=VALUE` with commas between.
    pub settings: String,
    /// Whether other types of this name are the same type with other fields.
    pub may_vary: bool,
    /// Its fields.
    pub fields: Vec<EventField>,
}

impl Image {
    /// The declared types, by number. One that lacks a field is left out, since its events could not be read.
    pub fn event_types(&self) -> BTreeMap<u32, EventType> {
        let facts = |wanted| self.records(BlockKind::Facts).filter(move |fact| fact.head.kind() == wanted);
        let field = |Record { head, mut fields }| {
            let (index, field_type) = (fields.word()?, FieldType::from_word(fields.word()?)?);
            Some((
                (head.detail(), index),
                EventField { name: fields.text()?, label: fields.text()?, description: fields.text()?, field_type },
            ))
        };
        let all_fields: HashMap<_, _> = facts(kind::FIELD).filter_map(field).collect();
        let event_type = |Record { head, mut fields }| {
            let [may_vary, count] = fields.array()?;
            let declared = EventType {
                name: fields.text()?,
                label: fields.text()?,
                description: fields.text()?,
                category: fields.text()?,
                settings: fields.text()?,
                may_vary: may_vary != 0,
                fields: (0..count)
                    .map(|index| all_fields.get(&(head.detail(), index)).cloned())
                    .collect::<Option<_>>()?,
            };
            Some((head.detail(), declared))
        };
        facts(kind::EVENT_TYPE).filter_map(event_type).collect()
    }
}
