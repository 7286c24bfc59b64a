//! Mistakes get a clear error before anything starts, and what cannot be recorded still runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{MIB, Scene, TAILCONE, assert_contains};

#[test]
fn mistakes_are_named_and_nothing_runs() {
    let scene = Scene::new();
    fs::write(scene.path("plain"), "").unwrap();
    let touch = ["--", "touch", "ran"];
    for (options, command, status, message) in [
        (&[][..], &["no-such-program"][..], 127, "cannot run no-such-program: no such program"),
        (&[], &["./plain"], 126, "cannot run ./plain: Permission denied"),
        (&["-o", "/proc/nowhere"], &touch, 125, "cannot write to /proc/nowhere"),
        (&["-o", "plain"], &touch, 125, "choose another output folder"),
        (&["--set", "LiveMemory#enabled=false"], &touch, 125, "did you mean tailcone.LiveMemory?"),
        (&["--set", "tailcone#stakDepth=9"], &touch, 125, "did you mean stackDepth?"),
        (&["--set", "tailcone.LiveMemory#enabled=maybe"], &touch, 125, "expected true or false"),
        (&["--set", "enabled"], &touch, 125, "expected EVENT#SETTING=VALUE"),
        (&["--max-size", "lots"], &touch, 2, "such as 250MB"),
    ] {
        let output = scene.command(TAILCONE).arg("run").args(options).args(command).output().unwrap();
        assert_contains(&String::from_utf8_lossy(&output.stderr), message);
        assert_eq!(output.status.code(), Some(status), "{message}");
        assert!(!scene.path("ran").exists() && scene.is_tidy());
    }
}

#[test]
fn a_file_that_is_no_recording_is_named() {
    let scene = Scene::new();
    let whole = fs::read(scene.run(&[], "true", &[]).file).unwrap();
    for (bytes, message) in
        [(&b""[..], "the file is empty"), (b"hello", "not a JFR recording"), (&whole[..500], "cut short")]
    {
        fs::write(scene.path("bad.jfr"), bytes).unwrap();
        let output = scene.command(TAILCONE).args(["report", "bad.jfr"]).output().unwrap();
        assert_contains(&String::from_utf8_lossy(&output.stderr), message);
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn a_static_program_runs_and_the_user_is_told() {
    let scene = Scene::new();
    scene.build("static_exit.c", &["-static", "-nostdlib"]);
    for command in [&["./static_exit"][..], &["sh", "-c", "exec ./static_exit"]] {
        let run = scene.run(&[], command[0], &command[1..]);
        assert_eq!((run.status.code(), run.events.only("tailcone.Exit").number("status")), (Some(5), 5));
        assert_contains(&run.stderr, "it is statically linked");
        assert!(run.events.named("tailcone.LiveMemory").is_empty());
    }
}

#[test]
#[ignore = "needs root's rights"]
fn a_setuid_program_runs_and_the_user_is_told_as_root() {
    let scene = Scene::new();
    let program = scene.build("holder.c", &[]);
    std::os::unix::fs::chown(&program, Some(65534), None).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o4755)).unwrap();
    let run = scene.run(&[], &program, &["exit", "6"]);
    assert_eq!(run.status.code(), Some(6));
    assert_contains(&run.stderr, "it is setuid or setgid");
}

#[test]
fn a_program_with_its_own_malloc_runs_and_the_user_is_told() {
    let scene = Scene::new();
    assert_contains(
        &scene.run(&[], scene.build("own_malloc.c", &["-fno-builtin"]), &[]).succeeded().stderr,
        "has an allocator of its own built in",
    );
}

#[test]
fn with_no_place_for_boxes_the_program_runs_unrecorded() {
    let scene = Scene::new();
    let output =
        scene.launcher(&[]).args(["sh", "-c", "exit 9"]).env("TAILCONE_DIR", "/proc/nowhere").output().unwrap();
    assert_eq!(output.status.code(), Some(9));
    assert_contains(&String::from_utf8_lossy(&output.stderr), "sh runs unrecorded");
}

#[test]
fn a_file_size_limit_costs_the_box_and_not_the_program() {
    let scene = Scene::new();
    scene.build("holder.c", &[]);
    let run = scene.run(&[], "sh", &["-c", "ulimit -f 8; ./holder; true"]).succeeded();
    assert_contains(&run.stderr, "ran unrecorded, because it could not make its box: File too large");
}

#[test]
#[ignore = "needs the right to mount a tmpfs"]
fn a_full_tmpfs_costs_history_and_not_the_program_as_root() {
    let scene = Scene::new();
    scene.build("holder.c", &[]);
    fs::create_dir(scene.path("boxes")).unwrap();
    let on_tmpfs = |size: &str| {
        let script = format!("mount -t tmpfs -o size={size},mode=700 none boxes && exec \"$0\" run -o out ./holder");
        scene
            .finish(scene.command("unshare").args(["--map-root-user", "--mount", "sh", "-c", &script, TAILCONE]))
            .succeeded()
    };
    assert_contains(&on_tmpfs("16k").stderr, "could not make its box: No space left on device");
    // There is room for a new box, and for nothing more.
    let run = on_tmpfs("48k");
    assert_eq!(run.events.only("tailcone.AllocationFailure").functions()[0], "greedy");
    assert!(run.events.only("tailcone.LiveMemory").number("bytes") >= 64 * MIB);
    assert_contains(&run.stderr, "its box had no room for them");
}
