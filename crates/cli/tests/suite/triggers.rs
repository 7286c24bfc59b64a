//! Dumps that nobody asked for at the time, and the age of history.

use std::path::PathBuf;
use std::time::Duration;

use crate::endings::Cgroup;
use crate::support::{Events, MIB, Scene, Started, TAILCONE, assert_contains, eventually, service};

fn dumps(scene: &Scene, kind: &str) -> Vec<PathBuf> {
    let mut all = scene.outputs(".jfr");
    all.retain(|path| path.to_string_lossy().contains(&format!(".triggered-{kind}.")));
    all
}

fn await_dump(scene: &Scene, kind: &str, reason: &str) -> Events {
    let file = eventually(kind, || dumps(scene, kind).pop());
    assert_contains(&scene.tailcone(&["report", file.to_str().unwrap()]), &format!("It was dumped because: {reason}"));
    Events::read(&file)
}

#[test]
fn a_slow_event_and_an_open_mark_each_get_one_dump_with_or_without_a_launcher() {
    for is_launched in [false, true] {
        let scene = Scene::new();
        let mut launcher = scene.launcher(&["--dump-when", "test.Job>250ms", "--dump-when", "mark>200ms"]);
        launcher.arg(service()).arg("steps");
        let mut started = Started::new(&mut if is_launched {
            launcher
        } else {
            scene.service(&["steps", "test.Job>250ms", "mark>200ms"])
        });
        ["quick", "slow"].iter().for_each(|step| started.step(step));
        assert_eq!(
            await_dump(&scene, "slow", "a test.Job lasted longer than 250ms").texts("test.Job", "name"),
            ["quick", "slow"]
        );
        ["slow", "slow", "open"].iter().for_each(|step| started.step(step));
        let events = await_dump(&scene, "mark", "the mark \"migrating\" had been open for");
        assert!(events.only("tailcone.ThreadStack").passes_through("service::steps::serve"));
        assert!(started.finish().status.success());
        assert_eq!(["slow", "mark"].map(|kind| dumps(&scene, kind).len()), [1, 1]);
    }
}

#[test]
fn triggered_dumps_count_toward_the_cap() {
    let scene = Scene::new();
    let options = ["--dump-when", "allocation-failure", "--max-size", "1MB", "--set", "tailcone#dumpInterval=0"];
    let earlier = |name: &str| std::fs::write(scene.path("out").join(name), vec![0; 300_000]).unwrap();
    ["waits-1.triggered-slow.jfr", "waits-2.triggered-slow.2.jfr", "waits-3.jfr", "other-4.triggered-slow.jfr"]
        .into_iter()
        .for_each(earlier);
    let mut started = Started::new(scene.launcher(&options).arg(scene.build("waits.c", &[])).arg("steps"));
    started.step("fail");
    await_dump(&scene, "allocation", "an allocation failed").only("tailcone.AllocationFailure");
    started.step("fail");
    eventually("the second dump, and room for it", || {
        (dumps(&scene, "allocation").len() == 2 && dumps(&scene, "slow").len() == 2).then_some(())
    });
    assert!(["waits-3.jfr", "other-4.triggered-slow.jfr"].iter().all(|name| scene.path("out").join(name).exists()));
    assert!(started.finish().status.success());
    assert_contains(&scene.refusal(&["run", "--dump-when", "memory>lots", "true"]), "expected a share");
    assert_contains(&scene.refusal(&["run", "--dump-when", "often", "true"]), "expected memory>90%");
}

#[test]
#[ignore = "needs the right to make a memory cgroup"]
fn memory_passing_a_share_of_its_limit_gets_a_dump_with_the_holder_as_root() {
    let (scene, group) = (Scene::new(), Cgroup::limited_to(400 * MIB));
    let mut shell = scene.command("sh");
    shell.args(["-c", &group.entry(), "sh", TAILCONE, "run", "-o", "out", "--dump-when", "memory>30%"]);
    let mut started = Started::new(shell.arg(scene.build("waits.c", &[])).arg("steps"));
    (0..15).for_each(|_| started.step("leak"));
    let usage =
        |events: Events| events.named("jdk.ContainerMemoryUsage").pop().map(|usage| usage.number("memoryUsage"));
    eventually("a reading", || usage(scene.dump(&started.pid(), &[])).filter(|&bytes| bytes > 60 * MIB));
    assert!(dumps(&scene, "memory").is_empty());
    (0..20).for_each(|_| started.step("leak"));
    assert!(await_dump(&scene, "memory", "memory reached 3").held_by("leaks") > 100 * MIB);
    assert!(started.finish().status.success());
}

#[test]
fn history_past_its_age_leaves_the_disk_and_the_recording_and_is_no_loss() {
    for is_launched in [false, true] {
        let scene = Scene::new();
        let mut launcher = scene.launcher(&["--max-age", "1s"]);
        launcher.arg(service()).arg("steps");
        let mut started = Started::new(&mut if is_launched { launcher } else { scene.service(&["steps", "young"]) });
        let spooled = || -> u64 {
            let files = scene
                .path("out/.tailcone")
                .read_dir()
                .into_iter()
                .flatten()
                .flat_map(|run| run.unwrap().path().read_dir().unwrap());
            files.filter_map(|file| file.ok()?.metadata().ok()).map(|metadata| metadata.len()).sum()
        };
        ["old", "flood"].iter().for_each(|step| started.step(step));
        eventually("the spool to fill", || (spooled() > 5_000_000).then_some(()));
        eventually("the spool to empty", || (spooled() < 100_000).then_some(()));
        std::thread::sleep(Duration::from_millis(200));
        let events = eventually("a quick dump", || {
            started.step("new");
            Some(scene.dump(&started.pid(), &[])).filter(|events| !events.named("test.Job").is_empty())
        });
        assert!(
            events.texts("test.Job", "name").iter().all(|&name| name == "new") && events.named("test.Tick").is_empty()
        );
        assert_eq!((events.notices().as_str(), events.named("jdk.DataLoss").len()), ("", 0));
        assert!(started.finish().status.success());
    }
}
