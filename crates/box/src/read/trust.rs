//! Folders that no other user can have prepared, or can swap for another.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::geteuid;

/// Fails unless `path` is a folder, and no link to one, that only this user can change.
pub fn check_own_folder(path: &Path) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() && metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o022 == 0 {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is not a folder that only this user can change"))
}

/// Fails if somebody else could swap a folder in `home` for another. A sticky folder such as `/tmp` prevents that too.
pub fn check_home(home: &Path) -> io::Result<()> {
    const STICKY: u32 = 0o1000;
    let metadata = home.symlink_metadata()?;
    let is_trusted_owner = [0, geteuid().as_raw()].contains(&metadata.uid());
    if is_trusted_owner && (metadata.is_symlink() || metadata.mode() & STICKY != 0) {
        Ok(())
    } else {
        check_own_folder(home)
    }
}
