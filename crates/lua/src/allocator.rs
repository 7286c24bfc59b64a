//! Lua 5.4's allocator: samples, refusals, and the collections that those force.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

use mlua::ffi;
use tailcone_core::vm::{self, Collection, Heap, Moment};

use crate::chunks::Chunks;
use crate::stack::Stack;

/// Lua gives a new block's type in place of its old size. These are its own two, after those of values.
const UPVALUE: usize = 9;
pub const PROTOTYPE: usize = 10;

/// One call of the allocator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Request {
    old: *mut c_void,
    old_size: usize,
    pub size: usize,
}

impl Request {
    pub fn tag(self) -> usize {
        if self.old.is_null() { self.old_size } else { 0 }
    }

    pub fn class(self) -> &'static str {
        match self.tag() {
            UPVALUE => "upvalue",
            PROTOTYPE => "prototype",
            tag @ 4..=8 => ["string", "table", "function", "userdata", "thread"][tag - 4],
            _ => "array or buffer",
        }
    }
}

pub struct Allocator {
    inner: ffi::lua_Alloc,
    data: *mut c_void,
    stack: Stack,
    chunks: Rc<Chunks>,
    /// The last request, if that was refused, with when and what was in use. Lua may collect, and then ask again.
    refused: Cell<Option<(Request, Moment, u64)>>,
}

/// Puts the recording allocator back when it is dropped.
pub struct Aside<'a>(&'a Allocator);

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        // SAFETY: the allocator is boxed, and is removed before it is dropped.
        unsafe { ffi::lua_setallocf(self.0.stack.thread, allocate, std::ptr::from_ref(self.0).cast_mut().cast()) };
    }
}

impl Allocator {
    pub fn install(stack: Stack, chunks: Rc<Chunks>) -> Box<Self> {
        let mut data = std::ptr::null_mut();
        // SAFETY: the thread is alive.
        let inner = unsafe { ffi::lua_getallocf(stack.thread, &mut data) };
        let allocator = Box::new(Self { inner, data, stack, chunks, refused: Cell::new(None) });
        drop(Aside(&allocator));
        allocator
    }

    pub fn remove(&self) {
        // SAFETY: the thread is alive, and every block has come from this allocator.
        unsafe { ffi::lua_setallocf(self.stack.thread, self.inner, self.data) };
    }

    pub fn step_aside(&self) -> Aside<'_> {
        self.remove();
        Aside(self)
    }

    fn used(&self) -> u64 {
        // SAFETY: counting only reads. Inside a finalizer it gives -1.
        let [kibibytes, bytes] = [ffi::LUA_GCCOUNT, ffi::LUA_GCCOUNTB]
            .map(|what| unsafe { ffi::lua_gc(self.stack.thread, what, 0) }.max(0) as u64);
        kibibytes << 10 | bytes
    }

    #[inline(always)]
    fn stack_at(&self, request: Request) -> Stack {
        let moved = if request.old.is_null() { (0, 0) } else { (request.old.addr(), request.old_size) };
        Stack { moved, has_top_line: ![0, ffi::LUA_TTABLE as usize].contains(&request.tag()), ..self.stack }
    }

    #[inline(always)]
    fn call_inner(&self, old: *mut c_void, old_size: usize, size: usize) -> *mut u8 {
        // SAFETY: only this module calls it, and with the arguments that Lua gave.
        unsafe { (self.inner)(self.data, old, old_size, size) }.cast()
    }

    #[inline(always)]
    fn pass_on(&self, request: Request) -> *mut c_void {
        let inner = move || self.call_inner(request.old, request.old_size, request.size);
        let block = vm::reallocate(At(self, request), move || request.class(), request.old.cast(), request.size, inner);
        if block.is_null() {
            self.note_refusal(request);
        }
        block.cast()
    }

    #[cold]
    #[inline(never)]
    fn note_refusal(&self, request: Request) {
        self.refused.set(Some((request, Moment::now(), self.used())));
    }

    /// A request just after a refusal, or while a chunk is being loaded.
    #[cold]
    #[inline(never)]
    fn pass_on_with_care(&self, request: Request) -> *mut c_void {
        let retried = self.refused.take().filter(|refusal| refusal.0 == request);
        if let Some((_, since, before)) = retried {
            let heap = |used| Heap { used, committed: used };
            let mut collection = Collection::since(since, "Lua", "Emergency", heap(before));
            vm::allocation_requiring_gc(&self.stack_at(request), collection.id(), request.size);
            collection.paused(since, "Emergency collection");
            collection.end(heap(self.used()));
        }
        let block = self.pass_on(request);
        match (block.is_null(), retried) {
            (true, Some(_)) => self.refused.set(None),
            (true, None) => self.chunks.refused(self.stack_at(request), request),
            (false, _) => self.chunks.allocated(block, request),
        }
        block
    }
}

/// The stack at a request, which is worked out only if it is wanted.
struct At<'a>(&'a Allocator, Request);

impl vm::Runtime for At<'_> {
    fn frames(&self, out: &mut vm::Frames) {
        self.0.stack_at(self.1).frames(out);
    }
}

unsafe extern "C" fn allocate(data: *mut c_void, old: *mut c_void, old_size: usize, size: usize) -> *mut c_void {
    // The rare paths take numbers. A `Request` would be copied through memory on every path, which stalls the processor.
    #[cold]
    #[inline(never)]
    fn with_care(allocator: &Allocator, old: *mut c_void, old_size: usize, size: usize) -> *mut c_void {
        allocator.pass_on_with_care(Request { old, old_size, size })
    }
    #[cold]
    #[inline(never)]
    fn refused(allocator: &Allocator, old: *mut c_void, old_size: usize, size: usize) {
        vm::allocation_failed(&At(allocator, Request { old, old_size, size }), size);
        allocator.note_refusal(Request { old, old_size, size });
    }
    // Apart, so that each of the two common paths saves only the registers that it needs.
    #[inline(never)]
    fn obtain(allocator: &Allocator, old: *mut c_void, old_size: usize, size: usize) -> *mut c_void {
        let is_plain = allocator.refused.get().is_none() && !allocator.chunks.is_loading();
        let Some(pass) = is_plain.then(|| vm::Pass::new(old.cast(), size)).flatten() else {
            return with_care(allocator, old, old_size, size);
        };
        let block = pass.run(move || allocator.call_inner(old, old_size, size));
        if block.is_null() {
            refused(allocator, old, old_size, size);
        }
        block.cast()
    }
    #[cold]
    #[inline(never)]
    fn release_with_care(allocator: &Allocator, old: *mut c_void, old_size: usize) -> *mut c_void {
        allocator.chunks.freed(old);
        vm::free(old.cast(), move || _ = allocator.call_inner(old, old_size, 0));
        std::ptr::null_mut()
    }
    // SAFETY: `data` is the allocator that installed this function, and is still in place.
    let allocator = unsafe { &*data.cast::<Allocator>() };
    if size != 0 {
        obtain(allocator, old, old_size, size)
    } else if allocator.chunks.may_be_prototype(old_size) || vm::may_be_sampled(old.cast()) {
        release_with_care(allocator, old, old_size)
    } else {
        allocator.call_inner(old, old_size, 0).cast()
    }
}
