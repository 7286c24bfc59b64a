//! Sampling, its fairness, and failures.

use crate::support::{Events, GIB, JEMALLOC, MIB, Run, Scene, assert_contains, assert_near};

const ENTRY_POINTS: [&str; 9] =
    ["malloc", "calloc", "realloc", "reallocarray", "posix_memalign", "aligned_alloc", "memalign", "valloc", "pvalloc"];

fn check_entry_points(run: Run) {
    let events = run.succeeded().events;
    let failures = events.named("tailcone.AllocationFailure");
    for (index, name) in (0..).zip(ENTRY_POINTS) {
        for size in [MIB + 64 * index, 2 * MIB + 64 * index] {
            let event = events.allocation_of(size);
            assert_eq!((event.name.as_str(), event.text("objectClass")), ("jdk.ObjectAllocationOutsideTLAB", name));
            assert_eq!(event.functions()[..2], ["ask", "main"]);
        }
        let failure = failures[index as usize];
        assert_eq!((failure.text("function"), failure.number("size")), (name, (GIB << 30) + 64 * index));
        assert_eq!(
            (failure.functions()[0], failure.number("alignment")),
            ("ask", [0, 0, 0, 0, 64, 64, 64, 4096, 4096][index as usize])
        );
    }
    assert_eq!(failures.len(), ENTRY_POINTS.len() + 2);
    // A one-byte block that is sampled and then fails to grow would add half a mebibyte, once in 250,000 runs.
    assert_eq!(events.held_by("ask"), (0..9).map(|index| 2 * MIB + 64 * index).sum::<i64>());
    assert_eq!(events.held_by("survives_failed_resize"), 3 * MIB);
    assert_eq!(events.notices(), "");
}

#[test]
fn every_entry_point_is_seen() {
    let scene = Scene::new();
    check_entry_points(scene.run(&[], scene.build("entry_points.c", &[]), &[]));
}

#[test]
fn every_entry_point_is_seen_in_a_program_that_is_not_position_independent() {
    let scene = Scene::new();
    check_entry_points(scene.run(&[], scene.build("entry_points.c", &["-fno-pie", "-no-pie"]), &[]));
}

#[test]
#[ignore = "needs jemalloc"]
fn every_entry_point_is_seen_over_jemalloc_whose_mappings_are_not_counted_again() {
    let scene = Scene::new();
    let run = scene.finish(scene.launcher(&[]).arg(scene.build("entry_points.c", &[])).env("LD_PRELOAD", JEMALLOC));
    assert!(run.events.named("tailcone.LiveMemory").iter().all(|held| held.text("kind") == "heap"));
    check_entry_points(run);
}

#[test]
#[ignore = "needs jemalloc"]
fn jemallocs_own_entry_points_are_seen_too() {
    let scene = Scene::new();
    let events = scene.run(&[], scene.build("mallocx.c", &["-ljemalloc"]), &[]).succeeded().events;
    assert_eq!((events.allocated_by("mixes"), events.held_by("mixes")), (14 * MIB, 5 * MIB));
    assert_eq!(events.allocation_of(5 * MIB).functions()[0], "mixes");
    let failure = events.only("tailcone.AllocationFailure");
    assert_eq!((failure.text("function"), failure.number("alignment")), ("mallocx", 64));
}

/// Each estimate has a standard error of at most 2.2%, so a fair sampler fails once in about 100,000 runs.
fn check_fairness(options: &[&str]) -> usize {
    let scene = Scene::new();
    let events = scene.run(options, scene.build("fairness.c", &[]), &[]).succeeded().events;
    for site in ["tiny", "mixed", "on_beat", "off_beat", "huge"] {
        assert_near(site, events.allocated_by(site), GIB, 10);
    }
    assert_near("noisy", events.allocated_by("noisy"), 2049 * 400 * 100_000, 5);
    events.allocations().count()
}

#[test]
fn sampling_is_fair() {
    assert!(check_fairness(&["--set", "jdk.ObjectAllocationInNewTLAB#throttle=off"]) > 100_000);
}

#[test]
fn sampling_is_fair_by_default() {
    assert!(check_fairness(&[]) < 100_000);
}

#[test]
fn sampling_is_fair_when_throttled_hard_and_in_the_newer_form() {
    let count = check_fairness(&[
        "--set",
        "jdk.ObjectAllocationSample#enabled=true",
        "--set",
        "jdk.ObjectAllocationSample#throttle=50/s",
    ]);
    assert!(count < 6_000, "{count} samples");
}

