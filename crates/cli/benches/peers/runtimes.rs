//! Language runtimes that do little but allocate, with and without the recorder.

use std::path::Path;

use crate::measure::{Target, heading, row, side_by_side};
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
    let cpu_time = scene.build("cpu_time.c", &[]);
    heading("CPU time of a runtime that allocates heavily, as a multiple of its time unrecorded");
    let mut commands = [scene.command("env"), scene.launcher(&["--quiet"])];
    commands.iter_mut().for_each(|command| _ = command.arg(&cpu_time).args(["guile-3.0", "-c", SCHEME]));
    let times = side_by_side(commands, |output| {
        let events = scene.collect(output).succeeded().events;
        assert!(events.named("jdk.GarbageCollection").len() > 10 && events.allocations().count() > 20);
    });
    row("Guile", &times, Target::AtMost(1.03));
    for (host, shape, script) in
        [("lua_host", "tables", LUA), ("lua_host", "trees", LUA_WITH_CALLS), ("luajit_host", "tables", LUA)]
    {
        // The script times itself, so that writing the recording is not counted. When Lua collects depends on the size of its
        // heap, which attaching changes, so both start from the same.
        let level = "collectgarbage() BALLAST = {} while collectgarbage('count') < 256 do BALLAST = {BALLAST} end collectgarbage()";
        let timed = format!("{level} local start = os.clock() {script} print('figure ' .. os.clock() - start)");
        std::fs::write(scene.path("load.lua"), timed).unwrap();
        let commands = [("UNRECORDED", "1"), ("TAILCONE_OUTPUT", "out")].map(|(name, value)| {
            let mut command = scene.command("taskset");
            command.args(["-c", "0"]).arg(Path::new(TAILCONE).with_file_name("examples").join(host));
            command.arg("load.lua").env(name, value);
            command
        });
        let check = |output| assert!(!scene.collect(output).succeeded().events.named("jdk.ClassLoad").is_empty());
        row(&format!("{host}, {shape}"), &side_by_side(commands, check), Target::AtMost(1.03));
    }
}
