//! The other threads of a process that is crashing. Each is asked for its stack, and then stays still.

use core::ffi::c_int;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::fs::{self, Mode, OFlags, RawDir};
use rustix::thread::{Timespec, nanosleep};
use tailcone_box::record::{StackRole, Topic};

use super::evidence::{note, record_stack};
use super::signal_stack;
use crate::arch::{Interrupted, SignalContext, system_call};
use crate::clock;
use crate::recorder::{RECORDER, own_pid, stack_words};

/// glibc keeps this one for changing the ids of all threads, and so lets no program block it.
pub const ASKING_SIGNAL: c_int = 33;
/// The wait for answers ends when none has come for this long.
const PATIENCE_NANOS: u64 = 40_000_000;

static ANSWERS: AtomicUsize = AtomicUsize::new(0);

fn pause(nanos: i64) {
    _ = nanosleep(&Timespec { tv_sec: 0, tv_nsec: nanos });
}

/// Waits for the end of the process.
pub fn park() -> ! {
    loop {
        pause(999_999_999);
    }
}

pub fn collect() {
    RECORDER.lanes.close_first_rare();
    let Ok(folder) = fs::open(c"/proc/self/task", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else {
        return note(Topic::Gap, format_args!("the other threads could not be listed"));
    };
    let (mut buffer, mut asked) = ([MaybeUninit::uninit(); 4096], 0);
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        if let Some(id) = entry
            .file_name()
            .to_str()
            .ok()
            .and_then(|id| id.parse::<u32>().ok())
            .filter(|&id| id != crate::thread::own_id())
        {
            // SAFETY: the handler for the signal is ours by now.
            asked += usize::from(
                unsafe { system_call(libc::SYS_tgkill, [own_pid().into(), id.into(), ASKING_SIGNAL as u64, 0, 0]) }
                    == 0,
            );
        }
    }
    let (mut answers, mut last_answer) = (0, clock::coarse_nanos());
    while answers < asked && clock::coarse_nanos().saturating_sub(last_answer) < PATIENCE_NANOS {
        pause(200_000);
        if core::mem::replace(&mut answers, ANSWERS.load(SeqCst)) != answers {
            last_answer = clock::coarse_nanos();
        }
    }
    if answers < asked {
        note(
            Topic::Gap,
            format_args!("{} of the {asked} other threads did not give their stack in time", asked - answers),
        );
    }
}

/// The signal handler of another thread, whether it was asked or has crashed too.
pub fn answer(context: &SignalContext) -> ! {
    extern "C" fn with_room(context: &SignalContext) -> ! {
        record_stack(Interrupted::of(context), stack_words(), StackRole::Bystander, None, |_| false);
        ANSWERS.fetch_add(1, SeqCst);
        park()
    }
    signal_stack::move_to_own(with_room, context);
    park()
}
