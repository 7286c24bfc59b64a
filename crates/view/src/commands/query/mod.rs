//! One engine that scans, filters, groups and aggregates. The named views are declarations for it.

mod cell;
mod reader;
mod scan;
mod series;
mod table;
mod tally;
mod terms;
mod views;

use tailcone_jfr::Recording;
use tailcone_jfr::metadata::{Type, Unit};

use crate::commands::filter::Patterns;
use crate::{Condition, Filter};
pub(super) use cell::{Cell, Real};
pub use table::{Style, Table};
use tally::Function;
use terms::{Column, Path, Test};
pub use views::view_names;

/// Why there is no table.
#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    /// The request makes no sense, at all or for this recording.
    #[error("{0}")]
    Invalid(String),
    /// The recording cannot be read.
    #[error(transparent)]
    Read(#[from] tailcone_jfr::Error),
}

fn invalid(problem: String) -> QueryError {
    QueryError::Invalid(problem)
}

#[derive(Clone, Debug, Default)]
struct Query {
    title: String,
    /// Lists of event types. The first that has any event is used.
    sources: Vec<Condition>,
    tests: Vec<Test>,
    groups: Vec<Path>,
    columns: Vec<Column>,
    /// A column, and whether its largest comes first.
    order: Option<(usize, bool)>,
    limit: Option<usize>,
    /// Whether groups with no event at the very last time are left out.
    only_latest: bool,
    /// What is made of the rows before they are sorted.
    fold: Option<series::Fold>,
    if_empty: Option<String>,
}

/// What a user asks for. Each part that is given changes or adds to the view's own.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A view or an event type.
    pub name: String,
    /// Tests that each event must pass.
    pub tests: Vec<String>,
    /// Paths to group by.
    pub groups: Vec<String>,
    /// Columns.
    pub columns: Vec<String>,
    /// The column to sort by, after a `-` for the largest first.
    pub order: Option<String>,
    /// The most rows.
    pub limit: Option<usize>,
}

impl Query {
    fn is_listing(&self) -> bool {
        self.groups.is_empty() && self.columns.iter().all(|column| column.function.is_none())
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        let tests = self.tests.iter().chain(self.columns.iter().flat_map(|column| &column.test));
        self.groups
            .iter()
            .chain(self.columns.iter().flat_map(|column| &column.path))
            .chain(tests.map(|test| &test.path))
    }

