// `troubled well|unwell ROUNDS [SCALE]`: a service that allocates, and when unwell also leaks, queues for a lock and crashes.
#include "common.h"

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;

SITE static void parse_request(void) {
    for (int count = 0; count < 1000; count++) free(used(malloc(2000)));
}

SITE static void render_page(int scale) {
    for (int count = 0; count < 250 * scale; count++) free(used(malloc(4000)));
}

// Its name is text that would mean something to a page, a flame graph tool, a spreadsheet or a terminal.
SITE static void hostile(void) __asm__("\"=1+1</script><img src=x onerror=alert(1)>;'\033[31m\377\"");
static void hostile(void) { free(used(malloc(MIB))); }

SITE static void remember_session(void) {
    for (int count = 0; count < 100; count++) used(memset(malloc(10000), 1, 10000));
}

SITE static void *update_ledger(void *unused) {
    pthread_setname_np(pthread_self(), "</script>\"\377");
    for (;;) pthread_mutex_lock(&ledger), usleep(60000), pthread_mutex_unlock(&ledger), usleep(1000);
    return unused;
}

SITE static void checksum(void) {
    for (size_t round = 0; round < 4000000; round++) unknown(round);
}

int main(int count, char **arguments) {
    int is_well = is(arguments[1], "well");
    pthread_t thread;
    for (int index = 0; index < 3 && !is_well; index++) pthread_create(&thread, NULL, update_ledger, NULL);
    for (int round = atoi(arguments[2]); round > 0; round--) {
        parse_request(), render_page(count > 3 ? atoi(arguments[3]) : 1), hostile(), checksum();
        if (!is_well) remember_session(), usleep(12000);
    }
    if (!is_well) *(volatile char *)used(malloc(unknown(SIZE_MAX / 2))) = 1;
}
