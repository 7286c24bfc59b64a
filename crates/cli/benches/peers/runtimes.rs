//! Language runtimes that do little but allocate, with and without the recorder.

use std::path::Path;

use crate::measure::{Target, figure_in, figure_of, heading, rounds, row};
use crate::support::{Scene, TAILCONE};

const SCHEME: &str = "(do ((round 0 (+ round 1))) ((= round 60))
    (let ((table (make-hash-table)))
      (for-each (lambda (n) (hash-set! table (number->string n) (make-vector (modulo n 40) n))) (iota 10000))))";
const LUA: &str = "for _ = 1, 150 do local t = {} for i = 1, 5000 do t[i] = {id = i, name = 'user ' .. i} end end";
const LUA_WITH_CALLS: &str =
    "local function tree(depth) return depth == 0 and {} or {tree(depth - 1), tree(depth - 1)} end
    for _ = 1, 60 do assert(pcall(tree, 14)) end";

pub fn runtimes() {
    let scene = Scene::new();
    let stopwatch = scene.build("stopwatch.c", &[]);
    heading("Time of a runtime that allocates heavily, as a multiple of its time unrecorded");
    let [plain, recorded] = rounds(41, [false, true], |&is_recorded, _| {
        let mut command = if is_recorded { scene.launcher(&["--quiet"]) } else { scene.command("env") };
        command.arg(&stopwatch).args(["1", "guile-3.0", "-c", SCHEME]);
        if !is_recorded {
            return figure_of(&mut command);
        }
        let run = scene.finish(&mut command).succeeded();
        assert!(run.events.named("jdk.GarbageCollection").len() > 10 && run.events.allocations().count() > 20);
        figure_in(&run.stdout)
    });
    row("Guile", &recorded.over(&plain), Target::AtMost(1.03));
    for (host, shape, script) in
        [("lua_host", "tables", LUA), ("lua_host", "trees", LUA_WITH_CALLS), ("luajit_host", "tables", LUA)]
    {
        // The script times itself, so that writing the recording is not counted.
        std::fs::write(
            scene.path("load.lua"),
            format!("local start = os.clock() {script} print('figure ' .. os.clock() - start)"),
        )
        .unwrap();
        let [plain, recorded] = rounds(41, [false, true], |&is_recorded, _| {
            let mut command = scene.command(Path::new(TAILCONE).with_file_name("examples").join(host));
            command.arg("load.lua").env("TAILCONE_OUTPUT", "out");
            if !is_recorded {
                return figure_of(command.env("UNRECORDED", "1"));
            }
            let run = scene.finish(&mut command).succeeded();
            assert!(!run.events.named("jdk.ClassLoad").is_empty());
            figure_in(&run.stdout)
        });
        row(&format!("{host}, {shape}"), &recorded.over(&plain), Target::AtMost(1.03));
    }
}
