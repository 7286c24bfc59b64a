//! Asking a thread of a running process for its stack, and answering.
//!
//! The kernel repeats most blocked calls after a handler, but makes waits such as `poll` and `nanosleep` fail with EINTR.
//! The handler repeats those itself. For that it needs the call's number, which the kernel does not give it; so the asker
//! passes on what `/proc` shows.

use libc::c_int;
use tailcone_box::layout::header;
use tailcone_box::record::StackRole;

use super::{SIGNAL, TimerInfo};
use crate::arch::{BrokenCall, Interrupted, SignalContext};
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

/// The low 16 bits are left for the call's number.
fn fingerprint(state: impl Iterator<Item = u64>) -> u64 {
    state.fold(1, |hash, word| mix(hash ^ word)) << 16
}

/// Asks a thread, and says whether the question was sent. `call` is the text of its `syscall` file, if that can be read.
///
/// The process must have said that it answers. The signal passes for a timer's, which `exec` discards.
pub fn ask(pid: u32, thread: u32, call: &str) -> bool {
    let mut words = call.split_ascii_whitespace();
    let number = words.next().and_then(|number| number.parse::<u16>().ok());
    let state = words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let value = number.map_or(0, |number| fingerprint(state) | u64::from(number));
    super::send(
        pid,
        thread,
        &TimerInfo { signal: SIGNAL, code: libc::SI_TIMER, timer: NO_TIMER, value, ..TimerInfo::default() },
    )
}

pub(super) fn answer(value: u64, context: &mut SignalContext) {
    crash::record_stack(Interrupted::of(context), stack_words(), StackRole::Asked, |_| false);
    RECORDER.region.count(header::ANSWERS, 1);
    if let Some(call) = BrokenCall::in_context(context) {
        let told = (value >> 16 << 16 == fingerprint(call.state().into_iter())).then_some(i64::from(value as u16));
        if let Some(number) = told.into_iter().chain(call.number_in_code()).find(|number| REPEATABLE.contains(number)) {
            call.repeat(number);
        }
    }
}
