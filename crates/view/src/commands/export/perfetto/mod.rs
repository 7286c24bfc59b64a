//! Threads with their events and marks, and counters, as a Perfetto trace.

mod messages;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

use foldhash::HashMap;
use messages::{Argument, BEGIN, COUNTER, END, INSTANT, Packet, Trace, Track, TrackEvent};
use prost::Message;
use tailcone_jfr::metadata::Unit;
use tailcone_jfr::{Event, Recording, Result};

use crate::commands::names;
use crate::commands::profiles::Source;
use crate::commands::query::Cell;
use crate::overview::Thread;
use crate::{Filter, Options, Overview, threads};

/// Each number in these is a counter.
const READINGS: [&str; 7] = [
    "CPULoad",
    "ResidentSetSize",
    "ResidentMemory",
    "ContainerMemoryUsage",
    "ContainerCPUThrottling",
    "GCHeapSummary",
    "PhysicalMemory",
];
/// These describe the recording, and did not happen at any one time.
const DESCRIPTIONS: [&str; 5] = ["ActiveSetting", "LiveMemorySnapshot", "Module", "Property", "ThreadCPULoad"];

struct Slice {
    start: i64,
    /// `None` for an instant.
    end: Option<i64>,
    event: TrackEvent,
}

/// Its time, whether it is a mark that never ended, and its message.
type LogEntry = (i64, bool, String);

struct Writer<W> {
    out: W,
    origin: i64,
    /// The process of events that name none.
    main: (String, i64),
    /// By parent, name and id.
    tracks: HashMap<(u64, String, i64), u64>,
    slices: BTreeMap<u64, Vec<Slice>>,
    /// By track and log.
    logs: BTreeMap<(u64, String), Vec<LogEntry>>,
}

impl<W: Write> Writer<W> {
    fn write(&mut self, packet: Packet) -> Result<()> {
        Ok(self.out.write_all(&Trace { packets: vec![Packet { sequence: 1, ..packet }] }.encode_to_vec())?)
    }

    fn event(&mut self, time: i64, event: TrackEvent) -> Result<()> {
        let timestamp = Some(time.saturating_sub(self.origin).max(0) as u64);
        self.write(Packet { timestamp, event: Some(event), ..Packet::default() })
    }

    fn track(&mut self, key: (u64, String, i64), describe: impl FnOnce(String) -> Track) -> Result<u64> {
        if let Some(&known) = self.tracks.get(&key) {
            return Ok(known);
        }
        let uuid = self.tracks.len() as u64 + 1;
        self.write(Packet { track: Some(Track { uuid, ..describe(key.1.clone()) }), ..Packet::default() })?;
        self.tracks.insert(key, uuid);
        Ok(uuid)
    }

    /// The tracks of an event's process and of its thread.
    fn place(&mut self, event: &Event) -> Result<(u64, u64)> {
        let (name, pid) = threads::process(&threads::of(event)?)?.unwrap_or_else(|| self.main.clone());
        let pid = pid as i32;
        let process = self.track((0, name, pid.into()), |name| Track {
            process: Some(messages::Process { pid, name }),
            ..Track::default()
        })?;
        let Some(Thread { id, name }) = Thread::of(event)?.filter(|thread| thread.id > 0) else {
            return Ok((process, process));
        };
        let describe = |_| Track { thread: Some(messages::Thread { pid, tid: id as i32, name }), ..Track::default() };
        Ok((process, self.track((process, String::new(), id), describe)?))
    }

    fn add(&mut self, event: &Event) -> Result<()> {
        let (name, start, (process, thread)) = (&event.declared().name, event.start_nanos()?, self.place(event)?);
        if let Some(is_open) =
            ["tailcone.Log", "tailcone.OpenMark"].iter().position(|known| known == name).map(|index| index == 1)
        {
            let [log, message] =
                [event.get("log")?, event.get("message")?].map(|text| text.into_str().unwrap_or_default().into());
            self.logs.entry((thread, log)).or_default().push((start, is_open, message));
            return Ok(());
        }
        let (is_reading, mut arguments) = (READINGS.contains(&names::simple(name)), Vec::new());
        for slot in event.slots() {
            let (slot, field) = slot.map(|slot| (slot, slot.field()))?;
            if ["startTime", "duration", "eventThread"].contains(&field.name.as_str()) {
                continue;
            }
            let (cell, unit) =
                Cell::at(slot, &Vec::from_iter((field.name == "stackTrace").then(|| "topFrame".into())))?;
            let mut argument = Argument { name: field.name.clone(), ..Argument::default() };
            match cell {
                _ if is_reading => {
                    let Some(value) = cell.as_f64().filter(|_| field.name != "gcId") else { continue };
                    let unit = match unit {
                        Unit::Bytes => "bytes",
                        Unit::Span(_) | Unit::SpanInTicks => "ns",
                        _ => "",
                    };
                    let describe = |name| Track {
                        name: Some(name),
                        parent: Some(process),
                        counter: Some(messages::Counter { unit: unit.into() }),
                        ..Track::default()
                    };
                    let track =
                        self.track((process, format!("{} {}", names::simple(name), field.name), -1), describe)?;
                    self.event(
                        start,
                        TrackEvent { kind: COUNTER, track, value: Some(value), ..TrackEvent::default() },
                    )?;
                }
                Cell::Missing => continue,
                Cell::Whole(whole) => argument.whole = Some(whole as i64),
                Cell::Real(real) => argument.real = Some(real.0),
                Cell::Text(text) => argument.text = Some(text.0.clone()),
            }
            arguments.push(argument);
        }
        if !is_reading {
            let (end, name) = (Some(event.end_nanos()?).filter(|&end| end > start), Some(name.clone()));
            self.slices.entry(thread).or_default().push(Slice {
                start,
                end,
                event: TrackEvent { name, arguments, ..TrackEvent::default() },
            });
        }
        Ok(())
    }

