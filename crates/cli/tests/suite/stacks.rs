//! Stacks are exact, and marked when they are not whole.

use crate::support::{MIB, Scene};

#[test]
fn stacks_equal_those_of_libgccs_unwinder() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("stacks.c", &["-s", "-pie", "-fPIE", "-mno-red-zone"]), &[]).succeeded();
    assert_eq!(run.stdout.lines().count(), 1000);
    for line in run.stdout.lines() {
        let (size, expected) = line.split_once(' ').unwrap();
        let event = run.events.allocation_of(size.parse().unwrap());
        // The innermost frame is the same function's, at another call.
        let frames = event.frames.iter().filter(|frame| !frame.is_inlined).skip(1);
        let found: Vec<_> = frames.map(|frame| frame.function.strip_prefix("stacks+").unwrap_or("-")).collect();
        assert_eq!(found.join(" "), expected);
        assert!(!event.is_cut);
    }
}

#[test]
fn a_deep_stack_is_cut_at_the_chosen_depth_and_marked() {
    let scene = Scene::new();
    let program = scene.build("heaps.c", &[]);
    let shape = |options: &[&str]| {
        let event = scene.run(options, &program, &["deep"]).succeeded().events.allocation_of(5 * MIB).clone();
        (
            event.frames.iter().filter(|frame| ["at_depth", "dropped"].contains(&frame.function.as_str())).count(),
            event.is_cut,
        )
    };
    assert_eq!(shape(&[]), (128, true));
    assert_eq!(shape(&["--set", "tailcone#stackDepth=1"]), (1, true));
    assert_eq!(shape(&["--set", "tailcone#stackDepth=2048"]), (302, false));
}

#[test]
fn missing_or_false_tables_end_the_walk_and_not_the_program() {
    let scene = Scene::new();
    let events = scene.run(&[], scene.build("broken_stacks.c", &["-g0"]), &[]).succeeded().events;
    for (size, last) in [(MIB + 1, "without_tables"), (MIB + 2, "with_false_tables")] {
        let event = events.allocation_of(size);
        assert_eq!((event.functions(), event.is_cut), (vec!["allocate", last], true));
    }
    let past_nameless_code = events.allocation_of(MIB + 3).functions();
    assert!(
        past_nameless_code[1].starts_with("broken_stacks+0x") && past_nameless_code[2] == "main",
        "{past_nameless_code:?}"
    );
    assert_eq!(events.allocation_of(MIB + 4).functions()[..2], ["allocate", "coroutine"]);
}
