//! `service SCENARIO`: a program that links the crate. A scenario that returns is dumped to the output folder.

mod allocator;
mod deaths;
mod events;
mod logs;
mod sandbox;
mod steps;
mod waits;

use std::io::Write;

use tailcone::Config;

/// Tells the test the program's id, and lets it look or kill.
fn wait_for_test() {
    println!("{}", std::process::id());
    std::io::stdout().flush().unwrap();
    _ = std::io::stdin().read_line(&mut String::new());
}

fn main() -> Result<(), tailcone::Error> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let scenario = arguments[0].as_str();
    if scenario == "early" || scenario == "never" {
        events::tick(0);
        logs::everything_once();
    }
    let (go, ready) = std::sync::mpsc::channel::<()>();
    let older = (scenario == "cpu").then(|| std::thread::spawn(move || ready.recv().map(|()| waits::burn())));
    let (go_too, ready) = std::sync::mpsc::channel::<()>();
    // This one records all through the start.
    let busy = (scenario == "cpu").then(|| {
        std::thread::spawn(move || {
            while ready.try_recv().is_err() {
                events::tick(0);
            }
            waits::burn();
        })
    });
    let config = match scenario {
        "never" => return Ok(()),
        "std-locks" => {
            waits::standard();
            return Ok(());
        }
        "steps" => arguments[1..].iter().fold(Config::new(), |config, option| match option.as_str() {
            "young" => config.max_age(std::time::Duration::from_secs(1)),
            "kept" => config.max_size(200 << 20),
            condition => config.dump_when(condition),
        }),
        "die-unrecorded" => {
            deaths::die(&arguments[1]);
            return Ok(());
        }
        "configured" => {
            Config::new().settings(&arguments[1]).set("test.Tick#throttle=7/h").set("test.Slow#threshold=3 s")
        }
        "on-exit" | "on-exit-again" => Config::new().dump_on_exit(true),
        "spooled" => Config::new().max_size(200 << 20),
        _ => Config::new(),
    };
    let recorder = config.start().unwrap_or_else(|error| {
        eprintln!("{error}");
        std::process::exit(2)
    });
    match scenario {
        "types" => events::types(),
        "timers" | "configured" => events::timers(),
        "stacks" => events::alternating_stacks(),
        "namesakes" => events::namesakes(),
        "periodic" => events::periodic(recorder),
        "ticks" => events::ticks_on_threads(arguments[1].parse().unwrap(), false),
        "spooled" => events::ticks_on_threads(600_000, true),
        "fork" => events::fork(),
        "die" => {
            logs::inside_open_work(|| deaths::die(&arguments[1]));
            return Ok(());
        }
        "locks" => waits::recorded(),
        "cpu" => {
            go.send(()).and(go_too.send(())).unwrap();
            std::thread::spawn(waits::burn).join().unwrap();
            older.unwrap().join().unwrap().unwrap();
            busy.unwrap().join().unwrap();
        }
        "steps" => {
            steps::serve(recorder);
            return Ok(());
        }
        "hazard" => {
            let name = std::ffi::CString::new(arguments[1].as_str()).unwrap();
            // SAFETY: the test has built that library, with a function of this type.
            unsafe {
                let hazard = libc::dlsym(libc::dlopen(c"./hazards.so".as_ptr(), libc::RTLD_NOW), c"hazard".as_ptr());
                std::mem::transmute::<*mut libc::c_void, extern "C" fn(*const libc::c_char)>(hazard)(name.as_ptr());
            }
            return Ok(());
        }
        "sandbox" => {
            sandbox::enter();
            (0..100_000).for_each(events::tick);
            std::thread::spawn(logs::everything_once).join().unwrap();
            assert!(tailcone::start()?.dump("never.jfr").is_err());
            return Ok(());
        }
        "logs" => logs::rings(),
        "open" => logs::inside_open_work(wait_for_test),
        "bridges" => logs::bridges(),
        "built-in" => logs::built_in(),
        "heap" => allocator::hold(),
        "early" => (events::tick(1), logs::everything_once()).1,
        "on-exit" | "quiet" => {
            events::tick(1);
            assert_eq!(std::fs::read_dir("/proc/self/task").unwrap().count(), 1);
            return Ok(());
        }
        "on-exit-again" => {
            for suffix in ["jfr", "2.crash.txt"] {
                std::fs::write(format!("out/service-{}.{suffix}", std::process::id()), "earlier").unwrap();
            }
            return Ok(());
        }
        "bad-dump" => {
            eprintln!("{}", recorder.dump("/no/such/folder/now.jfr").unwrap_err());
            return Ok(());
        }
        _ => panic!("no such scenario"),
    }
    if arguments.last().is_some_and(|last| last == "wait") {
        wait_for_test();
    }
    if let Some(output) = std::env::var_os("TAILCONE_OUTPUT") {
        recorder.dump(std::path::Path::new(&output).join("dump.jfr"))?;
        // SAFETY: a plain system call. The helper must not have been left as a child.
        assert_eq!(unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) }, -1);
    }
    Ok(())
}
