//! The page, comparisons and exports, of a small recording and of large ones of two kinds.

use crate::measure::{Figures, Target, heading, rounds, row};
use crate::reading::{LARGE_BYTES, compare, cost, java, java_scene, recording};
use crate::support::{TAILCONE, source, stdout_of, tool};

pub fn sharing() {
    let scene = java_scene();
    for (kind, bytes) in [("stacks", "1"), ("events", LARGE_BYTES), ("stacks", LARGE_BYTES)] {
        let file = recording(&scene, kind, bytes);
        heading(&format!("Seconds for {:.1} MB, mostly {kind}", file.metadata().unwrap().len() as f64 / 1e6));
        let ours = |words: &str| {
            let mut command = scene.command(TAILCONE);
            command.args(words.split(' ')).arg(&file);
            command
        };
        let time =
            |words: &str, target| row(words, &rounds(3, [()], |(), _| Some(cost(&mut ours(words)).0))[0], target);
        time("html -o page.html", Target::AtMost(2.0));
        row(
            "the page, MB",
            &Figures(vec![scene.path("page.html").metadata().unwrap().len() as f64 / 1e6]),
            Target::AtMost(10.0),
        );
        let [opening] = rounds(3, [()], |(), _| {
            let seen = stdout_of(
                scene.command(tool("python/bin/python")).arg(source("browse.py")).args(["page.html", "look"]),
            );
            serde_json::from_str::<serde_json::Value>(&seen).ok()?["seconds"].as_f64()
        });
        row("until it can be used", &opening, Target::AtMost(1.0));

        let mut converter = java(&scene, "java");
        converter
            .arg("-jar")
            .arg(tool("jars/jfr-converter.jar"))
            .args(["--alloc", "--total", "-o", "collapsed"])
            .arg(&file)
            .arg("theirs");
        let bar = (kind == "stacks" && bytes == LARGE_BYTES).then_some("Collapsed stacks: async-profiler's converter");
        compare("collapsed", bar, 3, [ours("export --format collapsed -o ours"), converter], Target::AtLeast(5.0));
        assert!(["ours", "theirs"].iter().all(|name| scene.path(name).metadata().unwrap().len() > 0));
        for words in [
            "report",
            "export --format pprof -o profile",
            "export --format perfetto -o trace",
            "export --format parquet -o tree",
        ] {
            time(words, Target::None);
        }
        row("diff", &Figures(vec![cost(ours("diff").arg(&file)).0]), Target::None);
    }
}
