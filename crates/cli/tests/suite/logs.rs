//! Logs, marks, context and the bridges.

use crate::support::{Scene, Started, TAILCONE, kill, service};

#[test]
fn each_log_keeps_its_latest_whole_entries_whatever_the_others_do() {
    let scene = Scene::new();
    let events = scene.finish(&mut scene.service(&["logs"])).succeeded().events;
    let rare = events.log("Rare");
    assert_eq!(rare[rare.len() - 64..], (36..100).map(|number| format!("rare {number}")).collect::<Vec<_>>());
    assert!(events.log("Busy").len() >= 64 && events.log("Busy").last().unwrap().contains(" 199999 "));
    for entry in events.log("Busy") {
        let [_, number, padding] = entry.split(' ').collect::<Vec<_>>()[..] else { panic!("{entry}") };
        assert_eq!(padding.len(), number.parse::<usize>().unwrap() % 50);
    }
    assert_eq!(events.log("Messages"), ["é".repeat(228) + "…"]);
    assert_eq!(events.log("Work"), ["outer", "step 1", "step 1 done", "step 2", "step 2 unwound", "outer done"]);

    let panic = events.only("tailcone.Panic");
    assert_eq!(panic.text("message"), "step 2 failed");
    assert!(panic.text("location").contains("logs.rs:") && panic.functions()[0].contains("{closure"), "{panic:?}");
    assert!(events.log("Panics")[0].ends_with(": step 2 failed"));
}

#[test]
fn open_marks_and_nested_context_survive_sigkill() {
    let scene = Scene::new();
    let started = Started::new(&mut scene.service(&["open"]));
    kill(started.program, libc::SIGKILL);
    started.finish();
    let events = scene.finish(scene.command(TAILCONE).arg("recover")).events;
    let mark = events.only("tailcone.OpenMark");
    assert_eq!(
        (mark.text("log"), mark.text("message"), mark.thread.as_str()),
        ("Work", "compacting level 2", "service")
    );
    let levels = events
        .named("tailcone.Context")
        .into_iter()
        .map(|level| (level.text("label"), ["depth", "first", "second"].map(|field| level.number(field))));
    assert_eq!(levels.collect::<Vec<_>>(), [("scanning", [0, 0x7f00_1234, i64::MIN]), ("at offset", [1, -1, 2])]);
}

#[test]
fn built_in_logs_note_threads_libraries_and_failures() {
    let scene = Scene::new();
    scene.build_as("plugin.c", "libbeside.so", &["-shared", "-fPIC", "-DNAME=unused", "-DFRAME=1"]);
    let alone = scene.finish(&mut scene.service(&["built-in"])).succeeded().events;
    let launched = scene.run(&[], service(), &["built-in"]).succeeded().events;
    for events in [&alone, &launched] {
        assert_eq!(events.log("Threads"), ["Thread added", "Thread exited"]);
        assert_eq!(events.log("Failed allocations"), [format!("alloc of {} bytes failed", 1_u64 << 60)]);
        assert_eq!(
            events
                .log("Libraries loaded")
                .iter()
                .filter(|entry| entry.starts_with("Loaded ") && entry.contains("libbeside.so"))
                .count(),
            1
        );
        assert!(
            events.named("tailcone.Log").iter().all(|entry| entry.text("log") != "Threads" || entry.thread == "helper")
        );
    }
    assert_eq!(launched.log("Libraries loaded")[0], "Opening ./libbeside.so");
    assert!(launched.log("Libraries unloaded")[0].contains("libbeside.so"));
}

#[test]
fn the_log_and_tracing_crates_are_recorded_with_typed_fields() {
    let scene = Scene::new();
    let events = scene
        .finish(scene.service(&["bridges"]).env("TAILCONE_SET", "tracing.noisy.*#enabled=false"))
        .succeeded()
        .events;
    assert_eq!(
        (events.log("Messages"), events.log("Debug messages")),
        (vec!["WARN service::logs: disk is 93% full"], vec!["DEBUG service::logs: retrying"])
    );
    let [placed, late] = events.named("tracing.shop")[..] else { panic!("expected two events") };
    assert_eq!(
        (placed.number("id"), ["level", "message", "paid"].map(|field| placed.text(field))),
        (7, ["DEBUG", "order placed", "true"])
    );
    assert_eq!(["message", "delay_seconds", "who"].map(|field| late.text(field)), ["", "1.5", "Some(\"me\")"]);
    assert_eq!((late.number("duration_2"), placed.number("duration_2")), (-1, i64::MIN));
    let span = events.only("tracing.shop.db.query");
    assert!(span.number("duration") >= 19_000_000 && span.text("table") == "orders" && span.number("rows") == 3);
    assert!(events.named("tracing.noisy.pool").is_empty() && events.notices().is_empty());
}
