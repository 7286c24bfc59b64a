// Prints the nanoseconds of one uncontended lock and unlock: `lock_loop mutex|read|write THREADED`.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { PAIRS = 30000000 };

static void *nothing(void *unused) { return unused; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int count, char **arguments) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_t thread;
    // glibc uses no atomic instruction until there has been a second thread.
    if (count != 3 || (strcmp(arguments[2], "1") == 0 && pthread_create(&thread, NULL, nothing, NULL))) return 2;
    const double start = now();
    if (strcmp(arguments[1], "mutex") == 0)
        for (int pair = 0; pair < PAIRS; pair++) pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex);
    if (strcmp(arguments[1], "read") == 0)
        for (int pair = 0; pair < PAIRS; pair++) pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock);
    if (strcmp(arguments[1], "write") == 0)
        for (int pair = 0; pair < PAIRS; pair++) pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock);
    printf("figure %f\n", (now() - start) / PAIRS);
}
