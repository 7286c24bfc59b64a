//! A line for each stack, as flame graph tools read them.

use std::io::{self, Write};

use indexmap::IndexMap;

use crate::commands::profiles::by_stack;
use crate::stacks::ROOTS;
use crate::{Plain, ProfileKind, Profiles};

/// The functions from the outermost in, with semicolons between them, and then the weight.
pub fn collapsed(profiles: &Profiles, kind: ProfileKind, mut out: impl Write) -> io::Result<()> {
    let (mut names, functions) = profiles.stacks.functions();
    let first_root = names.len();
    names.extend(ROOTS);
    let names: Vec<_> = names.iter().map(|name| Plain(name).to_string().replace(';', ",") + ";").collect();
    let mut lines = IndexMap::<Vec<u32>, u64, foldhash::fast::RandomState>::default();
    for (stack, amount) in by_stack(profiles.entries(kind)) {
        let stack = profiles.stacks.stack(stack);
        let root = stack.root().map(|root| (first_root + root) as u32);
        let weight = lines
            .entry(root.into_iter().chain(stack.places.iter().rev().map(|&place| functions[place])).collect())
            .or_default();
        *weight = weight.saturating_add(amount.weight);
    }
    let mut line = String::new();
    lines.into_iter().try_for_each(|(functions, weight)| {
        line.clear();
        line.extend(functions.into_iter().map(|function| names[function as usize].as_str()));
        writeln!(out, "{} {weight}", &line[..line.len() - 1])
    })
}
