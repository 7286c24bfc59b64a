//! The inner loop of a walk, for as long as nothing is unusual: the rules are cached, the frames stay in one module, and
//! they lie in memory that is known to be readable. It makes no call, so all that it needs stays in registers.

use core::cell::Cell;
use core::hint::select_unpredictable;
use core::sync::atomic::Ordering::Relaxed;

use tailcone_box::write::Word;

use super::Position;
use super::memory::StackMemory;
use super::rules::{Base, Rule};
use crate::arch;
use crate::thread::Thread;

const TRAIL_LEN: usize = 64;

/// The sizes, in words, of the frames that a thread's last walk passed through.
///
/// Finding a frame takes its callee's rule, and finding the rule takes the frame, so a walk mostly waits for loads. Events
/// often come from where the last one did. Going by the trail, the processor can fetch many frames at once; each is still
/// read from the stack and checked against its rule, so the trail decides only how fast a walk is.
pub struct Trail([Cell<u8>; TRAIL_LEN]);

pub struct Sprint<'a> {
    pub at: &'a mut Position,
    /// The rule at `at`.
    pub rule: Rule,
    pub frame_offset: u64,
    pub memory: StackMemory,
    pub room: &'a [Word],
}

impl Sprint<'_> {
    /// Writes frames from `len` on while they match the trail. Gives the new length, and whether they still match.
    #[inline(never)]
    pub fn retrace(&mut self, len: usize) -> (usize, bool) {
        let mut matches = true;
        let len = self.run(len, |words, bytes| {
            let expected = 8 * u64::from(words.get());
            matches = arch::opaque(expected) == bytes;
            matches.then_some(expected)
        });
        (len, matches)
    }

    /// Writes frames from `len` on, and lays a new trail. Gives the new length.
    #[inline(never)]
    pub fn explore(&mut self, len: usize) -> usize {
        self.run(len, |words, bytes| {
            words.set((bytes / 8) as u8);
            Some(bytes)
        })
    }

    #[inline(always)]
    fn run(&mut self, start: usize, mut frame_bytes: impl FnMut(&Cell<u8>, u64) -> Option<u64>) -> usize {
        let Position { mut next_instruction, mut sp, fp } = *self.at;
        let (first, memory, room, to_frame) = (self.rule, self.memory, self.room, self.frame_offset.wrapping_sub(1));
        let (trail, mut rule, mut len) = (&Thread::current().trail.0, first, start);
        // Whether a frame saves the frame pointer is hard to predict, so its place is followed without a branch, and it
        // is read only when needed.
        let mut fp_address = 0;
        let read_fp = |address| if address == 0 { Some(fp) } else { memory.read_if_known(address) };
        while let Some(slot) = room.get(len) {
            let base = match rule.base() {
                Base::StackPointer => sp,
                Base::FramePointer if let Some(fp) = read_fp(fp_address) => fp,
                _ => break,
            };
            let Some(bytes) = frame_bytes(&trail[len % TRAIL_LEN], rule.frame_bytes()) else { break };
            let Some(return_address) = memory.read_last_word(base, bytes) else { break };
            slot.store(next_instruction.wrapping_add(to_frame), Relaxed);
            (next_instruction, sp, len) = (return_address, base.wrapping_add(bytes), len + 1);
            fp_address = select_unpredictable(
                rule.saved_fp_distance() != 0,
                sp.wrapping_sub(rule.saved_fp_distance()),
                fp_address,
            );
            match first.next_in_module(next_instruction) {
                Some(next) => rule = next,
                None => break,
            }
        }
        let Some(fp) = read_fp(fp_address) else { return start };
        *self.at = Position { next_instruction, sp, fp };
        len
    }
}
