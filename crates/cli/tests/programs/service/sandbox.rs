//! A seccomp filter that kills at a call which the recorder makes for every thread.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_STMT};

pub fn enter() {
    // SAFETY: the filter outlives the call.
    unsafe {
        let mut code = [
            BPF_STMT((BPF_LD | BPF_ABS) as u16, 0),
            libc::BPF_JUMP((BPF_JMP | BPF_JEQ) as u16, libc::SYS_timer_create as u32, 0, 1),
            BPF_STMT(BPF_RET as u16, libc::SECCOMP_RET_KILL_PROCESS),
            BPF_STMT(BPF_RET as u16, libc::SECCOMP_RET_ALLOW),
        ];
        let program = libc::sock_fprog { len: 4, filter: code.as_mut_ptr() };
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program), 0);
    }
}
