//! The starts and ends of processes, and all that the recording says about itself.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use tailcone_box::read::Header;
use tailcone_box::record::{Ending, ModuleRole, STOPPED};
use tailcone_jfr::write::{Constant, Datum};

use super::{BoxState, Decoder, MISSING_LONG};
use crate::processes::{BoxFacts, Process};
use crate::program::{CXX_LIBRARY, Obstacle, is_allocator_library};
use crate::symbols::build_id_text;
use crate::{Cause, ProcessKey, Result};

fn is_announced(header: &Header) -> bool {
    matches!(header.ending, Ending::Exit | Ending::Crash)
}

impl Process {
    /// A program that has itself recorded as it ends is still alive, but does not count.
    fn is_running(&self) -> bool {
        self.last_program().any(|facts| facts.is_alive) && !self.last_word().is_some_and(is_announced)
    }
}

impl BoxState<'_> {
    /// Whether it is the preload's box, and the program does not sample its own allocator through the crate.
    fn is_only_witness_of_heap(&self) -> bool {
        let mut witnesses =
            self.process.boxes.iter().filter(|facts| facts.header.image == self.home.image && facts.header.sees_heap);
        witnesses.all(|facts| facts.modules.iter().any(|module| module.role == ModuleRole::Recorder))
            && self.facts.header.sees_heap
    }

    pub(super) fn is_of_last_program(&self) -> bool {
        self.process.last_program().any(|facts| facts.header.id == self.facts.header.id)
    }
}

impl<W: Write> Decoder<'_, '_, W> {
    pub(super) fn write_start(&mut self, state: &BoxState) -> Result<()> {
        let (header, program) = (&state.facts.header, &state.facts.program);
        let key = ProcessKey::from(header);
        let time = self.time(header.birth.ticks);
        self.write_process(
            time,
            state.main_thread,
            key,
            Datum::Int(header.parent.into()),
            &program.name,
            &program.executable,
        )
    }

    fn write_process(
        &mut self,
        time: i64,
        thread: Constant,
        key: ProcessKey,
        parent: Datum,
        name: &str,
        executable: &Path,
    ) -> Result<()> {
        let (executable, is_main) = (executable.to_string_lossy(), Datum::Bool(key == self.survey.main));
        let values = [
            Datum::Ref(thread),
            Datum::Int(key.pid.into()),
            parent,
            Datum::Str(name),
            Datum::Str(&executable),
            is_main,
            Datum::Bool(self.survey.processes.get(&key).is_some_and(Process::is_running)),
        ];
        Ok(self.writer.event(self.types.process, time, &values)?)
    }

    /// The main program has its start and its end even if it never had a box.
    pub(super) fn write_unrecorded_main(&mut self, process: &Process, group: Constant) -> Result<()> {
        let manifest = &self.evidence.manifest;
        let thread = self.writer.thread(None, &manifest.name, manifest.pid.into(), Some(group))?;
        self.write_process(0, thread, self.survey.main, MISSING_LONG, &manifest.name, &manifest.executable)?;
        let end = self.time(process.death.map_or(self.survey.end_ticks, |death| death.noticed.ticks));
        self.write_exit(end, (thread, None), manifest.pid, Cause::from_evidence(process.death.as_ref(), None))?;
        let what = format!("only the end of {} was recorded, and none of its memory", manifest.name);
        self.explain_unrecorded(manifest.pid, &what, &manifest.executable)
    }

    /// Says why a program has no box, unless it has said so itself.
    fn explain_unrecorded(&mut self, pid: u32, what: &str, program: &Path) -> Result<()> {
        if self.survey.notices.iter().any(|notice| notice.0 == pid) {
            return Ok(());
        }
        let reason = Obstacle::of(program)
            .map_or("the recorder was not loaded into it, or had not started yet", Obstacle::reason);
        self.write_notice(pid, &format!("{what}: {reason}"))
    }

