//! Asking the threads of a running process for their stacks.

use std::time::{Duration, Instant};

use tailcone_core::{clock, interrupt};
use tailcone_decode::Evidence;

use crate::keeper::Watched;
use crate::procfs::{Stat, ids_in};

/// The wait for answers ends when none has come for this long.
const PATIENCE: Duration = Duration::from_millis(500);
/// And after this long in all.
const DEADLINE: Duration = Duration::from_secs(3);
/// More answers at once could find every shared lane in use.
const AT_ONCE: usize = 16;

/// What came of asking.
#[derive(Default)]
pub struct Asked {
    ticks: Option<u64>,
    /// A process, and what is missing of it.
    notices: Vec<(u32, String)>,
}

impl Asked {
    pub fn add_to(self, mut evidence: Evidence) -> Evidence {
        evidence.notices.extend(self.notices);
        Evidence { asked_at: self.ticks, ..evidence }
    }
}

/// Whether the signal has a handler. Without one it would kill.
fn has_handler(pid: u32) -> bool {
    let status = std::fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let caught = String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
    caught.is_some_and(|signals| signals >> (interrupt::SIGNAL - 1) & 1 == 1)
}

/// Asks one thread, or all, of the process whose boxes these are.
pub fn ask(boxes: &[&Watched], only: Option<u32>) -> Asked {
    let Some(process) = boxes.first().map(|watched| watched.process()) else { return Asked::default() };
    let (pid, ticks) = (process.pid, Some(clock::ticks()));
    let refusal = |why: &str| Asked { ticks, notices: vec![(pid, format!("the threads' stacks are missing: {why}"))] };
    let answering = boxes.iter().find(|watched| watched.header.answers != 0).filter(|_| has_handler(pid));
    let (Some(Watched { file, .. }), Some(stat)) = (answering, Stat::of_process(process)) else {
        return refusal("the process cannot be asked for them");
    };
    if stat.is_stopped() {
        return refusal("the process is stopped");
    }
    let answers = || file.header().map_or(0, |header| header.answers);
    let threads: Vec<_> =
        ids_in(format!("/proc/{pid}/task")).filter(|&thread| only.is_none_or(|only| only == thread)).collect();
    let (before, mut asked, mut given_up) = (answers(), 0, 0);
    let (deadline, mut spared) = (Instant::now() + DEADLINE, Vec::new());
    for batch in threads.chunks(AT_ONCE) {
        for &thread in batch {
            let call = std::fs::read_to_string(format!("/proc/{pid}/task/{thread}/syscall")).unwrap_or_default();
            if !interrupt::is_safe_to_ask(&call) {
                spared.push(thread.to_string());
                continue;
            }
            // The main thread may have ended before the others.
            let is_alive =
                Stat::of(format_args!("{pid}/task/{thread}")).is_some_and(|stat| !stat.is_zombie()) && file.is_alive();
            asked += u64::from(is_alive && interrupt::ask(pid, thread, &call));
        }
        let (start, missing) = (Instant::now(), || asked.saturating_sub(answers().saturating_sub(before)));
        while missing() > given_up && start.elapsed() < PATIENCE && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
        given_up = missing();
    }
    let late = (given_up > 0).then(|| format!("{given_up} of {asked} threads did not give their stack in time"));
    let spared = (!spared.is_empty()).then(|| {
        format!("these threads were not asked for their stacks, since that could cut short the transfer that each is waiting in: {}", spared.join(", "))
    });
    Asked { ticks, notices: late.into_iter().chain(spared).map(|text| (pid, text)).collect() }
}
