//! Looking into a process that is running, and steering it, through its box.

mod find;
mod follow;
mod stacks;

use std::path::Path;
use std::time::{Duration, Instant};

pub use find::{Listed, list};
use tailcone_box::layout::header::MAILBOX_BYTES;
use tailcone_box::read::Manifest;
use tailcone_core::clock;
use tailcone_core::settings::Settings;
use tailcone_decode::{Evidence, ProcessKey};
use tailcone_jfr::Recording;

use crate::error::{Context, Error, Result};
use crate::folder::RunFolder;
use crate::keeper::{DEFAULT_SPOOL_BYTES, Keeper, Trigger, Watched};
use crate::retention::TRIGGERED_INFIX;
use crate::{output, procfs, say, settings};

/// How long `set` watches for a change to be taken up.
const PATIENCE: Duration = Duration::from_millis(300);

/// A running process, and a view of its run that changes nothing.
pub struct Live {
    pub(crate) keeper: Keeper,
    pub(crate) process: ProcessKey,
}

/// What became of a change to the settings.
pub struct Changed {
    /// How many processes were told.
    pub processes: usize,
    /// How many of them have had no event since, and so have yet to take it up.
    pub idle: usize,
    /// Things that the user should know.
    pub warnings: Vec<String>,
}

impl Live {
    /// The process `pid`, or the program of the `tailcone run` that has that id.
    pub fn find(pid: u32) -> Result<Self> {
        let found = find::run_of(pid).and_then(|(pid, folder)| Self::in_run(pid, &folder));
        // Whatever went wrong, an end in the meantime explains it.
        found.map_err(|error| {
            if find::is_ending(pid) {
                Error::Process {
                    pid,
                    problem: "has ended, or does not exist; if it left no recording, try `tailcone recover`".into(),
                }
            } else {
                error
            }
        })
    }

    pub(crate) fn in_run(pid: u32, folder: &Path) -> Result<Self> {
        let keeper = visit(folder)?;
        let running = keeper.running();
        let own = running.iter().find(|watched| watched.header.pid == pid);
        let own =
            own.ok_or_else(|| Error::Process { pid, problem: "has recorded nothing yet, or had no room to".into() })?;
        clock::choose(Settings(&own.settings));
        Ok(Self { process: own.process(), keeper })
    }

    /// Its id.
    pub fn pid(&self) -> u32 {
        self.process.pid
    }

    /// `NAME-PID`, for the name of a file.
    pub fn stem(&self) -> String {
        let running = self.keeper.running();
        let own = running.iter().rfind(|watched| watched.process() == self.process);
        output::stem(own.map_or("", |own| &own.program.name), self.pid())
    }

    /// The main program stands for its whole run.
    fn scope(&self) -> Option<ProcessKey> {
        Some(self.process).filter(|process| process.pid != self.keeper.manifest.pid)
    }

    fn boxes(&self, scope: Option<ProcessKey>) -> Vec<&Watched> {
        let mut running = self.keeper.running();
        running.retain(|watched| scope.is_none_or(|process| process == watched.process()));
        running
    }

    fn is_running(&self) -> bool {
        self.boxes(Some(self.process)).iter().any(|watched| watched.file.is_alive())
    }

    /// All that is known now. Once it has been gathered, the process may end without harm.
    pub(crate) fn evidence(&self, scope: Option<ProcessKey>, last: Option<Duration>) -> Result<Evidence> {
        let mut evidence = self.keeper.recent_evidence(scope, last)?;
        evidence.held_binaries.extend(held_binaries(self.pid(), &self.keeper.manifest));
        evidence.now = Some(clock::pair());
        // Its keeper deletes the spool when it ends.
        let ended = || Error::Process { pid: self.pid(), problem: "ended before it could be read".into() };
        self.is_running().then_some(evidence).ok_or_else(ended)
    }

    /// Writes a recording to `path`, and says whether the process still runs.
    pub fn dump(&self, last: Option<Duration>, path: &Path) -> Result<bool> {
        let evidence = self.evidence(self.scope(), last)?;
        output::replace(path, |mut file| tailcone_decode::decode(&evidence, &mut file)).map(|()| self.is_running())
    }