    /// When a box's program ended, as closely as is known, or the present if it still runs.
    pub(super) fn end_time(&self, state: &BoxState) -> i64 {
        let header = state.process.last_word().filter(|_| state.is_of_last_program()).unwrap_or(&state.facts.header);
        let announced = (header.ending != Ending::Unannounced).then_some(header.end.ticks);
        let ticks = match state.process.death {
            _ if state.facts.is_alive && !is_announced(header) => Some(self.survey.end_ticks),
            Some(death) if header.ending == Ending::Exit && matches!(Cause::of(&death), Cause::Exit(_)) => announced,
            Some(_) if header.ending == Ending::Crash => announced,
            Some(death) => Some(death.noticed.ticks),
            None => announced,
        };
        self.time(ticks.unwrap_or(0).max(state.last_ticks))
    }

    pub(super) fn write_end(&mut self, state: &BoxState) -> Result<()> {
        let (header, death) = (&state.facts.header, state.process.death.as_ref());
        if state.process.is_running() || state.process.last_word().is_none_or(|last| last.id != header.id) {
            return Ok(());
        }
        if header.ending == Ending::Exec {
            let target = if header.exec_target.is_empty() { "another program" } else { &header.exec_target };
            self.explain_unrecorded(
                header.pid,
                &format!("{} became {target}, which was not recorded", state.facts.program.name),
                Path::new(target),
            )?;
            if death.is_none() {
                return Ok(());
            }
        }
        let (cause, thread, stack) = self.write_last_moments(state, Cause::from_evidence(death, Some(header)))?;
        self.write_exit(self.end_time(state), (thread, stack), header.pid, cause)
    }

    fn write_exit(
        &mut self,
        time: i64,
        (thread, stack): (Constant, Option<Constant>),
        pid: u32,
        cause: Cause,
    ) -> Result<()> {
        let status = cause.status().unwrap_or(i32::MIN);
        let (message, signal) = (cause.message(), cause.signal());
        let values = [
            Datum::Ref(thread),
            stack.into(),
            Datum::Int(pid.into()),
            Datum::Str(cause.name()),
            Datum::Str(&message),
            signal.as_deref().map_or(Datum::Null, Datum::Str),
            Datum::Int(status.into()),
        ];
        Ok(self.writer.event(self.types.exit, time, &values)?)
    }

    /// The modules and properties of each process's last program, and those of the run.
    pub(super) fn write_descriptions(&mut self, boxes: &[BoxState]) -> Result<()> {
        let mut is_first = true;
        for state in
            boxes.iter().filter(|state| state.process.last_word().is_some_and(|last| last.id == state.facts.header.id))
        {
            let (thread, time) = (Datum::Ref(state.main_thread), self.time(state.facts.header.birth.ticks));
            let modules: BTreeMap<_, _> = state
                .process
                .last_program()
                .flat_map(|facts| &facts.modules)
                .map(|module| ((module.addresses.start, module.identity.as_bytes()), module))
                .collect();
            for module in modules.into_values() {
                let (path, build_id) = (module.path.to_string_lossy(), build_id_text(module.identity));
                let [start, end] =
                    [module.addresses.start, module.addresses.end].map(|address| Datum::Int(address as i64));
                self.writer.event(
                    self.types.module,
                    time,
                    &[thread, Datum::Str(&path), build_id.as_deref().map_or(Datum::Null, Datum::Str), start, end],
                )?;
            }
            for (name, value) in state.facts.properties.iter().filter(|(_, value)| !value.is_empty()) {
                self.writer.event(self.types.property, time, &[thread, Datum::Str(name), Datum::Str(value)])?;
            }
            for (name, value) in self.evidence.manifest.properties.iter().filter(|_| is_first) {
                self.writer.event(self.types.property, time, &[Datum::Null, Datum::Str(name), Datum::Str(value)])?;
            }
            is_first = false;
        }
        Ok(())
    }

