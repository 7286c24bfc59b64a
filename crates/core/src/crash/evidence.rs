//! What the crashing thread can find out about its own crash.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::fmt::Arguments;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::Relaxed};

use libc::siginfo_t;
use rustix::fs::{self, Mode, OFlags};
use tailcone_box::record::{Fault, StackRole, Topic, kind};
use tailcone_box::write::{Cursor, Word, fill};

use crate::arch::{self, Interrupted, SignalContext};
use crate::imports::look_up;
use crate::lanes::Lanes;
use crate::recorder::{Recorder, own_pid};
use crate::text::{Lossy, Text};
use crate::thread::Thread;
use crate::{clock, stack, vm};

/// Deep enough to show what lies under most recursion that is not endless.
const CRASH_FRAMES: usize = 1024;
/// How far past the end of its stack a thread can reach with one frame, for the fault to count as an overflow.
const OVERFLOW_REACH: u64 = 1 << 20;

/// glibc's pointer to its last words, libstdc++'s `__cxa_current_exception_type`, and `abort`.
static ABORT_MESSAGE: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());
static EXCEPTION_TYPE: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());
static ABORT: AtomicPtr<c_void> = AtomicPtr::new(core::ptr::null_mut());
/// The address of the fault, plus one, or 0 if the signal had none.
static FAULT_ADDRESS: AtomicU64 = AtomicU64::new(0);

/// Whether the stack to show is that of an earlier signal, which the program was handling.
static WAS_HANDLED: AtomicBool = AtomicBool::new(false);

pub struct Signal<'a> {
    pub number: c_int,
    pub info: &'a siginfo_t,
    pub context: &'a SignalContext,
}

pub fn look_up_symbols() {
    for (slot, name) in
        [(&ABORT_MESSAGE, c"__abort_msg"), (&EXCEPTION_TYPE, c"__cxa_current_exception_type"), (&ABORT, c"abort")]
    {
        // SAFETY: a handle that is always valid.
        slot.store(unsafe { look_up(libc::RTLD_DEFAULT, name) }.unwrap_or_default(), Relaxed);
    }
}

pub fn note(topic: Topic, text: Arguments) {
    let (mut buffer, now) = (Text::<1024>::new(), clock::ticks());
    let text = buffer.format(text);
    if let Some(turn) = Recorder::open().and_then(|recorder| recorder.lanes.rare_turn(recorder, now, 2 + text.words()))
    {
        let mut cursor = Cursor(turn.room.get(1..).unwrap_or_default());
        cursor.word(now);
        cursor.text(text);
        turn.publish(kind::CRASH_NOTE, topic as u32, 2 + text.words());
    }
}

/// Records the stack of the calling thread where a signal interrupted it. It gives what `look` makes of the signal
/// that that stack was itself handling, and the stack is then the one under that.
pub fn record_stack(
    mut at: Interrupted,
    frames: usize,
    role: StackRole,
    managed: Option<vm::Request>,
    look: impl FnOnce(&Interrupted) -> bool,
) -> Option<Interrupted> {
    let (recorder, now) = (Recorder::open()?, clock::ticks());
    Thread::current().lane.doubt_name();
    // Asking is done again and again, and must not push out what is rare.
    let turn = if role == StackRole::Asked { Lanes::shared_turn } else { Lanes::rare_turn };
    let turn = turn(&recorder.lanes, recorder, now, 3 + frames)?;
    let [_, time, out @ ..]: &[Word] = turn.room else { return None };
    time.store(now, Relaxed);
    let (mut len, handled) = stack::capture_interrupted(&at, out);
    // SAFETY: the walk has just read the context's registers from there.
    let earlier = handled.map(|context| Interrupted::of(unsafe { &*(context as *const SignalContext) }));
    if let Some(earlier) = earlier.filter(look) {
        at = earlier;
        len = stack::capture_interrupted(&at, out).0;
    }
    if let Some(request) = managed {
        len = request.write_stack(out, &|out| stack::capture_interrupted(&at, out).0);
    }
    turn.publish(kind::STACK, role as u32, 2 + len);
    Some(at)
}

/// Whether it was `abort` that raised the signal.
#[inline(never)]
pub fn is_in_abort(context: &SignalContext) -> bool {
    // glibc's calls `raise` this near its start.
    const REACH: u64 = 256;
    let frames = [const { Word::new(0) }; 6];
    stack::capture_interrupted(&Interrupted::of(context), &frames);
    let start = stack::frame_at(ABORT.load(Relaxed).addr() as u64);
    start.is_some_and(|start| frames.iter().any(|frame| frame.load(Relaxed).wrapping_sub(start.0) < REACH))
}

fn is_overflow(at: &Interrupted) -> bool {
    // Above the red zone, a thread touches nothing below its stack pointer.
    let is_beside_stack = (at.sp.saturating_sub(256)..at.sp.saturating_add(OVERFLOW_REACH)).contains(&at.fault_address);
    at.trap_signals.contains(&libc::SIGSEGV)
        && is_beside_stack
        && !arch::is_readable(at.fault_address)
        && !arch::is_readable(at.sp.min(at.fault_address))
}

