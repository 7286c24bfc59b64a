//! What lies behind `summary`, `metadata`, `print`, `view` and `scrub`.

mod amounts;
mod census;
mod declarations;
mod filter;
mod names;
mod notation;
mod print;
mod query;

pub use amounts::parse_time;
pub use census::{scrub, summarize};
pub use declarations::declare;
pub use filter::{Condition, Filter, Patterns};
pub use print::{Layout, print};
pub use query::{QueryError, Request, Style, Table, query, view_names};
