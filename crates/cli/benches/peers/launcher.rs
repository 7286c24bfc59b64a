//! What `tailcone run` itself costs.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::measure::{Figures, Target, figure_in, figure_of, heading, rounds, row};
use crate::support::{Scene, stdout_of};

const CHILDREN: usize = 1000;

pub fn start_up() {
    let scene = Scene::new();
    let stopwatch = scene.build("stopwatch.c", &[]);
    heading("Milliseconds to start");
    let [whole] = rounds(21, [()], |(), _| {
        let start = Instant::now();
        let output = scene.launcher(&[]).arg("true").output().unwrap();
        let elapsed = start.elapsed();
        scene.collect(output).succeeded().events.only("tailcone.Exit");
        Some(elapsed.as_secs_f64() * 1e3)
    });
    row("tailcone run -- true, in all", &whole, Target::AtMost(50.0));

    let arguments = [&CHILDREN.to_string(), "/bin/true"];
    let on_tmpfs = tempfile::tempdir_in("/dev/shm").unwrap();
    let [alone, on_tmpfs, on_disk] =
        rounds(5, [None, Some(on_tmpfs.path()), Some(&scene.path("boxes"))], |boxes, _| {
            let Some(boxes) = boxes else { return figure_of(scene.command(&stopwatch).args(arguments)) };
            let run = scene
                .finish(scene.launcher(&[]).env("TAILCONE_DIR", boxes).arg(&stopwatch).args(arguments))
                .succeeded();
            assert_eq!(run.events.named("tailcone.Exit").len(), CHILDREN + 1);
            figure_in(&run.stdout)
        });
    row("(a child that forks and execs, unrecorded)", &alone, Target::None);
    row("added to it, with boxes on tmpfs", &on_tmpfs.minus(&alone), Target::AtMost(1.0));
    row("added to it, with boxes on disk", &on_disk.minus(&alone), Target::AtMost(1.0));
}

pub fn keeper() {
    let scene = Scene::new();
    heading("The keeper and its witness, over 10 s");
    let busy =
        "import json, time\nend = time.time() + 12\nwhile time.time() < end: json.loads(json.dumps(list(range(9999))))";
    for (label, command) in
        [("idle program", ["sleep", "12", "0"]), ("python allocating", ["/usr/bin/python3", "-c", busy])]
    {
        let mut launcher = scene.launcher(&[]);
        let launcher = launcher.args(command).env("PYTHONMALLOC", "malloc").stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(Duration::from_secs(1));
        let witness = stdout_of(scene.command("pgrep").args(["-P", &launcher.id().to_string(), "signal-witness"]));
        let both = [launcher.id().to_string(), witness.trim().into()];
        let sum = |file: &str, line: &str| -> f64 {
            let number = |text: String| {
                text.lines().find_map(|rest| rest.strip_prefix(line)?.split_whitespace().next()?.parse::<f64>().ok())
            };
            both.iter()
                .map(|pid| number(std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap()).unwrap())
                .sum()
        };
        let (cpu_before, start) = (sum("schedstat", ""), Instant::now());
        std::thread::sleep(Duration::from_secs(10));
        let percent = (sum("schedstat", "") - cpu_before) / start.elapsed().as_nanos() as f64 * 100.0;
        row(&format!("{label}: percent of a core"), &Figures(vec![percent]), Target::AtMost(0.5));
        row(
            &format!("{label}: peak resident MB"),
            &Figures(vec![sum("status", "VmHWM:") * 1024.0 / 1e6]),
            Target::AtMost(16.0),
        );
        scene.collect(launcher.wait_with_output().unwrap()).succeeded();
    }
}
