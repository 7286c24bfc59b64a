//! What a recording holds, by type and by run, and copying only some of it.

use std::collections::BTreeMap;
use std::io::Write;

use tailcone_jfr::{Chunk, Recording, Result};

use super::notation;
use crate::{Condition, Filter, Plain};

/// By name: the count and the bytes.
type Counts = BTreeMap<String, (u64, u64)>;

fn count(chunk: &Chunk, filter: &Filter) -> Result<Counts> {
    let (metadata, mut counts) = (chunk.metadata(), Counts::new());
    let (mut by_index, mut undeclared) =
        (vec![(0, 0); metadata.types().len()], BTreeMap::from([(0, (0, 0)), (1, (0, 0))]));
    let add = |total: &mut (u64, u64), size| *total = (total.0 + 1, total.1 + size as u64);
    if filter.0.is_empty() {
        for record in chunk.sizes() {
            let (id, size) = record?;
            let total = metadata.index_of_id(id).filter(|_| id > 1).map(|index| &mut by_index[index]);
            add(total.unwrap_or_else(|| undeclared.entry(id).or_default()), size);
        }
        let package = if chunk.header().version.0 == 1 { "com.oracle.jdk" } else { "jdk" };
        counts.extend(undeclared.into_iter().map(|(id, total)| match id {
            0 => (format!("{package}.Metadata"), total),
            1 => (format!("{package}.Checkpoint"), total),
            _ => (format!("{id} (missing event metadata)"), total),
        }));
    } else {
        let mut sieve = filter.within(chunk);
        for event in chunk.events() {
            let event = event?;
            if sieve.passes(&event)? {
                add(&mut by_index[event.type_index()], event.size());
            }
        }
    }
    let is_listed = |declared: &tailcone_jfr::metadata::Type| declared.is_event() && filter.allows(metadata, declared);
    for (declared, total) in metadata.types().iter().zip(by_index).filter(|(declared, _)| is_listed(declared)) {
        merge(&mut counts, declared.name.clone(), total);
    }
    Ok(counts)
}

fn merge(counts: &mut Counts, name: String, (count, bytes): (u64, u64)) {
    let total = counts.entry(name).or_default();
    *total = (total.0 + count, total.1 + bytes);
}

/// Writes what `jfr summary` does.
pub fn summarize(recording: &Recording, filter: &Filter, out: &mut impl Write) -> Result<()> {
    let mut counts = Counts::new();
    recording.map_chunks(
        |chunk| count(chunk, filter),
        |part| part.into_iter().for_each(|(name, total)| merge(&mut counts, name, total)),
    )?;
    let first = recording.headers().next().copied().unwrap_or_default();
    let nanos: i128 = recording.headers().map(|header| i128::from(header.duration_nanos)).sum();
    writeln!(out, "\n Version: {}.{}\n Chunks: {}", first.version.0, first.version.1, recording.headers().count())?;
    let start = notation::civil(first.start_nanos.into(), 0).unwrap_or_default().strftime("%F %T");
    writeln!(out, " Start: {start} (UTC)\n Duration: {} s\n", (nanos + 500_000_000) / 1_000_000_000)?;

    let is_declared =
        |name: &&String| !name.ends_with([')']) && !name.ends_with("jdk.Metadata") && !name.ends_with("jdk.Checkpoint");
    let width = counts.keys().filter(is_declared).map(String::len).max().unwrap_or(0).clamp(" Event Type".len(), 200);
    writeln!(out, "{:width$}      Count  Size (bytes) \n{}", " Event Type", "=".repeat(width + 26))?;
    let mut rows: Vec<_> = counts.into_iter().collect();
    rows.sort_by_key(|&(_, (count, _))| std::cmp::Reverse(count));
    for (name, (count, bytes)) in rows {
        writeln!(out, " {:width$}{count:10}  {bytes:12}", Plain(&name).to_string())?;
    }
    Ok(())
}

/// These are of no one time or thread, and without them a report would be wrong about the rest.
pub(super) const DESCRIPTIONS: [&str; 5] =
    ["tailcone.Process", "tailcone.Exit", "tailcone.Module", "tailcone.Property", "tailcone.Notice"];

/// Writes a recording of the events that pass. Gives, for each type, how many were removed of how many.
pub fn scrub(recording: &Recording, filter: &Filter, out: &mut impl Write) -> Result<BTreeMap<String, (u64, u64)>> {
    let is_of_a_part =
        |condition: &Condition| matches!(condition, Condition::From(_) | Condition::To(_) | Condition::Threads(_));
    copy_subset(recording, filter, is_of_a_part, out)
}

/// The same, where the conditions that `spares_descriptions` picks do not apply to the [`DESCRIPTIONS`].
pub(super) fn copy_subset(
    recording: &Recording,
    filter: &Filter,
    spares_descriptions: fn(&Condition) -> bool,
    out: &mut impl Write,
) -> Result<BTreeMap<String, (u64, u64)>> {
    let for_descriptions =
        Filter(filter.0.iter().filter(|(condition, _)| !spares_descriptions(condition)).cloned().collect());
    let mut counts = Counts::new();
    recording.each_chunk(|chunk| {
        let describes = Vec::from_iter(
            chunk.metadata().types().iter().map(|declared| DESCRIPTIONS.contains(&declared.name.as_str())),
        );
        let (mut sieves, mut by_index) =
            ([filter.within(chunk), for_descriptions.within(chunk)], vec![(0, 0); describes.len()]);
        let keep = |event: &tailcone_jfr::Event| {
            let passes = sieves[usize::from(describes[event.type_index()])].passes(event)?;
            let (removed, all) = &mut by_index[event.type_index()];
            (*removed, *all) = (*removed + u64::from(!passes), *all + 1);
            Ok(passes)
        };
        chunk.write_subset(keep, out)?;
        let totals = chunk.metadata().types().iter().zip(by_index);
        totals.for_each(|(declared, total)| merge(&mut counts, declared.name.clone(), total));
        Ok(())
    })?;
    Ok(counts)
}

/// What the recorder says that the recording lacks.
pub fn notices(recording: &Recording) -> tailcone_jfr::Result<Vec<String>> {
    let mut notices = Vec::new();
    recording.each_chunk(|chunk| {
        chunk.events_named("tailcone.Notice").try_for_each(|notice| {
            notices.extend(notice?.get("message")?.into_str().map(String::from));
            Ok(())
        })
    })?;
    Ok(notices)
}

/// Whether it holds two of tailcone's recordings of one run, which would have its memory and its events count twice.
pub fn repeats_a_run(recording: &Recording) -> bool {
    let mut seen = foldhash::HashSet::default();
    // tailcone writes format 2.0, and only one run's chunks share an origin, so most recordings need not be opened.
    if recording.headers().filter(|header| header.version == (2, 0)).all(|header| seen.insert(header.epoch_nanos(0))) {
        return false;
    }
    seen.clear();
    recording.chunks().flatten().any(|chunk| {
        let starts_one =
            chunk.events().flatten().next().is_some_and(|first| first.declared().name == "tailcone.Process");
        starts_one && !seen.insert(chunk.header().epoch_nanos(0))
    })
}
