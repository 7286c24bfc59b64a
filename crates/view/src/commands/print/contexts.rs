//! Events with fields that are marked as contextual. Those are shown on what else their thread did meanwhile.

use foldhash::HashMap;
use tailcone_jfr::metadata::{Field, Metadata};
use tailcone_jfr::{Chunk, Event, Result};

pub fn is_contextual(metadata: &Metadata, field: &Field) -> bool {
    metadata.annotation(&field.annotations, "Contextual").is_some()
}

#[derive(Default)]
struct OfThread<'a> {
    /// With their starts, the latest first.
    waiting: Vec<(i64, Event<'a>)>,
    begun: Vec<Event<'a>>,
}

pub struct Contexts<'a> {
    is_contextual: Vec<bool>,
    by_thread: HashMap<u64, OfThread<'a>>,
}

fn thread_of(event: &Event) -> Result<Option<u64>> {
    Ok(event.slot("eventThread")?.and_then(|slot| slot.bits()))
}

impl<'a> Contexts<'a> {
    pub fn new(chunk: &Chunk) -> Self {
        let metadata = chunk.metadata();
        let types =
            metadata.types().iter().map(|declared| declared.fields.iter().any(|field| is_contextual(metadata, field)));
        Self { is_contextual: types.collect(), by_thread: HashMap::default() }
    }

    pub fn offer(&mut self, event: Event<'a>) -> Result<()> {
        if self.is_contextual[event.type_index()]
            && let Some(thread) = thread_of(&event)?
        {
            self.by_thread.entry(thread).or_default().waiting.push((event.start_nanos()?, event));
        }
        Ok(())
    }

    pub fn sort(&mut self) {
        self.by_thread
            .values_mut()
            .for_each(|thread| thread.waiting.sort_by_key(|&(start, _)| std::cmp::Reverse(start)));
    }

    /// Those in which an event ended. It must be asked in the order of the ends.
    pub fn around(&mut self, event: &Event) -> Result<&[Event<'a>]> {
        if self.by_thread.is_empty() || self.is_contextual[event.type_index()] {
            return Ok(&[]);
        }
        let Some(thread) = thread_of(event)?.and_then(|thread| self.by_thread.get_mut(&thread)) else { return Ok(&[]) };
        let end = event.end_nanos()?;
        while let Some((_, begun)) = thread.waiting.pop_if(|(start, _)| *start <= end) {
            thread.begun.push(begun);
        }
        thread.begun.retain(|context| context.end_nanos().is_ok_and(|over| over >= end));
        Ok(&thread.begun)
    }
}
