// `waits SCENARIO`: threads that wait for locks, use the processor, sit in system calls or do slow I/O.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

#include "common.h"

typedef void *(*Work)(void *);

static pthread_t start(const char *name, Work work, void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0);
    pthread_setname_np(thread, name);
    return thread;
}

static long millis_of(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static long cpu_millis(void) { return millis_of(CLOCK_THREAD_CPUTIME_ID); }

// It seldom reads its CPU clock: on a busy machine that would end its turns before the ticks at which timers fire.
static inline __attribute__((always_inline)) void burn(long millis) {
    for (const long end = cpu_millis() + millis; (millis = end - cpu_millis()) > 0;)
        for (const long soonest = millis_of(CLOCK_MONOTONIC) + millis; millis_of(CLOCK_MONOTONIC) < soonest;)
            for (size_t turn = 0; turn < 100000; turn++) unknown(turn);
}

static void announce(void) {
    printf("%d\n", getpid());
    fflush(stdout);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t begun;

SITE static void *wants_mutex(void *unused) {
    sem_post(&begun);
    errno = 77;
    CHECK(pthread_mutex_lock(&mutex) == 0 && errno == 77 && pthread_mutex_unlock(&mutex) == 0);
    return unused;
}

SITE static void *wants_to_read(void *unused) {
    sem_post(&begun);
    CHECK(pthread_rwlock_rdlock(&rwlock) == 0 && pthread_rwlock_unlock(&rwlock) == 0);
    return unused;
}

SITE static void *wants_to_write(void *unused) {
    sem_post(&begun);
    CHECK(pthread_rwlock_wrlock(&rwlock) == 0 && pthread_rwlock_unlock(&rwlock) == 0);
    return unused;
}

SITE static void *idles(void *unused) {
    pthread_mutex_lock(&other);
    sem_post(&begun);
    pthread_cond_wait(&condition, &other);
    pthread_mutex_unlock(&other);
    return unused;
}

static pthread_t hold_up(const char *name, Work work) {
    const pthread_t thread = start(name, work, NULL);
    sem_wait(&begun);
    usleep(150000);
    return thread;
}

static void contend(void) {
    pthread_mutex_lock(&mutex);
    const pthread_t thread = hold_up("locker", wants_mutex);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
}

static void locks(void) {
    printf("%lu\n", (unsigned long)&mutex);
    contend();
    pthread_rwlock_wrlock(&rwlock);
    pthread_t thread = hold_up("reader", wants_to_read);
    pthread_rwlock_unlock(&rwlock);
    pthread_join(thread, NULL);
    pthread_rwlock_rdlock(&rwlock);
    thread = hold_up("writer", wants_to_write);
    pthread_rwlock_unlock(&rwlock);
    pthread_join(thread, NULL);
    thread = hold_up("idler", idles);
    pthread_cond_signal(&condition);
    pthread_join(thread, NULL);
}

SITE static void *burns_long(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    burn(1200);
    return unused;
}

SITE static void *burns_briefly(void *unused) {
    burn(400);
    return unused;
}

SITE static void *burns_in_kernel(void *unused) {
    const int zeros = open("/dev/zero", O_RDONLY);
    void *buffer = map_pages(64 * MIB, PROT_READ | PROT_WRITE);
    while (cpu_millis() < 600) CHECK(read(zeros, buffer, 64 * MIB) > 0);
    printf("%ld\n", cpu_millis());
    return unused;
}

// It is often in the kernel, on its way to sleep, when its timer runs out.
SITE static void *naps(void *unused) {
    const int epoll = epoll_create1(0);
    const struct timespec moment = {0, 1};
    struct epoll_event event;
    for (int turn = 0; cpu_millis() < 150; turn++) {
        CHECK(nanosleep(&moment, NULL) == 0 && ppoll(NULL, 0, &moment, NULL) == 0);
        CHECK(turn % 16 || epoll_wait(epoll, &event, 1, 1) == 0);
    }
    return unused;
}

static void cpu(void) {
    const pthread_t threads[] = {start("long", burns_long, NULL), start("brief", burns_briefly, NULL),
                                 start("kernel", burns_in_kernel, NULL), start("napper", naps, NULL)};
    for (size_t index = 0; index < 4; index++) pthread_join(threads[index], NULL);
    if (fork() == 0) _exit(burns_briefly(NULL) != NULL);
    CHECK(wait(NULL) > 0);
}

static volatile sig_atomic_t own_ticks, cleanups;

static void count_tick(int signal) { own_ticks += signal == SIGPROF; }

static void clean_up(void *unused) { cleanups += unused == NULL; }

static void *waits_to_be_cancelled(void *unused) {
    char byte;
    int ends[2];
    pthread_cleanup_push(clean_up, NULL);
    CHECK(pipe(ends) == 0 && sem_post(&begun) == 0 && read(ends[0], &byte, 1) == 2);
    pthread_cleanup_pop(0);
    return unused;
}

// The program has its own uses for signals and timers.
static void neighbours(void) {
    for (int turn = 0; turn < 3; turn++) {
        void *result;
        const pthread_t thread = hold_up("cancelled", waits_to_be_cancelled);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    const struct itimerval often = {{0, 10000}, {0, 10000}}, never = {{0, 0}, {0, 0}};
    signal(SIGPROF, count_tick);
    setitimer(ITIMER_PROF, &often, NULL);
    burns_briefly(NULL);
    setitimer(ITIMER_PROF, &never, NULL);
    CHECK(cleanups == 3 && own_ticks >= 10 && own_ticks <= 70);
    const unsigned long by_default[4] = {0};
    CHECK(syscall(SYS_rt_sigaction, 32, by_default, NULL, 8) == 0);
    burn(100);
}

static void *answers_late(void *listener) {
    const int peer = accept(*(int *)listener, NULL, NULL);
    usleep(100000);
    CHECK(write(peer, "hello", 5) == 5);
    return NULL;
}

SITE static void slow_io(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int client = socket(AF_INET, SOCK_STREAM, 0), file = open("data.bin", O_RDWR | O_CREAT, 0600);
    CHECK(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (void *)&address, &size) == 0 && connect(client, (void *)&address, size) == 0);
    start("server", answers_late, &listener);
    char bytes[777] = {0};
    CHECK(recv(client, bytes, sizeof bytes, 0) == 5 && send(client, bytes, 3, 0) == 3);
    CHECK(write(file, bytes, 777) == 777 && fdatasync(file) == 0 && pread(file, bytes, 700, 0) == 700 && read(file, bytes, 1) == 0);
    CHECK(read(-1, bytes, 1) == -1 && errno == EBADF);
    printf("%d\n", ntohs(address.sin_port));
}

static int done[2];

#define BLOCKED(name, call) \
    SITE static void *name(void *unused) { return sem_post(&begun), CHECK(call), unused; }

static int epoll_on_done(void) {
    const int epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(epoll, EPOLL_CTL_ADD, done[0], &event) == 0 && epoll_wait(epoll, &event, 1, 600000) == 1;
}

static int select_on_done(void) {
    fd_set wanted;
    FD_ZERO(&wanted);
    FD_SET(done[0], &wanted);
    return select(done[0] + 1, &wanted, NULL, NULL, NULL) == 1;
}

BLOCKED(in_poll, poll(&(struct pollfd){.fd = done[0], .events = POLLIN}, 1, -1) == 1)
BLOCKED(in_epoll, epoll_on_done())
BLOCKED(in_select, select_on_done())
BLOCKED(in_sleep, sleep(600) == 12345)
BLOCKED(in_pause, pause() == 12345)

SITE static void *spins(void *unused) {
    sem_post(&begun);
    while (poll(&(struct pollfd){.fd = done[0], .events = POLLIN}, 1, 0) == 0) burn(1);
    return unused;
}

// Every wait fails its check if it is interrupted.
static void hung(void) {
    const Work works[] = {in_poll, in_epoll, in_select, spins, wants_mutex, in_sleep, in_pause};
    pthread_t threads[7];
    CHECK(pipe(done) == 0 && pthread_mutex_lock(&mutex) == 0);
    for (size_t index = 0; index < 7; index++) threads[index] = start("stuck", works[index], NULL), sem_wait(&begun);
    usleep(100000);
    announce();
    CHECK(getchar() == EOF && write(done[1], "", 1) == 1 && pthread_mutex_unlock(&mutex) == 0);
    for (size_t index = 0; index < 5; index++) pthread_join(threads[index], NULL);
}

SITE static void leaks(void) { memset(used(malloc(4 * MIB)), 1, 4 * MIB); }

SITE static void fills_once(void) { used(malloc(100 * MIB)); }

SITE static void *swells(void) { return used(malloc(900 * MIB)); }

// Each line of input is a step, and is echoed once it is done.
static void steps(void) {
    void *swelling = NULL;
    announce();
    for (char line[32]; fgets(line, sizeof line, stdin); fputs(line, stdout), fflush(stdout)) {
        if (is(line, "contend\n")) contend();
        if (is(line, "burn\n")) burns_briefly(NULL);
        if (is(line, "leak\n")) leaks();
        if (is(line, "fill\n")) fills_once();
        if (is(line, "swell\n")) swelling = swells();
        if (is(line, "shrink\n")) free(swelling), swelling = NULL;
        if (is(line, "fail\n")) used(malloc(unknown((size_t)1 << 60)));
    }
}

int main(int count, char **arguments) {
    CHECK(count == 2 && sem_init(&begun, 0, 0) == 0);
    if (is(arguments[1], "locks")) locks();
    if (is(arguments[1], "cpu")) cpu();
    if (is(arguments[1], "neighbours")) neighbours();
    if (is(arguments[1], "io")) slow_io();
    if (is(arguments[1], "hung")) hung();
    if (is(arguments[1], "steps")) steps();
}
