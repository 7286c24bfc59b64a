// Asks every entry point for two large blocks of sizes of its own, frees the first, and then asks for the impossible.
#include <malloc.h>

#include "common.h"

SITE static void *ask(int entry_point, size_t size) {
    void *block = NULL;
    switch (entry_point) {
        case 0: return used(malloc(size));
        case 1: return used(calloc(size / 64, 64));
        case 2: return used(realloc(used(malloc(1)), size));
        case 3: return used(reallocarray(used(malloc(1)), size / 64, 64));
        case 4: errno = posix_memalign(&block, 64, size); return used(block);
        case 5: return used(aligned_alloc(64, size));
        case 6: return used(memalign(64, size));
        case 7: return used(valloc(size));
        default: return used(pvalloc(size));
    }
}

SITE static void *survives_failed_resize(void) { return used(malloc(3 * MIB)); }

int main(void) {
    // Taking the address gives a non-PIE program a stub of its own that stands for malloc.
    used((void *)(uintptr_t)malloc);
    for (int entry_point = 0; entry_point < 9; entry_point++) {
        errno = 0;
        free(ask(entry_point, MIB + 64 * (size_t)entry_point));
        CHECK(ask(entry_point, 2 * MIB + 64 * (size_t)entry_point) != NULL && errno == 0);
        CHECK(ask(entry_point, (GIB << 30) + 64 * (size_t)entry_point) == NULL && errno == ENOMEM);
    }
    CHECK(used(realloc(survives_failed_resize(), unknown(GIB << 31))) == NULL);
    CHECK(used(reallocarray(NULL, unknown(GIB << 10), GIB)) == NULL && errno == ENOMEM);
    return 0;
}
