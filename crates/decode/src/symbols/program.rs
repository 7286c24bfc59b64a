//! What a program's file says about how much of it can be recorded.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use memchr::memmem;
use object::elf::PT_INTERP;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{NativeEndian, Object, ObjectSymbol};

use super::elf::{Elf, map};

/// How the name of the library with the C++ operators starts.
pub const CXX_LIBRARY: &str = "libtailcone_cxx";

/// Why the recorder cannot be loaded into a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The loader ignores `LD_PRELOAD`.
    SetId,
    /// There is no loader.
    Static,
    /// The loader would print an error about the library.
    NotOurKind,
}

impl Obstacle {
    /// The obstacle that the file at `path` shows, if any.
    pub fn of(path: &Path) -> Option<Self> {
        const SET_ID_BITS: u32 = 0o6000;
        let bytes = map(path).filter(|bytes| bytes.starts_with(b"\x7fELF"));
        match bytes.as_deref().map(ElfFile64::<NativeEndian>::parse) {
            Some(Err(_)) => Some(Self::NotOurKind),
            Some(Ok(file))
                if file.elf_program_headers().iter().all(|header| header.p_type(NativeEndian) != PT_INTERP) =>
            {
                Some(Self::Static)
            }
            _ => (path.metadata().ok()?.mode() & SET_ID_BITS != 0).then_some(Self::SetId),
        }
    }

    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::SetId => "it is setuid or setgid, so the loader ignores LD_PRELOAD",
            Self::Static => "it is statically linked, so no library can be loaded into it",
            Self::NotOurKind => "it is not a 64-bit program",
        }
    }
}

/// Whether `text` names an allocator that defines C++'s `new` and `delete` itself.
pub fn is_allocator_library(text: &[u8]) -> bool {
    ["libjemalloc", "libtcmalloc", "libmimalloc"].iter().any(|name| memmem::find(text, name.as_bytes()).is_some())
}

/// Whether the program at `path` is linked against such an allocator.
pub fn links_allocator_library(path: &Path) -> bool {
    let names = |bytes: &[u8]| {
        Some(is_allocator_library(
            object::ObjectSection::data(&ElfFile64::<NativeEndian>::parse(bytes).ok()?.section_by_name(".dynstr")?)
                .ok()?,
        ))
    };
    map(path).and_then(|bytes| names(&bytes)).unwrap_or(false)
}

pub(super) fn calls_operator_new(file: &Elf) -> bool {
    file.object.dynamic_symbols().any(|symbol| symbol.is_undefined() && matches!(symbol.name(), Ok("_Znwm" | "_Znam")))
}

pub(super) fn own_allocator(file: &Elf) -> Option<&'static str> {
    // A stripped program is known by its allocator's messages. They are put together here, or this program would find
    // them in itself.
    let says = |parts: [&str; 2]| {
        memmem::find(file.section(".rodata"), std::hint::black_box(parts).concat().as_bytes()).is_some()
    };
    let defines_malloc =
        || file.object.dynamic_symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok("malloc"));
    if file.object.section_by_name(".go.buildinfo").is_some() {
        Some("Go's allocator")
    } else if says(["<jemalloc>", ": Error in"]) {
        Some("jemalloc")
    } else if says(["mimalloc", ": warning: "]) {
        Some("mimalloc")
    } else {
        defines_malloc().then_some("an allocator of its own")
    }
}
