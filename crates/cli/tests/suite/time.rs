//! Where time goes: locks, CPU samples, slow calls and the keeper's readings.

use std::time::Duration;

use crate::other_readers::check_all_readers;
use crate::support::{Events, MIB, Scene, Started, assert_contains, eventually, service, stdout_of, tool};

/// Short waits by chance, on a busy machine, are not the tests' business.
const LONG_WAITS: &str = "jdk.JavaMonitorEnter#threshold=100 ms";

/// The thread, the class and the owner of each wait.
fn waits(events: &Events) -> Vec<[&str; 3]> {
    let all = events.named("jdk.JavaMonitorEnter").into_iter();
    all.map(|wait| [wait.thread.as_str(), wait.text("monitorClass"), wait.text("previousOwner")]).collect()
}

#[track_caller]
fn assert_samples(found: i64, millis: i64) {
    assert!((found - millis / 10).abs() <= 3 + millis / 200, "{found} samples for {millis} ms");
}

#[test]
fn waits_for_pthread_locks_have_their_caller_and_owner_and_idle_waits_are_left_out() {
    let scene = Scene::new();
    let program = scene.build("waits.c", &[]);
    let run = scene.run(&[], &program, &["locks"]).succeeded();
    let expected = [
        ["locker", "pthread_mutex_t", "waits"],
        ["reader", "pthread_rwlock_t", "waits"],
        ["writer", "pthread_rwlock_t", ""],
    ];
    assert_eq!(waits(&run.events), expected);
    let first = run.events.named("jdk.JavaMonitorEnter")[0];
    assert_eq!((first.functions()[0], first.number("address").to_string()), ("wants_mutex", run.stdout.trim().into()));
    assert!(first.number("duration") > 50_000_000);
    assert_eq!(run.events.texts("jdk.ThreadStart", "parentThread"), ["waits"; 4]);
    assert_eq!(run.events.texts("jdk.ThreadEnd", "thread"), ["locker", "reader", "writer", "idler"]);
    assert_contains(&scene.tailcone(&["view", "contention-by-lock", run.file.to_str().unwrap()]), "wants_mutex");
    for setting in ["jdk.JavaMonitorEnter#threshold=1 h", "jdk.JavaMonitorEnter#enabled=false"] {
        assert!(waits(&scene.run(&["--set", setting], &program, &["locks"]).succeeded().events).is_empty());
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_wait_for_a_cpp_mutex_is_put_down_to_its_caller() {
    let scene = Scene::new();
    let events = scene.run(&[], scene.build("waits.cpp", &[]), &[]).succeeded().events;
    assert_eq!(
        (waits(&events), events.only("jdk.JavaMonitorEnter").functions()[0]),
        (vec![["waits", "std::mutex", "waits"]], "take_order")
    );
}

#[test]
fn waits_for_rusts_locks_are_told_from_idle_ones_in_an_unmodified_binary() {
    let scene = Scene::new();
    let events = scene.run(&["--set", LONG_WAITS], service(), &["std-locks"]).succeeded().events;
    let of = |library: &str| {
        [("mutex", "Mutex"), ("read", "RwLock"), ("write", "RwLock")]
            .map(|(thread, class)| format!("{thread} {library}::{class} "))
    };
    assert_eq!(
        waits(&events).iter().map(|wait| wait.join(" ")).collect::<Vec<_>>(),
        [of("std::sync"), of("parking_lot")].concat()
    );
    let all = events.named("jdk.JavaMonitorEnter");
    assert!(
        all.iter().all(|wait| wait.frames[0].file.as_ref().unwrap().ends_with("service/waits.rs")),
        "{:?}",
        all[0].functions()
    );
    assert_eq!(all[1].number("address"), all[2].number("address"));

    stdout_of(scene.command("strip").arg(service()).args(["-o", "stripped"]));
    let events = scene.run(&[], "./stripped", &["std-locks"]).succeeded().events;
    assert!(waits(&events).is_empty());
    assert_contains(&events.notices(), "waits for Rust's locks in stripped are left out");
}

#[test]
fn the_crates_own_locks_name_the_owner_and_count_once() {
    let scene = Scene::new();
    let expected = [
        ["mutex", "tailcone::sync::Mutex", "service"],
        ["read", "tailcone::sync::RwLock", "service"],
        ["write", "tailcone::sync::RwLock", ""],
    ];
    let alone = scene.finish(scene.service(&["locks"]).env("TAILCONE_SET", LONG_WAITS)).succeeded().events;
    assert_eq!(waits(&alone), expected);
    assert!(alone.named("jdk.JavaMonitorEnter")[0].frames[0].file.as_ref().unwrap().ends_with("service/waits.rs"));
    assert_eq!(waits(&scene.run(&["--set", LONG_WAITS], service(), &["locks"]).succeeded().events), expected);
}

#[test]
fn cpu_samples_add_up_to_each_threads_time_and_interrupt_no_call() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("waits.c", &[]), &["cpu"]).succeeded();
    let in_kernel = run.stdout.lines().next().unwrap().parse().unwrap();
    for (function, millis) in [("burns_long", 1200), ("burns_briefly", 800), ("burns_in_kernel", in_kernel)] {
        assert_samples(run.events.samples_in(function), millis);
    }
    assert!(run.events.named("jdk.ExecutionSample").iter().all(|sample| !sample.is_cut));
    assert!(run.events.texts("jdk.ThreadCPULoad", "user").iter().any(|load| load.parse::<f64>().unwrap() > 0.0));
    assert!(run.events.named("jdk.ThreadCPULoad").iter().any(|load| load.thread == "long"));
    let load = run.events.named("jdk.CPULoad")[0];
    assert!(
        ["jvmUser", "machineTotal"]
            .iter()
            .all(|field| (0.001..=1.0).contains(&load.text(field).parse::<f64>().unwrap()))
    );
    assert!(run.events.named("jdk.ResidentSetSize")[0].number("size") > MIB);
}

