// malloc_loop THREADS PAIRS: with 1 GiB live, prints the nanoseconds that a malloc and free pair takes.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LIVE_BLOCK = 4000, LIVE_BLOCKS = (1 << 30) / LIVE_BLOCK, WINDOW = 256, ROUNDS = 10, MAX_THREADS = 8 };

static void *volatile live[LIVE_BLOCKS];
static long pairs;
static pthread_barrier_t round_start;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int ascending(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

// Each block lives for a while, so that addresses and sizes vary as a program's do.
static void *churn(void *median) {
    void *volatile window[WINDOW] = {0};
    size_t sizes[WINDOW];
    double rounds[ROUNDS];
    unsigned seed = 1;
    for (int index = 0; index < WINDOW; index++) sizes[index] = 16 + (size_t)rand_r(&seed) % 241;
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&round_start);
        const long count = pairs / ROUNDS;
        const double start = now();
        for (long pair = 0; pair < count; pair++) {
            free(window[pair & (WINDOW - 1)]);
            window[pair & (WINDOW - 1)] = malloc(sizes[pair & (WINDOW - 1)]);
        }
        rounds[round] = (now() - start) / (double)count;
    }
    qsort(rounds, ROUNDS, sizeof rounds[0], ascending);
    *(double *)median = rounds[ROUNDS / 2];
    return NULL;
}

int main(int count, char **arguments) {
    const int threads = count == 3 ? atoi(arguments[1]) : 0;
    if (threads < 1 || threads > MAX_THREADS) return 2;
    pairs = atol(arguments[2]);
    for (int index = 0; index < LIVE_BLOCKS; index++) live[index] = malloc(LIVE_BLOCK);
    pthread_t others[MAX_THREADS];
    double medians[MAX_THREADS], sum = 0;
    pthread_barrier_init(&round_start, NULL, (unsigned)threads);
    for (int index = 1; index < threads; index++) pthread_create(&others[index], NULL, churn, &medians[index]);
    churn(&medians[0]);
    for (int index = 1; index < threads; index++) pthread_join(others[index], NULL);
    for (int index = 0; index < threads; index++) sum += medians[index];
    printf("figure %f\n", sum / threads);
    return 0;
}
