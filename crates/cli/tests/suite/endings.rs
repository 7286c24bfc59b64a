//! However the program ends, the recording says how, and who held the memory.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use libc::{SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGSEGV, SIGTERM};

use crate::support::{MIB, Run, Scene, Started, TAILCONE, assert_contains, eventually, kill, stdout_of};

const UNKNOWN_STATUS: i64 = i32::MIN as i64;

fn check_holders(run: &Run) {
    let held = ["cache", "buffers", "scratch"].map(|site| run.events.held_by(site));
    assert_eq!(held, [48 * MIB, 16 * MIB, 0], "{}", run.stderr);
}

fn check_report(run: &Run, cause: &str) {
    let report = run.report();
    assert_contains(report.lines().next().unwrap(), cause);
    for part in
        ["Failed allocations: 1", "malloc of 1.00 EiB", "at greedy", "48.0 MiB  cache (holder.c:", "an estimate from"]
    {
        assert_contains(report, part);
    }
}

#[test]
fn an_exit_keeps_its_status_and_gets_no_report() {
    let scene = Scene::new();
    let program = scene.build("holder.c", &[]);
    for (ending, status) in [("exit", 0), ("exit", 3), ("_exit", 4), ("syscall", 5)] {
        let run = scene.run(&[], &program, &[ending, &status.to_string()]);
        let exit = run.events.only("tailcone.Exit");
        assert_eq!(
            (run.status.code(), exit.text("cause"), exit.number("status")),
            (Some(status), "exit", status.into())
        );
        assert!(run.crash_reports.is_empty() && scene.outputs("").is_empty());
        assert!(scene.is_tidy());
        check_holders(&run);
    }
}

#[test]
fn a_signal_is_passed_on_and_gets_a_report_unless_it_is_an_ordinary_end() {
    let scene = Scene::new();
    let program = scene.build("holder.c", &[]);
    for (signal, name, cause, has_report) in [
        (SIGKILL, "SIGKILL", "killed", true),
        (SIGSEGV, "SIGSEGV", "crash", true),
        (SIGABRT, "SIGABRT", "crash", true),
        (SIGHUP, "SIGHUP", "signal", true),
        (SIGTERM, "SIGTERM", "signal", false),
        (SIGINT, "SIGINT", "signal", false),
        (SIGPIPE, "SIGPIPE", "signal", false),
    ] {
        let run = scene.finish(
            scene
                .launcher(&[])
                .arg(&program)
                .args([if signal == SIGSEGV { "fault" } else { "signal" }, &signal.to_string()]),
        );
        let exit = run.events.only("tailcone.Exit");
        assert_eq!((run.status.signal(), exit.text("signal"), exit.text("cause")), (Some(signal), name, cause));
        assert_eq!((exit.number("status"), run.crash_reports.len()), (UNKNOWN_STATUS, has_report.into()));
        check_holders(&run);
        if has_report {
            check_report(&run, name);
            assert_eq!(stdout_of(scene.command(TAILCONE).arg("report").arg(&run.file)), run.crash_reports[0]);
        }
    }
}

#[test]
fn a_kill_from_outside_is_not_called_an_oom_kill() {
    let scene = Scene::new();
    let started = Started::new(scene.launcher(&[]).arg(scene.build("holder.c", &[])).arg("wait"));
    kill(started.program, SIGKILL);
    let run = scene.collect(started.finish());
    check_holders(&run);
    check_report(&run, "was killed by SIGKILL (sender unknown)");
}

#[test]
fn a_child_that_crashes_gets_its_report_while_the_rest_run_on() {
    let scene = Scene::new();
    scene.build("holder.c", &[]);
    let script = "./holder fault; ./holder signal 9; until ls out/*.crash.txt; do sleep 0.05; done";
    let run = scene.run(&[], "timeout", &["60", "sh", "-c", script]).succeeded();
    check_report(&run, "crashed with SIGSEGV");
    let ends = run.events.named("tailcone.Exit").into_iter().filter(|exit| exit.process.starts_with("holder"));
    assert_eq!(ends.map(|exit| exit.text("signal")).collect::<Vec<_>>(), ["SIGSEGV", "SIGKILL"]);
}

