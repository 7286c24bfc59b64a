// Built twice, with different names and frame sizes but with code of the same length.
#include "common.h"

SITE static void *NAME(size_t size) {
    char frame[FRAME];
    used(frame);
    return used(malloc(size));
}

void *entry(size_t size) { return used(NAME(size)); }
