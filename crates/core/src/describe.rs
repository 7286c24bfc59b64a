//! What a report says about the process itself: its command, a little of its environment, its limits and its size.
//!
//! `/proc/self` shows no memory and no files once the main thread has ended, so the recorder reads `/proc/thread-self`.

use core::ffi::CStr;

use rustix::fs::{self, Mode, OFlags};
use rustix::process::{Resource, getrlimit};
use tailcone_box::record::kind;
use tailcone_box::write::fill;

use crate::arch::PAGE_BYTES;
use crate::recorder::{ARENA, RECORDER, Recorder};
use crate::text::Text;
use crate::{clock, helper, redact};

/// Where `/proc/PID/stat` has the letter for the state.
pub const STAT_STATE: usize = 3;
/// Where `/proc/PID/stat` has the time at which the process started.
pub const STAT_START_TIME: usize = 22;
const MAX_COMMAND_BYTES: usize = 2048;
/// The variables whose values are recorded. They tune allocators and runtimes, and hold no secrets.
const ALLOWED_VARIABLES: [&str; 9] = [
    "GLIBC_TUNABLES",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "MALLOC_ARENA_MAX",
    "MALLOC_CONF",
    "RUST_MIN_STACK",
    "TZ",
];
const LIMITS: [(&str, Resource); 5] = [
    ("address space", Resource::As),
    ("data", Resource::Data),
    ("stack", Resource::Stack),
    ("open files", Resource::Nofile),
    ("core", Resource::Core),
];

/// As much of a small file as fits.
pub(crate) fn read<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let len = fs::openat(fs::CWD, path, OFlags::CLOEXEC, Mode::empty())
        .and_then(|file| rustix::io::read(file, &mut *buffer))
        .unwrap_or(0);
    buffer.get(..len).unwrap_or_default()
}

/// The properties that are read once, with secrets hidden before they are stored anywhere.
pub(crate) fn at_start() -> [(&'static str, &'static [u8]); 2] {
    let (mut buffer, mut command, mut environment) =
        ([0; MAX_COMMAND_BYTES], Text::<MAX_COMMAND_BYTES>::new(), Text::<1024>::new());
    let arguments = read(c"/proc/thread-self/cmdline", &mut buffer);
    // An argument that is cut could not be judged.
    let whole = arguments.iter().rposition(|&byte| byte == 0).and_then(|end| arguments.get(..end)).unwrap_or_default();
    redact::push_arguments(&mut command, whole.split(|&byte| byte == 0));
    command.push(if arguments.len() == MAX_COMMAND_BYTES { " …".as_bytes() } else { b"" });
    let is_allowed = |entry: &&[u8]| {
        ALLOWED_VARIABLES
            .iter()
            .any(|name| entry.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(b"=")))
    };
    // SAFETY: as for any reader of the environment.
    redact::push_arguments(&mut environment, unsafe { helper::variables() }.map(CStr::to_bytes).filter(is_allowed));
    [("Command", command.clipped()), ("Environment", environment.clipped())]
        .map(|(name, text)| (name, ARENA.keep(text.bytes).unwrap_or_default()))
}

/// Writes the limits as they are now.
pub(crate) fn limits() {
    let mut text = Text::<256>::new();
    for (name, resource) in LIMITS {
        let separator = if text.clipped().bytes.is_empty() { "" } else { ", " };
        match getrlimit(resource).current {
            None => text.format(format_args!("{separator}{name} unlimited")),
            Some(bytes @ 1..) if bytes.is_multiple_of(1 << 20) && resource != Resource::Nofile => {
                text.format(format_args!("{separator}{name} {} MiB", bytes >> 20))
            }
            Some(number) => text.format(format_args!("{separator}{name} {number}")),
        };
    }
    RECORDER.add_fact(kind::PROPERTY, 0, &[], &[b"Limits", text.clipped().bytes]);
}

/// A field of `/proc/PID/stat` from the third on, numbered as in proc(5).
pub fn stat_field(stat: &[u8], number: usize) -> Option<&str> {
    // The second field is the program's name in parentheses, and may hold anything.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    str::from_utf8(after_name).ok()?.split_ascii_whitespace().nth(number.checked_sub(3)?)
}

/// When this process started, as `/proc/PID/stat` counts.
pub(crate) fn start_time() -> Option<u64> {
    stat_field(read(c"/proc/self/stat", &mut [0; 512]), STAT_START_TIME)?.parse().ok()
}

/// The resident bytes in the text of `/proc/PID/statm`.
pub fn resident_bytes(statm: &[u8]) -> Option<u64> {
    str::from_utf8(statm).ok()?.split(' ').nth(1)?.parse::<u64>().ok()?.checked_mul(PAGE_BYTES)
}

/// Records the process's resident memory now.
pub(crate) fn present_state() -> Option<()> {
    let (recorder, now, bytes) =
        (Recorder::open()?, clock::ticks(), resident_bytes(read(c"/proc/thread-self/statm", &mut [0; 128]))?);
    let turn = recorder.lanes.rare_turn(recorder, now, 3)?;
    fill(turn.room, 1, [now, bytes]);
    turn.publish(kind::RESIDENT, 0, 3);
    Some(())
}
