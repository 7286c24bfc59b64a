//! Chunks, which stand for classes. One is unloaded when the last of its functions' prototypes is freed.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::rc::Rc;

use foldhash::HashMap;
use mlua::{Function, Lua, Result, Table, ffi};
use tailcone_core::vm::{self, Metadata, Moment};

use crate::ATTACHED;
use crate::allocator::{PROTOTYPE, Request};
use crate::stack::{Stack, bytes, short_name};
use crate::wrap::{self, Original};

/// Chunks with further names are not counted as redefined.
const MAX_NAMES: usize = 10_000;

/// A load that is under way.
struct Loading {
    name: String,
    is_anonymous: bool,
    loader: &'static str,
    since: Moment,
    prototypes: Vec<usize>,
}

/// A chunk that has been loaded. Its prototypes share it.
struct Loaded(String, &'static str);

#[derive(Default)]
pub struct Chunks {
    is_loading: Cell<bool>,
    loading: RefCell<Option<Loading>>,
    prototype_size: Cell<usize>,
    prototypes: RefCell<HashMap<usize, Rc<Loaded>>>,
    loads: RefCell<HashMap<String, u32>>,
}

fn is_anonymous(source: &[u8]) -> bool {
    !source.starts_with(b"@") && !source.starts_with(b"=")
}

impl Chunks {
    #[inline(always)]
    pub fn is_loading(&self) -> bool {
        self.is_loading.get()
    }

    /// A reader function may load a chunk itself; the outer load then goes unrecorded.
    fn begin(&self, name: &[u8], is_anonymous: bool, loader: &'static str) {
        self.is_loading.set(true);
        self.loading.replace(Some(Loading {
            name: String::from_utf8_lossy(name).into(),
            is_anonymous,
            loader,
            since: Moment::now(),
            prototypes: Vec::new(),
        }));
    }

    /// `source` is the new chunk's name, or `None` if the load has failed.
    fn end(&self, stack: Stack, source: Option<&[u8]>) {
        self.is_loading.set(false);
        if let Some((Loading { loader, since, prototypes, .. }, source)) = self.loading.take().zip(source) {
            let loaded = Rc::new(Loaded(self.announce(stack, since, source, loader), loader));
            self.prototypes.borrow_mut().extend(prototypes.into_iter().map(|address| (address, loaded.clone())));
        }
    }

    /// Records that a chunk has been loaded, and perhaps so redefined. Gives the name that it is shown by.
    pub fn announce(&self, stack: Stack, since: Moment, source: &[u8], loader: &str) -> String {
        let (name, mut loads) = (String::from_utf8_lossy(short_name(source)).into_owned(), self.loads.borrow_mut());
        vm::class_loaded(&stack, since, &name, loader);
        if let Some(count) = loads.get_mut(&name) {
            *count += 1;
            vm::class_redefined(&stack, &name, *count);
        } else if !is_anonymous(source) && loads.len() < MAX_NAMES {
            loads.insert(name.clone(), 0);
        }
        name
    }

    pub fn load_from_host(
        &self,
        stack: Stack,
        name: &str,
        load: impl FnOnce() -> Result<Function>,
    ) -> Result<Function> {
        self.begin(short_name(name.as_bytes()), is_anonymous(name.as_bytes()), "host");
        let loaded = load();
        self.end(stack, loaded.is_ok().then_some(name.as_bytes()));
        loaded
    }

    pub fn allocated(&self, block: *mut c_void, request: Request) {
        if let Some(loading) = self.loading.borrow_mut().as_mut().filter(|_| request.tag() == PROTOTYPE) {
            loading.prototypes.push(block.addr());
            self.prototype_size.set(request.size);
        }
    }

    pub fn refused(&self, stack: Stack, request: Request) {
        if let Some(Loading { name, is_anonymous, .. }) = &*self.loading.borrow() {
            let is_class = request.tag() == PROTOTYPE;
            vm::metaspace_allocation_failure(
                &stack,
                Metadata {
                    loader: name,
                    is_anonymous: *is_anonymous,
                    size: request.size,
                    is_class,
                    object: request.class(),
                },
            );
        }
    }

    #[inline(always)]
    pub fn may_be_prototype(&self, size: usize) -> bool {
        size == self.prototype_size.get()
    }

    pub fn freed(&self, block: *mut c_void) {
        if let Some(Loaded(name, loader)) = self.prototypes.borrow_mut().remove(&block.addr()).and_then(Rc::into_inner)
        {
            vm::class_unloaded(&name, loader);
        }
    }
}

/// Forgets any load on this thread that an error has cut short.
pub fn abandon_loads() {
    _ = ATTACHED.try_with(|states| states.borrow().iter().for_each(|state| state.chunks.end(state.stack, None)));
}

/// Runs `work` on the chunks of the state that `thread` belongs to.
///
/// # Safety
/// The thread is running a C function, and has room for one more value.
unsafe fn with_chunks(thread: *mut ffi::lua_State, work: impl FnOnce(&Chunks)) {
    // SAFETY: in 5.4, the registry's first entry is the main thread.
    let main = unsafe {
        ffi::lua_rawgeti(thread, ffi::LUA_REGISTRYINDEX, 1);
        let main = ffi::lua_tothread(thread, -1);
        ffi::lua_pop(thread, 1);
        main
    };
    _ = ATTACHED.try_with(|states| {
        states.borrow().iter().find(|state| state.stack.thread == main).map(|state| work(&state.chunks))
    });
}

/// Runs one of Lua's functions that give a new chunk as their first result.
///
/// # Safety
/// The thread is calling a wrapper of `original`.
unsafe fn load_with(
    thread: *mut ffi::lua_State,
    original: &Original,
    loader: &'static str,
    name_index: c_int,
    is_source: bool,
) -> c_int {
    // SAFETY: a C function has room for 20 values, and the stack is left as the original leaves it. Nothing here needs
    // dropping if that raises an error; the load is then forgotten where that is caught.
    unsafe {
        let name = if ffi::lua_type(thread, name_index) == ffi::LUA_TSTRING {
            bytes(ffi::lua_tostring(thread, name_index))
        } else {
            b""
        };
        with_chunks(thread, |chunks| {
            chunks.begin(if is_source { short_name(name) } else { name }, is_source && is_anonymous(name), loader)
        });
        let results = original.call(thread);
        let mut function: ffi::lua_Debug = std::mem::zeroed();
        let is_loaded = results > 0 && ffi::lua_type(thread, -results) == ffi::LUA_TFUNCTION;
        if is_loaded {
            ffi::lua_pushvalue(thread, -results);
            ffi::lua_getinfo(thread, c">S".as_ptr(), &mut function);
        }
        with_chunks(thread, |chunks| chunks.end(Stack::on(thread), is_loaded.then(|| bytes(function.source))));
        results
    }
}

macro_rules! loaders {
    ($($wrapper:ident $original:ident $loader:literal $name_index:literal $is_source:literal;)*) => {$(
        static $original: Original = Original::new();

        unsafe extern "C-unwind" fn $wrapper(thread: *mut ffi::lua_State) -> c_int {
            // SAFETY: Lua is calling it.
            unsafe { load_with(thread, &$original, $loader, $name_index, $is_source) }
        }
    )*};
}

loaders! {
    load LOAD "load" 2 true;
    loadfile LOADFILE "loadfile" 1 false;
    search SEARCH "require" 1 false;
}

/// Wraps the functions with which a script loads code.
pub fn watch(lua: &Lua) -> Result<()> {
    wrap::replace(lua, &lua.globals(), "load", &LOAD, load)?;
    wrap::replace(lua, &lua.globals(), "loadfile", &LOADFILE, loadfile)?;
    let searchers = lua
        .globals()
        .raw_get::<Option<Table>>("package")?
        .map(|package| package.raw_get::<Option<Table>>("searchers"))
        .transpose()?;
    searchers.flatten().map_or(Ok(()), |searchers| wrap::replace(lua, &searchers, 2, &SEARCH, search).map(drop))
}
