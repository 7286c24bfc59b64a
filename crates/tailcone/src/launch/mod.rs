//! `tailcone run`: starting a program under the recorder, standing in for it, and being its keeper.

mod descriptors;
mod jobs;
mod library;
mod program;
mod sdk;
mod signals;
mod supervisor;
mod witness;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use library::Libraries;
use rustix::process::{Resource, getpid, set_child_subreaper};
pub use sdk::Sdk;
use tailcone_box::read::Manifest;
use tailcone_core::clock;
use tailcone_core::process::{KEEPERLESS_VARIABLE, RUN_VARIABLE, SETTINGS_VARIABLE};
use tailcone_core::settings::Settings;
pub use witness::{WITNESS_NAME, witness_main};

use crate::error::{Context, Error, Result};
use crate::folder::RunFolder;
pub use crate::keeper::DEFAULT_SPOOL_BYTES;
use crate::keeper::{Keeper, Link};
use crate::procfs::Stat;
use crate::{helper, output, say, settings, system};
use program::Program;
use signals::Signals;
use supervisor::Supervisor;

/// What to run, and how.
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where the recording goes.
    pub output: PathBuf,
    /// `default`, `profile` or a `.jfc` file.
    pub preset: Option<PathBuf>,
    /// Each is `EVENT#SETTING=VALUE`.
    pub settings: Vec<String>,
    /// The most that the spool may hold.
    pub spool_bytes: u64,
    /// How old history may get.
    pub max_age: Option<std::time::Duration>,
    /// Conditions that call for a dump.
    pub triggers: Vec<String>,
    /// Whether to leave out the summary.
    pub quiet: bool,
    /// Whether to become the program, with no keeper.
    pub exec: bool,
    /// What to preload.
    pub libraries: Libraries,
}

/// All that recording needs, made before the program starts.
struct Prepared {
    folder: RunFolder,
    manifest: Manifest,
    link: Link,
    preload: library::Preload,
}

impl Launch {
    /// Runs the program to its end. Gives its exit status, or dies of the signal that it died of.
    ///
    /// It takes over the process: its signals, its children and its standard input and output. There must be no other
    /// thread.
    pub fn run(self) -> Result<i32> {
        descriptors::occupy_standard();
        let given = [settings::for_triggers(&self.triggers)?, self.settings.clone()].concat();
        let settings = settings::resolve(self.preset.as_deref(), &[], &given)?;
        if self.exec && settings::has_trigger(&settings) {
            say!("nothing will be dumped when a trigger fires, because --exec leaves no keeper");
        }
        let program = Program::find(&self.command)?;
        let output = std::path::absolute(&self.output)
            .map_err(|source| Error::Output { folder: self.output.clone(), source })?;
        match output::draft(&output) {
            // Space may have been freed by the time that the program ends.
            Err(Error::Output { source, .. })
                if matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {}
            checked => drop(checked?),
        }

        let signals = Signals::take_over().to("take over signals")?;
        clock::choose(Settings(&settings));
        let mut command = program.command(&signals);
        let prepared =
            self.prepare(&program, &output).inspect_err(|error| say!("{error}; {} runs unrecorded", program.name));
        if let Ok(Prepared { folder, preload, .. }) = &prepared {
            command
                .env(RUN_VARIABLE, folder.path())
                .env(SETTINGS_VARIABLE, settings)
                .env("LD_PRELOAD", &preload.list)
                .env_remove(KEEPERLESS_VARIABLE);
        }
        if self.exec {
            helper::recover_from_command(&output);
            let error = program.replace_this_process(command.env(KEEPERLESS_VARIABLE, "1"));
            prepared.iter().for_each(|prepared| prepared.folder.remove(&prepared.manifest.spool));
            return Err(error);
        }
        _ = set_child_subreaper(Some(getpid()));
        let Ok(Prepared { folder, manifest, link, preload: _locked }) = prepared else {
            let pid = program.spawn(command)?;
            return Supervisor::new(pid, signals, None, self.quiet).run();
        };

        let (folder, spool) = (Arc::new(folder), manifest.spool.clone());
        // The child names itself in the manifest, so the run can be recovered however soon the keeper is killed.
        let (shared, mut named) = (folder.clone(), manifest);
        program::before_exec(&mut command, move || {
            (named.pid, named.started) = (std::process::id(), Stat::of("self").map_or(0, |stat| stat.started()));
            _ = shared.write_manifest(&named);
        });
        let pid = program.spawn(command).inspect_err(|_| folder.remove(&spool))?;
        let folder = Arc::into_inner(folder).expect("the command has been dropped");

        // The keeper has a descriptor for each box and each binary.
        system::raise_limit(Resource::Nofile);
        let manifest = folder.read_manifest().inspect_err(|error| say!("cannot follow {}: {error}", program.name));
        let keeper = manifest.ok().map(|manifest| Keeper::new(folder, manifest, self.spool_bytes, Some(link)));
        Supervisor::new(pid, signals, keeper, self.quiet).run()
    }

    fn prepare(&self, program: &Program, output: &Path) -> Result<Prepared> {
        let preload = self.libraries.install_for(&program.path)?;
        let (pid, started) =
            if self.exec { (std::process::id(), Stat::of("self").map_or(0, |stat| stat.started())) } else { (0, 0) };
        let (name, executable) = (program.name.clone(), program.path.clone());
        let mut manifest = Manifest {
            clock: clock::pair(),
            pid,
            started,
            launcher: if self.exec { 0 } else { std::process::id() },
            max_age: self.max_age,
            name,
            executable,
            output: output.into(),
            ..Manifest::default()
        };
        let folder = RunFolder::for_program(&mut manifest, std::env::current_exe().ok().as_deref())?;
        let link =
            Link::bind(folder.path()).inspect_err(|_| folder.remove(&manifest.spool)).to("listen for the program")?;
        Ok(Prepared { folder, manifest, link, preload })
    }
}
