//! Each kind of death gets its verdict, and the process dies as it would have.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::support::{Run, Scene, assert_contains, service};

/// With a keeper, and without.
pub const LAUNCHES: [&[&str]; 2] = [&[], &["--exec"]];

/// What the program printed, without the recorder's lines, and the thread ids and backtraces that Rust prints.
fn own_messages(stderr: &str) -> String {
    let lines = stderr.lines().take_while(|line| !line.starts_with("tailcone:"));
    lines
        .filter(|line| !line.starts_with(' '))
        .flat_map(str::chars)
        .filter(|character| !character.is_ascii_digit())
        .collect()
}

/// Runs a death, which must look from outside as it does in `plain`, and have all these parts in its verdict.
#[track_caller]
fn check(scene: &Scene, plain: &mut Command, recorded: &mut Command, verdict: &[&str]) -> Run {
    let (plain, run) = (plain.output().unwrap(), scene.finish(recorded));
    assert_eq!((run.status.code(), run.status.signal()), (plain.status.code(), plain.status.signal()), "{recorded:?}");
    assert_eq!(own_messages(&run.stderr), own_messages(&String::from_utf8_lossy(&plain.stderr)), "{recorded:?}");
    for part in verdict {
        assert!(run.report_line("Verdict:").contains(part), "{part:?} is not in the verdict of:\n{}", run.report());
    }
    assert!(run.report().lines().count() < 300 && !run.report().contains("\nNote:"), "{}", run.report());
    assert!(scene.is_tidy(), "{recorded:?}");
    run
}

fn check_launched(source: &str, flags: &[&str], deaths: &[(&str, &[&str])]) -> Vec<Run> {
    let scene = Scene::new();
    let program = scene.build(source, flags);
    let both = |&(how, verdict)| {
        let [kept, alone] = LAUNCHES.map(|options| {
            check(&scene, scene.command(&program).arg(how), scene.launcher(options).arg(&program).arg(how), verdict)
        });
        assert_eq!(kept.report_line("Signature:"), alone.report_line("Signature:"));
        kept
    };
    deaths.iter().map(both).collect()
}

#[test]
fn each_fault_of_a_c_program_is_named_with_its_place() {
    let runs = check_launched(
        "deaths.c",
        &[],
        &[
            ("null", &["null pointer dereference: a write at 0x10 in store_total (deaths.c:22), on thread deaths"]),
            ("null-call", &["call through a null pointer in null_call"]),
            ("read-only", &["invalid write at 0x", "read-only", "in read_only_write"]),
            ("bus", &["read of a page that its file lacks", "/short", "in past_file_end"]),
            ("ill", &["illegal", "in illegal"]),
            ("fpe", &["integer divi", "in divide"]),
            ("trap", &["in breakpoint"]),
            ("sys", &["a filter forbids system call 140", "in forbidden_call"]),
            ("in-malloc", &["null pointer dereference", "in corrupt_heap"]),
            ("race", &["null pointer dereference", "in store_total"]),
            ("exhaust", &["null pointer dereference", "in hoard", "just after malloc of 1.00 MiB failed"]),
        ],
    );
    let signatures: std::collections::HashSet<_> = runs.iter().map(|run| run.report_line("Signature:")).collect();
    assert_eq!(signatures.len(), runs.len());
    for run in &runs {
        assert_contains(run.report(), "3 threads: idle (");
    }
}

#[test]
fn a_busy_thread_is_waited_for_and_only_a_living_one_is_missed() {
    let verdict = &["read-only anonymous memory, in read_only_write"][..];
    let runs = check_launched("bystanders.c", &[], &[("late", verdict), ("ending", verdict), ("main-ended", verdict)]);
    assert_contains(runs[0].report(), "  at late ");

    let scene = Scene::new();
    let run = scene.run(&[], scene.build("bystanders.c", &[]), &["deaf"]);
    assert_eq!(run.report_line("Note:"), "1 of the 1 other threads did not give their stack in time.");
}

#[test]
fn aborts_come_with_the_c_librarys_message() {
    check_launched(
        "deaths.c",
        &[],
        &[
            ("abort", &["abort was called in give_up"]),
            ("assert", &["assertion `balance >= 0' failed in check_balance"]),
            ("double-free", &["\"free(): double free detected in tcache 2\" in free_twice"]),
        ],
    );
}

#[test]
fn stack_overflows_name_the_recursion_on_any_thread() {
    let runs = check_launched(
        "deaths.c",
        &[],
        &[
            ("overflow", &["stack overflow in thread deaths, recursing through parse_list, parse_value"]),
            ("thread-overflow", &["stack overflow in thread worker-3, recursing through parse_list, parse_value"]),
        ],
    );
    assert_contains(runs[0].report(), "... those 2 frames ");
}

