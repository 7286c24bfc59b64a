//! Panics, and what the crash handler found. A fault is written only if the process did die of its signal.

use std::io::Write;

use tailcone_box::read::Record;
use tailcone_box::record::{Fault, StackRole, Topic, kind};
use tailcone_jfr::write::{Constant, Datum};

use super::{BoxState, Decoder, MISSING_LONG};
use crate::symbols::demangle_type;
use crate::{Cause, Result, signals};

/// A thread, its stack, and when it was there.
#[derive(Clone, Copy)]
struct Sighting {
    ticks: u64,
    thread: Constant,
    stack: Option<Constant>,
}

/// What one program's boxes say about how it may have ended. Of each thing, the latest counts.
#[derive(Default)]
pub struct LastMoments {
    fault: Option<(Sighting, i32, Fault)>,
    crashing_stack: Option<Sighting>,
    other_threads: Vec<Sighting>,
    /// Each with its ticks.
    notes: Vec<(u64, u32, String)>,
    /// With whether it was the main thread's, which is the one that makes a program exit.
    panic: Option<(bool, Sighting)>,
}

impl LastMoments {
    fn note(&self, topic: Topic) -> Option<&str> {
        self.notes.iter().filter(|note| note.1 == topic as u32).max_by_key(|note| note.0).map(|note| note.2.as_str())
    }
}

impl<W: Write> Decoder<'_, '_, W> {
    fn moments(&mut self, state: &BoxState) -> &mut LastMoments {
        self.last_moments.entry((state.home.group, state.home.image)).or_default()
    }

    pub(super) fn gather_crash(
        &mut self,
        state: &BoxState,
        thread: Option<Constant>,
        Record { head, mut fields }: Record,
    ) -> Result<()> {
        let Some(ticks) = fields.word() else { return Ok(()) };
        let was_asked = head.kind() == kind::STACK && head.detail() == StackRole::Asked as u32;
        // An answer to an earlier question says nothing of the present.
        if was_asked && self.evidence.asked_at.is_none_or(|asked_at| ticks < asked_at) {
            return Ok(());
        }
        let stack = if head.kind() == kind::STACK {
            self.stacks.whole(&mut self.writer, &state.modules, fields.0)?
        } else {
            None
        };
        if was_asked {
            return Ok(self.writer.event(self.types.thread_stack, self.time(ticks), &[thread.into(), stack.into()])?);
        }
        let (here, moments) =
            (Sighting { ticks, thread: thread.unwrap_or(state.main_thread), stack }, self.moments(state));
        match head.kind() {
            kind::CRASH_NOTE => moments.notes.extend(fields.text().map(|text| (ticks, head.detail(), text))),
            kind::STACK if head.detail() == StackRole::Bystander as u32 => moments.other_threads.push(here),
            kind::STACK if moments.crashing_stack.is_none_or(|known| known.ticks < ticks) => {
                moments.crashing_stack = Some(here)
            }
            kind::FAULT if moments.fault.is_none_or(|(known, ..)| known.ticks < ticks) => {
                moments.fault = fields.fault().map(|fault| (here, head.detail() as i32, fault))
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn write_panic(
        &mut self,
        state: &BoxState,
        thread: Option<Constant>,
        Record { head, mut fields }: Record,
    ) -> Result<()> {
        let Some((ticks, texts)) =
            fields.word().and_then(|ticks| Some((ticks, [fields.str()?, fields.str()?, fields.str()?, fields.str()?])))
        else {
            return Ok(());
        };
        let (stack, is_panicking) = self.stacks.panic(&mut self.writer, &state.modules, fields.0)?;
        if head.detail() != 0 && !is_panicking {
            return Ok(());
        }
        let here = Sighting { ticks, thread: thread.unwrap_or(state.main_thread), stack };
        let (is_main, panic) = (here.thread == state.main_thread, &mut self.moments(state).panic);
        if panic.is_none_or(|(was_main, known)| (was_main, known.ticks) < (is_main, ticks)) {
            *panic = Some((is_main, here));
        }
        let [message, location, marks, context] = texts.each_ref().map(|text| Datum::Str(text.trim_end()));
        Ok(self.writer.event(
            self.types.panic,
            self.time(ticks),
            &[thread.into(), stack.into(), message, location, marks, context],
        )?)
    }

    /// Writes the evidence that bears on `cause`. Gives the cause as that shows it, with its thread and stack.
    pub(super) fn write_last_moments(
        &mut self,
        state: &BoxState,
        cause: Cause,
    ) -> Result<(Cause, Constant, Option<Constant>)> {
        let (moments, pid) = (std::mem::take(self.moments(state)), state.facts.header.pid);
        if let Some((_, panic)) = moments.panic.filter(|_| cause.may_be_panic()) {
            return Ok((Cause::Panic, panic.thread, panic.stack));
        }
        for (.., gap) in moments.notes.iter().filter(|note| note.1 == Topic::Gap as u32) {
            self.write_notice(pid, gap)?;
        }
        for other in &moments.other_threads {
            self.writer.event(
                self.types.thread_stack,
                self.time(other.ticks),
                &[Datum::Ref(other.thread), other.stack.into()],
            )?;
        }
        let Some((here, signal, fault)) = moments.fault.filter(|&(_, signal, _)| cause.signal_number() == Some(signal))
        else {
            if cause.name() == "crash" && moments.notes.is_empty() {
                self.write_notice(pid, "the crash has no stack: the crash handler had been replaced, or the signal was blocked, or the thread had no room to run it")?;
            }
            if let Some(message) = moments.note(Topic::AbortMessage) {
                self.write_notice(pid, &format!("the C library's last message was \"{message}\""))?;
            }
            return Ok((cause, state.main_thread, None));
        };
        let stack = moments.crashing_stack.filter(|stack| stack.thread == here.thread).and_then(|stack| stack.stack);
        let access = signals::access(signal, &fault);
        let texts = [
            cause.signal(),
            Some(signals::code(signal, &fault, pid)),
            access.map(Into::into),
            access.and_then(|_| signals::place(&fault, moments.note(Topic::Mapping))),
            moments.note(Topic::AbortMessage).map(Into::into),
            moments.note(Topic::Exception).map(demangle_type),
            Some(signals::registers(&fault)),
        ];
        let [name, code, how, mapping, message, exception, registers] =
            texts.each_ref().map(|text| text.as_deref().map_or(Datum::Null, Datum::Str));
        let (address, is_overflow) =
            (access.map_or(MISSING_LONG, |_| Datum::Int(fault.value as i64)), Datum::Bool(fault.is_stack_overflow));
        let values = [
            Datum::Ref(here.thread),
            stack.into(),
            name,
            code,
            address,
            how,
            mapping,
            is_overflow,
            message,
            exception,
            registers,
        ];
        self.writer.event(self.types.crash, self.time(here.ticks), &values)?;
        Ok((cause, here.thread, stack))
    }
}
