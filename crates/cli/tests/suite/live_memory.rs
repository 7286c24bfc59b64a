//! Who holds the memory.

use std::collections::HashSet;

use crate::support::{GIB, MIB, Scene, assert_near};

#[test]
fn small_blocks_are_estimated_and_freed_ones_are_gone() {
    let scene = Scene::new();
    let events = scene.run(&[], scene.build("heaps.c", &[]), &["small"]).succeeded().events;
    let held = events.only("tailcone.LiveMemory");
    assert_eq!(held.functions()[0], "kept");
    assert_near("bytes", held.number("bytes"), GIB, 10);
    assert_near("blocks", held.number("blocks"), GIB / 16_000, 10);
}

#[test]
fn a_heap_of_100_gb_is_followed() {
    let scene = Scene::new();
    let program = scene.build("heaps.c", &[]);
    for (throttle, percent) in [("off", 0), ("10000/s", 2)] {
        let events = scene
            .run(&["--set", &format!("jdk.ObjectAllocationInNewTLAB#throttle={throttle}")], &program, &["vast"])
            .succeeded()
            .events;
        assert_near("kept", events.held_by("kept"), 75_000_000_000, percent);
        assert_eq!(events.held_by("dropped"), 0);
    }
}

#[test]
fn nothing_is_left_when_threads_have_freed_all_of_each_others_blocks() {
    let scene = Scene::new();
    let options = ["--set", "tailcone#sampleGap=4 KiB,jdk.ObjectAllocationInNewTLAB#throttle=off"];
    let events = scene.run(&options, scene.build("heaps.c", &[]), &["swap"]).succeeded().events;
    assert!(events.allocations().count() > 20_000);
    assert_eq!(events.held_by("swap_blocks"), 0);
}

#[test]
fn more_threads_than_lanes_keep_their_events_and_names_on_the_smallest_stacks() {
    let scene = Scene::new();
    let events = scene.run(&[], scene.build("heaps.c", &[]), &["crowd"]).succeeded().events;
    let names: HashSet<_> =
        events.allocations().filter(|event| event.passes_through("kept")).map(|event| event.thread.clone()).collect();
    assert_eq!(names, (1..=600).map(|number| format!("worker-{number}")).collect());
    assert_eq!(events.held_by("kept"), 600 * MIB);
}

#[test]
fn anonymous_mappings_are_a_kind_of_their_own_and_exact() {
    let scene = Scene::new();
    let events = scene.run(&[], scene.build("mappings.c", &[]), &[]).succeeded().events;
    let sites = "whole_8 unmapped_0 holed_7 reserved_0 committed_3 before_growth_0 grown_20 covered_by_file_4 many_small_2 racing_0 heap_0";
    for site in sites.split(' ') {
        let held = events
            .named("tailcone.LiveMemory")
            .into_iter()
            .filter(|held| held.text("kind") == "mapped" && held.passes_through(site));
        let expected = site.rsplit('_').next().unwrap().parse::<i64>().unwrap() * MIB;
        assert_eq!(held.map(|held| held.number("bytes")).sum::<i64>(), expected, "{site}");
    }
    assert_eq!(events.allocation_of(8 * MIB).text("objectClass"), "mmap");
    assert_eq!(events.only("tailcone.AllocationFailure").text("function"), "mmap");
}
