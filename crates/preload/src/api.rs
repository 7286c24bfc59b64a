//! The C API. `tailcone.h` is generated from this file, so its comments are the header's.
//!
//! Every pointer may be null, and every text may hold any bytes.

#![expect(non_camel_case_types, dead_code, reason = "the types have their names in C, where some are opaque")]

use core::ffi::{CStr, c_char, c_int};
use core::mem::ManuallyDrop;

use tailcone_core::context::Label;
use tailcone_core::event::{
    self, EventType, FieldSchema, FieldType, Fields, Kind, Schema, Sink, Stamp, Unit, keep_text,
};
use tailcone_core::settings::ValueKind;
use tailcone_core::text::Lossy;
use tailcone_core::{Context, Log, MESSAGES, Mark, alloc, log, process};

use crate::control;
use crate::held::Held;

/// A type of event, from `tailcone_define_event`.
pub struct tailcone_event_type(EventType);
/// A named ring of recent messages, from `tailcone_define_log`.
pub struct tailcone_log_ring(Log);
/// The fixed text of a context, from `tailcone_define_label`.
pub struct tailcone_label(Label);

/// A field that takes `tailcone_int`.
pub const TAILCONE_INT: u32 = 0;
/// A field that takes `tailcone_uint`.
pub const TAILCONE_UINT: u32 = 1;
/// A field that takes `tailcone_double`.
pub const TAILCONE_DOUBLE: u32 = 2;
/// A field that takes `tailcone_bool`.
pub const TAILCONE_BOOL: u32 = 3;
/// A field that takes `tailcone_string` or `tailcone_text`. It is cut at 4,096 bytes, or sooner among more than three texts.
pub const TAILCONE_TEXT: u32 = 4;
/// A size, given with `tailcone_uint`.
pub const TAILCONE_BYTES: u32 = 5;
/// A memory address, given with `tailcone_uint`.
pub const TAILCONE_ADDRESS: u32 = 6;
/// A length of time in nanoseconds, given with `tailcone_int`.
pub const TAILCONE_NANOSECONDS: u32 = 7;
/// A share with 1.0 for 100%, given with `tailcone_double`.
pub const TAILCONE_PERCENTAGE: u32 = 8;
/// A frequency in hertz, given with `tailcone_double`.
pub const TAILCONE_FREQUENCY: u32 = 9;

const FIELD_TYPES: [(Kind, Unit); 10] = [
    (Kind::I64, Unit::None),
    (Kind::U64, Unit::None),
    (Kind::F64, Unit::None),
    (Kind::Bool, Unit::None),
    (Kind::Text, Unit::None),
    (Kind::U64, Unit::Bytes),
    (Kind::U64, Unit::Address),
    (Kind::Duration, Unit::None),
    (Kind::F64, Unit::Percentage),
    (Kind::F64, Unit::Frequency),
];

/// One field of an event type.
#[repr(C)]
pub struct tailcone_field {
    /// Its name in recordings.
    pub name: *const c_char,
    /// `TAILCONE_INT`, `TAILCONE_TEXT` and so on.
    pub kind: u32,
    /// Its name for people, or null.
    pub label: *const c_char,
}

/// The value of a field, from `tailcone_int`, `tailcone_string` and so on.
#[repr(C)]
pub struct tailcone_value {
    /// A number's bits, or a text's length.
    pub bits: u64,
    /// A text's bytes, and otherwise null.
    pub text: *const c_char,
}

/// A mark that has begun. Keep it where it is until `tailcone_mark_end`.
#[repr(C)]
pub struct tailcone_mark {
    opaque: [u64; 40],
}

/// # Safety
/// `string` is null or terminated.
pub(crate) unsafe fn bytes<'a>(string: *const c_char) -> &'a [u8] {
    // SAFETY: see above.
    if string.is_null() { b"" } else { unsafe { CStr::from_ptr(string) }.to_bytes() }
}

/// # Safety
/// `first` is null, or the first of `count` items.
#[inline(always)]
unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: see above.
    if first.is_null() { &[] } else { unsafe { core::slice::from_raw_parts(first, count) } }
}

