//! What happened and where, in plain words, and a signature for the bug.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::Overview;
use crate::overview::{Crash, Panic, Process};
use crate::stacks::{Place, StackId};
use crate::text::{Bytes, fnv};

const SIGNATURE_FRAMES: usize = 3;
/// A function that is on a stack this often is recursing.
const RECURSIONS: usize = 8;
/// A refusal this shortly before a crash on the same thread is mentioned with it.
const RECENT_NANOS: i64 = 1_000_000_000;

pub struct Verdict {
    pub text: String,
    /// What makes the bug this bug: a kind, and functions. No line, address or size, since those vary.
    kind: String,
    functions: Vec<String>,
}

impl Verdict {
    /// The kind and the first function, then an FNV-1a hash of the kind and all the functions.
    pub fn signature(&self) -> String {
        let bytes = std::iter::once(&self.kind).chain(&self.functions).flat_map(|part| part.bytes().chain([0]));
        let hash = fnv(bytes) >> 32;
        format!("{}:{}:{hash:08x}", self.kind, self.functions.first().map_or("?", String::as_str))
    }
}

impl Overview {
    fn stack_has(&self, stack: StackId, parts: &[&str]) -> bool {
        self.stacks.places(stack).any(|place| parts.iter().any(|part| place.function.contains(part)))
    }

    /// The panic that ended the subject. One that cannot unwind is followed by a second, which says only that.
    pub(crate) fn fatal_panic(&self) -> Option<&Panic> {
        let exit = self.subject()?.exit.as_ref()?;
        let aborted_in_panic = exit.cause == "crash"
            && self.stack_has(
                exit.stack,
                &["panic_with_hook", "rust_panic", "panic_nounwind", "panic_cannot_unwind", "panic_in_cleanup"],
            );
        let is_sequel = |panic: &Panic| {
            ["panic in a function that cannot unwind", "panic in a destructor during cleanup"]
                .contains(&panic.message.as_str())
        };
        let on_thread = self
            .details
            .panics
            .values()
            .filter(|panic| panic.thread == exit.thread && (exit.cause == "panic" || aborted_in_panic));
        on_thread.max_by_key(|panic| !is_sequel(panic))
    }

    /// The program's own frames, or all of them if it has none.
    fn own_places(&self, stack: StackId) -> Vec<&Place> {
        let own: Vec<_> = self.stacks.places(stack).filter(|place| !place.is_runtime).collect();
        if own.is_empty() { self.stacks.places(stack).collect() } else { own }
    }

    /// Inlined frames are left out, since only a host with debug info sees them.
    fn at(&self, stack: StackId, kind: &str, what: &str, thread: &str) -> Verdict {
        let places = self.own_places(stack);
        let places = || places.iter().filter(|place| place.binary.as_deref() != Some("unknown"));
        let place = places().next().map_or(String::new(), |place| format!(" in {},", place.brief()));
        let functions = places()
            .filter(|place| !place.is_inlined)
            .take(SIGNATURE_FRAMES)
            .map(|place| place.function.clone())
            .collect();
        Verdict { text: format!("{what}{place} on thread {thread}"), kind: kind.into(), functions }
    }

    fn overflow(&self, stack: StackId, thread: &str) -> Verdict {
        let mut counts = BTreeMap::<_, usize>::new();
        self.own_places(stack)
            .iter()
            .filter(|place| !place.is_inlined)
            .for_each(|place| *counts.entry(place.function.clone()).or_default() += 1);
        counts.retain(|_, count| *count >= RECURSIONS);
        // Where the stack ran out in the cycle is chance, so its functions are taken in the order of their names.
        let functions: Vec<_> = counts.into_keys().take(SIGNATURE_FRAMES).collect();
        if functions.is_empty() {
            return self.at(stack, "stack-overflow", "stack overflow", thread);
        }
        Verdict {
            text: format!("stack overflow in thread {thread}, recursing through {}", functions.join(", ")),
            kind: "stack-overflow".into(),
            functions,
        }
    }

