//! Settings, as a comma-separated list of `EVENT#SETTING=VALUE` in which a later entry overrides an earlier one.

/// The names of the built-in events that have settings.
pub mod event {
    #![expect(missing_docs, reason = "the manual describes each event")]
    pub const IN_NEW_TLAB: &str = "jdk.ObjectAllocationInNewTLAB";
    pub const OUTSIDE_TLAB: &str = "jdk.ObjectAllocationOutsideTLAB";
    pub const ALLOCATION_SAMPLE: &str = "jdk.ObjectAllocationSample";
    pub const LIVE_MEMORY: &str = "tailcone.LiveMemory";
    pub const ALLOCATION_FAILURE: &str = "tailcone.AllocationFailure";
    /// Not an event: the settings of the recorder as a whole.
    pub const RECORDER: &str = "tailcone";
}

/// The deepest stack that can be asked for.
pub const MAX_STACK_DEPTH: u64 = 2048;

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

/// Every built-in setting, with its default.
pub const DEFAULTS: &[Setting] = {
    const fn default(event: &'static str, name: &'static str, value: &'static str) -> Setting<'static> {
        Setting { event, name, value }
    }
    &[
        default(event::IN_NEW_TLAB, "enabled", "true"),
        default(event::IN_NEW_TLAB, "stackTrace", "true"),
        default(event::IN_NEW_TLAB, "throttle", "10000/s"),
        default(event::OUTSIDE_TLAB, "enabled", "true"),
        default(event::OUTSIDE_TLAB, "stackTrace", "true"),
        default(event::ALLOCATION_SAMPLE, "enabled", "false"),
        default(event::ALLOCATION_SAMPLE, "stackTrace", "true"),
        default(event::ALLOCATION_SAMPLE, "throttle", "10000/s"),
        default(event::LIVE_MEMORY, "enabled", "true"),
        default(event::ALLOCATION_FAILURE, "enabled", "true"),
        default(event::ALLOCATION_FAILURE, "stackTrace", "true"),
        default(event::RECORDER, "stackDepth", "128"),
        default(event::RECORDER, "sampleGap", "512 KiB"),
        default(event::RECORDER, "clock", "tsc"),
    ]
};

/// The kind of value that a setting takes. Each is read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// 1 or 0.
    Flag,
    /// Events an hour, or `u64::MAX` for no limit.
    Rate,
    /// Frames.
    Depth,
    /// Bytes.
    Gap,
    /// 1 for the cycle counter, 0 for `CLOCK_MONOTONIC`.
    Clock,
}

impl ValueKind {
    /// What the setting of this name takes.
    pub fn of(setting: &str) -> Option<Self> {
        Some(match setting {
            "enabled" | "stackTrace" => Self::Flag,
            "throttle" => Self::Rate,
            "stackDepth" => Self::Depth,
            "sampleGap" => Self::Gap,
            "clock" => Self::Clock,
            _ => return None,
        })
    }

    /// What is valid, for an error message.
    pub fn expected(self) -> &'static str {
        match self {
            Self::Flag => "true or false",
            Self::Rate => "a rate such as 100/s, or off",
            Self::Depth => "a number of frames from 1 to 2048",
            Self::Gap => "a size from 1 B to 1 GiB, such as 512 KiB",
            Self::Clock => "tsc or monotonic",
        }
    }

    /// The number that `value` means, if it is valid.
    pub fn parse(self, value: &str) -> Option<u64> {
        let choice =
            |no, yes| [no, yes].iter().position(|name: &&str| name.eq_ignore_ascii_case(value)).map(|at| at as u64);
        match self {
            Self::Flag => choice("false", "true"),
            Self::Clock => choice("monotonic", "tsc"),
            Self::Rate if value == "off" => Some(u64::MAX),
            Self::Rate => {
                let (count, unit) = value.split_once('/')?;
                let per_hour = u128::from(count.trim().parse::<u64>().ok()?) * 3_600_000_000_000;
                let per_hour = per_hour.checked_div(unit_value(TIME_UNITS, unit.trim())?.into())?;
                Some(per_hour.try_into().unwrap_or(u64::MAX))
            }
            Self::Depth => value.parse().ok().filter(|depth| (1..=MAX_STACK_DEPTH).contains(depth)),
            Self::Gap => parse_bytes(value).filter(|gap| (1..=1 << 30).contains(gap)),
        }
    }
}

type Units = &'static [(&'static str, u64)];

const SECOND: u64 = 1_000_000_000;
const TIME_UNITS: Units = &[
    ("ns", 1),
    ("us", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
    ("d", 86_400 * SECOND),
];
#[rustfmt::skip]
const SIZE_UNITS: Units = &[
    ("", 1), ("b", 1), ("kb", 1_000), ("mb", 1_000_000), ("gb", 1_000_000_000),
    ("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("kib", 1 << 10), ("mib", 1 << 20), ("gib", 1 << 30),
];

fn unit_value(units: Units, unit: &str) -> Option<u64> {
    units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|&(_, value)| value)
}

fn parse_amount(units: Units, text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at_checked(text.bytes().take_while(u8::is_ascii_digit).count())?;
    digits.parse::<u64>().ok()?.checked_mul(unit_value(units, unit.trim())?)
}

/// Reads a size such as `250MB` or `512 KiB`.
pub fn parse_bytes(text: &str) -> Option<u64> {
    parse_amount(SIZE_UNITS, text.trim())
}

/// A list of settings over the defaults.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a>(pub &'a str);

impl<'a> Settings<'a> {
    /// The value in force. Entries that are not valid are passed over.
    pub fn text(self, event: &str, name: &str) -> Option<&'a str> {
        let kind = ValueKind::of(name)?;
        let given = self.0.rsplit(',').filter_map(Setting::parse);
        let mut found =
            given.chain(DEFAULTS.iter().copied()).filter(|setting| (setting.event, setting.name) == (event, name));
        found.find(|setting| kind.parse(setting.value).is_some()).map(|setting| setting.value)
    }

    /// The value in force, as its [`ValueKind`] reads it.
    pub fn number(self, event: &str, name: &str) -> Option<u64> {
        ValueKind::of(name)?.parse(self.text(event, name)?)
    }

    /// Whether a flag is on.
    pub fn flag(self, event: &str, name: &str) -> bool {
        self.number(event, name) == Some(1)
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
    fn values_are_read_with_their_units() {
        assert_eq!(ValueKind::Rate.parse("100/s"), Some(360_000));
        assert_eq!(ValueKind::Rate.parse("6 / m"), Some(360));
        assert_eq!(ValueKind::Rate.parse("100"), None);
        assert_eq!(parse_bytes("250MB"), Some(250_000_000));
        assert_eq!(parse_bytes("512 KiB"), Some(512 << 10));
        assert_eq!(parse_bytes("1.5 GB"), None);
    }
}
