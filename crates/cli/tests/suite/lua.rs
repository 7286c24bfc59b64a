//! Lua 5.4 and LuaJIT, in the example host.

use std::process::Command;

use crate::other_readers::check_all_readers;
use crate::support::{Events, MIB, Run, Scene, assert_contains, assert_near, service, stdout_of};
use crate::vm::jdk_view;

/// `./scripts/test` builds the host for each.
const LUA: &str = "lua_host";
const JIT: &str = "luajit_host";

fn host(scene: &Scene, name: &str, script: &str) -> Command {
    std::fs::write(scene.path("main.lua"), script).unwrap();
    let mut command = scene.command(service().with_file_name(name));
    command.arg("main.lua").env("TAILCONE_OUTPUT", scene.path("out"));
    command
}

/// Runs a script, which must print the same without the recorder.
fn run(scene: &Scene, name: &str, script: &str) -> Run {
    let run = scene.finish(&mut host(scene, name, script)).succeeded();
    assert_eq!(
        (run.stdout.as_str(), run.stderr.as_str()),
        (stdout_of(host(scene, name, script).env("UNRECORDED", "1")).as_str(), "")
    );
    run
}

fn places(event: &crate::support::Event) -> Vec<String> {
    event
        .frames
        .iter()
        .map(|frame| format!("{}{}", frame.function, frame.line.map_or(String::new(), |line| format!(":{line}"))))
        .collect()
}

fn check_heap(events: &Events) {
    let (large, tiny): (Vec<_>, Vec<_>) = events
        .allocations()
        .filter(|sample| sample.passes_through("main chunk"))
        .partition(|sample| sample.number("allocationSize") >= 8 * MIB);
    assert!(
        large.len() >= 50 && large.iter().all(|block| places(block)[..2] == ["rep", "large:1"]),
        "{:?}",
        places(large[0])
    );
    assert_eq!(large.iter().filter(|block| block.text("objectClass") == "string").count(), 50);
    let in_tiny: Vec<_> = tiny.iter().filter(|sample| sample.passes_through("tiny")).collect();
    assert!(in_tiny.iter().all(|sample| sample.text("objectClass") == "table"
        && places(sample)[..2] == ["tiny", "function at line 5:6"]
        && sample.passes_through("main chunk")));
    assert_near("tables", in_tiny.iter().filter_map(|sample| sample.weight()).sum(), 50 * 100_000 * 56, 15);
    assert_eq!(events.held_by("keep"), 16 * MIB);
    assert!(
        events.allocations().filter_map(|sample| sample.weight()).sum::<i64>() < 1250 * MIB,
        "each block counts once"
    );
}

#[test]
#[ignore = "needs the Lua hosts"]
fn a_large_allocation_among_tiny_ones_is_never_blamed_on_their_site() {
    let script = "local function large() local text = string.rep('x', 8 << 20) return #text end
        local function tiny() local made = {} return made end
        local function keep() local all = {} for index = 1, 1 << 20 do all[index] = true end return all end
        local function deep(n) if n > 0 then return 1 + deep(n - 1) end return 0 end
        coroutine.wrap(function() for _ = 1, 50 do
            large() for _ = 1, 100000 do tiny() end
        end end)()
        print(deep(150000)) KEPT = keep()";
    let scene = Scene::new();
    let mut events = run(&scene, LUA, script).events;
    events.0.retain(|event| !event.passes_through("keep") || event.name == "tailcone.LiveMemory");
    check_heap(&events);
    events = scene.run(&[], service().with_file_name(LUA), &["main.lua"]).succeeded().events;
    events.0.retain(|event| !event.passes_through("keep") || event.name == "tailcone.LiveMemory");
    check_heap(&events);
}

