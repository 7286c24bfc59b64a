//! Putting the preloaded libraries where the loader can find them.
//!
//! The place must stay readable to a program that drops its rights, or the loader would print errors into that
//! program's output. So it is a folder of the user's own in a shared temporary folder, and not in their home.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statvfs};
use tailcone_box::read::trust::check_own_folder;
use tailcone_decode::program::{CXX_LIBRARY, Obstacle, is_allocator_library, links_allocator_library};

use crate::error::{Context, Result, first_success};

/// A folder that already holds the libraries under their plain names, for packagers.
const PREBUILT_VARIABLE: &str = "TAILCONE_LIBRARY_DIR";
const RECORDER_LIBRARY: &str = "libtailcone";
const SHARED_FOLDERS: [&str; 3] = ["/var/tmp", "/tmp", "/dev/shm"];

/// The contents of the two libraries.
pub struct Libraries {
    /// The recorder.
    pub recorder: &'static [u8],
    /// The C++ operators.
    pub cxx_operators: &'static [u8],
    /// The C API's header.
    pub header: &'static str,
}

pub struct Preload {
    /// The program's `LD_PRELOAD`.
    pub list: OsString,
    /// Cleaners of temporary folders leave a locked one alone.
    _lock: Option<File>,
}

impl Libraries {
    pub(super) fn install_for(&self, program: &Path) -> Result<Preload> {
        let theirs = std::env::var_os("LD_PRELOAD").unwrap_or_default().into_vec();
        let needs_operators = is_allocator_library(&theirs)
            || links_allocator_library(program)
            || fs::read("/etc/ld.so.preload").is_ok_and(|list| is_allocator_library(&list));
        let all = [(RECORDER_LIBRARY, self.recorder), (CXX_LIBRARY, self.cxx_operators)];
        let wanted = &all
            [..if Obstacle::of(program) == Some(Obstacle::NotOurKind) { 0 } else { 1 + usize::from(needs_operators) }];

        let (ours, lock) = match std::env::var_os(PREBUILT_VARIABLE) {
            Some(folder) => {
                let find = |&(name, _): &(&str, _)| {
                    fit_for_loader(Path::new(&folder).join(format!("{name}.so")).canonicalize()?)
                };
                (
                    wanted
                        .iter()
                        .map(find)
                        .collect::<io::Result<Vec<_>>>()
                        .to(format_args!("use the libraries in {PREBUILT_VARIABLE}"))?,
                    None,
                )
            }
            None => first_success(SHARED_FOLDERS.iter().map(|shared| {
                let folder = Path::new(shared).join(format!("tailcone-lib-{}", rustix::process::geteuid().as_raw()));
                install(&folder, wanted).to(format_args!("put the recorder's library in {}", folder.display()))
            }))?,
        };
        // An outer run's recorder is replaced, or it would count every block a second time.
        let is_ours = |entry: &&[u8]| {
            entry.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(RECORDER_LIBRARY.as_bytes()))
        };
        let theirs = theirs.split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty() && !is_ours(entry));
        let entries: Vec<_> = ours.iter().map(|path| path.as_os_str().as_encoded_bytes()).chain(theirs).collect();
        Ok(Preload { list: OsString::from_vec(entries.join(&b':')), _lock: lock })
    }
}

fn fit_for_loader(library: PathBuf) -> io::Result<PathBuf> {
    if library.as_os_str().as_encoded_bytes().iter().any(|byte| b": ".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot hold a path with a space or a colon"));
    }
    if statvfs(&library)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    Ok(library)
}

/// A library is named by its contents, so that releases and running programs never disturb each other.
fn install(folder: &Path, libraries: &[(&str, &[u8])]) -> io::Result<(Vec<PathBuf>, Option<File>)> {
    _ = fs::DirBuilder::new().mode(0o700).create(folder);
    check_own_folder(folder)?;
    let lock = File::open(folder)?;
    _ = lock.try_lock_shared();
    lock.set_permissions(Permissions::from_mode(0o755))?;
    let place = |&(name, contents): &(&str, &[u8])| {
        let path = folder.join(format!("{name}-{}.so", digest(contents)));
        put(&path, contents, 0o644)?;
        fit_for_loader(path)
    };
    Ok((libraries.iter().map(place).collect::<io::Result<_>>()?, Some(lock)))
}

pub(super) fn digest(contents: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(contents);
    format!("{:016x}", hasher.finish())
}

/// Makes `path` hold `contents`, without disturbing a program that is using the file there now.
pub(super) fn put(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    if !fs::read(path).is_ok_and(|present| present == contents) {
        let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        draft.write_all(contents)?;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        draft.persist(path)?;
    }
    Ok(())
}
