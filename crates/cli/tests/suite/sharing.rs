//! Pages, comparisons and exports, judged by a browser and by the tools that they are for.

use serde_json::Value;

use crate::support::{Scene, TAILCONE, assert_contains, source, stdout_of, tool};

const HOSTILE: &str = "=1+1</script><img src=x onerror=alert(1)>";

/// Makes `NAME.jfr`.
fn record(scene: &Scene, name: &str, arguments: &[&str]) {
    let program =
        Some(scene.path("troubled")).filter(|path| path.exists()).unwrap_or_else(|| scene.build("troubled.c", &[]));
    std::fs::rename(scene.run(&[], program, arguments).file, scene.path(&format!("{name}.jfr"))).unwrap();
}

fn record_jvm(scene: &Scene) {
    let mut java = scene.command(tool("jdk25/bin/java"));
    stdout_of(java.arg("-XX:StartFlightRecording:filename=jvm.jfr,settings=profile").arg(source("Busy.java")));
}

fn python(scene: &Scene, script: &str, arguments: &[&str]) -> Value {
    let mut command = scene.command(tool("python/bin/python"));
    let command = command
        .arg(source(script))
        .args(arguments)
        .env("JAVA_HOME", tool("jdk21/lib/jvm"))
        .env("SPARK_LOCAL_IP", "127.0.0.1");
    serde_json::from_str(stdout_of(command).lines().last().unwrap()).unwrap()
}

fn browse(scene: &Scene, name: &str, scenario: &str) -> Value {
    let page = scene.tailcone(&["html", &format!("{name}.jfr")]);
    python(scene, "browse.py", &[page.trim(), scenario])
}

/// One number from `view`, or 0 if there are no such events.
fn viewed(scene: &Scene, file: &str, event: &str, column: &str) -> i64 {
    let output = scene.command(TAILCONE).args(["view", event, "--select", column, "--json", file]).output().unwrap();
    serde_json::from_slice::<Value>(&output.stdout)
        .ok()
        .and_then(|rows| rows[0].as_object()?.values().next()?.as_i64())
        .unwrap_or(0)
}

/// Each profile's name, title and total.
fn totals(scene: &Scene, file: &str) -> Vec<(&'static str, &'static str, i64)> {
    let sum = |event, column| viewed(scene, file, event, column);
    let allocated = sum("ObjectAllocationSample", "sum(weight)")
        + sum("ObjectAllocationInNewTLAB", "sum(tlabSize)")
        + sum("ObjectAllocationOutsideTLAB", "sum(allocationSize)");
    let all = [
        ("alloc", "Allocation", allocated),
        ("live", "Live memory", sum("tailcone.LiveMemory", "sum(bytes)")),
        ("cpu", "CPU", sum("ExecutionSample", "count")),
        ("lock", "Contention", sum("JavaMonitorEnter", "sum(duration)")),
    ];
    all.into_iter().filter(|profile| profile.2 > 0).collect()
}

fn assert_totals(scene: &Scene, file: &str, page: &Value) {
    totals(scene, file)
        .into_iter()
        .for_each(|(_, title, total)| assert_eq!(page["totals"][title].as_f64(), Some(total as f64), "{title}"));
}

