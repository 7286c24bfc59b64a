//! The commands that no other part times: those for a process that runs or has been killed, and the small ones.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use crate::crash::large_program;
use crate::events::{boxes, emitter};
use crate::measure::{Target, heading, rounds, row};
use crate::reading::{LARGE_BYTES, cost, java_scene, recording};
use crate::support::{Events, Scene, Started, TAILCONE, kill, stdout_of};

fn milliseconds(scene: &Scene, words: &str) -> Option<f64> {
    Some(1e3 * cost(scene.command(TAILCONE).args(words.split(' ')).env("TAILCONE_DIR", boxes())).0)
}

/// `subject` takes the place of the word that is all capitals.
fn time(scene: &Scene, words: &str, subject: &str) {
    let typed = words.replace("PID", subject).replace("FILE", subject);
    row(words, &rounds(5, [()], |(), _| milliseconds(scene, &typed))[0], Target::None);
}

fn on_a_process(scene: &Scene, events: &str) {
    heading(&format!("Milliseconds for a process that has emitted {events} events"));
    let start = || Started::new(&mut emitter(scene, ["tailcone-waits", "1", events], ""));
    let mut started = start();
    for words in ["ps", "logs PID", "report PID", "dump PID -o now.jfr", "dump PID --last 1ms -o last.jfr"] {
        time(scene, words, &started.pid());
    }
    assert!(Events::read(&scene.path("now.jfr")).named("bench.Order").len() >= events.parse::<usize>().unwrap() / 2);
    // It waits a while for an idle process to take the change up.
    time(scene, "set PID bench.Order#threshold=0", &started.pid());

    let mut tail = scene.command(TAILCONE);
    tail.args(["tail", &started.pid(), "--events", "Order"]).env("TAILCONE_DIR", boxes());
    let mut tail = tail.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(tail.stdout.take().unwrap()).lines();
    std::thread::sleep(std::time::Duration::from_secs(1));
    let [delay] = rounds(9, [()], |(), _| {
        let start = Instant::now();
        started.step("seen");
        lines.next()?.ok()?.contains("seen").then(|| 1e3 * start.elapsed().as_secs_f64())
    });
    row("tail, from an event to its line", &delay, Target::None);
    started.finish();
    assert!(tail.wait().unwrap().success());

    let [recovery] = rounds(3, [()], |(), _| {
        let started = start();
        kill(started.program, libc::SIGKILL);
        started.finish();
        milliseconds(scene, "recover -o out").filter(|_| !scene.outputs(".jfr").is_empty())
    });
    row("recover", &recovery, Target::None);
    scene.outputs("").into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
}

pub fn commands() {
    let scene = java_scene();
    ["100", "1000000"].into_iter().for_each(|events| on_a_process(&scene, events));
    for bytes in ["1", LARGE_BYTES] {
        let file = recording(&scene, "stacks", bytes);
        heading(&format!("Milliseconds for a recording of {:.1} MB", file.metadata().unwrap().len() as f64 / 1e6));
        for words in ["metadata FILE", "scrub --exclude-events *OutsideTLAB FILE copy.jfr"] {
            time(&scene, words, file.to_str().unwrap());
        }
    }
    heading("Milliseconds for the rest; symbols are for a crash in 50 MB of code and debug info");
    let program = large_program(&scene, 50);
    stdout_of(scene.command("strip").arg(&program).args(["-o", "stripped"]));
    let run = scene.finish(scene.launcher(&["-q"]).arg("./stripped"));
    time(&scene, "symbolize FILE crowd50 -o named.jfr", run.file.to_str().unwrap());
    ["config --cflags --prefix sdk", "completions bash", "man pages"]
        .into_iter()
        .for_each(|words| time(&scene, words, ""));
}
