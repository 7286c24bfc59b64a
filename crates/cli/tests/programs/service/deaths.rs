//! Ways for a Rust program to die. It needs nothing but the standard library, so that a program without the crate can use it.

use std::hint::black_box;

#[inline(never)]
fn parse_value(depth: usize) -> usize {
    if black_box(depth) == usize::MAX { 0 } else { black_box(parse_value(depth + 1)) + 1 }
}

#[inline(never)]
fn find_order(orders: &[u8]) -> u8 {
    orders[black_box(7)]
}

#[inline(never)]
extern "C" fn called_from_c() {
    black_box(find_order(black_box(&[])));
}

#[inline(never)]
fn reserve_everything() {
    black_box(Vec::<u8>::with_capacity(black_box(1 << 60)));
}

#[inline(never)]
fn follow_null() {
    // SAFETY: not at all. It is meant to fault.
    black_box(unsafe { std::ptr::read_volatile(black_box(8) as *const u64) });
}

fn on_worker(work: fn()) {
    _ = std::thread::Builder::new().name("worker-3".into()).spawn(work).unwrap().join();
}

pub fn die(how: &str) {
    match how {
        "panic" => _ = black_box(find_order(black_box(&[1, 2]))),
        "survived-panic" => on_worker(|| _ = black_box(find_order(black_box(&[])))),
        "cannot-unwind" => called_from_c(),
        "overflow" => _ = black_box(parse_value(0)),
        "thread-overflow" => on_worker(|| _ = black_box(parse_value(0))),
        "allocation" => reserve_everything(),
        "null" => follow_null(),
        "abort" => std::process::abort(),
        "exit-101" => std::process::exit(101),
        _ => unreachable!(),
    }
}
