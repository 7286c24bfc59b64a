//! Starting, dumping and allocating in a program that links the crate.

use crate::support::{
    Events, GIB, JEMALLOC, MIB, Scene, Started, assert_contains, assert_near, eventually, kill, service, stdout_of,
};

#[test]
fn a_clean_exit_leaves_nothing_unless_asked() {
    let scene = Scene::new();
    for scenario in ["never", "quiet"] {
        stdout_of(&mut scene.service(&[scenario]));
        stdout_of(scene.service(&[scenario]).env_remove("TAILCONE_DIR").env("container", "test"));
        assert!(scene.is_tidy() && scene.outputs("").is_empty());
    }
    let events = scene.finish(&mut scene.service(&["on-exit"])).succeeded().events;
    assert_eq!((events.named("test.Tick").len(), events.only("tailcone.Exit").number("status")), (1, 0));
    assert!(scene.is_tidy());
}

#[test]
fn a_recording_at_exit_takes_the_place_of_no_file_of_an_earlier_process_with_its_id() {
    let scene = Scene::new();
    stdout_of(&mut scene.service(&["on-exit-again"]));
    Events::read(&scene.outputs(".3.jfr")[0]).only("tailcone.Exit");
    assert_eq!(scene.outputs("").iter().filter(|file| std::fs::read(file).unwrap() == b"earlier").count(), 2);
}

#[test]
fn what_was_used_before_the_start_works_after_it() {
    let scene = Scene::new();
    let events = scene.finish(&mut scene.service(&["early"])).succeeded().events;
    assert_eq!(
        (events.only("test.Tick").number("number"), events.only("tailcone.Context").text("label")),
        (1, "entered")
    );
    assert_eq!(events.log("Work"), ["logged", "marked", "marked done"]);
    assert!(events.named("tailcone.Exit").is_empty());
}

#[test]
fn the_next_start_recovers_a_killed_program_with_no_command() {
    let scene = Scene::new();
    let started = Started::new(&mut scene.service(&["ticks", "10", "wait"]));
    kill(started.program, libc::SIGKILL);
    started.finish();
    std::fs::write(scene.path("out/.tailcone-own.jfc"), "not a draft").unwrap();
    let output = scene.service(&["quiet"]).env("PATH", "").output().unwrap();
    assert_eq!(scene.outputs(".jfc").len(), 1);
    assert_contains(&String::from_utf8_lossy(&output.stderr), "recovered from an earlier run");
    assert_eq!(scene.collect(output).succeeded().events.named("test.Tick").len(), 30);
    eventually("the clean-up", || scene.is_tidy().then_some(()));
}

#[test]
fn a_dump_that_cannot_be_written_says_why_and_no_room_is_no_error() {
    let scene = Scene::new();
    let stderr = |command: &mut std::process::Command| {
        let output = command.output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    assert_contains(&stderr(&mut scene.service(&["bad-dump"])), "/no/such/folder/now.jfr: No such file or directory");
    assert_contains(
        &stderr(scene.service(&["bad-dump"]).env("TAILCONE_DIR", "/proc/nowhere")),
        "this program runs unrecorded",
    );
}

#[test]
fn a_forked_child_has_its_own_events_marks_and_context() {
    let scene = Scene::new();
    let events = scene.run(&[], service(), &["fork"]).succeeded().events;
    let ticks = events.named("test.Tick");
    assert_eq!(ticks.iter().map(|tick| tick.number("number")).collect::<Vec<_>>(), [1, 2, 3]);
    assert!(ticks[0].process == ticks[2].process && ticks[0].process != ticks[1].process);
    let context = events.only("tailcone.Context");
    assert_eq!((context.text("label"), &context.process), ("in the child", &ticks[1].process));
    assert_eq!((events.named("tailcone.Process").len(), events.named("tailcone.Exit").len()), (2, 2));
}

fn check_heap(events: &Events, sees_c: bool) {
    assert_eq!(
        (events.allocated_by("service::allocator::large"), events.held_by("service::allocator::large")),
        (8 * MIB, 8 * MIB)
    );
    assert_near("churn", events.allocated_by("service::allocator::churn"), GIB, 10);
    assert_eq!(
        (events.held_by("service::allocator::churn"), events.held_by("service::allocator::from_c")),
        (0, if sees_c { 3 * MIB } else { 0 })
    );
    let large = events.allocation_of(8 * MIB);
    assert_eq!(large.text("objectClass"), "Vec<u64>");
    assert!(!large.functions().iter().any(|name| name.contains("tailcone_core")), "{:?}", large.functions());
    assert_eq!((events.only("tailcone.AllocationFailure").number("size"), events.notices().as_str()), (1 << 60, ""));
}

fn check_allocator(inner: &str, preload: &str) {
    let scene = Scene::new();
    check_heap(
        &scene.finish(scene.service(&["heap"]).env("INNER", inner).env("LD_PRELOAD", preload)).succeeded().events,
        false,
    );
    let mut launcher = scene.launcher(&[]);
    check_heap(
        &scene
            .finish(launcher.arg(service()).arg("heap").env("INNER", inner).env("LD_PRELOAD", preload))
            .succeeded()
            .events,
        true,
    );
}

#[test]
fn the_allocator_counts_each_block_once_alone_and_under_the_launcher() {
    check_allocator("system", "");
    check_allocator("mimalloc", "");
}

#[test]
#[ignore = "needs jemalloc"]
fn the_allocator_works_over_jemalloc() {
    check_allocator("jemalloc", JEMALLOC);
}
