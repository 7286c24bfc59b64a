//! Rust's panics.

use tailcone_box::layout::header;
use tailcone_box::record::{Clipped, kind};
use tailcone_box::schema::MAX_TEXT_BYTES;
use tailcone_box::write::Cursor;

use crate::recorder::{Recorder, stack_words};
use crate::text::{Lossy, Text};
use crate::thread::Thread;
use crate::{alloc, clock, context, log, mark, stack, tuning};

/// How far into a line the standard hook's "panicked at" can start.
const MAX_PREAMBLE_BYTES: usize = 300;

/// Records a panic of the calling thread, with what unwinding is about to close.
pub fn record(message: &str, location: Option<&core::panic::Location>) {
    let mut place = Text::<512>::new();
    location.map(|location| place.format(format_args!("{location}")));
    log!(log::PANICS, "panicked at {}: {message}", Lossy(place.clipped().bytes));
    write(message.as_bytes(), place.clipped().bytes, false);
}

/// Records a panic if `output` is what the standard hook prints: `thread 'NAME' (ID) panicked at PLACE:`, and the message
/// on the next line. The program may only be passing on another's words, so a reader must check the stack.
#[inline(never)]
pub fn record_if_printed(output: &[u8]) -> Option<()> {
    const MARKER: &[u8] = b" panicked at ";
    let line = output.strip_prefix(b"\n").unwrap_or(output).strip_prefix(b"thread '").filter(|_| !alloc::is_muted())?;
    let rest = line.get(
        line.windows(MARKER.len()).take(MAX_PREAMBLE_BYTES).position(|window| window == MARKER)? + MARKER.len()..,
    )?;
    let (place, message) = rest.split_at_checked(rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len()))?;
    write(message.trim_ascii(), place.strip_suffix(b":").unwrap_or(place), true)
}

#[inline(never)]
fn write(message: &[u8], place: &[u8], was_only_printed: bool) -> Option<()> {
    let recorder = tuning::current().filter(|tuning| tuning.records_panics).and_then(|_| Recorder::open())?;
    recorder.region.count(header::PANICS, 1);
    Thread::current().lane.doubt_name();
    let (mut marks, mut levels) = (Text::<1024>::new(), Text::<1024>::new());
    mark::describe_open(&mut marks);
    context::describe_levels(&mut levels);
    let texts = [Clipped::new(message, MAX_TEXT_BYTES), Clipped::new(place, 512), marks.clipped(), levels.clipped()];
    let (now, words) = (clock::ticks(), 2 + texts.iter().map(|text| text.words()).sum::<usize>());
    let turn = recorder.lanes.rare_turn(recorder, now, words + stack_words())?;
    let mut cursor = Cursor(turn.room.get(1..)?);
    cursor.word(now);
    texts.into_iter().for_each(|text| cursor.text(text));
    let frames = stack::Floor::here(|floor| stack::capture_above(floor, cursor.0));
    turn.publish(kind::PANIC, was_only_printed.into(), words + frames);
    Some(())
}