/// Starts recording, with the settings in the environment. Under `tailcone run` it has started already.
///
/// Gives 0, or -1 after saying why on standard error. Either way, every other call is safe. It runs the `tailcone`
/// command that `tailcone config` installed beside the library.
#[unsafe(no_mangle)]
pub extern "C" fn tailcone_start() -> c_int {
    if control::start() { 0 } else { -1 }
}

/// Writes a recording of this process to `path`, while its other threads run on.
///
/// Gives 0, or -1 after saying why on standard error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_dump(path: *const c_char) -> c_int {
    // SAFETY: the caller gives null or a string.
    if !path.is_null() && control::dump(unsafe { CStr::from_ptr(path) }) { 0 } else { -1 }
}

/// Defines a type of event, for the life of the process. It may be called before `tailcone_start`.
///
/// `name` is such as "shop.Order". `settings` is null or the type's own defaults, such as
/// "threshold=20 ms,stackTrace=true". There may be up to 64 fields. All texts are copied.
/// Gives null, which records nothing, after saying why on standard error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_define_event(
    name: *const c_char,
    label: *const c_char,
    settings: *const c_char,
    fields: *const tailcone_field,
    field_count: usize,
) -> *const tailcone_event_type {
    // SAFETY: the caller gives strings or null, and that many fields.
    let (text, fields) = unsafe { (|string| keep_text(bytes(string)), items(fields, field_count)) };
    let schema = Schema {
        name: text(name),
        label: text(label),
        description: "",
        category: "",
        settings: text(settings),
        may_vary: false,
        fields: &[],
    };
    let is_valid = |entry: &str| {
        entry.split_once('=').and_then(|(name, value)| ValueKind::of(name.trim())?.parse(value)).is_some()
    };
    let describe = |field: &tailcone_field| {
        let (kind, unit) = FIELD_TYPES[field.kind as usize % FIELD_TYPES.len()];
        FieldSchema {
            name: text(field.name),
            label: text(field.label),
            description: "",
            field_type: FieldType { kind, unit, is_optional: false },
        }
    };
    let defined = if schema.name.is_empty() {
        Err("it has no name")
    } else if !schema.settings.split_terminator(',').all(is_valid) {
        Err("its settings are not such as \"threshold=20 ms,stackTrace=true\"")
    } else if fields.iter().any(|field| field.kind as usize >= FIELD_TYPES.len()) {
        Err("a field has an unknown kind")
    } else {
        event::define(schema, fields.iter().map(describe)).ok_or("it has more than 64 fields")
    };
    let defined = defined
        .inspect_err(|problem| control::complain(format_args!("cannot define the event {:?}: {problem}", schema.name)));
    defined.map_or(core::ptr::null(), |defined| core::ptr::from_ref(defined).cast())
}

/// # Safety
/// `event_type` is null or from `tailcone_define_event`.
#[inline(always)]
unsafe fn defined(event_type: *const tailcone_event_type) -> Option<&'static EventType> {
    // SAFETY: see above.
    unsafe { event_type.cast::<EventType>().as_ref() }
}

/// Whether events of a type are being recorded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_is_enabled(event_type: *const tailcone_event_type) -> bool {
    // SAFETY: the caller's contract.
    unsafe { defined(event_type) }.is_some_and(EventType::is_enabled)
}

struct Values<'a>(&'a [FieldSchema], &'a [tailcone_value]);

impl Fields for Values<'_> {
    #[inline(always)]
    fn fields(&self, sink: &mut impl Sink) {
        for (field, value) in self.0.iter().zip(self.1) {
            match field.field_type.kind {
                // SAFETY: the header's functions give a text its length, and a number no pointer.
                Kind::Text => sink.text(unsafe { items(value.text.cast(), value.bits as usize) }),
                _ => sink.word(value.bits),
            }
        }
    }
}

/// # Safety
/// `values` is null, or has `count` items.
#[inline(always)]
unsafe fn write(event_type: &EventType, stamp: Option<Stamp>, values: *const tailcone_value, count: usize) {
    // SAFETY: see above.
    let (schema, values) = (event_type.schema(), unsafe { items(values, count) });
    match stamp {
        Some(stamp) if values.len() == schema.fields.len() => stamp.write(&Values(schema.fields, values)),
        Some(_) => log!(
            MESSAGES,
            "An event {} was dropped: it has {} fields, and got {} values",
            schema.name,
            schema.fields.len(),
            values.len()
        ),
        None => {}
    }
}

