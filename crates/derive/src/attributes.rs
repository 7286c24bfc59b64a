//! Reading `#[event(...)]` and doc comments.

use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Expr, ExprLit, Ident, Lit, LitBool, LitStr, Path, Result, Token};

/// The settings that take a text, each with the kind of value that it is checked as.
pub const TEXT_SETTINGS: [(&str, &str); 3] = [("threshold", "Span"), ("throttle", "Rate"), ("period", "Period")];
const UNITS: [(&str, &str); 4] =
    [("bytes", "Bytes"), ("percentage", "Percentage"), ("address", "Address"), ("frequency", "Frequency")];

/// Calls `read` with the name of each item in the `event` attributes. It says whether it knows the name.
fn each_item(
    attributes: &[Attribute],
    expected: &str,
    mut read: impl FnMut(&str, &ParseNestedMeta) -> Result<bool>,
) -> Result<()> {
    let mut seen = Vec::new();
    attributes.iter().filter(|attribute| attribute.path().is_ident("event")).try_for_each(|attribute| {
        attribute.parse_nested_meta(|item| {
            let name = item.path.get_ident().map(Ident::to_string).unwrap_or_default();
            if seen.contains(&name) {
                return Err(item.error(format!("`{name}` is given twice")));
            }
            if !read(&name, &item)? {
                return Err(item.error(format!("expected {expected}")));
            }
            seen.push(name);
            Ok(())
        })
    })
}

/// JFR's readers want Java identifiers, with dots between them for an event.
fn name(item: &ParseNestedMeta, may_have_dots: bool) -> Result<LitStr> {
    let literal: LitStr = item.value()?.parse()?;
    let is_word = |word: &str| {
        word.starts_with(|first: char| !first.is_numeric())
            && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let text = literal.value();
    if text.split('.').all(is_word) && (may_have_dots || !text.contains('.')) {
        return Ok(literal);
    }
    Err(Error::new(
        literal.span(),
        if may_have_dots {
            "expected words with dots between them, such as \"shop.Order\""
        } else {
            "expected one word"
        },
    ))
}

/// `flag` alone means `flag = true`.
fn flag(item: &ParseNestedMeta) -> Result<bool> {
    Ok(!item.input.peek(Token![=]) || item.value()?.parse::<LitBool>()?.value)
}

/// The label and the description in a doc comment.
pub fn documentation(attributes: &[Attribute]) -> (String, String) {
    let lines =
        attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|attribute| match &attribute
            .meta
            .require_name_value()
            .ok()?
            .value
        {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        });
    let text = lines.map(|line| line.trim().to_owned()).collect::<Vec<_>>().join("\n");
    let (label, description) = text.trim().split_once("\n\n").unwrap_or((text.trim(), ""));
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    (one_line(label.trim_end_matches('.')), one_line(description))
}

fn default_crate() -> Path {
    syn::parse_quote!(::tailcone)
}

pub struct OnEvent {
    pub root: Path,
    pub name: Option<LitStr>,
    pub category: String,
    pub flags: Vec<(&'static str, bool)>,
    pub texts: Vec<((&'static str, &'static str), LitStr)>,
}

impl OnEvent {
    pub fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut parsed =
            Self { root: default_crate(), name: None, category: String::new(), flags: Vec::new(), texts: Vec::new() };
        each_item(
            attributes,
            "`name`, `category`, `stack_trace`, `threshold`, `throttle`, `period`, `enabled` or `crate`",
            |key, item| {
                match (key, TEXT_SETTINGS.into_iter().find(|setting| setting.0 == key)) {
                    ("crate", _) => parsed.root = item.value()?.parse()?,
                    ("name", _) => parsed.name = Some(name(item, true)?),
                    ("category", _) => parsed.category = item.value()?.parse::<LitStr>()?.value(),
                    ("stack_trace", _) => parsed.flags.push(("stackTrace", flag(item)?)),
                    ("enabled", _) => parsed.flags.push(("enabled", flag(item)?)),
                    (_, Some(setting)) => parsed.texts.push((setting, item.value()?.parse()?)),
                    _ => return Ok(false),
                }
                Ok(true)
            },
        )?;
        Ok(parsed)
    }
}

#[derive(Default)]
pub struct OnField {
    pub name: Option<LitStr>,
    /// The variant of `Unit`, at the place of the word that asked for it.
    pub unit: Option<Ident>,
}

impl OnField {
    pub fn parse(attributes: &[Attribute]) -> Result<Self> {
        let mut parsed = Self::default();
        each_item(attributes, "`name`, `bytes`, `percentage`, `address` or `frequency`", |key, item| {
            match UNITS.into_iter().find(|unit| unit.0 == key) {
                Some(_) if parsed.unit.is_some() => return Err(item.error("a field has only one unit")),
                Some((_, variant)) => parsed.unit = Some(Ident::new(variant, item.path.require_ident()?.span())),
                None if key == "name" => parsed.name = Some(name(item, false)?),
                None => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(parsed)
    }
}

/// The crate that an enum's attributes name.
pub fn root_of_enum(attributes: &[Attribute]) -> Result<Path> {
    let mut root = default_crate();
    each_item(attributes, "`crate`", |key, item| {
        if key == "crate" {
            root = item.value()?.parse()?;
        }
        Ok(key == "crate")
    })?;
    Ok(root)
}
