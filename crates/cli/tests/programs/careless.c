// Programs that get away with something, or restrict themselves, and that the recorder must not be the end of.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "common.h"

#define STACK_BYTES (64 << 10)

// About 0.2 s, with no system call.
SITE static void spin(void) {
    for (size_t round = 0; round < 400000000; round++) unknown(round);
}

SITE static void *churn(void *unused) {
    for (int round = 0; round < 2000; round++) free(used(malloc(60000)));
    return unused;
}

static void set_stack(void *start, size_t size) {
    stack_t wanted = {.ss_sp = start, .ss_size = size}, shown;
    CHECK(sigaltstack(&wanted, NULL) == 0 && sigaltstack(NULL, &shown) == 0);
    CHECK(shown.ss_sp == start && shown.ss_size == size && shown.ss_flags == 0);
}

SITE static void sets_local_stack(void) {
    char local[STACK_BYTES];
    set_stack(local, sizeof local);
}

SITE static void spin_beside(char *memory) {
    memset(memory, 7, STACK_BYTES), used(memory), spin();
    for (int index = 0; index < STACK_BYTES; index++) CHECK(memory[index] == 7);
}

static void signal_stack(const char *how) {
    char *memory = is(how, "unmapped") ? map_pages(STACK_BYTES, PROT_READ | PROT_WRITE) : malloc(STACK_BYTES);
    if (is(how, "local")) return sets_local_stack(), spin_beside(__builtin_alloca(unknown(STACK_BYTES)));
    set_stack(memory, is(how, "tiny") ? 2048 : STACK_BYTES);
    if (is(how, "freed")) free(memory);
    if (is(how, "unmapped")) munmap(memory, STACK_BYTES);
    spin_beside(malloc(STACK_BYTES));
}

static void *ignores_cancellation(void *ready) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL), pthread_barrier_wait(ready), pause();
    return NULL;
}

static void cancel(void) {
    pthread_t thread;
    pthread_barrier_t ready;
    pthread_barrier_init(&ready, NULL, 2), pthread_create(&thread, NULL, ignores_cancellation, &ready);
    pthread_barrier_wait(&ready), pthread_cancel(thread), spin();
}

static int ends[2];

static void *sends(void *unused) {
    CHECK(write(ends[0], calloc(1, 8 * MIB), 8 * MIB) == 8 * MIB);
    return unused;
}

static void *receives(void *unused) {
    char bytes[8];
    CHECK(recv(ends[0], bytes, 8, MSG_WAITALL) == 8);
    return unused;
}

// Two transfers stay half done until the input ends.
static void transfers(void) {
    pthread_t sender, receiver;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "half", 4) == 4);
    pthread_create(&sender, NULL, sends, NULL), pthread_create(&receiver, NULL, receives, NULL), usleep(200000);
    printf("%d\n", getpid()), fflush(stdout), getchar();
    CHECK(write(ends[1], "more", 4) == 4 && recv(ends[1], malloc(8 * MIB), 8 * MIB, MSG_WAITALL) == 8 * MIB);
    pthread_join(sender, NULL), pthread_join(receiver, NULL);
}

// The listed calls get one verdict, and all others the other.
static void restrict_to(const int *calls, int count, unsigned listed, unsigned others) {
    struct sock_filter code[256] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    for (int index = 0; index < count; index++)
        code[1 + index] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[index], count - index, 0);
    code[1 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    code[2 + count] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    struct sock_fprog program = {count + 3, code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
}

static void live_a_little(void) {
    pthread_t thread;
    int status;
    CHECK(pthread_create(&thread, NULL, churn, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (fork() == 0) churn(NULL), exit(0);
    CHECK(wait(&status) > 0 && status == 0);
    CHECK(dlclose(dlopen("libm.so.6", RTLD_NOW)) == 0 && signal(SIGSEGV, SIG_DFL) == SIG_DFL && !used(malloc(unknown(SIZE_MAX / 2))));
    munmap(map_pages(MIB, PROT_READ), MIB), spin();
}

// What the C library needs for that.
#define OWN_CALLS                                                                                                               \
    SYS_brk, SYS_clone, SYS_clone3, SYS_close, SYS_exit, SYS_exit_group, SYS_futex, SYS_getrandom, SYS_madvise, SYS_mmap,       \
        SYS_mprotect, SYS_munmap, SYS_newfstatat, SYS_fstat, SYS_openat, SYS_pread64, SYS_read, SYS_rseq, SYS_rt_sigaction,     \
        SYS_rt_sigprocmask, SYS_set_robust_list, SYS_wait4, SYS_write
#ifndef RECORDER_CALLS
#define RECORDER_CALLS
#endif

static void sandbox(const char *how) {
    const int allowed[] = {OWN_CALLS, RECORDER_CALLS}, timers[] = {SYS_timer_create, SYS_socket};
    if (is(how, "strict")) {
        churn(NULL);
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
        churn(NULL), spin(), syscall(SYS_exit, 0);
    }
    if (is(how, "allows") || is(how, "crashes")) restrict_to(allowed, sizeof allowed / sizeof *allowed, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    else restrict_to(timers, 2, is(how, "refuses") ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    live_a_little();
    if (is(how, "crashes")) *(volatile int *)unknown(0) = 1;
    if (is(how, "execs")) execl("/proc/self/exe", "careless", "live", NULL);
}

static void on_bus_error(int signal) { _exit(100 + signal); }

// It allocates until its input ends.
static void keeps_busy(const char *how) {
    if (is(how, "handles")) signal(SIGBUS, on_bus_error);
    churn(NULL), printf("%d\n", getpid()), fflush(stdout);
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 0) churn(NULL);
    live_a_little();
}

int main(int count, char **arguments) {
    const char *what = arguments[1], *how = count > 2 ? arguments[2] : "";
    if (is(what, "signal-stack")) signal_stack(how);
    if (is(what, "cancel")) cancel();
    if (is(what, "transfers")) transfers();
    if (is(what, "sandbox")) sandbox(how);
    if (is(what, "live")) live_a_little();
    if (is(what, "busy")) keeps_busy(how);
}
