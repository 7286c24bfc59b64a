//! What lies behind `summary`, `metadata`, `print`, `view`, `scrub`, `html`, `diff` and `export`.

mod amounts;
mod census;
mod declarations;
mod diff;
pub mod export;
mod filter;
mod names;
mod notation;
mod page;
mod part;
mod print;
mod profiles;
mod query;

pub use amounts::parse_time;
pub use census::{notices, repeats_a_run, scrub, summarize};
pub use declarations::declare;
pub use diff::{Diff, Side};
pub use filter::{Condition, Filter, Patterns};
pub use page::{write_diff_page, write_page};
pub use part::Part;
pub use print::{Layout, print};
pub use profiles::{ProfileKind, Profiles};
pub use query::{QueryError, Request, Style, Table, query, view_names};