#[test]
#[ignore = "needs the Lua hosts and a JDK"]
fn a_limit_forces_collections_and_a_refusal_while_loading_is_a_metaspace_failure() {
    let script = "collectgarbage('stop') local piece = string.rep('x', 300000)
        local function join(n) local whole = piece .. n return whole end
        for n = 1, 40 do join(n) end
        local source = string.rep('do local function f() end end ', 20000)
        local function compile() local chunk, problem = load(source, '=big') return problem end
        print(compile())";
    let scene = Scene::new();
    let run = scene.finish(host(&scene, LUA, script).arg("2500000")).succeeded();
    assert_eq!(run.stdout, "not enough memory\n");
    let (forcing, summaries) =
        (run.events.named("jdk.AllocationRequiringGC")[0], run.events.named("jdk.GCHeapSummary"));
    assert_eq!(
        (places(forcing), forcing.number("size") / 1000, forcing.number("gcId")),
        (vec!["join:2".into(), "main chunk:3".into()], 300, 1)
    );
    assert!(summaries[0].number("heapUsed") > 2_200_000 && summaries[1].number("heapUsed") < 700_000);
    let failure = run.events.named("jdk.MetaspaceAllocationFailure").pop().unwrap();
    assert_eq!((failure.text("classLoader"), failure.number("hiddenClassLoader")), ("big", 0));
    assert!(
        failure.passes_through("luaY_parser") && !failure.passes_through("luaV_execute"),
        "{:?}",
        failure.functions()
    );
    assert!(
        places(failure).ends_with(&["load".into(), "compile:5".into(), "main chunk:6".into()]),
        "{:?}",
        places(failure)
    );
    assert!(run.events.named("tailcone.AllocationFailure").pop().unwrap().passes_through("compile"));
    assert_contains(&jdk_view(&scene, &run, "gc-allocation-trigger"), "main.lua.join()");
    check_all_readers(&scene, &run.file, &run.events);
}

#[test]
#[ignore = "needs the Lua hosts"]
fn an_error_that_was_caught_unseen_hides_no_later_one() {
    let script = "coroutine.resume(coroutine.create(function() error('caught') end)) local none none.field = 1";
    for name in [LUA, JIT] {
        let scene = Scene::new();
        let events = scene.finish(&mut host(&scene, name, script)).events;
        let messages = events.texts("jdk.JavaExceptionThrow", "message");
        assert!(messages.len() == 2 && messages[1].contains("attempt to index"), "{messages:?}");
    }
}

#[test]
#[ignore = "needs the Lua hosts"]
fn errors_are_recorded_once_and_behave_as_they_did() {
    let script = "local function raises() error('by hand') end
        local function indexes() local none return none.field end
        print(pcall(raises)) print(pcall(indexes)) print(xpcall(indexes, function(problem) return problem end))
        print(select('#', pcall(assert, 1, 2, 3)), pcall(assert, false)) print(pcall(pcall)) print(pcall(error, 'up', 3))
        print(coroutine.wrap(function() return pcall(coroutine.yield, 'yields') end)())
        print(type(select(2, pcall(error, setmetatable({}, {__tostring = function() print('never') end})))))";
    let scene = Scene::new();

    let events = run(&scene, LUA, script).events;
    let thrown = events.named("jdk.JavaExceptionThrow");
    assert_eq!((thrown.len(), events.log("Internal exceptions").len()), (7, 7));
    assert_eq!(
        (thrown[0].text("message"), places(thrown[0])),
        ("by hand", ["function at line 1:1", "pcall", "main chunk:3"].map(Into::into).into())
    );
    assert_contains(thrown[1].text("message"), "main.lua:2: attempt to index a nil value");
    assert_eq!(
        (places(thrown[1])[0].as_str(), thrown[2].functions()[0]),
        ("function at line 2:2", "(a stack that was taken later than its event)")
    );
    assert_eq!((thrown[3].text("message"), thrown[6].text("thrownClass")), ("assertion failed!", "table"));
    for script in ["error('uncaught')", "local none none()"] {
        scene.finish(&mut host(&scene, LUA, script)).events.only("jdk.JavaExceptionThrow");
    }
}

