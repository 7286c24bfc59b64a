//! What a program pays to say something: an event of two integers and a 16-byte string, a context, a log entry.

use std::process::{Child, Command, Stdio};

use tailcone_box::layout::MANIFEST_FILE;
use tailcone_box::read::{BoxFile, Manifest};
use tailcone_decode::{Evidence, OpenBox};
use tailcone_jfr::Recording;

use crate::chart;
use crate::measure::{Figures, Target, heading, labelled, rounds, row};
use crate::support::{Scene, Started, eventually, kill, source, stdout_of, tool};

const ROUNDS: usize = 5;
const WITH_STACK: &str = "bench.Order#stackTrace=true,tailcone#stackDepth=20";

/// The outputs of one command, round by round.
#[derive(Default)]
struct Outputs(Vec<String>);

impl Outputs {
    fn figures(&self, label: &str) -> Figures {
        Figures(self.0.iter().filter_map(|output| labelled(output, label)).collect())
    }

    fn caller(&self) -> Figures {
        self.figures("figure")
    }
}

fn count_events(recording: &Recording) -> usize {
    recording.chunks().map(|chunk| chunk.unwrap().events().count()).sum()
}

/// Runs each command in turn, round after round. If one dumps a recording, its output gains the count of what is in it.
fn outputs<const N: usize>(scene: &Scene, mut commands: [Command; N]) -> [Outputs; N] {
    let mut all = [(); N].map(|()| Outputs::default());
    for _ in 0..ROUNDS {
        for (command, outputs) in commands.iter_mut().zip(&mut all) {
            let mut output = stdout_of(command);
            if let Some(file) = scene.outputs(".jfr").pop() {
                output += &format!("recorded {}\n", count_events(&Recording::open(&file).unwrap()));
                std::fs::remove_file(file).unwrap();
            }
            outputs.0.push(output);
        }
    }
    all
}

/// On tmpfs, as they are outside a container.
pub fn boxes() -> String {
    // SAFETY: a plain system call.
    format!("/dev/shm/tailcone-{}", unsafe { libc::geteuid() })
}

pub fn emitter(scene: &Scene, arguments: [&str; 3], settings: &str) -> Command {
    let mut command = scene.command(std::env::var_os("TAILCONE_EMITTER").expect("run this through ./scripts/bench"));
    command.args(arguments).env("TAILCONE_SET", settings).env("TAILCONE_DIR", boxes());
    command
}

/// A session daemon of the benchmark's own, with a snapshot session that has the tracepoint on.
struct Lttng(Child);

impl Lttng {
    fn command(scene: &Scene, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = scene.command(program);
        command.env("LTTNG_HOME", scene.path(""));
        command
    }

