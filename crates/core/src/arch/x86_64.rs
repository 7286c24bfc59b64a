use core::arch::{asm, global_asm};

use gimli::{Register, X86_64};

use crate::thread::Thread;

pub const PAGE_BYTES: u64 = 4096;

/// DWARF's numbers for the registers that a fast walk follows.
pub const STACK_POINTER: Register = X86_64::RSP;
pub const FRAME_POINTER: Register = X86_64::RBP;
pub const RETURN_ADDRESS: Register = X86_64::RA;
/// The general registers and the return address.
pub const REGISTER_COUNT: usize = 17;

/// The cycle counter.
#[inline]
pub fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { core::arch::x86_64::_rdtsc() }
}

// An initial-exec thread-local. Rust's own are looked up through a call that costs more than sampling does, and that
// can itself call malloc.
global_asm!(
    ".pushsection .tbss.tailcone_thread,\"awT\",@nobits",
    ".globl tailcone_thread",
    ".hidden tailcone_thread",
    ".type tailcone_thread,@object",
    ".balign 16",
    "tailcone_thread:",
    ".zero {size}",
    ".size tailcone_thread,{size}",
    ".popsection",
    size = const size_of::<Thread>(),
);

#[inline(always)]
fn thread_offset() -> usize {
    let offset;
    // SAFETY: reads a constant that the loader has filled in.
    unsafe {
        asm!("mov {}, qword ptr [rip + tailcone_thread@GOTTPOFF]", out(reg) offset, options(pure, nomem, nostack, preserves_flags));
    }
    offset
}

/// The address of this thread's control block.
#[inline(always)]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI keeps the block's own address in its first word. The read is not `pure`, because a coroutine
    // may resume on another thread.
    unsafe { asm!("mov {}, qword ptr fs:[0]", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

/// This thread's state, all zeros at first.
#[inline(always)]
pub fn thread_state() -> *const Thread {
    core::ptr::with_exposed_provenance(thread_pointer().wrapping_add(thread_offset()))
}

/// Subtracts from the first word of this thread's state, wrapping, and says whether the word was large enough.
#[inline(always)]
pub fn spend_budget(bytes: usize) -> bool {
    // SAFETY: the word is this thread's own, and is a `Cell`.
    unsafe {
        asm!(
            "sub qword ptr fs:[{offset}], {bytes}",
            "jb {overdrawn}",
            offset = in(reg) thread_offset(),
            bytes = in(reg) bytes,
            overdrawn = label { return false },
            options(nostack),
        );
    }
    true
}

/// The registers that matter for unwinding from the caller of this function, each with its value.
#[inline(always)]
pub fn registers_here() -> [(Register, u64); 8] {
    let (pc, sp, bp, bx, r12, r13, r14, r15);
    // SAFETY: only copies registers. The outputs are named so that none lands on a register that is yet to be read.
    // Leaving out `nostack` makes the compiler set up the function's frame first.
    unsafe {
        asm!(
            "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", "mov rsi, rbx",
            "mov r8, r12", "mov r9, r13", "mov r10, r14", "mov r11, r15",
            out("rax") pc, out("rcx") sp, out("rdx") bp, out("rsi") bx,
            out("r8") r12, out("r9") r13, out("r10") r14, out("r11") r15,
            options(nomem, preserves_flags),
        );
    }
    with_numbers([pc, sp, bp, bx, r12, r13, r14, r15])
}

#[inline(always)]
fn with_numbers([pc, sp, bp, bx, r12, r13, r14, r15]: [u64; 8]) -> [(Register, u64); 8] {
    use X86_64 as R;
    [(R::RA, pc), (R::RSP, sp), (R::RBP, bp), (R::RBX, bx), (R::R12, r12), (R::R13, r13), (R::R14, r14), (R::R15, r15)]
}

/// The word before `base + bytes`. The load adds them itself, which a compiler would do a cycle earlier.
///
/// # Safety
/// The word is readable.
#[inline(always)]
pub unsafe fn load_last_word(base: u64, bytes: u64) -> u64 {
    let word;
    // SAFETY: the caller vouches for the address.
    unsafe {
        asm!("mov {}, qword ptr [{} + {} - 8]", lateout(reg) word, in(reg) base, in(reg) bytes, options(pure, readonly, nostack, preserves_flags))
    };
    word
}

/// The same value, of which the compiler then knows nothing. Unlike `black_box` it stays in its register.
#[inline(always)]
pub fn opaque(mut value: u64) -> u64 {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags)) };
    value
}

/// Asks the kernel whether eight bytes can be read.
///
/// `rt_sigprocmask` copies the new mask in before it looks at `how`. With an invalid `how` it changes nothing, and
/// fails with EINVAL if the copy worked and EFAULT if not.
pub fn is_readable(address: u64) -> bool {
    // SAFETY: the kernel reads the address safely, and the call has no effect.
    unsafe { system_call(libc::SYS_rt_sigprocmask, [u64::MAX, address, 0, 8, 0]) == -i64::from(libc::EINVAL) }
}

