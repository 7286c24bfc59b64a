// holder ENDING [NUMBER]: holds 48 MiB in `cache` and 16 MiB in `buffers`, frees all of `scratch`, is refused once, and ends.
#include <sys/syscall.h>

#include "common.h"

SITE static void cache(void) {
    for (int block = 0; block < 48; block++) used(malloc(MIB));
}

SITE static void buffers(void) {
    for (int block = 0; block < 4; block++) used(calloc(4, MIB));
}

SITE static void scratch(void) {
    for (int block = 0; block < 2000; block++) free(used(malloc(100000 + 500 * (size_t)block)));
}

SITE static void greedy(void) { CHECK(used(malloc(unknown(GIB << 30))) == NULL); }

SITE static void glutton(void) {
    for (;;) used(memset(used(malloc(MIB)), 1, MIB));
}

int main(int count, char **arguments) {
    const char *ending = count > 1 ? arguments[1] : "exit";
    const int number = count > 2 ? atoi(arguments[2]) : 0;
    cache();
    scratch();
    buffers();
    greedy();
    if (is(ending, "_exit")) _exit(number);
    if (is(ending, "syscall")) syscall(SYS_exit_group, number);
    if (is(ending, "signal")) signal(number, SIG_DFL), raise(number);
    if (is(ending, "fault")) *(volatile int *)used(NULL) = 1;
    if (is(ending, "glutton")) glutton();
    if (is(ending, "unlink")) CHECK(unlink(arguments[0]) == 0);
    if (is(ending, "wait")) {
        printf("%d\n", getpid());
        fflush(stdout);
        CHECK(getchar() == EOF);
    }
    return number;
}
