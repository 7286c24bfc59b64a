//! Finding a binary and its debug files. Nothing is used on the strength of its name alone.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use object::Object;
use tailcone_box::record::Identity;

use super::elf::{Elf, Storage, identity_of};

/// More folders of debug files, separated by colons.
const DEBUG_PATH_VARIABLE: &str = "TAILCONE_DEBUG_PATH";
const SYSTEM_DEBUG_FOLDER: &str = "/usr/lib/debug";

pub struct Locator<'a> {
    storage: &'a Storage,
    held: &'a [PathBuf],
    held_by_identity: OnceCell<HashMap<Identity, Vec<&'a Path>>>,
    debug_folders: Vec<PathBuf>,
}

impl<'a> Locator<'a> {
    pub fn new(storage: &'a Storage, held: &'a [PathBuf]) -> Self {
        let chosen = std::env::var_os(DEBUG_PATH_VARIABLE).filter(|_| !tailcone_core::helper::is_privileged());
        let debug_folders = chosen.iter().flat_map(std::env::split_paths).chain([SYSTEM_DEBUG_FOLDER.into()]).collect();
        Self { storage, held, held_by_identity: OnceCell::new(), debug_folders }
    }

    pub fn open(&self, path: &Path) -> Option<Elf<'a>> {
        Elf::open(self.storage, path)
    }

    fn open_build(&self, path: &Path, identity: Identity) -> Option<Elf<'a>> {
        self.open(path).filter(|file| file.identity() == identity)
    }

    /// The build that ran: still at its path, or else held open since before it was deleted or replaced.
    pub fn binary(&self, path: &Path, identity: Identity) -> Option<Elf<'a>> {
        self.open_build(path, identity).or_else(|| self.held(identity).next())
    }

    fn held(&self, identity: Identity) -> impl Iterator<Item = Elf<'a>> {
        let index = self.held_by_identity.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::default();
            for (identity, path) in self.held.iter().filter_map(|path| Some((identity_of(path)?, path.as_path()))) {
                index.entry(identity).or_default().push(path);
            }
            index
        });
        index.get(&identity).into_iter().flatten().filter_map(move |path| self.open_build(path, identity))
    }

    /// A file of the same build that was given or is held, and that has more symbols than `binary`.
    pub fn unstripped(&self, identity: Identity, binary: Option<&Elf>) -> Option<Elf<'a>> {
        let wealth = |file: &Elf| (file.has_debug_info(), file.object.symbol_table().is_some());
        self.held(identity).filter(|file| Some(wealth(file)) > binary.map(wealth)).max_by_key(wealth)
    }

    fn by_build_id(&self, identity: Identity) -> Option<Elf<'a>> {
        let digits = super::build_id_text(identity)?;
        let (first, rest) = digits.split_at_checked(2)?;
        self.debug_folders
            .iter()
            .find_map(|folder| self.open_build(&folder.join(format!(".build-id/{first}/{rest}.debug")), identity))
    }

    /// The separate debug file of the binary that was at `path`, by build id or by its `.gnu_debuglink`.
    pub fn debug_file(&self, path: &Path, identity: Identity, binary: Option<&Elf>) -> Option<Elf<'a>> {
        self.by_build_id(identity).or_else(|| {
            let (name, checksum) = binary?.object.gnu_debuglink().ok()??;
            let real_path = path.canonicalize().unwrap_or_else(|_| path.into());
            let beside = real_path.parent()?;
            let below = self
                .debug_folders
                .iter()
                .flat_map(|folder| [folder.clone(), folder.join(beside.strip_prefix("/").unwrap_or(beside))]);
            let mut files = [beside.into(), beside.join(".debug")]
                .into_iter()
                .chain(below)
                .filter_map(|folder| self.open(&folder.join(OsStr::from_bytes(name))));
            files.find(|file| match identity.build_id() {
                Some(_) => file.identity() == identity && file.has_debug_info(),
                None => crc32fast::hash(file.object.data()) == checksum,
            })
        })
    }

    /// The file into which `dwz` has moved what several debug files share.
    pub fn supplement(&self, debug_file: &Elf) -> Option<Elf<'a>> {
        let (name, build_id) = debug_file.object.gnu_debugaltlink().ok()??;
        let (identity, real_path) = (Identity::new(build_id), debug_file.path.canonicalize().ok()?);
        self.open_build(&real_path.with_file_name("").join(OsStr::from_bytes(name)), identity)
            .or_else(|| self.by_build_id(identity))
    }
}
