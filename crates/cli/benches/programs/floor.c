// The least that a preloaded heap profiler must do: count bytes, see each null, and look each freed block up. It records nothing.
#include <stddef.h>
#include <stdint.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

static __thread __attribute__((tls_model("initial-exec"))) size_t budget;
static volatile unsigned char sampled[1 << 21];
static volatile size_t noticed;

static inline void count(size_t size) {
    if (__builtin_expect(__builtin_sub_overflow(budget, size, &budget), 0)) budget = 512 << 10;
}

static inline void look_up(const void *block) {
    if (__builtin_expect(sampled[((uintptr_t)block >> 9) % sizeof sampled], 0)) noticed = 1;
}

static inline void *checked(void *block, size_t size) {
    if (__builtin_expect(!block, 0)) noticed = size;
    return block;
}

void *malloc(size_t size) {
    count(size);
    return checked(__libc_malloc(size), size);
}

void *calloc(size_t items, size_t size) {
    count(items * size);
    return checked(__libc_calloc(items, size), size);
}

void *realloc(void *block, size_t size) {
    look_up(block);
    count(size);
    return checked(__libc_realloc(block, size), size);
}

void free(void *block) {
    look_up(block);
    __libc_free(block);
}
