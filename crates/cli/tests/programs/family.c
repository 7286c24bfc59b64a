// family SHAPE: processes that fork, exec and end in many ways.
#include <spawn.h>

#include "common.h"

SITE static void *inherited(void) { return used(malloc(10 * MIB)); }
SITE static void *freed_by_child(void) { return used(malloc(20 * MIB)); }
SITE static void *childs_own(void) { return used(malloc(30 * MIB)); }
SITE static void *before_exec(void) { return used(malloc(40 * MIB)); }
SITE static void *after_exec(void) { return used(malloc(50 * MIB)); }

static int status_of(pid_t child) {
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static void forks(void) {
    inherited();
    void *block = freed_by_child();
    const pid_t child = fork();
    if (child == 0) {
        free(block);
        childs_own();
        raise(SIGKILL);
    }
    CHECK(status_of(child) == SIGKILL);
}

static void execs(char *self) {
    before_exec();
    char *arguments[] = {self, "last", "1", "2", "3", "4", "5", "6", NULL};
    pid_t child = vfork();
    if (child == 0) {
        execv("/no/such/program", arguments);
        _exit(7);
    }
    CHECK(status_of(child) == 7 << 8);
    CHECK(posix_spawn(&child, self, NULL, NULL, arguments, environ) == 0 && status_of(child) == 3 << 8);
    CHECK(execl("/no/such/program", "a", "b", "c", "d", "e", "f", "g", (char *)NULL) == -1 && errno == ENOENT);
    execle(self, self, "last", "1", "2", "3", "4", "5", "6", (char *)NULL, environ);
}

static void *churn(void *unused) {
    for (;;) {
        free(used(malloc(MIB)));
        munmap(map_pages(4096, PROT_READ), 4096);
    }
    return unused;
}

// Forks while another thread is always in the middle of recording.
static void busy(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, churn, NULL) == 0);
    for (int time = 0; time < 100; time++) {
        const pid_t child = fork();
        if (child == 0) _exit(childs_own() == NULL || map_pages(MIB, PROT_READ) == NULL);
        CHECK(status_of(child) == 0);
    }
}

// A daemon that has no box yet when its parent ends, and works once the file `go` exists.
static void daemonizes(void) {
    CHECK(daemon(1, 0) == 0);
    for (int time = 0; time < 6000 && access("go", F_OK) != 0; time++) usleep(10000);
    childs_own();
}

int main(int count, char **arguments) {
    CHECK(count >= 2);
    if (is(arguments[1], "fork")) forks();
    if (is(arguments[1], "exec")) execs(arguments[0]);
    if (is(arguments[1], "busy")) busy();
    if (is(arguments[1], "daemon")) daemonizes();
    if (is(arguments[1], "last")) return after_exec() != NULL && count == 8 && is(arguments[7], "6") ? 3 : 1;
    return 0;
}
