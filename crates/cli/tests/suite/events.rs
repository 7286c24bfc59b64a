//! A program's own events.

use std::collections::HashMap;

use crate::other_readers::check_all_readers;
use crate::support::{Events, Scene, Started, TAILCONE, assert_contains, kill, service, stdout_of, tool};

const MISSING: i64 = i64::MIN;

#[test]
fn every_field_type_keeps_its_value() {
    let scene = Scene::new();
    let events = scene.finish(&mut scene.service(&["types"])).succeeded().events;
    let event = events.only("test.Types");
    let numbers =
        "signed short int long byte word unsigned largest flag wait moment some none payloadSize place rate duration";
    let found: Vec<_> = numbers.split(' ').map(|field| event.number(field)).collect();
    assert_eq!(
        found,
        [
            -8,
            -16,
            -32,
            -64,
            255,
            65535,
            u32::MAX.into(),
            -1,
            1,
            1_500_000_000,
            1_000_000_000_000,
            3,
            MISSING,
            3 << 20,
            0xdead_beef,
            440,
            0
        ]
    );
    let found: Vec<_> = "single double letter borrowed owned either colour maybe nothing load"
        .split(' ')
        .map(|field| event.text(field))
        .collect();
    assert_eq!(found, ["1.5", "-2.25", "🦀", "naïve", "owned", "", "DeepRed", "false", "", "0.25"]);
    assert_eq!((event.text("huge").parse(), event.text("vast").parse()), (Ok(i128::MIN), Ok(u128::MAX)));
    assert!(events.only("test.Bare").frames.is_empty() && scene.is_tidy());

    let texts: Vec<_> = events.named("Text").iter().map(|event| event.text("text")).collect();
    let alphabets = "abcdefghijklmnopqrstuvwxyz".repeat(3);
    assert_eq!(texts[..70], (0..70).map(|length| &alphabets[..length]).collect::<Vec<_>>());
    assert_eq!(texts[70], "€".repeat(4096 / 3) + "…");
}

#[test]
#[ignore = "needs JDKs, Mission Control and async-profiler's converter"]
fn other_readers_show_units_labels_and_clashing_names() {
    let scene = Scene::new();
    let script = "for scenario in types stacks namesakes bridges logs heap; do \"$0\" $scenario; done";
    let run = scene.run(&[], "sh", &["-c", script, service().to_str().unwrap()]).succeeded();
    let printed = check_all_readers(&scene, &run.file, &run.events);
    for line in [
        "payloadSize = 3.0 MB",
        "load = 25.00%",
        "place = 0xDEADBEEF",
        "rate = 440 Hz",
        "wait = 1.50 s",
        "(2001-09-09)",
        "none = N/A",
        "byte = 255",
        "largest = 18446744073709551615",
    ] {
        assert_contains(&printed, line);
    }
    let metadata =
        stdout_of(scene.command(tool("jdk25/bin/jfr")).args(["metadata", "--events", "test.Types"]).arg(&run.file));
    for line in [
        "@Label(\"Every type\")",
        "@Description(\"One field of each.\")",
        "@Category({\"Tests\", \"Fields\"})",
        "@Label(\"Payload size\")",
    ] {
        assert_contains(&metadata, line);
    }
}

#[test]
fn a_timer_ends_on_another_thread_and_short_ones_are_dropped() {
    let scene = Scene::new();
    let events = scene.finish(&mut scene.service(&["timers"])).succeeded().events;
    let slow = events.named("test.Slow").pop().unwrap();
    assert_eq!((slow.number("is_slow"), slow.thread.as_str()), (1, "finisher"));
    assert!(events.named("test.Slow").iter().all(|event| event.number("duration") >= 199_000_000));
    assert!(
        slow.time + slow.number("duration") <= events.named("test.Tick")[0].time + 1_000_000
            && slow.number("duration") >= 249_000_000
    );
    assert!(events.named("test.Hidden").is_empty());
}

#[test]
fn alternating_sites_each_get_their_own_stack() {
    let scene = Scene::new();
    let events = scene.finish(&mut scene.service(&["stacks"])).succeeded().events;
    assert_eq!(events.named("test.Placed").len(), 1000);
    for event in events.named("test.Placed") {
        assert_eq!(
            event.functions()[0],
            ["service::events::left", "service::events::right"][event.number("site") as usize]
        );
        assert!(event.passes_through("_start") && !event.is_cut);
    }
}

#[test]
fn two_types_with_one_name_are_reported_and_both_kept() {
    let scene = Scene::new();
    let events = scene.finish(&mut scene.service(&["namesakes"])).succeeded().events;
    assert_eq!((events.only("test.Tick").number("number"), events.only("test.Tick_2").text("label")), (1, "other"));
    assert_eq!((events.named("jdk.DataLoss").len(), events.named("jdk.DataLoss_2").len()), (0, 1));
    assert_contains(&events.notices(), "two different event types are named test.Tick");
}

#[test]
fn periodic_events_follow_their_period() {
    let scene = Scene::new();
    let events = scene.finish(&mut scene.service(&["periodic"])).succeeded().events;
    let often = events.named("test.Often");
    assert!(often.len() >= 5 && often[4].time - events.named("test.AtEnds")[0].time >= 79_000_000);
    assert_eq!((often[0].thread.as_str(), events.named("test.AtEnds").len()), ("tailcone-timer", 2));
}

/// Checks that each thread's ticks are whole and end with its last, and that the rest are counted as lost. Gives how many.
fn check_ticks(events: &Events, count: i64) -> i64 {
    let mut by_thread = HashMap::<_, Vec<_>>::new();
    for tick in events.named("test.Tick") {
        assert_eq!(tick.number("check"), !tick.number("number"));
        by_thread.entry(&tick.thread).or_default().push(tick.number("number"));
    }
    assert_eq!(by_thread.len(), 3);
    by_thread.values_mut().for_each(|numbers| numbers.sort_unstable());
    assert!(
        by_thread
            .values()
            .all(|numbers| numbers.is_sorted_by(|earlier, later| earlier < later)
                && numbers.last() == Some(&(count - 1)))
    );
    let lost =
        events.notices().split_once(" events of service are missing").map_or(0, |(count, _)| count.parse().unwrap());
    assert_eq!(
        (events.named("test.Tick").len() as i64 + lost, events.named("jdk.DataLoss").is_empty()),
        (3 * count, lost == 0)
    );
    lost
}

#[test]
fn every_event_before_sigkill_is_recovered_or_counted_as_lost() {
    for (count, wraps) in [(50_000, false), (400_000, true)] {
        let scene = Scene::new();
        let mut service = scene.service(&["ticks", &count.to_string(), "wait"]);
        let started = Started::new(service.env("TAILCONE_SET", "jdk.*#enabled=false"));
        kill(started.program, libc::SIGKILL);
        started.finish();
        let events = scene.finish(scene.command(TAILCONE).arg("recover")).succeeded().events;
        assert_eq!(check_ticks(&events, count) > 0, wraps);
        assert!(scene.is_tidy());
    }
}

#[test]
fn a_keeper_thread_keeps_more_than_the_ring_holds() {
    let scene = Scene::new();
    let events =
        scene.finish(scene.service(&["spooled"]).env("TAILCONE_SET", "jdk.*#enabled=false")).succeeded().events;
    assert!(check_ticks(&events, 600_000) < 600_000);
    assert!(scene.is_tidy() && scene.outputs("").is_empty());
}
