//! Lock-free containers in private memory that comes straight from the kernel. A forked child inherits them.

mod arena;
mod map;
mod once;
mod pages;

pub use arena::{Arena, List};
pub use map::Map;
pub use once::Once;
pub use pages::{Pages, Zeroable};
