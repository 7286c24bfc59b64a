// Allocates at the end of random paths through every kind of frame. For each block it prints the size and the stack that
// libgcc's unwinder sees: an offset for each frame of this program, and "-" for any other.
#include <dlfcn.h>
#include <unwind.h>

#include "common.h"

extern char __executable_start[];
static unsigned seed = 1;
static size_t next_size = MIB;
static int steps_left;

static _Unwind_Reason_Code print_frame(struct _Unwind_Context *context, void *skipped) {
    int is_exact = 0;
    char *address = (char *)_Unwind_GetIPInfo(context, &is_exact);
    Dl_info module;
    if (address == NULL || (*(int *)skipped)++ == 0) return _URC_NO_REASON;
    address -= !is_exact;
    if (dladdr(address, &module) && module.dli_fbase == __executable_start) {
        printf(" %#tx", address - __executable_start);
    } else {
        printf(" -");
    }
    return _URC_NO_REASON;
}

SITE static void leaf(void) {
    int skipped = 0;
    printf("%zu", ++next_size);
    _Unwind_Backtrace(print_frame, &skipped);
    printf("\n");
    free(used(malloc(next_size)));
}

void step(void);

SITE static void plain(void) {
    step();
    used(NULL);
}

SITE static void with_alloca(void) {
    used(__builtin_alloca(1 + (size_t)rand_r(&seed) % 3000));
    step();
    used(NULL);
}

SITE static void with_huge_frame(void) {
    char frame[100000];
    used(frame);
    step();
    used(frame);
}

// Realigning the stack as well makes the compiler describe the frame by an expression.
SITE static void realigned(void) {
    __attribute__((aligned(256))) char frame[256];
    used(frame);
    used(__builtin_alloca(1 + (size_t)rand_r(&seed) % 300));
    step();
    used(frame);
}

SITE static void saving_registers(void) {
    __asm__ volatile("xor %%ebx, %%ebx; xor %%ebp, %%ebp; xor %%r12d, %%r12d" ::: "rbx", "rbp", "r12");
    step();
    used(NULL);
}

// Finds its caller through rbx, as the lazy binder does.
void through_rbx(void);
__asm__(".text; through_rbx: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16;"
        "mov %rsp, %rbx; .cfi_def_cfa_register %rbx; sub $100, %rsp; and $-64, %rsp; call step;"
        "mov %rbx, %rsp; pop %rbx; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc");

static int compare(const void *left, const void *right) {
    step();
    return left < right;
}

SITE static void through_libc(void) {
    int pair[2] = {0};
    qsort(pair, 2, sizeof pair[0], compare);
}

static void on_signal(int signal) {
    (void)signal;
    step();
    used(NULL);
}

SITE static void through_signal(void) {
    raise(rand_r(&seed) % 2 ? SIGUSR1 : SIGUSR2);
    used(NULL);
}

SITE static void through_trap(void) { __asm__ volatile("int3; nop" ::: "memory"); }

SITE void step(void) {
    static void (*const kinds[])(void) = {plain,       with_alloca,  with_huge_frame, realigned,   saving_registers,
                                          through_rbx, through_libc, through_signal,  through_trap};
    if (steps_left-- == 0) {
        leaf();
    } else {
        kinds[(size_t)rand_r(&seed) % (sizeof kinds / sizeof kinds[0])]();
    }
    used(NULL);
}

static void *walk_paths(void *unused) {
    const stack_t signal_stack = {.ss_sp = map_pages(4 * MIB, PROT_READ | PROT_WRITE), .ss_size = 4 * MIB};
    CHECK(sigaltstack(&signal_stack, NULL) == 0);
    for (int path = 0; path < 500; path++) {
        steps_left = path % 14;
        step();
    }
    return unused;
}

int main(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGUSR2, &action, NULL);
    walk_paths(NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, walk_paths, NULL) == 0);
    return pthread_join(thread, NULL);
}
