//! Forks, execs and children go into one recording.

use std::collections::HashSet;

use crate::support::{Events, MIB, Scene, assert_contains, eventually};

/// Mebibytes held by each process, in the order of their ends.
fn held_mib(events: &Events, sites: &[&str]) -> Vec<Vec<i64>> {
    let held = |process: &str, site: &str| {
        let rows = events
            .named("tailcone.LiveMemory")
            .into_iter()
            .filter(|held| held.process == process && held.passes_through(site));
        rows.map(|held| held.number("bytes")).sum::<i64>() / MIB
    };
    let mut exits = events.named("tailcone.Exit");
    exits.sort_by_key(|exit| exit.number("pid"));
    exits.iter().map(|exit| sites.iter().map(|site| held(&exit.process, site)).collect()).collect()
}

#[test]
fn a_forked_child_holds_what_it_inherited_and_leaves_its_parent_alone() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("family.c", &[]), &["fork"]).succeeded();
    let mut held = held_mib(&run.events, &["inherited", "freed_by_child", "childs_own"]);
    held.sort();
    assert_eq!(held, [[10, 0, 30], [10, 20, 0]]);
    assert!(run.events.named("tailcone.Exit").iter().any(|exit| exit.text("signal") == "SIGKILL"));
    assert!(run.crash_reports.is_empty());
}

#[test]
fn exec_is_followed_and_forgets_the_old_heap() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("family.c", &[]), &["exec"]);
    assert_eq!(run.status.code(), Some(3));
    assert_eq!(held_mib(&run.events, &["before_exec", "after_exec"]), [[0, 50], [0, 50]]);
    assert_eq!(run.events.allocated_by("before_exec"), 40 * MIB);
    let starts = run.events.named("tailcone.Process");
    assert_eq!((starts.len(), starts.iter().map(|start| &start.process).collect::<HashSet<_>>().len()), (3, 2));
    assert_eq!(run.events.notices(), "");
}

#[test]
fn forking_beside_a_busy_thread_is_safe() {
    let scene = Scene::new();
    let events = scene.run(&[], scene.build("family.c", &[]), &["busy"]).succeeded().events;
    assert_eq!(events.named("tailcone.Exit").len(), 101);
    assert_eq!(events.held_by("childs_own"), 100 * 30 * MIB);
}

#[test]
fn many_children_pass_through_the_spool() {
    let scene = Scene::new();
    scene.build("inlined.c", &[]);
    let run = scene.run(&[], "sh", &["-c", "i=0; while [ $i -lt 300 ]; do ./inlined; i=$((i+1)); done"]).succeeded();
    assert_eq!(run.events.held_by("outer"), 300 * 7 * MIB);
    assert_contains(&run.stderr, "301 processes recorded");
    assert!(scene.outputs("").is_empty());
}

#[test]
fn a_daemon_that_lives_on_gets_a_later_recording() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("family.c", &[]), &["daemon"]).succeeded();
    assert_contains(&run.stderr, "some processes live on");
    std::thread::sleep(std::time::Duration::from_secs(1));
    std::fs::write(scene.path("go"), "").unwrap();
    let later = Events::read(&eventually("the later recording", || scene.outputs(".later.jfr").pop()));
    assert_eq!(later.held_by("childs_own"), 30 * MIB);
    assert_ne!(later.only("tailcone.Exit").number("pid"), run.events.only("tailcone.Exit").number("pid"));
    eventually("the clean-up", || scene.is_tidy().then_some(()));
}

#[test]
fn times_are_those_of_the_wall_clock_with_either_counter() {
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
    for clock in ["tailcone#clock=tsc", "tailcone#clock=monotonic"] {
        let (scene, before) = (Scene::new(), now());
        let events = scene.run(&["--set", clock], "sleep", &["0.3"]).succeeded().events;
        let (start, end) = (events.only("tailcone.Process").time, events.only("tailcone.Exit").time);
        assert!(before < start && start + 299_000_000 < end && end < now(), "{clock}: {before} {start} {end}");
    }
}
