//! Finishing runs whose keeper died.

use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::folder::{RunFolder, homes};
use crate::keeper::{DEFAULT_SPOOL_BYTES, Keeper};
use crate::procfs::Stat;
use crate::{cgroup, output, retention, say};
use tailcone_box::read::spool::Death;
use tailcone_box::read::{BoxFile, Error as ReadError};
use tailcone_box::record::ClockPair;
use tailcone_view::MEMORY_LIMIT;

/// What became of an abandoned run.
pub enum Recovered {
    /// Its recording, and then any crash reports.
    Files(Vec<PathBuf>),
    /// The program of this name still runs, so it was left alone.
    StillRunning(String),
}

/// The runs without a keeper that may belong to the output folder `near`.
fn abandoned(near: &Path) -> impl Iterator<Item = RunFolder> + use<> {
    homes(near).into_iter().flat_map(|home| RunFolder::abandoned(&home))
}

/// Whether there is a run without a keeper whose processes have all ended.
pub(crate) fn is_needed(near: &Path) -> bool {
    abandoned(near).any(|run| !run.is_leased())
}

/// Recovers such runs on behalf of a program that is starting.
pub(crate) fn recover_and_announce(near: &Path) -> Result<()> {
    for run in abandoned(near).filter(|run| !run.is_leased()) {
        match recover(run, None) {
            Ok(Recovered::Files(files)) => {
                files.iter().for_each(|file| say!("recovered from an earlier run: {}", output::shown(file)))
            }
            Ok(Recovered::StillRunning(_)) => {}
            Err(error) => say!("{error}"),
        }
    }
    let is_newer = |run: &RunFolder| matches!(run.read_manifest(), Err(ReadError::Newer(_)));
    retention::thin_out_runs(abandoned(near).filter(|run| !run.is_leased() && !is_newer(run)));
    Ok(())
}

/// Recovers each abandoned run, into `output` or else the folder that it was to write to.
pub fn recover_all(output: Option<&Path>) -> Result<impl Iterator<Item = Result<Recovered>>> {
    let here = std::env::current_dir().to("find the working folder")?;
    let runs = abandoned(&here.join(output.unwrap_or(&here))).chain(abandoned(&here));
    let mut seen = foldhash::HashSet::default();
    Ok(runs.filter(move |run| seen.insert(run.path().to_owned())).map(move |run| recover(run, output)))
}

/// A keeper accounts for each kill as it comes. Without one, the count says much only in a cgroup with a limit of its own.
fn is_oom_kill(keeper: &Keeper) -> bool {
    let manifest = &keeper.manifest;
    let is_telling = manifest.is_launched() || manifest.properties.iter().any(|(name, _)| name == MEMORY_LIMIT);
    is_telling
        && keeper.has_main_vanished()
        && cgroup::oom_kills(&manifest.oom_counter).is_some_and(|kills| kills > manifest.oom_kills)
}

fn recover(folder: RunFolder, output: Option<&Path>) -> Result<Recovered> {
    let mut manifest = folder.read_manifest().to(format_args!("recover {}", folder.path().display()))?;
    // A child may have linked a later release than its launcher's.
    let boxes = BoxFile::list(folder.path()).unwrap_or_default();
    let newer =
        boxes.iter().find_map(|path| BoxFile::open(path).err().filter(|error| matches!(error, ReadError::Newer(_))));
    newer.map_or(Ok(()), Err).to(format_args!("recover {}", folder.path().display()))?;
    // A volume may be mounted elsewhere now than it was for the run.
    if let Some(moved) = folder.output_if_inside() {
        (manifest.spool, manifest.output) = (folder.path().into(), moved.into());
    }
    if let Some(output) = output {
        manifest.output = output.into();
    }
    let mut keeper = Keeper::new(folder, manifest, DEFAULT_SPOOL_BYTES, None);
    keeper.observe();
    // A program has no lease while it starts.
    if keeper.has_survivors() || Stat::of_process(keeper.main()).is_some_and(|stat| !stat.has_ended()) {
        return Ok(Recovered::StillRunning(keeper.manifest.name));
    }
    let (folder, stem) = (&keeper.manifest.output, output::stem(&keeper.manifest.name, keeper.manifest.pid));
    output::sweep_drafts(folder);
    let mut evidence = keeper.evidence(None)?;
    if keeper.manifest.is_launched() {
        evidence
            .notices
            .push((0, "the keeper died before the run was over, so this recording was recovered later".into()));
    }
    if is_oom_kill(&keeper) {
        let (pid, started) = (keeper.manifest.pid, keeper.manifest.started);
        evidence.deaths.push(Death {
            pid,
            started,
            wait_status: libc::SIGKILL,
            out_of_memory: true,
            noticed: ClockPair::default(),
        });
        evidence.notices.push((
            0,
            "nobody saw the end: it is put down to memory because the cgroup has counted an OOM kill since".into(),
        ));
    }
    let recording = output::write_recording(&evidence, folder, &stem)?;
    // The recording is safe, so the run must go even if a report fails, or each start would recover it again.
    let own_report = output::read_overview(&recording).and_then(|overview| {
        overview.has_unexplained_end().then(|| output::report_beside(&overview, &recording)).transpose()
    });
    let reports = [own_report]
        .into_iter()
        .chain(keeper.casualties.iter().map(|casualty| output::report_casualty(&keeper, casualty)));
    let reports = reports.filter_map(|report| report.inspect_err(|error| say!("{error}")).ok()?);
    let files = [recording].into_iter().chain(reports).collect();
    keeper.folder.remove(&keeper.manifest.spool);
    Ok(Recovered::Files(files))
}