/// The calling thread's name, padded with zeros.
pub fn thread_name() -> [u64; 2] {
    let mut name = [0_u64; 2];
    // SAFETY: the kernel writes 16 bytes.
    unsafe {
        system_call(libc::SYS_prctl, [libc::PR_GET_NAME as u64, name.as_mut_ptr().expose_provenance() as u64, 0, 0, 0])
    };
    name
}

/// For the calls that rustix lacks, or offers only with a heap. It leaves `errno` alone.
///
/// # Safety
/// The arguments are valid for the call.
pub unsafe fn system_call(number: i64, arguments: [u64; 5]) -> i64 {
    let result;
    // SAFETY: the caller vouches for the call, and the kernel changes only the registers named here.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") arguments[0], in("rsi") arguments[1], in("rdx") arguments[2], in("r10") arguments[3], in("r8") arguments[4],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// Calls `sigaltstack`, which refuses while the stack pointer is in the present signal stack, with that out of the way.
///
/// # Safety
/// The stack is valid, and every signal is blocked.
pub unsafe fn replace_signal_stack_in_use(new: &libc::stack_t) -> bool {
    let result: i64;
    // SAFETY: nothing uses the stack while the pointer is null.
    unsafe {
        asm!(
            "mov rdx, rsp", "xor esp, esp", "syscall", "mov rsp, rdx",
            inlateout("rax") libc::SYS_sigaltstack => result, in("rdi") new, in("rsi") 0,
            out("rdx") _, out("rcx") _, out("r11") _,
        );
    }
    result == 0
}

/// What the kernel saves of a thread that it interrupts.
pub type SignalContext = libc::ucontext_t;

/// The facts in a signal's context that a crash needs.
pub struct Interrupted {
    /// In the order of [`Fault::REGISTER_NAMES`](tailcone_box::record::Fault::REGISTER_NAMES).
    pub registers: [u64; 22],
    pub pc: u64,
    pub sp: u64,
    /// The address of the thread's last page fault.
    pub fault_address: u64,
    /// The signals that the thread's last trap could have raised.
    pub trap_signals: &'static [libc::c_int],
}

impl Interrupted {
    pub fn of(context: &SignalContext) -> Self {
        let [registers @ .., fault_address] = context.uc_mcontext.gregs.map(|register| register as u64);
        let trap_signals: &[_] = match registers[libc::REG_TRAPNO as usize] {
            12..=14 | 17 => &[libc::SIGSEGV, libc::SIGBUS],
            6 => &[libc::SIGILL],
            0 | 16 | 19 => &[libc::SIGFPE],
            _ => &[],
        };
        Self {
            pc: registers[libc::REG_RIP as usize],
            sp: registers[libc::REG_RSP as usize],
            registers,
            fault_address,
            trap_signals,
        }
    }

    /// Whether the thread was in a system call. The instruction leaves its own end in `rcx`, and a restart steps back.
    pub fn is_in_system_call(&self) -> bool {
        matches!(self.registers[libc::REG_RCX as usize].wrapping_sub(self.pc), 0 | 2)
    }

    /// As from [`registers_here`].
    pub fn for_unwinding(&self) -> [(Register, u64); 8] {
        use libc::{REG_R12, REG_R13, REG_R14, REG_R15, REG_RBP, REG_RBX};
        let [bp, bx, r12, r13, r14, r15] =
            [REG_RBP, REG_RBX, REG_R12, REG_R13, REG_R14, REG_R15].map(|index| self.registers[index as usize]);
        with_numbers([self.pc.wrapping_add(1), self.sp, bp, bx, r12, r13, r14, r15])
    }
}

/// The kernel's `struct sigaction`: the handler, the flags, the restorer and the mask.
pub type KernelAction = [u64; 4];

/// Leaves the current stack for good, and runs `main(argument)` on the one that ends at `top`.
///
/// # Safety
/// `top` is the 16-byte-aligned end of memory that nothing else uses.
#[inline(always)]
pub unsafe fn continue_on_stack<T>(top: *mut u8, main: extern "C" fn(&T) -> !, argument: &T) -> ! {
    // SAFETY: the null return address ends any walk of the new stack.
    unsafe { asm!("mov rsp, {}", "push 0", "jmp {}", in(reg) top, in(reg) main, in("rdi") argument, options(noreturn)) }
}

/// Resumes what a signal interrupted, from any depth in its handler and from any stack.
///
/// # Safety
/// `context` is the one that the kernel gave the calling thread's handler.
pub unsafe fn return_from_signal(context: *mut SignalContext) -> ! {
    // SAFETY: the kernel expects the stack pointer at the context, as it is once the handler has returned.
    unsafe { asm!("mov rsp, {}", "syscall", in(reg) context, in("rax") libc::SYS_rt_sigreturn, options(noreturn)) }
}

/// Calls `work(argument)` on the stack that ends at `top`.
///
/// # Safety
/// As for [`continue_on_stack`].
#[inline(always)]
pub unsafe fn call_on_stack<T>(top: *mut u8, work: extern "C" fn(&T), argument: &T) {
    // SAFETY: the stack pointer is kept in a register that the callee preserves.
    unsafe {
        asm!("mov r12, rsp", "mov rsp, {}", "call {}", "mov rsp, r12", in(reg) top, in(reg) work, in("rdi") argument, out("r12") _, clobber_abi("C"))
    }
}

/// The kernel's action that calls `handler` on the signal stack, with every signal blocked.
pub fn action_for(handler: extern "C" fn(libc::c_int, *mut libc::siginfo_t, *mut SignalContext)) -> KernelAction {
    const SA_RESTORER: u64 = 0x0400_0000;
    #[unsafe(naked)]
    extern "C" fn restorer() {
        core::arch::naked_asm!("mov rax, {}", "syscall", const libc::SYS_rt_sigreturn)
    }
    let flags = (libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART) as u64 | SA_RESTORER;
    [handler as usize as u64, flags, restorer as *const () as u64, u64::MAX]
}

/// False on a thread whose thread pointer has been taken over, as by a Go program without cgo.
#[inline(always)]
pub fn has_libc_thread() -> bool {
    let again: usize;
    // SAFETY: glibc's control block points to itself twice, and Go's has as many words.
    unsafe { asm!("mov {}, qword ptr fs:[16]", out(reg) again, options(nostack, readonly, preserves_flags)) };
    again != 0 && again == thread_pointer()
}

/// A system call that a signal has made fail with EINTR.
pub struct BrokenCall<'a>(&'a mut [i64; 23]);

