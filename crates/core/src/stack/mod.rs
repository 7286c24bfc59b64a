//! Exact stacks from unwind tables, for code with or without frame pointers.
//!
//! Almost every frame follows a simple rule: the caller's stack pointer is the stack or frame pointer plus a constant.
//! Such rules are cached by return address, and a walk through them is two dependent loads a frame. Any other frame,
//! such as a signal's, is stepped through by interpreting its table entry. Nothing is guessed: where the tables or the
//! readable memory end, the stack is marked as cut.

mod image;
mod interpret;
mod memory;
mod modules;
mod rules;
mod sprint;

use core::sync::atomic::Ordering::Relaxed;

pub use crate::arch::is_readable;
pub(crate) use image::executable_path;
pub use image::{is_in_executable, module_path, module_range, prepare};
pub(crate) use memory::{OwnStack, is_on_own_stack};
pub use modules::hide_module_of;
pub use modules::survey_modules;
pub(crate) use modules::{can_walk, publish_modules};
use tailcone_box::record::Frame;
use tailcone_box::write::Word;

use crate::arch::{self, FRAME_POINTER, Interrupted, RETURN_ADDRESS, STACK_POINTER};
use crate::thread::Thread;
use crate::vm;
use image::Image;
use interpret::{FrameKind, Registers, Stop};
use memory::StackMemory;
use modules::{Module, Verified};
use rules::{Base, Rule};
use sprint::Sprint;
pub(crate) use sprint::Trail;

/// Bounds a walk through hidden frames, which take no room in the output.
const MAX_HIDDEN_FRAMES: usize = 64;

/// Writes the caller's stack into `out` as [`Frame`]s, innermost first, and gives their number.
///
/// The last word of `out` is kept for [`Frame::CUT`], which follows the frames if outer ones are missing. It is public so that
/// the benchmark can time a walk alone.
#[inline(always)]
pub fn capture(out: &[Word]) -> usize {
    capture_above(Floor(0), out)
}

/// A place in the outermost of the recorder's own frames. A stack starts with that frame's caller.
#[derive(Clone, Copy)]
pub(crate) struct Floor(u64);

impl Floor {
    /// Runs `record` with a floor in the calling function's frame, which must not be inlined.
    #[inline(always)]
    pub fn here<T>(record: impl FnOnce(Self) -> T) -> T {
        let marker = core::mem::MaybeUninit::<u64>::uninit();
        let result = record(Self(arch::opaque(marker.as_ptr().expose_provenance() as u64)));
        // The frame must outlive the call, which a tail call would not let it.
        core::hint::black_box(&marker);
        result
    }

    /// How far it is below the top of its thread's stack: the same on every thread that got there by the same calls.
    pub fn depth(self) -> u64 {
        Thread::current().stack.depth_of(self.0)
    }
}

#[inline(always)]
pub(crate) fn capture_above(floor: Floor, out: &[Word]) -> usize {
    crate::counters::STACK_WALKS.add();
    let here = arch::registers_here();
    match Thread::current().managed.take_request() {
        None => walk(&here, floor, out).0,
        Some(request) => request.write_stack(out, &|out| walk(&here, floor, out).0),
    }
}

/// Writes the stack that a signal interrupted, as [`capture`] does. Also gives the context of the signal that that
/// stack was itself handling, if any.
pub(crate) fn capture_interrupted(at: &Interrupted, out: &[Word]) -> (usize, Option<u64>) {
    let mut start = at.for_unwinding();
    // After a call to nowhere there is no table to go by, but the return address is still on top of the stack.
    let is_astray = at.fault_address == at.pc && Image::containing(at.pc).is_none();
    let return_address =
        StackMemory::around(at.sp).read(at.sp).filter(|&address| is_astray && Image::containing(address).is_some());
    let Some((return_address, [first, rest @ ..])) = return_address.map(|address| (address, out)) else {
        return walk(&start, Floor(0), out);
    };
    first.store(Frame::new(0, at.pc).0, Relaxed);
    (start[0].1, start[1].1) = (return_address, at.sp.wrapping_add(8));
    let (len, handled) = walk(&start, Floor(0), rest);
    (1 + len, handled)
}

