//! Looking into a running process, and steering it.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use crate::support::{Events, MIB, Scene, Started, TAILCONE, assert_contains, eventually, kill, service};

/// The service that takes steps: alone, and under the launcher.
fn both_ways(scene: &Scene) -> impl Iterator<Item = Started> {
    let mut launcher = scene.launcher(&["-q"]);
    launcher.arg(service()).arg("steps");
    [scene.service(&["steps"]), launcher].into_iter().map(|mut command| Started::new(&mut command))
}

fn row(scene: &Scene, pid: &str) -> Vec<String> {
    let listing = scene.tailcone(&["ps"]);
    let rows = listing.lines().map(|line| {
        line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(String::from).collect::<Vec<_>>()
    });
    rows.into_iter().find(|row| row[0] == pid).unwrap_or_else(|| panic!("no {pid} in:\n{listing}"))
}

#[test]
fn ps_gives_the_state_and_the_loss_that_a_dump_then_shows() {
    let scene = Scene::new();
    let mut started = Started::new(scene.service(&["steps"]).env("TAILCONE_SET", "jdk.ExecutionSample#enabled=false"));
    let before = row(&scene, &started.pid());
    assert_eq!([&before[1..3], &before[4..6]].concat(), ["service", "running", "no", "0"]);
    (0..2).for_each(|_| started.step("flood"));
    kill(started.program, libc::SIGSTOP);
    let after = eventually("the stop", || Some(row(&scene, &started.pid())).filter(|row| row[2] == "stopped"));
    assert_contains(
        &scene.tailcone(&["report", &started.pid()]),
        &format!("Note: {} events of service are missing", after[5]),
    );
    kill(started.program, libc::SIGCONT);
    assert!(started.finish().status.success());
}

#[test]
fn a_dump_has_all_or_only_the_last_and_the_process_runs_on() {
    let scene = Scene::new();
    for mut started in both_ways(&scene) {
        started.step("early");
        std::thread::sleep(Duration::from_secs(3));
        let late = std::time::Instant::now();
        started.step("late");
        assert_eq!(scene.dump(&started.pid(), &[]).texts("test.Job", "name"), ["early", "late"]);
        // The launcher's id stands for its program's.
        let last = format!("{}ms", late.elapsed().as_millis() + 2000);
        assert_eq!(
            scene.dump(&started.launcher.id().to_string(), &["--last", &last]).texts("test.Job", "name"),
            ["late"]
        );
        let span = tailcone_jfr::Recording::open(scene.path("now.jfr")).unwrap().span();
        assert!(span.end - span.start <= 1_100_000 * last.trim_end_matches("ms").parse::<i64>().unwrap());
        let name = |number: &str| format!("service-{}.dump{number}.jfr\n", started.pid());
        assert_eq!([(); 2].map(|()| scene.tailcone(&["dump", &started.pid()])), [name(""), name(".2")]);
        started.step("more");
        assert!(started.finish().status.success());
    }
}

#[test]
#[ignore = "needs JDKs, Mission Control and async-profiler's converter"]
fn a_dump_of_the_last_moments_opens_everywhere_though_its_logs_are_older_than_it() {
    let scene = Scene::new();
    let mut started = Started::new(&mut scene.service(&["steps"]));
    started.step("early");
    std::thread::sleep(Duration::from_secs(2));
    started.step("late");
    let events = scene.dump(&started.pid(), &["--last", "1s"]);
    assert_eq!(events.log("Jobs"), ["took early", "took late"]);
    crate::other_readers::check_all_readers(&scene, &scene.path("now.jfr"), &events);
    started.finish();
}

#[test]
fn logs_prints_entries_marks_and_context() {
    let scene = Scene::new();
    for mut started in both_ways(&scene) {
        ["one", "two\x1b[2J", "open"].iter().for_each(|step| started.step(step));
        let all = scene.tailcone(&["logs", &started.pid()]);
        for part in [
            "Jobs (4 events):",
            " service took one\n",
            "two\\u{1b}[2J",
            "Open mark: Jobs: migrating",
            "Context: table 7",
        ] {
            assert_contains(&all, part);
        }
        let few = scene.tailcone(&["logs", &started.pid(), "--log", "jobs", "--max", "1"]);
        assert!(few.ends_with(" service migrating\n") && !few.contains("took"), "{few}");
        assert_contains(&scene.refusal(&["logs", &started.pid(), "--log", "Jbos"]), "those with entries are Jobs");
        started.finish();
    }
}

