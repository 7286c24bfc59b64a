// The C API, used well and then badly. With an argument, it is killed instead of dumping.
#include <tailcone.h>

#include "common.h"

SITE static void place_order(const tailcone_event_type *order) {
    TAILCONE_EMIT(order, tailcone_int(-7), tailcone_uint(2048), tailcone_string("acme"), tailcone_double(0.5), tailcone_bool(true));
    used(malloc(5 * MIB));
}

int main(int count, char **arguments) {
    const tailcone_field fields[] = {{"id", TAILCONE_INT, NULL},
                                     {"size", TAILCONE_BYTES, "Order size"},
                                     {"customer", TAILCONE_TEXT, NULL},
                                     {"discount", TAILCONE_PERCENTAGE, NULL},
                                     {"paid", TAILCONE_BOOL, NULL}};
    const tailcone_event_type *order = tailcone_define_event("shop.Order", "Order", "stackTrace=true", fields, 5);
    const tailcone_event_type *query = tailcone_define_event("shop.Query", NULL, "threshold=100 ms", fields, 1);
    const tailcone_event_type *hidden = tailcone_define_event("shop.Hidden", NULL, "enabled=false", fields, 1);
    const tailcone_log_ring *jobs = tailcone_define_log("Jobs");
    (void)arguments;
    CHECK(tailcone_start() == 0 && tailcone_start() == 0);

    place_order(order);
    TAILCONE_END(query, tailcone_begin(query), tailcone_int(1));
    const uint64_t start = tailcone_begin(query);
    usleep(120000);
    TAILCONE_END(query, start, tailcone_int(2));
    TAILCONE_EMIT(hidden, tailcone_int((abort(), 0)));
    tailcone_logf(jobs, "picked job %d", 7);
    tailcone_mark done, open, never = {0};
    tailcone_mark_begin(&done, jobs, "saving");
    tailcone_mark_end(&done, false);
    tailcone_mark_begin(&open, jobs, "compacting");
    tailcone_context_leave(tailcone_context_enter(tailcone_define_label("finished"), 0, 0, 0));
    tailcone_context_enter(tailcone_define_label("scanning"), 1, 42, 0);

    tailcone_mark_end(&done, false);
    tailcone_mark_end(&never, true);
    tailcone_mark_end(NULL, true);
    tailcone_context_leave(999);
    tailcone_context_enter(NULL, 9, 0, 0);
    tailcone_log(NULL, NULL);
    tailcone_log(jobs, "bad \xff bytes");
    tailcone_emit(NULL, NULL, 3);
    TAILCONE_EMIT(query, tailcone_int(1), tailcone_int(2));
    CHECK(tailcone_define_event(NULL, NULL, NULL, NULL, 0) == NULL && tailcone_dump(NULL) == -1);
    CHECK(tailcone_define_event("shop.Bad", NULL, "threshold=soon", NULL, 0) == NULL);
    const tailcone_field odd[] = {{"duration", TAILCONE_TEXT, NULL}, {NULL, TAILCONE_TEXT, NULL}, {NULL, TAILCONE_INT, "\xff"}};
    TAILCONE_EMIT(tailcone_define_event("9 odd/name", NULL, NULL, odd, 3), tailcone_string(NULL), tailcone_int(5), tailcone_string("x"));

    if (count > 1) raise(SIGKILL);
    return getenv("TAILCONE_RUN") ? 0 : tailcone_dump("out/dump.jfr");
}
