// `paths COUNT DEPTH`: makes COUNT large allocations, each from a stack of its own that is DEPTH frames deep.
#include "common.h"

typedef void Step(uint64_t path, int depth);
static Step *const steps[4];

#define STEP(name)                                                                        \
    SITE static void name(uint64_t path, int depth) {                                     \
        depth == 0 ? free(used(malloc(MIB))) : steps[path & 3](path >> 2, depth - 1);     \
        unknown(path);                                                                    \
    }
STEP(north)
STEP(east)
STEP(south)
STEP(west)
static Step *const steps[4] = {north, east, south, west};

int main(int count, char **arguments) {
    CHECK(count == 3);
    for (long path = atol(arguments[1]); path > 0; path--) {
        north(path, atoi(arguments[2]));
        // The keeper gets time to save them.
        if (path % 1000 == 0) usleep(atoi(arguments[2]) * 100);
    }
}
