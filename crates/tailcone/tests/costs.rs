//! An event that is not recorded costs no field, no stack and, if it is off, no clock reading.
//!
//! The counts are the whole process's, so this file has one test.

use std::cell::Cell;

use tailcone::{Event, emit};
use tailcone_core::counters::{CLOCK_READINGS, STACK_WALKS};

macro_rules! event {
    ($name:ident: $($attribute:tt)*) => {
        #[derive(Event)]
        #[event(stack_trace, $($attribute)*)]
        struct $name {
            number: u64,
        }
    };
}

event!(On:);
event!(Off: enabled = false);
event!(Slow: threshold = "1 h");
event!(Rare: throttle = "0/s");

/// The fields evaluated, clock readings and stack walks of 100 instant or timed events, after one to warm up.
macro_rules! cost {
    ($name:ident $(, $timer:expr)?) => {{
        let fields = Cell::new(0);
        let once = || emit!($($timer,)? $name { number: fields.replace(fields.get() + 1) });
        once();
        let counts = || [fields.get(), CLOCK_READINGS.get(), STACK_WALKS.get()];
        let before = counts();
        (0..100).for_each(|_| once());
        [0, 1, 2].map(|index| counts()[index] - before[index])
    }};
}

#[test]
fn only_what_is_recorded_is_paid_for() {
    assert_eq!([cost!(On), cost!(On, On::begin())], [[0, 0, 0]; 2], "before the start");
    let output = tempfile::tempdir().unwrap();
    tailcone::Config::new()
        .output(output.path())
        .set("jdk.ExecutionSample#enabled=false,jdk.JavaMonitorEnter#threshold=1 h")
        .start()
        .unwrap();
    assert_eq!([cost!(On), cost!(On, On::begin())], [[100, 100, 100], [100, 200, 100]]);
    assert_eq!([cost!(Off), cost!(Off, Off::begin())], [[0, 0, 0]; 2]);
    assert_eq!(cost!(Slow, Slow::begin()), [0, 200, 0]);
    assert_eq!(cost!(Rare), [0, 100, 0]);

    let (lock, walks) = (tailcone::sync::Mutex::new(()), STACK_WALKS.get());
    std::thread::scope(|scope| {
        let _held = lock.lock();
        scope.spawn(|| drop(lock.lock()));
        std::thread::sleep(std::time::Duration::from_millis(50));
    });
    assert_eq!(STACK_WALKS.get(), walks, "a wait under the threshold");
}