    fn crash(&self, process: &Process, crash: &Crash) -> Option<Verdict> {
        let exit = process.exit.as_ref()?;
        let at = |kind: &str, what: &str| self.at(exit.stack, kind, what, &exit.thread.name);
        let refusals = process.failures.iter().filter(|(_, failures)| {
            failures.last_thread == exit.thread && exit.time.saturating_sub(failures.last_time) < RECENT_NANOS
        });
        let refusal = refusals
            .max_by_key(|(_, failures)| failures.last_time)
            .map(|((_, function), failures)| format!("{function} of {} failed", Bytes(failures.last_size)));
        let exception = crash.exception.as_ref().filter(|_| {
            self.stack_has(exit.stack, &["std::terminate", "__cxa_throw", "__cxa_rethrow", "rethrow_exception"])
        });
        let gave_up_for_memory = exception.is_some_and(|name| name == "std::bad_alloc")
            || self.stack_has(exit.stack, &["handle_alloc_error", "rust_oom"]);
        let (address, place) =
            (crash.address.as_deref().unwrap_or_default(), crash.mapping.as_deref().unwrap_or("unknown"));
        let is_null = place.ends_with("null");
        // Where its signal cannot kill, as in the first process of a namespace, `abort` ends with a fault.
        let is_abort = crash.signal == "SIGABRT"
            || self.stacks.places(exit.stack).next().is_some_and(|top| top.function == "abort");

        let mut verdict = match (crash.access.as_deref(), exception, &crash.message) {
            _ if crash.stack_overflow => return Some(self.overflow(exit.stack, &exit.thread.name)),
            _ if gave_up_for_memory => {
                let what = refusal.map_or("out of memory".into(), |refusal| format!("out of memory: {refusal}"));
                return Some(self.with_holder(process, at("out-of-memory", &what)));
            }
            (Some("execute"), ..) if is_null => at("null-call", "call through a null pointer"),
            (Some("execute"), ..) => at("wild-call", &format!("jump to {address}, which is {place},")),
            (Some(access), ..) if is_null => {
                at("null-pointer", &format!("null pointer dereference: a {access} at {address}"))
            }
            (Some(access), ..) if crash.signal == "SIGBUS" => {
                at("SIGBUS", &format!("{access} of a page that its file lacks, {place},"))
            }
            (Some(access), ..) => {
                at(&format!("bad-{access}"), &format!("invalid {access} at {address}, which is {place},"))
            }
            (_, Some(name), _) => at(&format!("uncaught-{name}"), &format!("uncaught C++ exception {name}, thrown")),
            (_, _, Some(message)) if message.contains("Assertion `") => {
                let assertion = &message[message.find("Assertion `").unwrap_or(0)..];
                at("assertion", &assertion.trim_end_matches('.').replacen('A', "a", 1))
            }
            (_, _, Some(message)) => at("libc-check", &format!("the C library aborted with \"{message}\"")),
            _ if crash.code.starts_with("sent by") => {
                at(&crash.signal, &format!("{} was {} while it was", crash.signal, crash.code))
            }
            _ if is_abort => at("abort", "abort was called"),
            _ => at(
                &crash.signal,
                crash.code.split_once(": ").map_or(&format!("{} {}", crash.signal, crash.code), |(_, reason)| reason),
            ),
        };
        if let Some(refusal) = refusal.filter(|_| is_null || is_abort) {
            verdict.text += &format!(", just after {refusal}");
        }
        Some(verdict)
    }

    /// Adds who held the most memory. A verdict that names no function takes that one's.
    fn with_holder(&self, process: &Process, mut verdict: Verdict) -> Verdict {
        let kinds = [("heap", "about ", &process.heap), ("mapped memory", "", &process.mapped)];
        let Some((kind, about, profile)) = kinds.into_iter().min_by_key(|(.., profile)| Reverse(profile.total.bytes))
        else {
            return verdict;
        };
        if let Some(share) = profile.sites(&self.stacks).first() {
            let (percent, total) =
                (100.0 * share.weight.bytes as f64 / profile.total.bytes.max(1) as f64, Bytes(profile.total.bytes));
            verdict.text += &format!(
                "; {about}{percent:.0}% of the {kind} ({about}{total}) was held by {}",
                self.stacks.site_name(share.site)
            );
            if verdict.functions.is_empty() {
                verdict.functions.extend(
                    [share.site.caller, share.site.place]
                        .into_iter()
                        .flatten()
                        .map(|place| self.stacks.place(place).function.clone()),
                );
            }
        }
        verdict
    }
}

/// `None` for a process that ended well or has not ended.
pub fn of(overview: &Overview) -> Option<Verdict> {
    let process = overview.subject()?;
    let exit = process.exit.as_ref().filter(|exit| exit.cause != "exit")?;
    let plain = |kind: &str, text: &str| {
        overview.with_holder(process, Verdict { text: text.into(), kind: kind.into(), functions: Vec::new() })
    };
    if let Some(panic) = overview.fatal_panic() {
        return Some(overview.at(
            panic.stack,
            "panic",
            &format!("panic at {}, \"{}\",", panic.location, panic.message.lines().next().unwrap_or_default()),
            &panic.thread.name,
        ));
    }
    let signal = exit.signal.as_deref().unwrap_or_default();
    match (exit.cause.as_str(), &overview.details.crash, overview.memory_limit()) {
        (_, Some(crash), _) => overview.crash(process, crash),
        ("out of memory", _, Some(limit)) => {
            Some(plain("oom-kill", &format!("killed at the cgroup's {} limit", Bytes(limit))))
        }
        ("out of memory", _, None) => Some(plain("oom-kill", "killed when the machine ran out of memory")),
        ("killed", ..) => Some(plain("SIGKILL", "killed from outside or by itself, with no sign of an OOM kill")),
        ("unknown", ..) => {
            Some(plain("unknown", "unknown: with no keeper, SIGKILL, SIGTERM and a power cut look alike"))
        }
        _ => Some(Verdict {
            text: format!("died of {signal}, at a place that was not recorded"),
            kind: signal.into(),
            functions: Vec::new(),
        }),
    }
}
