//! Settings, as a comma-separated list of `EVENT#SETTING=VALUE` in which a later entry overrides an earlier one.

use tailcone_box::built_in::BuiltIn;

/// The names of the built-in events that have settings.
pub mod event {
    #![expect(missing_docs, reason = "the manual describes each event")]
    pub const IN_NEW_TLAB: &str = "jdk.ObjectAllocationInNewTLAB";
    pub const OUTSIDE_TLAB: &str = "jdk.ObjectAllocationOutsideTLAB";
    pub const ALLOCATION_SAMPLE: &str = "jdk.ObjectAllocationSample";
    pub const LIVE_MEMORY: &str = "tailcone.LiveMemory";
    pub const ALLOCATION_FAILURE: &str = "tailcone.AllocationFailure";
    pub const PANIC: &str = "tailcone.Panic";
    pub const OPEN_MARK: &str = "tailcone.OpenMark";
    /// Not an event: the settings of the recorder as a whole.
    pub const RECORDER: &str = "tailcone";
}

/// The deepest stack that can be asked for.
const MAX_STACK_DEPTH: u64 = 2048;

/// The longest list, in bytes.
pub const MAX_LIST_BYTES: usize = 32 << 10;

/// One entry of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting<'a> {
    /// The event's full name.
    pub event: &'a str,
    /// The setting's name.
    pub name: &'a str,
    /// Its value.
    pub value: &'a str,
}

impl<'a> Setting<'a> {
    /// Splits `EVENT#SETTING=VALUE`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (target, value) = text.split_once('=')?;
        let (event, name) = target.split_once('#')?;
        Some(Self { event: event.trim(), name: name.trim(), value: value.trim() })
    }
}

const LOCKS: &str = "enabled=true,stackTrace=true,threshold=10 ms,throttle=off,dumpAfter=infinity";
const CALLS: &str = "enabled=false,stackTrace=true,threshold=10 ms,throttle=off,dumpAfter=infinity";
const TIMED: &str = "enabled=true,threshold=0 ns,throttle=off,dumpAfter=infinity";
const PLACED: &str = "enabled=true,stackTrace=true,throttle=1000/s";
const READINGS: &str = "enabled=true,period=1 s";

/// Each built-in event that has settings, with their defaults.
const DEFAULTS: &[(&str, &str)] = &[
    (event::IN_NEW_TLAB, "enabled=true,stackTrace=true,throttle=10000/s"),
    (event::OUTSIDE_TLAB, "enabled=true,stackTrace=true"),
    (event::ALLOCATION_SAMPLE, "enabled=false,stackTrace=true,throttle=10000/s"),
    (event::LIVE_MEMORY, "enabled=true"),
    (event::ALLOCATION_FAILURE, "enabled=true,stackTrace=true,dump=false"),
    (event::PANIC, "enabled=true"),
    (event::OPEN_MARK, "dumpAfter=infinity"),
    (event::RECORDER, "stackDepth=128,sampleGap=512 KiB,clock=tsc,dumpAtMemory=off,dumpInterval=1 m"),
    (BuiltIn::MonitorEnter.name(), LOCKS),
    (BuiltIn::ExecutionSample.name(), "enabled=true,period=10 ms"),
    (BuiltIn::ThreadStart.name(), "enabled=true"),
    (BuiltIn::ThreadEnd.name(), "enabled=true"),
    (BuiltIn::FileRead.name(), CALLS),
    (BuiltIn::FileWrite.name(), CALLS),
    (BuiltIn::FileForce.name(), CALLS),
    (BuiltIn::SocketRead.name(), CALLS),
    (BuiltIn::SocketWrite.name(), CALLS),
    (BuiltIn::CpuLoad.name(), READINGS),
    (BuiltIn::ThreadCpuLoad.name(), READINGS),
    (BuiltIn::ResidentSetSize.name(), READINGS),
    (BuiltIn::ContainerMemoryUsage.name(), READINGS),
    (BuiltIn::ContainerCpuThrottling.name(), READINGS),
    (BuiltIn::LiveMemorySnapshot.name(), "enabled=true,period=500 ms"),
    (BuiltIn::AllocationRequiringGc.name(), PLACED),
    (BuiltIn::GarbageCollection.name(), TIMED),
    (BuiltIn::YoungGarbageCollection.name(), "enabled=true"),
    (BuiltIn::OldGarbageCollection.name(), "enabled=true"),
    (BuiltIn::GcPhasePause.name(), TIMED),
    (BuiltIn::GcHeapSummary.name(), "enabled=true"),
    (BuiltIn::MetaspaceAllocationFailure.name(), PLACED),
    (BuiltIn::Compilation.name(), TIMED),
    (BuiltIn::CompilationFailure.name(), "enabled=true"),
    (BuiltIn::CodeCacheFull.name(), "enabled=true"),
    (BuiltIn::Deoptimization.name(), PLACED),
    (BuiltIn::ExceptionThrow.name(), PLACED),
    (BuiltIn::ClassLoad.name(), "enabled=true,stackTrace=true,threshold=0 ns,throttle=off,dumpAfter=infinity"),
    (BuiltIn::ClassUnload.name(), "enabled=true"),
    (BuiltIn::ClassRedefinition.name(), "enabled=true"),
    (BuiltIn::RedefineClasses.name(), "enabled=true,stackTrace=true"),
    (BuiltIn::VmOperation.name(), TIMED),
];