/// Records an event, with one value for each field. `TAILCONE_EMIT` is shorter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_emit(
    event_type: *const tailcone_event_type,
    values: *const tailcone_value,
    count: usize,
) {
    // SAFETY: the caller's contract.
    unsafe { defined(event_type).into_iter().for_each(|event_type| write(event_type, event_type.now(), values, count)) }
}

/// Starts the clock for an event with a duration. Gives 0, without reading the clock, if the type is off.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_begin(event_type: *const tailcone_event_type) -> u64 {
    // SAFETY: the caller's contract.
    unsafe { defined(event_type) }.map_or(0, EventType::begin)
}

/// Records an event that has lasted since `tailcone_begin` gave `start`, on any thread. `TAILCONE_END` is shorter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_end(
    event_type: *const tailcone_event_type,
    start: u64,
    values: *const tailcone_value,
    count: usize,
) {
    // SAFETY: the caller's contract.
    unsafe {
        defined(event_type).into_iter().for_each(|event_type| write(event_type, event_type.end(start), values, count))
    }
}

/// Defines a log, for the life of the process. It keeps at least its last 64 entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_define_log(name: *const c_char) -> *const tailcone_log_ring {
    // SAFETY: the caller gives null or a string.
    Log::leak(keep_text(unsafe { bytes(name) })).map_or(core::ptr::null(), |log| core::ptr::from_ref(log).cast())
}

/// # Safety
/// `log` is null or from `tailcone_define_log`.
unsafe fn ring(log: *const tailcone_log_ring) -> &'static Log {
    // SAFETY: see above.
    unsafe { log.cast::<Log>().as_ref() }.unwrap_or(&MESSAGES)
}

/// Adds a message to a log, or to "Messages" if that is null. It is cut at 456 bytes. `tailcone_logf` formats one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_log(log: *const tailcone_log_ring, message: *const c_char) {
    // SAFETY: the caller's contract.
    unsafe { ring(log).write_bytes(bytes(message)) }
}

/// Logs a message, and lists it as open until `tailcone_mark_end`. It is cut at 200 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_mark_begin(
    mark: *mut tailcone_mark,
    log: *const tailcone_log_ring,
    message: *const c_char,
) {
    // SAFETY: the pointers are the caller's.
    unsafe { Held::at(mark).put(tailcone_core::mark!(*ring(log), "{}", Lossy(bytes(message)))) }
}

/// Logs the mark's message again, with "done" or, if an error or exception ends it, "unwound". A mark that has not
/// begun, or has ended already, is left alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_mark_end(mark: *mut tailcone_mark, is_unwound: bool) {
    // SAFETY: the pointer is the caller's.
    unsafe { Held::<Mark>::at(mark) }.take().iter_mut().for_each(|mark| mark.end(is_unwound));
}

/// Defines the fixed text of a context, for the life of the process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_define_label(text: *const c_char) -> *const tailcone_label {
    // SAFETY: the caller gives null or a string.
    Label::leak(keep_text(unsafe { bytes(text) })).map_or(core::ptr::null(), |label| core::ptr::from_ref(label).cast())
}

/// Notes what the thread is working on: a label, and the first `count` of two numbers. Contexts nest.
///
/// Gives what `tailcone_context_leave` takes, on the same thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tailcone_context_enter(
    label: *const tailcone_label,
    count: usize,
    first: u64,
    second: u64,
) -> u64 {
    // SAFETY: the caller gives null or a label.
    let context = unsafe { label.cast::<Label>().as_ref() }
        .map_or(Context::NONE, |label| label.enter(count.min(2), [first, second]));
    ManuallyDrop::new(context).outer_depth()
}

/// Leaves a context, and any that were entered after it.
#[unsafe(no_mangle)]
pub extern "C" fn tailcone_context_leave(context: u64) {
    drop(Context::from_outer_depth(context));
}

/// Has the calling thread's allocations pass unrecorded, or recorded again. Calls nest.
#[unsafe(no_mangle)]
pub extern "C" fn tailcone_mute(is_muted: bool) {
    alloc::mute(is_muted);
}

/// Whether recording has started.
#[unsafe(no_mangle)]
pub extern "C" fn tailcone_is_started() -> bool {
    process::is_attached()
}