#[test]
fn threads_of_a_linked_program_that_record_nothing_are_sampled_once_alone_and_under_the_launcher() {
    let scene = Scene::new();
    assert_samples(
        scene.finish(&mut scene.service(&["cpu"])).succeeded().events.samples_in("service::waits::burn"),
        1500,
    );
    assert_samples(scene.run(&[], service(), &["cpu"]).succeeded().events.samples_in("service::waits::burn"), 1500);
}

#[test]
fn the_programs_own_profiler_and_cancellation_keep_working() {
    let scene = Scene::new();
    assert_samples(
        scene.run(&[], scene.build("waits.c", &[]), &["neighbours"]).succeeded().events.samples_in("burns_briefly"),
        400,
    );
}

#[test]
fn slow_calls_are_recorded_in_the_profile_preset_only() {
    let scene = Scene::new();
    let program = scene.build("waits.c", &[]);
    assert!(scene.run(&[], &program, &["io"]).succeeded().events.named("jdk.SocketRead").is_empty());
    let options = ["--settings", "profile", "--set", "jdk.File*#threshold=0,jdk.SocketWrite#threshold=1 h"];
    let run = scene.run(&options, &program, &["io"]).succeeded();
    let read = run.events.only("jdk.SocketRead");
    assert_eq!(
        (read.text("address"), read.number("port").to_string(), read.number("bytesRead")),
        ("127.0.0.1", run.stdout.trim().into(), 5)
    );
    assert!(
        read.passes_through("slow_io")
            && read.number("duration") > 50_000_000
            && run.events.named("jdk.SocketWrite").is_empty()
    );
    let (write, reads) = (run.events.only("jdk.FileWrite"), run.events.named("jdk.FileRead"));
    assert_eq!((write.text("path"), write.number("bytesWritten")), (scene.path("data.bin").to_str().unwrap(), 777));
    assert_eq!(
        reads.iter().map(|read| [read.number("bytesRead"), read.number("endOfFile")]).collect::<Vec<_>>(),
        [[700, 0], [0, 1]]
    );
    assert_eq!(run.events.only("jdk.FileForce").number("metaData"), 0);
}

