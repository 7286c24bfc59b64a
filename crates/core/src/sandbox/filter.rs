//! What a seccomp filter may do to a system call, whatever its arguments.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W,
    sock_filter,
};

use crate::arch::AUDIT_ARCH;

/// A filter that takes more steps than this for one call is assumed to be fatal.
const MAX_STEPS: usize = 20_000;
const MAX_OPEN_BRANCHES: usize = 64;
const CLASS_BITS: u32 = 7;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Allowed,
    Refused,
    Fatal,
}

impl Fate {
    fn of(verdict: u32) -> Self {
        match verdict & libc::SECCOMP_RET_ACTION_FULL {
            libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG => Self::Allowed,
            libc::SECCOMP_RET_ERRNO => Self::Refused,
            _ => Self::Fatal,
        }
    }
}

/// Runs the filter, and takes both ways wherever it tests something that is not known.
pub fn worst_fate(filter: &[sock_filter], call: u32) -> Fate {
    let (mut branches, mut open) = ([(0, None); MAX_OPEN_BRANCHES], 0);
    let (mut next, mut value, mut worst): (usize, Option<u32>, _) = (0, None, Fate::Allowed);
    for _ in 0..MAX_STEPS {
        let Some(&sock_filter { code, jt, jf, k }) = filter.get(next) else { break };
        next += 1;
        match u32::from(code) {
            code if code == BPF_LD | BPF_W | BPF_ABS => {
                value = [(0, call), (4, AUDIT_ARCH)].iter().find(|field| field.0 == k).map(|field| field.1)
            }
            code if code == BPF_ALU | BPF_AND | BPF_K => value = value.map(|value| value & k),
            code if code == BPF_JMP | BPF_JA => next += k as usize,
            code if code & CLASS_BITS == BPF_JMP => {
                let holds = value.and_then(|value| match code & !CLASS_BITS {
                    BPF_JEQ => Some(value == k),
                    BPF_JGT => Some(value > k),
                    BPF_JGE => Some(value >= k),
                    BPF_JSET => Some(value & k != 0),
                    _ => None,
                });
                if holds.is_none() {
                    let Some(branch) = branches.get_mut(open) else { break };
                    (*branch, open) = ((next + usize::from(jt), value), open + 1);
                }
                next += usize::from(if holds == Some(true) { jt } else { jf });
            }
            code if code == BPF_RET | BPF_K => {
                worst = worst.max(Fate::of(k));
                let Some(&branch) = branches.get(open.wrapping_sub(1)) else { return worst };
                ((next, value), open) = (branch, open - 1);
            }
            code if code & CLASS_BITS == BPF_RET => break,
            _ => value = None,
        }
    }
    Fate::Fatal
}
