//! Rust's panics.

use tailcone_box::record::{Clipped, kind};
use tailcone_box::schema::MAX_TEXT_BYTES;
use tailcone_box::write::Cursor;

use crate::log::Text;
use crate::recorder::{CONFIG, Recorder, stack_words};
use crate::stack::{self, Floor};
use crate::{clock, log};

/// Records a panic of the calling thread, before it unwinds.
#[inline(never)]
pub fn record(message: &str, location: Option<&core::panic::Location>) -> Option<()> {
    let mut place = Text::<512>::new();
    let place = location.map_or(Clipped::new(b"", 0), |location| place.format(format_args!("{location}")));
    log!(log::PANICS, "panicked at {}: {message}", log::Lossy(place.bytes));

    let recorder = CONFIG.get().filter(|config| config.records_panics).and_then(|_| Recorder::open())?;
    let (now, message) = (clock::ticks(), Clipped::new(message.as_bytes(), MAX_TEXT_BYTES));
    let words = 2 + message.words() + place.words();
    let turn = recorder.lanes.rare_turn(recorder, now, words + stack_words())?;
    let mut cursor = Cursor(turn.room.get(1..)?);
    cursor.word(now);
    cursor.text(message);
    cursor.text(place);
    let frames = Floor::here(|floor| stack::capture_above(floor, cursor.0));
    turn.publish(kind::PANIC, 0, words + frames);
    Some(())
}
