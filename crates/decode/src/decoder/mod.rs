//! The second pass over the evidence, which writes the events.

mod activity;
mod crash;
mod custom;
mod life;
mod memory;

use std::io::Write;

use foldhash::HashMap;
use tailcone_box::read::spool::EntryKind;
use tailcone_box::read::{Fields, Image, Segment};
use tailcone_box::record::{Ending, Head, ThreadName, kind};
use tailcone_core::settings::{Settings, event};
use tailcone_jfr::write::{Constant, Datum, Writer};

use crate::custom_types::{CustomTypes, Layout};
use crate::event_types::EventTypes;
use crate::lanes::Lanes;
use crate::processes::{BoxFacts, Process, Survey};
use crate::stacks::{ModuleMap, Stacks};
use crate::symbols::{Storage, Symbolizer};
use crate::threads::{Home, Threads};
use crate::{Evidence, Result};
use crash::LastMoments;
use custom::Values;
use typed_arena::Arena;

/// What JFR's tools show as "N/A".
const MISSING_LONG: Datum = Datum::Int(i64::MIN);

pub struct Decoder<'a, W> {
    evidence: &'a Evidence,
    survey: &'a Survey,
    writer: Writer<W>,
    types: EventTypes,
    custom_types: CustomTypes<'a>,
    threads: Threads,
    unreadable_events: u64,
    /// By process and image.
    last_moments: HashMap<(Constant, u64), LastMoments>,
    stacks: Stacks<'a>,
}

/// What is kept while one box's events are written.
struct BoxState<'a> {
    facts: &'a BoxFacts,
    process: &'a Process,
    home: Home,
    main_thread: Constant,
    /// By number.
    layouts: HashMap<u32, Layout>,
    modules: ModuleMap,
    lanes: Lanes,
    writes_allocation_samples: bool,
    /// The latest that its program is known to have run.
    last_ticks: u64,
    has_image: bool,
}

impl<'a, W: Write> Decoder<'a, W> {
    pub fn new(evidence: &'a Evidence, survey: &'a Survey, storage: &'a Storage, out: W) -> Result<Self> {
        let mut writer = Writer::new(out, survey.timeline.origin());
        let types = EventTypes::declare(&mut writer)?;
        let custom_types = CustomTypes::declare(&mut writer, survey)?;
        Ok(Self {
            evidence,
            survey,
            writer,
            types,
            custom_types,
            threads: Threads::default(),
            unreadable_events: 0,
            last_moments: HashMap::default(),
            stacks: Stacks::new(Symbolizer::new(storage, &evidence.held_binaries)),
        })
    }

    pub fn run(mut self) -> Result<()> {
        let mut boxes = HashMap::default();
        for (&key, process) in &self.survey.processes {
            let name = process.boxes.last().map_or(&self.evidence.manifest.name, |facts| &facts.program.name);
            let group = self.writer.thread_group(&format!("{name} (pid {})", key.pid))?;
            for facts in &process.boxes {
                boxes.insert(facts.header.id, self.start_box(facts, process, group)?);
            }
            if process.boxes.is_empty() {
                self.write_unrecorded_main(process, group)?;
            }
        }
        self.write_settings()?;

        let known: foldhash::HashSet<u64> = boxes.keys().copied().collect();
        let wanted = |kind, id| {
            (matches!(kind, EntryKind::Segment | EntryKind::Image) && known.contains(&id)).then_some(usize::MAX)
        };
        self.evidence.spool.scan(wanted, |kind, id, words| {
            let Some(state) = boxes.get_mut(&id) else { return Ok(()) };
            match kind {
                EntryKind::Segment => {
                    Segment::parse(words).map_or(Ok(()), |segment| self.write_segment(state, segment))
                }
                _ => Image::from_words(words.into()).map_or(Ok(()), |image| self.write_image(state, &image)),
            }
        })?;
        for open in &self.evidence.boxes {
            if let Some(state) = boxes.get_mut(&open.image.header().id) {
                self.write_image(state, &open.image)?;
            }
        }

        let mut boxes: Vec<_> = boxes.into_values().collect();
        boxes.sort_by_key(|state| state.facts.header.birth.monotonic);
        boxes.iter().try_for_each(|state| self.write_end(state))?;
        self.write_descriptions(&boxes)?;
        self.write_losses(&boxes)?;
        self.write_notices(&boxes)?;
        self.writer.finish()?;
        Ok(())
    }