#[test]
fn views_show_what_keeps_growing_and_what_was_held_at_the_peak() {
    let scene = Scene::new();
    let mut started = Started::new(
        scene
            .launcher(&["--set", "tailcone.LiveMemorySnapshot#period=50 ms"])
            .arg(scene.build("waits.c", &[]))
            .arg("steps"),
    );
    let is_seen = |pid: &str, function: &str, bytes: i64| {
        let events = scene.dump(pid, &[]);
        events
            .named("tailcone.LiveMemorySnapshot")
            .iter()
            .any(|row| row.passes_through(function) && row.number("bytes") == bytes)
            .then_some(())
    };
    started.step("fill");
    for turn in 1..=12 {
        started.step("leak");
        if turn == 5 {
            started.step("swell");
            eventually("the peak", || is_seen(&started.pid(), "swells", 900 * MIB));
            started.step("shrink");
        }
        eventually("the leak", || is_seen(&started.pid(), "leaks", turn * 4 * MIB));
        std::thread::sleep(Duration::from_millis(200));
    }
    let run = scene.collect(started.finish()).succeeded();
    let view = |name| -> Vec<(String, serde_json::Value)> {
        let rows: Vec<serde_json::Value> =
            serde_json::from_str(&scene.tailcone(&["view", name, "--json", run.file.to_str().unwrap()])).unwrap();
        rows.into_iter().map(|row| (row["Method"].as_str().unwrap_or_default().into(), row)).collect()
    };
    let growth = view("memory-growth");
    assert_eq!(
        (growth.len(), growth[0].0.as_str(), growth[0].1["Held Last"].as_i64()),
        (1, "waits.leaks()", Some(48 * MIB))
    );
    let peak: Vec<_> = view("memory-peak")
        .into_iter()
        .take(3)
        .map(|(method, row)| (method, row["Bytes"].as_i64().unwrap() / MIB))
        .collect();
    assert_eq!(
        peak,
        [("waits.swells()".into(), 900), ("waits.fills_once()".into(), 100), ("waits.leaks()".into(), 20)]
    );
}

/// The names and types of the fields of each event type, as `jfr metadata` prints them.
pub fn declarations(scene: &Scene, file: Option<&std::path::Path>) -> std::collections::BTreeMap<String, Vec<String>> {
    let printed = stdout_of(scene.command(tool("jdk25/bin/jfr")).arg("metadata").args(file));
    let events =
        printed.split("@Name(\"").filter(|class| class.starts_with("jdk.") && class.contains("extends jdk.jfr.Event"));
    let fields = |class: &str| class.lines().filter(|line| line.ends_with(';')).map(String::from).collect();
    events.map(|class| (class.split('"').next().unwrap().into(), fields(class))).collect()
}

#[test]
#[ignore = "needs JDKs, Mission Control and async-profiler's converter"]
fn the_jdks_events_have_its_fields_and_fill_its_views() {
    let scene = Scene::new();
    scene.build("waits.c", &[]);
    let options = ["--settings", "profile", "--set", "jdk.File*#threshold=0,jdk.Socket*#threshold=0"];
    let run = scene.run(&options, "sh", &["-c", "./waits locks && ./waits io && ./waits cpu"]).succeeded();
    let theirs = declarations(&scene, None);
    let ours = declarations(&scene, Some(&run.file));
    assert!(ours.len() > 15);
    ours.iter().for_each(|(name, fields)| assert_eq!(Some(fields), theirs.get(name), "{name}"));
    check_all_readers(&scene, &run.file, &run.events);
    for (view, part) in [
        ("hot-methods", "waits.burn()"),
        ("contention-by-site", "wants_mutex"),
        ("thread-cpu-load", "long"),
        ("cpu-load", "%"),
        ("file-writes-by-path", "777 bytes"),
        ("socket-reads-by-host", "127.0.0.1"),
    ] {
        assert_contains(&stdout_of(scene.command(tool("jdk25/bin/jfr")).args(["view", view]).arg(&run.file)), part);
    }
    stdout_of(
        scene
            .command(tool("jdk25/bin/java"))
            .arg("-jar")
            .arg(tool("jars/jfr-converter.jar"))
            .arg(&run.file)
            .arg("cpu.collapsed"),
    );
    let counts = std::fs::read_to_string(scene.path("cpu.collapsed")).unwrap();
    let total: usize = counts.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum();
    assert_eq!(total, run.events.named("jdk.ExecutionSample").len());
}
