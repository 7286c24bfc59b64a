//! History is bounded, the newest is kept, and every loss is counted.

use crate::support::{Events, MIB, Scene, Started, eventually, kill};

const UNTHROTTLED: [&str; 2] =
    ["--set", "jdk.ObjectAllocationInNewTLAB#throttle=off,jdk.ExecutionSample#enabled=false"];
const EVENTS: i64 = 200_000;

/// Checks that the events that are present and those that are said to be missing add up, and gives the first's numbers.
fn check_accounts(events: &Events) -> Vec<i64> {
    let numbers: Vec<_> =
        events.allocations().map(|event| event.number("allocationSize") - MIB).filter(|&number| number >= 0).collect();
    assert!(numbers.is_sorted_by(|earlier, later| earlier < later) && numbers.last() == Some(&(EVENTS - 1)));
    let missing =
        events.notices().split_once(" events of heaps are missing").map_or(0, |(count, _)| count.parse().unwrap());
    assert_eq!(numbers.len() as i64 + missing, EVENTS);
    assert_eq!(events.named("jdk.DataLoss").is_empty(), missing == 0);
    numbers
}

#[test]
fn the_keeper_saves_more_than_a_box_holds() {
    let scene = Scene::new();
    let run = scene.run(&UNTHROTTLED, scene.build("heaps.c", &[]), &["flood"]).succeeded();
    assert!(check_accounts(&run.events).len() > 140_000);
}

#[test]
fn a_full_spool_drops_the_oldest() {
    let scene = Scene::new();
    scene.build("heaps.c", &[]);
    let run = scene
        .run(
            &[UNTHROTTLED[0], UNTHROTTLED[1], "--max-size", "2MB"],
            "sh",
            &["-c", "./heaps flood && sleep 2 && cat out/.tailcone/*/*.spool | wc -c"],
        )
        .succeeded();
    assert!((1_500_000..=2_000_000).contains(&run.stdout.trim().parse().unwrap()), "{}", run.stdout);
    assert!(check_accounts(&run.events)[0] > 0);
}

#[test]
fn a_ring_that_nobody_empties_keeps_the_newest() {
    let scene = Scene::new();
    scene.build("heaps.c", &[]);
    let mut started =
        Started::new(scene.launcher(&UNTHROTTLED).args(["sh", "-c", "echo $$; read go; ./heaps flood; touch done"]));
    kill(started.launcher.id() as i32, libc::SIGSTOP);
    drop(started.launcher.stdin.take());
    eventually("the flood", || scene.path("done").exists().then_some(()));
    kill(started.launcher.id() as i32, libc::SIGCONT);
    let numbers = check_accounts(&scene.collect(started.finish()).succeeded().events);
    assert!(numbers[0] > 0 && numbers[0] + numbers.len() as i64 == EVENTS);
}
