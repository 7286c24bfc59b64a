#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "emit_lttng.h"

#include "emit_loop.h"

static inline void emit_one(uint64_t id, const char *customer) { lttng_ust_tracepoint(bench, order, id, customer); }

int main(int count, char **arguments) { return !lttng_ust_tracepoint_enabled(bench, order) || measure(count, arguments); }
