//! A loaded ELF file, as the loader knows it at this instant.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::MaybeUninit;
use core::ops::Range;
use core::{ptr, slice};

use libc::{Elf64_Ehdr, Elf64_Phdr, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE};
use rustix::fs::{CWD, readlinkat_raw};
use tailcone_box::record::Identity;

use crate::arch::{PAGE_BYTES, is_readable};
use crate::imports::look_up;
use crate::private::Once;
use crate::recorder::ARENA;

const NT_GNU_BUILD_ID: usize = 3;

/// The public part of the loader's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: u64,
    name: *const c_char,
    dynamic: *const c_void,
    next: *const LinkMap,
    previous: *const LinkMap,
}

/// `struct dl_find_object`.
#[repr(C)]
struct Found {
    flags: u64,
    start: u64,
    end: u64,
    link_map: *const LinkMap,
    unwind_index: *const u8,
    reserved: [u64; 7],
}

type FindObject = unsafe extern "C" fn(*const c_void, *mut Found) -> c_int;

/// glibc has had it since 2.35. It takes no lock, and is safe beside `dlopen` and `dlclose`.
static FIND_OBJECT: Once<FindObject> = Once::new();

/// Looks up what walking needs from the loader, and says whether the loader has it. Not for signal handlers.
pub fn prepare() -> bool {
    // It is not linked by name, so that a program still starts on an older glibc.
    // SAFETY: glibc declares the function with this type.
    unsafe {
        look_up(libc::RTLD_DEFAULT, c"_dl_find_object")
            .map(|function| FIND_OBJECT.set(core::mem::transmute::<*mut c_void, FindObject>(function)))
    }
    .is_some()
}

/// The addresses of the module that holds `address`.
pub fn module_range(address: u64) -> Option<Range<u64>> {
    Image::containing(address).map(|image| image.range())
}

/// The path that the module which holds `address` was loaded from. The module must stay loaded.
pub fn module_path(address: u64) -> Option<&'static [u8]> {
    keep_path(Image::containing(address)?.name())
}

/// Whether `address` lies in the program itself, and not in a library.
pub fn is_in_executable(address: u64) -> bool {
    Image::containing(address).is_some_and(|image| image.is_executable())
}

/// Valid while the module stays loaded, which it does while one of its frames is on the stack being walked.
pub struct Image {
    link_map: &'static LinkMap,
    headers: &'static [Elf64_Phdr],
}

impl Image {
    #[inline]
    pub fn containing(address: u64) -> Option<Self> {
        let mut found = MaybeUninit::<Found>::uninit();
        // SAFETY: the function takes any address, and on success fills the fields that are read here. A module's
        // mapping starts with its ELF header, which is checked, and the kernel says where the executable's headers are.
        unsafe {
            if FIND_OBJECT.get()?(ptr::without_provenance(address as usize), found.as_mut_ptr()) != 0 {
                return None;
            }
            let (link_map, start) = ((*found.as_ptr()).link_map.as_ref()?, (*found.as_ptr()).start);
            let (first, count) = if link_map.is_executable() {
                (libc::getauxval(libc::AT_PHDR), libc::getauxval(libc::AT_PHNUM))
            } else {
                let header = &*ptr::with_exposed_provenance::<Elf64_Ehdr>(start as usize);
                let first = header.e_ident.starts_with(b"\x7fELF").then(|| start.wrapping_add(header.e_phoff))?;
                let end = first.wrapping_add(u64::from(header.e_phnum) * size_of::<Elf64_Phdr>() as u64);
                // Tools that patch a library may move its headers far in, where they need not be mapped.
                let in_first_page = (start..=start + PAGE_BYTES).contains(&end);
                if !(in_first_page || end <= (*found.as_ptr()).end && is_readable(first) && is_readable(end - 8)) {
                    return None;
                }
                (first, header.e_phnum.into())
            };
            Some(Self {
                link_map,
                headers: slice::from_raw_parts(ptr::with_exposed_provenance(first as usize), count as usize),
            })
        }
    }

    /// What is added to an address in the file to get the one in memory.
    pub fn bias(&self) -> u64 {
        self.link_map.bias
    }

    pub fn is_executable(&self) -> bool {
        self.link_map.is_executable()
    }

    /// Whether it is sure to stay loaded. The loader lists itself after the executable and its direct dependencies,
    /// and before anything that `dlopen` adds.
    pub fn is_permanent(&self) -> bool {
        // SAFETY: reads a value that the kernel passed.
        let loader = Self::containing(unsafe { libc::getauxval(libc::AT_BASE) });
        // SAFETY: the maps before the loader's are never freed or unlinked.
        let mut earlier =
            core::iter::successors(loader.map(|loader| loader.link_map), |map| unsafe { map.previous.as_ref() });
        self.is_executable() || earlier.any(|map| ptr::eq(map, self.link_map))
    }

