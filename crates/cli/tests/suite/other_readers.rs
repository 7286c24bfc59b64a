//! Other people's readers find in our files what we do.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::{Events, Scene, assert_contains, source, stdout_of, tool};

/// By type: the events, and the frames of their stacks.
type Counts = BTreeMap<String, (usize, usize)>;

fn add(counts: &mut Counts, name: &str, events: usize, frames: usize) {
    if events > 0 {
        let count = counts.entry(name.into()).or_default();
        *count = (count.0 + events, count.1 + frames);
    }
}

fn check_jdk(scene: &Scene, jdk: &str, file: &Path, expected: &Counts) -> String {
    let jfr = |arguments: &[&str]| stdout_of(scene.command(tool(jdk).join("bin/jfr")).args(arguments).arg(file));
    let summary = jfr(&["summary"]);
    for (name, (events, _)) in expected {
        assert!(
            summary.lines().any(|line| line.split_whitespace().take(2).eq([name, &events.to_string()])),
            "{name} in {summary}"
        );
    }
    let (printed, mut found, mut name) = (jfr(&["print", "--stack-depth", "4096"]), Counts::new(), "");
    for line in printed.lines() {
        if let Some(started) = line.strip_suffix(" {").filter(|started| !started.starts_with(' ')) {
            name = started;
            add(&mut found, name, 1, 0);
        } else if line.starts_with("    ") && line.contains("()") {
            found.get_mut(name).unwrap().1 += 1;
        }
    }
    assert_eq!(&found, expected, "{jdk}");
    printed
}

fn check_mission_control(scene: &Scene, file: &Path, expected: &Counts) {
    let class_path = format!(".:{}", tool("jars/*").display());
    stdout_of(
        scene
            .command(tool("jdk25/bin/javac"))
            .args(["-Xlint:all,-path", "-Werror", "-d", ".", "-cp", &class_path])
            .arg(source("CountEvents.java")),
    );
    let mut found = Counts::new();
    for line in
        stdout_of(scene.command(tool("jdk25/bin/java")).args(["-cp", &class_path, "CountEvents"]).arg(file)).lines()
    {
        let [name, events, frames] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        add(&mut found, name, events.parse().unwrap(), frames.parse().unwrap());
    }
    assert_eq!(&found, expected, "Mission Control");
}

fn check_converter(scene: &Scene, file: &Path, events: &Events) {
    let weights = || events.allocations().filter(|event| !event.frames.is_empty()).filter_map(|event| event.weight());
    for (options, expected) in
        [(&["--alloc"][..], weights().count() as i64), (&["--alloc", "--total"], weights().sum())]
    {
        let mut converter = scene.command(tool("jdk25/bin/java"));
        stdout_of(
            converter.arg("-jar").arg(tool("jars/jfr-converter.jar")).args(options).arg(file).arg("stacks.collapsed"),
        );
        let stacks = std::fs::read_to_string(scene.path("stacks.collapsed")).unwrap();
        assert_eq!(
            stacks.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<i64>().unwrap()).sum::<i64>(),
            expected,
            "{options:?}"
        );
    }
}

/// Gives what JDK 25 prints.
pub fn check_all_readers(scene: &Scene, file: &Path, events: &Events) -> String {
    let mut expected = Counts::new();
    events.0.iter().for_each(|event| add(&mut expected, &event.name, 1, event.frames.len()));
    check_mission_control(scene, file, &expected);
    check_converter(scene, file, events);
    check_jdk(scene, "jdk17", file, &expected);
    check_jdk(scene, "jdk25", file, &expected)
}

#[test]
#[ignore = "needs JDKs, Mission Control and async-profiler's converter"]
fn a_killed_run_of_c_cpp_and_rust_programs_reads_alike_everywhere() {
    let scene = Scene::new();
    scene.build_as("containers.rs", "[rust", &["-g"]);
    scene.build("containers.cpp", &[]);
    scene.build("holder.c", &[]);
    scene.build("mappings.c", &["-s"]);
    let run = scene.run(&[], "sh", &["-c", "'./[rust'; ./containers; ./mappings; exec ./holder signal 9"]);
    let printed = check_all_readers(&scene, &run.file, &run.events);
    for part in [
        "holder.cache() line: 7",
        "bytes = 48.0 MB",
        "signal = \"SIGKILL\"",
        "status = N/A",
        "objectClass = Vec<Order>",
    ] {
        assert_contains(&printed, part);
    }
}

#[test]
#[ignore = "needs JDKs, Mission Control and async-profiler's converter"]
fn a_recording_of_several_chunks_reads_alike_everywhere() {
    let scene = Scene::new();
    let settings = "jdk.ObjectAllocationSample#enabled=true,jdk.ObjectAllocationSample#throttle=off,tailcone#sampleGap=64 KiB,tailcone#stackDepth=2";
    let run = scene.run(&["--set", settings], scene.build("fairness.c", &[]), &[]).succeeded();
    assert!(tailcone_jfr::Recording::open(&run.file).unwrap().chunks().count() > 1);
    check_all_readers(&scene, &run.file, &run.events);
    let view = stdout_of(scene.command(tool("jdk25/bin/jfr")).args(["view", "allocation-by-site"]).arg(&run.file));
    assert_eq!(view.matches("fairness.noisy()").count(), 1, "{view}");
}
