//! Stepping from a frame to its caller by interpreting `.eh_frame`, with no heap.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, EndianSlice, Evaluation, EvaluationResult,
    EvaluationStorage, Location, NativeEndian, Piece, Register, RegisterRule, UnwindContext, UnwindContextStorage,
    UnwindExpression, UnwindSection, UnwindTableRow, Value,
};

use super::image::Image;
use super::memory::StackMemory;
use super::rules::{Base, Rule};
use crate::arch::{FRAME_POINTER, REGISTER_COUNT, RETURN_ADDRESS, STACK_POINTER};

type Bytes<'a> = EndianSlice<'a, NativeEndian>;
type Row = UnwindTableRow<usize, OnStack>;

/// Real expressions have a handful of operations, but they can loop.
const MAX_EXPRESSION_STEPS: u32 = 256;

/// Why a walk ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// The stack is whole.
    Outermost,
    /// There is no room, no table or no readable memory for the next frame.
    Cut,
    /// The table needs a register that this walk has not followed.
    UnknownRegister,
}

impl From<gimli::Error> for Stop {
    fn from(_: gimli::Error) -> Self {
        Self::Cut
    }
}

/// The frames that a walk wants to know of.
pub enum FrameKind {
    Simple(Rule),
    Signal,
}

/// The registers of one frame, as far as they are known. The return address register holds the frame's own
/// [`next_instruction`](super::Position::next_instruction).
#[derive(Clone)]
pub struct Registers {
    values: [u64; REGISTER_COUNT],
    known: u32,
}

impl Registers {
    pub fn from(known: &[(Register, u64)]) -> Self {
        let mut registers = Self { values: [0; REGISTER_COUNT], known: 0 };
        known.iter().for_each(|&(register, value)| registers.set(register, Some(value)));
        registers
    }

    pub fn get(&self, register: Register) -> Option<u64> {
        self.values.get(usize::from(register.0)).copied().filter(|_| self.known >> register.0 & 1 != 0)
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(slot) = self.values.get_mut(usize::from(register.0)) {
            *slot = value.unwrap_or(0);
            self.known = self.known & !(1 << register.0) | u32::from(value.is_some()) << register.0;
        }
    }
}

/// Sized for a signal frame, which saves every register, and for compilers' one level of remembered state.
struct OnStack;

impl UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); REGISTER_COUNT + 3];
    type Stack = [Row; 3];
}

impl<'a> EvaluationStorage<Bytes<'a>> for OnStack {
    type Stack = [Value; 8];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 0];
    type Result = [Piece<Bytes<'a>>; 1];
}

/// The caller's registers, for a frame of `image` that is running the instruction at `address`. `learn` gets the
/// frame's kind if it has one.
pub fn step(
    image: &Image,
    address: u64,
    registers: &Registers,
    memory: &mut StackMemory,
    learn: impl FnOnce(FrameKind),
) -> Result<Registers, Stop> {
    let index = image.unwind_index().ok_or(Stop::Cut)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index.as_ptr().addr() as u64);
    let index = EhFrameHdr::new(index, NativeEndian).parse(&bases, 8)?;
    let section_address = index.eh_frame_ptr().direct()?;
    let section = EhFrame::new(image.bytes_from(section_address).ok_or(Stop::Cut)?, NativeEndian);
    let bases = bases.set_eh_frame(section_address);
    let entry = index.table().ok_or(Stop::Cut)?.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)?;
    let mut context = UnwindContext::<usize, OnStack>::new_in();
    let row = entry.unwind_info_for_address(&section, &bases, &mut context, address)?;
    entry
        .is_signal_trampoline()
        .then_some(FrameKind::Signal)
        .or_else(|| simple_rule(row).map(FrameKind::Simple))
        .map(learn);

    let mut frame = FrameState { section, encoding: entry.cie().encoding(), registers, memory };
    let mut caller = frame.apply(row)?;
    if entry.is_signal_trampoline() {
        // A signal saves the address of the interrupted instruction itself, not of the one after it.
        caller.set(RETURN_ADDRESS, caller.get(RETURN_ADDRESS).map(|address| address.wrapping_add(1)));
    }
    Ok(caller)
}

