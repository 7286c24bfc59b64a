// The C API's other calls in a loop. WHAT in the environment is context, log or mark.
#include <tailcone.h>

#include "emit_loop.h"

static const tailcone_log_ring *jobs;
static const tailcone_label *scanning;
static char what;

static inline void emit_one(uint64_t id, const char *customer) {
    tailcone_mark mark;
    if (what == 'c') {
        tailcone_context_leave(tailcone_context_enter(scanning, 2, id, id + 1));
    } else if (what == 'l') {
        tailcone_log(jobs, customer);
    } else {
        tailcone_mark_begin(&mark, jobs, customer);
        tailcone_mark_end(&mark, false);
    }
}

int main(int count, char **arguments) {
    const char *wanted = getenv("WHAT");
    if (!wanted) return 2;
    what = wanted[0];
    jobs = tailcone_define_log("Jobs");
    scanning = tailcone_define_label("scanning");
    return tailcone_start() || measure(count, arguments) || tailcone_dump("out/emitter.jfr");
}
