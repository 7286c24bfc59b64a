//! A flight recorder for native programs: the parts that run outside the recorded program's hot paths.

mod error;
mod folder;
mod keeper;
#[doc(hidden)]
pub mod launch;
mod output;
mod procfs;
#[doc(hidden)]
pub mod recover;
#[doc(hidden)]
pub mod settings;

pub use error::Error;

/// Writes one of tailcone's own lines to standard error, which may be closed.
macro_rules! say {
    ($($format:tt)*) => {
        _ = std::io::Write::write_all(&mut std::io::stderr(), format!("tailcone: {}\n", tailcone_view::Plain(&format!($($format)*))).as_bytes())
    };
}
pub(crate) use say;
