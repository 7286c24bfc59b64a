//! Logs, open marks and contexts.

use std::io::Write;

use tailcone_box::read::Image;
use tailcone_jfr::write::Datum;

use super::{BoxState, Decoder, MISSING_LONG};
use crate::Result;

impl<W: Write> Decoder<'_, '_, W> {
    pub(super) fn write_logs(&mut self, state: &mut BoxState, image: &Image) -> Result<()> {
        for entry in image.log_entries() {
            if self.evidence.is_news {
                let latest = self.logged.entry((state.home.box_id, entry.log.to_string())).or_default();
                if std::mem::replace(latest, entry.number.max(*latest)) >= entry.number
                    || entry.ticks < self.survey.since
                {
                    continue;
                }
            }
            let thread = Datum::Ref(self.thread(state, entry.thread, entry.ticks)?);
            self.writer.event(
                self.types.log,
                self.time(entry.ticks),
                &[thread, Datum::Str(&entry.log), Datum::Str(&entry.message)],
            )?;
            state.last_ticks = state.last_ticks.max(entry.ticks);
        }
        Ok(())
    }

    pub(super) fn write_open_work(&mut self, state: &BoxState, image: &Image) -> Result<()> {
        for mark in image.marks() {
            let thread = Datum::Ref(self.thread(state, mark.thread, mark.ticks)?);
            self.writer.event(
                self.types.open_mark,
                self.time(mark.ticks),
                &[thread, Datum::Str(&mark.log), Datum::Str(&mark.message)],
            )?;
        }
        let time = self.end_time(state);
        for context in image.contexts() {
            let thread = Datum::Ref(self.thread(state, context.thread, 0)?);
            let deeper = (context.deeper > 0).then(|| format!("({} more levels)", context.deeper));
            let levels = context
                .levels
                .iter()
                .map(|level| (&*level.label, level.numbers))
                .chain(deeper.as_deref().map(|label| (label, &[][..])));
            for (depth, (label, numbers)) in (0..).zip(levels) {
                let [first, second] =
                    [0, 1].map(|index| numbers.get(index).map_or(MISSING_LONG, |&number| Datum::Int(number as i64)));
                self.writer.event(
                    self.types.context,
                    time,
                    &[thread, Datum::Str(label), first, second, Datum::Int(depth)],
                )?;
            }
        }
        Ok(())
    }
}
