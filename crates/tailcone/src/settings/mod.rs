//! Gathering the settings that a user gives into one checked list, before any program sees them.

mod jfc;

use std::ffi::OsString;
use std::path::Path;

use tailcone_box::built_in::BuiltIn;
use tailcone_core::process::SETTINGS_VARIABLE;
pub use tailcone_core::settings::parse_bytes;
use tailcone_core::settings::{
    EVENT_DEFAULTS, MAX_LIST_BYTES, Setting, ValueKind, applies_to, defaults, event, is_fixed,
};
use tailcone_decode::{near_miss, nearest};

use crate::error::{Error, Result};

/// Names a preset or a `.jfc` file, unless the command or the program does.
const PRESET_VARIABLE: &str = "TAILCONE_SETTINGS";
const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

/// Four times the samples, deeper stacks, and slow calls on files and sockets.
const PROFILE: &[&str] = &[
    "tailcone#sampleGap=128 KiB",
    "tailcone#stackDepth=256",
    "jdk.File*#enabled=true",
    "jdk.Socket*#enabled=true",
    "jdk.ObjectAllocationInNewTLAB#throttle=40000/s",
    "jdk.ObjectAllocationSample#throttle=40000/s",
];

/// One of tailcone's environment variables. A privileged program takes no orders from its caller's environment.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty() && !tailcone_core::helper::is_privileged())
}

fn built_in_events() -> impl Iterator<Item = &'static str> {
    defaults().map(|known| known.event)
}

/// A program's own events are not known in advance, so any name may be one, unless it is in a namespace of ours or
/// very like a built-in name.
fn check_event(event: &str) -> std::result::Result<(), String> {
    if event.is_empty() || event.contains([',', '#', '=']) {
        return Err(format!("{event:?} is not the name of an event"));
    }
    if event.ends_with('*') || built_in_events().any(|known| known == event) {
        return Ok(());
    }
    let is_ours = ["jdk.", "tailcone."].iter().any(|namespace| event.starts_with(namespace));
    match near_miss(event, built_in_events()).or(is_ours.then(|| nearest(event, built_in_events()))) {
        Some(meant) => Err(format!("there is no event {event} with settings; did you mean {meant}?")),
        None => Ok(()),
    }
}

fn names_for(event: &str) -> Vec<&'static str> {
    let built_in: Vec<_> = defaults().filter(|known| known.event == event).map(|known| known.name).collect();
    if built_in.is_empty() { EVENT_DEFAULTS.map(|(name, _)| name).into() } else { built_in }
}

fn check_value(Setting { event, name, value }: Setting) -> std::result::Result<(), String> {
    let names = names_for(event);
    let kind = ValueKind::of(name).filter(|_| names.contains(&name));
    let kind = kind.ok_or_else(|| {
        format!("{event} has no setting {name}; did you mean {}?", nearest(name, names.iter().copied()))
    })?;
    if kind == ValueKind::Period && event == BuiltIn::ExecutionSample.name() && parse_span(value).is_none() {
        return Err("expected a length of time from 1 ms on".into());
    }
    kind.parse(value).map(drop).ok_or_else(|| kind.expectation().into())
}

fn checked(entry: &str) -> Result<String> {
    let setting =
        Setting::parse(entry).ok_or("expected EVENT#SETTING=VALUE, such as tailcone.LiveMemory#enabled=false".into());
    let check = setting.and_then(|setting| check_event(setting.event).and_then(|()| check_value(setting)));
    check.map(|()| entry.into()).map_err(|problem| Error::Setting(format!("bad setting {entry}: {problem}")))
}

fn preset(name: &Path) -> Result<Vec<String>> {
    match name.to_str() {
        Some("default") => Ok(Vec::new()),
        Some("profile") => Ok(PROFILE.iter().map(|&entry| entry.into()).collect()),
        Some(word) if !word.contains(['.', '/']) && !name.exists() => Err(Error::Setting(format!(
            "there is no preset or file {word}; did you mean {}?",
            nearest(word, ["default", "profile"].into_iter())
        ))),
        _ => jfc::read(name),
    }
}

/// Before Linux 5.10, a CPU timer could fire inside a system call and make it fail.
fn spares_system_calls() -> bool {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    release.split(['.', '-']).take(2).map(|number| number.parse().unwrap_or(0)).ge([5, 10])
}

