//! The launcher's life while the program runs, and after it.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use libc::signalfd_siginfo;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus, getpid, kill_process_group, wait, waitid,
};
use tailcone_decode::Cause;
use tailcone_view::Summary;

use super::jobs;
use super::signals::{self, Signals};
use super::witness::Witness;
use crate::error::Result;
use crate::keeper::Keeper;
use crate::output::{self, shown};
use crate::{live, recover, say};

/// A signal to a cgroup is sent to its processes one by one, so the witness is given this long to get it too.
const SIGNAL_GRACE: Duration = Duration::from_millis(10);
/// A process has no lease for a moment while it calls `exec`, so the run is over only after this long without any.
const LEASE_GRACE: Duration = Duration::from_millis(500);

pub struct Supervisor {
    program: Pid,
    signals: Signals,
    witness: Option<Witness>,
    /// `None` if the program runs unrecorded.
    keeper: Option<Keeper>,
    /// The one decoder that may run beside the program.
    job: Option<Pid>,
    /// The first such decoder, if its work is for earlier runs.
    recovery: Option<Pid>,
    next_poll: Instant,
    quiet: bool,
}

impl Supervisor {
    pub fn new(program: Pid, signals: Signals, keeper: Option<Keeper>, quiet: bool) -> Self {
        super::descriptors::release_inherited(true);
        let job = keeper.as_ref().and_then(recover_earlier_runs);
        let next_poll = Instant::now() + keeper.as_ref().map_or(Duration::ZERO, Keeper::pause);
        Self { program, signals, witness: Witness::spawn(program).ok(), keeper, job, recovery: job, next_poll, quiet }
    }

    pub fn run(mut self) -> Result<i32> {
        let status = loop {
            self.keep();
            self.pass_on_terminal();
            self.forward_signals();
            if let Some(status) = self.reap() {
                break status;
            }
        };
        self.witness.take().into_iter().for_each(Witness::dismiss);
        self.finish();
        Ok(status.terminating_signal().map_or_else(|| status.exit_status().unwrap_or(1), signals::die_of))
    }

    /// Waits until something happens or a poll is due, and does the keeper's work.
    fn keep(&mut self) {
        let sources = [Some(self.signals.as_fd()), self.keeper.as_ref().and_then(Keeper::link)];
        let mut sources: Vec<_> =
            sources.into_iter().flatten().map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        let timeout = Timespec::try_from(self.next_poll.saturating_duration_since(Instant::now())).ok();
        _ = poll(&mut sources, timeout.as_ref().filter(|_| self.keeper.is_some()));
        let Some(keeper) = &mut self.keeper else { return };
        if Instant::now() < self.next_poll {
            return keeper.greet();
        }
        keeper.poll();
        self.next_poll = Instant::now() + keeper.pause();
        if self.job.is_none() {
            self.job = report_casualties(keeper).or_else(|| dump_triggered(keeper));
        }
    }

    /// The signals that are meant for the program: not news of children, nor what this side raised itself.
    fn signals_for_program(&self) -> Vec<signalfd_siginfo> {
        let own_side = [Some(getpid()), self.witness.as_ref().map(|witness| witness.pid)];
        let is_own = |info: &signalfd_siginfo| {
            Pid::from_raw(info.ssi_pid as i32).is_some_and(|sender| own_side.contains(&Some(sender)))
        };
        let is_child_news = |info: &signalfd_siginfo| info.ssi_signo == libc::SIGCHLD as u32 && info.ssi_code > 0;
        self.signals.drain().filter(|info| !is_own(info) && !is_child_news(info)).collect()
    }

    fn forward_signals(&self) {
        let mut batch = self.signals_for_program();
        while !batch.is_empty() {
            std::thread::sleep(SIGNAL_GRACE);
            batch.extend(self.signals_for_program());
            let witnessed = self.witness.as_ref().map(Witness::signals).unwrap_or_default();
            // A signal that came during the question may be in the answer already.
            let (answered, unasked) = self
                .signals_for_program()
                .into_iter()
                .partition::<Vec<_>, _>(|info| witnessed.contains(&info.ssi_signo));
            let own_group = self.program_group_in_our_place();
            for info in batch.iter().chain(&answered) {
                match (witnessed.contains(&info.ssi_signo), own_group) {
                    (false, _) => signals::forward(info, self.program.as_raw_nonzero().get()),
                    (true, Some(group)) => signals::forward(info, -group.as_raw_nonzero().get()),
                    (true, None) => {}
                }
            }
            batch = unasked;
        }
    }

    /// The group that the program has made for itself, if the launcher leads one. Without the launcher the program would
    /// have led that one, and making its own would have changed nothing.
    fn program_group_in_our_place(&self) -> Option<Pid> {
        let program = self.program.as_raw_nonzero().get();
        // SAFETY: plain system calls. rustix's assume an id above 0, and a group outside the PID namespace has none.
        unsafe { libc::getpgid(program) == program && libc::getpgrp() == libc::getpid() }.then_some(self.program)
    }

    /// Gives the terminal to that group, if the launcher's has it. `Some` if that group has it now.
    fn pass_on_terminal(&self) -> Option<()> {
        let (group, terminal) =
            (self.program_group_in_our_place()?.as_raw_nonzero().get(), File::open("/dev/tty").ok()?);
        // SAFETY: plain system calls on an open descriptor.
        unsafe {
            let foreground = libc::tcgetpgrp(terminal.as_raw_fd());
            let is_passed_on = foreground == libc::getpid() && libc::tcsetpgrp(terminal.as_raw_fd(), group) == 0;
            if is_passed_on {
                // A member that reached for the terminal a moment ago has been stopped.
                libc::killpg(group, libc::SIGCONT);
            }
            (is_passed_on || foreground == group).then_some(())
        }
    }

