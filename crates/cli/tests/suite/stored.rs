//! What users have stored opens in every later release. `stored/make` adds the files of a new format version.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::support::{Events, Scene, TAILCONE, assert_contains, stdout_of};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
}

fn with_run(version: u64) -> (Scene, PathBuf) {
    let scene = Scene::new();
    let run = scene.path("out/.tailcone/tailcone-run-0");
    stdout_of(scene.command("install").args(["-d", "-m700"]).args([run.parent().unwrap(), &run]));
    let files = fixture(&format!("{version}/run")).read_dir().unwrap().map(|entry| entry.unwrap().path());
    stdout_of(scene.command("install").arg("-m600").args(files).arg(&run));
    (scene, run)
}

fn recover(scene: &Scene) -> std::process::Command {
    let mut command = scene.command(TAILCONE);
    command.args(["recover", "-o", "out"]).env("TAILCONE_DIR", scene.path("out/.tailcone"));
    command
}

fn check(events: &Events) {
    let ids: Vec<_> = events.named("shop.Order").iter().map(|order| order.number("id")).collect();
    assert_eq!(ids, Vec::from_iter(0..700));
    assert!(
        events
            .named("tailcone.LiveMemory")
            .iter()
            .any(|held| held.number("bytes") == 5 << 20 && !held.frames.is_empty())
    );
    assert_eq!(
        (events.log("Jobs"), events.only("tailcone.OpenMark").text("message")),
        (vec!["picked job 7", "compacting"], "compacting")
    );
    assert_eq!(
        (events.only("tailcone.Context").number("first"), events.only("tailcone.Crash").text("signal")),
        (42, "SIGABRT")
    );
    events.only("tailcone.AllocationFailure");
}

#[test]
fn the_files_of_every_format_version_open_whole() {
    for version in 1..=tailcone_box::layout::VERSION {
        let ((scene, _), file) =
            (with_run(version), |name| fixture(&format!("{version}/{name}")).to_str().unwrap().to_owned());
        check(&scene.finish(&mut recover(&scene)).succeeded().events);
        check(&Events::read(file("recording.jfr").as_ref()));
        assert_contains(&scene.tailcone(&["report", &file("recording.jfr")]), "hold_memory (stored.c:7)");
        let list = fs::read_to_string(file("settings.list")).unwrap();
        for options in [["--settings", &file("settings.jfc")], ["--set", &list]] {
            assert!(
                scene
                    .run(&options, "true", &[])
                    .succeeded()
                    .events
                    .texts("jdk.ActiveSetting", "value")
                    .contains(&"25 ms")
            );
        }
    }
}

#[test]
fn a_file_of_a_newer_version_is_named_and_left_alone() {
    let newer = tailcone_box::layout::VERSION + 1;
    for name in ["manifest", "0.box", "0.spool"] {
        let (scene, run) = with_run(1);
        fs::File::options().write(true).open(run.join(name)).unwrap().write_all_at(&newer.to_le_bytes(), 8).unwrap();
        let contents = || ["manifest", "0.box", "0.spool"].map(|name| fs::read(run.join(name)).unwrap());
        let (before, output) = (contents(), recover(&scene).output().unwrap());
        assert_contains(
            &String::from_utf8_lossy(&output.stderr),
            &format!("format version {newer}, and this tailcone reads"),
        );
        assert!(!output.status.success() && contents() == before && scene.outputs(".jfr").is_empty());
    }
    let (scene, mut recording) = (Scene::new(), fs::read(fixture("1/recording.jfr")).unwrap());
    recording[5] = 3;
    fs::write(scene.path("newer.jfr"), recording).unwrap();
    assert_contains(&scene.refusal(&["report", "newer.jfr"]), "3.");
}
