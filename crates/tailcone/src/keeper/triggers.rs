//! Deciding that a recording should be made now, of a program that runs on.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use tailcone_box::built_in::BuiltIn;
use tailcone_core::clock;
use tailcone_core::settings::{Settings, event};
use tailcone_decode::ProcessKey;
use tailcone_view::{Bytes, Precise};

use super::Watched;
use crate::cgroup::Cgroup;
use crate::procfs::number;

/// Memory must fall this many points below its trigger before that can fire again.
const MEMORY_SLACK_PERCENT: u64 = 5;

const LONGEST_DUMP: Duration = Duration::from_secs(120);
const COUNTING_PAUSE: Duration = Duration::from_millis(500);

/// A call for a dump.
#[derive(Clone)]
pub struct Trigger {
    /// One word, for the file's name.
    pub kind: String,
    pub reason: String,
    /// The process that it is about, or else the whole run.
    pub process: Option<ProcessKey>,
    /// A thread whose stack is wanted.
    pub thread: Option<u32>,
}

#[derive(Default)]
pub struct Triggers {
    /// When each kind last fired. One that is frequent does not silence the others.
    fired: HashMap<String, Instant>,
    /// They wait for one poll, so that the event which raised one is whole.
    raised: Vec<Trigger>,
    is_memory_high: bool,
    counted: Option<Instant>,
    /// By box: the counts of alarms that have been dealt with, and the start of the youngest mark that has.
    handled: HashMap<u64, ([u64; 2], u64)>,
}

/// The bytes in use, their limit, and whose that is.
fn memory() -> Option<(u64, u64, &'static str)> {
    if let Some((group, limit)) = Cgroup::of_memory().and_then(|own| own.tightest()) {
        return Some((group.unreclaimable()?, limit, "the cgroup's limit of"));
    }
    let [total, available] = ["MemTotal:", "MemAvailable:"]
        .map(|key| number("/proc/meminfo".as_ref(), key).map(|kibibytes| kibibytes << 10));
    Some((total?.saturating_sub(available?), total?, "the machine's"))
}

impl Triggers {
    /// Gives the triggers that fire now. `running` is oldest first.
    pub fn check(&mut self, running: &[&Watched]) -> Vec<Trigger> {
        let ready = std::mem::take(&mut self.raised);
        self.handled.retain(|&id, _| running.iter().any(|watched| watched.header.id == id));
        for watched in running {
            (0..watched.header.alarms.len()).for_each(|index| _ = self.check_alarms(watched, index));
            self.check_marks(watched);
        }
        let shares = running
            .iter()
            .filter_map(|watched| watched.dump_settings.memory_percent.zip(Some(watched.dump_settings.interval)));
        shares.min().map(|(percent, interval)| self.check_memory(percent, interval));
        ready
    }

    /// Dumps are written by other processes, so their folder is looked at again and again for a while after each.
    pub fn is_time_to_count_dumps(&mut self) -> bool {
        let is_due = self.fired.values().any(|fired| fired.elapsed() < LONGEST_DUMP)
            && self.counted.is_none_or(|counted| counted.elapsed() > COUNTING_PAUSE);
        is_due.then(|| self.counted = Some(Instant::now())).is_some()
    }

    /// Raises a trigger, unless one of its kind has fired within `interval`.
    fn raise(&mut self, interval: Duration, trigger: Trigger) -> bool {
        let is_allowed = self.fired.get(&trigger.kind).is_none_or(|last| last.elapsed() >= interval);
        if is_allowed {
            self.fired.insert(trigger.kind.clone(), Instant::now());
            self.raised.push(trigger);
        }
        is_allowed
    }

    fn check_memory(&mut self, percent: u64, interval: Duration) -> Option<()> {
        let (used, limit, whose) = memory()?;
        let share = used.saturating_mul(100) / limit.max(1);
        self.is_memory_high &= share + MEMORY_SLACK_PERCENT >= percent;
        if share >= percent && !self.is_memory_high {
            let reason = format!("memory reached {share}% of {whose} {}", Bytes(limit));
            self.is_memory_high =
                self.raise(interval, Trigger { kind: "memory".into(), reason, process: None, thread: None });
        }
        Some(())
    }

    fn check_alarms(&mut self, watched: &Watched, index: usize) -> Option<()> {
        let (count, number) = (watched.header.alarms[index] >> 32, watched.header.alarms[index] as u32);
        (count != 0
            && std::mem::replace(&mut self.handled.entry(watched.header.id).or_default().0[index], count) != count)
            .then_some(())?;
        let (kind, reason) = if number == 0 {
            ("allocation", "an allocation failed".into())
        } else {
            let (name, declared) = match BuiltIn::from_number(number) {
                Some(built_in) => (built_in.name().into(), String::new()),
                None => watched
                    .file
                    .facts()
                    .ok()?
                    .event_types()
                    .remove(&number)
                    .map(|custom| (custom.name, custom.settings))?,
            };
            (
                "slow",
                format!(
                    "a {name} lasted longer than {}",
                    Settings(&watched.settings).of(&name, &declared).text("dumpAfter")?
                ),
            )
        };
        let trigger = Trigger { kind: kind.into(), reason, process: Some(watched.process()), thread: None };
        self.raise(watched.dump_settings.interval, trigger);
        Some(())
    }

    fn check_marks(&mut self, watched: &Watched) -> Option<()> {
        let limit = watched.dump_settings.mark_nanos?;
        let (image, now, birth) = (watched.file.live().ok()?, clock::pair(), watched.header.birth);
        let nanos_per_tick =
            now.monotonic.checked_sub(birth.monotonic)? as f64 / now.ticks.checked_sub(birth.ticks)? as f64;
        let age = |ticks: u64| (now.ticks.saturating_sub(ticks) as f64 * nanos_per_tick) as u64;
        let handled = self.handled.entry(watched.header.id).or_default().1;
        let mark = image
            .marks()
            .filter(|mark| mark.ticks > handled && age(mark.ticks) > limit)
            .max_by_key(|mark| mark.ticks)?;
        let reason = format!("the mark \"{}\" had been open for {}", mark.message, Precise(age(mark.ticks) as i64));
        let trigger =
            Trigger { kind: "mark".into(), reason, process: Some(watched.process()), thread: Some(mark.thread.id) };
        if self.raise(watched.dump_settings.interval, trigger) {
            self.handled.entry(watched.header.id).or_default().1 = mark.ticks;
        }
        Some(())
    }
}

/// The settings that the keeper acts on itself, read once from a list.
#[derive(Default)]
pub struct DumpSettings {
    interval: Duration,
    memory_percent: Option<u64>,
    mark_nanos: Option<u64>,
}

impl DumpSettings {
    pub fn of(settings: Settings) -> Self {
        let number = |event, name| settings.number(event, name).filter(|&number| number != u64::MAX);
        let interval = number(event::RECORDER, "dumpInterval").map_or(Duration::MAX, Duration::from_nanos);
        Self {
            interval,
            memory_percent: number(event::RECORDER, "dumpAtMemory"),
            mark_nanos: number(event::OPEN_MARK, "dumpAfter"),
        }
    }
}
