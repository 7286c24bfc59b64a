//! Records a Lua 5.4 or LuaJIT state of [`mlua`] with the tailcone flight recorder.
//!
//! ```no_run
//! tailcone::start()?;
//! let lua = mlua::Lua::new();
//! let _recording = tailcone_lua::attach(&lua)?;
//! lua.load("local cache = {} for i = 1, 1e6 do cache[i] = 'entry ' .. i end").exec()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `docs/runtimes.md` says which events each version gives, and how exact they are.

mod allocator;
mod chunks;
mod errors;
mod jit;
mod stack;
mod wrap;

use std::cell::RefCell;
use std::rc::Rc;

use allocator::Allocator;
use mlua::chunk::AsChunk;
use mlua::{Function, Lua, Result};
use stack::{IS_JIT, Stack};
use tailcone_core::vm::{self, Frames, Runtime};

thread_local! {
    /// The states that were attached on this thread, oldest first.
    static ATTACHED: RefCell<Vec<Rc<State>>> = const { RefCell::new(Vec::new()) };
}

/// What is known of one Lua state.
struct State {
    stack: Stack,
    /// LuaJIT's objects are not followed: its stack cannot be read from inside its allocator.
    allocator: Option<Box<Allocator>>,
    chunks: Rc<chunks::Chunks>,
}

/// The frames of whichever of the thread's states is running.
struct AnyState;

impl Runtime for AnyState {
    fn frames(&self, out: &mut Frames) {
        _ = ATTACHED.try_with(|states| {
            states.try_borrow().map(|states| {
                states.iter().rfind(|state| state.stack.is_running()).map(|state| state.stack.frames(out))
            })
        });
    }

    fn interpreter(&self) -> &str {
        stack::INTERPRETER
    }
}

/// A state that is being recorded, until this is dropped. It keeps the state alive, which must be used only on this thread.
#[must_use = "recording stops when this is dropped, so bind it: `let _recording = ...`"]
pub struct Attached {
    /// First, so that it is dropped while the state lives.
    _traces: Option<jit::Traces>,
    lua: Lua,
    state: Rc<State>,
}

/// Starts recording `lua`.
///
/// It puts wrappers in place of `error`, `assert`, `pcall`, `xpcall` and Lua 5.4's functions that load code. With Lua 5.4
/// it also stands in front of the allocator, so from here on use [`Attached::set_memory_limit`].
///
/// # Errors
/// If `lua` is neither of the two versions, is attached already, is running a coroutine, or has no memory left.
pub fn attach(lua: &Lua) -> Result<Attached> {
    let stack = Stack::of(lua)?;
    if ATTACHED.with_borrow(|states| states.iter().any(|state| state.stack == stack)) {
        return Err(mlua::Error::runtime("this state is being recorded already"));
    }
    let chunks = Rc::new(chunks::Chunks::default());
    errors::watch(lua)?;
    let traces = if IS_JIT { jit::Traces::watch(lua, stack)? } else { chunks::watch(lua).map(|()| None)? };
    let state =
        Rc::new(State { stack, allocator: (!IS_JIT).then(|| Allocator::install(stack, chunks.clone())), chunks });
    ATTACHED.with_borrow_mut(|states| states.push(state.clone()));
    // SAFETY: it is a constant.
    unsafe { vm::set_thread_runtime(Some(&AnyState)) };
    Ok(Attached { lua: lua.clone(), state, _traces: traces })
}

impl Attached {
    /// As [`Lua::set_memory_limit`], which does not work on a Lua 5.4 state that is attached.
    ///
    /// # Errors
    /// If the state has no limit to set.
    pub fn set_memory_limit(&self, limit: usize) -> Result<usize> {
        let _aside = self.state.allocator.as_ref().map(|allocator| allocator.step_aside());
        self.lua.set_memory_limit(limit)
    }

    /// Loads a chunk as `lua.load(chunk).set_name(name).into_function()` does, and records that. Lua 5.4 has no hook for
    /// the loads that a host makes by itself.
    ///
    /// # Errors
    /// If the chunk has a syntax error, or there is no memory for it.
    pub fn load(&self, name: &str, chunk: impl AsChunk) -> Result<Function> {
        let load = || self.lua.load(chunk).set_name(name).into_function();
        if IS_JIT { load() } else { self.state.chunks.load_from_host(self.state.stack, name, load) }
    }

    /// Records an error that has reached the host, unless that has been done. One that Lua itself raises, such as for
    /// indexing `nil`, is seen only here or in a `pcall`.
    pub fn note_error(&self, error: &mlua::Error) {
        errors::note_at_host(error);
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.state.allocator.iter().for_each(|allocator| allocator.remove());
        _ = ATTACHED.try_with(|states| states.borrow_mut().retain(|state| !Rc::ptr_eq(state, &self.state)));
    }
}
