//! The instruments for runtimes: the C API, the Boehm collector, compiled code and native libraries.

use crate::other_readers::check_all_readers;
use crate::support::{Events, GIB, MIB, Run, Scene, assert_contains, assert_near, stdout_of, tool};

/// What JDK 25's own view shows.
pub fn jdk_view(scene: &Scene, run: &Run, view: &str) -> String {
    stdout_of(scene.command(tool("jdk25/bin/jfr")).args(["view", "--width", "200", view]).arg(&run.file))
}

fn use_api(scene: &Scene) -> Run {
    scene.run(&[], scene.build_with_api("vm_api.c"), &[]).succeeded()
}

#[test]
fn a_metaspace_failure_has_native_frames_up_to_the_first_managed_one_and_says_what_is_uncertain() {
    let events = use_api(&Scene::new()).events;
    let failures = events.named("jdk.MetaspaceAllocationFailure");
    assert_eq!(failures[0].functions(), ["parses", "builtin", "inner"]);
    assert_eq!(
        (failures[0].frames[2].file.as_deref(), failures[0].frames[2].line),
        (Some("bad\u{fffd}.script"), Some(7))
    );
    assert_eq!(failures[1].functions()[..3], ["parses", "interprets", "main"]);
    assert_eq!(
        failures[2].functions(),
        ["parses", "(a stack that was taken later than its event)", "builtin", "inner"]
    );
    assert!(failures[3].functions().ends_with(&[
        "_start",
        "(managed frames, whose place among the native ones is unknown)",
        "builtin",
        "inner"
    ]));
    let facts = |index: usize| {
        (
            ["classLoader", "metadataType", "metaspaceObjectType"].map(|field| failures[index].text(field)),
            ["hiddenClassLoader", "size"].map(|field| failures[index].number(field)),
        )
    };
    assert_eq!([facts(0), facts(1)], [(["app", "Metadata", "Method"], [1, 1]), (["app", "Class", "Method"], [0, 2])]);
}

#[test]
fn refills_add_up_and_keep_the_size_that_was_asked_for_and_code_has_the_name_of_its_time() {
    let events = use_api(&Scene::new()).events;
    assert_near("refills", events.allocated_by("inner"), GIB, 10);
    assert!(
        events
            .allocations()
            .filter(|sample| sample.passes_through("inner"))
            .all(|sample| (sample.number("allocationSize"), sample.text("objectClass")) == (16, "Pair"))
    );
    let callers: Vec<_> = events
        .allocations()
        .filter(|block| block.passes_through("called_by_compiled_code"))
        .map(|block| block.functions()[1])
        .collect();
    assert_eq!((&callers[..2], &callers[2][..2]), (&["first", "second"][..], "0x"));
    assert!(events.allocation_of(5 * MIB).is_cut);
    assert_eq!(
        ["jdk.GarbageCollection", "jdk.YoungGarbageCollection", "jdk.ExecuteVMOperation"]
            .map(|name| events.named(name).len()),
        [1, 1, 1]
    );
}

#[test]
fn a_runtime_that_faults_at_a_crash_costs_only_its_frames() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build_with_api("vm_api.c"), &["crash"]);
    assert_contains(run.report_line("Verdict:"), "abort was called in main");
    assert_contains(run.report(), "failed while it was recording the managed frames");
}

#[test]
#[ignore = "needs JDKs, Mission Control and async-profiler's converter"]
fn misuse_of_the_api_leaves_a_recording_that_reads_alike_everywhere_and_survives_symbolizing() {
    let scene = Scene::new();
    let run = use_api(&scene);
    let printed = check_all_readers(&scene, &run.file, &run.events);
    _ = scene.command(crate::support::TAILCONE).arg("symbolize").arg(&run.file).args(["-o", "again.jfr"]).output();
    let again = Events::read(&scene.path("again.jfr"));
    assert_eq!(check_all_readers(&scene, &scene.path("again.jfr"), &again), printed);
}

