//! The built-in events that are stored like a program's own.

use std::io::Write;

use tailcone_box::built_in::BuiltIn;
use tailcone_box::read::{Fields, Record};
use tailcone_box::record::{EntryPoint, kind};
use tailcone_jfr::write::{Constant, Datum, FrameKind};
use typed_arena::Arena;

use super::{BoxState, Decoder, MISSING_LONG};
use crate::Result;
use crate::built_in_types::{Column, THREAD_STATE, describe};
use crate::stacks::{method, object_class};
use crate::symbols::Function;

/// A thread cannot owe more samples than this after one system call, but a damaged box could say so.
const MAX_SAMPLES_AT_ONCE: u64 = 10_000;

/// Where and when an event was recorded. One of the whole run has no box.
#[derive(Clone, Copy)]
struct Origin<'a> {
    state: Option<&'a BoxState<'a>>,
    thread: Option<Constant>,
    time: i64,
    duration: i64,
}

impl<W: Write> Decoder<'_, '_, W> {
    pub(super) fn write_built_in(
        &mut self,
        built_in: BuiltIn,
        state: Option<&BoxState>,
        thread: Option<Constant>,
        Record { head, mut fields }: Record,
    ) -> Result<()> {
        let (ticks, duration) = (fields.word(), if head.kind() == kind::TIMED_EVENT { fields.word() } else { Some(0) });
        let Some((ticks, duration)) = ticks.zip(duration) else { return Ok(()) };
        let origin =
            Origin { state, thread, time: self.time(ticks), duration: self.survey.timeline.duration(duration) };
        self.writer.cover(origin.time.saturating_add(origin.duration));
        let written = match (built_in, state) {
            (BuiltIn::ExecutionSample, Some(state)) => self.write_cpu_samples(state, origin, fields),
            (BuiltIn::MonitorEnter, Some(state)) => self.write_lock_wait(state, origin, fields),
            (BuiltIn::LiveMemorySnapshot, Some(state)) => self.write_snapshot_row(state, origin, fields),
            _ => self.write_by_table(built_in, origin, fields),
        };
        self.unreadable_events += u64::from(written.is_none());
        written.unwrap_or(Ok(()))
    }

    /// Each of these gives `None` for a record that is too short.
    fn write_by_table(&mut self, built_in: BuiltIn, origin: Origin, mut fields: Fields) -> Option<Result<()>> {
        let (columns, texts, structs) = (describe(built_in).fields, Arena::new(), Arena::new());
        let mut values = Vec::with_capacity(columns.len());
        for &(.., column) in columns {
            values.push(match column {
                Column::Duration => Ok(Datum::Int(origin.duration)),
                Column::OwnThread => Ok(origin.thread.into()),
                Column::Stack => Ok(Datum::Null),
                Column::Thread => self.thread_by_id(origin.state?, fields.word()?),
                Column::Flag => Ok(Datum::Bool(fields.word()? != 0)),
                Column::Ticks => Ok(Datum::Int(self.survey.timeline.duration(fields.word()?))),
                Column::Short | Column::Int | Column::Long | Column::Bytes | Column::Address | Column::Nanoseconds => {
                    Ok(Datum::Int(fields.word()? as i64))
                }
                Column::Share => Ok(Datum::Float(f64::from_bits(fields.word()?))),
                Column::Text => Ok(Datum::Str(&*texts.alloc(fields.text()?))),
                Column::Class => object_class(&mut self.writer, &fields.str()?).map(Datum::Ref),
                Column::Loader => self.writer.class_loader(&fields.str()?).map(Datum::Ref),
                Column::Method => {
                    method(&mut self.writer, &Function::managed(&fields.str()?, &fields.str()?, FrameKind::JitCompiled))
                        .map(Datum::Ref)
                }
                Column::Space => {
                    Ok(Datum::List(&*structs.alloc([0, 0, fields.word()? as i64, 0, i64::MIN].map(Datum::Int))))
                }
                Column::Word(kind) => Some(fields.str()?)
                    .filter(|word| !word.is_empty())
                    .map(|word| self.writer.word(kind, &word))
                    .transpose()
                    .map(Into::into),
            });
        }
        if let Some((index, state)) = columns.iter().position(|field| field.2 == Column::Stack).zip(origin.state) {
            values[index] = self.stacks.event(&mut self.writer, &state.modules, fields.0).map(Into::into);
        }
        let values = values.into_iter().collect::<tailcone_jfr::Result<Vec<_>>>();
        Some(
            values
                .and_then(|values| self.writer.event(self.types.built_in(built_in), origin.time, &values))
                .map_err(Into::into),
        )
    }

    fn thread_by_id(&mut self, state: &BoxState, id: u64) -> tailcone_jfr::Result<Datum<'static>> {
        let id = u32::try_from(id).ok().filter(|&id| id != 0);
        Ok(id.map(|id| self.threads.with_id(&mut self.writer, state.home, id)).transpose()?.into())
    }

    fn write_cpu_samples(&mut self, state: &BoxState, origin: Origin, mut fields: Fields) -> Option<Result<()>> {
        let count = fields.word().filter(|&count| count <= MAX_SAMPLES_AT_ONCE)?;
        let mut write = || {
            let stack = self.stacks.whole(&mut self.writer, &state.modules, fields.0)?;
            let values =
                [origin.thread.into(), stack.into(), Datum::Ref(self.writer.word(THREAD_STATE, "STATE_RUNNABLE")?)];
            (0..count).try_for_each(|_| {
                self.writer.event(self.types.built_in(BuiltIn::ExecutionSample), origin.time, &values)
            })
        };
        Some(write().map_err(Into::into))
    }

    fn write_lock_wait(&mut self, state: &BoxState, origin: Origin, mut fields: Fields) -> Option<Result<()>> {
        let (class, [owner, address]) = (fields.str()?, fields.array()?);
        let mut write = || {
            let Some(wait) = self.stacks.lock_wait(&mut self.writer, &state.modules, &class, fields.0)? else {
                return Ok(());
            };
            let address =
                wait.futex_offset.map_or(MISSING_LONG, |offset| Datum::Int(address.wrapping_sub(offset) as i64));
            let owner = self.thread_by_id(state, owner)?;
            let values = [
                Datum::Int(origin.duration),
                origin.thread.into(),
                wait.trace.into(),
                Datum::Ref(wait.class),
                owner,
                address,
            ];
            self.writer.event(self.types.built_in(BuiltIn::MonitorEnter), origin.time, &values)
        };
        Some(write().map_err(Into::into))
    }

    fn write_snapshot_row(&mut self, state: &BoxState, origin: Origin, mut fields: Fields) -> Option<Result<()>> {
        let [entry_point, bytes, samples] = fields.array()?;
        let entry_point = EntryPoint::from_code(entry_point as u8)?;
        let mut write = || {
            let stack = self.stacks.allocation(&mut self.writer, &state.modules, entry_point, fields.0)?;
            let (kind, class) = (
                super::memory::kind_name(entry_point.is_mapping()),
                Some(stack.class).filter(|_| stack.trace.is_some()),
            );
            let values = [
                Datum::Ref(state.main_thread),
                stack.trace.into(),
                Datum::Int(bytes as i64),
                Datum::Int(samples as i64),
                kind,
                class.into(),
            ];
            self.writer.event(self.types.built_in(BuiltIn::LiveMemorySnapshot), origin.time, &values)
        };
        Some(write().map_err(Into::into))
    }
}
