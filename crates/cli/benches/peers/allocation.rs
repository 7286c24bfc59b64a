//! What allocation tracking costs, each tracker against the same allocator untracked.

use std::ffi::OsStr;
use std::process::{Command, Output};
use std::time::Instant;

use crate::chart;
use crate::measure::{Target, figure_in, heading, rounds, row, side_by_side};
use crate::support::{JEMALLOC, Scene, tool};

#[derive(Clone, Copy, PartialEq)]
enum Tracker {
    Glibc,
    Floor,
    Tailcone,
    Jemalloc,
    TailconeOverJemalloc,
    JemallocProfiler,
    Heaptrack,
    AsyncProfiler,
}

use Tracker::*;

const TRACKERS: [Tracker; 8] =
    [Glibc, Floor, Tailcone, Jemalloc, TailconeOverJemalloc, JemallocProfiler, Heaptrack, AsyncProfiler];

impl Tracker {
    /// These take many times as long, so they get less work and fewer rounds.
    fn is_slow(self) -> bool {
        matches!(self, Heaptrack | AsyncProfiler)
    }

    fn command(self, scene: &Scene, program: impl AsRef<OsStr>) -> Command {
        let mut command = match self {
            Tailcone | TailconeOverJemalloc => scene.launcher(&["--quiet"]),
            Heaptrack => scene.command("heaptrack"),
            _ => scene.command("env"),
        };
        match self {
            Glibc | Tailcone => &mut command,
            Floor => command.env("LD_PRELOAD", scene.path("floor.so")),
            Jemalloc | TailconeOverJemalloc => command.env("LD_PRELOAD", JEMALLOC),
            JemallocProfiler => command.env("LD_PRELOAD", JEMALLOC).env("MALLOC_CONF", "prof:true"),
            Heaptrack => command.args(["-o", "heaptrack"]),
            AsyncProfiler => command
                .arg(format!("LD_PRELOAD={}", tool("libasyncProfiler.so").display()))
                .arg("ASPROF_COMMAND=start,nativemem=512k,file=async-profiler.jfr"),
        };
        command.arg(program).env("PYTHONMALLOC", "malloc").env("PYTHONHASHSEED", "0").env("PERL_HASH_SEED", "0");
        command
    }

    /// A run under tailcone counts only if it was really recorded.
    fn check(self, scene: &Scene, output: Output) {
        if matches!(self, Tailcone | TailconeOverJemalloc) {
            let run = scene.collect(output).succeeded();
            assert!(run.events.allocations().count() > 20 && run.events.named("jdk.DataLoss").is_empty());
            std::fs::remove_file(&run.file).unwrap();
        }
    }
}

/// Each tracker, with the allocator that it is compared with, and whether the target is for it.
const ROWS: [(&str, Tracker, Tracker, bool); 6] = [
    ("(the floor: counting and looking up, with no record)", Floor, Glibc, false),
    ("tailcone", Tailcone, Glibc, true),
    ("tailcone, over jemalloc", TailconeOverJemalloc, Jemalloc, true),
    ("jemalloc's profiler", JemallocProfiler, Jemalloc, false),
    ("heaptrack", Heaptrack, Glibc, false),
    ("async-profiler", AsyncProfiler, Glibc, false),
];

fn scene() -> Scene {
    let scene = Scene::new();
    scene.build_as("floor.c", "floor.so", &["-shared", "-fPIC", "-fno-plt", "-fno-builtin"]);
    scene
}

pub fn malloc_and_free() {
    let scene = scene();
    let program = scene.build("malloc_loop.c", &[]);
    for threads in ["1", "2"] {
        let figures = rounds(11, TRACKERS, |&tracker, round| {
            let pairs = if tracker.is_slow() { "1000000" } else { "30000000" };
            let mut command = (round < 3 || !tracker.is_slow()).then(|| tracker.command(&scene, &program))?;
            let output = command.args([threads, pairs]).output().ok()?;
            (figure_in(&String::from_utf8_lossy(&output.stdout)), tracker.check(&scene, output)).0
        });
        let added = |tracker: Tracker, base: Tracker| figures[tracker as usize].minus(&figures[base as usize]);
        heading(&format!("Nanoseconds added to a malloc and free pair, with 1 GiB live, on {threads} thread(s)"));
        row("(a whole pair with glibc alone)", &figures[Glibc as usize], Target::None);
        for (label, tracker, base, has_target) in ROWS {
            row(label, &added(tracker, base), if has_target { Target::AtMost(2.5) } else { Target::None });
        }
        for (label, tracker, base, _) in ROWS[3..5].iter().filter(|_| threads == "1") {
            chart::bar(
                &format!("Added to malloc and free: {label}"),
                &added(*tracker, *base).over(&added(Tailcone, Glibc)),
            );
        }
    }
}

const PROGRAMS: &[(&str, &[&str])] = &[
    (
        "/usr/bin/python3",
        &[
            "-c",
            "import json\n\
             rows = [{'id': i, 'name': f'user {i}', 'tags': [str(j) for j in range(8)]} for i in range(5000)]\n\
             for _ in range(20): rows = json.loads(json.dumps(rows))",
        ],
    ),
    (
        "jq",
        &[
            "-n",
            "range(25) | [range(2000) | {id: ., name: \"user \\(.)\", tags: [., \"x\"]}] | tojson | fromjson | length",
        ],
    ),
    (
        "sqlite3",
        &[
            ":memory:",
            "create table t(id, name); create index names on t(name);\
             with recursive n(i) as (select 1 union all select i + 1 from n where i < 100000)\
             insert into t select i, printf('user %d %s', i % 9973, hex(i * 7919)) from n;\
             select count(*), max(length(list)) from (select group_concat(upper(name)) as list from t group by id % 10000)",
        ],
    ),
    (
        "lua5.4",
        &["-e", "for _ = 1, 100 do local t = {} for i = 1, 5000 do t[i] = {id = i, name = 'user ' .. i} end end"],
    ),
    ("perl", &["-e", "for (1..100) { my %h; $h{\"user $_\"} = [$_, 'x' x ($_ % 200)] for 1..5000 }"]),
];

pub fn real_programs() {
    let scene = scene();
    let cpu_time = scene.build("cpu_time.c", &[]);
    for &(program, arguments) in PROGRAMS {
        heading(&format!("CPU time of {program}, as a multiple of its time untracked"));
        for (label, tracker, base, has_target) in ROWS {
            let times = if tracker.is_slow() {
                // These do not follow a child, so they are timed from outside.
                let [untracked, tracked] = rounds(1, [base, tracker], |tracker, _| {
                    let (start, output) = (Instant::now(), tracker.command(&scene, program).args(arguments).output());
                    output.ok()?.status.success().then(|| start.elapsed().as_secs_f64())
                });
                tracked.over(&untracked)
            } else {
                let mut commands = [base, tracker].map(|tracker| tracker.command(&scene, &cpu_time));
                commands.iter_mut().for_each(|command| _ = command.arg(program).args(arguments));
                side_by_side(commands, |output| tracker.check(&scene, output))
            };
            row(label, &times, if has_target { Target::AtMost(1.03) } else { Target::None });
        }
    }
}
