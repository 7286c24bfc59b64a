// hoard THREADS MEGABYTES: that many threads live at once, and each holds that much in blocks that it never touches.
#include <pthread.h>
#include <stdlib.h>

enum { BLOCK = 100000, MAX_THREADS = 1000 };

static pthread_barrier_t everyone;
static void *volatile last;

static void *hold(void *megabytes) {
    for (long block = 0; block < atol(megabytes) * (1000000 / BLOCK); block++) last = malloc(BLOCK);
    pthread_barrier_wait(&everyone);
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t threads[MAX_THREADS];
    const int wanted = count == 3 ? atoi(arguments[1]) : 0;
    if (wanted < 1 || wanted > MAX_THREADS) return 2;
    pthread_barrier_init(&everyone, NULL, (unsigned)wanted);
    for (int index = 0; index < wanted; index++) pthread_create(&threads[index], NULL, hold, arguments[2]);
    for (int index = 0; index < wanted; index++) pthread_join(threads[index], NULL);
}
