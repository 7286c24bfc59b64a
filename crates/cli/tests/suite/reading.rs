//! Queries, filters, and files as people really have them.

use std::fs;
use std::process::{Output, Stdio};

use tailcone_jfr::write::{Datum, EventSpec, FieldSpec, Writer};

use crate::support::{Events, Scene, TAILCONE, assert_contains, stdout_of};

const SECOND: i64 = 1_000_000_000;

/// One chunk of 100 orders, one a second, of sizes 1 to 100. The even ones are on another thread and process.
fn orders() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), 1_700_000_000 * SECOND);
    let fields = [FieldSpec::new("size", "long").bytes(), FieldSpec::string("customer")];
    let order =
        writer.declare_event(fields.into_iter().fold(EventSpec::new("shop.Order").thread(), EventSpec::field)).unwrap();
    let threads = [("even", "till (pid 7)"), ("odd", "shop (pid 8)")].map(|(thread, process)| {
        let group = writer.thread_group(process).unwrap();
        writer.thread(None, thread, thread.len() as _, Some(group)).unwrap()
    });
    for size in 1..=100 {
        let customer =
            Datum::Str(if size > 90 { "=cmd()\x1b[2J" } else { "a customer whose name is far too long to fit" });
        writer
            .event(order, size * SECOND, &[Datum::Ref(threads[size as usize % 2]), Datum::Int(size), customer])
            .unwrap();
    }
    writer.finish().unwrap()
}

fn scene() -> Scene {
    let scene = Scene::new();
    fs::write(scene.path("orders.jfr"), orders()).unwrap();
    scene
}

fn shell(scene: &Scene, script: &str) -> Output {
    scene.command("sh").args(["-c", &format!("tailcone() {{ {TAILCONE} \"$@\"; }}; {script}")]).output().unwrap()
}

