//! The event types of `tracing`'s call sites. Their fields' types are known only from their values, so a site has one
//! type for each shape that it has been seen with, and the decoder merges them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use foldhash::HashMap;
use tailcone_core::event::{self, EventType, FieldSchema, FieldType, Kind, Schema, Unit, keep_text};
use tailcone_core::process;
use tracing_core::Metadata;

use super::values::Values;

/// For each value, the index of its field and its kind.
pub type Shape = [(u8, Kind)];
type Key = (usize, Vec<(u8, u8)>);

/// The types that any thread has defined.
static DEFINED: Mutex<BTreeMap<Key, &'static EventType>> = Mutex::new(BTreeMap::new());

/// One thread's knowledge of the sites, by the address of their metadata.
#[derive(Default)]
pub struct Sites(HashMap<usize, Site>);

pub struct Site {
    metadata: &'static Metadata<'static>,
    name: String,
    /// Whether it is on, and the address of the list of settings that said so.
    verdict: (bool, usize),
    types: Vec<(Box<Shape>, &'static EventType)>,
}

impl Sites {
    #[inline]
    pub fn enabled(&mut self, metadata: &'static Metadata<'static>) -> Option<&mut Site> {
        let settings = process::settings()?;
        let site = self.0.entry(std::ptr::from_ref(metadata).addr()).or_insert_with(|| Site::new(metadata));
        if site.verdict.1 != settings.0.as_ptr().addr() {
            site.verdict = (settings.flag(&site.name, "enabled"), settings.0.as_ptr().addr());
        }
        site.verdict.0.then_some(site)
    }
}

impl Site {
    #[cold]
    fn new(metadata: &'static Metadata<'static>) -> Self {
        // An event with no name of its own is called "event FILE:LINE".
        let own_name = Some(metadata.name()).filter(|name| !(metadata.is_event() && name.starts_with("event ")));
        let name =
            ["tracing", metadata.target()].into_iter().chain(own_name).collect::<Vec<_>>().join(".").replace("::", ".");
        Self { metadata, name, verdict: (false, 0), types: Vec::new() }
    }

    #[inline]
    pub fn event_type(&mut self, values: &Values) -> Option<&'static EventType> {
        let known = self.types.iter().find(|(shape, _)| **shape == *values.shape()).map(|&(_, known)| known);
        known.or_else(|| self.add_type(values.shape()))
    }

    #[cold]
    fn add_type(&mut self, shape: &Shape) -> Option<&'static EventType> {
        let key = (
            std::ptr::from_ref(self.metadata).addr(),
            shape.iter().map(|&(index, kind)| (index, kind as u8)).collect(),
        );
        // Nobody waits for the lock. A type that is defined twice is merged like any other.
        let mut defined = DEFINED.try_lock().ok();
        let event_type =
            defined.as_ref().and_then(|defined| defined.get(&key).copied()).or_else(|| self.define(shape))?;
        defined.as_mut().map(|defined| defined.insert(key, event_type));
        self.types.push((shape.into(), event_type));
        Some(event_type)
    }

    fn define(&self, shape: &Shape) -> Option<&'static EventType> {
        let names: Vec<_> = self.metadata.fields().iter().map(|field| field.name()).collect();
        let named =
            shape.iter().map(|&(index, kind)| (names.get(usize::from(index)).copied().unwrap_or_default(), kind));
        let field = |(name, kind)| FieldSchema {
            name,
            label: "",
            description: "",
            field_type: FieldType { kind, unit: Unit::None, is_optional: false },
        };
        let fields: Vec<_> = std::iter::once(("level", Kind::Text)).chain(named).map(field).collect();
        let name = keep_text(self.name.as_bytes());
        event::define(
            Schema { name, label: "", description: "", category: "Tracing", settings: "", may_vary: true, fields: &[] },
            fields.into_iter(),
        )
    }
}
