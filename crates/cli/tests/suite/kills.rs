//! SIGKILL at random instants: of a busy program, of its keeper and of the decoder.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use crate::support::{Events, Scene, Started, TAILCONE, eventually, kill, source, stdout_of, tool};

const THREADS: i64 = 4;

fn sleep_up_to(millis: u64) {
    std::thread::sleep(Duration::from_micros(RandomState::new().hash_one(()) % (1000 * millis)));
}

/// Its box is small, so that it wraps at once. It has only its own events, so that those that are lost are its own.
fn start(scene: &Scene) -> Started {
    Started::new(scene.launcher(&["-q", "--set", "jdk.*#enabled=false"]).args(["prlimit", "--fsize=600000", "./storm"]))
}

fn emitted(scene: &Scene) -> i64 {
    std::fs::read(scene.path("emitted")).unwrap().as_chunks().0.iter().map(|&count| i64::from_le_bytes(count)).sum()
}

/// Checks every recording in the output folder, and moves each to the `batch` with its count of events.
fn check(scene: &Scene, batch: &mut Vec<(PathBuf, usize)>) {
    assert!(!scene.outputs(".jfr").is_empty());
    for file in scene.outputs(".jfr") {
        let (events, mut seen) = (Events::read(&file), HashSet::new());
        for event in events.named("test.Numbered") {
            let number = event.number("number");
            assert_eq!(
                event.text("text"),
                char::from(b'a' + (number % 26) as u8).to_string().repeat(number as usize % 64)
            );
            assert!(seen.insert((event.number("thread"), number)));
        }
        for (padded, plain) in events.log("Storm").into_iter().map(|entry| entry.split_once('=').unwrap()) {
            assert_eq!(padded, format!("{plain:0>64}"));
        }
        let notices = events.notices();
        let lost: i64 = notices
            .lines()
            .filter_map(|notice| notice.split_once(" events of storm are missing")?.0.parse::<i64>().ok())
            .sum();
        // A thread may die between an event and its count.
        assert!(
            (0..=THREADS).contains(&(seen.len() as i64 + lost - emitted(scene))),
            "{} of {}: {notices}",
            seen.len(),
            emitted(scene)
        );
        batch.push((scene.path(&format!("{}.jfr", batch.len())), events.0.len()));
        std::fs::rename(file, &batch.last().unwrap().0).unwrap();
    }
    scene.outputs(".crash.txt").into_iter().for_each(|report| std::fs::remove_file(report).unwrap());
}

fn repeat(count: usize, round: impl Fn(&Scene, usize)) {
    let (scene, mut batch) = (Scene::new(), Vec::new());
    scene.build_with_api("storm.c");
    for number in 1..=count {
        round(&scene, number);
        check(&scene, &mut batch);
        if batch.len() >= 100 || number == count {
            let (files, counts): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
            let read = stdout_of(scene.command(tool("jdk25/bin/java")).arg(source("ReadAll.java")).args(files));
            assert_eq!(read.lines().map(|count| count.parse().unwrap()).collect::<Vec<usize>>(), counts);
        }
    }
}

pub fn kill_programs(count: usize) {
    repeat(count, |scene, number| {
        let started = start(scene);
        sleep_up_to([1, 1, 5, 5, 5, 20, 20, 20, 20, 130][number % 10]);
        kill(started.program, libc::SIGKILL);
        started.finish();
        assert!(scene.is_tidy());
    });
}

pub fn kill_keepers_and_decoders(count: usize) {
    repeat(count, |scene, _| {
        let mut started = start(scene);
        sleep_up_to(200);
        started.launcher.kill().and_then(|()| started.launcher.wait()).unwrap();
        let before = emitted(scene);
        eventually("the program to run on", || (emitted(scene) > before + 10_000).then_some(()));
        kill(started.program, libc::SIGKILL);
        // It is nobody's child now, and has ended when `recover` takes it.
        eventually("a recovery that is left to finish", || {
            let mut doomed =
                scene.command(TAILCONE).arg("recover").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            sleep_up_to(60);
            doomed.kill().and_then(|()| doomed.wait()).unwrap();
            scene.tailcone(&["recover"]);
            (!scene.outputs(".jfr").is_empty()).then_some(())
        });
        let is_draft =
            |file: &PathBuf| file.to_string_lossy().contains("/.tailcone-") && file.metadata().unwrap().len() > 0;
        assert!(!scene.outputs("").iter().any(is_draft));
    });
}

#[test]
#[ignore = "needs a JDK"]
fn every_event_of_a_killed_program_is_whole_and_there_once_or_counted() {
    kill_programs(40);
}

#[test]
#[ignore = "needs a JDK"]
fn a_program_outlives_its_keeper_and_recovery_survives_being_killed() {
    kill_keepers_and_decoders(10);
}