impl<'a> BrokenCall<'a> {
    pub fn in_context(context: &'a mut SignalContext) -> Option<Self> {
        let registers = &mut context.uc_mcontext.gregs;
        let has_returned = registers[libc::REG_RCX as usize] == registers[libc::REG_RIP as usize];
        (has_returned && registers[libc::REG_RAX as usize] == -i64::from(libc::EINTR)).then_some(Self(registers))
    }

    /// Its six arguments, the stack pointer and the next instruction, as in `/proc/PID/syscall`.
    pub fn state(&self) -> [u64; 8] {
        use libc::{REG_R8, REG_R9, REG_R10, REG_RDI, REG_RDX, REG_RIP, REG_RSI, REG_RSP};
        [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9, REG_RSP, REG_RIP]
            .map(|index| self.0[index as usize] as u64)
    }

    /// Its number, if the instruction before it loads that.
    pub fn number_in_code(&self) -> Option<i64> {
        let start = (self.0[libc::REG_RIP as usize] as u64).checked_sub(8).filter(|&start| is_readable(start))?;
        // SAFETY: the kernel has just read these bytes.
        match unsafe { load_last_word(start, 8) }.to_le_bytes() {
            [prefix, 0xb8, low, high, 0, 0, 0x0f, 0x05] if prefix & 0xf1 != 0x41 => {
                Some(u16::from_le_bytes([low, high]).into())
            }
            _ => None,
        }
    }

    /// Has the thread make the call again when the handler returns.
    pub fn repeat(self, number: i64) {
        self.0[libc::REG_RAX as usize] = number;
        self.0[libc::REG_RIP as usize] -= 2;
    }
}

/// The relocations that put a function's address in a global offset table: `R_X86_64_GLOB_DAT` and `R_X86_64_JUMP_SLOT`.
pub const IMPORT_RELOCATIONS: [u32; 2] = [6, 7];

/// `AUDIT_ARCH_X86_64`, as a seccomp filter sees it.
pub const AUDIT_ARCH: u32 = 0xc000_003e;

/// Stands for `syscall`. It jumps, since calls such as `clone` must find no frame of ours in their way.
#[unsafe(naked)]
pub unsafe extern "C" fn sifting_syscall() {
    core::arch::naked_asm!(
        ".cfi_startproc",
        "cmp edi, {seccomp}", "je {watched}@PLT",
        "cmp edi, {prctl}", "je {watched}@PLT",
        "mov r11, qword ptr [rip + {import}@GOTPCREL]",
        "jmp qword ptr [r11]",
        ".cfi_endproc",
        seccomp = const libc::SYS_seccomp,
        prctl = const libc::SYS_prctl,
        watched = sym crate::sandbox::watched_syscall,
        import = sym crate::sandbox::SYSCALL,
    )
}
