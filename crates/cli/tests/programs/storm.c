// Threads emit numbered events for ever. After each, they count it in the file `emitted`, which outlives them.
#include <fcntl.h>
#include <tailcone.h>

#include "common.h"

#define THREADS 4

static const tailcone_event_type *type;
static const tailcone_log_ring *ring;
static volatile int64_t *emitted;

static void *emit(void *argument) {
    char text[64];
    for (int64_t thread = (intptr_t)argument, number = 0;; number++) {
        memset(text, 'a' + number % 26, sizeof text);
        TAILCONE_EMIT(type, tailcone_int(thread), tailcone_int(number), tailcone_text(text, number % 64));
        emitted[8 * thread] = number + 1;
        if (number % 16 == 0) tailcone_logf(ring, "%064ld=%ld", number, number), free(used(malloc(100000)));
        // The others overrun the keeper, and this one lets it keep up.
        if (thread == 0 && number % 64 == 0) usleep(100);
    }
    return NULL;
}

int main(void) {
    const tailcone_field fields[] = {{"thread", TAILCONE_INT, NULL}, {"number", TAILCONE_INT, NULL}, {"text", TAILCONE_TEXT, NULL}};
    int file = open("emitted", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(file, 64 * THREADS) == 0);
    emitted = mmap(NULL, 64 * THREADS, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    printf("%d\n", getpid()), fflush(stdout), close(1), close(2);
    type = tailcone_define_event("test.Numbered", NULL, NULL, fields, 3), ring = tailcone_define_log("Storm");
    pthread_t thread;
    for (intptr_t index = 1; index < THREADS; index++) pthread_create(&thread, NULL, emit, (void *)index);
    emit(NULL);
}
