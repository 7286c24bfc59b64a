//! Reading large recordings of two kinds, beside the JDK and async-profiler's reader.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::measure::{Figures, Target, heading, rounds, row};
use crate::support::{Scene, TAILCONE, source, stdout_of, tool};

pub const LARGE_BYTES: &str = "140000000";

pub fn java(scene: &Scene, program: &str) -> Command {
    let mut command = scene.command(tool("jdk25/bin").join(program));
    command.env("CLASSPATH", format!(".:{}", tool("jars/jfr-converter.jar").display()));
    command
}

/// Made once and kept with the tools, since that takes a while.
pub fn recording(scene: &Scene, kind: &str, bytes: &str) -> PathBuf {
    let file = tool(&format!("{kind}-{bytes}.jfr"));
    if !file.exists() {
        let events = "jdk.ObjectAllocationInNewTLAB#enabled=true,jdk.ObjectAllocationOutsideTLAB#enabled=true";
        let mut command = java(scene, "java");
        command.args(["-XX:TLABSize=4k", "-XX:-ResizeTLAB", "-XX:FlightRecorderOptions:stackdepth=128"]);
        command.arg(format!("-XX:StartFlightRecording:filename={},maxsize=1g,{events}", file.display()));
        stdout_of(command.args(["ReadingLoads", kind, bytes]).arg(source("Faults.java")));
    }
    file
}

/// Seconds, and peak resident MB.
pub fn cost(command: &mut Command) -> (f64, f64) {
    // A child's peak starts from its parent's, so that is brought down to what this process needs now.
    // SAFETY: it only gives free memory back.
    unsafe { libc::malloc_trim(0) };
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let start = Instant::now();
    #[expect(clippy::zombie_processes, reason = "wait4 collects it")]
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    // SAFETY: all zeros is a valid `rusage`, and the child is ours.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0, "{command:?}");
    (start.elapsed().as_secs_f64(), usage.ru_maxrss as f64 * 1024.0 / 1e6)
}

/// Gives the peak memory of each. The chart shows it under `bar`, if there is one.
pub fn compare(
    label: &str,
    bar: Option<&str>,
    count: usize,
    mut commands: [Command; 2],
    times: Target,
) -> [Figures; 2] {
    let mut memory = [Figures::default(), Figures::default()];
    let [ours, theirs] = rounds(count, [0, 1], |&index, _| {
        let (seconds, megabytes) = cost(&mut commands[index]);
        memory[index].0.push(megabytes);
        Some(seconds)
    });
    row(&format!("{label}: tailcone"), &ours, Target::None);
    row(&format!("{label}: the peer"), &theirs, Target::None);
    row(&format!("{label}: times faster"), &theirs.over(&ours), times);
    bar.inspect(|bar| crate::chart::bar(bar, &theirs.over(&ours)));
    memory
}

/// One in which recordings can be made.
pub fn java_scene() -> Scene {
    let scene = Scene::new();
    stdout_of(java(&scene, "javac").args(["-Xlint:all,-path", "-Werror", "-d", "."]).arg(source("ReadingLoads.java")));
    scene
}

pub fn reading() {
    let scene = java_scene();
    for (kind, times) in [("events", 5.0), ("stacks", 15.0)] {
        let file = recording(&scene, kind, LARGE_BYTES);
        heading(&format!("Seconds to read {} MB, mostly {kind}", file.metadata().unwrap().len() / 1_000_000));
        let mut sums = [scene.command(Path::new(TAILCONE).with_file_name("examples/top_frames")), java(&scene, "java")];
        sums[0].arg(&file);
        sums[1].args(["ReadingLoads", "sum"]).arg(&file);
        let total = |command| {
            stdout_of(command).lines().map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()).sum()
        };
        let [ours, theirs]: [u64; 2] = sums.each_mut().map(total);
        assert_eq!(ours, theirs);
        let [ours, theirs] = compare(
            "sum by top frame",
            Some(&format!("A sum over {kind}: async-profiler's reader")),
            5,
            sums,
            Target::AtLeast(5.0),
        );
        row("sum by top frame: peak MB", &ours, Target::None);
        row("sum by top frame: share of the peer's memory", &ours.over(&theirs), Target::AtMost(0.25));

        let print = (kind == "stacks").then_some(("print", 1, times));
        for (words, count, times) in
            [("summary", 3, 5.0), ("view allocation-by-site", 3, times), ("view tlabs", 1, times)]
                .into_iter()
                .chain(print)
        {
            let mut commands = [scene.command(TAILCONE), java(&scene, "jfr")];
            commands.iter_mut().for_each(|command| _ = command.args(words.split(' ')).arg(&file));
            let bar = (kind == "stacks" && words != "view tlabs").then(|| format!("{words}: the JDK's jfr"));
            compare(words, bar.as_deref(), count, commands, Target::AtLeast(times));
        }
    }
    heading("Milliseconds to answer from a small file");
    let small = recording(&scene, "stacks", "1");
    let [view] = rounds(11, [()], |(), _| {
        Some(1e3 * cost(scene.command(TAILCONE).args(["view", "events-by-count"]).arg(&small)).0)
    });
    row("view events-by-count", &view, Target::AtMost(20.0));

    heading("Ten times the input, as a multiple");
    let file = recording(&scene, "stacks", LARGE_BYTES);
    let mut memory = [0.0; 2];
    let [once, tenfold] = rounds(5, [0, 1], |&index, _| {
        let seconds;
        (seconds, memory[index]) =
            cost(scene.command(TAILCONE).args(["view", "allocation-by-site"]).args(vec![&file; [1, 10][index]]));
        Some(seconds)
    });
    row("time", &tenfold.over(&once), Target::AtMost(11.0));
    row("peak memory", &Figures(vec![memory[1] / memory[0]]), Target::AtMost(1.5));
}