/// The return address into the innermost code that is not the recorder's, as a [`Frame`].
#[inline(always)]
pub(crate) fn caller(floor: Floor) -> Frame {
    let out = [const { Word::new(0) }; 2];
    walk(&arch::registers_here(), floor, &out);
    Frame(out[0].load(Relaxed))
}

/// What a stack would have for an address in a module.
pub(crate) fn frame_at(address: u64) -> Option<Frame> {
    Some(Frame(address.wrapping_add(Module::of(&Image::containing(address)?)?.frame_offset)))
}

/// Whether a frame lies in the module that is now mapped from `start` on.
pub(crate) fn is_in_module(frame: Frame, start: u64) -> bool {
    Module::numbered(frame.module().into()).is_some_and(|module| module.start == start)
}

/// The frames written so far.
struct Output<'a> {
    /// Excludes the word that is kept for the mark.
    room: &'a [Word],
    len: usize,
    hidden: usize,
    /// Frames whose stack pointer is at or below this are the recorder's, until one is not.
    floor: u64,
    /// Where the kernel saved the context of the innermost signal that the walk has passed through.
    signal_context: Option<u64>,
}

impl Output<'_> {
    #[inline(always)]
    fn hides(&self, sp: u64, module: Option<&Module>) -> bool {
        (self.len == 0 && sp <= self.floor || module.is_some_and(|module| module.is_hidden))
            && self.hidden < MAX_HIDDEN_FRAMES
    }

    /// Adds the frame at `address`, unless there is no room for it.
    #[inline(always)]
    fn push(&mut self, address: u64, sp: u64, module: Option<&Module>) -> Result<(), Stop> {
        if self.hides(sp, module) {
            self.hidden += 1;
            return Ok(());
        }
        let frame = module.map_or(Frame::new(0, address).0, |module| address.wrapping_add(module.frame_offset));
        self.room.get(self.len).ok_or(Stop::Cut)?.store(frame, Relaxed);
        self.len += 1;
        Ok(())
    }
}

#[inline(never)]
fn walk(start: &[(gimli::Register, u64); 8], Floor(floor): Floor, out: &[Word]) -> (usize, Option<u64>) {
    let Some((_, room)) = out.split_last() else { return (0, None) };
    let [(_, pc), (_, sp), (_, fp), ..] = *start;
    let mut output = Output { room, len: 0, hidden: 0, floor, signal_context: None };
    let mut memory = StackMemory::around(sp);
    let mut stop = walk_with_rules(Position { next_instruction: pc, sp, fp }, &mut memory, &mut output);
    if stop == Stop::UnknownRegister {
        output = Output { room, len: 0, hidden: 0, floor, signal_context: None };
        stop = walk_with_all_registers(Registers::from(start), &mut memory, &mut output);
    }
    match out.get(output.len).filter(|_| stop != Stop::Outermost) {
        Some(mark) => {
            mark.store(Frame::CUT.0, Relaxed);
            // Code that is in no module has no unwind table, so it can only be the last frame.
            output.len.checked_sub(1).and_then(|last| out.get(last)).map(vm::name_if_compiled);
            (output.len + 1, output.signal_context)
        }
        None => (output.len, output.signal_context),
    }
}

/// What a walk by rules knows of a frame.
#[derive(Clone, Copy)]
struct Position {
    /// One past an address in the instruction that is running, as a return address is.
    next_instruction: u64,
    sp: u64,
    fp: u64,
}