    /// A recording of its logs, marks and contexts, with no events.
    pub fn state(&self) -> Result<Recording> {
        output::in_memory(&self.evidence(Some(self.process), Some(Duration::ZERO))?)
    }

    /// A recording of it, with the stack that each of its threads has now.
    pub fn examine(&self) -> Result<Recording> {
        let asked = stacks::ask(&self.boxes(Some(self.process)), None);
        output::in_memory(&asked.add_to(self.evidence(Some(self.process), None)?))
    }

    /// Changes settings, each given as `EVENT#SETTING=VALUE`.
    pub fn set(&self, entries: &[String]) -> Result<Changed> {
        let boxes = self.boxes(self.scope());
        let types = boxes
            .iter()
            .filter_map(|watched| watched.file.facts().ok())
            .flat_map(|facts| facts.event_types().into_values());
        let (changes, mut warnings) =
            settings::check_live(entries, &types.map(|declared| declared.name).collect::<Vec<_>>())?;
        if settings::has_trigger(&changes) && !self.keeper.folder.has_keeper() {
            warnings.push("nothing will be dumped, because the program was started with no keeper".into());
        }
        let _turn = self.keeper.folder.take_turn().to("lock the run")?;
        let action = format!("change the settings of process {}", self.pid());
        if self.scope().is_none() {
            let folder = &self.keeper.folder;
            let all: String = Settings(&folder.changes()).changed(&changes).collect();
            // Each program that starts from now on is given them all at once.
            if all.len() > MAILBOX_BYTES {
                return Err(format!(
                    "a run's changes take at most {MAILBOX_BYTES} bytes in all; give the others at its start"
                ))
                .to(&action);
            }
            folder.write_changes(&all).to(&action)?;
        }
        boxes.iter().try_for_each(|watched| watched.post(&changes)).to(&action)?;
        let count = |boxes: &mut dyn Iterator<Item = &&Watched>| {
            boxes.map(|watched| watched.process()).collect::<foldhash::HashSet<_>>().len()
        };
        let idle =
            || count(&mut boxes.iter().filter(|watched| watched.file.header().is_ok_and(|header| header.news != 0)));
        let start = Instant::now();
        while idle() > 0 && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(Changed { processes: count(&mut boxes.iter()), idle: idle(), warnings })
    }
}

fn visit(folder: &Path) -> Result<Keeper> {
    let action = || format!("read the run in {}", folder.display());
    let run = RunFolder::visit(folder).to(action())?;
    let manifest = run.read_manifest().to(action())?;
    let mut keeper = Keeper::new(run, manifest, DEFAULT_SPOOL_BYTES, None);
    keeper.observe();
    Ok(keeper)
}

/// Ways to binaries that have been deleted or replaced: the process's own executable, and the files that its keeper holds.
fn held_binaries(pid: u32, manifest: &Manifest) -> Vec<std::path::PathBuf> {
    let folder = Path::new("/proc").join(manifest.launcher.to_string()).join("fd");
    let held = procfs::ids_in(&folder).map(|number| folder.join(number.to_string())).filter(|path| path.is_file());
    // A library that was opened by a relative path may have been given the wrong folder.
    held.chain([procfs::folder_of(pid).join("exe")]).chain(procfs::code_files(pid)).collect()
}

/// Writes the dump that a trigger calls for.
pub(crate) fn dump_triggered(keeper: &Keeper, trigger: &Trigger) -> Result<()> {
    let mut boxes = keeper.running();
    boxes.retain(|watched| Some(watched.process()) == trigger.process);
    let asked = trigger.thread.map(|thread| stacks::ask(&boxes, Some(thread))).unwrap_or_default();
    let evidence = Evidence {
        reason: Some(trigger.reason.clone()),
        now: Some(clock::pair()),
        ..keeper.evidence(trigger.process)?
    };
    let Manifest { name, pid, output: folder, .. } = &keeper.manifest;
    let stem = format!(
        "{}{TRIGGERED_INFIX}{}",
        output::stem(name, trigger.process.map_or(*pid, |process| process.pid)),
        trigger.kind
    );
    let recording = output::write_recording(&asked.add_to(evidence), folder, &stem)?;
    say!("{}; recording: {}", trigger.reason, output::shown(&recording));
    Ok(())
}
