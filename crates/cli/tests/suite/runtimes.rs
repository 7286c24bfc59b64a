//! Runtimes that fault on purpose, and their own recordings.

use std::os::unix::process::ExitStatusExt;

use crate::support::{Scene, TAILCONE, assert_contains, source, stdout_of, tool};

const JAVA_OPTIONS: [&str; 4] = ["--enable-native-access=ALL-UNNAMED", "-cp", ".", "Faults"];

fn java_scene() -> Scene {
    let scene = Scene::new();
    stdout_of(
        scene.command(tool("jdk25/bin/javac")).args(["-Xlint:all", "-Werror", "-d", "."]).arg(source("Faults.java")),
    );
    scene
}

#[test]
#[ignore = "needs a JDK"]
fn a_jvm_recovers_from_its_faults_whichever_handler_came_first_and_a_real_crash_is_reported() {
    let scene = java_scene();
    stdout_of(scene.command(TAILCONE).args(["config", "--libs", "--prefix", "installed"]));
    let library = scene.path("installed/lib/libtailcone.so");
    let recorder_first = || {
        let mut command = scene.launcher(&["--exec"]);
        command.arg(tool("jdk25/bin/java")).args(JAVA_OPTIONS);
        command
    };
    let jvm_first = || {
        let mut command = scene.command(tool("jdk25/bin/java"));
        command.args(JAVA_OPTIONS).arg(&library).env("TAILCONE_OUTPUT", scene.path("out"));
        command
    };
    for start in [&recorder_first as &dyn Fn() -> _, &jvm_first] {
        assert_eq!(stdout_of(&mut start()), "caught 21\n");
        assert!(scene.outputs("").is_empty() && scene.is_tidy());
        let run = scene.finish(start().arg("abort"));
        assert_eq!((run.status.signal(), run.stdout.as_str()), (Some(libc::SIGABRT), "caught 21\n"));
        assert_contains(run.report_line("Verdict:"), "abort was called");
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_wasm_engine_recovers_from_an_access_out_of_bounds() {
    // One page of memory, and a function `f` that loads from the address that it is given.
    const SCRIPT: &str =
        "const module = '0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b';
        const { f } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(module, 'hex'))).exports;
        try { f(1 << 20) } catch (error) { console.log(error.message) }
        if (process.argv[1]) process.abort()";
    let scene = Scene::new();
    let run = scene.run(&[], "node", &["-e", SCRIPT]).succeeded();
    assert_eq!((run.stdout.as_str(), run.crash_reports.len()), ("memory access out of bounds\n", 0));
    assert_contains(scene.run(&[], "node", &["-e", SCRIPT, "abort"]).report_line("Verdict:"), "abort was called");
}

#[test]
#[ignore = "needs Go"]
fn go_recovers_from_a_nil_dereference_and_its_fatal_faults_are_reported() {
    let scene = Scene::new();
    let go = |arguments: &[&str]| {
        let mut command = scene.command("go");
        stdout_of(
            command.args(arguments).arg(source("faults.go")).env("CGO_ENABLED", "1").env("GOCACHE", tool("go-cache")),
        )
    };
    go(&["vet"]);
    go(&["build", "-o", "faults"]);
    let run = scene.run(&[], "./faults", &[]).succeeded();
    assert_eq!((run.stdout.as_str(), run.crash_reports.len()), ("recovered\n", 0));
    let run = scene.finish(scene.launcher(&[]).args(["./faults", "fatal"]).env("GOTRACEBACK", "crash"));
    assert_contains(&run.stderr, "invalid memory address or nil pointer dereference");
    assert_contains(run.report().lines().next().unwrap(), "crashed with SIGABRT");
}

#[test]
#[ignore = "needs a JDK"]
fn a_jvms_own_recording_is_reported_with_its_history_as_logs() {
    let scene = java_scene();
    let recording =
        "-XX:StartFlightRecording:filename=jvm.jfr,settings=profile,jdk.Compilation#threshold=0ms,exceptions=all";
    stdout_of(scene.command(tool("jdk25/bin/java")).arg(recording).args(JAVA_OPTIONS));
    let report = stdout_of(scene.command(TAILCONE).args(["report", "jvm.jfr"]));
    for log in
        ["Compilation events", "Deoptimization events", "GC Heap History", "Internal exceptions", "VM Operations"]
    {
        assert_contains(&report, &format!("\n{log} ("));
    }
    assert_contains(&report, "java.lang.NullPointerException");
}