    /// The parts that a user has given.
    fn asked(request: &Request) -> Result<Self, QueryError> {
        let counts = request.columns.is_empty() && !request.groups.is_empty();
        let values = request.columns.iter().map(String::as_str).chain(counts.then_some("count"));
        let groups = request.groups.iter().map(|path| Ok(Column::plain(path)));
        Ok(Self {
            tests: request.tests.iter().map(|test| Test::parse(test)).collect::<Result<_, _>>()?,
            groups: request.groups.iter().map(|path| Path::parse(path)).collect(),
            columns: groups.chain(values.map(|text| Column::parse(text, text))).collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    /// Checks the paths that were `asked` for against its event types, and gives the fields of the first of those, if any.
    fn check(&self, asked: &Self, recording: &Recording, name: &str) -> Result<Option<Vec<Column>>, QueryError> {
        for chunk in recording.chunks() {
            let chunk = chunk?;
            let metadata = chunk.metadata();
            let is_source = |declared: &&Type| {
                declared.is_event()
                    && self.sources.iter().any(|source| source.holds_for(metadata, declared) == Some(true))
            };
            let types: Vec<_> = metadata.types().iter().filter(is_source).collect();
            let Some(first) = types.first() else { continue };
            asked.tests.iter().try_for_each(|test| test.check_unit(first))?;
            let mut unknown =
                asked.paths().filter(|path| types.iter().all(|declared| path.fault(metadata, declared).is_some()));
            return match unknown.find_map(|path| path.fault(metadata, first)) {
                Some((wrong, known)) => {
                    Err(invalid(format!("{name} has no field {wrong} there; it has {}", known.join(", "))))
                }
                None => Ok(Some(first.fields.iter().map(|field| Column::plain(&field.name)).collect())),
            };
        }
        Ok(None)
    }

    fn of(request: &Request, recording: &Recording) -> Result<Self, QueryError> {
        let (name, asked) = (&request.name, Self::asked(request)?);
        let mut query = match views::named(name).transpose()? {
            Some(view) if asked.paths().next().is_none() => view,
            Some(view) => view.check(&asked, recording, name).map(|_| view)?,
            None => {
                let listing = Self {
                    title: name.clone(),
                    sources: vec![Condition::Events(Patterns::new(name))],
                    ..Self::default()
                };
                Self {
                    columns: listing.check(&asked, recording, name)?.ok_or_else(|| unknown_name(name, recording))?,
                    ..listing
                }
            }
        };
        query.tests.extend(asked.tests);
        if !asked.columns.is_empty() {
            (query.fold, query.groups, query.columns) = (None, asked.groups, asked.columns);
            query.order = (!query.groups.is_empty()).then_some((query.groups.len(), true));
        }
        if query.fold.is_none() {
            query
                .choose_order(request, &query.columns.iter().map(|column| column.label.clone()).collect::<Vec<_>>())?;
        }
        query.limit = request.limit.or(query.limit);
        Ok(query)
    }

    fn choose_order(&mut self, request: &Request, labels: &[String]) -> Result<(), QueryError> {
        if let Some(order) = &request.order {
            let column = labels.iter().position(|label| label.eq_ignore_ascii_case(order.trim_start_matches('-')));
            let unknown = || invalid(format!("there is no column {order} to sort by; there are {}", labels.join(", ")));
            self.order = Some((column.ok_or_else(unknown)?, order.starts_with('-')));
        }
        Ok(())
    }

    /// Sorts rows and keeps those within the limit. Equal ones go by their other cells, so that the result is always the same.
    fn keep_top(&self, rows: &mut Vec<Vec<Cell>>) {
        match self.order {
            Some((column, true)) => {
                rows.sort_by(|one, other| other[column].cmp(&one[column]).then_with(|| one.cmp(other)))
            }
            Some((column, false)) => {
                rows.sort_by(|one, other| one[column].cmp(&other[column]).then_with(|| one.cmp(other)))
            }
            None => rows.sort(),
        }
        rows.truncate(self.limit.unwrap_or(usize::MAX));
    }
}

fn unknown_name(name: &str, recording: &Recording) -> QueryError {
    let mut known = view_names();
    for chunk in recording.chunks().flatten() {
        let events = chunk.metadata().types().iter().filter(|declared| declared.is_event());
        known.extend(events.map(|declared| crate::commands::names::simple(&declared.name).into()));
    }
    let distance = |known: &String| strsim::damerau_levenshtein(&known.to_lowercase(), &name.to_lowercase());
    let advice =
        match known.iter().min_by_key(|known| distance(known)).filter(|known| distance(known) <= name.len() / 2) {
            Some(meant) => format!("did you mean {meant}?"),
            None => "`tailcone view --help` lists the views, and `tailcone summary` the event types".into(),
        };
    invalid(format!("there is no view or event type {name}; {advice}"))
}

/// Answers a request in one pass over the recording.
pub fn query(recording: &Recording, filter: &Filter, request: &Request) -> Result<Table, QueryError> {
    let mut query = Query::of(request, recording)?;
    let (mut rows, mut units, utc_offset) = scan::scan(recording, filter, &query)?;
    for (index, column) in query.columns.iter().enumerate() {
        units[index] = match (column.function, units[index]) {
            (Some(Function::Count | Function::Unique), _) => Unit::None,
            (Some(Function::Range), Unit::TimeInTicks | Unit::TimeInMillis) => Unit::Span(1),
            (Some(Function::Share), _) => {
                let total: f64 = rows.iter().filter_map(|row| row[index].as_f64()).sum();
                let share = |part: f64| Cell::Real(Real(if total == 0.0 { 0.0 } else { part / total }));
                rows.iter_mut().for_each(|row| row[index] = row[index].as_f64().map_or(Cell::Missing, share));
                Unit::Percentage
            }
            (_, unit) => unit,
        };
    }
    let is_form = query.groups.is_empty() && !query.is_listing();
    let labels = query.columns.iter().map(|column| column.label.clone()).collect();
    let mut table = Table { title: query.title.clone(), labels, units, rows, is_form, utc_offset, advice: None };
    if let Some(fold) = query.fold {
        fold.apply(&mut table);
        query.choose_order(request, &table.labels)?;
    }
    if table.rows.is_empty() {
        table.advice = Some(query.if_empty.take().unwrap_or_else(|| {
            let filtered = if filter.0.is_empty() && request.tests.is_empty() {
                ""
            } else {
                "the filters may have left the events out; "
            };
            format!("{filtered}the view active-settings shows which events were on")
        }));
    }
    query.keep_top(&mut table.rows);
    Ok(table)
}
