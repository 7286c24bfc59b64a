//! Keeping crash loops and triggers from filling the disk or the tmpfs. The first deaths show how it began, and the latest how it
//! stands, so it is those in between that go.

use std::fs;
use std::path::{Path, PathBuf};

use crate::folder::RunFolder;
use crate::{output, say};

/// A triggered dump is `PROGRAM-PID`, this, its kind and `.jfr`.
pub const TRIGGERED_INFIX: &str = ".triggered-";

const FIRST_KEPT: usize = 3;
const LATEST_KEPT: usize = 7;
/// Past this, for one program, only its first death and its latest are sure to stay.
const MAX_CRASH_BYTES: u64 = 1_000_000_000;
/// Runs that could not be recovered, each of which may hold 64 MiB a process.
const MAX_ABANDONED_RUNS: usize = 4;

/// The program's name in `NAME-PID.crash.txt` or `NAME-PID.N.crash.txt`.
fn program_of(report: &Path) -> Option<&str> {
    let (name, numbers) =
        report.file_name()?.to_str()?.strip_suffix(output::REPORT)?.strip_suffix('.')?.rsplit_once('-')?;
    numbers.split('.').all(|number| number.parse::<u32>().is_ok()).then_some(name)
}

/// A report and the recording that goes with it.
fn files_of(report: &Path) -> [PathBuf; 2] {
    [report.into(), report.with_extension("").with_extension("jfr")]
}

/// Deletes earlier crashes of the program that `newest` is the report of, if there are too many.
pub fn thin_out_crashes(newest: &Path) {
    let paths = newest.with_file_name("").read_dir().into_iter().flatten().filter_map(|entry| Some(entry.ok()?.path()));
    let reports =
        paths.filter(|path| path != newest && program_of(path).is_some_and(|name| Some(name) == program_of(newest)));
    let mut earlier: Vec<_> =
        reports.filter_map(|path| Some((path.symlink_metadata().ok()?.modified().ok()?, path))).collect();
    earlier.sort();
    let size = |report: &Path| {
        files_of(report)
            .iter()
            .filter_map(|file| file.symlink_metadata().ok())
            .map(|metadata| metadata.len())
            .sum::<u64>()
    };
    while earlier.len() >= FIRST_KEPT + LATEST_KEPT
        || earlier.len() > 1
            && earlier.iter().map(|(_, report)| size(report)).sum::<u64>() + size(newest) > MAX_CRASH_BYTES
    {
        let (_, report) = earlier.remove(FIRST_KEPT.min(earlier.len() - 1));
        files_of(&report).iter().for_each(|file| _ = fs::remove_file(file));
    }
}

/// Deletes runs that nobody has been able to recover, if there are too many. One from a newer release is left alone.
pub fn thin_out_runs(abandoned: impl Iterator<Item = RunFolder>) {
    let mut runs: Vec<_> = abandoned.filter_map(|run| Some((run.read_manifest().ok()?, run))).collect();
    runs.sort_by_key(|(manifest, _)| manifest.clock.wall);
    for (manifest, run) in runs.iter().skip(1).take(runs.len().saturating_sub(MAX_ABANDONED_RUNS)) {
        say!("deleted the run of {} (pid {}): too many are waiting to be recovered", manifest.name, manifest.pid);
        run.remove(&manifest.spool);
    }
}

/// Deletes the oldest triggered dumps of a program, from this run or earlier ones, until they fit `max_bytes` or only the
/// newest is left. Gives the bytes that they then take.
pub fn thin_out_dumps(folder: &Path, program: &str, max_bytes: u64) -> u64 {
    let start = output::stem(program, 0).trim_end_matches('0').to_owned();
    let is_dump = |name: &str| {
        let parts = name.strip_prefix(&start).and_then(|rest| rest.strip_suffix(".jfr")?.split_once(TRIGGERED_INFIX));
        parts.is_some_and(|(pid, _)| pid.parse::<u32>().is_ok())
    };
    let entries = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_dump));
    let mut dumps: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    dumps.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    while dumps.len() > 1 && dumps.iter().map(|(metadata, _)| metadata.len()).sum::<u64>() > max_bytes {
        dumps.pop().map(|(_, oldest)| fs::remove_file(oldest));
    }
    dumps.iter().map(|(metadata, _)| metadata.len()).sum()
}
