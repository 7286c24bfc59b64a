//! Giving a recording its symbols later.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tailcone_jfr::Recording;

use crate::error::{Context, Result};
use crate::{output, say};

/// Folders are searched this deep, which is enough for a `.build-id` tree.
const MAX_DEPTH: usize = 4;

fn files_under(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    for path in folder.read_dir().into_iter().flatten().filter_map(|entry| Some(entry.ok()?.path())) {
        match depth.checked_sub(1).filter(|_| path.is_dir()) {
            Some(depth) => files_under(&path, depth, files),
            None => files.push(path),
        }
    }
}

/// Writes `input` to `output` with symbols from `debug`: files, which must match, and folders, which are searched.
/// Gives the binaries that gained symbols, each with the number of its addresses that did.
pub fn symbolize(input: &Path, debug: &[PathBuf], output: &Path) -> Result<BTreeMap<String, u64>> {
    let recording = Recording::open(input).to(format_args!("read {}", input.display()))?;
    if let Some(loss) = recording.losses().first() {
        let problem = format!("only a part of {} can be read: {loss}", input.display());
        if input.canonicalize().ok() == output.canonicalize().ok() {
            return Err(format!("{problem}; write that part to another file with -o")).to("symbolize it in place");
        }
        say!("{problem}");
    }
    let (folders, named): (Vec<_>, Vec<_>) = debug.iter().cloned().partition(|path| path.is_dir());
    named.iter().try_for_each(|file| file.metadata().map(drop).to(format_args!("read {}", file.display())))?;
    let (mut found, mut gains) = (Vec::new(), BTreeMap::new());
    folders.iter().for_each(|folder| files_under(folder, MAX_DEPTH, &mut found));
    tailcone_decode::check_builds(&recording, &named).to(format_args!("symbolize {}", input.display()))?;
    output::replace(output, |file| {
        tailcone_decode::resymbolize(&recording, &[named, found].concat(), file).map(|found| gains = found)
    })?;
    Ok(gains)
}
