//! The second pass over the evidence, which writes the events.

mod activity;
mod built_in;
mod crash;
mod custom;
mod life;
mod memory;
mod settings;

use std::io::Write;

use foldhash::HashMap;
use tailcone_box::built_in::BuiltIn;
use tailcone_box::layout::segment::KEEPER_LANE;
use tailcone_box::read::spool::{EntryKind, WHOLE_RUN};
use tailcone_box::read::{Fields, Image, Record, Segment};
use tailcone_box::record::{Ending, Head, ThreadName, kind};
use tailcone_core::settings::{Settings, event};
use tailcone_jfr::write::{Constant, Datum, Writer};

use crate::custom_types::{CustomTypes, Layout};
use crate::event_types::EventTypes;
use crate::frames::ModuleMap;
use crate::lanes::Lanes;
use crate::processes::{BoxFacts, Process, Survey};
use crate::stacks::Stacks;
use crate::threads::{Home, Threads};
use crate::{Evidence, Follower, Result};
use crash::LastMoments;
use custom::Values;
use typed_arena::Arena;

/// What JFR's tools show as "N/A".
const MISSING_LONG: Datum = Datum::Int(i64::MIN);

pub struct Decoder<'a, 's, W> {
    evidence: &'a Evidence,
    survey: &'a Survey,
    writer: Writer<W>,
    types: EventTypes,
    custom_types: CustomTypes<'a>,
    threads: Threads<'a>,
    unreadable_events: u64,
    /// By process and image.
    last_moments: HashMap<(Constant, u64), LastMoments>,
    stacks: Stacks<'a, 's>,
    /// By the id of their box.
    seen: &'a mut HashMap<u64, Lanes>,
    /// The number of the latest entry that has been written, by box and log.
    logged: &'a mut HashMap<(u64, String), u64>,
}

/// What is kept while one box's events are written.
struct BoxState<'a> {
    facts: &'a BoxFacts,
    process: &'a Process,
    home: Home,
    main_thread: Constant,
    /// By number.
    layouts: HashMap<u32, Layout>,
    modules: ModuleMap<'a>,
    writes_allocation_samples: bool,
    /// The latest that its program is known to have run.
    last_ticks: u64,
    has_image: bool,
}

impl<'a, 's, W: Write> Decoder<'a, 's, W> {
    pub fn new(evidence: &'a Evidence, survey: &'a Survey, memory: &'a mut Follower<'s>, out: W) -> Result<Self> {
        let mut writer = Writer::new(out, survey.timeline.origin());
        if survey.since != 0 {
            // Readers work out rates from the length of a recording.
            writer.begin_at(survey.timeline.time(survey.since));
        }
        let types = EventTypes::declare(&mut writer)?;
        let custom_types = CustomTypes::declare(&mut writer, survey)?;
        Ok(Self {
            evidence,
            survey,
            writer,
            types,
            custom_types,
            threads: Threads::new(&mut memory.thread_names),
            unreadable_events: 0,
            last_moments: HashMap::default(),
            stacks: Stacks::new(&mut memory.symbolizer),
            seen: &mut memory.seen,
            logged: &mut memory.logged,
        })
    }

