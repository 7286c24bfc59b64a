// A program that replaces malloc, and checks that libc's reallocarray still reaches it.
#include "common.h"

static _Alignas(16) char heap[8 * MIB];
static size_t top;

void *malloc(size_t size) { return heap + (top += (size + 31) / 16 * 16) - (size + 15) / 16 * 16; }
void free(void *block) { (void)block; }
void *calloc(size_t count, size_t size) { return used(malloc(count * size)); }
void *realloc(void *block, size_t size) { return block ? memmove(malloc(size), block, size) : malloc(size); }

int main(void) {
    const char *block = used(reallocarray(used(malloc(8)), 1, MIB));
    return !(block >= heap && block < heap + sizeof heap);
}
