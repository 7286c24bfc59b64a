//! `emitter WHAT THREADS COUNT`: does one thing COUNT times on each thread, and prints the nanoseconds that it took the
//! caller (`figure`) and the whole process (`cpu`).

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use dial9::format::TraceEvent;
use tailcone::{Event, Log, context, emit, log, mark};
use tracing_subscriber::prelude::*;

const ROUNDS: u64 = 10;
static STANDARD: std::sync::Mutex<u64> = std::sync::Mutex::new(0);
static RECORDED: tailcone::sync::Mutex<u64> = tailcone::sync::Mutex::new(0);
static JOBS: Log = Log::new("Jobs");
static SAMPLED: tailcone::Allocator<System> = tailcone::Allocator::new(System);

#[derive(Event)]
#[event(name = "bench.Order")]
struct Order<'a> {
    id: u64,
    size: u64,
    customer: &'a str,
}

#[derive(TraceEvent)]
struct PeerOrder {
    #[traceevent(timestamp)]
    timestamp_ns: u64,
    id: u64,
    size: u64,
    customer: String,
}

fn number(index: usize) -> u64 {
    std::env::args().nth(index).and_then(|text| text.parse().ok()).expect("a number")
}

/// Emits COUNT events, at as many millions a second as THREADS says, and prints how often the thread had to sleep.
fn paced() {
    let sleeps = || {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
        status
            .lines()
            .find_map(|line| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse::<u64>().ok())
            .unwrap_or(0)
    };
    let (rate, start, before) = (number(2), Instant::now(), sleeps());
    for id in 0..number(3) {
        while id % 1000 == 0 && start.elapsed().as_micros() < (id / rate).into() {}
        emit!(Order { id, size: id + 1, customer: "sixteen byte str" });
    }
    println!("sleeps {}", sleeps() - before);
}

/// Emits COUNT events and prints its id. Then it emits one for each line of its input, which it echoes.
fn waits() {
    (0..number(3)).for_each(|id| emit!(Order { id, size: id + 1, customer: "sixteen byte str" }));
    log!(JOBS, "waiting");
    println!("{}", std::process::id());
    for line in std::io::stdin().lines().map_while(Result::ok) {
        emit!(Order { id: 0, size: 0, customer: &line });
        println!("{line}");
    }
}

fn cpu_nanos() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: a valid clock and a place for its reading.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

#[inline(never)]
fn nested(depth: u32, work: &dyn Fn()) {
    if depth == 0 {
        work()
    } else {
        nested(depth - 1, work)
    }
    black_box(());
}

/// The caller's figure is the median of the rounds, so the first touch of buffers is in `cpu` only.
fn measure<Drain>(drain: Drain, work: impl Fn(u64, &str) + Sync) {
    let (threads, count) = (number(2), number(3) / ROUNDS);
    let (barrier, cpu_before) = (Barrier::new(threads as usize), cpu_nanos());
    let round = |_| {
        barrier.wait();
        let (start, customer) = (Instant::now(), black_box("sixteen byte str"));
        nested(20, &|| (0..count).for_each(|id| work(id, customer)));
        start.elapsed().as_nanos() as f64 / count as f64
    };
    let mut rounds: Vec<f64> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..threads).map(|_| scope.spawn(|| (0..ROUNDS).map(round).collect::<Vec<_>>())).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("no panic")).collect()
    });
    drop(drain);
    rounds.sort_by(f64::total_cmp);
    println!(
        "figure {}\ncpu {}",
        rounds[rounds.len() / 2],
        (cpu_nanos() - cpu_before) / (threads * count * ROUNDS) as f64
    );
}

/// Through calls that are not inlined, as a global allocator's are not.
fn allocate_and_free(allocator: &(dyn GlobalAlloc + Sync)) {
    let allocator = black_box(allocator);
    // SAFETY: the size is not 0, and each block is freed as it was allocated.
    measure((), |id, _| unsafe {
        let layout = Layout::from_size_align_unchecked(16 + (id % 16 * 16) as usize, 8);
        allocator.dealloc(allocator.alloc(layout), layout);
    });
}

fn trace(id: u64, customer: &str) {
    tracing::info!(target: "bench", id, size = id + 1, customer);
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let what = std::env::args().nth(1).unwrap_or_default();
    let start = Instant::now();
    let recorder = what.starts_with("tailcone").then(tailcone::start).transpose()?;
    match what.as_str() {
        "tailcone-start" => println!("figure {}", start.elapsed().as_secs_f64() * 1e3),
        // SAFETY: every x86-64 processor has the instruction.
        "rdtsc" => measure((), |_, _| _ = black_box(unsafe { std::arch::x86_64::_rdtsc() })),
        "tailcone" => measure((), |id, customer| emit!(Order { id, size: id + 1, customer })),
        "tailcone-context" => measure((), |id, _| drop(context!("scanning", id, id + 1))),
        "tailcone-log" => measure((), |id, _| log!(JOBS, "picked job {} of {}", id, id + 1)),
        "tailcone-mark" => measure((), |id, _| drop(mark!(JOBS, "compacting {}", id))),
        "tailcone-timed" => measure((), |id, customer| emit!(Order::begin(), Order { id, size: id + 1, customer })),
        "tailcone-waits" => {
            waits();
            return Ok(());
        }
        "std-mutex" => measure((), |id, _| *black_box(&STANDARD).lock().expect("no panic") = id),
        "tailcone-mutex" => measure((), |id, _| *black_box(&RECORDED).lock().expect("no panic") = id),
        "tailcone-paced" => {
            paced();
            return Ok(());
        }
        "system" => allocate_and_free(&System),
        "tailcone-allocator" => allocate_and_free(&SAMPLED),
        "tailcone-tracing" => {
            tracing_subscriber::registry().with(tailcone::TracingLayer::new()).init();
            measure((), trace);
        }
        "tailcone-span" => {
            tracing_subscriber::registry().with(tailcone::TracingLayer::new()).init();
            measure((), |id, customer| drop(tracing::info_span!(target: "bench", "order", id, customer).entered()));
        }
        "tracing-fmt" => {
            let (writer, drain) = tracing_appender::non_blocking(std::fs::File::create("tracing.log")?);
            tracing_subscriber::registry().with(tracing_subscriber::fmt::layer().with_writer(writer)).init();
            measure(drain, trace);
        }
        "dial9" => {
            let peer = dial9::recorder(dial9::MemoryBuffer::new(32 << 20)?).build();
            let handle = peer.handle().clone();
            assert!(handle.is_enabled());
            measure(peer, |id, customer| {
                handle.record_event(PeerOrder {
                    timestamp_ns: dial9::core::clock_monotonic_ns(),
                    id,
                    size: id + 1,
                    customer: customer.into(),
                });
            });
        }
        _ => return Err("no such measurement".into()),
    }
    if let Some(recorder) = recorder {
        let start = Instant::now();
        recorder.dump("out/emitter.jfr")?;
        println!("dump {}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
