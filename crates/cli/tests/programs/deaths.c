// `deaths HOW`: dies in that way, beside three idle threads.
#include "common.h"
#include <assert.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static pthread_barrier_t ready;

SITE static void *idle(void *unused) {
    pthread_setname_np(pthread_self(), "idle");
    pthread_barrier_wait(&ready);
    for (;;) pause();
    return unused;
}

static inline __attribute__((always_inline)) void store_total(int *total) { *(volatile int *)total = 1; }

SITE static void null_write(void) {
    store_total((int *)unknown(16));
    used(NULL);
}

SITE static void read_only_write(void) { *(volatile char *)map_pages(4096, PROT_READ) = 1; }

SITE static void null_call(void) {
    ((void (*)(void))unknown(0))();
    used(NULL);
}

SITE static void past_file_end(void) {
    int file = open("short", O_RDWR | O_CREAT, 0600);
    unknown(*(volatile char *)mmap(NULL, 4096, PROT_READ, MAP_SHARED, file, 0));
}

SITE static void illegal(void) { __asm__ volatile("ud2"); }

SITE static void divide(void) { unknown(unknown(1) / unknown(0)); }

SITE static void breakpoint(void) { __asm__ volatile("int3; nop"); }

SITE static void forbidden_call(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpriority, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    unknown(getpriority(PRIO_PROCESS, 0));
}

SITE static void give_up(void) { abort(); }

SITE static void check_balance(int balance) { assert(balance >= 0); }

SITE static void free_twice(void) {
    void *block = used(malloc(24)), *again = used(block);
    free(block);
    free(again);
    used(NULL);
}

// malloc faults while it holds its lock.
SITE static void corrupt_heap(void) {
    void **block = used(malloc(2000)), **stale = used(block);
    used(malloc(2000));
    free(block);
    stale[1] = (void *)24;
    used(stale);
    used(malloc(3000));
}

SITE static int parse_value(int depth);
SITE static int parse_list(int depth) { return (int)unknown(parse_value(depth + 1)); }
SITE static int parse_value(int depth) { return depth < 0 ? 0 : (int)unknown(parse_list(depth)); }

static void *overflow(void *unused) {
    pthread_setname_np(pthread_self(), "worker-3");
    parse_value(0);
    return unused;
}

static void *race(void *unused) {
    pthread_barrier_wait(&ready);
    null_write();
    return used(unused);
}

static void run_threads(int count, void *(*work)(void *)) {
    pthread_t thread;
    for (int index = 0; index < count; index++) CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    pthread_barrier_wait(&ready);
}

SITE static void hoard(void) {
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){700 * MIB, 700 * MIB}) == 0);
    for (;;) *(volatile char *)used(malloc(MIB)) = 1;
}

static sigjmp_buf recovery;

static void recover(int signal) { siglongjmp(recovery, signal); }

static void say_goodbye(int signal) { CHECK(write(2, "goodbye\n", 8) == 8 && signal); }

static void raise_again(int number) {
    say_goodbye(number);
    signal(number, SIG_DFL);
    raise(number);
}

static void exit_calmly(int signal) { _exit(signal); }

static void handle(int signal, void (*handler)(int), int flags) {
    struct sigaction earlier;
    CHECK(sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &earlier) == 0);
    CHECK(earlier.sa_handler == SIG_DFL);
}

// A handler that itself faults, with the signal still blocked unless it asks otherwise.
static void fault_again(int signal) {
    say_goodbye(signal);
    null_write();
    used(NULL);
}

int main(int count, char **arguments) {
    const char *how = count > 1 ? arguments[1] : "";
    pthread_barrier_init(&ready, NULL, 4);
    run_threads(3, idle);
    usleep(20000);

    if (is(how, "recovered") || is(how, "recovered-then-real")) {
        handle(SIGSEGV, recover, 0);
        if (sigsetjmp(recovery, 1) == 0) read_only_write();
        signal(SIGSEGV, SIG_DFL);
        if (is(how, "recovered")) return 0;
    }
    if (is(how, "reraise")) handle(SIGSEGV, raise_again, 0);
    if (is(how, "one-shot")) handle(SIGSEGV, say_goodbye, SA_RESETHAND);
    if (is(how, "calm")) handle(SIGSEGV, exit_calmly, 0);
    if (is(how, "bad-handler")) handle(SIGABRT, fault_again, 0), give_up();
    if (is(how, "abort-handler")) handle(SIGABRT, say_goodbye, 0), give_up();
    if (is(how, "forked") && fork() != 0) return wait(NULL) < 0;
    if (is(how, "system")) return system("./deaths null") == 0;

    if (is(how, "read-only")) read_only_write();
    if (is(how, "null-call")) null_call();
    if (is(how, "bus")) past_file_end();
    if (is(how, "ill")) illegal();
    if (is(how, "fpe")) divide();
    if (is(how, "trap")) breakpoint();
    if (is(how, "sys")) forbidden_call();
    if (is(how, "abort")) give_up();
    if (is(how, "assert")) check_balance(-count);
    if (is(how, "double-free")) free_twice();
    if (is(how, "in-malloc")) corrupt_heap();
    if (is(how, "overflow")) parse_value(0);
    if (is(how, "thread-overflow")) run_threads(1, overflow);
    if (is(how, "race")) run_threads(3, race), pause();
    if (is(how, "exhaust")) hoard();
    null_write();
    return 0;
}