/// A length of time such as `30s` or `2 h`.
pub fn parse_span(text: &str) -> Option<std::time::Duration> {
    ValueKind::Span.parse(text).filter(|&nanos| nanos != 0 && nanos != u64::MAX).map(std::time::Duration::from_nanos)
}

/// The settings that conditions such as `memory>90%` stand for.
pub(crate) fn for_triggers(conditions: &[String]) -> Result<Vec<String>> {
    const EXPECTED: &str =
        "memory>90%, mark>30s, allocation-failure, or an event and a time such as jdk.JavaMonitorEnter>1s";
    let setting = |condition: &String| {
        let entry = match condition.split_once('>').map(|(what, limit)| (what.trim(), limit.trim())) {
            Some(("memory", share)) => format!("{}#dumpAtMemory={share}", event::RECORDER),
            Some(("mark", time)) => format!("{}#dumpAfter={time}", event::OPEN_MARK),
            // An event that is off would never be seen to be slow.
            Some((event, time)) if !time.ends_with('%') => {
                return checked(&format!("{event}#dumpAfter={time}"))
                    .map(|entry| format!("{event}#enabled=true,{entry}"));
            }
            None if condition == "allocation-failure" => format!("{}#dump=true", event::ALLOCATION_FAILURE),
            _ => return Err(Error::Setting(format!("bad condition {condition}: expected {EXPECTED}"))),
        };
        checked(&entry)
    };
    conditions.iter().map(setting).collect()
}

/// Whether a list may call for a dump.
pub(crate) fn has_trigger(list: &str) -> bool {
    list.split(',').filter_map(Setting::parse).any(|Setting { name, value, .. }| {
        ["dump", "dumpAfter", "dumpAtMemory"].contains(&name) && !["false", "infinity", "off"].contains(&value)
    })
}

/// One checked list of changes to a process that has used the event types `used`, and warnings about it.
pub(crate) fn check_live(lists: &[String], used: &[String]) -> Result<(String, Vec<String>)> {
    let (mut entries, mut warnings) = (Vec::new(), Vec::new());
    for entry in lists.iter().flat_map(|list| list.split(',')).map(str::trim) {
        entries.push(checked(entry)?);
        let Some(Setting { event, name, .. }) = Setting::parse(entry) else { continue };
        let refusal = |problem: String| Err(Error::Setting(format!("bad setting {entry}: {problem}")));
        let used = || used.iter().map(String::as_str);
        let is_known =
            built_in_events().any(|known| applies_to(event, known)) || used().any(|known| applies_to(event, known));
        match near_miss(event, used()) {
            _ if is_fixed(event, name) => return refusal("it can only be chosen at the start".into()),
            _ if is_known => {}
            Some(meant) => return refusal(format!("the process has used no event {event}; did you mean {meant}?")),
            None => warnings.push(format!("the process has used no event {event} so far")),
        }
    }
    Ok((entries.join(","), warnings))
}

/// One list of the preset, the program's own choices, the environment and the command line, each winning over those before.
pub fn resolve(chosen_preset: Option<&Path>, from_program: &[String], from_command: &[String]) -> Result<String> {
    // The kernel gives up the cycle counter when it finds that it differs between processors or changes its rate.
    let trusts_counter = std::fs::read(CLOCK_SOURCE).is_ok_and(|source| source == b"tsc\n");
    let mut entries = Vec::from_iter((!trusts_counter).then(|| format!("{}#clock=monotonic", event::RECORDER)));
    entries.extend((!spares_system_calls()).then(|| format!("{}#enabled=false", BuiltIn::ExecutionSample.name())));
    if let Some(name) = chosen_preset.map(Into::into).or_else(|| variable(PRESET_VARIABLE)) {
        entries.extend(preset(Path::new(&name))?);
    }
    let from_environment = variable(SETTINGS_VARIABLE).map(|list| list.to_string_lossy().into_owned());
    let lists = from_program.iter().chain(&from_environment).chain(from_command);
    for entry in lists.flat_map(|list| list.split(',')).map(str::trim).filter(|entry| !entry.is_empty()) {
        entries.push(checked(entry)?);
    }
    let list = Some(entries.join(",")).filter(|list| list.len() <= MAX_LIST_BYTES);
    list.ok_or_else(|| Error::Setting(format!("the settings are longer than {MAX_LIST_BYTES} bytes in all")))
}
