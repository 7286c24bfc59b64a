//! The C API, built as the manual says.

use crate::support::{Events, MIB, Scene, TAILCONE, assert_contains};

fn check_c(events: &Events) {
    let order = events.only("shop.Order");
    assert_eq!(
        (["id", "size", "paid"].map(|field| order.number(field)), order.text("customer"), order.text("discount")),
        ([-7, 2048, 1], "acme", "0.5")
    );
    assert_eq!((order.functions()[0], events.held_by("place_order")), ("place_order", 5 * MIB));
    assert!(events.named("shop.Query").iter().all(|query| query.number("duration") >= 99_000_000));
    assert_eq!(events.named("shop.Query").pop().unwrap().number("id"), 2);
    assert_eq!(events.log("Jobs"), ["picked job 7", "saving", "saving done", "compacting", "bad \u{fffd} bytes"]);
    assert_eq!(events.log("Messages"), ["", "An event shop.Query was dropped: it has 1 fields, and got 2 values"]);
    assert_eq!(
        (events.only("tailcone.OpenMark").text("message"), events.only("tailcone.Context").number("first")),
        ("compacting", 42)
    );
    assert_eq!(events.only("_9_odd_name").number("__2"), 1);
}

#[test]
fn a_c_program_records_alone_under_the_launcher_and_when_killed() {
    let scene = Scene::new();
    let program = scene.build_with_api("api.c");
    let alone = scene.finish(scene.command(&program).env("PATH", "")).succeeded();
    check_c(&alone.events);
    assert_contains(&alone.stderr, "cannot define the event \"shop.Bad\": its settings are not such as");
    assert!(scene.is_tidy());
    check_c(&scene.run(&[], &program, &[]).succeeded().events);
    assert!(!scene.command(&program).arg("kill").output().unwrap().status.success());
    check_c(&scene.finish(scene.command(TAILCONE).args(["recover", "-o", "out"])).events);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_cpp_program_has_scoped_marks_and_context() {
    let scene = Scene::new();
    let events = scene.finish(&mut scene.command(scene.build_with_api("api.cpp"))).succeeded().events;
    assert_eq!(events.log("Jobs"), ["parsing", "parsing unwound", "cleaning up", "cleaning up done"]);
    assert_eq!(
        (events.only("shop.Order").text("customer"), events.only("tailcone.Context").text("label")),
        ("acme", "dumping")
    );
}
