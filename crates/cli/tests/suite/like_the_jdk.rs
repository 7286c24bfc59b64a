//! The reading commands give what the JDK's give, on fresh recordings from four JDKs and on other people's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::support::{Scene, TAILCONE, source, stdout_of, tool};

/// With `TAILCONE_CORPUS`, the folder of recordings that its `INDEX.tsv` lists is checked too.
const CORPUS_VARIABLE: &str = "TAILCONE_CORPUS";
/// Views whose rows are the JDK's, all of them.
const VIEWS: [&str; 30] = [
    "file-reads-by-path",
    "file-writes-by-path",
    "socket-reads-by-host",
    "socket-writes-by-host",
    "allocation-by-class",
    "allocation-by-site",
    "allocation-by-thread",
    "class-modifications",
    "contention-by-address",
    "contention-by-class",
    "contention-by-site",
    "contention-by-thread",
    "cpu-load",
    "deoptimizations-by-reason",
    "deoptimizations-by-site",
    "events-by-count",
    "events-by-name",
    "exception-by-message",
    "exception-by-site",
    "exception-by-type",
    "gc",
    "gc-allocation-trigger",
    "gc-pauses",
    "hot-methods",
    "longest-class-loading",
    "longest-compilations",
    "memory-leaks-by-site",
    "native-libraries",
    "thread-cpu-load",
    "vm-operations",
];

fn jfr(scene: &Scene) -> std::process::Command {
    let mut jdk = scene.command(tool("jdk25/bin/jfr"));
    jdk.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-J-Duser.timezone=UTC"]);
    jdk
}

fn both(scene: &Scene, arguments: &[&str], file: &Path) -> [String; 2] {
    [jfr(scene), scene.command(TAILCONE)].map(|mut command| stdout_of(command.args(arguments).arg(file)))
}

#[track_caller]
fn assert_same<'a>(what: &str, theirs: impl IntoIterator<Item = &'a str>, ours: impl IntoIterator<Item = &'a str>) {
    let (mut theirs, mut ours) = (theirs.into_iter(), ours.into_iter());
    for number in 1.. {
        match (theirs.next(), ours.next()) {
            (None, None) => return,
            (theirs, ours) => assert_eq!(theirs, ours, "{what}, item {number}"),
        }
    }
}

fn check(scene: &Scene, arguments: &[&str], file: &Path) {
    let [theirs, ours] = both(scene, arguments, file);
    assert_same(&format!("{arguments:?} {file:?}"), theirs.lines(), ours.lines());
}

/// The JDK leaves the order of events that end together to chance.
fn check_text(scene: &Scene, arguments: &[&str], file: &Path) {
    let outputs = both(scene, arguments, file);
    let [theirs, ours] = outputs.each_ref().map(|text| text.split("\n}\n\n").collect::<BTreeSet<_>>());
    assert_same(
        &format!("{arguments:?} {file:?}"),
        theirs.difference(&ours).copied(),
        ours.difference(&theirs).copied(),
    );
    assert_eq!(outputs[0].len(), outputs[1].len());
}

fn record(scene: &Scene, jdk: &str) -> PathBuf {
    let home = tool(jdk).join("lib/jvm");
    let profile = std::fs::read_to_string(home.join("lib/jfr/profile.jfc")).unwrap();
    let more = [
        "ClassLoad",
        "JavaExceptionThrow",
        "AllocationRequiringGC",
        "ObjectAllocationInNewTLAB",
        "ObjectAllocationOutsideTLAB",
    ];
    let settings = more.into_iter().fold(profile.replace(">10 s<", ">1 s<"), |settings, event| {
        let at = settings.find(&format!("\"jdk.{event}\"")).unwrap();
        settings[..at].to_owned() + &settings[at..].replacen(">false<", ">true<", 1)
    });
    std::fs::write(scene.path("more.jfc"), settings).unwrap();
    stdout_of(
        scene.command(home.join("bin/javac")).args(["-Xlint:all", "-Werror", "-d", "."]).arg(source("Busy.java")),
    );
    let recording = format!("-XX:StartFlightRecording=filename={jdk}.jfr,settings=more.jfc,path-to-gc-roots=true");
    stdout_of(scene.command(home.join("bin/java")).args([
        &recording,
        "-Xmx128m",
        "-Duser.timezone=UTC",
        "-cp",
        ".",
        "Busy",
    ]));
    scene.path(&format!("{jdk}.jfr"))
}

#[test]
#[ignore = "needs four JDKs"]
fn fresh_recordings_print_as_they_do_in_the_jdk() {
    let scene = Scene::new();
    for jdk in ["jdk11", "jdk17", "jdk21", "jdk25"] {
        let file = record(&scene, jdk);
        check(&scene, &["summary"], &file);
        check(&scene, &["metadata"], &file);
        check(&scene, &["print", "--json", "--stack-depth", "2"], &file);
        check_text(&scene, &["print"], &file);
    }
    let file = scene.path("jdk25.jfr");
    check(&scene, &["print", "--xml", "--stack-depth", "1"], &file);
    check(&scene, &["metadata", "--categories", "GC,JDK"], &file);
    check_text(&scene, &["print", "--exact", "--stack-depth", "64", "--events", "Odd,Java*,jdk.CPULoad"], &file);
}

