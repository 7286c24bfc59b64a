//! `top_frames FILE`: the bytes that each method allocated.

use foldhash::HashMap;
use tailcone_jfr::{Chunk, Recording, Reference, Result};

tailcone_jfr::event! {
    struct Allocation<'a> = "jdk.ObjectAllocationInNewTLAB" { stack: Reference<'a> = "stackTrace", bytes: u64 = "tlabSize" }
}

fn by_method(chunk: &Chunk) -> Result<Vec<(Option<String>, u64)>> {
    let mut by_stack = HashMap::<Reference, u64>::default();
    chunk
        .read()
        .try_for_each(|read| read.map(|Allocation { stack, bytes }| *by_stack.entry(stack).or_default() += bytes))?;
    // Many stacks end in one method, so only one of them is asked for its name.
    let mut by_method = HashMap::default();
    for (stack, bytes) in by_stack {
        by_method.entry(stack.top_method()?).or_insert((stack, 0)).1 += bytes;
    }
    by_method
        .into_values()
        .map(|(stack, bytes)| Ok((stack.top_frame()?.map(|frame| frame.function()), bytes)))
        .collect()
}

fn main() -> Result<()> {
    let (recording, mut totals) = (Recording::open(std::env::args().nth(1).unwrap_or_default())?, HashMap::default());
    recording.map_chunks(by_method, |part| {
        part.into_iter().for_each(|(name, bytes)| *totals.entry(name).or_insert(0) += bytes)
    })?;
    totals.iter().for_each(|(name, bytes)| println!("{bytes} {}", name.as_deref().unwrap_or("(no stack)")));
    Ok(())
}
