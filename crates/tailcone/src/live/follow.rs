//! Events as they happen.

use std::time::{Duration, Instant};

use tailcone_box::record::Ending;
use tailcone_core::clock;
use tailcone_decode::Evidence;
use tailcone_jfr::Recording;

use super::{Live, held_binaries};
use crate::error::{Context, Error};
use crate::keeper::Watched;

/// Between these, a pause is as long as the look before it, which may only have been waiting for its reader.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

impl Live {
    /// Gives `show` a recording of what is new, several times a second, until the process ends.
    pub fn follow<E: From<Error>>(mut self, mut show: impl FnMut(&Recording) -> Result<(), E>) -> Result<(), E> {
        let (started, scope, mut last_look) = (std::time::SystemTime::now(), self.scope(), Instant::now());
        let mut hold = self.keeper.folder.hold_spool().ok();
        tailcone_decode::follow(&held_binaries(self.pid(), &self.keeper.manifest), |follower| {
            loop {
                self.keeper.observe();
                // A dead box that is open can still be read, so its last events are not missed.
                let is_last = !self.is_running() && !self.is_becoming_another();
                let is_spool_complete = self.is_own_keeper_ending();
                let evidence = self
                    .keeper
                    .recent_evidence(scope, Some(std::mem::replace(&mut last_look, Instant::now()).elapsed()))?;
                hold.take_if(|_| is_last || is_spool_complete);
                let (news, mut bytes) = (
                    Evidence { since: Some(started), now: Some(clock::pair()), is_news: true, ..evidence },
                    Vec::new(),
                );
                follower.decode(&news, &mut bytes).to("decode new events")?;
                show(&Recording::from_bytes(bytes).to("read new events")?)?;
                if is_last {
                    return Ok(());
                }
                self.keeper.forget_dead();
                std::thread::sleep(last_look.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
            }
        })
    }

    /// A program that is its own keeper deletes the spool before it ends, and adds nothing to it once it has begun to.
    fn is_own_keeper_ending(&self) -> bool {
        let is_ending = |watched: &&Watched| matches!(watched.header.ending, Ending::Exit | Ending::Crash);
        !self.keeper.manifest.is_launched() && self.boxes(Some(self.keeper.main())).iter().any(is_ending)
    }

    /// Between `exec` and its new box, a process has none.
    fn is_becoming_another(&self) -> bool {
        crate::procfs::Stat::of_process(self.process).is_some_and(|stat| !stat.has_ended())
    }
}
