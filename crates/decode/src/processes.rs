//! The first pass over the evidence: which processes there were, in which boxes, and how the clocks ran.

use std::collections::BTreeMap;

use foldhash::HashMap;
use tailcone_box::layout::segment;
use tailcone_box::read::spool::{Death, EntryKind};
use tailcone_box::read::{EventType, Fields, Header, Image, Module, Program, Segment};
use tailcone_box::record::Ending;

use crate::timeline::Timeline;
use crate::{Evidence, ProcessKey, Result};

/// One program that a process ran.
pub struct BoxFacts {
    pub header: Header,
    pub program: Program,
    pub modules: Vec<Module>,
    pub properties: BTreeMap<String, String>,
    pub event_types: BTreeMap<u32, EventType>,
    pub labels: HashMap<u32, String>,
    pub is_alive: bool,
}

impl BoxFacts {
    fn of(image: &Image, is_alive: bool) -> Self {
        Self {
            header: image.header().clone(),
            program: image.program().unwrap_or_default(),
            modules: image.modules().collect(),
            event_types: image.event_types(),
            properties: image.properties(),
            labels: image.labels().into_iter().map(|(number, text)| (number, text.into())).collect(),
            is_alive,
        }
    }
}

#[derive(Default)]
pub struct Process {
    /// Oldest first. Those of the last one's image are of the program that ran last; the others ended in `exec`.
    pub boxes: Vec<BoxFacts>,
    pub death: Option<Death>,
}

impl Process {
    /// The boxes of the program that ran last.
    pub fn last_program(&self) -> impl Iterator<Item = &BoxFacts> {
        self.boxes.iter().filter(|facts| self.boxes.last().is_some_and(|last| last.header.image == facts.header.image))
    }

    /// How that program said that it ended. Only the preload sees `_exit` and `exec`.
    pub fn last_word(&self) -> Option<&Header> {
        self.last_program().map(|facts| &facts.header).max_by_key(|header| header.ending != Ending::Unannounced)
    }
}

pub struct Survey {
    pub processes: BTreeMap<ProcessKey, Process>,
    pub main: ProcessKey,
    pub notices: Vec<(u32, String)>,
    pub timeline: Timeline,
    /// The latest ticks that are known to have passed.
    pub end_ticks: u64,
    /// Events that ended before these ticks are left out.
    pub since: u64,
}

impl Survey {
    pub fn of(evidence: &Evidence) -> Result<Self> {
        let manifest = &evidence.manifest;
        let (mut boxes, mut deaths, mut notices) = (HashMap::default(), Vec::new(), Vec::new());
        let (mut pairs, mut main_is_recorded) = (Vec::from_iter(evidence.now), false);
        let add_box = |boxes: &mut HashMap<_, _>, pairs: &mut Vec<_>, image: &Image, is_alive| {
            pairs.extend(
                image.segments().map(|segment| segment.clock).chain([image.header().birth, image.header().end]),
            );
            boxes.entry(image.header().id).or_insert_with(|| BoxFacts::of(image, is_alive));
        };
        let wanted = |kind, _| Some(if kind == EntryKind::Segment { segment::RECORDS } else { usize::MAX });
        evidence.spool.scan(wanted, |kind, key, words| -> Result<()> {
            match kind {
                EntryKind::Segment => pairs.extend(Segment::parse(words).map(|segment| segment.clock)),
                EntryKind::Image => Image::from_words(words.into())
                    .iter()
                    .for_each(|image| add_box(&mut boxes, &mut pairs, image, false)),
                EntryKind::Death => deaths.extend(Death::parse(Fields(words))),
                EntryKind::Notice => notices.extend(Fields(words).text().map(|text| (key as u32, text))),
                EntryKind::Recorded => {
                    (boxes, deaths, notices, main_is_recorded) = (HashMap::default(), Vec::new(), Vec::new(), true)
                }
            }
            Ok(())
        })?;
        evidence.boxes.iter().for_each(|open| add_box(&mut boxes, &mut pairs, &open.image, open.is_alive));
        deaths.extend(&evidence.deaths);
        notices.extend(evidence.notices.iter().cloned());
        pairs.extend(deaths.iter().map(|death| death.noticed));

        let main = ProcessKey::from(manifest);
        let mut processes = BTreeMap::<_, Process>::new();
        for facts in boxes.into_values() {
            let key = ProcessKey::from(&facts.header);
            processes.entry(key).or_default().boxes.push(facts);
        }
        if manifest.is_launched() && !main_is_recorded && evidence.spool.dropped_images() == 0 {
            processes.entry(main).or_default();
        }
        for death in deaths {
            let key = ProcessKey::from(&death);
            if key == main || processes.contains_key(&key) {
                processes.entry(key).or_default().death = Some(death);
            }
        }
        processes.values_mut().for_each(|process| process.boxes.sort_by_key(|facts| facts.header.birth.monotonic));
        if let Some(only) = evidence.only {
            processes.retain(|&key, _| key == only);
            notices.retain(|&(pid, _)| pid == only.pid);
        }
        let end_ticks = pairs.iter().map(|pair| pair.ticks).fold(manifest.clock.ticks, u64::max);
        let timeline = Timeline::new(manifest.clock, pairs);
        let since = evidence.since.map_or(0, |since| timeline.ticks_at(since));
        Ok(Self { processes, main, notices, timeline, end_ticks, since })
    }
}
