//! Scenarios about logs, marks and context.

use std::panic::catch_unwind;

use tailcone::{Log, LogBridge, MESSAGES, TracingLayer, context, log, mark};
use tracing_subscriber::prelude::*;

static RARE: Log = Log::new("Rare");
static BUSY: Log = Log::new("Busy");
static WORK: Log = Log::new("Work");

pub fn everything_once() {
    log!(WORK, "logged");
    let _mark = mark!(WORK, "marked");
    std::mem::forget(context!("entered"));
}

pub fn rings() {
    (0..100).for_each(|number| log!(RARE, "rare {number}"));
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                (0..200_000).for_each(|number| log!(BUSY, "{thread} {number} {}", "x".repeat(number % 50)))
            });
        }
    });
    log!(MESSAGES, "{}", "é".repeat(10_000));
    let _outer = mark!(WORK, "outer");
    drop(mark!(WORK, "step {}", 1));
    _ = catch_unwind(|| {
        let _mark = mark!(WORK, "step {}", 2);
        panic!("step {} failed", std::hint::black_box(2));
    });
}

pub fn inside_open_work(work: impl FnOnce()) {
    let _outer = context!("scanning", 0x7f00_1234_u64);
    drop(context!("finished"));
    let _inner = context!("at offset", -1, 2_u8);
    let _mark = mark!(WORK, "compacting level {}", 2);
    drop(mark!(WORK, "finished"));
    std::thread::spawn(|| std::mem::forget(context!("of a thread that ended"))).join().unwrap();
    work();
}

pub fn bridges() {
    LogBridge::new(::log::LevelFilter::Debug).install().unwrap();
    ::log::warn!("disk is {}% full", 93);
    ::log::debug!("retrying");
    ::log::trace!("too fine");

    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(TracingLayer::new())).unwrap();
    let span = tracing::info_span!(target: "shop::db", "query", table = "orders", rows = tracing::field::Empty);
    tracing::debug!(target: "shop", id = 7_u64, paid = true, "order {}", "placed");
    tracing::warn!(target: "shop", id = 8_u64, delay.seconds = 1.5, who = ?Some("me"), duration = -1);
    tracing::info!(target: "noisy::pool", "polling");
    std::thread::sleep(std::time::Duration::from_millis(20));
    span.record("rows", 3);
}

pub fn built_in() {
    std::thread::Builder::new().name("helper".into()).spawn(|| log!(WORK, "hello")).unwrap().join().unwrap();
    // SAFETY: a library with no constructor of note.
    unsafe {
        let library = libc::dlopen(c"./libbeside.so".as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null());
        if std::env::var_os("TAILCONE_RUN").is_some() {
            libc::dlclose(library);
        }
    }
    assert!(Vec::<u8>::new().try_reserve(std::hint::black_box(1 << 60)).is_err());
}