pub fn fault_and_stack(&Signal { number, info, context }: &Signal) {
    // SAFETY: all are plain integers. A system call's number is where a sender's status would be.
    let (code, sender, call, address) =
        unsafe { (info.si_code, info.si_pid(), info.si_status(), info.si_addr().addr()) };
    let value = if code <= 0 {
        sender as u64
    } else if number == libc::SIGSYS {
        call as u64
    } else {
        address as u64
    };
    // A program's own handler often ends by raising its signal again, or by aborting after a stack overflow. The
    // fault that it was handling is then the one to show.
    let is_own_doing = code <= 0 && value == own_pid().into();
    let is_the_cause =
        |earlier: &Interrupted| is_own_doing && (earlier.trap_signals.contains(&number) || is_overflow(earlier));
    let here = Interrupted::of(context);
    let pc = here.pc;
    let at = record_stack(here, CRASH_FRAMES, StackRole::Crashing, None, is_the_cause)
        .unwrap_or_else(|| Interrupted::of(context));
    // If the signal was blocked in that handler, it comes only when the thread is back at the fault.
    let is_handled = at.pc != pc || is_the_cause(&at) && !at.is_in_system_call();
    let is_fault = is_handled || code > 0;
    WAS_HANDLED.store(at.pc != pc, Relaxed);
    let has_address =
        is_fault && code != libc::SI_KERNEL && number != libc::SIGSYS && at.trap_signals.contains(&libc::SIGSEGV);
    let (code, value) = match is_handled {
        true if has_address => (Fault::HANDLED, at.fault_address),
        true => (Fault::HANDLED, at.pc),
        false => (code, value),
    };
    FAULT_ADDRESS.store(if has_address { value.wrapping_add(1) } else { 0 }, Relaxed);

    let (fault, now) = (
        Fault { code, value, is_stack_overflow: has_address && is_overflow(&at), registers: at.registers },
        clock::ticks(),
    );
    if let Some(turn) = Recorder::open().and_then(|recorder| recorder.lanes.rare_turn(recorder, now, 2 + Fault::WORDS))
    {
        fill(turn.room, 1, core::iter::once(now).chain(fault.to_words()));
        turn.publish(kind::FAULT, number as u32, 2 + Fault::WORDS);
    }
}

/// Records the stack again with a runtime's frames. If reading those goes wrong, the first stack stands.
pub fn managed_stack(signal: &Signal) {
    if let Some(request) = Thread::current().managed.crash_request() {
        record_stack(Interrupted::of(signal.context), CRASH_FRAMES, StackRole::Crashing, Some(request), |_| {
            WAS_HANDLED.load(Relaxed)
        });
    }
}

/// What a failed `assert` or one of glibc's own checks printed.
pub fn abort_message(signal: &Signal) {
    // SAFETY: glibc's variable is null, or points to a 4-byte size and a terminated string.
    unsafe {
        if let Some(message) = ABORT_MESSAGE
            .load(Relaxed)
            .cast::<*const c_char>()
            .as_ref()
            .filter(|message| !message.is_null() && signal.number != libc::SIGTRAP)
        {
            note(
                Topic::AbortMessage,
                format_args!("{}", Lossy(CStr::from_ptr(message.add(4)).to_bytes().trim_ascii())),
            );
        }
    }
}

pub fn exception_type(signal: &Signal) {
    type CurrentType = unsafe extern "C" fn() -> Option<&'static [*const c_char; 2]>;
    // SAFETY: the Itanium ABI declares the function, and a `type_info` has its name after its table of methods.
    unsafe {
        let function = core::mem::transmute::<*mut c_void, Option<CurrentType>>(EXCEPTION_TYPE.load(Relaxed));
        if let Some([_, name]) = function.filter(|_| signal.number == libc::SIGABRT).and_then(|function| function()) {
            note(Topic::Exception, format_args!("{}", Lossy(CStr::from_ptr(*name).to_bytes())));
        }
    }
}

/// The line of the process's `maps` that covers the fault's address.
pub fn mapping(_: &Signal) {
    let Some(address) = FAULT_ADDRESS.load(Relaxed).checked_sub(1) else { return };
    let Ok(maps) = fs::open(c"/proc/thread-self/maps", OFlags::CLOEXEC, Mode::empty()) else { return };
    let (mut buffer, mut line) = ([0; 4096], Text::<512>::new());
    while let Ok(len @ 1..) = rustix::io::read(&maps, &mut buffer) {
        for piece in buffer.get(..len).unwrap_or_default().split_inclusive(|&byte| byte == b'\n') {
            line.push(piece);
            if piece.ends_with(b"\n") {
                let mut words = line.clipped().bytes.trim_ascii().splitn(6, |&byte| byte == b' ');
                let bound = |digits| u64::from_str_radix(digits, 16).ok();
                let range = words
                    .next()
                    .and_then(|range| str::from_utf8(range).ok()?.split_once('-'))
                    .and_then(|(start, end)| Some(bound(start)?..bound(end)?));
                match range {
                    Some(range) if range.contains(&address) => {
                        let (access, name) =
                            (words.next().unwrap_or_default(), words.nth(3).unwrap_or_default().trim_ascii());
                        return note(Topic::Mapping, format_args!("{} {}", Lossy(access), Lossy(name)));
                    }
                    Some(range) if range.start > address => return note(Topic::Mapping, format_args!("")),
                    _ => line = Text::new(),
                }
            }
        }
    }
    note(Topic::Mapping, format_args!(""));
}