#[test]
fn a_sample_has_the_size_that_was_asked_for() {
    let scene = Scene::new();
    let events = scene.run(&[], scene.build("heaps.c", &[]), &["small"]).succeeded().events;
    let samples: Vec<_> = events.allocations().filter(|event| event.passes_through("kept")).collect();
    assert!(samples.len() > 1000);
    assert!(
        samples.iter().all(|sample| (sample.number("allocationSize"), sample.number("tlabSize")) == (16_000, 532_329))
    );
}

#[test]
fn a_small_failure_is_recorded_with_no_memory_left() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("heaps.c", &[]), &["exhaust"]).succeeded();
    let failure = run.events.only("tailcone.AllocationFailure");
    assert_eq!((failure.number("size"), failure.functions()[0]), (24, "last_straw"));
    assert!(!failure.is_cut && run.events.held_by("last_straw") > 30 * MIB);
    assert_contains(&run.stderr, "1 allocation failed, the last in last_straw (heaps.c:");
}

#[test]
fn events_that_are_off_are_not_written() {
    let scene = Scene::new();
    let off = "jdk.ObjectAllocationInNewTLAB#enabled=false,tailcone.AllocationFailure#enabled=false,jdk.ObjectAllocationOutsideTLAB#stackTrace=false";
    let events = scene.run(&["--set", off], scene.build("holder.c", &[]), &[]).succeeded().events;
    assert!(
        events.named("jdk.ObjectAllocationInNewTLAB").is_empty()
            && events.named("tailcone.AllocationFailure").is_empty()
    );
    assert!(events.allocations().count() > 50 && events.allocations().all(|event| event.frames.is_empty()));
    assert_eq!(events.held_by("cache"), 48 * MIB);
    let offs = |events: &Events| {
        events.named("jdk.ActiveSetting").iter().filter(|setting| setting.text("value") == "false").count()
    };
    assert_eq!(offs(&events), 3 + offs(&scene.run(&[], "true", &[]).events));
}

fn check_cpp(run: Run) {
    let events = run.succeeded().events;
    let classes = [
        (1_600_000, "std::vector<shop::Order>"),
        (2_000_003, "std::string"),
        (4 * MIB + 512, "std::map<int, shop::Page>"),
        (3_000_003, "operator new"),
        (4 * MIB, "operator new"),
    ];
    for (size, class) in classes {
        assert_eq!(events.allocation_of(size).text("objectClass"), class);
    }
    assert_eq!(events.allocation_of(3_000_003).functions()[..2], ["shop::Catalogue::fill", "main"]);
    assert_near("held", events.held_by("shop::Catalogue::fill"), classes.iter().map(|(size, _)| size).sum(), 4);
    assert_eq!((events.allocated_by("shop::discard"), events.held_by("shop::discard")), (13 * MIB, 0));
    assert_eq!((events.named("tailcone.AllocationFailure").len(), events.notices().as_str()), (2, ""));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn cpp_containers_are_named() {
    let scene = Scene::new();
    check_cpp(scene.run(&[], scene.build("containers.cpp", &[]), &[]));
}

#[test]
#[ignore = "needs a C++ compiler and jemalloc"]
fn cpp_new_is_seen_over_jemalloc_whether_preloaded_or_linked() {
    let scene = Scene::new();
    check_cpp(scene.finish(scene.launcher(&[]).arg(scene.build("containers.cpp", &[])).env("LD_PRELOAD", JEMALLOC)));
    let linked = scene.build("containers.cpp", &["-ljemalloc"]);
    check_cpp(scene.run(&[], &linked, &[]));
    let behind_a_wrapper = scene.run(&[], "env", &[linked.to_str().unwrap()]).succeeded();
    assert_contains(&behind_a_wrapper.stderr, "C++ new in containers goes straight to");
}

#[test]
fn rust_containers_are_named_under_both_manglings() {
    for flags in
        [&["-g"][..], &["-g", "-Csymbol-mangling-version=v0"], &["-g", "-Clto"], &["-Cdebuginfo=line-tables-only"]]
    {
        let scene = Scene::new();
        let run = scene.run(&[], scene.build("containers.rs", flags), &[]).succeeded();
        for (size, class) in [
            (1_600_000, "Vec<Order>"),
            (2_000_002, "String"),
            (4_800_000, "Vec<Order>"),
            (6_553_616, "HashMap<u32, Order>"),
        ] {
            let event = run.events.allocation_of(size);
            assert_eq!(event.text("objectClass"), class, "{flags:?}: {:?}", event.functions());
            assert!(
                event.passes_through("containers::shop::fill")
                    && !event.functions().iter().any(|name| name.contains("__rust_alloc"))
            );
        }
        assert_eq!(run.events.only("tailcone.AllocationFailure").number("size"), 1 << 60);
        assert_contains(&run.stderr, "containers::shop::fill (containers.rs:15)  [HashMap<u32, Order>]");
    }
}
