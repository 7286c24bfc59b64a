//! One Parquet file, filled row by row. It gets its name only when it is whole.

use std::borrow::Borrow;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::thread::JoinHandle;

use foldhash::HashMap;
use parquet::basic::{Compression, GzipLevel, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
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
    Text(Rc<str>),
}

impl Datum {
    pub fn text(text: Option<impl AsRef<str>>) -> Self {
        text.map_or(Self::Null, |text| Self::Text(text.as_ref().into()))
    }

    pub fn whole(whole: Option<impl Into<i128>>) -> Self {
        whole.map_or(Self::Null, |whole| Self::Whole(whole.into()))
    }
}

/// One column of a group of rows. Only the list that its kind needs is used.
#[derive(Default)]
struct Values {
    is_present: Vec<i16>,
    flags: Vec<bool>,
    wholes: Vec<i64>,
    reals: Vec<f64>,
    /// Places in `dictionary`.
    texts: Vec<u32>,
    dictionary: Vec<ByteArray>,
}

impl Values {
    fn write(self, kind: Kind, column: &mut SerializedColumnWriter) -> Result<usize> {
        let levels = Some(&self.is_present[..]);
        match kind {
            Kind::Flag => column.typed::<BoolType>().write_batch(&self.flags, levels, None),
            Kind::Whole | Kind::Unsigned | Kind::Time => {
                column.typed::<Int64Type>().write_batch(&self.wholes, levels, None)
            }
            Kind::Real => column.typed::<DoubleType>().write_batch(&self.reals, levels, None),
            Kind::Text => {
                let texts = Vec::from_iter(self.texts.iter().map(|&place| self.dictionary[place as usize].clone()));
                column.typed::<ByteArrayType>().write_batch(&texts, levels, None)
            }
        }
    }
}

struct Column {
    name: String,
    kind: Kind,
    values: Values,
    /// The dictionary's texts by address, since most are shared constants. Keeping them keeps the addresses theirs.
    places: HashMap<usize, (u32, Rc<str>)>,
}

impl Column {
    #[inline]
    fn push(&mut self, datum: &Datum) {
        let values = &mut self.values;
        match (self.kind, datum) {
            (Kind::Flag, &Datum::Flag(flag)) => values.flags.push(flag),
            (Kind::Whole, &Datum::Whole(whole)) => {
                values.wholes.push(whole.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
            }
            (Kind::Unsigned, &Datum::Whole(whole)) => values.wholes.push(whole as i64),
            (Kind::Time, &Datum::Whole(nanos)) if let Ok(micros) = (nanos / 1000).try_into() => {
                values.wholes.push(micros)
            }
            (Kind::Real, &Datum::Real(real)) => values.reals.push(real),
            (Kind::Text, Datum::Text(text)) => {
                let (place, _) = self.places.entry(text.as_ptr().addr()).or_insert_with(|| {
                    values.dictionary.push((**text).into());
                    (values.dictionary.len() as u32 - 1, text.clone())
                });
                values.texts.push(*place);
            }
            _ => return values.is_present.push(0),
        }
        values.is_present.push(1);
    }
}

type Writer = SerializedFileWriter<File>;

pub struct Table {
    path: PathBuf,
    columns: Vec<Column>,
    /// The thread that encodes the last full group while the next is filled. Rare events have none, and hold no descriptor.
    encoding: Option<JoinHandle<Result<Writer>>>,
}

/// Readers pass over names that start with a dot.
fn draft(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.{}.new", path.file_stem().unwrap_or_default().display(), std::process::id()))
}

impl Table {
    pub fn new(path: PathBuf, columns: impl IntoIterator<Item = (String, Kind)>) -> Self {
        let column = |(name, kind)| Column { name, kind, values: Values::default(), places: HashMap::default() };
        Self { path, columns: columns.into_iter().map(column).collect(), encoding: None }
    }

    /// Sets one column of the next row.
    #[inline]
    pub fn set(&mut self, column: usize, datum: &Datum) {
        self.columns[column].push(datum);
    }

    /// Ends a row whose columns have all been set.
    pub fn end_row(&mut self) -> Result<()> {
        if self.columns[0].values.is_present.len() == GROUP_ROWS {
            let encode = self.take_group()?;
            self.encoding = Some(std::thread::Builder::new().spawn(encode)?);
        }
        Ok(())
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = impl Borrow<Datum>>) -> Result<()> {
        self.columns.iter_mut().zip(row).for_each(|(column, datum)| column.push(datum.borrow()));
        self.end_row()
    }

    fn open(&self) -> Result<Writer> {
        let field = |Column { name, kind, .. }: &Column| {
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

    /// Gives the work of writing the rows so far, once the earlier ones have been written.
    fn take_group(&mut self) -> Result<impl FnOnce() -> Result<Writer> + use<>> {
        let mut writer = match self.encoding.take() {
            Some(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            None => self.open()?,
        };
        self.columns.iter_mut().for_each(|column| column.places.clear());
        let columns =
            Vec::from_iter(self.columns.iter_mut().map(|column| (column.kind, std::mem::take(&mut column.values))));
        Ok(move || {
            let mut group = writer.next_row_group()?;
            for (kind, values) in columns {
                let Some(mut column) = group.next_column()? else { break };
                values.write(kind, &mut column)?;
                column.close()?;
            }
            group.close()?;
            Ok(writer)
        })
    }

    pub fn close(&mut self) -> Result<()> {
        self.take_group()?()?.close().map(drop)
    }

    /// Gives a closed one its name.
    pub fn publish(self) -> std::io::Result<()> {
        std::fs::rename(draft(&self.path), &self.path)
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        _ = std::fs::remove_file(draft(&self.path));
    }
}
