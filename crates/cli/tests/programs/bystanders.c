// `bystanders HOW`: dies beside a thread that cannot give its stack at once.
#include "common.h"
#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>

static pthread_barrier_t ready;
static pthread_t main_thread;

SITE static void read_only_write(void) { *(volatile char *)map_pages(4096, PROT_READ) = 1; }

// libc would not block the signal that asks for stacks.
static void mask_all(int how) { CHECK(syscall(SYS_rt_sigprocmask, how, &(uint64_t){~0ul}, NULL, 8) == 0); }

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

// It stays runnable without answering, as a thread does that gets no CPU.
static void be_busy_when_asked(void) {
    mask_all(SIG_BLOCK);
    pthread_barrier_wait(&ready);
    for (uint64_t pending = 0; !(pending >> 32 & 1);) syscall(SYS_rt_sigpending, &pending, 8);
    for (double end = seconds() + 0.1; seconds() < end;) {}
}

SITE static void *late(void *unused) {
    be_busy_when_asked();
    mask_all(SIG_UNBLOCK);
    return used(unused);
}

static void *ending(void *unused) {
    be_busy_when_asked();
    syscall(SYS_exit, 0);
    return unused;
}

static void *deaf(void *unused) {
    mask_all(SIG_BLOCK);
    pthread_barrier_wait(&ready);
    for (;;) pause();
    return unused;
}

// It outlives the main thread, takes memory, writes a file, and waits for a line or the end of its input.
SITE static void *survivor(void *unused) {
    CHECK(pthread_join(main_thread, NULL) == 0);
    while (access("/proc/self/cwd", F_OK) == 0) usleep(1000);
    used(memset(used(malloc(64 * MIB)), 1, 64 * MIB));
    CHECK(write(open("ledger", O_WRONLY | O_CREAT, 0600), "1", 1) == 1);
    dprintf(1, "%d\n", getpid());
    getchar();
    read_only_write();
    return used(unused);
}

int main(int count, char **arguments) {
    const char *how = count > 1 ? arguments[1] : "";
    pthread_t thread;
    if (is(how, "main-ended")) {
        main_thread = pthread_self();
        CHECK(pthread_create(&thread, NULL, survivor, NULL) == 0);
        pthread_exit(NULL);
    }
    pthread_barrier_init(&ready, NULL, 2);
    CHECK(pthread_create(&thread, NULL, is(how, "late") ? late : is(how, "ending") ? ending : deaf, NULL) == 0);
    pthread_barrier_wait(&ready);
    read_only_write();
    return 0;
}
