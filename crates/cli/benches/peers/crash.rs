//! How long a crash takes to be recorded and reported.

use std::fmt::Write;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::measure::{Figures, Target, heading, row};
use crate::support::{Scene, Started, assert_contains, stdout_of};

const UNITS: usize = 100;

/// Builds the program, with each thread in a different compilation unit so that all the debug info has to be read.
pub fn large_program(scene: &Scene, megabytes: u64) -> std::path::PathBuf {
    let mut unit = String::from("void ENTRY(void (*next)(void)) { next(); }\n");
    for number in 0..58 * megabytes {
        writeln!(
            unit,
            "struct s{number} {{ int a, b; }};\nstatic int f{number}(struct s{number} s) {{\nreturn s.a * s.b;\n}}"
        )
        .unwrap();
    }
    std::fs::write(scene.path("unit.c"), unit).unwrap();
    stdout_of(scene.command("cc").args(["-g", "-c", "unit.c"]));
    let names: Vec<_> = (0..UNITS).map(|index| format!("entry{index}")).collect();
    let mut inputs = vec![scene.path("table.c")];
    for name in &names {
        inputs.push(scene.path(&format!("{name}.o")));
        stdout_of(
            scene.command("objcopy").arg(format!("--redefine-sym=ENTRY={name}")).arg("unit.o").args(inputs.last()),
        );
    }
    let table = format!("typedef void F(void (*)(void));\nF {0};\nF *const entries[] = {{{0}}};\n", names.join(", "));
    std::fs::write(&inputs[0], table).unwrap();
    let program = scene.build_as(
        "crash_crowd.c",
        &format!("crowd{megabytes}"),
        &inputs.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>(),
    );
    assert!(
        program.metadata().unwrap().len() >= megabytes * 1_000_000,
        "only {} bytes",
        program.metadata().unwrap().len()
    );
    program
}

pub fn crash() {
    let scene = Scene::new();
    let program = large_program(&scene, 50);
    heading("Milliseconds from a fault, with 100 threads and 50 MB of code and debug info");
    for (label, options, hold) in
        [("with a keeper", &[][..], Target::AtMost(100.0)), ("with none", &["--exec"], Target::None)]
    {
        let (mut held, mut reported) = (Figures::default(), Figures::default());
        for _ in 0..9 {
            let mut started = Started::new(scene.launcher(options).arg(&program));
            let fault = UNIX_EPOCH + Duration::from_nanos(started.line().parse().unwrap());
            let since_fault = || SystemTime::now().duration_since(fault).unwrap().as_secs_f64() * 1e3;
            // A process that has released its memory has no executable.
            while std::fs::read_link(format!("/proc/{}/exe", started.program)).is_ok() {
                std::thread::sleep(Duration::from_micros(200));
            }
            held.0.push(since_fault());
            let output = started.finish();
            reported.0.push(since_fault());
            assert_contains(scene.collect(output).report(), "at entry99 ");
        }
        row(&format!("{label}: until the process is gone"), &held, hold);
        row(&format!("{label}: until the report is on disk"), &reported, Target::AtMost(1000.0));
    }
}
