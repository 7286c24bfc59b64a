//! A value in a table, and how it is got from an event.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tailcone_jfr::metadata::Unit;
use tailcone_jfr::{Result, Slot, Value};

use crate::commands::{names, notation};

/// Sorts and groups by its total order.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub f64);

impl Ord for Real {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Real {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Real {}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cell {
    #[default]
    Missing,
    /// Times and lengths of time are in nanoseconds.
    Whole(i128),
    Real(Real),
    /// What is shown, and what else tells it from others that are shown alike.
    Text(Arc<(String, String)>),
}

/// The steps of a path that pick one of a stack's frames.
pub const FRAME_STEPS: [&str; 3] = ["topFrame", "topApplicationFrame", "topNotInitFrame"];

fn pick_frame<'a>(stack: &Value<'a>, step: &str) -> Result<Value<'a>> {
    for frame in names::frames(stack)? {
        let frame = frame?;
        let method = frame.get("method")?;
        let is_it = match step {
            "topApplicationFrame" => {
                let loader = method.get("type")?.get("classLoader")?;
                !loader.is_missing() && names::text_of(&loader, "name")? != "bootstrap"
            }
            "topNotInitFrame" => names::text_of(&method, "name")? != "<init>",
            _ => true,
        };
        if is_it {
            return Ok(frame);
        }
    }
    Ok(Value::Null)
}

impl Cell {
    pub fn text(shown: impl Into<String>) -> Self {
        Self::Text(Arc::new((shown.into(), String::new())))
    }

    /// What `steps` lead to from a field, and its unit.
    pub fn at(slot: Slot, steps: &[String]) -> Result<(Self, Unit)> {
        let (mut value, mut unit) = (slot.measured()?, slot.field().unit());
        for step in steps {
            (value, unit) = match value.as_object().map(|object| object.slot(step)).transpose()?.flatten() {
                Some(slot) => (slot.measured()?, slot.field().unit()),
                None if FRAME_STEPS.contains(&step.as_str()) => (pick_frame(&value, step)?, Unit::None),
                None => (Value::Null, Unit::None),
            };
        }
        Ok((Self::of(value)?, unit))
    }

    fn of(value: Value) -> Result<Self> {
        let named = |shown, rest| Self::Text(Arc::new((shown, rest)));
        Ok(match value {
            _ if value.is_missing() => Self::Missing,
            Value::Int(int) => Self::Whole(int.into()),
            Value::Unsigned(int) => Self::Whole(int.into()),
            Value::Span(nanos) | Value::Time(nanos) => Self::Whole(nanos),
            Value::Float(float) => Self::Real(Real(float)),
            Value::Bool(flag) => Self::text(flag.to_string()),
            Value::Char(unit) => Self::text(String::from_utf16_lossy(&[unit])),
            Value::Str(text) => Self::text(text),
            Value::Object(object) => match names::kind(&object) {
                "Thread" => names::thread(&value).map(|(name, _, id)| named(name, id.to_string()))?,
                "Class" => Self::text(names::class(&value, "")?),
                "Method" => named(names::method(&value)?, names::text_of(&value, "descriptor")?),
                "StackFrame" => {
                    Self::of(object.get("method")?.as_object().filter(is_method).map_or(Value::Null, Value::Object))?
                }
                "StackTrace" => {
                    let methods = names::frames(&value)?.map(|frame| names::method(&frame?.get("method")?));
                    let methods = methods.collect::<Result<Vec<_>>>()?;
                    methods.first().map_or(Self::Missing, |top| named(top.clone(), methods.join("\n")))
                }
                _ => match (object.get("type")?, object.get("name")?) {
                    (class @ Value::Object(_), _) => Self::text(names::class(&class, "")?),
                    (_, name) => name.into_str().map_or(Self::Missing, Self::text),
                },
            },
            Value::Null | Value::Array(_) => Self::Missing,
        })
    }

    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Whole(whole) => Some(whole as f64),
            Self::Real(Real(real)) => Some(real),
            _ => None,
        }
    }

    /// For people.
    pub fn shown(&self, unit: Unit, utc_offset: i32) -> String {
        let (whole, real) = match *self {
            Self::Missing => return "N/A".into(),
            Self::Text(ref text) => return text.0.clone(),
            Self::Whole(whole) => (whole, whole as f64),
            Self::Real(Real(real)) => (real as i128, real),
        };
        match (unit, self) {
            (Unit::Span(_) | Unit::SpanInTicks, Self::Whole(Value::FOREVER)) => "Indefinite".into(),
            (Unit::Span(_) | Unit::SpanInTicks, _) => notation::span(real.round() as i128),
            (Unit::TimeInTicks | Unit::TimeInMillis, _) => {
                notation::civil(whole, utc_offset).map_or("N/A".into(), |time| format!("{:.0}", time.time()))
            }
            _ if let Some(amount) = notation::amount(unit, whole as i64, real, false) => amount,
            (Unit::Hertz, _) => format!("{real} Hz"),
            (_, Self::Real(_)) => notation::fixed(real, 3).trim_end_matches('0').trim_end_matches('.').into(),
            _ => crate::text::grouped(whole),
        }
    }

    /// For programs: bytes, nanoseconds, shares of 1, and times as in RFC 3339.
    pub fn exact(&self, unit: Unit) -> Option<String> {
        Some(match *self {
            Self::Whole(nanos) if matches!(unit, Unit::TimeInTicks | Unit::TimeInMillis) => {
                format!("{}Z", notation::civil(nanos, 0)?)
            }
            Self::Whole(whole) => whole.to_string(),
            Self::Real(Real(real)) if real.is_finite() => real.to_string(),
            Self::Text(ref text) => text.0.clone(),
            _ => return None,
        })
    }
}

fn is_method(object: &tailcone_jfr::Object) -> bool {
    names::kind(object) == "Method"
}
