//! The second pass over the evidence, which writes the events.

mod life;
mod memory;

use std::io::Write;

use foldhash::HashMap;
use tailcone_box::read::spool::EntryKind;
use tailcone_box::read::{Image, Record, Segment};
use tailcone_box::record::kind;
use tailcone_core::settings::{Settings, event};
use tailcone_jfr::write::{Constant, Datum, Writer};

use crate::event_types::EventTypes;
use crate::lanes::Lanes;
use crate::processes::{BoxFacts, Process, Survey};
use crate::stacks::{ModuleMap, Stacks};
use crate::symbols::{Storage, Symbolizer};
use crate::{Evidence, Result};

/// What JFR's tools show as "N/A".
const MISSING_LONG: Datum = Datum::Int(i64::MIN);

pub struct Decoder<'a, W> {
    evidence: &'a Evidence,
    survey: &'a Survey,
    writer: Writer<W>,
    types: EventTypes,
    stacks: Stacks<'a>,
}

/// What is kept while one box's events are written.
struct BoxState<'a> {
    facts: &'a BoxFacts,
    process: &'a Process,
    group: Constant,
    main_thread: Constant,
    /// By id and first ticks.
    threads: HashMap<(u32, u64), (Constant, [u64; 2])>,
    modules: ModuleMap,
    lanes: Lanes,
    writes_allocation_samples: bool,
    /// The latest that its program is known to have run.
    last_ticks: u64,
    has_live_memory: bool,
}

impl<'a, W: Write> Decoder<'a, W> {
    pub fn new(evidence: &'a Evidence, survey: &'a Survey, storage: &'a Storage, out: W) -> Result<Self> {
        let mut writer = Writer::new(out, survey.timeline.origin());
        let types = EventTypes::declare(&mut writer)?;
        Ok(Self {
            evidence,
            survey,
            writer,
            types,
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
        self.write_losses(&boxes)?;
        self.write_notices(&boxes)?;
        self.writer.finish()?;
        Ok(())
    }

    fn time(&self, ticks: u64) -> i64 {
        self.survey.timeline.time(ticks)
    }

    fn start_box(&mut self, facts: &'a BoxFacts, process: &'a Process, group: Constant) -> Result<BoxState<'a>> {
        let state = BoxState {
            facts,
            process,
            group,
            main_thread: self.writer.thread(None, &facts.program.name, facts.header.pid.into(), Some(group))?,
            threads: HashMap::default(),
            modules: self.stacks.map_modules(&facts.modules),
            lanes: Lanes::default(),
            writes_allocation_samples: Settings(&facts.program.settings).flag(event::ALLOCATION_SAMPLE, "enabled"),
            last_ticks: facts.header.birth.ticks,
            has_live_memory: false,
        };
        self.write_start(&state)?;
        Ok(state)
    }

    fn write_image(&mut self, state: &mut BoxState, image: &Image) -> Result<()> {
        image.segments().try_for_each(|segment| self.write_segment(state, segment))?;
        // A box can be both open and in the spool.
        if std::mem::replace(&mut state.has_live_memory, true) { Ok(()) } else { self.write_live_memory(state, image) }
    }

    fn write_segment(&mut self, state: &mut BoxState, segment: Segment) -> Result<()> {
        let (mut position, seen) = (0, state.lanes.note(&segment));
        let mut thread = None;
        for record in segment.records() {
            let is_new = position >= seen;
            position += record.head.words();
            let Some(ticks) = record.fields.0.first().copied() else { continue };
            match record.head.kind() {
                kind::THREAD => thread = self.thread(state, record)?,
                kind::ALLOCATION if is_new => self.write_allocation(state, thread, record)?,
                kind::ALLOCATION_FAILURE if is_new => self.write_allocation_failure(state, thread, record)?,
                _ => continue,
            }
            state.last_ticks = state.last_ticks.max(ticks);
        }
        Ok(())
    }

    fn thread(&mut self, state: &mut BoxState, Record { head, mut fields }: Record) -> Result<Option<Constant>> {
        let Some([first_ticks, name @ ..]) = fields.array::<3>() else { return Ok(None) };
        let id = head.detail();
        let known = state.threads.get(&(id, first_ticks)).copied();
        if let Some((thread, _)) = known.filter(|&(_, known_name)| known_name == name) {
            return Ok(Some(thread));
        }
        let bytes = name.map(u64::to_le_bytes);
        let text = String::from_utf8_lossy(bytes.as_flattened().split(|&byte| byte == 0).next().unwrap_or_default());
        let known = known.map(|(thread, _)| thread).or((id == state.facts.header.pid).then_some(state.main_thread));
        let thread = self.writer.thread(known, &text, id.into(), Some(state.group))?;
        state.threads.insert((id, first_ticks), (thread, name));
        Ok(Some(thread))
    }
}
