//! The C API for the authors of runtimes. Its comments are the header's too.
#![expect(non_camel_case_types, reason = "the types have their names in C")]

use core::ffi::{c_char, c_void};

use tailcone_core::text::Text;
use tailcone_core::vm::{
    self, Collection, Compilation, Deoptimization, Frames, Heap, Metadata, Method, Moment, Operation, Runtime,
};

use crate::api::bytes;
use crate::held::Held;

/// Takes managed frames. See `tailcone_vm_frame`.
pub struct tailcone_frames;

/// What a runtime knows about the calling thread. Wherever one is asked for, null is a thread with no managed frames.
#[repr(C)]
pub struct tailcone_runtime {
    /// Gives the thread's managed frames to `out`, innermost first, or none if they cannot be read safely. It is called
    /// only if a stack is to be recorded, and must not record anything.
    pub frames: Option<unsafe extern "C" fn(data: *mut c_void, out: *mut tailcone_frames)>,
    /// Passed to `frames`.
    pub data: *mut c_void,
    /// How the names of the native functions that run managed code start, with commas between. In a stack that has both
    /// kinds of frame, the managed ones take the place of the first such function and all below it.
    pub interpreter: *const c_char,
}

/// A collection that is under way. Keep it where it is until `tailcone_vm_gc_end`.
#[repr(C)]
pub struct tailcone_collection {
    opaque: [u64; 24],
}

/// A VM operation that is under way. Keep it where it is until `tailcone_vm_operation_end`.
#[repr(C)]
pub struct tailcone_operation {
    opaque: [u64; 56],
}

static NO_RUNTIME: SharedRuntime =
    SharedRuntime(tailcone_runtime { frames: None, data: core::ptr::null_mut(), interpreter: core::ptr::null() });

struct SharedRuntime(tailcone_runtime);

// SAFETY: the only one holds null pointers.
unsafe impl Sync for SharedRuntime {}

impl Runtime for tailcone_runtime {
    fn frames(&self, out: &mut Frames) {
        // SAFETY: the function and its data are the program's, and belong together.
        self.frames.into_iter().for_each(|frames| unsafe { frames(self.data, core::ptr::from_mut(out).cast()) });
    }

    fn interpreter(&self) -> &str {
        // SAFETY: it is null or terminated.
        str::from_utf8(unsafe { bytes(self.interpreter) }).unwrap_or_default()
    }
}

/// # Safety
/// `runtime` is null or valid.
unsafe fn given<'a>(runtime: *const tailcone_runtime) -> &'a tailcone_runtime {
    // SAFETY: as the caller promises.
    unsafe { runtime.as_ref() }.unwrap_or(&NO_RUNTIME.0)
}

/// Runs `work` with the strings as text.
///
/// # Safety
/// Each is null or terminated.
unsafe fn with_texts<const N: usize, T>(strings: [*const c_char; N], work: impl FnOnce([&str; N]) -> T) -> T {
    // SAFETY: as the caller promises.
    let strings = strings.map(|string| unsafe { bytes(string) });
    if let valid = strings.map(|string| str::from_utf8(string).ok())
        && valid.iter().all(Option::is_some)
    {
        return work(valid.map(Option::unwrap_or_default));
    }
    work(strings.map(Text::<256>::lossy).each_ref().map(Text::as_str))
}

/// Adds a managed frame, and says whether there is room for more. `source` is its file or class, and is null for one of
/// the runtime's own functions. A line of 0 is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_frame(
    out: *mut tailcone_frames,
    source: *const c_char,
    function: *const c_char,
    line: u32,
) -> bool {
    // SAFETY: it is null, or what the runtime was given.
    unsafe { out.cast::<Frames>().as_mut().is_some_and(|out| out.push(bytes(source), bytes(function), line)) }
}

/// Says, before the first frame, that they are from later than the event. Every reader then shows that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_frames_taken_later(out: *mut tailcone_frames) {
    // SAFETY: it is null, or what the runtime was given.
    unsafe { out.cast::<Frames>().as_mut() }.map(Frames::taken_later);
}

