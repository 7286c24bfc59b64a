//! A fault in words.

use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
use tailcone_box::record::Fault;

/// Linux keeps the first pages of every process unmapped.
const NULL_PAGES: u64 = 1 << 16;
const PAGE_FAULT_TRAP: u64 = 14;

/// Each signal's codes from 1 on, as sigaction(2) has them.
#[rustfmt::skip]
const CODES: [(i32, &[&str]); 5] = [
    (SIGSEGV, &["SEGV_MAPERR: nothing is mapped at the address", "SEGV_ACCERR: the mapping does not allow the access", "SEGV_BNDERR: out of bounds", "SEGV_PKUERR: a protection key forbids the access"]),
    (SIGBUS, &["BUS_ADRALN: the address is misaligned", "BUS_ADRERR: the mapped file has no such page", "BUS_OBJERR: a hardware error", "BUS_MCEERR_AR: a memory error", "BUS_MCEERR_AO: a memory error"]),
    (SIGILL, &["ILL_ILLOPC: an illegal opcode", "ILL_ILLOPN: an illegal instruction", "ILL_ILLADR: an illegal addressing mode", "ILL_ILLTRP: an illegal trap", "ILL_PRVOPC: a privileged opcode"]),
    (SIGFPE, &[
        "FPE_INTDIV: an integer division by zero, or one that overflows", "FPE_INTOVF: an integer overflow", "FPE_FLTDIV: a floating-point division by zero",
        "FPE_FLTOVF: a floating-point overflow", "FPE_FLTUND: a floating-point underflow", "FPE_FLTRES: an inexact floating-point result", "FPE_FLTINV: an invalid floating-point operation",
    ]),
    (SIGTRAP, &["TRAP_BRKPT: a breakpoint", "TRAP_TRACE: a single step"]),
];

fn register(fault: &Fault, name: &str) -> u64 {
    Fault::REGISTER_NAMES.iter().zip(fault.registers).find(|(known, _)| **known == name).map_or(0, |(_, value)| value)
}

/// Why the signal came to the process `pid`.
pub fn code(signal: i32, fault: &Fault, pid: u32) -> String {
    let known = CODES
        .iter()
        .find(|(number, _)| *number == signal)
        .and_then(|(_, codes)| codes.get((fault.code as usize).wrapping_sub(1)));
    match (fault.code, signal) {
        (Fault::HANDLED, _) => "raised by the program's own handler of a fault".into(),
        (..=0, _) if fault.value == pid.into() => "raised by the program itself".into(),
        (..=0, _) => format!("sent by process {}", fault.value),
        (_, SIGSYS) => format!("SYS_SECCOMP: a filter forbids system call {}", fault.value),
        (libc::SI_KERNEL, SIGTRAP) => "SI_KERNEL: a breakpoint instruction".into(),
        (libc::SI_KERNEL, _) => "SI_KERNEL: a protection fault, such as a wild or misaligned pointer".into(),
        (code, _) => known.map_or_else(|| format!("code {code}"), |&text| text.into()),
    }
}

/// How memory was touched, if the fault was about an address.
pub fn access(signal: i32, fault: &Fault) -> Option<&'static str> {
    const WRITE: u64 = 2;
    const FETCH: u64 = 16;
    let is_page_fault = fault.code > 0 && fault.code != libc::SI_KERNEL && register(fault, "trap") == PAGE_FAULT_TRAP;
    let error = register(fault, "error");
    (is_page_fault && (fault.is_stack_overflow || matches!(signal, SIGSEGV | SIGBUS))).then_some(
        if error & FETCH != 0 {
            "execute"
        } else if error & WRITE != 0 {
            "write"
        } else {
            "read"
        },
    )
}

/// What lies at the fault's address. `line` is its mapping's permissions and name, or empty if it has none.
pub fn place(fault: &Fault, line: Option<&str>) -> Option<String> {
    let (access, name) = line.and_then(|line| line.split_once(' ')).unwrap_or_default();
    Some(match (access.get(..3), name) {
        _ if fault.is_stack_overflow => "just past the end of the thread's stack".into(),
        (None, _) if fault.value == 0 => "null".into(),
        (None, _) if fault.value < NULL_PAGES => format!("{} bytes past null", fault.value),
        (None, _) => line.map(|_| "not mapped")?.into(),
        (Some(access), name) => {
            let kind = match access {
                "---" => "inaccessible",
                "r--" => "read-only",
                "r-x" => "read-only, executable",
                _ => "writable",
            };
            if name.is_empty() { format!("in {kind} anonymous memory") } else { format!("in {kind} memory of {name}") }
        }
    })
}

/// `name=value` for the general registers, with spaces between.
pub fn registers(fault: &Fault) -> String {
    let names = "rip rsp rbp eflags rax rbx rcx rdx rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split(' ');
    names.map(|name| format!("{name}={:#018x}", register(fault, name))).collect::<Vec<_>>().join(" ")
}
