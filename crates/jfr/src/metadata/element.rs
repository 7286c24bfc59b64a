//! The XML-like tree in which metadata is stored, with its table of strings.

use std::rc::Rc;

use foldhash::HashMap;

use crate::wire::{Input, WireString, put_string, put_varint};
use crate::{Error, Result};

/// Real trees are five deep.
const MAX_DEPTH: usize = 16;

pub(super) struct Element {
    name: Rc<str>,
    attributes: Vec<(Rc<str>, Rc<str>)>,
    children: Vec<Element>,
}

impl Element {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), attributes: Vec::new(), children: Vec::new() }
    }

    pub fn with(self, key: &str, value: &str) -> Self {
        self.with_optional(key, Some(value))
    }

    pub fn with_optional(mut self, key: &str, value: Option<&str>) -> Self {
        self.attributes.extend(value.map(|value| (key.into(), value.into())));
        self
    }

    pub fn containing(mut self, children: impl IntoIterator<Item = Element>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn children(&self, name: &str) -> impl Iterator<Item = &Element> {
        self.children.iter().filter(move |child| *child.name == *name)
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.attributes.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes().find(|attribute| attribute.0 == key).map(|attribute| attribute.1)
    }

    pub fn required(&self, key: &str) -> Result<&str> {
        self.attribute(key).ok_or(Error::Damaged("a type or field lacks its name or id"))
    }

    pub fn number(&self, key: &str) -> Result<u64> {
        self.required(key)?.parse().map_err(|_| Error::Damaged("a type id is not a number"))
    }

    pub fn parse_tree(mut input: Input) -> Result<Self> {
        let strings = (0..input.count()?).map(|_| match input.string()? {
            WireString::Text(text) => Ok(text.into()),
            WireString::Null | WireString::Pooled(_) => Ok("".into()),
        });
        let strings = strings.collect::<Result<Vec<_>>>()?;
        Self::parse(&mut input, &strings, 0)
    }

    fn parse(input: &mut Input, strings: &[Rc<str>], depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(Error::Damaged("the metadata is nested too deeply"));
        }
        let string = |input: &mut Input| {
            strings.get(input.varint()? as usize).cloned().ok_or(Error::Damaged("the metadata names a missing string"))
        };
        Ok(Self {
            name: string(input)?,
            attributes: (0..input.count()?).map(|_| Ok((string(input)?, string(input)?))).collect::<Result<_>>()?,
            children: (0..input.count()?).map(|_| Self::parse(input, strings, depth + 1)).collect::<Result<_>>()?,
        })
    }

    pub fn encode_tree(&self, out: &mut Vec<u8>) {
        let mut indexes = HashMap::default();
        let (mut strings, mut tree) = (Vec::new(), Vec::new());
        self.encode(&mut tree, &mut |text| {
            let next = indexes.len() as u64;
            *indexes.entry(text).or_insert_with(|| {
                put_string(&mut strings, text);
                next
            })
        });
        put_varint(out, indexes.len() as u64);
        out.extend(strings);
        out.extend(tree);
    }

    fn encode<'a>(&'a self, out: &mut Vec<u8>, index: &mut impl FnMut(&'a str) -> u64) {
        put_varint(out, index(&self.name));
        put_varint(out, self.attributes.len() as u64);
        for (key, value) in &self.attributes {
            put_varint(out, index(key));
            put_varint(out, index(value));
        }
        put_varint(out, self.children.len() as u64);
        for child in &self.children {
            child.encode(out, index);
        }
    }
}
