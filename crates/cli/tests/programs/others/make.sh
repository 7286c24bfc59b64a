#!/usr/bin/env bash
# Parallel jobs, and one that fails.
set -euo pipefail
for part in {1..12}; do echo "int part$part(void) { return $part; }" >"part$part.c"; done
echo 'int part12(void); int main(void) { return part12(); }' >main.c
cat >Makefile <<'END'
main: $(patsubst %.c,%.o,$(wildcard *.c))
broken: ; exit 3
END
make -s -j8
./main || echo "status $?"
make -s -j8 broken 2>&1 || echo "status $?"
