//! Events that are emitted by the clock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use tailcone_core::event::EventType;
use tailcone_core::process;
use tailcone_core::settings::{PERIOD_BEGIN, PERIOD_END};

use crate::error::Result;
use crate::recorder;

/// The settings are looked at this often, since `tailcone set` may change a period.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

type Emit = Box<dyn FnMut() + Send>;

struct Source {
    /// `None` after it has panicked.
    emit: Mutex<Option<Emit>>,
    event_type: &'static EventType,
}

struct Schedule {
    /// Each with when its last turn was due.
    sources: Vec<(Arc<Source>, Option<Instant>)>,
    /// With the process that it runs in.
    thread: Option<(Thread, u32)>,
}

static SCHEDULE: Mutex<Schedule> = Mutex::new(Schedule { sources: Vec::new(), thread: None });

fn schedule() -> std::sync::MutexGuard<'static, Schedule> {
    SCHEDULE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Source {
    /// Nanoseconds, or the flags for the beginning and the end, or 0 while it is off.
    fn period(&self) -> u64 {
        self.event_type.is_enabled().then(|| self.event_type.settings()?.number("period")).flatten().unwrap_or(0)
    }

    fn interval(&self) -> Option<Duration> {
        Some(self.period()).filter(|&period| period > PERIOD_BEGIN | PERIOD_END).map(Duration::from_nanos)
    }

    fn is_wanted_at(&self, moment: u64) -> bool {
        [moment, PERIOD_BEGIN | PERIOD_END].contains(&self.period())
    }

    /// Does nothing if it is running already, as when it makes a dump itself.
    fn run(&self) {
        if let Ok(mut emit) = self.emit.try_lock() {
            emit.take_if(|emit| catch_unwind(AssertUnwindSafe(emit)).is_err());
        }
    }
}

pub fn add(event_type: &'static EventType, emit: Emit) -> Result<()> {
    if !process::is_attached() {
        return Ok(());
    }
    let source = Arc::new(Source { emit: Mutex::new(Some(emit)), event_type });
    if source.is_wanted_at(PERIOD_BEGIN) {
        source.run();
    }
    // One that is off may be switched on later.
    let (mut schedule, needs_thread) = (schedule(), source.period() == 0 || source.interval().is_some());
    schedule.sources.push((source, None));
    match &schedule.thread {
        Some((thread, pid)) if *pid == std::process::id() => thread.unpark(),
        _ if needs_thread => {
            schedule.thread = Some((recorder::spawn("tailcone-timer", keep_time)?, std::process::id()))
        }
        _ => {}
    }
    Ok(())
}

fn keep_time() {
    loop {
        // Once a seccomp filter has ended the recording, even ending the thread could take a call that it forbids.
        while !process::is_attached() {
            std::thread::park();
        }
        let (mut schedule, now) = (schedule(), Instant::now());
        let turns = schedule.sources.iter_mut().filter_map(|(source, last)| {
            let interval = source.interval()?;
            Some((last.map_or(Some(now), |last| last.checked_add(interval))?, interval, source.clone(), last))
        });
        let next = turns.min_by_key(|&(due, ..)| due);
        let wait = next.as_ref().map_or(LONGEST_SLEEP, |&(due, ..)| LONGEST_SLEEP.min(due - now));
        let source = next.filter(|_| wait.is_zero()).map(|(due, interval, source, last)| {
            // After a stall, missed turns are not made up for.
            *last = Some(if now - due < interval { due } else { now });
            source
        });
        drop(schedule);
        source.map_or_else(|| std::thread::park_timeout(wait), |source| source.run());
    }
}

/// Runs the sources that are wanted in each recording.
pub fn emit_for_recording() {
    // In a forked child the lock may be held for good, by a thread that did not come along.
    let sources = (0..100).find_map(|_| {
        SCHEDULE.try_lock().inspect_err(|_| std::thread::yield_now()).ok().map(|schedule| schedule.sources.clone())
    });
    sources.iter().flatten().filter(|(source, _)| source.is_wanted_at(PERIOD_END)).for_each(|(source, _)| source.run());
}
