//! LuaJIT's traces, exits and loads, from `jit.attach`.

use std::cell::RefCell;

use foldhash::HashMap;
use mlua::{Function, Lua, MultiValue, Result, Table, Value};
use tailcone_core::vm::{self, Compilation, Deoptimization, Method, Moment, Operation};

use crate::ATTACHED;
use crate::stack::{Stack, short_name};

const COMPILER: &str = "LuaJIT";
/// `LJ_TRERR_MCODEAL`. Other releases may number it otherwise, so it counts only if a flush follows at once.
const NO_MACHINE_CODE: i64 = 27;
/// The registry's table of handlers, with one for each kind of event.
const HANDLERS: &str = "_VMEVENTS";

/// Where a trace starts.
#[derive(Clone, Default)]
struct Origin {
    source: String,
    name: String,
    line: u32,
    is_side_trace: bool,
}

impl Origin {
    fn method(&self) -> Method<'_> {
        Method { source: &self.source, name: &self.name }
    }
}

#[derive(Default)]
struct Compiler {
    recording: Option<(Moment, Origin)>,
    /// By number, with where their code is.
    traces: HashMap<u32, (Origin, std::ops::Range<usize>)>,
    has_just_run_out: bool,
    times_full: u32,
}

/// One state's compiler. Its handlers find it by the state's main thread, since `mlua` may want them to be `Send`.
pub struct Traces {
    thread: usize,
    /// Gives the program its own handlers and `jit.attach` back.
    restore: Box<dyn Fn() -> Result<()>>,
}

thread_local! {
    static COMPILERS: RefCell<HashMap<usize, Compiler>> = RefCell::default();
}

fn with_compiler(thread: usize, work: impl FnOnce(&mut Compiler) -> Result<()>) -> Result<()> {
    COMPILERS.try_with(|all| all.try_borrow_mut().ok()?.get_mut(&thread).map(work)).ok().flatten().unwrap_or(Ok(()))
}

impl Compiler {
    fn on_trace(
        &mut self,
        util: &Table,
        (what, id, function, place, detail): (String, Option<u32>, Value, Value, Value),
    ) -> Result<()> {
        let (id, has_just_run_out) = (id.unwrap_or(0), std::mem::take(&mut self.has_just_run_out));
        let record = |since, origin: &Origin, outcome| {
            let is_osr = origin.is_side_trace;
            vm::compilation(
                since,
                Compilation {
                    id,
                    compiler: COMPILER,
                    method: origin.method(),
                    level: 1 + u16::from(is_osr),
                    is_osr,
                    outcome,
                },
            );
        };
        match (what.as_str(), self.recording.take()) {
            ("start", _) => {
                let info: Table = util.raw_get::<Function>("funcinfo")?.call((function, place))?;
                let (source, line) = (
                    info.raw_get::<Option<mlua::BString>>("source")?.unwrap_or_default(),
                    info.raw_get::<Option<u32>>("currentline")?.unwrap_or(0),
                );
                let source = String::from_utf8_lossy(short_name(&source)).into();
                self.recording = Some((
                    Moment::now(),
                    Origin { source, name: format!("trace from line {line}"), line, is_side_trace: !detail.is_nil() },
                ));
            }
            ("stop", Some((since, origin))) => {
                let (code, address): (Option<mlua::BString>, Option<i64>) =
                    util.raw_get::<Function>("tracemc")?.call(id)?;
                let (start, size) = (address.unwrap_or(0) as usize, code.map_or(0, |code| code.len()));
                record(since, &origin, Ok(size));
                vm::name_code(start..start + size, origin.method());
                self.traces.insert(id, (origin, start..start + size));
            }
            ("abort", Some((since, origin))) => {
                let reason = detail.as_i64().map_or_else(
                    || "an error was raised while recording".into(),
                    |number| format!("trace error {number}"),
                );
                record(since, &origin, Err(&reason));
                self.has_just_run_out = detail.as_i64() == Some(NO_MACHINE_CODE);
            }
            ("flush", _) => {
                if has_just_run_out {
                    self.times_full += 1;
                    vm::code_cache_full("LuaJIT's machine code", self.times_full);
                }
                let _flush = Operation::begin("Flush traces", false);
                self.forget();
            }
            _ => {}
        }
        Ok(())
    }

    fn forget(&mut self) {
        self.traces.drain().for_each(|(_, (_, code))| vm::forget_code(code));
    }

    fn on_exit(&self, stack: Stack, id: u32, exit: u32) {
        // A trace that is older than the recording has no known origin.
        let unknown = Origin::default();
        let origin = self.traces.get(&id).map_or(&unknown, |(origin, _)| origin);
        let (method, line) = (origin.method(), origin.line);
        vm::deoptimization(
            &Stack { has_top_line: false, ..stack },
            Deoptimization {
                id,
                compiler: COMPILER,
                method,
                line,
                index: exit,
                reason: "side exit",
                action: "interpret",
            },
        );
    }
}

