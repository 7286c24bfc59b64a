//! The terms that a query is written in: paths, tests and columns.

use tailcone_jfr::metadata::{Metadata, Type, Unit};

use super::cell::{Cell, FRAME_STEPS};
use super::tally::Function;
use super::{QueryError, invalid};
use crate::Patterns;

/// Names with dots between them, the first of which may be alternatives with `|` between them.
#[derive(Clone, Debug)]
pub struct Path {
    pub fields: Vec<String>,
    pub steps: Vec<String>,
}

impl Path {
    pub fn parse(text: &str) -> Self {
        let mut parts = text.trim().split('.').map(String::from);
        Self { fields: parts.next().unwrap_or_default().split('|').map(Into::into).collect(), steps: parts.collect() }
    }

    /// The first name that `declared` lacks, and the names that would do there.
    pub fn fault<'a>(&self, metadata: &'a Metadata, mut declared: &'a Type) -> Option<(String, Vec<String>)> {
        for step in self.fields.iter().take(1).chain(&self.steps).filter(|_| self.fields[0] != "eventType") {
            let is_stack = declared.name.ends_with(".StackTrace");
            let name = if is_stack && FRAME_STEPS.contains(&step.as_str()) { "frames" } else { step };
            let Some(field) = declared.fields.iter().find(|field| field.name == name) else {
                let known = declared.fields.iter().map(|field| field.name.as_str());
                return Some((
                    step.clone(),
                    known.chain(FRAME_STEPS.into_iter().filter(|_| is_stack)).map(Into::into).collect(),
                ));
            };
            declared = &metadata.types()[field.type_index];
        }
        None
    }
}

/// `FIELD=PATTERNS`, `FIELD!=PATTERNS`, `FIELD<NUMBER` or `FIELD>NUMBER`.
#[derive(Clone, Debug)]
pub struct Test {
    pub path: Path,
    operator: &'static str,
    patterns: Patterns,
    /// In bytes or nanoseconds, if it has a unit.
    number: Option<f64>,
    is_time: bool,
}

impl Test {
    pub fn parse(text: &str) -> Result<Self, QueryError> {
        let found =
            ["!=", "<=", ">=", "=", "<", ">"].into_iter().filter_map(|operator| Some((text.find(operator)?, operator)));
        let (at, operator) =
            found.min_by_key(|&(at, _)| at).ok_or_else(|| invalid(format!("{text:?} has no =, !=, < or >")))?;
        let value = text[at + operator.len()..].trim();
        let (number, is_time) = crate::commands::amounts::parse_amount(value).unzip();
        if number.is_none() && operator.contains(['<', '>']) {
            return Err(invalid(format!("{value:?} is not a number, or an amount such as 20ms, 4kB or 50%")));
        }
        Ok(Self {
            path: Path::parse(&text[..at]),
            operator,
            patterns: Patterns::new(value),
            number,
            is_time: is_time == Some(true),
        })
    }

    /// Fails if it sets a length of time against anything else, as a bare number would be.
    pub fn check_unit(&self, declared: &Type) -> Result<(), QueryError> {
        let field =
            declared.fields.iter().find(|field| field.name == self.path.fields[0] && self.path.steps.is_empty());
        let expected = match field.map(|field| field.unit()).filter(|_| self.number.is_some_and(|number| number != 0.0))
        {
            Some(Unit::Span(_) | Unit::SpanInTicks) if !self.is_time => "a length of time, such as 20ms",
            Some(Unit::Bytes) if self.is_time => "a size, such as 5M",
            _ => return Ok(()),
        };
        Err(invalid(format!("{} is compared with {expected}", self.path.fields[0])))
    }

    pub fn holds(&self, cell: &Cell) -> bool {
        let order = cell.as_f64().zip(self.number).and_then(|(found, wanted)| found.partial_cmp(&wanted));
        let is_equal = || {
            order.map_or_else(
                || self.patterns.matches(&cell.exact(Unit::None).unwrap_or_default()),
                |order| order.is_eq(),
            )
        };
        match self.operator {
            "=" => is_equal(),
            "!=" => !is_equal(),
            _ => order.is_some_and(|order| self.operator.contains(["<", "=", ">"][(order as i8 + 1) as usize])),
        }
    }
}

/// `PATH`, `count` or `FUNCTION(PATH)`, and perhaps ` if TEST`.
#[derive(Clone, Debug)]
pub struct Column {
    pub label: String,
    pub function: Option<Function>,
    pub path: Option<Path>,
    pub test: Option<Test>,
}

impl Column {
    /// One that shows a path as it is, even if that is also the name of a function.
    pub fn plain(path: &str) -> Self {
        Self { label: path.trim().into(), function: None, path: Some(Path::parse(path)), test: None }
    }

    pub fn parse(label: &str, text: &str) -> Result<Self, QueryError> {
        let (text, test) = text.split_once(" if ").map_or((text, None), |(text, test)| (text, Some(test)));
        let (name, path) = match text.trim().strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some((name, path)) => (Some(name), Some(path).filter(|path| !["", "*"].contains(path))),
            None if ["count", "share"].contains(&text.trim()) => (Some(text.trim()), None),
            None => (None, Some(text)),
        };
        let unknown = |name| invalid(format!("there is no function {name}; expected {}", Function::NAMES));
        let is_bare = |name: &&str| path.is_none() && !["count", "share"].contains(&name.to_lowercase().as_str());
        if let Some(name) = name.filter(is_bare) {
            return Err(invalid(format!("{name} needs a field, as in {name}(duration)")));
        }
        let function =
            name.map(|name| Function::parse(&name.to_lowercase()).ok_or_else(|| unknown(name))).transpose()?;
        Ok(Self {
            label: label.trim().into(),
            function,
            path: path.map(Path::parse),
            test: test.map(Test::parse).transpose()?,
        })
    }
}
