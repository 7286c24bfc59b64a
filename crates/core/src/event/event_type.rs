//! An event type's description, and the settings that are in force for it.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use tailcone_box::built_in::BuiltIn;
use tailcone_box::record::kind;
use tailcone_box::schema::FieldType;

use super::text_limit_for;
use crate::recorder::RECORDER;
use crate::registry::{EVENT_TYPES, Link, Member};
use crate::settings::{EventSettings, HOUR_NANOS, SECOND_NANOS};
use crate::{clock, tuning};

/// The description of a field. Empty texts mean none.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "as in the box's event types")]
pub struct FieldSchema {
    pub name: &'static str,
    pub label: &'static str,
    pub description: &'static str,
    pub field_type: FieldType,
}

/// The description of an event type. Empty texts mean none.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "as in the box's event types")]
pub struct Schema {
    pub name: &'static str,
    pub label: &'static str,
    pub description: &'static str,
    pub category: &'static str,
    pub settings: &'static str,
    pub may_vary: bool,
    pub fields: &'static [FieldSchema],
}

const OFF: u8 = 0;
const ON: u8 = 1;
const WITH_STACK: u8 = 2;
const THROTTLED: u8 = 4;
/// It has never been used.
const UNSEEN: u8 = 8;

const BUILT_IN_TEXT_BYTES: usize = 1024;

/// How an event that is on is recorded.
#[derive(Clone, Copy)]
pub(super) struct Mode(u8);

impl Mode {
    #[inline(always)]
    pub fn has_stack(self) -> bool {
        self.0 & WITH_STACK != 0
    }
}

/// One type of event.
#[repr(C)]
pub struct EventType {
    /// First, where the C header's macros read it.
    mode: AtomicU8,
    link: Link<Self>,
    /// The detail of its records.
    number: AtomicU32,
    threshold_ticks: AtomicU64,
    /// An event that lasts this long calls for a dump.
    alarm_ticks: AtomicU64,
    text_limit: usize,
    built_in: Option<BuiltIn>,
    throttle: Throttle,
    schema: Schema,
}

impl EventType {
    /// A type that has not been used yet.
    pub const fn new(schema: Schema) -> Self {
        Self {
            mode: AtomicU8::new(UNSEEN),
            link: Link::new(),
            number: AtomicU32::new(0),
            threshold_ticks: AtomicU64::new(0),
            alarm_ticks: AtomicU64::new(u64::MAX),
            text_limit: text_limit_for(schema.fields),
            built_in: None,
            throttle: Throttle { window_ticks: AtomicU64::new(0), quota: AtomicU64::new(0), used: AtomicU64::new(0) },
            schema,
        }
    }

    /// The one type of a built-in event.
    #[inline(always)]
    pub fn of(built_in: BuiltIn) -> &'static Self {
        const UNNAMED: Schema =
            Schema { name: "", label: "", description: "", category: "", settings: "", may_vary: false, fields: &[] };
        static ALL: [EventType; BuiltIn::ALL.len()] = {
            let (mut all, mut index) = ([const { EventType::new(UNNAMED) }; _], 0);
            while index < all.len() {
                let built_in = BuiltIn::ALL[index];
                (all[index].schema.name, all[index].built_in, all[index].text_limit) =
                    (built_in.name(), Some(built_in), BUILT_IN_TEXT_BYTES);
                index += 1;
            }
            all
        };
        &ALL[built_in as usize]
    }

    /// Its description.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Its settings, once recording has started.
    pub fn settings(&self) -> Option<EventSettings<'static>> {
        tuning::current().map(|tuning| tuning.settings.of(self.schema.name, self.schema.settings))
    }

    /// Whether it is being recorded.
    #[inline(always)]
    pub fn is_enabled(&'static self) -> bool {
        self.mode().is_some()
    }

    #[inline(always)]
    pub(super) fn mode(&'static self) -> Option<Mode> {
        tuning::poll();
        match self.mode.load(Acquire) {
            OFF => None,
            UNSEEN => self.enrol(),
            mode => Some(Mode(mode)),
        }
    }

    #[cold]
    #[inline(never)]
    fn enrol(&'static self) -> Option<Mode> {
        EVENT_TYPES.enrol(self);
        // Before the start it is off, unless the start has just said otherwise.
        let mode = self.mode.compare_exchange(UNSEEN, OFF, Acquire, Acquire).err()?;
        (mode != OFF).then_some(Mode(mode))
    }

    #[inline(always)]
    pub(super) fn number(&self) -> u32 {
        self.number.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn text_limit(&self) -> usize {
        self.text_limit
    }

    /// Whether an event that has lasted this long might be recorded.
    #[inline(always)]
    pub(super) fn is_long_enough(&self, duration: u64) -> bool {
        duration >= self.threshold_ticks.load(Relaxed)
    }

    /// Whether it calls for a dump, and so must be recorded. The keeper is then told.
    #[inline(always)]
    pub(super) fn raises_alarm(&self, duration: u64) -> bool {
        let is_alarming = duration >= self.alarm_ticks.load(Relaxed);
        if is_alarming {
            tuning::raise_alarm(self.number());
        }
        is_alarming
    }

    fn adopt(&self, settings: EventSettings) {
        self.number.store(self.built_in.map_or(self.link.number(), BuiltIn::number), Relaxed);
        if !settings.flag("enabled") {
            return self.mode.store(OFF, Release);
        }
        let [threshold, alarm] =
            ["threshold", "dumpAfter"].map(|name| clock::ticks_in(settings.number(name).unwrap_or(0)));
        self.threshold_ticks.store(threshold.min(alarm), Relaxed);
        self.alarm_ticks.store(alarm, Relaxed);
        let per_hour = settings.number("throttle").filter(|&rate| rate != u64::MAX);
        per_hour.into_iter().for_each(|rate| self.throttle.set(rate));
        let mode =
            ON | (u8::from(settings.flag("stackTrace")) * WITH_STACK) | (u8::from(per_hour.is_some()) * THROTTLED);
        self.mode.store(mode, Release);
    }

    #[inline(always)]
    pub(super) fn passes_throttle(&self, mode: Mode, now: u64) -> bool {
        mode.0 & THROTTLED == 0 || self.throttle.admit(now)
    }
}

