// Each site allocates 1 GiB in all, shared among three threads, beside a site that allocates far more.
#include "common.h"

enum { THREADS = 3, TURNS = 2048 / THREADS + 1 };
#define GAP (MIB / 2)

#define DEFINE_SITE(name) \
    SITE static void name(size_t size) { free(used(malloc(size))); }
DEFINE_SITE(tiny)
DEFINE_SITE(mixed)
DEFINE_SITE(on_beat)
DEFINE_SITE(off_beat)
DEFINE_SITE(huge)
DEFINE_SITE(noisy)

static void *work(void *first_seed) {
    unsigned seed = (unsigned)(uintptr_t)first_seed;
    size_t mixed_bytes = 0;
    for (size_t turn = 1; turn <= TURNS; turn++) {
        for (size_t bytes = 0; bytes < GAP; bytes += 32) tiny(32);
        // From 1 byte to 2 MiB, spread evenly over the powers of two.
        while (mixed_bytes < turn * GAP) {
            const size_t size = 1 + ((size_t)rand_r(&seed) % (2 * MIB) >> rand_r(&seed) % 21);
            mixed(size);
            mixed_bytes += size;
        }
        // Together these repeat with the mean gap, so a fixed stride would always land on the same one.
        for (int beat = 0; beat < 2; beat++) {
            on_beat(GAP / 2);
            off_beat(GAP / 2);
        }
        if (turn % 32 == 0) huge(turn == TURNS / 32 * 32 ? (TURNS - turn + 32) * GAP : 32 * GAP);
        for (int time = 0; time < 400; time++) noisy(100000);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    for (uintptr_t index = 0; index < THREADS; index++) CHECK(pthread_create(&threads[index], NULL, work, (void *)index) == 0);
    for (int index = 0; index < THREADS; index++) pthread_join(threads[index], NULL);
    return 0;
}
