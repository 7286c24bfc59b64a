//! The report's content, as text and as JSON.

use crate::other_readers::check_all_readers;
use crate::support::{Scene, TAILCONE, assert_contains, stdout_of};

#[test]
fn the_sections_come_in_order_and_the_json_says_the_same() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("deaths.c", &[]), &["null"]);
    let mut rest = run.report();
    for part in [
        "crashed with SIGSEGV",
        "Verdict: ",
        "Signature: null-pointer:null_write:",
        "--- Crashing thread ---",
        "  at store_total  ",
        "deaths.c:22  (inlined)",
        "  at null_write  ",
        "Signal: SIGSEGV, SEGV_MAPERR",
        "Address: 0x10 (write)",
        " rip=0x",
        "--- Other threads ---",
        "  at idle  ",
        "\nThreads (3 events):\nEvent: 0.",
        "--- Process ---",
        "Command: ",
        "Modules, with their build ids:",
        "libc.so.6",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is not next in:\n{}", run.report())).1;
    }

    let json = stdout_of(scene.command(TAILCONE).args(["report", "--json"]).arg(&run.file));
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["signature"], run.report_line("Signature:"));
    assert_eq!(json["crash"]["address"], "0x10");
    assert_eq!(json["crashingThread"]["stack"]["frames"][1]["function"], "null_write");
    assert_eq!(json["otherThreads"][0]["threads"].as_array().unwrap().len(), 3);
}

#[test]
fn a_log_shows_its_last_twenty_entries_unless_more_are_asked_for() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("heaps.c", &[]), &["crowd"]);
    let report = |options: &[&str]| stdout_of(scene.command(TAILCONE).arg("report").args(options).arg(&run.file));
    assert_contains(&report(&[]), "\nThreads (20 events):\n");
    assert_contains(&report(&["--max", "25"]), "\nThreads (25 events):\n");
}

#[test]
#[ignore = "needs JDKs, Mission Control and async-profiler's converter"]
fn the_recording_of_a_crash_reads_alike_everywhere() {
    let scene = Scene::new();
    scene.build("deaths.c", &[]);
    scene.build_as("deaths.rs", "rust", &["-g"]);
    let run = scene.run(&[], "sh", &["-c", "./rust panic; exec ./deaths assert"]);
    let printed = check_all_readers(&scene, &run.file, &run.events);
    for part in ["tailcone.Crash {", "tailcone.Panic {", "tailcone.ThreadStack {", "Assertion `balance >= 0' failed"] {
        assert_contains(&printed, part);
    }
}
