//! A recording's types, written as the Java classes that would declare them.

use std::collections::BTreeMap;
use std::io::Write;

use tailcone_jfr::metadata::{Annotation, Field, Metadata, Type};
use tailcone_jfr::{Recording, Result};

use crate::Filter;
use crate::commands::names::simple;
use crate::commands::notation::Lines;

/// A field of a wrapper such as a symbol is shown as what that wraps.
fn shown_type<'a>(metadata: &'a Metadata, field: &Field) -> &'a Type {
    let declared = &metadata.types()[field.type_index];
    declared.fields.first().filter(|_| declared.simple).map_or(declared, |inner| &metadata.types()[inner.type_index])
}

fn argument(metadata: &Metadata, annotation: &Annotation, field: &Field) -> String {
    let is_its = |key: &str| key.strip_prefix(&field.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    let quote = if shown_type(metadata, field).name == "java.lang.String" { "\"" } else { "" };
    let values =
        annotation.values.iter().filter(|(key, _)| is_its(key)).map(|(_, value)| format!("{quote}{value}{quote}"));
    match &values.collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        all => format!("{{{}}}", all.join(", ")),
    }
}

fn annotations(metadata: &Metadata, annotations: &[Annotation], indent: &str) -> String {
    let line = |annotation: &Annotation| {
        let declared = &metadata.types()[annotation.type_index];
        let named = |field: &Field| format!("{}={}", field.name, argument(metadata, annotation, field));
        let arguments = match &declared.fields[..] {
            _ if declared.name == "jdk.jfr.Name" => return String::new(),
            [] => String::new(),
            [only] if only.name == "value" => format!("({})", argument(metadata, annotation, only)),
            all => format!("({})", all.iter().map(named).collect::<Vec<_>>().join(", ")),
        };
        format!("{indent}@{}{arguments}\n", simple(&declared.name))
    };
    annotations.iter().map(line).collect()
}

fn declaration(metadata: &Metadata, declared: &Type) -> String {
    let field = |field: &Field| {
        let (name, brackets) = (simple(&shown_type(metadata, field).name), if field.array { "[]" } else { "" });
        format!("{}  {name}{brackets} {};\n", annotations(metadata, &field.annotations, "  "), field.name)
    };
    format!(
        "{}{}class {}{} {{\n{}}}\n\n",
        if declared.name.contains('.') { format!("@Name(\"{}\")\n", declared.name) } else { String::new() },
        annotations(metadata, &declared.annotations, ""),
        simple(&declared.name),
        declared.super_type.as_ref().map_or(String::new(), |parent| format!(" extends {parent}")),
        declared.fields.iter().map(field).collect::<Vec<_>>().join("\n"),
    )
}

/// Writes what `jfr metadata` does.
pub fn declare(recording: &Recording, filter: &Filter, out: &mut impl Write) -> Result<()> {
    let mut all = BTreeMap::new();
    recording.each_chunk(|chunk| {
        let metadata = chunk.metadata();
        let is_wanted =
            |declared: &&Type| filter.0.is_empty() || declared.is_event() && filter.allows(metadata, declared);
        for declared in metadata.types().iter().filter(is_wanted) {
            let rank = match declared.super_type.as_deref() {
                None => 0,
                Some("java.lang.annotation.Annotation") => 2,
                Some("jdk.jfr.SettingControl") => 3,
                Some(_) if declared.is_event() => 4,
                Some(_) => 1,
            };
            let (package, name) = declared.name.split_at(declared.name.len() - simple(&declared.name).len());
            all.entry((rank, package.to_owned(), name.to_owned())).or_insert_with(|| declaration(metadata, declared));
        }
        Ok(())
    })?;
    Ok(all.values().try_for_each(|text| write!(out, "{}", Lines(text)))?)
}
