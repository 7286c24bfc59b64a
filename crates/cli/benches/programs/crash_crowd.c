// Crashes beside 100 threads, after printing the time in nanoseconds. The benchmark adds the debug info.
#include "../../tests/programs/common.h"
#include <time.h>

#define THREADS 100

// Functions that call their argument, one in each of many compilation units.
extern void (*const entries[THREADS])(void (*)(void));
static pthread_barrier_t ready;

static void rest(void) {
    pthread_barrier_wait(&ready);
    for (;;) pause();
}

static void *work(void *index) {
    entries[(uintptr_t)index](rest);
    return NULL;
}

int main(void) {
    pthread_t thread;
    struct timespec now;
    pthread_barrier_init(&ready, NULL, THREADS + 1);
    for (uintptr_t index = 0; index < THREADS; index++) CHECK(pthread_create(&thread, NULL, work, (void *)index) == 0);
    pthread_barrier_wait(&ready);
    clock_gettime(CLOCK_REALTIME, &now);
    printf("%d\n%ld%09ld\n", getpid(), now.tv_sec, now.tv_nsec);
    fflush(stdout);
    *(volatile int *)unknown(0) = 1;
    return 0;
}