#[track_caller]
fn answer(scene: &Scene, script: &str) -> String {
    let output = shell(scene, script);
    assert!(output.status.success() && output.stderr.is_empty(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

const COUNT: &str = "tailcone view Order --select count --csv";

#[test]
fn a_query_filters_groups_and_aggregates() {
    let scene = scene();
    answer(&scene, "cat orders.jfr orders.jfr >twice.jfr");
    let query = "tailcone view Order --where 'size>10' --group-by eventThread --select 'count,sum(size),min(size),max(size),p50(size)'";
    assert_eq!(
        answer(&scene, &format!("{query} --sort=-'sum(size)' --csv twice.jfr")),
        "eventThread,count,sum(size),min(size),max(size),p50(size)\neven,90,5040,12,100,56\nodd,90,4950,11,99,55\n"
    );
    let json: serde_json::Value = serde_json::from_str(&answer(&scene, &format!("{query} --json orders.jfr"))).unwrap();
    assert_eq!(json[0]["sum(size)"], 2520);
    for (filter, count) in [
        ("--from 10s --to=-10s", 80),
        ("--from 2023-11-14T22:14:51Z", 10),
        ("--threads 'o*'", 50),
        ("--where 'size>0.00005M'", 48),
        ("--processes 7 --exclude-threads odd", 50),
        ("--processes shop --where 'customer==*'", 5),
    ] {
        assert_eq!(answer(&scene, &format!("{COUNT} {filter} orders.jfr")), format!("count\n{count}\n"), "{filter}");
    }
    assert_contains(&answer(&scene, "tailcone summary --threads odd orders.jfr"), " shop.Order         50 ");
    let lines = answer(&scene, "tailcone print --jsonl --threads odd orders.jfr");
    let size = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["values"]["size"].as_i64().unwrap();
    assert_eq!(lines.lines().map(size).sum::<i64>(), 2500);
}

#[test]
fn a_field_may_be_called_count_and_a_missing_unsigned_number_adds_nothing() {
    let (scene, mut writer) = (Scene::new(), Writer::new(Vec::new(), 0));
    let batch =
        writer.declare_event(EventSpec::new("Batch").field(FieldSpec::new("count", "long").unsigned())).unwrap();
    [7, 7, i64::MIN].into_iter().for_each(|count| writer.event(batch, 0, &[Datum::Int(count)]).unwrap());
    fs::write(scene.path("batches.jfr"), writer.finish().unwrap()).unwrap();
    assert_eq!(answer(&scene, "tailcone view Batch --csv batches.jfr").lines().count(), 4);
    assert_eq!(answer(&scene, "tailcone view Batch --select 'sum(count)' --csv batches.jfr"), "sum(count)\n14\n");
}

#[test]
fn recordings_of_two_runs_keep_their_own_clocks_and_processes_when_read_as_one() {
    let scene = Scene::new();
    let program = scene.build("holder.c", &[]);
    let runs = ["3", "4", "5"].map(|status| scene.run(&[], &program, &["exit", status]));
    fs::write(scene.path("all.jfr"), runs.each_ref().map(|run| fs::read(&run.file).unwrap()).concat()).unwrap();
    let (all, alone) =
        (Events::read(&scene.path("all.jfr")), runs.each_ref().map(|run| run.events.only("tailcone.Exit").time));
    assert_eq!(Vec::from_iter(all.named("tailcone.Exit").iter().map(|exit| exit.time)), alone);
    assert_contains(&scene.tailcone(&["report", "all.jfr"]), "exited with status 3");

    let report = |filters: &[&str]| scene.tailcone(&[&["report", runs[1].file.to_str().unwrap()], filters].concat());
    let part = report(&["--to", "1h", "--exclude-events", "AllocationFailure,LiveMemory"]);
    assert!(
        part.contains("exited with status 4") && !part.contains("greedy") && report(&[]).contains("greedy"),
        "{part}"
    );
    assert!(part.contains("only a part of the recording") && part.contains("all live memory"), "{part}");
    assert_contains(&report(&["--events", "LiveMemory"]), "exited with status 4");

    let file = runs[1].file.to_str().unwrap();
    scene.tailcone(&["scrub", "--from", "1h", "--threads", "none", file, "-o", "late.jfr"]);
    assert_contains(&scene.tailcone(&["report", "late.jfr"]), "exited with status 4");
    scene.tailcone(&["scrub", "--exclude-events", "Exit", file, "endless.jfr"]);
    assert_contains(&scene.tailcone(&["report", "endless.jfr"]), "has no end in this recording");
    assert_contains(&scene.refusal(&["view", "live-memory", file, "late.jfr"]), "are of one run");
    let joined = [file.into(), scene.path("late.jfr")].map(|path| fs::read(path).unwrap()).concat();
    fs::write(scene.path("joined.jfr"), joined).unwrap();
    assert_contains(&scene.refusal(&["view", "live-memory", "joined.jfr"]), "are of one run");
}

#[test]
fn rates_are_compared_only_from_the_last_loss_on() {
    let scene = Scene::new();
    for (name, lost_seconds) in [("whole.jfr", 0), ("wrapped.jfr", 900)] {
        let mut writer = Writer::new(Vec::new(), 0);
        let [sample, loss] =
            ["jdk.ExecutionSample", "jdk.DataLoss"].map(|name| writer.declare_event(EventSpec::new(name)).unwrap());
        writer.cover(0);
        (lost_seconds > 0).then(|| writer.event(loss, lost_seconds * SECOND, &[]).unwrap());
        (0..10_000).for_each(|tick| writer.event(sample, lost_seconds * SECOND + tick * SECOND / 100, &[]).unwrap());
        fs::write(scene.path(name), writer.finish().unwrap()).unwrap();
    }
    let output = shell(&scene, "tailcone diff wrapped.jfr whole.jfr --threshold 1%");
    assert!(output.status.success(), "{output:?}");
    assert_contains(&String::from_utf8_lossy(&output.stderr), "only what follows the last loss");
}

#[test]
fn tables_fit_and_recorded_text_stays_text() {
    let scene = scene();
    let table = answer(&scene, "tailcone view Order --width 50 orders.jfr");
    assert!(table.lines().all(|line| line.chars().count() <= 50) && table.contains("a customer whos..."), "{table}");
    assert_contains(&answer(&scene, "tailcone view Order --csv orders.jfr"), ",'=cmd()");
    for command in ["view Order", "view Order --csv", "view Order --json", "print", "print --xml", "print --json"] {
        assert!(!answer(&scene, &format!("tailcone {command} orders.jfr")).contains('\x1b'), "{command}");
    }
}

#[test]
fn our_own_views_and_the_allocation_views_work_on_a_native_recording() {
    let scene = Scene::new();
    let run = scene.run(&[], scene.build("holder.c", &[]), &["exit", "0"]);
    let view = |name: &str| stdout_of(scene.command(TAILCONE).args(["view", name]).arg(&run.file));
    for (name, part) in [
        ("live-memory", "48.0 MB"),
        ("allocation-failures", "holder.greedy()"),
        ("logs", "Failed allocations"),
        ("allocation-by-site", "holder.cache()"),
        ("native-libraries", "libc.so.6"),
        ("active-settings", "10000/s"),
    ] {
        assert_contains(&view(name), part);
    }
    assert!(tailcone_view::view_names().iter().all(|name| !view(name).is_empty()));
}

#[test]
#[ignore = "needs zip and lz4"]
fn packed_files_pipes_and_folders_just_open() {
    let scene = scene();
    answer(
        &scene,
        "gzip -c orders.jfr >gz.jfr; lz4 -qc orders.jfr >l; cat l l >lz.bin; zip -q z.zip l orders.jfr; mkdir repository",
    );
    answer(
        &scene,
        "cp orders.jfr repository/1.jfr; tailcone scrub --to 50s orders.jfr repository/2.jfr >/dev/null 2>&1; touch repository/notes.txt",
    );
    for (input, count) in [("gz.jfr", 100), ("lz.bin", 200), ("z.zip", 100), ("repository", 151), ("- <gz.jfr", 100)] {
        assert_eq!(answer(&scene, &format!("{COUNT} {input}")), format!("count\n{count}\n"), "{input}");
    }
    assert_eq!(answer(&scene, &format!("cat gz.jfr gz.jfr | {COUNT} -")), "count\n200\n");
}

#[test]
fn a_file_that_is_cut_short_or_unfinished_gives_what_it_can_and_says_so() {
    let (scene, whole) = (scene(), orders());
    let mut unfinished = [&whole[..], b"events after the last flush"].concat();
    unfinished[64] = 3;
    for (bytes, loss) in [([&whole[..], &whole[..500]].concat(), "cut short"), (unfinished, "never finished")] {
        fs::write(scene.path("part.jfr"), bytes).unwrap();
        let output = shell(&scene, &format!("{COUNT} part.jfr"));
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"count\n100\n"[..]));
        assert_contains(&String::from_utf8_lossy(&output.stderr), loss);
    }
}

#[test]
fn what_cannot_be_read_or_asked_gets_one_line_with_the_cause() {
    let scene = scene();
    fs::write(scene.path("old.jfr"), [&b"FLR\0\0\0\0\x09"[..], &[0; 100]].concat()).unwrap();
    answer(&scene, "touch empty.jfr; echo hello >text.jfr; head -c 100000000 /dev/zero | gzip >bomb.jfr");
    for (command, cause) in [
        ("summary old.jfr", "format 0.9"),
        ("summary empty.jfr", "is empty"),
        ("print text.jfr", "not a JFR recording"),
        ("summary bomb.jfr", "unpacks to more than"),
        ("view gc-pause orders.jfr", "did you mean gc-pauses?"),
        (
            "view Order --group-by client orders.jfr",
            "no field client there; it has startTime, eventThread, size, customer",
        ),
        ("view Order --where 'sise>1' orders.jfr", "no field sise there"),
        ("view something-else orders.jfr", "lists the views"),
        ("view Order --where 'size>5m' orders.jfr", "compared with a size"),
        ("view orders.jfr hot-methods", "goes before the files"),
        ("html 4999999", "tailcone dump 4999999"),
        ("html orders.jfr --threads nobody", "the filters leave no events"),
        ("html orders.jfr -o old.jfr", "would replace the recording"),
        ("summary out", "has no .jfr files"),
        ("view Order --select 'mode(size)' orders.jfr", "no function mode"),
        ("view Order --where 'size>big' orders.jfr", "not a number"),
        ("print --from noon orders.jfr", "not a time"),
        ("scrub orders.jfr ./orders.jfr", "would replace"),
    ] {
        let output = shell(&scene, &format!("tailcone {command}"));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.lines().count() == 1 && said.contains(cause),
            "{command}: {said}"
        );
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_end() {
    let scene = scene();
    let mut command = scene.command(TAILCONE);
    let mut child =
        command.arg("print").args(["orders.jfr"; 100]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.stderr.is_empty() && output.status.code().is_none(), "{output:?}");
}
