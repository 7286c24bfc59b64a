//! The hooks that only assembly can express, for x86-64.

/// Exports `dlopen`, `syscall` and the `execl` family.
#[macro_export]
macro_rules! export_trampolines {
    () => {
        $crate::export_trampolines!(list execl);
        $crate::export_trampolines!(list execlp);
        $crate::export_trampolines!(list execle);

        /// Calls such as `clone` and `vfork` must find no frame of ours in their way.
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn syscall() {
            ::core::arch::naked_asm!(
                ".cfi_startproc",
                "cmp edi, {futex}", "je {watched}",
                "cmp edi, {sigaction}", "je {watched}",
                "cmp edi, {seccomp}", "je {watched}",
                "cmp edi, {prctl}", "je {watched}",
                "jmp qword ptr [rip + {table} + {next}]",
                ".cfi_endproc",
                futex = const $crate::libc::SYS_futex,
                sigaction = const $crate::libc::SYS_rt_sigaction,
                seccomp = const $crate::libc::SYS_seccomp,
                prctl = const $crate::libc::SYS_prctl,
                watched = sym $crate::locks::watched_syscall,
                table = sym $crate::next::TABLE,
                next = const ::core::mem::offset_of!($crate::next::Table, syscall),
            )
        }

        /// The loader picks a search path by `dlopen`'s return address, so the hook must jump and not call.
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn dlopen() {
            ::core::arch::naked_asm!(
                ".cfi_startproc",
                "push rdi", "push rsi", "push rax",
                ".cfi_adjust_cfa_offset 24",
                "call {before}",
                "pop rsi", "pop rsi", "pop rdi",
                ".cfi_adjust_cfa_offset -24",
                "jmp rax",
                ".cfi_endproc",
                before = sym $crate::life::before_dlopen,
            )
        }
    };
    (list $name:ident) => {
        /// Moves the return address aside, and pushes the arguments in registers next to those on the stack.
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            ::core::arch::naked_asm!(
                "pop rax",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push rax",
                "call {with_array}",
                "pop rcx",
                "add rsp, 40",
                "push rcx",
                "ret",
                with_array = sym $crate::life::$name,
            )
        }
    };
}
