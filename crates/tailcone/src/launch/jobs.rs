//! Work that is done in a short-lived copy of the launcher, so that the keeper stays small and responsive.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::error::Result;
use crate::{say, system};

/// Runs `work` in a forked child, which says why if it fails.
pub fn fork(work: impl FnOnce() -> Result<()>) -> io::Result<Pid> {
    // SAFETY: the launcher has one thread, so the child may do anything. It leaves by `_exit`, and so runs none of the
    // parent's clean-up.
    unsafe {
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                let outcome = catch_unwind(AssertUnwindSafe(|| work().inspect_err(|error| say!("{error}"))));
                libc::_exit(if matches!(outcome, Ok(Ok(()))) { 0 } else { 1 })
            }
            child => Ok(Pid::from_raw_unchecked(child)),
        }
    }
}

/// Like [`fork`], in a process that the OOM killer takes before the program or the keeper.
pub fn decoder(work: impl FnOnce() -> Result<()>) -> Option<Pid> {
    let started = fork(|| {
        system::volunteer_for_oom_kill();
        work()
    });
    started.inspect_err(|error| say!("cannot start a decoder: {error}")).ok()
}

/// Starts one for all the items, if there are any. One that fails does not hold up the rest.
pub fn decode_each<T>(items: &[T], work: impl Fn(&T) -> Result<()>) -> Option<Pid> {
    items.first()?;
    decoder(|| {
        items.iter().filter_map(|item| work(item).err()).for_each(|error| say!("{error}"));
        Ok(())
    })
}

/// Waits for a job, and says whether it did its work.
pub fn succeeds(job: Option<Pid>) -> bool {
    job.is_some()
        && matches!(waitpid(job, WaitOptions::empty()), Ok(Some((_, status))) if status.exit_status() == Some(0))
}
