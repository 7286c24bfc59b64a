#include <tailcone.h>

#include "emit_loop.h"

static const tailcone_event_type *order;

static inline void emit_one(uint64_t id, const char *customer) {
    TAILCONE_EMIT(order, tailcone_uint(id), tailcone_uint(id + 1), tailcone_string(customer));
}

int main(int count, char **arguments) {
    const tailcone_field fields[] = {{"id", TAILCONE_UINT, NULL}, {"size", TAILCONE_UINT, NULL}, {"customer", TAILCONE_TEXT, NULL}};
    order = tailcone_define_event("bench.Order", NULL, NULL, fields, 3);
    return tailcone_start() || measure(count, arguments) || tailcone_dump("out/emitter.jfr");
}
