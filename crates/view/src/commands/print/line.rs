use std::fmt::Write;

use tailcone_jfr::{Event, Result};

use super::Printer;
use crate::commands::notation;
use crate::overview::Thread;
use crate::stacks::Place;
use crate::{Plain, fields};

impl<'a> Printer<'a> {
    /// The time in UTC, the thread, the type, the fields and the top of the stack.
    pub(super) fn line(&mut self, event: Event<'a>) -> Result<()> {
        let time = notation::civil(event.start_nanos()?.into(), 0).map(|time| format!("{:.3}Z", time.time()));
        let thread = Thread::of(&event)?.map_or("-".into(), |thread| thread.name);
        let mut line =
            format!("{} {thread} {} {}", time.unwrap_or_default(), event.declared().name, fields::line(&event)?);
        let frames = event.get("stackTrace")?.as_object().map(|stack| stack.frames()).transpose()?;
        for (depth, frame) in frames.into_iter().flatten().take(self.stack_depth).enumerate() {
            _ = write!(line, " {} {}", if depth == 0 { "at" } else { "<-" }, Place::of(frame?).brief());
        }
        _ = writeln!(self.out, "{}", Plain(line.trim_end()));
        Ok(())
    }
}
