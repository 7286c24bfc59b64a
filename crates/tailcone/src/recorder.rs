//! The recorder of a program that links the crate, from its start to the program's end.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use tailcone_box::read::Manifest;
use tailcone_core::{Event, crash, interrupt, process};

use crate::error::{Context, Result};
use crate::folder::RunFolder;
use crate::keeper::Keeper;
use crate::{helper, output, periodic, say};

/// What the process that made a run must do when it exits.
struct OwnRun {
    pid: u32,
    keeper: Mutex<Option<Keeper>>,
    /// Its folder and the start of its name.
    recording_at_exit: Option<(PathBuf, String)>,
}

static OWN_RUN: OnceLock<OwnRun> = OnceLock::new();

/// A handle on the process's one recorder, from [`start`](crate::start). Dropping it does not stop the recording.
#[derive(Clone, Copy, Debug)]
pub struct Recorder(());

impl Recorder {
    pub(crate) fn new() -> Self {
        Self(())
    }

    /// Writes a recording of this process to `path`, in place of any file there.
    ///
    /// It returns when the file is whole. The work is done in a short-lived copy of the program's executable, in which none
    /// of the program's own code runs, so other threads are not paused and symbols take none of this process's memory.
    ///
    /// # Errors
    /// If the file cannot be written, or there was no room to record.
    pub fn dump(self, path: impl AsRef<Path>) -> Result<()> {
        periodic::emit_for_recording();
        helper::dump(path.as_ref())
    }

    /// Emits the event that `source` gives, as often as its `period` setting says, for the rest of the process's life.
    ///
    /// The first call starts a thread, on which all sources run. `source` is not called while its event is off, nor again
    /// after it has panicked.
    ///
    /// ```no_run
    /// #[derive(tailcone::Event)]
    /// #[event(name = "shop.Queue", period = "5 s")]
    /// struct Queue {
    ///     waiting: usize,
    /// }
    ///
    /// tailcone::start()?.periodic(|| Queue { waiting: 3 })?;
    /// # Ok::<(), tailcone::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the thread cannot be started.
    pub fn periodic<E: Event>(self, mut source: impl FnMut() -> E + Send + 'static) -> Result<()> {
        periodic::add(E::event_type(), Box::new(move || tailcone_core::emit!(source())))
    }
}

/// Starts a thread of the recorder's own, which takes none of the program's signals.
pub(crate) fn spawn(name: &str, main: impl FnOnce() + Send + 'static) -> Result<std::thread::Thread> {
    // SAFETY: all zeros is a valid set, and these are plain calls on such sets.
    let spawned = unsafe {
        let [mut all, mut mask]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut mask);
        let spawned = std::thread::Builder::new().name(name.into()).spawn(main);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
        spawned
    };
    Ok(spawned.to("start a thread")?.thread().clone())
}

/// Takes charge of a run that this process has made for itself.
pub(crate) fn own(run: RunFolder, manifest: Manifest, spool_bytes: Option<u64>, dumps_on_exit: bool) -> Result<()> {
    let recording_at_exit =
        dumps_on_exit.then(|| (manifest.output.clone(), output::stem(&manifest.name, manifest.pid)));
    let keeper = Mutex::new(spool_bytes.map(|bytes| Keeper::new(run, manifest, bytes, None)));
    let own = OWN_RUN.get_or_init(|| OwnRun { pid: std::process::id(), keeper, recording_at_exit });
    let poll = || {
        let mut keeper = own.keeper.lock().ok().filter(|_| process::is_attached())?;
        let keeper = keeper.as_mut()?;
        keeper.poll();
        for trigger in std::mem::take(&mut keeper.fired) {
            helper::dump_in_background(trigger);
        }
        Some(keeper.pause())
    };
    if spool_bytes.is_some() {
        spawn("tailcone-keeper", move || std::iter::from_fn(poll).for_each(std::thread::sleep))?;
    }
    Ok(())
}

/// Whether the preloaded library records this process too, and so has the crash handler.
fn has_recording_preload() -> bool {
    // SAFETY: a handle that is always valid, and the library declares the function so.
    unsafe {
        tailcone_core::imports::look_up(libc::RTLD_DEFAULT, c"tailcone_is_started")
            .is_some_and(|is_started| std::mem::transmute::<*mut c_void, extern "C" fn() -> bool>(is_started)())
    }
}

/// Records panics, crashes and the exit.
pub(crate) fn watch_endings(is_launched: bool) {
    // The hook cannot be changed by a thread that is panicking.
    if !std::thread::panicking() {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            tailcone_core::panic::record(panic.payload_as_str().unwrap_or("(not a string)"), panic.location());
            // A preloaded recorder would take the message that this prints for a second panic.
            tailcone_core::alloc::with_preload_muted(|| earlier(panic));
        }));
    }
    process::watch_exit_and_fork(exiting);
    let is_alone = !has_recording_preload();
    if is_alone {
        crash::install(libc::sigaction, crash::Sight::Blind);
        interrupt::install();
    } else if is_launched {
        process::rely_on_preload();
    }
    crate::hooks::install(is_alone);
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    if let Some(own) = OWN_RUN.get().filter(|own| process::is_attached() && own.pid == std::process::id()) {
        let keeper = own.keeper.lock().ok().and_then(|mut keeper| keeper.take());
        process::announce_exit(status);
        // A panic gets its recording together with its report, if there is sure to be a helper to write them.
        let gets_report = process::is_panic_exit(status) && helper::is_own_helper();
        if let Some((folder, stem)) = own.recording_at_exit.as_ref().filter(|_| !gets_report) {
            _ = std::fs::create_dir_all(folder);
            if let Err(error) = Recorder::new().dump(output::unused_path(folder, stem)) {
                // The box stays, for `tailcone recover`.
                return say!("{error}");
            }
        }
        // The report of a panic needs the spool, and its helper deletes that.
        keeper
            .iter()
            .filter(|_| !process::is_panic_exit(status))
            .for_each(|keeper| keeper.folder.remove_spool(&keeper.manifest.spool));
    }
    process::exiting(status);
}
