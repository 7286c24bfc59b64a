// An LTTng tracepoint provider, which its macros read several times.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "emit_lttng.h"

#if !defined(EMIT_LTTNG_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define EMIT_LTTNG_H
#include <lttng/tracepoint.h>
// cppcheck-suppress unknownMacro
LTTNG_UST_TRACEPOINT_EVENT(bench, order, LTTNG_UST_TP_ARGS(uint64_t, id, const char *, customer),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, id, id) lttng_ust_field_integer(uint64_t, size, id + 1)
                                                   lttng_ust_field_string(customer, customer)))
#endif
#include <lttng/tracepoint-event.h>
