//! The derive macros of the tailcone flight recorder. Use them through `tailcone` or `tailcone-core`.

mod attributes;
mod event;
mod field;

use proc_macro::TokenStream;
use syn::{DeriveInput, Error, parse_macro_input};

/// Makes a struct with named fields a type of event.
///
/// The first paragraph of a doc comment, on the struct or a field, is its label, and the rest is its description.
///
/// | `#[event(...)]` on the struct | Meaning | Default |
/// |---|---|---|
/// | `name = "shop.Order"` | The name in recordings and settings | The struct's |
/// | `category = "Shop/Sales"` | Where viewers list it | None |
/// | `stack_trace` | Take a stack with each event | Off |
/// | `threshold = "20 ms"` | Drop timed events that are shorter | `0 ns` |
/// | `throttle = "100/s"` | Drop events beyond this rate | `off` |
/// | `period = "5 s"` | How often a periodic source is asked | `1 s` |
/// | `enabled = false` | Record it only if a setting says so | `true` |
/// | `crate = tailcone_core` | The crate, for a library that does not depend on `tailcone` | `tailcone` |
///
/// | `#[event(...)]` on a field | Meaning |
/// |---|---|
/// | `name = "orderId"` | The name in recordings |
/// | `bytes`, `frequency` | An integer or float is a size, or in hertz |
/// | `percentage` | A float is a share, with 1.0 for 100% |
/// | `address` | An integer is a memory address |
#[proc_macro_derive(Event, attributes(event))]
pub fn derive_event(input: TokenStream) -> TokenStream {
    event::expand(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

/// Lets an enum without fields be a field of an event. It is recorded as the name of its variant.
///
/// A library that does not depend on `tailcone` adds `#[event(crate = tailcone_core)]`.
#[proc_macro_derive(Field, attributes(event))]
pub fn derive_field(input: TokenStream) -> TokenStream {
    field::expand(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}
