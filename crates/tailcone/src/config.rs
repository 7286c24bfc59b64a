//! Starting the recorder in a program that links the crate.

use std::ffi::{CString, OsString, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use tailcone_box::read::Manifest;
use tailcone_core::process::{self, RUN_VARIABLE};
use tailcone_core::settings::{Settings, event};
use tailcone_core::{alloc, clock, log, stack};

use crate::error::{Context, Result};
use crate::folder::RunFolder;
use crate::keeper::DEFAULT_SPOOL_BYTES;
use crate::procfs::Stat;
use crate::recorder::{self, Recorder};
use crate::{helper, recover, say, settings};

/// Names the folder for the files that the recorder writes unasked.
const OUTPUT_VARIABLE: &str = "TAILCONE_OUTPUT";

/// Starts recording with the default [`Config`]. It makes no thread.
///
/// # Errors
/// If a setting in the environment is not valid.
pub fn start() -> Result<Recorder> {
    Config::new().start()
}

/// How to record.
///
/// ```no_run
/// let recorder = tailcone::Config::new()
///     .output("/var/log/shop")
///     .settings("profile")
///     .set("shop.Order#threshold=5 ms")
///     .start()?;
/// # Ok::<(), tailcone::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "call `start`"]
pub struct Config {
    output: Option<PathBuf>,
    preset: Option<PathBuf>,
    settings: Vec<String>,
    spool_bytes: Option<u64>,
    max_age: Option<Duration>,
    triggers: Vec<String>,
    dumps_on_exit: bool,
}

impl Config {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The folder for crash reports and their recordings. `TAILCONE_OUTPUT` overrides it. Default: the working folder now.
    pub fn output(mut self, folder: impl Into<PathBuf>) -> Self {
        self.output = Some(folder.into());
        self
    }

    /// The settings to start from: `default`, `profile` or the path of a `.jfc` file.
    pub fn settings(mut self, preset: impl Into<PathBuf>) -> Self {
        self.preset = Some(preset.into());
        self
    }

    /// Changes a setting, given as `EVENT#SETTING=VALUE`. `TAILCONE_SET` overrides it.
    pub fn set(mut self, setting: impl Into<String>) -> Self {
        self.settings.push(setting.into());
        self
    }

    /// Keeps up to this many bytes of older events on disk, under the output folder, at the price of a thread.
    /// That thread also reads the load and follows live memory over time. Without it, a recording has the latest 32 MiB.
    pub fn max_size(mut self, bytes: u64) -> Self {
        self.spool_bytes = Some(bytes);
        self
    }

    /// Drops events once they are this old. It keeps them on disk as [`max_size`](Self::max_size) does, up to 250 MB
    /// unless that says otherwise.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = Some(age);
        self
    }

    /// Has a recording written to the output folder when `condition` comes true: `memory>90%`, `mark>30s`,
    /// `allocation-failure`, or an event and a time such as `shop.Order>500ms`. It takes the same thread as
    /// [`max_size`](Self::max_size).
    pub fn dump_when(mut self, condition: impl Into<String>) -> Self {
        self.triggers.push(condition.into());
        self
    }

    /// Whether a clean exit writes `PROGRAM-PID.jfr` to the output folder. Default: no.
    pub fn dump_on_exit(mut self, dumps: bool) -> Self {
        self.dumps_on_exit = dumps;
        self
    }

    /// Starts recording. A second call changes nothing, and gives the same recorder.
    ///
    /// Under `tailcone run`, events go into that run's recording, and only the settings here apply. If there is no room to
    /// record, it says so on standard error, and the program runs on unrecorded.
    ///
    /// # Errors
    /// If a setting or a `.jfc` file is not valid.
    pub fn start(self) -> Result<Recorder> {
        static STARTING: Mutex<()> = Mutex::new(());
        let _only_one = STARTING.lock();
        if !process::has_started() {
            let own = [settings::for_triggers(&self.triggers)?, self.settings.clone()].concat();
            let settings = settings::resolve(self.preset.as_deref(), &own, &[])?;
            if let Err(error) = self.attach(settings) {
                say!("{error}; this program runs unrecorded");
            }
        }
        Ok(Recorder::new())
    }

    fn attach(self, mut settings: String) -> Result<()> {
        stack::prepare();
        let name = std::env::args_os()
            .next()
            .and_then(|typed| Some(Path::new(&typed).file_name()?.to_owned()))
            .unwrap_or_default();
        helper::choose();
        let launched = settings::variable(RUN_VARIABLE).filter(|folder| Path::new(folder).is_dir());
        let (folder, own_run) = match launched {
            Some(folder) => {
                // All the boxes of a run must count the same ticks, which the launcher has chosen.
                let chosen = settings::resolve(None, &[], &[])?;
                settings += &format!(
                    ",tailcone#clock={}",
                    Settings(&chosen).of(event::RECORDER, "").text("clock").unwrap_or_default()
                );
                (folder, None)
            }
            None => {
                let command = helper::command_if_needed();
                let run = create_own_run(std::process::id(), &name, &self, &settings, command.as_deref())?;
                (run.0.path().into(), Some(run))
            }
        };
        pin_own_module();
        let attached = process::attach(
            &CString::new(folder.into_vec()).to("start")?,
            name.as_bytes(),
            &settings,
            own_run.is_some() || settings::variable(process::KEEPERLESS_VARIABLE).is_some(),
        );
        attached
            .map_err(std::io::Error::from)
            .to("make a box")
            .inspect_err(|_| own_run.iter().for_each(|(run, manifest)| run.remove(&manifest.spool)))?;
        // SAFETY: a handle that is always valid, and the library declares the function so.
        unsafe {
            if let Some(mute) = tailcone_core::imports::look_up(libc::RTLD_DEFAULT, c"tailcone_mute") {
                alloc::mute_preload_with(std::mem::transmute::<*mut c_void, extern "C" fn(bool)>(mute));
            }
        }
        [&log::PANICS, &log::FAILED_ALLOCATIONS].into_iter().for_each(log::Log::reserve);
        recorder::watch_endings(own_run.is_none());
        if let Some((run, manifest)) = own_run {
            let output = manifest.output.clone();
            let needs_keeper = self.max_age.is_some() || settings::has_trigger(&settings);
            let spool_bytes = self.spool_bytes.or(needs_keeper.then_some(DEFAULT_SPOOL_BYTES));
            if let Err(error) = recorder::own(run, manifest, spool_bytes, self.dumps_on_exit) {
                say!("{error}; only the latest events are kept, and no trigger fires");
            }
            if recover::is_needed(&output) {
                helper::recover_in_background(&output);
            }
        }
        Ok(())
    }
}