/// Every built-in setting, with its default.
pub fn defaults() -> impl Iterator<Item = Setting<'static>> + Clone {
    DEFAULTS.iter().flat_map(|&(event, list)| pairs(list).map(move |(name, value)| Setting { event, name, value }))
}

/// The entries of `SETTING=VALUE,...`.
fn pairs(list: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> + Clone {
    list.split(',').filter_map(|entry| entry.split_once('='))
}

/// Whether a setting holds from the start on. Changing one of these would leave figures that do not add up.
pub fn is_fixed(event: &str, name: &str) -> bool {
    name == "clock" || name == "enabled" && [event::LIVE_MEMORY, event::ALLOCATION_SAMPLE].contains(&event)
}

/// The settings of a program's own events, with the defaults that their declarations may override.
pub const EVENT_DEFAULTS: [(&str, &str); 6] = [
    ("enabled", "true"),
    ("stackTrace", "false"),
    ("threshold", "0 ns"),
    ("throttle", "off"),
    ("period", "1 s"),
    ("dumpAfter", "infinity"),
];

/// The kind of value that a setting takes. Each is read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// 1 or 0.
    Flag,
    /// Events an hour, or `u64::MAX` for no limit.
    Rate,
    /// Nanoseconds.
    Span,
    /// Nanoseconds, or one of the `PERIOD` constants.
    Period,
    /// Frames.
    Depth,
    /// Bytes.
    Gap,
    /// 1 for the cycle counter, 0 for `CLOCK_MONOTONIC`.
    Clock,
    /// Percent, or `u64::MAX` for none.
    Share,
}

impl ValueKind {
    /// What the setting of this name takes.
    pub fn of(setting: &str) -> Option<Self> {
        Some(match setting {
            "enabled" | "stackTrace" | "dump" => Self::Flag,
            "throttle" => Self::Rate,
            "threshold" | "dumpAfter" | "dumpInterval" => Self::Span,
            "dumpAtMemory" => Self::Share,
            "period" => Self::Period,
            "stackDepth" => Self::Depth,
            "sampleGap" => Self::Gap,
            "clock" => Self::Clock,
            _ => return None,
        })
    }

