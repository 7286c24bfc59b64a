//! Finding recorded processes. Each has its box mapped, so `/proc` says where that is.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use tailcone_box::layout::{BOX_SUFFIX, LEASE_FILE};
use tailcone_box::read::trust::check_own_folder;
use tailcone_box::read::{BoxFile, Manifest};
use tailcone_core::clock;

use crate::error::{Error, Result};
use crate::folder::{RunFolder, is_run};
use crate::procfs::{Stat, ids_in, mapped_files};

const NOT_YOURS: &str = "belongs to another user; run this as that user";

/// The boxes and the lease that a process has mapped, of which there is at least one. Otherwise, why not.
fn files_of(pid: u32) -> std::result::Result<Vec<PathBuf>, &'static str> {
    let mapped = mapped_files(pid)
        .map_err(|error| if error.kind() == ErrorKind::PermissionDenied { NOT_YOURS } else { "does not exist" })?;
    let is_ours = |path: &PathBuf| {
        path.parent().is_some_and(is_run)
            && (path.ends_with(LEASE_FILE) || path.to_string_lossy().ends_with(BOX_SUFFIX))
    };
    let mut files: Vec<_> = mapped.map(|(path, _)| path).filter(is_ours).collect();
    files.sort();
    files.dedup();
    let Some(folder) = files.first().and_then(|file| file.parent()) else {
        return Err("is not being recorded; `tailcone ps` lists those that are");
    };
    // Not even root reads another user's box, since the decoder opens the files that a box names.
    match folder.symlink_metadata() {
        _ if check_own_folder(folder).is_ok() => Ok(files),
        Ok(metadata) if metadata.uid() != rustix::process::geteuid().as_raw() => Err(NOT_YOURS),
        _ => Err("has its box out of reach; if it is in a container, run this there"),
    }
}

/// A process tidies its run away just before it ends, so it is given a moment.
pub fn is_ending(pid: u32) -> bool {
    (0..20).any(|_| {
        std::thread::sleep(Duration::from_millis(5));
        Stat::of(pid).is_none_or(|stat| stat.has_ended())
    })
}

fn manifest_beside(file: &std::path::Path) -> Option<(RunFolder, Manifest)> {
    let run = RunFolder::visit(file.parent()?).ok()?;
    let manifest = run.read_manifest().ok()?;
    Some((run, manifest))
}

/// The process that is meant by `pid`, and its run's folder.
pub fn run_of(pid: u32) -> Result<(u32, PathBuf)> {
    let launched = || {
        ids_in("/proc").filter(|&other| Stat::of(other).is_some_and(|stat| stat.parent() == pid)).find_map(|child| {
            let files = files_of(child).ok()?;
            manifest_beside(&files[0])
                .filter(|(_, manifest)| (manifest.launcher, manifest.pid) == (pid, child))
                .map(|_| (child, files))
        })
    };
    let found = files_of(pid).map(|files| (pid, files)).or_else(|problem| launched().ok_or(problem));
    let (pid, files) = found.map_err(|problem| Error::Process { pid, problem: problem.into() })?;
    Ok((pid, files[0].parent().map(Into::into).unwrap_or_default()))
}

/// A process that is being recorded.
pub struct Listed {
    /// Its id.
    pub pid: u32,
    /// The name that it was started by.
    pub name: String,
    /// `running`, `stopped`, or `crashing` while it waits for its report.
    pub state: &'static str,
    /// How long it has been recorded.
    pub uptime: Duration,
    /// Whether a keeper saves its older events.
    pub has_keeper: bool,
    /// Events that found no room, or were overwritten unsaved.
    pub lost_events: u64,
    /// Where its recordings go.
    pub output: PathBuf,
}

/// This user's recorded processes, by id.
pub fn list() -> Vec<Listed> {
    let describe = |pid| {
        let files = files_of(pid).ok()?;
        let boxes: Vec<_> = files.iter().filter_map(|path| BoxFile::open(path).ok()?.facts().ok()).collect();
        let ((run, manifest), first) = (manifest_beside(&files[0])?, boxes.first()?);
        let headers = || boxes.iter().map(|facts| facts.header());
        let is_crashing = headers().any(|header| header.ending == tailcone_box::record::Ending::Crash);
        Some(Listed {
            pid,
            name: first.program()?.name,
            state: if is_crashing {
                "crashing"
            } else if Stat::of(pid)?.is_stopped() {
                "stopped"
            } else {
                "running"
            },
            uptime: Duration::from_nanos(clock::pair().monotonic.saturating_sub(first.header().birth.monotonic)),
            has_keeper: run.has_keeper(),
            lost_events: headers()
                .flat_map(|header| [header.dropped_events, header.overwritten])
                .fold(0, u64::saturating_add),
            output: manifest.output,
        })
    };
    let mut listed: Vec<_> = ids_in("/proc").filter_map(describe).collect();
    listed.sort_by_key(|process| process.pid);
    listed
}
