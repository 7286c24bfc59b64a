//! What `/proc` says about another process.

use tailcone_core::process::{STAT_START_TIME, stat_field};

const STAT_STATE: usize = 3;
const STAT_THREADS: usize = 20;
const STAT_EXIT_CODE: usize = 52;

/// `/proc/PID/stat` at one moment.
pub struct Stat(Vec<u8>);

impl Stat {
    /// `process` is an id, or `self`.
    pub fn of(process: impl std::fmt::Display) -> Option<Self> {
        std::fs::read(format!("/proc/{process}/stat")).ok().map(Self)
    }

    fn number<T: std::str::FromStr>(&self, field: usize) -> Option<T> {
        stat_field(&self.0, field)?.parse().ok()
    }

    pub fn started(&self) -> u64 {
        self.number(STAT_START_TIME).unwrap_or(0)
    }

    pub fn is_stopped(&self) -> bool {
        stat_field(&self.0, STAT_STATE) == Some("T")
    }

    /// The wait status of a process that was killed and that its parent has not collected yet. Those who may not see
    /// the status are shown 0, so a 0 says nothing.
    pub fn killed_status(&self) -> Option<i32> {
        self.number(STAT_EXIT_CODE).filter(|&status| self.has_ended() && status != 0)
    }

    pub fn has_ended(&self) -> bool {
        stat_field(&self.0, STAT_STATE) == Some("Z") && self.number(STAT_THREADS) == Some(1)
    }
}