/// Names the runtime whose frames a crash on the calling thread is to show. It must last until this is called again.
///
/// It is asked in a signal handler, wherever the thread was. If it faults or hangs, the report has only native frames.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_set_thread_runtime(runtime: *const tailcone_runtime) {
    // SAFETY: the caller promises that it lasts.
    unsafe { vm::set_thread_runtime(runtime.as_ref().map(|runtime| runtime as &dyn Runtime)) };
}

/// Has stacks that pass through `size` bytes of compiled code, up to 64 MiB, show this function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_name_code(
    code: *const c_void,
    size: usize,
    source: *const c_char,
    function: *const c_char,
) {
    // SAFETY: the strings are the caller's.
    unsafe {
        with_texts([source, function], |[source, name]| {
            vm::name_code(code.addr()..code.addr().saturating_add(size), Method { source, name })
        })
    }
}

/// Forgets the names of all code that overlaps these bytes.
#[unsafe(no_mangle)]
pub extern "C" fn tailcone_vm_forget_code(code: *const c_void, size: usize) {
    vm::forget_code(code.addr()..code.addr().saturating_add(size));
}

/// The present moment, for the calls that take a `since`.
#[unsafe(no_mangle)]
pub extern "C" fn tailcone_vm_now() -> u64 {
    Moment::now().to_bits()
}

/// A request for `size` bytes has made the thread take a new buffer of `tlab_size`. Call it for every refill; they are sampled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_new_tlab(
    runtime: *const tailcone_runtime,
    class_name: *const c_char,
    size: usize,
    tlab_size: usize,
) {
    // SAFETY: the pointers are the caller's.
    unsafe { with_texts([class_name], |[class]| vm::new_tlab(given(runtime), class, size, tlab_size)) }
}

/// An object of `size` bytes has been allocated outside the thread's buffer. Small ones are sampled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_outside_tlab(
    runtime: *const tailcone_runtime,
    class_name: *const c_char,
    size: usize,
) {
    // SAFETY: the pointers are the caller's.
    unsafe { with_texts([class_name], |[class]| vm::outside_tlab(given(runtime), class, size)) }
}

/// A request for `size` bytes has forced the collection `gc_id`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_allocation_requiring_gc(
    runtime: *const tailcone_runtime,
    gc_id: u32,
    size: usize,
) {
    // SAFETY: the pointer is the caller's.
    vm::allocation_requiring_gc(unsafe { given(runtime) }, gc_id, size);
}

/// A request for `size` bytes has been refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_allocation_failed(runtime: *const tailcone_runtime, size: usize) {
    // SAFETY: the pointer is the caller's.
    vm::allocation_failed(unsafe { given(runtime) }, size);
}

/// Begins a collection by the collector `name`, with the heap's bytes as they are. Gives its id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_gc_begin(
    collection: *mut tailcone_collection,
    name: *const c_char,
    cause: *const c_char,
    is_young: bool,
    used: u64,
    committed: u64,
) -> u32 {
    // SAFETY: the pointers are the caller's.
    unsafe {
        let begun = with_texts([name, cause], |[name, cause]| Collection::begin(name, cause, Heap { used, committed }));
        let id = begun.id();
        Held::at(collection).put(if is_young { begun.young() } else { begun });
        id
    }
}

/// The program was paused for a collection from `since` until now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_gc_paused(collection: *mut tailcone_collection, since: u64, phase: *const c_char) {
    // SAFETY: the pointers are the caller's.
    unsafe {
        with_texts([phase], |[phase]| {
            Held::<Collection>::at(collection)
                .get()
                .map(|collection| collection.paused(Moment::from_bits(since), phase))
        })
    };
}

/// Ends a collection. One that has not begun, or has ended already, is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_gc_end(collection: *mut tailcone_collection, used: u64, committed: u64) {
    // SAFETY: the pointer is the caller's.
    unsafe { Held::<Collection>::at(collection) }
        .take()
        .into_iter()
        .for_each(|collection| collection.end(Heap { used, committed }));
}

