//! What holds for every crash: the handler ends, secrets stay out, and a loop fills nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use crate::crashes::LAUNCHES;
use crate::support::{Scene, Started, TAILCONE, assert_contains, kill, stdout_of};

#[test]
fn a_step_of_the_handler_that_faults_or_hangs_costs_only_its_own_section() {
    let scene = Scene::new();
    let program = scene.build("deaths.c", &[]);
    let sections = ["Registers:", "`balance >= 0' failed", "Limits: ", "3 threads: idle"];
    let mut lost = Vec::new();
    for step in 0..7 {
        for (how, options) in ["fault", "hang"].into_iter().zip(LAUNCHES) {
            let mut launcher = scene.launcher(options);
            let run = scene
                .finish(launcher.arg(&program).arg("assert").env("TAILCONE_TEST_CRASH_STEP", format!("{how}:{step}")));
            assert_eq!(run.status.signal(), Some(libc::SIGABRT));
            assert_contains(run.report_line("Note:"), "the crash handler failed while it was recording");
            let missing: Vec<_> = sections.into_iter().filter(|section| !run.report().contains(section)).collect();
            assert!(missing.len() <= 1, "{how}:{step} cost {missing:?}:\n{}", run.report());
            lost.extend(missing);
        }
    }
    assert!(lost.contains(&"Registers:") && lost.contains(&"3 threads: idle"), "{lost:?}");
}

#[test]
#[ignore = "needs gdb, and core dumps that go to the working folder"]
fn the_core_dump_shows_the_fault_itself() {
    let scene = Scene::new();
    scene.build("deaths.c", &[]);
    for options in LAUNCHES {
        let script = "ulimit -c unlimited && exec ./deaths null";
        scene.finish(scene.launcher(options).args(["sh", "-c", script]));
        let names = scene.path("").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let cores: Vec<_> =
            names.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("core")).collect();
        let [core] = &cores[..] else { panic!("expected one core dump, not {cores:?}") };
        let questions = ["-batch", "-ex", "bt", "-ex", "p $_siginfo._sifields._sigfault.si_addr", "deaths"];
        let seen = stdout_of(scene.command("gdb").args(questions).arg(core));
        assert_contains(seen.lines().find(|line| line.starts_with("#0")).unwrap(), "store_total");
        assert_contains(&seen, "(void *) 0x10");
        fs::remove_file(core).unwrap();
    }
}

#[test]
fn secrets_reach_neither_the_box_nor_the_files_and_only_the_owner_can_read_those() {
    let scene = Scene::new();
    let mut launcher = scene.launcher(&[]);
    launcher.arg(scene.build("holder.c", &[])).args(["wait", "--password", "hunter2", "db://bob:hunter2@host/shop"]);
    let started = Started::new(launcher.env("DATABASE", "hunter2").env("LANG", "C.UTF-8"));
    let check_files = |folder: &str| {
        let listing = stdout_of(scene.command("find").args([folder, "-type", "f", "!", "-name", ".gitignore"]));
        assert!(listing.lines().count() >= 2);
        for path in listing.lines().map(|name| scene.path(name)) {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
            assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("hunter2"), "{path:?}");
        }
    };
    check_files("boxes");
    kill(started.program, libc::SIGABRT);
    let output = started.finish();
    check_files("out");
    let run = scene.collect(output);
    assert_contains(run.report_line("Command:"), "wait --password [redacted] db://bob:[redacted]@host/shop");
    assert_contains(run.report(), "LANG=C.UTF-8");
    assert_contains(run.report_line("Verdict:"), "SIGABRT was sent by");
}

#[test]
fn a_crash_loop_keeps_the_first_deaths_and_the_latest() {
    for options in LAUNCHES {
        let scene = Scene::new();
        let program = scene.build("holder.c", &[]);
        for turn in 0..13 {
            scene.launcher(options).arg(&program).args(["fault", &format!("turn={turn}")]).output().unwrap();
        }
        let turn_of = |report| {
            let text = fs::read_to_string(report).unwrap();
            text.split_once("turn=").unwrap().1.lines().next().unwrap().parse().unwrap()
        };
        let mut turns: Vec<u32> = scene.outputs(".crash.txt").iter().map(turn_of).collect();
        turns.sort();
        assert_eq!((&turns[..], scene.outputs(".jfr").len()), (&[0, 1, 2, 6, 7, 8, 9, 10, 11, 12][..], 10));
        assert!(scene.is_tidy());
    }
}

#[test]
fn a_stripped_binary_gets_its_symbols_later_but_only_from_its_own_debug_file() {
    let scene = Scene::new();
    let program = scene.build("deaths.c", &[]);
    scene.build_as("deaths.c", "other", &["-O1"]);
    let whole = scene.run(&[], &program, &["null"]);
    stdout_of(scene.command("objcopy").args(["--only-keep-debug", "deaths", "kept-elsewhere"]));
    stdout_of(scene.command("strip").arg("deaths"));
    let run = scene.run(&[], &program, &["null"]);
    assert!(!run.report().contains("store_total"));

    let before = fs::read(&run.file).unwrap();
    let refused = scene.command(TAILCONE).arg("symbolize").arg(&run.file).arg("other").output().unwrap();
    assert_contains(&String::from_utf8_lossy(&refused.stderr), "build id");
    assert!(!refused.status.success() && fs::read(&run.file).unwrap() == before);

    fs::write(scene.path("cut.jfr"), [&before[..], &before[..100]].concat()).unwrap();
    assert_contains(&scene.refusal(&["symbolize", "cut.jfr", "kept-elsewhere"]), "with -o");

    // The stripped binary is in the working folder, and has the same build id.
    stdout_of(scene.command(TAILCONE).arg("symbolize").arg(&run.file).args(["kept-elsewhere", "."]));
    let report = stdout_of(scene.command(TAILCONE).arg("report").arg(&run.file));
    assert_contains(&report, whole.report_line("Verdict:"));
    assert_contains(&report, whole.report_line("Signature:"));
}
