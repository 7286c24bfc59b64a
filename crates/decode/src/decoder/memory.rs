//! Allocation samples, failures and live memory.

use std::collections::BTreeMap;
use std::io::Write;

use tailcone_box::read::{Image, LiveRow, Record};
use tailcone_box::record::{EntryPoint, Totals};
use tailcone_core::settings::{Settings, event};
use tailcone_jfr::write::{Constant, Datum};

use super::{BoxState, Decoder};
use crate::Result;
use crate::stacks::AllocationStack;

/// The fields that a sample and a failure have in common.
struct Request {
    time: i64,
    entry_point: EntryPoint,
    size: u64,
    /// The weight or the alignment.
    number: u64,
    stack: AllocationStack,
}

pub(super) fn kind_name(is_mapping: bool) -> Datum<'static> {
    Datum::Str(if is_mapping { "mapped" } else { "heap" })
}

impl<W: Write> Decoder<'_, '_, W> {
    fn request(&mut self, state: &BoxState, Record { head, mut fields }: Record) -> Result<Option<Request>> {
        let Some(([ticks, size, number], entry_point)) = fields.array().zip(EntryPoint::from_code(head.detail() as u8))
        else {
            return Ok(None);
        };
        let stack = self.stacks.allocation(&mut self.writer, &state.modules, entry_point, fields.0)?;
        Ok(Some(Request { time: self.time(ticks), entry_point, size, number, stack }))
    }

    pub(super) fn write_allocation(
        &mut self,
        state: &BoxState,
        thread: Option<Constant>,
        record: Record,
    ) -> Result<()> {
        let Some(Request { time, size, number: weight, stack, .. }) = self.request(state, record)? else {
            return Ok(());
        };
        let (thread, trace, class) = (thread.into(), stack.trace.into(), Datum::Ref(stack.class));
        let (size_field, weight_field) = (Datum::Int(size as i64), Datum::Int(weight as i64));
        Ok(if state.writes_allocation_samples {
            self.writer.event(self.types.allocation_sample, time, &[thread, trace, class, weight_field])
        } else if weight == size {
            self.writer.event(self.types.outside_tlab, time, &[thread, trace, class, size_field])
        } else {
            self.writer.event(self.types.in_new_tlab, time, &[thread, trace, class, size_field, weight_field])
        }?)
    }

    pub(super) fn write_allocation_failure(
        &mut self,
        state: &BoxState,
        thread: Option<Constant>,
        record: Record,
    ) -> Result<()> {
        let Some(request) = self.request(state, record)? else { return Ok(()) };
        let [size, alignment] = [request.size, request.number].map(|number| Datum::Int(number as i64));
        let values =
            [thread.into(), request.stack.trace.into(), size, alignment, Datum::Str(request.entry_point.name())];
        Ok(self.writer.event(self.types.allocation_failure, request.time, &values)?)
    }

    /// From the ticks and the bytes.
    pub(super) fn write_resident(&mut self, state: &BoxState, sample: &[u64]) -> Result<()> {
        let &[ticks, bytes] = sample else { return Ok(()) };
        Ok(self.writer.event(
            self.types.resident_memory,
            self.time(ticks),
            &[Datum::Ref(state.main_thread), Datum::Int(bytes as i64)],
        )?)
    }

    pub(super) fn write_live_memory(&mut self, state: &BoxState, image: &Image) -> Result<()> {
        let header = image.header();
        if !header.sees_heap || !Settings(&state.facts.program.settings).flag(event::LIVE_MEMORY, "enabled") {
            return Ok(());
        }
        let mut held = BTreeMap::<_, Totals>::new();
        for LiveRow { entry_point, frames, totals } in image.live_rows() {
            let stack = self.stacks.allocation(&mut self.writer, &state.modules, entry_point, frames)?;
            let class = Some(stack.class).filter(|_| !frames.is_empty());
            let sum = held.entry((entry_point.is_mapping(), stack.trace, class)).or_default();
            *sum = sum.plus(totals);
        }
        if held.is_empty() {
            // That no sample was held is a finding, which must not look like a missing measurement.
            held.insert((false, None, None), Totals::default());
        }
        let time = self.end_time(state);
        for ((is_mapping, trace, class), totals) in held {
            let blocks = totals.blocks.saturating_add(Totals::BLOCK / 2) / Totals::BLOCK;
            let [bytes, blocks, samples, pid] =
                [totals.bytes, blocks, totals.samples, header.pid.into()].map(|number| Datum::Int(number as i64));
            let kind = kind_name(is_mapping);
            let values = [Datum::Ref(state.main_thread), trace.into(), bytes, blocks, samples, kind, class.into(), pid];
            self.writer.event(self.types.live_memory, time, &values)?;
        }
        Ok(())
    }
}
