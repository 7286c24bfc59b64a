// A program that uses the Boehm collector, with callbacks of its own.
#define GC_THREADS
#include <gc.h>
#include <setjmp.h>

#include "common.h"

static int collections_seen;
static jmp_buf out_of_memory;

static void count(GC_EventType event) { collections_seen += event == GC_EVENT_END; }

static void *jump_out(size_t size) { longjmp(out_of_memory, size != 0); }

SITE static void *small_objects(void *unused) {
    for (size_t made = 0; made < 256 * MIB; made += 48) used(GC_MALLOC(40));
    return unused;
}

SITE static void medium_objects(void) {
    for (size_t made = 0; made < 512 * MIB; made += 1000) used(GC_MALLOC_ATOMIC(1000));
}

SITE static void large_objects(void) {
    for (int turn = 0; turn < 40; turn++) used(GC_MALLOC_ATOMIC(8 * MIB + 1));
}

SITE static void *too_much(size_t size) { return used(GC_MALLOC_ATOMIC(size)); }

int main(void) {
    GC_set_on_collection_event(count);
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc);
    CHECK(GC_get_on_collection_event() == count);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, small_objects, NULL) == 0);
    small_objects(NULL);
    pthread_join(thread, NULL);
    GC_set_max_heap_size(200 * MIB);
    CHECK(too_much(GIB) == NULL);
    GC_set_oom_fn(jump_out);
    if (setjmp(out_of_memory) == 0) too_much(2 * GIB);
    medium_objects();
    large_objects();
    GC_gcollect();
    printf("%d\n", collections_seen);
}
