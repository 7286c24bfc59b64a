#include "common.h"

static inline __attribute__((always_inline)) void *inner(void) {
    return used(malloc(7 * MIB));  // line 4
}

SITE static void *outer(void) {
    return used(inner());  // line 8
}

int main(void) {
    return used(outer()) == NULL;  // line 12
}
