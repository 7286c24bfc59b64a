//! Errors. Lua has no hook for them, so they are seen where a script raises or catches one.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::c_int;

use mlua::{Lua, Result, ffi};
use tailcone_core::vm::{self, Native};

use crate::stack::{IS_JIT, Stack, bytes};
use crate::wrap::{self, Original};

const MAX_MESSAGE_BYTES: usize = 1024;
const MATCHED_CHARACTERS: usize = 64;

static ERROR: Original = Original::new();
static ASSERT: Original = Original::new();
static PCALL: Original = Original::new();
static XPCALL: Original = Original::new();

thread_local! {
    /// The start of the last message that was recorded as it was raised, until a catcher has seen it.
    static RAISED: Cell<Option<String>> = const { Cell::new(None) };
}

/// An error has been caught. Says whether it has yet to be recorded: the last one that was may have been caught unseen.
fn is_news(message: &str) -> bool {
    crate::chunks::abandon_loads();
    RAISED.try_with(Cell::take).ok().flatten().is_none_or(|raised| !message.contains(&raised))
}

/// The value at `index`, if it is a string.
///
/// # Safety
/// The thread is running a C function, and the value stays on its stack.
unsafe fn string_at<'a>(thread: *mut ffi::lua_State, index: c_int) -> Option<Cow<'a, str>> {
    // SAFETY: as the caller promises. A value that is a string already needs no memory to be read as one.
    let text =
        unsafe { (ffi::lua_type(thread, index) == ffi::LUA_TSTRING).then(|| bytes(ffi::lua_tostring(thread, index))) }?;
    Some(String::from_utf8_lossy(&text[..text.len().min(MAX_MESSAGE_BYTES)]))
}

/// Records the value at `index` as an error, without running any of its metamethods.
///
/// # Safety
/// The stack's thread is running a C function.
unsafe fn record(stack: Stack, index: c_int, otherwise: &str) {
    // SAFETY: as the caller promises.
    let (class, message) = unsafe {
        (bytes(ffi::lua_typename(stack.thread, ffi::lua_type(stack.thread, index))), string_at(stack.thread, index))
    };
    let message = message.unwrap_or(otherwise.into());
    vm::exception(&stack, &if message.is_empty() { String::from_utf8_lossy(class) } else { "string".into() }, &message);
}

/// # Safety
/// The thread is calling a wrapper, which is about to raise the value at `index`.
unsafe fn raising(thread: *mut ffi::lua_State, index: c_int, otherwise: &str) {
    // SAFETY: as the caller promises.
    let message = unsafe {
        record(Stack { hidden: 1, ..Stack::on(thread) }, index, otherwise);
        string_at(thread, index).unwrap_or(otherwise.into())
    };
    _ = RAISED.try_with(|raised| raised.set(Some(message.chars().take(MATCHED_CHARACTERS).collect())));
}

unsafe extern "C-unwind" fn error(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua is calling it.
    unsafe {
        raising(thread, 1, "");
        ERROR.call(thread)
    }
}

unsafe extern "C-unwind" fn assert(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua is calling it.
    unsafe {
        match ffi::lua_gettop(thread) {
            count @ 1.. if ffi::lua_toboolean(thread, 1) == 0 => {
                raising(thread, 2, if count == 1 { "assertion failed!" } else { "" })
            }
            _ => {}
        }
        ASSERT.call(thread)
    }
}

/// A message handler, which Lua calls before it unwinds.
unsafe extern "C-unwind" fn on_error(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua is calling it.
    unsafe {
        if is_news(&string_at(thread, 1).unwrap_or_default()) {
            record(Stack { hidden: 1, ..Stack::on(thread) }, 1, "");
        }
    }
    1
}

unsafe extern "C-unwind" fn pcall(thread: *mut ffi::lua_State) -> c_int {
    _ = RAISED.try_with(Cell::take);
    // SAFETY: Lua is calling it. With a handler after the function, the arguments are those of `xpcall`.
    unsafe {
        if ffi::lua_gettop(thread) == 0 || ffi::lua_type(thread, 1) != ffi::LUA_TFUNCTION {
            return PCALL.call(thread);
        }
        ffi::lua_pushcfunction(thread, on_error);
        ffi::lua_insert(thread, 2);
        XPCALL.call(thread)
    }
}

/// A second handler would show in the script's own traceback, so the error is seen only once it has been caught.
unsafe extern "C-unwind" fn xpcall(thread: *mut ffi::lua_State) -> c_int {
    _ = RAISED.try_with(Cell::take);
    // SAFETY: Lua is calling it, and the results are on top of the stack.
    unsafe {
        let results = XPCALL.call(thread);
        if results == 2 && ffi::lua_toboolean(thread, -2) == 0 {
            crate::chunks::abandon_loads();
            // The script's handler may have changed the message.
            if matches!(RAISED.try_with(Cell::take), Ok(None)) {
                record(Stack { is_later: true, ..Stack::on(thread) }, -1, "");
            }
        }
        results
    }
}

pub fn note_at_host(error: &mlua::Error) {
    let message = error.to_string();
    if is_news(&message) {
        vm::exception(&Native, "string", message.lines().next().unwrap_or_default());
    }
}

/// LuaJIT compiles `assert`, `pcall` and `xpcall` into its traces, so there they are left alone.
pub fn watch(lua: &Lua) -> Result<()> {
    let globals = lua.globals();
    wrap::replace(lua, &globals, "error", &ERROR, error)?;
    if !IS_JIT {
        wrap::replace(lua, &globals, "assert", &ASSERT, assert)?;
        // `pcall` goes through `xpcall`, which must then be this state's own.
        if wrap::replace(lua, &globals, "xpcall", &XPCALL, xpcall)? {
            wrap::replace(lua, &globals, "pcall", &PCALL, pcall)?;
        }
    }
    Ok(())
}
