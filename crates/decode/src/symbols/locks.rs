//! What the frames of a wait say about the lock, or whether there was one.

use super::Function;

/// The functions in which Rust's locks wait on a futex: parts of a name, the class, and how far into the lock the futex
/// lies. parking_lot's is in the waiting thread.
const FUTEX_LOCKS: [(&[&str], &str, Option<u64>); 5] = [
    (&["std::sys::", "lock_contended"], "std::sync::Mutex", Some(0)),
    (&["std::sys::", "read_contended"], "std::sync::RwLock", Some(0)),
    (&["std::sys::", "write_contended"], "std::sync::RwLock", Some(4)),
    (&["parking_lot::raw_mutex::RawMutex"], "parking_lot::Mutex", None),
    (&["parking_lot::raw_rwlock::RawRwLock"], "parking_lot::RwLock", None),
];
/// C++'s locks, which are made of pthread ones.
const CXX_LOCKS: [&str; 6] = [
    "std::mutex",
    "std::recursive_mutex",
    "std::timed_mutex",
    "std::recursive_timed_mutex",
    "std::shared_mutex",
    "std::shared_timed_mutex",
];
const LIBRARY_PATHS: [&str; 3] = ["parking_lot::", "parking_lot_core::", "lock_api::"];
const LIBRARY_FILES: [&str; 4] = ["/parking_lot-", "/parking_lot_core-", "/lock_api-", "/core/src/sync/"];

/// Whether a function lies between a program's taking of a lock and the wait.
pub fn is_machinery(function: &Function) -> bool {
    function.is_runtime()
        || function.is_recorder()
        || function.is_in_file(&LIBRARY_FILES)
        || LIBRARY_PATHS.iter().any(|path| function.owner().starts_with(path))
}

/// The class of the lock whose futex was waited on, and where that lies in it. `None` for any other wait.
pub fn of_futex<'a>(mut machinery: impl Iterator<Item = &'a Function>) -> Option<(&'static str, Option<u64>)> {
    machinery.find_map(|function| {
        let known = FUTEX_LOCKS.into_iter().find(|(parts, ..)| parts.iter().all(|part| function.name.contains(part)));
        known.map(|(_, class, offset)| (class, offset))
    })
}

/// The C++ class that wraps a pthread lock.
pub fn wrapper<'a>(mut machinery: impl Iterator<Item = &'a Function>) -> Option<&'static str> {
    machinery.find_map(|function| CXX_LOCKS.into_iter().find(|&class| function.path_and_name().0 == Some(class)))
}
