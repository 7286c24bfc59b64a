//! Walking 20 frames of code without frame pointers, against libunwind.

use std::ffi::{c_int, c_void};
use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use crate::measure::{Target, heading, rounds, row};

const FRAMES: usize = 20;
const PATHS: usize = 4096;

type Leaf = fn() -> usize;
type Hop = fn(&[u16], Leaf) -> usize;
type Backtrace = unsafe extern "C" fn(*mut *mut c_void, c_int) -> c_int;

static UNW_BACKTRACE: OnceLock<Backtrace> = OnceLock::new();

/// One of 2,048 different functions, with one of eight frame sizes.
#[inline(never)]
fn hop<const ID: usize, const WORDS: usize>(path: &[u16], leaf: Leaf) -> usize {
    let mut frame = [std::mem::MaybeUninit::<usize>::uninit(); WORDS];
    black_box(&mut frame);
    let walked = match path.split_first() {
        Some((&next, rest)) => HOPS.as_flattened().as_flattened()[usize::from(next)](rest, leaf),
        None => leaf(),
    };
    black_box(ID);
    walked
}

macro_rules! hops {
    ($($high:literal)*) => { [$(hops!(middle $high: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
    (middle $high:literal: $($low:literal)*) => { [$(hops!(sizes $high $low: 1 3 5 7 11 17 29 53)),*] };
    (sizes $high:literal $low:literal: $($words:literal)*) => { [$(hop::<{ 16 * $high + $low }, $words>),*] };
}

static HOPS: [[[Hop; 8]; 16]; 16] = hops!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

#[inline(never)]
fn no_walk() -> usize {
    black_box([const { AtomicU64::new(0) }; FRAMES + 1]);
    FRAMES
}

#[inline(never)]
fn tailcone() -> usize {
    // The last word marks the stack as cut.
    tailcone_core::stack::capture(black_box(&[const { AtomicU64::new(0) }; FRAMES + 1])) - 1
}

#[inline(never)]
fn libunwind() -> usize {
    let mut frames = [std::ptr::null_mut(); FRAMES + 1];
    // SAFETY: the buffer has room for the frames that are asked for.
    unsafe { UNW_BACKTRACE.wait()(frames.as_mut_ptr(), FRAMES as c_int) as usize }
}

/// A walk needs a frame to find its rule, and the rule to find the next frame. This makes two such loads a frame, and nothing else.
fn dependent_loads() -> f64 {
    const WALKS: usize = 100_000;
    let (table, start) = (black_box([8_usize; 64]), Instant::now());
    black_box((0..2 * FRAMES * WALKS).fold(0, |place, _| table[place % table.len()]));
    start.elapsed().as_secs_f64() * 1e9 / WALKS as f64
}

pub fn walks() {
    assert!(tailcone_core::stack::prepare());
    // SAFETY: libunwind declares the function with this type.
    UNW_BACKTRACE.get_or_init(|| unsafe {
        let library = libc::dlopen(c"libunwind.so.8".as_ptr(), libc::RTLD_NOW);
        std::mem::transmute::<*mut c_void, Option<Backtrace>>(libc::dlsym(library, c"unw_backtrace".as_ptr()))
            .expect("libunwind")
    });
    heading("Nanoseconds to walk 20 frames");
    row(
        "(the floor for a new path: 40 loads that wait in turn)",
        &rounds(11, [()], |(), _| Some(dependent_loads()))[0],
        Target::None,
    );
    for (label, functions, distinct_paths) in [
        ("one stack", 2048, 1),
        ("paths through 128 functions", 128, PATHS),
        ("paths through 2,048 functions", 2048, PATHS),
    ] {
        let mut state = 1_u64;
        let mut random = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            ((state >> 33) % functions) as u16
        };
        let paths: Vec<[u16; FRAMES]> = (0..distinct_paths).map(|_| [(); FRAMES].map(|()| random())).collect();
        let [calls, ours, theirs] = rounds(41, [no_walk as Leaf, tailcone, libunwind], |&leaf, _| {
            let start = Instant::now();
            let frames: usize =
                paths.iter().cycle().take(10 * PATHS).map(|path| hop::<0, 1>(black_box(path), leaf)).sum();
            assert_eq!(frames, 10 * PATHS * FRAMES);
            Some(start.elapsed().as_secs_f64() * 1e9 / (10 * PATHS) as f64)
        });
        let (ours, theirs) = (ours.minus(&calls), theirs.minus(&calls));
        row(&format!("{label}: tailcone"), &ours, Target::None);
        row(&format!("{label}: libunwind"), &theirs, Target::None);
        (functions == 128).then(|| crate::chart::bar("A walk of 20 frames: libunwind", &theirs.over(&ours)));
        row(&format!("{label}: times faster"), &theirs.over(&ours), Target::AtLeast(2.0));
    }
}
