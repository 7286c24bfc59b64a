//! The messages of pprof's `profile.proto` that a profile needs.

use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};
use prost::Message;

use crate::commands::profiles::by_stack;
use crate::stacks::{Numbered, ROOTS};
use crate::{Plain, ProfileKind, Profiles};

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    file: i64,
}

/// Compressed, as pprof writes it. The weight is the last value of each sample, which viewers show by default.
pub fn pprof(profiles: &Profiles, kind: ProfileKind, out: impl Write) -> io::Result<()> {
    let (mut strings, mut functions) = (Numbered::from_iter([""]), Numbered::default());
    let mut string = |text| strings.insert_full(text).0 as i64;
    let weight = [Some("alloc_space"), Some("inuse_space"), None, Some("delay")][kind as usize]
        .map(|name| (name, kind.unit_name()));
    let sample_types = [("samples", "count")]
        .into_iter()
        .chain(weight)
        .map(|(name, unit)| ValueType { name: string(name), unit: string(unit) })
        .collect();

    // Ids count from 1, and the roots come first.
    let places = profiles
        .stacks
        .all_places()
        .map(|place| (place.function.as_str(), place.file.as_deref().or(place.binary.as_deref()), place.line));
    let locations =
        (1..).zip(ROOTS.map(|root| (root, None, None)).into_iter().chain(places)).map(|(id, (name, file, line))| {
            let function = functions.insert_full((string(name), string(file.unwrap_or_default()))).0 as u64 + 1;
            Location { id, lines: vec![Line { function, line: line.unwrap_or(0).into() }] }
        });
    let samples = by_stack(profiles.entries(kind)).into_iter().map(|(stack, amount)| {
        let stack = profiles.stacks.stack(stack);
        let root = stack.root().map(|root| root as u64 + 1);
        let values = [amount.samples]
            .into_iter()
            .chain(weight.map(|_| amount.weight))
            .map(|value| value.try_into().unwrap_or(i64::MAX));
        Sample {
            locations: stack.places.iter().map(|&place| (1 + ROOTS.len() + place) as u64).chain(root).collect(),
            values: values.collect(),
        }
    });
    let profile = Profile {
        sample_types,
        samples: samples.collect(),
        locations: locations.collect(),
        functions: (1..).zip(functions).map(|(id, (name, file))| Function { id, name, file }).collect(),
        strings: strings.into_iter().map(|text| Plain(text).to_string()).collect(),
        time_nanos: profiles.span.start,
        duration_nanos: profiles.span.end.saturating_sub(profiles.span.start).max(0),
    };
    let mut packer = GzEncoder::new(out, Compression::fast());
    packer.write_all(&profile.encode_to_vec())?;
    packer.finish().map(drop)
}
