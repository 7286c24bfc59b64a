// Allocates under frames that cannot be unwound. The walk must end there, and the program must go on.
#include <ucontext.h>

#include "common.h"

SITE void allocate(size_t size) { free(used(malloc(size))); }

void without_tables(size_t size);
__asm__(".text; .type without_tables, @function; without_tables: push %rax; call allocate; pop %rax; ret;"
        ".size without_tables, . - without_tables");

// Its table says that the caller is found through rbp, which points at nothing.
void with_false_tables(size_t size);
__asm__(".text; .type with_false_tables, @function; with_false_tables: .cfi_startproc; push %rbp; .cfi_def_cfa %rbp, 16;"
        "mov $0x1000, %ebp; call allocate; pop %rbp; ret; .cfi_endproc; .size with_false_tables, . - with_false_tables");

// Code with no symbol, right after a function that has one.
void nameless(size_t size);
__asm__(".text; .type neighbour, @function; neighbour: ret; .size neighbour, 1;"
        "nameless: .cfi_startproc; push %rax; .cfi_def_cfa_offset 16; call allocate; pop %rax; ret; .cfi_endproc");

SITE static void coroutine(void) {
    allocate(MIB + 4);
    used(NULL);
}

int main(void) {
    without_tables(MIB + 1);
    with_false_tables(MIB + 2);
    nameless(MIB + 3);
    static ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = map_pages(MIB, PROT_READ | PROT_WRITE), .ss_size = MIB};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    return swapcontext(&here, &there);
}
