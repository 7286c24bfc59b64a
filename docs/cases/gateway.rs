//! A service that passes what it is sent to a C library.

use std::ffi::{CStr, c_char, c_int};

unsafe extern "C" {
    fn decode_header(line: *const c_char) -> c_int;
}

fn handle_request(line: &CStr) {
    // SAFETY: it is a terminated string.
    unsafe { decode_header(line.as_ptr()) };
}

fn main() {
    let worker = std::thread::Builder::new().name("worker".into());
    worker.spawn(|| [c"host: shop", c"garbage"].map(handle_request)).unwrap().join().unwrap();
}
