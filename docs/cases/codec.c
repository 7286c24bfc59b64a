// A library that trusts its input.
#include <string.h>

int decode_header(const char *line) {
    const char *colon = strchr(line, ':');
    return colon[1];
}
