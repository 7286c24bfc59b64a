//! The Boehm-Demers-Weiser collector, in a program that is linked with it as a shared library.
//!
//! Its fast path is left alone. The hooks are the slow paths, which it calls through its own global offset table, and its
//! callback for collections, which is shared with the program's.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use tailcone_core::imports::{self, Import};
use tailcone_core::process::thread_scratch as request;
use tailcone_core::vm::{self, Collection, Heap, Moment, Native, Operation};

type Allocate = unsafe extern "C" fn(usize, c_int) -> *mut c_void;
type Refill = unsafe extern "C" fn(usize, c_int, *mut *mut c_void);
type Callback = Option<unsafe extern "C" fn(c_int)>;
type Measure = unsafe extern "C" fn() -> usize;

static REFILL: Import = Import::new(c"GC_generic_malloc_many");
static GLOBAL: Import = Import::new(c"GC_malloc_kind_global");
static GENERIC: Import = Import::new(c"GC_generic_malloc");
static OFF_PAGE: Import = Import::new(c"GC_generic_malloc_ignore_off_page");
static UNCOLLECTABLE: Import = Import::new(c"GC_generic_malloc_uncollectable");
static GET_OOM: Import = Import::new(c"GC_get_oom_fn");
static SET_CALLBACK: Import = Import::new(c"GC_set_on_collection_event");
static GET_CALLBACK: Import = Import::new(c"GC_get_on_collection_event");
static HEAP_SIZE: Import = Import::new(c"GC_get_heap_size");
static FREE_BYTES: Import = Import::new(c"GC_get_free_bytes");

/// Some of `GC_EventType`.
const START: c_int = 0;
const MARK_START: c_int = 1;
const RECLAIM_END: c_int = 4;
const PRE_STOP_WORLD: c_int = 6;
const POST_START_WORLD: c_int = 9;
/// A refill takes about one of the collector's blocks.
const BLOCK_BYTES: usize = 4096;

static PROGRAMS_CALLBACK: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());

type Pause = (Moment, Operation);

struct Progress(UnsafeCell<(Option<Collection>, Option<Pause>)>);

// SAFETY: only the callback touches it, which the collector calls with its lock held.
unsafe impl Sync for Progress {}

/// The collection that is under way, and its pause.
static PROGRESS: Progress = Progress(UnsafeCell::new((None, None)));

fn class(kind: c_int) -> &'static str {
    ["pointer-free object", "object", "uncollectable object"].get(kind as usize).unwrap_or(&"object of a custom kind")
}

/// Runs `work` as the thread's request for `size` bytes. One slow path calls another, and only the outermost is a request;
/// this gives whether that is this one, and was not refused.
///
/// The program's handler for lack of memory may jump out of it, so a request is known by its place on the stack.
#[inline(always)]
fn as_request(size: usize, work: impl FnOnce() -> bool) -> bool {
    let place = (&raw const size).addr();
    if request().get().0 > place {
        work();
        return false;
    }
    request().set((place, size));
    let (succeeded, is_open) = (work(), request().take().0 != 0);
    if is_open && !succeeded {
        vm::allocation_failed(&Native, size);
    }
    is_open && succeeded
}

unsafe extern "C" fn refill(size: usize, kind: c_int, list: *mut *mut c_void) {
    // SAFETY: the arguments are the caller's. The new objects are linked through their first words, and are this thread's.
    unsafe {
        let fill = || {
            REFILL.real::<Refill>()(size, kind, list);
            !(*list).is_null()
        };
        if as_request(size, fill) {
            let objects = core::iter::successors(Some(*list), |&object| {
                Some(*object.cast::<*mut c_void>()).filter(|next| !next.is_null())
            });
            vm::new_tlab_of_about(&Native, class(kind), size, BLOCK_BYTES, || objects.count() * size);
        }
    }
}

macro_rules! single_hooks {
    ($($name:ident $import:ident)*) => {$(
        unsafe extern "C" fn $name(size: usize, kind: c_int) -> *mut c_void {
            let mut object = core::ptr::null_mut();
            let allocate = || {
                // SAFETY: the arguments are the caller's.
                object = unsafe { $import.real::<Allocate>()(size, kind) };
                !object.is_null()
            };
            if as_request(size, allocate) {
                vm::outside_tlab(&Native, class(kind), size);
            }
            object
        }
    )*};
}

single_hooks!(global GLOBAL generic GENERIC off_page OFF_PAGE uncollectable UNCOLLECTABLE);

/// The collector asks for the program's handler just before it calls that, which need not return.
unsafe extern "C" fn get_oom_handler() -> usize {
    if let (1.., size) = request().take() {
        vm::allocation_failed(&Native, size);
    }
    // SAFETY: it takes nothing, and gives a pointer.
    unsafe { GET_OOM.real::<Measure>()() }
}

extern "C" fn set_callback(callback: *mut c_void) {
    // One that was got from a module which calls the collector directly is ours.
    if callback != on_event as *mut c_void {
        PROGRAMS_CALLBACK.store(callback, Relaxed);
    }
}

extern "C" fn get_callback() -> *mut c_void {
    PROGRAMS_CALLBACK.load(Relaxed)
}

unsafe extern "C" fn on_event(event: c_int) {
    // SAFETY: the collector's lock is held, which is also what the two measures need.
    unsafe {
        let (collection, pause) = &mut *PROGRESS.0.get();
        let heap = || {
            let (size, free) = (HEAP_SIZE.real::<Measure>()(), FREE_BYTES.real::<Measure>()());
            Heap { used: size.saturating_sub(free) as u64, committed: size as u64 }
        };
        // A partial collection has no start of its own.
        if event == START || collection.is_none() && [PRE_STOP_WORLD, MARK_START].contains(&event) {
            let (place, size) = request().get();
            let begun = collection.insert(Collection::begin(
                "Boehm",
                if place != 0 { "Allocation Failure" } else { "Requested" },
                heap(),
            ));
            if place != 0 {
                vm::allocation_requiring_gc(&Native, begun.id(), size);
            }
        }
        match event {
            PRE_STOP_WORLD => *pause = Some((Moment::now(), Operation::begin("Stop the world", true))),
            POST_START_WORLD => pause
                .take()
                .zip(collection.as_mut())
                .into_iter()
                .for_each(|((since, _), collection)| collection.paused(since, "Mark")),
            RECLAIM_END => collection.take().into_iter().for_each(|collection| collection.end(heap())),
            _ => {}
        }
        core::mem::transmute::<*mut c_void, Callback>(get_callback()).into_iter().for_each(|theirs| theirs(event));
    }
}

/// Starts watching the collector, if the program has one of version 8 or later.
pub(crate) fn watch() {
    let hooks = [
        (&REFILL, refill as *const ()),
        (&GLOBAL, global as *const ()),
        (&GENERIC, generic as *const ()),
        (&OFF_PAGE, off_page as *const ()),
        (&UNCOLLECTABLE, uncollectable as *const ()),
        (&GET_OOM, get_oom_handler as *const ()),
        (&SET_CALLBACK, set_callback as *const ()),
        (&GET_CALLBACK, get_callback as *const ()),
    ];
    if hooks.iter().map(|hook| hook.0).chain([&HEAP_SIZE, &FREE_BYTES]).all(Import::find) {
        // SAFETY: each function has been found and is given its own type. Both callback functions work before `GC_init`.
        unsafe {
            set_callback(GET_CALLBACK.real::<unsafe extern "C" fn() -> *mut c_void>()());
            SET_CALLBACK.real::<unsafe extern "C" fn(Callback)>()(Some(on_event));
            imports::redirect(&hooks);
        }
    }
}
