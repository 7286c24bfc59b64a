//! Threads that wait, for locks and for nothing.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::thread::{Builder, scope, sleep};
use std::time::{Duration, Instant};

const LONG: Duration = Duration::from_millis(150);

/// Has a thread of this name run `wait` while `held` is kept.
fn hold_up<G>(name: &str, held: G, wait: impl FnOnce() + Send) {
    let id = AtomicI32::new(0);
    // SAFETY: a plain system call.
    let begin = || id.store(unsafe { libc::gettid() }, Relaxed);
    let is_asleep = |stat: String| stat.contains(") S ");
    scope(|scope| {
        Builder::new().name(name.into()).spawn_scoped(scope, || (begin(), wait())).unwrap();
        // On a busy machine a lock may spin and yield for long before it waits.
        while !std::fs::read_to_string(format!("/proc/self/task/{}/stat", id.load(Relaxed))).is_ok_and(is_asleep) {
            sleep(Duration::from_millis(1));
        }
        sleep(LONG);
        drop(held);
    });
}

macro_rules! contend {
    ($($module:ident)::+) => {{
        let (mutex, rwlock) = ($($module)::+::Mutex::new(0), $($module)::+::RwLock::new(0));
        hold_up("mutex", mutex.lock(), || drop(std::hint::black_box(mutex.lock())));
        hold_up("read", rwlock.write(), || drop(std::hint::black_box(rwlock.read())));
        hold_up("write", rwlock.read(), || drop(std::hint::black_box(rwlock.write())));
    }};
}

pub fn standard() {
    contend!(std::sync);
    contend!(parking_lot);
    idle();
}

pub fn recorded() {
    contend!(tailcone::sync);
    let (mutex, condition) = (tailcone::sync::Mutex::new(()), tailcone::sync::Condvar::new());
    assert!(condition.wait_timeout_while(mutex.lock().unwrap(), LONG, |()| true).unwrap().1.timed_out());
}

fn idle() {
    let (sender, receiver) = mpsc::channel::<()>();
    hold_up("channel", sender, move || _ = receiver.recv());
    let (mutex, condition) = (parking_lot::Mutex::new(()), parking_lot::Condvar::new());
    condition.wait_for(&mut mutex.lock(), LONG);
    // A barrier waits on a condition variable, whose counter passes through the values that a lock has.
    let barrier = Barrier::new(2);
    scope(|scope| {
        scope.spawn(|| (0..4).for_each(|_| _ = barrier.wait()));
        (0..4).for_each(|_| _ = (sleep(LONG / 4), barrier.wait()));
    });
}

#[inline(never)]
pub fn burn() {
    let used = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: a valid clock, and a place for its reading.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let end = used() + Duration::from_millis(500);
    // Reading the CPU clock often would end its turns on a busy machine before the ticks at which timers fire.
    while let Some(left) = end.checked_sub(used()) {
        let soonest = Instant::now() + left;
        while Instant::now() < soonest {
            (0..100_000).for_each(|turn| _ = std::hint::black_box(turn));
        }
    }
}
