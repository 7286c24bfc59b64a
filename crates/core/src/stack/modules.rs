//! The modules that stacks have passed through. A number stands for one build at one address, for good, so neither a
//! recorded frame nor a cached rule can come to mean another library that is loaded in the same place later.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use rustix::io::{self, Errno};
use tailcone_box::record::{Frame, Identity, ModuleRole, kind};

use super::image::{Image, keep_path};
use crate::private::Once;
use crate::recorder::{CONFIG, RECORDER};

/// Beyond this many, frames are recorded as bare addresses.
const MAX_MODULES: usize = 4096;

static MODULES: [Once<Module>; MAX_MODULES] = [const { Once::new() }; MAX_MODULES];
/// The highest number given out. There is no module 0.
static LAST_NUMBER: AtomicUsize = AtomicUsize::new(0);
static HIDDEN_ADDRESS: AtomicU64 = AtomicU64::new(0);

/// Leaves the module that holds `address` out of every stack. Call it before the first stack is taken.
pub fn hide_module_of(address: u64) {
    HIDDEN_ADDRESS.store(address, Relaxed);
}

pub struct Module {
    /// Added to an address in memory, it gives the [`Frame`].
    pub frame_offset: u64,
    pub is_hidden: bool,
    is_permanent: bool,
    is_executable: bool,
    pub number: usize,
    pub start: u64,
    end: u64,
    identity: Identity,
    path: &'static [u8],
}

impl Module {
    #[inline]
    pub fn numbered(number: usize) -> Option<&'static Self> {
        MODULES.get(number)?.get()
    }

    fn all() -> impl DoubleEndedIterator<Item = &'static Self> {
        (1..=LAST_NUMBER.load(Relaxed)).filter_map(Self::numbered)
    }

    /// The module that `image` is, numbered now if it is new.
    pub fn of(image: &Image) -> Option<&'static Self> {
        let range = image.range();
        let same = |module: &&Self| {
            module.start == range.start && (module.is_permanent || module.identity == image.identity())
        };
        if let Some(known) = Self::all().find(same) {
            return Some(known);
        }
        let number = LAST_NUMBER
            .fetch_update(Relaxed, Relaxed, |last| Some(last + 1).filter(|&next| next < MAX_MODULES))
            .ok()?
            + 1;
        let path =
            if image.is_executable() { CONFIG.get().map(|config| config.executable) } else { keep_path(image.name()) };
        let module = Self {
            frame_offset: Frame::new(number as u16, 0).0.wrapping_sub(image.bias()),
            is_hidden: range.contains(&HIDDEN_ADDRESS.load(Relaxed)),
            is_permanent: image.is_permanent(),
            is_executable: image.is_executable(),
            number,
            start: range.start,
            end: range.end,
            identity: image.identity(),
            path: path.unwrap_or_default(),
        };
        // The box must know the module before any thread can put its number in a stack.
        module.publish();
        MODULES.get(number)?.set(module)
    }

    fn publish(&self) {
        let role = match (self.is_hidden, self.is_executable) {
            (true, _) => ModuleRole::Recorder,
            (_, true) => ModuleRole::Executable,
            _ => ModuleRole::Library,
        };
        let texts = [self.identity.as_bytes(), self.path];
        RECORDER.add_fact(kind::MODULE, self.number as u32, &[role as u64, self.start, self.end], &texts);
    }
}

/// The unloadable modules that one walk has found to be still in place.
#[derive(Default)]
pub struct Verified([u16; 4]);

impl Verified {
    /// The module of this number, if `address` still lies in it.
    #[inline]
    pub fn module(&mut self, number: usize, address: u64) -> Option<&'static Module> {
        Module::numbered(number).filter(|module| module.is_permanent || self.check(module, address))
    }

    #[inline(never)]
    fn check(&mut self, module: &Module, address: u64) -> bool {
        let number = module.number as u16;
        let is_same = |image: Image| image.range().start == module.start && image.identity() == module.identity;
        self.0.contains(&number)
            || Image::containing(address).is_some_and(is_same) && {
                self.0 = [number, self.0[0], self.0[1], self.0[2]];
                true
            }
    }
}

/// Writes every known module into a new box.
pub fn publish_modules() {
    Module::all().for_each(Module::publish);
}

/// Numbers all that is loaded now, so that the keeper can hold the files open. It takes the loader's lock.
pub fn list_loaded_modules() -> io::Result<()> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _size: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, with that many program headers.
        let (info, headers) =
            unsafe { (&*info, core::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into())) };
        let first = headers.iter().find(|header| header.p_type == libc::PT_LOAD);
        if let Some(image) = first.and_then(|header| Image::containing(info.dlpi_addr.wrapping_add(header.p_vaddr))) {
            Module::of(&image);
        }
        0
    }
    // SAFETY: the callback has the documented type and keeps nothing that it is given.
    unsafe { libc::dl_iterate_phdr(Some(visit), core::ptr::null_mut()) };
    Module::all().next().map(drop).ok_or(Errno::NOSYS)
}