/// A `tail` of the service's jobs that has shown its first, and the lines that follow.
fn tail_jobs(scene: &Scene, started: &mut Started, layout: Option<&str>) -> (Child, Receiver<String>) {
    let mut tail = scene.command(TAILCONE);
    tail.args(["tail", &started.pid(), "--events", "test.Job"]).args(layout);
    let mut tail = tail.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (sender, lines) = std::sync::mpsc::channel();
    let output = BufReader::new(tail.stdout.take().unwrap());
    std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
    eventually("the first line", || (started.step("hello"), lines.try_recv().ok()).1);
    (tail, lines)
}

fn jobs() -> Vec<String> {
    (0..6000).map(|number| format!("job-{number}")).collect()
}

#[test]
fn tail_gives_each_new_event_once_and_ends_with_the_process() {
    let scene = Scene::new();
    for (mut started, layout) in both_ways(&scene).zip([None, Some("--jsonl")]) {
        started.step("before");
        let (mut tail, lines) = tail_jobs(&scene, &mut started, layout);
        jobs().iter().for_each(|job| started.step(job));
        started.finish();
        assert!(tail.wait().unwrap().success());
        let name = |line: String| match layout {
            Some(_) => {
                serde_json::from_str::<serde_json::Value>(&line).unwrap()["values"]["name"].as_str().unwrap().to_owned()
            }
            None => line.split('"').nth(1).unwrap().into(),
        };
        assert_eq!(Vec::from_iter(lines.iter().map(name).filter(|name| name != "hello")), jobs());
    }
}

#[test]
fn tail_gets_what_a_keeper_saved_just_before_the_end() {
    let scene = Scene::new();
    for command in [&mut scene.service(&["steps", "kept"]), scene.launcher(&["-q"]).arg(service()).arg("steps")] {
        let mut started = Started::new(command);
        let (mut tail, lines) = tail_jobs(&scene, &mut started, None);
        kill(tail.id() as i32, libc::SIGSTOP);
        jobs().iter().for_each(|job| started.step(job));
        started.step("slow");
        drop(started.launcher.stdin.take());
        std::thread::sleep(Duration::from_millis(200));
        kill(tail.id() as i32, libc::SIGCONT);
        assert!(started.finish().status.success() && tail.wait().unwrap().success() && scene.is_tidy());
        assert_eq!(lines.iter().filter(|line| line.contains("job-")).count(), jobs().len());
    }
}

#[test]
fn a_tail_that_is_stuck_holds_up_no_end_for_good_and_then_says_what_it_missed() {
    let scene = Scene::new();
    for mut started in both_ways(&scene) {
        let (tail, _lines) = tail_jobs(&scene, &mut started, None);
        kill(tail.id() as i32, libc::SIGSTOP);
        ["flood", "slow", "flood"].into_iter().for_each(|step| started.step(step));
        assert!(started.finish().status.success() && scene.is_tidy());
        kill(tail.id() as i32, libc::SIGCONT);
        assert_contains(
            &String::from_utf8_lossy(&tail.wait_with_output().unwrap().stderr),
            "events of service are missing",
        );
    }
}

