//! What a report or a page is made of: a recording, or what filters leave of it.

use std::ops::Range;

use tailcone_jfr::{Error, Recording};

use super::census::{DESCRIPTIONS, copy_subset};
use crate::text::Count;
use crate::{Condition, Filter, Options, Overview, QueryError};

/// A recording after its filters.
pub struct Part {
    /// The events that are left.
    pub recording: Recording,
    pub(super) span: Range<i64>,
    /// Tells a reader that this is not the whole.
    note: Option<String>,
}

impl Part {
    /// Fails if the filter leaves nothing.
    pub fn of(recording: Recording, filter: &Filter) -> Result<Self, QueryError> {
        let span = filter.narrow(recording.span());
        if filter.0.is_empty() {
            return Ok(Self { recording, span, note: None });
        }
        let mut copy = tempfile::tempfile().map_err(Error::Temporary)?;
        let counts =
            copy_subset(&recording, filter, |condition| !matches!(condition, Condition::Processes(_)), &mut copy)?;
        let left = counts
            .iter()
            .filter(|(name, _)| !DESCRIPTIONS.contains(&name.as_str()))
            .any(|(_, (removed, all))| removed < all);
        if span.is_empty() || !left {
            return Err(QueryError::Invalid("the filters leave no events; check their names and times".into()));
        }
        let memory = match counts.get("tailcone.LiveMemory") {
            Some(&(removed, all)) if removed == all && all > 0 => {
                ", among them all live memory, which belongs to the end of a whole process"
            }
            _ => "",
        };
        let removed = Count(counts.values().map(|(removed, _)| removed).sum(), "event");
        let note = format!("this is only a part of the recording: filters have left out {removed}{memory}");
        Ok(Self { recording: Recording::from_file(copy)?, span, note: Some(note) })
    }

    /// What a report needs.
    pub fn overview(&self, options: Options) -> Result<Overview, QueryError> {
        self.read(options, false)
    }

    pub(super) fn read(&self, options: Options, skips_allocations: bool) -> Result<Overview, QueryError> {
        let mut overview = Overview::read(&self.recording, options, skips_allocations)?;
        if let Some(pid) = options.pid.filter(|_| overview.subject().is_none()) {
            return Err(QueryError::Invalid(format!("the recording has no process {pid}")));
        }
        overview.notices.splice(0..0, self.note.clone());
        Ok(overview)
    }
}
