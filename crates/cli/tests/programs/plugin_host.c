// plugin_host LIBRARY...: loads each under one name, deletes it, calls it and unloads it. Prints where each was loaded.
#include <dlfcn.h>

#include "common.h"

SITE static void call(void *library, size_t size) {
    void *(*entry)(size_t) = NULL;
    *(void **)&entry = dlsym(library, "entry");
    printf("%p\n", *(void **)&entry);
    used(entry(size));
}

int main(int count, char **arguments) {
    for (int index = 1; index < count; index++) {
        CHECK(rename(arguments[index], "plugin.so") == 0);
        void *library = dlopen("./plugin.so", RTLD_NOW);
        CHECK(library != NULL && unlink("plugin.so") == 0);
        call(library, MIB + (size_t)index);
        CHECK(dlclose(library) == 0);
    }
    // This one is found only by the search path of the program that calls dlopen.
    CHECK(dlopen("libbeside.so", RTLD_NOW) != NULL);
    return 0;
}