impl Member for EventType {
    fn link(&self) -> &Link<Self> {
        &self.link
    }

    fn publish(&self) {
        let (None, Schema { name, label, description, category, settings, may_vary, fields }) =
            (self.built_in, self.schema)
        else {
            return;
        };
        for (index, field) in fields.iter().enumerate() {
            let texts = [field.name, field.label, field.description].map(str::as_bytes);
            RECORDER.add_fact(kind::FIELD, self.link.number(), &[index as u64, field.field_type.to_word()], &texts);
        }
        let texts = [name, label, description, category, settings].map(str::as_bytes);
        RECORDER.add_fact(kind::EVENT_TYPE, self.link.number(), &[may_vary.into(), fields.len() as u64], &texts);
    }

    fn configure(&self) {
        // A thread that was slow with older settings must not have the last word.
        while let Some(tuning) = tuning::current() {
            self.adopt(tuning.settings.of(self.schema.name, self.schema.settings));
            core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
            if tuning::current().is_some_and(|now| core::ptr::eq(now, tuning)) {
                return;
            }
        }
    }
}

/// Admits the first events of each window, up to a quota. The window is a second, or the shortest of a minute and an
/// hour that the rate is a whole number for.
struct Throttle {
    window_ticks: AtomicU64,
    quota: AtomicU64,
    /// `window << 32 | events admitted in it`.
    used: AtomicU64,
}

impl Throttle {
    fn set(&self, per_hour: u64) {
        let windows_an_hour =
            [HOUR_NANOS / SECOND_NANOS, 60].into_iter().find(|&windows| per_hour.is_multiple_of(windows)).unwrap_or(1);
        self.window_ticks.store(clock::ticks_in(HOUR_NANOS / windows_an_hour), Relaxed);
        self.quota.store((per_hour / windows_an_hour).min(u32::MAX.into()), Relaxed);
    }

    /// An event that is refused only reads, so a flood of them on many threads contends for nothing.
    #[inline(never)]
    fn admit(&self, now: u64) -> bool {
        let window = now.checked_div(self.window_ticks.load(Relaxed)).unwrap_or(0) << 32;
        let count = |used: u64| {
            // Another thread may have begun the next window. Any other is over, or was numbered under another rate.
            let used = if used.wrapping_sub(window) >> 32 <= 1 { used } else { window };
            (u64::from(used as u32) < self.quota.load(Relaxed)).then_some(used + 1)
        };
        self.used.fetch_update(Relaxed, Relaxed, count).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_throttle_refills_after_its_window_has_been_made_longer() {
        let throttle = Throttle { window_ticks: 10.into(), quota: 2.into(), used: 0.into() };
        let admitted = |now| (0..5).filter(|_| throttle.admit(now)).count();
        assert_eq!([1_000_000, 1_000_010, 1_000_009].map(admitted), [2, 2, 0]);
        throttle.window_ticks.store(600, Relaxed);
        assert_eq!([1_000_020, 1_000_021, 1_000_620].map(admitted), [2, 0, 2]);
    }
}