#[inline(always)]
fn walk_with_rules(mut at: Position, memory: &mut StackMemory, output: &mut Output) -> Stop {
    let (mut verified, mut retraces) = (Verified::default(), true);
    loop {
        if output.len == output.room.len() && at.next_instruction != 0 {
            return Stop::Cut;
        }
        let address = at.next_instruction.wrapping_sub(1);
        let cached =
            Rule::cached(at.next_instruction).and_then(|rule| Some((rule, verified.module(rule.module(), address)?)));
        let stepped = match cached {
            Some((rule, module)) => {
                let written = output.len;
                if !output.hides(at.sp, Some(module)) {
                    let mut sprint = Sprint {
                        at: &mut at,
                        rule,
                        frame_offset: module.frame_offset,
                        memory: *memory,
                        room: output.room,
                    };
                    if retraces {
                        (output.len, retraces) = sprint.retrace(written);
                    }
                    if !retraces && output.len == written {
                        output.len = sprint.explore(written);
                    }
                }
                if output.len == written { step_by_rule(&mut at, rule, module, memory, output) } else { Ok(()) }
            }
            None => learn_and_step(&mut at, memory, output),
        };
        if let Err(stop) = stepped {
            return stop;
        }
    }
}

/// One step by a cached rule, wherever the frame lies.
fn step_by_rule(
    at: &mut Position,
    rule: Rule,
    module: &Module,
    memory: &mut StackMemory,
    output: &mut Output,
) -> Result<(), Stop> {
    output.push(at.next_instruction.wrapping_sub(1), at.sp, Some(module))?;
    let base = match rule.base() {
        Base::StackPointer => at.sp,
        Base::FramePointer => at.fp,
        Base::None => return Err(Stop::Outermost),
    };
    at.sp = base.wrapping_add(rule.frame_bytes());
    at.next_instruction = memory.read(at.sp.wrapping_sub(8)).ok_or(Stop::Cut)?;
    if rule.saved_fp_distance() != 0 {
        at.fp = memory.read(at.sp.wrapping_sub(rule.saved_fp_distance())).ok_or(Stop::Cut)?;
    }
    Ok(())
}

/// Steps through a frame that has no cached rule, and caches one if the frame is simple.
#[cold]
#[inline(never)]
fn learn_and_step(at: &mut Position, memory: &mut StackMemory, output: &mut Output) -> Result<(), Stop> {
    let known = [(RETURN_ADDRESS, at.next_instruction), (STACK_POINTER, at.sp), (FRAME_POINTER, at.fp)];
    let caller = step(&Registers::from(&known), memory, output)?;
    let get = |register| caller.get(register).ok_or(Stop::UnknownRegister);
    *at = Position { next_instruction: get(RETURN_ADDRESS)?, sp: get(STACK_POINTER)?, fp: get(FRAME_POINTER)? };
    Ok(())
}

/// For the few frames, such as the lazy binder's, that are found through some other saved register.
#[cold]
#[inline(never)]
fn walk_with_all_registers(mut registers: Registers, memory: &mut StackMemory, output: &mut Output) -> Stop {
    loop {
        match step(&registers, memory, output) {
            Ok(caller) => registers = caller,
            Err(stop) => return stop,
        }
    }
}

#[inline(never)]
fn step(registers: &Registers, memory: &mut StackMemory, output: &mut Output) -> Result<Registers, Stop> {
    let next_instruction = registers.get(RETURN_ADDRESS).ok_or(Stop::Cut)?;
    // Some coroutine libraries end their stacks with a null return address.
    let address = next_instruction.checked_sub(1).ok_or(Stop::Outermost)?;
    let image = Image::containing(address);
    let module = image.as_ref().and_then(Module::of);
    output.push(address, registers.get(STACK_POINTER).unwrap_or(u64::MAX), module)?;
    interpret::step(&image.ok_or(Stop::Cut)?, address, registers, memory, |kind| match (kind, module) {
        (FrameKind::Simple(rule), Some(module)) => rule.cache(next_instruction, module.number),
        (FrameKind::Signal, _) => output.signal_context = output.signal_context.or(registers.get(STACK_POINTER)),
        _ => {}
    })
}
