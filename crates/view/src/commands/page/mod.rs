//! One HTML page that needs nothing else. This gathers its data, which `web/data.d.ts` describes and the scripts there draw.

mod course;
mod events;
mod findings;
mod tree;

use std::io::Write;

use course::{Course, Series};
use events::{Chooser, Listed, Listing};
use serde_json::{Value, json};
use tailcone_jfr::metadata::{Type, Unit};
use tailcone_jfr::{Chunk, Result};
use tree::{Planter, Texts};

use super::diff::{CERTAINTY, LEAST_SHARE};
use super::profiles::{Entry, Slices};
use super::query::Cell;
use crate::report::verdict;
use crate::stacks::Stacks;
use crate::text::clipped;
use crate::{Bytes, Diff, Filter, Options, Overview, Part, Plain, ProfileKind, Profiles, QueryError, Report};

const SLICES: usize = 120;
const LOG_ENTRIES: usize = 200;
const MAX_LOGS: usize = 30;
const MAX_REPORT_CHARACTERS: usize = 500_000;
/// In an order in which each comes after those that it imports.
const SCRIPTS: [&str; 6] = [
    include_str!("web/format.js"),
    include_str!("web/timeline.js"),
    include_str!("web/calls.js"),
    include_str!("web/flame.js"),
    include_str!("web/tables.js"),
    include_str!("web/main.js"),
];

/// Recorded text as the page has it.
fn shown(text: &str, characters: usize) -> String {
    clipped(&Plain(text).to_string(), characters)
}

fn render(data: &Value, mut out: impl Write) -> Result<()> {
    let script: String = SCRIPTS
        .iter()
        .flat_map(|script| script.split_inclusive('\n'))
        .filter(|line| !line.starts_with("import "))
        .collect();
    let page = include_str!("web/page.html")
        .replace("/* style */", include_str!("web/page.css"))
        .replace("/* script */", &script);
    // With no `<` in it, no recorded text can end its element.
    Ok(out.write_all(page.replace("/* data */", &data.to_string().replace('<', "\\u003c")).as_bytes())?)
}

/// Each profile's tree from the outermost frame in, and its tree from the innermost out.
fn flames<'a>(
    stacks: &Stacks,
    profiles: impl IntoIterator<Item = (ProfileKind, &'a [Entry])>,
    has_variances: bool,
    texts: &mut Texts,
) -> Vec<Value> {
    let (_, functions) = stacks.functions();
    let planters =
        [false, true].map(|is_inverted| Planter { stacks, functions: &functions, is_inverted, has_variances });
    profiles.into_iter().map(|(kind, entries)| flame(&planters, kind, entries, texts)).collect()
}

fn flame([upright, inverted]: &[Planter; 2], kind: ProfileKind, entries: &[Entry], texts: &mut Texts) -> Value {
    let trees = std::thread::scope(|scope| {
        let other = scope.spawn(|| inverted.plant(entries));
        [upright.plant(entries), other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))]
    });
    json!({ "name": kind.name(), "title": kind.title(), "unit": kind.unit_name(), "trees": trees.map(|tree| tree.label(texts)) })
}

fn scan<'a>(chunk: &'a Chunk<'a>, slices: &Slices, chunks: usize) -> Result<(Course, Vec<(String, Listed)>)> {
    let plan = |declared: &Type| (course::is_reading(&declared.name), Chooser::new(declared.is_timed(), chunks));
    let (mut plans, mut course): (Vec<_>, _) = (chunk.metadata().types().iter().map(plan).collect(), Course::default());
    for event in chunk.events() {
        let event = event?;
        let (is_reading, chooser) = &mut plans[event.type_index()];
        chooser.offer(event)?;
        if *is_reading {
            course.add(&event, slices)?;
        }
    }
    let listed = plans.into_iter().filter_map(|(_, chooser)| chooser.finish(slices).transpose());
    Ok((course, listed.collect::<Result<_>>()?))
}

fn lanes(overview: &Overview, course: &Course, profiles: &Profiles, slices: &Slices) -> Vec<Value> {
    let rates = |kind| {
        let (mut rates, seconds) = (vec![0.0; slices.count], slices.seconds(slices.span.end) / slices.count as f64);
        profiles.entries(kind).iter().for_each(|entry| rates[entry.slice] += entry.amount.weight as f64 / seconds);
        rates.into_iter().enumerate().filter(|&(_, rate)| rate > 0.0).collect::<Vec<_>>()
    };
    let (limit, load) = (course.memory_limit(overview), course.points(Series::Cpu));
    // A short run has no readings of the load.
    let cpu = if load.len() > 1 {
        // Each reading is of the time before it.
        ("CPU", "share", false, [&[(0, load[0].1)], &load[..]].concat(), None)
    } else {
        ("CPU samples", "samples/s", true, rates(ProfileKind::Cpu), None)
    };
    let lanes = [
        ("Resident memory", "bytes", false, course.points(Series::Resident), limit),
        ("Heap in use", "bytes", false, course.points(Series::HeapUsed), course.peak(Series::HeapLimit)),
        cpu,
        ("Allocation, estimated", "bytes/s", true, rates(ProfileKind::Alloc), None),
        ("Longest pause", "nanoseconds", true, course.points(course.pauses().0), None),
    ];
    let lanes = lanes.into_iter().filter(|lane| !lane.3.is_empty());
    lanes.map(|(title, unit, bars, points, limit)| json!({ "title": title, "unit": unit, "bars": bars, "points": points, "limit": limit })).collect()
}

