// A little of everything that a box and a spool can hold. It then waits to be killed, keeper and all.
#include <fcntl.h>
#include <tailcone.h>

#include "common.h"

SITE static void hold_memory(void) { used(malloc(5 * MIB)), used(malloc(unknown(SIZE_MAX / 2))); }

int main(void) {
    const tailcone_field fields[] = {{"id", TAILCONE_INT, NULL}, {"customer", TAILCONE_TEXT, NULL}};
    const tailcone_event_type *order = tailcone_define_event("shop.Order", "Order", NULL, fields, 2);
    const tailcone_log_ring *jobs = tailcone_define_log("Jobs");
    tailcone_mark mark;
    if (fork() == 0) abort();
    wait(NULL);
    for (int id = 0; id < 700; id++) TAILCONE_EMIT(order, tailcone_int(id), tailcone_string("acme and daughters"));
    hold_memory(), tailcone_log(jobs, "picked job 7"), tailcone_mark_begin(&mark, jobs, "compacting");
    tailcone_context_enter(tailcone_define_label("scanning"), 1, 42, 0);
    usleep(1500000), close(open("ready", O_CREAT, 0600)), pause();
}
