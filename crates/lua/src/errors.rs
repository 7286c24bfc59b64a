//! Errors. Lua has no hook for them, so they are seen where a script raises or catches one.

use std::cell::Cell;
use std::ffi::c_int;

use mlua::{Lua, Result, ffi};
use tailcone_core::vm::{self, Native};

use crate::stack::{IS_JIT, Stack, bytes};
use crate::wrap::{self, Original};

static ERROR: Original = Original::new();
static ASSERT: Original = Original::new();
static PCALL: Original = Original::new();
static XPCALL: Original = Original::new();

thread_local! {
    /// Whether the error that is on its way to a catcher has been recorded.
    static IS_RECORDED: Cell<bool> = const { Cell::new(false) };
}

/// Records the value at `index` as an error, without running any of its metamethods.
///
/// # Safety
/// The stack's thread is running a C function.
unsafe fn record(stack: Stack, index: c_int, otherwise: &[u8]) {
    // SAFETY: as the caller promises. A value that is a string already needs no memory to be read as one.
    let (class, message) = unsafe {
        let kind = ffi::lua_type(stack.thread, index);
        (
            bytes(ffi::lua_typename(stack.thread, kind)),
            if kind == ffi::LUA_TSTRING { bytes(ffi::lua_tostring(stack.thread, index)) } else { otherwise },
        )
    };
    let class = if message.is_empty() { String::from_utf8_lossy(class) } else { "string".into() };
    vm::exception(&stack, &class, &String::from_utf8_lossy(&message[..message.len().min(1024)]));
}

/// # Safety
/// The thread is calling a wrapper, which is about to raise the value at `index`.
unsafe fn raising(thread: *mut ffi::lua_State, index: c_int, otherwise: &[u8]) {
    // SAFETY: as the caller promises.
    unsafe { record(Stack { hidden: 1, ..Stack::on(thread) }, index, otherwise) };
    IS_RECORDED.set(true);
}

unsafe extern "C-unwind" fn error(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua is calling it.
    unsafe {
        raising(thread, 1, b"");
        ERROR.call(thread)
    }
}

unsafe extern "C-unwind" fn assert(thread: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua is calling it.
    unsafe {
        match ffi::lua_gettop(thread) {
            count @ 1.. if ffi::lua_toboolean(thread, 1) == 0 => {
                raising(thread, 2, if count == 1 { b"assertion failed!" } else { b"" })
            }
            _ => {}
        }
        ASSERT.call(thread)
    }
}

/// A message handler, which Lua calls before it unwinds.
unsafe extern "C-unwind" fn on_error(thread: *mut ffi::lua_State) -> c_int {
    if !IS_RECORDED.take() {
        // SAFETY: Lua is calling it.
        unsafe { record(Stack { hidden: 1, ..Stack::on(thread) }, 1, b"") };
    }
    1
}

unsafe extern "C-unwind" fn pcall(thread: *mut ffi::lua_State) -> c_int {
    IS_RECORDED.set(false);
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
    IS_RECORDED.set(false);
    // SAFETY: Lua is calling it, and the results are on top of the stack.
    unsafe {
        let results = XPCALL.call(thread);
        if results == 2 && ffi::lua_toboolean(thread, -2) == 0 && !IS_RECORDED.take() {
            record(Stack { is_later: true, ..Stack::on(thread) }, -1, b"");
        }
        results
    }
}

pub fn note_at_host(error: &mlua::Error) {
    if !IS_RECORDED.take() {
        vm::exception(&Native, "string", error.to_string().lines().next().unwrap_or_default());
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
