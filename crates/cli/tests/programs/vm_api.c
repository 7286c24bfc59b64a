// The calls for runtimes, used well and badly.
#include <tailcone.h>

#include "common.h"

static void two_frames(void *is_later, tailcone_frames *out) {
    if (is_later) tailcone_vm_frames_taken_later(out);
    CHECK(tailcone_vm_frame(out, NULL, "builtin", 0) && tailcone_vm_frame(out, "bad\xff.script", "inner", 7));
}

static void endless_frames(void *unused, tailcone_frames *out) {
    for (int more = 0; more < 3; more += !tailcone_vm_frame(out, unused, NULL, 1u << 31)) continue;
}

static void faulty_frames(void *data, tailcone_frames *out) { tailcone_vm_frame(out, "a", "b", *(volatile uint32_t *)data); }

SITE static void parses(const tailcone_runtime *runtime, size_t size) {
    tailcone_vm_metaspace_allocation_failure(runtime, "app", size == 1, size, size == 2, "Method");
    used(NULL);
}

SITE static void interprets(const tailcone_runtime *runtime, size_t size) {
    parses(runtime, size);
    used(NULL);
}

SITE static void called_by_compiled_code(void) { used(malloc(3 * MIB)); }

// push %rax; call *%rdi; pop %rax; ret
static void run_compiled(const char *name) {
    static void *code;
    if (!code) code = memcpy(map_pages(4096, PROT_READ | PROT_WRITE | PROT_EXEC), "\x50\xff\xd7\x58\xc3", 5);
    name ? tailcone_vm_name_code(code, 5, "jit.script", name) : tailcone_vm_forget_code(code, 1);
    ((void (*)(void (*)(void)))code)(called_by_compiled_code);
}

static void misuse(void) {
    const tailcone_runtime empty = {NULL, NULL, "\xff"}, endless = {endless_frames, NULL, NULL};
    tailcone_collection collection, copy;
    tailcone_operation operation;
    memset(&collection, 0xa5, sizeof collection), memset(&operation, 0xa5, sizeof operation);
    tailcone_vm_gc_paused(&collection, 5, NULL), tailcone_vm_gc_end(&collection, 1, 2), tailcone_vm_operation_end(&operation);
    tailcone_vm_gc_begin(NULL, NULL, NULL, false, 0, 0), tailcone_vm_gc_end(NULL, 0, 0), tailcone_vm_operation_end(NULL);
    tailcone_vm_gc_begin(&collection, "\xfe", "[", true, UINT64_MAX, 0);
    copy = collection;
    tailcone_vm_gc_paused(&collection, UINT64_MAX, "");
    tailcone_vm_gc_end(&copy, 1, 2), tailcone_vm_gc_end(&collection, 1, 2), tailcone_vm_gc_end(&collection, 1, 2);
    tailcone_vm_operation_begin(&operation, NULL, false), tailcone_vm_operation_end(&operation), tailcone_vm_operation_end(&operation);
    tailcone_vm_allocation_requiring_gc(&empty, 4000000000u, SIZE_MAX);
    tailcone_vm_new_tlab(NULL, "[", 0, 0), tailcone_vm_outside_tlab(&endless, "[Lbad;", 5 * MIB), tailcone_vm_allocation_failed(NULL, 9);
    tailcone_vm_compilation(0, 1, NULL, NULL, NULL, 0, false, 0, NULL);
    tailcone_vm_compilation(tailcone_vm_now(), 2, NULL, NULL, "(", 65535, true, SIZE_MAX, "\xc0");
    tailcone_vm_deoptimization(NULL, 99, NULL, NULL, NULL, 0, 0, NULL, NULL), tailcone_vm_code_cache_full(NULL, 0);
    tailcone_vm_exception(NULL, NULL, NULL), tailcone_vm_class_loaded(NULL, tailcone_vm_now(), NULL, NULL);
    tailcone_vm_class_unloaded(NULL, NULL), tailcone_vm_class_redefined(NULL, NULL, 0);
    tailcone_vm_name_code(NULL, SIZE_MAX, NULL, NULL), tailcone_vm_name_code(NULL, 4096, NULL, NULL), tailcone_vm_forget_code(NULL, SIZE_MAX);
    tailcone_vm_frame(NULL, NULL, NULL, 0), tailcone_vm_frames_taken_later(NULL);
}

int main(int count, char **arguments) {
    const tailcone_runtime exact = {two_frames, NULL, "other,interpret"}, later = {two_frames, arguments, "interpret"};
    const tailcone_runtime faulty = {faulty_frames, NULL, NULL};
    if (count == 2) tailcone_vm_set_thread_runtime(&faulty), abort();
    interprets(&exact, 1), interprets(NULL, 2), interprets(&later, 3), parses(&exact, 4);
    run_compiled("first"), run_compiled("second"), run_compiled(NULL);
    for (int refill = 0; refill < 32768; refill++) tailcone_vm_new_tlab(&exact, "Pair", 16, 32768);
    misuse();
}