    /// What is valid, as an error message.
    pub const fn expectation(self) -> &'static str {
        match self {
            Self::Flag => "expected true or false",
            Self::Rate => "expected a rate such as 100/s, from 1/h on, or off",
            Self::Span => "expected a length of time such as 20 ms",
            Self::Period => "expected a length of time from 1 ms on, or beginChunk, endChunk or everyChunk",
            Self::Depth => "expected a number of frames from 1 to 2048",
            Self::Gap => "expected a size from 1 B to 1 GiB, such as 512 KiB",
            Self::Clock => "expected tsc or monotonic",
            Self::Share => "expected a share from 1% to 100%, or off",
        }
    }

    /// The number that `value` means, if it is valid. It is `const` so that an event's attributes are checked when it
    /// is compiled.
    pub const fn parse(self, value: &str) -> Option<u64> {
        let value = value.as_bytes().trim_ascii();
        let (words, units, low, high): (Units, Units, _, _) = match self {
            Self::Flag => (&[("false", 0), ("true", 1)], &[], 0, 0),
            Self::Clock => (&[("monotonic", 0), ("tsc", 1)], &[], 0, 0),
            Self::Rate
                if let Some((count, unit)) = split_number(value)
                    && let [b'/', unit @ ..] = unit
                    && let Some(nanos) = look_up(TIME_UNITS, unit.trim_ascii()) =>
            {
                let per_hour = count as u128 * HOUR_NANOS as u128 / nanos as u128;
                return match per_hour {
                    0 if count != 0 => None,
                    _ if per_hour > u64::MAX as u128 => Some(u64::MAX),
                    _ => Some(per_hour as u64),
                };
            }
            Self::Rate => (&[("off", u64::MAX)], &[], 0, 0),
            Self::Span => (&[("0", 0), ("infinity", u64::MAX)], TIME_UNITS, 0, u64::MAX),
            Self::Period => (PERIOD_WORDS, TIME_UNITS, 1_000_000, u64::MAX),
            Self::Share => (&[("off", u64::MAX)], &[("%", 1)], 1, 100),
            Self::Depth => (&[], &[("", 1)], 1, MAX_STACK_DEPTH),
            Self::Gap => (&[], SIZE_UNITS, 1, 1 << 30),
        };
        match parse_amount(units, value) {
            Some(amount) if low <= amount && amount <= high => Some(amount),
            _ => look_up(words, value),
        }
    }
}

type Units = &'static [(&'static str, u64)];

/// A periodic event is emitted when it is registered.
pub const PERIOD_BEGIN: u64 = 1;
/// A periodic event is emitted for each recording that the program makes of itself.
pub const PERIOD_END: u64 = 2;
const PERIOD_WORDS: Units =
    &[("beginChunk", PERIOD_BEGIN), ("endChunk", PERIOD_END), ("everyChunk", PERIOD_BEGIN | PERIOD_END)];

pub(crate) const SECOND_NANOS: u64 = 1_000_000_000;
pub(crate) const HOUR_NANOS: u64 = 3_600 * SECOND_NANOS;
#[rustfmt::skip]
const TIME_UNITS: Units = &[
    ("ns", 1), ("us", 1_000), ("ms", 1_000_000), ("s", SECOND_NANOS), ("m", 60 * SECOND_NANOS), ("h", HOUR_NANOS), ("d", 24 * HOUR_NANOS),
];
#[rustfmt::skip]
const SIZE_UNITS: Units = &[
    ("", 1), ("b", 1), ("kb", 1_000), ("mb", 1_000_000), ("gb", 1_000_000_000),
    ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("kib", 1 << 10), ("mib", 1 << 20), ("gib", 1 << 30),
];

const fn look_up(table: Units, word: &[u8]) -> Option<u64> {
    match table {
        [] => None,
        [(name, value), ..] if name.as_bytes().eq_ignore_ascii_case(word) => Some(*value),
        [_, rest @ ..] => look_up(rest, word),
    }
}

/// The number that `text` starts with, and what follows it.
const fn split_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let mut digits = 0;
    while digits < text.len() && text[digits].is_ascii_digit() {
        digits += 1;
    }
    let (number, rest) = text.split_at(digits);
    if let Ok(number) = str::from_utf8(number)
        && let Ok(number) = u64::from_str_radix(number, 10)
    {
        Some((number, rest.trim_ascii()))
    } else {
        None
    }
}

const fn parse_amount(units: Units, text: &[u8]) -> Option<u64> {
    if let Some((count, unit)) = split_number(text)
        && let Some(unit) = look_up(units, unit)
    {
        count.checked_mul(unit)
    } else {
        None
    }
}

/// Reads a size such as `250MB` or `512 KiB`.
pub fn parse_bytes(text: &str) -> Option<u64> {
    parse_amount(SIZE_UNITS, text.trim().as_bytes())
}

/// Whether a setting for `pattern` applies to `event`. A pattern that ends in `*` stands for all that start so.
pub fn applies_to(pattern: &str, event: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == event, |start| event.starts_with(start))
}

/// A list of settings.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a>(pub &'a str);