fn simple_rule(row: &Row) -> Option<Rule> {
    match row.register(RETURN_ADDRESS)? {
        RegisterRule::Undefined => return Rule::new(Base::None, 0, 0),
        RegisterRule::Offset(-8) if row.register(STACK_POINTER).is_none() => {}
        _ => return None,
    }
    let saved_fp_distance = match row.register(FRAME_POINTER) {
        None | Some(RegisterRule::SameValue) => 0,
        Some(RegisterRule::Offset(offset @ ..0)) => offset.wrapping_neg(),
        _ => return None,
    };
    match *row.cfa() {
        CfaRule::RegisterAndOffset { register: STACK_POINTER, offset } => {
            Rule::new(Base::StackPointer, offset, saved_fp_distance)
        }
        CfaRule::RegisterAndOffset { register: FRAME_POINTER, offset } => {
            Rule::new(Base::FramePointer, offset, saved_fp_distance)
        }
        _ => None,
    }
}

struct FrameState<'a> {
    section: EhFrame<Bytes<'a>>,
    encoding: Encoding,
    registers: &'a Registers,
    memory: &'a mut StackMemory,
}

impl FrameState<'_> {
    fn apply(&mut self, row: &Row) -> Result<Registers, Stop> {
        match row.register(RETURN_ADDRESS) {
            Some(RegisterRule::Undefined) => return Err(Stop::Outermost),
            None => return Err(Stop::Cut),
            Some(_) => {}
        }
        let top = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => self.register(register)?.wrapping_add_signed(offset),
            CfaRule::Expression(expression) => self.evaluate(expression, None)?,
        };
        let mut caller = self.registers.clone();
        caller.set(STACK_POINTER, Some(top));
        for (register, rule) in row.registers() {
            caller.set(*register, self.saved_value(*register, rule, top));
        }
        Ok(caller)
    }

    fn register(&self, register: Register) -> Result<u64, Stop> {
        self.registers.get(register).ok_or(Stop::UnknownRegister)
    }

    fn saved_value(&mut self, register: Register, rule: &RegisterRule<usize>, top: u64) -> Option<u64> {
        match *rule {
            RegisterRule::SameValue => self.registers.get(register),
            RegisterRule::Offset(offset) => self.memory.read(top.wrapping_add_signed(offset)),
            RegisterRule::ValOffset(offset) => Some(top.wrapping_add_signed(offset)),
            RegisterRule::Register(other) => self.registers.get(other),
            RegisterRule::Expression(expression) => {
                let address = self.evaluate(expression, Some(top)).ok()?;
                self.memory.read(address)
            }
            RegisterRule::ValExpression(expression) => self.evaluate(expression, Some(top)).ok(),
            _ => None,
        }
    }

    #[inline(never)]
    fn evaluate(&mut self, expression: UnwindExpression<usize>, initial: Option<u64>) -> Result<u64, Stop> {
        let mut evaluation = Evaluation::<_, OnStack>::new_in(expression.get(&self.section)?.0, self.encoding);
        evaluation.set_max_iterations(MAX_EXPRESSION_STEPS);
        if let Some(initial) = initial {
            evaluation.set_initial_value(initial);
        }
        let mut state = evaluation.evaluate()?;
        loop {
            state = match state {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.memory.read(address).ok_or(Stop::Cut)?))?
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    // The linker's entry for its call stubs asks which instruction is running.
                    let value = self.register(register)?.wrapping_sub((register == RETURN_ADDRESS).into());
                    evaluation.resume_with_register(Value::Generic(value))?
                }
                _ => return Err(Stop::Cut),
            };
        }
        match evaluation.as_result() {
            [Piece { location: Location::Address { address }, .. }] => Ok(*address),
            _ => Err(Stop::Cut),
        }
    }
}
