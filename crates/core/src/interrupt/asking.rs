//! Asking a thread of a running process for its stack, and answering.
//!
//! The kernel repeats most blocked calls after a handler, but makes waits such as `poll` and `nanosleep` fail with EINTR.
//! The handler repeats those itself. For that it needs the call's number, which the kernel does not give it; so the asker
//! passes on what `/proc` shows.

use libc::c_int;
use tailcone_box::layout::header;
use tailcone_box::record::StackRole;

use super::{SIGNAL, TimerInfo};
use crate::arch::{BrokenCall, Interrupted, SignalContext, system_call};
use crate::crash;
use crate::recorder::{RECORDER, stack_words};
use crate::thread::mix;

pub const NO_TIMER: c_int = -1;

/// Calls that have done nothing when they fail with EINTR.
#[rustfmt::skip]
const REPEATABLE: &[i64] = {
    use libc::*;
    &[
        SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_nanosleep,
        SYS_clock_nanosleep, SYS_pause, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_futex, SYS_semop, SYS_semtimedop,
        SYS_msgrcv, SYS_msgsnd, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_accept, SYS_accept4,
        SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_io_getevents, SYS_io_uring_enter,
    ]
};

/// Calls that a signal may end half done.
#[rustfmt::skip]
const DIVISIBLE: &[i64] = {
    use libc::*;
    &[
        SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_recvmmsg,
        SYS_sendfile, SYS_splice, SYS_vmsplice, SYS_copy_file_range, SYS_connect, SYS_ioctl,
    ]
};

/// The number, and then the arguments and registers, in the text of a thread's `syscall` file.
fn parse(call: &str) -> (Option<u16>, impl Iterator<Item = u64>) {
    let mut words = call.split_ascii_whitespace();
    (
        words.next().and_then(|number| number.parse().ok()),
        words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()),
    )
}

/// Whether the call that such a text shows would end as it would have, if its thread were asked.
pub fn is_safe_to_ask(call: &str) -> bool {
    let (number, mut arguments) = parse(call);
    let mut waits_for_all = |place| arguments.nth(place).is_some_and(|flags| flags & libc::MSG_WAITALL as u64 != 0);
    match number.map(i64::from) {
        Some(libc::SYS_recvfrom) => !waits_for_all(3),
        Some(libc::SYS_recvmsg) => !waits_for_all(2),
        number => number.is_none_or(|number| !DIVISIBLE.contains(&number)),
    }
}

/// Whether a signal of the program's own is about to be handled, and so would have ended the call too.
fn has_own_signal(context: &SignalContext) -> bool {
    let mut pending = 0_u64;
    // SAFETY: the kernel writes one word, and a signal set starts with one.
    let blocked = unsafe {
        system_call(libc::SYS_rt_sigpending, [(&raw mut pending) as u64, 8, 0, 0, 0]);
        (&raw const context.uc_sigmask).cast::<u64>().read()
    };
    let is_due = |&signal: &c_int| signal != SIGNAL && (pending & !blocked) >> (signal - 1) & 1 == 1;
    (1..=64).filter(is_due).any(|signal| crate::signal::swap_action(signal, None)[0] > libc::SIG_IGN as u64)
}

/// The low 16 bits are left for the call's number.
fn fingerprint(state: impl Iterator<Item = u64>) -> u64 {
    state.fold(1, |hash, word| mix(hash ^ word)) << 16
}

/// Asks a thread, and says whether the question was sent. `call` is the text of its `syscall` file, if that can be read.
///
/// The process must have said that it answers. The signal passes for a timer's, which `exec` discards.
pub fn ask(pid: u32, thread: u32, call: &str) -> bool {
    let (number, state) = parse(call);
    let value = number.map_or(0, |number| fingerprint(state) | u64::from(number));
    let info = TimerInfo { signal: SIGNAL, code: libc::SI_TIMER, timer: NO_TIMER, value, ..TimerInfo::default() };
    crate::signal::send(pid, thread, SIGNAL, &info)
}

pub(super) fn answer(value: u64, context: &mut SignalContext) {
    crash::record_stack(Interrupted::of(context), stack_words(), StackRole::Asked, None, |_| false);
    RECORDER.region.count(header::ANSWERS, 1);
    if !has_own_signal(context)
        && let Some(call) = BrokenCall::in_context(context)
    {
        let told = (value >> 16 << 16 == fingerprint(call.state().into_iter())).then_some(i64::from(value as u16));
        if let Some(number) = told.into_iter().chain(call.number_in_code()).find(|number| REPEATABLE.contains(number)) {
            call.repeat(number);
        }
    }
}
