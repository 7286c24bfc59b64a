// heaps SHAPE: shapes of heap that live memory must follow.
#include <sys/resource.h>

#include "common.h"

SITE static void *kept(size_t size) { return used(malloc(size)); }
SITE static void *dropped(size_t size) { return used(malloc(size)); }

// 100 GB, of which only the first page of each block is ever touched.
static void vast(void) {
    enum { BLOCKS = 100000 };
    static void *blocks[BLOCKS];
    for (int index = 0; index < BLOCKS; index++) CHECK((blocks[index] = index % 4 ? kept(1000000) : dropped(1000000)) != NULL);
    for (int index = 0; index < BLOCKS; index += 4) free(blocks[index]);
}

static void small_blocks(void) {
    for (size_t bytes = 0; bytes < GIB; bytes += 16000) {
        void *temporary = dropped(16000);
        kept(16000);
        free(temporary);
    }
}

SITE static void *at_depth(unsigned depth, size_t size) { return used(depth == 0 ? dropped(size) : at_depth(depth - 1, size)); }

// Threads free each other's blocks, from stacks that keep coming and going.
static void *swap_blocks(void *first_seed) {
    enum { SLOTS = 64 };
    static void *slots[SLOTS];
    unsigned seed = (unsigned)(uintptr_t)first_seed;
    for (int turn = 0; turn < (first_seed ? 100000 : SLOTS); turn++) {
        void *block = first_seed ? realloc(at_depth((unsigned)rand_r(&seed) % 40, 600), 1 + (size_t)rand_r(&seed) % 9000) : NULL;
        free(__atomic_exchange_n(&slots[first_seed ? rand_r(&seed) % SLOTS : turn], block, __ATOMIC_ACQ_REL));
    }
    return NULL;
}

static void *named_worker(void *number) {
    char name[16];
    snprintf(name, sizeof name, "worker-%d", (int)(uintptr_t)number);
    pthread_setname_np(pthread_self(), name);
    kept(MIB);
    usleep(200000);
    return NULL;
}

static void run_threads(int count, void *(*work)(void *)) {
    pthread_t threads[count];
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 16384);
    for (int index = 0; index < count; index++) CHECK(pthread_create(&threads[index], &small_stack, work, (void *)(uintptr_t)(index + 1)) == 0);
    for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
}

SITE static void last_straw(void) {
    while (used(malloc(24)) != NULL) {
    }
}

static void exhaust(void) {
    const struct rlimit limit = {.rlim_cur = 160 * MIB, .rlim_max = 160 * MIB};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    last_straw();
}

// Writes far more events than a box or a small spool holds, slowly enough for the keeper.
static void flood(void) {
    enum { EVENTS = 200000 };
    for (size_t index = 0; index < EVENTS; index++) {
        free(at_depth(30, MIB + index));
        if (index % 2000 == 0) usleep(10000);
    }
}

static void lock(void) {
    const struct rlimit limit = {.rlim_cur = 8 * MIB, .rlim_max = 8 * MIB};
    CHECK(setrlimit(RLIMIT_MEMLOCK, &limit) == 0 && setuid(65534) == 0 && mlockall(MCL_CURRENT) == 0);
    kept(MIB);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    if (is(arguments[1], "vast")) vast();
    if (is(arguments[1], "small")) small_blocks();
    if (is(arguments[1], "exhaust")) exhaust();
    if (is(arguments[1], "lock")) lock();
    if (is(arguments[1], "flood")) flood();
    if (is(arguments[1], "deep")) free(at_depth(300, 5 * MIB));
    if (is(arguments[1], "crowd")) run_threads(600, named_worker);
    if (is(arguments[1], "swap")) {
        run_threads(4, swap_blocks);
        swap_blocks(NULL);
    }
    return 0;
}