    fn start(scene: &Scene) -> Self {
        let daemon = Self(
            Self::command(scene, "lttng-sessiond")
                .arg("--no-kernel")
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let lttng = |arguments: &str| {
            Self::command(scene, "lttng")
                .arg("--no-sessiond")
                .args(arguments.split(' '))
                .output()
                .unwrap()
                .status
                .success()
        };
        eventually("the LTTng daemon", || lttng("create --snapshot bench").then_some(()));
        assert!(lttng("enable-event --userspace bench:order") && lttng("start"));
        daemon
    }
}

impl Drop for Lttng {
    fn drop(&mut self) {
        kill(self.0.id() as i32, libc::SIGTERM);
        _ = self.0.wait();
    }
}

fn both_costs(label: &str, outputs: &Outputs) {
    row(&format!("{label}: caller"), &outputs.caller(), Target::None);
    row(&format!("{label}: whole process"), &outputs.figures("cpu"), Target::None);
}

pub fn events() {
    let scene = Scene::new();
    let from_c = scene.build_with_api("emit_tailcone.c");
    let with_lttng = scene
        .build("emit_lttng.c", &["-I", source("emit_lttng.h").with_file_name("").to_str().unwrap(), "-llttng-ust"]);
    stdout_of(
        scene.command(tool("jdk25/bin/javac")).args(["-Xlint:all", "-Werror", "-d", "."]).arg(source("EmitJfr.java")),
    );
    let _daemon = Lttng::start(&scene);
    for threads in ["1", "2"] {
        let rust = |what, count, settings| emitter(&scene, [what, threads, count], settings);
        let with = |mut command: Command, arguments: &[&str]| {
            command.args(arguments).env("TAILCONE_DIR", boxes());
            command
        };
        let java = |stacks, count| with(scene.command(tool("jdk25/bin/java")), &["EmitJfr", stacks, threads, count]);
        let [rdtsc, ours, in_c, layer, with_stack, jfr, jfr_with_stack, dial9, lttng, formatter] = outputs(
            &scene,
            [
                rust("rdtsc", "5000000", ""),
                rust("tailcone", "20000000", ""),
                with(scene.command(&from_c), &[threads, "20000000"]),
                rust("tailcone-tracing", "5000000", ""),
                rust("tailcone", "2000000", WITH_STACK),
                java("false", "2000000"),
                java("true", "200000"),
                rust("dial9", "2000000", ""),
                with(Lttng::command(&scene, &with_lttng), &[threads, "2000000"]),
                rust("tracing-fmt", "500000", ""),
            ],
        );
        assert!(
            [&ours, &in_c, &layer, &with_stack].iter().all(|outputs| outputs.figures("recorded").median() > 100_000.0)
        );
        heading(&format!("Nanoseconds for an event, on {threads} thread(s)"));
        row("(rdtsc alone)", &rdtsc.caller(), Target::None);
        let costs = [
            ("tailcone", &ours),
            ("tailcone from C", &in_c),
            ("JFR 25", &jfr),
            ("dial9", &dial9),
            ("LTTng-UST", &lttng),
        ];
        let more = [
            ("tailcone, 20 frames", &with_stack),
            ("JFR 25, 20 frames", &jfr_with_stack),
            ("tracing to tailcone", &layer),
            ("tracing to non-blocking fmt", &formatter),
        ];
        costs.into_iter().chain(more).for_each(|(label, outputs)| both_costs(label, outputs));
        let ratio =
            |label, this: &Outputs, that: &Outputs, target| row(label, &this.caller().over(&that.caller()), target);
        ratio("tailcone over rdtsc", &ours, &rdtsc, Target::AtMost(1.3));
        ratio("tailcone from C over rdtsc", &in_c, &rdtsc, Target::AtMost(2.0));
        ratio("tailcone with 20 frames over rdtsc", &with_stack, &rdtsc, Target::AtMost(11.0));
        ratio("JFR over tailcone", &jfr, &ours, Target::AtLeast(5.0));
        ratio("dial9 over tailcone", &dial9, &ours, Target::AtLeast(5.0));
        ratio("JFR over tailcone, with 20 frames", &jfr_with_stack, &with_stack, Target::AtLeast(7.0));
        for (label, peer, ours) in [
            ("An event: JFR 25", &jfr, &ours),
            ("An event: dial9", &dial9, &ours),
            ("An event from C: LTTng-UST", &lttng, &in_c),
            ("An event with 20 frames: JFR 25", &jfr_with_stack, &with_stack),
            ("A tracing event: the non-blocking formatter", &formatter, &layer),
        ] {
            (threads == "1").then(|| chart::bar(label, &peer.caller().over(&ours.caller())));
        }
        ratio("(JFR over rdtsc: the most that is possible)", &jfr, &rdtsc, Target::None);
        ratio("non-blocking fmt over the tailcone layer", &formatter, &layer, Target::AtLeast(5.0));
    }
}

/// Million events a second, from a full box that has been copied to a file that has been written.
fn decoding_rate(scene: &Scene) -> Figures {
    let mut command = emitter(scene, ["tailcone-waits", "1", "1000000"], "jdk.ExecutionSample#enabled=false");
    let started = Started::new(command.env("TAILCONE_DIR", scene.path("boxes")));
    let run = scene.path("boxes").read_dir().unwrap().next().unwrap().unwrap().path();
    let evidence = Evidence {
        manifest: Manifest::parse(&std::fs::read(run.join(MANIFEST_FILE)).unwrap()).unwrap(),
        boxes: vec![OpenBox {
            image: BoxFile::open(&BoxFile::list(&run).unwrap()[0]).unwrap().image().unwrap(),
            is_alive: true,
        }],
        ..Evidence::default()
    };
    started.finish();
    let [rate] = rounds(9, [()], |(), _| {
        let (mut file, start) = (tempfile::tempfile().unwrap(), std::time::Instant::now());
        tailcone_decode::decode(&evidence, &mut file).unwrap();
        let seconds = start.elapsed().as_secs_f64();
        Some(count_events(&Recording::from_file(file).unwrap()) as f64 / seconds / 1e6)
    });
    rate
}

pub fn rest_of_crate() {
    let scene = Scene::new();
    let rust = |what, count, settings| emitter(&scene, [what, "1", count], settings);
    let program = scene.build_with_api("say_tailcone.c");
    let in_c = |what| {
        let mut command = scene.command(&program);
        command.args(["1", "5000000"]).env("WHAT", what).env("TAILCONE_DIR", boxes());
        command
    };
    let [off, timed, span, context, log, mark, c_context, c_log, c_mark, system, allocator, start, full, sampled] =
        outputs(
            &scene,
            [
                rust("tailcone", "100000000", "bench.Order#enabled=false"),
                rust("tailcone-timed", "10000000", ""),
                rust("tailcone-span", "2000000", ""),
                rust("tailcone-context", "100000000", ""),
                rust("tailcone-log", "5000000", ""),
                rust("tailcone-mark", "2000000", ""),
                in_c("context"),
                in_c("log"),
                in_c("mark"),
                rust("system", "50000000", ""),
                rust("tailcone-allocator", "50000000", ""),
                rust("tailcone-start", "0", ""),
                rust("tailcone", "1000000", "jdk.ExecutionSample#enabled=false"),
                rust("tailcone", "1000000", "jdk.ExecutionSample#period=1ms"),
            ],
        );
    assert!([&timed, &span, &allocator].iter().all(|outputs| outputs.figures("recorded").median() > 5000.0));
    let with_logs = [&log, &mark, &c_log, &c_mark].map(|outputs| outputs.figures("recorded").median());
    assert!(with_logs.iter().all(|&count| count >= start.figures("recorded").median() + 50.0));
    heading("The rest of the crate and the C API");
    row("an event that is off, ns", &off.caller(), Target::AtMost(1.0));
    row("context!, entered and left, ns", &context.caller(), Target::AtMost(3.0));
    row("log! with two arguments, ns", &log.caller(), Target::AtMost(60.0));
    for (label, outputs) in [
        ("mark!, begun and ended, ns", &mark),
        ("an event with a duration, ns", &timed),
        ("a tracing span, ns", &span),
        ("from C: a context, ns", &c_context),
        ("from C: a log entry of fixed text, ns", &c_log),
        ("from C: a mark, ns", &c_mark),
    ] {
        row(label, &outputs.caller(), Target::None);
    }
    row("Allocator, ns added to a pair", &allocator.caller().minus(&system.caller()), Target::AtMost(2.0));
    row("start(), ms", &start.caller(), Target::AtMost(5.0));
    let rate = full.figures("recorded").paired(&full.figures("dump"), |events, seconds| events / seconds / 1e6);
    row("dump() of a full box, million events a second", &rate, Target::AtLeast(10.0));
    row("  only its decoding and writing", &decoding_rate(&scene), Target::AtLeast(10.0));
    row("  seconds in all", &full.figures("dump"), Target::None);
    row("  seconds with CPU samples, whose symbols are loaded", &sampled.figures("dump"), Target::None);
}
