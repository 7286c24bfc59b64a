//! A recording in other tools' formats.

mod collapsed;
mod parquet;
mod perfetto;
mod pprof;

pub use collapsed::collapsed;
pub use parquet::parquet;
pub use perfetto::perfetto;
pub use pprof::pprof;

/// The frame that stands for those which were not recorded.
pub(super) const CUT: &str = "(outer frames not recorded)";
