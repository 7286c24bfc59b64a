//! Having each new thread meet the recorder before it runs, so that it gets its signal stack and its timer.

use core::ffi::{c_int, c_void};
use core::num::NonZeroU32;
use core::sync::atomic::Ordering::Relaxed;

use tailcone_box::write::fill;

use crate::private::List;
use crate::recorder::{ARENA, Recorder};
use crate::thread::{self, Thread};
use crate::{clock, process};

/// A thread's first function.
pub type ThreadMain = Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>;

/// Three words on their way to a new thread, named by a number that fits its one argument.
struct Parcel(NonZeroU32);

static SPARE_PARCELS: List = List::new();

impl Parcel {
    /// `None` if there is no memory.
    fn new(words: [usize; 3]) -> Option<Self> {
        let node = SPARE_PARCELS.pop(&ARENA).or_else(|| ARENA.allocate(4))?;
        fill(ARENA.words(node)?, 1, words.map(|word| word as u64));
        Some(Self(node))
    }

    fn open(self) -> [usize; 3] {
        let words = [1, 2, 3].map(|index| {
            ARENA.words(self.0).and_then(|words| words.get(index)).map_or(0, |word| word.load(Relaxed) as usize)
        });
        SPARE_PARCELS.push(&ARENA, self.0);
        words
    }
}

unsafe extern "C" fn start(parcel: *mut c_void) -> *mut c_void {
    let [main, argument, parent] = NonZeroU32::new(parcel.addr() as u32).map_or([0; 3], |node| Parcel(node).open());
    thread::meet(parent as u32);
    if let Some(recorder) = Recorder::open() {
        Thread::current().lane.identify(recorder, clock::ticks());
        // Most threads are named just after they start.
        Thread::current().lane.doubt_name();
    }
    // SAFETY: they are the function and the argument that the program gave.
    unsafe {
        core::mem::transmute::<usize, ThreadMain>(main)
            .map_or(core::ptr::null_mut(), |main| main(core::ptr::with_exposed_provenance_mut(argument)))
    }
}

/// Runs `create`, which is `pthread_create` but for the thread's function and argument.
pub fn create_thread(
    main: ThreadMain,
    argument: *mut c_void,
    create: impl FnOnce(ThreadMain, *mut c_void) -> c_int,
) -> c_int {
    // This also opens a forked child's box, which two threads must not find half made.
    let parent = process::thread_id() as usize;
    let parcel = main
        .filter(|_| process::is_attached())
        .and_then(|main| Parcel::new([main as usize, argument.expose_provenance(), parent]));
    let Some(parcel) = parcel else { return create(main, argument) };
    let error = create(Some(start), core::ptr::without_provenance_mut(parcel.0.get() as usize));
    if error != 0 {
        parcel.open();
    }
    error
}
