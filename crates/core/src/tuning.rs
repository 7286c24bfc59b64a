//! The settings in force, and how they change while the program runs.
//!
//! The recorder has no thread to listen with, and a signal would disturb the program. So `tailcone set` leaves its
//! changes in the box's mailbox, and whichever thread next asks whether anything is on takes them up.

use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use tailcone_box::built_in::BuiltIn;
use tailcone_box::layout::header;
use tailcone_box::record::{checksum, kind};
use tailcone_box::write::Word;

use crate::recorder::{ARENA, CONFIG, RECORDER};
use crate::settings::{MAX_LIST_BYTES, Settings, event};
use crate::text::Text;
use crate::{alloc, clock, interrupt, registry};

/// One list of settings, and what the recording paths need of it. It never changes; another takes its place.
pub struct Tuning {
    pub settings: Settings<'static>,
    pub stack_depth: usize,
    pub records_panics: bool,
    /// Nanoseconds of a thread's CPU time.
    pub sampling_period: Option<u64>,
    pub allocation: alloc::Config,
}

static CURRENT: AtomicPtr<Tuning> = AtomicPtr::new(core::ptr::null_mut());

/// `None` until recording starts.
#[inline]
pub fn current() -> Option<&'static Tuning> {
    // SAFETY: it is null, or a value in the arena that is never written again.
    unsafe { CURRENT.load(SeqCst).as_ref() }
}

/// Puts `settings` in force. `at_start` decides those that are [fixed](crate::settings::is_fixed).
pub fn adopt(settings: Settings<'static>, at_start: Settings) -> Option<()> {
    let tuning = Tuning {
        settings,
        stack_depth: settings.number(event::RECORDER, "stackDepth")? as usize,
        records_panics: settings.flag(event::PANIC, "enabled"),
        sampling_period: settings.period(BuiltIn::ExecutionSample),
        allocation: alloc::Config::new(settings, at_start)?,
    };
    CURRENT.store(ARENA.leak(core::iter::once(tuning))?.as_ptr().cast_mut(), SeqCst);
    Some(())
}

/// From now on there are none.
pub fn withdraw() {
    CURRENT.store(core::ptr::null_mut(), SeqCst);
}

/// Writes the settings into the box, if they have been changed since the start.
pub fn publish() {
    if let Some((tuning, _)) =
        current().zip(CONFIG.get()).filter(|(now, start)| !core::ptr::eq(now.settings.0, start.settings.0))
    {
        RECORDER.add_fact(kind::SETTINGS, 0, &[clock::ticks()], &[tuning.settings.0.as_bytes()]);
    }
}

/// Takes up any changes that are waiting.
#[inline(always)]
pub fn poll() {
    if RECORDER.region.header().is_some_and(|page| page[header::NEWS].load(Relaxed) != 0) {
        read_mailbox();
    }
}

#[cold]
#[inline(never)]
fn read_mailbox() {
    if let Some(page) = RECORDER.region.header().filter(|_| !RECORDER.mailbox_busy.swap(true, Acquire)) {
        let news = page[header::NEWS].load(Acquire);
        take_up(&page[header::MAILBOX..], news);
        // If more has been written meanwhile, this fails, and the next poll reads it all again.
        _ = page[header::NEWS].compare_exchange(news, 0, Release, Relaxed);
        RECORDER.mailbox_busy.store(false, Release);
    }
}

fn take_up(mailbox: &[Word], news: u64) -> Option<()> {
    let (len, words) = mailbox.split_first()?;
    let mut copy = Text::<{ header::MAILBOX_BYTES }>::new();
    words.iter().for_each(|word| copy.push(&word.load(Relaxed).to_le_bytes()));
    let changes = copy.clipped().bytes.get(..len.load(Relaxed) as usize).filter(|text| checksum(text) == news)?;
    let pieces = current()?.settings.changed(str::from_utf8(changes).ok()?);
    let len = Some(pieces.clone().map(str::len).sum()).filter(|&len| len <= 2 * MAX_LIST_BYTES)?;
    let mut bytes = pieces.flat_map(str::bytes);
    let list = ARENA.leak((0..len).map(|_: usize| bytes.next().unwrap_or(0)))?;
    adopt(Settings(str::from_utf8(list).ok()?), CONFIG.get()?.settings)?;
    publish();
    registry::configure_event_types();
    interrupt::retune();
    Some(())
}

/// Tells the keeper that an event of the type with this number calls for a dump. A failed allocation has number 0.
#[cold]
#[inline(never)]
pub fn raise_alarm(number: u32) {
    if let Some(page) = crate::recorder::Recorder::open().and_then(|recorder| recorder.region.header()) {
        let raise = |alarms: u64| Some((alarms >> 32).wrapping_add(1) << 32 | u64::from(number));
        _ = page[if number == 0 { header::FAILURE_ALARMS } else { header::ALARMS }]
            .fetch_update(Relaxed, Relaxed, raise);
    }
}
