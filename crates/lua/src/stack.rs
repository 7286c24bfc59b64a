//! Reading a Lua stack through the debug interface, without allocating or pushing anything.

use std::ffi::{CStr, c_char};
use std::io::Write;

use mlua::{Lua, Result, ffi};
use tailcone_core::vm::{Frames, Runtime};

/// LuaJIT has Lua 5.1's interface, in which this index is another.
pub const IS_JIT: bool = ffi::LUA_REGISTRYINDEX == -10_000;
pub const INTERPRETER: &str = "luaV_execute,lj_BC_,lj_vm_,lj_ff_,lj_fff_,lj_cont_";
/// Coroutines that are resumed deeper than this are not followed.
const MAX_NESTING: usize = 32;
/// While Lua 5.4.6 or later moves a stack, its frames hold offsets into it, which are below this.
const MAX_STACK_BYTES: usize = 17 << 20;

/// A Lua thread, and the coroutines that it is resuming.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stack {
    pub thread: *mut ffi::lua_State,
    /// Lua notes its place in a function only before what can fail, so for other things the top line is an earlier one.
    pub has_top_line: bool,
    pub is_later: bool,
    /// A block that has just been moved, and may have been a stack.
    pub moved: (usize, usize),
    /// How many of the innermost frames are the recorder's own.
    pub hidden: usize,
}

/// What a chunk's name is shown as: a file, a label, or the start of its text.
pub fn short_name(source: &[u8]) -> &[u8] {
    match source {
        [b'@' | b'=', name @ ..] => name,
        _ => b"(string)",
    }
}

/// # Safety
/// `string` is null, or terminated and alive.
pub unsafe fn bytes<'a>(string: *const c_char) -> &'a [u8] {
    // SAFETY: as the caller promises.
    if string.is_null() { b"" } else { unsafe { CStr::from_ptr(string) }.to_bytes() }
}

impl Stack {
    pub fn on(thread: *mut ffi::lua_State) -> Self {
        Self { thread, has_top_line: true, is_later: false, moved: (0, 0), hidden: 0 }
    }

    /// That of the main thread, which alone lives as long as the state.
    pub fn of(lua: &Lua) -> Result<Self> {
        let mut main = None;
        // SAFETY: the function has room for a value, which is dropped with its results.
        unsafe { lua.exec_raw::<()>((), |state| main = (ffi::lua_pushthread(state) == 1).then_some(state)) }?;
        let thread =
            main.ok_or_else(|| mlua::Error::runtime("attach outside coroutines, such as before any script runs"))?;
        let is_known =
            IS_JIT || lua.globals().raw_get::<Option<String>>("_VERSION")?.is_some_and(|version| version == "Lua 5.4");
        is_known.then(|| Self::on(thread)).ok_or_else(|| mlua::Error::runtime("tailcone-lua needs Lua 5.4 or LuaJIT"))
    }

    /// A frame of `thread`, if it has that many and they can be read.
    fn frame(&self, thread: *mut ffi::lua_State, level: i32, what: &CStr) -> Option<ffi::lua_Debug> {
        // SAFETY: the thread is alive. In 5.4 the structure ends with a pointer to the frame, which starts with one into
        // the stack; nothing follows that before it has been checked.
        unsafe {
            let mut frame: ffi::lua_Debug = std::mem::zeroed();
            (ffi::lua_getstack(thread, level, &mut frame) == 1).then_some(())?;
            if !IS_JIT {
                let function = **(&raw const frame).add(1).cast::<*const usize>().sub(1);
                (function > MAX_STACK_BYTES && function.wrapping_sub(self.moved.0) >= self.moved.1).then_some(())?;
            }
            (ffi::lua_getinfo(thread, what.as_ptr(), &mut frame) != 0).then_some(frame)
        }
    }

    pub fn is_running(&self) -> bool {
        self.has_frames(self.thread)
    }

    fn has_frames(&self, thread: *mut ffi::lua_State) -> bool {
        // SAFETY: the thread is alive, and this reads only the list of its frames.
        unsafe { ffi::lua_status(thread) == ffi::LUA_OK && ffi::lua_getstack(thread, 0, &mut std::mem::zeroed()) == 1 }
    }

    /// The threads from this one to the one that runs. `None` if one of them is being moved.
    fn chain(&self) -> Option<([*mut ffi::lua_State; MAX_NESTING], usize)> {
        let (mut chain, mut len) = ([self.thread; MAX_NESTING], 1);
        // SAFETY: the top frame is a C function's, so indexes refer to its arguments and upvalues. `coroutine.resume` has
        // its coroutine as the first of the one, and a function from `coroutine.wrap` as the first of the other.
        while len < MAX_NESTING && unsafe { bytes(self.frame(chain[len - 1], 0, c"S")?.what) } == b"C" {
            // SAFETY: as above.
            let candidates =
                [ffi::lua_upvalueindex(1), 1].map(|index| unsafe { ffi::lua_tothread(chain[len - 1], index) });
            let Some(next) =
                candidates.into_iter().find(|&next| !next.is_null() && self.has_frames(next) && !chain.contains(&next))
            else {
                break;
            };
            (chain[len], len) = (next, len + 1);
        }
        Some((chain, len))
    }
}

impl Runtime for Stack {
    fn frames(&self, out: &mut Frames) {
        let Some((chain, len)) = self.chain() else { return };
        if self.is_later {
            out.taken_later();
        }
        let frames = chain[..len]
            .iter()
            .rev()
            .flat_map(|&thread| (0..).map_while(move |level| self.frame(thread, level, c"Sln")));
        frames.skip(self.hidden).enumerate().all(|(depth, frame)| {
            // SAFETY: the strings belong to functions that are on the stack.
            let [what, source, name] = [frame.what, frame.source, frame.name].map(|string| unsafe { bytes(string) });
            let mut unnamed = std::io::Cursor::new([0; 32]);
            _ = write!(unnamed, "function at line {}", frame.linedefined);
            let line = if depth > 0 || self.has_top_line { frame.currentline.max(0) as u32 } else { 0 };
            match (what, name) {
                (b"C", _) => out.push("", name, 0),
                (b"main", _) => out.push(short_name(source), "main chunk", line),
                (_, b"") => out.push(short_name(source), &unnamed.get_ref()[..unnamed.position() as usize], line),
                _ => out.push(short_name(source), name, line),
            }
        });
    }

    fn interpreter(&self) -> &str {
        INTERPRETER
    }
}