#[test]
fn a_setting_holds_from_the_very_next_event_and_a_misspelt_one_is_refused() {
    let scene = Scene::new();
    for mut started in both_ways(&scene) {
        let pid = started.pid();
        started.step("first");
        scene.tailcone(&["set", &pid, "test.Detail#enabled=true"]);
        scene.tailcone(&["set", &pid, "test.Job#threshold=1 h"]);
        started.step("second");
        scene.tailcone(&["set", &pid, "test.Job#threshold=0,test.Detail#enabled=false", "test.Job#stackTrace=true"]);
        started.step("third");
        let events = scene.dump(&pid, &[]);
        assert_eq!((events.texts("test.Job", "name"), events.named("test.Detail").len()), (vec!["first", "third"], 1));
        assert_eq!(events.named("test.Job").iter().map(|job| job.frames.is_empty()).collect::<Vec<_>>(), [true, false]);
        assert!(events.texts("jdk.ActiveSetting", "value").contains(&"1 h"));
        for (setting, answer) in [
            ("test.Jbo#enabled=false", "did you mean test.Job?"),
            ("test.Job#treshold=1 ms", "did you mean threshold?"),
            ("jdk.JavaMonitorEntr#enabled=false", "did you mean jdk.JavaMonitorEnter?"),
            ("test.Job#threshold=soon", "expected a length of time"),
            ("tailcone#clock=monotonic", "only be chosen at the start"),
        ] {
            assert_contains(&scene.refusal(&["set", &pid, setting]), answer);
        }
        assert!(started.finish().status.success());
    }
}

#[test]
fn traced_and_periodic_events_that_were_off_can_be_switched_on() {
    let scene = Scene::new();
    let mut started = Started::new(scene.service(&["steps"]).env("TAILCONE_SET", "tracing.steps#enabled=false"));
    ["bridge", "trace"].iter().for_each(|step| started.step(step));
    scene.tailcone(&[
        "set",
        &started.pid(),
        "tracing.steps#enabled=true,test.Gauge#enabled=true,test.Gauge#period=20ms",
    ]);
    started.step("trace");
    let events = eventually("three turns", || {
        Some(scene.dump(&started.pid(), &[])).filter(|events| events.named("test.Gauge").len() >= 3)
    });
    events.only("tracing.steps");
    let set = |number| {
        scene
            .command(TAILCONE)
            .args(["set", &started.pid(), &format!("test.Other{number}*#enabled=false")])
            .output()
            .unwrap()
    };
    let refused = (0..20).map(set).find(|output| !output.status.success()).unwrap();
    assert_contains(&String::from_utf8_lossy(&refused.stderr), "bytes in all");
    assert!(started.finish().status.success());
}

#[test]
fn the_preloads_events_are_switched_while_it_runs() {
    let scene = Scene::new();
    let off = "jdk.ExecutionSample#enabled=false,jdk.JavaMonitorEnter#enabled=false";
    let mut started = Started::new(scene.launcher(&["--set", off]).arg(scene.build("waits.c", &[])).arg("steps"));
    for setting in [off, &off.replace("false", "true"), off] {
        scene.tailcone(&["set", &started.pid(), setting]);
        ["contend", "burn"].iter().for_each(|step| started.step(step));
    }
    let events = scene.collect(started.finish()).succeeded().events;
    assert_eq!(events.named("jdk.JavaMonitorEnter").len(), 1);
    assert!((35..=45).contains(&events.samples_in("burns_briefly")), "{}", events.samples_in("burns_briefly"));
}

#[test]
fn a_report_of_a_hung_process_has_every_stack_and_interrupts_no_wait() {
    let scene = Scene::new();
    let started = Started::new(scene.launcher(&[]).arg(scene.build("waits.c", &[])).arg("hung"));
    for _ in 0..3 {
        let report = scene.tailcone(&["report", &started.pid()]);
        for function in ["in_poll", "in_epoll", "in_select", "in_sleep", "in_pause", "wants_mutex", "spins", "hung"] {
            assert_contains(&report, &format!("  at {function} "));
        }
        assert_eq!((report.matches("\nThread ").count(), report.contains("Note:")), (8, false), "{report}");
    }
    let run = scene.collect(started.finish()).succeeded();
    assert!(run.events.named("tailcone.ThreadStack").is_empty());

    let mut started = Started::new(&mut scene.service(&["steps"]));
    started.step("open");
    let report = scene.tailcone(&["report", &started.pid()]);
    ["at service::steps::serve ", "Open mark: Jobs: migrating", "still running"]
        .iter()
        .for_each(|part| assert_contains(&report, part));
    started.step("alive");
    assert!(started.finish().status.success());
}

