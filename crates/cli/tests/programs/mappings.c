// Each function leaves a known amount of anonymous memory mapped and accessible.
#include <fcntl.h>

#include "common.h"

#define WRITABLE (PROT_READ | PROT_WRITE)

SITE static void whole_8(void) { used(map_pages(8 * MIB, WRITABLE)); }

SITE static void unmapped_0(void) { CHECK(munmap(map_pages(9 * MIB, WRITABLE), 9 * MIB) == 0); }

SITE static void holed_7(void) {
    char *pages = map_pages(10 * MIB, WRITABLE);
    CHECK(munmap(pages + 2 * MIB, 3 * MIB) == 0);
}

SITE static void reserved_0(void) { used(map_pages(GIB, PROT_NONE)); }

SITE static void committed_3(void) {
    char *pages = map_pages(GIB, PROT_NONE);
    for (size_t offset = 0; offset < 5 * MIB; offset += 4096) CHECK(mprotect(pages + offset, 4096, WRITABLE) == 0);
    CHECK(mprotect(pages + MIB, 2 * MIB, PROT_NONE) == 0);
}

SITE static void *before_growth_0(void) { return used(map_pages(MIB, WRITABLE)); }

SITE static void grown_20(void *pages) { CHECK(mremap(pages, MIB, 20 * MIB, MREMAP_MAYMOVE) != MAP_FAILED); }

SITE static void covered_by_file_4(const char *path) {
    char *pages = map_pages(6 * MIB, WRITABLE);
    CHECK(mmap(pages, 2 * MIB, PROT_READ, MAP_PRIVATE | MAP_FIXED, open(path, O_RDONLY), 0) == pages);
}

SITE static void many_small_2(void) {
    enum { COUNT = 1024 };
    static void *pages[COUNT];
    for (int index = 0; index < COUNT; index++) pages[index] = map_pages(4096, WRITABLE);
    for (int index = 0; index < COUNT; index += 2) CHECK(munmap(pages[index], 4096) == 0);
}

SITE static void *racing_0(void *unused) {
    for (int turn = 0; turn < 20000; turn++) CHECK(munmap(map_pages(8192, WRITABLE), 8192) == 0);
    return unused;
}

SITE static void heap_0(void) { used(malloc(32 * MIB)); }

int main(int count, char **arguments) {
    CHECK(count == 1);
    whole_8();
    unmapped_0();
    holed_7();
    reserved_0();
    committed_3();
    grown_20(before_growth_0());
    covered_by_file_4(arguments[0]);
    many_small_2();
    heap_0();
    pthread_t threads[3];
    for (int index = 0; index < 3; index++) pthread_create(&threads[index], NULL, racing_0, NULL);
    for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
    CHECK(mmap(NULL, GIB << 30, WRITABLE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED && errno == ENOMEM);
    return 0;
}
