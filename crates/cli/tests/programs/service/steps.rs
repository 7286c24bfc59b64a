//! A service that does what each line of its input says, and echoes the line once that is done.

use tailcone::{Event, Log, emit, log, mark};

static JOBS: Log = Log::new("Jobs");

#[derive(Event)]
#[event(name = "test.Job")]
struct Job<'a> {
    name: &'a str,
}

#[derive(Event)]
#[event(name = "test.Detail", enabled = false)]
struct Detail {}

pub fn serve() {
    println!("{}", std::process::id());
    let mut open = Vec::new();
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let timer = Job::begin();
        log!(JOBS, "took {line}");
        emit!(Detail {});
        match line.as_str() {
            "slow" => std::thread::sleep(std::time::Duration::from_millis(300)),
            "open" => open.push((mark!(JOBS, "migrating"), tailcone::context!("table", 7))),
            "flood" => (0..1_000_000).for_each(crate::events::tick),
            _ => {}
        }
        emit!(timer, Job { name: &line });
        println!("{line}");
    }
}