#[test]
fn a_run_whose_keeper_was_killed_too_is_recovered_with_its_end_unknown() {
    let scene = Scene::new();
    let program = scene.build("holder.c", &[]);
    for by_next_run in [false, true] {
        let mut started = Started::new(scene.launcher(&[]).arg(&program).arg("wait"));
        let _input_stays_open = started.launcher.stdin.take();
        started.launcher.kill().unwrap();
        started.launcher.wait().unwrap();
        let early = scene.command(TAILCONE).arg("recover").output().unwrap();
        assert_contains(&String::from_utf8_lossy(&early.stderr), "holder is still running");
        kill(started.program, SIGKILL);
        // It is nobody's child now, and closes its pipes before it is dead.
        let stat = || fs::read_to_string(format!("/proc/{}/stat", started.program));
        eventually("its death", || (!stat().is_ok_and(|stat| !stat.contains(") Z "))).then_some(()));

        let arguments: &[&str] = if by_next_run { &["run", "-o", "next", "--", "true"] } else { &["recover"] };
        let run = scene.finish(scene.command(TAILCONE).args(arguments)).succeeded();
        let exit = run.events.only("tailcone.Exit");
        assert_eq!((exit.text("cause"), exit.number("status")), ("unknown", UNKNOWN_STATUS));
        check_holders(&run);
        check_report(&run, "nobody saw how");
        assert!(scene.is_tidy());
    }
}

/// A memory cgroup under the test's own, removed afterwards.
pub struct Cgroup(PathBuf);

impl Cgroup {
    pub fn limited_to(bytes: i64) -> Self {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap();
        let own = |marker| groups.lines().find_map(|line| Some(line.split_once(marker)?.1));
        let (parent, limits) = match own(":memory:") {
            Some(group) => {
                (format!("/sys/fs/cgroup/memory{group}"), [("memory.limit_in_bytes", bytes), ("memory.swappiness", 0)])
            }
            None => (format!("/sys/fs/cgroup{}", own("0::").unwrap()), [("memory.max", bytes), ("memory.swap.max", 0)]),
        };
        let group = Self(tempfile::Builder::new().prefix("tailcone-test-").tempdir_in(parent).unwrap().keep());
        limits.iter().for_each(|(file, value)| fs::write(group.0.join(file), value.to_string()).unwrap());
        group
    }

    /// A shell command that runs its arguments in the group.
    pub fn entry(&self) -> String {
        format!("echo $$ > {}/cgroup.procs && exec \"$@\"", self.0.display())
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}

#[test]
#[ignore = "needs the right to make a memory cgroup"]
fn a_real_oom_kill_names_the_holder_as_root() {
    let (scene, group) = (Scene::new(), Cgroup::limited_to(300 * MIB));
    scene.build("holder.c", &[]);
    let run = scene.finish(scene.command("sh").args([
        "-c",
        &group.entry(),
        "sh",
        TAILCONE,
        "run",
        "-o",
        "out",
        "./holder",
        "glutton",
    ]));
    assert_eq!((run.status.signal(), run.events.only("tailcone.Exit").text("cause")), (Some(SIGKILL), "out of memory"));
    assert!(run.events.held_by("glutton") > 250 * MIB);
    check_report(&run, "killed by the kernel for lack of memory");
    assert_contains(run.report_line("Verdict:"), "killed at the cgroup's 300 MiB limit; about ");
    assert_contains(run.report_line("Verdict:"), "was held by glutton");
}

#[test]
#[ignore = "needs the right to make a memory cgroup"]
fn an_oom_kill_that_took_the_keeper_too_is_explained_by_recovery_as_root() {
    let (scene, group) = (Scene::new(), Cgroup::limited_to(300 * MIB));
    scene.build("holder.c", &[]);
    // The program kills its keeper first, as the kernel does in a cgroup that dies as one.
    let script = "kill -9 $PPID; exec ./holder glutton";
    let launcher = [TAILCONE, "run", "-o", "out", "sh", "-c", script];
    scene.command("sh").args(["-c", &group.entry(), "sh"]).args(launcher).output().unwrap();
    let run = eventually("the recovery", || {
        let output = scene.command(TAILCONE).arg("recover").output().unwrap();
        (!scene.outputs(".jfr").is_empty()).then(|| scene.collect(output))
    });
    assert_eq!(run.events.only("tailcone.Exit").text("cause"), "out of memory");
    assert_contains(run.report_line("Verdict:"), "killed at the cgroup's 300 MiB limit; about ");
    assert_contains(run.report_line("Verdict:"), "was held by glutton");
}