#[test]
#[ignore = "needs the Lua hosts"]
fn a_chunk_is_unloaded_with_its_last_function_and_redefined_by_its_name() {
    let scene = Scene::new();
    std::fs::write(scene.path("shop.lua"), "return function() end").unwrap();
    let script = "local first = require('shop') collectgarbage() load('return 1', '=between')
        package.loaded.shop, first = nil collectgarbage()
        SECOND = require('shop') print(load('syntax error')) print(pcall(require, 'missing.module') == false)";
    let events = run(&scene, LUA, script).events;
    assert_eq!(
        events.log("Classes loaded"),
        [
            "Loaded main.lua by host",
            "Loaded ./shop.lua by require",
            "Loaded between by load",
            "Loaded ./shop.lua by require"
        ]
    );
    // The host collects once more as it ends.
    assert_eq!(
        events.log("Classes unloaded"),
        ["Unloaded between of load", "Unloaded ./shop.lua of require", "Unloaded main.lua of host"]
    );
    assert_eq!(
        (events.log("Classes redefined"), events.only("jdk.ClassRedefinition").text("redefinedClass")),
        (vec!["Redefined ./shop.lua, count=1"], "./shop.lua")
    );
    assert_eq!(["jdk.ClassLoad", "jdk.ClassUnload"].map(|name| events.named(name).len()), [4, 3]);
}

const TRACES: &str = "local own = 0 jit.attach(function() own = own + 1 end, 'trace')
    local function sum(n) local total = 0 for i = 1, n do total = total + (i % 100 == 0 and 0.5 or 1) end return total end
    local function closes() for i = 1, 300 do local f = function() return i end end end
    print(sum(100000), closes()) jit.flush() print(own > 2, pcall(error, 'oops'))
    ";

#[test]
#[ignore = "needs the Lua hosts and a JDK"]
fn luajit_gives_traces_exits_flushes_and_the_end_of_its_space() {
    let scene = Scene::new();
    let fill = "for _ = 1, 30 do sum(5e6) end jit.flush() jit.opt.start('sizemcode=8', 'maxmcode=16', 'hotloop=2')
        for n = 1, 400 do load('local s = 0 for i = 1, 20 do s = s + i * ' .. n .. ' end')() end";
    let run = run(&scene, JIT, &(TRACES.to_owned() + fill));
    let (events, compilations) = (&run.events, run.events.named("jdk.Compilation"));
    assert!(compilations[0].number("codeSize") > 50 && compilations[0].text("method") == "trace from line 2");
    assert!(
        compilations.iter().any(|trace| (trace.number("succeded"), trace.text("method")) == (0, "trace from line 3"))
    );
    let exit = events.named("jdk.Deoptimization")[0];
    assert_eq!(
        (exit.number("compileId"), places(exit)),
        (compilations[0].number("compileId"), vec!["sum".into(), "main chunk:4".into()])
    );
    assert_eq!(events.named("jdk.ExecuteVMOperation").len(), 2 + events.named("jdk.CodeCacheFull").len());
    assert!(!events.named("jdk.CodeCacheFull").is_empty() && !events.named("jdk.CompilationFailure").is_empty());
    assert!(events.samples_in("trace from line 2") > 0);
    for (view, part) in [
        ("deoptimizations-by-reason", "side exit"),
        ("longest-compilations", "trace from line"),
        ("vm-operations", "Flush traces"),
    ] {
        assert_contains(&jdk_view(&scene, &run, view), part);
    }
    check_all_readers(&scene, &run.file, events);
}

#[test]
#[ignore = "needs the Lua hosts"]
fn a_crash_in_a_c_function_shows_the_lua_frames_and_the_logs() {
    let scene = Scene::new();
    let crash = "local function careless() local value = peek(8) return value end pcall(error, 'earlier') careless()";
    for (name, script, logs) in [
        (LUA, crash.into(), &[][..]),
        (JIT, TRACES.to_owned() + crash, &["Compilation events", "Deoptimization events", "VM Operations"]),
    ] {
        let run = scene.finish(&mut host(&scene, name, &script));
        assert_contains(run.report_line("Verdict:"), "null pointer dereference: a read at 0x8 in ");
        let stack = run.events.only("tailcone.Crash").functions();
        assert!(
            stack.iter().filter(|name| name.ends_with("peek")).count() == 2
                && stack.ends_with(&["peek", "careless", "main chunk"])
                && stack.len() < 12,
            "{stack:?}"
        );
        for log in logs.iter().chain(&["Classes loaded", "Internal exceptions"]) {
            assert_eq!(run.report().matches(&format!("\n{log} (")).count(), 1, "{log}");
        }
    }
}
