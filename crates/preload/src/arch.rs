//! The hooks that only assembly can express, for x86-64.

/// Exports `dlopen` and the `execl` family.
#[macro_export]
macro_rules! export_trampolines {
    () => {
        $crate::export_trampolines!(list execl);
        $crate::export_trampolines!(list execlp);
        $crate::export_trampolines!(list execle);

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
