//! A silent process beside the launcher, which tells it whether a signal was sent to it alone.
//!
//! A signal sent to the process group or the cgroup reaches the program by itself, and the witness too; one that the
//! witness did not get has to be forwarded. The witness has another name than the launcher, so that `pkill tailcone`
//! counts as a signal to the launcher alone.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, getppid, kill_process, waitpid};

use super::signals::Signals;
use crate::procfs::Stat;

/// The name by which the command knows that it is to be a witness.
pub const WITNESS_NAME: &str = "signal-witness";
/// Answered by the number of each signal that has arrived, and then a 0.
const REPORT: u8 = b'?';
/// The launcher is about to stop, as the program has. Until the next request, it is to be continued if the program is.
const WATCH: u8 = b'z';
const ANSWER_TIME: Duration = Duration::from_secs(2);
const WATCH_PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub struct Witness {
    pub pid: Pid,
    line: UnixStream,
}

impl Witness {
    /// Call it with all signals blocked, so that none is lost while the witness starts.
    pub fn spawn(program: Pid) -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        line.set_read_timeout(Some(ANSWER_TIME))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(WITNESS_NAME).arg(program.as_raw_nonzero().to_string()).env_clear();
        let child = command.stdin(OwnedFd::from(far_end)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { pid: Pid::from_child(&child), line })
    }

    /// The signals that it has got since it was last asked. None, if it does not answer.
    pub fn signals(&self) -> Vec<u32> {
        let mut line = &self.line;
        let next = || {
            let mut byte = [0];
            line.read_exact(&mut byte).ok().map(|()| u32::from(byte[0])).filter(|&signal| signal != 0)
        };
        if self.send(REPORT) { std::iter::from_fn(next).collect() } else { Vec::new() }
    }

    fn send(&self, request: u8) -> bool {
        (&self.line).write_all(&[request]).is_ok()
    }

    /// Runs `stop`, seeing to it that the launcher does not stay stopped if only the program is continued.
    pub fn while_stopped(&self, stop: impl FnOnce()) {
        if self.send(WATCH) {
            stop();
            self.send(0);
        }
    }

    pub fn dismiss(self) {
        _ = kill_process(self.pid, Signal::KILL);
        _ = waitpid(Some(self.pid), WaitOptions::empty());
    }
}

/// The whole life of a witness to the process `program`. It ends when the launcher does.
pub fn witness_main(program: &str) -> io::Result<()> {
    rustix::thread::set_name(&std::ffi::CString::new(WITNESS_NAME)?)?;
    let (signals, line) = (Signals::take_over()?, rustix::stdio::stdin());
    let mut request = [0];
    loop {
        if poll(&mut [PollFd::new(&line, PollFlags::IN)], (request == [WATCH]).then_some(&WATCH_PAUSE))? == 0 {
            if let Some(launcher) = getppid().filter(|_| Stat::of(program).is_none_or(|stat| !stat.is_stopped())) {
                kill_process(launcher, Signal::CONT)?;
            }
        } else if rustix::io::read(line, &mut request)? == 0 {
            return Ok(());
        } else if request == [REPORT] {
            rustix::io::write(line, &signals.drain().map(|info| info.ssi_signo as u8).chain([0]).collect::<Vec<_>>())?;
        }
    }
}
