//! A private copy of a box, and typed views of its parts.

use std::path::PathBuf;

use super::{Error, Fields, Record, Result, check_signature};
use crate::layout::{BlockKind, header, segment};
use crate::record::{ClockPair, Ending, EntryPoint, Identity, ModuleRole, RowShape, Totals, kind};

/// The fields of a box's first page. See [`header`].
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the layout documents each")]
pub struct Header {
    pub id: u64,
    pub pid: u32,
    pub parent: u32,
    pub started: u64,
    pub birth: ClockPair,
    pub ending: Ending,
    pub exit_status: u8,
    pub end: ClockPair,
    pub sealed: u64,
    pub facts: u64,
    pub dropped_events: u64,
    pub dropped_bytes: u64,
    pub untracked: u64,
    pub other_heap: Totals,
    pub other_mapped: Totals,
    pub reaped: u64,
    pub image: u64,
    pub sees_heap: bool,
    pub panics: u64,
    pub news: u64,
    pub answers: u64,
    pub alarms: [u64; 2],
    pub overwritten: u64,
    pub resident: Vec<[u64; 2]>,
    pub exec_target: String,
}

impl Header {
    pub(super) fn parse(words: &[u64]) -> Result<Self> {
        check_signature(words)?;
        let words = words.get(..header::FIELDS).ok_or(Error::Foreign)?;
        let at = |position: usize| Fields(&words[position..]);
        Ok(Self {
            id: words[header::ID],
            pid: words[header::PID] as u32,
            parent: words[header::PARENT] as u32,
            started: words[header::STARTED],
            birth: at(header::BIRTH).clock().unwrap_or_default(),
            ending: [Ending::Exit, Ending::Exec, Ending::Crash]
                .into_iter()
                .find(|&ending| ending as u64 == words[header::ENDING])
                .unwrap_or(Ending::Unannounced),
            exit_status: words[header::EXIT_STATUS] as u8,
            end: at(header::END).clock().unwrap_or_default(),
            sealed: words[header::SEALED],
            facts: words[header::FACTS],
            dropped_events: words[header::DROPPED_EVENTS],
            dropped_bytes: words[header::DROPPED_BYTES],
            untracked: words[header::UNTRACKED],
            other_heap: at(header::OTHER_HEAP).totals().unwrap_or_default(),
            other_mapped: at(header::OTHER_MAPPED).totals().unwrap_or_default(),
            reaped: words[header::REAPED],
            image: words[header::IMAGE],
            sees_heap: words[header::SEES_HEAP] != 0,
            panics: words[header::PANICS],
            news: words[header::NEWS],
            answers: words[header::ANSWERS],
            alarms: [words[header::ALARMS], words[header::FAILURE_ALARMS]],
            overwritten: words[header::OVERWRITTEN],
            resident: words[header::RESIDENT..]
                .as_chunks()
                .0
                .iter()
                .copied()
                .filter(|&[ticks, _]| ticks != 0)
                .collect(),
            exec_target: at(header::EXEC_TARGET).text().unwrap_or_default(),
        })
    }
}

/// Which program a box belongs to.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The executable file.
    pub executable: PathBuf,
    /// The name that it was started by, without folders.
    pub name: String,
    /// The `EVENT#SETTING=VALUE` list that it started with.
    pub settings: String,
    /// Each later list, with the ticks at which it was taken up.
    pub later_settings: Vec<(u64, String)>,
}

impl Program {
    /// The list that is in force.
    pub fn current_settings(&self) -> &str {
        self.later_settings.last().map_or(&self.settings, |(_, list)| list)
    }
}

/// An executable or library that was in memory.
#[derive(Clone, Debug)]
pub struct Module {
    /// What frames call it.
    pub number: u16,
    /// What it is to its process.
    pub role: ModuleRole,
    /// Where it was mapped.
    pub addresses: std::ops::Range<u64>,
    /// Which build it was.
    pub identity: Identity,
    /// Where it was loaded from. The file there may have changed since.
    pub path: PathBuf,
}

impl Module {
    fn parse(Record { head, mut fields }: Record) -> Option<Self> {
        let [role, start, end] = fields.array().filter(|_| head.kind() == kind::MODULE)?;
        let role = [ModuleRole::Executable, ModuleRole::Recorder].into_iter().find(|&known| known as u64 == role);
        Some(Self {
            number: head.detail() as u16,
            role: role.unwrap_or(ModuleRole::Library),
            addresses: start..end,
            identity: Identity::new(fields.bytes()?),
            path: fields.path()?,
        })
    }
}

/// What one stack held.
#[derive(Clone, Copy)]
pub struct LiveRow<'a> {
    /// How the memory was asked for.
    pub entry_point: EntryPoint,
    /// How much there is.
    pub totals: Totals,
    /// Its [`Frame`](crate::record::Frame)s.
    pub frames: &'a [u64],
}