    /// The path that it was loaded from, which may be relative. Empty for the executable.
    pub fn name(&self) -> &[u8] {
        self.link_map.name()
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = (&Elf64_Phdr, Range<u64>)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = header.p_vaddr.wrapping_add(self.bias());
            (header, start..start.wrapping_add(header.p_memsz))
        })
    }

    pub fn range(&self) -> Range<u64> {
        let all = self.segments(PT_LOAD).map(|(_, range)| range);
        all.reduce(|all, range| all.start.min(range.start)..all.end.max(range.end)).unwrap_or_default()
    }

    /// The bytes from `address` to the end of the readable segment that holds it.
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let holds =
            |(header, range): &(&Elf64_Phdr, Range<u64>)| header.p_flags & libc::PF_R != 0 && range.contains(&address);
        let (_, segment) = self.segments(PT_LOAD).find(holds)?;
        // SAFETY: the loader mapped the whole segment, and the tables that are read from it do not change.
        Some(unsafe {
            slice::from_raw_parts(ptr::with_exposed_provenance(address as usize), (segment.end - address) as usize)
        })
    }

    fn contents(&self, kind: u32) -> impl Iterator<Item = (&Elf64_Phdr, &[u8])> {
        self.segments(kind)
            .filter_map(|(header, range)| Some((header, self.bytes_from(range.start)?.get(..header.p_memsz as usize)?)))
    }

    /// Its `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Option<&[u8]> {
        self.contents(PT_GNU_EH_FRAME).next().map(|(_, bytes)| bytes)
    }

    pub fn identity(&self) -> Identity {
        let found =
            self.contents(PT_NOTE).find_map(|(header, notes)| build_id(notes, header.p_align.clamp(4, 8) as usize));
        found.map(Identity::new).unwrap_or_else(|| {
            // SAFETY: program headers are plain integers with no padding.
            let headers = unsafe { slice::from_raw_parts(self.headers.as_ptr().cast(), size_of_val(self.headers)) };
            let index = self.unwind_index().map_or(0, |index| index.as_ptr().addr() as u64);
            let start = self
                .segments(PT_LOAD)
                .find(|(_, range)| range.contains(&index))
                .map_or(index, |(_, range)| range.start);
            Identity::fingerprint(headers, self.bytes_from(start).unwrap_or_default(), (index - start) as usize)
        })
    }
}

impl LinkMap {
    fn name(&self) -> &[u8] {
        // SAFETY: the loader keeps a terminated name for as long as the map.
        if self.name.is_null() { b"" } else { unsafe { CStr::from_ptr(self.name) }.to_bytes() }
    }

    fn is_executable(&self) -> bool {
        // SAFETY: as in `name`. Other namespaces also have a first map, but theirs has a name.
        self.previous.is_null() && unsafe { self.name.as_ref() }.is_none_or(|&first| first == 0)
    }
}

fn build_id(mut notes: &[u8], alignment: usize) -> Option<&[u8]> {
    loop {
        let (fields, _) = notes.first_chunk::<12>()?.as_chunks();
        let field = |index: usize| fields.get(index).map(|&bytes| u32::from_ne_bytes(bytes) as usize);
        let (name_end, kind) = (12 + field(0)?, field(2)?);
        let start = name_end.checked_next_multiple_of(alignment)?;
        let end = start + field(1)?;
        if kind == NT_GNU_BUILD_ID && notes.get(12..name_end)? == b"GNU\0" {
            return notes.get(start..end);
        }
        notes = notes.get(end.checked_next_multiple_of(alignment)?..)?;
    }
}

/// A lasting copy of `path`, made absolute with today's working folder.
pub fn keep_path(path: &[u8]) -> Option<&'static [u8]> {
    if path.starts_with(b"/") || !path.contains(&b'/') {
        return ARENA.keep(path);
    }
    let mut buffer = [0; 1024];
    let folder = readlinkat_raw(CWD, c"/proc/thread-self/cwd", &mut buffer).unwrap_or(0);
    match buffer.get_mut(folder..=folder + path.len()).filter(|_| folder > 0) {
        Some(rest) => rest.iter_mut().zip(b"/".iter().chain(path)).for_each(|(slot, byte)| *slot = *byte),
        None => return ARENA.keep(path),
    }
    ARENA.keep(buffer.get(..=folder + path.len())?)
}

/// A lasting copy of the executable's path.
pub fn executable_path() -> Option<&'static [u8]> {
    let mut buffer = [0; 1024];
    // SAFETY: reads values that the kernel passed; AT_EXECFN is a terminated string.
    let (loader, started_as) =
        unsafe { (libc::getauxval(libc::AT_BASE), libc::getauxval(libc::AT_EXECFN) as *const c_char) };
    // With no loader address, the loader itself was run, and /proc would name it and not the program.
    match readlinkat_raw(CWD, c"/proc/self/exe", &mut buffer) {
        Ok(len) if loader != 0 && len < buffer.len() => ARENA.keep(buffer.get(..len)?),
        _ if started_as.is_null() => Some(b""),
        // SAFETY: see above.
        _ => keep_path(unsafe { CStr::from_ptr(started_as) }.to_bytes()),
    }
}