#[test]
#[ignore = "needs a JDK"]
fn what_two_dumps_of_one_jvm_share_counts_once() {
    let scene = Scene::new();
    std::fs::create_dir(scene.path("dumps")).unwrap();
    stdout_of(
        scene.command(tool("jdk11/bin/javac")).args(["-Xlint:all", "-Werror", "-d", "."]).arg(source("TwoDumps.java")),
    );
    for jdk in ["jdk11", "jdk25"] {
        stdout_of(scene.command(tool(&format!("{jdk}/bin/java"))).args(["-cp", ".", "TwoDumps"]));
        let count = |files: &[&str]| scene.tailcone(&[&["print"], files].concat()).matches("test.Step {").count();
        let (early, late) = ("dumps/3.jfr", "dumps/5.jfr");
        assert_eq!([&[early][..], &[late], &[early, late], &[late, early], &["dumps"]].map(count), [3, 5, 5, 5, 5]);
    }
}

#[test]
#[ignore = "needs a JDK"]
fn views_have_the_jdks_numbers() {
    let scene = Scene::new();
    let (file, mut compared) = (record(&scene, "jdk25"), 0);
    for view in VIEWS.into_iter().chain(["tlabs", "recording"]) {
        let [theirs, ours] = both(&scene, &["view", "--width", "2000", view], &file).map(|table| {
            let rows =
                table.lines().skip_while(|line| !line.starts_with("---")).skip(1).filter(|line| !line.is_empty());
            rows.map(|row| row.replace("OutSide", "Outside").split_whitespace().collect::<Vec<_>>().join(" "))
                .collect::<Vec<_>>()
        });
        // Which of equal rows make it into the top 25 is chance.
        let all = stdout_of(scene.command(TAILCONE).args(["view", "--limit", "99999", view]).arg(&file));
        let all: BTreeSet<_> = all.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        let missing: Vec<_> = theirs.iter().filter(|row| !all.contains(*row)).collect();
        assert!(missing.is_empty() && theirs.len() == ours.len(), "{view} lacks {missing:#?}: {ours:#?}");
        compared += usize::from(!theirs.is_empty());
    }
    assert!(compared >= 24, "only {compared} views had rows");
}

#[test]
#[ignore = "needs a JDK"]
fn a_scrubbed_recording_has_what_the_jdks_has_and_no_trace_of_the_rest() {
    let scene = Scene::new();
    let file = record(&scene, "jdk25");
    let options = ["scrub", "--exclude-events", "Initial*,SystemProcess,*Sample", "--exclude-threads", "other"];
    let [theirs, ours] =
        [(tool("jdk25/bin/jfr"), "theirs.jfr"), (TAILCONE.into(), "ours.jfr")].map(|(command, output)| {
            let said = stdout_of(scene.command(command).args(options).arg(&file).arg(output)).replace(output, "");
            said + &both(&scene, &["print", "--json", "--stack-depth", "1"], &scene.path(output))[0]
        });
    assert_same("scrub", theirs.lines(), ours.lines());

    stdout_of(scene.command(TAILCONE).args(["scrub", "--include-events", "CPULoad"]).arg(&file));
    let holds_method = |name| String::from_utf8_lossy(&std::fs::read(scene.path(name)).unwrap()).contains("parseInt");
    assert!(holds_method("jdk25.jfr") && !holds_method("jdk25-scrubbed.jfr"));
}

#[test]
#[ignore = "needs a JDK"]
fn other_peoples_recordings_have_the_jdks_counts_and_values() {
    let scene = Scene::new();
    let (mut files, mut refused) = (vec![record(&scene, "jdk25")], 0);
    if let Some(corpus) = std::env::var_os(CORPUS_VARIABLE).map(PathBuf::from) {
        let index = std::fs::read_to_string(corpus.join("INDEX.tsv")).unwrap();
        let rows = index.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
        files.extend(rows.filter(|row| row[2] != "0.9").map(|row| corpus.join(row[0])));
    }
    for file in files {
        // The JDK reads only plain files with this ending.
        let plain = scene.path(file.file_name().unwrap().to_str().unwrap()).with_extension("plain.jfr");
        assert!(
            scene
                .command("gzip")
                .arg("-cdf")
                .arg(&file)
                .stdout(std::fs::File::create(&plain).unwrap())
                .status()
                .unwrap()
                .success()
        );
        let ours = |arguments: &[&str]| stdout_of(scene.command(TAILCONE).args(arguments).arg(&file));
        let theirs = |arguments: &[&str], file: &Path| jfr(&scene).args(arguments).arg(file).output().unwrap();
        let summaries = [String::from_utf8(theirs(&["summary"], &plain).stdout).unwrap(), ours(&["summary"])];
        let [expected, found] = summaries.each_ref().map(|summary| {
            let counts =
                summary.lines().skip(8).filter_map(|row| row.split_whitespace().nth_back(1)?.parse::<u64>().ok());
            counts.sum::<u64>()
        });
        assert_eq!(expected, found, "{file:?}");

        let (print, printed) =
            (["print", "--json", "--stack-depth", "1"], ours(&["print", "--json", "--stack-depth", "1"]));
        let whole = theirs(&print, &plain);
        if whole.stdout != printed.as_bytes() {
            // It carries types, constants and the clock over from one chunk to the next, so it must be asked about each.
            let (bytes, mut start) = (std::fs::read(&plain).unwrap(), 0);
            for header in tailcone_jfr::Recording::open(&plain).unwrap().headers() {
                let chunk = scene.path("chunk.jfr");
                std::fs::write(&chunk, &bytes[start..][..header.size as usize]).unwrap();
                start += header.size as usize;
                let (expected, found) =
                    (theirs(&print, &chunk), stdout_of(scene.command(TAILCONE).args(print).arg(&chunk)));
                if expected.status.success() {
                    assert_same(&format!("{file:?}"), String::from_utf8_lossy(&expected.stdout).lines(), found.lines());
                } else {
                    refused += 1;
                }
            }
        }
        std::fs::remove_file(plain).unwrap();
    }
    // It cannot read a chunk with an empty pool, or with an array of pool keys.
    assert!(refused <= 4, "the JDK refused {refused} chunks");
}