#[test]
fn a_programs_own_handlers_run_and_the_first_fault_is_shown() {
    let first_fault = &["null pointer dereference: a write at 0x10 in store_total"][..];
    check_launched(
        "deaths.c",
        &[],
        &[
            ("reraise", first_fault),
            ("one-shot", first_fault),
            ("recovered-then-real", first_fault),
            ("bad-handler", first_fault),
            ("abort-handler", &["abort was called in give_up"]),
        ],
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn an_uncaught_exception_is_named_with_where_it_was_thrown() {
    check_launched(
        "deaths.cpp",
        &[],
        &[
            ("uncaught", &["uncaught C++ exception shop::OutOfStock, thrown in shop::reserve"]),
            ("bad-alloc", &["out of memory: ", "of 1.00 EiB failed in shop::stock_up"]),
            ("caught", &["abort was called in shop::apologize"]),
        ],
    );
}

const RUST_DEATHS: [(&str, &[&str]); 7] = [
    ("panic", &["panic at ", "deaths.rs:12:5, \"index out of bounds: the len is 2 but the index is 7\"", "find_order"]),
    ("cannot-unwind", &["the len is 0", "find_order"]),
    ("overflow", &["stack overflow in thread ", "::parse_value"]),
    ("thread-overflow", &["stack overflow in thread worker-3, recursing through ", "::parse_value"]),
    ("allocation", &["out of memory: ", "of 1.00 EiB failed in ", "reserve_everything"]),
    ("null", &["null pointer dereference: a read at 0x8 in ", "follow_null"]),
    ("abort", &["abort was called in ", "::die"]),
];

#[test]
fn a_rust_program_that_knows_nothing_of_the_recorder_is_explained() {
    check_launched("deaths.rs", &["-g"], &RUST_DEATHS);
    check_launched("deaths.rs", &["-Cpanic=abort"], &RUST_DEATHS[..1]);
}

#[test]
fn a_program_that_links_the_crate_is_explained_with_its_marks_and_context_and_no_command() {
    let scene = Scene::new();
    for (how, verdict) in RUST_DEATHS {
        let plain = || {
            let mut command = scene.command(service());
            command.args(["die-unrecorded", how]);
            command
        };
        let alone = check(&scene, &mut plain(), scene.service(&["die", how]).env("PATH", ""), verdict);
        let launched = LAUNCHES.map(|options| {
            check(&scene, &mut plain(), scene.launcher(options).arg(service()).args(["die", how]), verdict)
        });
        for run in launched.iter().chain([&alone]) {
            assert_contains(run.report(), "  Open mark: Work: compacting level 2");
            assert_contains(run.report(), "  Context: scanning 2130711092 (0x7f001234) > at offset -1 2\n");
        }
    }
}

#[test]
fn a_panic_or_a_fault_that_is_survived_makes_no_report() {
    let scene = Scene::new();
    let (c, rust) = (scene.build("deaths.c", &[]), scene.build_as("deaths.rs", "rust", &[]));
    for (program, how, status) in
        [(&c, "recovered", 0), (&c, "calm", libc::SIGSEGV), (&rust, "survived-panic", 0), (&rust, "exit-101", 101)]
    {
        let run = scene.run(&[], program, &[how]);
        assert_eq!((run.status.code(), run.crash_reports.len()), (Some(status), 0), "{how}");
        assert_eq!(scene.launcher(&["--exec"]).arg(program).arg(how).output().unwrap().status.code(), Some(status));
        assert!(scene.outputs("").is_empty() && scene.is_tidy(), "{how}");
    }
    assert!(scene.service(&["die", "survived-panic"]).output().unwrap().status.success());
    assert!(scene.outputs("").is_empty() && scene.is_tidy());
}

#[test]
fn a_child_that_only_forked_or_ran_under_system_gets_its_own_report() {
    let scene = Scene::new();
    let program = scene.build("deaths.c", &[]);
    for how in ["forked", "system"] {
        for options in LAUNCHES {
            assert!(scene.launcher(options).arg(&program).arg(how).output().unwrap().status.success());
            let [report] = &scene.outputs(".crash.txt")[..] else {
                panic!("{how} {options:?}: {:?}", scene.outputs(""))
            };
            assert_contains(&std::fs::read_to_string(report).unwrap(), "a write at 0x10 in store_total");
            scene.outputs("").iter().for_each(|file| std::fs::remove_file(file).unwrap());
        }
    }
}

#[test]
#[ignore = "needs the right to make a PID namespace"]
fn the_first_process_of_a_namespace_dies_as_it_would_have_as_root() {
    let scene = Scene::new();
    let program = scene.build("deaths.c", &[]);
    let in_namespace = || {
        let mut command = scene.command("unshare");
        command.args(["--map-root-user", "--pid", "--fork", "--mount-proc"]);
        command
    };
    for (how, verdict) in [("null", "null pointer dereference"), ("abort", "abort was called in give_up")] {
        let launcher = [crate::support::TAILCONE, "run", "-o", "out", "--exec"];
        let run = check(
            &scene,
            in_namespace().arg(&program).arg(how),
            in_namespace().args(launcher).arg(&program).arg(how),
            &[verdict],
        );
        assert_contains(run.report().lines().next().unwrap(), "(pid 1)");
    }
}