/// Writes the page of a recording. `pid` chooses the process that the verdict and the report are about.
pub fn write_page(part: &Part, pid: Option<u32>, out: impl Write) -> std::result::Result<(), QueryError> {
    let recording = &part.recording;
    let (slices, chunks) = (Slices::of(part.span.clone(), SLICES), recording.headers().count());
    let (mut profiles, mut course, mut listing) = (Profiles::default(), Course::default(), Listing::new());
    let mut overview = std::thread::scope(|scope| {
        let overview = scope.spawn(|| part.read(Options { pid, entries: LOG_ENTRIES }, true));
        recording.map_chunks(
            |chunk| {
                Ok((
                    Profiles::of_chunk(chunk, &Filter::default(), &ProfileKind::ALL, &slices)?,
                    scan(chunk, &slices, chunks)?,
                ))
            },
            |(more_profiles, (more_course, more_events))| {
                profiles.merge(more_profiles);
                course.merge(more_course);
                events::merge(&mut listing, more_events);
            },
        )?;
        overview.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    events::fit(&mut listing);
    let plain = |text: &str| shown(text, 1000);
    let entry = |entry: &crate::overview::Entry| {
        json!([
            slices.seconds(entry.time),
            plain(entry.thread.as_ref().map_or("", |thread| &thread.name)),
            plain(&entry.text)
        ])
    };
    let log = |(name, entries): (&String, &Vec<_>)| json!({ "name": plain(name), "entries": Vec::from_iter(entries.iter().map(entry)) });
    let logs: Vec<_> = overview.logs.iter().take(MAX_LOGS).map(log).collect();
    for entries in overview.logs.values_mut().chain([&mut overview.last_events]) {
        entries.drain(..entries.len().saturating_sub(Options::default().entries));
    }
    let mut texts = Texts::default();
    let flames =
        flames(&profiles.stacks, profiles.kinds().map(|kind| (kind, profiles.entries(kind))), false, &mut texts);
    let (verdict, exit) = (verdict::of(&overview), overview.subject().and_then(|subject| subject.exit.as_ref()));
    let data = json!({
        "headline": plain(&overview.headline()),
        "verdict": verdict.map(|verdict| plain(&verdict.text)),
        "started": jiff::Timestamp::from_second(slices.span.start / 1_000_000_000).ok().map(|start| start.to_string()),
        "seconds": slices.seconds(slices.span.end),
        "slices": SLICES,
        "death": exit.filter(|_| overview.has_unexplained_end()).map(|exit| slices.seconds(exit.time)),
        "hasSleepers": profiles.has_sleepers,
        "holders": overview.holders().len(),
        "findings": findings::all(part, &overview, &profiles, &course)?,
        "lanes": lanes(&overview, &course, &profiles, &slices),
        "flames": flames,
        "texts": Vec::from_iter(texts),
        "report": clipped(&Report::of(&overview).to_string(), MAX_REPORT_CHARACTERS),
        "logs": logs,
        "logCount": overview.logs.len(),
        "events": listing,
    });
    Ok(render(&data, out)?)
}

/// Writes a page with a comparison's table and its differential flame graph.
pub fn write_diff_page(diff: &Diff, names: [&str; 2], out: impl Write) -> Result<()> {
    let (table, mut texts) = (diff.table(), Texts::default());
    let shown = |(cell, &unit): (&Cell, &Unit)| match cell.as_f64().filter(|_| unit == Unit::Bytes) {
        Some(bytes) => format!("{}{}", if bytes < 0.0 { "-" } else { "" }, Bytes(bytes.abs() as u64)),
        None => Plain(&cell.shown(unit, 0)).to_string(),
    };
    let shown = |row: &Vec<Cell>| Vec::from_iter(row.iter().zip(&table.units).map(shown));
    let flames = flames(&diff.stacks, [(diff.kind, &diff.entries[..])], true, &mut texts);
    let comparison = json!({
        "remark": format!("From {} to {}. {}", Plain(names[0]), Plain(names[1]), diff.remark()),
        "labels": table.labels,
        "rows": Vec::from_iter(table.rows.iter().map(shown)),
        "divisors": diff.divisors,
        "noise": CERTAINTY * diff.variance_factor().sqrt(),
        "leastShare": LEAST_SHARE,
    });
    render(
        &json!({ "headline": diff.title(), "comparison": comparison, "flames": flames, "texts": Vec::from_iter(texts) }),
        out,
    )
}
