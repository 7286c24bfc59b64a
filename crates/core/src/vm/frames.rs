//! Managed frames, and how they join the native ones.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

use tailcone_box::record::{Frame, NameRole};
use tailcone_box::write::Word;

use super::names;
use crate::thread::Thread;

/// What a runtime knows about the calling thread.
pub trait Runtime {
    /// Gives its managed frames, innermost first. It is called only if a stack is to be recorded, and must not panic or
    /// record anything. Where the frames cannot be read safely, it gives none.
    fn frames(&self, out: &mut Frames);

    /// How the names of the native functions that run managed code start, with commas between. In a stack that has both
    /// kinds of frame, the managed ones take the place of the first such function and all below it.
    fn interpreter(&self) -> &str {
        ""
    }
}

/// A thread with no managed frames.
#[derive(Clone, Copy, Debug)]
pub struct Native;

impl Runtime for Native {
    fn frames(&self, _: &mut Frames) {}
}

/// Takes managed frames, innermost first.
pub struct Frames<'a> {
    /// The last word is kept for the mark of a cut.
    room: &'a [Word],
    len: usize,
}

impl Frames<'_> {
    fn put(&mut self, frame: impl FnOnce() -> Frame) -> bool {
        let fits = self.len + 1 < self.room.len();
        if let Some(slot) = self.room.get(self.len) {
            slot.store(if fits { frame() } else { Frame::CUT }.0, Relaxed);
            self.len += 1;
        }
        fits
    }

    /// Adds a frame, and says whether there is room for more. `source` is its file or class, and is empty for one of the
    /// runtime's own functions. A line of 0 is unknown.
    pub fn push(&mut self, source: impl AsRef<[u8]>, function: impl AsRef<[u8]>, line: u32) -> bool {
        self.put(|| Frame::named(NameRole::Interpreted, names::of_function(source.as_ref(), function.as_ref()), line))
    }

    /// Says, before the first frame, that they are from later than the event. Every reader then shows that.
    pub fn taken_later(&mut self) {
        self.put(|| Frame::named(NameRole::Later, 0, 0));
    }
}

/// Which native frames a stack keeps if it has managed ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// None: the event is the managed code's doing.
    Managed,
    /// Those up to the first managed frame.
    Both,
}

/// What the thread's next stack is to have besides native frames.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub runtime: &'a dyn Runtime,
    pub keep: Keep,
    pub class: Option<&'a str>,
}

/// A thread's part of this.
pub struct ThreadRuntime {
    request: Cell<Option<&'static Request<'static>>>,
    at_crash: Cell<Option<&'static dyn Runtime>>,
}

impl ThreadRuntime {
    /// The request that is open. It must be used at once.
    #[inline(always)]
    pub fn take_request(&self) -> Option<&'static Request<'static>> {
        self.request.get().inspect(|_| self.request.set(None))
    }

    /// What a crash on this thread is to ask.
    pub fn crash_request(&self) -> Option<Request<'static>> {
        Some(Request { runtime: self.at_crash.get()?, keep: Keep::Both, class: None })
    }
}

/// Names the runtime whose frames a crash on the calling thread is to show, and gives the one before.
///
/// It is asked in a signal handler, wherever the thread was. If it faults or hangs, the report has only native frames.
///
/// # Safety
/// The runtime stays alive until another call on this thread has replaced it.
pub unsafe fn set_thread_runtime(runtime: Option<&(dyn Runtime + 'static)>) -> Option<*const dyn Runtime> {
    // SAFETY: the caller promises that it lasts.
    let lasting = runtime.map(|runtime| unsafe { &*core::ptr::from_ref(runtime) });
    Thread::current().managed.at_crash.replace(lasting).map(core::ptr::from_ref)
}

impl Request<'_> {
    /// Has the one stack that `record` takes, if it takes any, answer this.
    #[inline(always)]
    pub fn apply_to<T>(&self, record: impl FnOnce() -> T) -> T {
        struct Scope(Option<&'static Request<'static>>);
        impl Drop for Scope {
            fn drop(&mut self) {
                Thread::current().managed.request.set(self.0);
            }
        }
        // SAFETY: the reference is withdrawn before `self` can go, and is used only by `record`.
        let request = unsafe { core::mem::transmute::<&Request, &'static Request<'static>>(self) };
        let _scope = Scope(Thread::current().managed.request.replace(Some(request)));
        record()
    }

    /// Writes the class, native frames by `walk`, and managed frames. Gives the words that they take.
    #[inline(never)]
    pub fn write_stack(&self, out: &[Word], walk: &dyn Fn(&[Word]) -> usize) -> usize {
        let (class, out) = out.split_at_checked(self.class.is_some().into()).unwrap_or_default();
        for (slot, name) in class.iter().zip(self.class) {
            slot.store(Frame::named(NameRole::Class, names::number(&[name.as_bytes()]), 0).0, Relaxed);
        }
        // The managed frames go in the second half, until the native ones have shown how much of the first they need.
        let (native, room) =
            out.split_at_checked(if self.keep == Keep::Both { out.len() / 2 } else { 0 }).unwrap_or_default();
        let mut managed = Frames { room, len: 0 };
        self.runtime.frames(&mut managed);
        if managed.len == 0 {
            return class.len() + walk(out);
        }
        let Some((_, native)) = native.split_last() else { return class.len() + managed.len };
        let boundary = Frame::named(NameRole::Interpreter, names::number(&[self.runtime.interpreter().as_bytes()]), 0);
        let (kept, frames) = (walk(native), room.iter().take(managed.len).map(|frame| frame.load(Relaxed)));
        tailcone_box::write::fill(out, kept, core::iter::once(boundary.0).chain(frames));
        class.len() + kept + 1 + managed.len
    }
}

/// Runs `record` with the frames of `runtime` in its stack.
#[inline(always)]
pub fn with<T>(runtime: &dyn Runtime, keep: Keep, record: impl FnOnce() -> T) -> T {
    Request { runtime, keep, class: None }.apply_to(record)
}
