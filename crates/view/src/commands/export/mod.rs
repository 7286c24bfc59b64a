//! A recording in other tools' formats.

mod collapsed;
mod parquet;
mod perfetto;
mod pprof;

pub use collapsed::collapsed;
pub use parquet::parquet;
pub use perfetto::perfetto;
pub use pprof::pprof;