impl<'a> LiveRow<'a> {
    /// An empty heap.
    pub const NOTHING: Self =
        Self { entry_point: EntryPoint::Malloc, totals: Totals { samples: 0, bytes: 0, blocks: 0 }, frames: &[] };

    /// `None` for a row that holds nothing.
    pub(super) fn parse(Record { head, mut fields }: Record<'a>) -> Option<Self> {
        let shape = RowShape(fields.word().filter(|&shape| shape != 0 && head.kind() == kind::ROW)?);
        let totals = fields.totals().filter(|totals| totals.samples != 0)?;
        Some(Self { entry_point: shape.entry_point()?, totals, frames: fields.0.get(..shape.frames())? })
    }
}

/// A stretch of one lane's events. See [`segment`].
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the layout documents each")]
pub struct Segment<'a> {
    pub lane: u64,
    pub words_before: u64,
    pub events_before: u64,
    pub events: u64,
    pub clock: ClockPair,
    pub words: &'a [u64],
}

impl<'a> Segment<'a> {
    /// From the words of a block that has been cut after its last record.
    pub fn parse(block: &'a [u64]) -> Option<Self> {
        let (fields, words) = block.split_at_checked(segment::RECORDS)?;
        Some(Self {
            lane: fields[segment::LANE],
            words_before: fields[segment::WORDS_BEFORE],
            events_before: fields[segment::EVENTS_BEFORE],
            events: fields[segment::USED] >> 32,
            clock: Fields(&fields[segment::CLOCK..]).clock()?,
            words,
        })
    }

    /// Its records, oldest first.
    pub fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        Record::all(self.words)
    }
}

/// What was in a box at one moment: the header's fields, then its blocks end to end with unused words left out.
#[derive(Clone)]
pub struct Image {
    header: Header,
    words: Vec<u64>,
}

impl Image {
    /// From the words that [`words`](Self::words) gave.
    pub fn from_words(words: Vec<u64>) -> Result<Self> {
        Ok(Self { header: Header::parse(&words)?, words })
    }

    /// Its stored form.
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    pub(super) fn blocks(&self, wanted: BlockKind) -> impl Iterator<Item = &[u64]> {
        let mut rest = &self.words[header::FIELDS..];
        let blocks = std::iter::from_fn(move || {
            let (kind, words) = BlockKind::parse(*rest.first()?).filter(|&(_, words)| words > 0)?;
            let block;
            (block, rest) = rest.split_at_checked(words)?;
            Some((kind, block))
        });
        blocks.filter(move |&(kind, _)| kind == wanted).map(|(_, block)| block)
    }

    pub(super) fn records(&self, kind: BlockKind) -> impl Iterator<Item = Record<'_>> {
        self.blocks(kind).flat_map(|block| Record::all(&block[1..]))
    }

    /// Which program it belongs to.
    pub fn program(&self) -> Option<Program> {
        let mut fields = self.records(BlockKind::Facts).find(|fact| fact.head.kind() == kind::PROGRAM)?.fields;
        let later = self.records(BlockKind::Facts).filter(|fact| fact.head.kind() == kind::SETTINGS);
        let later_settings = later.filter_map(|mut fact| Some((fact.fields.word()?, fact.fields.text()?))).collect();
        Some(Program { executable: fields.path()?, name: fields.text()?, settings: fields.text()?, later_settings })
    }

    /// What it says about its process, by name.
    pub fn properties(&self) -> std::collections::BTreeMap<String, String> {
        let facts = self.records(BlockKind::Facts).filter(|fact| fact.head.kind() == kind::PROPERTY);
        facts.filter_map(|mut fact| Some((fact.fields.text()?, fact.fields.text()?))).collect()
    }

    /// The modules that were loaded at the start or that some stack passed through.
    pub fn modules(&self) -> impl Iterator<Item = Module> {
        self.records(BlockKind::Facts).filter_map(Module::parse)
    }

    /// What each stack held, and then what found no row. Equal stacks may have more than one.
    pub fn live_rows(&self) -> impl Iterator<Item = LiveRow<'_>> {
        let other = [(EntryPoint::Malloc, self.header.other_heap), (EntryPoint::Mmap, self.header.other_mapped)];
        let other = other.into_iter().filter(|(_, totals)| totals.samples != 0).map(|(entry_point, totals)| LiveRow {
            entry_point,
            totals,
            frames: &[],
        });
        self.records(BlockKind::Live).filter_map(LiveRow::parse).chain(other)
    }

    /// The segments that the keeper had not saved.
    pub fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        self.blocks(BlockKind::Segment).filter_map(Segment::parse)
    }
}
