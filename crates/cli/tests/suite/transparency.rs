//! With the launcher in between, the program and its caller see what they would have seen without it.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use libc::{SIGCONT, SIGINT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1};

use crate::support::{Scene, Started, TAILCONE, assert_contains, eventually, kill, stdout_of};

#[test]
fn input_output_and_arguments_are_the_programs_own() {
    let scene = Scene::new();
    std::fs::write(scene.path("input"), b"a\0b\n").unwrap();
    let mut launcher = scene.launcher(&["--quiet"]);
    launcher.args(["sh", "-c", "cat; printf '[%s]' \"$@\" >&2", "sh", "--help", "", "-o", "--"]);
    let run = scene.finish(launcher.stdin(std::fs::File::open(scene.path("input")).unwrap())).succeeded();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("a\0b\n", "[--help][][-o][--]"));
}

#[test]
fn signal_state_descriptors_limits_and_threads_are_inherited_unchanged() {
    let scene = Scene::new();
    for probe in ["grep -E ^(Sig[BI]|Threads|Umask) /proc/self/status", "ls /proc/self/fd", "cat /proc/self/limits"] {
        for setup in ["", "trap '' PIPE HUP; ulimit -Sn 200; exec 0<&- 7</dev/null;"] {
            let through = |launcher: &[&str]| {
                stdout_of(
                    scene
                        .command("sh")
                        .args(["-c", &format!("{setup} exec \"$@\""), "sh"])
                        .args(launcher)
                        .args(probe.split(' ')),
                )
            };
            // Signal 32 is glibc's own, which `posix_spawn` leaves ignored and no program can ask about.
            let unrecorded = through(&[]).replace("SigIgn:\t000000018", "SigIgn:\t000000010");
            assert_eq!(through(&[TAILCONE, "run", "-o", "out", "--"]), unrecorded);
        }
    }
}

#[test]
fn a_reader_sees_the_end_when_the_program_closes_its_output() {
    let scene = Scene::new();
    let mut launcher = scene.launcher(&["--quiet"]);
    let mut launcher = launcher
        .args(["sh", "-c", "exec >&-; read line"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(launcher.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
    assert_eq!(launcher.wait().unwrap().code(), Some(1));
}

fn start_counter(scene: &Scene) -> Started {
    Started::new(scene.launcher(&[]).arg(scene.build("signal_counter.c", &[])).process_group(0))
}

fn children(pid: i32) -> Vec<i32> {
    let list = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    list.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

#[test]
fn each_signal_arrives_once_however_it_was_sent() {
    let scene = Scene::new();
    let mut started = start_counter(&scene);
    let launcher = started.launcher.id() as i32;
    let family = eventually("the witness", || Some(children(launcher)).filter(|children| children.len() == 2));
    // The last is how a service manager signals a cgroup: one process after another.
    for targets in [vec![launcher], vec![-launcher], vec![started.program], [vec![launcher], family].concat()] {
        for signal in [SIGTERM, SIGINT, SIGUSR1, libc::SIGRTMIN() + 3] {
            targets.iter().for_each(|&target| kill(target, signal));
            assert_eq!(started.line(), format!("{signal} 0"), "sent to {targets:?}");
        }
        // This one is forwarded after any second copy of those would have been.
        std::thread::sleep(std::time::Duration::from_millis(300));
        // SAFETY: a plain system call to a process that this test started.
        unsafe {
            libc::sigqueue(
                launcher,
                libc::SIGRTMIN() + 3,
                libc::sigval { sival_ptr: std::ptr::without_provenance_mut(77) },
            )
        };
        assert_eq!(started.line(), format!("{} 77", libc::SIGRTMIN() + 3));
    }
    assert_eq!(scene.collect(started.finish()).succeeded().stdout, "");
}

#[test]
fn the_launcher_stops_and_continues_with_the_program() {
    let scene = Scene::new();
    let started = start_counter(&scene);
    let (launcher, program) = (started.launcher.id() as i32, started.program);
    let is_stopped = |pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ");
    for (target, signal) in [(-launcher, SIGTSTP), (launcher, SIGTSTP), (program, SIGSTOP)] {
        kill(target, signal);
        eventually("both to stop", || (is_stopped(launcher) && is_stopped(program)).then_some(()));
        kill(target, SIGCONT);
        eventually("both to continue", || (!is_stopped(launcher) && !is_stopped(program)).then_some(()));
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    scene.collect(started.finish()).succeeded();
}

#[test]
#[ignore = "needs the right to make a PID namespace"]
fn as_pid_1_a_signal_becomes_the_status_that_a_shell_would_give_as_root() {
    let scene = Scene::new();
    scene.build("holder.c", &[]);
    for own_proc in [&["--mount-proc"][..], &[]] {
        let mut unshare = scene.command("unshare");
        unshare
            .args(["--map-root-user", "--pid", "--fork"])
            .args(own_proc)
            .args([TAILCONE, "run", "-o", "out", "./holder", "signal", "9"]);
        let run = scene.finish(&mut unshare);
        assert_eq!((run.status.code(), run.events.only("tailcone.Exit").text("signal")), (Some(137), "SIGKILL"));
        assert_contains(&run.crash_reports[0], "48.0 MiB  cache");
    }
}

#[test]
#[ignore = "needs musl and AddressSanitizer"]
fn programs_with_another_libc_or_a_sanitizer_still_run() {
    let scene = Scene::new();
    stdout_of(
        scene.command("musl-gcc").args(["-D_GNU_SOURCE", "-o", "with_musl"]).arg(crate::support::source("family.c")),
    );
    scene.build("family.c", &["-fsanitize=address"]);
    for program in ["./with_musl", "./family"] {
        let run =
            scene.finish(scene.launcher(&["--quiet"]).args([program, "exec"]).env("ASAN_OPTIONS", "detect_leaks=0"));
        assert_eq!((run.status.code(), run.stderr.as_str()), (Some(3), ""), "{program}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_program_that_makes_its_own_group_keeps_the_terminal() {
    let scene = Scene::new();
    let tmux = |arguments: &[&str]| {
        stdout_of(scene.command("tmux").env("SHELL", "/bin/sh").args(["-S", "tmux.socket"]).args(arguments))
    };
    let shows = |text: &str| eventually(text, || tmux(&["capture-pane", "-p"]).contains(text).then_some(()));
    tmux(&["new-session", "-d", "timeout --foreground -s KILL 100 bash --norc"]);
    tmux(&[
        "send-keys",
        &format!(
            "{TAILCONE} run -q -o out timeout 50 sh -c 'echo step $((1 + 1)); read x; echo got $x; sleep 50'; echo"
        ),
        "Enter",
    ]);
    // What is typed while the shell still edits its line would have no newline.
    shows("step 2");
    tmux(&["send-keys", "hello", "Enter"]);
    shows("got hello");
    tmux(&["send-keys", "C-c"]);
    eventually("the recording", || scene.outputs(".jfr").pop());
    tmux(&["send-keys", "echo status $((6 * 7))", "Enter"]);
    shows("status 42");
    tmux(&["kill-server"]);
}

#[test]
#[ignore = "needs root's rights"]
fn a_program_can_still_lock_all_its_memory_under_the_usual_limit_as_root() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("heaps.c", &[]), &["lock"]).succeeded();
    assert_eq!(run.events.held_by("kept"), crate::support::MIB);
}
