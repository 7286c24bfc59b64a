//! What another user of the machine can and cannot do. These need root, to be two users.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::others::NOBODY;
use crate::support::{Scene, Started, TAILCONE, assert_contains, eventually, service, stdout_of};

/// Everyone may write there, as in `/tmp`. Only root may touch `precious`.
fn shared_scene() -> Scene {
    let scene = Scene::new();
    stdout_of(scene.command("cp").args([TAILCONE.as_ref(), service().as_path(), ".".as_ref()]));
    stdout_of(
        scene.command("sh").args(["-c", "chmod 1777 . out && mkdir -m 700 precious && echo kept >precious/file"]),
    );
    scene
}

fn as_stranger(scene: &Scene, script: &str) -> Command {
    let mut command = scene.command("sh");
    command.uid(NOBODY).gid(NOBODY).args(["-ec", script]);
    command
}

fn assert_untouched(scene: &Scene) {
    assert_eq!(stdout_of(scene.command("sh").args(["-c", "ls -A precious && cat precious/file"])), "file\nkept\n");
}

#[test]
#[ignore = "needs root"]
fn a_stranger_can_read_no_box_spool_or_recording_as_root() {
    let scene = shared_scene();
    let mut launcher = scene.command("sh");
    let mut started = Started::new(launcher.args(["-c", "umask 0; exec ./tailcone run -o out ./service steps"]));
    started.step("flood");
    eventually("a spool", || scene.path("out/.tailcone").exists().then_some(()));
    let readable = || as_stranger(&scene, "find boxes out -type f -readable").output().unwrap().stdout;
    assert_eq!(readable(), b"");
    assert!(started.finish().status.success() && scene.outputs(".jfr").len() == 1 && readable().is_empty());
}

#[test]
#[ignore = "needs root"]
fn nothing_is_written_through_what_a_stranger_has_planted_as_root() {
    let scene = shared_scene();
    for plant in ["ln -s precious boxes", "rm boxes; mkdir -m 777 boxes"] {
        stdout_of(&mut as_stranger(&scene, plant));
        let output = scene.launcher(&[]).arg("true").output().unwrap();
        assert_contains(&String::from_utf8_lossy(&output.stderr), "true runs unrecorded");
        assert!(output.status.success() && scene.is_tidy() != plant.starts_with("ln"));
    }
    std::fs::remove_dir(scene.path("boxes")).unwrap();
    // The second time, the stranger's folder is there from the start.
    for is_first in [true, false] {
        // With none of the keeper's readings, there is no spool until the flood.
        let mut launcher = scene.launcher(&["--set", "*#enabled=false,test.Tick#enabled=true"]);
        let mut started = Started::new(launcher.args(["./service", "steps"]));
        let run = scene.path("boxes").read_dir().unwrap().next().unwrap().unwrap().file_name().into_string().unwrap();
        let links = format!(
            "now.jfr out/service-{}.jfr out/.tailcone/{run}/.gitignore out/.tailcone/{run}/0.spool",
            started.pid()
        );
        stdout_of(&mut as_stranger(
            &scene,
            &format!(
                "mkdir -p out/.tailcone/{run}; for link in {links}; do ln -sf $PWD/precious/file $link || true; done"
            ),
        ));
        started.step("flood");
        let events = eventually("a spool or a notice", || {
            Some(scene.dump(&started.pid(), &[])).filter(|events| !events.named("test.Tick").is_empty())
        });
        assert!(is_first || !events.notices().contains("spool"));
        assert!(started.finish().status.success());
        assert_untouched(&scene);
    }
}

#[test]
#[ignore = "needs root"]
fn a_strangers_folder_is_not_used_for_the_library_as_root() {
    let script = "mount -t tmpfs none /var/tmp && install -d -o 65534 /var/tmp/tailcone-lib-0 && ./tailcone run -q printenv LD_PRELOAD";
    let preload = stdout_of(shared_scene().command("unshare").args(["--mount", "sh", "-c", script]));
    assert!(preload.starts_with("/tmp/tailcone-lib-0/"), "{preload}");
}

#[test]
#[ignore = "needs root"]
fn root_recovers_no_run_of_a_strangers_as_root() {
    let scene = shared_scene();
    let script = "export TAILCONE_DIR=$PWD; ./tailcone run --exec -o theirs sh -c 'kill -KILL $$' || rmdir theirs
        ln -s precious theirs; ls tailcone-run-*/manifest";
    stdout_of(&mut as_stranger(&scene, script));
    let output = scene.command(TAILCONE).arg("recover").env("TAILCONE_DIR", scene.path("")).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&output.stderr), "nothing to recover");
    assert_untouched(&scene);
}

#[test]
#[ignore = "needs root"]
fn a_setuid_program_takes_no_orders_from_its_environment_as_root() {
    let scene = shared_scene();
    stdout_of(scene.command("chmod").args(["u+s", "service"]));
    let variables = "TAILCONE_DIR=precious TAILCONE_OUTPUT=precious TAILCONE_RUN=precious TAILCONE_SET=bad TAILCONE_SETTINGS=precious/file";
    stdout_of(&mut as_stranger(&scene, &format!("{variables} ./service on-exit")));
    assert_untouched(&scene);
}
