//! Events that are emitted by the clock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use tailcone_core::event::EventType;
use tailcone_core::settings::{PERIOD_BEGIN, PERIOD_END};

use crate::error::Result;
use crate::recorder;

type Emit = Box<dyn FnMut() + Send>;

struct Source {
    /// `None` after it has panicked.
    emit: Mutex<Option<Emit>>,
    /// Nanoseconds, or the flags for the beginning and the end.
    period: u64,
}

struct Schedule {
    /// Each with when it is next due.
    sources: Vec<(Arc<Source>, Option<Instant>)>,
    /// With the process that it runs in.
    thread: Option<(Thread, u32)>,
}

static SCHEDULE: Mutex<Schedule> = Mutex::new(Schedule { sources: Vec::new(), thread: None });

fn schedule() -> std::sync::MutexGuard<'static, Schedule> {
    SCHEDULE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Source {
    fn interval(&self) -> Option<Duration> {
        (self.period > PERIOD_BEGIN | PERIOD_END).then(|| Duration::from_nanos(self.period))
    }

    /// Does nothing if it is running already, as when it makes a dump itself.
    fn run(&self) {
        if let Ok(mut emit) = self.emit.try_lock() {
            emit.take_if(|emit| catch_unwind(AssertUnwindSafe(emit)).is_err());
        }
    }
}

pub fn add(event_type: &'static EventType, emit: Emit) -> Result<()> {
    let Some(period) =
        event_type.settings().and_then(|settings| settings.number("period")).filter(|_| event_type.is_enabled())
    else {
        return Ok(());
    };
    let source = Arc::new(Source { emit: Mutex::new(Some(emit)), period });
    if source.interval().is_none() && period & PERIOD_BEGIN != 0 {
        source.run();
    }
    let (mut schedule, due) = (schedule(), source.interval().map(|_| Instant::now()));
    schedule.sources.push((source, due));
    match &schedule.thread {
        Some((thread, pid)) if *pid == std::process::id() => thread.unpark(),
        _ if due.is_some() => {
            schedule.thread = Some((recorder::spawn("tailcone-timer", keep_time)?, std::process::id()))
        }
        _ => {}
    }
    Ok(())
}

fn keep_time() {
    loop {
        let (mut schedule, now) = (schedule(), Instant::now());
        let Some((source, due)) =
            schedule.sources.iter_mut().filter(|(_, due)| due.is_some()).min_by_key(|(_, due)| *due)
        else {
            return;
        };
        let (source, wait) = (source.clone(), due.and_then(|due| due.checked_duration_since(now)));
        if wait.is_none() {
            // After a stall, missed turns are not made up for.
            *due = due.zip(source.interval()).and_then(|(due, interval)| Some(due.checked_add(interval)?.max(now)));
        }
        drop(schedule);
        wait.map_or_else(|| source.run(), std::thread::park_timeout);
    }
}

/// Runs the sources that are wanted in each recording.
pub fn emit_for_recording() {
    // In a forked child the lock may be held for good, by a thread that did not come along.
    let sources = (0..100).find_map(|_| {
        SCHEDULE.try_lock().inspect_err(|_| std::thread::yield_now()).ok().map(|schedule| schedule.sources.clone())
    });
    sources
        .iter()
        .flatten()
        .filter(|(source, _)| source.interval().is_none() && source.period & PERIOD_END != 0)
        .for_each(|(source, _)| source.run());
}