/// Makes the run of a program that has no launcher.
pub(crate) fn create_own_run(
    pid: u32,
    name: &OsString,
    config: &Config,
    settings: &str,
    command: Option<&Path>,
) -> Result<(RunFolder, Manifest)> {
    let output = settings::variable(OUTPUT_VARIABLE).map(PathBuf::from).or(config.output.clone()).unwrap_or(".".into());
    let process = if pid == std::process::id() { "self".into() } else { pid.to_string() };
    clock::choose(Settings(settings));
    let mut manifest = Manifest {
        pid,
        started: Stat::of(&process).map_or(0, |stat| stat.started()),
        clock: clock::pair(),
        name: name.to_string_lossy().into(),
        executable: std::fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default(),
        output: std::path::absolute(output).to("find the output folder")?,
        max_age: config.max_age,
        ..Manifest::default()
    };
    Ok((RunFolder::for_program(&mut manifest, command)?, manifest))
}

/// If the crate is in a shared library, keeps that loaded: libc is about to be given handlers in it.
fn pin_own_module() {
    let address = (pin_own_module as *const ()).addr() as u64;
    if let Some(path) = stack::module_path(address)
        .filter(|_| !stack::is_in_executable(address))
        .and_then(|path| CString::new(path).ok())
    {
        // SAFETY: a terminated path of a library that is already loaded.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) };
    }
}
