//! What deserves attention in a recording, worst first. Each bar is one that a healthy program stays well under.

use foldhash::HashMap;
use tailcone_jfr::Recording;
use tailcone_jfr::metadata::Unit;

use super::course::{Course, Series};
use crate::commands::profiles::{Amount, by_stack};
use crate::text::{Bytes, Count, Precise};
use crate::{Filter, Overview, Part, Plain, ProfileKind, Profiles, QueryError, Request};

const NEAR_LIMIT: f64 = 0.9;
const LEAST_GROWTH_BYTES: f64 = (32 << 20) as f64;
/// Of the recording's length.
const COSTLY_SHARE: f64 = 0.1;
/// Less than this in all is no matter, however short the recording.
const COSTLY_NANOS: f64 = 5e8;
const LONG_PAUSE_NANOS: f64 = 2e8;
const MAX_LINES: usize = 5;

#[derive(serde::Serialize)]
pub struct Finding {
    title: &'static str,
    evidence: Vec<String>,
    /// The profile that shows more, and what to search it for.
    look: Option<(&'static str, String)>,
}

fn finding(title: &'static str, evidence: impl IntoIterator<Item = String>) -> Option<Finding> {
    let mut evidence: Vec<_> = evidence.into_iter().map(|line| Plain(&line).to_string()).collect();
    let more = evidence.drain(evidence.len().min(MAX_LINES)..).count();
    evidence.extend((more > 0).then(|| format!("and {more} more")));
    (!evidence.is_empty()).then_some(Finding { title, evidence, look: None })
}

fn near_limit(overview: &Overview, course: &Course) -> Option<Finding> {
    let left = course.points(Series::HeapAfterCollection).pop().map(|(_, bytes)| bytes);
    let pairs = [
        ("Resident memory reached", course.peak(Series::Resident), course.memory_limit(overview)),
        ("After its last collection, the heap still held", left, course.peak(Series::HeapLimit)),
    ];
    let lines = pairs.into_iter().filter_map(|(what, used, limit)| {
        let (used, limit) = used.zip(limit).filter(|(used, limit)| *used >= NEAR_LIMIT * limit)?;
        Some(format!(
            "{what} {}, which is {:.0}% of the limit of {}",
            Bytes(used as u64),
            100.0 * used / limit,
            Bytes(limit as u64)
        ))
    });
    finding("Memory is near its limit", lines)
}

fn failures(overview: &Overview) -> Option<Finding> {
    let lines = overview.failures().into_iter().map(|(process, (stack, function), failures)| {
        let site = overview.stacks.site_name(overview.stacks.site(*stack));
        format!(
            "{} of {function} in {site} failed, for up to {}, in {}",
            Count(failures.count, "call"),
            Bytes(failures.largest),
            process.title()
        )
    });
    finding("Allocations failed", lines)
}

fn growth(recording: &Recording, profiles: &Profiles) -> Result<Option<Finding>, QueryError> {
    let table =
        crate::query(recording, &Filter::default(), &Request { name: "memory-growth".into(), ..Request::default() })?;
    let rows = || table.rows.iter().filter(|row| row[3].as_f64().is_some_and(|bytes| bytes >= LEAST_GROWTH_BYTES));
    let lines = rows().map(|row| {
        let ([process, site, samples], [grown, held]) = (
            [0, 2, 6].map(|column| row[column].shown(Unit::None, 0)),
            [3, 5].map(|column| Bytes(row[column].as_f64().unwrap_or(0.0) as u64)),
        );
        format!("{site} in {process} grew steadily, by about {grown} to {held} (an estimate from {samples} samples)")
    });
    // The view gives a method with its class and parameters, and a flame graph may not.
    let method = rows()
        .next()
        .and_then(|row| Some(row[2].shown(Unit::None, 0).rsplit_once('(')?.0.rsplit('.').next()?.to_owned()));
    // A program may free it all as it exits.
    let is_held = |method: &str| {
        let held = profiles
            .entries(ProfileKind::Live)
            .iter()
            .filter(|entry| profiles.stacks.places(entry.stack).any(|place| place.function.ends_with(method)));
        held.map(|entry| entry.amount.weight as f64).sum::<f64>() >= LEAST_GROWTH_BYTES
    };
    let look =
        method.map(|method| (if is_held(&method) { ProfileKind::Live } else { ProfileKind::Alloc }.name(), method));
    Ok(finding("Memory keeps growing", lines).map(|found| Finding { look, ..found }))
}

fn hot_locks(profiles: &Profiles, nanos: f64) -> Option<Finding> {
    let mut sites = HashMap::<_, Amount>::default();
    by_stack(profiles.entries(ProfileKind::Lock))
        .into_iter()
        .for_each(|(stack, amount)| *sites.entry(profiles.stacks.site(stack)).or_default() += amount);
    let mut sites: Vec<_> = sites
        .into_iter()
        .filter(|(_, amount)| amount.weight as f64 >= COSTLY_NANOS.max(COSTLY_SHARE * nanos))
        .collect();
    sites.sort_unstable_by_key(|&(site, amount)| (std::cmp::Reverse(amount.weight), site));
    let lines = sites.iter().map(|&(site, amount)| {
        format!(
            "{} in {} took {} in all, in a recording of {}",
            Count(amount.samples, "wait"),
            profiles.stacks.site_name(site),
            Precise(amount.weight as i64),
            Precise(nanos as i64)
        )
    });
    let function = sites.first().and_then(|(site, _)| Some(profiles.stacks.place(site.place?).function.clone()));
    Some(Finding {
        look: function.map(|function| (ProfileKind::Lock.name(), function)),
        ..finding("A lock is hot", lines)?
    })
}

fn pauses(course: &Course, nanos: f64) -> Option<Finding> {
    let (series, paused) = course.pauses();
    let longest = course.peak(series).filter(|&longest| longest >= LONG_PAUSE_NANOS);
    let total = Some(paused).filter(|&total| total >= COSTLY_NANOS.max(COSTLY_SHARE * nanos));
    let lines = [
        longest.map(|longest| format!("The longest pause for a collection took {}", Precise(longest as i64))),
        total.map(|total| {
            format!(
                "Pauses took {} in all, which is {:.0}% of the recording",
                Precise(total as i64),
                100.0 * total / nanos
            )
        }),
    ];
    finding("Pauses are long", lines.into_iter().flatten())
}

pub fn all(
    Part { recording, span, .. }: &Part,
    overview: &Overview,
    profiles: &Profiles,
    course: &Course,
) -> Result<Vec<Finding>, QueryError> {
    let nanos = span.end.saturating_sub(span.start).max(1) as f64;
    let deaths = overview.processes.values().filter(|process| process.ended_badly() && !overview.is_subject(process));
    let losses = recording.losses().iter().map(|loss| format!("a part of the file cannot be read: {loss}"));
    let found = [
        finding("Other processes died", deaths.map(|process| process.fate())),
        near_limit(overview, course),
        failures(overview),
        if course.has_snapshots { growth(recording, profiles)? } else { None },
        hot_locks(profiles, nanos),
        pauses(course, nanos),
        finding("The recording has gaps", overview.gaps().chain(losses)),
    ];
    Ok(found.into_iter().flatten().collect())
}
