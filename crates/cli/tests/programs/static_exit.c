// Exits with status 5. It needs no libc, so it links statically anywhere.
void _start(void) { __asm__ volatile("syscall" : : "a"(231), "D"(5)); }