    /// Collects children, orphans included, and gives the program's status if it has ended.
    fn reap(&mut self) -> Option<WaitStatus> {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            if let Some(signal) = status.stopping_signal() {
                if pid == self.program {
                    self.follow_stop(signal);
                }
                continue;
            }
            let was_job = self.job.take_if(|job| *job == pid).is_some();
            self.witness.take_if(|witness| witness.pid == pid);
            match &mut self.keeper {
                Some(keeper) if was_job => keeper.decoder_ended(status.as_raw(), self.recovery.take() != Some(pid)),
                Some(keeper) => keeper.reaped(pid.as_raw_nonzero().get() as u32, status.as_raw()),
                None => {}
            }
            if pid == self.program {
                return Some(status);
            }
        }
        None
    }

    /// Whoever waits for the launcher, such as a shell, must see what it would have seen of the program.
    fn follow_stop(&self, signal: i32) {
        if [libc::SIGTTIN, libc::SIGTTOU].contains(&signal) && self.pass_on_terminal().is_some() {
            _ = kill_process_group(self.program, Signal::CONT);
        } else if let Some(witness) = &self.witness {
            witness.while_stopped(|| signals::suffer(signal));
        }
    }

    fn finish(mut self) {
        jobs::succeeds(self.job.take());
        // The launcher adopts orphans, so any process that lives on is its child by now. As PID 1, they die with it.
        self.reap();
        let any_child = waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT);
        let has_survivors = any_child.is_ok() && !getpid().is_init();
        let Some(keeper) = &mut self.keeper else { return };
        keeper.observe();
        jobs::succeeds(report_casualties(keeper));

        let stem = output::stem(&keeper.manifest.name, keeper.manifest.pid);
        let is_recorded = jobs::succeeds(jobs::decoder(|| {
            // Signals that were sent while the program lived are not pending here, so only a new one interrupts.
            signals::unblock(&[libc::SIGINT]);
            write_recording(keeper, &stem, !has_survivors, self.quiet)
        }));
        if !is_recorded {
            say!(
                "the run's data is kept in {}; `tailcone recover -o FOLDER` makes a recording of it",
                shown(keeper.folder.path())
            );
        } else if has_survivors && keeper.mark_recorded().is_ok() {
            if !self.quiet {
                say!("some processes live on; they get {stem}.later.jfr when the last of them ends");
            }
            _ = jobs::fork(|| self.linger(&stem));
        }
    }

    /// Goes on as the keeper of daemons, detached from whoever started the run.
    fn linger(mut self, stem: &str) -> Result<()> {
        _ = rustix::process::setsid();
        _ = std::env::set_current_dir("/");
        super::descriptors::release_inherited(false);
        let mut last_seen = Instant::now();
        while last_seen.elapsed() < LEASE_GRACE {
            self.keep();
            self.signals.drain().for_each(drop);
            self.reap();
            if self.keeper.as_ref().is_some_and(Keeper::has_survivors) {
                last_seen = Instant::now();
            }
        }
        let Some(keeper) = &mut self.keeper else { return Ok(()) };
        jobs::succeeds(self.job);
        jobs::succeeds(report_casualties(keeper));
        if keeper.has_news() {
            output::write_recording(&keeper.evidence(None)?, &keeper.manifest.output, &format!("{stem}.later"))?;
        }
        keeper.folder.remove(&keeper.manifest.spool);
        Ok(())
    }
}

fn write_recording(keeper: &Keeper, stem: &str, is_last: bool, quiet: bool) -> Result<()> {
    let folder = &keeper.manifest.output;
    let recording = output::write_recording(&keeper.evidence(None)?, folder, stem)?;
    if is_last {
        keeper.folder.remove(&keeper.manifest.spool);
    }
    let may_need_report =
        keeper.main_death().map(Cause::of).is_some_and(|cause| cause.needs_report(true) || cause.may_be_panic());
    if quiet && !may_need_report {
        return Ok(());
    }
    // The recording is safe, so what follows must not count as a failure to make it.
    let described = output::read_overview(&recording).and_then(|overview| {
        if !quiet {
            _ = std::io::stderr().write_all(Summary(&overview).to_string().as_bytes());
        }
        (may_need_report && !overview.has_exited()).then(|| output::report_beside(&overview, &recording)).transpose()
    });
    match described {
        Ok(report) => report.iter().for_each(|report| say!("crash report: {}", shown(report))),
        Err(error) => say!("{error}"),
    }
    say!("recording: {0} (see it with `tailcone report {0}`)", shown(&recording));
    Ok(())
}

fn report_casualties(keeper: &mut Keeper) -> Option<Pid> {
    let casualties = std::mem::take(&mut keeper.casualties);
    jobs::decode_each(&casualties, |casualty| output::report_casualty(keeper, casualty).map(drop))
}

fn dump_triggered(keeper: &mut Keeper) -> Option<Pid> {
    let fired = std::mem::take(&mut keeper.fired);
    jobs::decode_each(&fired, |trigger| live::dump_triggered(keeper, trigger))
}

fn recover_earlier_runs(keeper: &Keeper) -> Option<Pid> {
    let output = &keeper.manifest.output;
    recover::is_needed(output).then(|| jobs::decoder(|| recover::recover_and_announce(output)))?
}
