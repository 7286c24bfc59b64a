//! The files that a user gets: recordings and crash reports.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tailcone_decode::{Evidence, decode};
use tailcone_jfr::Recording;
use tailcone_view::{Options, Overview, Report};
use tempfile::NamedTempFile;

use crate::error::{Context, Error, Result};
use crate::keeper::{Casualty, Keeper};
use crate::{retention, say};

const DRAFT_PREFIX: &str = ".tailcone-";

/// `NAME-PID`, safe as the start of a file name whatever the program calls itself.
pub fn stem(name: &str, pid: u32) -> String {
    let is_safe = |character: char| character.is_alphanumeric() || "._+-".contains(character);
    let name: String = name
        .trim_start_matches(['-', '.'])
        .chars()
        .map(|character| if is_safe(character) { character } else { '_' })
        .take(50)
        .collect();
    format!("{}-{pid}", if name.is_empty() { "program" } else { &name })
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path).inspect(|file| _ = file.try_lock())
}

/// Deletes what writers that were killed have left. One that lives has locked its draft before it writes to it.
pub(crate) fn sweep_drafts(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_own = |found: std::fs::Metadata| {
            found.is_file() && found.len() > 0 && found.uid() == rustix::process::geteuid().as_raw()
        };
        let is_draft = entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(is_own);
        if is_draft && File::open(entry.path()).is_ok_and(|draft| draft.try_lock().is_ok()) {
            _ = std::fs::remove_file(entry.path());
        }
    }
}

/// A file in `folder` that only its owner can read, and that has no final name yet.
pub fn draft(folder: &Path) -> Result<NamedTempFile> {
    let made = std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder, create_private));
    made.map_err(|source| Error::Output { folder: folder.into(), source })
}

/// `STEM.SUFFIX`, `STEM.2.SUFFIX` and so on, since process ids repeat.
fn names(stem: &str, suffix: &str) -> impl Iterator<Item = String> {
    std::iter::once(format!("{stem}.{suffix}")).chain((2..).map(move |number| format!("{stem}.{number}.{suffix}")))
}

/// The first of those names that no file in the working folder has.
pub fn unused_path(stem: &str, suffix: &str) -> PathBuf {
    names(stem, suffix).map(PathBuf::from).find(|path| !path.exists()).unwrap_or_default()
}

/// Gives a draft the first of those names that is free.
fn publish(mut draft: NamedTempFile, folder: &Path, stem: &str, suffix: &str) -> Result<PathBuf> {
    for path in names(stem, suffix).map(|name| folder.join(name)) {
        match draft.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => draft = taken.file,
            Err(failed) => return Err(Error::Output { folder: folder.into(), source: failed.error }),
        }
    }
    unreachable!("the numbers do not run out")
}

pub fn write_recording(evidence: &Evidence, folder: &Path, stem: &str) -> Result<PathBuf> {
    let draft = draft(folder)?;
    decode(evidence, draft.as_file()).to(format_args!("write a recording to {}", folder.display()))?;
    publish(draft, folder, stem, "jfr")
}

/// Writes to exactly `path`, in place of any file there, or else leaves that as it is.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&File) -> std::result::Result<(), tailcone_decode::Error>,
) -> Result<()> {
    let action = || format!("write {}", path.display());
    let path = std::path::absolute(path).to(action())?;
    // A device, a pipe and a link of the user's own or root's, such as /dev/stdout, are written through.
    let is_trusted = |owner| [0, rustix::process::geteuid().as_raw()].contains(&owner);
    if path.symlink_metadata().is_ok_and(|found| !found.is_file() && !found.is_dir() && is_trusted(found.uid())) {
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path).to(action())?;
        return write(&file).to(action());
    }
    let draft =
        tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(path.with_file_name(""), create_private).to(action())?;
    write(draft.as_file()).to(action())?;
    draft.persist(&path).map(drop).map_err(|failed| failed.error).to(action())
}

pub fn read_overview(recording: &Path) -> Result<Overview> {
    Recording::open(recording)
        .and_then(|recording| Overview::of(&recording, Options::default()))
        .to(format_args!("read {}", recording.display()))
}

/// A recording that is only to be read at once.
pub(crate) fn in_memory(evidence: &Evidence) -> Result<Recording> {
    let mut bytes = Vec::new();
    decode(evidence, &mut bytes).to("decode a box")?;
    Recording::from_bytes(bytes).to("read a box's recording")
}

/// Writes the crash report of one process, from a recording of it that is made only for the purpose.
pub fn report_casualty(keeper: &Keeper, casualty: &Casualty) -> Result<Option<PathBuf>> {
    let recording = in_memory(&keeper.evidence(Some(casualty.process))?)?;
    let overview = Overview::of(&recording, Options::default()).to("read a box's recording")?;
    if overview.has_exited() {
        return Ok(None);
    }
    let report = write_crash_report(&overview, &keeper.manifest.output, &stem(&casualty.name, casualty.process.pid))?;
    announce_crash(&overview, &report);
    Ok(Some(report))
}

/// Tells the user of a crash that gets no summary.
pub fn announce_crash(overview: &Overview, report: &Path) {
    say!("{}; crash report: {}", overview.headline(), shown(report));
}

pub fn write_crash_report(overview: &Overview, folder: &Path, stem: &str) -> Result<PathBuf> {
    let draft = draft(folder)?;
    let written = draft.as_file().write_all(Report::of(overview).to_string().as_bytes());
    written.map_err(|source| Error::Output { folder: folder.into(), source })?;
    publish(draft, folder, stem, "crash.txt").inspect(|report| retention::thin_out_crashes(report))
}

/// A path as short as it can be written from the working folder.
pub fn shown(path: &Path) -> std::path::Display<'_> {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).display()
}
