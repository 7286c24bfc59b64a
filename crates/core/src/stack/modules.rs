//! The modules that stacks have passed through. A number stands for one build at one address, for good, so neither a
//! recorded frame nor a cached rule can come to mean another library that is loaded in the same place later.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

use rustix::io::{self, Errno};
use tailcone_box::record::{Frame, Identity, ModuleRole, kind};

use super::image::{Image, keep_path};
use crate::log;
use crate::private::{Map, Once};
use crate::recorder::{CONFIG, RECORDER};

/// Beyond this many, frames are recorded as bare addresses.
const MAX_MODULES: usize = 4096;

static MODULES: [Once<Module>; MAX_MODULES] = [const { Once::new() }; MAX_MODULES];
/// The highest number given out. There is no module 0.
static LAST_NUMBER: AtomicUsize = AtomicUsize::new(0);
static BY_START: Map<1> = Map::new();
/// How many loads and unloads the loader had counted at the last survey.
static SURVEYED: AtomicU64 = AtomicU64::new(0);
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
    /// Whether the log last said that it is loaded.
    is_loaded: AtomicBool,
    /// 0 unless it is the build that was last loaded from its path. Then, one more than the times that that has changed.
    version: AtomicU32,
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
        let same = |module: &&Self| module.is_permanent || module.identity == image.identity();
        if let Some(known) = BY_START.find(range.start, |entry| Self::numbered(entry.value[0] as usize).filter(same)) {
            return Some(known.note_loaded(true));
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
            is_loaded: AtomicBool::new(false),
            version: AtomicU32::new(0),
        };
        // The box must know the module before any thread can put its number in a stack.
        module.publish();
        let module = MODULES.get(number)?.set(module)?;
        BY_START.insert(range.start, [number as u64]);
        Some(module.note_loaded(true))
    }

    fn note_loaded(&self, is_loaded: bool) -> &Self {
        // What was there at the start is no news.
        if self.is_loaded.load(Relaxed) != is_loaded
            && self.is_loaded.swap(is_loaded, Relaxed) != is_loaded
            && SURVEYED.load(Relaxed) != 0
            && !crate::alloc::is_beside_preload()
        {
            let (log, verb) =
                if is_loaded { (&log::LIBRARIES_LOADED, "Loaded") } else { (&log::LIBRARIES_UNLOADED, "Unloaded") };
            log!(log, "{verb} {} at {:#x}", crate::text::Lossy(self.path), self.start);
            if is_loaded {
                self.note_if_rebuilt();
            }
        }
        self
    }

    /// A library that comes back as another build has been redefined.
    fn note_if_rebuilt(&self) {
        let namesakes = Self::all().filter(|other| other.path == self.path);
        let last =
            namesakes.map(|other| (other.version.swap(0, Relaxed), other.identity)).find(|&(version, _)| version != 0);
        let (version, identity) = last.unwrap_or((1, self.identity));
        self.version.store(version + u32::from(identity != self.identity), Relaxed);
        if identity != self.identity {
            crate::vm::class_redefined(
                &crate::vm::Native,
                crate::text::Text::<512>::lossy(self.path).as_str(),
                version,
            );
        }
    }

    fn is_at(&self, address: u64) -> bool {
        Image::containing(address)
            .is_some_and(|image| image.range().start == self.start && image.identity() == self.identity)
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
        self.0.contains(&number)
            || module.is_at(address) && {
                self.0 = [number, self.0[0], self.0[1], self.0[2]];
                true
            }
    }
}

/// Writes every known module into a new box.
pub fn publish_modules() {
    Module::all().for_each(Module::publish);
}

/// Numbers all that is loaded now, so that the keeper can hold the files open, and logs what has come and gone since
/// the last survey. It takes the loader's lock, so it is not for signal handlers.
pub fn survey_modules() -> io::Result<()> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _size: usize, changes: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description with that many program headers, and our own counter.
        let (info, headers, changes) = unsafe {
            (
                &*info,
                core::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into()),
                &mut *changes.cast::<u64>(),
            )
        };
        let is_first = core::mem::replace(changes, info.dlpi_adds.wrapping_add(info.dlpi_subs)) == 0;
        if is_first && *changes == SURVEYED.load(Relaxed) {
            return 1;
        }
        // While the lock is held, no module can be unmapped under the comparison.
        for gone in Module::all()
            .take_while(|_| is_first)
            .filter(|module| !module.is_permanent && module.is_loaded.load(Relaxed) && !module.is_at(module.start))
        {
            gone.note_loaded(false);
        }
        let first = headers.iter().find(|header| header.p_type == libc::PT_LOAD);
        if let Some(image) = first.and_then(|header| Image::containing(info.dlpi_addr.wrapping_add(header.p_vaddr))) {
            Module::of(&image);
        }
        0
    }
    CONFIG.get().ok_or(Errno::NOENT)?;
    let mut changes = 0_u64;
    // SAFETY: the callback has the documented type and keeps nothing that it is given.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut changes).cast()) };
    SURVEYED.store(changes, Relaxed);
    can_walk().then_some(()).ok_or(Errno::NOSYS)
}

/// Whether a survey has found that the C library can tell which module an address is in.
pub fn can_walk() -> bool {
    Module::all().next().is_some()
}
