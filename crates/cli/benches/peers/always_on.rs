//! What it takes to leave the recorder on: locks, the keeper under load, dumps from outside, and a long run.

use std::process::Stdio;
use std::time::Duration;

use tailcone_jfr::Recording;

use crate::events::emitter;
use crate::measure::{Figures, Target, figure_of, heading, labelled, rounds, row};
use crate::support::{Scene, TAILCONE, stdout_of};

pub fn locks() {
    let scene = Scene::new();
    let program = scene.build("lock_loop.c", &[]);
    heading("Nanoseconds added to an uncontended lock and unlock");
    for (label, arguments) in [
        ("pthread mutex", ["mutex", "1"]),
        ("pthread mutex, one thread ever", ["mutex", "0"]),
        ("pthread read lock", ["read", "1"]),
        ("pthread write lock", ["write", "1"]),
    ] {
        let [plain, recorded] = rounds(7, [false, true], |&is_recorded, _| {
            figure_of(
                if is_recorded { scene.launcher(&["-q"]) } else { scene.command("env") }.arg(&program).args(arguments),
            )
        });
        row(label, &recorded.minus(&plain), Target::AtMost(2.0));
    }
    let [standard, ours] = rounds(7, ["std-mutex", "tailcone-mutex"], |what, _| {
        figure_of(&mut emitter(&scene, [what, "1", "30000000"], ""))
    });
    row("tailcone::sync::Mutex, over the standard one", &ours.minus(&standard), Target::AtMost(2.0));
}

fn paced(scene: &Scene, millions_a_second: &str, count: &str) -> std::process::Command {
    let (inner, mut launcher) = (
        emitter(scene, ["tailcone-paced", millions_a_second, count], ""),
        scene.launcher(&["-q", "--max-size", "4GB"]),
    );
    launcher.arg(inner.get_program()).args(inner.get_args()).env("TAILCONE_DIR", crate::events::boxes());
    launcher
}

pub fn saving() {
    const EVENTS: usize = 20_000_000;
    let scene = Scene::new();
    heading("The keeper under a steady flood of 20 million events");
    for (rate, target) in [("5", Target::AtMost(0.0)), ("10", Target::None)] {
        let [lost] = rounds(3, [()], |(), _| {
            stdout_of(&mut paced(&scene, rate, &EVENTS.to_string()));
            let file = scene.outputs(".jfr").pop()?;
            let saved: usize = Recording::open(&file)
                .ok()?
                .chunks()
                .map(|chunk| chunk.unwrap().events_named("bench.Order").count())
                .sum();
            std::fs::remove_file(file).ok().map(|()| (EVENTS - saved) as f64)
        });
        row(&format!("events lost at {rate} million a second"), &lost, target);
    }
    let [alone, dumped] = rounds(3, [false, true], |&dumps, _| {
        let launcher = paced(&scene, "1", "2000000").stdout(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(Duration::from_secs(1));
        dumps.then(|| scene.tailcone(&["dump", &launcher.id().to_string(), "-o", "now.jfr"]));
        labelled(&String::from_utf8_lossy(&launcher.wait_with_output().unwrap().stdout), "sleeps")
    });
    row("times that a dump put the program to sleep", &dumped.minus(&alone), Target::AtMost(0.0));
}

pub fn soak() {
    const MINUTES: u64 = 20;
    let scene = Scene::new();
    let mut command = scene.command(TAILCONE);
    command
        .args(["run", "-q", "-o", "out", "--max-size", "50MB", "--"])
        .arg(scene.build("churn.c", &[]))
        .arg((MINUTES * 60 + 5).to_string());
    let (launcher, start) = (command.spawn().unwrap(), std::time::Instant::now());
    let number = |script: String| stdout_of(scene.command("sh").args(["-c", &script])).trim().parse::<f64>().unwrap();
    let resident = |pid: String| number(format!("awk '/^VmRSS/ {{ print $2 / 1000 }}' /proc/{pid}/status"));
    let readings: Vec<_> = (0..MINUTES * 6)
        .map(|number_before| {
            std::thread::sleep(Duration::from_secs(10 * (number_before + 1)).saturating_sub(start.elapsed()));
            let disk = number("du -sk out boxes | awk '{ all += $1 } END { print all / 1000 }'".into());
            [resident(format!("$(pgrep -P {} churn)", launcher.id())), resident(launcher.id().to_string()), disk]
        })
        .collect();
    let run = scene.collect(launcher.wait_with_output().unwrap()).succeeded();
    assert!(run.events.named("jdk.ThreadStart").len() > 1000 && !run.events.named("jdk.DataLoss").is_empty());
    heading("Megabytes over 20 minutes of thread churn: the last quarter, and how far it is above the second");
    for (index, label) in ["the program's resident memory", "the keeper's", "boxes and spool"].into_iter().enumerate() {
        let quarter = |number: usize| {
            Figures(
                readings.chunks(readings.len() / 4).nth(number).unwrap().iter().map(|reading| reading[index]).collect(),
            )
        };
        row(label, &quarter(3), Target::None);
        row("  growth", &quarter(3).minus(&quarter(1)), Target::AtMost(1.0));
    }
}
