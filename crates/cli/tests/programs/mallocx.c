// Mixes jemalloc's own entry points with the usual ones. Only the block of 5 MiB is left.
#include <jemalloc/jemalloc.h>

#include "common.h"

SITE static void mixes(void) {
    sdallocx(used(malloc(2 * MIB)), 2 * MIB, 0);
    dallocx(used(mallocx(3 * MIB, MALLOCX_ZERO)), 0);
    CHECK(used(rallocx(used(mallocx(4 * MIB, 0)), 5 * MIB, 0)) != NULL);
    CHECK(used(mallocx(unknown(GIB << 30), MALLOCX_ALIGN(64))) == NULL);
}

int main(void) { mixes(); }
