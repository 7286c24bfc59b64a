// Ordinary things that programs do, and that recorders are known to break. Each checks itself. It is a library too, so that
// a program that links the crate can call `hazard`.
#include <dirent.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "common.h"

SITE static void *allocate(void *unused) {
    free(used(malloc(2 * MIB)));
    return unused;
}

SITE static void spin(long millis) {
    for (clock_t end = clock() + millis * 1000; clock() < end;)
        for (int round = 0; round < 100000; round++) unknown(round);
}

static void expect_exit(pid_t child, int code) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == code);
}

static void on_thread(void *(*work)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static int lines_in(const char *path) {
    FILE *file = fopen(path, "r");
    int lines = 0;
    for (int letter; file && (letter = fgetc(file)) != EOF;) lines += letter == '\n';
    return file ? fclose(file), lines : 0;
}

SITE static void crash(void) { *(volatile int *)unknown(0) = 1; }

static void children(void) {
    pid_t child = vfork();
    if (child == 0) execl("/no/such", "such", NULL), _exit(7);
    expect_exit(child, 7);
    if ((child = vfork()) == 0) execl("/bin/true", "true", NULL), _exit(1);
    expect_exit(child, 0);
    CHECK(posix_spawn(&child, "/no/such", NULL, NULL, (char *[]){"such", NULL}, environ) == ENOENT);
    if ((child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) allocate(NULL), _exit(8);
    expect_exit(child, 8);
    if ((child = fork()) == 0) spin(100), exit(9);
    expect_exit(child, 9);
    CHECK(waitpid(-1, NULL, __WALL) == -1 && errno == ECHILD);
}

static void single_thread(void) {
    allocate(NULL), spin(30);
    // EINVAL would mean that there is another thread.
    CHECK(unshare(CLONE_NEWUSER) == 0 || errno != EINVAL);
}

static void churn(void) {
    on_thread(allocate);
    int mappings = lines_in("/proc/self/maps"), timers = lines_in("/proc/self/timers");
    for (int count = 0; count < 10000; count++) on_thread(allocate);
    CHECK(lines_in("/proc/self/maps") < mappings + 50 && lines_in("/proc/self/timers") == timers);
}

static pthread_barrier_t everyone;

static void *joins_crowd(void *unused) { return allocate(unused), pthread_barrier_wait(&everyone), unused; }

static void crowd(void) {
    static pthread_t threads[10000];
    pthread_attr_t small;
    pthread_attr_init(&small), pthread_attr_setstacksize(&small, 64 << 10), pthread_barrier_init(&everyone, NULL, 10000);
    for (int index = 0; index < 10000; index++) CHECK(pthread_create(&threads[index], &small, joins_crowd, NULL) == 0);
    for (int index = 0; index < 10000; index++) pthread_join(threads[index], NULL);
}

static char *early;
__attribute__((constructor(101))) static void before_main(void) { early = strdup("early"); }

static pthread_key_t key;

// It runs in every round of destructors, so also after the recorder's.
static void destructor(void *block) { free(block), pthread_setspecific(key, malloc(MIB)); }

static void *has_destructor(void *unused) { return pthread_setspecific(key, malloc(MIB)), unused; }

static void life_stages(void) {
    char *grown = realloc(early, 3 * MIB);
    CHECK(is(grown, "early"));
    free(grown), pthread_key_create(&key, destructor);
    for (int count = 0; count < 50; count++) on_thread(has_destructor);
}

static void errno_stays(void) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    for (clock_t end = clock() + 300000; clock() < end;) {
        errno = 4242;
        for (int size = 1; size < 100000; size += 997) free(used(realloc(malloc(size), 2 * size)));
        munmap(map_pages(MIB, PROT_READ), MIB), pthread_mutex_lock(&lock), pthread_mutex_unlock(&lock);
        CHECK(errno == 4242);
    }
}

static void slow_fork(void) {
    memset(map_pages(400 * MIB, PROT_READ | PROT_WRITE), 1, 400 * MIB);
    for (int count = 0; count < 10; count++) {
        pid_t child = fork();
        if (child == 0) _exit(0);
        expect_exit(child, 0);
    }
}

static void *loads_and_unwinds(void *unused) {
    void *frames[32];
    for (int count = 0; count < 1000; count++) CHECK(dlclose(dlopen("libresolv.so.2", RTLD_NOW)) == 0 && backtrace(frames, 32) > 1);
    return unused;
}

static void loader(void) {
    pthread_t other;
    pthread_create(&other, NULL, loads_and_unwinds, NULL), loads_and_unwinds(NULL), pthread_join(other, NULL);
    // It is found only through the caller's own search path.
    CHECK(dlopen("libbeside.so", RTLD_NOW));
}

static void no_descriptors(void) {
    while (dup(0) >= 0 || errno != EMFILE) setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32});
    on_thread(allocate);
    pid_t child = fork();
    if (child == 0) allocate(NULL), exit(0);
    expect_exit(child, 0);
}

// Every low descriptor is then a file of the program's own, which must stay empty.
static void reused_descriptors(void) {
    for (int file = 0; file < 1024; file++) close(file);
    for (int file = 0; file < 40; file++) CHECK(open("own", O_WRONLY | O_CREAT, 0600) == file);
    on_thread(allocate);
    for (int file = 0; file < 40; file++) CHECK(fcntl(file, F_GETFD) == 0);
    CHECK(dup(0) == 40);
    crash();
}

static void lost_environment(void) {
    for (char **variable = environ; *variable; variable++) memset(*variable, 'x', strlen(*variable));
    CHECK(clearenv() == 0 && chdir("/") == 0);
    on_thread(allocate), crash();
}

static void confined(void) {
    CHECK(chroot("beside") == 0 && chdir("/") == 0 && setgid(65534) == 0 && setuid(65534) == 0);
    on_thread(allocate), crash();
}

static void handler_removed(void) { signal(SIGSEGV, SIG_DFL), crash(); }

void hazard(const char *name) {
#define CASE(function) if (is(name, #function)) return function(), (void)allocate(NULL);
    CASE(children) CASE(single_thread) CASE(churn) CASE(crowd) CASE(life_stages) CASE(errno_stays) CASE(slow_fork) CASE(loader)
    CASE(no_descriptors) CASE(reused_descriptors) CASE(lost_environment) CASE(confined) CASE(handler_removed)
    CHECK(!"there is such a hazard");
}

int main(int count, char **arguments) { hazard(strdup(arguments[count - 1])); }