impl<'a> Settings<'a> {
    /// The settings of one event. `declared` is its own defaults, as `SETTING=VALUE` with commas between.
    pub fn of(self, event: &'a str, declared: &'a str) -> EventSettings<'a> {
        EventSettings { list: self.0, event, declared }
    }

    /// The value in force for a built-in event, as its [`ValueKind`] reads it.
    pub fn number(self, event: &str, name: &str) -> Option<u64> {
        Settings(self.0).of(event, "").number(name)
    }

    /// The nanoseconds between the readings of a built-in event, unless it is off.
    pub fn period(self, event: BuiltIn) -> Option<u64> {
        let period = self.number(event.name(), "period").filter(|_| self.flag(event.name(), "enabled"))?;
        Some(if period > PERIOD_BEGIN | PERIOD_END { period } else { 60 * SECOND_NANOS })
    }

    /// The list with `changes` in place of the entries that they override, as pieces to be joined.
    pub fn changed(self, changes: &'a str) -> impl Iterator<Item = &'a str> + Clone {
        let target = |entry: &'a str| Setting::parse(entry).map(|setting| (setting.event, setting.name));
        let kept =
            self.0.split_terminator(',').filter(move |&old| changes.split(',').all(|new| target(new) != target(old)));
        kept.flat_map(|entry| [entry, ","]).chain([changes])
    }

    /// Whether a flag of a built-in event is on.
    pub fn flag(self, event: &str, name: &str) -> bool {
        self.number(event, name) == Some(1)
    }
}

/// What a list says about one event, over its defaults.
#[derive(Clone, Copy, Debug)]
pub struct EventSettings<'a> {
    list: &'a str,
    event: &'a str,
    declared: &'a str,
}

impl<'a> EventSettings<'a> {
    /// The value in force. Entries that are not valid are passed over.
    pub fn text(self, name: &str) -> Option<&'a str> {
        let kind = ValueKind::of(name)?;
        let listed = self.list.rsplit(',').filter_map(Setting::parse);
        let listed =
            listed.filter(|setting| applies_to(setting.event, self.event)).map(|setting| (setting.name, setting.value));
        let built_in = DEFAULTS.iter().find(|(event, _)| *event == self.event).map_or("", |(_, list)| list);
        let mut all = listed.chain(pairs(built_in)).chain(pairs(self.declared).rev()).chain(EVENT_DEFAULTS);
        all.find(|&(setting, value)| setting.trim() == name && kind.parse(value).is_some()).map(|(_, value)| value)
    }

    /// The value in force, as its [`ValueKind`] reads it.
    pub fn number(self, name: &str) -> Option<u64> {
        ValueKind::of(name)?.parse(self.text(name)?)
    }

    /// Whether a flag is on.
    pub fn flag(self, name: &str) -> bool {
        self.number(name) == Some(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_valid_entry_wins_over_the_default() {
        let depth = |list| Settings(list).number(event::RECORDER, "stackDepth");
        assert_eq!(depth(""), Some(128));
        assert_eq!(depth("tailcone#stackDepth=5, tailcone # stackDepth = 7"), Some(7));
        assert_eq!(depth("tailcone#stackDepth=5,tailcone#stackDepth=0,junk"), Some(5));
    }

    #[test]
    fn a_list_overrides_a_declaration_which_overrides_the_default() {
        let threshold = |list, declared| Settings(list).of("shop.Order", declared).text("threshold");
        assert_eq!(threshold("", ""), Some("0 ns"));
        assert_eq!(threshold("shop.Other#threshold=1 s", "throttle=1/s,threshold=20 ms"), Some("20 ms"));
        assert_eq!(threshold("shop.*#threshold=1 s", "threshold=20 ms"), Some("1 s"));
    }

    #[test]
    fn values_are_read_with_their_units() {
        assert_eq!(ValueKind::Rate.parse("100/s"), Some(360_000));
        assert_eq!(ValueKind::Rate.parse("6 / m"), Some(360));
        assert_eq!(["100", "10/d", "0/s"].map(|text| ValueKind::Rate.parse(text)), [None, None, Some(0)]);
        assert_eq!(
            ["20ms", " 20 ms\r\n", "20"].map(|text| ValueKind::Span.parse(text)),
            [Some(20_000_000), Some(20_000_000), None]
        );
        assert_eq!(parse_bytes("250MB"), Some(250_000_000));
        assert_eq!(parse_bytes("512 KiB"), Some(512 << 10));
        assert_eq!(parse_bytes("1.5 GB"), None);
    }
}
