//! The named views, which `views.toml` declares.

use std::collections::BTreeMap;

use super::{Column, Path, Query, QueryError};
use crate::{Condition, Patterns};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct View {
    title: String,
    from: Vec<String>,
    group: Option<String>,
    columns: Vec<String>,
    sort: Option<isize>,
    limit: Option<usize>,
    #[serde(default)]
    latest: bool,
    fold: Option<super::series::Fold>,
    if_empty: Option<String>,
}

fn all() -> BTreeMap<String, View> {
    toml::from_str(include_str!("views.toml")).expect("the tests run every view")
}

/// In the order of the alphabet.
pub fn view_names() -> Vec<String> {
    all().into_keys().collect()
}

pub(super) fn named(name: &str) -> Option<Result<Query, QueryError>> {
    let view = all().remove(name)?;
    let columns = view
        .columns
        .iter()
        .filter_map(|column| column.split_once(": "))
        .map(|(label, text)| Column::parse(label, text));
    Some(columns.collect::<Result<_, _>>().map(|columns| Query {
        title: view.title,
        sources: view.from.into_iter().map(|types| Condition::Events(Patterns::new(&types))).collect(),
        tests: Vec::new(),
        groups: view.group.iter().flat_map(|paths| paths.split(',')).map(Path::parse).collect(),
        columns,
        order: view.sort.map(|column| (column.unsigned_abs() - 1, column < 0)),
        limit: view.limit,
        only_latest: view.latest,
        fold: view.fold,
        if_empty: view.if_empty,
    }))
}
