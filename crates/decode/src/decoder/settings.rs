//! The settings of a run's first process, and every change that any process took up.

use std::io::Write;

use tailcone_core::settings::{Settings, defaults, is_fixed};
use tailcone_jfr::write::{Datum, EventType};

use super::Decoder;
use crate::Result;

impl<W: Write> Decoder<'_, '_, W> {
    pub(super) fn write_settings(&mut self) -> Result<()> {
        // The recorder's own settings are shown under the event that describes the process.
        let built_in = defaults().map(|setting| {
            (self.types.named(setting.event).unwrap_or(self.types.process), setting.event, "", setting.name)
        });
        let custom = self
            .custom_types
            .settings()
            .map(|(event_type, declared, name)| (event_type, &*declared.name, &*declared.settings, name));
        let all: Vec<(EventType, &str, &str, &str)> = built_in.chain(custom).collect();
        let boxes = self.survey.processes.values().flat_map(|process| &process.boxes);
        let first = boxes.clone().min_by_key(|facts| facts.header.birth.monotonic);
        // Each list, with when it came into force and the one before it.
        let mut lists = Vec::from_iter(first.map(|first| (first.header.birth.ticks, &first.program.settings, None)));
        for program in boxes.map(|facts| &facts.program) {
            let earlier = std::iter::once(&program.settings).chain(program.later_settings.iter().map(|(_, list)| list));
            lists.extend(
                program.later_settings.iter().zip(earlier).map(|((ticks, list), before)| (*ticks, list, Some(before))),
            );
        }
        for (ticks, list, before) in lists {
            for &(event_type, event, declared, name) in &all {
                let [value, old] = [Some(list), before].map(|list| Settings(list?).of(event, declared).text(name));
                if let Some(value) = value.filter(|_| before.is_none() || old != value && !is_fixed(event, name)) {
                    let id = Datum::Int(self.writer.type_id(event_type) as i64);
                    self.writer.event(
                        self.types.active_setting,
                        self.time(ticks),
                        &[id, Datum::Str(name), Datum::Str(value)],
                    )?;
                }
            }
        }
        Ok(())
    }
}
