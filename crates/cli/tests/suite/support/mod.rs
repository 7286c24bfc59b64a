//! Builds real programs, runs them under the real command, and reads what it leaves. The benchmarks use it too.

mod recording;
mod started;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

pub use recording::{Event, Events};
pub use started::{Started, kill};
use tempfile::TempDir;

pub const TAILCONE: &str = env!("CARGO_BIN_EXE_tailcone");
pub const JEMALLOC: &str = "libjemalloc.so.2";
pub const MIB: i64 = 1 << 20;
pub const GIB: i64 = 1 << 30;

/// A file that the scripts have installed.
pub fn tool(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("TAILCONE_TOOLS").expect("run this through ./scripts/test or ./scripts/bench"))
        .join(path)
}

pub fn source(name: &str) -> PathBuf {
    let places = ["tests/programs", "benches/programs"]
        .map(|folder| Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(name));
    places.into_iter().find(|path| path.exists()).unwrap_or_else(|| panic!("there is no program {name}"))
}

/// The program that links the crate, which `cargo test` builds as an example.
pub fn service() -> PathBuf {
    Path::new(TAILCONE).with_file_name("examples/service")
}

/// Runs a command that must succeed, and gives its standard output.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} gave {}:\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into()
}

/// Waits for something that must happen.
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A folder of one test's own, with its programs, its boxes and its output.
pub struct Scene(TempDir);

impl Scene {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("tailcone-test-").tempdir().unwrap();
        std::fs::create_dir(folder.path().join("out")).unwrap();
        Self(folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Compiles a C, C++ or Rust program, optimized, with debug info and without frame pointers.
    pub fn build(&self, name: &str, flags: &[&str]) -> PathBuf {
        self.build_as(name, name.split('.').next().unwrap(), flags)
    }

    /// The same for a program that uses the C API.
    pub fn build_with_api(&self, name: &str) -> PathBuf {
        let flags = stdout_of(
            self.command(TAILCONE).args(["config", "--cflags", "--libs"]).env("XDG_DATA_HOME", self.path("data")),
        );
        self.build(name, &flags.split_whitespace().collect::<Vec<_>>())
    }

    pub fn build_as(&self, name: &str, output: &str, flags: &[&str]) -> PathBuf {
        const C_FLAGS: &[&str] =
            &["-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"];
        let (compiler, defaults) = match name.rsplit('.').next() {
            Some("rs") => ("rustc", &["--edition=2024", "-Copt-level=2", "-Dwarnings"][..]),
            Some("cpp") => ("c++", C_FLAGS),
            _ => ("cc", C_FLAGS),
        };
        stdout_of(Command::new(compiler).args(defaults).arg(source(name)).arg("-o").arg(self.path(output)).args(flags));
        self.path(output)
    }

    /// Any program, started in this scene with its boxes kept here.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env("TAILCONE_DIR", self.path("boxes"))
            .env_remove("TAILCONE_SET")
            .env_remove("RUST_BACKTRACE");
        command
    }

    /// `tailcone run`, up to where the program's name goes.
    pub fn launcher(&self, options: &[&str]) -> Command {
        let mut command = self.command(TAILCONE);
        command.args(["run", "-o", "out"]).args(options).arg("--");
        command
    }

    /// The output of a subcommand that must succeed.
    pub fn tailcone(&self, arguments: &[&str]) -> String {
        stdout_of(self.command(TAILCONE).args(arguments))
    }

    /// What a subcommand that must fail says.
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let output = self.command(TAILCONE).args(arguments).output().unwrap();
        assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// A dump of a running process.
    pub fn dump(&self, pid: &str, options: &[&str]) -> Events {
        self.tailcone(&[&["dump", pid, "-o", "now.jfr"], options].concat());
        Events::read(&self.path("now.jfr"))
    }

    /// The program that links the crate, with no launcher.
    pub fn service(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(service());
        command.args(arguments).env("TAILCONE_OUTPUT", self.path("out"));
        command
    }

    /// Whether no run has been left behind.
    pub fn is_tidy(&self) -> bool {
        self.path("boxes").read_dir().into_iter().flatten().next().is_none()
    }

    pub fn run(&self, options: &[&str], program: impl AsRef<OsStr>, arguments: &[&str]) -> Run {
        self.finish(self.launcher(options).arg(program).args(arguments))
    }

    /// Runs a launcher that must leave one recording, and takes that out of the output folder.
    pub fn finish(&self, launcher: &mut Command) -> Run {
        self.collect(launcher.output().unwrap())
    }

    pub fn collect(&self, output: Output) -> Run {
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let [recording] = &self.outputs(".jfr")[..] else {
            panic!("expected one recording, not {:?}:\n{stderr}", self.outputs(""))
        };
        let file = self.0.path().join(recording.file_name().unwrap());
        std::fs::rename(recording, &file).unwrap();
        let take = |path: &PathBuf| (std::fs::read_to_string(path).unwrap(), std::fs::remove_file(path).unwrap()).0;
        let crash_reports = self.outputs(".crash.txt").iter().map(take).collect();
        Run { status: output.status, stdout, stderr, events: Events::read(&file), file, crash_reports }
    }

    /// The files in the output folder whose names end so.
    pub fn outputs(&self, suffix: &str) -> Vec<PathBuf> {
        let paths = self.path("out").read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.to_string_lossy().ends_with(suffix)).collect()
    }
}

/// What one run left.
pub struct Run {
    pub status: std::process::ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub file: PathBuf,
    pub events: Events,
    pub crash_reports: Vec<String>,
}

impl Run {
    #[track_caller]
    pub fn report(&self) -> &str {
        let [report] = &self.crash_reports[..] else {
            panic!("expected one report, not {:#?}:\n{}", self.crash_reports, self.stderr)
        };
        report
    }

    /// The rest of the report's line that starts so.
    #[track_caller]
    pub fn report_line(&self, start: &str) -> &str {
        let found = self.report().lines().find_map(|line| line.strip_prefix(start));
        found.unwrap_or_else(|| panic!("no {start} in:\n{}", self.report())).trim()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "{}:\n{}\n{}", self.status, self.stdout, self.stderr);
        self
    }
}

#[track_caller]
pub fn assert_near(what: &str, found: i64, expected: i64, percent: i64) {
    assert!(
        (found - expected).abs() <= expected / 100 * percent,
        "{what}: {found} is not within {percent}% of {expected}"
    );
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