#[test]
#[ignore = "needs Chromium and a JDK"]
fn the_page_finds_what_is_wrong_and_nothing_else_and_works_by_mouse_and_keyboard() {
    let scene = Scene::new();
    record(&scene, "unwell", &["unwell", "200"]);
    let page = browse(&scene, "unwell", "use");
    assert_eq!(page["findings"], serde_json::json!(["Allocations failed", "Memory keeps growing", "A lock is hot"]));
    ["null pointer dereference", "died at", "Resident memory", "Failed allocations"]
        .iter()
        .for_each(|part| assert_contains(page["text"].as_str().unwrap(), part));
    assert_eq!(totals(&scene, "unwell.jfr").len(), 4);
    assert_totals(&scene, "unwell.jfr", &page);
    record(&scene, "well", &["well", "400"]);
    assert_contains(browse(&scene, "well", "look")["text"].as_str().unwrap(), "Nothing stands out");
    record_jvm(&scene);
    let page = browse(&scene, "jvm", "look");
    assert_contains(&page["lanes"].to_string(), "Heap in use");
    assert_totals(&scene, "jvm.jfr", &page);
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_of_very_many_stacks_is_small_keeps_its_totals_and_says_what_it_leaves_out() {
    let scene = Scene::new();
    let run = scene
        .run(&["--set", "jdk.ObjectAllocationInNewTLAB#throttle=off"], scene.build("paths.c", &[]), &["100000", "40"])
        .succeeded();
    std::fs::rename(run.file, scene.path("paths.jfr")).unwrap();
    let page = browse(&scene, "paths", "look");
    assert!(scene.path("paths.html").metadata().unwrap().len() < 10_000_000);
    ["ends in calls that are left out", "This page holds"]
        .iter()
        .for_each(|part| assert_contains(page["text"].as_str().unwrap(), part));
    assert_totals(&scene, "paths.jfr", &page);
}

fn changed_sites(scene: &Scene, arguments: &[&str]) -> Vec<String> {
    let rows: Value = serde_json::from_str(&scene.tailcone(&[&["diff", "--json"], arguments].concat())).unwrap();
    rows.as_array().unwrap().iter().skip(1).map(|row| row["Site"].as_str().unwrap().into()).collect()
}

#[test]
fn a_comparison_shows_what_grew_and_not_what_is_chance() {
    let scene = Scene::new();
    let status = |arguments: &[&str]| {
        scene.command(TAILCONE).args(["diff", "--totals"]).args(arguments).output().unwrap().status.code()
    };
    record(&scene, "before", &["well", "150"]);
    for _ in 0..3 {
        record(&scene, "again", &["well", "150"]);
        assert!(changed_sites(&scene, &["--totals", "before.jfr", "again.jfr"]).is_empty());
    }
    assert_eq!(status(&["before.jfr", "again.jfr", "--threshold", "0%"]), Some(0));
    record(&scene, "after", &["well", "150", "4"]);
    assert_eq!(changed_sites(&scene, &["--totals", "before.jfr", "after.jfr"]), ["render_page"]);
    for (files, threshold, code) in [
        (["before.jfr", "after.jfr"], "30%", 3),
        (["before.jfr", "after.jfr"], "200%", 0),
        (["after.jfr", "before.jfr"], "1%", 0),
    ] {
        assert_eq!(status(&[files[0], files[1], "--threshold", threshold]), Some(code));
    }
    assert_contains(
        &scene.refusal(&["diff", "before.jfr", "after.jfr", "--profile", "lock"]),
        "has no lock profile, only alloc",
    );
}

/// A sample of 1 MB for each millisecond.
fn steady_recording(scene: &Scene, name: &str, millis: i64) {
    use tailcone_jfr::write::{Datum, EventSpec, FieldSpec, Writer};
    let mut writer = Writer::new(Vec::new(), 1_700_000_000_000_000_000);
    let sample = writer
        .declare_event(EventSpec::new("jdk.ObjectAllocationSample").field(FieldSpec::new("weight", "long").bytes()))
        .unwrap();
    (1..=millis).for_each(|milli| writer.event(sample, milli * 1_000_000, &[Datum::Int(1_000_000)]).unwrap());
    std::fs::write(scene.path(name), writer.finish().unwrap()).unwrap();
}

#[test]
fn a_longer_recording_of_the_same_rate_is_no_change() {
    let scene = Scene::new();
    steady_recording(&scene, "short.jfr", 1000);
    steady_recording(&scene, "long.jfr", 10_000);
    assert!(changed_sites(&scene, &["short.jfr", "long.jfr"]).is_empty());
    assert_eq!(changed_sites(&scene, &["--totals", "short.jfr", "long.jfr"]), ["(no stack)"]);
    assert_contains(&scene.refusal(&["html", "short.jfr", "-o", "short.jfr"]), "would replace the recording");
}

#[test]
#[ignore = "needs Chromium"]
fn a_comparisons_page_has_the_table_and_the_flame_graph() {
    let scene = Scene::new();
    record(&scene, "before", &["well", "150"]);
    record(&scene, "after", &["well", "150", "6"]);
    scene.tailcone(&["diff", "--totals", "before.jfr", "after.jfr", "--html", "diff.html"]);
    let page = python(&scene, "browse.py", &["diff.html", "search"]);
    assert_contains(page["text"].as_str().unwrap(), "1 site changed");
    ["render_page", "up by"].iter().for_each(|part| assert_contains(page["hovered"].as_str().unwrap(), part));
}

#[test]
#[ignore = "needs Go and a JDK"]
fn collapsed_stacks_and_pprof_have_the_totals_of_the_views() {
    let scene = Scene::new();
    record(&scene, "native", &["unwell", "40"]);
    record_jvm(&scene);
    for file in ["native.jfr", "jvm.jfr"] {
        for (profile, _, total) in totals(&scene, file) {
            let lines = scene.tailcone(&["export", "--format", "collapsed", "--profile", profile, "-o", "-", file]);
            assert_eq!(
                lines.lines().map(|line| line.rsplit_once(' ').unwrap().1.parse::<i64>().unwrap()).sum::<i64>(),
                total
            );
            scene.tailcone(&["export", "--format", "pprof", "--profile", profile, "-o", "profile.pb.gz", file]);
            let unit = match profile {
                "lock" => "ns",
                "cpu" => "",
                _ => "B",
            };
            let top = stdout_of(scene.command("go").args([
                "tool",
                "pprof",
                "-top",
                "-lines",
                "-symbolize=none",
                &format!("-unit={unit}"),
                "profile.pb.gz",
            ]));
            assert_contains(&top, &format!(" of {total}{unit} total"));
            if (file, profile) == ("native.jfr", "alloc") {
                assert_contains(&lines, &format!(";main;{HOSTILE},'\\u{{1b}}[31m\u{fffd} "));
                assert!(top.contains("troubled.c:7") && top.contains(HOSTILE) && !top.contains('\x1b'), "{top}");
            }
        }
    }
    assert_contains(
        &scene.refusal(&["export", "--format", "pprof", "--profile", "live", "-o", "none", "jvm.jfr"]),
        "no live profile, only alloc and cpu",
    );
    assert!(!scene.path("none").exists());
}

#[test]
#[ignore = "needs Perfetto's definitions and a JDK"]
fn a_perfetto_trace_has_threads_events_marks_and_counters() {
    let scene = Scene::new();
    let read = |file: &str| {
        scene.tailcone(&["export", "--format", "perfetto", "-o", "trace", file]);
        python(&scene, "read_trace.py", &["trace"])
    };
    let lengths = |trace: &Value, name: &str| -> Vec<i64> {
        trace["slices"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|slice| slice["name"] == name)
            .map(|slice| slice["nanos"].as_i64().unwrap())
            .collect()
    };
    record(&scene, "native", &["unwell", "80"]);
    let trace = read("native.jfr");
    assert_eq!(
        lengths(&trace, "jdk.JavaMonitorEnter").iter().sum::<i64>(),
        viewed(&scene, "native.jfr", "JavaMonitorEnter", "sum(duration)")
    );
    assert_contains(&trace["slices"].to_string(), "</script>");
    assert!(trace["counters"]["ResidentMemory size"].as_array().unwrap().len() > 1);
    record_jvm(&scene);
    assert_eq!(
        lengths(&read("jvm.jfr"), "jdk.GCPhasePause").len() as i64,
        viewed(&scene, "jvm.jfr", "GCPhasePause", "count")
    );
    let run = scene.finish(scene.command(scene.build_with_api("api.cpp")).env("TAILCONE_OUTPUT", "out"));
    let done = run
        .events
        .texts("tailcone.Log", "message")
        .into_iter()
        .find_map(|message| message.strip_suffix(" done"))
        .unwrap();
    assert!(matches!(lengths(&read(run.file.to_str().unwrap()), done)[..], [nanos] if nanos > 0));
}

#[test]
#[ignore = "needs DuckDB, Spark and a JDK"]
fn the_manuals_queries_of_a_fleet_give_the_same_in_duckdb_and_spark() {
    let scene = Scene::new();
    record_jvm(&scene);
    std::fs::write(scene.path("bad.jfr"), "not a recording").unwrap();
    for (host, health) in [("a", "unwell"), ("b", "unwell"), ("c", "well")] {
        record(&scene, host, &[health, "30"]);
        // Each replaces the one before.
        for options in [&["--host", "other"][..], &["--events", "JavaMonitorEnter"], &["--host", host]] {
            scene.tailcone(
                &[&["export", "--format", "parquet", "-o", "fleet", &format!("{host}.jfr")], options].concat(),
            );
        }
    }
    assert_contains(
        &scene.refusal(&["export", "--format", "parquet", "-o", "fleet", "bad.jfr", "jvm.jfr"]),
        "cannot read bad.jfr",
    );
    let queries = [
        "SELECT sum(bytes) FROM LiveMemory WHERE host = 'a'",
        "SELECT sum(weight) FROM ObjectAllocationSample WHERE process LIKE 'java (pid %'",
        "SELECT count(DISTINCT recording) FROM stacks WHERE function LIKE '=1+1</script>%'",
        "SELECT count(*) FROM GCHeapSummary WHERE heapSpace_committedSize >= heapUsed AND year(startTime) > 2020",
    ];
    let answers = python(
        &scene,
        "ask_fleet.py",
        &[&[concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/sharing.md"), "fleet"], &queries[..]].concat(),
    );
    assert!(
        answers[0][0][0].as_str().unwrap().starts_with("null-pointer:main:")
            && answers[0][0][1] == 2
            && answers[0][0][2] == 2,
        "{answers}"
    );
    assert!(
        answers[1][0][1].is_string() && answers[1][0][2] == "remember_session" && answers[1][0][4] == 2,
        "{answers}"
    );
    assert_contains(&answers[2].to_string(), "update_ledger");
    let expected = [
        viewed(&scene, "a.jfr", "tailcone.LiveMemory", "sum(bytes)"),
        viewed(&scene, "jvm.jfr", "ObjectAllocationSample", "sum(weight)"),
        3,
        viewed(&scene, "jvm.jfr", "GCHeapSummary", "count"),
    ];
    assert_eq!([3, 4, 5, 6].map(|index| answers[index][0][0].as_i64().unwrap()), expected);
}
