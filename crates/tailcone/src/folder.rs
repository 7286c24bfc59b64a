//! Where a run keeps its boxes and its spool.

use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{FlockType, fcntl_getlk, geteuid};
use tailcone_box::layout::{CHANGES_FILE, HELPER_LINK, LEASE_FILE, MANIFEST_FILE, WORK_FOLDER, lease};
use tailcone_box::read::trust::{check_home, check_own_folder};
use tailcone_box::read::{Manifest, spool};

use crate::error::{Context, Result, first_success};

const RUN_PREFIX: &str = "tailcone-run-";
/// The longest that the end of a run waits for those who follow it.
const FOLLOWERS_PATIENCE: Duration = Duration::from_secs(1);

/// The folders that may hold runs, the one for new runs first.
pub fn homes(output: &Path) -> Vec<PathBuf> {
    if let Some(chosen) = crate::settings::variable("TAILCONE_DIR") {
        return Vec::from_iter(std::path::absolute(chosen));
    }
    let (on_tmpfs, in_output) = (format!("/dev/shm/tailcone-{}", geteuid().as_raw()).into(), output.join(WORK_FOLDER));
    // A container's /dev/shm dies with it.
    if is_in_container() { vec![in_output, on_tmpfs] } else { vec![on_tmpfs, in_output] }
}

/// Whether a folder is named as a run's.
pub fn is_run(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(RUN_PREFIX.as_bytes()))
}

fn is_in_container() -> bool {
    ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| Path::new(marker).exists())
        || ["container", "KUBERNETES_SERVICE_HOST"].iter().any(|name| std::env::var_os(name).is_some())
}

/// The folder of one run. Whoever holds the lock on its manifest is its keeper.
pub struct RunFolder {
    path: PathBuf,
    manifest: File,
}

impl RunFolder {
    fn create(home: &Path) -> io::Result<Self> {
        let path = home.join(format!("{RUN_PREFIX}{:016x}", RandomState::new().hash_one(())));
        let make = || spool::create_folder(&path);
        // Another run that is ending may remove the empty home between the two steps.
        make().or_else(|_| make())?;
        let new_file =
            |name| OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path.join(name));
        let made = new_file(LEASE_FILE)
            .and_then(|file| file.write_all_at(&[0; 8 * lease::WORDS], 0))
            .and_then(|()| new_file(MANIFEST_FILE));
        let manifest = made.inspect_err(|_| remove(&path))?;
        manifest.lock()?;
        Ok(Self { path, manifest })
    }

    /// Opens a run that has a keeper or a living program, only to read it.
    pub fn visit(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.into(), manifest: File::open(path.join(MANIFEST_FILE))? })
    }

    /// Makes a run for the program in `manifest`, in the first home that will do, and completes the manifest.
    ///
    /// `helper` is the `tailcone` command, for programs that cannot decode for themselves.
    pub fn for_program(manifest: &mut Manifest, helper: Option<&Path>) -> Result<Self> {
        crate::system::describe(manifest);
        let homes = homes(&manifest.output);
        let mut in_home = |home: &Path| {
            let folder = Self::create(home)?;
            let work = manifest.output.join(WORK_FOLDER);
            // In an output folder that users share, another may have made it first.
            let is_taken = check_home(&work).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
            manifest.spool = if is_taken { home } else { &work }.join(folder.path.file_name().unwrap_or_default());
            let linked =
                helper.map_or(Ok(()), |helper| std::os::unix::fs::symlink(helper, folder.path.join(HELPER_LINK)));
            linked.and_then(|()| folder.write_manifest(manifest)).inspect_err(|_| remove(&folder.path))?;
            io::Result::Ok(folder)
        };
        first_success(homes.iter().map(|home| in_home(home).to(format_args!("keep boxes in {}", home.display()))))
    }

    /// This user's runs in `home` that have no keeper. The caller becomes the keeper of each.
    pub fn abandoned(home: &Path) -> impl Iterator<Item = Self> + use<> {
        let paths = check_home(home)
            .and_then(|()| home.read_dir())
            .into_iter()
            .flatten()
            .filter_map(|entry| Some(entry.ok()?.path()));
        paths.filter(|path| is_run(path)).filter_map(|path| {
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

    /// For one who [visits](Self::visit) the run: whether somebody keeps it.
    pub fn has_keeper(&self) -> bool {
        File::open(self.path.join(MANIFEST_FILE)).is_ok_and(|manifest| manifest.try_lock_shared().is_err())
    }

    /// Waits until nobody else is writing to the run's mailboxes. The turn lasts as long as the file.
    pub fn take_turn(&self) -> io::Result<File> {
        let folder = File::open(&self.path)?;
        folder.lock().map(|()| folder)
    }

    /// How many processes could neither record nor say so.
    pub fn unrecorded(&self) -> u64 {
        let mut count = [0; 8];
        _ = File::open(self.path.join(LEASE_FILE))
            .and_then(|file| file.read_exact_at(&mut count, 8 * lease::UNRECORDED as u64));
        u64::from_le_bytes(count)
    }

    /// The settings that have been changed for the whole run.
    pub fn changes(&self) -> String {
        fs::read_to_string(self.path.join(CHANGES_FILE)).unwrap_or_default()
    }

    /// Replaces those, during a turn.
    pub fn write_changes(&self, list: &str) -> io::Result<()> {
        fs::write(self.path.join(CHANGES_FILE), list)
    }

    /// Whether any process of the run lives, even one that has no box.
    pub fn is_leased(&self) -> bool {
        File::open(self.path.join(LEASE_FILE)).is_ok_and(|lease| lease.try_lock().is_err())
    }

    /// For one who follows the run's events: has the spool outlast the end of the run, for as long as the file is kept.
    pub fn hold_spool(&self) -> io::Result<File> {
        let manifest = File::open(self.path.join(MANIFEST_FILE))?;
        // Unlike `flock`, this does not conflict with the keeper's lock.
        let lock = libc::flock { l_type: libc::F_RDLCK as i16, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
        // SAFETY: an open file, and the argument that the command takes.
        let result = unsafe { libc::fcntl(manifest.as_raw_fd(), libc::F_OFD_SETLK, &lock) };
        if result == 0 { Ok(manifest) } else { Err(io::Error::last_os_error()) }
    }

    /// The spool may have the only copy of the events since their last look.
    fn wait_for_followers(&self) {
        let is_held = || {
            fcntl_getlk(&self.manifest, &FlockType::WriteLock.into())
                .is_ok_and(|lock| lock.is_some_and(|lock| lock.typ == FlockType::ReadLock))
        };
        let start = Instant::now();
        while is_held() && start.elapsed() < FOLLOWERS_PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Deletes the spool of a run that is ending cleanly, whose processes delete the rest.
    pub fn remove_spool(&self, spool: &Path) {
        self.wait_for_followers();
        if spool == self.path {
            _ = spool::delete(spool);
        } else {
            remove(spool);
        }
    }

    /// Deletes the boxes and the spool.
    pub fn remove(&self, spool: &Path) {
        self.wait_for_followers();
        // The manifest goes first: without it, what is left is never mistaken for a whole run.
        _ = fs::remove_file(self.path.join(MANIFEST_FILE));
        remove(&self.path);
        if spool.file_name() == self.path.file_name() {
            remove(spool);
        }
    }
}

fn remove(run: &Path) {
    _ = fs::remove_dir_all(run);
    if let Some(work) = run.parent().filter(|parent| parent.ends_with(WORK_FOLDER)) {
        _ = fs::remove_dir(work);
    }
}
