// The main function of a C emitter: NAME THREADS COUNT. It prints what the Rust emitter does.
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 10, MAX_THREADS = 2 };

static inline void emit_one(uint64_t id, const char *customer);
static uint64_t per_round;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static void *emit_rounds(void *figures) {
    for (int round = 0; round < ROUNDS; round++) {
        const double start = now(CLOCK_MONOTONIC);
        for (uint64_t id = 0; id < per_round; id++) emit_one(id, "sixteen byte str");
        ((double *)figures)[round] = (now(CLOCK_MONOTONIC) - start) / (double)per_round;
    }
    return NULL;
}

static int measure(int count, char **arguments) {
    const int threads = count == 3 ? atoi(arguments[1]) : 0;
    if (threads < 1 || threads > MAX_THREADS) return 2;
    per_round = (uint64_t)atol(arguments[2]) / ROUNDS;
    pthread_t running[MAX_THREADS];
    double figures[MAX_THREADS * ROUNDS] = {0};
    const double cpu = now(CLOCK_PROCESS_CPUTIME_ID);
    for (int index = 0; index < threads; index++) pthread_create(&running[index], NULL, emit_rounds, figures + index * ROUNDS);
    for (int index = 0; index < threads; index++) pthread_join(running[index], NULL);
    qsort(figures, (size_t)(threads * ROUNDS), sizeof figures[0], ascending);
    printf("figure %f\ncpu %f\n", figures[threads * ROUNDS / 2], (now(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (double)(threads * ROUNDS * per_round));
    return 0;
}
