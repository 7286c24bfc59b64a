//! Programs that are careless or confined, and outsiders who meddle with a box.

use std::os::unix::process::ExitStatusExt;

use crate::support::{Scene, Started, TAILCONE, assert_contains, eventually, service, stdout_of};

#[test]
fn a_signal_stack_that_is_too_small_or_gone_is_not_written_to() {
    let scene = Scene::new();
    let program = scene.build("careless.c", &[]);
    for how in ["tiny", "freed", "unmapped", "local"] {
        assert!(scene.run(&[], &program, &["signal-stack", how]).succeeded().events.samples_in("spin") > 2, "{how}");
    }
}

#[test]
fn sampling_goes_on_after_a_cancellation_that_is_put_off() {
    let scene = Scene::new();
    assert!(scene.run(&[], scene.build("careless.c", &[]), &["cancel"]).succeeded().events.samples_in("spin") > 2);
}

#[test]
fn a_report_cuts_no_transfer_short() {
    let scene = Scene::new();
    let started = Started::new(scene.launcher(&[]).arg(scene.build("careless.c", &[])).arg("transfers"));
    eventually("both to wait", || {
        let calls = std::fs::read_dir(format!("/proc/{}/task", started.program)).unwrap();
        let calls = calls.map(|thread| std::fs::read_to_string(thread.unwrap().path().join("syscall")).unwrap());
        (calls.filter(|call| ["1 ", "45 "].iter().any(|number| call.starts_with(number))).count() == 2).then_some(())
    });
    let report = scene.tailcone(&["report", &started.pid()]);
    assert_contains(&report, "were not asked for their stacks");
    assert_contains(&report, "transfers");
    scene.collect(started.finish()).succeeded();
}

#[test]
fn a_seccomp_filter_that_would_be_fatal_ends_the_recording_and_not_the_program() {
    let scene = Scene::new();
    let program = scene.build("careless.c", &[]);
    for (how, call) in [("strict", "almost everything"), ("allows", "getpid"), ("kills", "socket"), ("execs", "socket")]
    {
        let run = scene.run(&[], &program, &["sandbox", how]).succeeded();
        assert_contains(
            &run.events.notices(),
            &format!("stopped recording when it installed a seccomp filter that may forbid {call}"),
        );
    }
    assert_eq!(scene.run(&[], &program, &["sandbox", "crashes"]).status.signal(), Some(libc::SIGSEGV));
    let events = scene.run(&[], &program, &["sandbox", "refuses"]).succeeded().events;
    assert!(events.allocated_by("churn") > 0 && events.notices().is_empty());
    assert!(scene.service(&["sandbox"]).status().unwrap().success() && scene.is_tidy());
    let run = scene.run(&[], crate::support::service(), &["sandbox"]).succeeded();
    assert_contains(&run.events.notices(), "stopped recording");
}

#[test]
fn the_system_calls_in_the_manual_are_all_that_recording_needs() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/promises.md")).unwrap();
    let rows = manual.lines().filter(|line| line.starts_with("| Must work") || line.starts_with("| May fail"));
    let calls: String =
        rows.flat_map(|row| row.split('`').skip(1).step_by(2)).map(|call| format!("SYS_{call},")).collect();
    let scene = Scene::new();
    let program = scene.build("careless.c", &[&format!("-DRECORDER_CALLS={calls}")]);
    let run = scene.run(&["--settings", "profile"], &program, &["sandbox", "allows"]).succeeded();
    assert!(
        run.events.notices().is_empty()
            && run.events.samples_in("spin") > 2
            && run.events.named("tailcone.Exit").len() == 2
    );
    assert_contains(scene.run(&[], &program, &["sandbox", "crashes"]).report_line("Verdict:"), "null pointer");
    let keeperless = scene.launcher(&["--exec"]).arg(&program).args(["sandbox", "allows"]).status().unwrap();
    assert!(keeperless.success() && scene.is_tidy());
}

#[test]
fn a_box_that_is_truncated_or_deleted_costs_only_its_history() {
    let scene = Scene::new();
    let program = scene.build("careless.c", &[]);
    for (meddling, how) in [("truncate -s 0", ""), ("truncate -s 8192", "handles"), ("rm", "")] {
        let started = Started::new(scene.launcher(&[]).arg(&program).args(["busy", how]));
        // By then the keeper has it open.
        std::thread::sleep(std::time::Duration::from_millis(300));
        stdout_of(scene.command("sh").args(["-c", &format!("{meddling} boxes/*/*.box")]));
        let run = scene.collect(started.finish()).succeeded();
        assert!(run.crash_reports.is_empty());
        match meddling {
            "rm" => assert!(run.events.samples_in("spin") > 0),
            _ => assert_contains(&run.events.notices(), "its box"),
        }
    }
}

#[test]
#[ignore = "needs gdb"]
fn a_box_that_is_cut_in_the_middle_of_a_sample_kills_nothing() {
    let scene = Scene::new();
    scene.build("careless.c", &[]);
    let service = service().display().to_string();
    // The second has Rust's small signal stack, which the handler leaves.
    let launched = [TAILCONE, "run", "--exec", "./careless", "signal-stack", "roomy"];
    for (busy_in, program) in [("spin", &launched[..]), ("burn", &[&service, "cpu"])] {
        let steps = [
            "handle SIG32 SIGBUS nostop noprint pass",
            "set breakpoint pending on",
            &format!("tbreak {busy_in}"),
            "run",
            "delete",
            "rbreak capture_interrupted",
            "continue",
            "delete",
            "shell truncate -s 0 boxes/*/*.box && echo was cut",
            "continue",
        ];
        let mut gdb = scene.command("gdb");
        gdb.args(["-batch", "-nx"]).args(steps.iter().flat_map(|step| ["-ex", step])).arg("--args").args(program);
        let seen = stdout_of(&mut gdb);
        assert_contains(seen.split_once("was cut").expect(&seen).1, "[Inferior 1 (process ");
    }
}

#[test]
fn a_dump_goes_through_a_pipe_or_a_link_and_a_change_reaches_later_children() {
    let scene = Scene::new();
    let script = format!("echo $$; read _; {} live", scene.build("careless.c", &[]).display());
    let started = Started::new(scene.launcher(&[]).args(["sh", "-c", &script]));
    std::os::unix::fs::symlink("/proc/self/fd/1", scene.path("stdout")).unwrap();
    assert!(
        scene.tailcone(&["dump", &started.pid(), "-o", "stdout"]).starts_with("FLR")
            && scene.path("stdout").is_symlink()
    );
    scene.tailcone(&["set", &started.pid(), "jdk.ExecutionSample#enabled=false"]);
    // The keeper passes it on as soon as it meets the child.
    let events = scene.collect(started.finish()).succeeded().events;
    assert!(events.texts("jdk.ActiveSetting", "value").contains(&"false") && events.samples_in("spin") < 10);
}
