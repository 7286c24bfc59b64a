//! Awkward programs and recordings, each at a usual size and at ten times that.

use std::path::Path;
use std::process::Stdio;

use crate::crash::large_program;
use crate::measure::{Figures, Target, heading, rounds, row};
use crate::reading::{LARGE_BYTES, cost, java_scene, recording};
use crate::support::{Scene, TAILCONE};

/// With a little room for noise.
const TENFOLD: Target = Target::AtMost(12.0);

/// `measure` gives seconds and megabytes for a size.
fn scale(title: &str, usual: usize, mut measure: impl FnMut(usize) -> (f64, f64)) {
    let mut memory = [Figures::default(), Figures::default()];
    let time = rounds(3, [0, 1], |&index, _| {
        let (seconds, megabytes) = measure([usual, 10 * usual][index]);
        memory[index].0.push(megabytes);
        Some(seconds)
    });
    heading(&format!("{title}: {}, and as a multiple of {usual}", 10 * usual));
    for (label, [usual, large]) in [("seconds", time), ("peak MB of the largest process", memory)] {
        row(label, &large, Target::None);
        row("  multiple", &large.over(&usual), TENFOLD);
    }
}

/// From the start of `run` until the recording is written, in which `event` must come at least `count` times.
fn recorded(
    scene: &Scene,
    options: &[&str],
    program: &Path,
    arguments: &[&str],
    (event, count): (&str, usize),
) -> (f64, f64) {
    let cost = cost(scene.launcher(&[&["-q"], options].concat()).arg(program).args(arguments).stderr(Stdio::null()));
    let file = scene.outputs(".jfr").remove(0);
    let summary = scene.tailcone(&["summary", file.to_str().unwrap()]);
    let found = summary
        .lines()
        .find_map(|line| line.trim().strip_prefix(event)?.split_whitespace().next()?.parse::<usize>().ok());
    assert!(found >= Some(count), "{summary}");
    scene.outputs("").into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
    cost
}

pub fn shapes() {
    const LARGE: &str = "jdk.ObjectAllocationOutsideTLAB";
    let scene = java_scene();
    let [paths, hoard, stopwatch] = ["paths.c", "hoard.c", "stopwatch.c"].map(|name| scene.build(name, &[]));
    let every_block =
        ["--set", "jdk.ObjectAllocationInNewTLAB#throttle=off,tailcone#stackDepth=512", "--max-size", "2GB"];
    scale("Threads that each hold 16 MB", 100, |threads| {
        recorded(&scene, &[], &hoard, &[&threads.to_string(), "16"], ("jdk.ThreadEnd", threads))
    });
    scale("Megabytes of heap", 1600, |size| {
        recorded(&scene, &[], &hoard, &["1", &size.to_string()], ("tailcone.LiveMemory", 1))
    });
    scale("Frames in each of 20,000 stacks", 50, |depth| {
        recorded(&scene, &every_block, &paths, &["20000", &depth.to_string()], (LARGE, 20_000))
    });
    scale("Distinct stacks of 20 frames", 100_000, |count| {
        recorded(&scene, &every_block, &paths, &[&count.to_string(), "20"], (LARGE, count))
    });
    scale("Processes", 500, |count| {
        recorded(&scene, &[], &stopwatch, &[&count.to_string(), "/bin/true"], ("tailcone.Exit", count))
    });

    let binaries = [50, 500].map(|megabytes| large_program(&scene, megabytes));
    scale("Megabytes of binary, from a crash to its report", 50, |megabytes| {
        let script = format!("{} >/dev/null; true", binaries[usize::from(megabytes > 50)].display());
        recorded(&scene, &[], Path::new("sh"), &["-c", &script], ("tailcone.Crash", 1))
    });
    let file = recording(&scene, "events", LARGE_BYTES);
    for words in ["view allocation-by-site", "html -o page.html"] {
        scale(&format!("Copies of 140 MB, for {words}"), 2, |copies| {
            cost(scene.command(TAILCONE).args(words.split(' ')).args(vec![&file; copies]))
        });
    }
}