/// Makes `handler` the one for `event`, and has it pass each event on to whichever the program has or comes to attach.
/// LuaJIT itself keeps only the last.
fn share<A: mlua::FromLuaMulti>(
    lua: &Lua,
    attach: &Function,
    theirs: &Table,
    event: &str,
    handler: impl Fn(A) -> Result<()> + mlua::MaybeSend + 'static,
) -> Result<(Value, Function)> {
    let handlers = || lua.named_registry_value::<Option<Table>>(HANDLERS);
    let before: Vec<(Value, Value)> = handlers()?.iter().flat_map(Table::pairs).collect::<Result<_>>()?;
    let probe = lua.create_function(|_, ()| Ok(()))?;
    attach.call::<()>((&probe, event))?;
    let all: Vec<(Value, Value)> = handlers()?.iter().flat_map(Table::pairs).collect::<Result<_>>()?;
    let key =
        all.into_iter().find(|(_, handler)| handler.as_function() == Some(&probe)).map_or(Value::Nil, |(key, _)| key);
    theirs.raw_set(&key, before.into_iter().find(|(old, _)| *old == key).map(|(_, handler)| handler))?;
    let (theirs, own_key) = (theirs.clone(), key.clone());
    let ours = lua.create_function(move |lua, arguments: MultiValue| {
        let theirs = theirs.raw_get::<Option<Function>>(&own_key)?.map(|theirs| (theirs, arguments.clone()));
        // An error would be printed into the program's output.
        _ = A::from_lua_multi(arguments, lua).and_then(&handler);
        theirs.map_or(Ok(()), |(theirs, arguments)| theirs.call(arguments))
    })?;
    attach.call::<()>((&ours, event)).map(|()| (key, ours))
}

impl Traces {
    /// `None` if the state lacks the `jit` library.
    pub fn watch(lua: &Lua, stack: Stack) -> Result<Option<Self>> {
        let Some(jit) = lua.globals().raw_get::<Option<Table>>("jit")? else { return Ok(None) };
        let util: Table = lua.named_registry_value::<Table>("_PRELOAD")?.raw_get::<Function>("jit.util")?.call(())?;
        let (attach, theirs, thread) =
            (jit.raw_get::<Function>("attach")?, lua.create_table()?, stack.thread.expose_provenance());
        let stack = move || Stack::on(std::ptr::with_exposed_provenance_mut(thread));
        let info = util.raw_get::<Function>("funcinfo")?;
        let on_load = move |prototype: Value| {
            let info: Table = info.call(prototype)?;
            // Each function is announced, and the chunk itself last.
            if let (0, source) = (info.raw_get::<u32>("linedefined")?, info.raw_get::<mlua::BString>("source")?) {
                ATTACHED.with_borrow(|states| {
                    states
                        .iter()
                        .find(|state| state.stack == stack())
                        .map(|state| state.chunks.announce(stack(), Moment::now(), &source, COMPILER))
                });
            }
            Ok(())
        };
        let ours = [
            share(lua, &attach, &theirs, "trace", move |event| {
                with_compiler(thread, |compiler| compiler.on_trace(&util, event))
            })?,
            share(lua, &attach, &theirs, "texit", move |(id, exit)| {
                with_compiler(thread, |compiler| {
                    compiler.on_exit(stack(), id, exit);
                    Ok(())
                })
            })?,
            share(lua, &attach, &theirs, "bc", on_load)?,
        ];
        let (handlers, keys) = (lua.named_registry_value::<Table>(HANDLERS)?, ours.clone().map(|(key, _)| key));
        let (library, own_attach, own_handlers) = (jit.clone(), attach.clone(), theirs.clone());
        let restore = Box::new(move || {
            keys.iter().try_for_each(|key| handlers.raw_set(key, own_handlers.raw_get::<Value>(key)?))?;
            library.raw_set("attach", &own_attach)
        });
        let shared_attach = move |lua: &Lua, (handler, event): (Value, Value)| {
            attach.call::<()>((&handler, &event))?;
            let handlers = lua.named_registry_value::<Table>(HANDLERS)?;
            for (key, own) in &ours {
                match handlers.raw_get::<Value>(key)? {
                    now if now.as_function() != Some(own) => {
                        theirs.raw_set(key, now).and_then(|()| handlers.raw_set(key, own))?
                    }
                    _ if event.is_nil() && theirs.raw_get::<Value>(key)? == handler => {
                        theirs.raw_set(key, Value::Nil)?
                    }
                    _ => {}
                }
            }
            Ok(())
        };
        jit.raw_set("attach", lua.create_function(shared_attach)?)?;
        COMPILERS.with_borrow_mut(|all| all.insert(thread, Compiler::default()));
        Ok(Some(Self { thread, restore }))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        _ = (self.restore)();
        _ = COMPILERS.try_with(|all| all.borrow_mut().remove(&self.thread).iter_mut().for_each(Compiler::forget));
    }
}
