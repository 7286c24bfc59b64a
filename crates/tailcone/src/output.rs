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
const DRAFT_SUFFIX: &str = ".draft";
const RECORDING: &str = "jfr";
pub(crate) const REPORT: &str = "crash.txt";

/// `NAME-PID`, safe as the start of a file name whatever the program calls itself.
pub(crate) fn stem(name: &str, pid: u32) -> String {
    let is_safe = |character: char| character.is_alphanumeric() || "._+-".contains(character);
    let name: String = name
        .trim_start_matches(['-', '.'])
        .chars()
        .map(|character| if is_safe(character) { character } else { '_' })
        .take(50)
        .collect();
    format!("{}-{pid}", if name.is_empty() { "program" } else { &name })
}

/// A file that only its owner can read, and that has no final name yet.
fn create_draft(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(DRAFT_PREFIX).suffix(DRAFT_SUFFIX).make_in(folder, |path| {
        File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .inspect(|file| _ = file.try_lock())
    })
}

/// Deletes what writers that were killed have left. One that lives has locked its draft before it writes to it.
pub(crate) fn sweep_drafts(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_own = |found: std::fs::Metadata| {
            found.is_file() && found.len() > 0 && found.uid() == rustix::process::geteuid().as_raw()
        };
        let is_draft = entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with(DRAFT_PREFIX) && name.ends_with(DRAFT_SUFFIX))
            && entry.metadata().is_ok_and(is_own);
        if is_draft && File::open(entry.path()).is_ok_and(|draft| draft.try_lock().is_ok()) {
            _ = std::fs::remove_file(entry.path());
        }
    }
}

/// A draft in the output folder, which is made if need be.
pub(crate) fn draft(folder: &Path) -> Result<NamedTempFile> {
    let made = std::fs::create_dir_all(folder).and_then(|()| create_draft(folder));
    made.map_err(|source| Error::Output { folder: folder.into(), source })
}

/// `STEM.jfr`, or `STEM.2.jfr` and so on, since process ids repeat: the first that is free and has no report beside it.
pub fn unused_path(folder: &Path, stem: &str) -> PathBuf {
    let stems = std::iter::once(stem.into()).chain((2_u64..).map(|number| format!("{stem}.{number}")));
    let is_free =
        |path: &PathBuf| [path, &path.with_extension(REPORT)].iter().all(|path| path.symlink_metadata().is_err());
    stems.map(|stem| folder.join(format!("{stem}.{RECORDING}"))).find(is_free).unwrap_or_default()
}

/// Gives a draft the name that `choose` gives, or else the next if another process has been quicker.
fn publish(mut draft: NamedTempFile, mut choose: impl FnMut() -> PathBuf) -> Result<PathBuf> {
    loop {
        let path = choose();
        match draft.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => draft = taken.file,
            Err(failed) => return Err(Error::Output { folder: path.with_file_name(""), source: failed.error }),
        }
    }
}

pub(crate) fn write_recording(evidence: &Evidence, folder: &Path, stem: &str) -> Result<PathBuf> {
    let draft = draft(folder)?;
    decode(evidence, &mut draft.as_file()).to(format_args!("write a recording to {}", folder.display()))?;
    publish(draft, || unused_path(folder, stem))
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
    let draft = create_draft(&path.with_file_name("")).to(action())?;
    write(draft.as_file()).to(action())?;
    draft.persist(&path).map(drop).map_err(|failed| failed.error).to(action())
}

pub(crate) fn read_overview(recording: &Path) -> Result<Overview> {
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
pub(crate) fn report_casualty(keeper: &Keeper, casualty: &Casualty) -> Result<Option<PathBuf>> {
    let recording = in_memory(&keeper.evidence(Some(casualty.process))?)?;
    let overview = Overview::of(&recording, Options::default()).to("read a box's recording")?;
    if overview.has_exited() {
        return Ok(None);
    }
    let report =
        report_beside(&overview, &unused_path(&keeper.manifest.output, &stem(&casualty.name, casualty.process.pid)))?;
    announce_crash(&overview, &report);
    Ok(Some(report))
}

/// Tells the user of a crash that gets no summary.
pub(crate) fn announce_crash(overview: &Overview, report: &Path) {
    say!("{}; crash report: {}", overview.headline(), shown(report));
}

/// Writes the crash report that goes with a recording, which need not exist. Their names show that they belong together.
pub(crate) fn report_beside(overview: &Overview, recording: &Path) -> Result<PathBuf> {
    let (folder, stem) = (recording.with_file_name(""), recording.file_stem().unwrap_or_default().to_string_lossy());
    let (draft, mut wanted) = (draft(&folder)?, Some(recording.to_owned()));
    let written = draft.as_file().write_all(Report::of(overview).to_string().as_bytes());
    written.map_err(|source| Error::Output { folder: folder.clone(), source })?;
    publish(draft, || wanted.take().unwrap_or_else(|| unused_path(&folder, &stem)).with_extension(REPORT))
        .inspect(|report| retention::thin_out_crashes(report))
}

/// A path as short as it can be written from the working folder.
pub(crate) fn shown(path: &Path) -> std::path::Display<'_> {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).display()
}