    /// An entry that a later one says is done becomes a slice, and so does a mark that was still open at the `end`.
    fn pair_marks(&mut self, end: i64) {
        for ((track, log), mut entries) in std::mem::take(&mut self.logs) {
            entries.sort_by_key(|&(time, ..)| time);
            let (slices, mut begun) = (self.slices.entry(track).or_default(), HashMap::<String, usize>::default());
            for (time, is_open, message) in entries {
                let beginning =
                    [" done", " unwound"].iter().find_map(|ending| message.strip_suffix(ending)).filter(|_| !is_open);
                if let Some(index) = beginning.and_then(|beginning| begun.remove(beginning)) {
                    slices[index].end = Some(time);
                    continue;
                }
                begun.extend((!is_open).then(|| (message.clone(), slices.len())));
                let arguments = vec![Argument { name: "log".into(), text: Some(log.clone()), ..Argument::default() }];
                let event = TrackEvent { name: Some(message), arguments, ..TrackEvent::default() };
                slices.push(Slice { start: time, end: is_open.then_some(end.max(time)), event });
            }
        }
    }

    /// The slices of a track must nest, so one that does not goes to a track under it.
    fn write_slices(&mut self, own: u64, mut slices: Vec<Slice>) -> Result<()> {
        slices.sort_by_key(|slice| (slice.start, Reverse(slice.end)));
        // Each track with the ends of its open slices, innermost last.
        let mut lanes = vec![(own, Vec::new())];
        for Slice { start, end, event } in slices {
            let mut fitting = None;
            for (index, (track, open)) in lanes.iter_mut().enumerate() {
                self.close(*track, open, start)?;
                if open.last().is_none_or(|&outer| end.unwrap_or(start) <= outer) {
                    fitting = Some(index);
                    break;
                }
            }
            if fitting.is_none() {
                let describe = |name| Track { name: Some(name), parent: Some(own), ..Track::default() };
                lanes.push((self.track((own, "Overlapping events".into(), lanes.len() as i64), describe)?, Vec::new()));
            }
            let last = lanes.len() - 1;
            let (track, open) = &mut lanes[fitting.unwrap_or(last)];
            open.extend(end);
            self.event(start, TrackEvent { kind: end.map_or(INSTANT, |_| BEGIN), track: *track, ..event })?;
        }
        lanes.iter_mut().try_for_each(|(track, open)| self.close(*track, open, i64::MAX))
    }

    fn close(&mut self, track: u64, open: &mut Vec<i64>, now: i64) -> Result<()> {
        while let Some(end) = open.pop_if(|end| *end <= now) {
            self.event(end, TrackEvent { kind: END, track, ..TrackEvent::default() })?;
        }
        Ok(())
    }
}

/// Times count from the start of the first process, or of the recording. Samples are left out: the other formats are for those.
pub fn perfetto(recording: &Recording, filter: &Filter, out: impl Write) -> Result<()> {
    let (overview, span) = (Overview::read(recording, Options { pid: None, entries: 0 }, true)?, recording.span());
    let (name, pid) = overview.main_process();
    let mut writer = Writer {
        out,
        // Log entries may be older than a recording of the last so long.
        origin: overview.processes.values().filter_map(|process| process.start).fold(span.start, i64::min),
        main: (name.into(), pid.unwrap_or(1)),
        tracks: HashMap::default(),
        slices: BTreeMap::new(),
        logs: BTreeMap::new(),
    };
    recording.each_chunk(|chunk| {
        let is_wanted = |name: &str| {
            let is_built_in = ["jdk.", "tailcone.", "com.oracle."].iter().any(|start| name.starts_with(start));
            !is_built_in
                || !Source::of(name).is_some_and(Source::is_sample) && !DESCRIPTIONS.contains(&names::simple(name))
        };
        let (wanted, mut sieve): (Vec<_>, _) =
            (chunk.metadata().types().iter().map(|declared| is_wanted(&declared.name)).collect(), filter.within(chunk));
        chunk.events().try_for_each(|event| {
            let event = event?;
            if wanted[event.type_index()] && sieve.passes(&event)? { writer.add(&event) } else { Ok(()) }
        })
    })?;
    writer.pair_marks(span.end);
    std::mem::take(&mut writer.slices).into_iter().try_for_each(|(track, slices)| writer.write_slices(track, slices))
}
