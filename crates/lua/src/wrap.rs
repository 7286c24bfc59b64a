//! Wrappers around Lua's own C functions that a script cannot tell from them.
//!
//! A wrapper calls its original directly, in its own Lua frame and with the same upvalues. So error levels, tracebacks and
//! yields are as they were.

use std::ffi::c_int;
use std::sync::OnceLock;

use mlua::{IntoLua, Lua, Result, Table, Value, ffi};

/// The function that a wrapper stands for, which is the same in every state.
pub struct Original(OnceLock<ffi::lua_CFunction>);

impl Original {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// # Safety
    /// The thread is calling a wrapper. This may raise an error or yield, so the caller must have nothing to drop.
    pub unsafe fn call(&self, thread: *mut ffi::lua_State) -> c_int {
        // SAFETY: as the caller promises.
        self.0.get().map_or(0, |original| unsafe { original(thread) })
    }
}

/// Puts `wrapper` in place of `table[key]`, if that is a C function and the one that `original` stands for. Says whether
/// the wrapper is there now.
pub fn replace(
    lua: &Lua,
    table: &Table,
    key: impl IntoLua + Copy,
    original: &Original,
    wrapper: ffi::lua_CFunction,
) -> Result<bool> {
    let mut is_in_place = false;
    // SAFETY: the function is the only value on the stack, and the only one that is left there is it or its wrapper.
    let wrapped: Value = unsafe {
        lua.exec_raw(table.raw_get::<Value>(key)?, |state| {
            let is_wrapper = |found: ffi::lua_CFunction| std::ptr::fn_addr_eq(found, wrapper);
            if ffi::lua_tocfunction(state, 1).is_some_and(|found| {
                !is_wrapper(found) && std::ptr::fn_addr_eq(*original.0.get_or_init(|| found), found)
            }) {
                let upvalues = (1..10).take_while(|&index| !ffi::lua_getupvalue(state, 1, index).is_null()).count();
                ffi::lua_pushcclosure(state, wrapper, upvalues as c_int);
                ffi::lua_remove(state, 1);
            }
            is_in_place = ffi::lua_tocfunction(state, 1).is_some_and(is_wrapper);
        })
    }?;
    table.raw_set(key, wrapped).map(|()| is_in_place)
}
