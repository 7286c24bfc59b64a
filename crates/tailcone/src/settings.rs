//! Checking the settings that a user gives, before any program sees them.

pub use tailcone_core::settings::parse_bytes;
use tailcone_core::settings::{DEFAULTS, Setting, ValueKind, event};

use crate::error::{Error, Result};

const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

fn nearest<'a>(wrong: &str, names: impl Iterator<Item = &'a str>) -> &'a str {
    let distance = |name: &str| strsim::damerau_levenshtein(&wrong.to_lowercase(), &name.to_lowercase());
    // People often leave out the namespace.
    names
        .min_by_key(|name| distance(name).min(name.rsplit('.').next().map_or(usize::MAX, distance)))
        .unwrap_or_default()
}

fn check(text: &str) -> std::result::Result<(), String> {
    let Setting { event, name, value } =
        Setting::parse(text).ok_or("expected EVENT#SETTING=VALUE, such as tailcone.LiveMemory#enabled=false")?;
    let names = || DEFAULTS.iter().filter(|known| known.event == event).map(|known| known.name);
    if names().next().is_none() {
        return Err(format!(
            "there is no event {event}; did you mean {}?",
            nearest(event, DEFAULTS.iter().map(|known| known.event))
        ));
    }
    let kind = ValueKind::of(name).filter(|_| names().any(|known| known == name));
    let kind =
        kind.ok_or_else(|| format!("{event} has no setting {name}; did you mean {}?", nearest(name, names())))?;
    kind.parse(value).map(drop).ok_or_else(|| format!("{name} takes {}", kind.expected()))
}

/// One list of all that `lists` set, later ones winning, over what suits this machine.
pub(crate) fn resolve<'a>(lists: impl Iterator<Item = &'a str>) -> Result<String> {
    // The kernel gives up the cycle counter when it finds that it differs between processors or changes its rate.
    let trusts_counter = std::fs::read(CLOCK_SOURCE).is_ok_and(|source| source == b"tsc\n");
    let mut entries = Vec::from_iter((!trusts_counter).then(|| format!("{}#clock=monotonic", event::RECORDER)));
    for entry in lists.flat_map(|list| list.split(',')).map(str::trim).filter(|entry| !entry.is_empty()) {
        check(entry).map_err(|problem| Error::Setting(format!("bad setting {entry}: {problem}")))?;
        entries.push(entry.into());
    }
    Ok(entries.join(","))
}
