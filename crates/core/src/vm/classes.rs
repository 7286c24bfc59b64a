//! Classes, or whatever units of code a runtime loads, and the memory that describes them.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::frames::{self, Keep};
use super::{Moment, Runtime, emit};
use crate::event::BuiltIn;
use crate::log;
use crate::log::{FAILED_ALLOCATIONS, Log};

static LOADED: Log = Log::new("Classes loaded");
static UNLOADED: Log = Log::new("Classes unloaded");
static REDEFINED: Log = Log::new("Classes redefined");
static LAST_REDEFINITION: AtomicU64 = AtomicU64::new(0);

/// A request for memory to describe code.
#[derive(Clone, Copy, Debug)]
pub struct Metadata<'a> {
    /// The loader that it is for.
    pub loader: &'a str,
    /// Whether that loader's code has no name of its own.
    pub is_anonymous: bool,
    /// In bytes.
    pub size: usize,
    /// Whether it is for a class itself, and not for what belongs to one.
    pub is_class: bool,
    /// What it is for, such as `Method` or `ConstantPool`.
    pub object: &'a str,
}

/// Such a request has failed. Its stack has the native frames up to the first managed one, and then the managed ones.
pub fn metaspace_allocation_failure(
    runtime: &impl Runtime,
    Metadata { loader, is_anonymous, size, is_class, object }: Metadata,
) {
    log!(FAILED_ALLOCATIONS, "{size} bytes of metadata for a {object} of {loader} failed");
    let fields = (loader, is_anonymous, size, if is_class { "Class" } else { "Metadata" }, object);
    frames::with(runtime, Keep::Both, || emit(BuiltIn::MetaspaceAllocationFailure, None, &fields));
}

/// `loader` has finished loading `class`.
pub fn class_loaded(runtime: &impl Runtime, since: Moment, class: &str, loader: &str) {
    log!(LOADED, "Loaded {class} by {loader}");
    frames::with(runtime, Keep::Managed, || emit(BuiltIn::ClassLoad, Some(since), &(class, loader, loader)));
}

/// The last of `class` is gone.
pub fn class_unloaded(class: &str, loader: &str) {
    log!(UNLOADED, "Unloaded {class} of {loader}");
    emit(BuiltIn::ClassUnload, None, &(class, loader));
}

/// `class` has been given new code, for the `count`th time.
pub fn class_redefined(runtime: &impl Runtime, class: &str, count: u32) {
    let id = LAST_REDEFINITION.fetch_add(1, Relaxed) + 1;
    log!(REDEFINED, "Redefined {class}, count={count}");
    emit(BuiltIn::ClassRedefinition, None, &(class, count, id));
    frames::with(runtime, Keep::Managed, || emit(BuiltIn::RedefineClasses, None, &(1, id)));
}
