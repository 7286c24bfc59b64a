//! A launcher that runs while the test acts on it.

use std::io::{Read, Write};
use std::process::{Child, Command, Output, Stdio};

/// A launcher whose program has printed its pid, and ends when its input does.
pub struct Started {
    pub launcher: Child,
    pub program: i32,
}

impl Started {
    pub fn new(command: &mut Command) -> Self {
        let launcher = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut started = Self { launcher, program: 0 };
        started.program = started.line().parse().unwrap();
        started
    }

    /// The program's next line of output.
    pub fn line(&mut self) -> String {
        let stdout = self.launcher.stdout.as_mut().unwrap();
        let next = || {
            let mut byte = [0];
            stdout.read_exact(&mut byte).unwrap();
            Some(char::from(byte[0])).filter(|&character| character != '\n')
        };
        std::iter::from_fn(next).collect()
    }

    /// Has the program take a step, and waits until it has.
    pub fn step(&mut self, step: &str) {
        writeln!(self.launcher.stdin.as_mut().unwrap(), "{step}").unwrap();
        assert_eq!(self.line(), step);
    }

    pub fn pid(&self) -> String {
        self.program.to_string()
    }

    pub fn finish(self) -> Output {
        self.launcher.wait_with_output().unwrap()
    }
}

/// Signals a process, or a group, that the test has started.
pub fn kill(target: i32, signal: i32) {
    // SAFETY: a plain system call.
    assert_eq!(unsafe { libc::kill(target, signal) }, 0);
}
