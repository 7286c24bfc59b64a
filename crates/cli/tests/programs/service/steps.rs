//! A service that does what each line of its input says, and echoes the line once that is done.

use tailcone::{Event, Log, emit, log, mark};
use tracing_subscriber::layer::SubscriberExt;

static JOBS: Log = Log::new("Jobs");

#[derive(Event)]
#[event(name = "test.Job")]
struct Job<'a> {
    name: &'a str,
}

#[derive(Event)]
#[event(name = "test.Detail", enabled = false)]
struct Detail {}

#[derive(Event)]
#[event(name = "test.Gauge", enabled = false, period = "1 h")]
struct Gauge {}

pub fn serve(recorder: tailcone::Recorder) {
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
            "bridge" => {
                tracing::subscriber::set_global_default(
                    tracing_subscriber::registry().with(tailcone::TracingLayer::new()),
                )
                .unwrap();
                recorder.periodic(|| Gauge {}).unwrap();
            }
            "trace" => tracing::info!(target: "steps", "traced"),
            _ => {}
        }
        emit!(timer, Job { name: &line });
        println!("{line}");
    }
}