#[test]
#[ignore = "needs the Boehm collector"]
fn the_boehm_collector_is_recorded_and_the_programs_callbacks_keep_working() {
    let scene = Scene::new();
    for flags in [&["-lgc"][..], &["-lgc", "-no-pie", "-fno-pic", "-Wl,-z,now"]] {
        let run = scene.run(&[], scene.build("boehm.c", flags), &[]).succeeded();
        let (events, collections) = (&run.events, run.events.named("jdk.GarbageCollection"));
        assert_eq!(
            (collections.len().to_string(), events.named("jdk.GCHeapSummary").len()),
            (run.stdout.trim().into(), 2 * collections.len())
        );
        assert_eq!(events.texts("jdk.ExecuteVMOperation", "operation"), vec!["Stop the world"; collections.len()]);
        assert!(
            collections
                .iter()
                .all(|collection| (1..=collection.number("duration")).contains(&collection.number("longestPause")))
        );
        assert_eq!(collections.last().unwrap().text("cause"), "Requested");
        let forcing = events.named("jdk.AllocationRequiringGC");
        let forced = |id| {
            collections
                .iter()
                .any(|collection| (collection.number("gcId"), collection.text("cause")) == (id, "Allocation Failure"))
        };
        assert!(forcing.iter().all(|request| forced(request.number("gcId"))
            && request.passes_through("large_objects") == (request.number("size") == 8 * MIB + 1)));
        assert!(forcing.iter().any(|request| request.passes_through("large_objects")));

        let managed = |site: &'static str| {
            events
                .allocations()
                .filter(move |sample| sample.functions()[0] == site && sample.text("objectClass") != "mmap")
        };
        for (site, size, total) in [
            ("small_objects", 48, 512 * MIB),
            ("medium_objects", 1000, 512 * MIB),
            ("large_objects", 8 * MIB + 1, 320 * MIB),
        ] {
            assert_near(site, managed(site).filter_map(|sample| sample.weight()).sum(), total, 15);
            assert!(managed(site).all(|sample| (size - 8..=size).contains(&sample.number("allocationSize"))), "{site}");
        }
        let failures: Vec<_> = events
            .named("tailcone.AllocationFailure")
            .iter()
            .map(|failure| (failure.functions()[0], failure.number("size")))
            .collect();
        assert_eq!(failures, [("too_much", GIB), ("too_much", 2 * GIB)]);
    }
}

#[test]
#[ignore = "needs Guile and a JDK"]
fn guile_agrees_with_its_own_statistics_and_fills_the_jdks_views() {
    let scene = Scene::new();
    let script = "(define (churn n) (when (> n 0) (iota 1000) (make-vector 300 0) (churn (- n 1)))) (churn 40000) (gc)
        (for-each (lambda (key) (display (assq-ref (gc-stats) key)) (newline)) '(gc-times heap-total-allocated heap-size))";
    let run = scene.run(&[], "guile-3.0", &["--no-auto-compile", "-c", script]).succeeded();
    let [times, allocated, heap] = run.stdout.lines().map(|line| line.parse::<i64>().unwrap()).collect::<Vec<_>>()[..]
    else {
        panic!("{}", run.stdout)
    };
    let events = &run.events;
    assert_eq!(events.named("jdk.GarbageCollection").len() as i64, times);
    let managed = events.allocations().filter(|sample| sample.text("objectClass").contains("object"));
    assert_near("all objects", managed.filter_map(|sample| sample.weight()).sum(), allocated, 12);
    assert!((1..=heap).contains(&events.named("jdk.GCHeapSummary").pop().unwrap().number("heapUsed")));
    assert_contains(events.log("GC Heap History").last().unwrap(), &format!("After GC {times} (Boehm, Requested)"));
    assert!(
        events
            .log("VM Operations")
            .ends_with(&["Executing VM operation: Stop the world", "Executing VM operation: Stop the world done"])
    );
    assert_eq!(jdk_view(&scene, &run, "gc").matches("Old Garbage Collection").count() as i64, times);
    assert_contains(&jdk_view(&scene, &run, "vm-operations"), "Stop the world");
    assert_contains(&jdk_view(&scene, &run, "gc-pauses"), "Number of Pauses");
}

#[test]
#[ignore = "needs Node.js"]
fn compiled_code_is_named_from_a_perf_map() {
    let scene = Scene::new();
    let script =
        "function spinsHere() { let sum = 0; for (let i = 0; i < 1e6; i++) sum = (sum + i * i) % 7; return sum }
        for (const end = Date.now() + 700; Date.now() < end;) spinsHere(); console.log(process.pid)";
    let run = scene.run(&[], "node", &["--perf-basic-prof", "-e", script]).succeeded();
    std::fs::remove_file(format!("/tmp/perf-{}.map", run.stdout.trim())).unwrap();
    assert!(
        run.events
            .named("jdk.ExecutionSample")
            .iter()
            .filter(|sample| sample.functions()[0].contains("spinsHere"))
            .count()
            > 5
    );
}

#[test]
fn a_library_that_comes_back_as_another_build_is_redefined() {
    let scene = Scene::new();
    for (name, id) in [("one.so", "0x1111111111111111"), ("two.so", "0x2222222222222222")] {
        scene.build_as(
            "plugin.c",
            name,
            &["-shared", "-fPIC", "-DNAME=plugin", "-DFRAME=16", &format!("-Wl,--build-id={id}")],
        );
    }
    let events = scene
        .run(&[], scene.build("reloads.c", &[]), &["one.so", "one.so", "two.so", "two.so", "one.so"])
        .succeeded()
        .events;
    assert_eq!(
        events.log("Classes redefined").iter().map(|entry| entry.rsplit('/').next().unwrap()).collect::<Vec<_>>(),
        ["plugin.so, count=1", "plugin.so, count=2"]
    );
    assert_eq!((events.named("jdk.ClassRedefinition").len(), events.log("Libraries unloaded").len()), (2, 5));
}
