//! Where a run keeps its boxes and its spool.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use tailcone_box::layout::LEASE_FILE;
use tailcone_box::read::Manifest;

const MANIFEST_FILE: &str = "manifest";
const RUN_PREFIX: &str = "tailcone-run-";
/// In the output folder. It holds spools, and in a container the boxes too.
const WORK_FOLDER: &str = ".tailcone";

/// The folders that may hold runs, the one for new runs first.
pub fn homes(output: &Path) -> Vec<PathBuf> {
    if let Some(chosen) = std::env::var_os("TAILCONE_DIR").filter(|chosen| !chosen.is_empty()) {
        return Vec::from_iter(std::path::absolute(chosen));
    }
    let (on_tmpfs, in_output) = (format!("/dev/shm/tailcone-{}", geteuid().as_raw()).into(), output.join(WORK_FOLDER));
    // A container's /dev/shm dies with it.
    if is_in_container() { vec![in_output, on_tmpfs] } else { vec![on_tmpfs, in_output] }
}

fn is_in_container() -> bool {
    ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| Path::new(marker).exists())
        || ["container", "KUBERNETES_SERVICE_HOST"].iter().any(|name| std::env::var_os(name).is_some())
}

/// Fails unless `path` is a folder, and no link to one, that only this user can change.
pub fn check_own_folder(path: &Path) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() && metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o022 == 0 {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is not a folder that only this user can change"))
}

/// The folder of one run. Whoever holds the lock on its manifest is its keeper.
pub struct RunFolder {
    path: PathBuf,
    manifest: File,
}

impl RunFolder {
    /// Makes a new one in `home`.
    pub fn create(home: &Path) -> io::Result<Self> {
        let path = home.join(format!("{RUN_PREFIX}{:016x}", RandomState::new().hash_one(())));
        let make = || DirBuilder::new().recursive(true).mode(0o700).create(&path);
        // Another run that is ending may remove the empty home between the two steps.
        make().or_else(|_| make())?;
        let new_file =
            |name| OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path.join(name));
        let made = check_home(home).and_then(|()| new_file(LEASE_FILE)).and_then(|_| new_file(MANIFEST_FILE));
        let manifest = made.inspect_err(|_| remove(&path))?;
        manifest.lock()?;
        Ok(Self { path, manifest })
    }

    /// This user's runs in `home` that have no keeper. The caller becomes the keeper of each.
    pub fn abandoned(home: &Path) -> impl Iterator<Item = Self> + use<> {
        let paths = check_home(home)
            .and_then(|()| home.read_dir())
            .into_iter()
            .flatten()
            .filter_map(|entry| Some(entry.ok()?.path()));
        let is_run = |path: &PathBuf| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(RUN_PREFIX.as_bytes()))
        };
        paths.filter(is_run).filter_map(|path| {
            let manifest = check_own_folder(&path).and_then(|()| File::open(path.join(MANIFEST_FILE))).ok()?;
            // An empty manifest is still being made, and one with no name has just been finished by somebody else.
            manifest.metadata().ok().filter(|metadata| metadata.len() > 0)?;
            manifest.try_lock().ok()?;
            (manifest.metadata().ok()?.nlink() > 0).then_some(Self { path, manifest })
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where this run's spool goes, which is always on the output's file system.
    pub fn spool_in(&self, output: &Path) -> PathBuf {
        output.join(WORK_FOLDER).join(self.path.file_name().unwrap_or_default())
    }

    /// The output folder, if the run's folder lies in it.
    pub fn output_if_inside(&self) -> Option<&Path> {
        self.path.parent().filter(|home| home.ends_with(WORK_FOLDER))?.parent()
    }

    pub fn write_manifest(&self, manifest: &Manifest) -> io::Result<()> {
        self.manifest.write_all_at(&manifest.to_bytes(), 0)
    }

    pub fn read_manifest(&self) -> tailcone_box::read::Result<Manifest> {
        let mut bytes = vec![0; self.manifest.metadata()?.len().min(1 << 20) as usize];
        self.manifest.read_exact_at(&mut bytes, 0)?;
        Manifest::parse(&bytes)
    }

    /// Whether any process of the run lives, even one that has no box.
    pub fn is_leased(&self) -> bool {
        File::open(self.path.join(LEASE_FILE)).is_ok_and(|lease| lease.try_lock().is_err())
    }

    /// Deletes the boxes and the spool.
    pub fn remove(&self, spool: &Path) {
        // The manifest goes first: without it, what is left is never mistaken for a whole run.
        _ = fs::remove_file(self.path.join(MANIFEST_FILE));
        remove(&self.path);
        if spool.file_name() == self.path.file_name() {
            remove(spool);
        }
    }
}

/// Nobody else may be able to swap a run's folder for another. A sticky folder such as `/tmp` sees to that too.
fn check_home(home: &Path) -> io::Result<()> {
    const STICKY: u32 = 0o1000;
    let metadata = home.symlink_metadata()?;
    let is_trusted_owner = [0, geteuid().as_raw()].contains(&metadata.uid());
    if is_trusted_owner && (metadata.is_symlink() || metadata.mode() & STICKY != 0) {
        Ok(())
    } else {
        check_own_folder(home)
    }
}

fn remove(run: &Path) {
    _ = fs::remove_dir_all(run);
    if let Some(work) = run.parent().filter(|parent| parent.ends_with(WORK_FOLDER)) {
        _ = fs::remove_dir(work);
    }
}