    pub(super) fn write_losses(&mut self, boxes: &[BoxState]) -> Result<()> {
        let mut losses = Vec::new();
        for state in boxes {
            let (header, name) = (&state.facts.header, &state.facts.program.name);
            let gaps: Vec<_> = self.seen.entry(header.id).or_default().take_gaps(self.survey.since);
            losses.extend(gaps.iter().map(|gap| (self.time(gap.end_ticks), gap.bytes)));
            let overwritten = gaps.iter().map(|gap| gap.events).fold(0, u64::saturating_add);
            if overwritten > 0 {
                self.write_notice(
                    header.pid,
                    &format!(
                        "{overwritten} events of {name} are missing: they were overwritten in its box, or dropped from the spool"
                    ),
                )?;
            }
            if self.evidence.is_news {
                continue;
            }
            if header.dropped_events > 0 {
                losses.push((self.end_time(state), header.dropped_bytes));
                self.write_notice(
                    header.pid,
                    &format!("{} events of {name} are missing: its box had no room for them", header.dropped_events),
                )?;
            }
            if header.untracked > 0 {
                self.write_notice(
                    header.pid,
                    &format!(
                        "the live memory of {name} lacks {} samples or mappings: the recorder had no memory for them",
                        header.untracked
                    ),
                )?;
            }
        }
        losses.sort_unstable();
        let mut total = 0_u64;
        for (time, amount) in losses {
            total = total.saturating_add(amount);
            self.writer.event(self.types.data_loss, time, &[Datum::Int(amount as i64), Datum::Int(total as i64)])?;
        }
        Ok(())
    }

    pub(super) fn write_notices(&mut self, boxes: &[BoxState]) -> Result<()> {
        // Each is given once, however many processes ran the same file.
        let mut notices: BTreeMap<String, u32> =
            self.survey.notices.iter().map(|(pid, text)| (text.clone(), *pid)).collect();
        for state in boxes.iter().filter(|state| state.is_only_witness_of_heap()) {
            if let Some(text) = self.unseen_allocations(state.facts) {
                notices.entry(text).or_insert(state.facts.header.pid);
            }
        }
        for BoxFacts { properties, program, header, .. } in boxes.iter().map(|state| state.facts) {
            let notice = |reason| {
                format!(
                    "{} stopped recording when {reason}: its later events, allocations and children are missing",
                    program.name
                )
            };
            notices.extend(properties.get(STOPPED).map(|reason| (notice(reason), header.pid)));
        }
        for binary in &self.stacks.unnamed_waits {
            notices.insert(
                format!("waits for Rust's locks in {binary} are left out: with no symbols, they look like idle waits"),
                0,
            );
        }
        notices.extend(self.custom_types.notices.iter().map(|text| (text.clone(), 0)));
        for path in self.stacks.resolver.symbolizer.lost_binaries() {
            notices.insert(
                format!(
                    "frames in {} show only offsets: the build that ran was deleted, replaced or unreadable",
                    path.display()
                ),
                0,
            );
        }
        if let count @ 1.. = self.unreadable_events {
            notices.insert(
                format!("{count} events are missing: their box had no room to describe their type, or was damaged"),
                0,
            );
        }
        if let (dropped @ 1.., None) = (self.evidence.spool.dropped_images(), self.evidence.since) {
            notices.insert(
                format!(
                    "the spool was full and dropped its oldest part, with {dropped} of the programs that ended early"
                ),
                0,
            );
        }
        notices.iter().try_for_each(|(text, &pid)| self.write_notice(pid, text))
    }

    fn unseen_allocations(&mut self, facts: &BoxFacts) -> Option<String> {
        let executable = facts.modules.iter().find(|module| module.role == ModuleRole::Executable)?;
        let name = &facts.program.name;
        if let Some(allocator) = self.stacks.resolver.symbolizer.own_allocator(executable) {
            return Some(format!(
                "{name} has {allocator} built in: its blocks are not sampled, and show at most as mappings"
            ));
        }
        let find = |wanted: fn(&[u8]) -> bool| {
            facts
                .modules
                .iter()
                .find(|module| module.path.file_name().is_some_and(|name| wanted(name.as_encoded_bytes())))
        };
        let allocator = find(is_allocator_library)
            .filter(|_| find(|name| name.starts_with(CXX_LIBRARY.as_bytes())).is_none())?
            .path
            .display();
        self.stacks.resolver.symbolizer.calls_operator_new(executable).then(|| {
            format!("C++ new in {name} goes straight to {allocator} and is not sampled; start tailcone with that library in LD_PRELOAD")
        })
    }

    pub(super) fn write_notice(&mut self, pid: u32, text: &str) -> Result<()> {
        let pid = if pid == 0 { MISSING_LONG } else { Datum::Int(pid.into()) };
        Ok(self.writer.event(self.types.notice, 0, &[pid, Datum::Str(text)])?)
    }
}