/// A request for `size` bytes to describe code has failed. `is_class` says that they were for a class itself, and `object`
/// what they were for. Its stack has the native frames up to the first managed one, and then the managed ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_metaspace_allocation_failure(
    runtime: *const tailcone_runtime,
    loader: *const c_char,
    is_anonymous: bool,
    size: usize,
    is_class: bool,
    object: *const c_char,
) {
    // SAFETY: the pointers are the caller's.
    unsafe {
        with_texts([loader, object], |[loader, object]| {
            vm::metaspace_allocation_failure(given(runtime), Metadata { loader, is_anonymous, size, is_class, object })
        })
    }
}

/// A compilation has ended. `failure` is null if it made `code_size` bytes of code, and otherwise says why not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_compilation(
    since: u64,
    id: u32,
    compiler: *const c_char,
    source: *const c_char,
    function: *const c_char,
    level: u16,
    is_osr: bool,
    code_size: usize,
    failure: *const c_char,
) {
    let record = |[compiler, source, name, problem]: [&str; 4]| {
        let outcome = if failure.is_null() { Ok(code_size) } else { Err(problem) };
        vm::compilation(
            Moment::from_bits(since),
            Compilation { id, compiler, method: Method { source, name }, level, is_osr, outcome },
        );
    };
    // SAFETY: the strings are the caller's.
    unsafe { with_texts([compiler, source, function, failure], record) }
}

/// The code of the compilation `id` has been left for the interpreter, at `line` or 0 and the place `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_deoptimization(
    runtime: *const tailcone_runtime,
    id: u32,
    compiler: *const c_char,
    source: *const c_char,
    function: *const c_char,
    line: u32,
    index: u32,
    reason: *const c_char,
    action: *const c_char,
) {
    // SAFETY: the pointers are the caller's.
    unsafe {
        with_texts([compiler, source, function, reason, action], |[compiler, source, name, reason, action]| {
            vm::deoptimization(
                given(runtime),
                Deoptimization { id, compiler, method: Method { source, name }, line, index, reason, action },
            );
        });
    }
}

/// The space for compiled code that is named `heap` has run out, for the `count`th time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_code_cache_full(heap: *const c_char, count: u32) {
    // SAFETY: the string is the caller's.
    unsafe { with_texts([heap], |[heap]| vm::code_cache_full(heap, count)) }
}

/// An exception is being thrown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_exception(
    runtime: *const tailcone_runtime,
    class_name: *const c_char,
    message: *const c_char,
) {
    // SAFETY: the pointers are the caller's.
    unsafe { with_texts([class_name, message], |[class, message]| vm::exception(given(runtime), class, message)) }
}

/// `loader` has finished loading a class.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_class_loaded(
    runtime: *const tailcone_runtime,
    since: u64,
    class_name: *const c_char,
    loader: *const c_char,
) {
    // SAFETY: the pointers are the caller's.
    unsafe {
        with_texts([class_name, loader], |[class, loader]| {
            vm::class_loaded(given(runtime), Moment::from_bits(since), class, loader)
        })
    }
}

/// The last of a class is gone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_class_unloaded(class_name: *const c_char, loader: *const c_char) {
    // SAFETY: the strings are the caller's.
    unsafe { with_texts([class_name, loader], |[class, loader]| vm::class_unloaded(class, loader)) }
}

/// A class has been given new code, for the `count`th time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_class_redefined(
    runtime: *const tailcone_runtime,
    class_name: *const c_char,
    count: u32,
) {
    // SAFETY: the pointers are the caller's.
    unsafe { with_texts([class_name], |[class]| vm::class_redefined(given(runtime), class, count)) }
}

/// Begins work that the runtime does for itself. `stops_world` says whether managed code stands still for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_operation_begin(
    operation: *mut tailcone_operation,
    name: *const c_char,
    stops_world: bool,
) {
    // SAFETY: the pointers are the caller's.
    unsafe { with_texts([name], |[name]| Held::at(operation).put(Operation::begin(name, stops_world))) }
}

/// Ends it. One that has not begun, or has ended already, is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_vm_operation_end(operation: *mut tailcone_operation) {
    // SAFETY: the pointer is the caller's.
    unsafe { Held::<Operation>::at(operation) }.take();
}