    fn time(&self, ticks: u64) -> i64 {
        self.survey.timeline.time(ticks)
    }

    fn start_box(&mut self, facts: &'a BoxFacts, process: &'a Process, group: Constant) -> Result<BoxState<'a>> {
        let home = Home { group, image: facts.header.image, box_id: facts.header.id };
        let (main_thread, is_new_program) =
            self.threads.main(&mut self.writer, home, facts.header.pid, &facts.program.name)?;
        let state = BoxState {
            facts,
            process,
            home,
            main_thread,
            layouts: facts
                .event_types
                .iter()
                .filter_map(|(&number, declared)| Some((number, self.custom_types.layout(declared)?)))
                .collect(),
            modules: self.stacks.map_modules(&facts.modules),
            lanes: Lanes::default(),
            writes_allocation_samples: Settings(&facts.program.settings).flag(event::ALLOCATION_SAMPLE, "enabled"),
            last_ticks: facts.header.birth.ticks,
            has_image: false,
        };
        if is_new_program {
            self.write_start(&state)?;
        }
        Ok(state)
    }

    fn write_image(&mut self, state: &mut BoxState, image: &Image) -> Result<()> {
        image.segments().try_for_each(|segment| self.write_segment(state, segment))?;
        // A box can be both open and in the spool.
        if std::mem::replace(&mut state.has_image, true) {
            return Ok(());
        }
        self.write_logs(state, image)?;
        for sample in &image.header().resident {
            self.write_resident(state, sample)?;
            state.last_ticks = state.last_ticks.max(sample[0]);
        }
        // What a program held or was doing before `exec` went with it.
        if state.is_of_last_program() && state.process.last_word().is_none_or(|header| header.ending != Ending::Exec) {
            self.write_open_work(state, image)?;
            self.write_live_memory(state, image)?;
        }
        Ok(())
    }

    fn write_segment(&mut self, state: &mut BoxState, segment: Segment) -> Result<()> {
        let (mut position, seen) = (0, state.lanes.note(&segment));
        let (mut thread, mut ticks) = (None, segment.clock.ticks);
        let texts = Arena::new();
        let mut values = Values { data: Vec::new(), texts: &texts };
        for record in segment.records() {
            let (words, is_new) = (&segment.words[position..], position >= seen);
            position += record.head.words();
            match record.head.kind() {
                kind::THREAD => {
                    // The name was read for the event that follows, which may be long after the one before.
                    let named_at = match segment.words[position..] {
                        [head, time, ..] if Head(head).kind() != kind::THREAD => time.max(ticks),
                        _ => ticks,
                    };
                    thread = Fields(words).thread().map(|name| self.thread(state, name, named_at)).transpose()?;
                    continue;
                }
                _ if !is_new => {}
                kind::EVENT | kind::TIMED_EVENT => self.write_custom(state, thread, record, &mut values)?,
                kind::ALLOCATION => self.write_allocation(state, thread, record)?,
                kind::ALLOCATION_FAILURE => self.write_allocation_failure(state, thread, record)?,
                kind::PANIC => self.write_panic(state, thread, record)?,
                kind::FAULT | kind::STACK | kind::CRASH_NOTE => self.gather_crash(state, thread, record)?,
                kind::RESIDENT => self.write_resident(state, record.fields.0)?,
                _ => continue,
            }
            ticks = ticks.max(record.fields.0.first().copied().unwrap_or(0));
        }
        state.last_ticks = state.last_ticks.max(ticks);
        Ok(())
    }

    fn thread(&mut self, state: &BoxState, name: ThreadName, ticks: u64) -> Result<Constant> {
        Ok(self.threads.find(&mut self.writer, state.home, name, ticks)?)
    }
}
