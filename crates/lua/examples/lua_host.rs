//! Runs a Lua script under the recorder: `lua_host SCRIPT [MEMORY_LIMIT]`.
//!
//! The recording goes to `lua_host-PID.jfr`. With `UNRECORDED` set there is none, for comparison.

use std::error::Error;

#[global_allocator]
static ALLOCATOR: tailcone::Allocator<std::alloc::System> = tailcone::Allocator::new(std::alloc::System);

/// A C function with a bug, to show a crash report.
unsafe extern "C-unwind" fn peek(state: *mut mlua::ffi::lua_State) -> std::ffi::c_int {
    // SAFETY: none. The script chooses the address.
    unsafe { mlua::ffi::lua_pushinteger(state, (mlua::ffi::lua_tointeger(state, 1) as *const i64).read_volatile()) };
    1
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("which script?")?;
    let (script, name, lua) = (std::fs::read(&path)?, format!("@{path}"), mlua::Lua::new());
    // SAFETY: as far as Lua is concerned, it is a sound function.
    lua.globals().set("peek", unsafe { lua.create_c_function(peek) }?)?;
    if std::env::var_os("UNRECORDED").is_some() {
        return Ok(lua.load(script).set_name(name).exec()?);
    }

    tailcone::Config::new().dump_on_exit(true).start()?;
    let recording = tailcone_lua::attach(&lua)?;
    if let Some(limit) = std::env::args().nth(2) {
        recording.set_memory_limit(limit.parse()?)?;
    }
    let outcome = recording.load(&name, script)?.call(()).inspect_err(|error| recording.note_error(error));
    // Closing the state would free all that it holds, and the recording is to show that.
    std::mem::forget(recording);
    Ok(outcome?)
}