    pub fn run(mut self) -> Result<()> {
        let mut boxes = HashMap::default();
        for (&key, process) in &self.survey.processes {
            let name = process.boxes.last().map_or(&self.evidence.manifest.name, |facts| &facts.program.name);
            // Views find a process's name and id in this.
            let group = self.writer.thread_group(&format!("{name} (pid {})", key.pid))?;
            for facts in &process.boxes {
                boxes.insert(facts.header.id, self.start_box(facts, process, group)?);
            }
            if process.boxes.is_empty() && !self.evidence.is_news {
                self.write_unrecorded_main(process, group)?;
            }
        }
        if !self.evidence.is_news {
            self.write_settings()?;
        }
        let known: foldhash::HashSet<u64> = boxes.keys().copied().chain([WHOLE_RUN]).collect();
        let wanted = |kind, id| {
            (matches!(kind, EntryKind::Segment | EntryKind::Image) && known.contains(&id)).then_some(usize::MAX)
        };
        self.evidence.spool.scan(wanted, |kind, id, words| {
            let Some(state) = boxes.get_mut(&id) else {
                return Segment::parse(words).map_or(Ok(()), |segment| self.write_readings_of_run(segment));
            };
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
        self.write_losses(&boxes)?;
        if !self.evidence.is_news {
            boxes.iter().try_for_each(|state| self.write_end(state))?;
            self.write_descriptions(&boxes)?;
            self.write_notices(&boxes)?;
        }
        if let Some(reason) = &self.evidence.reason {
            self.writer.event(
                self.types.dump_reason,
                self.time(self.survey.end_ticks),
                &[Datum::Str(reason), Datum::Int(1)],
            )?;
        }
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
            modules: self.stacks.resolver.map_modules(facts),

            writes_allocation_samples: Settings(&facts.program.settings).flag(event::ALLOCATION_SAMPLE, "enabled"),
            last_ticks: facts.header.birth.ticks,
            has_image: false,
        };
        if is_new_program && !self.evidence.is_news {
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
        if self.evidence.is_news {
            return Ok(());
        }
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

    /// The records that have not been written yet, each with all the words from it on. Those that name threads always come.
    fn unseen<'w>(
        &mut self,
        id: u64,
        segment: Segment<'w>,
    ) -> impl Iterator<Item = (Record<'w>, &'w [u64])> + use<'w, W> {
        let (mut position, seen, since) = (0, self.seen.entry(id).or_default().note(&segment), self.survey.since);
        segment.records().take_while(move |_| seen < segment.words.len()).filter_map(move |record| {
            let (words, is_new) = (&segment.words[position..], position >= seen);
            position += record.head.words();
            let is_recent = || match (record.head.kind(), record.fields.0) {
                (kind::TIMED_EVENT, &[start, duration, ..]) => start.saturating_add(duration) >= since,
                // The end of a process is told however long ago it was.
                (kind::PANIC | kind::FAULT | kind::STACK | kind::CRASH_NOTE, _) => true,
                (_, fields) => fields.first().is_none_or(|&ticks| ticks >= since),
            };
            (record.head.kind() == kind::THREAD || is_new && (since == 0 || is_recent())).then_some((record, words))
        })
    }

    fn write_readings_of_run(&mut self, segment: Segment) -> Result<()> {
        self.unseen(WHOLE_RUN, segment).try_for_each(|(record, _)| {
            BuiltIn::from_number(record.head.detail())
                .map_or(Ok(()), |built_in| self.write_built_in(built_in, None, None, record))
        })
    }

    fn write_segment(&mut self, state: &mut BoxState, segment: Segment) -> Result<()> {
        let (mut thread, mut ticks) = (None, segment.clock.ticks);
        // The keeper knows threads by other numbers than their box does.
        let home = if segment.lane == KEEPER_LANE { Home { box_id: WHOLE_RUN, ..state.home } } else { state.home };
        let texts = Arena::new();
        let mut values = Values { data: Vec::new(), texts: &texts };
        for (record, words) in self.unseen(state.home.box_id, segment) {
            match record.head.kind() {
                kind::THREAD => {
                    // The name was read for the event that follows, which may be long after the one before.
                    let named_at = match words[record.head.words()..] {
                        [head, time, ..] if Head(head).kind() != kind::THREAD => time.max(ticks),
                        _ => ticks,
                    };
                    thread = Fields(words)
                        .thread()
                        .map(|name| self.threads.find(&mut self.writer, home, name, named_at))
                        .transpose()?;
                    continue;
                }
                kind::EVENT | kind::TIMED_EVENT if let Some(built_in) = BuiltIn::from_number(record.head.detail()) => {
                    self.write_built_in(built_in, Some(state), thread, record)?
                }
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
