//! One Parquet file, filled row by row. It gets its name only when it is whole.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::{Compression, GzipLevel, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

const GROUP_ROWS: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Flag,
    Whole,
    Unsigned,
    /// Given in nanoseconds, and kept in microseconds, since Spark reads nothing finer.
    Time,
    Real,
    Text,
}

#[derive(Clone)]
pub enum Datum {
    Null,
    Flag(bool),
    Whole(i128),
    Real(f64),
    Text(ByteArray),
}

impl Datum {
    pub fn text(text: Option<impl AsRef<str>>) -> Self {
        text.map_or(Self::Null, |text| Self::Text(text.as_ref().into()))
    }

    pub fn whole(whole: Option<impl Into<i128>>) -> Self {
        whole.map_or(Self::Null, |whole| Self::Whole(whole.into()))
    }
}

/// Only the list that its kind needs is used.
#[derive(Default)]
struct Values {
    is_present: Vec<i16>,
    flags: Vec<bool>,
    wholes: Vec<i64>,
    reals: Vec<f64>,
    texts: Vec<ByteArray>,
}

impl Values {
    fn push(&mut self, kind: Kind, datum: Datum) {
        match (kind, datum) {
            (Kind::Flag, Datum::Flag(flag)) => self.flags.push(flag),
            (Kind::Whole, Datum::Whole(whole)) => {
                self.wholes.push(whole.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
            }
            (Kind::Unsigned, Datum::Whole(whole)) => self.wholes.push(whole as i64),
            (Kind::Time, Datum::Whole(nanos)) if let Ok(micros) = (nanos / 1000).try_into() => self.wholes.push(micros),
            (Kind::Real, Datum::Real(real)) => self.reals.push(real),
            (Kind::Text, Datum::Text(text)) => self.texts.push(text),
            _ => return self.is_present.push(0),
        }
        self.is_present.push(1);
    }
}

pub struct Table {
    path: PathBuf,
    columns: Vec<(String, Kind, Values)>,
    /// Opened with the first full group, so that rare events hold no descriptor.
    writer: Option<SerializedFileWriter<File>>,
}

/// Readers pass over names that start with a dot.
fn draft(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.{}.new", path.file_stem().unwrap_or_default().display(), std::process::id()))
}

impl Table {
    pub fn new(path: PathBuf, columns: impl IntoIterator<Item = (String, Kind)>) -> Self {
        Self {
            path,
            columns: columns.into_iter().map(|(name, kind)| (name, kind, Values::default())).collect(),
            writer: None,
        }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Datum>) -> Result<()> {
        self.columns.iter_mut().zip(row).for_each(|((_, kind, values), datum)| values.push(*kind, datum));
        if self.columns[0].2.is_present.len() == GROUP_ROWS { self.flush() } else { Ok(()) }
    }

    fn open(&self) -> Result<SerializedFileWriter<File>> {
        let field = |(name, kind, _): &(String, Kind, _)| {
            let (physical, logical) = match kind {
                Kind::Flag => (Physical::BOOLEAN, None),
                Kind::Whole => (Physical::INT64, None),
                Kind::Unsigned => (Physical::INT64, Some(LogicalType::integer(64, false))),
                Kind::Time => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
                Kind::Real => (Physical::DOUBLE, None),
                Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            };
            Type::primitive_type_builder(name, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical)
                .build()
                .map(Arc::new)
        };
        let schema = Type::group_type_builder("row")
            .with_fields(self.columns.iter().map(field).collect::<Result<_>>()?)
            .build()?;
        std::fs::create_dir_all(self.path.with_file_name(""))?;
        // Spark's Snappy needs a native library, which fails to load on some hosts.
        let properties = WriterProperties::builder().set_compression(Compression::GZIP(GzipLevel::try_new(2)?)).build();
        SerializedFileWriter::new(File::create_new(draft(&self.path))?, Arc::new(schema), Arc::new(properties))
    }

    fn flush(&mut self) -> Result<()> {
        let writer = self.writer.take().map_or_else(|| self.open(), Ok)?;
        let mut group = self.writer.insert(writer).next_row_group()?;
        for (_, kind, values) in &mut self.columns {
            let (values, Some(mut column)) = (std::mem::take(values), group.next_column()?) else { break };
            let levels = Some(&values.is_present[..]);
            match kind {
                Kind::Flag => column.typed::<BoolType>().write_batch(&values.flags, levels, None),
                Kind::Whole | Kind::Unsigned | Kind::Time => {
                    column.typed::<Int64Type>().write_batch(&values.wholes, levels, None)
                }
                Kind::Real => column.typed::<DoubleType>().write_batch(&values.reals, levels, None),
                Kind::Text => column.typed::<ByteArrayType>().write_batch(&values.texts, levels, None),
            }?;
            column.close()?;
        }
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.writer.take().map(SerializedFileWriter::close).transpose()?;
        Ok(std::fs::rename(draft(&self.path), &self.path)?)
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        _ = std::fs::remove_file(draft(&self.path));
    }
}