#[test]
fn a_process_whose_main_thread_has_ended_is_seen_like_any_other() {
    let scene = Scene::new();
    let options = [
        "--set",
        "jdk.FileWrite#enabled=true",
        "--set",
        "jdk.FileWrite#threshold=0 ms",
        "--set",
        "jdk.ResidentSetSize#period=10 ms",
    ];
    let started = Started::new(scene.launcher(&options).arg(scene.build("bystanders.c", &[])).arg("main-ended"));
    assert_contains(&scene.tailcone(&["ps"]), &started.pid());
    let report = scene.tailcone(&["report", &started.pid()]);
    assert!(report.contains("\n  at survivor ") && !report.contains("Note:"), "{report}");
    let has_size =
        |events: Events| events.named("jdk.ResidentSetSize").iter().any(|event| event.number("size") > 64 * MIB);
    eventually("the keeper to see the memory", || has_size(scene.dump(&started.pid(), &[])).then_some(()));

    let run = scene.collect(started.finish());
    assert!(run.events.named("jdk.FileWrite").iter().any(|event| event.text("path").ends_with("/ledger")));
    assert_contains(run.report_line("Resident at"), ": 6");
}

#[test]
fn a_process_that_cannot_be_read_is_named_with_the_reason() {
    let scene = Scene::new();
    for command in ["dump", "logs", "tail", "report"] {
        assert_contains(&scene.refusal(&[command, "4999999"]), "process 4999999 has ended, or does not exist");
        assert_contains(&scene.refusal(&[command, &std::process::id().to_string()]), "is not being recorded");
    }
    let started = Started::new(&mut scene.service(&["steps"]));
    assert_contains(
        &scene.refusal(&["dump", &started.pid(), "-o", "/no/such/now.jfr"]),
        "cannot write /no/such/now.jfr",
    );
    started.finish();
}

#[test]
fn a_process_that_ends_during_a_dump_leaves_a_whole_file_or_none() {
    let scene = Scene::new();
    for delay in [0, 500, 1000, 2000, 4000, 8000, 20_000] {
        let mut started = Started::new(&mut scene.service(&["steps"]));
        started.step("only");
        let dump = scene
            .command(TAILCONE)
            .args(["dump", &started.pid(), "-o", "out/now.jfr"])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn();
        std::thread::sleep(Duration::from_micros(delay));
        let pid = started.pid();
        started.finish();
        let output = dump.unwrap().wait_with_output().unwrap();
        if output.status.success() {
            assert_eq!(Events::read(&scene.path("out/now.jfr")).texts("test.Job", "name"), ["only"]);
            std::fs::remove_file(scene.path("out/now.jfr")).unwrap();
        } else {
            let message = String::from_utf8(output.stderr).unwrap();
            assert!(message.contains("ended") && message.contains(&pid), "{message}");
        }
        assert!(scene.outputs("").is_empty());
    }
}

#[test]
#[ignore = "needs root's rights"]
fn another_users_process_is_refused_either_way_as_root() {
    const NOBODY: u32 = 65_534;
    let scene = Scene::new();
    crate::support::stdout_of(scene.command("cp").args([TAILCONE.as_ref(), service().as_path(), ".".as_ref()]));
    crate::support::stdout_of(scene.command("chmod").args(["-R", "a+rwX,+t", "."]));
    let as_nobody = |program: &str| {
        let mut command = scene.command(scene.path(program));
        command.uid(NOBODY).gid(NOBODY).env("TAILCONE_DIR", scene.path("theirs"));
        command
    };
    let (mine, theirs) =
        (Started::new(&mut scene.service(&["steps"])), Started::new(as_nobody("service").arg("steps")));
    assert_contains(&scene.refusal(&["dump", &theirs.pid()]), "belongs to another user");
    let refused = as_nobody("tailcone").args(["set", &mine.pid(), "test.Job#enabled=false"]).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&refused.stderr), "belongs to another user");
    let listing = crate::support::stdout_of(as_nobody("tailcone").arg("ps"));
    assert!(
        listing.contains(&format!("\n{} ", theirs.pid())) && !listing.contains(&format!("\n{} ", mine.pid())),
        "{listing}"
    );
    assert!([mine, theirs].map(Started::finish).iter().all(|output| output.status.success()));
}
