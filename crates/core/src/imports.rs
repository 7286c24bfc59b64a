//! Pointing the calls that loaded modules make to a function at a replacement, through their global offset tables.
//!
//! Unlike exporting the replacement, this has no effect on a program that lacks the function, and cannot take the place
//! of a module's own definition. Modules that are loaded later call the function itself. Not for signal handlers.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use libc::{Elf64_Rela, Elf64_Sym, dl_phdr_info};
use rustix::mm::{MprotectFlags, mprotect};

use crate::arch::{IMPORT_RELOCATIONS, PAGE_BYTES, page_of};

const DT_PLTRELSZ: u64 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
/// How many of the first relocations name no symbol.
const DT_RELACOUNT: u64 = 0x6fff_fff9;

/// A function that modules import.
#[repr(C)]
pub struct Import {
    /// First, where assembly jumps through it.
    real: AtomicPtr<c_void>,
    name: &'static CStr,
}

impl Import {
    /// The function of this name.
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, real: AtomicPtr::new(core::ptr::null_mut()) }
    }

    /// Finds it, and says whether there is one.
    pub fn find(&self) -> bool {
        // SAFETY: that is a valid scope.
        unsafe { look_up(libc::RTLD_DEFAULT, self.name) }.inspect(|&real| self.real.store(real, SeqCst)).is_some()
    }

    /// The function itself.
    ///
    /// # Safety
    /// It has been found, and `F` is its type.
    #[inline(always)]
    pub unsafe fn real<F>(&self) -> F {
        // SAFETY: as the caller promises.
        unsafe { core::mem::transmute_copy(&self.real.load(SeqCst)) }
    }
}

type Replacements<'a> = &'a [(&'a Import, *const ())];

/// Has every module that is loaded now call each replacement in place of its function.
///
/// # Safety
/// The functions have been found, and each replacement has its function's type and stays loaded.
pub unsafe fn redirect(replacements: Replacements) {
    unsafe extern "C" fn visit(info: *mut dl_phdr_info, _: usize, replacements: *mut c_void) -> c_int {
        // SAFETY: the loader's description of a module that it keeps mapped meanwhile, and the argument below.
        unsafe { redirect_in(&*info, *replacements.cast()) };
        0
    }
    // SAFETY: the callback has the type that the loader calls.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw const replacements).cast_mut().cast()) };
}

/// # Safety
/// As for [`redirect`], and the module is loaded.
unsafe fn redirect_in(module: &dl_phdr_info, replacements: Replacements) -> Option<()> {
    let bias = module.dlpi_addr;
    // SAFETY: every address is one that the module's own headers give, and the loader has used them all.
    unsafe {
        let headers = core::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
        let segment = |kind| headers.iter().find(|header| header.p_type == kind);
        let dynamic = bias.wrapping_add(segment(libc::PT_DYNAMIC)?.p_vaddr) as *const [u64; 2];
        let value = |tag| {
            (0..)
                .map(|index| *dynamic.add(index))
                .take_while(|entry| entry[0] != 0)
                .find(|entry| entry[0] == tag)
                .map(|entry| entry[1])
        };
        // The loader adds the bias only where the section is writable.
        let address = |tag| value(tag).map(|address| if address < bias { address + bias } else { address });
        let table = |start, size| {
            Some(core::slice::from_raw_parts(
                address(start)? as *const Elf64_Rela,
                value(size)? as usize / size_of::<Elf64_Rela>(),
            ))
        };
        let (symbols, names) = (address(DT_SYMTAB)? as *const Elf64_Sym, address(DT_STRTAB)? as *const c_char);
        let read_only = segment(libc::PT_GNU_RELRO)
            .map_or(0..0, |relro| page_of(bias + relro.p_vaddr)..page_of(bias + relro.p_vaddr + relro.p_memsz));
        let data = table(DT_RELA, DT_RELASZ).unwrap_or_default().iter().skip(value(DT_RELACOUNT).unwrap_or(0) as usize);
        for relocation in data
            .chain(table(DT_JMPREL, DT_PLTRELSZ).unwrap_or_default())
            .filter(|relocation| IMPORT_RELOCATIONS.contains(&(relocation.r_info as u32)))
        {
            let symbol = &*symbols.add((relocation.r_info >> 32) as usize);
            let name = CStr::from_ptr(names.add(symbol.st_name as usize));
            // Such a stub stands for the function everywhere, so it is what `find` has found.
            let is_stub = symbol.st_shndx == 0 && symbol.st_value != 0;
            let Some(&(_, replacement)) = replacements.iter().find(|(import, _)| import.name == name && !is_stub)
            else {
                continue;
            };
            let slot = bias + relocation.r_offset;
            let protect = |access| {
                !read_only.contains(&slot)
                    || mprotect(page_of(slot) as *mut c_void, PAGE_BYTES as usize, access).is_ok()
            };
            if protect(MprotectFlags::READ | MprotectFlags::WRITE) {
                AtomicPtr::from_ptr(slot as *mut *mut ()).store(replacement.cast_mut(), SeqCst);
                protect(MprotectFlags::READ);
            }
        }
    }
    Some(())
}

/// The address of `name` in `scope`. A failed search leaves no trace in `dlerror`. Not for signal handlers.
///
/// # Safety
/// `scope` is a handle that `dlsym` takes.
#[inline(always)]
pub unsafe fn look_up(scope: *mut c_void, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the caller vouches for the handle, and the name is terminated.
    unsafe {
        let address = libc::dlsym(scope, name.as_ptr());
        if address.is_null() {
            libc::dlerror();
        }
        Some(address).filter(|address| !address.is_null())
    }
}
