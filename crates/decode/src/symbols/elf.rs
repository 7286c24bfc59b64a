//! One ELF file, mapped.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::elf::{PT_GNU_EH_FRAME, PT_LOAD};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{NativeEndian, Object, ObjectSection};
use tailcone_box::record::Identity;
use typed_arena::Arena;

/// Keeps files mapped and sections inflated for as long as symbols are looked up.
#[derive(Default)]
pub struct Storage {
    files: Arena<Mmap>,
    sections: Arena<Vec<u8>>,
}

pub struct Elf<'a> {
    pub object: ElfFile64<'a, NativeEndian>,
    pub path: PathBuf,
    storage: &'a Storage,
}

/// A box can name any path, so only a regular file is opened.
pub fn map(path: &Path) -> Option<Mmap> {
    path.metadata().ok().filter(|metadata| metadata.is_file())?;
    // SAFETY: read-only. A file that is rewritten in place can at worst kill the decoder, and the boxes outlive that.
    unsafe { Mmap::map(&File::open(path).ok()?) }.ok()
}

fn identity(object: &ElfFile64<NativeEndian>) -> Identity {
    object.build_id().ok().flatten().map(Identity::new).unwrap_or_else(|| {
        let headers = object.elf_program_headers();
        let of_kind = |kind| headers.iter().filter(move |header| header.p_type(NativeEndian) == kind);
        let around_index = of_kind(PT_GNU_EH_FRAME).next().and_then(|index| {
            of_kind(PT_LOAD).find_map(|segment| {
                let offset = index.p_vaddr(NativeEndian).checked_sub(segment.p_vaddr(NativeEndian))? as usize;
                Some((segment.data(NativeEndian, object.data()).ok().filter(|bytes| offset < bytes.len())?, offset))
            })
        });
        let (segment, index) = around_index.unwrap_or_default();
        Identity::fingerprint(object::bytes_of_slice(headers), segment, index)
    })
}

/// Which build a file is, without keeping it mapped.
pub fn identity_of(path: &Path) -> Option<Identity> {
    Some(identity(&ElfFile64::parse(&*map(path)?).ok()?))
}

impl<'a> Elf<'a> {
    pub fn open(storage: &'a Storage, path: &Path) -> Option<Self> {
        let bytes: &[u8] = storage.files.alloc(map(path)?);
        Some(Self { object: ElfFile64::parse(bytes).ok()?, path: path.into(), storage })
    }

    pub fn identity(&self) -> Identity {
        identity(&self.object)
    }

    pub fn has_debug_info(&self) -> bool {
        self.object.section_by_name(".debug_info").is_some_and(|section| section.file_range().is_some())
    }

    /// A section's bytes, inflated. A missing or damaged section is empty.
    pub fn section(&self, name: &str) -> &'a [u8] {
        match self.object.section_by_name(name).and_then(|section| section.uncompressed_data().ok()) {
            Some(Cow::Borrowed(bytes)) => bytes,
            Some(Cow::Owned(bytes)) => self.storage.sections.alloc(bytes),
            None => &[],
        }
    }
}
