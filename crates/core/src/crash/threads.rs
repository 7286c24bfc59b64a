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
use crate::describe::{STAT_STATE, read, stat_field};
use crate::recorder::{RECORDER, own_pid, stack_words};
use crate::text::Text;

/// glibc keeps this one for changing the ids of all threads, and so lets no program block it.
pub const ASKING_SIGNAL: c_int = 33;
/// The wait for answers ends when none has come for this long, unless a thread is busy.
const SILENCE_NANOS: u64 = 40_000_000;
/// How long busy threads are waited for. With one more silence, it is within a step's time.
const PATIENCE_NANOS: u64 = 400_000_000;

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

/// Visits the ids of the other threads, and gives `None` if they cannot be listed.
fn each_other(mut visit: impl FnMut(u32)) -> Option<()> {
    let folder = fs::open(c"/proc/self/task", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(Ok(entry)) = entries.next() {
        let id = entry.file_name().to_str().ok().and_then(|id| id.parse().ok());
        id.filter(|&id| id != crate::thread::own_id()).map(&mut visit);
    }
    Some(())
}

/// Signal 0 only tells whether the thread exists.
fn send(id: u32, signal: c_int) -> bool {
    // SAFETY: the handler for the asking signal is ours by now.
    unsafe { system_call(libc::SYS_tgkill, [own_pid().into(), id.into(), signal as u64, 0, 0]) == 0 }
}

/// The other threads at one moment. The kernel lists a thread for a while after it has been joined, and a main thread
/// that has ended for as long as the process lives; so not all that were asked can answer.
#[derive(Default)]
struct Census {
    living: usize,
    /// Whether one waits only for a CPU or a disk, and so will soon answer or end.
    has_busy: bool,
}

impl Census {
    fn take() -> Option<Self> {
        let (mut census, mut buffer) = (Self::default(), [0; 512]);
        each_other(|id| {
            let mut path = Text::<48>::new();
            let stat = path.terminated(format_args!("/proc/self/task/{id}/stat")).map(|path| read(path, &mut buffer));
            let state = stat.and_then(|stat| stat_field(stat, STAT_STATE));
            census.living += usize::from(!matches!(state, Some("Z" | "X")) && send(id, 0));
            census.has_busy |= matches!(state, Some("R" | "D"));
        })?;
        Some(census)
    }
}

/// Whether that many answers came before a silence.
fn wait_for(expected: usize) -> bool {
    let (mut answers, mut last_answer) = (0, clock::coarse_nanos());
    while answers < expected && clock::coarse_nanos().saturating_sub(last_answer) < SILENCE_NANOS {
        pause(200_000);
        if core::mem::replace(&mut answers, ANSWERS.load(SeqCst)) != answers {
            last_answer = clock::coarse_nanos();
        }
    }
    answers >= expected
}

pub fn collect() {
    RECORDER.lanes.close_first_rare();
    let (start, mut expected) = (clock::coarse_nanos(), 0);
    if each_other(|id| expected += usize::from(send(id, ASKING_SIGNAL))).is_none() {
        return note(Topic::Gap, format_args!("the other threads could not be listed"));
    }
    while !wait_for(expected) {
        let Some(census) = Census::take() else { break };
        expected = census.living;
        if !census.has_busy || clock::coarse_nanos().saturating_sub(start) >= PATIENCE_NANOS {
            break;
        }
    }
    if let missing @ 1.. = expected.saturating_sub(ANSWERS.load(SeqCst)) {
        note(Topic::Gap, format_args!("{missing} of the {expected} other threads did not give their stack in time"));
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
