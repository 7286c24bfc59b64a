//! What allocation tracking costs, each tracker against the same allocator untracked.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Instant;

use crate::measure::{Figures, Target, figure_in, figure_of, heading, rounds, row};
use crate::support::{JEMALLOC, Scene, tool};

#[derive(Clone, Copy, PartialEq)]
enum Tracker {
    Glibc,
    Tailcone,
    Jemalloc,
    TailconeOverJemalloc,
    JemallocProfiler,
    Heaptrack,
    AsyncProfiler,
}

use Tracker::*;

const TRACKERS: [Tracker; 7] =
    [Glibc, Tailcone, Jemalloc, TailconeOverJemalloc, JemallocProfiler, Heaptrack, AsyncProfiler];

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

    /// The figure that the command prints. A run under tailcone counts only if it was really recorded.
    fn figure(self, scene: &Scene, command: &mut Command) -> Option<f64> {
        if !matches!(self, Tailcone | TailconeOverJemalloc) {
            return figure_of(command);
        }
        let run = scene.finish(command).succeeded();
        assert!(run.events.allocations().count() > 20 && run.events.named("jdk.DataLoss").is_empty());
        std::fs::remove_file(&run.file).unwrap();
        figure_in(&run.stdout)
    }
}

fn peer_rows(figures: &[Figures; 7], compare: fn(&Figures, &Figures) -> Figures, target: Target) {
    let [glibc, tailcone, jemalloc, over_jemalloc, jemalloc_profiler, heaptrack, async_profiler] = figures;
    row("tailcone", &compare(tailcone, glibc), target);
    row("tailcone, over jemalloc", &compare(over_jemalloc, jemalloc), target);
    row("jemalloc's profiler", &compare(jemalloc_profiler, jemalloc), Target::None);
    row("heaptrack", &compare(heaptrack, glibc), Target::None);
    row("async-profiler", &compare(async_profiler, glibc), Target::None);
}

pub fn malloc_and_free() {
    let scene = Scene::new();
    let program = scene.build("malloc_loop.c", &[]);
    for threads in ["1", "2"] {
        let figures = rounds(7, TRACKERS, |&tracker, round| {
            let pairs = if tracker.is_slow() { "1000000" } else { "50000000" };
            (round == 0 || !tracker.is_slow())
                .then(|| tracker.figure(&scene, tracker.command(&scene, &program).args([threads, pairs])))?
        });
        heading(&format!("Nanoseconds added to a malloc and free pair, with 1 GiB live, on {threads} thread(s)"));
        row("(a whole pair with glibc alone)", &figures[0], Target::None);
        peer_rows(&figures, Figures::minus, Target::AtMost(2.5));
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
    let scene = Scene::new();
    let stopwatch = scene.build("stopwatch.c", &[]);
    for &(program, arguments) in PROGRAMS {
        let figures = rounds(41, TRACKERS, |&tracker, round| {
            if !tracker.is_slow() {
                return tracker
                    .figure(&scene, tracker.command(&scene, &stopwatch).args(["1", program]).args(arguments));
            }
            // These do not follow a child, so they are timed from outside.
            let start = Instant::now();
            let output = (round == 0).then(|| tracker.command(&scene, program).args(arguments).output())?;
            output.ok()?.status.success().then(|| start.elapsed().as_secs_f64() * 1e3)
        });
        heading(&format!("Time from fork to exit of {program}, as a multiple of its time untracked"));
        row("(milliseconds with glibc alone)", &figures[0], Target::None);
        peer_rows(&figures, Figures::over, Target::AtMost(1.03));
    }
}
